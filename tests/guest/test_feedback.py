"""The shipped services and the events that they cause."""

import os
import signal
import time

import harness
import pytest
from machine import show, systemctl

FORWARDER = "tracepointd-forward@journal"


@pytest.fixture
def forwarded(service, cleanup):
    """forwarded(config) returns the daemon's unit and the pid of the journal's forwarder."""
    def set_up(config):
        unit = service(config)
        cleanup.callback(systemctl, "stop", FORWARDER)
        systemctl("start", FORWARDER)
        harness.wait_for(lambda: unit.status("a")["readers"])
        unit.request("list", pattern="sched:sched_switch")  # waits for the worker's lookup
        return unit, int(show(FORWARDER, "MainPID"))
    return set_up


def events_up_to_a_mark(unit, stream):
    time.sleep(1)
    unit.ctl("mark", "end")
    return [record for record in stream.until("mark") if record["type"] == "event"]


def test_a_forwarder_s_calls_are_left_out_but_not_its_signals(forwarded):
    unit, pid = forwarded("[subscription a]\nevent = sys_enter_sendmsg, signal:signal_deliver")
    stream = unit.stream()
    harness.run(["logger", "start"])
    events = events_up_to_a_mark(unit, stream)
    assert "logger" in {event["comm"] for event in events}
    assert pid not in {event["pid"] for event in events}
    os.kill(pid, signal.SIGSTOP)
    stream.next("event", pid=pid, event="signal:signal_deliver")
    os.kill(pid, signal.SIGCONT)


def test_a_forwarder_s_wake_ups_are_left_out(forwarded):
    unit, pid = forwarded('[subscription a]\nevent = sched:sched_waking\n'
                          'filter = comm == "tracepointctl" || comm == "sleep"')
    stream = unit.stream()
    harness.run(["sleep", "0.1"])
    woken = [event["fields"] for event in events_up_to_a_mark(unit, stream)]
    assert "sleep" in {task["comm"] for task in woken}
    assert pid not in {task["pid"] for task in woken}


@pytest.mark.parametrize("place", [[], ["systemd-run", "--scope", "--unit=tracepointd-x"]])
def test_no_other_reader_is_left_out(service, spawn, place):
    unit = service('[subscription a]\nevent = sys_enter_write\nfilter = COMM == "tracepointctl"')
    tail = spawn([*place, *unit.ctl_argv, "tail"])
    for _ in range(20):
        assert tail.output.next("event")["pid"] == tail.pid


def test_forwarding_sendmsg_to_the_journal_does_not_feed_on_itself(forwarded):
    """Journald makes one such call for each entry. Undamped, that gives thousands a second."""
    def pauses():
        before = unit.status("a")["next_seq"]
        time.sleep(0.4)
        return unit.status("a")["next_seq"] == before

    unit, pid = forwarded("[subscription a]\nevent = sys_enter_sendmsg")
    harness.run(["logger", "start"])
    harness.wait_for(lambda: f"pid {pid} causes the events that it reads" in unit.log,
                     "the loop to be found", timeout=180)  # Trials come after 4, 16 and 64 s.
    harness.wait_for(pauses, "the pause between two batches")
