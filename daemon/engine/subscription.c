#include "engine/subscription.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "stream/reader.h"

/* Starts expire in batches. An end that comes in between is still found to be too late. */
#define EXPIRY_STEP_NS (100 * NS_PER_MS)

static void lose(struct subscription *subscription, enum loss_reason reason, uint64_t count,
		 uint64_t until_ns)
{
	subscription_distrust(subscription, until_ns);
	if (subscription->summary) {
		summary_lose(subscription->summary, count);
		subscription->channel->lost[reason] += count;
	} else if (count) {
		channel_lose(subscription->channel, reason, count);
	}
}

static void on_loss(void *userdata, const struct evlist_loss *loss)
{
	static const enum loss_reason reasons[] = {
		[EVLIST_RING_FULL] = LOSS_RING_FULL,
		[EVLIST_THROTTLED] = LOSS_RATE_LIMIT,
		[EVLIST_UNDECODABLE] = LOSS_UNDECODABLE,
	};
	struct subscription *subscription = userdata;

	if (subscription->is_live)
		lose(subscription, reasons[loss->cause], loss->count, loss->until_ns);
}

/* While the rings have room, they hold what a reader that is keeping up has no room for yet. */
static inline bool publish(struct subscription *subscription, const struct hit *hit, bool may_wait)
{
	struct channel *channel = subscription->channel;

	if (subscription->summary) {
		if (summary_add(subscription->summary, hit) < 0)
			lose(subscription, LOSS_UNDECODABLE, 1, 0);
		return true;
	}

	size_t max_bytes = encoder_max_bytes(subscription->encoder, hit);

	if (UNLIKELY(!backlog_has_room(&channel->backlog, max_bytes)) && may_wait &&
	    reader_is_in_the_way(channel, max_bytes))
		return false;
	encoder_publish(subscription->encoder, channel, hit, max_bytes);
	return true;
}

static void set_expiry(struct subscription *subscription, uint64_t now_ns)
{
	uint64_t next_ns = pairs_expire(subscription->pairs, now_ns);

	if (next_ns)
		stream_timer_set(&subscription->expiry_timer, subscription->surroundings->drain,
				 MAX(next_ns, now_ns + EXPIRY_STEP_NS));
}

static void on_expiry(struct stream_timer *timer)
{
	set_expiry(CONTAINER_OF(timer, struct subscription, expiry_timer), timer->at_ns);
}

static void take_start(struct subscription *subscription, const struct hit *start)
{
	if (pairs_start(subscription->pairs, start) < 0)
		lose(subscription, LOSS_UNDECODABLE, 1, start->sample->time_ns);
	if (!stream_timer_is_set(&subscription->expiry_timer))
		set_expiry(subscription, start->sample->time_ns);
}

/* This and the next return false to put the sample off. */
static inline bool take_event(struct subscription *subscription, const struct sample *sample)
{
	struct hit hit;

	hit.sample = sample;
	hit.end = NULL;
	if (!inquiry_answer(subscription->inquiry, sample, subscription->encoder, &hit.answer))
		return false;
	if (!subscription->pairs)
		return publish(subscription, &hit, sample->may_wait);
	take_start(subscription, &hit);
	return true;
}

static bool take_end(struct subscription *subscription, const struct sample *sample)
{
	struct hit end = { .sample = sample }, pair;

	if (sample->time_ns > subscription->last_end_ns)
		return true;
	if (subscription->asks_about_ends &&
	    !inquiry_answer(subscription->inquiry, sample, false, &end.answer))
		return false;

	int r = pairs_end(subscription->pairs, &end, &pair);
	if (r > 0)
		publish(subscription, &pair, false);
	else if (r < 0)
		lose(subscription, LOSS_UNDECODABLE, 1, sample->time_ns);
	return true;
}

/* The kernel's filter leaves out the client's first thread; this finds the others. */
static bool is_left_out(const struct subscription *subscription, const struct sample *sample)
{
	if (LIKELY(sample->pid != subscription->client_pid && sample->pid != subscription->own_pid))
		return false;

	const struct event_format *format = subscription->sources.formats[sample->event];

	return sample->pid &&
	       !(format && event_format_in_irq(format, sample->raw, sample->raw_size));
}

static bool on_sample(void *userdata, const struct sample *sample)
{
	struct subscription *subscription = userdata;
	bool is_end = sample->event >= subscription->sources.start_count;

	if (UNLIKELY(!subscription->is_live || (!is_end && is_left_out(subscription, sample))))
		return true;
	if (UNLIKELY(!limiter_admits(&subscription->limiter, sample->time_ns))) {
		lose(subscription, LOSS_RATE_LIMIT, 1, sample->time_ns);
		return true;
	}

	if (!(is_end ? take_end(subscription, sample) : take_event(subscription, sample)))
		return false;
	subscription->limiter.used++;
	return true;
}

static void add_count(void *userdata, int cpu, uint64_t hits)
{
	summary_count(userdata, cpu, hits);
}

static void close_interval(struct subscription *subscription, uint64_t end_ns)
{
	struct evlist *evlist = subscription->evlist;

	if (!evlist_ring_bytes(evlist))
		evlist_read_counts(evlist, add_count, subscription->summary);
	CPUSET_EACH(cpu, evlist_cpus(evlist))
		summary_count(subscription->summary, cpu, 0);
	end_ns = MAX(end_ns, subscription->interval_start_ns);
	summary_publish(subscription->summary, subscription->channel,
			subscription->interval_start_ns, end_ns);
	subscription->interval_start_ns = end_ns;
}

