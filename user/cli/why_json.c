// SPDX-License-Identifier: MIT
#include "cli/why.h"

static struct json_object *add_call(struct tc_json *json, struct json_object *parent,
				    const char *key, const struct tc_call *call)
{
	struct json_object *object = tc_json_object(json, parent, key);

	tc_json_text(json, object, "name", call->function->name);
	tc_json_text(json, object, "layer", tc_layer_name(call->function->layer));
	tc_json_number(json, object, "pid", call->thread->pid);
	tc_json_number(json, object, "tid", call->thread->tid);
	tc_json_text(json, object, "comm", call->thread->comm);
	tc_json_number(json, object, "start_ns", call->start_ns);
	tc_json_number(json, object, "dur_ns", call->dur_ns);
	tc_json_bool(json, object, "flagged", call->flags);
	return object;
}

static void add_time(struct tc_json *json, struct json_object *parent, const uint64_t *time)
{
	struct json_object *object = tc_json_object(json, parent, "time");

	for (enum tc_part part = TC_PART_USER; part < TC_NR_PARTS; part++) {
		char key[32];

		snprintf(key, sizeof(key), "%s_ns", tc_part_name(part));
		tc_json_number(json, object, key, time[part]);
	}
}

static void add_path(struct tc_json *json, struct json_object *parent, const tc_why_path *path)
{
	struct json_object *list = tc_json_array(json, parent, "path");

	for (size_t i = 0; i < path->count; i++)
		tc_json_text(json, list, NULL, path->items[i].function->name);
}

static void add_steps(struct tc_json *json, struct json_object *parent, const struct tc_why *why)
{
	struct json_object *list = tc_json_array(json, parent, "steps");

	for (size_t i = 0; i < why->path.count; i++) {
		const struct tc_why_step *step = &why->path.items[i];
		struct json_object *object = tc_json_object(json, list, NULL);

		tc_json_text(json, object, "name", step->function->name);
		tc_json_text(json, object, "layer", tc_layer_name(step->function->layer));
		tc_json_number(json, object, "count", step->count);
		tc_json_number(json, object, "total_ns", step->total_ns);
		if (why->compared) {
			tc_json_number(json, object, "typical_count", step->typical_count);
			tc_json_number(json, object, "typical_ns", step->typical_ns);
		}
	}
}

static void add_link(struct tc_json *json, struct json_object *list, const struct tc_why_link *link)
{
	static const char *const kinds[] = { "waker", "interrupt", "preemptor", "idle" };
	struct json_object *object = tc_json_object(json, list, NULL);

	if (tc_link_is_thread(link)) {
		tc_json_number(json, object, "pid", link->thread.pid);
		tc_json_number(json, object, "tid", link->thread.tid);
		tc_json_text(json, object, "comm", link->thread.comm);
		add_path(json, object, &link->path);
		tc_json_text(json, object, "state",
			     link->part == TC_PART_USER ? "running" : tc_part_name(link->part));
	} else if (link->kind == TC_LINK_INTERRUPT) {
		tc_json_text(json, object, "name", link->interrupt ? link->interrupt->name : NULL);
	}
	tc_json_text(json, object, "kind", kinds[link->kind]);
	tc_json_number(json, object, "depth", link->depth);
	tc_json_number(json, object, "wait_ns", link->wait_ns);
	tc_json_number(json, object, "waits", link->nr_waits);
	tc_json_bool(json, object, "iowait", link->iowait);
}

static void add_links(struct tc_json *json, struct json_object *parent, const struct tc_why *why)
{
	struct json_object *blocked_by = tc_json_array(json, parent, "blocked_by");
	struct json_object *preempted_by = tc_json_array(json, parent, "preempted_by");
	struct json_object *chain = tc_json_array(json, parent, "chain");

	for (size_t i = 0; i < why->links.count; i++) {
		const struct tc_why_link *link = &why->links.items[i];
		const bool preempted = link->kind == TC_LINK_PREEMPTOR && !link->depth;

		add_link(json, chain, link);
		if (preempted)
			add_link(json, preempted_by, link);
		if (tc_link_is_thread(link) && (!preempted || why->cause == TC_PART_RUNNABLE))
			add_link(json, blocked_by, link);
	}
}

static void add_sites(struct tc_json *json, struct json_object *parent, const struct tc_why *why)
{
	struct json_object *list = tc_json_array(json, parent, "feedback");

	for (size_t i = 0; i < why->sites.count; i++) {
		const struct tc_why_site *site = &why->sites.items[i];
		struct json_object *object = tc_json_object(json, list, NULL);

		tc_json_number(json, object, "ts_ns", site->ts_ns);
		tc_json_text(json, object, "state", tc_feedback_state_name(site->state));
		tc_json_text(json, object, "text", site->words.text);
	}
	tc_json_number(json, parent, "feedback_total", why->nr_turns);
}

void tc_why_add_json(struct tc_json *json, struct json_object *object, const struct tc_why *why)
{
	struct json_object *notes;

	tc_json_text(json, object, "summary", why->summary);
	add_call(json, object, "call", &why->call);
	tc_json_text(json, object, "cause", tc_part_name(why->cause));
	add_path(json, object, &why->path);
	add_time(json, object, why->time);
	add_links(json, object, why);
	add_steps(json, object, why);
	add_sites(json, object, why);
	tc_json_number(json, object, "calls", why->nr_calls);
	if (why->compared)
		add_time(json, add_call(json, object, "typical", &why->typical), why->typical_time);
	else
		tc_json_text(json, object, "typical", NULL);
	notes = tc_json_array(json, object, "notes");
	for (size_t i = 0; i < why->notes.count; i++)
		tc_json_text(json, notes, NULL, why->notes.items[i]);
}
