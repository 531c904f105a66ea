// SPDX-License-Identifier: MIT
#include "import/pt/walk.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "import/pt/header.h"

/* Results beside libipt's own. */
#define STATUS_DONE (-pte_eos)
#define STATUS_ENDLESS (-1000)

struct walk {
	struct tc_pt_walker *walker;
	const struct tc_pt_capture *capture;
	const struct tc_pt_span *span;
	struct tc_pt_decoded *out;
	struct pt_config config; /* the block, and the next one's header */
	uint64_t size;		 /* of the block alone */
	struct pt_block_decoder *decoder;
	uint64_t base; /* turns the decoder's offsets into the block's */
	const struct tc_pt_view *view;
	size_t next_piece, next_mark;
	uint64_t tsc, latest; /* the time, and the piece's bound on it */
	uint64_t ip;	      /* of the latest run */
	uint64_t unguided;    /* instructions since the last that needed a packet */
	size_t loop_start;    /* the number of steps back then */
	uint64_t landmark;    /* a branch among them, to which a loop would come back */
	uint64_t landmark_at; /* @unguided back then */
	bool endless;	      /* they are to be forgotten */
	bool conditional;     /* the last step ends in a branch whose way is still unknown */
	bool in_header;	      /* the block's own MODE.Exec is still to come */
	bool awaits_header;   /* the next block's is still to come */
	uint8_t modes;	      /* a bit for each enum pt_exec_mode that it has met */
	bool paused;
	bool restarted;
	enum tc_pt_gap cause; /* of the last restart */
};

static struct tc_pt_part *current_part(const struct walk *walk)
{
	return &walk->out->parts.items[walk->out->parts.count - 1];
}

static struct tc_pt_step *last_step(const struct walk *walk)
{
	return current_part(walk)->count ? &walk->out->steps.items[walk->out->steps.count - 1] :
					   NULL;
}

static inline int add_step(struct walk *walk, struct tc_pt_step step)
{
	step.tsc = walk->tsc;
	if (tc_array_push(&walk->out->steps, step))
		return -pte_nomem;
	current_part(walk)->count++;
	return 0;
}

/* Execution goes on at @ip, which tells whether the last branch was taken. */
static void arrive(struct walk *walk, uint64_t ip)
{
	if (walk->conditional) {
		struct tc_pt_step *step = &walk->out->steps.items[walk->out->steps.count - 1];

		if (ip != step->last + step->last_size)
			step->kind = TC_PT_STEP_JUMP;
	}
	walk->conditional = false;
}

static int add_gap(struct walk *walk, enum tc_pt_gap gap)
{
	const struct tc_pt_step *last = last_step(walk);
	struct tc_pt_fault fault = { gap, current_part(walk)->thread, TC_PT_NONE, walk->ip };

	walk->conditional = false;
	if (last && last->kind == TC_PT_STEP_GAP && last->gap == gap)
		return 0;
	if (gap == TC_PT_GAP_NO_BINARY)
		fault.mapping = tc_pt_memory_locate(walk->walker->memory, walk->view, walk->ip);
	/* What follows from an earlier fault is no news. */
	if ((walk->ip || gap != TC_PT_GAP_NO_BINARY) && tc_array_push(&walk->out->faults, fault))
		return -pte_nomem;
	return add_step(walk,
			(struct tc_pt_step){ .first = gap == TC_PT_GAP_NO_BINARY ? walk->ip : 0,
					     .kind = TC_PT_STEP_GAP,
					     .gap = gap });
}

static int update_view(struct walk *walk)
{
	const uint32_t thread = current_part(walk)->thread;
	const uint32_t pid = thread == TC_PT_NONE ? TC_PID_KERNEL :
						    walk->capture->threads.items[thread].pid;

	walk->view = tc_pt_memory_view(walk->walker->memory, pid, walk->tsc);
	if (!walk->view)
		return -pte_nomem;
	return walk->decoder ? pt_blk_set_image(walk->decoder, walk->view->image) : 0;
}

