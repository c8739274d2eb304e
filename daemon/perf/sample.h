/* The layout of the records that the daemon asks the kernel for. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/util.h"

/* Every event has these, so the merge finds any record's time without knowing more about it. */
#define SAMPLE_TYPE_BASE (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
#define SAMPLE_TYPE_PLAIN (SAMPLE_TYPE_BASE | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW)
#define SAMPLE_TIME_OFFSET 24
#define SAMPLE_STREAM_ID_WORD 4
/* Other records end in pid and tid, time, and id. */
#define SAMPLE_TRAILER_BYTES 24
#define SAMPLE_TRAILER_TIME_FROM_END 16
#define SAMPLE_COMMON_PID_OFFSET 4

/*
 * The stack pointer's number in asm/perf_regs.h, without which there are no copies of stacks; and
 * the registers that come with each copy, which are the general ones and the pc.
 */
#if defined(__x86_64__)
#define SAMPLE_STACK_REGISTER 7
#define SAMPLE_USER_REGISTERS UINT64_C(0xff01ff)
#elif defined(__i386__)
#define SAMPLE_STACK_REGISTER 7
#define SAMPLE_USER_REGISTERS UINT64_C(0x1ff)
#elif defined(__aarch64__)
#define SAMPLE_STACK_REGISTER 31
#define SAMPLE_USER_REGISTERS UINT64_C(0x1ffffffff)
#else
#define SAMPLE_USER_REGISTERS UINT64_C(0)
#endif
#define SAMPLE_USER_REGISTER_COUNT __builtin_popcountll(SAMPLE_USER_REGISTERS)

/* Has each sample come with the user registers, and that many bytes from the top of the stack. */
static inline void sample_ask_for_user_stack(struct perf_event_attr *attr, uint32_t bytes)
{
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = SAMPLE_USER_REGISTERS;
	attr->sample_stack_user = bytes / 8 * 8;
}

/*
 * The instruction pointer's number there. PERF_SAMPLE_IP would come before the time and move it,
 * so a counter's samples ask for this register instead.
 */
#if defined(__x86_64__) || defined(__i386__)
#define SAMPLE_IP_REGISTER 8
#elif defined(__aarch64__)
#define SAMPLE_IP_REGISTER 32
#endif

/* Its pointers lead into the ring, and hold only during the call that it is passed to. */
struct sample {
	uint64_t id;
	uint64_t time_ns;
	int32_t pid, tid; /* 0 outside this pid namespace; -1 once the task has been reaped */
	int cpu;
	unsigned event; /* index into the evlist's events */

	const void *raw; /* at 4 bytes past an 8-byte boundary, and padded */
	uint32_t raw_size;

	const uint64_t *frames; /* innermost first, with PERF_CONTEXT_* markers */
	size_t frame_count;
	uint64_t cgroup_id;        /* or 0 */
	uint64_t ip, addr, period; /* only where a counter has asked for them */

	uint64_t user_abi; /* PERF_SAMPLE_REGS_ABI_* */
	const uint64_t *user_registers;
	uint64_t user_sp;
	const void *user_stack; /* the bytes from user_sp upward */
	size_t user_stack_size;
};

/* An event with PERF_SAMPLE_STREAM_ID has a longer trailer, and gets only these other records. */
static inline size_t record_time_offset(const struct perf_event_header *header)
{
	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		return SAMPLE_TIME_OFFSET;
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		return sizeof(*header);
	case PERF_RECORD_LOST:
		return MIN(SAMPLE_TIME_OFFSET + 8, header->size - SAMPLE_TRAILER_TIME_FROM_END);
	default:
		return header->size - SAMPLE_TRAILER_TIME_FROM_END;
	}
}

static inline size_t sample_base_words(uint64_t type)
{
	return 4 + !!(type & PERF_SAMPLE_ADDR) + !!(type & PERF_SAMPLE_STREAM_ID) +
	       !!(type & PERF_SAMPLE_PERIOD);
}

bool sample_parse_extras(const struct perf_event_header *record, uint64_t type,
			 struct sample *sample);

/*
 * Fills what type selects, apart from cpu and event. The record must be 8-byte
 * aligned. Returns false if it is too short for that.
 */
static inline bool sample_parse(const struct perf_event_header *record, uint64_t type,
				struct sample *sample)
{
	const uint64_t *words = (const uint64_t *)record;
	size_t raw_at = 8 * sample_base_words(type) + sizeof(sample->raw_size);

	if (UNLIKELY(record->size < 8 * sample_base_words(type)))
		return false;
	sample->id = words[1];
	memcpy(&sample->pid, &words[2], sizeof(sample->pid));
	memcpy(&sample->tid, (const char *)&words[2] + sizeof(sample->pid), sizeof(sample->tid));
	sample->time_ns = words[3];
	if (UNLIKELY((type | PERF_SAMPLE_PERIOD) != SAMPLE_TYPE_PLAIN || record->size < raw_at))
		return sample_parse_extras(record, type, sample);
	sample->raw = (const char *)record + raw_at;
	memcpy(&sample->raw_size, &words[sample_base_words(type)], sizeof(sample->raw_size));
	return sample->raw_size <= record->size - raw_at;
}

/* The thread's id in the first pid namespace, which every tracepoint's record holds; or -1. */
static inline int32_t sample_common_pid(const struct sample *sample)
{
	int32_t tid = -1;

	if (sample->raw_size >= SAMPLE_COMMON_PID_OFFSET + sizeof(tid))
		memcpy(&tid, (const char *)sample->raw + SAMPLE_COMMON_PID_OFFSET, sizeof(tid));
	return tid;
}
