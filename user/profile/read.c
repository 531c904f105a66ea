// SPDX-License-Identifier: MIT
/* Rebases samples onto the binary, and cleans their stacks. */
#include <stdlib.h>

#include "profile/profile.h"
#include "profile/repeats.h"
#include "profile/spaces.h"

struct reader {
	struct tc_profile_job *job;
	tc_profile_visit *visit;
	void *context;
	const char *path;
	struct tc_repeats repeats;
	struct tc_spaces spaces;
	const struct tc_space *space; /* of the sample at hand */
	struct tc_window window;      /* the one in it that was last hit */
	TC_ARRAY(struct tracecore_branch) branches;
	TC_ARRAY(uint64_t) frames;
	bool mapped, unplaced; /* did any file map the binary; did any lack mappings? */
};

static bool wants_pid(const struct tc_profile_job *job, uint32_t pid)
{
	for (size_t i = 0; i < job->pids.count; i++)
		if (job->pids.items[i] == pid)
			return true;
	return !job->pids.count || !pid;
}

static bool find_window(struct reader *reader, uint64_t address)
{
	for (size_t i = reader->space->windows.count; i--;) {
		const struct tc_window *window = &reader->space->windows.items[i];

		if (address - window->start < window->size) {
			reader->window = *window;
			return true;
		}
	}
	return false;
}

static inline uint64_t rebase(struct reader *reader, uint64_t address)
{
	if (address - reader->window.start >= reader->window.size && !find_window(reader, address))
		return TC_EXTERNAL;
	address += reader->window.bias;
	return tc_code_kind(reader->job->code, address) ? address : TC_EXTERNAL;
}

static uint32_t rebase_branches(struct reader *reader, const struct tc_sample *sample)
{
	struct tracecore_branch *branch = reader->branches.items;

	for (uint32_t i = 0; i < sample->nr_branches; i++) {
		*branch = sample->branches[i];
		branch->from = rebase(reader, sample->branches[i].from);
		branch->to = rebase(reader, sample->branches[i].to);
		branch += branch->from != TC_EXTERNAL || branch->to != TC_EXTERNAL;
	}
	return branch - reader->branches.items;
}

static bool repeats_a_branch(struct reader *reader, const struct tc_sample *sample)
{
	const struct tracecore_branch *oldest = &sample->branches[sample->nr_branches - 1];

	return sample->flags & TC_SAMPLE_CONTINUES &&
	       (rebase(reader, oldest->from) != TC_EXTERNAL ||
		rebase(reader, oldest->to) != TC_EXTERNAL);
}

static uint32_t rebase_frames(struct reader *reader, const struct tc_sample *sample)
{
	uint64_t *frames = reader->frames.items;
	uint32_t count = 0;

	for (uint32_t i = 0; i < sample->nr_frames; i++) {
		uint64_t frame = rebase(reader, sample->frames[i]);

		if (count && frame == TC_EXTERNAL && frames[count - 1] == TC_EXTERNAL)
			continue;
		if (count && frame != TC_EXTERNAL)
			frame = tc_code_call_of(reader->job->code, frame);
		if (!frame)
			break;
		frames[count++] = frame;
	}
	return count - (count > 1 && frames[count - 1] == TC_EXTERNAL);
}

/* While a function sets up or gives up its frame, frame pointers skip its caller. */
static bool has_unsure_stack(struct tc_code *code, uint64_t leaf)
{
	const struct tc_code_part *part;

	if (leaf == TC_EXTERNAL)
		return false;
	if (tc_code_kind(code, leaf) == TC_INSN_RETURN ||
	    tc_code_kind(code, tc_code_next(code, leaf)) == TC_INSN_RETURN)
		return true;
	part = tc_code_part(code, leaf);
	return part && (leaf == part->start || tc_code_previous(code, leaf) == part->start);
}

static int clean_sample(void *context, const struct tc_sample *sample)
{
	struct reader *reader = context;
	struct tc_profile_job *job = reader->job;
	struct tc_profile_sample clean = { .count = sample->count };

	job->tally.samples += sample->count;
	reader->space = tc_spaces_find(&reader->spaces, sample->pid);
	reader->window.size = 0;
	if (!reader->space || !sample->nr_branches || !wants_pid(job, sample->pid))
		return 0;
	if (sample->flags & TRACECORE_BRANCHES_CALL_STACK) {
		job->tally.call_stacks += sample->count;
		return 0;
	}
	if (tc_array_reserve(&reader->branches, sample->nr_branches) ||
	    tc_array_reserve(&reader->frames, sample->nr_frames))
		return -ENOMEM;
	clean.branches = reader->branches.items;
	clean.nr_branches = rebase_branches(reader, sample);
	if (!clean.nr_branches)
		return 0;
	clean.nr_counted = clean.nr_branches - repeats_a_branch(reader, sample);
	/* perf's samples lose their branches with their stack, as they do in llvm-profgen. */
	if (sample->nr_frames &&
	    !(job->ignores_stacks && sample->flags & TRACECORE_BRANCHES_SOFTWARE)) {
		clean.frames = reader->frames.items;
		clean.nr_frames = rebase_frames(reader, sample);
		if (!(sample->flags & TC_SAMPLE_EXACT_STACK) &&
		    has_unsure_stack(job->code, clean.frames[0])) {
			job->tally.unsure_stacks += sample->count;
			return 0;
		}
		reader->frames.items[0] = clean.branches[0].to;
	}
	job->tally.used += sample->count;
	if (sample->flags & TRACECORE_BRANCHES_SIMULATED)
		job->tally.simulated += sample->count;
	return reader->visit(reader->context, &clean);
}

