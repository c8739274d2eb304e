/* Tables of keys, which say how each is parsed and where in a struct it is stored. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define KEY_ITEMS_MAX 4096
#define KEY_WORDS_MAX 16

enum key_type {
	KEY_TEXT,        /* char * */
	KEY_FILTER,      /* char *, which may have quotes of its own */
	KEY_WORD,        /* char *, without spaces */
	KEY_LIST,        /* struct strv, of words */
	KEY_TEXTS,       /* struct strv, of one text for each time that the key is given */
	KEY_YES_NO,      /* bool */
	KEY_COUNT,       /* uint64_t */
	KEY_BYTES,       /* uint64_t */
	KEY_NANOSECONDS, /* uint64_t */
	KEY_CPUS,        /* struct cpuset */
	KEY_FLAGS,       /* unsigned, with bit N for the Nth of `words` */
};

/* A table ends with a key that has no name. */
struct key {
	const char *name;
	enum key_type type;
	bool repeats;
	bool is_code;      /* KEY_TEXTS that cannot hold # or ;, so that a comment may follow. */
	bool keeps_totals; /* A reload that changes it leaves the totals of a summary as they are.
			    */
	size_t offset;
	const char *fallback;
	uint64_t min, max;
	const char *words[KEY_WORDS_MAX];
};

/* Ignores case. Returns NULL, and fills err (which may be NULL), if there is no such key. */
const struct key *key_find(const struct key *table, const char *name, struct error *err);

/* Replaces the value, or adds to it if it is a list. */
int key_set(const struct key *key, void *object, const char *value, struct error *err);

/* Frees the value and restores the default. */
void key_reset(const struct key *key, void *object);

/*
 * Duplicates the key's value in `to`, which is a shallow copy of `from`. On failure the value is
 * left empty.
 */
int key_copy(const struct key *key, void *to, const void *from);

bool key_equal(const struct key *key, const void *a, const void *b);
