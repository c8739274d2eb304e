#include "process/enricher.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "filter/filter.h"
#include "perf/perf_fd.h"
#include "process/argv.h"
#include "process/task_context.h"

#define FRAMES_MAX_PATH "/proc/sys/kernel/perf_event_max_stack"

static bool subject_is_local_pid(const struct enricher *enricher, size_t event)
{
	return enricher->sources->items[event].source.traits & SOURCE_HAS_LOCAL_PIDS &&
	       !field_is_internal(enricher->subjects[event]);
}

static bool matches_on_subject(const struct spec *spec)
{
	STRV_EACH(name, &spec->match)
		if (strcasestr(name, "subject."))
			return true;
	return false;
}

static int find_subjects(struct enricher *enricher, struct error *err)
{
	const struct source_list *sources = enricher->sources;
	const char *name = enricher->spec->subject;
	size_t first = sources->count;

	if (!(enricher->subjects = calloc(sources->count + 1, sizeof(void *))))
		return error_no_memory(err);
	for (size_t i = sources->count; i-- > 0;) {
		const struct event_format *format = source_list_format(sources, i);
		const struct field *field = enricher->subjects[i] =
			event_format_field(format, name, err);

		if (field && field->type != FIELD_INTEGER)
			return error_set(err, EINVAL, "%s of %s is a %s, and cannot hold a pid",
					 name, format->name, field->c_type);
		if (field && subject_is_local_pid(enricher, i))
			enricher->need.attrs |= ATTR(NAMESPACES);
		first = field ? i : first;
	}
	if (first == sources->count)
		return -EINVAL;
	if (first >= sources->start_count && !matches_on_subject(enricher->spec))
		return error_set(err, EINVAL,
				 "only the end has the field '%s', and a pair carries the subject "
				 "of its start",
				 name);
	if (!enricher->tracker->has_global_pids)
		log_about(
			LOG_WARNING, enricher->spec->name,
			"subjects will stay unknown: the kernel's fields hold the host's pids; run "
			"the daemon in the host's pid namespace");
	return 0;
}

/* Arguments are read only for tasks in events, so the filter's verdict must be known at the exec.
 */
static bool can_prefetch(const struct enricher *enricher, unsigned any_traits, bool only_execs)
{
	const struct spec *spec = enricher->spec;
	const char *filter = spec_kernel_filter(spec);

	if (!(enricher->wanted & CONTEXT_CMDLINE) || spec->sample_every > 1 ||
	    cpuset_count(&spec->cpus) || !(any_traits & (SOURCE_IS_EXEC | SOURCE_IS_EXIT)))
		return false;
	if (only_execs || !filter)
		return true;

	struct predicate *on_comm = predicate_new_for_comm(filter);

	predicate_free(on_comm);
	return on_comm != NULL;
}

static int find_need(struct enricher *enricher)
{
	const struct source_list *sources = enricher->sources;
	const struct spec *spec = enricher->spec;
	struct tracker_need *need = &enricher->need;
	bool only_execs = true, has_exec_ids = false;
	unsigned any_traits = 0;

	for (size_t i = 0; i < sources->start_count; i++) {
		only_execs &= (sources->items[i].source.traits & SOURCE_IS_EXEC) != 0;
		any_traits |= sources->items[i].source.traits;
	}
#ifdef SAMPLE_STACK_REGISTER
	has_exec_ids = only_execs && !spec->subject;
#endif
	/* The ids of an exec are on its stack, so their later changes need not be followed. */
	need->attrs |= enricher->shown & ~(has_exec_ids ? ATTR(IDS) : 0);
	if (enricher->wanted & CONTEXT_PROCESS)
		need->attrs |= ATTR(EXEC_IDS) | ATTR(NAMESPACES) | ATTR(ID_MAPS);
	if (enricher->wanted & (CONTEXT_PROCESS | CONTEXT_LOGIN))
		need->attrs |= ATTR(SEES_PASSWD);
	if (enricher->wanted & CONTEXT_PROCESS && any_traits & SOURCE_IS_EXIT)
		need->attrs |= ATTR(EXIT);
	if (enricher->wanted & CONTEXT_ANCESTORS)
		need->attrs |= ATTR(EXE);
	if (spec->stack & STACK_USER)
		need->attrs |= ATTR(MAPS);
	if (enricher->wanted & CONTEXT_CGROUP &&
	    (spec->subject || !perf_fd_supports(PERF_FEATURE_CGROUP)))
		need->attrs |= ATTR(CGROUP);
	if (only_execs && sources->items[0].filter &&
	    !(need->exec_filter = strdup(sources->items[0].filter)))
		return -ENOMEM;
	return can_prefetch(enricher, any_traits, only_execs)
		       ? strv_add(&need->prefetch_filters, spec_kernel_filter(spec) ?: "")
		       : 0;
}

