// SPDX-License-Identifier: MIT
/* Spaces of function ids. A file keeps its ids in an image however often it is loaded. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

#include "capture/programs/state.h"

/* Below it are the kernel's image and that of the keeper's own marks. */
#define FIRST_IMAGE 2
#define THRESHOLD_MAX 0x7fffffffu
/* For all images together. Later spans go without a name. */
#define SPAN_BYTES_MAX (64u << 20)
#define SPAN_OVERHEAD 64

struct tc_image *tc_image_new(struct tc_programs *programs)
{
	struct tc_image *image = calloc(1, sizeof(*image));

	if (!image || getrandom(&image->cookie, sizeof(image->cookie), GRND_INSECURE) < 0) {
		free(image);
		return NULL;
	}
	image->number = FIRST_IMAGE + programs->nr_images++;
	image->next_id = TC_FIRST_FUNCTION_ID;
	image->threshold = MIN(tc_clock_ticks(&programs->clock, programs->threshold_ns),
			       THRESHOLD_MAX);
	TAILQ_INSERT_TAIL(&programs->images, image, link);
	return image;
}

struct tc_image *tc_image_find(const struct tc_programs *programs, uint64_t cookie)
{
	struct tc_image *image = TAILQ_LAST(&programs->images, tc_image_list);

	while (image && image->cookie != cookie)
		image = TAILQ_PREV(image, tc_image_list, link);
	return image;
}

int tc_image_number(struct tc_image *image, struct tc_file *file)
{
	struct tc_numbering *numbering;

	for (size_t i = 0; i < image->numberings.count; i++) {
		if (image->numberings.items[i]->file == file)
			return (int)i;
	}
	if (file->sites.nr_functions > TC_FIRST_NAMED_ID - image->next_id)
		return -ENOSPC;
	numbering = calloc(1, sizeof(*numbering));
	if (!numbering || tc_array_push(&image->numberings, numbering)) {
		free(numbering);
		return -ENOMEM;
	}
	numbering->file = file;
	numbering->first_id = image->next_id;
	image->next_id += file->sites.nr_functions;
	file->references++;
	return (int)image->numberings.count - 1;
}

struct tc_numbering *tc_image_numbering(const struct tc_image *image, uint32_t id)
{
	size_t low = 0, high = image->numberings.count;

	if (id < TC_FIRST_FUNCTION_ID || id >= image->next_id)
		return NULL;
	while (high - low > 1) {
		const size_t middle = (low + high) / 2;

		if (image->numberings.items[middle]->first_id <= id)
			low = middle;
		else
			high = middle;
	}
	return image->numberings.items[low];
}

struct tc_patch_wish *tc_numbering_wishes(struct tc_numbering *numbering)
{
	const struct tc_file *file = numbering->file;

	if (numbering->wishes)
		return numbering->wishes;
	numbering->wishes = calloc(file->sites.nr_functions + 1, sizeof(*numbering->wishes));
	for (size_t i = 0; numbering->wishes && i < file->sites.nr_functions; i++) {
		const uint32_t id = numbering->first_id + i, cell = tc_cell(id);

		if (file->chosen[i])
			numbering->wishes[i] = (struct tc_patch_wish){ cell, cell, true, true };
		if (file->watches[i] && id < 1u << TC_CELL_WATCH_SHIFT)
			numbering->wishes[i].entry_cell = tc_watched_cell(id, file->watches[i] - 1);
	}
	return numbering->wishes;
}

void tc_image_name_span(struct tc_programs *programs, struct tc_image *image, uint32_t id,
			const char *text, size_t size)
{
	char *name;

	if ((id >= TC_FIRST_FUNCTION_ID && id - TC_FIRST_NAMED_ID >= TC_NR_NAMED_IDS) ||
	    tc_map_get(&image->spans, id) || programs->span_bytes > SPAN_BYTES_MAX)
		return;
	name = strndup(text, size);
	if (!name || tc_map_put(&image->spans, id, name)) {
		free(name);
		return;
	}
	image->span_bytes += size + SPAN_OVERHEAD;
	programs->span_bytes += size + SPAN_OVERHEAD;
}

static void free_wishes(struct tc_image *image)
{
	for (size_t i = 0; i < image->numberings.count; i++) {
		free(image->numberings.items[i]->wishes);
		image->numberings.items[i]->wishes = NULL;
	}
}

static void free_image(struct tc_programs *programs, struct tc_image *image)
{
	tc_feed_forget_image(programs, image);
	for (size_t i = 0; i < image->numberings.count; i++) {
		image->numberings.items[i]->file->references--;
		free(image->numberings.items[i]);
	}
	free((void *)image->numberings.items);
	free(image->governor.muted.items);
	tc_map_clear(&image->spans, free);
	programs->span_bytes -= image->span_bytes;
	TAILQ_REMOVE(&programs->images, image, link);
	free(image);
}

void tc_images_sweep(struct tc_programs *programs, size_t spare)
{
	struct tc_image *image = TAILQ_LAST(&programs->images, tc_image_list), *older;

	for (; image; image = older) {
		older = TAILQ_PREV(image, tc_image_list, link);
		if (image->nr_programs)
			continue;
		free_wishes(image);
		if (image->nr_rings)
			continue;
		if (spare)
			spare--;
		else
			free_image(programs, image);
	}
}
