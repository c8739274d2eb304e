/* An event, for people: who did what, with which result, and then its context and its stack. */
#pragma once

#include "ctl/view/line.h"

/* The members of an event record. Those that it lacks are SPAN_NONE. */
struct event {
	const struct tpd_record *record;
	struct json_span time, host, sub, name, cpu, pid, tid, comm, fields, text, duration_ns, end;
	struct json_span irq, late, weight, truncated, process, cgroup, subject, stack;
};

struct event_style {
	bool is_verbose;   /* Nothing is left out. */
	const char *asked; /* Fields whose names are words of this are not left out; or NULL. */
};

void event_read(const struct tpd_record *record, struct event *ret);

/* Appends all that follows the time, the host and the subscription. */
void event_put(struct line *line, const struct event *event, const struct event_style *style);
