#include "stream/feedback.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/log.h"

/* A channel is busy with this many events in a second, if they come in enough batches. */
#define BUSY_EVENTS 35
#define BUSY_BATCHES 16
/* Until its first trial, a reader is busy as soon as this many have come in this many batches. */
#define EARLY_EVENTS 48
#define EARLY_BATCHES 6
/* One event in each batch does little harm, and may be a program that awaits each. It gets longer.
 */
#define LOCKSTEP_NS (3 * NS_PER_S)

#define ROUNDS 3
#define RETRIES_MAX 3
#define SETTLE_NS (20 * NS_PER_MS)
#define ECHO_NS (60 * NS_PER_MS)
#define ECHO_WINDOWS 6
/* More than one window is full, since its echo may come only in the next. */
#define SMALL_ECHO_WINDOWS 4
/* How long the effects of earlier output may go on after the suspect's socket is empty. */
#define PATIENCE_SHORT_NS (300 * NS_PER_MS)
#define PATIENCE_LONG_NS NS_PER_S
#define HOLD_MAX_NS (10 * NS_PER_S)
/* What a reader, and the programs after it, may have buffered. */
#define BUFFERED_BYTES MIB
#define BACKOFF_MAX_NS (256 * NS_PER_S)

#define HALF_PERIOD_NS (500 * NS_PER_MS)
/* An echo is skipped if it is this large, and has grown this often without shrinking. */
#define LARGE_ECHO 64
#define GROWTH_MAX 3

#define WARNINGS_PER_MINUTE 10

/* Chance passes only the short windows. The last one lets the echo of the third round end. */
static const uint64_t quiet_ns[ROUNDS + 1] = { 30 * NS_PER_MS, 100 * NS_PER_MS, 300 * NS_PER_MS,
					       30 * NS_PER_MS };

void feedback_init(struct feedback *feedback, struct channel_registry *registry)
{
	*feedback = (struct feedback){ .registry = registry };
	list_init(&feedback->held);
	list_init(&feedback->damped);
}

static void write_until(struct feedback *feedback, struct reader *reader, uint64_t order)
{
	reader->until_order = order;
	registry_mark_ready(feedback->registry, reader);
}

static void release(struct feedback *feedback, struct reader *reader)
{
	list_remove(&reader->feedback_link);
	reader->suspect = NULL;
	write_until(feedback, reader, CURSOR_NO_ORDER);
}

static void release_each(struct feedback *feedback, struct list *readers)
{
	LIST_EACH(struct reader, reader, readers, feedback_link)
		release(feedback, reader);
}

void feedback_release_all(struct feedback *feedback)
{
	release_each(feedback, &feedback->held);
	release_each(feedback, &feedback->damped);
}

static bool is_behind(const struct reader *reader)
{
	int unread = 0;

	return reader->is_blocked || (ioctl(reader->fd, SIOCOUTQ, &unread) == 0 && unread);
}

static uint64_t records_waiting(const struct cursor *cursor)
{
	return cursor->channel->backlog.next_index - cursor->place.index;
}

/* Whether as much again as is waiting, going by the newest lines, would push records out. */
static bool is_at_risk(const struct cursor *cursor)
{
	const struct backlog *backlog = &cursor->channel->backlog;
	const struct chunk *chunk = backlog->newest;

	if (!chunk || !chunk->count)
		return false;

	size_t each = chunk->used / chunk->count + sizeof(struct backlog_entry);

	return backlog_first_index_after(backlog, records_waiting(cursor) * each) >
	       cursor->place.index;
}

static void skip_large_echo(struct cursor *cursor)
{
	struct reader *reader = cursor->reader;

	if (reader->damping.growth < GROWTH_MAX || records_waiting(cursor) < LARGE_ECHO)
		return;
	cursor_skip(cursor, LOSS_FEEDBACK);
	/* The lost record has an echo too, so it waits for the next batch. */
	reader->until_order = 0;
}

static void send_batch(struct feedback *feedback, struct reader *reader, uint64_t now_ns)
{
	reader->damping = (struct damping){
		.due_ns = now_ns + HALF_PERIOD_NS,
		.seq = channel_next_seq(reader->suspect->channel),
		.sent = records_waiting(reader->suspect),
		.growth = reader->damping.growth,
	};
	write_until(feedback, reader, reader->timeline->next_order);
}

