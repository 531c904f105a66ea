// SPDX-License-Identifier: MIT
#include "import/pt/stack.h"

/* How many frames a branch looks through for its target, unless it is known to leave frames. */
#define SEARCH_MAX 256
/* Even then, each call pays for looking at only this many, so deep stacks cost no more. */
#define CREDIT_PER_CALL 1024
/* How many calls below longjmp or the unwinder their last jump may be. */
#define LEAP_DEPTH 4

enum frame_kind {
	FRAME_CALL,
	FRAME_UNSEEN,	/* it began before the steps did; only ever the outermost */
	FRAME_PENDING,	/* a call of a stub, which becomes a call of what that leads to */
	FRAME_LOCAL,	/* a call within a function, as in a retpoline */
	FRAME_RESOLVER, /* the dynamic linker, between a stub and its target */
	FRAME_ENTRY,	/* a syscall or an interrupt */
};

struct tc_pt_frame {
	uint64_t returns_to; /* 0 if unknown */
	uint64_t setjmp_at;  /* where its latest setjmp returned to */
	uint32_t id;
	uint16_t chain; /* how many frames below it reached it by tail calls, and end with it */
	uint8_t kind;
	uint8_t role;
};

static struct tc_pt_frame *top(const struct tc_pt_stack *stack)
{
	return &stack->frames.items[stack->frames.count - 1];
}

static bool is_shown(const struct tc_pt_frame *frame)
{
	return frame->kind != FRAME_PENDING && frame->kind != FRAME_LOCAL;
}

static bool leaps(const struct tc_pt_frame *frame)
{
	return frame->role == TC_PT_ROLE_LEAP || frame->role == TC_PT_ROLE_ONWARD;
}

static bool is_passage(const struct tc_pt_function *function)
{
	return function->role == TC_PT_ROLE_STUB || function->role == TC_PT_ROLE_THUNK;
}

static bool is_entered_at(const struct tc_pt_function *function, uint64_t address)
{
	return address == function->start && function->role != TC_PT_ROLE_FRAGMENT &&
	       function->role != TC_PT_ROLE_UNBOUNDED;
}

static void move_to(struct tc_pt_stack *stack, uint64_t address)
{
	if (address - stack->here.start >= stack->here.size &&
	    stack->find(stack->context, address, &stack->here))
		stack->timing->failed = true;
}

static void push(struct tc_pt_stack *stack, struct tc_pt_frame frame)
{
	/* Steps make sure of the room. */
	stack->frames.items[stack->frames.count++] = frame;
	stack->nr_entries += frame.kind == FRAME_ENTRY;
	stack->credit += CREDIT_PER_CALL;
	if (is_shown(&frame) && frame.kind != FRAME_UNSEEN)
		tc_pt_timing_add(stack->timing, TRACECORE_ENTER, frame.id);
}

static void push_here(struct tc_pt_stack *stack, enum frame_kind kind, uint64_t returns_to,
		      uint16_t chain)
{
	if (stack->here.role == TC_PT_ROLE_SETJMP && stack->frames.count > chain)
		top(stack)[-chain].setjmp_at = returns_to;
	push(stack, (struct tc_pt_frame){ .returns_to = returns_to,
					  .id = stack->here.id,
					  .chain = chain,
					  .kind = is_passage(&stack->here) && kind != FRAME_LOCAL ?
							  FRAME_PENDING :
							  kind,
					  .role = stack->here.role });
}

static void pop(struct tc_pt_stack *stack, enum tracecore_kind how)
{
	const struct tc_pt_frame *frame = &stack->frames.items[--stack->frames.count];

	stack->nr_entries -= frame->kind == FRAME_ENTRY;
	if (is_shown(frame))
		tc_pt_timing_add(stack->timing, how, frame->id);
}

static void pop_chain(struct tc_pt_stack *stack)
{
	uint32_t chain = top(stack)->chain;

	pop(stack, TRACECORE_EXIT);
	while (chain--)
		pop(stack, TRACECORE_EXIT_TAIL);
}

static void unwind(struct tc_pt_stack *stack, size_t depth)
{
	while (stack->frames.count > depth)
		pop(stack, TRACECORE_EXIT_UNWOUND);
}

/* Is no frame open on this side of the user/kernel boundary? */
static bool is_bare(const struct tc_pt_stack *stack)
{
	return !stack->frames.count || top(stack)->kind == FRAME_ENTRY;
}

