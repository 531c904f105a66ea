// SPDX-License-Identifier: MIT
#include "import/pt/header.h"

#include <string.h>

uint64_t tc_pt_header_measure(const struct pt_config *config, bool *has_mode)
{
	struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(config);
	bool complete = false;
	struct pt_packet packet;
	uint64_t size = 0;

	if (!decoder)
		return 0;
	if (pt_pkt_sync_set(decoder, 0) >= 0) {
		while (!complete && pt_pkt_next(decoder, &packet, sizeof(packet)) > 0) {
			complete = packet.type == ppt_psbend || packet.type == ppt_ovf;
			size += packet.size;
			if (packet.type == ppt_mode)
				*has_mode |= packet.payload.mode.leaf == pt_mol_exec;
		}
	}
	pt_pkt_free_decoder(decoder);
	return complete ? size : 0;
}

/* A MODE or the like may precede the packet with the address. */
uint64_t tc_pt_header_replaces(const struct pt_config *config, const struct tc_pt_mark *mark)
{
	struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(config);
	uint64_t offset = mark->at, end = mark->after;
	struct pt_packet packet;

	if (decoder && pt_pkt_sync_set(decoder, offset) >= 0) {
		while (offset <= mark->after && pt_pkt_next(decoder, &packet, sizeof(packet)) > 0) {
			offset += packet.size;
			if (packet.type == ppt_tip || packet.type == ppt_tip_pge) {
				end = offset;
				break;
			}
		}
	}
	pt_pkt_free_decoder(decoder);
	return end;
}

int tc_pt_header_write(const struct pt_config *config, const struct tc_pt_mark *mark)
{
	const struct pt_packet packets[] = {
		{ .type = ppt_psb },
		{ .type = ppt_psbend },
		{ .type = ppt_mode,
		  .payload.mode = { pt_mol_exec, .bits.exec = pt_set_exec_mode(mark->mode) } },
		{ .type = ppt_tip_pge, .payload.ip = { pt_ipc_full, mark->ip } },
	};
	struct pt_encoder *encoder = pt_alloc_encoder(config);

	if (!encoder)
		return -ENOMEM;
	memset(config->begin, 0, TC_PT_HEADER_SIZE); /* PAD packets */
	for (size_t i = 0; i < TC_ARRAY_SIZE(packets); i++)
		pt_enc_next(encoder, &packets[i]);
	pt_free_encoder(encoder);
	return 0;
}
