#include "process/change_probes.h"

#include <sched.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "format/event_format.h"
#include "perf/perf_fd.h"
#include "source/dynamic_event.h"

/*
 * A probe of this PMU needs no write to tracefs. But each descriptor is a probe of its own, which
 * the kernel is slow to add and to remove, so it serves only where tracefs is read-only.
 */
#define KPROBE_TYPE_PATH "/sys/bus/event_source/devices/kprobe/type"
#define KPROBE_AT_RETURN 1

/* For each attribute, the first that the kernel has is taken. */
static struct way {
	enum proc_attr attr;
	bool has_opened;
	const char *function; /* for a kprobe */
	uint64_t config;
	const char *tracepoints[6], *filter;
} ways[] = {
	/* commit_creds() calls this once the new ids are in place, and only if they differ. */
	{ PROC_IDS, .function = "proc_id_connector" },
	{ PROC_IDS, .function = "commit_creds", KPROBE_AT_RETURN },
	{ PROC_IDS,
	  .tracepoints = { "syscalls:sys_exit_setuid", "syscalls:sys_exit_setgid",
			   "syscalls:sys_exit_setreuid", "syscalls:sys_exit_setregid",
			   "syscalls:sys_exit_setresuid", "syscalls:sys_exit_setresgid" },
	  "ret == 0" },
	/* These come just before the change. The second and the third also fire for setns(). */
	{ PROC_ROOT, .function = "security_path_chroot" },
	{ PROC_ROOT, .function = "set_fs_root" },
	{ PROC_ROOT, .tracepoints = { "capability:cap_capable" },
	  "cap == 18 && ret == 0" }, /* CAP_SYS_CHROOT */
	{ PROC_ROOT, .tracepoints = { "syscalls:sys_exit_chroot" }, "ret == 0" },
};

static struct perf_event_attr attr_of(const struct way *way, uint32_t type, uint64_t config)
{
	return (struct perf_event_attr){
		.type = type,
		.config = config,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_PERIOD,
		/* What a chrooted process runs can be learnt only while it lives. */
		.wakeup_events = way->attr == PROC_ROOT,
	};
}

/* Only an attempt shows whether the function exists and may be probed. */
static bool can_open(struct perf_event_attr attr)
{
	perf_fd_prepare(&attr);

	CLEANUP(close_fd) int fd = perf_fd_open(&attr, -1, false, MAX(sched_getcpu(), 0));

	return fd >= 0;
}

static int add_pmu_kprobe(struct way *way, struct evlist_config *config, struct error *err)
{
	long long type;

	if (file_read_number(KPROBE_TYPE_PATH, &type) < 0)
		return 0;

	struct evsel event = { way->function, .attr = attr_of(way, type, way->config) };

	event.attr.kprobe_func = (uintptr_t)way->function;
	way->has_opened = way->has_opened || can_open(event.attr);
	return way->has_opened && evlist_config_add(config, &event) < 0 ? error_no_memory(err) : 0;
}

static int add_kprobe(struct way *way, struct source_catalog *catalog, struct evlist_config *config,
		      struct event_source *probe, struct error *err)
{
	int r = dynamic_event_acquire_own(catalog, way->function, way->config == KPROBE_AT_RETURN,
					  NULL, probe, err);

	if (r < 0)
		return r == -EACCES ? add_pmu_kprobe(way, config, err) : r == -ENOMEM ? r : 0;

	struct evsel event = { way->function,
			       .attr = attr_of(way, probe->attr.type, probe->attr.config) };

	return evlist_config_add(config, &event) < 0 ? error_no_memory(err) : 0;
}

static int add_tracepoint(const struct way *way, const char *name, struct tracefs *tracefs,
			  struct evlist_config *config, struct error *err)
{
	struct event_format *format;
	int r = tracefs_load(tracefs, name, &format, err);

	if (r < 0)
		return r == -ENOENT ? 0 : r;

	struct evsel event = { name, way->filter,
			       .attr = attr_of(way, PERF_TYPE_TRACEPOINT, format->id) };

	event_format_free(format);
	return evlist_config_add(config, &event) < 0 ? error_no_memory(err) : 0;
}

int change_probes_add(enum proc_attr attr, struct source_catalog *catalog,
		      struct evlist_config *config, struct event_source *probe, struct error *err)
{
	size_t before = config->count;
	int r = 0;

	for (struct way *way = ways;
	     way < ways + ARRAY_SIZE(ways) && config->count == before && r == 0; way++) {
		if (way->attr != attr)
			continue;
		if (way->function)
			r = add_kprobe(way, catalog, config, probe, err);
		for (size_t i = 0;
		     i < ARRAY_SIZE(way->tracepoints) && way->tracepoints[i] && r == 0; i++)
			r = add_tracepoint(way, way->tracepoints[i], catalog->tracefs, config, err);
	}
	return r;
}
