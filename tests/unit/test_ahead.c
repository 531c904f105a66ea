// SPDX-License-Identifier: MIT
/*
 * Runs seeded random instructions on the interpreter and, single-stepped in a child, on the CPU.
 * Whatever the interpreter claims to know must be what the CPU made, also from unknown inputs.
 */
#include <cpuid.h>
#include <elf.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "capture/branches/ahead_machine.h"

#define PAGE TC_AHEAD_PAGE_SIZE
#define DATA_SIZE 256
#define XSTATE_FEATURES 512

static struct ahead_machine machine;
static struct user_regs_struct regs;
static uint8_t xstate[16384], *code, *data;
static struct iovec xstate_span = { xstate, sizeof(xstate) };
static uint32_t offsets[8], compared[ZYDIS_MNEMONIC_MAX_VALUE + 1],
	refused[ZYDIS_MNEMONIC_MAX_VALUE + 1];
static unsigned long long *const general[] = {
	&regs.rax, &regs.rcx, &regs.rdx, &regs.rbx, &regs.rsp, &regs.rbp, &regs.rsi, &regs.rdi,
	&regs.r8,  &regs.r9,  &regs.r10, &regs.r11, &regs.r12, &regs.r13, &regs.r14, &regs.r15,
};
static pid_t child;

static uint64_t any(void)
{
	static uint64_t state = 0x2545f4914f6cdd1d;

	state ^= state << 13;
	state ^= state >> 7;
	return state ^= state << 17;
}

static uint64_t value(void)
{
	switch (any() % 8) {
	case 0:
		return any() % 3 - 1;
	case 1:
		return (1ull << ((8 << any() % 4) - 1)) - any() % 2;
	case 2:
		return any() % 70;
	case 3:
		return 0x4000000000000000 | any() >> 6;
	default:
		return any();
	}
}

static const uint8_t *page(void *context, uint64_t address)
{
	(void)context;
	if (address == (uintptr_t)code)
		return code;
	return address == (uintptr_t)data ? data : NULL;
}

/* Where 16 bytes of a vector register lie in the XSAVE area; NULL if this CPU lacks them. */
static uint8_t *lane(size_t reg, size_t n)
{
	if (reg >= 16)
		return offsets[7] ? xstate + offsets[7] + (reg - 16) * 64 + n * 16 : NULL;
	if (n >= 2)
		return offsets[6] ? xstate + offsets[6] + reg * 32 + (n - 2) * 16 : NULL;
	if (n == 1)
		return offsets[2] ? xstate + offsets[2] + reg * 16 : NULL;
	return xstate + offsetof(struct user_fpregs_struct, xmm_space) + reg * 16;
}

static void random_code(void)
{
	static const uint8_t prefixes[] = { 0x66, 0x66, 0xf2, 0xf3 };
	uint8_t *at = code;

	for (int i = 0; i < 16; i++)
		code[i] = any();
	if (any() % 3 == 0) { /* VEX or EVEX, often with no third register and no mask */
		bool evex = any() % 2;

		code[0] = evex ? 0x62 : 0xc4;
		code[1] = (code[1] & 0xf0 & (evex ? 0xff : 0xe0)) | (any() % 2 ? 1 : 2 + any() % 2);
		code[2] |= (any() % 2 ? 0x78 : 0) | (evex ? 4 : 0);
		if (!evex && any() % 4 == 0) /* the mask instructions are few among these */
			code[1] = 0xe1, code[3] = 0x90 | any() % 16;
		if (evex && any() % 2) /* as a mask destination needs */
			code[1] |= 0x90, code[2] = (code[2] & ~3) | 1;
		if (evex)
			code[3] = (code[3] & (any() % 4 ? 0x60 : 0xff)) | 8;
		return;
	}
	if (any() % 2)
		*at++ = prefixes[any() % 4];
	if (any() % 2)
		*at++ = 0x40 | any() % 16;
	if (any() % 2) {
		*at++ = 0x0f;
		if (any() % 8 == 0)
			*at = 0x38;
	}
}

