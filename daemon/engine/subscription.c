#include "engine/subscription.h"

#include "base/clock.h"
#include "base/log.h"
#include "engine/evlist_builder.h"
#include "engine/groups.h"
#include "filter/filter.h"
#include "perf/perf_fd.h"

/*
 * Execs and exits are few enough for the daemon to take all of the host's. A period or a paused
 * ring would count those of other units.
 */
static bool tests_unit_itself(const struct subscription *sub)
{
	const struct spec *spec = sub->spec;

	for (size_t i = 0; i < sub->sources.start_count; i++)
		if (!(sub->sources.items[i].source.traits & (SOURCE_IS_EXEC | SOURCE_IS_EXIT)))
			return false;
	return spec->unit && spec->sample_every <= 1 && !spec->max_rate &&
	       sub->runtime->tracker->has_global_pids && perf_fd_supports(PERF_FEATURE_CGROUP);
}

/* Builds what stands between a sample and its record. */
static int build_pipeline(struct subscription *sub, struct error *err)
{
	const struct runtime *runtime = sub->runtime;
	const struct spec *spec = sub->spec;
	int r;

	if (spec->interval_ns)
		r = encoder_check_fields(spec, &sub->sources, err) ?: summary_new(spec, &sub->sources, &sub->summary, err)
			    ?: summary_encoder_new(sub->summary, runtime->ksyms,
						   &sub->summary_encoder, err);
	else
		r = encoder_new(spec, &sub->sources, runtime->ksyms, runtime->self.in_pid_namespace,
				&sub->encoder, err);
	if (r == 0 && spec->until.count)
		r = pairs_new(spec, &sub->sources, &sub->pairs, err);
	if (r < 0 || (r = keep_new(spec, &sub->sources, &sub->keep, err)) < 0)
		return r;
	sub->enriches_ends =
		sub->pairs && (pairs_enrich_ends(sub->pairs) || keep_enriches_ends(sub->keep));
	for (size_t i = 0; i < sub->sources.count; i++)
		if (!(sub->sources.items[i].source.traits & SOURCE_CAN_FILTER))
			sub->own_pid = getpid();

	unsigned for_keys = (sub->summary ? summary_context(sub->summary) : 0) |
			    (sub->pairs ? pairs_context(sub->pairs) : 0) | keep_context(sub->keep);

	if ((sub->scope.is_open_to_all = tests_unit_itself(sub)))
		for_keys |= CONTEXT_CGROUP;
	return enricher_init(&sub->enricher, runtime->tracker, spec, &sub->sources, for_keys, err);
}

/* A stopped unit has no cgroup, and neither has one that starts after the daemon. */
static bool may_wait_for_cgroup(const struct spec *spec, const struct subscription *before)
{
	const char *earlier = before ? before->spec->cgroup : NULL;

	return spec->optional || !spec->cgroup || (earlier && strcmp(earlier, spec->cgroup) == 0);
}

/* A service's first process is in the cgroup before it has set up its mounts. */
static bool is_starting(const struct subscription *sub, const struct subscription *before)
{
	return before && before->scope.cgroup.id != sub->scope.cgroup.id &&
	       spec_equal(before->spec, sub->spec);
}

/* Until a scope has a process, the host's root stands in for its own. */
static int resolve_sources(struct subscription *sub, const struct subscription *before,
			   struct error *err)
{
	struct source_origin origin = { &sub->runtime->catalog,
					.before = before ? &before->sources : NULL,
					.root_is_interim = is_starting(sub, before) };
	CLEANUP(close_fd) int root_fd = sub->names_files ? scope_open_root(&sub->scope) : -1;

	/* The breakpoints hold instructions of the old contents, and would corrupt the program. */
	if (before && source_list_is_overwritten(&before->sources) && sub->names_files) {
		sub->overwritten_ns = clock_mono_ns();
		return 0;
	}
	if (root_fd == -ESRCH) {
		origin.root_is_interim = sub->scope.has_cgroup;
		root_fd = scope_open_root(&SCOPE_HOST);
	}
	if (sub->names_files && root_fd < 0) {
		error_set(err, root_fd,
			  "cannot open the root directory that its paths are in: %m; the daemon "
			  "needs CAP_SYS_PTRACE");
		return spec_locate(sub->spec, "event", root_fd, err);
	}
	origin.root_fd = root_fd;
	return source_list_resolve(&sub->sources, sub->spec, &origin, err);
}

