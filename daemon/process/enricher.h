/* Gives one subscription's samples their context: the keys `context`, `subject`, `redact`, `stack`.
 */
#pragma once

#include "process/context.h"
#include "process/tracker.h"
#include "process/tracker_need.h"
#include "source/source_list.h"

struct enricher {
	struct tracker *tracker;
	bool is_plain;          /* It asks for the comm alone. */
	struct context context; /* of the last sample */
	struct tracker_need need;

	const struct spec *spec;
	const struct source_list *sources;
	unsigned wanted;               /* CONTEXT_*, published or not */
	unsigned shown;                /* the ATTR() bits behind the member `process` */
	const struct field **subjects; /* by event; NULL without `subject` */
	size_t frames_max;
	struct ancestors *task_ancestors, *subject_ancestors; /* The context borrows them. */
	struct redaction *redaction;
	struct proc_queue *queue;

	bool awaits_rules; /* The last sample's stack can be unwound further in a moment. */
	uint64_t waiting_sample_ns, waited_at_ns;
	uint64_t delay_ns; /* Time spent waiting for /proc. It drains while nothing waits. */
};

/*
 * Worker. It borrows spec and sources, and does not touch the tracker's tables. also_context has
 * the CONTEXT_* that keys such as `by = unit` take. enricher_clear() follows, whatever the result.
 */
int enricher_init(struct enricher *enricher, struct tracker *tracker, const struct spec *spec,
		  const struct source_list *sources, unsigned also_context, struct error *err);

/* Loop. All zeros can be cleared. */
void enricher_clear(struct enricher *enricher);

/* The slow path of enricher_enrich(). */
bool enricher_look_up(struct enricher *enricher, const struct sample *sample, bool is_published);

/*
 * Loop. Fills enricher->context, which holds until the next call. Unless is_published, as for
 * the end of a pair, it fills only comms and cgroups. Returns false if a read of /proc
 * may give more in a moment.
 */
static inline bool enricher_enrich(struct enricher *enricher, const struct sample *sample,
				   bool is_published)
{
	const struct task *task =
		tasks_recall(&enricher->tracker->cache.tasks, sample->tid, sample->time_ns);

	return (LIKELY(enricher->is_plain && task) &&
		(enricher->context.task.comm = task->comm.value)) ||
	       enricher_look_up(enricher, sample, is_published);
}

/* After that has returned false: whether the sample is worth putting off. */
bool enricher_should_wait(struct enricher *enricher, const struct sample *sample);
