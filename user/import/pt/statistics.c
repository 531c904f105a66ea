// SPDX-License-Identifier: MIT
#include "import/pt/statistics.h"

#include <stdlib.h>
#include <string.h>

#include "base/progress.h"
#include "import/pt/flow.h"
#include "import/pt/reader.h"

/* Intel's names. The last stands for all others. */
static const struct {
	enum pt_packet_type type;
	const char *name;
} packet_kinds[TC_PT_NR_PACKET_KINDS] = {
	{ ppt_tnt_8, "TNT" },	    { ppt_tip, "TIP" },		{ ppt_pad, "PAD" },
	{ ppt_cyc, "CYC" },	    { ppt_mtc, "MTC" },		{ ppt_fup, "FUP" },
	{ ppt_tip_pge, "TIP.PGE" }, { ppt_tip_pgd, "TIP.PGD" }, { ppt_psb, "PSB" },
	{ ppt_psbend, "PSBEND" },   { ppt_tsc, "TSC" },		{ ppt_tma, "TMA" },
	{ ppt_cbr, "CBR" },	    { ppt_mode, "MODE" },	{ ppt_pip, "PIP" },
	{ ppt_vmcs, "VMCS" },	    { ppt_ovf, "OVF" },		{ ppt_stop, "STOP" },
	{ ppt_mnt, "MNT" },	    { ppt_exstop, "EXSTOP" },	{ ppt_mwait, "MWAIT" },
	{ ppt_pwre, "PWRE" },	    { ppt_pwrx, "PWRX" },	{ ppt_ptw, "PTW" },
	{ ppt_unknown, "other" },
};

enum execution_kind {
	COMPLETE,
	HINTED_START,
	HINTED_END,
	ONLY_START,
	ONLY_END
};

static const char *const execution_names[TC_PT_NR_EXECUTION_KINDS] = {
	[COMPLETE] = "complete",     [HINTED_START] = "hinted-start", [HINTED_END] = "hinted-end",
	[ONLY_START] = "only-start", [ONLY_END] = "only-end",
};

static enum execution_kind execution_kind(const struct tc_pt_execution *execution)
{
	if (!execution->has_start)
		return execution->start ? HINTED_START : ONLY_END;
	if (!execution->has_end)
		return execution->end == UINT64_MAX ? ONLY_START : HINTED_END;
	return COMPLETE;
}

static size_t packet_kind(enum pt_packet_type type)
{
	size_t kind = 0;

	if (type == ppt_tnt_64)
		type = ppt_tnt_8;
	while (kind < TC_PT_NR_PACKET_KINDS - 1 && packet_kinds[kind].type != type)
		kind++;
	return kind;
}

static int count_block(struct tc_pt_statistics *statistics, const struct tc_pt_capture *capture,
		       const struct tc_pt_block *block)
{
	const uint8_t *const data = capture->buffers.items[block->buffer].data + block->offset;
	struct pt_packet_decoder *decoder = tc_pt_packets_open(capture, data, block->size);
	struct pt_packet packet;

	if (!decoder)
		return -ENOMEM;
	pt_pkt_sync_set(decoder, 0);
	while (pt_pkt_next(decoder, &packet, sizeof(packet)) >= 0) {
		statistics->packets[packet_kind(packet.type)].count++;
		statistics->unreadable_bytes -= packet.size;
	}
	pt_pkt_free_decoder(decoder);
	return 0;
}

static int count_packets(struct tc_pt_statistics *statistics, const struct tc_pt_capture *capture)
{
	uint64_t held = 0;

	statistics->unreadable_bytes = statistics->bytes;
	for (size_t i = 0; i < capture->blocks.count; i++) {
		const struct tc_pt_block *block = &capture->blocks.items[i];
		const struct tc_pt_buffer *buffer = &capture->buffers.items[block->buffer];
		const uint64_t end = block->offset + block->size;

		if (count_block(statistics, capture, block))
			return -ENOMEM;
		held += block->size;
		if (held < TC_PT_SCAN_WINDOW && end < buffer->size)
			continue;
		tc_pt_drop_pages(buffer->data + end - held, held);
		held = 0;
		tc_progress("counting packets", i, capture->blocks.count);
	}
	return 0;
}

static int count_blocks(struct tc_pt_statistics *statistics, const struct tc_pt_capture *capture,
			struct tc_error *error)
{
	struct tc_pt_attribution blocks;
	const int ret = tc_pt_flow_attribute(capture, &blocks, error);

	if (ret)
		return ret;
	statistics->blocks[0] = (struct tc_pt_count){ "attributed", blocks.attributed };
	statistics->blocks[1] = (struct tc_pt_count){ "unattributed", blocks.unattributed };
	statistics->split_blocks = blocks.split;
	statistics->partly_attributed_blocks = blocks.partly;
	return 0;
}

static int copy_missing(struct tc_pt_statistics *statistics, const struct tc_pt_capture *capture)
{
	if (tc_array_reserve(&statistics->missing, capture->missing.count))
		return -ENOMEM;
	for (size_t i = 0; i < capture->missing.count; i++) {
		struct tc_pt_missing_copy *copy =
			&statistics->missing.items[statistics->missing.count++];

		copy->path = strdup(capture->missing.items[i].path);
		copy->build_id = strdup(capture->missing.items[i].build_id);
		if (!copy->path || !copy->build_id)
			return -ENOMEM;
	}
	return 0;
}

void tc_pt_statistics_release(struct tc_pt_statistics *statistics)
{
	for (size_t i = 0; i < statistics->missing.count; i++) {
		free(statistics->missing.items[i].path);
		free(statistics->missing.items[i].build_id);
	}
	free(statistics->missing.items);
}

static int count(struct tc_pt_statistics *statistics, const struct tc_pt_capture *capture,
		 struct tc_error *error)
{
	*statistics = (struct tc_pt_statistics){ 0 };
	for (size_t i = 0; i < TC_PT_NR_PACKET_KINDS; i++)
		statistics->packets[i].name = packet_kinds[i].name;
	for (size_t i = 0; i < TC_PT_NR_EXECUTION_KINDS; i++)
		statistics->executions[i].name = execution_names[i];
	for (size_t i = 0; i < capture->executions.count; i++)
		statistics->executions[execution_kind(&capture->executions.items[i])].count++;
	for (size_t i = 0; i < capture->buffers.count; i++) {
		statistics->bytes += capture->buffers.items[i].size;
		statistics->losses += capture->buffers.items[i].after_loss;
	}
	if (count_packets(statistics, capture) || copy_missing(statistics, capture))
		return tc_fail_memory(error);
	return count_blocks(statistics, capture, error);
}

int tc_pt_statistics_read(struct tc_pt_statistics *statistics, const char *path,
			  const struct tc_import_options *options, struct tc_error *error)
{
	struct tc_pt_capture *capture = NULL;
	struct tc_import import;
	int ret = tc_import_begin(&import, path, options, error);

	if (ret)
		return ret;
	if (tc_pt_recognise(&import)) {
		ret = tc_pt_capture_open(&capture, &import, error);
		ret = ret ?: count(statistics, capture, error);
		ret = ret ?: 1;
	}
	tc_pt_capture_close(capture);
	fclose(import.file);
	return ret;
}
