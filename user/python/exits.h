/* SPDX-License-Identifier: MIT */
/* Saves the feedback of a process that ends without exit(). */
#ifndef TC_PYTHON_EXITS_H
#define TC_PYTHON_EXITS_H

/* With the GIL held. Returns -1 with an exception set. */
int tc_py_exits_watch(void);
/* That calls this, which is in terminate.c. */
void tc_py_exits_watch_sigterm(void);

#endif /* TC_PYTHON_EXITS_H */
