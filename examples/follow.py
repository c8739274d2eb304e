#!/usr/bin/env python3
"""Prints who caused the next COUNT events, and checks that none goes missing unreported.

    follow.py COUNT
"""

import json
import os
import socket
import sys


def follow(count: int) -> None:
    directory = os.environ.get("TRACEPOINTD_RUNTIME_DIR", "/run/tracepointd")
    next_seq: dict[str, int] = {}

    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(f"{directory}/events.sock")
        for line in connection.makefile("rb"):
            record = json.loads(line)
            kind, sub = record["type"], record.get("sub")

            if kind in ("hello", "reload"):
                for name, start in record["subscriptions"].items():
                    next_seq[name] = start["next_seq"]
            elif kind in ("event", "summary", "lost"):
                if record["seq"] != next_seq[sub]:
                    sys.exit(f"{sub}: expected #{next_seq[sub]}, got #{record['seq']}")
                next_seq[sub] += record["count"] if kind == "lost" else 1

            if kind == "hello":
                print(f"connected to {record['host']}", flush=True)
            elif kind == "lost":
                print(f"{sub}: {record['count']} lost", flush=True)
            elif kind == "event":
                comm = json.dumps(record["comm"])  # a process chooses its own name: quote it
                print(f"{sub} #{record['seq']}: pid {record['pid']} {comm}", flush=True)
                count -= 1
                if count == 0:
                    return
    sys.exit("the daemon closed the stream")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: follow.py COUNT")
    follow(int(sys.argv[1]))
