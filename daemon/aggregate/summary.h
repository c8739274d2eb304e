/* Counts a subscription's hits by `by`, `sum` and `histogram`, for each interval and in total. */
#pragma once

#include "aggregate/having.h"
#include "aggregate/key_expr.h"

struct summary {
	const struct spec *spec;
	const struct source_list *sources;
	struct key_expr keys[SPEC_KEY_NAMES_MAX], sum, histogram;
	struct having *having; /* or NULL */
	struct group_table interval, totals;
	struct text key;
	bool sum_has_negative; /* So its total can fall. */
	/* Its encoder sets these. It labels a new group from the group's first hit, or gives NULL.
	 */
	const struct text *(*make_label)(void *userdata, const struct hit *hit);
	void *userdata;
};

/* It borrows spec and sources. */
int summary_new(const struct spec *spec, const struct source_list *sources, struct summary **ret,
		struct error *err);
void summary_free(struct summary *summary);

/* The CONTEXT_* that its keys take. */
unsigned summary_context(const struct summary *summary);

bool summary_reads_fields(const struct summary *summary);

/* The interval's group for the hit, which is made if it is new; or NULL, for the null group. */
struct group *summary_find_group(struct summary *summary, const struct hit *hit);

/* Returns -EBADMSG, and counts nothing, for a hit that cannot be decoded. */
int summary_add(struct summary *summary, const struct hit *hit);
void summary_count(struct summary *summary, int cpu, uint64_t count);
void summary_lose(struct summary *summary, uint64_t count);

/* Takes over the totals of an earlier summary, if a count still means the same. */
void summary_inherit(struct summary *summary, struct summary *from);
