/*
 * The kprobes and tracepoints of a side-band evlist that tell what no side-band record does. Which
 * of them a kernel has differs, so each attribute has several ways to be followed.
 */
#pragma once

#include "perf/evlist_config.h"
#include "process/tracker.h"
#include "source/own_probe.h"

#define TRACKER_EVENTS_MAX 32
#define WAY_EVENTS_MAX 6

struct tracker_event {
	const struct event_spec *spec;
	struct event_source source;
};

typedef void tracker_event_fn(struct tracker *tracker, const struct tracker_event *event,
			      const struct sample *sample);

struct event_spec {
	tracker_event_fn *handle;
	const char *tracepoint; /* or else it is a kprobe */
	const char *filter;     /* in the kernel's syntax */
	struct own_probe probe;
	bool wakes; /* Each hit starts a pass. */
};

/* Events that are opened together. It counts as there if the kernel has any one of them. */
struct way {
	struct event_spec events[WAY_EVENTS_MAX];
};

/* clang-format off */
#define ONE_EVENT(...) { { { __VA_ARGS__ } } }
/* clang-format on */

struct tracker_events {
	/* These serve while events are added. */
	struct source_catalog *catalog;
	struct evlist_config *config;

	struct tracker_event items[TRACKER_EVENTS_MAX]; /* in the order in which config got them */
	size_t count;
};

/* Worker. Adds the first way that the kernel has. Returns 1, or 0 if it has none. */
int tracker_events_add(struct tracker_events *events, const struct way *ways, size_t count,
		       struct error *err);

/* Worker, once the events are closed. */
void tracker_events_clear(struct tracker_events *events);

/* An integer field of a sample, or 0 if there is none of that name. */
int64_t tracker_event_number(const struct tracker_event *event, const struct sample *sample,
			     const char *name);

/* The fields uid, gid and euid. Returns false if the event lacks them. */
bool tracker_event_ids(const struct tracker_event *event, const struct sample *sample,
		       struct ids *ret);

/* The arguments of a probe for those fields. `cred` leads to a struct cred. */
#define IDS_ARGS(cred) "uid={" cred ".uid}:u32 gid={" cred ".gid}:u32 euid={" cred ".euid}:u32"

/* Worker. Each adds the events that some of attrs need, and returns a negative errno on failure. */
int change_probes_add(struct tracker_events *events, unsigned attrs, unsigned *ret_reported,
		      struct error *err);
int exec_probe_add(struct tracker_events *events, unsigned attrs, struct error *err);
int exit_events_add(struct tracker_events *events, unsigned attrs, struct error *err);
