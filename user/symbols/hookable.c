// SPDX-License-Identifier: MIT
#include "symbols/hookable.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "symbols/debugfile.h"
#include "symbols/demangle.h"

/* Patterns are FNM_EXTMATCH's. They see a symbol without its leading underscores. */
struct rule {
	enum tc_hazard hazard;
	const char *pattern;
};

#define ANY_OF(names) "?(GI_*(_))?(libc_)@(" names ")?([.@]*)"

static const struct rule function_rules[] = {
	{ TC_HAZARD_READS_CALLER,
	  ANY_OF("dlsym|dlvsym|dlopen|dlmopen|dl_iterate_phdr|backtrace|mcount|fentry__|"
		 "dl_mcount_wrapper*|cyg_profile_func_*|x86.get_pc_thunk*|Unwind_*|unw_*|"
		 "cxa_throw|cxa_rethrow|sanitizer_*|[amt]san_*|xray_*|tracecore_*") },
	{ TC_HAZARD_ODD_RETURN,
	  ANY_OF("?(sig)setjmp|sigjmp_save|?(sig)longjmp?(_chk|_cancel)|vfork|clone?(3)|"
		 "@(get|set|swap)context|@(jump|ontop)_fcontext|morestack*") },
	{ TC_HAZARD_NOT_CALLED,
	  ANY_OF("dl_start_user|dl_runtime_*|dl_tlsdesc_*|restore_rt|start_context|"
		 "x86_indirect_thunk*|x86_return_thunk|llvm_retpoline_*") },
	{ TC_HAZARD_CALLBACK,
	  ANY_OF("qsort?(_r)|bsearch|lfind|lsearch|tsearch|tfind|tdelete|twalk?(_r)|tdestroy|"
		 "?(n)ftw?(64)|scandir?(at)?(64)|pthread_once?(_slow)|call_once") },
};

const char *tc_hazard_text(enum tc_hazard hazard)
{
	static const char *const texts[] = {
		[TC_HAZARD_NONE] = "is safe to hook",
		[TC_HAZARD_CALLBACK] = "calls back into code that may throw an exception, which a "
				       "return hook would turn into an abort",
		[TC_HAZARD_COROUTINES] = "switches stacks, which makes a return hook crash it",
		[TC_HAZARD_EXCEPTIONS] = "uses exceptions, and one that is thrown through a return "
					 "hook aborts the program",
		[TC_HAZARD_INDIRECT] = "only picks an implementation when the file is loaded",
		[TC_HAZARD_NOT_CALLED] = "is not entered by a call",
		[TC_HAZARD_ODD_RETURN] = "returns twice or on another stack",
		[TC_HAZARD_READS_CALLER] = "reads its return address",
		[TC_HAZARD_GO] = "holds Go code, whose moving stacks a return hook would crash",
	};

	return texts[hazard];
}

static bool matches(const char *pattern, const char *symbol)
{
	return !fnmatch(pattern, symbol + strspn(symbol, "_"), FNM_EXTMATCH);
}

enum tc_hazard tc_hookable_hazard(const struct tc_hookable *file, size_t first, size_t count)
{
	enum tc_hazard worst = TC_HAZARD_NONE;

	for (size_t i = first; i < first + count; i++) {
		const struct tc_hookable_symbol *alias = &file->symbols.items[i];

		worst = MAX(worst, alias->hazard);
		for (size_t rule = 0; rule < TC_ARRAY_SIZE(function_rules); rule++) {
			if (matches(function_rules[rule].pattern, alias->symbol))
				worst = MAX(worst, function_rules[rule].hazard);
		}
	}
	return worst;
}

struct scan {
	struct tc_hookable *file;
	uint64_t entry, base;
	/* Its unwinding tables may be those of C, which only run cleanups and catch nothing. */
	bool c_cleanups;
};

static bool is_named(const char *symbol, const char *name)
{
	const size_t length = strlen(name);

	return !strncmp(symbol, name, length) && (!symbol[length] || symbol[length] == '@');
}

static void note_runtime(struct scan *scan, const char *symbol, bool imported, bool dynamic)
{
	struct tc_hookable *file = scan->file;

	/* Every static program has an unwinder, so that alone says nothing. */
	if (is_named(symbol, "__gxx_personality_v0") || is_named(symbol, "__cxa_throw") ||
	    is_named(symbol, "rust_eh_personality") ||
	    (!strncmp(symbol, "_ZSt", 4) && strstr(symbol, "__throw_")) ||
	    (dynamic && is_named(symbol, "_Unwind_RaiseException")))
		file->hazard = MAX(file->hazard, TC_HAZARD_EXCEPTIONS);
	if (is_named(symbol, "jump_fcontext") ||
	    ((imported || !file->library) &&
	     (is_named(symbol, "swapcontext") || is_named(symbol, "makecontext"))))
		file->hazard = MAX(file->hazard, TC_HAZARD_COROUTINES);
	if (is_named(symbol, "__gcc_personality_v0") ||
	    (!imported && is_named(symbol, "__libc_start_main")))
		scan->c_cleanups = true;
}

