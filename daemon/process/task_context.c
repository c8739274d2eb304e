#include "process/task_context.h"

#include <signal.h>

void describe_identity(struct proc_query *query, struct process *process, struct task_context *ret)
{
	if (UNLIKELY(!process->id.pid))
		proc_query_scan(query, &process->leader);

	struct process *parent = process_parent_at(process, query->time_ns);

	ret->id = process->id;
	ret->ppid = process->parent_pid;
	if (!parent)
		return;
	if (UNLIKELY(!parent->id.pid))
		proc_query_scan(query, &parent->leader);
	ret->parent_id = parent->id;
	ret->parent_comm = history_value_at(&parent->leader.comm, query->time_ns);
}

/* The mount namespace of a process that is known to be in no chroot; or NULL. */
static const struct namespaces *find_mounts(struct proc_query *query, struct process *process)
{
	void *values[PROC_ATTR_COUNT];

	proc_query_attrs(query, process, ATTR(NAMESPACES) | ATTR(ROOT), values);

	const bool *is_chrooted = blob_data(values[PROC_ROOT]);

	return is_chrooted && !*is_chrooted ? blob_data(values[PROC_NAMESPACES]) : NULL;
}

/* Returns NULL if /proc cannot tell. While it is being read, the answer is no. */
static const bool *read_sees_passwd(struct proc_query *query, struct process *process)
{
	static const bool no = false;
	struct proc_query own = { query->tracker, query->queue, .time_ns = query->time_ns };
	void *values[PROC_ATTR_COUNT];

	proc_query_attrs(&own, process, ATTR(SEES_PASSWD), values);
	query->is_pending |= own.is_pending;
	return own.is_pending ? &no : blob_data(values[PROC_SEES_PASSWD]);
}

/*
 * A sandboxed service has mounts of its own and the host's users, and only /proc tells it from a
 * container. If the process is gone, a parent with the same mounts can tell. The parent is asked
 * afresh, since the mounts may have changed just before the child's exec.
 */
static bool sees_passwd(struct proc_query *query, struct process *process)
{
	struct tracker *tracker = query->tracker;
	const struct namespaces *own = find_mounts(query, process);

	if (!own || tracker_shares_mounts(tracker, own))
		return own;

	struct process *parent = process_parent_at(process, query->time_ns);
	struct proc_info *info = parent ? parent->info : NULL;
	const struct namespaces *of_parent =
		info ? blob_data(history_value_at(&info->attrs[PROC_NAMESPACES], query->time_ns))
		     : NULL;
	bool is_shared = of_parent && of_parent->mounts == own->mounts;
	const struct version *earlier = is_shared ? &info->attrs[PROC_SEES_PASSWD] : NULL;

	if (earlier && earlier->value && !*(const bool *)blob_data(earlier->value))
		return false;

	const bool *sees = read_sees_passwd(query, process);

	if (sees || !is_shared || !find_mounts(query, parent))
		return sees && *sees;
	if (earlier->value && info->passwd_checked_ns < MAX(process->born_ns, process->exec_ns))
		proc_cache_change(&tracker->cache, info, ATTR(SEES_PASSWD), query->time_ns);
	sees = read_sees_passwd(query, parent);
	return sees && *sees;
}

/* Every system calls uid 0 the same. */
const struct blob *describe_user(struct proc_query *query, struct process *process, uint32_t uid)
{
	const struct blob *name = user_names_find(query->tracker->users, uid, &query->is_pending);

	return name && (!uid || sees_passwd(query, process)) ? name : NULL;
}

const struct blob *describe_login_user(struct proc_query *query, struct process *process,
				       const struct login *login)
{
	void *values[PROC_ATTR_COUNT];

	if (!user_names_find(query->tracker->users, login->uid, &query->is_pending))
		return NULL;
	for (int depth = 0; depth < ANCESTORS_MAX; depth++) {
		const struct blob *name = describe_user(query, process, login->uid);

		if (name)
			return name;
		process = process_parent_at(process, query->time_ns);
		proc_query_attrs(query, process, ATTR(LOGIN), values);
		if (!values[PROC_LOGIN] ||
		    memcmp(blob_data(values[PROC_LOGIN]), login, sizeof(*login)) != 0)
			break;
	}
	return NULL;
}

static void clear_ancestors(void *object)
{
	struct ancestors *ancestors = object;

	for (size_t i = 0; i < ancestors->count; i++) {
		ref_drop(ancestors->items[i].comm);
		ref_drop(ancestors->items[i].exe);
	}
}

