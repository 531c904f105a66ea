// SPDX-License-Identifier: MIT
#include "capture/trigger.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"
#include "runtime/protocol.h"

_Static_assert(TC_TRIGGERS_MAX <= TC_WATCHES_MAX, "a trigger's index is its watch");
_Static_assert(TC_MARK_PATTERNS_SIZE >= 2 * TC_MARK_GLOBS_SIZE, "room for escapes");

static const char *skip_spaces(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static void copy_trimmed(char *to, const char *from, const char *end)
{
	from = skip_spaces(from);
	while (end > from && isspace((unsigned char)end[-1]))
		end--;
	snprintf(to, TC_TRIGGER_TEXT_MAX, "%.*s", end > from ? (int)(end - from) : 0, from);
}

/* Moves past "@word:", but not past a C++ namespace of that name. */
static bool take_prefix(const char **text, const char *word)
{
	const char *colon;

	if (strncasecmp(*text, word, strlen(word)) != 0)
		return false;
	colon = skip_spaces(*text + strlen(word));
	if (colon[0] != ':' || colon[1] == ':')
		return false;
	*text = colon + 1;
	return true;
}

static void take_layer(struct tc_trigger *trigger, const char **text)
{
	trigger->span = take_prefix(text, "span");
	trigger->qualified = trigger->span;
	trigger->layers = TC_LAYER_BIT(TC_LAYER_USER);
	for (int layer = 0; !trigger->qualified && layer < TC_NR_LAYERS; layer++) {
		trigger->qualified = take_prefix(text, tc_layer_name(layer));
		if (trigger->qualified)
			trigger->layers = TC_LAYER_BIT(layer);
	}
}

static int parse_call(struct tc_trigger *trigger, const char *text, struct tc_error *error)
{
	/* The last, because C++ names have their own. */
	const char *sign = strrchr(text, '>');
	char duration[TC_TRIGGER_TEXT_MAX];

	if (!sign || !*skip_spaces(sign + 1))
		return tc_fail(
			error, -EINVAL,
			"'%s' has no duration; write 'NAME>2ms', in quotes so that the shell "
			"leaves the > alone, or 'mark:TEXT'",
			trigger->text);
	take_layer(trigger, &text);
	copy_trimmed(trigger->glob, text, sign);
	if (!*trigger->glob)
		return tc_fail(error, -EINVAL, "'%s' names no function; write 'NAME>2ms'",
			       trigger->text);
	if (trigger->layers == TC_LAYER_BIT(TC_LAYER_IRQ))
		return tc_fail(error, -EINVAL,
			       "interrupts cannot fire triggers; name the handler, as in "
			       "'kernel:FUNCTION>1ms'");
	copy_trimmed(duration, sign + 1 + (sign[1] == '='), strchr(sign, '\0'));
	return tc_duration_parse(duration, &trigger->ns, error);
}

static int parse_mark(const tc_trigger_list *triggers, struct tc_trigger *trigger, const char *text,
		      struct tc_error *error)
{
	char globs[TC_MARK_PATTERNS_SIZE];

	trigger->mark = true;
	copy_trimmed(trigger->glob, text, strchr(text, '\0'));
	if (!*trigger->glob)
		return tc_fail(error, -EINVAL, "'mark:' needs a text; 'mark:*' fires on any mark");
	if (tc_triggers_mark_globs(triggers, false, globs) + strlen(trigger->glob) >=
	    TC_MARK_GLOBS_SIZE - 1)
		return tc_fail(
			error, -E2BIG,
			"the triggers on marks exceed %d bytes together; shorten them with *",
			TC_MARK_GLOBS_SIZE - 1);
	return 0;
}

int tc_triggers_add(tc_trigger_list *triggers, const char *text, struct tc_error *error)
{
	struct tc_trigger trigger = { 0 };
	const char *rest = trigger.text;
	int result;

	if (triggers->count == TC_TRIGGERS_MAX)
		return tc_fail(error, -E2BIG, "there can be %d triggers; join some with a glob",
			       TC_TRIGGERS_MAX);
	if (strlen(text) >= TC_TRIGGER_TEXT_MAX)
		return tc_fail(error, -E2BIG, "a trigger can have %d bytes; shorten it with *",
			       TC_TRIGGER_TEXT_MAX - 1);
	copy_trimmed(trigger.text, text, strchr(text, '\0'));
	result = take_prefix(&rest, "mark") ? parse_mark(triggers, &trigger, rest, error) :
					      parse_call(&trigger, rest, error);
	if (!result && tc_array_push(triggers, trigger))
		return tc_fail_memory(error);
	return result;
}

int tc_triggers_copy(tc_trigger_list *copy, const tc_trigger_list *triggers)
{
	for (size_t i = 0; i < triggers->count; i++) {
		if (tc_array_push(copy, triggers->items[i]))
			return -ENOMEM;
	}
	return 0;
}

bool tc_trigger_matches(const struct tc_trigger *trigger, enum tc_layer layer, const char *name)
{
	const char *glob = trigger->glob, *colon = strchr(glob, ':');

	/* A kernel module's name has chosen which functions are traced. */
	if (layer == TC_LAYER_KERNEL && colon && (colon == glob || colon[-1] != '['))
		glob = colon + 1;
	/* As plain text too, for names such as operator[]. */
	return trigger->layers & TC_LAYER_BIT(layer) &&
	       (!strcmp(glob, name) || !fnmatch(glob, name, 0));
}

int tc_triggers_find(const tc_trigger_list *triggers, enum tc_layer layer, const char *name)
{
	int best = -1;

	for (size_t i = 0; i < triggers->count; i++) {
		if (tc_trigger_matches(&triggers->items[i], layer, name) &&
		    (best < 0 || triggers->items[i].ns < triggers->items[best].ns))
			best = (int)i;
	}
	return best;
}

uint64_t tc_trigger_ticks(const struct tc_trigger *trigger, const struct tc_clock *clock)
{
	return tc_clock_ticks(clock, trigger->ns) ?: 1;
}

const struct tc_trigger *tc_firing_trigger(const struct tc_firing *firing,
					   const tc_trigger_list *triggers)
{
	uint32_t index = firing->mark_index;

	if (firing->kind == TC_FIRING_CALL) {
		const int found = tc_triggers_find(triggers, firing->layer, firing->name);

		return found < 0 ? NULL : &triggers->items[found];
	}
	for (size_t i = 0; firing->kind == TC_FIRING_MARK && i < triggers->count; i++) {
		if (triggers->items[i].mark && !index--)
			return &triggers->items[i];
	}
	return NULL;
}

size_t tc_triggers_mark_globs(const tc_trigger_list *triggers, bool escaped, char *globs)
{
	size_t size = 0;

	for (size_t i = 0; i < triggers->count; i++) {
		if (!triggers->items[i].mark)
			continue;
		for (const char *c = triggers->items[i].glob; *c; c++) {
			if (escaped && (*c == '[' || *c == '\\'))
				globs[size++] = '\\';
			globs[size++] = *c;
		}
		globs[size++] = '\0';
	}
	return size;
}