/* Points the instruction's memory operands at the data. */
static void random_state(const struct ahead_insn *in, bool string)
{
	uint64_t middle = (uintptr_t)data + 64 + (any() % 2 ? any() % 64 : 0);

	for (int i = 0; i < 16; i++)
		*general[i] = value();
	regs.eflags = 0x202 | (any() & (STATUS_FLAGS | DF));
	regs.rsp = middle;
	if (in->bytes[in->length - 1] == 0xc9)
		regs.rbp = middle;
	if (string) {
		regs.rsi = middle + any() % 16;
		regs.rdi = middle;
		regs.rcx = any() % 2; /* a single step runs one element */
	} else if (in->base < 16) {
		*general[in->base] = middle - in->displacement -
				     (in->index < 16 ? *general[in->index] * in->scale : 0);
	}
	for (size_t i = 0; i < DATA_SIZE; i += 8)
		memcpy(data + i, &(uint64_t){ value() }, 8);
}

/* Gives both sides the same vector and mask registers, then hides some inputs from ours. */
static void share_state(bool hide)
{
	machine.have_vectors = machine.default_rounding = true;
	for (size_t reg = 0; reg < AHEAD_VECTORS; reg++) {
		struct ahead_bytes *vector = &machine.vector[reg];

		for (size_t i = 0; i < 8; i++)
			vector->quad[i] = value();
		for (size_t n = 0; n < 4 && lane(reg, n); n++)
			memcpy(lane(reg, n), vector->byte + 16 * n, 16);
		vector->unknown = hide && any() % 3 == 0 ? 0xffull << any() % 4 * 8 : 0;
		if (vector->unknown)
			vector->quad[__builtin_ctzll(vector->unknown) / 8] = value();
	}
	for (size_t reg = MASK0; reg < FS_BASE && offsets[5]; reg++) {
		machine.scalar[reg] = value();
		machine.unknown[reg] = 0;
		memcpy(xstate + offsets[5] + 8 * (reg - MASK0), &machine.scalar[reg], 8);
	}
	for (size_t reg = 0; hide && reg < FS_BASE; reg++)
		if (any() % 4 == 0) {
			machine.unknown[reg] = UINT64_MAX << any() % 4 * 8;
			machine.scalar[reg] ^= any() & machine.unknown[reg];
		}
	machine.unknown_flags = hide ? any() & STATUS_FLAGS : 0;
	machine.flags ^= any() & machine.unknown_flags;
	for (int feature = 1; feature < 8; feature++)
		xstate[XSTATE_FEATURES] |= (feature == 1 || offsets[feature]) << feature;
}

/* Returns the signal that stopped the child. */
static int step(void)
{
	int status;

	assert_int_equal(ptrace(PTRACE_SETREGS, child, NULL, &regs), 0);
	assert_int_equal(ptrace(PTRACE_SETREGSET, child, NT_X86_XSTATE, &xstate_span), 0);
	assert_int_equal(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL), 0);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(ptrace(PTRACE_GETREGS, child, NULL, &regs), 0);
	assert_int_equal(ptrace(PTRACE_GETREGSET, child, NT_X86_XSTATE, &xstate_span), 0);
	return WSTOPSIG(status);
}

static bool agree(const uint8_t *ours, uint64_t unknown, const uint8_t *real, size_t size)
{
	for (size_t i = 0; real && i < size; i++)
		if (!(unknown >> i & 1) && ours[i] != real[i])
			return false;
	return true;
}

static const char *difference(void)
{
	if (machine.ip != regs.rip)
		return "the next address";
	if ((machine.flags ^ regs.eflags) & ~machine.unknown_flags & (STATUS_FLAGS | DF))
		return "flags";
	for (size_t reg = 0; reg < (offsets[5] ? FS_BASE : MASK0); reg++) {
		uint64_t real;

		memcpy(&real,
		       reg < MASK0 ? (void *)general[reg] : xstate + offsets[5] + 8 * (reg - MASK0),
		       8);
		if ((machine.scalar[reg] ^ real) & ~machine.unknown[reg])
			return "a register";
	}
	for (size_t reg = 0; reg < AHEAD_VECTORS; reg++)
		for (size_t n = 0; n < 4; n++)
			if (!agree(machine.vector[reg].byte + 16 * n,
				   machine.vector[reg].unknown >> 16 * n, lane(reg, n), 16))
				return "a vector";
	for (size_t at = 0; at < DATA_SIZE; at += AHEAD_LINE_SIZE) {
		const struct ahead_bytes *ours =
			&tc_ahead_line(&machine, (uintptr_t)data + at)->data;

		if (!agree(ours->byte, ours->unknown, data + at, AHEAD_LINE_SIZE))
			return "memory";
	}
	return NULL;
}