int enricher_init(struct enricher *enricher, struct tracker *tracker, const struct spec *spec,
		  const struct source_list *sources, unsigned also_context, struct error *err)
{
	/* A summary shows no context, and needs only that of its keys. */
	unsigned context = (spec->interval_ns ? 0 : spec->context) | also_context;
	long long frames_max = 0;
	int r;

	if (spec->stack)
		file_read_number(FRAMES_MAX_PATH, &frames_max);
	*enricher = (struct enricher){
		.tracker = tracker,
		.is_plain = !context && !spec->stack && !spec->subject,
		.spec = spec,
		.sources = sources,
		.wanted = context,
		.shown = (context & CONTEXT_PROCESS ? ATTR(EXE) | ATTR(IDS) : 0) |
			 (context & CONTEXT_CMDLINE ? ATTR(ARGV) : 0) |
			 (context & CONTEXT_LOGIN ? ATTR(LOGIN) : 0) |
			 (context & CONTEXT_CWD ? ATTR(CWD) : 0),
		.frames_max = frames_max > 0 ? frames_max : PERF_MAX_STACK_DEPTH,
		.queue = proc_queue_new(tracker->scans->worker, tracker->scans->drain),
	};
	if (spec->subject && (r = find_subjects(enricher, err)) < 0)
		return spec_locate(spec, "subject", r, err);
	if ((r = redaction_new(&spec->redact, &enricher->redaction, err)) < 0)
		return spec_locate(spec, "redact", r, err);
	return enricher->queue && find_need(enricher) == 0 ? 0 : error_no_memory(err);
}

void enricher_clear(struct enricher *enricher)
{
	if (enricher->redaction)
		enricher->redaction->is_retired = true;
	ref_drop(enricher->redaction);
	ref_drop(enricher->task_ancestors);
	ref_drop(enricher->subject_ancestors);
	ref_drop(enricher->queue);
	tracker_need_clear(&enricher->need);
	free(enricher->subjects);
}

static const struct blob *idle_comm(struct tracker *tracker, int cpu)
{
	char text[32];

	if (!tracker->idle_comms && !(tracker->idle_comms = calloc(CPUSET_MAX, sizeof(void *))))
		return NULL;
	if (!tracker->idle_comms[cpu])
		tracker->idle_comms[cpu] =
			blob_new(text, snprintf(text, sizeof(text), "swapper/%d", cpu));
	return tracker->idle_comms[cpu];
}

/* Starts the context of a task afresh, and returns its process or NULL. */
static struct process *find_task(struct proc_query *query, int32_t tid, struct task_context *ret)
{
	struct task *task = proc_query_task(query, tid);

	*ret = (struct task_context){ task ? history_value_at(&task->comm, query->time_ns) : NULL,
				      .ppid = -1 };
	return task ? task->process : NULL;
}

