/*
 * The `fetch` language. It is compiled to the arguments of a kprobe or a uprobe, and the result, a
 * plan, then turns what the kernel records into the fields that users see.
 */
#pragma once

#include "base/strv.h"
#include "format/event_format.h"
#include "perf/sample.h"

#define FETCH_FIELDS_MAX 64
#define FETCH_NAME_MAX 63
#define FETCH_NESTING_MAX 16

/* A value whose place the caller knows better than the calling convention does. */
struct fetch_parameter {
	const char *name;     /* "arg0" */
	const char *location; /* in the kernel's syntax: "%di", "-20(%bp)", "\5" or "$retval" */
	unsigned size;
	bool is_signed;
};

/* What is probed. */
struct fetch_target {
	const char *event; /* for messages */
	bool is_user;      /* It is in a program, to which the kernel's types do not apply. */
	bool is_return;

	/* If this is NULL, arg0 and the rest follow the C calling convention, and ret is a field.
	 */
	const struct fetch_parameter *parameters;
	size_t parameter_count;
	bool parameters_are_fields; /* even if nothing fetches them */

	/* A kernel function, whose parameters BTF may know. module is NULL for the kernel itself.
	 */
	const char *function, *module;

	/* The probe is on a system call's wrapper, and stands in for this tracepoint. */
	const struct event_format *system_call;
	const char *filter; /* The strings that it tests are fetched too. It may be NULL. */
};

struct fetch_plan;

/* Appends the items that use `ret` to at_return, and the others to at_entry. */
int fetch_divide(const struct strv *texts, struct strv *at_entry, struct strv *at_return);

/* Each of texts, which may be NULL, holds items with commas between them. It may block. */
int fetch_compile(const struct fetch_target *target, const struct strv *texts,
		  struct fetch_plan **ret, struct error *err);
void fetch_plan_free(struct fetch_plan *plan);

/* Returns "NAME=FETCHARG:TYPE ...", or NULL if there is nothing to fetch. */
const char *fetch_plan_arguments(const struct fetch_plan *plan);

/* Adds the plan's fields to the kernel's format of that probe, which must outlive their use. */
int fetch_plan_bind(struct fetch_plan *plan, struct event_format *format, struct error *err);

/* For a kernel that cannot fetch: adds the fields that format lacks, and they are always null. */
int fetch_plan_bind_null(struct fetch_plan *plan, struct event_format *format, struct error *err);

/*
 * Compiles as much of a filter as the kernel can run, which may leave *ret NULL. The kernel then
 * passes every hit that matches. If it may pass others too, fetch_plan_rewrite() rejects those.
 */
int fetch_plan_filter(struct fetch_plan *plan, const char *text, char **ret, struct error *err);
bool fetch_plan_may_reject(const struct fetch_plan *plan);

/* Whether the fields can be read only after fetch_plan_rewrite(). */
bool fetch_plan_needs_rewrite(const struct fetch_plan *plan);

/*
 * Points sample->raw at a finished copy, which holds until the next call for any plan. Returns
 * false if the filter rejects the hit. It is for one thread.
 */
bool fetch_plan_rewrite(const struct fetch_plan *plan, struct sample *sample);
