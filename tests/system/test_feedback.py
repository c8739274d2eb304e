"""Readers that cause their own events."""

import json
import os
import pty
import subprocess
import threading
import time

import calls
import harness
import jsonschema
import pytest

SCHEMA = json.loads((harness.SOURCE / "docs/records.schema.json").read_text())
WARNING = "causes the events that it reads"


class Echo(threading.Thread):
    """A reader that makes `gain` calls for each event of `a`, until the stream ends."""

    def __init__(self, daemon, magic, gain, **params):
        super().__init__(daemon=True)
        self.client, self.magic, self.gain = daemon.api(), magic, gain
        self.client.request("subscribe", **params)
        self.ledger, self.told, self.has_ended = self.client.ledger, [], False
        self.start()

    def run(self):
        for record in iter(self.client.record, None):
            if record["type"] == "feedback":
                jsonschema.validate(record, SCHEMA)
                self.told.append(record["sub"])
            for _ in range(self.gain if record["type"] == "event" else 0):
                calls.syscall("lseek", -1, 0, self.magic)
        self.has_ended = True

    def finish(self):
        self.join(harness.TIMEOUT)
        assert self.has_ended


def events_in(daemon, seconds, sub="a"):
    """A busy machine oversleeps, so the count is scaled to the time that was asked for."""
    started, before = time.monotonic(), daemon.status(sub)["next_seq"]
    time.sleep(seconds)
    return (daemon.status(sub)["next_seq"] - before) * seconds / (time.monotonic() - started)


@pytest.fixture
def named(scratch, magic):
    """named(program) is a link to it, whose writes the subscription `named.writes` has."""
    def link(program):
        path = scratch / os.path.basename(program) / f"loop{magic:x}"
        path.parent.mkdir()
        path.symlink_to(program)
        return path

    link.filter = f'COMM == "loop{magic:x}"'
    link.writes = f"[subscription a]\nevent = sys_enter_write\nfilter = {link.filter}"
    return link


def test_two_tails_into_files_are_damped_and_lose_nothing(start, named, spawn, scratch):
    daemon, program = start(named.writes), named(harness.TRACEPOINTCTL)
    tails = {}
    for path in (scratch / "first", scratch / "second"):
        with path.open("w") as out:
            tails[path] = spawn([program, *daemon.ctl_argv[1:], "tail"], stdout=out,
                                stderr=subprocess.PIPE)
    for tail in tails.values():
        daemon.wait_log(f"subscription a: the reader with pid {tail.pid} {WARNING}.*COMM")
        assert b"feedback loop" in harness.Reader(tail.stderr.fileno()).line()
    assert events_in(daemon, 2) < 20
    assert not any(daemon.status("a")["lost"].values())
    assert daemon.log.count(WARNING) == 2
    for path, tail in tails.items():
        tail.terminate()
        tail.finish()
        daemon.ctl("verify", path)


def test_a_trace_on_a_terminal_is_damped_and_ends_whole(start, named, spawn, cleanup):
    daemon = start()
    master, terminal = pty.openpty()
    cleanup.callback(os.close, master)
    cleanup.callback(os.close, terminal)
    spawn([named("/bin/cat")], stdin=master, stdout=subprocess.DEVNULL)
    trace = daemon.spawn_ctl("trace", "sys_enter_write", "--filter", named.filter,
                             stdout=terminal, stderr=subprocess.PIPE)
    daemon.wait_log(f"pid {trace.pid} {WARNING}")
    assert events_in(daemon, 2, "trace.1") < 100
    trace.terminate()
    trace.finish()
    assert b"feedback loop" in trace.stderr.read()


@pytest.mark.host_only
def test_a_growing_echo_is_skipped_for_its_reader_alone(start, lseeks, magic, workload):
    daemon = start(f"[subscription a]\n{lseeks}\nbacklog = 256K")
    echo = Echo(daemon, magic, gain=3)
    workload.run(1)
    # On a busy machine a trial can fail, and the fourth comes after 84 s.
    harness.wait_for(lambda: echo.ledger.lost["a"]["feedback"], timeout=120)
    bystander = Echo(daemon, magic, gain=0)
    workload.run(100)
    assert events_in(daemon, 2) < 1000
    total = daemon.status("a")
    assert total["lost"]["feedback"] >= echo.ledger.lost["a"]["feedback"]
    daemon.stop()
    echo.finish()
    bystander.finish()
    assert echo.told == ["a"] and echo.ledger.total("a") >= total["next_seq"]
    assert bystander.ledger.delivered["a"] >= 100
    assert not bystander.told and not bystander.ledger.lost["a"]


@pytest.mark.host_only
def test_one_call_for_each_event_loses_nothing_even_at_the_stop(start, lseeks, magic, workload):
    daemon = start(f"[subscription a]\n{lseeks}")
    bystander, echo = Echo(daemon, magic, gain=0), Echo(daemon, magic, gain=1)
    workload.run(100)
    harness.wait_for(lambda: echo.told)
    assert 100 <= events_in(daemon, 4) <= 600
    total = daemon.status("a")["next_seq"]
    daemon.stop()
    for reader in (echo, bystander):
        reader.finish()
        assert reader.ledger.delivered["a"] >= total and not reader.ledger.lost["a"]
    assert not bystander.told


def test_damping_ends_with_the_loop(start, lseeks, magic, workload):
    daemon = start(f"[subscription a]\n{lseeks}")
    echo = Echo(daemon, magic, gain=1)
    workload.run(1)
    harness.wait_for(lambda: echo.told)
    echo.gain = 0
    workload.spawn(count=100000, rate=200)
    counts = set()  # A damped reader's count moves once a second.
    started = time.monotonic()
    harness.wait_for(lambda: counts.add(echo.ledger.total("a")) or
                     len(counts) > 10 + 2 * (time.monotonic() - started))


@pytest.mark.parametrize("rate", [50, 5000])
def test_a_busy_reader_is_not_taken_for_a_loop(start, lseeks, workload, rate):
    daemon = start(f"[subscription a]\n{lseeks}")
    stream = daemon.stream()
    workload.spawn(count=3 * rate, rate=rate)
    assert {record["type"] for record in stream.account("a", 3 * rate)} == {"event"}
    assert WARNING not in daemon.log


@pytest.mark.host_only
def test_a_reader_can_refuse_damping(start, lseeks, magic, workload):
    daemon = start(f"[subscription a]\n{lseeks}")
    echo = Echo(daemon, magic, gain=1, damping=False)
    workload.run(10)
    harness.wait_for(lambda: echo.ledger.total("a") > 1500)
    assert not echo.told and WARNING not in daemon.log
