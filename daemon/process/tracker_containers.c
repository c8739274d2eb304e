/*
 * Gives cgroups the names of their containers. A runtime writes a container's file before it makes
 * the cgroup, and may delete it right after the last process. So the file is read as soon as the
 * cgroup is known, and the names stay for as long as the cgroup does.
 */
#include <fcntl.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/service_manager.h"
#include "process/cgroup_names.h"
#include "process/tracker.h"

/* The record of a new cgroup wakes nobody, and a container's first event may be its death. */
#define POLL_NS NS_PER_S
/* Events bring further tries, since the kubelet makes a log's link late. The pause doubles. */
#define RETRY_NS (250 * NS_PER_MS)
#define TRIES_MAX 8

struct container_lookup {
	struct proc_job job;
	struct tracker *tracker;
	struct container *container; /* or NULL, to learn only whether there is a runtime */
	struct container_names names;
	bool is_final, has_runtime;
};

static int open_host_root(void)
{
	int fd = is_in_container() ? open("/proc/1/root", O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

	return fd >= 0 ? fd : open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static void run_lookup(struct job *job)
{
	struct container_lookup *lookup = CONTAINER_OF(job, struct container_lookup, job.job);
	const char *path = lookup->container ? lookup->container->path : NULL;

	/* Whoever has a subtree of cgroups can put any container's id into a name there. */
	if (path && !cgroupfs_only_root_can_make(&lookup->tracker->cgroupfs, path)) {
		lookup->is_final = true;
		return;
	}

	CLEANUP(close_fd) int root_fd = open_host_root();
	CLEANUP(freep) char *id = path ? cgroup_name_container(path) : NULL;
	CLEANUP(freep) char *pod_uid = path ? cgroup_name_pod(path) : NULL;

	lookup->is_final = container_files_read(root_fd, id, pod_uid, &lookup->names) ||
			   (id ? lookup->names.container_name : lookup->names.pod_name);
	lookup->has_runtime = container_files_exist(root_fd);
}

/* A stream timer fires in a pass, and that has read the records of new cgroups. */
static void keep_polling(struct stream_timer *timer)
{
	struct tracker *tracker = CONTAINER_OF(timer, struct tracker, container_timer);

	if (tracker->keeps_cgroups && !stream_timer_is_set(timer))
		stream_timer_set(timer, tracker->container_lookups->drain,
				 clock_mono_ns() + POLL_NS);
}

static void take_names(struct container *container, struct container_lookup *lookup)
{
	const struct container_names *names = &lookup->names;

	container->is_awaited = false;
	container->retry_ns = lookup->is_final || container->tries == TRIES_MAX
				      ? UINT64_MAX
				      : clock_mono_ns() + (RETRY_NS << (container->tries - 1));
	if (!names->container_name && (!names->pod_name || container->names))
		return;
	log_debug("%s is container %s of pod %s", container->path, names->container_name ?: "-",
		  names->pod_name ?: "-");
	container_set_names(container, &lookup->names);
}

static void on_looked_up(struct proc_job *job)
{
	CLEANUP(freep)
	struct container_lookup *lookup = CONTAINER_OF(job, struct container_lookup, job);
	struct tracker *tracker = lookup->tracker;

	if (lookup->container)
		take_names(lookup->container, lookup);
	if (lookup->has_runtime)
		keep_polling(&tracker->container_timer);
	container_names_clear(&lookup->names);
	ref_drop(lookup->container);
}

static bool submit(struct tracker *tracker, struct container *container)
{
	struct container_lookup *lookup;

	/* The job reads tracker->cgroupfs, which never changes once it has a mount. */
	if (!tracker->cgroupfs.mount || !proc_queue_keeps_up(tracker->container_lookups) ||
	    !(lookup = malloc(sizeof(*lookup))))
		return false;
	*lookup =
		(struct container_lookup){ .tracker = tracker, .container = ref_share(container) };
	proc_queue_submit(tracker->container_lookups, &lookup->job, run_lookup, on_looked_up);
	return true;
}

bool tracker_init_containers(struct tracker *tracker, struct worker *worker, struct drain *drain)
{
	tracker->container_lookups = proc_queue_new(worker, drain);
	stream_timer_init(&tracker->container_timer, keep_polling);
	return tracker->container_lookups;
}

void tracker_look_for_runtimes(struct tracker *tracker)
{
	if (tracker->keeps_cgroups && !stream_timer_is_set(&tracker->container_timer))
		submit(tracker, NULL);
}

bool tracker_name_container(struct tracker *tracker, struct container *container)
{
	if (!container || LIKELY(container->retry_ns == UINT64_MAX))
		return false;
	if (!container->is_awaited && clock_mono_ns() > container->retry_ns &&
	    (container->is_awaited = submit(tracker, container)))
		container->tries++;
	return container->is_awaited && proc_queue_keeps_up(tracker->container_lookups);
}
