// SPDX-License-Identifier: MIT
/*
 * Until it is killed, repeats one cycle: getuid, pread, pwrite, a few times over, and
 * then a move to the other of CPUs 0 and 1. It does far more on CPU 1, so that the
 * two rings wrap at different times.
 */
#include <err.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
	const int fd = memfd_create("hopper", 0);
	char byte = 'x';

	for (int cpu = 0;; cpu = !cpu) {
		cpu_set_t set;

		CPU_ZERO(&set);
		CPU_SET(cpu, &set);
		if (sched_setaffinity(0, sizeof(set), &set))
			err(1, "sched_setaffinity");
		for (int i = cpu ? 40 : 2; i > 0; i--) {
			getuid();
			if (pread(fd, &byte, 1, 0) < 0 || pwrite(fd, &byte, 1, 0) < 0)
				err(1, "memfd");
		}
	}
}
