#include "process/proc_cache.h"

#define ATTRS_OF_PROGRAM (ATTR(EXE) | ATTR(ARGV) | ATTR(MAPS))
#define ATTRS_ENDED_BY_EXEC (ATTRS_OF_PROGRAM | ATTRS_OF_IDS | ATTR(SEES_PASSWD) | ATTR(EXIT))

static struct proc_cache *cache_of(struct tasks *tasks)
{
	return CONTAINER_OF(tasks, struct proc_cache, tasks);
}

/* Only present values count. The size of the history has a limit of its own. */
static void add_bytes(struct proc_cache *cache, struct proc_info *info, ptrdiff_t bytes)
{
	info->bytes += bytes;
	cache->bytes += bytes;
}

struct proc_info *proc_cache_get(struct proc_cache *cache, struct process *process)
{
	if (!process || LIKELY(process->info) || process_has_left(process))
		return process ? process->info : NULL;

	struct proc_info *info = process->info = malloc(sizeof(*info));

	if (!info)
		return NULL;
	*info = (struct proc_info){ .process = process };
	ATTRS_EACH(attr, ATTRS_ALL)
		info->attrs[attr].since_ns =
			MAX(process->leader.since_ns, cache->complete_since_ns[attr]);
	ATTRS_EACH(attr, ATTRS_ENDED_BY_EXEC)
		info->attrs[attr].since_ns = MAX(info->attrs[attr].since_ns, process->exec_ns);
	list_append(&cache->infos, &info->link);
	add_bytes(cache, info, sizeof(*info));
	return info;
}

void proc_cache_set(struct proc_cache *cache, struct proc_info *info, struct version *version,
		    void *value)
{
	if (version >= info->attrs && version < info->attrs + PROC_ATTR_COUNT)
		add_bytes(cache, info, (ptrdiff_t)(ref_bytes(value) - ref_bytes(version->value)));
	ref_drop(version->value);
	version->value = value;
}

static void change(struct proc_cache *cache, struct proc_info *info, unsigned attrs,
		   uint64_t until_ns, uint64_t since_ns)
{
	ATTRS_EACH(attr, attrs) {
		ptrdiff_t bytes = (ptrdiff_t)ref_bytes(info->attrs[attr].value);

		if (history_change(&cache->tasks.history, &info->attrs[attr], until_ns, since_ns))
			add_bytes(cache, info, -bytes);
	}
}

void proc_cache_change(struct proc_cache *cache, struct proc_info *info, unsigned attrs,
		       uint64_t time_ns)
{
	change(cache, info, attrs, time_ns, time_ns);
}

void proc_cache_lose_changes(struct proc_cache *cache, unsigned attrs, uint64_t from_ns,
			     uint64_t until_ns)
{
	ATTRS_EACH(attr, attrs)
		cache->complete_since_ns[attr] = MAX(cache->complete_since_ns[attr], until_ns);
	LIST_EACH(struct proc_info, info, &cache->infos, link)
		change(cache, info, attrs, from_ns, until_ns);
	if (attrs & ATTR(MAPS))
		proc_cache_await_no_mmap(cache);
}

void proc_cache_await_no_mmap(struct proc_cache *cache)
{
	LIST_EACH(struct proc_info, info, &cache->infos, link)
		info->awaits_mmap = 0;
}

/*
 * A clone can put the child into other namespaces and another cgroup, so those are not inherited.
 * An entry has the first thread's ids, root and directory, and another thread can change its own
 * alone.
 */
static void on_fork(struct tasks *tasks, struct process *child)
{
	struct proc_cache *cache = cache_of(tasks);
	bool is_wanted = cache->followed && cache->bytes < PROC_CACHE_MAX_BYTES;
	struct proc_info *from = is_wanted ? proc_cache_get(cache, child->parent) : NULL;
	struct proc_info *info = from ? proc_cache_get(cache, child) : NULL;

	if (!info)
		return;

	unsigned inherited = ATTRS_OF_PROGRAM | ATTR(LOGIN);

	if (!child->is_from_other_thread || from->ids_changed_ns <= from->process->exec_ns)
		inherited |= ATTR(IDS);
	if (!child->is_from_other_thread || from->root_changed_ns <= from->process->exec_ns)
		inherited |= ATTR(ROOT);
	if (!child->is_from_other_thread || from->thread_cwd_changed_ns <= from->process->exec_ns)
		inherited |= ATTR(CWD);
	ATTRS_EACH(attr, inherited & cache->followed) {
		struct version *version = &info->attrs[attr];

		version->is_inherited = version->since_ns == child->born_ns;
		if (version->is_inherited)
			proc_cache_set(cache, info, version, ref_share(from->attrs[attr].value));
		version->is_partial = from->attrs[attr].is_partial;
	}
}

/* awaits_mmap is left alone: the record that sets it may come just before this one. */
static void on_exec(struct tasks *tasks, struct process *process)
{
	proc_cache_change(cache_of(tasks), process->info, ATTRS_ENDED_BY_EXEC, process->exec_ns);
}

static void on_drop(struct tasks *tasks, struct process *process)
{
	struct proc_info *info = TAKE(process->info);
	const struct version *exe = &info->attrs[PROC_EXE];

	if (process_has_left(process) && !exe->is_partial)
		process->last_exe = ref_share(exe->value);
	ATTRS_EACH(attr, ATTRS_ALL)
		history_clear(&tasks->history, &info->attrs[attr]);
	cache_of(tasks)->bytes -= info->bytes;
	list_remove(&info->link);
	free(info);
}

/* Only an exec changes these two. The others may have changed, and no record could say so. */
static void on_repair(struct tasks *tasks, struct process *before, struct process *after,
		      bool has_same_program)
{
	struct proc_cache *cache = cache_of(tasks);
	unsigned kept = has_same_program ? ATTR(EXE) | ATTR(ARGV) : 0;
	struct proc_info *to = kept && !after->exec_ns ? proc_cache_get(cache, after) : NULL;

	change(cache, before->info, ATTRS_ALL & ~kept, before->leader.until_ns,
	       after->leader.since_ns);
	ATTRS_EACH(attr, to ? kept : 0) {
		const struct version *from = &before->info->attrs[attr];

		if (!from->value || from->is_partial)
			continue;
		proc_cache_set(cache, to, &to->attrs[attr], ref_share(from->value));
		to->attrs[attr].is_partial = false;
	}
}

void proc_cache_init(struct proc_cache *cache)
{
	static const struct tasks_hooks hooks = { on_fork, on_exec, on_repair, on_drop };

	*cache = (struct proc_cache){ 0 };
	tasks_init(&cache->tasks, &hooks);
	list_init(&cache->infos);
}

void proc_cache_trim(struct proc_cache *cache, uint64_t oldest_ns, uint64_t now_ns)
{
	tasks_trim(&cache->tasks, oldest_ns);
	while (cache->bytes > PROC_CACHE_MAX_BYTES) {
		on_drop(&cache->tasks,
			CONTAINER_OF(cache->infos.next, struct proc_info, link)->process);
		/* The entry was the only trace of that process's changes since its exec. */
		ATTRS_EACH(attr, ATTRS_ALL & ~(ATTR(EXE) | ATTR(ARGV)))
			cache->complete_since_ns[attr] =
				MAX(cache->complete_since_ns[attr], now_ns);
	}
}
