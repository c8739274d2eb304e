#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/cgroup_names.h"
#include "process/cgroupfs.h"
#include "process/cgroups.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER_ID "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"

static void expect(char *(*name)(const char *path), const char *path, const char *expected)
{
	char *found = name(path);

	if (strcmp(found ?: "none", expected) != 0)
		fail_msg("%s gives %s, not %s", path, found ?: "none", expected);
	free(found);
}

static void test_each_runtime_s_container_is_recognised(void **state)
{
	static const char *const paths[] = {
		"/system.slice/containerd.service/kubepods-burstable-podX.slice:cri-containerd:" ID,
		"/kubepods.slice/kubepods-podX.slice/cri-containerd-" ID ".scope",
		"/kubepods.slice/kubepods-podX.slice/crio-" ID ".scope",
		"/kubepods/besteffort/podX/" ID,
		"/kubepods/besteffort/podX/crio-" ID,
		"/user.slice/user-1000.slice/user@1000.service/foo.service/" ID,
		"/system.slice/docker-" ID ".scope",
		"/docker/" ID,
		"/system.slice/web.service/libpod-payload-" ID,
		"/lxc.payload.outer/system.slice/docker-" ID ".scope",
		"/machine.slice/libpod-" ID ".scope/container",
		"/docker/" OTHER_ID "/kubelet.slice/cri-containerd-" ID ".scope",
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		expect(cgroup_name_container, paths[i], ID);
}

static void test_a_monitor_or_a_lookalike_is_no_container(void **state)
{
	static const char *const paths[] = {
		"/kubepods.slice/crio-conmon-" ID ".scope",
		"/machine.slice/libpod-conmon-" ID ".scope",
		"/system.slice/containerd.service",
		"/system.slice/run-docker-netns-" ID ".mount",
		"/docker/" ID "0",
		"/lxc.monitor.web",
		"/lxc",
		"/machine.slice/systemd-nspawn@web.service/supervisor",
		"/machine.slice/machine-qemu\\x2d1\\x2dweb.scope/libvirt/vcpu0",
		"/system.slice/web.service/payload",
		"/docker/0123456789ab",
		"/",
		"",
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		expect(cgroup_name_container, paths[i], "none");
}

static void test_a_system_container_is_named_and_its_units_are_not_the_host_s(void **state)
{
	static const char *const cases[][3] = {
		{ "/lxc.payload.web/system.slice/cron.service", "web", "none" },
		{ "/lxc.payload.web/init.scope", "web", "none" },
		{ "/lxc.payload.web/a.slice/cron.service", "web", "none" },
		{ "/lxc.payload/web/system.slice/cron.service", "web", "none" },
		{ "/lxc/100/ns/system.slice/cron.service", "100", "none" },
		{ "/docker/" ID "/system.slice/cron.service", ID, "none" },
		{ "/unknown/box/system.slice/cron.service", "none", "none" },
		{ "/../../system.slice/cron.service", "none", "cron.service" },
		{ "/machine.slice/systemd-nspawn@web.service/payload/system.slice/cron.service",
		  "web", "systemd-nspawn@web.service" },
		{ "/machine.slice/machine-a\\x2db.scope/payload", "a-b", "machine-a\\x2db.scope" },
		{ "/machine.slice/web.scope/payload/init.scope", "web", "web.scope" },
		{ "/machine.slice/machine-lxc\\x2d42\\x2dweb.scope/init.scope", "web",
		  "machine-lxc\\x2d42\\x2dweb.scope" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		expect(cgroup_name_container, cases[i][0], cases[i][1]);
		expect(cgroup_name_unit, cases[i][0], cases[i][2]);
	}
}

static void test_the_unit_is_the_outermost_that_is_no_slice(void **state)
{
	expect(cgroup_name_unit, "/system.slice/system-a.slice/a@b.service/sub", "a@b.service");
	expect(cgroup_name_unit, "/user.slice/user@1.service/app.slice/x.scope", "user@1.service");
	expect(cgroup_name_unit, "/system.slice/_cpu.service", "cpu.service");
	expect(cgroup_name_unit, "/init.scope", "init.scope");
	expect(cgroup_name_unit, "/system.slice", "none");
	expect(cgroup_name_unit, "/.service", "none");
}

static void test_a_pod_s_uid_is_spelled_as_kubernetes_does(void **state)
{
	expect(cgroup_name_pod, "/kubepods/burstable/pod12ab-34cd/" ID, "12ab-34cd");
	expect(cgroup_name_pod, "/kubepods.slice/kubepods-pod12ab_34cd.slice/x", "12ab-34cd");
	expect(cgroup_name_pod, "/c.service/kubepods-burstable-podX.slice:cri-containerd:" ID, "X");
	expect(cgroup_name_pod, "/kubelet.slice/kubelet-kubepods-besteffort-pod1_2.slice", "1-2");
	expect(cgroup_name_pod, "/kubepods.slice/kubepods-burstable.slice", "none");
	expect(cgroup_name_pod, "/system.slice/podman.service", "none");
}

static void test_a_cgroup_is_forgotten_once_two_scans_have_missed_it(void **state)
{
	struct cgroups cgroups = { 0 };

	cgroups_add(&cgroups, 7, "/gone");
	for (int scans = 0; scans < 3; scans++) {
		assert_non_null(cgroups_find(&cgroups, 7));
		cgroups_add(&cgroups, 8, "/kept");
		cgroups_sweep(&cgroups);
	}
	assert_null(cgroups_find(&cgroups, 7));
	assert_string_equal(cgroups_find(&cgroups, 8)->path, "/kept");
	cgroups_clear(&cgroups);
	assert_int_equal(cgroups.bytes, 0);
}

static void test_the_table_stops_at_its_limit(void **state)
{
	struct cgroups cgroups = { 0 };
	char path[4000] = "";

	memset(path, 'x', sizeof(path) - 1);
	for (uint64_t id = 1; id < 10000; id++)
		cgroups_add(&cgroups, id, path);
	assert_in_range(cgroups.bytes, CGROUPS_MAX_BYTES, CGROUPS_MAX_BYTES + 16 * KIB);
	cgroups_clear(&cgroups);
}

static int find_in(const char *mountinfo, struct cgroupfs *ret)
{
	int fd = memfd_create("mountinfo", 0);
	char path[32];

	assert_int_equal(write(fd, mountinfo, strlen(mountinfo)), strlen(mountinfo));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

	int r = cgroupfs_find(path, ret);

	close(fd);
	return r;
}

static void test_the_hierarchy_is_the_one_that_has_the_perf_controller(void **state)
{
#define CPU "1 0 0:1 / /c/cpu rw - cgroup cgroup rw,cpu\n"
#define PART "2 0 0:2 /a/b /part rw shared:4 - cgroup2 cgroup2 rw\n"
#define WHOLE "3 0 0:2 / /c/v\\0402 rw - cgroup2 cgroup2 rw,nsdelegate\n"
#define PERF "4 0 0:3 / /c/perf rw - cgroup cgroup rw,perf_event\n"
	static const char *const cases[][3] = {
		{ CPU PART, "/part", "/a/b" },
		{ PART WHOLE PART, "/c/v 2", "" },
		{ WHOLE PERF WHOLE, "/c/perf", "" },
	};
	struct cgroupfs fs;

	assert_true(find_in(CPU "nonsense\n - cgroup2 x\n", &fs) < 0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(find_in(cases[i][0], &fs), 0);
		assert_string_equal(fs.mount, cases[i][1]);
		assert_string_equal(fs.root, cases[i][2]);
		cgroupfs_clear(&fs);
	}
}

static void test_a_task_s_cgroup_is_looked_up_below_the_mounted_root(void **state)
{
	struct cgroupfs fs = { (char[]){ "/proc" }, (char[]){ "/a" }, false };
	struct stat sys;

	assert_int_equal(stat("/proc/sys", &sys), 0);
	assert_int_equal(cgroupfs_id_of_task(&fs, "1:cpu:/a\n0::/a/sys\n"), sys.st_ino);
	assert_int_equal(cgroupfs_id_of_task(&fs, "0::/a/sys (deleted)\n"), 0);
	assert_int_equal(cgroupfs_id_of_task(&fs, "0::/b/sys\n"), 0);
	fs.is_v1 = true;
	assert_int_equal(cgroupfs_id_of_task(&fs, "0::/a\n2:x,perf_event:/a/sys\n"), sys.st_ino);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_runtime_s_container_is_recognised),
		cmocka_unit_test(test_a_monitor_or_a_lookalike_is_no_container),
		cmocka_unit_test(test_a_system_container_is_named_and_its_units_are_not_the_host_s),
		cmocka_unit_test(test_the_unit_is_the_outermost_that_is_no_slice),
		cmocka_unit_test(test_a_pod_s_uid_is_spelled_as_kubernetes_does),
		cmocka_unit_test(test_a_cgroup_is_forgotten_once_two_scans_have_missed_it),
		cmocka_unit_test(test_the_table_stops_at_its_limit),
		cmocka_unit_test(test_the_hierarchy_is_the_one_that_has_the_perf_controller),
		cmocka_unit_test(test_a_task_s_cgroup_is_looked_up_below_the_mounted_root),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
