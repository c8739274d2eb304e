"""The recipes for profiles, under the shipped unit, on a program that its sandbox hides."""

import re
import shutil
import sys
from pathlib import Path

import harness
import pytest
from profiles import UNWOUND, folded, helper_of, tell, weight_of

UNIT = None if harness.CGROUP_V1 else "shop.scope"


@pytest.fixture
def app(spawn, cleanup):
    """It runs as a unit, from a home directory."""
    home = Path("/home/profiled")
    home.mkdir(mode=0o700)
    cleanup.callback(shutil.rmtree, home)
    process = spawn(["systemd-run", "--quiet", "--scope", "--collect", "--unit=shop",
                     shutil.copy(UNWOUND, home / "app")])
    tell(process, "nothing")
    return process


def configure(installation, name):
    text = (installation.recipes / f"{name}.conf").read_text()
    return re.sub(r"(?m)^interval .*", "interval = 1s", text)


def await_weight(stream, sub, pattern, least, cause=lambda: None, weight="duration"):
    """Returns the first summary in which such stacks of the unit weigh that much."""
    def attempt():
        cause()
        summary = stream.next("summary", sub=sub)
        groups = [group for group in summary["groups"] if group["key"]["unit"] == UNIT]
        stacks = groups and folded([{**summary, "groups": groups}], "--weight", weight)
        print(stacks)  # pytest shows this if the test failed
        return stacks and weight_of(stacks, pattern) >= least and summary
    return harness.wait_for(attempt, pattern)


def test_cpu_profile_has_whole_stacks_of_a_deleted_program(installation, service, app):
    Path("/home/profiled/app").unlink()
    unit = service(configure(installation, "cpu-profile"))
    app.stdin.write(b"clocks\n")
    app.stdin.flush()
    summary = await_weight(unit.stream(), "cpu-profile", "^app;_start;.*;main;read_clocks;", 3,
                           weight="count")
    assert summary["count"] == sum(group["count"] for group in summary["groups"])
    status = Path(f"/proc/{helper_of(unit.pid)}/status").read_text()
    assert re.search(r"CapPrm:\t0+\n", status)
    metrics = unit.ctl("metrics").stdout
    of_unit = f'unit="{UNIT}",' if UNIT else '(unit="",)?'
    assert re.search(rf'events_total{{sub="cpu-profile",{of_unit}comm="app",pid="\d+"}}', metrics)


def test_off_cpu_and_lock_waits_give_the_time_of_each_wait(installation, service, app):
    unit = service(configure(installation, "off-cpu") + configure(installation, "lock-waits"))
    await_weight(unit.stream(), "off-cpu", r"^app;_start;.*;long_nap;.*;schedule_\[k\]", 0.9e9,
                 lambda: tell(app, "long"))
    await_weight(unit.stream(), "lock-waits", r"^app;[^;]+;[^;]+;take_lock;\w*pthread_mutex_lock",
                 0.05e9, lambda: tell(app, "contend"))


def test_lock_waits_has_the_kernel_s_locks_too(installation, service, spawn):
    """Writers to one file take turns at its inode's lock."""
    if not Path("/sys/kernel/tracing/events/lock/contention_begin").exists():
        pytest.skip(harness.NOT_APPLICABLE + "this kernel does not report contention")
    stream = service(configure(installation, "lock-waits")).stream()
    spawn(["systemd-run", "--quiet", "--scope", "--collect", "--unit=shop", sys.executable, "-Sc",
           """if True:
           import os, threading
           def write(fd=os.memfd_create("shared")):
               while True:
                   os.pwrite(fd, bytes(1 << 22), 0)
           threading.Thread(target=write).start()
           write()"""])
    await_weight(stream, "kernel-lock-waits", r"pwrite.*;rwsem_down_write_slowpath", 1)
