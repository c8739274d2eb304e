#include "source/probe.h"

#include "base/cleanup.h"

struct site_plans {
	struct probe_site *sites;
	struct fetch_plan **plans;
	size_t count;
};

static void site_plans_clear(struct site_plans *work)
{
	for (size_t i = 0; i < work->count; i++)
		fetch_plan_free(work->plans[i]);
	free(work->plans);
	free(work->sites);
}

static int compile_filter(struct event_source *source, const char *text, char **ret,
			  struct error *err)
{
	int r = fetch_plan_filter(source->plan, text, ret, err);

	if (fetch_plan_may_reject(source->plan))
		source->traits &= ~SOURCE_CAN_COUNT;
	return r;
}

static bool rewrite(const struct event_source *source, struct sample *sample)
{
	return fetch_plan_rewrite(source->plan, sample);
}

int probe_acquire(const struct source_request *request, const char *name,
		  const struct probe_definition *definition, const struct fetch_target *targets,
		  struct event_source *source, struct error *err)
{
	struct probe_definition complete = *definition;
	CLEANUP(site_plans_clear)
	struct site_plans work = { calloc(complete.site_count, sizeof(*work.sites)),
				   .plans = calloc(complete.site_count, sizeof(void *)) };
	int r;

	if (!work.sites || !work.plans)
		return error_no_memory(err);
	for (size_t i = 0; i < complete.site_count; i++) {
		if ((r = fetch_compile(&targets[i], request->fetch, &work.plans[i], err)) < 0)
			return r;
		work.count++;
		work.sites[i] = definition->sites[i];
		work.sites[i].args = fetch_plan_arguments(work.plans[i]);
	}
	complete.sites = work.sites;
	if ((r = dynamic_event_acquire(request, name, &complete, source, err)) < 0)
		return r;
	source->plan = TAKE(work.plans[0]);
	source->compile_filter = compile_filter;
	source->rewrite = fetch_plan_needs_rewrite(source->plan) ? rewrite : NULL;
	return fetch_plan_bind(source->plan, source->format, err);
}
