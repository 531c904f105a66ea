// SPDX-License-Identifier: MIT
/* Frames get the upper half of each stack. The lower is for the C code that the deepest calls. */
#include "python/stack.h"

#include <errno.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/mman.h>

#define SEGMENT_SIZE ((size_t)16 << 20)
#define GUARD_SIZE ((size_t)64 << 10)

__thread uintptr_t tc_py_stack_limit = UINTPTR_MAX;

/* A segment that the thread has left, kept because a loop may cross the limit at every turn. */
static pthread_key_t spare_key;

static void unmap_segment(void *segment)
{
	munmap(segment, SEGMENT_SIZE);
}

__attribute__((constructor)) static void create_spare_key(void)
{
	pthread_key_create(&spare_key, unmap_segment);
}

/* Returns 0, which is no limit, for a stack of unknown size. */
static uintptr_t own_stack_limit(void)
{
	pthread_attr_t attributes;
	size_t size;
	void *low;

	if (pthread_getattr_np(pthread_self(), &attributes))
		return 0;
	pthread_attr_getstack(&attributes, &low, &size);
	pthread_attr_destroy(&attributes);
	return (uintptr_t)low + size / 2;
}

static char *map_segment(uintptr_t address, int flags)
{
	char *segment = mmap((void *)address, SEGMENT_SIZE, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | flags, -1, 0);

	if (segment == MAP_FAILED)
		return NULL;
	mprotect(segment, GUARD_SIZE, PROT_NONE);
	return segment;
}

/*
 * The runtime tells a callee from its caller by its lower address. A coroutine's stack on the heap
 * may have no room below it, and then the script matters more than how its calls nest.
 */
static char *map_segment_below(uintptr_t address)
{
	/* The first step clears the rest of this stack, which may still grow. */
	for (uintptr_t step = 64 * SEGMENT_SIZE; step + SEGMENT_SIZE < address; step += step / 8) {
		char *segment = map_segment((address - step) & -SEGMENT_SIZE, MAP_FIXED_NOREPLACE);

		if (segment)
			return segment;
		if (errno != EEXIST)
			break;
	}
	return map_segment(0, 0);
}

/* Unlike swapcontext(), this leaves the signal mask alone, and debuggers can unwind through it. */
void tc_py_call_on(void *context, void (*function)(void *context), void *top);
__asm__(".pushsection .text\n"
	".type tc_py_call_on, @function\n"
	".globl tc_py_call_on\n"
	".hidden tc_py_call_on\n"
	"tc_py_call_on:\n"
	".cfi_startproc\n"
	"push %rbp\n"
	".cfi_def_cfa_offset 16\n"
	".cfi_offset %rbp, -16\n"
	"mov %rsp, %rbp\n"
	".cfi_def_cfa_register %rbp\n"
	"mov %rdx, %rsp\n"
	"call *%rsi\n"
	"leave\n"
	".cfi_def_cfa %rsp, 8\n"
	"ret\n"
	".cfi_endproc\n"
	".size tc_py_call_on, . - tc_py_call_on\n"
	".popsection");

int tc_py_stack_call(void (*function)(void *context), void *context)
{
	const uintptr_t here = (uintptr_t)__builtin_frame_address(0), limit = tc_py_stack_limit;
	char *segment, *deeper;

	if (limit == UINTPTR_MAX) {
		tc_py_stack_limit = own_stack_limit();
		function(context);
		return 0;
	}
	segment = pthread_getspecific(spare_key);
	if (segment && (uintptr_t)segment + SEGMENT_SIZE < here)
		pthread_setspecific(spare_key, NULL);
	else
		segment = map_segment_below(here);
	if (!segment)
		return -1;

	tc_py_stack_limit = (uintptr_t)segment + SEGMENT_SIZE / 2;
	tc_py_call_on(context, function, segment + SEGMENT_SIZE);
	tc_py_stack_limit = limit;

	deeper = pthread_getspecific(spare_key);
	if (deeper)
		unmap_segment(deeper);
	pthread_setspecific(spare_key, segment);
	return 0;
}
