// SPDX-License-Identifier: MIT
/*
 * Only jumps are decoded, and only bytes that are about to run are read: a tail call's
 * operand, a PLT entry, and the first instructions of the function that it leads to.
 */
#include "runtime/site.h"

#include <stddef.h>

#include "runtime/calls.h"

#define CALL_SIZE 5

typedef int32_t unaligned_int32 __attribute__((aligned(1), may_alias));

struct tc_hook_label {
	uint64_t magic;
	int64_t module; /* from this field */
};

static int64_t read_int32(const uint8_t *code)
{
	return *(const unaligned_int32 *)code;
}

/* Compares a byte at a time, so that it reads nothing past a shorter instruction. */
static const uint8_t *skip(const uint8_t *code, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		if (code[i] != (uint8_t)bytes[i])
			return code;
	return code + size;
}

#define SKIP(code, bytes) skip(code, bytes, sizeof(bytes) - 1)
#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define SLED_THAT_IS_ON "\xa8\x09\x0f\x1f\x40\x00"

uint32_t tc_site_cell(const uint8_t *site)
{
	const uint8_t *callee = site + read_int32(site - sizeof(int32_t));
	const struct tc_hook_label *label = (const void *)(callee + TC_HOOK_LABEL);
	const struct tc_module *module;

	/* An aligned address has its label in the same page. */
	if ((uintptr_t)callee % TC_HOOK_SIZE || label->magic != TC_HOOK_MAGIC)
		return 0;
	module = (const void *)((const char *)&label->module + label->module);
	return *(const uint32_t *)(module->cells + ((uintptr_t)site & -4ul));
}

static uint64_t register_value(const struct tc_registers *r, unsigned int number)
{
	const uint64_t values[] = { r->rax, r->rcx, r->rdx, r->rbx, (uintptr_t)&r->return_address,
				    r->rbp, r->rsi, r->rdi, r->r8,  r->r9,
				    r->r10, r->r11, r->r12, r->r13, r->r14,
				    r->r15 };

	return values[number];
}

/* The value of a ModRM operand. */
static uint64_t operand(const struct tc_registers *registers, const uint8_t *code, uint8_t rex)
{
	const unsigned int mod = *code >> 6, rm = *code & 7;
	unsigned int base = rm;
	uint64_t address = 0;

	code++;
	if (mod == 3)
		return register_value(registers, rm | (rex & 1) << 3);
	if (rm == 4) {
		const unsigned int index = (*code >> 3 & 7) | (rex & 2) << 2;

		if (index != 4)
			address = register_value(registers, index) << (*code >> 6);
		base = *code++ & 7;
	}
	if (mod == 0 && base == 5)
		address += read_int32(code) + (rm == 4 ? 0 : (uintptr_t)code + sizeof(int32_t));
	else
		address += register_value(registers, base | (rex & 1) << 3);
	if (mod == 1)
		address += (int8_t)*code;
	else if (mod == 2)
		address += read_int32(code);
	return *(const uint64_t *)address;
}

/* Returns NULL unless @code is an unconditional jump. */
static const uint8_t *jump_target(const struct tc_registers *registers, const uint8_t *code)
{
	uint8_t rex = 0;

	/* cs, notrack, bnd */
	while (*code == 0x2e || *code == 0x3e || *code == 0xf2)
		code++;
	if ((*code & 0xf0) == 0x40)
		rex = *code++;
	if (*code == 0xeb)
		return code + 2 + (int8_t)code[1];
	if (*code == 0xe9)
		return code + 5 + read_int32(code + 1);
	if (*code == 0xff && (code[1] >> 3 & 7) == 4)
		return (const uint8_t *)operand(registers, code + 1, rex);
	return NULL;
}

bool tc_site_jumps_to_traced(const struct tc_registers *registers)
{
	const uint8_t *code = jump_target(registers, registers->site);

	/* Once straight there, and once through a PLT entry. */
	for (int i = 0; code && i < 2; i++) {
		const uint8_t *start = SKIP(code, ENDBR64);
		const uint8_t *call = SKIP(start, SLED_THAT_IS_ON);

		if (*call == 0xe8)
			return tc_site_cell(call + CALL_SIZE);
		start = SKIP(start, "\xf2");
		code = SKIP(start, "\xff\x25") != start ? jump_target(registers, start) : NULL;
	}
	return false;
}

void tc_hook_slow(int hook, const struct tc_registers *registers)
{
	const uint64_t sp = (uintptr_t)&registers->return_address;
	struct tc_thread *thread = tc_calls_begin(sp, 1);
	uint32_t cell, id;

	if (!thread)
		return;
	cell = tc_site_cell(registers->site);
	id = tc_cell_id(cell);
	if (hook == TC_HOOK_EXIT)
		tc_calls_exit(thread, sp, TRACECORE_EXIT, id);
	else if (hook == TC_HOOK_TAIL && tc_site_jumps_to_traced(registers))
		tc_calls_jump(thread, sp, id);
	else if (hook == TC_HOOK_TAIL)
		tc_calls_exit(thread, sp, TRACECORE_EXIT_TAIL_OUT, id);
	else if (id)
		tc_calls_enter(thread, sp, cell);
	tc_thread_put(thread);
}
