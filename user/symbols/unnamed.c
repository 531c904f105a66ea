// SPDX-License-Identifier: MIT
#include "symbols/unnamed.h"

#include <dwarf.h>
#include <gelf.h>
#include <string.h>

#include "base/array.h"

/* .eh_frame_hdr as linkers write it. Its rows are in rising address, relative to the section. */
struct table_header {
	uint8_t version, frame_encoding, count_encoding, row_encoding;
	int32_t frame;
	uint32_t count;
};

struct table_row {
	int32_t start, entry;
};

static bool find_section(const struct tc_elf_file *file, const char *name, uint64_t address,
			 struct tc_binary_extent *extent)
{
	GElf_Shdr header;

	if (!gelf_getshdr(tc_elf_file_section(file, name), &header) ||
	    address - header.sh_addr >= header.sh_size)
		return false;
	*extent = (struct tc_binary_extent){ .start = header.sh_addr, .size = header.sh_size };
	return true;
}

static uint64_t row_start(const Elf_Data *data, uint64_t base, size_t index)
{
	struct table_row row;

	memcpy(&row, (const char *)data->d_buf + sizeof(struct table_header) + index * sizeof(row),
	       sizeof(row));
	return base + (uint64_t)(int64_t)row.start;
}

/* Narrows @extent from a section to the row that holds @address, up to the next row. */
static bool find_row(const struct tc_elf_file *file, uint64_t address,
		     struct tc_binary_extent *extent)
{
	Elf_Scn *section = tc_elf_file_section(file, ".eh_frame_hdr");
	const Elf_Data *data = elf_rawdata(section, NULL);
	uint64_t start = 0, end = extent->start + extent->size;
	struct table_header table;
	GElf_Shdr header;

	if (!data || data->d_size < sizeof(table) || !gelf_getshdr(section, &header))
		return false;
	memcpy(&table, data->d_buf, sizeof(table));
	if (table.count_encoding != DW_EH_PE_udata4 ||
	    table.row_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
	    table.count > (data->d_size - sizeof(table)) / sizeof(struct table_row))
		return false;
	for (size_t low = 0, high = table.count; low < high;) {
		const size_t middle = low + (high - low) / 2;
		const uint64_t at = row_start(data, header.sh_addr, middle);

		if (at <= address) {
			start = at;
			low = middle + 1;
		} else {
			end = at < end ? at : end;
			high = middle;
		}
	}
	if (start < extent->start)
		return false;
	*extent = (struct tc_binary_extent){ .start = start, .size = end - start };
	return true;
}

bool tc_unnamed_extent(const struct tc_elf_file *file, uint64_t address,
		       struct tc_binary_extent *extent)
{
	static const char *const plts[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

	for (size_t i = 0; i < TC_ARRAY_SIZE(plts); i++) {
		if (find_section(file, plts[i], address, extent)) {
			extent->is_plt = true;
			return true;
		}
	}
	return find_section(file, ".init", address, extent) ||
	       find_section(file, ".fini", address, extent) ||
	       (find_section(file, ".text", address, extent) && find_row(file, address, extent));
}
