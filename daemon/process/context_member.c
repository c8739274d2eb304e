#include "process/context_member.h"

#include "common/member_name.h"
#include "config/spec.h"

static struct member_value number_if(bool is_known, int64_t number)
{
	return (struct member_value){ is_known, .number = is_known ? number : 0 };
}

static struct member_value text_or_null(const char *text)
{
	return (struct member_value){ text != NULL, .text = text };
}

/* Each defines get_NAME(), from an expression in `task`. */
#define NUMBER_GETTER(name, is_known, number)                                                      \
	static struct member_value get_##name(const struct task_context *task)                     \
	{                                                                                          \
		return number_if(is_known, (is_known) ? (number) : 0);                             \
	}                                                                                          \
	struct takes_a_semicolon
#define TEXT_GETTER(name, text)                                                                    \
	static struct member_value get_##name(const struct task_context *task)                     \
	{                                                                                          \
		return text_or_null(text);                                                         \
	}                                                                                          \
	struct takes_a_semicolon

/* Returns the arguments with a space between them. */
static const char *join_arguments(const struct blob *arguments)
{
	static char line[CMDLINE_MAX_BYTES + 1];
	size_t length = MIN(arguments->size, sizeof(line) - 1);

	length -= length && !arguments->data[length - 1];
	for (size_t i = 0; i < length; i++)
		line[i] = (char)(arguments->data[i] ?: ' ');
	line[length] = '\0';
	return line;
}

static const char *format_id(const struct process_id *id)
{
	static char text[PROCESS_ID_TEXT_MAX];

	return process_id_format(id, text);
}

TEXT_GETTER(comm, blob_data(task->comm));

NUMBER_GETTER(ppid, task->ppid >= 0, task->ppid);
TEXT_GETTER(parent_comm, blob_data(task->parent_comm));
NUMBER_GETTER(uid, task->has_ids, task->ids.uid);
NUMBER_GETTER(gid, task->has_ids, task->ids.gid);
NUMBER_GETTER(euid, task->has_ids, task->ids.euid);
TEXT_GETTER(exe, blob_data(task->exe));
TEXT_GETTER(cmdline, task->cmdline.arguments ? join_arguments(task->cmdline.arguments) : NULL);
TEXT_GETTER(id, format_id(&task->id));
TEXT_GETTER(parent_id, format_id(&task->parent_id));
TEXT_GETTER(user, blob_data(task->user));
NUMBER_GETTER(login_uid, task->has_login, task->login.uid);
TEXT_GETTER(login_user, blob_data(task->login_user));
NUMBER_GETTER(session, task->has_login, task->login.session);
TEXT_GETTER(cwd, blob_data(task->cwd));

NUMBER_GETTER(exit_code, task->end.status.has_code, task->end.status.code);
TEXT_GETTER(exit_signal,
	    task->end.status.signal ? exit_signal_name(task->end.status.signal) : NULL);
NUMBER_GETTER(exit_core, task->end.status.has_core, task->end.status.dumped_core);
NUMBER_GETTER(runtime_ns, task->end.has_ended && task->end.runtime_ns >= 0, task->end.runtime_ns);
NUMBER_GETTER(oom_killed, task->end.is_oom_kill, 1);
NUMBER_GETTER(orphaned, task->end.is_orphan, 1);

static size_t count_ancestors(const struct task_context *task)
{
	return task->ancestors ? task->ancestors->count : 0;
}

static struct member_value get_ancestor_pid(const struct task_context *task, size_t index)
{
	return number_if(true, task->ancestors->items[index].pid);
}

static struct member_value get_ancestor_comm(const struct task_context *task, size_t index)
{
	return text_or_null(blob_data(task->ancestors->items[index].comm));
}

static struct member_value get_ancestor_exe(const struct task_context *task, size_t index)
{
	return text_or_null(blob_data(task->ancestors->items[index].exe));
}

TEXT_GETTER(cgroup_path, task->cgroup ? task->cgroup->path : NULL);
TEXT_GETTER(unit, task->cgroup ? task->cgroup->unit : NULL);
TEXT_GETTER(container, task->cgroup ? task->cgroup->container : NULL);
TEXT_GETTER(pod, task->cgroup ? task->cgroup->pod : NULL);
TEXT_GETTER(container_name, cgroup_container_names(task->cgroup)->container_name);
TEXT_GETTER(image, cgroup_container_names(task->cgroup)->image);
TEXT_GETTER(pod_name, cgroup_container_names(task->cgroup)->pod_name);
TEXT_GETTER(namespace, cgroup_container_names(task->cgroup)->namespace);

