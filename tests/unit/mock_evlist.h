/* A feed whose rings are plain memory, which a test fills as the kernel would. */
#pragma once

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "perf/cpu_buffer.h"

#define MOCK_LANES 2
#define MOCK_RING_BYTES 4096
#define MOCK_ID 7
#define MOCK_FILLER 0xAA

struct mock_feed {
	struct event_base *base;
	struct pump *pump;
	struct feed feed;
	struct lane lanes[MOCK_LANES];
	struct lane_tap taps[MOCK_LANES];
	struct perf_event_mmap_page controls[MOCK_LANES];
};

static inline void mock_flush(void *userdata)
{
}

static inline struct mock_feed *mock_feed_new(uint64_t sample_type,
					      const struct feed_handler *handler, void *userdata)
{
	struct mock_feed *mock = calloc(1, sizeof(*mock));

	if (!mock || !(mock->base = event_base_new()) ||
	    pump_new(mock->base, mock_flush, NULL, &mock->pump, NULL) < 0)
		abort();
	mock->feed = (struct feed){ .lanes = mock->lanes,
				    .lane_count = MOCK_LANES,
				    .ring_bytes = MOCK_RING_BYTES };
	for (int i = 0; i < MOCK_LANES; i++) {
		char *data = malloc(MOCK_RING_BYTES);

		if (!data)
			abort();
		memset(data, MOCK_FILLER, MOCK_RING_BYTES);
		mock->taps[i] = (struct lane_tap){ MOCK_ID, .fd = -1, .sample_type = sample_type };
		mock->lanes[i] = (struct lane){ .feed = &mock->feed,
						.cpu = 2 * i,
						.ring_fd = eventfd(0, 0),
						.taps = &mock->taps[i],
						.tap_count = 1 };
		mock->lanes[i].ring.source.ring =
			(struct ring){ &mock->controls[i], data, MOCK_RING_BYTES };
	}
	feed_set_handler(&mock->feed, handler, userdata);
	if (feed_attach(&mock->feed, mock->pump, NULL) < 0)
		abort();
	return mock;
}

static inline void mock_feed_free(struct mock_feed *mock)
{
	feed_detach(&mock->feed);
	FEED_EACH_LANE(lane, &mock->feed) {
		close(lane->ring_fd);
		free(lane->ring.source.ring.data);
	}
	pump_free(mock->pump);
	event_base_free(mock->base);
	free(mock);
}

/* Empties a ring, and has its next record start at position. */
static inline void mock_feed_seek(struct mock_feed *mock, int lane, uint64_t position)
{
	mock->controls[lane].data_head = mock->controls[lane].data_tail = position;
	mock->lanes[lane].ring.source.scanned = position;
}

static inline void mock_feed_write(struct mock_feed *mock, int lane, const void *data, size_t size)
{
	struct ring *ring = &mock->lanes[lane].ring.source.ring;

	for (size_t i = 0; i < size; i++)
		ring->data[ring->control->data_head++ % ring->size] = ((const char *)data)[i];
}
