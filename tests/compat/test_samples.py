"""What users stored with a release opens whole. These tests need no git history."""

import collections
import json
import shutil
import socket
from pathlib import Path

import harness
import jsonschema
import pytest
import scenario
import servers

pytestmark = pytest.mark.host_only
each_stream = pytest.mark.parametrize("name", ["api.jsonl", "fleet.jsonl"])


@pytest.fixture(params=sorted(Path(__file__).parent.glob("samples/*")), ids=lambda path: path.name)
def samples(request):
    return request.param


def ctl(*args):
    return harness.run([harness.TRACEPOINTCTL, *args]).stdout


def records_in(path):
    return harness.parse_lines(path.read_text())


def test_a_stream_has_every_type_of_record_and_the_schema_allows_them(samples):
    schema = json.loads((harness.SOURCE / "docs/records.schema.json").read_text())
    validator = jsonschema.validators.validator_for(schema)(schema)
    records = records_in(samples / "api.jsonl") + records_in(samples / "fleet.jsonl")
    assert {record["type"] for record in records} >= scenario.RECORD_TYPES
    for record in records:
        validator.validate(record)


@each_stream
def test_show_gives_every_record(samples, name):
    assert ctl("show", samples / name) == (samples / name).read_text()
    text = ctl("show", "--text", samples / name)
    for word in ["deploy", "LOST", "EBADF", "***", "paused", *scenario.SUBSCRIPTIONS]:
        assert word in text


@each_stream
def test_verify_counts_what_the_file_holds(samples, name):
    delivered, lost = collections.Counter(), collections.Counter()
    for record in records_in(samples / name):
        if record["type"] in ("event", "summary"):
            delivered[record["sub"]] += 1
        elif record["type"] == "lost":
            lost[record["sub"]] += record["count"]
    verdict = harness.parse(ctl("verify", samples / name))
    assert verdict["ok"]
    assert {one["sub"]: (one["delivered"], one["lost"]) for one in verdict["ledgers"]
            if one["delivered"]} == {sub: (delivered[sub], lost[sub])
                                     for sub in scenario.SUBSCRIPTIONS}


@each_stream
def test_export_places_events_pairs_summaries_and_stacks(samples, name):
    trace = json.loads(ctl("export", "--format=chrome", samples / name))["traceEvents"]
    assert {entry["ph"] for entry in trace} >= {"i", "b", "e", "C"}
    stack, = ctl("export", "--format=folded", samples / name).splitlines()
    assert stack.startswith("actor;") and "do_exit_[k]" in stack and stack.endswith(" 1")


@pytest.fixture
def daemon(start, lseeks, workload):
    """Its backlog holds the numbers from 0 to 9."""
    daemon = start(f"[subscription a]\n{lseeks}")
    workload.run(10)
    harness.wait_for(lambda: daemon.status("a")["next_seq"] == 10)
    return daemon


def first_after(daemon, cursor):
    return harness.parse_lines(daemon.ctl("tail", "--cursor-file", cursor, "--count=1").stdout)


def test_a_cursor_keeps_its_place_within_its_run(samples, daemon, scratch):
    text = (samples / "tail.cursor").read_text()
    (scratch / "cursor").write_text(text.replace(json.loads(text)["run"], daemon.status()["run"]))
    assert harness.numbers(first_after(daemon, scratch / "cursor")) == [2]


@pytest.mark.parametrize("name", ["tail.cursor", "forward.cursor"])
def test_a_cursor_from_before_an_upgrade_gives_a_gap_and_then_all(samples, daemon, scratch, name):
    records = first_after(daemon, shutil.copy(samples / name, scratch))
    assert [(one["sub"], one["reason"]) for one in records if one["type"] == "gap"] == [
        ("a", "restart")]
    assert harness.numbers(records) == [0]


@pytest.fixture
def stocked(samples, fleet):
    """A NATS server with the stream, and the messages, that the release's forwarder made."""
    stored = json.loads((samples / "nats.json").read_text())
    assert "error" not in servers.nats_request(fleet.url, "$JS.API.STREAM.CREATE.TRACEPOINTD",
                                               stored["stream"])
    address = ("127.0.0.1", int(fleet.url.rpartition(":")[2]))
    with socket.create_connection(address, harness.TIMEOUT) as link, link.makefile("rb") as lines:
        link.sendall(b'CONNECT {"headers":true}\r\nSUB ack 1\r\n')
        for message in stored["messages"]:
            head = (message["headers"] or "NATS/1.0\r\n\r\n").encode()
            body = head + message["data"].encode()
            link.sendall(b"HPUB %s ack %d %d\r\n%s\r\n"
                         % (message["subject"].encode(), len(head), len(body), body))
            assert b"error" not in next(line for line in lines if line.startswith(b"{"))
    return fleet


def numbered(records):
    return [record for record in records if record["type"] in ("event", "summary")]


def test_nats_messages_are_read_as_the_release_read_them(samples, stocked):
    expected = numbered(records_in(samples / "fleet.jsonl"))
    assert numbered(stocked.tail(len(expected))) == expected


def test_a_fleet_reader_s_cursor_keeps_its_place(samples, stocked, scratch):
    cursor = shutil.copy(samples / "fleet.cursor", scratch)
    assert harness.numbers(stocked.tail(2, "a", "--cursor-file", cursor)) == [2, 3]


def test_a_forwarder_adds_to_the_release_s_stream(stocked, workload):
    daemon = stocked.host("web2")
    stocked.forward(daemon)
    workload.run(start=99)
    stocked.await_delivery(daemon, 1)
    assert harness.numbers(stocked.tail(scenario.CALLS + 2, "a")) == [
        *range(scenario.CALLS + 1), 99]
