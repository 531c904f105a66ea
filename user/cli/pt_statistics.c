// SPDX-License-Identifier: MIT
#include "cli/pt_statistics.h"

#include "base/text.h"
#include "base/units.h"

static uint64_t sum(const struct tc_pt_count *parts, size_t nr_parts)
{
	uint64_t total = 0;

	for (size_t i = 0; i < nr_parts; i++)
		total += parts[i].count;
	return total;
}

/* The total, then the parts that are not 0. */
static void print_group(const char *label, uint64_t total, const struct tc_pt_count *parts,
			size_t nr_parts)
{
	printf("%-14s%15s\n", label, tc_count_text(total).text);
	for (size_t i = 0; i < nr_parts; i++)
		if (parts[i].count)
			printf("  %-12s%15s\n", parts[i].name, tc_count_text(parts[i].count).text);
}

void tc_pt_statistics_print(const struct tc_pt_statistics *statistics)
{
	const struct tc_pt_count unreadable = { "unreadable", statistics->unreadable_bytes };

	putchar('\n');
	print_group("PT bytes", statistics->bytes, &unreadable, 1);
	print_group("PT losses", statistics->losses, NULL, 0);
	print_group("Packets", sum(statistics->packets, TC_PT_NR_PACKET_KINDS), statistics->packets,
		    TC_PT_NR_PACKET_KINDS);
	print_group("Executions", sum(statistics->executions, TC_PT_NR_EXECUTION_KINDS),
		    statistics->executions, TC_PT_NR_EXECUTION_KINDS);
	print_group("PSB blocks", sum(statistics->blocks, TC_PT_NR_BLOCK_KINDS), statistics->blocks,
		    TC_PT_NR_BLOCK_KINDS);
	if (statistics->missing.count)
		printf("\n%-40s  %s\n", "BUILD ID", "MISSING BINARY");
	for (size_t i = 0; i < statistics->missing.count; i++) {
		const struct tc_pt_missing_copy *missing = &statistics->missing.items[i];

		printf("%-40s  ", missing->build_id[0] ? missing->build_id : "-");
		tc_text_print(stdout, missing->path);
		putchar('\n');
	}
}

static void add_group(struct tc_json *json, struct json_object *parent, const char *key,
		      const struct tc_pt_count *parts, size_t nr_parts)
{
	struct json_object *group = tc_json_object(json, parent, key);

	tc_json_number(json, group, "total", sum(parts, nr_parts));
	for (size_t i = 0; i < nr_parts; i++)
		tc_json_number(json, group, parts[i].name, parts[i].count);
}

void tc_pt_statistics_add(struct tc_json *json, const struct tc_pt_statistics *statistics)
{
	struct json_object *pt = tc_json_object(json, tc_json_root(json), "pt"), *missing;

	tc_json_number(json, pt, "bytes", statistics->bytes);
	tc_json_number(json, pt, "unreadable_bytes", statistics->unreadable_bytes);
	tc_json_number(json, pt, "losses", statistics->losses);
	tc_json_number(json, pt, "split_blocks", statistics->split_blocks);
	tc_json_number(json, pt, "partly_attributed_blocks", statistics->partly_attributed_blocks);
	add_group(json, pt, "packets", statistics->packets, TC_PT_NR_PACKET_KINDS);
	add_group(json, pt, "executions", statistics->executions, TC_PT_NR_EXECUTION_KINDS);
	add_group(json, pt, "blocks", statistics->blocks, TC_PT_NR_BLOCK_KINDS);
	missing = tc_json_array(json, pt, "missing_binaries");
	for (size_t i = 0; i < statistics->missing.count; i++) {
		struct json_object *binary = tc_json_object(json, missing, NULL);

		tc_json_text(json, binary, "path", statistics->missing.items[i].path);
		tc_json_text(json, binary, "build_id", statistics->missing.items[i].build_id);
	}
}
