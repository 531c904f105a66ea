// SPDX-License-Identifier: MIT
/* Hand-encoded packets over hand-assembled code give the steps that were worked out on paper. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

#include "import/pt/cut.h"
#include "import/pt/flow.h"

#define US UINT64_C(1000)
#define NR_CPUS 2
#define NR_THREADS 3
#define BUFFER_SIZE (1 << 20)

/* Threads 0 and 1 run this. */
static const uint8_t program[] = {
	0x90,			      /* 1000: nop */
	0xe8, 0x0a, 0x00, 0x00, 0x00, /* 1001: call 1010 */
	0x75, 0xf8,		      /* 1006: jne 1000 */
	0x0f, 0x05,		      /* 1008: syscall */
	0xff, 0xe0,		      /* 100a: jmp *%rax */
	0xeb, 0xfe,		      /* 100c: jmp 100c */
	0x90, 0x90,		      /* 100e */
	0x90, 0x90, 0xc3,	      /* 1010: nop; nop; ret */
	0x0f, 0x22, 0xd8,	      /* 1013: mov %rax, %cr3 */
	0xff, 0xe0,		      /* 1016: jmp *%rax */
};
/* Thread 2, of another process, has this at the same address. */
static const uint8_t other[] = { 0x90, 0x90, 0x90, 0x0f, 0x05 };

#define LAP "1000-1001c 1010-1012r "
#define SYSCALL "1008-1008s pause "
#define FALL "1006-1008s pause "
#define OTHER "1000-1003s pause "

static struct {
	struct tc_pt_capture capture;
	struct tc_import_options options;
	struct tc_import import;
	struct tc_pt_flow_sink sink;
	struct tc_pt_flow_totals totals;
	struct pt_encoder *encoder;
	uint32_t cpu;
	FILE *files[2];
	char paths[2][32];
	char story[NR_THREADS][1 << 16];
	uint64_t tsc[NR_THREADS];
} rig;

static void map(uint32_t pid, uint64_t ns, uint64_t start, const char *path)
{
	const struct tc_trace_mapping mapping = { pid, ns, start, 0x1000, 0, path, "" };

	assert_int_equal(tc_pt_mappings_add(&rig.capture, &mapping), 0);
}

static void write_code(size_t index, const uint8_t *code, size_t size)
{
	rig.files[index] = tmpfile();
	assert_int_equal(fwrite(code, 1, size, rig.files[index]), size);
	assert_int_equal(fflush(rig.files[index]), 0);
	snprintf(rig.paths[index], sizeof(rig.paths[0]), "/proc/self/fd/%d",
		 fileno(rig.files[index]));
}

static void on_cpu(uint32_t cpu)
{
	struct pt_config config = rig.capture.config;

	config.begin = (uint8_t *)rig.capture.buffers.items[cpu].data;
	config.end = config.begin + BUFFER_SIZE;
	pt_free_encoder(rig.encoder);
	rig.encoder = pt_alloc_encoder(&config);
	rig.cpu = cpu;
}

static int set_up(void **state)
{
	(void)state;
	memset(&rig, 0, sizeof(rig));
	pt_config_init(&rig.capture.config);
	rig.capture.clock.mult = 1;
	rig.import.options = &rig.options;
	for (uint32_t i = 0; i < NR_CPUS; i++) {
		/* Shared, so that dropped pages keep their content, as a file's do. */
		const struct tc_pt_buffer buffer = { mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE,
							  MAP_SHARED | MAP_ANONYMOUS, -1, 0),
						     0, i, TC_PT_NONE, false };

		assert_int_equal(tc_array_push(&rig.capture.buffers, buffer), 0);
	}
	for (uint32_t i = 0; i < NR_THREADS; i++) {
		const struct tc_pt_thread thread = { i < 2 ? 10 : 20, i, "" };

		assert_int_equal(tc_array_push(&rig.capture.threads, thread), 0);
	}
	write_code(0, program, sizeof(program));
	write_code(1, other, sizeof(other));
	map(10, 0, 0x1000, rig.paths[0]);
	map(20, 0, 0x1000, rig.paths[1]);
	on_cpu(0);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	pt_free_encoder(rig.encoder);
	for (size_t i = 0; i < NR_CPUS; i++)
		munmap((void *)rig.capture.buffers.items[i].data, BUFFER_SIZE);
	fclose(rig.files[0]);
	fclose(rig.files[1]);
	free(rig.capture.buffers.items);
	free(rig.capture.threads.items);
	free(rig.capture.executions.items);
	free(rig.capture.blocks.items);
	tc_pt_mappings_release(&rig.capture);
	return 0;
}

