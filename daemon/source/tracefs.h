/* Finds tracefs and the tracepoints in it. Every call may block. One thread at a time. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

/* How the group of each daemon's own probes begins. No pattern selects those. */
#define TRACEFS_OWN_GROUP "tracepointd_"

struct tracefs;
struct event_format;

/*
 * Opens dir or, if dir is NULL, the usual mount points. If tracefs is not mounted, it makes a mount
 * that only this process can reach and that ends with it. Call it before starting threads.
 */
int tracefs_open(const char *dir, struct tracefs **ret, struct error *err);

/* The same for a NULL-terminated list of paths. may_mount allows the private mount. */
int tracefs_search(const char *const *paths, bool may_mount, struct tracefs **ret,
		   struct error *err);
void tracefs_free(struct tracefs *tracefs);

/*
 * Returns whether lockdown is in confidentiality mode. From then on, the kernel adds no tracepoint
 * to tracefs.
 */
bool tracefs_is_locked_down(void);

/* Returns -ENOENT, and says so, if the kernel has no kprobes. */
int tracefs_check_kprobes(const struct tracefs *tracefs, struct error *err);

/* A copy of tracefs may come from another kernel, to which this one's ids and types do not apply.
 */
bool tracefs_is_live(const struct tracefs *tracefs);

/* Its root directory, for openat(). */
int tracefs_fd(const struct tracefs *tracefs);

/* Where it was found, for messages. */
const char *tracefs_path(const struct tracefs *tracefs);

bool tracefs_is_glob(const char *pattern);

/*
 * Appends the "system:name" of each tracepoint that pattern selects, in name order. A pattern is
 * system:name, system/name, a bare name that only one tracepoint has, or a glob in any of those
 * forms; globs leave out ftrace:*. Returns -ENOENT, with the nearest name, if and only if nothing
 * matches. Finding that name takes milliseconds, which a NULL err saves. Returns -EOPNOTSUPP if the
 * kernel delivers none of the matches to perf.
 */
int tracefs_match(struct tracefs *tracefs, const char *pattern, struct strv *names,
		  struct error *err);

/* Reads the format of "system:name" afresh, since a module's ids change when it is reloaded. */
int tracefs_load(struct tracefs *tracefs, const char *name, struct event_format **ret,
		 struct error *err);

/* Whether "system:name" exists and has the field. */
bool tracefs_has_field(struct tracefs *tracefs, const char *name, const char *field);
