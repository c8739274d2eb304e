/* A live stream of records that outlasts outages: from this host's daemon, or from a fleet. */
#pragma once

#include "ctl/input/cursor_file.h"

struct source {
	/* Does not block. TPD_ERROR has been explained, and is final. */
	enum tpd_state (*read)(struct source *source, const struct tpd_record **ret);
	/* After TPD_NEED_DATA, waits for more; it may return early. */
	void (*wait)(struct source *source, uint64_t deadline_ns);
	/* The position after the last record read, or NULL. */
	const char *(*cursor)(struct source *source);
	/* Frees the source. Fails if records are known to be missing. */
	int (*close)(struct source *source);
};

/* subs and flags are those of tpd_connection_subscribe(). */
int source_open_daemon(const struct ctl *ctl, char **subs, const struct cursor_file *cursor,
		       unsigned flags, struct source **ret);

/* Says what is wrong with a record's place in its ledger, in memory that the caller frees. */
char *source_describe_check(const struct tpd_record *record);
