// SPDX-License-Identifier: MIT
#include "stepper.h"

#include <Zydis/Zydis.h>
#include <elf.h>
#include <err.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CACHE_SIZE 65536
#define INT3 0xcc

pid_t stepper_pid;

FILE *stepper_open_proc(const char *name)
{
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/%s", stepper_pid, name);
	file = fopen(path, "re");
	if (!file)
		err(1, "%s", path);
	return file;
}

bool stepper_wait(struct user_regs_struct *regs)
{
	int status;

	if (waitpid(stepper_pid, &status, 0) < 0)
		err(1, "waitpid");
	if (status && (!WIFSTOPPED(status) || WSTOPSIG(status) != SIGTRAP))
		errx(1, "the program failed or got a signal: status %#x", status);
	if (status && ptrace(PTRACE_GETREGS, stepper_pid, 0, regs))
		err(1, "cannot read the registers");
	return status;
}

bool stepper_resume(enum __ptrace_request how, struct user_regs_struct *regs)
{
	if (ptrace(how, stepper_pid, 0, 0))
		err(1, "cannot resume the program");
	return stepper_wait(regs);
}

void stepper_start(char **command, struct user_regs_struct *regs)
{
	cpu_set_t one_cpu;

	/* A step is several times dearer when it wakes another CPU. */
	CPU_ZERO(&one_cpu);
	CPU_SET(sched_getcpu(), &one_cpu);
	sched_setaffinity(0, sizeof(one_cpu), &one_cpu);
	stepper_pid = fork();
	if (!stepper_pid) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execvp(command[0], command);
		err(127, "%s", command[0]);
	}
	if (stepper_pid < 0 || !stepper_wait(regs) ||
	    ptrace(PTRACE_SETOPTIONS, stepper_pid, 0, PTRACE_O_EXITKILL))
		errx(1, "cannot trace %s", command[0]);
}

uint64_t stepper_entry_point(void)
{
	FILE *vector = stepper_open_proc("auxv");
	Elf64_auxv_t entry;

	do {
		if (fread(&entry, sizeof(entry), 1, vector) != 1)
			errx(1, "the program has no entry point");
	} while (entry.a_type != AT_ENTRY);
	fclose(vector);
	return entry.a_un.a_val;
}

void stepper_run_to(uint64_t address, struct user_regs_struct *regs)
{
	long word = ptrace(PTRACE_PEEKTEXT, stepper_pid, address, 0);

	ptrace(PTRACE_POKETEXT, stepper_pid, address, (word & ~0xffL) | INT3);
	if (!stepper_resume(PTRACE_CONT, regs))
		errx(1, "the program exited before it reached %#" PRIx64, address);
	ptrace(PTRACE_POKETEXT, stepper_pid, address, word);
	regs->rip = address;
	ptrace(PTRACE_SETREGS, stepper_pid, 0, regs);
}

bool stepper_next_mapping(FILE *maps, struct stepper_mapping *mapping)
{
	char line[4352];

	while (fgets(line, sizeof(line), maps)) {
		char *path = strchr(line, '/'), *at, *device;
		uint64_t inode;

		mapping->begin = strtoull(line, &at, 16);
		mapping->end = strtoull(at + 1, &at, 16);
		mapping->offset = strtoull(at + strlen(" r-xp "), &device, 16);
		inode = strtoull(device + 1 + strcspn(device + 1, " "), NULL, 10);
		/* lld packs its segments, so a file's first page may be mapped several times. */
		if (!mapping->offset && inode != mapping->inode)
			mapping->base = mapping->begin;
		mapping->inode = inode;
		if (!path || strncmp(at, " r-xp ", strlen(" r-xp ")) != 0)
			continue;
		mapping->path = strndup(path, strcspn(path, "\n"));
		if (!mapping->path)
			err(1, "strndup");
		return true;
	}
	return false;
}

static enum stepper_kind kind_of(ZydisInstructionCategory category)
{
	switch (category) {
	case ZYDIS_CATEGORY_COND_BR:
		return STEPPER_CONDITIONAL;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return STEPPER_JUMP;
	case ZYDIS_CATEGORY_CALL:
		return STEPPER_CALL;
	case ZYDIS_CATEGORY_RET:
		return STEPPER_RETURN;
	case ZYDIS_CATEGORY_SYSCALL:
		return STEPPER_SYSCALL;
	default:
		return STEPPER_PLAIN;
	}
}

struct stepper_instruction stepper_decode(uint64_t address)
{
	static struct stepper_instruction cache[CACHE_SIZE];
	struct stepper_instruction *known = &cache[address % CACHE_SIZE];
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;
	long code[2];

	if (known->address == address)
		return *known;
	code[0] = ptrace(PTRACE_PEEKTEXT, stepper_pid, address, 0);
	code[1] = ptrace(PTRACE_PEEKTEXT, stepper_pid, address + sizeof(long), 0);
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(
		    ZydisDecoderDecodeInstruction(&decoder, NULL, code, sizeof(code), &decoded)))
		errx(1, "cannot decode the instruction at %#" PRIx64, address);
	known->address = address;
	known->length = decoded.length;
	known->kind = kind_of(decoded.meta.category);
	known->is_direct = decoded.raw.imm[0].is_relative;
	return *known;
}

bool stepper_branched(const struct stepper_instruction *done, uint64_t next)
{
	if (done->kind == STEPPER_CONDITIONAL)
		return next != done->address + done->length;
	return done->kind != STEPPER_PLAIN && done->kind != STEPPER_SYSCALL;
}
