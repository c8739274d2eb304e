/* The kernel's tracepoints, as tracefs lists them. */
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#include "source/own_probe.h"
#include "source/system_call.h"

/* What sets some tracepoints apart, which their format files do not say. */
static const struct {
	const char *pattern;
	unsigned traits;
} special[] = {
	{ "sched:*", SOURCE_IS_SCHEDULER },
	{ "sched:sched_stat_*", SOURCE_IS_WEIGHTED | SOURCE_HAS_TARGET },
	{ "sched:sched_@(waking|wakeup|wakeup_new)", SOURCE_HAS_TARGET },
	{ "sched:sched_process_exec", SOURCE_IS_EXEC },
	{ "sched:sched_process_exit", SOURCE_IS_EXIT },
	{ "?(raw_)syscalls:*", SOURCE_HAS_LOCAL_PIDS | SOURCE_IS_CALL | SOURCE_CAN_SIGNAL },
	{ "signal:signal_generate", SOURCE_IS_SIGNAL },
	{ "sched:sched_@(switch|process_*)", SOURCE_CAN_SIGNAL },
	{ "@(task|exceptions|block|nvme|scsi|io_uring|sock|tcp|udp|net|skb):*", SOURCE_CAN_SIGNAL },
	{ "@(filemap|writeback|ext4|jbd2|xfs|btrfs|f2fs|nfs|nfs4|nfsd|sunrpc):*",
	  SOURCE_CAN_SIGNAL },
};

static int match(const struct source_request *request, const char *pattern, struct strv *names,
		 struct error *err)
{
	return tracefs_match(request->catalog->tracefs, pattern, names, err);
}

/*
 * Most kernels whose sched_process_exit lacks group_dead take a task's own events away before that
 * tracepoint. For a `pid` scope, a kprobe with the same fields then stands in for it.
 */
static void stand_in_for_exit(const struct source_request *request, struct event_source *source)
{
	static const struct own_probe probe = {
		"taskstats_exit",
		.args = "comm=$comm:string pid={task_struct pid}:s32 prio={task_struct prio}:s32 "
			"__group_dead=$arg2:s32"
	};
	struct event_source other = { 0 };
	struct error ignored;

	if (event_format_field(source->format, "group_dead", NULL) ||
	    own_probe_acquire(request->catalog, &probe, source->format->name, &other, &ignored) < 0)
		return;
	event_format_free(source->format);
	source->format = other.format;
	source->probe = other.probe;
	source->attr.config = other.attr.config;
}

static int acquire(const struct source_request *request, const char *name,
		   struct event_source *source, struct error *err)
{
	const struct spec *spec = request->spec;
	int r = tracefs_load(request->catalog->tracefs, name, &source->format, err);

	if (r < 0)
		return r;
	source->attr = source_tracepoint_attr(source->format, spec);
	source->traits = SOURCE_CAN_FILTER | SOURCE_CAN_OPEN_TWICE;
	for (size_t i = 0; i < ARRAY_SIZE(special); i++)
		if (fnmatch(special[i].pattern, name, FNM_EXTMATCH) == 0)
			source->traits |= special[i].traits;
	if (!(source->traits & SOURCE_IS_WEIGHTED))
		source->traits |= SOURCE_CAN_COUNT;
	if (source->traits & SOURCE_IS_EXIT && spec && spec->pid)
		stand_in_for_exit(request, source);
	return request->fetch ? system_call_fetch(request, source, err) : 0;
}

static int name_return(const char *name, struct strv *names, struct error *err)
{
	const char *enter = strstr(name, ":sys_enter");
	char exit[NAME_MAX + 1];

	if (fnmatch("?(raw_)syscalls:sys_enter*", name, FNM_EXTMATCH) != 0)
		return -ENOENT;
	snprintf(exit, sizeof(exit), "%.*s:sys_exit%s", (int)(enter - name), name,
		 enter + strlen(":sys_enter"));
	return strv_add(names, exit) < 0 ? error_no_memory(err) : 0;
}

/* `fetch` makes a kprobe of a system call's tracepoint. */
static bool works_offline(const struct source_request *request)
{
	return request->catalog->tracefs && !(request->spec && request->spec->fetch.count);
}

const struct source_kind source_tracepoint = { .check = source_check_hit_keys,
					       .match = match,
					       .acquire = acquire,
					       .name_return = name_return,
					       .works_offline = works_offline };