static void put(struct pt_packet packet)
{
	const int size = pt_enc_next(rig.encoder, &packet);

	assert_true(size > 0);
	rig.capture.buffers.items[rig.cpu].size += size;
	rig.capture.blocks.items[rig.capture.blocks.count - 1].size += size;
}

static void put_ip(enum pt_packet_type type, uint64_t ip)
{
	put((struct pt_packet){ type, .payload.ip = { ip ? pt_ipc_full : pt_ipc_suppressed, ip } });
}

static void at(uint64_t us)
{
	put((struct pt_packet){ ppt_tsc, .payload.tsc.tsc = us * US });
}

/* Tracing is off if @ip is 0. */
static void psb(uint64_t us, uint64_t ip)
{
	const struct tc_pt_block block = { rig.cpu, rig.capture.buffers.items[rig.cpu].size, 0,
					   us * US };

	assert_int_equal(tc_array_push(&rig.capture.blocks, block), 0);
	put((struct pt_packet){ .type = ppt_psb });
	at(us);
	put((struct pt_packet){ ppt_mode, .payload.mode = { pt_mol_exec, .bits.exec.csl = 1 } });
	if (ip)
		put_ip(ppt_fup, ip);
	put((struct pt_packet){ .type = ppt_psbend });
}

static void tnt(const char *bits)
{
	put((struct pt_packet){ ppt_tnt_8,
				.payload.tnt = { strlen(bits), strtoul(bits, NULL, 2) } });
}

static void spoil(void)
{
	const struct tc_pt_buffer *buffer = &rig.capture.buffers.items[rig.cpu];

	put((struct pt_packet){ .type = ppt_psbend });
	((uint8_t *)buffer->data)[buffer->size - 1] = 0xff;
}

/* From @ip to the next syscall, with no branch between. */
static void burst(uint64_t from_us, uint64_t to_us, uint64_t ip)
{
	at(from_us);
	put_ip(ppt_tip_pge, ip);
	at(to_us);
	put_ip(ppt_tip_pgd, 0);
}

static struct tc_pt_execution *ran(uint32_t thread, uint64_t from_us, uint64_t to_us)
{
	const struct tc_pt_execution execution = { from_us * US, to_us * US, thread, rig.cpu,
						   true,	 true,	     false };

	assert_int_equal(tc_array_push(&rig.capture.executions, execution), 0);
	return &rig.capture.executions.items[rig.capture.executions.count - 1];
}

static int take(void *context, uint32_t thread, uint32_t cpu, const struct tc_pt_step *steps,
		size_t count)
{
	static const char *const kinds[] = { "", "j", "c", "r", "s", "i", "interrupt", "pause" };
	static const char *const gaps[] = { "overflow", "binary",  "switch",
					    "damaged",	"endless", "lost" };

	(void)context;
	(void)cpu;
	for (const struct tc_pt_step *step = steps; step < steps + count; step++) {
		char *end = strchr(rig.story[thread], 0);
		const size_t room = sizeof(rig.story[0]) - (end - rig.story[thread]);

		assert_true(step->tsc >= rig.tsc[thread]);
		rig.tsc[thread] = step->tsc;
		if (step->nr_instructions)
			snprintf(end, room, "%" PRIx64 "-%" PRIx64 "%s ", step->first, step->last,
				 kinds[step->kind]);
		else
			snprintf(end, room, "%s ",
				 step->kind == TC_PT_STEP_GAP ? gaps[step->gap] :
								kinds[step->kind]);
	}
	return 0;
}

static void expect(const char *first, const char *second, const char *third)
{
	struct tc_error error;

	memset(rig.story, 0, sizeof(rig.story));
	memset(rig.tsc, 0, sizeof(rig.tsc));
	rig.sink.steps = take;
	assert_int_equal(tc_pt_flow_run(&rig.capture, &rig.import, &rig.sink, &rig.totals, &error),
			 0);
	assert_string_equal(rig.story[0], first);
	assert_string_equal(rig.story[1], second);
	assert_string_equal(rig.story[2], third);
}