static void unwind_side(struct tc_pt_stack *stack)
{
	while (!is_bare(stack))
		pop(stack, TRACECORE_EXIT_UNWOUND);
}

/* Gives a frame to code that no known call led to. */
static void adopt(struct tc_pt_stack *stack, uint64_t address)
{
	const bool seen = stack->frames.count || is_entered_at(&stack->here, address);

	push_here(stack, seen ? FRAME_CALL : FRAME_UNSEEN, 0, 0);
}

static bool is_leaping(const struct tc_pt_stack *stack)
{
	for (size_t i = 1; i <= LEAP_DEPTH && i <= stack->frames.count; i++)
		if (leaps(&stack->frames.items[stack->frames.count - i]))
			return true;
	return false;
}

/* Resumes the frame that @address is in the middle of. Returns false if there is none. */
static bool resume_frame(struct tc_pt_stack *stack, uint64_t address)
{
	const size_t count = stack->frames.count;
	const bool leaping = is_leaping(stack);
	const size_t floor = (leaping && stack->credit > 0) || count < SEARCH_MAX ?
				     0 :
				     count - SEARCH_MAX;
	size_t nearest = 0;

	for (size_t depth = count; depth > floor; depth--) {
		const struct tc_pt_frame *frame = &stack->frames.items[depth - 1];

		stack->credit -= count - depth >= SEARCH_MAX;
		if (frame->kind == FRAME_ENTRY)
			break;
		if (!is_shown(frame) || frame->id != stack->here.id)
			continue;
		/* It has run its destructors, and has passed the exception on. */
		if (depth < count && frame[1].role == TC_PT_ROLE_ONWARD)
			continue;
		if (!nearest || frame->setjmp_at == address)
			nearest = depth;
		/* Only a longjmp can tell one of a recursion's frames from another. */
		if (!leaping || frame->setjmp_at == address || count - depth > SEARCH_MAX)
			break;
	}
	if (nearest)
		unwind(stack, nearest);
	return nearest;
}

static void tail_call(struct tc_pt_stack *stack)
{
	const struct tc_pt_frame from = *top(stack);
	const bool replaces = !is_shown(&from) || from.chain == TC_PT_CHAIN_MAX;

	if (replaces)
		pop(stack, TRACECORE_EXIT_TAIL_OUT);
	push_here(stack, FRAME_CALL, from.returns_to, from.chain + !replaces);
}

static void follow_jump(struct tc_pt_stack *stack, uint64_t to)
{
	const struct tc_pt_function from = stack->here;
	bool enters;

	move_to(stack, to);
	/* An entry that is not yet bound jumps to the head of its PLT. */
	if (from.role == TC_PT_ROLE_STUB && stack->here.role == TC_PT_ROLE_STUB)
		stack->binding |= to == stack->here.start;
	if (stack->here.start == from.start || is_passage(&stack->here))
		return;
	if (stack->binding) {
		stack->binding = false;
		push_here(stack, FRAME_RESOLVER, 0, 0);
		return;
	}
	enters = is_entered_at(&stack->here, to) || from.role == TC_PT_ROLE_STUB;
	if (top(stack)->kind == FRAME_RESOLVER) {
		if (stack->here.role == TC_PT_ROLE_UNBOUNDED && from.role == TC_PT_ROLE_UNBOUNDED)
			return;
		pop(stack, TRACECORE_EXIT);
		enters = true;
	}

	if (is_bare(stack)) {
		adopt(stack, to);
	} else if (enters || top(stack)->kind == FRAME_PENDING) {
		tail_call(stack);
	} else if (top(stack)->id != stack->here.id && !resume_frame(stack, to) &&
		   is_leaping(stack) && stack->here.role != TC_PT_ROLE_UNBOUNDED &&
		   stack->here.role != TC_PT_ROLE_FRAGMENT) {
		unwind_side(stack);
		adopt(stack, to);
	}
}

static void follow_call(struct tc_pt_stack *stack, uint64_t to)
{
	const struct tc_pt_function from = stack->here;
	bool local;

	/* It only fetches its own address, or what it called was not traced. */
	if (to == stack->next && to - from.start < from.size)
		return;
	move_to(stack, to);
	if (stack->here.role == TC_PT_ROLE_FRAGMENT)
		local = stack->here.id == from.id;
	else
		local = stack->here.start == from.start && to != from.start;
	push_here(stack, local ? FRAME_LOCAL : FRAME_CALL, stack->next, 0);
}

