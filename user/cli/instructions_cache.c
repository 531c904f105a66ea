// SPDX-License-Identifier: MIT
/* Formats each address once: a trace runs the same few instructions millions of times. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/text.h"
#include "cli/instructions.h"

#define MAX_BYTES (32u << 20)
#define INSTRUCTION_WIDTH 36

static void print_instruction(FILE *out, const struct tc_pt_disassembly *instruction)
{
	const long end = ftell(out) + INSTRUCTION_WIDTH;

	fputs(instruction->text, out);
	if (instruction->target) {
		fputs(" <", out);
		tc_text_print(out, instruction->target);
		if (instruction->target_within)
			fprintf(out, "+0x%" PRIx32, instruction->target_within);
		fputc('>', out);
	}
	fprintf(out, "%*s  ", (int)MAX(end - ftell(out), 0), "");
}

static void print_text(FILE *out, uint64_t address, const struct tc_pt_disassembly *instruction)
{
	const struct tc_trace_place *place = &instruction->place;

	fprintf(out, "%#18" PRIx64 "  ", address);
	print_instruction(out, instruction);
	tc_text_print(out, place->function ?: basename(instruction->mapping->path));
	if (!place->function || place->within)
		fprintf(out, "+0x%" PRIx64, place->function ? place->within : place->offset);
	if (place->source) {
		fputs(" (", out);
		tc_text_print(out, basename(place->source));
		fprintf(out, ":%" PRIu32 ")", place->line);
	}
	fputc('\n', out);
}

static void print_json(FILE *out, uint64_t address, const struct tc_pt_disassembly *instruction)
{
	const struct tc_trace_place *place = &instruction->place;

	fprintf(out, ",\"ip\":\"0x%" PRIx64 "\",\"text\":", address);
	tc_text_print_json(out, instruction->text);
	if (instruction->target) {
		fputs(",\"target\":", out);
		tc_text_print_json(out, instruction->target);
		fprintf(out, ",\"target_offset\":%" PRIu32, instruction->target_within);
	}
	fputs(",\"binary\":", out);
	tc_text_print_json(out, instruction->mapping->path);
	if (place->function) {
		fputs(",\"function\":", out);
		tc_text_print_json(out, place->function);
		fprintf(out, ",\"offset\":%" PRIu32, place->within);
	}
	if (place->source) {
		fputs(",\"file\":", out);
		tc_text_print_json(out, place->source);
		fprintf(out, ",\"line\":%" PRIu32, place->line);
	}
	fputs("}\n", out);
}

/* Returns NULL when out of memory. */
static struct tc_listed *format(const struct tc_show_options *options, uint32_t pid,
				uint64_t address, const struct tc_pt_disassembly *instruction)
{
	const struct tc_function function = {
		.layer = tc_address_is_kernel(address) ? TC_LAYER_KERNEL : TC_LAYER_USER,
		.name = instruction->place.function ?: "",
	};
	struct tc_listed *listed;
	char *text = NULL;
	size_t length = 0;
	FILE *out = open_memstream(&text, &length);

	if (!out)
		return NULL;
	if (tc_filter_function(&options->filter, &function))
		(options->json ? print_json : print_text)(out, address, instruction);
	listed = fclose(out) ? NULL : malloc(sizeof(*listed) + length);
	if (listed) {
		*listed = (struct tc_listed){ .address = address,
					      .from_ns = instruction->from_ns,
					      .to_ns = instruction->to_ns,
					      .length = length,
					      .pid = pid,
					      .size = instruction->size };
		memcpy(listed->text, text, length);
	}
	free(text);
	return listed;
}

int tc_listed_find(struct tc_listed_cache *cache, uint32_t pid, uint64_t ns, uint64_t address,
		   struct tc_listed **result, struct tc_error *error)
{
	const uint64_t key = address ^ (uint64_t)pid << 40;
	struct tc_listed *listed = tc_map_get(&cache->index, key);
	struct tc_pt_disassembly instruction;
	int ret;

	*result = listed;
	if (tc_listed_holds(listed, ns) && listed->address == address && listed->pid == pid)
		return 0;
	ret = tc_pt_listing_read(&cache->listing, pid, ns, address, &instruction, error);
	if (ret)
		return ret;
	listed = format(cache->options, pid, address, &instruction);
	if (!listed || tc_array_push(&cache->all, listed)) {
		free(listed);
		return tc_fail_memory(error);
	}
	cache->bytes += sizeof(*listed) + listed->length;
	*result = listed;
	return tc_map_put(&cache->index, key, listed) ? tc_fail_memory(error) : 0;
}

static void empty(struct tc_listed_cache *cache)
{
	while (cache->all.count)
		free(cache->all.items[--cache->all.count]);
	tc_map_clear(&cache->index, NULL);
	cache->bytes = 0;
}

void tc_listed_trim(struct tc_listed_cache *cache)
{
	if (cache->bytes > MAX_BYTES)
		empty(cache);
}

void tc_listed_release(struct tc_listed_cache *cache)
{
	empty(cache);
	free((void *)cache->all.items);
	tc_pt_listing_release(&cache->listing);
}
