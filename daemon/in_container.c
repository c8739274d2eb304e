#include "in_container.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "perf/explain.h"
#include "perf/perf_fd.h"
#include "process/cgroupfs.h"
#include "process/procfs.h"
#include "source/tracefs.h"

/* The kernel's PROC_CGROUP_INIT_INO. */
#define INITIAL_CGROUP_NAMESPACE 0xEFFFFFFBU

#define NO_APPARMOR "appArmorProfile Unconfined (--security-opt apparmor=unconfined)"

static void warn(const char *effect, const char *remedy)
{
	log_warning("in this container, %s; it needs %s", effect, remedy);
}

static void check_perf(const struct perf_rights *rights)
{
	CLEANUP(close_fd) int fd = perf_fd_open_dummy(sched_getcpu(), 0);

	if (fd != -EACCES && fd != -EPERM && fd != -ENOSYS)
		return;
	warn("no event can be opened",
	     !rights->sys_admin ? "the capability SYS_ADMIN (--cap-add SYS_ADMIN)"
	     : fd == -EACCES    ? "the host's user namespace: hostUsers: true (--userns=host, as "
				  "root); under SELinux, the type spc_t (--security-opt label=disable)"
				: "a seccomp profile that allows perf_event_open, or else "
				  "seccompProfile Unconfined (--security-opt seccomp=unconfined)");
}

static void check_tracefs(const char *dir)
{
	struct tracefs *tracefs = NULL;

	if (!dir && tracefs_open(NULL, &tracefs, NULL) < 0)
		warn("there is no tracefs",
		     "a hostPath volume at /sys/kernel/tracing (-v "
		     "/sys/kernel/tracing:/sys/kernel/tracing), or the capability SYS_ADMIN "
		     "with " NO_APPARMOR);
	tracefs_free(tracefs);
}

static bool check_processes(void)
{
	CLEANUP(close_fd) int proc_fd = procfs_open();
	struct stat status;

	if (!procfs_has_global_pids(proc_fd)) {
		warn("the host's processes have no pid or context", "hostPID: true (--pid=host)");
		return false;
	}
	if (stat("/proc/1/root/", &status) < 0) {
		warn("other processes have no exe, and containers no names",
		     "the capability SYS_PTRACE (--cap-add SYS_PTRACE), and " NO_APPARMOR);
		return false;
	}
	return true;
}

/* Kubernetes gives the host's cgroup namespace only to a container that is wholly privileged. */
static bool join_cgroup_namespace(void)
{
	CLEANUP(close_fd) int fd = open("/proc/1/ns/cgroup", O_RDONLY | O_CLOEXEC);
	struct stat own;

	if (stat("/proc/self/ns/cgroup", &own) < 0 || own.st_ino == INITIAL_CGROUP_NAMESPACE ||
	    setns(fd, CLONE_NEWCGROUP) == 0)
		return true;
	warn("older cgroups have wrong paths or none, and containers no names",
	     "the capability SYS_ADMIN (--cap-add SYS_ADMIN), or --cgroupns=host");
	return false;
}

static void check_cgroup_mount(void)
{
	CLEANUP(cgroupfs_clear) struct cgroupfs fs = { 0 };

	if (cgroupfs_find_own(&fs) < 0 || fs.root[0])
		warn("older cgroups are unknown, and containers have no names",
		     "a hostPath volume at /sys/fs/cgroup (-v /sys/fs/cgroup:/sys/fs/cgroup:ro)");
}

void in_container_prepare(const char *tracefs_dir)
{
	struct perf_rights rights = explain_rights();

	check_perf(&rights);
	check_tracefs(tracefs_dir);
	if (check_processes() && join_cgroup_namespace())
		check_cgroup_mount();
}
