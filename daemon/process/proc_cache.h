/*
 * The one table of what is known about processes, for all subscriptions. A fork copies a process's
 * attributes and an exec ends them. Does no I/O and reads no clock.
 */
#pragma once

#include "process/proc_attrs.h"
#include "process/tasks.h"

/* Past this the oldest entries go, and /proc is asked again. A usual one takes 900 bytes. */
#define PROC_CACHE_MAX_BYTES (64 * MIB)

struct proc_info {
	struct version attrs[PROC_ATTR_COUNT];
	struct process *process;
	struct list link;
	size_t bytes;
	uint64_t ids_changed_ns, root_changed_ns, thread_cwd_changed_ns;
	uint64_t passwd_checked_ns; /* when the last read of PROC_SEES_PASSWD began */
	unsigned awaits_mmap; /* After an exec: the attributes that the next MMAP record begins. */
	bool was_gone;        /* The last read of /proc came too late. */
	struct proc_read *read; /* that is under way, or NULL */
};

struct proc_cache {
	struct tasks tasks;
	struct list infos; /* oldest first */
	size_t bytes;
	unsigned followed; /* The attributes whose changes the kernel reports. */
	uint64_t complete_since_ns[PROC_ATTR_COUNT]; /* An earlier change may have been missed. */
};

/* tasks_clear() empties it. */
void proc_cache_init(struct proc_cache *cache);

/* Like tasks_trim(), and also frees the oldest entries, down to the limit. */
void proc_cache_trim(struct proc_cache *cache, uint64_t oldest_ns, uint64_t now_ns);

/* Changes of these attributes between the two times may have been missed, in any process. */
void proc_cache_lose_changes(struct proc_cache *cache, unsigned attrs, uint64_t from_ns,
			     uint64_t until_ns);

/* Finds a process's entry or starts an empty one. Returns NULL for NULL, or without memory. */
struct proc_info *proc_cache_get(struct proc_cache *cache, struct process *process);

/* These attributes have just changed, to values that are not known yet. */
void proc_cache_change(struct proc_cache *cache, struct proc_info *info, unsigned attrs,
		       uint64_t time_ns);

/* Takes value, which may be NULL, and gives it to one of the entry's versions. */
void proc_cache_set(struct proc_cache *cache, struct proc_info *info, struct version *version,
		    void *value);

/* The next mapping to be reported of a process may not be the first since its exec. */
void proc_cache_await_no_mmap(struct proc_cache *cache);
