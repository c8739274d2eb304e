"""A history of each released schema is read whole, and can be added to."""

import gzip
import time
from pathlib import Path

import harness
import histories
import pytest
import servers

pytestmark = pytest.mark.host_only
SCHEMA = "SELECT name, sql FROM sqlite_master ORDER BY name"


@pytest.fixture(params=sorted(Path(__file__).parent.glob("histories/*")),
                ids=lambda path: path.name)
def sample(request, scratch):
    """The sample's records. Its database is unpacked in `scratch`."""
    packed = (request.param / "history.db.gz").read_bytes()
    (scratch / "history.db").write_bytes(gzip.decompress(packed))
    return harness.parse_lines((request.param / "history.jsonl").read_text())


def history(directory, *args):
    return harness.run([harness.TRACEPOINTCTL, "history", "--dir", directory, *args]).stdout


def store_an_event(spawn, scratch, directory):
    event = histories.event("a", 0, time.time_ns())
    with histories.Replay(scratch, "new", "a", time.time_ns(),
                          lambda client: client.sendall(histories.line(event))):
        writer = servers.Logged(spawn, [harness.TRACEPOINTCTL, "--runtime-dir", scratch, "forward",
                                        f"history:{directory}", "--retain-time=9999d"],
                                scratch / "log")
        harness.wait_for(lambda: histories.position(directory) == {
            "version": 1, "run": "new", "seq": {"a": 1}})
        writer.stop()
    return event


def test_every_record_is_read_and_found(sample, scratch):
    text = history(scratch)
    assert harness.parse_lines(text) == sample
    harness.run([harness.TRACEPOINTCTL, "verify", "-"], input=text)
    assert harness.parse_lines(history(scratch, "--keep=pid == 8"))[-1] == sample[-1]
    for view, types in {"events": ["event"], "summaries": ["summary"],
                        "losses": ["lost", "gap"]}.items():
        rows = harness.parse_lines(history(
            scratch, "--sql", f"SELECT time, run, sub, seq, record FROM {view} ORDER BY time, sub"))
        wanted = sorted((each for each in sample if each["type"] in types),
                        key=lambda each: (each["time"], each["sub"]))
        assert rows and [harness.parse(row["record"]) for row in rows] == wanted


def test_a_writer_goes_on_from_it(sample, scratch, spawn):
    event = store_an_event(spawn, scratch, scratch)
    *old, hello, gap, new = harness.parse_lines(history(scratch))
    assert (old, hello["run"], gap["reason"], new) == (sample, "new", "restart", event)


def test_the_schema_changes_only_with_its_number(scratch, spawn):
    store_an_event(spawn, scratch, scratch / "new")
    ((number,),) = histories.query(scratch / "new", "PRAGMA user_version")
    packed = Path(__file__).parent / f"histories/{number}/history.db.gz"
    (scratch / "history.db").write_bytes(gzip.decompress(packed.read_bytes()))
    assert histories.query(scratch / "new", SCHEMA) == histories.query(scratch, SCHEMA) != []
