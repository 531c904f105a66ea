// SPDX-License-Identifier: MIT
#include "analysis/rule.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/distribution.h"
#include "base/array.h"
#include "base/text.h"
#include "base/units.h"

#define FIGURES "count, min, max, mean, total, self, or a percentile such as p99"

struct parser {
	const char *text;
	const char *at; /* after a failure, the fault */
	struct tc_rule *rule;
	struct tc_error *error;
};

#define expected(parser, ...) tc_fail((parser)->error, -EINVAL, "expected " __VA_ARGS__)

/* Text that was pasted from a page may hold no-break spaces. */
static const char *skip_space(const char *at)
{
	while (isspace((unsigned char)*at) || !strncmp(at, "\u00a0", 2))
		at += isspace((unsigned char)*at) ? 1 : 2;
	return at;
}

/* Where the text from @start to @end would end without its trailing space. */
static const char *trim(const char *start, const char *end)
{
	const char *last = start;

	for (const char *at = skip_space(start); at < end; at = skip_space(last))
		last = at + 1;
	return last;
}

bool tc_rule_is_blank(const char *text)
{
	text = skip_space(text);
	return !*text || *text == '#';
}

static int parse_percentile(struct parser *parser, const char *digits)
{
	uint64_t value = 0, scale = TC_PERCENT;

	for (; isdigit((unsigned char)*digits) && value <= 100ull * TC_PERCENT; digits++)
		value = value * 10 + (uint64_t)(*digits - '0') * TC_PERCENT;
	if (*digits == '.')
		for (digits++; isdigit((unsigned char)*digits) && (scale /= 10); digits++)
			value += (uint64_t)(*digits - '0') * scale;
	if (*digits || value > 100ull * TC_PERCENT)
		return expected(
			parser,
			"a percentile from p0 to p100, such as p99.9, with at most 7 decimals");
	parser->rule->figure = TC_FIGURE_PERCENTILE;
	parser->rule->percentile = (uint32_t)value;
	return 0;
}

static int look_up_figure(struct parser *parser, const char *word)
{
	static const char *const names[] = {
		[TC_FIGURE_COUNT] = "count", [TC_FIGURE_MIN] = "min",	  [TC_FIGURE_MAX] = "max",
		[TC_FIGURE_MEAN] = "mean",   [TC_FIGURE_TOTAL] = "total", [TC_FIGURE_SELF] = "self",
	};
	struct tc_nearest nearest = { .typed = word };

	if (word[0] == 'p' && isdigit((unsigned char)word[1]))
		return parse_percentile(parser, word + 1);
	for (size_t i = 0; i < TC_ARRAY_SIZE(names); i++) {
		if (!strcmp(word, names[i])) {
			parser->rule->figure = (enum tc_figure)i;
			return 0;
		}
		tc_nearest_offer(&nearest, names[i]);
	}
	if (*word && nearest.best)
		return tc_fail(parser->error, -EINVAL, "'%s' is not a figure; did you mean '%s'?",
			       word, nearest.best);
	return expected(parser, FIGURES);
}

static int parse_figure(struct parser *parser)
{
	char word[32] = "";
	size_t length = 0;
	int ret;

	parser->at = skip_space(parser->at);
	for (const char *at = parser->at;
	     (isalnum((unsigned char)*at) || *at == '.') && length < sizeof(word) - 1; at++)
		word[length++] = (char)tolower((unsigned char)*at);
	ret = look_up_figure(parser, word);
	if (ret)
		return ret;
	parser->at = skip_space(parser->at + length);
	if (*parser->at != '(')
		return expected(parser, "'(' and a name, as in %s(handle)", word);
	parser->at++;
	return 0;
}

static bool is_in(const char *at)
{
	return !strncasecmp(at, "in", 2) && (skip_space(at + 2) != at + 2 || strchr(")\"'", at[2]));
}

/* A bare name runs to the word "in" or the rule's ')', outside any parentheses of its own. */
static const char *end_of_bare_name(const char *at)
{
	for (size_t depth = 0; *at; at++) {
		const char *word = skip_space(at);

		if (!depth && (*word == ')' || (word != at && is_in(word))))
			break;
		if (!*word)
			break;
		at = word;
		depth += *at == '(';
		depth -= *at == ')';
	}
	return at;
}

/* A backslash stays in the pattern, where it makes the next character literal. */
static const char *closing_quote(const char *open)
{
	const char *at = open + 1;

	while (*at && *at != *open)
		at += at[0] == '\\' && at[1] ? 2 : 1;
	return *at ? at : NULL;
}

