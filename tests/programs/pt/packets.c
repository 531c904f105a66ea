// SPDX-License-Identifier: MIT
/* The packets that a processor writes when it traces user code alone. */
#include <intel-pt.h>

#include "pt.h"

#define LONGEST_PACKET 16
#define SHORT_TNT_BITS 6

static void encode(struct stream *stream, const struct pt_packet *packet)
{
	static uint8_t bytes[LONGEST_PACKET];
	static struct pt_encoder *encoder;
	int size;

	if (!encoder)
		encoder = pt_alloc_encoder(&(struct pt_config){ .size = sizeof(struct pt_config),
								.begin = bytes,
								.end = bytes + sizeof(bytes) });
	size = pt_enc_sync_set(encoder, 0) ?: pt_enc_next(encoder, packet);
	if (size < 0)
		errx(1, "cannot encode a packet: %s", pt_errstr(pt_errcode(size)));
	for (int i = 0; i < size; i++)
		push(&stream->bytes, bytes[i]);
}

static void flush_bits(struct stream *stream)
{
	if (stream->nr_bits)
		encode(stream, &(struct pt_packet){
				       .type = ppt_tnt_8,
				       .payload.tnt = { stream->nr_bits, stream->taken_bits } });
	stream->taken_bits = stream->nr_bits = 0;
}

static void put(struct stream *stream, struct pt_packet packet)
{
	flush_bits(stream);
	encode(stream, &packet);
}

static void put_bit(struct stream *stream, bool taken)
{
	stream->taken_bits = stream->taken_bits << 1 | taken;
	if (++stream->nr_bits == SHORT_TNT_BITS)
		flush_bits(stream);
}

static void put_ip(struct stream *stream, enum pt_packet_type type, uint64_t ip)
{
	uint64_t changed = ip ^ stream->last_ip;
	enum pt_ip_compression form = pt_ipc_sext_48;

	if (stream->last_ip && !(changed >> 32))
		form = changed >> 16 ? pt_ipc_update_32 : pt_ipc_update_16;
	put(stream, (struct pt_packet){ .type = type, .payload.ip = { form, ip } });
	stream->last_ip = ip;
}

static void put_mode(struct stream *stream)
{
	put(stream, (struct pt_packet){ .type = ppt_mode,
					.payload.mode = { pt_mol_exec, .bits.exec.csl = 1 } });
}

void put_time(struct stream *stream)
{
	put(stream, (struct pt_packet){ .type = ppt_tsc, .payload.tsc = { stream->tsc } });
}

void put_psb(struct stream *stream, uint64_t ip)
{
	flush_bits(stream);
	stream->block_offset = stream->bytes.count;
	stream->last_ip = stream->nr_returns = 0;
	put(stream, (struct pt_packet){ .type = ppt_psb });
	put_time(stream);
	put_mode(stream);
	if (ip)
		put_ip(stream, ppt_fup, ip);
	put(stream, (struct pt_packet){ .type = ppt_psbend });
}

void put_enable(struct stream *stream, uint64_t ip)
{
	put_mode(stream);
	put_ip(stream, ppt_tip_pge, ip);
}

void put_disable(struct stream *stream)
{
	put(stream, (struct pt_packet){ .type = ppt_tip_pgd, .payload.ip.ipc = pt_ipc_suppressed });
}

void put_filtered(struct stream *stream, uint64_t target)
{
	put_ip(stream, ppt_tip_pgd, target);
	stream->nr_returns = 0;
}

void put_interrupt(struct stream *stream, uint64_t ip)
{
	put_ip(stream, ppt_fup, ip);
	put_disable(stream);
	stream->nr_returns = 0;
}

void put_overflow(struct stream *stream, uint64_t resume_ip)
{
	put(stream, (struct pt_packet){ .type = ppt_ovf });
	stream->last_ip = stream->nr_returns = 0;
	put_time(stream);
	put_ip(stream, ppt_fup, resume_ip);
}

static void remember_call(struct stream *stream, uint64_t return_address)
{
	stream->returns[++stream->top % RETURN_STACK_SIZE] = return_address;
	stream->nr_returns += stream->nr_returns < RETURN_STACK_SIZE;
}

/* Decoders differ on whether a return that misses pops their stack, so a miss empties ours. */
static bool returns_to_caller(struct stream *stream, uint64_t next)
{
	bool hit = stream->nr_returns && stream->returns[stream->top-- % RETURN_STACK_SIZE] == next;

	stream->nr_returns = hit ? stream->nr_returns - 1 : 0;
	return hit;
}

void put_branch(struct stream *stream, const struct stepper_instruction *done, uint64_t next,
		bool compress_returns)
{
	uint64_t after = done->address + done->length;

	if (done->kind == STEPPER_CALL && next != after)
		remember_call(stream, after);
	if (done->kind == STEPPER_CONDITIONAL)
		put_bit(stream, next != after);
	else if (done->kind == STEPPER_RETURN && compress_returns &&
		 returns_to_caller(stream, next))
		put_bit(stream, true);
	else if (done->kind != STEPPER_PLAIN && !done->is_direct)
		put_ip(stream, ppt_tip, next);
}
