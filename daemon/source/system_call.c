#include "source/system_call.h"

#include "base/cleanup.h"
#include "common/span.h"
#include "source/probe.h"

#define ENTER_PREFIX "syscalls:sys_enter_"

#if defined(__x86_64__)
#define WRAPPER_PREFIX "__x64_sys_"
#elif defined(__aarch64__)
#define WRAPPER_PREFIX "__arm64_sys_"
#else
#define WRAPPER_PREFIX ""
#endif

DEFINE_CLEANUP(struct fetch_plan *, fetch_plan_free);

static int check_support(const struct source_request *request, struct error *err)
{
	if (!*WRAPPER_PREFIX)
		return error_set(err, ENOENT, "that works only on x86-64 and arm64");
	return tracefs_check_kprobes(request->catalog->tracefs, err) < 0 ? -ENOENT : 0;
}

static int add_null_fields(const struct source_request *request, const struct fetch_target *target,
			   struct event_source *source, struct error *err)
{
	CLEANUP(fetch_plan_freep) struct fetch_plan *plan = NULL;

	return fetch_compile(target, request->fetch, &plan, err)
		       ?: fetch_plan_bind_null(plan, source->format, err);
}

static int define(const struct source_request *request, const struct fetch_target *target,
		  struct event_source *source, struct error *err)
{
	struct event_source probe = { .kind = source->kind };
	char place[256];
	const struct probe_definition definition = {
		PROBE_KERNEL, .sites = &(struct probe_site){ .place = place }, .site_count = 1
	};

	snprintf(place, sizeof(place), WRAPPER_PREFIX "%s", target->event + strlen(ENTER_PREFIX));

	int r = probe_acquire(request, target->event, &definition, target, &probe, err);

	if (r < 0) {
		source_release(&probe);
		return r;
	}
	probe.traits = source->traits;
	/* It never fires within another probe, but old kernels count each failed read as a miss. */
	probe.cannot_miss = true;
	source_release(source);
	*source = probe;
	return 0;
}

int system_call_fetch(const struct source_request *request, struct event_source *source,
		      struct error *err)
{
	const struct spec *spec = request->spec;
	const struct fetch_target target = { source->format->name, .system_call = source->format,
					     .filter = spec ? spec_kernel_filter(spec) : NULL };

	if (!starts_with(target.event, ENTER_PREFIX))
		return error_set(
			err, EINVAL,
			"fetch: %s has only its own fields; fetch applies to probes and to "
			"syscalls:sys_enter_*",
			target.event);

	int r = check_support(request, err) ?: define(request, &target, source, err);

	/* An optional subscription does without what this kernel, or this daemon, cannot have. */
	if ((r == -ENOENT || r == -EACCES) && spec && spec->optional)
		return add_null_fields(request, &target, source, err);
	if (r == -ENOENT)
		return error_prefix(err, ENOTSUP, "fetch: a system call needs a kprobe, but ");
	return r;
}
