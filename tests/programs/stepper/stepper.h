/* SPDX-License-Identifier: MIT */
/* Single-steps the first thread of one program. Each function exits with a message if it fails. */
#ifndef TESTS_STEPPER_H
#define TESTS_STEPPER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/user.h>

enum stepper_kind {
	STEPPER_PLAIN,
	STEPPER_CONDITIONAL,
	STEPPER_JUMP,
	STEPPER_CALL,
	STEPPER_RETURN,
	STEPPER_SYSCALL,
};

struct stepper_instruction {
	uint64_t address;
	enum stepper_kind kind;
	uint8_t length;
	bool is_direct;
};

struct stepper_mapping {
	uint64_t begin, end, offset, inode;
	uint64_t base; /* where the file's first byte is */
	char *path;    /* the caller's to free */
};

extern pid_t stepper_pid;

/* Leaves the program stopped at its first instruction. Its stdout goes to stderr. */
void stepper_start(char **command, struct user_regs_struct *regs);
/* Both return false once the program has exited with status 0. */
bool stepper_wait(struct user_regs_struct *regs);
bool stepper_resume(enum __ptrace_request how, struct user_regs_struct *regs);
void stepper_run_to(uint64_t address, struct user_regs_struct *regs);
uint64_t stepper_entry_point(void);

struct stepper_instruction stepper_decode(uint64_t address);
bool stepper_branched(const struct stepper_instruction *done, uint64_t next);

FILE *stepper_open_proc(const char *name);
/* Reads on to the next executable mapping of a file in "maps". @mapping starts zeroed. */
bool stepper_next_mapping(FILE *maps, struct stepper_mapping *mapping);

#endif /* TESTS_STEPPER_H */
