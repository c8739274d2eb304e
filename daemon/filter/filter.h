/*
 * The filter language. A filter is checked against an event's format, and then run by the kernel or
 * by the daemon.
 */
#pragma once

#include "common/filter_syntax.h"
#include "format/event_format.h"

#define FILTER_KERNEL_MAX 4095
/* This much leaves room for the clauses that the daemon adds. */
#define FILTER_ROOMY_MAX (FILTER_KERNEL_MAX - 1024)

/* Compiles text to the kernel's syntax; the caller frees *ret. An error gives the column. */
int filter_compile(const struct event_format *format, const char *text, char **ret,
		   struct error *err);

/* Whether a valid filter has a test that can never match. If so, warning says where and why. */
bool filter_has_warning(const struct event_format *format, const char *text, struct error *warning);

/* A filter that the daemon runs itself. The event format must outlive it. */
struct predicate;

/* What a filter may test besides the record: COMM and CPU. */
struct predicate_task {
	const char *comm; /* NULL when unknown */
	int cpu;
};

int predicate_new(const struct event_format *format, const char *text, struct predicate **ret,
		  struct error *err);

/*
 * Returns a predicate if the filter tests only the running task's comm, and so needs no record.
 * Otherwise it returns NULL.
 */
struct predicate *predicate_new_for_comm(const char *text);

void predicate_free(struct predicate *predicate);
bool predicate_test(const struct predicate *predicate, const void *raw, size_t size,
		    const struct predicate_task *task);

/* The running task's comm and CPU. A filter on any event can test them, but no record holds them.
 */
extern const struct field filter_comm, filter_cpu;

/* One of those two, under any of its names; or NULL. */
const struct field *filter_task_field(struct span name);

/* The field with the IPv6 address for which this IPv4 one may be a placeholder; or NULL. */
const struct field *filter_ipv6_twin(const struct event_format *format, const struct field *field);

/* One test in a filter that someone else parses, as `keep` does. */
struct predicate_site {
	const char *text, *name; /* the whole filter, which must outlive it; the test's start */
	const struct event_format *format;
	const struct field *field;
	enum filter_op op;
};

/* Reads the test's value at *value, and moves past it. */
int predicate_new_test(const struct predicate_site *site, const char **value,
		       struct predicate **ret, struct error *err);
bool predicate_test_part(const struct predicate *predicate, const void *raw, size_t size,
			 const struct predicate_task *task, bool is_negated);