static bool has_items(const struct ancestors *ancestors, const struct ancestor *items, size_t count,
		      bool is_cut)
{
	bool is_same = ancestors && ancestors->count == count && ancestors->is_cut == is_cut;

	for (size_t i = 0; is_same && i < count; i++)
		is_same = ancestors->items[i].pid == items[i].pid &&
			  ancestors->items[i].comm == items[i].comm &&
			  ancestors->items[i].exe == items[i].exe;
	return is_same;
}

static struct ancestors *ancestors_new(const struct ancestor *items, size_t count, bool is_cut)
{
	struct ancestors *ancestors =
		ref_new(sizeof(*ancestors) + count * sizeof(*items), clear_ancestors);

	if (!ancestors)
		return NULL;
	ancestors->count = count;
	ancestors->is_cut = is_cut;
	for (size_t i = 0; i < count; i++)
		ancestors->items[i] = (struct ancestor){ items[i].pid, ref_share(items[i].comm),
							 ref_share(items[i].exe) };
	return ancestors;
}

const struct ancestors *describe_ancestors(struct proc_query *query, struct process *process,
					   struct ancestors **last)
{
	struct ancestor items[ANCESTORS_MAX];
	void *values[PROC_ATTR_COUNT];
	size_t count = 0;

	if (!process->id.pid)
		proc_query_scan(query, &process->leader);
	if (process->parent_pid < 0)
		return NULL;
	while (process && process->parent_pid > 0 && count < ANCESTORS_MAX) {
		struct ancestor *item = &items[count++];

		*item = (struct ancestor){ .pid = process->parent_pid };
		if (!(process = process_parent_at(process, query->time_ns)))
			break;
		if (!process->id.pid)
			proc_query_scan(query, &process->leader);
		proc_query_attrs(query, process, ATTR(EXE), values);
		item->comm = history_value_at(&process->leader.comm, query->time_ns);
		item->exe = process_has_left(process) ? process->last_exe : values[PROC_EXE];
	}

	bool is_cut = !process || process->parent_pid;

	if (!has_items(*last, items, count, is_cut)) {
		ref_drop(*last);
		*last = ancestors_new(items, count, is_cut);
	}
	return *last;
}

/*
 * Recent kernels say so in a field, and the kprobe does too. Otherwise the last thread is the one
 * with the last EXIT record, which some kernels write only after the sample.
 */
static bool is_last_thread(struct proc_query *query, struct process *process,
			   const struct exit_clues *clues, const struct event_format *format,
			   const struct sample *sample)
{
	const struct field *field = event_format_field(format, "group_dead", NULL)
					    ?: event_format_field(format, "__group_dead", NULL);
	uint64_t is_last;

	if (field && field_read_integer(field, sample->raw, sample->raw_size, &is_last))
		return is_last;
	if (clues && clues->last_tid)
		return clues->last_tid == sample->tid;

	const struct task *task =
		tasks_find_at(&query->tracker->cache.tasks, sample->tid, query->time_ns);

	if (!process || !task)
		return sample->tid == sample->pid;
	/* Another thread's exec has ended this one. */
	if (process->exec_ns > query->time_ns)
		return false;
	if (task->exited)
		return !process->running_threads &&
		       (process->last_tid ?: process->pid) == sample->tid;
	query->is_pending |= process->running_threads > 1;
	return process->running_threads == 1;
}

struct process_end describe_end(struct proc_query *query, struct process *process,
				const struct event_format *format, const struct sample *sample)
{
	struct version *current =
		process && process->info ? &process->info->attrs[PROC_EXIT] : NULL;
	const struct version *version = current ? history_at(current, query->time_ns) : NULL;
	const struct exit_clues *clues = version ? blob_data(version->value) : NULL;
	struct process_end end = { is_last_thread(query, process, clues, format, sample),
				   .runtime_ns = -1 };

	if (!end.has_ended || !process)
		return end;

	const struct process *parent = process_parent_at(process, query->time_ns);

	if (clues && !exit_clues_conclude(clues, &end.status))
		query->is_pending |= version == current;
	end.is_oom_kill = clues && clues->is_oom_victim && end.status.signal == SIGKILL;
	end.runtime_ns = tasks_age_ns(&query->tracker->cache.tasks, process, query->time_ns);
	end.is_orphan = parent ? !parent->running_threads && parent->leader.exit_ns < query->time_ns
			       : process->id.pid && process->parent_pid < 0;
	return end;
}
