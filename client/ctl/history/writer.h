/* Turns records into rows, within one transaction. It keeps nothing from one to the next. */
#pragma once

#include "ctl/base/value.h"
#include "ctl/history/database.h"

struct stream;

struct writer {
	struct database *db;
	int64_t last_id;
	int64_t run_id, from_ns,
		until_ns;       /* the newest row of `runs`; run_id is 0 if there is none */
	struct stream *streams; /* those that this transaction has used, by name */
};

/* Starts a transaction. The stream was complete up to complete_ns, if that is not 0. */
void writer_begin(struct writer *writer, struct database *db, uint64_t complete_ns);

/* Whether the newest run in the file is this one. */
bool writer_has_run(struct writer *writer, const char *run);

/* Starts a run, which began to record at from_ns. */
void writer_add_run(struct writer *writer, const char *run, const char *hello, uint64_t from_ns);

/*
 * Takes a hello's subscriptions as those that are stored from now on. One that is new, and starts
 * at its first record, has been open since opened_ns.
 */
void writer_set_subscriptions(struct writer *writer, json_object *subscriptions,
			      uint64_t opened_ns);

/* Stores a record of the newest run, unless it is there already. field_pid is the number that `pid`
 * stands for in a filter on it, or NULL. */
void writer_add(struct writer *writer, const struct tpd_record *record, const int64_t *field_pid);

/* Commits the rows together with the cursor, which may be NULL to keep the old one. */
bool writer_commit(struct writer *writer, const char *cursor);
