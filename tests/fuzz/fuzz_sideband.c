/* The input is a run of side-band records. In any order they must leave the tables sound. */
#include "process/cgroups.h"
#include "process/proc_cache.h"
#include "stack/maps.h"

/* So few that they are reused all the time. */
#define PID_MASK 7

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void apply(struct proc_cache *cache, struct cgroups *cgroups, struct sideband *record,
		  uint64_t time_ns)
{
	record->pid &= PID_MASK;
	record->tid &= PID_MASK;
	record->parent_pid &= PID_MASK;
	record->parent_tid &= PID_MASK;
	tasks_apply(&cache->tasks, record, time_ns);

	struct proc_info *info =
		proc_cache_get(cache, tasks_find_process(&cache->tasks, record->pid));

	if (record->kind == SIDEBAND_CGROUP)
		cgroups_add(cgroups, record->cgroup_id, record->name);
	if (record->kind == SIDEBAND_NAMESPACES)
		tasks_lose_records(&cache->tasks, time_ns, time_ns + 100);
	if (record->kind == SIDEBAND_MMAP && info) {
		struct maps *maps = TAKE(info->attrs[PROC_MAPS].value);

		maps_add_record(&maps, record, time_ns);
		proc_cache_set(cache, info, &info->attrs[PROC_MAPS], maps);
	}
	proc_cache_trim(cache, time_ns / 2, time_ns);
}

static void check(struct tasks *tasks)
{
	for (int32_t pid = 0; pid <= PID_MASK; pid++) {
		const struct task *task = tasks_find(tasks, pid);
		struct process *process = task ? task->process : NULL;
		unsigned running = 0;

		if (!process)
			continue;
		LIST_EACH(struct task, thread, &process->threads, sibling)
			running += !thread->exited;
		if (tasks_find_process(tasks, process->pid) != process ||
		    running != process->running_threads)
			abort();
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct perf_event_header header;
	struct cgroups cgroups = { 0 };
	struct proc_cache cache;

	proc_cache_init(&cache);
	cache.followed = ATTRS_ALL;
	for (size_t at = 0; size - at >= sizeof(header); at += header.size) {
		memcpy(&header, data + at, sizeof(header));
		if (header.size < sizeof(header) || header.size > size - at)
			break;

		void *copy = memcpy(malloc(header.size), data + at, header.size);
		struct sideband record;

		if (sideband_parse(copy, &record))
			apply(&cache, &cgroups, &record, at + 1);
		free(copy);
		check(&cache.tasks);
	}
	tasks_clear(&cache.tasks);
	cgroups_clear(&cgroups);
	if (cache.bytes || cgroups.bytes || cache.tasks.exited_count || cache.tasks.history.count)
		abort();
	return 0;
}
