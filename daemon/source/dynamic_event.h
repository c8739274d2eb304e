/*
 * The daemon's lines in kprobe_events and uprobe_events. Equal definitions share one event, which
 * is removed after its last source has been released and its last descriptor closed.
 */
#pragma once

#include "source/probe_files.h"
#include "source/source.h"

/* One line of a definition. */
struct probe_site {
	/* For a kprobe "[MODULE:]SYMBOL" or "0xADDRESS"; for a uprobe "0xOFFSET[(0xSEMAPHORE)]". */
	const char *place;
	/* "NAME=FETCHARG:TYPE ...", each with its name and its type; or NULL. */
	const char *args;
	int file_fd; /* The file of a uprobe. It is only borrowed, and may be O_PATH. */
};

struct probe_definition {
	enum probe_type type;
	bool is_return;
	/* All sites fire the same event, so their arguments must agree in name and type. */
	const struct probe_site *sites;
	size_t site_count;
};

/*
 * For a kind's `acquire`: defines the probe, and fills the source's attr, traits and format. The
 * format has the kernel's layout and is called `name`; the kind may then refine its fields.
 * source_release() undoes this. A request without a spec defines nothing, and gets only a format.
 *
 * If the kernel refuses the line, this returns its errno, and err has the reason from its log.
 * Returns -ENOTSUP for a kernel without such probes, and -EACCES if the file cannot be written.
 */
int dynamic_event_acquire(const struct source_request *request, const char *name,
			  const struct probe_definition *definition, struct event_source *source,
			  struct error *err);

/* Returns those last two errors, without defining anything. */
int dynamic_events_check(const struct dynamic_events *events, enum probe_type type,
			 struct error *err);

/* Any thread. It takes NULL. */
void dynamic_event_release(struct dynamic_event *event);

/* Opens the two files and removes what dead daemons left in them. Returns NULL without memory. */
struct dynamic_events *dynamic_events_new(struct tracefs *tracefs);

/* Every source must have been released, and every descriptor closed. */
void dynamic_events_free(struct dynamic_events *events);

/* Removes the events that no source uses. Returns whether one is left because it is still open. */
bool dynamic_events_collect(struct dynamic_events *events);

/* Reads the kernel's miss counts, for dynamic_event_misses(). */
void dynamic_events_read_misses(struct dynamic_events *events);

/* Any thread. How often the probe could not fire, as last read. Returns 0 for NULL. */
uint64_t dynamic_event_misses(const struct dynamic_event *event);