static void a_psb_in_straight_code_loses_and_doubles_nothing(void **state)
{
	(void)state;
	ran(0, 100, 900);
	psb(200, 0x1000);
	psb(210, 0x1011);
	psb(215, 0x1011);
	put_ip(ppt_tip, 0x1006);
	tnt("1");
	psb(220, 0x1000);
	tnt("10");
	put_ip(ppt_tip_pgd, 0);
	expect("1000-1001c 1010-1010 1011-1012r 1006-1006j " LAP FALL, "", "");
	assert_int_equal(rig.totals.instructions, 13);
	assert_int_equal(rig.import.nr_problems, 0);
}

static void a_block_is_split_at_pauses_though_its_clock_lags(void **state)
{
	struct tc_pt_attribution attribution;
	struct tc_error error;

	(void)state;
	ran(0, 100, 300);
	ran(2, 302, 500);
	ran(1, 502, 505);
	ran(0, 507, 900);
	psb(150, 0);
	burst(160, 290, 0x1008);
	burst(295, 480, 0x1000);
	burst(600, 700, 0x1008);
	expect(SYSCALL SYSCALL, "", OTHER);
	assert_int_equal(tc_pt_flow_attribute(&rig.capture, &attribution, &error), 0);
	assert_int_equal(attribution.split, 1);
}

static void a_block_is_split_where_the_page_tables_change(void **state)
{
	(void)state;
	map(TC_PID_KERNEL, 0, 0x5000, rig.paths[0]);
	ran(0, 100, 300);
	ran(2, 302, 500);
	psb(150, 0x5013);
	at(290);
	put((struct pt_packet){ ppt_pip, .payload.pip.cr3 = 0x7000 });
	put_ip(ppt_tip, 0x1000);
	at(480);
	put_ip(ppt_tip_pgd, 0);
	expect("5013-5013 ", "", "5016-5016j " OTHER);
}

static void a_block_is_split_by_time_when_nothing_else_shows(void **state)
{
	(void)state;
	ran(0, 100, 300);
	ran(1, 302, 500);
	psb(150, 0x100a);
	put_ip(ppt_tip, 0x1016);
	at(310);
	put_ip(ppt_tip, 0x1008);
	at(480);
	put_ip(ppt_tip_pgd, 0);
	expect("100a-100aj 1016-1016j ", SYSCALL, "");
}

static void a_psb_just_outside_a_switch_finds_its_thread(void **state)
{
	struct tc_pt_attribution attribution;
	struct tc_error error;

	(void)state;
	ran(0, 100, 300);
	ran(1, 330, 500);
	psb(95, 0x1008);
	put_ip(ppt_tip_pgd, 0);
	psb(328, 0x1008);
	at(335);
	put_ip(ppt_tip_pgd, 0);
	psb(502, 0x1008);
	put_ip(ppt_tip_pgd, 0);
	psb(900, 0x1008);
	put_ip(ppt_tip_pgd, 0);
	expect(SYSCALL, SYSCALL SYSCALL, "");
	assert_int_equal(tc_pt_flow_attribute(&rig.capture, &attribution, &error), 0);
	assert_int_equal(attribution.attributed, 3);
	assert_int_equal(attribution.unattributed, 1);
}

/* As a real CPU wrote it, while tracing one task: the next task was never traced. */
static void a_psb_in_the_scheduler_stays_with_the_thread_that_leaves(void **state)
{
	(void)state;
	map(TC_PID_KERNEL, 0, 0xffffffff81000000, rig.paths[0]);
	ran(0, 100, 300);
	ran(2, 304, 320);
	ran(0, 324, 500);
	psb(150, 0xffffffff81000013);
	at(290);
	put((struct pt_packet){ ppt_pip, .payload.pip.cr3 = 0x7000 });
	put_ip(ppt_tip, 0xffffffff81000008);
	psb(303, 0xffffffff81000008);
	put_ip(ppt_tip_pgd, 0);
	burst(323, 400, 0x1008);
	expect("ffffffff81000013-ffffffff81000013 ffffffff81000016-ffffffff81000016j ffffffff81000008-ffffffff81000008s pause " SYSCALL,
	       "", "");
}

static void a_thread_that_leaves_and_returns_within_a_block_stays_in_order(void **state)
{
	(void)state;
	ran(0, 100, 200);
	ran(0, 500, 600);
	psb(110, 0);
	burst(120, 130, 0x1008);
	burst(520, 530, 0x1008);
	on_cpu(1);
	ran(0, 300, 400);
	psb(310, 0x1006);
	tnt("0");
	put_ip(ppt_tip_pgd, 0);
	expect(SYSCALL FALL SYSCALL, "", "");
}