/* Events in the half second after a batch are its echo. Those in the other half are not. */
static void advance_damping(struct feedback *feedback, struct reader *reader, uint64_t now_ns)
{
	struct damping *damping = &reader->damping;
	uint64_t count = channel_next_seq(reader->suspect->channel) - damping->seq;

	if (!damping->has_echo) {
		if (count < damping->sent)
			damping->growth = 0;
		else if (damping->sent && count > damping->sent)
			damping->growth = MIN(damping->growth + 1, GROWTH_MAX);
		skip_large_echo(reader->suspect);
		damping->has_echo = true;
		damping->echo = count;
		damping->seq += count;
		damping->due_ns = now_ns + HALF_PERIOD_NS;
	} else if ((!damping->echo && damping->growth < GROWTH_MAX) ||
		   (2 * count >= BUSY_EVENTS && 4 * count > 3 * damping->echo)) {
		release(feedback, reader);
	} else {
		send_batch(feedback, reader, now_ns);
	}
}

static void report(struct feedback *feedback, struct cursor *cursor, uint64_t now_ns)
{
	struct reader *reader = cursor->reader;
	const char *name = cursor->channel->name;
	char time[WALLCLOCK_TEXT_BYTES];

	if (cursor->activity.is_reported)
		return;
	cursor->activity.is_reported = true;
	wallclock_put(&reader->timeline->clock, now_ns, time);
	text_printf(&reader->own, "{\"type\":\"feedback\",\"sub\":\"%s\",\"time\":%.*s}\n", name,
		    (int)sizeof(time), time);
	if (log_is_due(&feedback->minute_ns))
		feedback->warnings = 0;
	if (feedback->warnings++ >= WARNINGS_PER_MINUTE)
		return;
	log_about(LOG_WARNING, name,
		  "subscription %s: the reader with pid %d causes the events that it reads, so it "
		  "now gets one batch a second; leave out the programs that handle its output, "
		  "with a filter such as COMM != \"jq\"",
		  name, reader->pid);
}

/* Returns the cursor that is on trial, or NULL if it has gone or there is no trial. */
static struct cursor *suspect_of(const struct feedback *feedback)
{
	struct reader *reader = LIST_HEAD_OF(&feedback->held, struct reader, feedback_link);

	return reader ? reader->suspect : NULL;
}

static void convict(struct feedback *feedback, struct cursor *cursor, uint64_t now_ns)
{
	struct reader *reader = cursor->reader;
	bool grows = feedback->trial.was_losing || feedback->trial.growth >= ROUNDS - 1;

	list_remove(&reader->feedback_link);
	list_append(&feedback->damped, &reader->feedback_link);
	release_each(feedback, &feedback->held);
	cursor->activity.backoff_ns = 0;
	reader->damping.growth = grows ? GROWTH_MAX : 0;
	report(feedback, cursor, now_ns);
	skip_large_echo(cursor);
	send_batch(feedback, reader, now_ns);
}

static void back_off(struct cursor *cursor, uint64_t now_ns)
{
	struct activity *activity = &cursor->activity;

	/* An early trial has little to go on, so the next follows once a whole second is measured.
	 */
	if (!activity->is_early)
		activity->backoff_ns = MIN(4 * MAX(activity->backoff_ns, NS_PER_S), BACKOFF_MAX_NS);
	else
		activity->rate = 0;
	activity->next_trial_ns = now_ns + activity->backoff_ns;
}

/* If the events went on, that also clears each other reader that was held and had caught up. */
static void acquit(struct feedback *feedback, struct cursor *suspect, uint64_t now_ns)
{
	bool went_on = feedback->trial.phase != TRIAL_ECHO;

	/* Events that stopped at least once point to a loop, on a host that is too busy to show it.
	 */
	if ((!went_on || feedback->trial.round) && suspect->activity.retries++ < RETRIES_MAX) {
		suspect->activity.rate = 0;
		release_each(feedback, &feedback->held);
		return;
	}

	LIST_EACH(struct cursor, cursor, &suspect->channel->cursors, channel_link)
		if (cursor == suspect ||
		    (went_on && cursor->activity.next_trial_ns <= now_ns &&
		     !cursor->reader->until_order && !is_behind(cursor->reader)))
			back_off(cursor, now_ns);
	release_each(feedback, &feedback->held);
}

static void open_window(struct trial *trial, enum trial_phase phase, const struct cursor *suspect,
			uint64_t now_ns)
{
	trial->windows = phase == trial->phase ? trial->windows + 1 : 1;
	trial->phase = phase;
	trial->window_ns = phase == TRIAL_SETTLE ? SETTLE_NS : ECHO_NS;
	/* The programs behind a reader that lags can pause for longer than a short window. */
	if (phase == TRIAL_QUIET)
		trial->window_ns =
			MAX(quiet_ns[trial->round], MIN(trial->patience_ns, PATIENCE_LONG_NS) / 3);
	trial->due_ns = now_ns + trial->window_ns;
	trial->window_seq = channel_next_seq(suspect->channel);
}

