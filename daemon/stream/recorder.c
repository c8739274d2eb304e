#include "stream/recorder.h"

#include <inttypes.h>

#include "base/cleanup.h"

/* A trigger may be handled this long after its time, and its window must still be there. */
#define TRIGGER_DELAY_MAX_NS (2 * NS_PER_S)
/* An entry for losses spans no more than this, so that a window gets few from before its start. */
#define LOSS_SPAN_MAX_NS (100 * NS_PER_MS)
#define CAPTURE_LINE_MAX (2 * SPEC_NAME_MAX + 3 * WALLCLOCK_TEXT_BYTES + 160)

struct recorder *recorder_new(struct channel *channel)
{
	struct recorder *recorder = calloc(1, sizeof(*recorder));

	if (recorder)
		recorder->channel = channel;
	return recorder;
}

void recorder_free(struct recorder *recorder)
{
	if (recorder)
		backlog_clear(&recorder->held);
	free(recorder);
}

void recorder_configure(struct recorder *recorder, const struct spec *spec, uint64_t now_ns)
{
	if (!recorder->since_ns)
		recorder->since_ns = now_ns;
	if (recorder->ready_ns)
		recorder->ready_ns += spec->cooldown_ns - recorder->cooldown_ns;
	recorder->before_ns = spec->before_ns;
	recorder->after_ns = spec->after_ns;
	recorder->cooldown_ns = spec->cooldown_ns;
	backlog_set_limit(&recorder->held, spec->backlog_bytes);
}

void recorder_forget(struct recorder *recorder, uint64_t now_ns)
{
	backlog_clear(&recorder->held);
	recorder->lost = 0;
	recorder->since_ns = MAX(recorder->since_ns, now_ns);
}

static void hold_losses(struct recorder *recorder)
{
	char *end = recorder->lost ? backlog_reserve(&recorder->held, 0) : NULL;

	if (end)
		backlog_commit(&recorder->held, end, recorder->lost_last_ns, recorder->lost,
			       recorder->lost_reason);
	else if (recorder->lost)
		backlog_skip(&recorder->held, recorder->lost, recorder->lost_last_ns);
	recorder->lost = 0;
}

static bool has_expired(const struct recorder *recorder, const struct chunk *chunk)
{
	return chunk && chunk->count &&
	       chunk_entry(chunk, chunk_end_index(chunk) - 1)->order + recorder->before_ns +
			       TRIGGER_DELAY_MAX_NS <
		       recorder->newest_ns;
}

char *recorder_make_room(struct recorder *recorder, size_t size)
{
	while (has_expired(recorder, recorder->held.oldest))
		free(backlog_take_oldest(&recorder->held));
	hold_losses(recorder);
	return backlog_reserve(&recorder->held, size);
}

void recorder_lose(struct recorder *recorder, enum loss_reason reason, uint64_t count,
		   uint64_t since_ns, uint64_t until_ns)
{
	since_ns = MAX(recorder->uncounted_since_ns ?: since_ns, 1);
	recorder->uncounted_since_ns = count ? 0 : since_ns;
	if (!count)
		return;
	if (!recorder_holds(recorder, since_ns)) {
		channel_lose(recorder->channel, reason, count);
		return;
	}
	if (reason != recorder->lost_reason ||
	    until_ns > recorder->lost_first_ns + LOSS_SPAN_MAX_NS)
		hold_losses(recorder);
	if (!recorder->lost)
		recorder->lost_first_ns = until_ns;
	recorder->lost += count;
	recorder->lost_reason = reason;
	recorder->lost_last_ns = MAX(recorder->lost_last_ns, until_ns);
}

bool recorder_accept(struct recorder *recorder, uint64_t time_ns)
{
	if (recorder->cooldown_ns && time_ns < recorder->ready_ns) {
		recorder->ignored++;
		return false;
	}
	recorder->ready_ns = time_ns + recorder->cooldown_ns;
	return true;
}

