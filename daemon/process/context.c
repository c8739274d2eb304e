#include "process/context.h"

#define TASK_OBJECTS(task)                                                                         \
	(task)->comm, (task)->parent_comm, (task)->exe, (task)->cgroup, (task)->cmdline.arguments

void task_context_share(const struct task_context *task)
{
	const void *objects[] = { TASK_OBJECTS(task) };

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		ref_share(objects[i]);
}

void task_context_drop(const struct task_context *task)
{
	const void *objects[] = { TASK_OBJECTS(task) };

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		ref_drop(objects[i]);
}

void context_share(const struct context *context)
{
	task_context_share(&context->task);
	task_context_share(&context->subject);
	ref_share(context->stack);
}

void context_drop(const struct context *context)
{
	task_context_drop(&context->task);
	task_context_drop(&context->subject);
	ref_drop(context->stack);
}

size_t context_bytes(const struct context *context)
{
	const void *objects[] = { TASK_OBJECTS(&context->task), TASK_OBJECTS(&context->subject),
				  context->stack };
	size_t bytes = 0;

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		bytes += ref_bytes(objects[i]);
	return bytes;
}
