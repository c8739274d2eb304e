#include "base/strv.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int strv_add_n(struct strv *list, const char *text, size_t length)
{
	/* The array doubles whenever count is a power of two, and always ends in NULL. */
	if ((list->count & (list->count - 1)) == 0) {
		char **items = reallocarray(list->items, 2 * list->count + 2, sizeof(*items));
		if (!items)
			return -ENOMEM;
		list->items = items;
	}
	list->items[list->count] = strndup(text, length);
	if (!list->items[list->count])
		return -ENOMEM;
	list->items[++list->count] = NULL;
	return 0;
}

int strv_add(struct strv *list, const char *text)
{
	return strv_add_n(list, text, strlen(text));
}

int strv_add_all(struct strv *list, const struct strv *from)
{
	STRV_EACH(text, from)
		if (strv_add(list, text) < 0)
			return -ENOMEM;
	return 0;
}

bool strv_contains(const struct strv *list, const char *text)
{
	STRV_EACH(item, list)
		if (strcmp(item, text) == 0)
			return true;
	return false;
}

bool strv_equal(const struct strv *a, const struct strv *b)
{
	if (a->count != b->count)
		return false;
	for (size_t i = 0; i < a->count; i++)
		if (strcmp(a->items[i], b->items[i]) != 0)
			return false;
	return true;
}

static int compare(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void strv_sort_unique(struct strv *list)
{
	size_t kept = 1;

	if (list->count < 2)
		return;
	qsort(list->items, list->count, sizeof(*list->items), compare);
	for (size_t i = 1; i < list->count; i++) {
		if (strcmp(list->items[i], list->items[kept - 1]) == 0)
			free(list->items[i]);
		else
			list->items[kept++] = list->items[i];
	}
	list->count = kept;
	list->items[kept] = NULL;
}

void strv_clear(struct strv *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct strv){ 0 };
}