static void a_missing_binary_costs_only_its_own_code(void **state)
{
	(void)state;
	map(10, 0, 0x9000, "/nowhere/libgone.so");
	ran(0, 100, 300);
	ran(2, 302, 500);
	psb(150, 0x100a);
	put_ip(ppt_tip, 0x9000);
	tnt("101");
	put_ip(ppt_tip, 0x9100);
	put_ip(ppt_tip, 0x1000);
	tnt("10");
	put_ip(ppt_tip_pgd, 0);
	burst(200, 210, 0x9000);
	burst(400, 410, 0x1000);
	expect("100a-100aj binary " LAP FALL "binary ", "", OTHER);
	assert_int_equal(rig.tsc[2], 410 * US);
	assert_int_equal(rig.import.nr_problems, 1);
	assert_non_null(strstr(rig.import.problems[0], "/nowhere/libgone.so"));
	assert_non_null(strstr(rig.import.problems[0], "--sysroot"));
}

static void a_later_mapping_replaces_an_earlier(void **state)
{
	(void)state;
	map(10, 400 * US, 0x1000, rig.paths[1]);
	ran(0, 100, 900);
	psb(150, 0);
	burst(200, 210, 0x1008);
	burst(500, 510, 0x1000);
	expect(SYSCALL OTHER, "", "");
}

static void decoding_goes_on_after_an_overflow_and_an_interrupt(void **state)
{
	(void)state;
	ran(0, 100, 900);
	psb(150, 0x100a);
	put_ip(ppt_tip, 0x1006);
	put((struct pt_packet){ .type = ppt_ovf });
	put_ip(ppt_fup, 0x1010);
	put_ip(ppt_fup, 0x1011);
	put_ip(ppt_tip, 0x1008);
	put_ip(ppt_tip_pgd, 0);
	expect("100a-100aj overflow 1010-1010 interrupt " SYSCALL, "", "");
}

static void damage_costs_the_rest_of_its_block(void **state)
{
	(void)state;
	ran(0, 100, 300);
	ran(1, 302, 900);
	psb(280, 0);
	put_ip(ppt_tip_pge, 0x100a);
	put_ip(ppt_tip, 0x100a);
	spoil();
	burst(400, 410, 0x1008);
	psb(500, 0x1008);
	put_ip(ppt_tip_pgd, 0);
	expect("100a-100aj damaged ", "damaged " SYSCALL, "");
}

static void damage_in_code_without_a_binary_is_reported_too(void **state)
{
	(void)state;
	ran(0, 100, 900);
	psb(150, 0x9000);
	tnt("1");
	tnt("1");
	spoil();
	expect("binary damaged ", "", "");
}

static void a_loop_without_packets_ends(void **state)
{
	(void)state;
	ran(0, 100, 900);
	psb(150, 0x100a);
	put_ip(ppt_tip, 0x100c);
	put_ip(ppt_tip, 0x1008);
	put_ip(ppt_tip_pgd, 0);
	expect("100a-100aj endless " SYSCALL, "", "");
}

static void a_lost_switch_is_a_gap_in_both_threads(void **state)
{
	(void)state;
	ran(0, 100, 500)->has_end = false;
	ran(1, 100, 500)->has_start = false;
	ran(2, 600, 900);
	psb(150, 0);
	burst(160, 170, 0x1008);
	burst(700, 710, 0x1000);
	expect("switch ", "switch ", OTHER);
}

static bool wants_second(const void *selection, uint32_t pid, uint32_t tid, const char *comm)
{
	(void)selection;
	(void)pid;
	(void)comm;
	return tid == 1;
}

static void only_the_blocks_asked_for_are_decoded(void **state)
{
	static char many[sizeof(rig.story[0])];
	const uint32_t count = 1000;
	char *end = many;

	(void)state;
	for (uint32_t cpu = 0; cpu < NR_CPUS; cpu++) {
		on_cpu(cpu);
		ran(cpu, 100, 1000 + 100 * count);
		for (uint32_t i = 0; i < count; i++) {
			psb(200 + 100 * i, 0x1008);
			put_ip(ppt_tip_pgd, 0);
		}
	}
	for (uint32_t i = 0; i < count; i++)
		end = stpcpy(end, SYSCALL);
	expect(many, many, "");
	rig.options.wants_thread = wants_second;
	expect("", many, "");
	assert_int_equal(rig.totals.decoded_blocks, count);
	rig.sink.with_starts = true;
	expect(SYSCALL, many, "");
	rig.sink.with_starts = false;
	rig.sink.from = 450 * US;
	rig.sink.to = 550 * US;
	expect("", SYSCALL SYSCALL, "");
	assert_int_equal(rig.totals.decoded_blocks, 2);
}

