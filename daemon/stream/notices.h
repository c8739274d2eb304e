/*
 * The reload and mark records that some reader has yet to get. They are formatted for each reader,
 * since readers may see different subscriptions.
 */
#pragma once

#include "stream/channel.h"

#define NOTICES_MAX 1024
#define NOTICES_MAX_BYTES (4 * MIB)

/* What a reload did to one subscription. */
struct sub_change {
	char name[SPEC_NAME_MAX + 1];
	bool existed, exists;
	struct acl before, after;
};

enum notice_kind {
	NOTICE_MARK,
	NOTICE_RELOAD,
	NOTICE_FAILED_RELOAD,
};

struct notice {
	enum notice_kind kind;
	uint64_t order, time_ns;
	char *text; /* of a mark, or why a reload failed */
	uid_t uid;
	size_t count;
	struct sub_change changes[];
};

/* All zeros is an empty one. */
struct notices {
	struct notice *kept[NOTICES_MAX];
	uint64_t first_index, next_index;
	size_t bytes;
};

/* Returns NULL without memory. text may be NULL. There is room for `capacity` changes. */
struct notice *notice_new(enum notice_kind kind, const char *text, size_t capacity);

/* Gives the seq at which a reader's ledger for a name starts, if the reader follows that name. */
typedef bool notice_seq_fn(void *userdata, const char *name, uint64_t *ret);

/* Appends the members of the record, apart from "type". It leaves out what creds may not see. */
void notice_put_members(const struct notice *notice, const struct peer_creds *creds,
			struct wallclock *clock, notice_seq_fn *seq_of, void *userdata,
			struct text *out);

/*
 * Takes ownership of notice. It drops the notices before wanted_index, and then the oldest that
 * exceed the limits.
 */
void notices_add(struct notices *notices, struct notice *notice, uint64_t wanted_index);
void notices_clear(struct notices *notices);

static inline const struct notice *notices_at(const struct notices *notices, uint64_t index)
{
	return notices->kept[index % NOTICES_MAX];
}
