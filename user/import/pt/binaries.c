// SPDX-License-Identifier: MIT
/* Finds the traced machine's binaries. With other code, the packets would decode to nonsense. */
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "import/pt/reader.h"
#include "symbols/debugfile.h"
#include "trace/format.h"

struct search {
	const char *build_id;
	char path[PATH_MAX]; /* the latest that was tried */
	bool saw_other_build, used_binary;
	const char *fault;  /* of the latest, if it is there but of no use */
	char unusable[200]; /* the first file in the binary's own place that had one, and which */
};

static bool open_elf(struct tc_elf_file *file, const char *path)
{
	struct stat status;
	int fd;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	return fd >= 0 && tc_elf_file_open(file, fd);
}

static bool is_code(const GElf_Phdr *segment)
{
	return segment->p_type == PT_LOAD && segment->p_flags & PF_X && segment->p_filesz;
}

/* A separate debug file has its program's build id, but not its code. */
static bool has_code(const struct tc_elf_file *file)
{
	GElf_Phdr segment;

	if (tc_elf_file_section(file, ".debug_info") && !tc_elf_file_section(file, ".text"))
		return false;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (is_code(&segment))
			return true;
	return false;
}

/* Opens @file, or else says what is wrong with it. */
static const char *open_x86(struct tc_elf_file *file, const char *path)
{
	GElf_Ehdr header;

	if (!open_elf(file, path))
		return access(path, R_OK) ? "cannot be read" : "is not an ELF file";
	if (gelf_getehdr(file->elf, &header) &&
	    (header.e_machine == EM_X86_64 || header.e_machine == EM_386))
		return NULL;
	tc_elf_file_close(file);
	return "is not for x86";
}

__attribute__((format(printf, 2, 3))) static bool try_path(struct search *search,
							   const char *format, ...)
{
	struct tc_elf_file file;
	bool same, usable;
	va_list args;
	int length;

	va_start(args, format);
	length = vsnprintf(search->path, sizeof(search->path), format, args);
	va_end(args);
	search->fault = NULL;
	if (length >= PATH_MAX || access(search->path, F_OK))
		return false;
	search->fault = open_x86(&file, search->path);
	if (search->fault)
		return false;
	same = !search->build_id[0] || !strcmp(search->build_id, file.build_id.hex);
	usable = same && has_code(&file);
	search->saw_other_build |= !same;
	if (same && !usable)
		search->fault = "holds no code";
	tc_elf_file_close(&file);
	return usable;
}

static bool try_own_place(struct search *search, const char *root, const char *path)
{
	if (try_path(search, "%s%s%s", root, *root && *path != '/' ? "/" : "", path))
		return true;
	if (search->fault && !search->unusable[0])
		snprintf(search->unusable, sizeof(search->unusable), "%.140s was not used: it %s",
			 search->path, search->fault);
	return false;
}

/* perf's cache links an id to a directory, and distributions link it to the file. */
static bool try_ids(struct search *search, const char *root, const char *directory)
{
	static const char *const endings[] = { "/elf", "/vdso", "", ".debug" };
	const char *id = search->build_id;

	for (size_t i = 0; root && strlen(id) > 2 && i < TC_ARRAY_SIZE(endings); i++)
		if (try_path(search, "%s%s/.build-id/%.2s/%s%s", root, directory, id, id + 2,
			     endings[i]))
			return true;
	return false;
}

static bool search_binary(struct search *search, const struct tc_import_options *options,
			  const char *recorded, const char *copy)
{
	const char *const sysroot = options->sysroot, *const binary = options->binary;
	const bool has_id = search->build_id[0];

	if (binary) {
		const bool same_name = !strcmp(basename(binary), basename(recorded));

		search->used_binary = (has_id || same_name) && try_path(search, "%s", binary);
		if (search->used_binary)
			return true;
		search->saw_other_build &= same_name;
	}
	if (copy && try_own_place(search, "", copy))
		return true;
	if (sysroot && try_own_place(search, sysroot, recorded))
		return true;
	/* Only a build id shows that this machine's file is the other machine's too. */
	if ((!sysroot || has_id) && recorded[0] == '/' && try_own_place(search, "", recorded))
		return true;
	return try_ids(search, sysroot, "") || try_ids(search, sysroot, "/usr/lib/debug") ||
	       try_ids(search, getenv("HOME"), "/.debug") || try_ids(search, "", "/usr/lib/debug");
}

/* Not perf's names for what is no file: "[vdso]", "//anon". */
static bool names_file(const char *recorded)
{
	return recorded[0] != '[' && strncmp(recorded, "//", 2) != 0;
}

static int locate(struct tc_pt_reader *reader, struct tc_pt_binary *binary, const char *copy)
{
	struct search search = { .build_id = binary->build_id };
	const char *const recorded = binary->recorded_path;

	if (search_binary(&search, reader->import->options, recorded, copy)) {
		reader->used_binary |= search.used_binary;
		binary->path = tc_pt_reader_string(reader, "%s", search.path);
		return binary->path ? 0 : tc_fail_memory(reader->error);
	}
	if (search.saw_other_build)
		tc_import_problem(reader->import,
				  "%.100s was not used: it is not the traced build, %.40s; "
				  "--sysroot or --binary says where that is",
				  recorded, binary->build_id);
	else if (search.unusable[0])
		tc_import_problem(reader->import, "%s; --sysroot or --binary can name another",
				  search.unusable);
	else if (!names_file(recorded))
		return 0;
	else if (!reader->nr_missing++)
		reader->first_missing = recorded;
	if (tc_array_push(&reader->capture->missing,
			  (struct tc_pt_missing){ recorded, binary->build_id }))
		return tc_fail_memory(reader->error);
	return 0;
}

