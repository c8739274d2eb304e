"""tracepointctl forward, to sockets."""

import json
import select
import socket

import harness
import probes
import pytest
import servers


class Collector:
    """A socket whose address is taken at once, but that refuses until listen()."""

    def __init__(self, scheme, scratch, cleanup):
        self.cleanup = cleanup
        self.socket = cleanup.enter_context(
            socket.socket(socket.AF_UNIX if scheme == "unix" else socket.AF_INET))
        self.socket.settimeout(harness.TIMEOUT)
        if scheme == "unix":
            self.socket.bind(str(scratch / "collector"))
            self.address = f"unix:{scratch}/collector"
        else:
            self.socket.bind(("127.0.0.1", 0))
            self.address = f"tcp://127.0.0.1:{self.socket.getsockname()[1]}"

    def accept(self):
        self.socket.listen()
        self.connection = self.cleanup.enter_context(self.socket.accept()[0])
        return harness.Reader(self.connection.fileno())


@pytest.fixture(params=["unix", "tcp"])
def collector(request, scratch, cleanup):
    return Collector(request.param, scratch, cleanup)


@pytest.fixture
def forward(spawn, scratch):
    """forward(daemon, destination) returns a forwarder that has taken its position."""
    def start_forwarder(daemon, destination):
        argv = [*daemon.ctl_argv, "forward", destination, "--cursor-file", scratch / "cursor"]
        forwarder = servers.Logged(spawn, argv, scratch / "forward.log")
        harness.wait_for((scratch / "cursor").exists)
        return forwarder
    return start_forwarder


def position(scratch):
    return json.loads((scratch / "cursor").read_text())["seq"]["a"]


def test_records_wait_for_the_collector_and_name_their_origin(start, lseeks, workload, collector,
                                                              forward, scratch):
    daemon = start(f"[subscription a]\n{lseeks}")
    stream, forwarder = daemon.stream(), forward(daemon, collector.address)
    workload.run(100)
    originals = stream.events(100)
    forwarder.wait_log("Connection refused")
    assert position(scratch) == 0
    origin = {name: stream.hello[name] for name in ("host", "run")}
    assert collector.accept().events(100) == [{**event, **origin} for event in originals]
    forwarder.stop()
    assert position(scratch) == 100


def test_a_restart_of_either_end_loses_and_repeats_nothing(start, lseeks, workload, collector,
                                                           forward, scratch):
    forwarder = forward(start(f"[subscription a]\n{lseeks}"), collector.address)
    workload.run(3)
    assert harness.numbers(collector.accept().events(3)) == [0, 1, 2]
    harness.wait_for(lambda: position(scratch) == 3)

    collector.connection.close()
    workload.run(3, start=3)
    assert harness.numbers(collector.accept().events(3)) == [3, 4, 5]

    forwarder.stop()
    workload.run(3, start=6)
    forwarder.start()
    assert harness.numbers(collector.accept().events(3)) == [6, 7, 8]
    forwarder.stop()


def test_an_outage_longer_than_the_backlog_shows_as_lost(start, lseeks, workload, collector,
                                                         forward):
    daemon = start(f"[subscription a]\n{lseeks}\nbacklog = 64K\nbuffer = 4M")
    forward(daemon, collector.address)
    workload.run(10000)
    harness.wait_for(lambda: daemon.status("a")["next_seq"] == 10000)
    reader = collector.accept()
    assert harness.numbers(reader.account("a", 10000))[-1] == 9999
    assert reader.ledger.lost["a"]["slow_reader"] > 0


def test_what_a_unix_peer_left_unread_is_sent_again(start, lseeks, workload, forward, scratch,
                                                    cleanup):
    collector = Collector("unix", scratch, cleanup)
    forward(start(f"[subscription a]\n{lseeks}"), collector.address)
    collector.accept().next("hello")
    workload.run(3)
    assert select.select([collector.connection], [], [], harness.TIMEOUT)[0]
    collector.connection.close()
    assert harness.numbers(collector.accept().events(3)) == [0, 1, 2]