/* Ends the call that returns to @address. Returns false if there is none. */
static bool return_by_address(struct tc_pt_stack *stack, uint64_t address)
{
	const size_t count = stack->frames.count;

	for (size_t depth = count; depth && count - depth < SEARCH_MAX; depth--) {
		const struct tc_pt_frame *frame = &stack->frames.items[depth - 1];

		if (frame->kind == FRAME_ENTRY)
			break;
		if (frame->returns_to == address) {
			unwind(stack, depth);
			pop_chain(stack);
			return true;
		}
	}
	return false;
}

/* A retpoline replaces the address that its own call pushed. Returns whether that was a jump. */
static bool leave_retpoline(struct tc_pt_stack *stack, uint64_t to)
{
	struct tc_pt_function target;

	pop(stack, TRACECORE_EXIT);
	if (is_bare(stack) || top(stack)->returns_to == to)
		return false;
	if (stack->find(stack->context, to, &target))
		stack->timing->failed = true;
	if (!top(stack)->returns_to && !is_entered_at(&target, to) && !is_passage(&target) &&
	    target.id != top(stack)->id)
		return false;
	follow_jump(stack, to);
	return true;
}

/* Does the innermost call wait while code on another stack runs? That code nests in it. */
static bool is_suspended(const struct tc_pt_stack *stack)
{
	return stack->frames.count && top(stack)->role == TC_PT_ROLE_SWITCH &&
	       top(stack)->returns_to;
}

static void follow_return(struct tc_pt_stack *stack, uint64_t to)
{
	if (top(stack)->kind == FRAME_LOCAL && top(stack)->returns_to != to &&
	    leave_retpoline(stack, to))
		return;
	move_to(stack, to);
	if (return_by_address(stack, to))
		return;
	/* The outermost call returns, or a signal handler, or a coroutine's outermost. */
	if (!is_bare(stack) && !top(stack)->returns_to)
		pop_chain(stack);
	else if (!is_suspended(stack) && !resume_frame(stack, to))
		unwind_side(stack);
	if (is_bare(stack) || is_suspended(stack))
		adopt(stack, to);
}

/* The kernel has moved the thread: to a signal handler, back from one, or to a new program. */
static void follow_diversion(struct tc_pt_stack *stack, uint64_t to)
{
	stack->here.size = 0;
	move_to(stack, to);
	if (!is_bare(stack) && leaps(top(stack)) && top(stack)->id != stack->here.id)
		unwind_side(stack);
	if (is_bare(stack) || (is_entered_at(&stack->here, to) && top(stack)->id != stack->here.id))
		adopt(stack, to);
}

/* Ends the innermost syscall or interrupt, and returns where that was to resume. */
static uint64_t leave_entry(struct tc_pt_stack *stack)
{
	uint64_t returns_to;

	if (!is_bare(stack))
		pop_chain(stack);
	unwind_side(stack);
	returns_to = top(stack)->returns_to;
	pop(stack, TRACECORE_EXIT);
	return returns_to;
}

static void leave_kernel(struct tc_pt_stack *stack, uint64_t to)
{
	uint64_t expected = 0;

	/* The steps began in the kernel. */
	if (!stack->nr_entries) {
		pop_chain(stack);
		unwind(stack, 0);
	}
	while (stack->nr_entries) {
		expected = leave_entry(stack);
		if (tc_address_is_kernel(to))
			break;
	}
	if (to == expected && !is_bare(stack))
		move_to(stack, to);
	else
		follow_diversion(stack, to);
}

static void arrive(struct tc_pt_stack *stack, uint64_t to)
{
	const bool in_kernel = stack->nr_entries || tc_address_is_kernel(stack->here.start);

	if (!stack->frames.count) {
		tc_pt_timing_add(stack->timing, TC_PT_EVENT_SEEN, 0);
		follow_diversion(stack, to);
	} else if (tc_address_is_kernel(to) ?
			   stack->leaving == TC_PT_STEP_FAR_RETURN && stack->nr_entries :
			   in_kernel) {
		leave_kernel(stack, to);
	} else if (top(stack)->kind == FRAME_ENTRY) {
		follow_diversion(stack, to);
	} else if (stack->leaving == TC_PT_STEP_JUMP) {
		follow_jump(stack, to);
	} else if (stack->leaving == TC_PT_STEP_CALL) {
		follow_call(stack, to);
	} else if (stack->leaving == TC_PT_STEP_RETURN) {
		follow_return(stack, to);
	} else if (to != stack->next) {
		follow_diversion(stack, to);
	}
}

