"""Looks at a running daemon from outside, and changes how the host looks to it."""

import os
import re
import shutil
import time
from pathlib import Path

import harness

# All rings of one real uid share perf_event_mlock_kb, so this takes a uid that nothing else has.
NO_LOCK = ["prlimit", "--memlock=65536", "setpriv", "--bounding-set=-ipc_lock",
           f"--ruid={2**30 + os.getpid()}"]

SANITIZED = bool(re.search(b"__[at]san_init", harness.TRACEPOINTD.read_bytes()))
PRETEND = {"LD_PRELOAD": str(harness.program("tests/system/pretend")),
           "ASAN_OPTIONS": "verify_asan_link_order=0"}
OLD_KERNEL = {**PRETEND, "PRETEND_OLD_KERNEL": "1"}
LINUX_5_4 = {**OLD_KERNEL, "PRETEND_LINUX_5_4": "1"}
RECIPES = sorted(harness.SOURCE.glob("conf/recipes/*.conf"))


def text_to_check(path, scratch):
    """Even --check puts a uprobe in place for a moment, so it gets a copy of the library."""
    text = path.read_text()
    if "uprobe:libc:" in text:
        text = text.replace("uprobe:libc:", f"uprobe:{shutil.copy(harness.LIBC, scratch)}:")
    return text


def with_cpu_lists(directory, online, possible):
    """A prefix under which sysfs lists these CPUs."""
    harness.write_config(directory / "cpu/online", f"{online}\n")
    harness.write_config(directory / "cpu/possible", f"{possible}\n")
    return ["unshare", "--mount", "sh", "-c",
            f'mount --bind {directory}/cpu /sys/devices/system/cpu && exec "$@"', "sh"]


def with_many_cpus(directory, count):
    """A daemon's options for `count` CPUs, over which a workload on the last real one is spread."""
    return {"prefix": with_cpu_lists(directory, f"0-{count - 1}", f"0-{count - 1}"),
            "env": {**PRETEND, "PRETEND_CPUS": str(count), "PRETEND_ON_CPU": str(harness.CPUS[-1])}}


def small_disk(path, cleanup):
    """A file system of 64 KiB, mounted in a namespace of its own."""
    path.mkdir()
    holder = cleanup.enter_context(harness.Process(
        ["unshare", "--mount", "sh", "-ec",
         f"mount -t tmpfs -o size=64k tmpfs {path}; echo '{{}}'; read line"]))
    holder.output.line()
    return Path(f"/proc/{holder.pid}/root{path}")


def descriptors(daemon):
    return len(os.listdir(f"/proc/{daemon.pid}/fd"))


def anonymous_kib(daemon):
    return int(daemon.proc_status("RssAnon"))


def assert_memory_below(kib, limit_kib):
    """Put this last in a test: under a sanitizer, which holds on to freed memory, it skips."""
    if SANITIZED:
        import pytest  # which the benchmarks, and so this module, do without
        pytest.skip(harness.NOT_APPLICABLE + "a sanitizer hides the daemon's own use of memory")
    assert kib < limit_kib, f"{kib} KiB is not below {limit_kib} KiB"


def await_rest(pid):
    """A spinning process is never asleep for long, however slow the machine is."""
    def runs():
        return [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]

    def asleep_for_a_while():
        before = runs()
        time.sleep(0.2)
        return runs() == before
    harness.wait_for(asleep_for_a_while, "the process to rest")