def test_a_restart_of_the_daemon_is_a_gap_and_a_new_run(start, lseeks, workload, collector,
                                                        forward):
    daemon = start(f"[subscription a]\n{lseeks}")
    forward(daemon, collector.address)
    reader = collector.accept()
    old_run = reader.next("hello")["run"]
    daemon.stop()
    daemon.start()
    workload.run(start=7)
    assert reader.next("gap", reason="restart")["run"] == daemon.status()["run"] != old_run
    assert harness.numbers(reader.events(1)) == [7]


@pytest.mark.host_only
@pytest.mark.parametrize("scheme", ["unix", "tcp"])
def test_rsyslog_set_up_as_documented_receives_events_whole(start, workload, forward, spawn,
                                                            scratch, scheme):
    port, = servers.free_ports(1)
    output = scratch / "events.jsonl"
    output.touch()
    config = servers.documented("# /etc/rsyslog.d/tracepointd.conf")
    for documented, here in [("/var/log/tracepointd.jsonl", output), ("5170", port),
                             ("/run/rsyslog-tracepointd.sock", scratch / "syslog"),
                             ('Group="tracepointd"', 'Group="root"')]:
        assert documented in config
        config = config.replace(documented, str(here))
    (scratch / "rsyslog.conf").write_text(config)
    spawn(["/usr/sbin/rsyslogd", "-n", "-iNONE", "-f", scratch / "rsyslog.conf"])

    calls = workload.spawn(count=1000, mode="rename", comm='é "<13>\n', wait=True)
    daemon = start(f"[subscription a]\nevent = sys_enter_renameat2\npid = {calls.pid}\n"
                   "context = process, cmdline")
    stream = daemon.stream()
    forward(daemon, f"unix:{scratch}/syslog" if scheme == "unix" else f"tcp://127.0.0.1:{port}")
    calls.release()
    originals = stream.events(1000)
    harness.wait_for(lambda: output.read_bytes().count(b"\n") > 1000)
    hello, *events = harness.parse_lines(output.read_text())
    assert events == [{**event, "host": hello["host"], "run": hello["run"]} for event in originals]


@pytest.fixture
def small_disk(cleanup, scratch):
    return probes.small_disk(scratch / "disk", cleanup)


def fill(disk):
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(1 << 20))


def test_a_full_disk_repeats_nothing_even_across_a_crash(start, lseeks, workload, collector, spawn,
                                                         scratch, small_disk):
    daemon = start(f"[subscription a]\n{lseeks}")
    forwarder = servers.Logged(spawn, [*daemon.ctl_argv, "forward", collector.address,
                                       "--cursor-file", small_disk / "cursor"], scratch / "log")
    harness.wait_for((small_disk / "cursor").exists)
    fill(small_disk)
    workload.run(100)
    assert harness.numbers(collector.accept().events(100)) == list(range(100))
    harness.wait_for(lambda: position(small_disk) == 100)
    forwarder.kill()
    forwarder.start()
    workload.run(start=100)
    assert harness.numbers(collector.accept().events(1)) == [100]
    forwarder.stop()


def test_a_cursor_that_cannot_be_saved_stops_nothing_and_is_saved_later(
        start, lseeks, workload, collector, spawn, scratch, small_disk):
    daemon = start(f"[subscription a]\n{lseeks}")
    fill(small_disk)
    forwarder = servers.Logged(spawn, [*daemon.ctl_argv, "forward", collector.address,
                                       "--cursor-file", small_disk / "cursor"], scratch / "log")
    forwarder.wait_log("No space left")
    workload.run(3)
    assert harness.numbers(collector.accept().events(3)) == [0, 1, 2]
    (small_disk / "filler").unlink()
    forwarder.wait_log("is saved again")
    harness.wait_for(lambda: position(small_disk) == 3)
    assert forwarder.log.count("No space left") == 1
    forwarder.stop()


def test_a_cursor_in_no_directory_is_refused_before_anything_is_sent(start, collector, scratch):
    done = start().ctl("forward", collector.address, "--cursor-file", scratch / "no/cursor",
                       status=1)
    assert "cannot write the cursor" in done.stderr