static int set_time(struct walk *walk, uint64_t tsc)
{
	walk->tsc = MAX(walk->tsc, MIN(tsc, walk->latest));
	return walk->tsc < walk->view->until ? 0 : update_view(walk);
}

static const struct tc_pt_mark *next_cut(const struct walk *walk)
{
	const struct tc_pt_cut *cut = &walk->walker->cut;

	return walk->next_piece < cut->pieces.count ? &cut->pieces.items[walk->next_piece].mark :
						      NULL;
}

static int begin_piece(struct walk *walk)
{
	const struct tc_pt_piece *piece = &walk->walker->cut.pieces.items[walk->next_piece++];
	struct tc_pt_part part = { piece->thread, piece->execution, piece->mark.tsc,
				   walk->out->steps.count, 0 };

	walk->latest = walk->span->to;
	if (piece->execution != TC_PT_NONE) {
		const struct tc_pt_execution *it =
			&walk->capture->executions.items[piece->execution];

		part.tsc = MIN(MAX(part.tsc, it->start), it->end);
		walk->latest = MIN(walk->latest, it->end);
	}
	walk->tsc = part.tsc;
	walk->unguided = 0;
	return tc_array_push(&walk->out->parts, part) ? -pte_nomem : update_view(walk);
}

static uint64_t position(const struct walk *walk)
{
	uint64_t offset = 0;

	pt_blk_get_offset(walk->decoder, &offset);
	return offset + walk->base;
}

/* A restarted decoder lacks the header's calibration, so its time comes from the marks. */
static int follow_time(struct walk *walk, uint64_t tsc)
{
	const struct tc_pt_cut *cut = &walk->walker->cut;

	if (walk->restarted) {
		const uint64_t offset = position(walk);

		while (walk->next_mark < cut->marks.count &&
		       cut->marks.items[walk->next_mark].at < offset)
			walk->next_mark++;
		tsc = cut->marks.items[walk->next_mark - 1].tsc;
	}
	return set_time(walk, tsc);
}

static bool is_event(const struct tc_pt_mark *mark)
{
	return mark->kind == TC_PT_MARK_ENABLE || mark->kind == TC_PT_MARK_PAGING;
}

static int pause_at(struct walk *walk, uint64_t ip)
{
	walk->paused = true;
	return add_step(walk, (struct tc_pt_step){ ip, ip, .kind = TC_PT_STEP_PAUSE });
}

static int apply_event(struct walk *walk, const struct pt_event *event, uint64_t offset)
{
	const uint64_t from = event->variant.async_branch.from;

	switch (event->type) {
	case ptev_enabled:
		walk->paused = false;
		return 0;
	case ptev_disabled:
		if (!event->ip_suppressed)
			arrive(walk, event->variant.disabled.ip);
		walk->conditional = false;
		return pause_at(walk, 0);
	case ptev_async_disabled:
		arrive(walk, event->variant.async_disabled.at);
		return pause_at(walk, event->variant.async_disabled.at);
	case ptev_async_branch:
		arrive(walk, from);
		return add_step(walk,
				(struct tc_pt_step){ from, from, .kind = TC_PT_STEP_INTERRUPT });
	case ptev_overflow:
		walk->paused = event->ip_suppressed;
		return add_gap(walk, TC_PT_GAP_OVERFLOW);
	case ptev_exec_mode:
		walk->modes |= 1U << event->variant.exec_mode.mode;
		if (!event->status_update)
			return 0;
		if (walk->in_header || offset < walk->size) {
			walk->in_header = false;
			return 0;
		}
		/* libipt has walked up to the address in the next block's header. */
		if (!event->ip_suppressed)
			arrive(walk, event->variant.exec_mode.ip);
		walk->awaits_header = false;
		return STATUS_DONE;
	default:
		return 0;
	}
}

static int take_event(struct walk *walk)
{
	const struct tc_pt_mark *cut = next_cut(walk);
	const uint64_t offset = position(walk);
	struct pt_event event;
	const int status = pt_blk_event(walk->decoder, &event, sizeof(event));
	int ret = 0;

	if (status < 0)
		return status;
	if (cut && offset >= cut->after && !event.status_update &&
	    (event.type == ptev_enabled || event.type == ptev_paging ||
	     event.type == ptev_async_paging))
		ret = begin_piece(walk);
	if (!ret && !event.status_update)
		ret = follow_time(walk, event.tsc);
	walk->unguided = 0;
	return ret ?: apply_event(walk, &event, offset) ?: status;
}

