/*
 * A kprobe that a kind of source defines for itself, with a site at each of several kernel
 * functions, its hooks. BTF says which hooks this kernel has, and where their values lie.
 */
#pragma once

#include "fetch/value.h"
#include "source/dynamic_event.h"

#define HOOKS_MAX 24

/* It starts as { .err = err }. After a failure, calls do nothing until hook_probe_acquire(). */
struct hook_probe {
	struct error *err;
	int status;
	size_t count;
	const char *functions[HOOKS_MAX];
	struct text args[HOOKS_MAX];
	struct fetch_target target; /* of the newest hook */
	struct compiler compiler;
};

void hook_probe_clear(struct hook_probe *probe);

/* For a kind's `match`: appends name, or returns -ENOENT on a kernel without kprobes or BTF. */
int hook_probe_match(const struct source_request *request, const char *name, struct strv *names,
		     struct error *err);

/*
 * Adds a hook at the first function of the list, which ends with NULL, that this kernel has.
 * Returns false if there is none. That is a failure unless the hook is optional.
 */
bool hook_probe_add(struct hook_probe *probe, const char *const *functions, bool is_optional);

/*
 * Gives the newest hook the field "__NAME", of a type such as u32 or string. Every hook needs the
 * same fields, in the same order. The value is a `fetch` expression, or a constant in the kernel's
 * syntax, such as \0 or $comm. Of several with | between them, the first that compiles is taken.
 */
void hook_probe_fetch(struct hook_probe *probe, const char *name, const char *type,
		      const char *format, ...) PRINTF(4, 5);

/* For a kind's `acquire`, in place of dynamic_event_acquire(). */
int hook_probe_acquire(struct hook_probe *probe, const struct source_request *request,
		       const char *name, struct event_source *source);

/* Returns the field "__NAME" of a source that was acquired so. Adding fields moves it. */
const struct field *hook_probe_field(const struct event_source *source, const char *name);

/* Reads such a field. It gives 0 or an empty string if the record is too short. */
uint64_t hook_probe_number(const struct field *field, const struct sample *sample);
struct span hook_probe_string(const struct field *field, const struct sample *sample);
