/*
 * The copy of a stack lacks the arguments about as often as they and the environment are a part of
 * 8 KiB, and by the time that the stream gets there a brief process is gone. So where each exec is
 * an event, the daemon wakes at once, looks at the copy, and has /proc read if it must. That costs
 * more than all the rest of an exec, so it stops while execs are many and their copies are whole.
 */
#include "base/clock.h"
#include "stream/inquiry_state.h"

/* Each whole copy adds one to the calm. It grows if under 3% lack, at over 500 execs a second. */
#define CALM_PER_MISS 32
#define CALM_DECAY_NS (2 * NS_PER_MS)
#define CALM_ENOUGH 80
#define CALM_MAX 128

/* A copy that is older has been looked at, or its process will not be gone so soon. */
#define FRESH_NS NS_PER_MS

struct look {
	struct inquiry *inquiry;
	uint64_t after_ns;
};

bool vigil_is_useful(const struct inquiry *inquiry)
{
	return inquiry->only_execs && inquiry->shown & FACT_CMDLINE &&
	       inquiry->spec->sample_every <= 1 && !cpuset_count(&inquiry->spec->cpus);
}

static void keep_watch(struct inquiry *inquiry)
{
	if (inquiry->calm < CALM_ENOUGH)
		feed_arm(inquiry->witness->pump, inquiry);
}

void vigil_note_stack(struct inquiry *inquiry, const struct exec_stack *stack, uint64_t time_ns)
{
	uint64_t unrest =
		time_ns / CALM_DECAY_NS - MIN(time_ns, inquiry->last_stack_ns) / CALM_DECAY_NS;
	unsigned calm = MIN(inquiry->calm + 1, CALM_MAX);

	if (!stack->is_whole)
		unrest += CALM_PER_MISS;
	inquiry->calm = calm - MIN(calm, unrest);
	inquiry->last_stack_ns = MAX(inquiry->last_stack_ns, time_ns);
	keep_watch(inquiry);
}

static bool look_at(void *userdata, const struct sample *sample)
{
	const struct look *look = userdata;

	if (sample->time_ns > look->after_ns && sample->user_stack && sample->pid > 0 &&
	    !companion_read_stack(sample).is_whole &&
	    witness_reader_keeps_up(look->inquiry->witness))
		inquiry_send_early(look->inquiry, sample);
	return true;
}

/* It arms first, so that an exec during the look is either seen or rings again. */
void vigil_wake(void *inquiry)
{
	static const struct feed_handler viewer = { .sample = look_at };
	struct look look = { inquiry, clock_mono_ns() - FRESH_NS };

	keep_watch(inquiry);
	feed_peek(look.inquiry->witness->pump, inquiry, &viewer, &look);
}
