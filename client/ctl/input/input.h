/* A live stream of records that outlasts outages: from this host's daemon, or from a fleet. */
#pragma once

#include "ctl/input/cursor_file.h"

struct input {
	/* Does not block. TPD_ERROR has been explained, and is final. */
	enum tpd_state (*read)(struct input *input, const struct tpd_record **ret);
	/* After TPD_NEED_DATA, waits for more; it may return early. */
	void (*wait)(struct input *input, uint64_t deadline_ns);
	/* The position after the last record read, or NULL. */
	const char *(*cursor)(struct input *input);
	/* Frees the source. Fails if records are known to be missing. */
	int (*close)(struct input *input);
};

/* subs and flags are those of tpd_connection_subscribe(). */
int input_open_daemon(const struct ctl *ctl, char **subs, const struct cursor_file *cursor,
		      unsigned flags, struct input **ret);

/* Says what is wrong with a record's place in its ledger, in memory that the caller frees. */
char *input_describe_check(const struct tpd_record *record);
