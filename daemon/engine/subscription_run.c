/* The path of each sample through a running subscription, and its timers. */
#include "base/clock.h"
#include "base/log.h"
#include "engine/shipped_services.h"
#include "engine/subscription_counters.h"
#include "engine/triggers.h"

/* Starts expire in batches. An end that comes in between is still found to be too late. */
#define EXPIRY_STEP_NS (100 * NS_PER_MS)
#define SCOPE_DEPTH_MAX 256

/* Ends up to until_ns may have been missed. Returns whether open pairs were given up. */
static bool give_up_pairs(struct subscription *sub, uint64_t until_ns)
{
	bool had_open = sub->pairs && pairs_counts(sub->pairs)->open;

	if (sub->pairs)
		pairs_distrust(sub->pairs, until_ns);
	return had_open;
}

/* After a loss, a start could take the end of a later one, unless no key is ever used again. */
static void distrust_pairs(struct subscription *sub, uint64_t until_ns)
{
	if (sub->pairs && !pairs_have_unique_keys(sub->pairs))
		give_up_pairs(sub, until_ns);
}

static void lose(struct subscription *sub, enum loss_reason reason, uint64_t count,
		 uint64_t until_ns)
{
	distrust_pairs(sub, until_ns);
	if (sub->summary) {
		summary_lose(sub->summary, count);
		channel_count_lost(sub->channel, reason, count);
	} else if (sub->channel->recorder) {
		/* A loss is reported before any sample that is newer than its start. */
		recorder_lose(sub->channel->recorder, reason, count, sub->sample_ns, until_ns);
	} else if (count) {
		channel_lose(sub->channel, reason, count);
	}
}

/* Counts the hit as lost if handling it has failed. */
static inline void lose_if_failed(struct subscription *sub, int code, uint64_t until_ns)
{
	if (UNLIKELY(code < 0))
		lose(sub, code == -ENOMEM ? LOSS_NO_MEMORY : LOSS_UNDECODABLE, 1, until_ns);
}

static void add_throttle_gap(struct subscription *sub, uint64_t time_ns)
{
	sub->throttle_gap_ns = time_ns;
	give_up_pairs(sub, time_ns);
	channel_add_gap(sub->channel, (struct gap){ "throttled", -1 });
}

static void on_throttle_timer(struct stream_timer *timer)
{
	add_throttle_gap(CONTAINER_OF(timer, struct subscription, throttle_timer), timer->at_ns);
}

/* The kernel throttles anew on each tick, so one gap stands for up to a second of that. */
static void on_record(void *userdata, const struct perf_event_header *record, uint64_t time_ns)
{
	struct subscription *sub = userdata;
	uint64_t next_ns = sub->throttle_gap_ns + NS_PER_S;

	if (record->type != PERF_RECORD_THROTTLE || !sub->is_live ||
	    stream_timer_is_set(&sub->throttle_timer))
		return;
	if (!sub->throttle_gap_ns)
		log_about(LOG_WARNING, sub->spec->name,
			  "%s: the kernel throttles its samples; take fewer, or raise the sysctl "
			  "kernel.perf_event_max_sample_rate",
			  sub->spec->name);
	if (time_ns >= next_ns)
		add_throttle_gap(sub, time_ns);
	else
		evlist_set_timer(sub->evlist, &sub->throttle_timer, next_ns);
}

static void on_loss(void *userdata, const struct evlist_loss *loss)
{
	static const enum loss_reason reasons[] = {
		[EVLIST_RING_FULL] = LOSS_RING_FULL,
		[EVLIST_PAUSED] = LOSS_RATE_LIMIT,
		[EVLIST_UNDECODABLE] = LOSS_UNDECODABLE,
	};
	struct subscription *sub = userdata;

	source_list_distrust(&sub->sources);
	if (sub->is_live)
		lose(sub, reasons[loss->cause], loss->count, loss->until_ns);
}

/* While the rings have room, they hold what a reader that is keeping up cannot take yet. */
static bool should_wait_for_reader(struct subscription *sub, const struct hit *hit, size_t bytes)
{
	return !hit->end && channel_would_drop_unread(sub->channel, bytes) &&
	       evlist_may_wait(sub->evlist) &&
	       clock_mono_ns() < hit->sample->time_ns + DRAIN_WAIT_MAX_NS;
}

