"""Events from the kernel to a reader: each one, in order, or else counted as lost."""

import datetime
import os
import signal
import socket
import time
from pathlib import Path

import harness
import probes
import pytest
from harness import CPUS, numbers

KERNELS = pytest.mark.parametrize("env", [{}, probes.OLD_KERNEL], ids=["counters", "records"])


def test_each_cpu_gives_exactly_its_calls_and_none_that_the_filter_rejects(
        start, workload, lseeks, magic):
    daemon = start(f"[subscription a]\n{lseeks}")
    stream = daemon.stream()
    for cpu in CPUS:
        workload.run(50, cpu=cpu, magic=magic + 1)
        pid = workload.run(111 + cpu, cpu=cpu)
        events = stream.events(111 + cpu)
        assert numbers(events) == list(range(111 + cpu))
        assert {(e["cpu"], e["pid"], e["tid"], e["comm"]) for e in events} == {
            (cpu, pid, pid, "workload")}
    daemon.stop()
    assert stream.rest() == [{"type": "bye", "reason": "shutdown"}]


def test_hello_and_event_have_the_members_of_the_contract(start, workload, lseeks, magic):
    stream = start(f"[subscription a]\n{lseeks}").stream()
    assert stream.hello == {
        "type": "hello", "protocol": 1, "version": stream.hello["version"],
        "host": os.uname().nodename, "kernel": os.uname().release,
        "boot_id": Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
        "run": stream.hello["run"], "subscriptions": {"a": {"next_seq": 0}}}

    before, before_ns = time.time(), time.monotonic_ns()
    pid = workload.run(start=2**53 + 1, cpu=CPUS[0])
    after, after_ns = time.time(), time.monotonic_ns()
    event = stream.next("event")
    assert before_ns < event.pop("mono_ns") < after_ns
    assert before - 0.01 < datetime.datetime.fromisoformat(event.pop("time")).timestamp() < after
    assert event == {"type": "event", "sub": "a", "seq": 0, "event": "syscalls:sys_enter_lseek",
                     "cpu": CPUS[0], "pid": pid, "tid": pid, "comm": "workload",
                     "fields": {"fd": 2**32 - 1, "offset": 2**53 + 1, "whence": magic}}


def test_only_the_listed_online_cpus_are_opened(start, workload, lseeks, scratch):
    sparse = CPUS[::2] if len(CPUS) > 2 else CPUS[-1:]
    daemon = start(f"[subscription a]\n{lseeks}\n[subscription far]\n{lseeks}\ncpus = 127",
                   prefix=probes.with_cpu_lists(scratch, ",".join(map(str, sparse)), "0-127"))
    stream = daemon.stream()
    for cpu in CPUS:
        workload.run(cpu=cpu, start=cpu)
    assert daemon.status()["cpus"] == len(sparse)
    daemon.stop()
    assert [(e["cpu"], e["fields"]["offset"]) for e in stream.rest()[:-1]] == [
        (cpu, cpu) for cpu in sparse]


@pytest.mark.host_only
def test_256_cpus_share_16_mib_of_rings_and_are_merged_in_order(start, workload, lseeks, scratch):
    daemon = start(f"[subscription a]\n{lseeks}", **probes.with_many_cpus(scratch, 256))
    assert (daemon.status()["cpus"], daemon.status("a")["buffer_bytes"]) == (256, 65536)
    stream = daemon.stream()
    with daemon.frozen():
        workload.run(3000, cpu=CPUS[-1])
    events = stream.events(3000)
    assert numbers(events) == list(range(3000))
    assert [event["cpu"] for event in events] == [number % 256 for number in range(3000)]


def test_cpus_and_fields_choose_what_is_published(start, workload, lseeks):
    daemon = start(f"[subscription a]\n{lseeks}\ncpus = {CPUS[-1]}\nfields = offset")
    stream = daemon.stream()
    for cpu in CPUS:
        workload.run(cpu=cpu, start=cpu)
    daemon.stop()
    assert [record.get("fields") for record in stream.rest()] == [{"offset": CPUS[-1]}, None]


