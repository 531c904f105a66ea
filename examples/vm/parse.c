// SPDX-License-Identifier: MIT
/* A program's text to a tree of nodes for each function. */
#include <ctype.h>
#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "vm.h"

#define MAX_TOKEN 255
#define MAX_NESTING 32
#define MAX_ARGS 64
#define MAX_LOCALS 64

/*
 * What follows each keyword: e is an expression, n a name and v a variable. Then * is any number
 * of expressions, and : any number of names with an expression each.
 */
static const struct form {
	const char *keyword, *syntax;
	eval_fn *eval;
	enum tracecore_feedback_kind kind;
} forms[] = {
	{ "do", "*", eval_do, 0 },
	{ "if", "eee", eval_if, 0 },
	{ "while", "e*", eval_while, 0 },
	{ "let", "ve", eval_let, 0 },
	{ "print", "e", eval_print, 0 },
	{ "class", "ne:", eval_class, TRACECORE_FEEDBACK_DEFINE },
	{ "new", "e:", eval_new, TRACECORE_FEEDBACK_CREATE },
	{ "get", "en", eval_get, TRACECORE_FEEDBACK_LOAD },
	{ "set", "ene", eval_set, TRACECORE_FEEDBACK_STORE },
}, operation = { "", "ee", eval_operator, TRACECORE_FEEDBACK_OPERANDS },
   call = { "", "e*", eval_call, TRACECORE_FEEDBACK_CALL };

struct parser {
	FILE *file, *code;
	char token[MAX_TOKEN + 1]; /* empty at the end; a string keeps its opening quote */
	uint32_t line;
	struct function *function;
	const struct symbol *locals[MAX_LOCALS];
};

static int compare_symbols(const void *a, const void *b)
{
	return strcmp(((const struct symbol *)a)->text, ((const struct symbol *)b)->text);
}

struct symbol *intern(const char *text)
{
	static void *symbols;
	struct symbol **found = tfind(&(struct symbol){ .text = text }, &symbols, compare_symbols);
	struct symbol *symbol;

	if (found)
		return *found;
	symbol = allocate(0, sizeof(*symbol) + strlen(text) + 1);
	symbol->text = memcpy(symbol + 1, text, strlen(text));
	if (!tsearch(symbol, &symbols, compare_symbols))
		fail(0, "out of memory");
	return symbol;
}

bool parse_number(const char *text, uint32_t line, struct value *value)
{
	char *end;

	if (!isdigit((unsigned char)text[*text == '-']))
		return false;
	errno = 0;
	*value = (struct value){ INT, .integer = strtoll(text, &end, 10) };
	if (*end) {
		errno = 0;
		*value = (struct value){ FLOAT, .real = strtod(text, &end) };
	}
	if (*end || errno)
		fail(line, "bad number %s", text);
	return true;
}

static int skip_space(struct parser *p)
{
	bool comment = false;
	int c;

	while ((c = getc(p->file)) != EOF && (comment || c == ';' || isspace(c))) {
		comment = c == ';' || (comment && c != '\n');
		p->line += c == '\n';
	}
	if (ferror(p->file))
		fail(0, "%s", strerror(errno));
	return c;
}

static void advance(struct parser *p)
{
	int c = skip_space(p), first = c;
	size_t size = 0;

	if (p->code)
		fprintf(p->code, "%s\n", p->token);
	while (c != EOF) {
		if (iscntrl(c) && c != '\t')
			fail(p->line, "control character %#x", c);
		if (size == MAX_TOKEN)
			fail(p->line, "a token is longer than %d bytes", MAX_TOKEN);
		p->token[size++] = c;
		if (first == '(' || first == ')')
			break;
		c = getc(p->file);
		if (first == '"' && (c == EOF || c == '\r' || c == '\n'))
			fail(p->line, "unfinished string");
		if (first == '"' && c == '"')
			break;
		if (first != '"' && (isspace(c) || c == '(' || c == ')' || c == ';')) {
			ungetc(c, p->file);
			break;
		}
	}
	p->token[size] = 0;
}

static __attribute__((noreturn)) void unexpected(const struct parser *p, const char *wanted)
{
	fail(p->line, "expected %s, found %s", wanted,
	     *p->token ? p->token : "the end of the file");
}

static bool take(struct parser *p, const char *token)
{
	if (strcmp(p->token, token) != 0)
		return false;
	advance(p);
	return true;
}

static void require(struct parser *p, const char *token)
{
	if (!take(p, token))
		unexpected(p, token);
}

static struct symbol *parse_name(struct parser *p)
{
	struct symbol *name = intern(p->token);

	if (strchr("()\"0123456789", *p->token))
		unexpected(p, "a name");
	advance(p);
	return name;
}

/* Returns the number of locals if @name is none of them. */
static size_t find_local(const struct parser *p, const struct symbol *name)
{
	size_t i = 0;

	while (i < p->function->nr_locals && p->locals[i] != name)
		i++;
	return i;
}

