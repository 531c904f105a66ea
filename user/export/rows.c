// SPDX-License-Identifier: MIT
/*
 * One row a call, as NDJSON or CSV. The cells that a function, a thread or the labels
 * fill are escaped once, so a row costs a few copies and numbers.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/walk.h"
#include "base/line.h"
#include "base/text.h"
#include "base/units.h"
#include "export/export.h"

/* Excel's and LibreOffice's, less the heading. */
#define SPREADSHEET_ROWS_MAX ((1u << 20) - 1)

static const char *const columns[] = {
	"name",	  "layer",   "pid",   "tid",   "comm", "cpu",	"start_ns",
	"dur_ns", "self_ns", "depth", "start", "end",  "flags", "arg",
};

struct cells {
	char *text;
	size_t size;
};

typedef TC_ARRAY(struct cells) cells_table;

struct rows {
	const struct tc_export *export;
	struct tc_error *error;
	bool csv;
	uint64_t count;
	cells_table functions, threads; /* by index */
	cells_table endings;		/* by flags and end */
	cells_table labels;		/* one entry, which ends the row */
	struct tc_line line;
};

/* Returns 0 or -ENOMEM. */
typedef int cells_writer(FILE *out, const struct rows *rows, const struct tc_call *call);

int tc_label_check_key(const char *key, const struct tc_label *others, size_t nr_others,
		       struct tc_error *error)
{
	bool plain = isalpha((unsigned char)key[0]);

	for (const char *at = key; *at; at++)
		plain &= isalnum((unsigned char)*at) || *at == '_';
	if (!plain)
		return tc_fail(
			error, -EINVAL,
			"'%s' cannot name a column; use a letter, then letters, digits and _", key);
	for (size_t i = 0; i < TC_ARRAY_SIZE(columns); i++)
		if (!strcasecmp(key, columns[i]))
			return tc_fail(error, -EEXIST,
				       "every row has a column '%s' already; choose another key",
				       columns[i]);
	for (size_t i = 0; i < nr_others; i++)
		if (!strcasecmp(key, others[i].key))
			return tc_fail(error, -EEXIST, "'%s' is given twice; keep one", key);
	return 0;
}

/* Escaped as for a terminal, then quoted. An apostrophe keeps a spreadsheet from a formula. */
static int write_csv_text(FILE *out, const char *text)
{
	struct cells escaped;
	FILE *memory = open_memstream(&escaped.text, &escaped.size);
	int ret;

	if (!memory)
		return -ENOMEM;
	tc_text_print(memory, text);
	ret = fclose(memory) ? -ENOMEM : 0;
	if (!ret) {
		const char first = escaped.text[strspn(escaped.text, " ")];

		fputs(first && strchr("=+-@", first) ? "\"'" : "\"", out);
		for (const char *at = escaped.text; *at; at++) {
			if (*at == '"')
				fputc('"', out);
			fputc(*at, out);
		}
		fputc('"', out);
	}
	free(escaped.text);
	return ret;
}

static int write_text(FILE *out, const struct rows *rows, const char *text)
{
	if (rows->csv)
		return write_csv_text(out, text);
	tc_text_print_json(out, text);
	return 0;
}

static int write_function(FILE *out, const struct rows *rows, const struct tc_call *call)
{
	int ret;

	fputs(rows->csv ? "" : "{\"name\":", out);
	ret = write_text(out, rows, call->function->name);
	fprintf(out, rows->csv ? ",%s" : ",\"layer\":\"%s\"", tc_layer_name(call->function->layer));
	return ret;
}

static int write_thread(FILE *out, const struct rows *rows, const struct tc_call *call)
{
	fprintf(out, rows->csv ? ",%u,%u," : ",\"pid\":%u,\"tid\":%u,\"comm\":", call->thread->pid,
		call->thread->tid);
	return write_text(out, rows, call->thread->comm);
}

static int write_ending(FILE *out, const struct rows *rows, const struct tc_call *call)
{
	const char *separator = "";

	fprintf(out, rows->csv ? ",%s,%s," : ",\"start\":\"%s\",\"end\":\"%s\",\"flags\":[",
		call->flags & TC_CALL_START_UNKNOWN ? "unknown" : "enter",
		tc_call_end_name(call->end));
	for (uint32_t flag = 1; flag <= call->flags; flag <<= 1) {
		if (!(call->flags & flag))
			continue;
		fprintf(out, rows->csv ? "%s%s" : "%s\"%s\"", separator, tc_call_flag_name(flag));
		separator = rows->csv ? " " : ",";
	}
	fputc(rows->csv ? ',' : ']', out);
	return 0;
}

