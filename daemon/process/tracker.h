/*
 * Keeps the daemon's one table of tasks, processes and cgroups. The kernel's side-band records keep
 * it current (tracker_input.h), and /proc fills in what is older than they are (proc_query.h).
 * All calls are for the loop.
 */
#pragma once

#include "process/cgroupfs.h"
#include "process/cgroups.h"
#include "process/proc_cache.h"
#include "process/proc_queue.h"
#include "process/user_names.h"
#include "stack/stack.h"
#include "unwind/unwinder.h"

struct tracker {
	struct proc_cache cache;
	struct stack_table stacks;
	struct unwinder *unwinder;
	struct blob **idle_comms; /* by CPU */
	struct blob *last_ids,
		*last_namespaces; /* Most processes have the same as the one before. */
	uint64_t record_ns;       /* of the last side-band record */
	uint64_t ids_followed_ns; /* Since when PROC_IDS has been followed without a break. */
	struct user_names *users; /* or NULL */
	bool sees_passwd, init_sees_passwd; /* The daemon, and process 1, have the host's. */
	unsigned reported; /* Of ATTRS_SET_BY_CALLS, those whose changes the kernel can report. */

	/* These never change, so any thread may read them. */
	int proc_fd;                       /* or -1 */
	bool has_global_pids;              /* The daemon is in the first pid namespace. */
	struct namespaces namespaces;      /* the daemon's own */
	struct namespaces init_namespaces; /* of process 1, or zeros */
	struct proc_queue *scans, *prefetches;

	bool is_scanning;        /* all tasks */
	uint64_t scan_ns;        /* when the last such scan began */
	bool scan_was_too_early; /* Records were lost after it had begun. */
	uint64_t scan_took_ns;
	struct event *scan_timer, *chroot_timer;
	unsigned preload_attrs;
	bool preloads_all; /* A subscription that needs those covers more than one process. */
	struct text preload_pids; /* that are still to be read */

	bool knows_code, is_scanning_code;

	bool keeps_cgroups, is_scanning_cgroups, warned_of_cgroupfs;
	struct cgroups cgroups;
	struct cgroupfs cgroupfs; /* Once it is found, it never changes. */
	uint64_t cgroup_scan_ns;
	size_t scanned_cgroup_bytes;
	struct proc_queue *container_lookups;
	struct stream_timer container_timer;
};

/* /proc is read on proc_worker, which must be freed first. The caller sets stacks.ksyms. */
int tracker_new(struct drain *drain, struct worker *proc_worker, struct tracker **ret,
		struct error *err);
void tracker_free(struct tracker *tracker);

/* Frees what no sample from oldest_ns on can need. */
void tracker_trim(struct tracker *tracker, uint64_t oldest_ns);

/* Records about tasks between the two times are missing, so /proc is scanned again. */
void tracker_lose_tasks(struct tracker *tracker, uint64_t from_ns, uint64_t until_ns);

/*
 * From now on the kernel reports the changes of just these attributes. For those in restarted, it
 * may have missed some until now.
 */
void tracker_follow(struct tracker *tracker, unsigned attrs, unsigned restarted,
		    bool keeps_cgroups);

/* For a side-band sample: the entry of the process that the task belonged to, or NULL. */
struct proc_info *tracker_open_info(struct tracker *tracker, int32_t tid, uint64_t time_ns);

/* Takes value, and makes it the attribute's present one, unless a change may have been missed. */
struct version *tracker_set(struct tracker *tracker, struct proc_info *info, unsigned attr,
			    void *value, uint64_t time_ns);

/* Whether a process with these mounts, and in no chroot, is sure to have the host's users. */
static inline bool tracker_shares_mounts(const struct tracker *tracker,
					 const struct namespaces *namespaces)
{
	return (tracker->sees_passwd && namespaces->mounts == tracker->namespaces.mounts) ||
	       (tracker->init_sees_passwd && namespaces->mounts == tracker->init_namespaces.mounts);
}

/* A suspend moves the clock by which /proc tells when a process started. */
void tracker_sync_boot_clock(struct tracker *tracker);

/* tracker_scan.c */

void tracker_scan_all(struct tracker *tracker);
void tracker_scan_task(struct tracker *tracker, struct task *task);

/*
 * Reads preload_attrs for one process, or with pid 0 for all if preloads_all. They cannot be read
 * once a process has begun to exit, which may be its first event.
 */
void tracker_preload(struct tracker *tracker, int32_t pid);
void tracker_continue_preload(struct tracker *tracker);

/* Whether a scan or a preload is under way, and worth waiting for. */
bool tracker_is_loading(struct tracker *tracker);

/* tracker_code.c */

/* Lists the BPF programs, if kernel addresses are named and their records do not cover all. */
void tracker_scan_code(struct tracker *tracker);

/* tracker_cgroups.c */

void tracker_add_cgroup(struct tracker *tracker, const struct sideband *record);
void tracker_scan_cgroups(struct tracker *tracker);

/* Sets *ret to the cgroup or to NULL. Returns true if a job that may add to that is under way. */
bool tracker_find_cgroup(struct tracker *tracker, uint64_t id, const struct cgroup **ret);

/* tracker_containers.c */

/* Returns false without memory. */
bool tracker_init_containers(struct tracker *tracker, struct worker *worker, struct drain *drain);

/* If the host turns out to have a container runtime, new cgroups are looked for each second. */
void tracker_look_for_runtimes(struct tracker *tracker);

/* Looks up the names that it lacks, if that is due. Returns true while that is worth waiting for.
 */
bool tracker_name_container(struct tracker *tracker, struct container *container);