static size_t parse_variable(struct parser *p)
{
	const struct symbol *name = parse_name(p);
	size_t local = find_local(p, name);

	if (local == MAX_LOCALS)
		fail(p->line, "more than %d variables", MAX_LOCALS);
	p->locals[local] = name;
	p->function->nr_locals += local == p->function->nr_locals;
	return local;
}

static struct node *new_node(struct parser *p)
{
	struct node *node = allocate(p->line, sizeof(*node));

	node->eval = eval_constant;
	node->line = p->line;
	node->offset = ftell(p->code);
	node->next = p->function->nodes;
	p->function->nodes = node;
	return node;
}

static struct node *parse_expression(struct parser *p, int depth);

static void parse_form(struct parser *p, struct node *node, const struct form *form, int depth)
{
	struct symbol *fields[MAX_ARGS] = { NULL };
	struct node *args[MAX_ARGS];
	size_t n = 0;

	for (const char *part = form->syntax; *part; part += *part != '*' && *part != ':') {
		if ((*part == '*' || *part == ':') && *p->token == ')')
			break;
		if (*part == 'n') {
			node->name = parse_name(p);
		} else if (*part == 'v') {
			node->local = parse_variable(p);
		} else if (n == MAX_ARGS) {
			fail(p->line, "more than %d expressions in a list", MAX_ARGS);
		} else {
			if (*part == ':')
				fields[n] = parse_name(p);
			for (size_t i = 0; fields[n] && i < n; i++)
				if (fields[i] == fields[n])
					fail(node->line, "field %s is given twice",
					     fields[n]->text);
			args[n++] = parse_expression(p, depth + 1);
		}
	}
	require(p, ")");
	node->eval = form->eval;
	node->kind = form->kind;
	node->nr_args = n;
	node->args = memcpy(allocate(p->line, n * sizeof(*args)), args, n * sizeof(*args));
	if (strchr(form->syntax, ':'))
		node->fields = memcpy(allocate(p->line, n * sizeof(*fields)), fields + 1,
				      (n - 1) * sizeof(*fields));
}

static const struct form *parse_keyword(struct parser *p, struct node *node)
{
	for (size_t i = 0; i < sizeof(forms) / sizeof(*forms); i++)
		if (take(p, forms[i].keyword))
			return &forms[i];
	for (node->op = 0; node->op < NR_OPS; node->op++)
		if (take(p, op_names[node->op]))
			return &operation;
	return &call;
}

static struct node *parse_expression(struct parser *p, int depth)
{
	struct node *node = new_node(p);

	if (depth > MAX_NESTING)
		fail(p->line, "expressions nest more than %d deep", MAX_NESTING);
	if (!*p->token || *p->token == ')')
		unexpected(p, "an expression");

	if (take(p, "(")) {
		parse_form(p, node, parse_keyword(p, node), depth);
	} else if (*p->token == '"') {
		node->constant = (struct value){ STRING, .string = intern(p->token + 1)->text };
		advance(p);
	} else if (parse_number(p->token, p->line, &node->constant)) {
		advance(p);
	} else if (!take(p, "nil")) {
		node->name = parse_name(p);
		node->local = find_local(p, node->name);
		if (node->local < p->function->nr_locals)
			node->eval = eval_local;
		else
			node->constant.type = FUNCTION; /* which may come later in the file */
	}
	return node;
}

static struct function *parse_function(struct parser *p)
{
	struct function *f = allocate(p->line, sizeof(*f));
	struct symbol *name;

	p->function = f;
	f->line = p->line;
	require(p, "(");
	require(p, "fn");
	name = parse_name(p);
	if (name->function)
		fail(f->line, "%s is defined twice", name->text);
	name->function = f;
	f->name = name->text;

	p->code = open_memstream(&f->code, &f->code_size);
	if (!p->code)
		fail(p->line, "out of memory");
	require(p, "(");
	while (!take(p, ")"))
		if (parse_variable(p) != f->nr_params++)
			fail(p->line, "a parameter is given twice");
	f->body = new_node(p);
	parse_form(p, f->body, &forms[0], 0);
	if (fclose(p->code))
		fail(p->line, "out of memory");
	p->code = NULL;
	return f;
}

void parse(FILE *file)
{
	struct parser p = { .file = file, .line = 1 };

	/* Some editors start a file with a byte order mark. */
	if (fscanf(file, "\xef\xbb\xbf") == EOF && ferror(file))
		fail(0, "%s", strerror(errno));
	advance(&p);
	for (struct function **tail = &vm.functions; *p.token; tail = &(*tail)->next)
		*tail = parse_function(&p);

	for (const struct function *f = vm.functions; f; f = f->next) {
		for (struct node *node = f->nodes; node; node = node->next) {
			if (node->constant.type != FUNCTION)
				continue;
			node->constant.function = node->name->function;
			if (!node->constant.function)
				fail(node->line, "unknown name %s", node->name->text);
		}
	}
}