def test_events_of_all_cpus_and_subscriptions_come_in_time_order(start, workload, lseeks):
    daemon = start("".join(f"[subscription {name}]\n{lseeks}\n" for name in "ab"))
    stream = daemon.stream()
    with daemon.frozen():  # so that no record can be late
        workers = [workload.spawn(count=1000, cpu=cpu, rate=20000) for cpu in CPUS]
        for worker in workers:
            worker.finish()
    stamps = [event["mono_ns"] for event in stream.events(2 * 1000 * len(CPUS))]
    assert stamps == sorted(stamps)


@KERNELS
def test_overflow_of_a_ring_adds_up_though_no_event_follows(start, workload, lseeks, env):
    daemon = start(f"[subscription a]\n{lseeks}\nbuffer = 64K", env=env)
    stream = daemon.stream()
    for turn in (1, 2):
        with daemon.frozen():
            for cpu in CPUS:
                workload.run(5000, cpu=cpu)
        stream.account("a", turn * 5000 * len(CPUS))
    lost = stream.ledger.lost["a"]
    assert set(lost) == {"ring_full"} and stream.ledger.delivered["a"] > 1000
    status = daemon.status("a")
    assert (status["published"], status["lost"]["ring_full"]) == (
        stream.ledger.delivered["a"], lost["ring_full"])

    workload.run(start=7)
    assert numbers(stream.events(1)) == [7]
    daemon.stop()
    assert [record["type"] for record in stream.rest()] == ["bye"]


@KERNELS
def test_tiny_ring_under_a_flood_adds_up(start, workload, lseeks, env):
    daemon = start(f"[subscription a]\n{lseeks}\nbuffer = 4K", env=env)
    stream = daemon.stream()
    workers = [workload.spawn(count=20000, cpu=cpu) for cpu in CPUS]
    stream.account("a", 20000 * len(workers))
    daemon.stop()
    assert [record["type"] for record in stream.rest()] == ["bye"]


def test_old_kernel_is_really_simulated(root):
    report = harness.run([harness.TRACEPOINTD, "--self-test"], env=probes.OLD_KERNEL).stdout
    assert "LOST records" in report


def test_stalled_reader_learns_what_it_missed_and_costs_the_other_nothing(start, workload, lseeks):
    daemon = start(f"[subscription a]\n{lseeks}\nbacklog = 256K")
    stalled, eager = daemon.stream(), daemon.stream()
    for first in range(0, 10000, 500):
        workload.run(500, start=first)
        assert numbers(eager.events(500)) == list(range(first, first + 500))

    records = stalled.account("a", 10000)
    assert set(stalled.ledger.lost["a"]) == {"slow_reader"}
    assert all(record["seq"] == record["fields"]["offset"]
               for record in records if record["type"] == "event")
    assert records[-1]["seq"] == 9999
    assert daemon.status("a")["lost"]["slow_reader"] == stalled.ledger.lost["a"]["slow_reader"]


@pytest.mark.host_only
def test_million_events_leave_memory_within_the_backlog(start, workload, lseeks):
    daemon = start(f"[subscription a]\n{lseeks}\nbuffer = 8M")
    stalled = daemon.stream()
    before_kib = probes.anonymous_kib(daemon)
    workload.run(1_000_000)
    stalled.account("a", 1_000_000)
    assert probes.anonymous_kib(daemon) - before_kib < (16 if probes.SANITIZED else 5) * 1024


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_stop_drains_the_rings_and_ends_even_a_stalled_readers_ledger(
        start, workload, lseeks, number):
    daemon = start(f"[subscription a]\n{lseeks}\nbuffer = 256K")
    stalled = daemon.stream()
    with daemon.frozen():
        workload.run(10000, cpu=CPUS[0])
        daemon.send_signal(number)
    daemon.stop(number)
    assert stalled.rest()[-1] == {"type": "bye", "reason": "shutdown"}
    assert stalled.ledger.total("a") == 10000
    assert stalled.ledger.lost["a"]["slow_reader"] and stalled.ledger.delivered["a"]
    assert not list(daemon.runtime_dir.iterdir())