/* Fails for an address that is not in the file's code. */
static bool find_offset(Elf *elf, uint64_t address, uint64_t *offset)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type == PT_LOAD && (header.p_flags & PF_X) &&
		    address - header.p_vaddr < header.p_filesz) {
			*offset = address - header.p_vaddr + header.p_offset;
			return true;
		}
	}
	return false;
}

static int add_function(const struct scan *scan, const GElf_Sym *symbol, const char *name)
{
	const int type = GELF_ST_TYPE(symbol->st_info);
	struct tc_hookable_symbol function = { .symbol = name,
					       .address = symbol->st_value - scan->base };

	/* One without a size is a label in assembly, which may be anywhere in a function. */
	if ((type != STT_FUNC && type != STT_GNU_IFUNC) || !symbol->st_size ||
	    !find_offset(scan->file->program.elf, symbol->st_value, &function.offset))
		return 0;
	if (type == STT_GNU_IFUNC)
		function.hazard = TC_HAZARD_INDIRECT;
	else if (symbol->st_value == scan->entry || tc_symbol_has_suffix(name, "cold"))
		function.hazard = TC_HAZARD_NOT_CALLED;
	return tc_array_push(&scan->file->symbols, function);
}

static int scan_table(struct scan *scan, const struct tc_elf_file *from, const char *table_name)
{
	Elf_Scn *table = tc_elf_file_section(from, table_name);
	Elf_Data *data = table ? elf_getdata(table, NULL) : NULL;
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!data || !gelf_getshdr(table, &header))
		return 0;
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(from->elf, header.sh_link, symbol.st_name);
		const bool imported = symbol.st_shndx == SHN_UNDEF;

		if (!name || !name[0])
			continue;
		note_runtime(scan, name, imported, header.sh_type == SHT_DYNSYM);
		if (!imported && add_function(scan, &symbol, name))
			return -ENOMEM;
	}
	return 0;
}

static int compare_symbols(const void *a, const void *b)
{
	const struct tc_hookable_symbol *left = a, *right = b;

	if (left->offset != right->offset)
		return left->offset < right->offset ? -1 : 1;
	return (int)strspn(left->symbol, "_") - (int)strspn(right->symbol, "_") ?:
		       strcmp(left->symbol, right->symbol);
}

static bool has_soname(const struct tc_elf_file *program)
{
	Elf_Scn *section = tc_elf_file_section(program, ".dynamic");
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
		if (entry.d_tag == DT_SONAME)
			return true;
	}
	return false;
}

static int scan_file(struct tc_hookable *file, const GElf_Ehdr *header, const char *path)
{
	const struct tc_elf_file *program = &file->program;
	struct scan scan = { file, header->e_entry, tc_elf_base(program->elf), false };

	file->library = has_soname(program) ||
			(header->e_type == ET_DYN && !tc_elf_file_section(program, ".interp"));
	if (!tc_elf_file_section(program, ".symtab")) {
		tc_debugfile_find(&file->debug, program, "", path);
		file->stripped = !tc_elf_file_section(&file->debug, ".symtab");
	}
	if (scan_table(&scan, program, ".dynsym") || scan_table(&scan, program, ".symtab") ||
	    scan_table(&scan, &file->debug, ".symtab"))
		return -ENOMEM;
	if (!scan.c_cleanups && tc_elf_file_section(program, ".gcc_except_table"))
		file->hazard = MAX(file->hazard, TC_HAZARD_EXCEPTIONS);
	if (tc_elf_file_section(program, ".go.buildinfo") ||
	    tc_elf_file_section(program, ".gopclntab") ||
	    tc_elf_file_section(program, ".note.go.buildid"))
		file->hazard = TC_HAZARD_GO;
	if (file->symbols.count)
		qsort(file->symbols.items, file->symbols.count, sizeof(*file->symbols.items),
		      compare_symbols);
	return 0;
}

int tc_hookable_open(struct tc_hookable *file, int fd, const char *path, struct tc_error *error)
{
	GElf_Ehdr header;

	*file = (struct tc_hookable){ 0 };
	fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return tc_fail_errno(error, "cannot open %s", path);
	if (!tc_elf_file_open(&file->program, fd) || !gelf_getehdr(file->program.elf, &header) ||
	    (header.e_type != ET_EXEC && header.e_type != ET_DYN))
		return tc_fail(error, -ENOEXEC,
			       "%s is not an ELF program or library; for a script, name its "
			       "interpreter",
			       path);
	if (header.e_machine != EM_X86_64 || header.e_ident[EI_CLASS] != ELFCLASS64)
		return tc_fail(error, -ENOEXEC, "%s is not x86-64 code; name a file that is", path);
	return scan_file(file, &header, path) ? tc_fail_memory(error) : 0;
}

void tc_hookable_close(struct tc_hookable *file)
{
	free(file->symbols.items);
	tc_elf_file_close(&file->debug);
	tc_elf_file_close(&file->program);
}
