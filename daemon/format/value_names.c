#include "format/value_names.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool goes_before(const struct legend *legend, uint64_t value, const struct label *other)
{
	if (legend->kind == LEGEND_FLAGS)
		return value == 0;
	return value < other->value;
}

int legend_add(struct legend *legend, uint64_t value, const char *name, size_t length)
{
	size_t at = legend->count;

	if (at == LEGEND_LABELS_MAX || length > LEGEND_NAME_MAX)
		return 0;
	struct label *labels = reallocarray((void *)legend->labels, at + 1, sizeof(*labels));
	if (!labels)
		return -ENOMEM;
	legend->labels = labels;
	legend->owns_labels = true;

	char *copy = strndup(name, length);
	if (!copy)
		return -ENOMEM;
	for (; at > 0 && goes_before(legend, value, &labels[at - 1]); at--)
		labels[at] = labels[at - 1];
	labels[at] = (struct label){ value, copy, strlen(copy) };
	legend->count++;
	return 0;
}

void legend_clear(struct legend *legend)
{
	if (legend->owns_labels) {
		for (size_t i = 0; i < legend->count; i++)
			free((void *)legend->labels[i].name);
		free((void *)legend->labels);
	}
	*legend = (struct legend){ 0 };
}

const struct label *legend_find(const struct legend *legend, uint64_t value)
{
	size_t low = 0, high = legend->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (legend->labels[middle].value < value)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == legend->count || legend->labels[low].value != value)
		return NULL;
	return &legend->labels[low];
}

bool legend_is_plain(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (text[i] < ' ' || text[i] > '~' || text[i] == '"' || text[i] == '\\')
			return false;
	return true;
}
