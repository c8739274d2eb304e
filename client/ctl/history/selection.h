/* What someone asks of a history. */
#pragma once

#include "ctl/base/time_span.h"

/* Where tracepointd-history.service writes. */
#define HISTORY_SYSTEM_DIR "/var/lib/tracepointd-history"

#define HISTORY_LEFT_OUT "this tracepointctl was built without SQLite, so it has no history"

struct selection {
	const char *directory;
	char **subs; /* names or globs, ending with NULL; none means all */
	struct time_span span;
	/* Only events whose task or whose field `pid` has this number are needed. */
	bool has_pid;
	int64_t pid;
};

/* The directory that --dir names, else $TRACEPOINTD_HISTORY_DIR, else NULL. */
static inline const char *selection_named_directory(const char *option)
{
	const char *variable = getenv("TRACEPOINTD_HISTORY_DIR");

	return option ?: variable && *variable ? variable : NULL;
}
