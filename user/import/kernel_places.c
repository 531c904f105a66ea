// SPDX-License-Identifier: MIT
#include "import/kernel_places.h"

#include <stdlib.h>
#include <string.h>

#include "symbols/kallsyms.h"

/* kallsyms gives no sizes. Further than this from any symbol is generated code. */
#define FUNCTION_SIZE_MAX (64u << 10)

/* The nearest symbol below an address, and above the address before it. */
struct nearest {
	uint64_t start;
	char *name;
};

struct search {
	const uint64_t *addresses;
	struct nearest *nearest;
	size_t count;
};

size_t tc_address_index(const uint64_t *addresses, size_t count, uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		const size_t middle = low + (count - low) / 2;

		if (addresses[middle] < address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static int offer_symbol(const struct tc_kallsym *symbol, void *context)
{
	const struct search *search = context;
	const size_t i = tc_address_index(search->addresses, search->count, symbol->address);
	struct nearest *nearest = &search->nearest[i];

	if (i == search->count || symbol->address <= nearest->start ||
	    search->addresses[i] - symbol->address >= FUNCTION_SIZE_MAX)
		return 0;
	free(nearest->name);
	*nearest = (struct nearest){ symbol->address, strdup(symbol->name) };
	return nearest->name ? 0 : -ENOMEM;
}

static size_t fill_places(const struct search *search, struct tc_trace_place *places)
{
	const struct nearest *symbol = NULL;
	size_t count = 0;

	for (size_t i = 0; i < search->count; i++) {
		const uint64_t address = search->addresses[i];

		if (search->nearest[i].name)
			symbol = &search->nearest[i];
		if (symbol && address - symbol->start < FUNCTION_SIZE_MAX)
			places[count++] = (struct tc_trace_place){
				.key = TC_KEY_KERNEL,
				.offset = address,
				.function = symbol->name,
				.within = (uint32_t)(address - symbol->start),
			};
	}
	return count;
}

int tc_kernel_places_write(struct tc_trace_writer *writer, const char *kallsyms,
			   const uint64_t *addresses, size_t count, struct tc_error *error)
{
	struct search search = { addresses, calloc(count, sizeof(struct nearest)), count };
	struct tc_trace_place *places = calloc(count, sizeof(*places));
	int ret = -ENOMEM;

	if (places && search.nearest)
		ret = tc_kallsyms_each_part(kallsyms, offer_symbol, &search, error);
	if (!ret)
		ret = tc_trace_write_places(writer, places, fill_places(&search, places), error);
	else
		ret = ret == -ENOMEM ? tc_fail_memory(error) : 0;
	for (size_t i = 0; search.nearest && i < count; i++)
		free(search.nearest[i].name);
	free(search.nearest);
	free(places);
	return ret;
}
