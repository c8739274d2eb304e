"""A flight recorder's capture and its late events reach each destination whole and in order."""

import json
import socket

import calls
import harness
import pytest
import servers
from otlp_receiver import Receiver

pytestmark = pytest.mark.host_only

# A late event is older than the trigger before it. The second window follows live events.
EXPECTED = [("capture", None, None), ("event", 0, True), ("event", 1, True), ("event", 2, None),
            ("capture", None, None), ("event", 3, None)]


@pytest.fixture
def daemon(start, lseeks, magic):
    return start(f"[subscription a]\n{lseeks}\ntrigger = alarm\nbefore = 1h\nafter = 1h\n"
                 f"[subscription alarm]\nevent = sys_enter_lseek\nfilter = whence == {magic + 1}\n")


@pytest.fixture
def record(daemon, workload, magic):
    """record() makes two captures, and returns the recorder's records as the daemon gives them."""
    def make_captures():
        stream = daemon.stream()
        for count in (2, 1):
            workload.run(count)
            calls.syscall("lseek", -1, 0, magic + 1)
        workload.run()
        daemon.request("mark", text="")
        records = of_recorder(stream.until("mark"))
        assert [(each["type"], each.get("seq"), each.get("late")) for each in records] == EXPECTED
        return records
    return make_captures


def of_recorder(records):
    return [{name: value for name, value in each.items() if name not in ("host", "run")}
            for each in records if each.get("sub") == "a"]


def forward(spawn, daemon, url, prefix=()):
    cursor = daemon.directory / "cursor"
    forwarder = servers.Logged(
        spawn, [*prefix, *daemon.ctl_argv, "forward", url, "--cursor-file", cursor],
        daemon.directory / "forward.log")
    harness.wait_for(cursor.exists)
    return forwarder


@pytest.mark.parametrize("args", [[], ["--nats-batch"]])
def test_a_capture_passes_through_nats(start, lseeks, spawn, scratch, daemon, record, args):
    fleet = servers.Fleet(start, lseeks, spawn, scratch)
    fleet.serve()
    fleet.forward(daemon, *args)
    records = record()
    fleet.await_delivery(daemon, 4)
    done = harness.run(fleet.tail_argv("--count", 6))
    assert of_recorder(harness.parse_lines(done.stdout)) == records
    assert all("reading" in line or "reaches back" in line for line in done.stderr.splitlines())


def test_a_capture_passes_through_otlp(spawn, cleanup, daemon, record):
    receiver = cleanup.enter_context(Receiver())
    forwarder = forward(spawn, daemon, receiver.url)
    records = record()
    receiver.await_logs(6)
    forwarder.stop()
    logs = [log for request in receiver.requests for log in request.logs
            if log.get("tracepointd.sub") == "a"]
    assert [(log["tracepointd.type"], log.get("tracepointd.seq"), log.get("tracepointd.late"))
            for log in logs] == EXPECTED
    assert len({log["log.record.uid"] for log in logs}) == len(logs)
    assert logs[0].items() >= {
        "tracepointd.trigger.sub": "alarm", "tracepointd.trigger.seq": 0,
        "tracepointd.from": records[0]["from"], "tracepointd.until": records[0]["until"],
        "tracepointd.complete": True}.items()
    capture, late = logs[0][""], logs[1][""]
    assert (capture.event_name, capture.severity_text) == ("tracepointd.capture", "INFO")
    assert capture.body.string_value.startswith("capture, triggered by alarm: from ")
    assert 0 < late.time_unix_nano < capture.time_unix_nano


def test_a_capture_passes_to_the_journal_s_socket(spawn, cleanup, scratch, daemon, record):
    journal = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    journal.bind(str(scratch / "journal"))
    journal.settimeout(harness.TIMEOUT)
    forward(spawn, daemon, "journal:", [
        "unshare", "--mount", "sh", "-ec", "mount -t tmpfs none /run; "
        'mkdir -p /run/systemd/journal; ln -s "$0" /run/systemd/journal/socket; exec "$@"',
        scratch / "journal"])
    records, entries = record(), []
    while len(entries) < len(records):
        entry = dict(line.split("=", 1) for line in journal.recv(1 << 16).decode().splitlines())
        entries += [entry] * (entry.get("TRACEPOINTD_SUB") == "a")
    assert of_recorder(json.loads(entry["MESSAGE"]) for entry in entries) == records
    assert [(entry["TRACEPOINTD_TYPE"], entry.get("TRACEPOINTD_SEQ")) for entry in entries[:2]] \
        == [("capture", None), ("event", "0")]