static int take_sample(void *context, const struct tc_sample *sample)
{
	struct reader *reader = context;

	return reader->job->ignores_flags ? tc_repeats_add(&reader->repeats, sample) :
					    clean_sample(reader, sample);
}

static int take_mapping(void *context, const struct tc_trace_mapping *mapping)
{
	struct reader *reader = context;
	int ret = tc_repeats_flush(&reader->repeats);

	if (ret)
		return ret;
	if (wants_pid(reader->job, mapping->pid))
		return tc_spaces_map(&reader->spaces, mapping);
	reader->spaces.any_mapping = true;
	return 0;
}

static void take_problem(void *context, const char *text)
{
	const struct reader *reader = context;

	reader->job->warn("%s: %s", reader->path, text);
}

static int check_build(const struct reader *reader, struct tc_error *error)
{
	const struct tc_code *code = reader->job->code;
	const char *other = reader->spaces.other_build.hex, *own = tc_code_build_id(code);

	if (!other[0])
		return 0;
	if (!reader->spaces.mapped)
		return tc_fail(error, -ESTALE,
			       "%s has build id %s, but %s was recorded from %s; name the very "
			       "binary that ran, or record again",
			       tc_code_path(code), own[0] ? own : "(none)", reader->path, other);
	reader->job->warn("%s: left out the samples of another build of %s, with build id %s",
			  reader->path, tc_code_path(code), other);
	return 0;
}

static int read_file(struct reader *reader, struct tc_error *error)
{
	const struct tc_sample_sink sink = { reader, take_mapping, take_sample, take_problem };
	struct tc_profile_job *job = reader->job;
	const uint64_t used = job->tally.used;
	int ret;

	reader->spaces = (struct tc_spaces){ .code = job->code };
	reader->repeats = (struct tc_repeats){ .pass = clean_sample, .context = reader };
	ret = tc_samples_read(reader->path, &job->import, &sink, error);
	ret = ret ?: tc_repeats_flush(&reader->repeats);
	tc_repeats_release(&reader->repeats);
	if (ret == -ENOMEM)
		ret = tc_fail_memory(error);
	ret = ret ?: check_build(reader, error);
	if (!ret && job->tally.used == used && job->paths[1])
		job->warn("%s adds no sample of %s", reader->path, tc_code_path(job->code));
	reader->mapped |= reader->spaces.mapped;
	reader->unplaced |= !reader->spaces.any_mapping;
	tc_spaces_release(&reader->spaces);
	return ret;
}

static const char *why_no_sample(const struct reader *reader)
{
	const struct tc_profile_job *job = reader->job;

	if (!job->tally.samples)
		return "there are no branch samples at all; record with 'tracectl record "
		       "--branches' or 'perf record -b'";
	if (job->tally.call_stacks)
		return "they hold only open calls; record without the call-stack filter";
	if (reader->mapped)
		return "it was mapped, but no usable sample lies in its code; record for longer, "
		       "and name the very binary that ran";
	if (reader->unplaced)
		return "nothing says where it was loaded; run 'perf script' with --show-mmap-events";
	if (job->pids.count)
		return "no process that --pid names mapped it; check --pid and --binary";
	return "no process mapped a file of that name or build id; check --binary";
}

int tc_profile_read(struct tc_profile_job *job, tc_profile_visit *visit, void *context,
		    struct tc_error *error)
{
	struct reader reader = { .job = job, .visit = visit, .context = context };
	int ret = 0;

	for (char *const *path = job->paths; *path && !ret; path++) {
		reader.path = *path;
		ret = read_file(&reader, error);
	}
	free(reader.branches.items);
	free(reader.frames.items);
	if (!ret && !job->tally.used)
		return tc_fail(error, -ENODATA, "no samples of %s: %s", tc_code_path(job->code),
			       why_no_sample(&reader));
	return ret ?: tc_code_check(job->code, error);
}
