"""CPUs, modules, probes and the clock change underneath the shipped unit."""

import datetime
import os
import re
import signal
import time
from pathlib import Path

import harness
import machine
import pytest


def cycle(cpu):
    with machine.cpu_offline(cpu):
        pass


def assert_cpu_delivers(stream, workload, cpu, number):
    workload.run(cpu=cpu, start=number)
    event = stream.next("event")
    assert (event["cpu"], event["fields"]["offset"], event["comm"]) == (cpu, number, "workload")


def assert_no_spin(pid):
    """A spinning daemon is never asleep for long, however slow the machine is."""
    def asleep_for_a_while():
        before = Path(f"/proc/{pid}/schedstat").read_text()
        time.sleep(0.2)
        return Path(f"/proc/{pid}/schedstat").read_text() == before
    harness.wait_for(asleep_for_a_while, "the daemon to rest")


def assert_time_is_right(stream, workload):
    before = time.time()
    workload.run()
    after = time.time()
    stamp = datetime.datetime.fromisoformat(stream.next("event")["time"]).timestamp()
    assert before - 0.1 <= stamp <= after + 0.1


def test_events_arrive_after_each_of_twenty_cpu_cycles(service, workload, lseeks):
    unit = service(f"[subscription a]\n{lseeks}")
    stream = unit.stream()
    descriptors = len(os.listdir(f"/proc/{unit.pid}/fd"))
    for number in range(20):
        cycle(1)
        stream.next("gap", sub="a", reason="cpu_online", cpu=1)
        assert_cpu_delivers(stream, workload, 1, number)
    assert stream.ledger.total("a") == 20
    harness.wait_for(lambda: len(os.listdir(f"/proc/{unit.pid}/fd")) <= descriptors)
    assert_no_spin(unit.pid)


def test_cpu_that_was_offline_at_start_delivers(service, workload, lseeks):
    with machine.cpu_offline(2):
        stream = service(f"[subscription a]\n{lseeks}").stream()
        assert_cpu_delivers(stream, workload, 3, 0)
    stream.next("gap", sub="a", reason="cpu_online", cpu=2)
    assert_cpu_delivers(stream, workload, 2, 1)


def test_unseen_cpu_cycle_is_noticed_and_keeps_unread_events(service, workload, lseeks):
    unit = service(f"[subscription a]\n{lseeks}")
    stream = unit.stream()
    os.kill(unit.pid, signal.SIGSTOP)
    workload.run(5, cpu=3)
    cycle(3)
    os.kill(unit.pid, signal.SIGCONT)
    records = stream.until("gap") + stream.account("a", 5)
    assert harness.numbers(records) == list(range(5))
    assert_cpu_delivers(stream, workload, 3, 5)


def test_kernel_counts_add_up_across_a_cpu_cycle(service, workload, lseeks):
    stream = service(f"[subscription a]\n{lseeks}\ninterval = 500ms").stream()
    workload.run(100, cpu=1)
    cycle(1)
    records = stream.until("gap")
    workload.run(11, cpu=1)

    def counted():
        return sum(record.get("per_cpu", {}).get("1", 0) for record in records)
    stream.until(lambda record: records.append(record) or counted() >= 111)
    assert counted() == 111


def test_every_kind_of_subscription_outlives_a_cpu_cycle(service, workload, lseeks):
    kinds = {
        "context": "context = process, cgroup\nstack = user",
        "pid": f"pid = {os.getpid()}",
        "unit": "unit = agent.service",
        "cpus": "cpus = 1",
        "pairs": "until = syscalls:sys_exit_lseek\nmatch = tid",
        "groups": "interval = 500ms\nby = comm",
        "paused": "enabled = no",
    }
    unit = service("".join(f"[subscription {name}]\n{lseeks}\n{keys}\n"
                           for name, keys in kinds.items()) + "[subscription last]\n" + lseeks)
    stream = unit.stream()
    cycle(1)
    stream.next("gap", sub="last", reason="cpu_online")
    assert unit.status("paused")["state"] == "paused"
    unit.request("resume", sub="paused")
    workload.run(cpu=1)

    seen = {}
    while seen.keys() < {*kinds, "last"}:
        record = stream.until(lambda record: record["type"] == "event" or record.get("groups"))[-1]
        assert seen.setdefault(record["sub"], record) is record
    assert seen["context"]["process"]["exe"] == str(harness.WORKLOAD)
    assert seen["context"]["cgroup"]["unit"] == "agent.service"
    assert seen["pairs"]["end"]["text"]["ret"] == "EBADF"
    assert seen["groups"]["groups"] == [{"key": {"comm": "workload"}, "count": 1}]


