/*
 * The copy of a stack lacks the arguments about as often as they and the environment are a part of
 * 8 KiB, and by the time that the stream gets there a brief process is gone. So where an exec is an
 * event, or its exit will be one, the daemon wakes at once, looks at the copy, and has /proc read
 * if it must. That costs more than all the rest of an exec, so it stops while execs are many and
 * their copies are whole, and a lasting flood of them gets only a ration.
 */
#include "base/clock.h"
#include "process/inquiry_state.h"

/* Each whole copy adds one to the calm. It grows if few lack, at over 200 execs a second. */
#define CALM_PER_MISS 20
#define CALM_DECAY_NS (5 * NS_PER_MS)
#define CALM_ENOUGH 64
#define CALM_MAX 128

/* A hundred wake-ups a second, of which 2,000 can be saved up. */
#define WAKE_PRICE_NS (10 * NS_PER_MS)
#define WAKE_CREDIT_NS (2000 * WAKE_PRICE_NS)

/* A copy that is older has been looked at, or its process will not be gone so soon. */
#define FRESH_NS NS_PER_MS

struct look {
	struct inquiry *inquiry;
	uint64_t after_ns;
};

static bool every_program_causes(const struct event_format *format)
{
	return format && (strcmp(format->name, EXEC_TRACEPOINT) == 0 ||
			  strcmp(format->name, EXIT_TRACEPOINT) == 0);
}

/* Arguments are read only for tasks in events, so the filter's verdict must be known at the exec.
 */
void vigil_init(struct inquiry *inquiry, size_t count)
{
	const struct spec *spec = inquiry->spec;

	if (!(inquiry->shown & FACT_CMDLINE) || spec->sample_every > 1 || cpuset_count(&spec->cpus))
		return;
	for (size_t i = 0; i < count; i++)
		inquiry->keeps_vigil |= every_program_causes(inquiry->formats[i]);
	if (inquiry->keeps_vigil && spec->filter && !inquiry->only_execs) {
		inquiry->comm_filter = predicate_new_for_comm(spec->filter);
		inquiry->keeps_vigil = inquiry->comm_filter;
	}
}

bool vigil_foresees(const struct inquiry *inquiry, const struct sample *copy)
{
	if (!inquiry->comm_filter)
		return true;

	struct comm comm = companion_read_comm(inquiry->witness, copy);

	return comm.known && predicate_test(inquiry->comm_filter, NULL, 0,
					    &(struct predicate_task){ .comm = comm.text });
}

static void keep_watch(struct inquiry *inquiry, uint64_t now_ns)
{
	if (inquiry->calm < CALM_ENOUGH && inquiry->wakes_paid_ns < now_ns + WAKE_CREDIT_NS)
		evlist_arm(inquiry->witness->drain, inquiry);
}

void vigil_note_stack(struct inquiry *inquiry, bool is_miss, uint64_t time_ns)
{
	uint64_t unrest =
		time_ns / CALM_DECAY_NS - MIN(time_ns, inquiry->last_stack_ns) / CALM_DECAY_NS;
	unsigned calm = MIN(inquiry->calm + 1, CALM_MAX);

	if (is_miss)
		unrest += CALM_PER_MISS;
	inquiry->calm = calm - MIN(calm, unrest);
	inquiry->last_stack_ns = MAX(inquiry->last_stack_ns, time_ns);
	keep_watch(inquiry, time_ns);
}

static bool look_at(void *userdata, const struct sample *sample)
{
	const struct look *look = userdata;

	if (sample->time_ns > look->after_ns && sample->user_stack && sample->pid > 0 &&
	    !companion_read_stack(sample).is_whole && vigil_foresees(look->inquiry, sample) &&
	    witness_reader_keeps_up(look->inquiry->witness))
		inquiry_send_early(look->inquiry, sample);
	return true;
}

/* It arms first, so that an exec during the look is either seen or rings again. */
void vigil_wake(void *userdata)
{
	static const struct evlist_handler creds = { .sample = look_at };
	struct inquiry *inquiry = userdata;
	uint64_t now_ns = clock_mono_ns();
	struct look look = { inquiry, now_ns - FRESH_NS };

	inquiry->wakes_paid_ns = MAX(inquiry->wakes_paid_ns, now_ns) + WAKE_PRICE_NS;
	keep_watch(inquiry, now_ns);
	evlist_peek(inquiry->witness->drain, inquiry, &creds, &look);
}
