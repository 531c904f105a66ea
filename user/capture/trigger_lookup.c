// SPDX-License-Identifier: MIT
#include "capture/trigger_lookup.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <gelf.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "symbols/binary.h"
#include "symbols/sites.h"

#define LOADER "/lib64/ld-linux-x86-64.so.2"

static const char *const ways_out[] = { "dlopen", "dlmopen",	  "exec[lv]*", "fexecve",
					"system", "posix_spawn*", "popen" };

static void scan_symbols(struct tc_lookup *lookup, Elf *elf, Elf_Data *data, size_t strings)
{
	GElf_Sym symbol;

	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, strings, symbol.st_name) ?: "";

		for (size_t n = 0; n < TC_ARRAY_SIZE(ways_out); n++)
			lookup->open_ended |= !fnmatch(ways_out[n], name, 0);
	}
}

static bool holds_text(const Elf_Data *data, const char *glob)
{
	const char *text = data->d_buf, *end = text + data->d_size, *nul;
	char ending[TC_TRIGGER_TEXT_MAX + 1];

	if (memmem(text, data->d_size, glob, strlen(glob) + 1))
		return true;
	/* The linker stores a string in the end of a longer one. */
	snprintf(ending, sizeof(ending), "*%s", glob);
	for (; (nul = memchr(text, 0, end - text)); text = nul + 1) {
		if (*text && !fnmatch(ending, text, 0))
			return true;
	}
	return false;
}

static void scan_sections(struct tc_lookup *lookup, const tc_trigger_list *triggers, int fd)
{
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header)) {
		const bool symbols = header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB;
		const bool constants = header.sh_type == SHT_PROGBITS &&
				       (header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC;
		Elf_Data *data = symbols || constants ? elf_getdata(section, NULL) : NULL;

		if (!data || !data->d_buf)
			continue;
		if (symbols)
			scan_symbols(lookup, elf, data, header.sh_link);
		for (size_t i = 0; constants && i < triggers->count; i++) {
			struct tc_lookup_name *name = &lookup->names[i];

			if (!name->function && !name->text)
				name->text = holds_text(data, triggers->items[i].glob);
		}
	}
	elf_end(elf);
}

static void find_function(struct tc_lookup_name *found, const struct tc_trigger *trigger,
			  const struct tc_sites *sites, struct tc_binary *binary)
{
	struct tc_nearest nearest = { .typed = trigger->glob };
	const char *inlined;

	for (size_t i = 0; i < sites->nr_functions; i++) {
		const char *name = tc_binary_function_name(binary, sites->functions[i].address);

		found->unnamed |= !name;
		if (!name)
			continue;
		found->function = tc_trigger_matches(trigger, TC_LAYER_USER, name);
		if (found->function)
			return;
		tc_nearest_offer(&nearest, name);
	}
	if (nearest.best && (!*found->nearest || nearest.distance < found->distance)) {
		snprintf(found->nearest, sizeof(found->nearest), "%s", nearest.best);
		found->distance = nearest.distance;
	}
	inlined = tc_binary_find_inlined(binary, trigger->glob);
	if (inlined)
		snprintf(found->inlined, sizeof(found->inlined), "%s", inlined);
}

/* Returns whether the file is instrumented. */
static bool scan_file(struct tc_lookup *lookup, const tc_trigger_list *triggers, const char *path)
{
	const int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct tc_binary *binary = NULL;
	struct tc_sites sites = { 0 };
	struct tc_error ignored;
	bool instrumented;

	if (fd < 0)
		return false;
	instrumented = !tc_sites_read(&sites, fd, path, &ignored) && sites.nr_functions &&
		       !tc_binary_open(&binary, fd, NULL, path, &ignored);
	for (size_t i = 0; instrumented && i < triggers->count; i++) {
		if (!lookup->names[i].function &&
		    triggers->items[i].layers & TC_LAYER_BIT(TC_LAYER_USER))
			find_function(&lookup->names[i], &triggers->items[i], &sites, binary);
	}
	if (instrumented) {
		scan_sections(lookup, triggers, fd);
		tc_binary_close(binary);
	}
	tc_sites_release(&sites);
	close(fd);
	return instrumented;
}

/* The loader lists a program's libraries without running any of their code. */
static FILE *list_libraries(char *path, pid_t *loader)
{
	char *const argv[] = { (char *)LOADER, (char *)"--list", path, NULL };
	posix_spawn_file_actions_t actions;
	FILE *list = NULL;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return NULL;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	if (!posix_spawn(loader, LOADER, &actions, NULL, argv, environ))
		list = fdopen(ends[0], "r");
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (!list)
		close(ends[0]);
	return list;
}

static void scan_libraries(struct tc_lookup *lookup, const tc_trigger_list *triggers, char *path)
{
	char line[2 * PATH_MAX];
	pid_t loader;
	FILE *list = list_libraries(path, &loader);

	if (!list) {
		lookup->open_ended = true;
		return;
	}
	/* Each line is "\tNAME => PATH (ADDRESS)" or "\tPATH (ADDRESS)". */
	while (fgets(line, sizeof(line), list)) {
		char *arrow = strstr(line, " => "), *address = strrchr(line, '(');

		if (!address || address == line)
			continue;
		address[-1] = '\0';
		scan_file(lookup, triggers, arrow ? arrow + strlen(" => ") : line + 1);
	}
	fclose(list);
	TEMP_FAILURE_RETRY(waitpid(loader, NULL, 0));
}

static bool find_program(const char *program, char *path)
{
	const char *directory = getenv("PATH") ?: "/bin:/usr/bin";
	char candidate[PATH_MAX];
	struct stat status;

	if (strchr(program, '/'))
		return realpath(program, path);
	for (;;) {
		const int length = (int)strcspn(directory, ":");

		snprintf(candidate, sizeof(candidate), "%.*s%s%s", length, directory,
			 length ? "/" : "", program);
		if (!access(candidate, X_OK) && !stat(candidate, &status) &&
		    S_ISREG(status.st_mode))
			return realpath(candidate, path);
		if (!directory[length])
			return false;
		directory += length + 1;
	}
}

void tc_lookup_program(struct tc_lookup *lookup, const tc_trigger_list *triggers,
		       const char *program)
{
	char path[PATH_MAX];

	elf_version(EV_CURRENT);
	lookup->instrumented = find_program(program, path) && scan_file(lookup, triggers, path);
	if (lookup->instrumented)
		scan_libraries(lookup, triggers, path);
}