static void begin_round(struct trial *trial, struct cursor *suspect, uint64_t now_ns)
{
	suspect->reader->until_order = 0;
	trial->hold_ns = trial->behind_ns = now_ns;
	trial->hold_seq = channel_next_seq(suspect->channel);
	open_window(trial, TRIAL_SETTLE, suspect, now_ns);
}

/* A reader that keeps up, at a rate that is not rising, is held for one window only. */
static uint64_t choose_patience(const struct cursor *suspect)
{
	const struct activity *activity = &suspect->activity;
	const struct reader *reader = suspect->reader;
	bool is_rising = activity->trial_rate && 4 * activity->rate > 5 * activity->trial_rate;

	if (reader->is_blocked || reader->fell_behind)
		return MAX(PATIENCE_SHORT_NS, BUFFERED_BYTES * NS_PER_S / MAX(activity->bytes, 1));
	return is_rising || is_behind(reader) ? PATIENCE_SHORT_NS : 0;
}

/* All readers are held, or two that each have a loop would cover for each other. */
static void begin_trial(struct feedback *feedback, struct cursor *suspect, uint64_t now_ns)
{
	feedback->trial = (struct trial){
		.rate = suspect->activity.rate,
		.patience_ns = choose_patience(suspect),
		.was_losing = suspect->reader->fell_behind,
	};
	suspect->activity.trial_rate = suspect->activity.rate;
	suspect->reader->suspect = suspect;
	list_append(&feedback->held, &suspect->reader->feedback_link);
	LIST_EACH(struct cursor, cursor, &suspect->channel->cursors, channel_link) {
		if (list_empty(&cursor->reader->feedback_link) &&
		    !cursor->reader->refuses_damping) {
			list_append(&feedback->held, &cursor->reader->feedback_link);
			cursor->reader->until_order = 0;
		}
	}
	begin_round(&feedback->trial, suspect, now_ns);
}

/* A suspect that is behind still works on what it was sent. Readers that keep up do not wait. */
static bool waits_for_suspect(struct feedback *feedback, struct cursor *suspect, uint64_t now_ns)
{
	struct trial *trial = &feedback->trial;
	uint64_t count = channel_next_seq(suspect->channel) - trial->hold_seq;
	uint64_t usual = trial->rate * (now_ns - trial->hold_ns) / NS_PER_S;

	/* A growing loop has more under way than the last second's rate suggests. */
	if (trial->patience_ns >= PATIENCE_LONG_NS && 2 * count > 3 * usual)
		trial->behind_ns = now_ns;
	if (is_behind(suspect->reader)) {
		trial->behind_ns = now_ns;
		trial->patience_ns = MAX(trial->patience_ns, PATIENCE_LONG_NS);
	}
	if (now_ns > MIN(trial->behind_ns + (trial->round + 1) * trial->patience_ns,
			 trial->hold_ns + HOLD_MAX_NS))
		return false;
	LIST_EACH(struct reader, reader, &feedback->held, feedback_link)
		if (!reader->suspect && !reader->fell_behind)
			release(feedback, reader);
	return true;
}

/*
 * The suspect gets no more than it needs for one window, so that the next round is short. One that
 * lags starts with less, since each of its records may cause many events.
 */
static void send_for_echo(struct feedback *feedback, struct cursor *suspect, uint64_t now_ns)
{
	struct trial *trial = &feedback->trial;
	uint64_t needed = MAX(LARGE_ECHO, trial->rate * ECHO_NS / NS_PER_S);

	open_window(trial, TRIAL_ECHO, suspect, now_ns);
	if (trial->patience_ns && trial->windows <= SMALL_ECHO_WINDOWS)
		needed /= 8;
	trial->sent += MIN(records_waiting(suspect), needed);
	write_until(feedback, suspect->reader, cursor_order_after(suspect, needed));
}

static void begin_echo(struct feedback *feedback, struct cursor *suspect, uint64_t now_ns)
{
	struct trial *trial = &feedback->trial;
	uint64_t waiting = records_waiting(suspect);

	trial->growth += trial->round && waiting > trial->waiting + trial->sent / 4;
	trial->waiting = waiting;
	trial->sent = 0;
	send_for_echo(feedback, suspect, now_ns);
}