static void publish_capture(struct channel *channel, const struct trigger *trigger,
			    const struct capture *capture)
{
	struct wallclock *clock = &channel->timeline->clock;
	char line[CAPTURE_LINE_MAX], *out = line;

	out += sprintf(out, "{\"type\":\"capture\",\"sub\":\"%s\",\"time\":", channel->name);
	out = PUT_LITERAL(wallclock_put(clock, trigger->time_ns, out), ",\"trigger\":");
	if (trigger->sub)
		out += sprintf(out, "{\"sub\":\"%s\",\"seq\":%" PRIu64 "}", trigger->sub,
			       trigger->seq);
	else
		out = PUT_LITERAL(out, "null");
	out = wallclock_put(clock, capture->from_ns, PUT_LITERAL(out, ",\"from\":"));
	out = wallclock_put(clock, capture->until_ns, PUT_LITERAL(out, ",\"until\":"));
	out += sprintf(out, ",\"complete\":%s}\n", capture->is_complete ? "true" : "false");
	channel_add_note(channel, line, out);
	channel->capture_end_index = channel->backlog.next_index;
}

/* Returns how many events it has published. seq is the first number that the chunk covers. */
static uint64_t publish_chunk(struct channel *channel, const struct chunk *chunk, uint64_t seq,
			      uint64_t from_ns)
{
	char head[SPEC_NAME_MAX + 40];
	size_t head_size =
		sprintf(head, "{\"type\":\"event\",\"sub\":\"%s\",\"seq\":", channel->name);
	uint64_t published = channel->published;

	for (uint64_t index = chunk->first_index; index < chunk_end_index(chunk); index++) {
		const struct backlog_entry *entry = chunk_entry(chunk, index);
		size_t offset = chunk_offset(chunk, index), size = entry->end - offset;
		uint64_t count = entry->end_seq - seq;

		seq = entry->end_seq;
		if (entry->order < from_ns)
			continue;

		bool is_event = entry->tag == TAG_PUBLISHED;
		char *out = is_event ? channel_reserve(channel, head_size + PUT_NUMBER_MAX + size)
				     : NULL;

		if (!out) {
			channel_lose(channel, is_event ? LOSS_NO_MEMORY : entry->tag, count);
			continue;
		}
		out = put_unsigned(put_bytes(out, head, head_size), channel->backlog.next_seq);
		channel_commit(channel, put_bytes(out, chunk->data + offset, size));
	}
	return channel->published - published;
}

struct capture recorder_capture(struct recorder *recorder, const struct trigger *trigger,
				bool is_recording)
{
	struct timeline *timeline = recorder->channel->timeline;
	struct backlog *held = &recorder->held;
	uint64_t start_ns = trigger->time_ns - MIN(trigger->time_ns, recorder->before_ns);

	hold_losses(recorder);

	/* If the trigger comes late, the window also takes in what has been held since its end. */
	struct capture capture = {
		MAX(MAX(start_ns, recorder->since_ns), held->dropped_order),
		MAX(MAX(trigger->time_ns + recorder->after_ns, recorder->newest_ns),
		    recorder->since_ns),
		.is_complete =
			is_recording && held->dropped_order <= MAX(start_ns, recorder->since_ns),
	};
	uint64_t next_seq = held->first_seq;

	capture.from_ns = MIN(capture.from_ns, capture.until_ns);
	publish_capture(recorder->channel, trigger, &capture);
	capture.first_seq = channel_next_seq(recorder->channel);

	/* At the memory budget, the room for these lines may be taken from what is still held. */
	while (next_seq < held->next_seq) {
		uint64_t seq = held->first_seq;
		CLEANUP(freep)
		struct chunk *chunk = held->oldest ? backlog_take_oldest(held) : NULL;

		if (seq > next_seq)
			channel_lose(recorder->channel, LOSS_NO_MEMORY, seq - next_seq);
		next_seq = held->first_seq;
		if (chunk)
			capture.events += publish_chunk(recorder->channel, chunk, seq, start_ns);
	}
	/* Whatever is published from now on, and is older than these events, is late. */
	timeline->newest_ns = MAX(timeline->newest_ns, recorder->newest_ns);
	held->dropped_order = 0;
	recorder->since_ns = recorder->until_ns = capture.until_ns;
	recorder->captures++;
	return capture;
}
