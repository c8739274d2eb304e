"""The recipes for connections and changed files, under the shipped unit, with known transfers."""

import errno
import os
import socket
import struct
import sys
import time
from pathlib import Path

import harness
import pytest
from machine import follow

CLIENT = """import socket, sys
with socket.create_connection((sys.argv[1], sys.argv[2])) as peer:
    peer.sendall(bytes(300_001))
    peer.shutdown(socket.SHUT_WR)
    while peer.recv(65536): pass"""


def reset(peer):
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    peer.close()


def drop_packets(cleanup, hook, match):
    harness.run(["nft", f"table inet {hook}_test {{ chain all_of {{ type filter hook {hook} "
                 f"priority 0; {match}; }}; }}"])
    cleanup.callback(harness.run, ["nft", f"delete table inet {hook}_test"])


class Sessions:
    def __init__(self, stream):
        self.stream = stream

    def next(self, count):
        """The next records by direction, each as one flat dictionary."""
        flat = [{**event, **event["fields"], **event.get("end", {}).get("fields", {})}
                for event in self.stream.events(count)]
        return {each.get("direction"): each for each in flat}

    def outcomes(self, count):
        return {direction: (each["reason"], each["error"], each.get("bytes_sent"),
                            each["bytes_received"])
                for direction, each in self.next(count).items()}


def check_transfer(sessions, spawn, server, host, suffix):
    port = server.getsockname()[1]
    client = spawn([sys.executable, "-S", "-c", CLIENT, host, str(port)])
    peer, address = server.accept()
    with peer:
        while peer.recv(65536):
            pass
        time.sleep(0.1)
        peer.sendall(bytes(70_003))
    seen = sessions.next(2)
    names = "pid", f"saddr{suffix}", f"daddr{suffix}", "sport", "dport", "bytes_sent", \
        "bytes_received", "reason"
    assert [seen["outbound"][name] for name in names] == [
        client.pid, host, host, address[1], port, 300_001, 70_003, "closed"]
    assert [seen["inbound"][name] for name in names] == [
        os.getpid(), host, host, port, address[1], 70_003, 300_001, "closed"]
    assert seen["outbound"]["daddr" if suffix else "daddr_v6"] is None
    assert seen["outbound"]["process"]["ppid"] == os.getpid()
    assert all(100e6 < each["duration_ns"] < 60e9 for each in seen.values())


def check_endings(sessions, server, cleanup):
    address = "127.0.0.1", server.getsockname()[1]
    client = socket.create_connection(address)
    peer = server.accept()[0]
    client.sendall(b"12345")
    peer.recv(5)
    reset(client)
    assert sessions.outcomes(2) == {"outbound": ("reset", None, 5, 0),
                                    "inbound": ("reset", errno.ECONNRESET, 0, 5)}
    peer.close()

    reset(socket.create_connection(address))
    server.accept()[0].close()
    assert sessions.outcomes(2) == {"outbound": ("reset", None, 0, 0),
                                    None: ("reset", errno.ECONNRESET, None, 0)}

    # The packets that the host itself refuses to send are not counted twice.
    drop_packets(cleanup, "output", f"tcp dport {address[1]} meta length > 500 "
                 "numgen inc mod 3 == 0 drop")
    with socket.create_connection(address) as client, server.accept()[0] as peer:
        client.sendall(bytes(1000))
        peer.recv(1000, socket.MSG_WAITALL)
    assert sessions.outcomes(2) == {"outbound": ("closed", None, 1000, 0),
                                    "inbound": ("closed", None, 0, 1000)}

    drop_packets(cleanup, "input",
                 "tcp dport 2 drop; tcp dport 3 reject with icmp type host-unreachable")
    for port, limit_ms, outcome in [(1, 0, ("refused", errno.ECONNREFUSED)),
                                    (2, 200, ("timeout", errno.ETIMEDOUT)),
                                    (2, None, ("aborted", None)),
                                    (3, 0, ("unreachable", errno.EHOSTUNREACH))]:
        with socket.socket() as client, pytest.raises(OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, limit_ms or 0)
            client.settimeout(0.05 if limit_ms is None else None)
            client.connect(("127.0.0.1", port))
        assert sessions.outcomes(1) == {"outbound": (*outcome, 0, 0)}


def test_tcp_sessions_listeners_and_config_changes_fire(installation, service, spawn, cleanup):
    recipes = "".join((installation.recipes / f"{name}.conf").read_text()
                      for name in ("tcp-sessions", "listeners", "config-changes"))
    unit = service(recipes.replace("until ", "buffer = 64K\nuntil "))
    sessions = Sessions(follow(unit, "tcp-*"))
    listeners, changes = follow(unit, "listeners"), follow(unit, "config-changes")
    with socket.create_server(("127.0.0.1", 0), backlog=0) as server:
        port = server.getsockname()[1]
        check_transfer(sessions, spawn, server, "127.0.0.1", "")
    assert [(event["pid"], event["text"]["newstate"], event["fields"]["sport"])
            for event in listeners.events(2)] == [(os.getpid(), "TCP_LISTEN", port),
                                                  (os.getpid(), "TCP_CLOSE", port)]
    with socket.create_server(("::", 0), family=socket.AF_INET6, dualstack_ipv6=True) as server:
        assert listeners.next("event")["fields"]["saddr_v6"] == "::"
        check_transfer(sessions, spawn, server, "::1", "_v6")
        check_transfer(sessions, spawn, server, "127.0.0.1", "")
        check_endings(sessions, server, cleanup)

        # A loss does not make the daemon give up the connections that are open.
        with socket.create_connection(("::1", server.getsockname()[1])), server.accept()[0]:
            with unit.frozen():
                for _ in range(700):
                    with socket.socket() as refused:
                        refused.connect_ex(("127.0.0.1", 1))
            sessions.stream.until("lost")
        sessions.stream.until(lambda record: record.get("fields", {}).get("direction") == "inbound")

    assert unit.ctl("list", "--text", "tcp-").stdout == "tcp-open\ntcp-close\n"
    records = harness.parse_lines(unit.ctl(
        "trace", "tcp-open", "--until=tcp-close", "--match=session", "--interval=1h",
        "--filter=daddr == 127.0.0.0/8", "--by=end.reason,daddr", "--sum=end.bytes_sent", "--",
        "bash", "-c", "< /dev/tcp/127.0.0.9/1 || < /dev/tcp/::1/1 || true").stdout)
    assert [(*group["key"].values(), group["count"]) for record in records
            for group in record.get("groups", [])] == [("refused", "127.0.0.9", 1)]

    editor = spawn(["sh", "-c", "cd /etc/default; echo > ../changed"])
    cleanup.callback(Path("/etc/changed").unlink)
    event = changes.until(lambda record: record.get("pid") == editor.pid)[-1]
    assert (event["event"], event["fields"]["op"], event["fields"]["path"]) == (
        "watch:/etc", "create", "/etc/changed")
    assert event["process"]["ppid"] == os.getpid() and "login_user" in event["process"]