/* values has what proc_query_attrs() found of the attributes in shown. */
static void describe_process(struct enricher *enricher, struct proc_query *query,
			     struct process *process, unsigned shown, void *const *values,
			     bool is_exec, struct task_context *ret)
{
	if (process && shown & ATTR(EXE)) {
		const struct ids *ids = blob_data(values[PROC_IDS]);

		describe_identity(query, process, ret);
		ret->exe = values[PROC_EXE];
		ret->ids = ids ? *ids : (struct ids){ 0 };
		ret->has_ids = ids || proc_query_exec_ids(query, process, is_exec, &ret->ids);
		ret->user = ret->has_ids ? describe_user(query, process, ret->ids.uid) : NULL;
	}

	const struct login *login = shown & ATTR(LOGIN) ? blob_data(values[PROC_LOGIN]) : NULL;

	if (login && login->uid != LOGIN_UNSET) {
		ret->has_login = true;
		ret->login = *login;
		ret->login_user = describe_login_user(query, process, login);
	}
	if (shown & ATTR(CWD))
		ret->cwd = values[PROC_CWD];
	if (shown & ATTR(ARGV) && values[PROC_ARGV])
		query->is_pending |= argv_get_cmdline(values[PROC_ARGV], enricher->redaction,
						      enricher->queue, &ret->cmdline);
}

/* Whether the subject's pid counts in the daemon's pid namespace. */
static bool subject_is_ours(struct enricher *enricher, struct proc_query *query,
			    const struct sample *sample, struct process *cause)
{
	void *values[PROC_ATTR_COUNT];

	if (!subject_is_local_pid(enricher, sample->event))
		return enricher->tracker->has_global_pids;
	proc_query_attrs(query, cause, ATTR(NAMESPACES), values);

	const struct namespaces *namespaces = blob_data(values[PROC_NAMESPACES]);

	return namespaces && namespaces->pids == enricher->tracker->namespaces.pids;
}

/* id is 0 for a subject, and for every sample before Linux 5.7. Then /proc has to tell. */
static void find_cgroup(struct proc_query *query, struct process *process, uint64_t id,
			struct task_context *ret)
{
	void *values[PROC_ATTR_COUNT];

	if (UNLIKELY(!id)) {
		proc_query_attrs(query, process, ATTR(CGROUP), values);
		id = values[PROC_CGROUP] ? *(const uint64_t *)blob_data(values[PROC_CGROUP]) : 0;
	}
	query->is_pending |= tracker_find_cgroup(query->tracker, id, &ret->cgroup);
}

static void find_subject(struct enricher *enricher, struct proc_query *query,
			 const struct sample *sample, unsigned shown, struct process *cause)
{
	const struct field *field = enricher->subjects[sample->event];
	struct context *context = &enricher->context;
	void *values[PROC_ATTR_COUNT];
	uint64_t tid;

	context->has_subject = field;
	context->subject_pid =
		field && !field_is_null(field, sample->raw, sample->raw_size) &&
				field_read_integer(field, sample->raw, sample->raw_size, &tid)
			? (int64_t)tid
			: -1;

	bool is_known = context->subject_pid > 0 && context->subject_pid <= INT32_MAX &&
			subject_is_ours(enricher, query, sample, cause);
	struct process *process =
		find_task(query, is_known ? (int32_t)context->subject_pid : 0, &context->subject);
	bool is_cause = is_known && context->subject_pid == sample->tid;
	unsigned cgroup = enricher->wanted & CONTEXT_CGROUP && !is_cause ? ATTR(CGROUP) : 0;

	proc_query_attrs(query, process, shown | cgroup, values);
	describe_process(enricher, query, process, shown, values, false, &context->subject);
	if (process && enricher->wanted & CONTEXT_ANCESTORS)
		context->subject.ancestors =
			describe_ancestors(query, process, &enricher->subject_ancestors);

	if (enricher->wanted & CONTEXT_CGROUP)
		find_cgroup(query, process, is_cause ? sample->cgroup_id : 0, &context->subject);
}