def test_other_cpus_lose_nothing_while_one_comes_and_goes_across_reloads(service, workload, lseeks):
    config = f"[subscription a]\n{lseeks}\n"
    unit = service(config)
    stream = unit.stream()
    made = 0
    for size in (64, 128, 256, 512):
        busy = workload.spawn(start=made, count=500, rate=1000, wait=True)
        # In any cpuset but the root, hotplug would undo its affinity.
        Path("/sys/fs/cgroup/cgroup.procs").write_text(str(busy.pid))
        os.sched_setaffinity(busy.pid, {0})
        busy.release()
        with machine.cpu_offline(1):
            unit.configure(f"{config}buffer = {size}K")
            unit.request("reload")
        busy.finish()
        made += 500
    assert harness.numbers(stream.account("a", made)) == list(range(made))
    unit.request("reload")  # answered after the daemon has dealt with the CPU
    assert_cpu_delivers(stream, workload, 1, made)


def test_time_follows_clock_steps(service, workload, lseeks):
    stream = service(f"[subscription a]\n{lseeks}").stream()
    for step in (3600, -7200, 3600):
        time.clock_settime(time.CLOCK_REALTIME, time.time() + step)
        assert_time_is_right(stream, workload)


def test_every_cpu_delivers_the_right_time_after_suspend(service, workload, lseeks):
    def seconds_asleep():
        return time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()

    stream = service(f"[subscription a]\n{lseeks}").stream()
    before = seconds_asleep()
    harness.run(["rtcwake", "--mode=mem", "--seconds=8"])
    assert seconds_asleep() - before > 1

    assert {stream.next("gap", reason="cpu_online")["cpu"] for _ in range(3)} == {1, 2, 3}
    for cpu in harness.CPUS:
        assert_cpu_delivers(stream, workload, cpu, cpu)
    assert_time_is_right(stream, workload)


def test_optional_subscription_attaches_when_its_module_loads(service):
    config = "[subscription zones]\nevent = nullb:nullb_report_zones\noptional = yes"
    unit = service(config)
    stream = unit.stream()
    for _ in range(2):  # the second time, the tracepoint has another id
        assert unit.status("zones")["state"] == "waiting"
        harness.run(["modprobe", "null_blk", "zoned=1", "gb=1"])
        harness.wait_for(lambda: unit.status("zones")["state"] == "active")
        harness.run(["blkzone", "report", "/dev/nullb0"])
        assert stream.next("event", comm="blkzone")["fields"]["disk"] == "nullb0"

        # An open event pins its module until the subscription goes.
        unit.configure("")
        unit.request("reload")
        harness.wait_for(lambda: harness.run(["rmmod", "null_blk"], status=None).returncode == 0)
        unit.configure(config)
        unit.request("reload")


def test_perf_probe_works_like_any_tracepoint(service, cleanup):
    harness.run(["perf", "probe", "--add",
                 "test:open=do_sys_openat2 dfd=$arg1:s32 path=+0($arg2):ustring"])
    cleanup.callback(harness.run, ["perf", "probe", "--del", "test:open"])
    stream = service('[subscription opens]\nevent = test:open\n'
                     'filter = path ~ "/probed/*" and dfd == -100').stream()
    for path in ("/elsewhere/file", "/probed/file"):
        with pytest.raises(FileNotFoundError):
            open(path)
    event = stream.next("event")
    assert (event["pid"], event["fields"]) == (os.getpid(), {"dfd": -100, "path": "/probed/file"})


def test_documented_drop_in_makes_a_probe_for_the_unit(service, cleanup):
    manual = (harness.SOURCE / "docs/service.md").read_text()
    cleanup.callback(harness.run, ["perf", "probe", "--del", "opens:open"])
    unit = service('[subscription opens]\nevent = opens:open\nfilter = path == "/probed"',
                   re.search("^ExecStartPre=.*", manual, re.M)[0])
    machine.systemctl("restart", "tracepointd")  # the probe exists by now
    stream = unit.stream()
    with pytest.raises(FileNotFoundError):
        open("/probed")
    assert stream.next("event")["fields"] == {"path": "/probed"}


def test_daemon_never_sees_its_own_calls(service, workload, lseeks):
    unit = service(f"[subscription last]\n{lseeks}\n[subscription io]\n"
                   "event = sys_enter_openat, sys_enter_write, sys_enter_writev, sys_enter_sendmsg")
    stream = unit.stream()
    unit.request("reload")
    unit.status()
    workload.run()
    records = stream.until(lambda record: record.get("sub") == "last")
    pids = {record["pid"] for record in records if record["type"] == "event"}
    assert len(pids) > 1 and unit.pid not in pids


def test_printing_a_trace_of_writes_starts_no_runaway_loop(service, scratch):
    unit = service()
    trace = unit.spawn_ctl("trace", "sys_enter_openat", "sys_enter_write")
    trace.output.next("hello")
    records = []
    for _ in range(3):  # printing one round's events would show in the next round
        with harness.Process(["touch", scratch / "file"]) as child:
            child.finish()
        records += trace.output.until(lambda record: record.get("pid") == child.pid)
    assert not {record.get("pid") for record in records} & {trace.pid, unit.pid}
    assert_no_spin(trace.pid)
