// SPDX-License-Identifier: MIT
/* Cuts buffers at their PSBs. What comes before a buffer's first PSB cannot be decoded. */
#include "base/progress.h"
#include "import/pt/reader.h"

/* The time in the status packets that follow the PSB where @decoder stands, or 0. */
static uint64_t read_tsc(struct pt_packet_decoder *decoder)
{
	struct pt_packet packet;

	if (pt_pkt_next(decoder, &packet, sizeof(packet)) < 0)
		return 0;
	while (pt_pkt_next(decoder, &packet, sizeof(packet)) >= 0) {
		if (packet.type == ppt_tsc)
			return packet.payload.tsc.tsc;
		if (packet.type == ppt_psbend || packet.type == ppt_psb || packet.type == ppt_ovf)
			break;
	}
	return 0;
}

static int cut_buffer(struct tc_pt_capture *capture, uint32_t index,
		      struct pt_packet_decoder *decoder)
{
	const struct tc_pt_buffer *buffer = &capture->buffers.items[index];
	struct tc_pt_block block = { .buffer = index };
	const size_t first = capture->blocks.count;
	uint64_t dropped = 0;

	while (pt_pkt_sync_forward(decoder) >= 0 &&
	       pt_pkt_get_sync_offset(decoder, &block.offset) >= 0) {
		if (capture->blocks.count > first) {
			struct tc_pt_block *last =
				&capture->blocks.items[capture->blocks.count - 1];

			if (block.offset <= last->offset)
				break;
			last->size = block.offset - last->offset;
		}
		block.size = buffer->size - block.offset;
		block.tsc = read_tsc(decoder);
		if (tc_array_push(&capture->blocks, block))
			return -ENOMEM;
		/* A damaged packet may have swallowed the start of the next PSB. */
		pt_pkt_sync_set(decoder, block.offset);
		if (block.offset - dropped >= TC_PT_SCAN_WINDOW) {
			tc_pt_drop_pages(buffer->data + dropped, block.offset - dropped);
			dropped = block.offset;
			tc_progress("scanning", dropped, buffer->size);
		}
	}
	tc_pt_drop_pages(buffer->data, buffer->size);
	return 0;
}

struct pt_packet_decoder *tc_pt_packets_open(const struct tc_pt_capture *capture,
					     const uint8_t *data, uint64_t size)
{
	struct pt_config config = capture->config;

	config.begin = (uint8_t *)data;
	config.end = config.begin + size;
	return pt_pkt_alloc_decoder(&config);
}

int tc_pt_blocks_cut(struct tc_pt_capture *capture, struct tc_error *error)
{
	for (uint32_t i = 0; i < capture->buffers.count; i++) {
		const struct tc_pt_buffer *buffer = &capture->buffers.items[i];
		struct pt_packet_decoder *decoder = tc_pt_packets_open(capture, buffer->data,
								       buffer->size);
		const int ret = decoder ? cut_buffer(capture, i, decoder) : -ENOMEM;

		pt_pkt_free_decoder(decoder);
		if (ret)
			return tc_fail_memory(error);
	}
	return 0;
}
