// SPDX-License-Identifier: MIT
/* The background keeper leaves by _exit(), which LeakSanitizer does not see. */
#include <sanitizer/lsan_interface.h>
#include <unistd.h>

/* ld's --wrap gives the names. */
_Noreturn void real_exit(int status) __asm__("__real__exit");
_Noreturn void checked_exit(int status) __asm__("__wrap__exit");

void checked_exit(int status)
{
	/* The keeper leads a session. Its children lack the threads that own part of their heap. */
	if (getsid(0) == getpid())
		__lsan_do_leak_check();
	real_exit(status);
}