/* `and` joins the filter if the kernel can run it. Otherwise it stays, and runs as `keep` does. */
static int resolve_narrowed(struct subscription *sub, const struct subscription *before,
			    struct error *err)
{
	struct spec *spec = sub->spec;

	if (spec->narrowing && filter_is_whole(spec->narrowing) && spec_join_filters(spec)) {
		if (resolve_sources(sub, before, err) == 0 && sub->sources.count)
			return 0;
		source_list_clear(&sub->sources);
		free(TAKE(spec->joined_filter));
	}
	return resolve_sources(sub, before, err);
}

int subscription_new(struct spec *spec, struct tracer tracer, const struct subscription *before,
		     struct runtime *runtime, struct subscription **ret, struct error *err)
{
	struct subscription *sub = *ret = malloc(sizeof(*sub));
	bool has_host = !runtime->catalog.is_offline;
	int r;

	if (!sub) {
		spec_free(spec);
		return error_no_memory(err);
	}
	*sub = (struct subscription){
		spec,
		runtime,
		tracer,
		.scope = SCOPE_HOST,
		.awaits_slots = before && before->gives_up_slots,
		.names_files = source_list_names_files(spec),
		/* A client that asks for its own process means it. */
		.client_pid = spec->pid == (uint64_t)tracer.pid ? 0 : tracer.pid,
		/* A pause by request lasts until the config says something else than it did. */
		.is_paused = before && before->spec->enabled == spec->enabled ? before->is_paused
									      : !spec->enabled,
	};
	list_init(&sub->link);
	if (before && sub->awaits_slots)
		sub->stale = before->stale;
	if ((has_host && (r = scope_find(&sub->scope, spec, may_wait_for_cgroup(spec, before),
					 runtime->catalog.inotify_fd, err)) < 0) ||
	    (r = resolve_narrowed(sub, before, err)) < 0 ||
	    (sub->sources.count && (r = build_pipeline(sub, err)) < 0))
		return r;
	if (has_host && (r = groups_find_acl(&spec->readers, &sub->acl, err)) < 0)
		return spec_locate(spec, "readers", r, err);
	if ((r = evlist_builder_run(sub, err)) < 0)
		return r;
	if (before && before->scope.pid == sub->scope.pid)
		sub->scope.root = before->scope.root;
	tracker_need_complete(&sub->enricher.need);
	sub->enricher.need.ring_bytes = sub->config.ring_bytes;
	return 0;
}

bool subscription_is_waiting(const struct subscription *sub)
{
	return !sub->sources.count || sub->awaits_slots ||
	       (scope_is_waiting(&sub->scope) && !sub->scope.is_open_to_all);
}

static int open_on(struct subscription *sub, const struct cpuset *cpus, struct error *err)
{
	const struct spec *spec = sub->spec;
	int r = scope_open_evlist(&sub->scope, &sub->config, cpus, spec->from_exec,
				  sub->runtime->worker, &sub->evlist, err);

	if (r > 0)
		log_about(
			LOG_WARNING, spec->name,
			"%s: process %d keeps starting threads, so one that is running now may be "
			"missed; cgroup and unit have no such race",
			spec->name, sub->scope.pid);
	if (r >= 0 || (r == -ESRCH && spec->optional))
		return 0;
	if (sub->sources.count && sub->sources.items[0].source.counter && r != -ESRCH &&
	    r != -ENOBUFS && r != -E2BIG)
		return spec_locate(spec, "event", r, err);
	return spec_locate(spec, r == -EBADMSG ? "filter" : spec->pid ? "pid" : NULL, r, err);
}

int subscription_open(struct subscription *sub, struct error *err)
{
	return subscription_is_waiting(sub) ? 0 : open_on(sub, &sub->runtime->online, err);
}