static const struct context_member members[] = {
	{ "comm", 0, MEMBER_IS_TEXT, .get = get_comm },

	{ "process.ppid", CONTEXT_PROCESS, MEMBER_IS_NUMBER, .get = get_ppid },
	{ "process.parent_comm", CONTEXT_PROCESS, MEMBER_IS_TEXT, .get = get_parent_comm },
	{ "process.uid", CONTEXT_PROCESS, MEMBER_IS_NUMBER, .get = get_uid },
	{ "process.gid", CONTEXT_PROCESS, MEMBER_IS_NUMBER, .get = get_gid },
	{ "process.euid", CONTEXT_PROCESS, MEMBER_IS_NUMBER, .get = get_euid },
	{ "process.exe", CONTEXT_PROCESS, MEMBER_IS_TEXT, .get = get_exe },
	{ "process.cmdline", CONTEXT_CMDLINE, MEMBER_IS_TEXT, .get = get_cmdline },
	{ "process.id", CONTEXT_PROCESS, MEMBER_IS_TEXT, .get = get_id },
	{ "process.parent_id", CONTEXT_PROCESS, MEMBER_IS_TEXT, .get = get_parent_id },
	{ "process.user", CONTEXT_PROCESS, MEMBER_IS_TEXT, .get = get_user },
	{ "process.exit.code", CONTEXT_PROCESS, MEMBER_IS_NUMBER, .get = get_exit_code },
	{ "process.exit.signal", CONTEXT_PROCESS, MEMBER_IS_TEXT, .get = get_exit_signal },
	{ "process.exit.core", CONTEXT_PROCESS, MEMBER_IS_NUMBER, .get = get_exit_core },
	{ "process.runtime_ns", CONTEXT_PROCESS, MEMBER_IS_NUMBER, .get = get_runtime_ns },
	{ "process.oom_killed", CONTEXT_PROCESS, MEMBER_IS_NUMBER, .get = get_oom_killed },
	{ "process.orphaned", CONTEXT_PROCESS, MEMBER_IS_NUMBER, .get = get_orphaned },
	{ "process.login_uid", CONTEXT_LOGIN, MEMBER_IS_NUMBER, .get = get_login_uid },
	{ "process.login_user", CONTEXT_LOGIN, MEMBER_IS_TEXT, .get = get_login_user },
	{ "process.session", CONTEXT_LOGIN, MEMBER_IS_NUMBER, .get = get_session },
	{ "process.cwd", CONTEXT_CWD, MEMBER_IS_TEXT, .get = get_cwd },
	{ "process.ancestors.pid", CONTEXT_ANCESTORS, MEMBER_IS_NUMBER, .count = count_ancestors,
	  .get_item = get_ancestor_pid },
	{ "process.ancestors.comm", CONTEXT_ANCESTORS, MEMBER_IS_TEXT, .count = count_ancestors,
	  .get_item = get_ancestor_comm },
	{ "process.ancestors.exe", CONTEXT_ANCESTORS, MEMBER_IS_TEXT, .count = count_ancestors,
	  .get_item = get_ancestor_exe },

	{ "cgroup.path", CONTEXT_CGROUP, MEMBER_IS_TEXT, .get = get_cgroup_path },
	{ "cgroup.unit", CONTEXT_CGROUP, MEMBER_IS_TEXT, .get = get_unit },
	{ "cgroup.container", CONTEXT_CGROUP, MEMBER_IS_TEXT, .get = get_container },
	{ "cgroup.pod", CONTEXT_CGROUP, MEMBER_IS_TEXT, .get = get_pod },
	{ "cgroup.container_name", CONTEXT_CGROUP, MEMBER_IS_TEXT, .get = get_container_name },
	{ "cgroup.image", CONTEXT_CGROUP, MEMBER_IS_TEXT, .get = get_image },
	{ "cgroup.pod_name", CONTEXT_CGROUP, MEMBER_IS_TEXT, .get = get_pod_name },
	{ "cgroup.namespace", CONTEXT_CGROUP, MEMBER_IS_TEXT, .get = get_namespace },
};

const struct context_member *context_member_find(const char *name, struct suggestion *near)
{
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		const char *whole = members[i].name, *dot = strchr(whole, '.');
		const char *brief = dot && member_name_may_be_short(dot + 1) ? dot + 1 : whole;

		if (strcasecmp(name, whole) == 0 || strcasecmp(name, brief) == 0)
			return &members[i];
		suggest_offer(near, brief);
		suggest_offer(near, whole);
	}
	return NULL;
}
