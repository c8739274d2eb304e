"""Histories for tests and benchmarks, also of times that a real daemon would take days to reach."""

import contextlib
import json
import socketserver
import sqlite3
import threading
import time

import harness

SECOND = 10**9


def query(directory, sql):
    """The rows that any program with SQLite gets, or none while there are no tables yet."""
    with contextlib.suppress(sqlite3.OperationalError), contextlib.closing(
            sqlite3.connect(f"file:{directory}/history.db?mode=ro", uri=True)) as db:
        return db.execute(sql).fetchall()
    return []


def position(directory):
    """The stored cursor."""
    rows = query(directory, "SELECT cursor FROM state WHERE cursor NOT NULL")
    return json.loads(rows[0][0]) if rows else {"run": None, "seq": {}}


def size(directory):
    return sum(path.stat().st_size for path in directory.iterdir())


def line(record):
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def event(sub, seq, ns, **members):
    return {"type": "event", "sub": sub, "seq": seq, "time": harness.rfc3339(ns),
            "mono_ns": ns % 10**16, "event": "syscalls:sys_enter_lseek", "cpu": 0, "pid": 7,
            "tid": 7, "comm": "workload", "fields": {"offset": seq}, **members}


class Replay(socketserver.ThreadingUnixStreamServer):
    """Stands in for one run of a daemon. send(socket) gives a subscriber its records."""

    daemon_threads = True

    def __init__(self, runtime_dir, run, subs, started_ns, send):
        (runtime_dir / "api.sock").unlink(missing_ok=True)
        super().__init__(str(runtime_dir / "api.sock"), None)
        self.run, self.started_ns, self.send = run, started_ns, send
        self.starts = {"subscriptions": {sub: {"next_seq": 0} for sub in subs}}
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *exception):
        self.shutdown()
        super().__exit__(*exception)

    def finish_request(self, client, address):
        with contextlib.suppress(ConnectionError), client.makefile("rb") as requests:
            client.sendall(line({"type": "hello", "protocol": 1, "version": "0", "host": "web1",
                                 "kernel": "6.1.0", "boot_id": None, "run": self.run,
                                 **self.starts}))
            for request in map(json.loads, requests):
                subscribes = request["method"] == "subscribe"
                status = {"run": self.run, "reloads": 0,
                          "uptime_ns": time.time_ns() - self.started_ns}
                client.sendall(line({"type": "reply", "id": request["id"],
                                     "result": self.starts if subscribes else status}))
                if subscribes:
                    self.send(client)
