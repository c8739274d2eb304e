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

TEXT_GETTER(comm, blob_data(task->comm));

NUMBER_GETTER(ppid, task->ppid >= 0, task->ppid);
TEXT_GETTER(parent_comm, blob_data(task->parent_comm));
NUMBER_GETTER(uid, task->has_ids, task->ids.uid);
NUMBER_GETTER(gid, task->has_ids, task->ids.gid);
NUMBER_GETTER(euid, task->has_ids, task->ids.euid);
TEXT_GETTER(exe, blob_data(task->exe));
TEXT_GETTER(cmdline, task->cmdline.arguments ? join_arguments(task->cmdline.arguments) : NULL);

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
