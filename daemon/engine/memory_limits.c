#include "engine/memory_limits.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/util.h"
#include "perf/explain.h"

/* A cgroup's limit must also hold the program, its heap's slack and its sockets. */
#define CGROUP_MARGIN_MIN_BYTES (16 * MIB)
#define OOM_SCORE_PATH "/proc/self/oom_score_adj"
#define OOM_SCORE_IDLE 500
#define OOM_SCORE_MAX 1000
#define OOM_SCORE_STEPS 10

static size_t ram_bytes(void)
{
	return (size_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}

static size_t available_bytes(void)
{
	static const char key[] = "MemAvailable:";
	CLEANUP(freep) char *text = NULL;

	file_read(AT_FDCWD, "/proc/meminfo", 64 * KIB, &text, NULL);

	const char *line = text ? strstr(text, key) : NULL;

	return line ? strtoull(line + strlen(key), NULL, 10) * KIB : ram_bytes();
}

/* The lowest limit in a cgroup or above it. `max` is no number, and so no limit. */
static size_t lowest_limit(const char *mount, const char *cgroup, const char *file)
{
	size_t lowest = SIZE_MAX;
	char path[PATH_MAX];
	long long bytes;

	for (const char *end = strchrnul(cgroup, '\n'); end;
	     end = memrchr(cgroup, '/', end - cgroup)) {
		snprintf(path, sizeof(path), "%s%.*s/%s", mount, (int)(end - cgroup), cgroup, file);
		if (file_read_number(path, &bytes) == 0)
			lowest = MIN(lowest, (size_t)bytes);
	}
	return lowest;
}

static size_t cgroup_limit_bytes(void)
{
	CLEANUP(freep) char *text = NULL;

	file_read(AT_FDCWD, "/proc/self/cgroup", 64 * KIB, &text, NULL);

	const char *v1 = text ? strstr(text, ":memory:") : NULL;
	const char *v2 = text ? strstr(text, "0::/") : NULL;

	if (v1)
		return lowest_limit("/sys/fs/cgroup/memory", strchr(v1, '/') ?: "",
				    "memory.limit_in_bytes");
	if (!v2)
		return SIZE_MAX;

	size_t max = lowest_limit("/sys/fs/cgroup", strchr(v2, '/'), "memory.max");
	size_t high = lowest_limit("/sys/fs/cgroup", strchr(v2, '/'), "memory.high");

	return MIN(max, high);
}

static void read_budget(struct memory_limit *limit, uint64_t max_memory)
{
	size_t cgroup = cgroup_limit_bytes();
	size_t margin = MIN(cgroup / 2, MAX(cgroup / 8, CGROUP_MARGIN_MIN_BYTES));

	*limit = (struct memory_limit){ max_memory ?: ram_bytes() / 2,
					.remedy = "raise max_memory in [daemon]" };
	snprintf(limit->origin, sizeof(limit->origin), "max_memory%s",
		 max_memory ? "" : ", by default half of RAM");
	if (cgroup - margin >= limit->bytes)
		return;
	*limit = (struct memory_limit){ cgroup - margin,
					.remedy = "raise the unit's MemoryMax= and MemoryHigh=" };
	snprintf(limit->origin, sizeof(limit->origin),
		 "what the cgroup's limit of %zu MiB leaves of max_memory", cgroup / MIB);
}

static void read_locked(struct memory_limit *limit, unsigned cpu_count)
{
	struct perf_rights rights = explain_rights();
	struct rlimit memlock = { RLIM_INFINITY, RLIM_INFINITY };

	*limit = (struct memory_limit){
		SIZE_MAX, .remedy = "raise LimitMEMLOCK= (ulimit -l) or grant CAP_IPC_LOCK"
	};
	getrlimit(RLIMIT_MEMLOCK, &memlock);
	if (rights.ipc_lock || rights.paranoid < 0 || memlock.rlim_cur == RLIM_INFINITY)
		return;
	limit->bytes = rights.mlock_kib * KIB * cpu_count + memlock.rlim_cur;
	snprintf(limit->origin, sizeof(limit->origin),
		 "kernel.perf_event_mlock_kb (%lld KiB a CPU) plus the memlock limit (%ju KiB)",
		 rights.mlock_kib, (uintmax_t)memlock.rlim_cur / KIB);
}

static void read_available(struct memory_limit *limit)
{
	size_t available = available_bytes();

	*limit = (struct memory_limit){ available - MIN(available / 2, ram_bytes() / 10),
					.remedy = "free some memory" };
	snprintf(limit->origin, sizeof(limit->origin),
		 "the %zu MiB that are available now, less a margin for other services",
		 available / MIB);
}

void memory_limits_read(struct memory_limit limits[LIMIT_KIND_COUNT], uint64_t max_memory,
			unsigned cpu_count)
{
	read_budget(&limits[LIMIT_BUDGET], max_memory);
	read_locked(&limits[LIMIT_LOCKED], cpu_count);
	read_available(&limits[LIMIT_AVAILABLE]);
}

/*
 * At rest the daemon comes after a process that holds half of RAM, so that it lives to report that
 * one's death. With an eighth of RAM of its own, it comes first.
 */
void memory_limits_adjust_oom_score(void)
{
	static size_t step_bytes;
	static long long least, written = -1;

	if (!step_bytes) {
		step_bytes = ram_bytes() / 8 / OOM_SCORE_STEPS + 1;
		file_read_number(OOM_SCORE_PATH, &least);
	}

	long long steps = (long long)MIN(memory_used() / step_bytes, OOM_SCORE_STEPS);
	long long score =
		OOM_SCORE_IDLE + steps * (OOM_SCORE_MAX - OOM_SCORE_IDLE) / OOM_SCORE_STEPS;

	if (least < 0 || score == written)
		return;

	CLEANUP(close_fd) int fd = open(OOM_SCORE_PATH, O_WRONLY | O_CLOEXEC);

	written = score;
	if (fd >= 0)
		dprintf(fd, "%lld", MAX(score, least));
}
