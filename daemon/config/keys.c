#include "config/keys.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/cpuset.h"
#include "base/strv.h"
#include "base/suggest.h"
#include "base/text.h"
#include "common/units.h"
#include "config/ini.h"

#define SEPARATORS ", \t\"'"

static void *member(const struct key *key, const void *object)
{
	return (char *)object + key->offset;
}

static bool holds_string(const struct key *key)
{
	return key->type == KEY_TEXT || key->type == KEY_FILTER || key->type == KEY_WORD;
}

static bool holds_strv(const struct key *key)
{
	return key->type == KEY_LIST || key->type == KEY_TEXTS;
}

static size_t plain_size(const struct key *key)
{
	switch (key->type) {
	case KEY_YES_NO:
		return sizeof(bool);
	case KEY_FLAGS:
		return sizeof(unsigned);
	case KEY_CPUS:
		return sizeof(struct cpuset);
	default:
		return sizeof(uint64_t);
	}
}

const struct key *key_find(const struct key *table, const char *name, struct error *err)
{
	struct suggestion near = { .wanted = name };

	for (const struct key *key = table; key->name; key++) {
		if (strcasecmp(name, key->name) == 0)
			return key;
		suggest_offer(&near, key->name);
	}
	error_set(err, EINVAL, "unknown key '%.60s'%s", name, suggest_hint(&near));
	return NULL;
}

/*
 * Removes quotes around the whole value. A filter cannot start with a string, so its outer quotes
 * are removed even if it has more inside.
 */
static void unquote(char *value, bool is_filter)
{
	size_t length = strlen(value);
	char quote = value[0], *out = value;

	if (length < 2 || (quote != '"' && quote != '\'') || value[length - 1] != quote ||
	    (!is_filter && memchr(value + 1, quote, length - 2)))
		return;
	for (const char *p = value + 1; p < value + length - 1; p++)
		if (!(is_filter && p[0] == '\\' && p[1] == quote))
			*out++ = *p;
	*out = '\0';
}

/* The terms of a PMU's event, as in cpu/event=0x3c,umask=0/u, have commas of their own. */
static size_t word_length(const char *text)
{
	size_t length = strcspn(text, SEPARATORS), pmu = strcspn(text, "/:");
	const char *end =
		pmu && pmu < length && text[pmu] == '/' ? strchr(text + pmu + 1, '/') : NULL;

	if (!end)
		return length;
	end += 1 + strspn(end + 1, ":ukhp");
	return strchr(SEPARATORS, *end) ? (size_t)(end - text) : length;
}

static int split(const char *value, struct strv *words, struct error *err)
{
	size_t before = words->count;

	while (*(value += strspn(value, SEPARATORS))) {
		size_t length = word_length(value);

		if (words->count == KEY_ITEMS_MAX)
			return error_set(err, E2BIG, "more than the limit of %d items",
					 KEY_ITEMS_MAX);
		if (strv_add_n(words, value, length) < 0)
			return error_no_memory(err);
		value += length;
	}
	return words->count > before ? 0 : error_set(err, EINVAL, "the list is empty");
}

/* Returns the index of word in key->words, or a negative errno. */
static int find_word(const struct key *key, const char *word, struct error *err)
{
	CLEANUP(text_clear) struct text choices = { 0 };
	struct suggestion near = { .wanted = word };

	for (int i = 0; i < KEY_WORDS_MAX && key->words[i]; i++) {
		if (strcasecmp(word, key->words[i]) == 0)
			return i;
		suggest_offer(&near, key->words[i]);
		text_printf(&choices, "%s%s", i ? ", " : "", key->words[i]);
	}
	return error_set(err, EINVAL, "'%.60s' is not one of %s%s", word, choices.data ?: "",
			 suggest_hint(&near));
}

static int parse_flags(const struct key *key, const char *value, unsigned *flags, struct error *err)
{
	CLEANUP(strv_clear) struct strv words = { 0 };

	int r = split(value, &words, err);
	if (r < 0)
		return r;
	STRV_EACH(word, &words) {
		int bit = find_word(key, word, err);
		if (bit < 0)
			return bit;
		*flags |= 1U << bit;
	}
	return 0;
}

static int parse_yes_no(const char *value, bool *ret, struct error *err)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off",
					     "on", "0",   "1",     "n",    "y" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strcasecmp(value, words[i]) == 0) {
			*ret = i % 2;
			return 0;
		}
	}
	return error_set(err, EINVAL, "'%.60s' is neither yes nor no", value);
}