/* published is the channel's count from before the record of time_ns, which may have been lost. */
static inline void fire_if_trigger(struct subscription *sub, uint64_t published, uint64_t time_ns)
{
	if (UNLIKELY(sub->channel->is_trigger) && sub->channel->published != published)
		triggers_fire(sub, sub->channel->backlog.next_seq - 1, time_ns);
}

/* This function and the next three return false to put the sample off. */
static inline bool publish(struct subscription *sub, const struct hit *hit)
{
	if (sub->summary) {
		lose_if_failed(sub, summary_add(sub->summary, hit), 0);
		return true;
	}

	size_t max_bytes = encoder_prepare(sub->encoder, hit);
	uint64_t published = sub->channel->published;

	if (recorder_holds(sub->channel->recorder, hit_time_ns(hit))) {
		encoder_hold(sub->encoder, sub->channel->recorder, hit, max_bytes);
		return true;
	}
	if (UNLIKELY(!backlog_has_room(&sub->channel->backlog, max_bytes)) &&
	    should_wait_for_reader(sub, hit, max_bytes))
		return false;
	encoder_publish(sub->encoder, sub->channel, hit, max_bytes);
	fire_if_trigger(sub, published, hit_time_ns(hit));
	return true;
}

/* Goes on with what is known if that is complete, or if waiting is unsafe or has lasted too long.
 */
static inline bool enrich(struct subscription *sub, const struct sample *sample, bool is_published)
{
	return LIKELY(enricher_enrich(&sub->enricher, sample, is_published)) ||
	       !evlist_may_wait(sub->evlist) || !enricher_should_wait(&sub->enricher, sample);
}

static void set_expiry(struct subscription *sub, uint64_t now_ns)
{
	uint64_t next_ns = pairs_expire(sub->pairs, now_ns);

	if (next_ns)
		evlist_set_timer(sub->evlist, &sub->expiry_timer,
				 MAX(next_ns, now_ns + EXPIRY_STEP_NS));
}

static void on_expiry(struct stream_timer *timer)
{
	set_expiry(CONTAINER_OF(timer, struct subscription, expiry_timer), timer->at_ns);
}

static bool is_discarded(struct subscription *sub, const struct hit *hit, const char *end_comm)
{
	bool passes = keep_test(sub->keep, hit, end_comm);

	sub->channel->discarded += !passes;
	return !passes;
}

static inline bool take_event(struct subscription *sub, const struct sample *sample)
{
	struct hit hit = { sample, NULL, &sub->enricher.context };
	bool is_tested = sub->keep && !sub->pairs;

	/* Where the fields decide, nothing has to be looked up. */
	if (UNLIKELY(is_tested) && is_discarded(sub, &(struct hit){ .sample = sample }, NULL))
		return true;
	if (!enrich(sub, sample, true))
		return false;
	if (UNLIKELY(is_tested) && keep_reads_context(sub->keep) && is_discarded(sub, &hit, NULL))
		return true;
	if (!sub->pairs)
		return publish(sub, &hit);
	lose_if_failed(sub, pairs_start(sub->pairs, &hit), sample->time_ns);
	if (!stream_timer_is_set(&sub->expiry_timer))
		set_expiry(sub, sample->time_ns);
	return true;
}

static bool take_end(struct subscription *sub, const struct sample *sample)
{
	struct hit end = { sample, NULL, &sub->enricher.context }, pair;

	if (sample->time_ns > sub->last_end_ns)
		return true;
	if (sub->enriches_ends && !enrich(sub, sample, false))
		return false;

	int r = pairs_end(sub->pairs, &end, &pair);
	const char *end_comm = sub->enriches_ends ? blob_data(end.context->task.comm) : NULL;

	if (r > 0 && !is_discarded(sub, &pair, end_comm))
		publish(sub, &pair);
	lose_if_failed(sub, r, sample->time_ns);
	return true;
}

