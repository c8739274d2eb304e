"""Looks at a running daemon from outside, through /proc."""

import os
import time
from pathlib import Path

import harness

SANITIZED = b"__asan_init" in harness.TRACEPOINTD.read_bytes()
OLD_KERNEL = {"LD_PRELOAD": str(harness.program("tests/system/old_kernel")),
              "ASAN_OPTIONS": "verify_asan_link_order=0"}


def descriptors(daemon):
    return len(os.listdir(f"/proc/{daemon.pid}/fd"))


def anonymous_kib(daemon):
    return int(daemon.proc_status("RssAnon"))


def await_rest(pid):
    """A spinning process is never asleep for long, however slow the machine is."""
    def runs():
        return [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]

    def asleep_for_a_while():
        before = runs()
        time.sleep(0.2)
        return runs() == before
    harness.wait_for(asleep_for_a_while, "the process to rest")
