// SPDX-License-Identifier: MIT
/*
 * The flame graph, with callers above callees and the widest first. Each frame is a nested <svg>,
 * which clips its label, so the picture is whole at any width without its script.
 */
#include "export/flame.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/order.h"
#include "base/units.h"
#include "export/markup.h"

/* A browser zooms this many without a noticeable wait. */
#define FRAMES_MAX 10000
#define HEADER_HEIGHT 84
#define ROW_HEIGHT 20

struct place {
	const struct tc_stack_node *node;
	uint64_t at_ns;
};

struct layout {
	struct place *places; /* callers first */
	size_t count, nr_omitted;
	uint32_t depth;
};

/* A caller is at least as wide as its callees, so it comes before them. */
static int compare_places(const void *left, const void *right)
{
	const struct tc_stack_node *a = ((const struct place *)left)->node;
	const struct tc_stack_node *b = ((const struct place *)right)->node;

	if (a->total_ns != b->total_ns)
		return a->total_ns > b->total_ns ? -1 : 1;
	return TC_ORDER(a, b);
}

static int lay_out(struct layout *layout, const struct tc_stacks *stacks, size_t frames_max)
{
	const struct tc_stack_node *nodes = stacks->nodes.items;
	uint64_t *next_ns = calloc(stacks->nodes.count, sizeof(*next_ns)); /* for a node's child */
	size_t count = 0;

	layout->places = calloc(stacks->nodes.count, sizeof(*layout->places));
	if (!next_ns || !layout->places) {
		free(next_ns);
		return -ENOMEM;
	}
	for (size_t i = 0; i < stacks->nodes.count; i++)
		if (nodes[i].total_ns)
			layout->places[count++].node = &nodes[i];
	qsort(layout->places, count, sizeof(*layout->places), compare_places);
	layout->count = MIN(count, frames_max);
	layout->nr_omitted = count - layout->count;
	for (size_t i = 1; i < layout->count; i++) {
		struct place *place = &layout->places[i];

		place->at_ns = next_ns[place->node->parent];
		next_ns[place->node - nodes] = place->at_ns;
		next_ns[place->node->parent] += place->node->total_ns;
		layout->depth = MAX(layout->depth, place->node->depth);
	}
	free(next_ns);
	return 0;
}

static void draw_frame(FILE *out, const struct place *place, uint64_t whole_ns)
{
	const struct tc_stack_node *node = place->node;
	const char *layer = node->function ? tc_layer_name(node->function->layer) : "thread";
	const double percent = tc_percent_of(node->total_ns, whole_ns);

	fprintf(out,
		"<svg class='frame %s' x='%.4f%%' y='%u' width='%.4f%%' height='%d' "
		"data-at='%" PRIu64 "' data-ns='%" PRIu64 "'><title>",
		layer, tc_percent_of(place->at_ns, whole_ns),
		HEADER_HEIGHT + node->depth * ROW_HEIGHT, percent, ROW_HEIGHT - 1, place->at_ns,
		node->total_ns);
	tc_markup_name(out, node->name);
	if (node->depth)
		fprintf(out, " [%s]", layer);
	fprintf(out, ": %s, %.1f%%", tc_duration_text(node->total_ns).text, percent);
	if (node->function)
		fprintf(out, ", self %s, %s call%s", tc_duration_text(node->self_ns).text,
			tc_count_text(node->calls).text, node->calls == 1 ? "" : "s");
	fputs("</title><rect width='100%' height='100%'/><text x='5' y='14'>", out);
	tc_markup_name(out, node->name);
	fputs("</text></svg>\n", out);
}

static void draw_header(const struct tc_stacks *stacks, const struct tc_export *export,
			const struct layout *layout)
{
	static const char *const kinds[] = {
		[TC_EXPORT_WALL] = "Wall time",
		[TC_EXPORT_ON_CPU] = "On-CPU time",
		[TC_EXPORT_OFF_CPU] = "Off-CPU time",
	};
	FILE *out = export->out;

	fprintf(out,
		"<foreignObject width='100%%' height='%d'>"
		"<div xmlns='http://www.w3.org/1999/xhtml' class='controls'><div><b>%s: %s in ",
		HEADER_HEIGHT, kinds[export->time],
		tc_duration_text(stacks->nodes.items[0].total_ns).text);
	tc_markup_name(out, basename(export->path));
	fputs("</b><button hidden=''>Reset zoom</button>"
	      "<input type='search' placeholder='Search' aria-label='Search'/></div><div>",
	      out);
	for (enum tc_layer layer = TC_LAYER_USER; layer < TC_NR_LAYERS; layer++)
		fprintf(out, "<span class='key %1$s'>%1$s</span>", tc_layer_name(layer));
	fputs("</div><output>", out);
	fputs(layout->count ? "Click a frame to zoom." : "The selection holds no such time.", out);
	if (layout->nr_omitted)
		fprintf(out, " The narrowest %s are not drawn.",
			tc_count_text(layout->nr_omitted).text);
	if (stacks->too_deep || stacks->too_many)
		fputs(" Some stacks are cut short.", out);
	if (stacks->unknown_ns)
		fprintf(out, " %s of unknown state is left out.",
			tc_duration_text(stacks->unknown_ns).text);
	fputs("</output></div></foreignObject>\n", out);
}

int tc_flame_draw(const struct tc_stacks *stacks, const struct tc_export *export, size_t frames_max,
		  struct tc_error *error)
{
	struct layout layout = { 0 };
	FILE *out = export->out;

	if (lay_out(&layout, stacks, frames_max)) {
		free(layout.places);
		return tc_fail_memory(error);
	}
	fprintf(out,
		"<svg xmlns='http://www.w3.org/2000/svg' class='flame' width='100%%' height='%u'>\n"
		"<style><![CDATA[%s]]></style>\n",
		HEADER_HEIGHT + (layout.depth + 1) * ROW_HEIGHT, tc_asset_flame_css);
	draw_header(stacks, export, &layout);
	for (size_t i = 0; i < layout.count; i++)
		draw_frame(out, &layout.places[i], stacks->nodes.items[0].total_ns);
	fprintf(out, "<script><![CDATA[%s]]></script>\n</svg>\n", tc_asset_flame_js);
	if (layout.nr_omitted)
		export->warn("the flame graph draws the widest %s of %s frames; see the rest with "
			     "--name, --thread or --format folded",
			     tc_count_text(layout.count).text,
			     tc_count_text(layout.count + layout.nr_omitted).text);
	free(layout.places);
	return 0;
}

int tc_export_flamegraph(const struct tc_export *export, struct tc_error *error)
{
	struct tc_stacks stacks;
	const int ret = tc_flame_collect(&stacks, export, error) ?:
				tc_flame_draw(&stacks, export, FRAMES_MAX, error);

	free(stacks.nodes.items);
	return ret;
}
