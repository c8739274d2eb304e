#include "process/argv_prefetch.h"

#include "base/clock.h"
#include "process/proc_query.h"

/*
 * Each exec adds one to `whole_copy_score`, while time and missing arguments lower it. So it grows
 * only above 200 execs a second, and only if under 5% of them lack arguments.
 */
#define SCORE_PER_MISS 20
#define SCORE_DECAY_NS (5 * NS_PER_MS)
#define SCORE_ENOUGH 64
#define SCORE_MAX 128
/* The budget is 100 wake-ups a second, of which 2,000 can be saved up. */
#define WAKEUP_INTERVAL_NS (10 * NS_PER_MS)
#define WAKEUP_BURST_NS (2000 * WAKEUP_INTERVAL_NS)

int argv_prefetch_init(struct argv_prefetch *prefetch, const struct event_format *format,
		       const struct strv *filters)
{
	if (!(prefetch->filters = calloc(filters->count + 1, sizeof(void *))))
		return -ENOMEM;
	STRV_EACH(filter, filters) {
		struct predicate **predicate = &prefetch->filters[prefetch->count++];
		struct error ignored;

		/* No predicate passes every exec, so one that fails must not stay in the list. */
		if (*filter && predicate_new(format, filter, predicate, &ignored) < 0)
			prefetch->count--;
	}
	return 0;
}

void argv_prefetch_clear(struct argv_prefetch *prefetch)
{
	while (prefetch->count)
		predicate_free(prefetch->filters[--prefetch->count]);
	free(TAKE(prefetch->filters));
}

static bool is_wanted(const struct argv_prefetch *prefetch, struct process *process,
		      const struct sample *exec)
{
	struct predicate_task task = { blob_data(process->leader.comm.value), exec->cpu };

	for (size_t i = 0; i < prefetch->count; i++)
		if (!prefetch->filters[i] ||
		    predicate_test(prefetch->filters[i], exec->raw, exec->raw_size, &task))
			return true;
	return false;
}

static void arm_if_worthwhile(struct argv_prefetch *prefetch, uint64_t now_ns)
{
	if (prefetch->count && prefetch->whole_copy_score < SCORE_ENOUGH &&
	    prefetch->budget_used_until_ns < now_ns + WAKEUP_BURST_NS)
		evlist_arm(prefetch->evlist);
}

void argv_prefetch_note_exec(struct argv_prefetch *prefetch, struct tracker *tracker,
			     struct process *process, const struct sample *exec, bool has_argv)
{
	uint64_t time_ns = exec->time_ns;
	uint64_t decay =
		time_ns / SCORE_DECAY_NS - MIN(time_ns, prefetch->last_exec_ns) / SCORE_DECAY_NS;
	unsigned whole_copy_score = MIN(prefetch->whole_copy_score + 1, SCORE_MAX);
	void *values[PROC_ATTR_COUNT];

	if (!has_argv && is_wanted(prefetch, process, exec)) {
		proc_query_attrs(
			&(struct proc_query){ tracker, tracker->prefetches, .time_ns = time_ns },
			process, ATTR(ARGV), values);
		decay += SCORE_PER_MISS;
	}
	prefetch->whole_copy_score = whole_copy_score - MIN(whole_copy_score, decay);
	prefetch->last_exec_ns = MAX(prefetch->last_exec_ns, time_ns);
	arm_if_worthwhile(prefetch, time_ns);
}

void argv_prefetch_note_wakeup(struct argv_prefetch *prefetch)
{
	uint64_t now_ns = clock_mono_ns();

	prefetch->budget_used_until_ns =
		MAX(prefetch->budget_used_until_ns, now_ns) + WAKEUP_INTERVAL_NS;
	arm_if_worthwhile(prefetch, now_ns);
}
