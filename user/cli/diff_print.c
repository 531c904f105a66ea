// SPDX-License-Identifier: MIT
#include <math.h>

#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/diff.h"

static const char *const verdict_names[] = { "pass", "fail", "inconclusive" };
static const char *const side_names[TC_NR_SIDES] = { "before", "after" };

static uint64_t whole(double value)
{
	return (uint64_t)fmin(round(fabs(value)), 0x1p62);
}

static bool is_one_sided(const struct tc_change *change)
{
	return change->kind == TC_CHANGE_NEW || change->kind == TC_CHANGE_GONE;
}

static void print_delta(double ns)
{
	char text[40];

	snprintf(text, sizeof(text), "%c%s", ns < 0 ? '-' : '+', tc_duration_text(whole(ns)).text);
	printf("%9s", text);
}

static void print_change(const struct tc_change *change, const struct tc_diff_limit *limit)
{
	print_delta(change->delta_ns);
	printf("  %-13s", tc_change_kind_name(change->kind));
	if (is_one_sided(change))
		printf("%8s", "-");
	else
		printf(" %+6.0f%%", 100 * change->share);
	for (enum tc_side side = 0; side < TC_NR_SIDES; side++)
		printf(" %10s", tc_count_text(whole(change->count[side])).text);
	for (enum tc_side side = 0; side < TC_NR_SIDES; side++)
		printf(" %8s", change->count[side] > 0 ?
				       tc_duration_text(whole(change->call_ns[side])).text :
				       "-");
	printf("  %-7s  ", tc_layer_name(change->function->layer));
	tc_text_print(stdout, change->function->name);
	if (!change->sure)
		printf(" [unsure]");
	else if (limit && tc_diff_exceeds(limit, change->share, change->delta_ns))
		printf(" [above the limit]");
	putchar('\n');
}

static void print_drift(const struct tc_drift *drift)
{
	if (fabs(drift->share) < 0.02)
		return;
	printf("across the board: %.0f%% %s, %s.\n", fabs(100 * drift->share),
	       drift->share > 0 ? "slower" : "faster",
	       drift->real ? "which is more than noise" :
			     "which may be the machine and is discounted");
}

void tc_diff_print_text(const struct tc_diff *diff, const struct tc_diff_limit *limit, size_t top)
{
	bool unsure = false;

	if (diff->changes.count)
		printf("%9s  %-13s%8s %10s %10s %8s %8s  %-7s  %s\n", "EXPLAINS", "CHANGE", "BY",
		       "CALLS A", "CALLS B", "SELF A", "SELF B", "LAYER", "NAME");
	else if (diff->nr_compared)
		puts("No function changed by more than the noise.");
	for (size_t i = 0; i < diff->changes.count && i < top; i++) {
		print_change(&diff->changes.items[i], limit);
		unsure |= !diff->changes.items[i].sure;
	}
	if (diff->changes.count > top)
		printf("and %s more\n", tc_count_text(diff->changes.count - top).text);
	printf("\ntraced time: %s in A, %s in B.\n",
	       tc_duration_text(whole(diff->total_ns[TC_BEFORE])).text,
	       tc_duration_text(whole(diff->total_ns[TC_AFTER])).text);
	print_drift(&diff->drift);
	if (unsure)
		puts("unsure: too few calls to tell from a stall; three runs a side settle it.");
	if (limit)
		printf("verdict: %s\n", verdict_names[tc_diff_judge(diff, limit)]);
}

static void add_signed(struct tc_json *json, struct json_object *parent, const char *key,
		       struct json_object *value)
{
	if (parent && value && !json_object_object_add(parent, key, value))
		return;
	json_object_put(value);
	json->failed = true;
}

static void add_growth(struct tc_json *json, struct json_object *parent, double share, double ns)
{
	char text[48];

	snprintf(text, sizeof(text), "%.1f", 100 * share);
	add_signed(json, parent, "delta_ns",
		   json_object_new_int64((ns < 0 ? -1 : 1) * (int64_t)whole(ns)));
	add_signed(json, parent, "percent", json_object_new_double_s(100 * share, text));
}

static void add_change(struct tc_json *json, struct json_object *list,
		       const struct tc_change *change, const struct tc_diff_limit *limit)
{
	struct json_object *object = tc_json_object(json, list, NULL);

	tc_json_text(json, object, "name", change->function->name);
	tc_json_text(json, object, "layer", tc_layer_name(change->function->layer));
	tc_json_text(json, object, "kind", tc_change_kind_name(change->kind));
	add_growth(json, object, change->share, change->delta_ns);
	for (enum tc_side side = 0; side < TC_NR_SIDES; side++) {
		struct json_object *figures = tc_json_object(json, object, side_names[side]);

		tc_json_number(json, figures, "count", whole(change->count[side]));
		tc_json_number(json, figures, "call_ns", whole(change->call_ns[side]));
	}
	if (limit)
		tc_json_bool(json, object, "above_limit",
			     tc_diff_exceeds(limit, change->share, change->delta_ns));
}

int tc_diff_print_json(const struct tc_diff *diff, const struct tc_diff_limit *limit, size_t top,
		       struct tc_error *error)
{
	struct tc_json json = { 0 };
	struct json_object *root = tc_json_root(&json);
	struct json_object *sure = tc_json_array(&json, root, "changes");
	struct json_object *unsure = tc_json_array(&json, root, "unsure");

	for (size_t i = 0; i < diff->changes.count && i < top; i++)
		add_change(&json, diff->changes.items[i].sure ? sure : unsure,
			   &diff->changes.items[i], limit);
	if (diff->drift.known) {
		struct json_object *drift = tc_json_object(&json, root, "drift");

		add_growth(&json, drift, diff->drift.share, diff->drift.delta_ns);
		tc_json_bool(&json, drift, "real", diff->drift.real);
	} else {
		tc_json_text(&json, root, "drift", NULL);
	}
	for (enum tc_side side = 0; side < TC_NR_SIDES; side++)
		tc_json_number(&json, tc_json_object(&json, root, side_names[side]), "total_ns",
			       whole(diff->total_ns[side]));
	tc_json_number(&json, root, "threshold_ns", diff->threshold_ns);
	tc_json_number(&json, root, "compared", diff->nr_compared);
	tc_json_number(&json, root, "folded", diff->nr_folded);
	tc_json_bool(&json, root, "lossy", diff->lossy);
	tc_json_text(&json, root, "verdict",
		     limit ? verdict_names[tc_diff_judge(diff, limit)] : NULL);
	return tc_json_print(&json, stdout, error);
}