static int write_labels(FILE *out, const struct rows *rows, const struct tc_call *call)
{
	int ret = 0;

	(void)call;
	for (size_t i = 0; !ret && i < rows->export->nr_labels; i++) {
		const struct tc_label *label = &rows->export->labels[i];

		fputc(',', out);
		if (!rows->csv)
			fprintf(out, "\"%s\":", label->key);
		ret = write_text(out, rows, label->value);
	}
	fputs(rows->csv ? "\n" : "}\n", out);
	return ret;
}

static int prepare_cells(const struct rows *rows, cells_table *table, size_t index,
			 cells_writer *write, const struct tc_call *call)
{
	FILE *memory;
	int ret;

	if (tc_array_reserve(table, index + 1))
		return -ENOMEM;
	memory = open_memstream(&table->items[index].text, &table->items[index].size);
	if (!memory)
		return -ENOMEM;
	ret = write(memory, rows, call);
	return fclose(memory) || !table->items[index].text ? -ENOMEM : ret;
}

static inline int put_cells(struct rows *rows, cells_table *table, size_t index,
			    cells_writer *write, const struct tc_call *call)
{
	const struct cells *cells;

	if ((index >= table->capacity || !table->items[index].text) &&
	    prepare_cells(rows, table, index, write, call))
		return tc_fail_memory(rows->error);
	cells = &table->items[index];
	if (cells->size <= TC_LINE_PIECE_MAX) {
		memcpy(tc_line_extend(&rows->line, cells->size), cells->text, cells->size);
	} else {
		tc_line_flush(&rows->line);
		fwrite_unlocked(cells->text, 1, cells->size, rows->line.out);
	}
	return 0;
}

/* @key is NDJSON's, with the punctuation around it. */
static inline void put_number(struct rows *rows, const char *key, uint64_t value)
{
	if (rows->csv)
		tc_line_put(&rows->line, ",");
	else
		tc_line_put(&rows->line, key);
	tc_line_number(&rows->line, value);
}

static int put_row(void *context, const struct tc_item *item, uint64_t level)
{
	const struct tc_call *call = &item->call;
	struct rows *rows = context;

	(void)level;
	if (item->kind != TC_ITEM_CALL)
		return 0;
	if (put_cells(rows, &rows->functions, call->function->index, write_function, call) ||
	    put_cells(rows, &rows->threads, call->thread->index, write_thread, call))
		return -ENOMEM;
	put_number(rows, ",\"cpu\":", call->cpu);
	put_number(rows, ",\"start_ns\":", call->start_ns);
	put_number(rows, ",\"dur_ns\":", call->dur_ns);
	put_number(rows, ",\"self_ns\":", call->self_ns);
	put_number(rows, ",\"depth\":", item->depth);
	if (put_cells(rows, &rows->endings, call->flags * (TC_END_OPEN + 1) + call->end,
		      write_ending, call))
		return -ENOMEM;
	if (call->has_arg) {
		tc_line_put(&rows->line, rows->csv ? "" : ",\"arg\":");
		tc_line_number(&rows->line, call->arg);
	}
	if (put_cells(rows, &rows->labels, 0, write_labels, call))
		return -ENOMEM;
	tc_line_flush(&rows->line);
	rows->count++;
	if (ferror_unlocked(rows->line.out))
		return tc_fail_errno(rows->error, "cannot write the rows");
	return 0;
}

static void release_table(cells_table *table)
{
	for (size_t i = 0; i < table->capacity; i++)
		free(table->items[i].text);
	free(table->items);
}

static int write_rows(const struct tc_export *export, bool csv, struct tc_error *error)
{
	struct rows rows = { .export = export, .error = error, .csv = csv };
	const struct tc_walk walk = {
		.filter = export->filter,
		.levels = export->levels,
		.context = &rows,
		.visit = put_row,
	};
	int ret;

	tc_line_begin(&rows.line, export->out);
	ret = tc_walk_run(&walk, export->decoder, error);
	if (!ret && !rows.count)
		export->warn(
			"no call was exported; 'tracectl show' with the same filters says why");
	if (!ret && csv && rows.count > SPREADSHEET_ROWS_MAX)
		export->warn("a spreadsheet holds %s of these %s rows; narrow them with "
			     "--threshold, --name, --from or --to",
			     tc_count_text(SPREADSHEET_ROWS_MAX).text,
			     tc_count_text(rows.count).text);
	release_table(&rows.labels);
	release_table(&rows.endings);
	release_table(&rows.threads);
	release_table(&rows.functions);
	return ret;
}

int tc_export_ndjson(const struct tc_export *export, struct tc_error *error)
{
	return write_rows(export, false, error);
}

int tc_export_csv(const struct tc_export *export, struct tc_error *error)
{
	for (size_t i = 0; i < TC_ARRAY_SIZE(columns); i++)
		fprintf(export->out, "%s%s", i ? "," : "", columns[i]);
	for (size_t i = 0; i < export->nr_labels; i++)
		fprintf(export->out, ",%s", export->labels[i].key);
	fputc('\n', export->out);
	return write_rows(export, true, error);
}
