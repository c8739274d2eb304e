/*
 * The flight recorder of a channel whose subscription has `trigger`. It holds events as finished
 * text, which lacks only the start of the line with the seq. So each has the context of its own
 * moment, and outlives any reload. The text is in a backlog of its own, whose entries have their
 * times as `order`, and which gives way at the memory budget as any other does.
 */
#pragma once

#include "stream/channel.h"

struct recorder {
	struct channel *channel;
	struct backlog held;
	uint64_t before_ns, after_ns, cooldown_ns;

	uint64_t since_ns;  /* No window can begin before this: the start, or the last one's end. */
	uint64_t until_ns;  /* Events up to this time are published as they come. */
	uint64_t newest_ns; /* of the events that it has held */
	uint64_t ready_ns;  /* the end of the cool-down */

	/* Consecutive losses become one entry. */
	uint64_t lost, lost_first_ns, lost_last_ns;
	enum loss_reason lost_reason;
	uint64_t uncounted_since_ns; /* the start of a loss whose count has yet to come, or 0 */

	uint64_t captures, ignored;
};

/* Why a capture is made. */
struct trigger {
	const char *sub; /* NULL for a request, or if some readers must not learn the name */
	uint64_t seq, time_ns;
};

struct capture {
	uint64_t from_ns, until_ns;
	uint64_t events, first_seq; /* of those that were held */
	bool is_complete;
};

struct recorder *recorder_new(struct channel *channel);
void recorder_free(struct recorder *recorder);

/* Takes the spec's times and size, and keeps what is held. */
void recorder_configure(struct recorder *recorder, const struct spec *spec, uint64_t now_ns);

/* Drops what is held. No window will reach back before now. */
void recorder_forget(struct recorder *recorder, uint64_t now_ns);

/* Whether an event of this time is to be held, and not published. It accepts NULL. */
static inline bool recorder_holds(const struct recorder *recorder, uint64_t time_ns)
{
	return recorder && time_ns > recorder->until_ns;
}

char *recorder_make_room(struct recorder *recorder, size_t size);

/* Returns room for an event from its ,"time": on, or NULL without memory. */
static inline char *recorder_reserve(struct recorder *recorder, size_t size)
{
	if (UNLIKELY(recorder->lost || !backlog_has_room(&recorder->held, size)))
		return recorder_make_room(recorder, size);
	return backlog_reserve(&recorder->held, size);
}

static inline void recorder_commit(struct recorder *recorder, const char *end, uint64_t time_ns)
{
	backlog_commit(&recorder->held, end, time_ns, 1, TAG_PUBLISHED);
	recorder->newest_ns = MAX(recorder->newest_ns, time_ns);
}

/*
 * Publishes a loss between the two times if it may touch the open window, and otherwise holds it.
 * A count of 0 announces one that is counted later.
 */
void recorder_lose(struct recorder *recorder, enum loss_reason reason, uint64_t count,
		   uint64_t since_ns, uint64_t until_ns);

/* Returns false, and counts the trigger as ignored, in a cool-down. Otherwise it starts one. */
bool recorder_accept(struct recorder *recorder, uint64_t time_ns);

/*
 * Publishes a `capture` record and what is held of its window, and opens the rest of the window.
 * is_recording says that the subscription is neither paused nor waiting.
 */
struct capture recorder_capture(struct recorder *recorder, const struct trigger *trigger,
				bool is_recording);
