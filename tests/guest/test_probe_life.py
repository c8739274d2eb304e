"""Kprobes under the shipped unit: whole paths, returns, misses, modules, and what is left."""

import os
import signal
import sys
from pathlib import Path

import dynamic_events
import harness
from machine import UNITS, systemctl

ANY = r"tracepointd_\w+"


def test_trace_prints_whole_paths_and_leaves_no_probe(service, scratch):
    unit = service()
    path = scratch / "some/deep/directory/with a file"
    path.parent.mkdir(parents=True)
    trace = unit.spawn_ctl("trace", "kprobe:vfs_fsync_range", "--fetch", "path(file) as path",
                           "--until", "return")
    trace.output.next("hello")
    with path.open("w") as file:
        os.fsync(file)
    pair = trace.output.next("event", pid=os.getpid())
    assert (pair["event"], pair["fields"]["path"]) == ("kprobe:vfs_fsync_range", str(path))
    assert pair["end"]["fields"]["ret"] == 0 and "truncated" not in pair
    assert len(dynamic_events.events(ANY)) == 2
    trace.send_signal(signal.SIGINT)
    trace.finish()
    dynamic_events.await_none(ANY)

    done = unit.ctl("trace", "sys_enter_openat", "--count", "1", "--", "true")
    has_copy = "__filename_val" in dynamic_events.in_tracefs(
        "cat events/syscalls/sys_enter_openat/format")
    assert ("--fetch 'str(filename) as path'" in done.stderr) != has_copy


def test_sleeping_calls_all_return_and_a_killed_unit_leaves_nothing(service, spawn):
    sleepers = spawn([sys.executable, "-c", "import threading, time, sys; sys.stdin.read()\n"
                      "for _ in range(50): threading.Thread(target=time.sleep, args=[1]).start()"])
    unit = service("[subscription a]\nevent = kprobe:hrtimer_nanosleep\nuntil = return\n"
                   f"pid = {sleepers.pid}\noptional = yes")
    stream = unit.stream()
    sleepers.release()
    assert len({pair["tid"] for pair in stream.events(50)}) == 50
    group = rf"tracepointd_{unit.pid}_\w+"
    assert dynamic_events.events(group)
    systemctl("kill", "--signal=KILL", "tracepointd")  # the cleaner too
    dynamic_events.await_none(group)
    systemctl("stop", *UNITS)
    assert not dynamic_events.events(ANY)


def test_a_missed_probe_gives_a_gap(service, spawn):
    """A kprobe cannot fire within another's handler, which is where perf writes its sample."""
    process = spawn(["sh", "-c", "read go; sync -f /; exec sleep 100"])
    unit = service(f"[subscription a]\nevent = kprobe:sync_inodes_sb\npid = {process.pid}\n"
                   "[subscription b]\nevent = kprobe:perf_output_begin_forward\n"
                   f"pid = {process.pid}")
    stream = unit.stream()
    process.release()
    gap = stream.next("gap")
    assert (gap["sub"], gap["reason"]) == ("b", "probe_missed")


def test_an_optional_probe_attaches_when_its_module_comes(service, cleanup):
    assert not Path("/sys/module/sunrpc").exists()
    unit = service("[subscription a]\nevent = kprobe:rpc_proc_open\noptional = yes")
    stream = unit.stream()
    assert unit.status("a")["state"] == "waiting"
    harness.run(["modprobe", "sunrpc"])
    assert stream.next("gap")["reason"] == "reattached"
    assert unit.status("a")["state"] == "active"
    harness.run(["rmmod", "sunrpc"])
    dynamic_events.await_none(ANY)