/* Where libipt parts straight code depends on its cache, and so on which thread decodes. */
static bool extend_run(struct walk *walk, const struct pt_block *block,
		       const struct tc_pt_instruction *last)
{
	struct tc_pt_step *step = last_step(walk);

	if (!step || step->kind != TC_PT_STEP_STRAIGHT || step->tsc != walk->tsc ||
	    step->last + step->last_size != block->ip)
		return false;
	step->last = block->end_ip;
	step->last_size = last->size;
	step->kind = last->kind;
	step->nr_instructions += block->ninsn;
	return true;
}

/* Brent's search for a cycle. Only branches count, as only they always end one of libipt's runs. */
static bool comes_round(struct walk *walk, const struct tc_pt_instruction *last)
{
	if (last->kind == TC_PT_STEP_STRAIGHT)
		return false;
	if (walk->landmark_at && walk->landmark == last->ip)
		return true;
	if (walk->unguided >= 2 * walk->landmark_at) {
		walk->landmark = last->ip;
		walk->landmark_at = walk->unguided;
	}
	return false;
}

static int add_run(struct walk *walk, const struct pt_block *block)
{
	const struct tc_pt_instruction *last = tc_pt_memory_instruction(walk->walker->memory,
									walk->view, block->end_ip,
									block->mode);

	walk->ip = block->end_ip;
	if (!last)
		return -pte_nomap;
	arrive(walk, block->ip);
	if (!walk->unguided) {
		walk->loop_start = walk->out->steps.count;
		walk->landmark_at = 0;
	}
	walk->unguided = last->direct ? walk->unguided + block->ninsn : 0;
	walk->endless = last->direct &&
			(walk->unguided > TC_PT_LOOP_LIMIT || comes_round(walk, last));
	if (walk->endless || walk->out->steps.count >= TC_PT_BLOCK_STEPS_LIMIT)
		return STATUS_ENDLESS;
	walk->conditional = last->conditional;
	if (extend_run(walk, block, last))
		return 0;
	return add_step(walk, (struct tc_pt_step){ .first = block->ip,
						   .last = block->end_ip,
						   .nr_instructions = block->ninsn,
						   .last_size = last->size,
						   .kind = last->kind });
}

static int take_run(struct walk *walk)
{
	const struct tc_pt_mark *cut = next_cut(walk);
	struct pt_block block;
	uint64_t tsc = 0;
	int status, ret = 0;

	/* libipt would walk on to the next header's address, though tracing is off. */
	if (walk->paused && position(walk) >= walk->size)
		return STATUS_DONE;
	block.ninsn = 0;
	block.ip = 0;
	status = pt_blk_next(walk->decoder, &block, sizeof(block));
	if (block.ninsn)
		ret = add_run(walk, &block);
	if (status == -pte_nomap && !ret) {
		walk->ip = block.ninsn ? block.end_ip + last_step(walk)->last_size : block.ip;
		arrive(walk, walk->ip);
	}
	if (ret || status < 0)
		return ret ?: status;
	/* Once an event is due, libipt's time is the event's, which these instructions precede. */
	if (!block.ninsn || walk->unguided || (status & pts_event_pending))
		return status;
	if (cut && !is_event(cut) && position(walk) >= cut->after)
		ret = begin_piece(walk);
	pt_blk_time(walk->decoder, &tsc, NULL, NULL);
	return ret ?: follow_time(walk, tsc) ?: status;
}