/* Walking each to the limit would take many minutes. */
static void a_loop_is_known_as_endless_once_it_comes_round(void **state)
{
	(void)state;
	ran(0, 100, 900);
	psb(150, 0x100c);
	for (int i = 0; i < 20000; i++)
		put_ip(ppt_tip, 0x100c);
	put_ip(ppt_tip, 0x1008);
	put_ip(ppt_tip_pgd, 0);
	expect("endless " SYSCALL, "", "");
}

static void code_of_32_bits_is_read_as_such_after_a_gap(void **state)
{
	/* inc %eax; int $0x80. With 64 bits, that is one instruction. */
	static const uint8_t code[] = { 0x40, 0xcd, 0x80 };
	const struct pt_packet narrow = { ppt_mode,
					  .payload.mode = { pt_mol_exec, .bits.exec.csd = 1 } };

	(void)state;
	fclose(rig.files[1]);
	write_code(1, code, sizeof(code));
	ran(2, 100, 900);
	psb(150, 0x9000);
	put(narrow);
	put_ip(ppt_tip, 0x9100);
	put_ip(ppt_tip, 0x1000);
	put_ip(ppt_tip_pgd, 0);
	psb(250, 0x9000);
	put_ip(ppt_tip_pgd, 0);
	put(narrow);
	burst(300, 310, 0x1000);
	psb(350, 0x9000);
	put(narrow);
	put_ip(ppt_tip, 0x1000);
	put_ip(ppt_tip_pgd, 0);
	expect("", "", "binary 1000-1001s pause binary 1000-1001s pause binary 1000-1001s pause ");
}

static void decoding_resumes_at_an_interrupt_out_of_a_missing_binary(void **state)
{
	(void)state;
	ran(0, 100, 900);
	psb(150, 0x9000);
	put_ip(ppt_tip, 0x9100);
	put_ip(ppt_fup, 0x9104);
	put_ip(ppt_tip, 0x100a);
	put_ip(ppt_tip, 0x1008);
	put_ip(ppt_tip_pgd, 0);
	expect("binary 100a-100aj " SYSCALL, "", "");
}

/* Filling an image anew for each would take a minute. */
static void a_process_may_map_code_thousands_of_times(void **state)
{
	static char many[sizeof(rig.story[0])];
	const uint32_t count = 2000;
	char *end = many;

	(void)state;
	ran(0, 100, 300 + 10 * count);
	psb(150, 0);
	for (uint32_t i = 0; i < count; i++) {
		map(10, (200 + 10 * i) * US, 0x2000 + 0x1000 * i, rig.paths[0]);
		map(10, (200 + 10 * i) * US, 0x1000, rig.paths[i % 2]);
		burst(201 + 10 * i, 202 + 10 * i, i % 2 ? 0x1000 : 0x1008);
		end = stpcpy(end, i % 2 ? OTHER : SYSCALL);
	}
	expect(many, "", "");
}

static void a_false_mode_spoils_no_later_block(void **state)
{
	static char many[sizeof(rig.story[0])];
	char *end = many;

	(void)state;
	ran(1, 100, 300);
	ran(0, 400, 900);
	psb(150, 0x100a);
	put((struct pt_packet){ .type = ppt_mode }); /* 16 bits */
	put_ip(ppt_tip, 0x1000);
	put_ip(ppt_tip, 0x1008);
	put_ip(ppt_tip_pgd, 0);
	for (int i = 0; i < 100; i++) {
		psb(500 + i, 0x1000);
		tnt("10");
		put_ip(ppt_tip_pgd, 0);
		end = stpcpy(end, LAP FALL);
	}
	expect(many, "100a-100aj 1000-1001c 100e-1012r " SYSCALL, "");
}

