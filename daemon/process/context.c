#include "process/context.h"

size_t task_context_apply(const struct task_context *task, void (*apply)(const void *object))
{
	const void *objects[] = { task->comm, task->parent_comm, task->exe, task->cgroup,
				  task->cmdline.arguments };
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
