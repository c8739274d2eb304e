/*
 * A kernel with two CPUs, whose records a test scripts. It is linked in place of perf_fd.c, ring.c,
 * cpus.c and whoami.c, so all above those runs unchanged and without privileges.
 *
 * As in Linux, a record goes to each enabled event that asks for it, the newest event first and
 * with a stamp of its own, and a full or paused ring counts it as lost. Filters are not applied,
 * and no descriptor ever polls ready. Any thread may call these functions.
 */
#pragma once

#include "base/text.h"
#include "perf/sideband.h"

/* The ids of the tracepoints. Each has one field, `long n`. */
enum mock_tracepoint {
	MOCK_START = 1,
	MOCK_END,
	MOCK_EXEC,
	MOCK_SETUID,
	MOCK_SWITCH,
};

struct mock_hit {
	enum mock_tracepoint tracepoint;
	int32_t pid;
	int64_t n;
	int cpu;
	uint64_t time_ns;       /* or 0 for now */
	uint64_t user_frame;    /* or 0 for none */
	const struct text *top; /* of the stack, from MOCK_STACK_ADDRESS up; or NULL */
};

#define MOCK_STACK_ADDRESS 0x7ffc0000

void mock_kernel_fire(struct mock_hit hit);

/* Side-band records. Each process has one thread. */
void mock_kernel_fork(int32_t parent_pid, int32_t pid, struct namespaces namespaces);
void mock_kernel_exit(int32_t pid);
void mock_kernel_set_comm(int32_t pid, const char *comm, bool is_exec);
void mock_kernel_mmap(int32_t pid, uint64_t start, const char *path);

/* All that an exec causes. command has words between single spaces, and uid is also the gid. */
void mock_kernel_exec(int32_t pid, uint32_t uid, const char *command);

/* It is called, on the worker, after each event on CPU 0 is enabled or disabled. It may be NULL. */
void mock_kernel_on_switch(void (*call)(enum mock_tracepoint tracepoint, bool enabled));

/* Appends a word for each side-band event that is enabled on CPU 0, in the order of the alphabet.
 */
void mock_kernel_list_sideband(struct text *out);

/* How many events have been opened, and how many records have met a paused ring. */
uint64_t mock_kernel_opens(void);
uint64_t mock_kernel_paused_records(void);

/* Forgets all events. No ring may be mapped. */
void mock_kernel_reset(void);
