#include "process/context.h"

#include "base/put.h"

const char *process_id_format(const struct process_id *id, char out[PROCESS_ID_TEXT_MAX])
{
	if (!id->pid)
		return NULL;

	char *end = put_unsigned(PUT_LITERAL(put_unsigned(out, id->pid), "-"), id->start_ticks);

	if (id->reuses)
		end = put_unsigned(PUT_LITERAL(end, "."), id->reuses);
	*end = '\0';
	return out;
}

size_t task_context_apply(const struct task_context *task, void (*apply)(const void *object))
{
	const void *objects[] = {
		task->comm, task->parent_comm, task->exe, task->cgroup,   task->cmdline.arguments,
		task->user, task->login_user,  task->cwd, task->ancestors
	};
	size_t bytes = 0;

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++) {
		bytes += ref_bytes(objects[i]);
		apply(objects[i]);
	}
	return bytes;
}

size_t context_apply(const struct context *context, void (*apply)(const void *object))
{
	size_t bytes = ref_bytes(context->stack);

	apply(context->stack);
	return bytes + task_context_apply(&context->task, apply) +
	       task_context_apply(&context->subject, apply);
}
