/* What a destination has refused for good, kept until it has been told of the loss. */
#pragma once

#include "ctl/base/ctl.h"

/* Past this many ranges, losses are only counted. */
#define REFUSALS_MAX 1024

/* A `lost` record, or with a count of 0, a `gap`. */
struct refusal {
	char sub[80]; /* "" if it is unknown, or there is none */
	bool has_seq; /* Without it, the count is known but not which records. */
	uint64_t seq, count;
	const char *reason;
	uint64_t time_ns;
};

struct refusals {
	struct refusal list[REFUSALS_MAX + 2];
	size_t count;
};

/* The loss of this record, without its reason and time. */
struct refusal refusal_of(const struct tpd_record *record);

/* Adds a loss, joined with an earlier one where that is possible. */
void refusals_add(struct refusals *refusals, struct refusal refusal);

/* Returns the record that tells of a loss. The caller frees its `json`. */
struct tpd_record refusal_as_record(const struct refusal *refusal, const char *run);
