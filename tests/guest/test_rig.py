"""The guest is the machine that the other tests take it for."""

import os
from pathlib import Path

import harness


def test_guest_has_four_cpus_systemd_and_no_network():
    assert harness.CPUS == [0, 1, 2, 3]
    assert Path("/proc/1/comm").read_text() == "systemd\n"
    assert os.listdir("/sys/class/net") == ["lo"]


def test_guest_is_the_platform_that_was_asked_for():
    arch, cgroup, *kernel = os.environ["TRACEPOINTD_GUEST"].split()
    assert os.uname().machine == {"amd64": "x86_64", "arm64": "aarch64"}[arch]
    assert (" cgroup2 " in Path("/proc/mounts").read_text()) == (cgroup == "v2")
    if kernel:
        assert os.uname().release.startswith(f"{kernel[0]}.")


def test_guest_is_as_strict_as_stock_debian():
    assert Path("/proc/sys/kernel/perf_event_paranoid").read_text() == "3\n"
