/* Writes the members "process", "cgroup", "subject" and "stack" of an event. */
#pragma once

#include "config/spec.h"
#include "encode/json_extras.h"
#include "process/context.h"
#include "stack/ksyms.h"

#define CONTEXT_CACHE_SIZE 16

/* Set spec and ksyms, and leave the rest zero. */
struct context_encoder {
	const struct spec *spec;
	const struct ksyms *ksyms;
	struct text json;          /* the result */
	struct json_extras extras; /* its entries for "bytes" and "truncated" */
	/* Most events come from a task that has just had one. */
	struct cached_task {
		int64_t tid;              /* of the last task that was not found here */
		struct task_context task; /* shared */
		struct text json;
	} cache[CONTEXT_CACHE_SIZE];
};

/* Replaces json and extras with those of a sample of this thread. */
void context_encoder_put(struct context_encoder *encoder, const struct context *context,
			 int32_t tid);
void context_encoder_clear(struct context_encoder *encoder);

/* Appends the value of "stack", with the parts that the STACK_* bits select. */
void context_encoder_put_stack(const struct stack *stack, unsigned parts, const struct ksyms *ksyms,
			       struct text *json, struct json_extras *extras);
