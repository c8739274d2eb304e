/* A growing list of strings that it owns. All zeros is the empty list. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct strv {
	char **items;
	size_t count;
};

/* Each appends a copy, or returns -ENOMEM. */
int strv_add(struct strv *list, const char *text);
int strv_add_n(struct strv *list, const char *text, size_t length);
int strv_add_all(struct strv *list, const struct strv *from);

bool strv_contains(const struct strv *list, const char *text);
bool strv_equal(const struct strv *a, const struct strv *b);

/* Sorts by strcmp() and drops repeats. */
void strv_sort_unique(struct strv *list);

/* Frees the strings and leaves the list empty. Suits CLEANUP(). */
void strv_clear(struct strv *list);

/* Declares `const char *item` and visits each string. */
#define STRV_EACH(item, list)                                                                      \
	for (const char *(item), *const *item##_at = (const char *const *)(list)->items;           \
	     item##_at && ((item) = *item##_at); item##_at++)