/* The kernel's filter leaves out the client's first thread, and this finds the others. */
static bool is_left_out(const struct subscription *sub, const struct sample *sample)
{
	if (UNLIKELY(sub->channel->shipped_readers) && shipped_services_caused(sub, sample))
		return true;
	return UNLIKELY(sample->pid == sub->client_pid || sample->pid == sub->own_pid) &&
	       sample->pid &&
	       !event_format_in_irq(source_list_format(&sub->sources, sample->event), sample->raw,
				    sample->raw_size);
}

/* For a scope that is open to all. Returns 1 if the hit is the unit's, or -EAGAIN to put it off. */
static int test_unit(struct subscription *sub, const struct sample *sample)
{
	const struct cgroup *cgroup;

	if (sample->cgroup_id == sub->scope.cgroup.id)
		return 1;

	bool is_pending = tracker_find_cgroup(sub->runtime->tracker, sample->cgroup_id, &cgroup);

	if (cgroup && cgroup->path)
		return cgroup_scope_has_path(&sub->scope.cgroup, cgroup->path);
	if (is_pending && evlist_may_wait(sub->evlist) &&
	    enricher_should_wait(&sub->enricher, sample))
		return -EAGAIN;
	if (sub->unknown_cgroup_id != sample->cgroup_id)
		channel_add_gap(sub->channel, (struct gap){ "reattached", .cpu = -1 });
	sub->unknown_cgroup_id = sample->cgroup_id;
	return 0;
}

static inline __attribute__((always_inline)) bool
take_sample(struct subscription *sub, const struct sample *sample, const struct source_extra *extra)
{
	const struct event_source *source = &sub->sources.items[sample->event].source;
	bool is_end = sample->event >= sub->sources.start_count;
	struct sample rewritten;

	sub->sample_ns = sample->time_ns;
	if (UNLIKELY(!sub->is_live || (!is_end && is_left_out(sub, sample))))
		return true;
	if (UNLIKELY(sub->scope.is_open_to_all) && !is_end) {
		int r = test_unit(sub, sample);

		if (r <= 0)
			return r == 0;
	}
	if (UNLIKELY(source->rewrite)) {
		rewritten = *sample;
		sample = &rewritten;
		if (!(extra ? extra->rewrite : source->rewrite)(source, &rewritten))
			return true;
	}
	if (UNLIKELY(!rate_limit_admits(&sub->rate_limit, sample->time_ns))) {
		lose(sub, LOSS_RATE_LIMIT, 1, sample->time_ns);
		return true;
	}
	if (!(is_end ? take_end(sub, sample) : take_event(sub, sample)))
		return false;
	rate_limit_take(&sub->rate_limit);
	return true;
}

static __attribute__((noinline)) bool take_extra(struct subscription *sub, struct sample sample)
{
	const struct source_extra *extra =
		source_list_extra(&sub->sources, sample.event - sub->sources.count, &sample.event);

	if (!extra->is_observer)
		return take_sample(sub, &sample, extra);
	extra->rewrite(&sub->sources.items[sample.event].source, &sample);
	return true;
}

static bool on_sample(void *userdata, const struct sample *sample)
{
	struct subscription *sub = userdata;

	return LIKELY(sample->event < sub->sources.count) ? take_sample(sub, sample, NULL)
							  : take_extra(sub, *sample);
}

void subscription_set_handler(struct subscription *sub)
{
	static const struct evlist_handler handler = { on_sample, on_record, .loss = on_loss };

	if (sub->evlist)
		evlist_set_handler(
			sub->evlist,
			sub->config.has_counters ? &subscription_counter_handler : &handler, sub);
}

static void add_count(void *userdata, int cpu, uint64_t hits)
{
	summary_count(userdata, cpu, hits);
}

static void close_interval(struct subscription *sub, uint64_t end_ns)
{
	sub->is_probing = false;
	if (sub->config.has_counters)
		subscription_read_counters(sub);
	else if (!evlist_ring_bytes(sub->evlist))
		evlist_read_counts(sub->evlist, add_count, sub->summary);
	CPUSET_EACH(cpu, evlist_cpus(sub->evlist))
		summary_count(sub->summary, cpu, 0);
	end_ns = MAX(end_ns, sub->interval_start_ns);

	uint64_t published = sub->channel->published;

	summary_encoder_publish(sub->summary_encoder, sub->channel, sub->interval_start_ns, end_ns);
	fire_if_trigger(sub, published, end_ns);
	sub->interval_start_ns = end_ns;
}

