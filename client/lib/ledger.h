/*
 * Keeps an account for each subscription of each run of a daemon. All zeros is the empty ledger.
 *
 * A stream that came through a broker can repeat records or deliver them behind their successors,
 * so an account is a set of numbers: one range, less its holes.
 */
#pragma once

#include "record.h"

/* Past this many runs and accounts, the run that has been silent longest is forgotten. */
#define LEDGER_ENTRIES_MAX 131072

struct ledger {
	struct run *runs;      /* by id */
	struct run *by_use;    /* least recently used first */
	struct run *hello_run; /* the run of the last hello, assumed for records that name none */
	size_t entries;
};

/* Counts a record, and fills in its check, host and run. Gives -ENOMEM, or -E2BIG at the limit. */
int ledger_add_record(struct ledger *ledger, struct record *record);

/* Starts an account at seq, as a hello from that run would. */
int ledger_start(struct ledger *ledger, const char *run_id, const char *sub, uint64_t seq);

/* Visits the accounts of one run, or of all if run_id is NULL. */
void ledger_visit(const struct ledger *ledger, const char *run_id, tpd_ledger_fn *visit,
		  void *userdata);

void ledger_clear(struct ledger *ledger);
