/* Turns one line into a record. */
#pragma once

#include <stdbool.h>

#include "tracepointd.h"

/* Room for the name of a host, run or subscription. */
#define NAME_SIZE 256

struct record {
	struct tpd_record view; /* what the caller sees */
	char host[NAME_SIZE], run[NAME_SIZE], sub[NAME_SIZE];
	bool starts_nothing; /* set by the owner: this reply is known to start no ledger */
};

/*
 * Fills record from view.json and view.length. Returns NULL, or the reason why the line is not a
 * record. A trusted line comes straight from the daemon, so only the first members of an event are
 * read.
 */
const char *record_decode(struct record *record, bool trusted);
