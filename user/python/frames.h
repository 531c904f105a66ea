/* SPDX-License-Identifier: MIT */
/* The hook through which every thread of the interpreter runs its frames. */
#ifndef TC_PYTHON_FRAMES_H
#define TC_PYTHON_FRAMES_H

#include <stdbool.h>

/* With the GIL held. Returns -1 with an exception set. */
int tc_py_frames_start(bool calls, bool feedback);

#endif /* TC_PYTHON_FRAMES_H */
