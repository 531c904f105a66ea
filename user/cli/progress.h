/* SPDX-License-Identifier: MIT */
/* One line of progress on stderr, if that is a terminal and the work has taken a while. */
#ifndef TC_CLI_PROGRESS_H
#define TC_CLI_PROGRESS_H

/* May be called again. It may replace stdout, so keep no copy of that from before. */
void tc_cli_progress_begin(void);
/* Makes way for a message. The line comes back as the work goes on. */
void tc_cli_progress_erase(void);
void tc_cli_progress_end(void);

#endif /* TC_CLI_PROGRESS_H */
