// SPDX-License-Identifier: MIT
/*
 * usage: list_sites FILE [FILE_WITH_SYMBOLS]
 *
 * Prints "SYMBOL EXITS TAILS" for each function with sites. FILE must be position-independent.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>

#include "symbols/elf.h"
#include "symbols/sites.h"

int main(int argc, char **argv)
{
	struct tc_sites sites;
	struct tc_error error;
	struct tc_elf *elf;

	if (argc < 2)
		errx(2, "name a file");
	if (tc_sites_read(&sites, open(argv[1], O_RDONLY), argv[1], &error) ||
	    tc_elf_open(&elf, argv[argc - 1], &error))
		errx(1, "%s", error.message);
	for (size_t i = 0; i < sites.nr_functions; i++) {
		const struct tc_site_function *function = &sites.functions[i];
		unsigned int counts[TC_SITE_TAIL + 1] = { 0 };

		for (uint32_t j = 0; j < function->nr_sites; j++)
			counts[function->sites[j].kind]++;
		printf("%s %u %u\n", tc_elf_function(elf, function->address) ?: "?",
		       counts[TC_SITE_EXIT], counts[TC_SITE_TAIL]);
	}
	tc_elf_close(elf);
	tc_sites_release(&sites);
	return 0;
}