/* Returns whether the two sides differed. */
static bool try_one(const ZydisDecodedInstruction *z)
{
	static const struct tc_ahead_thread thread = { .regs = &regs, .page = page };
	struct ahead_insn in;
	const char *wrong;
	int stop;

	regs.rip = (uintptr_t)code;
	regs.orig_rax = -1;
	tc_ahead_reset(&machine, &thread);
	assert_true(tc_ahead_decode(&machine, &in));
	if (in.run == tc_ahead_unmodelled && any() % 8)
		return false;
	random_state(&in, z->meta.category == ZYDIS_CATEGORY_STRINGOP);
	if (z->meta.branch_type)
		memcpy(data + (regs.rsp - (uintptr_t)data) % 128, &code, sizeof(code));
	tc_ahead_reset(&machine, &thread);
	share_state(any() % 4 == 0);
	for (size_t at = 0; at < DATA_SIZE; at += AHEAD_LINE_SIZE)
		tc_ahead_line(&machine, (uintptr_t)data + at);
	machine.tainted = false;
	machine.ip += in.length;
	in.run(&machine, &in);
	if (machine.ended)
		return false;
	stop = step();
	refused[z->mnemonic] += stop == SIGILL;
	if (stop != SIGTRAP)
		return false;
	compared[z->mnemonic] += in.run != tc_ahead_unmodelled;
	wrong = difference();
	if (wrong)
		print_error("%s (%016lx) differs in %s\n", ZydisMnemonicGetString(z->mnemonic),
			    __builtin_bswap64(*(uint64_t *)code), wrong);
	return wrong;
}

static uint32_t count_untested(const struct ahead_model *model)
{
	uint32_t untested = 0;

	for (; model->run; model++)
		if (!compared[model->mnemonic] && !refused[model->mnemonic]) {
			print_error("%s never ran\n", ZydisMnemonicGetString(model->mnemonic));
			untested++;
		}
	return untested;
}

static void known_results_are_the_cpus(void **state)
{
	static uint32_t tried[ZYDIS_MNEMONIC_MAX_VALUE + 1];
	const char *wanted = getenv("AHEAD_TRIES");
	uint32_t tries = wanted ? strtoul(wanted, NULL, 10) : 50, wrong = 0;
	ZydisDecodedInstruction z;
	ZydisDecoder decoder;

	(void)state;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	for (uint32_t i = 0; i < tries * 30000; i++) {
		random_code();
		if (any() % 64 == 0 && code[0] == 0xc4)
			code[0] = 0x67, code[1] = 0xe3; /* JECXZ */
		if (ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, 16, &z)) &&
		    tried[z.mnemonic]++ < tries)
			wrong += try_one(&z);
	}
	wrong += count_untested(tc_ahead_moves) + count_untested(tc_ahead_arithmetic) +
		 count_untested(tc_ahead_bits) + count_untested(tc_ahead_vectors) +
		 count_untested(tc_ahead_floats);
	assert_int_equal(wrong, 0);
}

static int start_child(void **state)
{
	uint32_t size, unused;
	uint64_t enabled;

	(void)state;
	code = mmap(NULL, 2 * (size_t)PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
		    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(code, MAP_FAILED);
	data = code + PAGE;
	child = fork();
	if (!child) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		_exit(raise(SIGSTOP));
	}
	assert_int_equal(waitpid(child, NULL, WUNTRACED), child);
	assert_int_equal(ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_EXITKILL), 0);
	assert_int_equal(ptrace(PTRACE_GETREGS, child, NULL, &regs), 0);
	assert_int_equal(ptrace(PTRACE_GETREGSET, child, NT_X86_XSTATE, &xstate_span), 0);
	memcpy(&enabled, xstate + 464, sizeof(enabled)); /* the kernel's copy of XCR0 */
	for (int feature = 2; feature < 8; feature++)
		if (enabled >> feature & 1 && feature != 3 && feature != 4)
			__cpuid_count(0xd, feature, size, offsets[feature], unused, unused);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(known_results_are_the_cpus) };

	return cmocka_run_group_tests(tests, start_child, NULL);
}