def test_events_socket_ignores_input_and_serves_a_half_closed_reader(start, workload, lseeks):
    daemon = start(f"[subscription a]\n{lseeks}")
    stream = daemon.stream()
    stream.send(b'{"method":"status"}\n' + b"x" * 2**20)
    stream.socket.shutdown(socket.SHUT_WR)
    workload.run(3000)  # more than the socket holds
    probes.await_rest(daemon.pid)
    assert {record["type"] for record in stream.account("a", 3000)} == {"event"}
    probes.await_rest(daemon.pid)
    stream.close()
    harness.wait_for(lambda: daemon.status()["clients"] == 1, "the reader to be noticed gone")


def test_daemon_leaves_out_its_own_threads_but_no_client(start, workload, lseeks):
    daemon = start()
    tids = os.listdir(f"/proc/{daemon.pid}/task")
    own = " || ".join(f"common_pid == {tid}" for tid in tids)
    daemon.reload(f"[subscription own]\nevent = raw_syscalls:sys_enter\nfilter = {own}\n"
                  f"[subscription wakes]\nevent = sched:sched_waking\nfilter = pid == {tids[0]}\n"
                  f"[subscription a]\n{lseeks}")
    stream = daemon.stream()
    daemon.reload()
    with pytest.raises(OSError):
        os.lseek(-1, 0, workload.magic)
    assert stream.events(1)[0]["pid"] == os.getpid()
    subscriptions = daemon.status()["subscriptions"]
    assert [subscriptions[name]["next_seq"] for name in ("own", "wakes", "a")] == [0, 0, 1]


def test_it_works_inside_a_pid_namespace(root, scratch, spawn, workload, magic, lseeks):
    name = f"d{magic}"  # the daemon's comm, by which its own calls could be seen
    (scratch / name).symlink_to(harness.TRACEPOINTD)
    harness.write_config(scratch / "conf", f"[subscription a]\n{lseeks}\n[subscription own]\n"
                         f'event = raw_syscalls:sys_enter\nfilter = COMM == "{name}"')
    outer = spawn(["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", scratch / name,
                   "--config", scratch / "conf", "--runtime-dir", scratch])
    harness.wait_for((scratch / "api.sock").exists)
    with harness.Endpoint(scratch) as daemon:
        stream = daemon.stream()
        daemon.request("reload")
        workload.run(start=1)
        harness.run(["nsenter", f"--pid=/proc/{outer.pid}/ns/pid_for_children",
                     *workload.argv(start=2)])
        outsider, insider = stream.events(2)
        assert (outsider["pid"], outsider["tid"], outsider["comm"]) == (None, None, None)
        assert 1 < insider["pid"] < 100 and insider["comm"] == "workload"
        assert daemon.status()["pid"] == 1 and daemon.status("own")["next_seq"] == 0


def test_stop_tells_a_stalled_reader_of_every_loss_gap_and_notice(start, workload, lseeks):
    names = [f"{number:064}" for number in range(200)]
    daemon = start("".join(f"[subscription {name}]\n{lseeks}\nbuffer = 4K\ncpus = {CPUS[0]}\n"
                           for name in names))
    stalled = daemon.stream()
    workload.run(20, cpu=CPUS[0])
    daemon.request("pause", sub=names[0])
    daemon.request("mark", text="unread")
    daemon.stop()
    records = stalled.rest()
    assert records[-1]["type"] == "bye"
    assert {stalled.ledger.total(name) for name in names} == {20}
    assert {record["reason"] for record in records if record["type"] == "gap"} == {
        "paused", "notices"}
