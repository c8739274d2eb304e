/*
 * Puts the records of many rings into time order. They stay in their rings until they are
 * delivered, so nothing is copied or allocated. Does no I/O and reads no clock.
 */
#pragma once

#include <stdbool.h>

#include "perf/ring.h"

/*
 * A ring is almost sorted: an interrupt can write its records between the stamping and the writing
 * of another. Each source sorts at least half this many records ahead.
 */
#define MERGE_WINDOW 32

struct merge_source;

struct merge_ops {
	/* The record is valid during the call. False puts it off, with its whole group. */
	bool (*deliver)(struct merge_source *source, const struct perf_event_header *record);
	/* All that the ring held when it was last read has been delivered. */
	void (*drained)(struct merge_source *source);
	/* A record had an impossible size. The rest of what the ring held was skipped. */
	void (*corrupt)(struct merge_source *source);
};

struct merge_entry {
	uint64_t time_ns, position;
};

/* Sources whose records stay in order among themselves when one of them is put off. */
struct merge_group {
	uint64_t waiting_ns; /* The time of the record that was put off. Its user resets it. */
};

/* Set ops, group, ring and rank, and leave the rest zero. */
struct merge_source {
	const struct merge_ops *ops;
	struct merge_group *group;
	struct ring ring;
	uint64_t rank; /* at equal times, the higher goes first */

	uint64_t head;    /* as last read */
	uint64_t scanned; /* records before this are delivered, or in the window */
	uint64_t scanned_ns;
	unsigned first, count;
	struct merge_entry window[MERGE_WINDOW];
};

/* Reads how far the kernel has written. Returns whether any record waits. */
bool merge_source_refresh(struct merge_source *source);

/* Gives the room of the delivered records back to the kernel. */
void merge_source_release(struct merge_source *source);

struct merge;

struct merge *merge_new(void);
void merge_free(struct merge *merge);

/* Makes room for this many sources, so that merge_add() cannot fail. */
int merge_reserve(struct merge *merge, size_t sources);

/* A round starts with merge_reset(), then adds each source in which a record waits. */
void merge_reset(struct merge *merge);
void merge_add(struct merge *merge, struct merge_source *source);

/*
 * Delivers records stamped at or before limit_ns, oldest first, and takes each off *budget. A group
 * that puts a record off leaves the round. Returns false if the budget ran out first.
 */
bool merge_deliver(struct merge *merge, uint64_t limit_ns, size_t *budget);

/* The time of the oldest record that is left in the round, or UINT64_MAX. */
uint64_t merge_next_ns(const struct merge *merge);
