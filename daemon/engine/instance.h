/* A subscription with all that was found out to run it: its ACL, its scope and its evlists. */
#pragma once

#include "engine/evlist_builder.h"
#include "scope/cgroup_scope.h"
#include "scope/thread_map.h"

/* Who a trace belongs to. All zeros for a configured subscription. */
struct tracer {
	uint64_t serial; /* of the connection */
	pid_t pid;
};

struct instance {
	struct list link;
	struct subscription *subscription;
	struct tracer tracer;
	struct acl acl;
	bool is_paused;

	struct blueprint blueprint; /* until instance_settle() */
	struct text signature;
	struct root_process root;  /* with `pid` */
	struct cgroup_scope place; /* with `cgroup` or `unit`; the id is 0 while there is none */

	struct cpuset stale; /* CPUs on which its events are dead or missing */
	bool failed_to_reopen;
};

/*
 * Worker. Takes spec and opens nothing. before is what it would replace, or NULL. The caller frees
 * *ret even after a failure.
 */
int instance_new(struct spec *spec, struct tracer tracer, const struct instance *before,
		 const struct runtime *runtime, struct instance **ret, struct error *err);

/* Worker. Opens its evlists, disabled; or none, if it has to wait. */
int instance_open(struct instance *instance, const struct runtime *runtime, struct error *err);

/* Worker. In place of that: shows its events and filters to the kernel, on one CPU. */
int instance_try(struct instance *instance, const struct runtime *runtime, struct error *err);

/* Worker. Frees what only the opening needed. */
void instance_settle(struct instance *instance);

/* Worker. The evlists must not be attached. */
void instance_close(struct instance *instance);

/* Loop, after instance_close(). */
void instance_free(struct instance *instance);

/* Whether its cgroup has come or gone since it was made. Worker. */
bool instance_has_moved(const struct instance *instance, const struct runtime *runtime);

/* Whether the evlists of before are just what it needs. */
bool instance_fits_evlists(const struct instance *instance, const struct instance *before);

/* Whether its evlist can take over from that of before, with no hit missed or repeated. */
bool instance_may_overlap(const struct instance *instance, const struct instance *before);

/* Warns of each thing that it waits for. */
void instance_log_missing(const struct instance *instance);

static inline const struct spec *instance_spec(const struct instance *instance)
{
	return instance->subscription->spec;
}
