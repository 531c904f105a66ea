// SPDX-License-Identifier: MIT
#include "import/pt/memory.h"

#include <Zydis/Zydis.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

#define NR_VIEWS 64
#define NR_INSTRUCTIONS 16384
/* Files stay mapped, with what libipt has learnt of their code, up to this size. */
#define SECTION_CACHE_SIZE (1ULL << 30)

struct tc_pt_memory {
	const struct tc_pt_capture *capture;
	struct pt_image_section_cache *cache;
	int *sections; /* for each mapping: libipt's id, negative if unreadable, 0 if untried */
	uint32_t serial;
	struct tc_pt_view views[NR_VIEWS];
	struct tc_pt_instruction instructions[NR_INSTRUCTIONS];
};

struct tc_pt_memory *tc_pt_memory_open(const struct tc_pt_capture *capture)
{
	struct tc_pt_memory *memory = calloc(1, sizeof(*memory));

	if (!memory)
		return NULL;
	memory->capture = capture;
	memory->cache = pt_iscache_alloc(NULL);
	memory->sections = calloc(capture->mappings.count + 1, sizeof(*memory->sections));
	if (!memory->cache || !memory->sections) {
		tc_pt_memory_close(memory);
		return NULL;
	}
	pt_iscache_set_limit(memory->cache, SECTION_CACHE_SIZE);
	return memory;
}

void tc_pt_memory_close(struct tc_pt_memory *memory)
{
	if (!memory)
		return;
	for (size_t i = 0; i < NR_VIEWS; i++) {
		pt_image_free(memory->views[i].image);
		free(memory->views[i].mappings.items);
	}
	pt_iscache_free(memory->cache);
	free(memory->sections);
	free(memory);
}

static int add_mapping(struct tc_pt_memory *memory, struct tc_pt_view *view, uint32_t index)
{
	const struct tc_trace_mapping *mapping = &memory->capture->mappings.items[index];
	int *section = &memory->sections[index];
	struct stat status;

	if (!*section && (stat(mapping->path, &status) || !S_ISREG(status.st_mode)))
		*section = -pte_bad_file;
	if (!*section)
		*section = pt_iscache_add_file(memory->cache, mapping->path, mapping->offset,
					       mapping->size, mapping->start);
	if (*section > 0 &&
	    pt_image_add_cached(view->image, memory->cache, *section, NULL) == -pte_nomem)
		return -ENOMEM;
	return tc_array_push(&view->mappings, index);
}

static bool belongs(const struct tc_trace_mapping *mapping, const struct tc_pt_view *view)
{
	return mapping->pid == view->pid || mapping->pid == TC_PID_KERNEL;
}

static uint64_t time_of(const struct tc_pt_capture *capture, const struct tc_trace_mapping *mapping)
{
	return mapping->ns && capture->clock.mult ? tc_pt_clock_tsc(&capture->clock, mapping->ns) :
						    0;
}

/* Lays the mappings that were made from @since to @tsc over the view. */
static int add_made(struct tc_pt_memory *memory, struct tc_pt_view *view, uint64_t since,
		    uint64_t tsc)
{
	const struct tc_pt_capture *capture = memory->capture;
	int ret = 0;

	view->serial = ++memory->serial;
	view->until = UINT64_MAX;
	for (size_t i = 0; !ret && i < capture->mappings.count; i++) {
		uint64_t made;

		if (!belongs(&capture->mappings.items[i], view))
			continue;
		made = time_of(capture, &capture->mappings.items[i]);
		if (made > tsc) {
			view->until = MIN(view->until, made);
		} else if (made >= since) {
			view->from = MAX(view->from, made);
			ret = add_mapping(memory, view, i);
		}
	}
	return ret;
}

/* The packets' time lags, so where nothing is mapped yet, the next mapping to come counts. */
static int fill_view(struct tc_pt_memory *memory, struct tc_pt_view *view, uint64_t tsc)
{
	const struct tc_pt_capture *capture = memory->capture;
	const struct tc_trace_mapping *all = capture->mappings.items;
	int ret = 0;

	for (size_t i = capture->mappings.count; !ret && i--;)
		if (belongs(&all[i], view) && time_of(capture, &all[i]) > tsc)
			ret = add_mapping(memory, view, i);
	return ret ?: add_made(memory, view, 0, tsc);
}