static void put_anything(uint64_t *us)
{
	static const uint64_t ips[] = { 0,	0x1000, 0x1002, 0x1006, 0x1008, 0x100a,
					0x100c, 0x1011, 0x1013, 0x1017, 0x9000 };
	static const enum pt_packet_type types[] = { ppt_tip,	  ppt_tip,     ppt_tip,
						     ppt_tip_pge, ppt_tip_pgd, ppt_fup };
	const uint64_t ip = ips[random() % TC_ARRAY_SIZE(ips)];

	*us += random() % 20;
	switch (random() % 16) {
	case 0:
	case 1:
		return psb(random() % 4 ? *us : (uint64_t)random() % 1000, ip);
	case 2:
		return at(*us);
	case 3:
		return put((struct pt_packet){ .type = random() % 2 ? ppt_ovf : ppt_pip });
	case 4:
		return random() % 4 ? put_ip(ppt_tip_pgd, 0) : spoil();
	case 5:
	case 6:
		return tnt(random() % 2 ? "10" : "111");
	default:
		/* What libipt makes of a TIP without an address depends on its cache. */
		return put_ip(ip ? types[random() % TC_ARRAY_SIZE(types)] : ppt_tip_pgd, ip);
	}
}

static void any_packets_give_the_same_steps_each_time(void **state)
{
	static char before[NR_THREADS][sizeof(rig.story[0])];
	struct tc_error error;

	for (unsigned int seed = 0; seed < 300; seed++) {
		tear_down(state);
		set_up(state);
		srandom(seed);
		for (uint32_t cpu = 0; cpu < NR_CPUS; cpu++) {
			uint64_t us = 100;

			on_cpu(cpu);
			for (uint64_t from = 50, to; from < 1000; from = to + random() % 80) {
				to = from + random() % 200;
				ran(random() % NR_THREADS, from, to)->has_end = random() % 8;
			}
			psb(us, 0x1000);
			for (int i = 0; i < 100; i++)
				put_anything(&us);
		}
		rig.sink.steps = take;
		assert_int_equal(tc_pt_flow_run(&rig.capture, &rig.import, &rig.sink, &rig.totals,
						&error),
				 0);
		memcpy(before, rig.story, sizeof(before));
		expect(before[0], before[1], before[2]);
	}
}

static void blocks_without_a_time_cost_each_execution_few_gaps(void **state)
{
	const uint32_t count = 300;
	struct tc_error error;

	(void)state;
	psb(150, 0);
	psb(160, 0);
	for (uint32_t i = 0; i < count; i++) {
		ran(i % 2, 100 + 100 * i, 199 + 100 * i);
		psb(1, 0x1008);
		spoil();
	}
	rig.sink.steps = take;
	assert_int_equal(tc_pt_flow_run(&rig.capture, &rig.import, &rig.sink, &rig.totals, &error),
			 0);
	assert_in_range(rig.totals.gaps, count, 3 * count);
	assert_int_equal(rig.totals.instructions, 0);
	assert_int_equal(rig.import.nr_problems, 1);
}

/* Looking for the end of each anew would take a minute. */
static void tracing_that_only_ever_starts_is_cut_in_one_pass(void **state)
{
	struct tc_pt_attribution attribution;
	struct tc_error error;

	(void)state;
	ran(0, 100, 300);
	ran(1, 302, 900);
	psb(150, 0);
	for (int i = 0; i < 300000; i++)
		put((struct pt_packet){ ppt_tip_pge, .payload.ip = { pt_ipc_update_16, 0x1008 } });
	at(400);
	put_ip(ppt_tip_pge, 0x1008);
	assert_int_equal(tc_pt_flow_attribute(&rig.capture, &attribution, &error), 0);
	assert_int_equal(attribution.split, 1);
}

static int stop(void *context, uint32_t thread, uint32_t cpu, const struct tc_pt_step *steps,
		size_t count)
{
	take(context, thread, cpu, steps, count);
	return -ECANCELED;
}

static void large_blocks_are_all_decoded_in_order(void **state)
{
	(void)state;
	for (uint32_t cpu = 0; cpu < NR_CPUS; cpu++) {
		on_cpu(cpu);
		ran(0, 100 + 1000 * cpu, 900 + 1000 * cpu);
		for (uint32_t i = 0; i < 3; i++) {
			psb(200 + 1000 * cpu + 100 * i, cpu ? 0x1006 : 0x1008);
			if (cpu)
				tnt("0");
			put_ip(ppt_tip_pgd, 0);
			for (int j = 0; j < BUFFER_SIZE / 4; j++)
				put((struct pt_packet){ .type = ppt_pad });
		}
	}
	expect(SYSCALL SYSCALL SYSCALL FALL FALL FALL, "", "");
}