static int parse_number(const struct key *key, enum units_kind kind, const char *text,
			uint64_t *ret, struct error *err)
{
	static const char *const expected[] = {
		[UNITS_COUNT] = "a whole number such as 1000",
		[UNITS_SIZE] = "a size such as 64K or 4M",
		[UNITS_DURATION] = "a time with its unit, such as 500us, 10ms, 5s, 1m or 2h",
	};
	char low[32], high[32];
	uint64_t value = 0;

	int r = units_parse(kind, text, &value);
	if (r == -EINVAL)
		return error_set(err, r, "'%.60s' is not %s", text, expected[kind]);
	if (r < 0 || value < key->min || value > key->max)
		return error_set(err, EINVAL, "%.60s is outside the limits, %s to %s", text,
				 units_format(kind, key->min, low),
				 units_format(kind, key->max, high));
	*ret = value;
	return 0;
}

static int parse_cpus(const char *value, struct cpuset *cpus, struct error *err)
{
	int r = cpuset_parse(value, cpus);

	if (r == -ERANGE)
		return error_set(err, EINVAL, "CPU numbers end at %d", CPUSET_MAX - 1);
	if (r < 0 || !cpuset_count(cpus))
		return error_set(err, EINVAL, "'%.60s' is not a list of CPUs such as 0-3, 8",
				 value);
	return 0;
}

static int parse_string(const struct key *key, const char *value, char **string, struct error *err)
{
	if (key->type == KEY_WORD && value[strcspn(value, ", \t")])
		return error_set(err, EINVAL, "'%.60s' is more than one name", value);
	free(*string);
	*string = strdup(value);
	return *string ? 0 : error_no_memory(err);
}

static int parse(const struct key *key, void *storage, const char *value, struct error *err)
{
	switch (key->type) {
	case KEY_LIST:
		return split(value, storage, err);
	case KEY_TEXTS:
		if (((struct strv *)storage)->count == key->max)
			return error_set(err, E2BIG, "given more than the limit of %d times",
					 (int)key->max);
		return strv_add(storage, value) < 0 ? error_no_memory(err) : 0;
	case KEY_YES_NO:
		return parse_yes_no(value, storage, err);
	case KEY_COUNT:
		return parse_number(key, UNITS_COUNT, value, storage, err);
	case KEY_BYTES:
		return parse_number(key, UNITS_SIZE, value, storage, err);
	case KEY_NANOSECONDS:
		return parse_number(key, UNITS_DURATION, value, storage, err);
	case KEY_CPUS:
		return parse_cpus(value, storage, err);
	case KEY_FLAGS:
		return parse_flags(key, value, storage, err);
	default:
		return parse_string(key, value, storage, err);
	}
}

/* Returns whether any character, # and ; included, can be part of the value. */
static bool is_free_text(const struct key *key)
{
	return key->type == KEY_FILTER || (key->type == KEY_TEXTS && !key->is_code) ||
	       key->type == KEY_TEXT;
}

int key_set(const struct key *key, void *object, const char *value, struct error *err)
{
	CLEANUP(freep) char *copy = strdup(value);

	if (!copy)
		return error_no_memory(err);
	/* Any text can be part of a regular expression, but a path is unlikely to have " # ". */
	if ((key->type != KEY_TEXTS || key->is_code) &&
	    (key->type != KEY_TEXT || strstr(copy, "# ") || strstr(copy, "; ")))
		ini_cut_comment(copy);
	unquote(copy, key->type == KEY_FILTER);
	if (!*copy)
		return error_set(err, EINVAL, "%s has no value; give one, or remove the key",
				 key->name);
	if (!is_free_text(key))
		ini_replace_no_break_spaces(copy);
	if (!is_free_text(key) && strpbrk(copy, "#;"))
		return error_set(err, EINVAL,
				 "%s: '#' and ';' cannot be part of a value; a comment starts "
				 "after a space, and a list takes commas",
				 key->name);

	int r = parse(key, member(key, object), copy, err);
	return r < 0 ? error_prefix(err, r, "%s: ", key->name) : 0;
}

void key_reset(const struct key *key, void *object)
{
	void *storage = member(key, object);

	if (holds_string(key))
		free(TAKE(*(char **)storage));
	else if (holds_strv(key))
		strv_clear(storage);
	else
		memset(storage, 0, plain_size(key));
	if (key->fallback)
		parse(key, storage, key->fallback, NULL);
}

int key_copy(const struct key *key, void *to, const void *from)
{
	void *storage = member(key, to);

	if (holds_strv(key)) {
		*(struct strv *)storage = (struct strv){ 0 };
		return strv_add_all(storage, member(key, from));
	}
	if (holds_string(key) && *(char **)storage) {
		*(char **)storage = strdup(*(char **)storage);
		return *(char **)storage ? 0 : -ENOMEM;
	}
	return 0;
}

bool key_equal(const struct key *key, const void *a, const void *b)
{
	a = member(key, a);
	b = member(key, b);
	if (holds_string(key))
		return strcmp(*(char *const *)a ?: "", *(char *const *)b ?: "") == 0;
	return holds_strv(key) ? strv_equal(a, b) : memcmp(a, b, plain_size(key)) == 0;
}