static void open_interval(struct subscription *subscription)
{
	stream_timer_set(&subscription->interval_timer, subscription->surroundings->drain,
			 subscription->interval_start_ns + subscription->spec->interval_ns);
}

static void on_interval(struct stream_timer *timer)
{
	struct subscription *subscription =
		CONTAINER_OF(timer, struct subscription, interval_timer);
	uint64_t length_ns = subscription->spec->interval_ns, end_ns = timer->at_ns;

	/* A counter cannot say when its hits came, so intervals that were slept through become one.
	 */
	if (!evlist_ring_bytes(subscription->evlist))
		end_ns += (clock_mono_ns() - end_ns) / length_ns * length_ns;
	close_interval(subscription, end_ns);
	open_interval(subscription);
}

static int build(struct subscription *subscription, struct error *err)
{
	const struct surroundings *surroundings = subscription->surroundings;
	const struct source_list *sources = &subscription->sources;
	const struct spec *spec = subscription->spec;
	struct inquiry_spec inquiry = { spec, sources->formats, sources->start_count,
					sources->count - sources->start_count, 0 };
	int r;

	if (spec->interval_ns)
		r = summary_new(spec, sources, surroundings->ksyms, &subscription->summary, err);
	else
		r = encoder_new(spec, sources, surroundings->ksyms, surroundings->in_pid_namespace,
				&subscription->encoder, err);
	if (r == 0 && spec->until.count)
		r = pairs_new(spec, sources, &subscription->pairs, err);
	if (r < 0)
		return r;

	subscription->asks_about_ends =
		subscription->pairs && pairs_ask_about_ends(subscription->pairs);
	if (subscription->summary)
		inquiry.also_context = summary_context(subscription->summary);
	if (subscription->pairs)
		inquiry.also_context |= pairs_context(subscription->pairs);
	subscription->context = spec->context | inquiry.also_context;
	return inquiry_new(surroundings->witness, &inquiry, &subscription->inquiry, err);
}

int subscription_new(struct spec *spec, struct source_list *sources,
		     const struct surroundings *surroundings, struct subscription **ret,
		     struct error *err)
{
	struct subscription *subscription = calloc(1, sizeof(*subscription));

	if (!subscription) {
		source_list_clear(sources);
		spec_free(spec);
		return error_no_memory(err);
	}
	subscription->spec = spec;
	subscription->sources = *sources;
	*sources = (struct source_list){ 0 };
	subscription->surroundings = surroundings;
	subscription->own_pid = spec_is_timed(spec) ? getpid() : 0;
	limiter_init(&subscription->limiter, spec->max_rate, surroundings->drain);
	stream_timer_init(&subscription->interval_timer, on_interval);
	stream_timer_init(&subscription->expiry_timer, on_expiry);

	/* The inquiry is made last, so what fails here can be freed on this thread. */
	int r = subscription->sources.count ? build(subscription, err) : 0;
	if (r < 0)
		subscription_free(TAKE(subscription));
	*ret = subscription;
	return MIN(r, 0);
}

void subscription_free(struct subscription *subscription)
{
	if (!subscription)
		return;
	inquiry_free(subscription->inquiry);
	pairs_free(subscription->pairs);
	summary_free(subscription->summary);
	encoder_free(subscription->encoder);
	source_list_clear(&subscription->sources);
	spec_free(subscription->spec);
	free(subscription);
}

void subscription_listen(struct subscription *subscription)
{
	static const struct evlist_handler handler = { .sample = on_sample, .loss = on_loss };

	if (!subscription->evlist)
		return;
	evlist_set_handler(subscription->evlist, &handler, subscription);
	inquiry_listen(subscription->inquiry, subscription->companion);
}

void subscription_start(struct subscription *subscription, uint64_t now_ns)
{
	if (subscription->is_live || !subscription->evlist)
		return;
	subscription->is_live = true;
	limiter_start(&subscription->limiter, subscription->evlist);
	subscription->interval_start_ns = now_ns;
	subscription->last_end_ns = UINT64_MAX;
	if (subscription->summary)
		open_interval(subscription);
}

void subscription_end_pairs(struct subscription *subscription, uint64_t now_ns)
{
	subscription->last_end_ns = now_ns;
}

bool subscription_stop(struct subscription *subscription, uint64_t now_ns)
{
	if (!subscription->is_live)
		return false;
	limiter_stop(&subscription->limiter);
	stream_timer_cancel(&subscription->interval_timer);
	stream_timer_cancel(&subscription->expiry_timer);
	if (subscription->summary)
		close_interval(subscription, now_ns);
	channel_report_losses(subscription->channel);
	subscription->is_live = false;
	return subscription_distrust(subscription, 0);
}

bool subscription_distrust(struct subscription *subscription, uint64_t until_ns)
{
	if (!subscription->pairs)
		return false;

	bool had_open = pairs_counts(subscription->pairs)->open;

	pairs_distrust(subscription->pairs, until_ns);
	return had_open;
}

void subscription_inherit(struct subscription *subscription, struct subscription *from)
{
	if (subscription->summary && from->summary)
		summary_inherit(subscription->summary, from->summary);
	if (subscription->pairs && from->pairs) {
		struct pair_counts *counts = pairs_counts(subscription->pairs);
		const struct pair_counts *earlier = pairs_counts(from->pairs);

		counts->unmatched += earlier->unmatched;
		counts->expired += earlier->expired;
		counts->dropped += earlier->dropped;
	}
	/* Otherwise each reload would grant another second's worth. */
	if (from->limiter.window_end_ns > clock_mono_ns()) {
		subscription->limiter.window_end_ns = from->limiter.window_end_ns;
		subscription->limiter.used += from->limiter.used;
	}
}
