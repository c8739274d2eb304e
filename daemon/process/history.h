/*
 * A value that changes over time. Side-band records are applied ahead of samples, so a value that
 * has been replaced is kept until the samples of its time have been handled. Does no I/O.
 */
#pragma once

#include "base/list.h"
#include "base/ref.h"

/* Past any limit, older values are unknown. */
#define HISTORY_MAX 65536
#define HISTORY_MAX_BYTES (16 * MIB)
#define HISTORY_DEPTH_MAX 256
#define HISTORY_SPARE_MAX 256

/* The current version is embedded in its owner. All zeros has been unknown since the boot. */
struct version {
	void *value; /* It starts with a struct ref, and is NULL while it is unknown. */
	uint64_t since_ns;
	struct old_version *earlier;
	uint64_t retry_ns; /* /proc has been asked, and is asked again only for a later sample. */
	bool is_awaited;   /* /proc is being read for it. */
	bool is_partial;   /* /proc may have more of the value. */
	bool is_inherited; /* It is what the parent had at the fork. */
};

/* All the replaced versions of one table, oldest first. */
struct history {
	struct list versions;
	size_t count, bytes, spare_count;
	void *spare[HISTORY_SPARE_MAX]; /* Freed versions, which are still in the CPU's cache. */
};

/*
 * The current version ends at until_ns, and an unknown one starts at since_ns. Returns false, and
 * changes nothing, if the current one starts later than that.
 */
bool history_change(struct history *history, struct version *current, uint64_t until_ns,
		    uint64_t since_ns);

/* Frees the versions that ended before oldest_ns. */
void history_trim(struct history *history, uint64_t oldest_ns);

/* Frees the value and all the earlier versions. */
void history_clear(struct history *history, struct version *current);

struct version *history_find_earlier(const struct version *current, uint64_t time_ns);

/* The version that held at that time, or NULL. */
static inline struct version *history_at(struct version *current, uint64_t time_ns)
{
	return LIKELY(current->since_ns <= time_ns) ? current
						    : history_find_earlier(current, time_ns);
}

static inline void *history_value_at(struct version *current, uint64_t time_ns)
{
	const struct version *version = history_at(current, time_ns);

	return version ? version->value : NULL;
}
