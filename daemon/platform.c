#include "platform.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/cleanup.h"
#include "diagnosis.h"
#include "fetch/kernel_types.h"
#include "format/event_format.h"
#include "perf/perf_fd.h"
#include "process/cgroupfs.h"

static bool counts_cycles(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_HARDWARE,
					.config = PERF_COUNT_HW_CPU_CYCLES };

	perf_fd_prepare(&attr);

	CLEANUP(close_fd) int fd = perf_fd_open(&attr, 0, false, -1);

	return fd >= 0;
}

static const char *cgroup_layout(void)
{
	CLEANUP(cgroupfs_clear) struct cgroupfs fs = { 0 };

	return cgroupfs_find_own(&fs) < 0 ? "no cgroups" : fs.is_v1 ? "cgroup v1" : "cgroup v2";
}

void platform_print(struct tracefs *tracefs)
{
	const struct {
		const char *name;
		bool is_there;
	} features[] = {
		{ "sampled cgroups", perf_fd_supports(PERF_FEATURE_CGROUP) },
		{ "build ids", perf_fd_supports(PERF_FEATURE_BUILD_ID) },
		{ "drop reasons", tracefs_has_field(tracefs, "skb:kfree_skb", "reason") },
		{ "loss counters", perf_fd_counts_losses() },
		{ "system call strings",
		  tracefs_has_field(tracefs, "syscalls:sys_enter_openat", "__filename_val") },
		{ "kprobes", tracefs_check_kprobes(tracefs, NULL) == 0 },
		{ "uprobes", faccessat(tracefs_fd(tracefs), "uprobe_events", F_OK, 0) == 0 },
		{ "BTF", kernel_types_load(NULL, NULL) != NULL },
		{ "hardware counters", counts_cycles() },
	};
	struct utsname host = { 0 };

	kernel_types_forget();
	uname(&host);
	diagnosis_print(VERDICT_OK, "platform", "Linux %s, %s, %zu KiB pages, %s", host.release,
			host.machine, (size_t)getpagesize() / KIB, cgroup_layout());
	for (int wanted = 1; wanted >= 0; wanted--) {
		CLEANUP(text_clear) struct text list = { 0 };

		for (size_t i = 0; i < ARRAY_SIZE(features); i++)
			if (features[i].is_there == wanted)
				text_printf(&list, "%s%s", list.length ? ", " : "",
					    features[i].name);
		diagnosis_print(VERDICT_OK, wanted ? "has" : "lacks", "%s", list.data ?: "nothing");
	}
}
