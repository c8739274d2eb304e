/* Keeps a history within its age and size, and leaves room on its disk. */
#pragma once

#include "ctl/history/database.h"

#define RETENTION_MIN_BYTES (1 << 20)

struct retention {
	uint64_t max_bytes; /* of the file and its log together */
	uint64_t max_age_ns;
};

/* Gives the write-ahead log its share of the size. */
void retention_configure(const struct retention *retention, struct database *db);

/*
 * Each removes a bounded amount in a transaction of its own, and returns whether there is more to
 * remove. After a failure, which stays in db->code, they return false.
 */
bool retention_limit_age(const struct retention *retention, struct database *db);
bool retention_limit_size(const struct retention *retention, struct database *db);

/* Fails if a query that does not end has made the log grow until the disk is nearly full. */
bool retention_check_log(const struct retention *retention, struct database *db);
