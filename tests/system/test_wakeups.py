"""The daemon sleeps while nothing happens, and a lone event wakes it, in each of the ways."""

import signal
import time
from pathlib import Path

import harness
import probes
import pytest

# Each has its events, the workload's mode, and how many of the workload's steps give a sample.
WAYS = pytest.mark.parametrize("events, mode, period", [
    ("sys_enter_lseek", "lseek", 1),
    ("sys_enter_lseek", "lseek", 3),
    ("syscalls:sys_enter_[lf]*", "lseek", 1),
    ("signal_generate", "signal", 1),
    ("signal_generate", "signal", 3),
    ("signal_generate, syscalls:sys_enter_[lf]*", "signal", 1),
], ids=["a signal", "a signal, sampled", "a signal from many events", "a wake-up event",
        "a wake-up event, sampled", "both ways"])


def async_events(pid):
    flags = (path.read_text().split("flags:")[1].split()[0]
             for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    return sum(bool(int(octal, 8) & 0o20000) for octal in flags)


@WAYS
def test_the_daemon_rests_until_a_lone_event_wakes_it(start, workload, magic, events, mode, period):
    daemon = start(f'[subscription a]\nevent = {events}\nfilter = COMM == "w{magic}"\n'
                   + (f"sample_every = {period}" if period > 1 else ""))
    stream = daemon.stream()
    name = "signal:signal_generate" if mode == "signal" else "syscalls:sys_enter_lseek"
    for count in (1, 1000, 1):
        probes.await_rest(daemon.pid)
        pid = workload.run(count * period, mode=mode, comm=f"w{magic}", cpu=harness.CPUS[-1])
        for _ in range(count):
            stream.next("event", event=name, pid=pid)
    probes.await_rest(daemon.pid)


def test_lone_events_in_quick_succession_need_no_other_to_push_them(start, workload, lseeks):
    stream = start(f"[subscription a]\n{lseeks}").stream()
    for number, pause in enumerate((0, 0.001, 0.005, 0.02, 0.03, 0.1)):
        workload.run(start=number)
        assert harness.numbers(stream.events(1)) == [number]
        time.sleep(pause)


def test_too_many_for_wake_up_events_are_polled(start, workload, magic):
    daemon = start("[subscription a]\nevent = sys_enter_lseek, kmem:*, timer:*, vmscan:*\n"
                   f'filter = COMM == "w{magic}"')
    stream = daemon.stream()
    for number in range(5):
        workload.run(start=number, comm=f"w{magic}")
        assert stream.next("event", event="syscalls:sys_enter_lseek")["fields"]["offset"] == number
        time.sleep(0.03)
        assert async_events(daemon.pid) == 0


def test_a_flood_sends_no_signals(start, workload, lseeks):
    daemon = start(f"[subscription a]\n{lseeks}")
    probes.await_rest(daemon.pid)
    assert async_events(daemon.pid) == len(harness.CPUS)
    workload.spawn(count=10 ** 9, rate=5000, cpu=harness.CPUS[-1])
    harness.wait_for(lambda: async_events(daemon.pid) == len(harness.CPUS) - 1, "one less")


@pytest.mark.parametrize("scope", ['filter = COMM == "w{magic}"', "pid = {pid}"])
def test_the_signal_that_wakes_the_daemon_is_no_event(start, workload, lseeks, magic, scope):
    process = workload.spawn(count=1, comm=f"w{magic}", wait=True)
    daemon = start(f"[subscription a]\n{lseeks}\n[subscription signals]\nevent = signal_generate\n"
                   + scope.format(magic=magic, pid=process.pid))
    stream = daemon.stream()
    probes.await_rest(daemon.pid)
    process.release()
    process.finish()
    workload.run(start=1)
    events = []
    while sum(event["sub"] == "a" for event in events) < 2:
        events += stream.events(1)
    assert signal.SIGIO not in [event["fields"].get("sig") for event in events]
