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
	for (size_t i = 0; i < NR_VIEWS; i++)
		pt_image_free(memory->views[i].image);
	pt_iscache_free(memory->cache);
	free(memory->sections);
	free(memory);
}

static uint64_t time_of(const struct tc_pt_capture *capture, uint32_t index)
{
	const uint64_t ns = capture->mappings.items[index].ns;

	return ns ? tc_pt_clock_tsc(&capture->clock, ns) : 0;
}

/* How far a mapping lies on top. One that is still to come lies under all, as packets' time lags. */
static int64_t height_of(const struct tc_pt_view *view, uint32_t index)
{
	const struct tc_pt_capture *capture = view->memory->capture;

	return time_of(capture, index) <= view->from ? index : -1 - (int64_t)index;
}

#define for_each_mapping(view, index)                                                 \
	for (size_t list = 0; list < TC_ARRAY_SIZE((view)->lists); list++)            \
		for (size_t at = 0; at < (view)->lists[list]->count &&                \
				    ((index) = (view)->lists[list]->items[at], true); \
		     at++)

uint32_t tc_pt_memory_locate(const struct tc_pt_memory *memory, const struct tc_pt_view *view,
			     uint64_t ip)
{
	const struct tc_trace_mapping *all = memory->capture->mappings.items;
	uint32_t found = TC_PT_NONE, i;

	for_each_mapping(view, i)
		if (ip - all[i].start < all[i].size &&
		    (found == TC_PT_NONE || height_of(view, i) > height_of(view, found)))
			found = i;
	return found;
}

/* Returns how many bytes it read from the mapping at @index, which holds @ip. */
static int read_mapped(struct tc_pt_memory *memory, uint32_t index, uint64_t ip, uint8_t *bytes,
		       size_t size)
{
	const struct tc_trace_mapping *mapping = &memory->capture->mappings.items[index];
	int *section = &memory->sections[index], ret;
	struct stat status;

	if (!*section && (stat(mapping->path, &status) || !S_ISREG(status.st_mode)))
		*section = -pte_bad_file;
	if (!*section)
		*section = pt_iscache_add_file(memory->cache, mapping->path, mapping->offset,
					       mapping->size, mapping->start);
	ret = *section > 0 ? pt_iscache_read(memory->cache, bytes, size, *section, ip) : 0;
	return MAX(ret, 0);
}

/* Adds to the image what shows of a mapping around @ip. Should that fail, libipt asks again. */
static void expose(struct tc_pt_view *view, uint32_t index, uint64_t ip)
{
	struct tc_pt_memory *memory = view->memory;
	const struct tc_trace_mapping *all = memory->capture->mappings.items, *it = &all[index];
	uint64_t below = ip - it->start, above = it->size - below;
	int section = memory->sections[index];
	uint32_t i;

	for_each_mapping(view, i) {
		const uint64_t gap_below = ip - all[i].start - all[i].size;
		const uint64_t gap_above = all[i].start - ip;

		if (all[i].size && (gap_below < below || gap_above < above) &&
		    height_of(view, i) > height_of(view, index)) {
			below = MIN(below, gap_below);
			above = MIN(above, gap_above);
		}
	}
	if (below + above < it->size)
		section = pt_iscache_add_file(memory->cache, it->path,
					      it->offset + ip - below - it->start, below + above,
					      ip - below);
	if (section > 0)
		pt_image_add_cached(view->image, memory->cache, section, NULL);
}

/* libipt calls this for code that the image lacks. To fill one whole would take quadratic time. */
static int read_unexposed(uint8_t *bytes, size_t size, const struct pt_asid *asid, uint64_t ip,
			  void *context)
{
	struct tc_pt_view *view = context;
	const uint32_t index = tc_pt_memory_locate(view->memory, view, ip);
	const int got = index == TC_PT_NONE ? 0 : read_mapped(view->memory, index, ip, bytes, size);

	(void)asid;
	if (!got)
		return -pte_nomap;
	expose(view, index, ip);
	return got;
}

const struct tc_pt_view *tc_pt_memory_view(struct tc_pt_memory *memory, uint32_t pid, uint64_t tsc)
{
	const struct tc_pt_capture *capture = memory->capture;
	struct tc_pt_view *view = &memory->views[pid % NR_VIEWS];
	uint32_t i;

	if (view->image && view->pid == pid && tsc >= view->from && tsc < view->until)
		return view;
	pt_image_free(view->image);
	*view = (struct tc_pt_view){
		.memory = memory,
		.image = pt_image_alloc(NULL),
		.pid = pid,
		.serial = ++memory->serial,
		.until = UINT64_MAX,
		.lists = { tc_pt_mappings_of(capture, pid),
			   tc_pt_mappings_of(capture, TC_PID_KERNEL) },
	};
	if (!view->image)
		return NULL;
	pt_image_set_callback(view->image, read_unexposed, view);
	for_each_mapping(view, i) {
		const uint64_t made = time_of(capture, i);

		if (made > tsc)
			view->until = MIN(view->until, made);
		else
			view->from = MAX(view->from, made);
	}
	return view;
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

		if (mapping == TC_PT_NONE)
			break;
		more = read_mapped(memory, mapping, ip + size, bytes + size, sizeof(bytes) - size);
		size += more;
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