/* Runs libipt until it fails or is done. Sets @end to where it then stood. */
static int decode(struct walk *walk, const struct pt_config *config, uint64_t *end)
{
	int status;

	walk->decoder = pt_blk_alloc_decoder(config);
	if (!walk->decoder)
		return -pte_nomem;
	pt_blk_set_image(walk->decoder, walk->view->image);
	status = pt_blk_sync_set(walk->decoder, 0);
	while (status >= 0)
		status = status & pts_event_pending ? take_event(walk) : take_run(walk);
	/* A damaged packet has swallowed the next PSB. */
	if (status == STATUS_DONE && walk->awaits_header && !walk->paused)
		status = -pte_bad_packet;
	*end = position(walk);
	pt_blk_free_decoder(walk->decoder);
	walk->decoder = NULL;
	return status;
}

/* Sets @config to a copy of the block that begins at @mark. */
static int prepare_restart(struct walk *walk, const struct tc_pt_mark *mark,
			   struct pt_config *config)
{
	const size_t size = walk->config.end - walk->config.begin;
	const uint64_t rest = tc_pt_header_replaces(&walk->config, mark);
	struct tc_pt_walker *walker = walk->walker;

	if (tc_array_reserve(&walker->copy, TC_PT_HEADER_SIZE + size))
		return -pte_nomem;
	if (!walk->restarted)
		memcpy(walker->copy.items + TC_PT_HEADER_SIZE, walk->config.begin, size);
	config->begin = walker->copy.items + rest;
	config->end = walker->copy.items + TC_PT_HEADER_SIZE + size;
	walk->base = rest - TC_PT_HEADER_SIZE;
	walk->restarted = true;
	walk->in_header = false;
	walk->unguided = 0;
	return tc_pt_header_write(config, mark) ? -pte_nomem : 0;
}

/* Gives a gap to each piece that begins before @offset. */
static int skip_pieces(struct walk *walk, uint64_t offset)
{
	int ret = 0;

	while (!ret && next_cut(walk) && (next_cut(walk)->at < offset || offset == UINT64_MAX))
		ret = begin_piece(walk) ?: add_gap(walk, walk->cause);
	return ret;
}

/* Finds the first branch from @offset on into code that can be read. Returns 0 or a status. */
static int restart(struct walk *walk, uint64_t offset, struct pt_config *config)
{
	struct tc_pt_cut *cut = &walk->walker->cut;
	int ret = tc_pt_cut_scan(cut, walk->capture, walk->span) ? -pte_nomem : 0;

	walk->ip = 0;
	while (!ret && walk->next_mark < cut->marks.count) {
		const struct tc_pt_mark *mark = &cut->marks.items[walk->next_mark++];

		if (mark->at < offset || !mark->ip || mark->kind == TC_PT_MARK_START)
			continue;
		ret = skip_pieces(walk, mark->at);
		if (!ret && next_cut(walk) && next_cut(walk)->at == mark->at)
			ret = begin_piece(walk);
		ret = ret ?: set_time(walk, mark->tsc);
		if (ret)
			break;
		if (tc_pt_memory_instruction(walk->walker->memory, walk->view, mark->ip,
					     mark->mode))
			return prepare_restart(walk, mark, config);
		walk->ip = mark->ip;
		ret = add_gap(walk, TC_PT_GAP_NO_BINARY);
		walk->ip = 0;
	}
	if (!ret && cut->damaged) {
		ret = skip_pieces(walk, cut->marks.items[cut->marks.count - 1].after);
		walk->cause = TC_PT_GAP_DAMAGED;
		ret = ret ?: add_gap(walk, walk->cause);
	}
	return ret ?: STATUS_DONE;
}

static enum tc_pt_gap cause_of(struct walk *walk, int status)
{
	if (status == STATUS_ENDLESS)
		return TC_PT_GAP_ENDLESS;
	if (status == -pte_nomap)
		return TC_PT_GAP_NO_BINARY;
	/* A compressed return, to a call that was made before the restart. */
	if (status == -pte_retstack_empty && walk->restarted) {
		walk->ip = 0;
		return walk->cause;
	}
	return TC_PT_GAP_DAMAGED;
}

/* Nothing says how often a loop without packets went round, so none of it is kept. */
static void forget_loop(struct walk *walk)
{
	struct tc_pt_part *part = current_part(walk);

	if (walk->endless) {
		walk->endless = false;
		walk->out->steps.count = walk->loop_start;
		part->count = walk->loop_start - part->first;
	}
}

