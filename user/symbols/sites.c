// SPDX-License-Identifier: MIT
#include "symbols/sites.h"

#include <gelf.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/order.h"
#include "symbols/site_table.h"

#define XRAY_SECTION "xray_instr_map"
#define XRAY_RELATIVE_VERSION 2

/* Each offset counts from its own field. */
struct xray_entry {
	int64_t sled;
	int64_t function;
	uint8_t kind;
	uint8_t always_instrument;
	uint8_t version;
	uint8_t padding[13];
};

struct found {
	uint64_t function;
	struct tc_site site;
};

struct reader {
	Elf *elf;
	const char *name;
	struct tc_error *error;
	/* As linked: the ELF header, and the range that holds all code. */
	uint64_t header, code_start, code_end;
	TC_ARRAY(struct found) found;
};

static int fail_damaged(const struct reader *reader)
{
	return tc_fail(reader->error, -ENOEXEC,
		       "cannot read the hook sites of %s: the file is damaged; build it again",
		       reader->name);
}

static int read_segments(struct reader *reader)
{
	bool first = true;
	GElf_Phdr segment;
	size_t count;

	if (elf_getphdrnum(reader->elf, &count))
		return fail_damaged(reader);
	reader->code_start = UINT64_MAX;
	for (size_t i = 0; i < count; i++) {
		if (!gelf_getphdr(reader->elf, (int)i, &segment))
			return fail_damaged(reader);
		if (segment.p_type != PT_LOAD)
			continue;
		if (first)
			reader->header = segment.p_vaddr - segment.p_offset;
		first = false;
		if (!(segment.p_flags & PF_X))
			continue;
		if (segment.p_vaddr < reader->code_start)
			reader->code_start = segment.p_vaddr;
		reader->code_end = segment.p_vaddr + segment.p_memsz;
	}
	return 0;
}

static bool is_code(const struct reader *reader, uint64_t address)
{
	return address >= reader->code_start && address < reader->code_end;
}

static int add(struct reader *reader, uint64_t function, struct tc_site site)
{
	/* A linker may keep the entries of a function that it dropped. */
	if (!is_code(reader, function) || !is_code(reader, site.address))
		return 0;
	site.address -= reader->header;
	if (tc_array_push(&reader->found, (struct found){ function - reader->header, site }))
		return tc_fail_memory(reader->error);
	return 0;
}

static int add_nop(struct reader *reader, const void *bytes, uint64_t address)
{
	struct tc_site_entry entry;

	memcpy(&entry, bytes, sizeof(entry));
	if (entry.kind > TC_SITE_TAIL)
		return 0;
	return add(reader, address + offsetof(struct tc_site_entry, function) + entry.function,
		   (struct tc_site){ address + entry.site, entry.kind, TC_SITE_NOP5 });
}

static int add_sled(struct reader *reader, const void *bytes, uint64_t address)
{
	/* The fourth is an entry that logs an argument. Later ones are XRay's own events. */
	static const uint8_t kinds[] = { TC_SITE_ENTER, TC_SITE_EXIT, TC_SITE_TAIL, TC_SITE_ENTER };
	struct xray_entry entry;

	memcpy(&entry, bytes, sizeof(entry));
	if (entry.version != XRAY_RELATIVE_VERSION || entry.kind >= TC_ARRAY_SIZE(kinds))
		return 0;
	return add(reader, address + offsetof(struct xray_entry, function) + entry.function,
		   (struct tc_site){ address + entry.sled, kinds[entry.kind], TC_SITE_SLED });
}

static int read_table(struct reader *reader, Elf_Scn *section, uint64_t address, size_t entry_size,
		      int (*add_entry)(struct reader *, const void *, uint64_t))
{
	const Elf_Data *data = elf_rawdata(section, NULL);
	int ret = 0;

	if (!data || data->d_size % entry_size)
		return fail_damaged(reader);
	for (size_t at = 0; !ret && at < data->d_size; at += entry_size)
		ret = add_entry(reader, (const char *)data->d_buf + at, address + at);
	return ret;
}

static int read_tables(struct reader *reader)
{
	Elf_Scn *section = NULL;
	size_t strings;
	int ret = 0;

	if (elf_getshdrstrndx(reader->elf, &strings))
		return fail_damaged(reader);
	while (!ret && (section = elf_nextscn(reader->elf, section))) {
		const char *name;
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header))
			return fail_damaged(reader);
		name = elf_strptr(reader->elf, strings, header.sh_name);
		if (!name || header.sh_type != SHT_PROGBITS)
			continue;
		if (!strncmp(name, TC_SITE_SECTION, strlen(TC_SITE_SECTION)))
			ret = read_table(reader, section, header.sh_addr,
					 sizeof(struct tc_site_entry), add_nop);
		else if (!strcmp(name, XRAY_SECTION))
			ret = read_table(reader, section, header.sh_addr, sizeof(struct xray_entry),
					 add_sled);
	}
	return ret;
}

/* By function, each one's entry first, then by address. */
static int compare_found(const void *left, const void *right)
{
	const struct found *a = left, *b = right;

	if (a->function != b->function)
		return a->function < b->function ? -1 : 1;
	if ((a->site.kind == TC_SITE_ENTER) != (b->site.kind == TC_SITE_ENTER))
		return a->site.kind == TC_SITE_ENTER ? -1 : 1;
	return TC_ORDER(a->site.address, b->site.address);
}

static int group(struct reader *reader, struct tc_sites *sites)
{
	struct tc_site_function *function = NULL;
	size_t count = reader->found.count, nr_entries = 0, nr_sites = 0;

	for (size_t i = 0; i < count; i++)
		nr_entries += reader->found.items[i].site.kind == TC_SITE_ENTER;
	if (!nr_entries)
		return 0;
	sites->functions = calloc(nr_entries, sizeof(*sites->functions));
	sites->sites = calloc(count, sizeof(*sites->sites));
	if (!sites->functions || !sites->sites)
		return tc_fail_memory(reader->error);
	qsort(reader->found.items, count, sizeof(struct found), compare_found);
	for (size_t i = 0; i < count; i++) {
		const struct found *found = &reader->found.items[i];
		bool is_entry = found->site.kind == TC_SITE_ENTER;

		if (!function || function->address != found->function) {
			if (!is_entry)
				continue;
			function = &sites->functions[sites->nr_functions++];
			function->address = found->function;
			function->sites = &sites->sites[nr_sites];
		} else if (is_entry || found->site.address == sites->sites[nr_sites - 1].address) {
			continue; /* the linker folded identical functions into one */
		}
		sites->sites[nr_sites++] = found->site;
		function->nr_sites++;
	}
	return 0;
}

int tc_sites_read(struct tc_sites *sites, int fd, const char *name, struct tc_error *error)
{
	struct reader reader = { .name = name, .error = error };
	int ret;

	*sites = (struct tc_sites){ 0 };
	elf_version(EV_CURRENT);
	reader.elf = elf_begin(fd, ELF_C_READ, NULL);
	if (elf_kind(reader.elf) == ELF_K_ELF)
		ret = read_segments(&reader) ?: read_tables(&reader) ?: group(&reader, sites);
	else
		ret = tc_fail(error, -ENOEXEC, "%s is not an ELF program or library", name);
	if (ret)
		tc_sites_release(sites);
	free(reader.found.items);
	elf_end(reader.elf);
	return ret;
}

void tc_sites_release(struct tc_sites *sites)
{
	free(sites->functions);
	free(sites->sites);
	*sites = (struct tc_sites){ 0 };
}
