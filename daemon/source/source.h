/*
 * An event source is what a name in `event` stands for: the attributes to open it with, its fields,
 * and what it can do. Each kind of source has a file of its own and a row in source.c. Outside this
 * folder, nothing knows the kinds. Every call may block, and is for one thread at a time.
 */
#pragma once

#include <linux/perf_event.h>

#include "config/spec.h"
#include "format/event_format.h"
#include "perf/sample.h"
#include "source/tracefs.h"

enum source_trait {
	SOURCE_CAN_FILTER = 1 << 0, /* The kernel takes a filter for it. */
	SOURCE_CAN_COUNT = 1 << 1,  /* Its counter is the number of hits, with no ring needed. */
	SOURCE_CAN_OPEN_TWICE = 1 << 2, /* A second event sees the same hits, at little cost. */
	SOURCE_IS_WEIGHTED = 1 << 3,    /* A hit adds more than one to its counter. */
	SOURCE_IS_EXEC = 1 << 4,        /* It fires once for each exec. */
	SOURCE_IS_EXIT = 1 << 5,        /* It fires once for each exit. */
	SOURCE_HAS_LOCAL_PIDS = 1 << 6, /* Its fields count pids in the caller's pid namespace. */
	SOURCE_IS_SCHEDULER = 1 << 7,   /* Its fields name the task that is woken or switched to. */
	/* The interrupt that sends the daemon a signal never hits it: see perf/wakeup_signal.h. */
	SOURCE_CAN_SIGNAL = 1 << 8,
	SOURCE_IS_SIGNAL = 1 << 9, /* It fires for each signal that is sent. */
	SOURCE_IS_CALL = 1 << 10, /* Only a live task's own code hits it, and never an interrupt. */
	SOURCE_HAS_TARGET = 1 << 11, /* The events of the task that it is about get each hit too. */
	SOURCE_IS_COUNTED = 1 << 12, /* It is read at each interval, and gives no samples. */
	SOURCE_TAKES_SLOT = 1 << 13, /* While it is open, it holds one of a CPU's few slots. */
};

/* Where sources are looked up. */
struct source_catalog {
	struct tracefs *tracefs;
	struct dynamic_events *dynamic_events; /* NULL if sources are only described */
	int inotify_fd; /* or -1. An event of a watch in it has each `stamp` asked for at once. */
	/* The config is for another host. tracefs then has only format files, or is NULL. */
	bool is_offline;
	bool has_global_pids; /* The daemon is in the first pid namespace. */
};

/* What a source is looked up for. */
struct source_request {
	struct source_catalog *catalog;
	const struct spec *spec;  /* NULL only to list or describe, which never defines a probe */
	const struct strv *fetch; /* For `acquire`. Each text may hold several items. Or NULL. */
	bool is_end;              /* It is named by `until`. */
	size_t source_count;      /* how many sources the subscription has, at most */
	/* For a kind with `stamp`: the root directory, in which its paths are resolved. */
	int root_fd;
	/* For `acquire`: the source of that name in the version that is being replaced, or NULL. */
	const struct event_source *before;
};

#define SOURCE_EXTRAS_MAX 2

/* A further perf event on a source's probe, with a filter and a `rewrite` of its own. */
struct source_extra {
	char *filter;
	bool (*rewrite)(const struct event_source *source, struct sample *sample);
	/* It sees the hits of all tasks, whatever the scope, and none of them is published. */
	bool is_observer;
};

struct event_source {
	const struct source_kind *kind;
	struct event_format *format; /* Its name and its fields, of which there may be none. */
	struct perf_event_attr attr; /* with its type, config, period and own parts of a sample */
	unsigned traits;
	const struct counter *counter; /* See counter.h. It is NULL for other kinds. */

	/* dynamic_event_acquire() sets these for a probe. */
	struct dynamic_event *probe;
	uint32_t stack_pointer_offset; /* in the raw data, where it takes 8 bytes */
	bool cannot_miss;              /* whatever the kernel counts as its misses */
	struct fetch_plan *plan;       /* probe_acquire() sets it. */

	/* A kind's `acquire` may set any of these. */
	void *state;
	void (*free_state)(void *state);
	/* A hash of what it watches, for a source whose attributes and filters do not tell that. */
	uint64_t target;
	/* Takes the place of filter_compile(). It may leave *ret NULL, for no kernel filter. */
	int (*compile_filter)(struct event_source *source, const char *text, char **ret,
			      struct error *err);
	/*
	 * Runs on the loop, before anything reads a sample, and may see one twice. It can point
	 * sample->raw at data of its own, laid out as `format` says, which holds until the next
	 * call and leaves the common fields and the stack pointer in place. If it returns false the
	 * hit is passed over, like one that a filter rejects; such a source lacks SOURCE_CAN_COUNT.
	 */
	bool (*rewrite)(const struct event_source *source, struct sample *sample);
	/* Whether its file has been written in place, so that the probe must be closed at once. */
	bool (*is_overwritten)(const struct event_source *source);

