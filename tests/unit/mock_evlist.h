/* An evlist whose rings are plain memory, which a test fills as the kernel would. */
#pragma once

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "perf/cpu_buffer.h"

#define MOCK_BUFFERS 2
#define MOCK_RING_BYTES 4096
#define MOCK_ID 7
#define MOCK_FILLER 0xAA

struct mock_evlist {
	struct event_base *base; /* or NULL, if the drain is another's */
	struct drain *drain;
	struct evlist evlist;
	struct cpu_buffer buffers[MOCK_BUFFERS];
	struct cpu_event events[MOCK_BUFFERS];
	struct perf_event_mmap_page controls[MOCK_BUFFERS];
};

static inline void mock_flush(void *userdata)
{
}

static inline void mock_passed(void *userdata, uint64_t oldest_ns)
{
}

/* Adds an evlist to a drain. Free it before that drain. */
static inline struct mock_evlist *mock_evlist_new_in(struct drain *drain, uint64_t sample_type,
						     bool is_sideband,
						     const struct evlist_handler *handler,
						     void *userdata)
{
	struct mock_evlist *mock = calloc(1, sizeof(*mock));

	if (!mock)
		abort();
	mock->drain = drain;
	mock->evlist = (struct evlist){ .buffers = mock->buffers,
					.buffer_count = MOCK_BUFFERS,
					.ring_bytes = MOCK_RING_BYTES,
					.is_sideband = is_sideband };
	for (int i = 0; i < MOCK_BUFFERS; i++) {
		char *data = malloc(MOCK_RING_BYTES);

		if (!data)
			abort();
		memset(data, MOCK_FILLER, MOCK_RING_BYTES);
		mock->events[i] =
			(struct cpu_event){ MOCK_ID, .fd = -1, .sample_type = sample_type };
		mock->buffers[i] = (struct cpu_buffer){ .evlist = &mock->evlist,
							.cpu = 2 * i,
							.ring_fd = eventfd(0, 0),
							.events = &mock->events[i],
							.event_count = 1 };
		mock->buffers[i].ring.source.ring =
			(struct ring){ &mock->controls[i], data, MOCK_RING_BYTES };
	}
	evlist_set_handler(&mock->evlist, handler, userdata);
	if (evlist_attach(&mock->evlist, mock->drain, NULL) < 0)
		abort();
	return mock;
}

/* Makes an evlist with a loop and a drain of its own. */
static inline struct mock_evlist *
mock_evlist_new(uint64_t sample_type, const struct evlist_handler *handler, void *userdata)
{
	struct event_base *base = event_base_new();
	struct drain *drain;

	if (!base || drain_new(base, &(struct drain_hooks){ mock_flush, mock_passed, NULL }, &drain,
			       NULL) < 0)
		abort();

	struct mock_evlist *mock = mock_evlist_new_in(drain, sample_type, false, handler, userdata);

	mock->base = base;
	return mock;
}

static inline void mock_evlist_free(struct mock_evlist *mock)
{
	evlist_detach(&mock->evlist);
	EVLIST_EACH_BUFFER(buffer, &mock->evlist) {
		close(buffer->ring_fd);
		free(buffer->ring.source.ring.data);
	}
	if (mock->base) {
		drain_free(mock->drain);
		event_base_free(mock->base);
	}
	free(mock);
}

/* Empties a ring, and has its next record start at position. */
static inline void mock_evlist_seek(struct mock_evlist *mock, int buffer, uint64_t position)
{
	mock->controls[buffer].data_head = mock->controls[buffer].data_tail = position;
	mock->buffers[buffer].ring.source.scanned = position;
}

static inline void mock_evlist_write(struct mock_evlist *mock, int buffer, const void *data,
				     size_t size)
{
	struct ring *ring = &mock->buffers[buffer].ring.source.ring;

	for (size_t i = 0; i < size; i++)
		memcpy(&ring->data[ring->control->data_head++ % ring->size], (const char *)data + i,
		       1);
}
