#include "perf/sample.h"

#include <string.h>

#include "base/util.h"

struct words {
	const uint64_t *next, *end;
};

static inline const uint64_t *take(struct words *words, uint64_t count)
{
	const uint64_t *taken = words->next;

	if (UNLIKELY(count > (uint64_t)(words->end - taken)))
		return NULL;
	words->next += count;
	return taken;
}

static inline bool take_word(struct words *words, uint64_t *ret)
{
	const uint64_t *word = take(words, 1);

	if (word)
		*ret = *word;
	return word;
}

static bool take_frames(struct words *words, struct sample *sample)
{
	uint64_t count;

	if (!take_word(words, &count))
		return false;
	sample->frames = take(words, count);
	sample->frame_count = count;
	return sample->frames;
}

static inline bool take_raw(struct words *words, struct sample *sample)
{
	if (words->next == words->end)
		return false;
	memcpy(&sample->raw_size, words->next, sizeof(sample->raw_size));
	sample->raw = (const char *)words->next + sizeof(sample->raw_size);
	return take(words, ((uint64_t)sample->raw_size + sizeof(sample->raw_size) + 7) / 8);
}

/* A kernel thread has neither user registers nor a user stack. */
static bool take_user_stack(struct words *words, struct sample *sample)
{
	uint64_t reserved, used = 0;

	if (!take_word(words, &sample->user_abi) ||
	    !(sample->user_registers =
		      take(words, sample->user_abi ? SAMPLE_USER_REGISTER_COUNT : 0)) ||
	    !take_word(words, &reserved))
		return false;
#ifdef SAMPLE_STACK_REGISTER
	sample->user_sp = sample->user_abi ? sample->user_registers[SAMPLE_STACK_REGISTER] : 0;
#endif
	sample->user_stack = take(words, reserved / 8);
	if (!sample->user_stack || (reserved && !take_word(words, &used)))
		return false;
	sample->user_stack_size = MIN(used, reserved / 8 * 8);
	return true;
}

static bool take_ip(struct words *words, struct sample *sample)
{
	uint64_t abi;

	sample->ip = 0;
	return take_word(words, &abi) && (!abi || take_word(words, &sample->ip));
}

bool sample_parse_extras(const struct perf_event_header *record, uint64_t type,
			 struct sample *sample)
{
	const uint64_t *start = (const uint64_t *)record;
	struct words words = { start + sample_base_words(type), start + record->size / 8 };

	sample->addr = type & PERF_SAMPLE_ADDR ? start[SAMPLE_TIME_OFFSET / 8 + 1] : 0;
	sample->period = type & PERF_SAMPLE_PERIOD ? words.next[-1] : 0;
	return (!(type & PERF_SAMPLE_CALLCHAIN) || take_frames(&words, sample)) &&
	       (!(type & PERF_SAMPLE_RAW) || take_raw(&words, sample)) &&
	       (!(type & PERF_SAMPLE_STACK_USER) || take_user_stack(&words, sample)) &&
	       (!(type & PERF_SAMPLE_REGS_INTR) || take_ip(&words, sample)) &&
	       (!(type & PERF_SAMPLE_CGROUP) || take_word(&words, &sample->cgroup_id));
}