int subscription_try(struct subscription *sub, struct error *err)
{
	struct cpuset one = { 0 };

	cpuset_add(&one, cpuset_next(&sub->runtime->online, 0));
	sub->config.cpus = one;
	sub->config.ring_bytes = MIN(sub->config.ring_bytes, 1);
	for (size_t i = 0; i < sub->config.count; i++)
		sub->config.events[i].wakeup = EVSEL_POLLED;

	int r = open_on(sub, &one, err);

	evlist_free(TAKE(sub->evlist));
	return r;
}

bool subscription_fits_evlist(const struct subscription *sub, const struct subscription *before)
{
	return before->evlist && !cpuset_count(&before->stale) && !subscription_is_waiting(sub) &&
	       scope_equal(&sub->scope, &before->scope) &&
	       source_list_has_same_targets(&sub->sources, &before->sources) &&
	       evlist_config_equal(&sub->config, &before->config);
}

/*
 * The switch relies on both evlists seeing each hit, the newer one first. Events of one task are
 * ordered otherwise, a period starts afresh, and a pair's two halves could go to different evlists.
 */
static bool can_overlap(const struct subscription *sub)
{
	/* The switch cannot tell a source's extras from the source. */
	if (sub->config.count > sub->sources.count)
		return false;
	for (size_t i = 0; i < sub->config.count; i++) {
		const struct evsel *event = &sub->config.events[i];

		if (event->is_end || event->attr.sample_period > 1 ||
		    !(sub->sources.items[i].source.traits & SOURCE_CAN_OPEN_TWICE))
			return false;
	}
	return !sub->scope.pid;
}

/* With another `fetch` or another file, a name stands for another event of the kernel. */
static bool keeps_its_events(const struct subscription *sub, const struct subscription *before)
{
	for (size_t i = 0; i < sub->sources.start_count; i++) {
		const struct event_source *source = &sub->sources.items[i].source;
		const struct event_source *earlier =
			source_list_find(&before->sources, source->format->name, false);

		if (earlier && earlier->attr.config != source->attr.config)
			return false;
	}
	return true;
}

bool subscription_may_overlap(const struct subscription *sub, const struct subscription *before)
{
	return can_overlap(sub) && can_overlap(before) && keeps_its_events(sub, before) &&
	       scope_equal(&sub->scope, &before->scope) &&
	       !sub->config.ring_bytes == !before->config.ring_bytes;
}

void subscription_log_filters(const struct subscription *sub)
{
	const struct source_list *sources = &sub->sources;

	for (size_t i = 0; i < sources->count; i++)
		log_debug("%s: %s%s%s", sub->spec->name, source_list_name(sources, i),
			  sources->items[i].filter ? ": " : "", sources->items[i].filter ?: "");
}

void subscription_log_warnings(const struct subscription *sub)
{
	const struct spec *spec = sub->spec;

	source_list_log_warnings(&sub->sources, spec);
	if (spec->pid && sub->config.count && sub->config.events[0].surplus_samples)
		log_about(
			LOG_WARNING, spec->name,
			"%s: with pid, this kernel adds two samples for each new thread or child; "
			"use unit or max_rate for a true estimate",
			spec->name);
	if (scope_is_waiting(&sub->scope))
		log_about(LOG_WARNING, spec->name, "%s: waiting for %s, which has no cgroup now",
			  spec->name, spec->cgroup ?: spec->unit);
	if (spec->pid && !sub->scope.root.pid && !subscription_is_waiting(sub))
		log_about(LOG_WARNING, spec->name, "%s: there is no process %d", spec->name,
			  sub->scope.pid);
}

void subscription_free(struct subscription *sub)
{
	list_remove(&sub->link);
	enricher_clear(&sub->enricher);
	recorder_free(sub->new_recorder);
	keep_free(sub->keep);
	free(sub->group_cache);
	pairs_free(sub->pairs);
	summary_encoder_free(sub->summary_encoder);
	summary_free(sub->summary);
	encoder_free(sub->encoder);
	evlist_config_clear(&sub->config);
	source_list_clear(&sub->sources);
	scope_clear(&sub->scope);
	spec_free(sub->spec);
	free(sub);
}