static void blocks_do_not_pile_up_while_the_clock_stands_still(void **state)
{
	struct tc_error error;

	(void)state;
	ran(0, 100, 900);
	for (int i = 0; i < 2000; i++) {
		psb(99, 0x1008);
		put_ip(ppt_tip_pgd, 0);
	}
	rig.sink.steps = stop;
	assert_int_equal(tc_pt_flow_run(&rig.capture, &rig.import, &rig.sink, &rig.totals, &error),
			 -ECANCELED);
	assert_string_equal(rig.story[0], SYSCALL);
	assert_in_range(rig.totals.decoded_blocks, 1, 1000);
}

static void blocks_and_switches_at_one_time_do_not_cost_their_product(void **state)
{
	const uint32_t count = 5000;
	struct tc_pt_span *spans;
	uint64_t pairs = 0;

	(void)state;
	for (uint32_t i = 0; i < count; i++) {
		ran(i % 2, 100, 100);
		psb(100, 0);
	}
	spans = tc_pt_spans(&rig.capture);
	for (uint32_t i = 0; i < count; i++) {
		assert_int_equal(spans[i].last, count - 1);
		pairs += spans[i].last - spans[i].first + 1;
	}
	assert_int_equal(spans[0].first, 0);
	assert_in_range(pairs, count, 300 * count);
	free(spans);
}

static void a_mapping_shows_on_both_sides_of_a_later_one_inside_it(void **state)
{
	const struct tc_trace_mapping inside = { 10, 400 * US, 0x1003, 5, 0, rig.paths[1], "" };

	(void)state;
	assert_int_equal(tc_pt_mappings_add(&rig.capture, &inside), 0);
	ran(0, 100, 900);
	psb(150, 0);
	burst(200, 210, 0x1008);
	burst(500, 510, 0x1008);
	burst(520, 530, 0x1003);
	burst(540, 550, 0x1008);
	/* Time goes back, for another thread. */
	on_cpu(1);
	ran(1, 100, 900);
	psb(160, 0x1006);
	tnt("0");
	put_ip(ppt_tip_pgd, 0);
	expect(SYSCALL SYSCALL "1003-1006s pause " SYSCALL, FALL, "");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_psb_in_straight_code_loses_and_doubles_nothing),
		TEST(a_block_is_split_at_pauses_though_its_clock_lags),
		TEST(a_block_is_split_where_the_page_tables_change),
		TEST(a_block_is_split_by_time_when_nothing_else_shows),
		TEST(a_psb_just_outside_a_switch_finds_its_thread),
		TEST(a_psb_in_the_scheduler_stays_with_the_thread_that_leaves),
		TEST(a_thread_that_leaves_and_returns_within_a_block_stays_in_order),
		TEST(a_missing_binary_costs_only_its_own_code),
		TEST(a_later_mapping_replaces_an_earlier),
		TEST(a_mapping_shows_on_both_sides_of_a_later_one_inside_it),
		TEST(blocks_and_switches_at_one_time_do_not_cost_their_product),
		TEST(decoding_goes_on_after_an_overflow_and_an_interrupt),
		TEST(damage_costs_the_rest_of_its_block),
		TEST(damage_in_code_without_a_binary_is_reported_too),
		TEST(a_loop_without_packets_ends),
		TEST(a_lost_switch_is_a_gap_in_both_threads),
		TEST(only_the_blocks_asked_for_are_decoded),
		TEST(a_loop_is_known_as_endless_once_it_comes_round),
		TEST(code_of_32_bits_is_read_as_such_after_a_gap),
		TEST(decoding_resumes_at_an_interrupt_out_of_a_missing_binary),
		TEST(a_process_may_map_code_thousands_of_times),
		TEST(large_blocks_are_all_decoded_in_order),
		TEST(a_false_mode_spoils_no_later_block),
		TEST(any_packets_give_the_same_steps_each_time),
		TEST(blocks_without_a_time_cost_each_execution_few_gaps),
		TEST(tracing_that_only_ever_starts_is_cut_in_one_pass),
		TEST(blocks_do_not_pile_up_while_the_clock_stands_still),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
