/*
 * The input is a choice of sample layout, a place in the ring, and the ring's bytes. All of them
 * are consumed, and nothing that a sample points to lies outside its memory.
 */
#include "../unit/mock_evlist.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void touch(const void *data, size_t size)
{
	static char copy[RING_RECORD_MAX];

	if (size > MOCK_RING_BYTES)
		abort();
	if (size)
		memcpy(copy, data, size);
	__asm__ volatile("" : : "r"(copy) : "memory");
}

static bool on_sample(void *userdata, const struct sample *sample)
{
	touch(sample->raw, sample->raw_size);
	touch(sample->frames, sample->frame_count * sizeof(*sample->frames));
	touch(sample->user_stack, sample->user_stack_size);
	return true;
}

static void on_record(void *userdata, const struct perf_event_header *record, uint64_t time_ns)
{
	touch(record, record->size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct evlist_handler handler = { .sample = on_sample, .record = on_record };
	static const uint64_t extras[] = { PERF_SAMPLE_RAW, PERF_SAMPLE_PERIOD,
					   PERF_SAMPLE_CALLCHAIN, PERF_SAMPLE_CGROUP,
					   PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER };
	uint64_t type = SAMPLE_TYPE_BASE;

	if (size < 2)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(extras); i++)
		type |= data[0] >> i & 1 ? extras[i] : 0;

	struct mock_evlist *mock = mock_evlist_new(type, &handler, NULL);

	mock_evlist_seek(mock, 0, MOCK_RING_BYTES - 8 * data[1]);
	mock_evlist_write(mock, 0, data + 2, (size - 2) / 8 * 8);
	evlist_finish(&mock->evlist);
	if (size - 2 <= MOCK_RING_BYTES &&
	    mock->buffers[0].ring.source.scanned != mock->controls[0].data_head)
		abort();
	mock_evlist_free(mock);
	return 0;
}