static void advance_trial(struct feedback *feedback, struct cursor *suspect, uint64_t now_ns)
{
	struct trial *trial = &feedback->trial;
	uint64_t count = channel_next_seq(suspect->channel) - trial->window_seq;
	/* Up to a quarter of the rate may have other causes. */
	bool is_quiet = 4 * count <= trial->rate * trial->window_ns / NS_PER_S;

	if (trial->phase == TRIAL_ECHO) {
		if (!is_quiet) {
			trial->round++;
			begin_round(trial, suspect, now_ns);
		} else if (trial->windows < (trial->patience_ns ? ECHO_WINDOWS : 1)) {
			send_for_echo(feedback, suspect, now_ns);
		} else {
			acquit(feedback, suspect, now_ns);
		}
	} else if (trial->phase == TRIAL_SETTLE || ((!is_quiet || is_behind(suspect->reader)) &&
						    waits_for_suspect(feedback, suspect, now_ns))) {
		open_window(trial, TRIAL_QUIET, suspect, now_ns);
	} else if (trial->round == ROUNDS) {
		convict(feedback, suspect, now_ns);
	} else if (is_quiet) {
		begin_echo(feedback, suspect, now_ns);
	} else {
		acquit(feedback, suspect, now_ns);
	}
}

/* Holding output must not cost a reader records, unless it was losing them anyway. */
static void relieve(struct feedback *feedback, struct cursor *cursor, uint64_t now_ns)
{
	struct reader *reader = cursor->reader;
	struct cursor *suspect = suspect_of(feedback);

	if (suspect && suspect->reader == reader) {
		if (!feedback->trial.was_losing)
			acquit(feedback, suspect, now_ns);
	} else if (reader->suspect) {
		skip_large_echo(reader->suspect);
		if (is_at_risk(cursor))
			write_until(feedback, reader, reader->timeline->next_order);
	} else if (!reader->fell_behind) {
		release(feedback, reader);
	}
}

static void measure(struct cursor *cursor, uint64_t now_ns)
{
	struct activity *activity = &cursor->activity;
	uint64_t elapsed_ns = now_ns - activity->start_ns, seq = channel_next_seq(cursor->channel);

	activity->batches++;

	uint64_t count = seq - activity->start_seq;
	bool is_lockstep = 4 * count <= 5 * (uint64_t)activity->batches;
	bool is_early = !activity->trial_rate && !is_lockstep && elapsed_ns >= NS_PER_MS &&
			elapsed_ns < NS_PER_S && activity->batches >= EARLY_BATCHES &&
			count >= EARLY_EVENTS;

	if (elapsed_ns <
		    (is_lockstep && activity->batches >= BUSY_BATCHES ? LOCKSTEP_NS : NS_PER_S) &&
	    !is_early)
		return;
	activity->is_early = is_early;
	activity->rate = count * 1000 / (elapsed_ns / NS_PER_MS);
	activity->bytes = (cursor->reader->written_bytes - activity->start_bytes) * 1000 /
			  (MIN(elapsed_ns, NS_PER_S) / NS_PER_MS);
	if ((activity->batches < BUSY_BATCHES && !is_early) || !activity->bytes)
		activity->rate = 0;
	activity->start_ns = now_ns;
	activity->start_seq = seq;
	activity->start_bytes = cursor->reader->written_bytes;
	activity->batches = 0;
}

static bool is_due_for_trial(const struct cursor *cursor, uint64_t now_ns)
{
	return !cursor->reader->refuses_damping && cursor->activity.rate >= BUSY_EVENTS &&
	       now_ns >= cursor->activity.next_trial_ns &&
	       list_empty(&cursor->reader->feedback_link) &&
	       (cursor->reader->fell_behind || !is_at_risk(cursor));
}

void feedback_observe(struct feedback *feedback, uint64_t now_ns)
{
	LIST_EACH(struct channel, channel, &feedback->registry->timeline.changed, changed_link) {
		LIST_EACH(struct cursor, cursor, &channel->cursors, channel_link) {
			measure(cursor, now_ns);
			if (list_empty(&feedback->held) && is_due_for_trial(cursor, now_ns))
				begin_trial(feedback, cursor, now_ns);
			if (cursor->reader->until_order != CURSOR_NO_ORDER && is_at_risk(cursor))
				relieve(feedback, cursor, now_ns);
		}
	}
}

uint64_t feedback_due_ns(const struct feedback *feedback)
{
	uint64_t due_ns = list_empty(&feedback->held) ? FEEDBACK_NEVER : feedback->trial.due_ns;

	LIST_EACH(struct reader, reader, &feedback->damped, feedback_link)
		due_ns = MIN(due_ns, reader->damping.due_ns);
	return due_ns;
}

void feedback_advance(struct feedback *feedback, uint64_t due_ns, uint64_t now_ns)
{
	struct cursor *suspect = suspect_of(feedback);

	if (!suspect)
		release_each(feedback, &feedback->held);
	else if (feedback->trial.due_ns <= due_ns)
		advance_trial(feedback, suspect, now_ns);
	LIST_EACH(struct reader, reader, &feedback->damped, feedback_link) {
		if (!reader->suspect)
			release(feedback, reader);
		else if (reader->damping.due_ns <= due_ns)
			advance_damping(feedback, reader, now_ns);
	}
}
