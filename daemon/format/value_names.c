#include "format/value_names.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool goes_before(const struct value_names *names, uint64_t value, const struct label *other)
{
	if (names->kind == NAMES_FLAGS)
		return value == 0;
	return value < other->value;
}

int value_names_add(struct value_names *names, uint64_t value, const char *name, size_t length)
{
	size_t at = names->count;

	if (at == VALUE_NAMES_LABELS_MAX || length > VALUE_NAMES_NAME_MAX)
		return 0;
	struct label *labels = reallocarray((void *)names->labels, at + 1, sizeof(*labels));
	if (!labels)
		return -ENOMEM;
	names->labels = labels;
	names->owns_labels = true;

	char *copy = strndup(name, length);
	if (!copy)
		return -ENOMEM;
	for (; at > 0 && goes_before(names, value, &labels[at - 1]); at--)
		labels[at] = labels[at - 1];
	labels[at] = (struct label){ value, copy, strlen(copy) };
	names->count++;
	return 0;
}

int value_names_copy(struct value_names *names, const struct value_names *from)
{
	int r = 0;

	*names = *from;
	if (!from->owns_labels)
		return 0;
	names->labels = NULL;
	names->count = 0;
	for (const struct label *at = from->labels; at < from->labels + from->count && !r; at++)
		r = value_names_add(names, at->value, at->name, at->length);
	return r;
}

void value_names_clear(struct value_names *names)
{
	if (names->owns_labels) {
		for (size_t i = 0; i < names->count; i++)
			free((void *)names->labels[i].name);
		free((void *)names->labels);
	}
	*names = (struct value_names){ 0 };
}

const struct label *value_names_find(const struct value_names *names, uint64_t value)
{
	size_t low = 0, high = names->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (names->labels[middle].value < value)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == names->count || names->labels[low].value != value)
		return NULL;
	return &names->labels[low];
}

bool value_names_is_plain(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (text[i] < ' ' || text[i] > '~' || text[i] == '"' || text[i] == '\\')
			return false;
	return true;
}
