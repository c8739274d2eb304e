#include "process/proc_scan.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "process/procfs.h"

DEFINE_CLEANUP(DIR *, closedir);

static void append(struct census *census, const struct task_sighting *sighting)
{
	if (census->count == census->capacity) {
		size_t capacity = MAX(2 * census->capacity, 4);
		struct task_sighting *grown = NULL;

		if (capacity <= TASKS_MAX)
			grown = reallocarray(census->sightings, capacity, sizeof(*grown));
		if (!grown)
			return;
		census->sightings = grown;
		census->capacity = capacity;
	}
	census->sightings[census->count++] = *sighting;
}

/* Returns how many threads the process has, or 0. */
static long take(struct census *census, int proc_fd, int32_t pid, int32_t tid)
{
	struct task_sighting sighting = { .pid = pid, .tid = tid };
	long threads;

	if (procfs_read_stat(proc_fd, &sighting, &threads) < 0)
		return 0;
	append(census, &sighting);
	return threads;
}

static DIR *open_listing(int proc_fd, const char *path)
{
	CLEANUP(close_fd) int fd = openat(proc_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (listing)
		take_fd(&fd);
	return listing;
}

/* Returns 0 at the end. */
static int32_t next_number(DIR *listing)
{
	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
			return strtol(entry->d_name, NULL, 10);
	return 0;
}

static void take_other_threads(struct census *census, int proc_fd, int32_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "%d/task", pid);
	CLEANUP(closedirp) DIR *listing = open_listing(proc_fd, path);

	for (int32_t tid; (tid = next_number(listing));)
		if (tid != pid)
			take(census, proc_fd, pid, tid);
}

static int compare_tids(const void *a, const void *b)
{
	int32_t x = ((const struct task_sighting *)a)->tid;
	int32_t y = ((const struct task_sighting *)b)->tid;

	return (x > y) - (x < y);
}

static void sort(struct census *census)
{
	if (census->count)
		qsort(census->sightings, census->count, sizeof(*census->sightings), compare_tids);
}

void census_take_all(struct census *census, int proc_fd)
{
	CLEANUP(closedirp) DIR *listing = open_listing(proc_fd, ".");

	for (int32_t pid; (pid = next_number(listing));)
		if (take(census, proc_fd, pid, pid) > 1)
			take_other_threads(census, proc_fd, pid);
	sort(census);
}

void census_take_one(struct census *census, int proc_fd, int32_t tid)
{
	struct procfs_status status;

	if (procfs_read_status(proc_fd, tid, &status) < 0)
		return;
	take(census, proc_fd, status.pid, tid);
	if (status.pid != tid)
		take(census, proc_fd, status.pid, status.pid);
	take(census, proc_fd, status.parent_pid, status.parent_pid);
	sort(census);
}

struct task_sighting *census_find(const struct census *census, int32_t tid)
{
	if (!census->count)
		return NULL;
	return bsearch(&(struct task_sighting){ .tid = tid }, census->sightings, census->count,
		       sizeof(*census->sightings), compare_tids);
}

void census_clear(struct census *census)
{
	free(census->sightings);
	*census = (struct census){ 0 };
}