const struct tc_pt_view *tc_pt_memory_view(struct tc_pt_memory *memory, uint32_t pid, uint64_t tsc)
{
	struct tc_pt_view *view = &memory->views[pid % NR_VIEWS];

	/* libipt takes quadratic time to fill an image, so one is kept while time goes forward. */
	if (view->image && view->pid == pid && tsc >= view->from)
		return tsc < view->until || !add_made(memory, view, view->until, tsc) ? view : NULL;
	pt_image_free(view->image);
	view->image = pt_image_alloc(NULL);
	view->pid = pid;
	view->from = 0;
	view->mappings.count = 0;
	return view->image && !fill_view(memory, view, tsc) ? view : NULL;
}

uint32_t tc_pt_memory_locate(const struct tc_pt_memory *memory, const struct tc_pt_view *view,
			     uint64_t ip)
{
	for (size_t i = view->mappings.count; i--;) {
		const uint32_t index = view->mappings.items[i];
		const struct tc_trace_mapping *mapping = &memory->capture->mappings.items[index];

		if (ip - mapping->start < mapping->size)
			return index;
	}
	return TC_PT_NONE;
}

static enum tc_pt_step_kind kind_of(const ZydisDecodedInstruction *decoded)
{
	const bool far = decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;

	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_CALL:
		return far ? TC_PT_STEP_FAR_CALL : TC_PT_STEP_CALL;
	case ZYDIS_CATEGORY_RET:
		return decoded->mnemonic == ZYDIS_MNEMONIC_RET && !far ? TC_PT_STEP_RETURN :
									 TC_PT_STEP_FAR_RETURN;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return decoded->mnemonic == ZYDIS_MNEMONIC_JMP ? TC_PT_STEP_JUMP :
								 TC_PT_STEP_STRAIGHT;
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_INTERRUPT:
		return TC_PT_STEP_FAR_CALL;
	case ZYDIS_CATEGORY_SYSRET:
		return TC_PT_STEP_FAR_RETURN;
	default:
		return TC_PT_STEP_STRAIGHT;
	}
}

/* libipt's blocks give neither the size of their last instruction nor, always, its class. */
static bool read_instruction(struct tc_pt_memory *memory, const struct tc_pt_view *view,
			     uint64_t ip, enum pt_exec_mode mode, ZydisDecodedInstruction *decoded)
{
	uint8_t bytes[pt_max_insn_size];
	ZydisDecoder decoder;
	int size = 0, more;

	do {
		const uint32_t mapping = tc_pt_memory_locate(memory, view, ip + size);

		if (mapping == TC_PT_NONE || memory->sections[mapping] <= 0)
			break;
		more = pt_iscache_read(memory->cache, bytes + size, sizeof(bytes) - size,
				       memory->sections[mapping], ip + size);
		size += MAX(more, 0);
	} while (more > 0 && size < pt_max_insn_size);
	if (mode == ptem_32bit)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return size &&
	       ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, decoded));
}

const struct tc_pt_instruction *tc_pt_memory_instruction(struct tc_pt_memory *memory,
							 const struct tc_pt_view *view, uint64_t ip,
							 enum pt_exec_mode mode)
{
	struct tc_pt_instruction *known = &memory->instructions[(ip ^ ip >> 14) % NR_INSTRUCTIONS];
	ZydisDecodedInstruction decoded;

	if (known->ip == ip && known->view == view->serial && known->mode == mode)
		return known;
	if (!read_instruction(memory, view, ip, mode, &decoded))
		return NULL;
	*known = (struct tc_pt_instruction){
		.ip = ip,
		.view = view->serial,
		.mode = mode,
		.size = decoded.length,
		.kind = kind_of(&decoded),
		.conditional = decoded.meta.category == ZYDIS_CATEGORY_COND_BR,
	};
	known->direct = !known->conditional &&
			(known->kind == TC_PT_STEP_STRAIGHT || decoded.raw.imm[0].is_relative);
	return known;
}