static void enter_kernel(struct tc_pt_stack *stack, uint32_t id)
{
	push(stack,
	     (struct tc_pt_frame){ .returns_to = stack->next, .id = id, .kind = FRAME_ENTRY });
}

static void forget(struct tc_pt_stack *stack, enum tc_pt_event_kind inside)
{
	if (stack->frames.count && stack->frames.items[0].kind == FRAME_UNSEEN)
		tc_pt_timing_add(stack->timing, inside, stack->frames.items[0].id);
	stack->frames.count = 0;
	stack->nr_entries = 0;
	stack->binding = false;
	stack->timing->stopped = true;
}

static void lose(struct tc_pt_stack *stack, enum tc_pt_gap gap)
{
	static const enum tracecore_loss losses[] = {
		[TC_PT_GAP_OVERFLOW] = TRACECORE_LOSS_CPU_OVERFLOW,
		[TC_PT_GAP_NO_BINARY] = TRACECORE_LOSS_NO_BINARY,
		[TC_PT_GAP_NO_SWITCH] = TRACECORE_LOSS_NO_SWITCH,
		[TC_PT_GAP_DAMAGED] = TRACECORE_LOSS_DAMAGED,
		[TC_PT_GAP_ENDLESS] = TRACECORE_LOSS_ENDLESS,
		[TC_PT_GAP_LOST] = TRACECORE_LOSS_OVERFLOW,
	};

	/* A gap lasts until the next instruction, however many blocks it takes in. */
	if (stack->leaving == TC_PT_STEP_GAP && stack->gap == gap)
		return;
	stack->leaving = TC_PT_STEP_GAP;
	stack->gap = gap;
	forget(stack, TC_PT_EVENT_INSIDE_AT_GAP);
	tc_pt_timing_add(stack->timing, TC_PT_EVENT_LOST, losses[gap]);
}

static void follow_step(struct tc_pt_stack *stack, const struct tc_pt_step *step)
{
	if (stack->frames.count >= TC_PT_DEPTH_MAX)
		lose(stack, TC_PT_GAP_LOST);
	arrive(stack, step->first);
	stack->leaving = step->kind;
	if (step->kind == TC_PT_STEP_INTERRUPT) {
		stack->next = step->first;
		enter_kernel(stack, TC_PT_ID_INTERRUPT);
		return;
	}
	stack->next = step->last + step->last_size;
	stack->timing->position += step->nr_instructions;
	stack->timing->stopped = false;
	if (step->kind == TC_PT_STEP_FAR_CALL)
		enter_kernel(stack, TC_PT_ID_SYSCALL);
}

/* An interrupt that pauses tracing shows where the last branch led, should a signal follow. */
static void follow_pause(struct tc_pt_stack *stack, uint64_t at)
{
	if (at && stack->frames.count && stack->frames.count < TC_PT_DEPTH_MAX) {
		arrive(stack, at);
		stack->leaving = TC_PT_STEP_STRAIGHT;
		stack->next = at;
	}
	stack->timing->stopped = true;
}

void tc_pt_stack_follow(struct tc_pt_stack *stack, const struct tc_pt_step *steps, size_t count)
{
	for (const struct tc_pt_step *step = steps; step < steps + count; step++) {
		/* A step adds two frames at most: one where it begins, and one in the kernel. */
		if (tc_array_reserve(&stack->frames, stack->frames.count + 2))
			stack->timing->failed = true;
		else if (step->kind == TC_PT_STEP_GAP)
			lose(stack, step->gap);
		else if (step->kind == TC_PT_STEP_PAUSE)
			follow_pause(stack, step->first);
		else
			follow_step(stack, step);
	}
}

void tc_pt_stack_finish(struct tc_pt_stack *stack)
{
	if (stack->frames.count) {
		/* No step follows to show where it led, but the call is over. */
		if (stack->leaving == TC_PT_STEP_RETURN && top(stack)->kind != FRAME_LOCAL)
			pop_chain(stack);
		tc_pt_timing_add(stack->timing, TC_PT_EVENT_SEEN, 0);
	}
	forget(stack, TC_PT_EVENT_INSIDE);
}