static int parse_name(struct parser *parser, struct tc_rule_name *name)
{
	const char *start = parser->at = skip_space(parser->at);
	const bool quoted = *start == '"' || *start == '\'';
	const char *end = quoted ? closing_quote(start) : end_of_bare_name(start);

	if (!end)
		return tc_fail(parser->error, -EINVAL, "this quote is never closed");
	start += quoted;
	if (start == end)
		return expected(parser, "a function's name, or a glob");
	/* In "max(f < 2ms", the name is not what is wrong. */
	if (!quoted && *skip_space(end) != ')' && !is_in(skip_space(end))) {
		parser->at = start + strcspn(start, " \t<>=!");
		return expected(parser, "')'");
	}
	name->offset = (size_t)(start - parser->text);
	name->pattern = strndup(start, (size_t)(end - start));
	parser->at = skip_space(end + quoted);
	return name->pattern ? 0 : tc_fail_memory(parser->error);
}

static int parse_names(struct parser *parser)
{
	int ret = parse_name(parser, &parser->rule->subject);

	if (!ret && is_in(parser->at)) {
		parser->at += 2;
		ret = parse_name(parser, &parser->rule->scope);
	}
	if (ret)
		return ret;
	if (*parser->at != ')')
		return expected(parser, "')'");
	parser->at++;
	return 0;
}

static int parse_operator(struct parser *parser)
{
	static const struct {
		const char *text;
		unsigned int allowed;
	} operators[] = {
		{ "<=", TC_BELOW | TC_EQUAL },	   { "<", TC_BELOW },
		{ ">=", TC_ABOVE | TC_EQUAL },	   { ">", TC_ABOVE },
		{ "\u2264", TC_BELOW | TC_EQUAL }, { "==", TC_EQUAL },
		{ "\u2265", TC_ABOVE | TC_EQUAL }, { "=", TC_EQUAL },
		{ "!=", TC_BELOW | TC_ABOVE },
	};

	parser->at = skip_space(parser->at);
	for (size_t i = 0; i < TC_ARRAY_SIZE(operators); i++) {
		const size_t length = strlen(operators[i].text);

		if (!strncmp(parser->at, operators[i].text, length) &&
		    strspn(parser->at + length, "<>=") == 0) {
			parser->rule->allowed = operators[i].allowed;
			parser->at += length;
			return 0;
		}
	}
	return expected(parser, "<, <=, ==, !=, >= or >, and a limit");
}

static int parse_limit(struct parser *parser)
{
	const bool counts = parser->rule->figure == TC_FIGURE_COUNT;
	const char *start = parser->at = skip_space(parser->at);
	const char *end = trim(start, strchrnul(start, '#'));
	char limit[TC_RULE_SIZE_MAX + 1];
	size_t length = 0;
	int ret;

	if (start == end)
		return expected(parser, "a limit, such as %s", counts ? "0" : "2ms");
	for (const char *at = start; at < end;) {
		const char *word = skip_space(at);

		limit[length++] = (char)(word == at ? *at : ' ');
		at = word == at ? at + 1 : word;
	}
	limit[length] = '\0';
	ret = counts ? tc_count_parse(limit, INT64_MAX, &parser->rule->limit, parser->error) :
		       tc_duration_parse(limit, &parser->rule->limit, parser->error);
	if (ret)
		return -EINVAL;
	if (parser->rule->limit > INT64_MAX)
		return expected(parser, "a limit below 292 years");
	parser->at = end;
	return 0;
}

int tc_rule_parse(struct tc_rule *rule, const char *text, size_t *fault, struct tc_error *error)
{
	struct parser parser = { .text = text, .at = text, .rule = rule, .error = error };
	const char *start = skip_space(text);
	int ret;

	*rule = (struct tc_rule){ 0 };
	if (strlen(text) > TC_RULE_SIZE_MAX)
		ret = tc_fail(error, -EINVAL, "the rule is over the limit of %u bytes; use a glob",
			      TC_RULE_SIZE_MAX);
	else
		ret = parse_figure(&parser)	      ?:
			      parse_names(&parser)    ?:
			      parse_operator(&parser) ?:
							parse_limit(&parser);
	if (!ret) {
		rule->text = strndup(start, (size_t)(parser.at - start));
		ret = rule->text ? 0 : tc_fail_memory(error);
	}
	*fault = (size_t)(parser.at - text);
	if (ret)
		tc_rule_release(rule);
	return ret;
}

void tc_rule_release(struct tc_rule *rule)
{
	free(rule->text);
	free(rule->subject.pattern);
	free(rule->scope.pattern);
	*rule = (struct tc_rule){ 0 };
}