static void open_interval(struct subscription *sub)
{
	evlist_set_timer(sub->evlist, &sub->interval_timer,
			 sub->interval_start_ns + sub->spec->interval_ns);
}

static void on_interval(struct stream_timer *timer)
{
	struct subscription *sub = CONTAINER_OF(timer, struct subscription, interval_timer);
	uint64_t length_ns = sub->spec->interval_ns, end_ns = sub->interval_start_ns + length_ns;

	if (sub->config.has_counters && sub->config.ring_bytes && !sub->is_probing) {
		sub->is_probing = true;
		evlist_set_probes(sub->evlist, true);
		evlist_set_timer(sub->evlist, timer, clock_mono_ns() + EVLIST_PROBE_WAIT_NS);
		return;
	}
	/* A counter cannot say when its hits came, so intervals that were missed become one. */
	if (!evlist_ring_bytes(sub->evlist) || sub->config.has_counters)
		end_ns += (clock_mono_ns() - end_ns) / length_ns * length_ns;
	close_interval(sub, end_ns);
	open_interval(sub);
}

void subscription_start(struct subscription *sub, uint64_t now_ns)
{
	if (sub->is_live || !sub->evlist)
		return;
	sub->is_live = true;
	sub->interval_start_ns = sub->sample_ns = now_ns;
	sub->last_end_ns = UINT64_MAX;
	rate_limit_start(&sub->rate_limit, sub->spec->max_rate, sub->evlist);
	stream_timer_init(&sub->interval_timer, on_interval);
	stream_timer_init(&sub->expiry_timer, on_expiry);
	stream_timer_init(&sub->throttle_timer, on_throttle_timer);
	if (sub->summary)
		open_interval(sub);
}

void subscription_report_misses(struct subscription *sub)
{
	uint64_t misses = source_list_misses(&sub->sources);

	if (!sub->is_live || misses == sub->misses)
		return;
	sub->misses = misses;
	source_list_distrust(&sub->sources);
	distrust_pairs(sub, 0);
	channel_add_gap(sub->channel, (struct gap){ "probe_missed", -1 });
}

void subscription_report_detached(struct subscription *sub, const struct process *process)
{
	if (!sub->is_live || !sub->scope.pid)
		return;
	for (int depth = 0; process && depth < SCOPE_DEPTH_MAX;
	     depth++, process = process->parent) {
		if (process->pid == sub->scope.pid) {
			channel_add_gap(sub->channel, (struct gap){ "detached", -1 });
			return;
		}
	}
}

bool subscription_stop(struct subscription *sub, uint64_t now_ns)
{
	if (!sub->is_live)
		return false;
	subscription_report_misses(sub);
	rate_limit_stop(&sub->rate_limit);
	stream_timer_cancel(&sub->interval_timer);
	stream_timer_cancel(&sub->expiry_timer);
	if (stream_timer_is_set(&sub->throttle_timer))
		add_throttle_gap(sub, now_ns);
	stream_timer_cancel(&sub->throttle_timer);
	if (sub->summary)
		close_interval(sub, now_ns);
	channel_report_losses(sub->channel);
	sub->is_live = false;
	return give_up_pairs(sub, 0);
}

void subscription_inherit(struct subscription *sub, struct subscription *from)
{
	if (sub->summary && from->summary)
		summary_inherit(sub->summary, from->summary);
	if (sub->pairs && from->pairs) {
		struct pair_counts *counts = pairs_counts(sub->pairs);
		const struct pair_counts *earlier = pairs_counts(from->pairs);

		counts->unmatched += earlier->unmatched;
		counts->expired += earlier->expired;
		counts->dropped += earlier->dropped;
	}
	/* Otherwise each reload would grant another second's worth of max_rate. */
	if (from->rate_limit.window_end_ns > clock_mono_ns()) {
		sub->rate_limit.window_end_ns = from->rate_limit.window_end_ns;
		sub->rate_limit.used += from->rate_limit.used;
	}
}
