/* Reads a saved stream from start to end. */
#pragma once

#include "ctl/base/ctl.h"

struct saved {
	const char *path; /* "-" is standard input */
	void (*take)(const struct tpd_record *record, void *userdata);
	tpd_ledger_fn *take_ledger; /* called at the end; may be NULL */
	void *userdata;
	bool prints;       /* take() writes to standard output */
	uint64_t problems; /* found so far: lines that are no records, and saved_complain() */
};

/*
 * Gives every whole record to take(), explains each line that is not one, and shows progress on a
 * terminal. Fails only if the file cannot be read.
 */
int saved_read(struct saved *saved);

/* Counts a problem, and reports it unless there have been too many. */
void saved_complain(struct saved *saved, const char *problem);
