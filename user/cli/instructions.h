/* SPDX-License-Identifier: MIT */
/* `show --instructions`. */
#ifndef TC_CLI_INSTRUCTIONS_H
#define TC_CLI_INSTRUCTIONS_H

#include "cli/show.h"
#include "import/pt/listing.h"

/* Prints the instructions, and any warnings or error. Returns the exit status. */
int tc_show_instructions(const char *path, const struct tc_import_options *import_options,
			 const struct tc_show_options *options);

/* The part of an instruction's line that is the same each time that it runs. */
struct tc_listed {
	struct tc_listed *next; /* the one that last followed it in memory, or NULL */
	uint64_t address;
	uint64_t from_ns, to_ns;
	size_t length; /* of @text; 0 if the names filter it out */
	uint32_t pid;
	uint8_t size;
	char text[];
};

/* Starts as { .listing, .options }. */
struct tc_listed_cache {
	struct tc_pt_listing listing;
	const struct tc_show_options *options;
	struct tc_map index;
	TC_ARRAY(struct tc_listed *) all;
	size_t bytes;
};

static inline bool tc_listed_holds(const struct tc_listed *listed, uint64_t ns)
{
	return listed && ns >= listed->from_ns && ns <= listed->to_ns;
}

int tc_listed_find(struct tc_listed_cache *cache, uint32_t pid, uint64_t ns, uint64_t address,
		   struct tc_listed **result, struct tc_error *error);
/* Empties the cache if it is full, which frees all that it has given out. */
void tc_listed_trim(struct tc_listed_cache *cache);
void tc_listed_release(struct tc_listed_cache *cache);

#endif /* TC_CLI_INSTRUCTIONS_H */
