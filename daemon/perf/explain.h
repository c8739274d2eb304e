/* Turns the kernel's bare errno into a cause and a remedy. Each returns -abs(code). */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#include "base/error.h"

/* What the process may do, as far as perf is concerned. */
struct perf_rights {
	long long paranoid;  /* kernel.perf_event_paranoid */
	long long mlock_kib; /* kernel.perf_event_mlock_kb, for each CPU */
	bool perfmon, sys_admin, ipc_lock;
};

struct perf_rights explain_rights(void);

int explain_open(struct error *err, int code, const char *what, int cpu);
/* The same, with the causes that are particular to counters and breakpoints. */
int explain_event(struct error *err, int code, const struct perf_event_attr *attr, const char *name,
		  int cpu);
int explain_map(struct error *err, int code, size_t ring_bytes, unsigned cpu_count);
