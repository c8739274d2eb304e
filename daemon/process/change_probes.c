/*
 * The events by which the kernel tells that a task has changed its ids, its root, its working
 * directory or its login. System call tracepoints come last, since while one is open every system
 * call on the host is slower.
 */
#include "base/loop.h"
#include "process/tracker_events.h"

/* The exec that follows a chroot has usually happened by then. */
#define AFTER_CHROOT_NS (100 * NS_PER_MS)

static struct proc_info *change(struct tracker *tracker, const struct sample *sample,
				unsigned attrs)
{
	struct proc_info *info = tracker_open_info(tracker, sample->pid, sample->time_ns);

	if (info)
		proc_cache_change(&tracker->cache, info, attrs, sample->time_ns);
	return info;
}

static void on_set_ids(struct tracker *tracker, const struct tracker_event *event,
		       const struct sample *sample)
{
	struct proc_info *info = change(tracker, sample, ATTRS_OF_IDS);
	struct known_ids ids = { .are_translated = true };

	if (!info)
		return;
	info->ids_changed_ns = sample->time_ns;
	if (sample->tid == sample->pid && tracker_event_ids(event, sample, &ids.ids))
		tracker_set(tracker, info, PROC_IDS,
			    blob_reuse(&tracker->last_ids, &ids, sizeof(ids)), sample->time_ns);
}

static void on_chroot(struct tracker *tracker, const struct tracker_event *event,
		      const struct sample *sample)
{
	struct proc_info *info = change(tracker, sample, ATTR(ROOT) | ATTR(SEES_PASSWD));

	if (!info)
		return;
	info->root_changed_ns = sample->time_ns;
	loop_timer_set(tracker->chroot_timer, AFTER_CHROOT_NS);
}

/* A fetched path is the one that process 1 sees, so it holds only in that mount namespace. */
static struct blob *fetched_cwd(const struct tracker *tracker, const struct proc_info *info,
				const struct event_source *source, struct sample sample)
{
	const struct namespaces *namespaces = blob_data(info->attrs[PROC_NAMESPACES].value);
	const struct field *field =
		source->rewrite ? event_format_field(source->format, "cwd", NULL) : NULL;
	const void *path;
	size_t length;

	return field && namespaces && namespaces->mounts == tracker->init_namespaces.mounts &&
			       source->rewrite(source, &sample) &&
			       !field_is_null(field, sample.raw, sample.raw_size) &&
			       !field_is_cut(field, sample.raw, sample.raw_size) &&
			       field_read_bytes(field, sample.raw, sample.raw_size, &path, &length)
		       ? blob_new(path, length)
		       : NULL;
}

/* Any other thread than the first may have a working directory of its own. */
static void on_chdir(struct tracker *tracker, const struct tracker_event *event,
		     const struct sample *sample)
{
	struct proc_info *info = change(tracker, sample, ATTR(CWD));

	if (info && sample->tid != sample->pid)
		info->thread_cwd_changed_ns = sample->time_ns;
	else if (info)
		tracker_set(tracker, info, PROC_CWD,
			    fetched_cwd(tracker, info, &event->source, *sample), sample->time_ns);
}

static void on_login(struct tracker *tracker, const struct tracker_event *event,
		     const struct sample *sample)
{
	change(tracker, sample, ATTR(LOGIN));
}

#define SUCCESS_OF(handler, call)                                                                  \
	{                                                                                          \
		handler, "syscalls:sys_exit_" call, .filter = "ret == 0"                           \
	}
#define OPEN_OF_LOGINUID "flags & 3 && filename.ustring ~ \"*loginuid\""

/* commit_creds() calls proc_id_connector() once the new ids are in place, if they differ. */
static const struct way ways_for_ids[] = {
	ONE_EVENT(on_set_ids,
		  .probe = { "proc_id_connector", .args = IDS_ARGS("task_struct real_cred") }),
	ONE_EVENT(on_set_ids, .probe.function = "proc_id_connector"),
	ONE_EVENT(on_set_ids, .probe = { "commit_creds", .is_return = true }),
	{ { SUCCESS_OF(on_set_ids, "setuid"), SUCCESS_OF(on_set_ids, "setgid"),
	    SUCCESS_OF(on_set_ids, "setreuid"), SUCCESS_OF(on_set_ids, "setregid"),
	    SUCCESS_OF(on_set_ids, "setresuid"), SUCCESS_OF(on_set_ids, "setresgid") } },
};

/*
 * The first three come just before the change, and the second and third also fire for setns().
 * They wake the daemon, since what a chrooted process runs can be learnt only while it lives.
 */
static const struct way ways_for_root[] = {
	ONE_EVENT(on_chroot, .probe.function = "security_path_chroot", .wakes = true),
	ONE_EVENT(on_chroot, .probe.function = "set_fs_root", .wakes = true),
	ONE_EVENT(on_chroot, "capability:cap_capable", "cap == 18 && ret == 0", /* CAP_SYS_CHROOT */
		  .wakes = true),
	ONE_EVENT(on_chroot, "syscalls:sys_exit_chroot", "ret == 0", .wakes = true),
};

static const struct way ways_for_cwd[] = {
	ONE_EVENT(on_chdir, .probe = { "set_fs_pwd", .fetch = "path((struct path *)arg1) as cwd" }),
	ONE_EVENT(on_chdir, .probe = { "set_fs_pwd", .is_return = true }),
	{ { SUCCESS_OF(on_chdir, "chdir"), SUCCESS_OF(on_chdir, "fchdir"),
	    SUCCESS_OF(on_chdir, "setns") } },
};

/* A login is set by a write to /proc/self/loginuid. Replacing one takes CAP_AUDIT_CONTROL. */
static const struct way ways_for_login[] = {
	ONE_EVENT(on_login, .probe = { "audit_set_loginuid", .is_return = true }),
	{ { { on_login, "syscalls:sys_enter_openat", .filter = OPEN_OF_LOGINUID },
	    { on_login, "syscalls:sys_enter_open", .filter = OPEN_OF_LOGINUID },
	    { on_login, "capability:cap_capable", .filter = "cap == 30 && ret == 0" } } },
};

int change_probes_add(struct tracker_events *events, unsigned attrs, unsigned *ret_reported,
		      struct error *err)
{
	static const struct {
		const struct way *ways;
		size_t count;
	} by_attr[PROC_ATTR_COUNT] = {
		[PROC_IDS] = { ways_for_ids, ARRAY_SIZE(ways_for_ids) },
		[PROC_ROOT] = { ways_for_root, ARRAY_SIZE(ways_for_root) },
		[PROC_CWD] = { ways_for_cwd, ARRAY_SIZE(ways_for_cwd) },
		[PROC_LOGIN] = { ways_for_login, ARRAY_SIZE(ways_for_login) },
	};

	ATTRS_EACH(attr, attrs & (ATTRS_SET_BY_CALLS | ATTR(ROOT))) {
		int r = tracker_events_add(events, by_attr[attr].ways, by_attr[attr].count, err);

		if (r < 0)
			return r;
		*ret_reported |= r ? 1U << attr : 0;
	}
	return 0;
}
