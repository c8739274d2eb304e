/* Records on their way to a destination, as lines that name their host and run. */
#pragma once

#include "ctl/base/ctl.h"

#define BATCH_RECORDS_MAX 2048

struct batch_item {
	/* Its strings belong to the batch. `json` has a newline after its `length` bytes. */
	struct tpd_record record;
	size_t own_length; /* of the record before it got its host and run */
	bool delivered;
};

struct batch {
	struct batch_item items[BATCH_RECORDS_MAX];
	size_t count, bytes;
	const char *cursor; /* the input's position after the last item, or NULL */
};

void batch_add(struct batch *batch, const struct tpd_record *record);
bool batch_is_full(const struct batch *batch);
void batch_clear(struct batch *batch);

/*
 * Replaces a record that is too large for its destination with a `lost` record, so that the ledger
 * still adds up. A record without a seq is dropped.
 */
void batch_replace_oversized(struct batch_item *item);

/* Makes a `lost` record start at a later one of its numbers. */
void batch_trim_loss(struct batch_item *item, uint64_t seq);

struct record_id {
	char text[320];
};

/* Names a record, in the same way each time that it is sent. */
struct record_id record_id(const struct tpd_record *record);