int tc_pt_binaries_begin(struct tc_pt_reader *reader)
{
	const char *const path = reader->import->options->binary;
	struct tc_elf_file file;
	const char *fault;

	if (!path)
		return 0;
	if (access(path, R_OK))
		return tc_fail_errno(reader->error, "cannot use --binary %s", path);
	fault = open_x86(&file, path);
	if (fault)
		return tc_fail(reader->error, -ENOEXEC, "--binary %s %s", path, fault);
	tc_elf_file_close(&file);
	return 0;
}

int tc_pt_binaries_finish(struct tc_pt_reader *reader)
{
	const char *const path = reader->import->options->binary;

	if (path && !reader->used_binary) {
		struct search search = { .build_id = "" };

		tc_error_set(
			reader->error, "--binary %.100s was not used: %s", path,
			try_path(&search, "%s", path) ?
				"it must have a traced file's build id or, where the capture states none, its name" :
				"it holds no code");
		/* As a problem, it would make a whole capture look damaged. */
		if (!reader->capture->missing.count)
			return -ENOEXEC;
		tc_import_problem(reader->import, "%s", reader->error->message);
	}
	if (reader->nr_missing)
		tc_import_problem(
			reader->import,
			"binaries not found: %" PRIu64 ", such as %.120s; "
			"'tracectl info' lists them, and --sysroot or --binary says where they are",
			reader->nr_missing, reader->first_missing);
	return 0;
}

/* Returns NULL for lack of memory. */
static struct tc_pt_binary *add_binary(struct tc_pt_reader *reader, uint64_t key,
				       const char *recorded_path, const char *build_id)
{
	struct tc_pt_binary *binary = calloc(1, sizeof(*binary));

	if (!binary || tc_map_put(&reader->binaries, key, binary)) {
		free(binary);
		return NULL;
	}
	binary->recorded_path = tc_pt_reader_string(reader, "%s", recorded_path);
	binary->build_id = tc_pt_reader_string(reader, "%s", build_id);
	binary->path = "";
	return binary->recorded_path && binary->build_id ? binary : NULL;
}

int tc_pt_binary_find(struct tc_pt_reader *reader, const char *recorded_path, const char *build_id,
		      const char *copy, const struct tc_pt_binary **result)
{
	const char *const parts[] = { recorded_path, build_id, copy ?: "" };
	struct tc_pt_binary *binary;
	uint64_t key = 0;

	for (size_t i = 0; i < TC_ARRAY_SIZE(parts); i++)
		key = XXH3_64bits_withSeed(parts[i], strlen(parts[i]), key);
	*result = tc_map_get(&reader->binaries, key);
	if (*result)
		return 0;
	*result = binary = add_binary(reader, key, recorded_path, build_id);
	return binary ? locate(reader, binary, copy) : tc_fail_memory(reader->error);
}

int tc_pt_binary_without_code(struct tc_pt_reader *reader, const char *recorded_path,
			      const struct tc_pt_binary **result)
{
	const uint64_t key = XXH3_64bits(recorded_path, strlen(recorded_path));

	*result = tc_map_get(&reader->binaries, key) ?: add_binary(reader, key, recorded_path, "");
	return *result ? 0 : tc_fail_memory(reader->error);
}

int tc_pt_binary_map(struct tc_pt_reader *reader, const struct tc_pt_binary *binary,
		     struct tc_trace_mapping mapping)
{
	if (reader->capture->mappings.count == TC_MAPPINGS_MAX ||
	    tc_pt_mappings_of(reader->capture, mapping.pid)->count == TC_PT_PROCESS_MAPPINGS_MAX)
		return tc_fail(reader->error, -E2BIG,
			       "%s is over the limit of %u mappings, or %u in one process",
			       reader->import->path, TC_MAPPINGS_MAX, TC_PT_PROCESS_MAPPINGS_MAX);
	mapping.path = binary->path;
	mapping.build_id = binary->build_id;
	if (tc_pt_mappings_add(reader->capture, &mapping) ||
	    tc_array_push(&reader->capture->recorded_paths, binary->recorded_path))
		return tc_fail_memory(reader->error);
	return 0;
}

int tc_pt_binary_load(struct tc_pt_reader *reader, const struct tc_pt_binary *binary, uint32_t pid,
		      uint64_t address)
{
	struct tc_elf_file file;
	GElf_Phdr segment;
	bool first = true;
	int ret = 0;

	if (!open_elf(&file, binary->path)) {
		reader->capture->has_unplaced |= names_file(binary->recorded_path);
		return 0;
	}
	for (int i = 0; !ret && gelf_getphdr(file.elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && first) {
			address -= segment.p_vaddr;
			first = false;
		}
		if (is_code(&segment))
			ret = tc_pt_binary_map(reader, binary,
					       (struct tc_trace_mapping){
						       .pid = pid,
						       .start = address + segment.p_vaddr,
						       .size = segment.p_filesz,
						       .offset = segment.p_offset,
					       });
	}
	tc_elf_file_close(&file);
	return ret;
}