	/* What the kernel tests if the user gives no filter. compile_filter has to include it. */
	char *kernel_filter;
	struct source_extra extras[SOURCE_EXTRAS_MAX];
	size_t extra_count;
	/* Runs on the loop, when hits may have been missed. */
	void (*distrust)(const struct event_source *source);
	/* Runs on the loop, when it takes over the running events of a source of the same name. */
	void (*inherit)(const struct event_source *source, const struct event_source *from);
	/* Runs on the worker when it has been enabled and, if it has a probe, about once a second.
	 */
	void (*upkeep)(const struct event_source *source);
};

struct source_kind {
	/* Whether a name or a glob is of this kind. The last kind has none, and takes the rest. */
	bool (*claims)(const char *pattern);
	/* Refuses the keys that do not suit it, with a located error. */
	int (*check)(const struct spec *spec, struct error *err);
	/* These do the work of the functions of the same names below. */
	int (*match)(const struct source_request *request, const char *pattern, struct strv *names,
		     struct error *err);
	int (*acquire)(const struct source_request *request, const char *name,
		       struct event_source *source, struct error *err);
	/* Returns -ENOENT for a source that has no return. It is NULL if none of them has. */
	int (*name_return)(const char *name, struct strv *names, struct error *err);
	/*
	 * Only for a kind whose names are files: a number that changes whenever the file that
	 * pattern names comes, goes or is replaced. It is asked for every second, so it is cheap.
	 */
	uint64_t (*stamp)(const struct source_request *request, const char *pattern);
	/* Without it, `match` and `acquire` are never called for an offline catalog. */
	bool (*works_offline)(const struct source_request *request);
};

extern const struct source_kind source_counter, source_cpu_clock, source_kprobe, source_tracepoint,
	source_uprobe, source_tcp, source_watch;

/* The attributes of a tracepoint or a probe of that format. spec may be NULL, for every hit. */
static inline struct perf_event_attr source_tracepoint_attr(const struct event_format *format,
							    const struct spec *spec)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_TRACEPOINT,
		.config = format->id,
		.sample_period = spec && spec->sample_every ? spec->sample_every : 1,
		.sample_type = PERF_SAMPLE_RAW,
	};
}

/* Checks a spec's keys against the kinds of its events. It needs no kernel. */
int source_check_spec(const struct spec *spec, struct error *err);

/* The kinds' check for a tracepoint or a probe, which fires on each hit and has no frequency. */
int source_check_hit_keys(const struct spec *spec, struct error *err);

/* Whether looking pattern up reads a file that it names, and so needs a request's root_fd. */
bool source_names_file(const char *pattern);

/* Whether pattern can be looked up without its host. If not, --offline reports it as unchecked. */
bool source_works_offline(const struct source_request *request, const char *pattern);

/* See `stamp` above. It is 0 for a pattern that names no file. */
uint64_t source_stamp(const struct source_request *request, const char *pattern);

/*
 * Appends the full name of each source that pattern selects. Returns -ENOENT if and only if there
 * is none. Finding a hint for that takes milliseconds, which a NULL err saves.
 */
int source_match(const struct source_request *request, const char *pattern, struct strv *names,
		 struct error *err);

/* Appends the full name of the source that fires when that of `name` returns. */
int source_name_return(const char *name, struct strv *names, struct error *err);

/*
 * Makes the source of a full name ready to be opened. source_release() follows, whatever the
 * result. -ENXIO means that the kernel cannot probe this one, so that a glob goes on without it.
 */
int source_acquire(const struct source_request *request, const char *name, struct event_source *ret,
		   struct error *err);

/* Compiles a filter to the kernel's syntax. The caller frees *ret, which may be NULL. */
int source_compile_filter(struct event_source *source, const char *text, char **ret,
			  struct error *err);

/*
 * Lookups keep types and functions, which take megabytes, until source_forget().
 * Any thread may ask whether they do.
 */
bool source_has_cache(void);
void source_forget(void);
uint64_t source_last_lookup_ns(void);

/* It follows each lookup, and returns r. */
int source_note_lookup(int r);

/* Any thread, after the evlists that use the source have been freed. It takes all zeros. */
void source_release(struct event_source *source);
