"""Stores a history of the current schema in histories/. Run it once for each new schema:

    python3 -m pytest tests/compat/make_history_sample.py
"""

import gzip
import json
from pathlib import Path

import harness
import histories
import servers

HERE = Path(__file__).parent


def test_store_a_sample(scratch, spawn):
    """Two runs: a release's stream of every type of record, and then one late event."""
    hello, *records = harness.parse_lines((HERE / "samples/0.1.0/api.jsonl").read_text())
    records = [each for each in records if each["type"] not in ("reply", "error")]
    start_ns = 1798212965 * histories.SECOND
    late = histories.event("a", 0, start_ns + 61 * histories.SECOND, late=True, fields={"pid": 8})
    directory = scratch / "history"
    for number, lines in enumerate([records, [late]]):
        data = b"".join(json.dumps(each, separators=(",", ":"), ensure_ascii=False).encode() + b"\n"
                        for each in lines)
        with histories.Replay(scratch, f"{number:032}", hello["subscriptions"],
                              start_ns + 60 * number * histories.SECOND,
                              lambda client: client.sendall(data)):
            writer = servers.Logged(spawn, [harness.TRACEPOINTCTL, "--runtime-dir", scratch,
                                            "forward", f"history:{directory}",
                                            "--retain-time=9999d"], scratch / "log")
            harness.wait_for(lambda: histories.position(directory)["seq"].get("a") == [6, 1][number]
                             and histories.query(directory, "SELECT * FROM summaries")[1:])
            writer.stop()

    ((schema,),) = histories.query(directory, "PRAGMA user_version")
    target = HERE / "histories" / str(schema)
    target.mkdir(parents=True)
    (target / "history.db.gz").write_bytes(
        gzip.compress((directory / "history.db").read_bytes(), mtime=0))
    (target / "history.jsonl").write_text(
        harness.run([harness.TRACEPOINTCTL, "history", "--dir", directory]).stdout)