static int decode_block(struct walk *walk)
{
	struct pt_config config = walk->config;
	uint64_t offset = 0;
	int status;

	do {
		status = decode(walk, &config, &offset);
		if (status == STATUS_DONE || status == -pte_nomem)
			break;
		forget_loop(walk);
		walk->cause = cause_of(walk, status);
		status = add_gap(walk, walk->cause);
		/* After damage, no address can be trusted until the next PSB. */
		if (walk->cause == TC_PT_GAP_DAMAGED ||
		    walk->out->steps.count >= TC_PT_BLOCK_STEPS_LIMIT)
			break;
		status = status ?: restart(walk, offset, &config);
	} while (!status);
	return status == -pte_nomem ? status : skip_pieces(walk, UINT64_MAX);
}

/* Takes in the next block's header, which says where this one ends. */
static void set_bounds(struct walk *walk)
{
	const struct tc_pt_capture *capture = walk->capture;
	const uint32_t index = walk->span->block;
	const struct tc_pt_block *block = &capture->blocks.items[index];

	walk->size = block->size;
	walk->config = tc_pt_block_config(capture, index);
	walk->config.flags.variant.block.end_on_call = 1;
	walk->config.flags.variant.block.end_on_jump = 1;
	tc_pt_header_measure(&walk->config, &walk->in_header);
	if (index + 1 < capture->blocks.count && block[1].buffer == block->buffer) {
		const struct pt_config next = tc_pt_block_config(capture, index + 1);
		const uint64_t size = tc_pt_header_measure(&next, &walk->awaits_header);

		walk->config.end += size;
		walk->awaits_header &= size > 0;
	}
}

/* libipt's cache keeps code as it first read it, so a false mode would spoil later blocks too. */
static bool doubts_mode(const struct walk *walk)
{
	if (!(walk->modes & ~(1U << ptem_64bit)))
		return false;
	for (size_t i = 0; i < walk->out->faults.count; i++)
		if (walk->out->faults.items[i].gap == TC_PT_GAP_DAMAGED)
			return true;
	return walk->modes & ~(1U << ptem_64bit | 1U << ptem_32bit);
}

int tc_pt_walk(struct tc_pt_walker *walker, const struct tc_pt_span *span,
	       struct tc_pt_decoded *result)
{
	const struct tc_pt_capture *capture = walker->capture;
	const struct tc_pt_block *block = &capture->blocks.items[span->block];
	struct walk walk = { .walker = walker,
			     .capture = capture,
			     .span = span,
			     .out = result,
			     .cause = TC_PT_GAP_DAMAGED };
	int ret;

	result->steps.count = result->parts.count = result->faults.count = 0;
	walker->memory = walker->memory ?: tc_pt_memory_open(capture);
	if (!walker->memory || tc_pt_cut_block(&walker->cut, capture, span))
		return -ENOMEM;
	set_bounds(&walk);
	ret = begin_piece(&walk);
	if (!ret && capture->buffers.items[block->buffer].after_loss &&
	    (!span->block || block[-1].buffer != block->buffer))
		ret = add_gap(&walk, TC_PT_GAP_LOST);
	/* Without its time, a CPU's block could go to the wrong thread. */
	if (!ret && span->bad_time && span->first != span->last)
		ret = add_gap(&walk, TC_PT_GAP_DAMAGED) ?: skip_pieces(&walk, UINT64_MAX);
	else if (!ret)
		ret = decode_block(&walk);
	if (doubts_mode(&walk)) {
		tc_pt_memory_close(walker->memory);
		walker->memory = NULL;
	}
	return ret ? -ENOMEM : 0;
}

void tc_pt_walker_release(struct tc_pt_walker *walker)
{
	tc_pt_memory_close(walker->memory);
	tc_pt_cut_release(&walker->cut);
	free(walker->copy.items);
}

void tc_pt_decoded_release(struct tc_pt_decoded *decoded)
{
	free(decoded->steps.items);
	free(decoded->parts.items);
	free(decoded->faults.items);
}