/* Returns NULL without memory. */
static const struct stack *find_stack(struct enricher *enricher, const struct sample *sample,
				      const struct process *process, const struct maps *maps)
{
	struct chain chain = chain_of_sample(sample, enricher->frames_max);

	if (spec_unwinds(enricher->spec)) {
		int32_t tids[MAPPED_FILE_TASKS] = { sample->tid };

		/* Once the task has exited, its files may still be found in the root of another. */
		for (size_t i = 1; i < MAPPED_FILE_TASKS && process; i++, process = process->parent)
			tids[i] = process->pid;
		enricher->awaits_rules =
			!unwinder_unwind(enricher->tracker->unwinder, sample, maps, tids, &chain);
	}
	return stack_table_intern(&enricher->tracker->stacks, &chain, maps, sample->time_ns);
}

bool enricher_look_up(struct enricher *enricher, const struct sample *sample, bool is_published)
{
	struct tracker *tracker = enricher->tracker;
	struct proc_query query = { tracker, enricher->queue, .time_ns = sample->time_ns };
	struct context *context = &enricher->context;
	/* The record's own field still names a reaped task, and tells idling from an outsider. */
	int32_t global_tid = sample->tid > 0 ? -1 : sample_common_pid(sample);
	struct process *process = find_task(
		&query, sample->tid <= 0 && tracker->has_global_pids ? global_tid : sample->tid,
		&context->task);

	if (global_tid == 0)
		context->task.comm = idle_comm(tracker, sample->cpu);
	if (enricher->is_plain)
		return !query.is_pending;

	/* After a loss of records, the process may be known where its thread is not. */
	if (UNLIKELY(!process) && sample->pid > 0) {
		const struct task *first =
			tasks_find_at(&tracker->cache.tasks, sample->pid, sample->time_ns);

		process = first ? first->process : NULL;
	}

	const struct event_source *source = &enricher->sources->items[sample->event].source;
	unsigned shown = is_published ? enricher->shown : 0,
		 stack = is_published ? enricher->spec->stack : 0;
	void *values[PROC_ATTR_COUNT] = { 0 };

	/* The subject comes first, since it is often about to die. */
	if (enricher->subjects)
		find_subject(enricher, &query, sample, shown, process);
	proc_query_attrs(&query, process, shown | (stack & STACK_USER ? ATTR(MAPS) : 0), values);
	describe_process(enricher, &query, process, shown, values, source->traits & SOURCE_IS_EXEC,
			 &context->task);
	if (source->traits & SOURCE_IS_EXIT && shown & ATTR(EXE))
		context->task.end = describe_end(&query, process, source->format, sample);
	if (process && is_published && enricher->wanted & CONTEXT_ANCESTORS)
		context->task.ancestors =
			describe_ancestors(&query, process, &enricher->task_ancestors);
	if (enricher->wanted & CONTEXT_CGROUP)
		find_cgroup(&query, process, sample->cgroup_id, &context->task);
	enricher->awaits_rules = false;
	context->stack = stack ? find_stack(enricher, sample, process, values[PROC_MAPS]) : NULL;
	return !query.is_pending && !enricher->awaits_rules;
}

/*
 * A host in trouble keeps the daemon waiting, and its events need context the most. So an overdue
 * sample waits too, unless slow reads are what has made it overdue.
 */
bool enricher_should_wait(struct enricher *enricher, const struct sample *sample)
{
	uint64_t now_ns = clock_mono_ns(), passed_ns = now_ns - enricher->waited_at_ns;

	if (enricher->awaits_rules && now_ns < sample->time_ns + UNWIND_WAIT_MAX_NS)
		return true;
	if (sample->time_ns == enricher->waiting_sample_ns)
		enricher->delay_ns = MIN(enricher->delay_ns + passed_ns, 2 * PROC_STUCK_NS);
	else
		enricher->delay_ns -= MIN(enricher->delay_ns, passed_ns);
	enricher->waiting_sample_ns = sample->time_ns;
	enricher->waited_at_ns = now_ns;
	return now_ns < sample->time_ns + DRAIN_WAIT_MAX_NS || enricher->delay_ns < PROC_STUCK_NS;
}
