"""tracepointctl tail."""

import json
import os
import signal
import subprocess
import time

import harness
import pytest


@pytest.fixture
def daemon(start, lseeks):
    return start(f"[subscription a]\n{lseeks}")


def following(daemon, *args, **options):
    tail = daemon.spawn_ctl("tail", *args, **options)
    tail.output.next("hello")
    return tail


def publish(daemon, workload, count, start=0):
    before = daemon.status("a")["next_seq"]
    workload.run(count, start=start)
    harness.wait_for(lambda: daemon.status("a")["next_seq"] == before + count)


def tail_numbers(daemon, *args):
    return harness.numbers(harness.parse_lines(daemon.ctl("tail", *args).stdout))


def test_a_pipe_gets_the_bytes_of_the_wire(daemon, workload):
    stream, tail = daemon.stream(), following(daemon, "--count", "3")
    workload.run(5, start=2**53 + 1)
    assert list(iter(tail.output.line, None)) == [stream.line() for _ in range(3)]
    tail.finish()


def test_only_the_named_subscriptions_are_followed(start, lseeks, workload):
    daemon = start("".join(f"[subscription {name}]\n{lseeks}\n" for name in ("a", "b1", "b2")))
    tail = following(daemon, "b*")
    workload.run(2)
    assert sorted(event["sub"] for event in tail.output.events(4)) == ["b1", "b1", "b2", "b2"]
    assert "nope" in daemon.ctl("tail", "nope", status=1).stderr


def test_since_starts_that_far_back(daemon, workload):
    publish(daemon, workload, 2)
    assert tail_numbers(daemon, "--since", "1h", "--count", "2") == [0, 1]
    time.sleep(0.002)
    tail = following(daemon, "--since", "1ms")
    workload.run(start=2)
    assert harness.numbers(tail.output.events(1)) == [2]


def test_a_cursor_file_goes_on_where_the_last_run_ended(daemon, workload, scratch):
    args = ["--since", "1h", "--cursor-file", scratch / "cursor", "--count"]
    publish(daemon, workload, 5)
    assert tail_numbers(daemon, *args, "2") == [0, 1]
    assert json.loads((scratch / "cursor").read_text()) == {
        "version": 1, "run": daemon.status()["run"], "seq": {"a": 2}}
    assert tail_numbers(daemon, *args, "3") == [2, 3, 4]


@pytest.mark.parametrize("text, cause", [
    ("precious\n", "not a cursor"),
    ("\nprecious\n", "not a cursor"),
    ('{"version":1,"run":"r","seq":{}}\nprecious\n', "not a cursor"),
    ('{"version":2}\n', "a later version")])
def test_a_file_that_is_no_cursor_is_refused_and_kept(daemon, scratch, text, cause):
    (scratch / "cursor").write_text(text)
    assert cause in daemon.ctl("tail", "--cursor-file", scratch / "cursor", status=1).stderr
    assert (scratch / "cursor").read_text() == text


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_restart_is_a_gap_and_nothing_after_it_is_missed(daemon, workload, end):
    tail = following(daemon)
    workload.run(start=1)
    assert harness.numbers(tail.output.events(1)) == [1]
    tail.send_signal(signal.SIGSTOP)
    getattr(daemon, end)()
    daemon.start()
    publish(daemon, workload, 2, start=2)
    tail.send_signal(signal.SIGCONT)
    tail.output.next("gap", reason="restart", sub="a")
    assert harness.numbers(tail.output.events(2)) == [2, 3]


@pytest.mark.parametrize("suspended", [False, True])
def test_a_restart_says_from_when_to_when(daemon, workload, suspended):
    tail = following(daemon)
    workload.run()
    before = tail.output.events(1)[0]["time"]
    if suspended:
        tail.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, tail.pid, os.WSTOPPED)
    daemon.kill()
    killed = harness.now()
    daemon.start()
    tail.send_signal(signal.SIGCONT)
    gap = tail.output.next("gap", reason="restart")
    assert killed < gap["until"] < harness.now()
    assert gap["from"] < killed if suspended else before < gap["from"] < gap["until"]


def test_it_ends_quietly_when_its_reader_leaves(daemon):
    tail = following(daemon, stderr=subprocess.PIPE)
    tail.stdout.close()
    tail.finish()
    assert tail.stderr.read() == b""


def test_what_it_saves_through_a_stall_and_a_reload_verifies(start, lseeks, workload, scratch):
    config = f"[subscription a]\n{lseeks}\nbacklog = 64K\nbuffer = 4M\n"
    daemon, path = start(config), scratch / "saved"
    with path.open("wb") as file:
        tail = daemon.spawn_ctl("tail", stdout=file)
    harness.wait_for(path.read_text)
    tail.send_signal(signal.SIGSTOP)
    publish(daemon, workload, 10000)
    tail.send_signal(signal.SIGCONT)
    daemon.reload(f"{config}[subscription b]\n{lseeks}")
    workload.run(start=10000)
    harness.wait_for(lambda: path.read_text().count('"offset":10000') == 2)
    tail.terminate()
    tail.finish()
    a, b = harness.parse(daemon.ctl("verify", path).stdout)["ledgers"]
    assert a["lost"] > 0
    assert (a["delivered"] + a["lost"], b["delivered"]) == (10001, 1)


def test_a_duration_ends_a_quiet_stream(daemon):
    began = time.monotonic()
    daemon.ctl("tail", "--duration", "200ms")
    assert time.monotonic() - began >= 0.2


def test_a_cursor_that_an_editor_has_saved_still_counts(daemon, workload, scratch):
    publish(daemon, workload, 3)
    cursor = json.dumps({"version": 1, "run": daemon.status()["run"], "seq": {"a": 2}}, indent=2)
    (scratch / "cursor").write_text(f"\ufeff\n{cursor}\n\n", "utf-8", newline="\r\n")
    assert tail_numbers(daemon, "--cursor-file", scratch / "cursor", "--count", "1") == [2]


def test_a_cursor_never_replaces_what_is_not_a_file(daemon, scratch):
    os.mkfifo(scratch / "fifo")
    done = daemon.ctl("tail", "--cursor-file", scratch / "fifo", status=1)
    assert "not a regular file" in done.stderr
    assert (scratch / "fifo").is_fifo()


def test_a_glob_that_matches_nothing_says_so_and_waits(daemon, lseeks, workload):
    tail = following(daemon, "z*", stderr=subprocess.PIPE)
    assert b"no subscription matches" in tail.stderr.readline()
    daemon.reload(f"[subscription z1]\n{lseeks}")
    workload.run(start=7)
    assert harness.numbers(tail.output.events(1)) == [7]


def test_since_says_how_far_back_a_backlog_reaches(start, lseeks, workload):
    daemon = start(f"[subscription a]\n{lseeks}\nbacklog = 64K\nbuffer = 4M\n"
                   f"[subscription b]\n{lseeks}\nbuffer = 4M")
    publish(daemon, workload, 2000)
    done = daemon.ctl("tail", "--since", "1h", "--count", "2001", env={**os.environ, "TZ": "UTC"})
    oldest = next(record for record in harness.parse_lines(done.stdout) if record.get("sub") == "a")
    started, reach = done.stderr.splitlines()
    assert "the daemon started at " in started
    assert ": a: the backlog reaches back only to " in reach
    assert f"{oldest['time'][11:26]}, and has dropped {oldest['seq']} earlier" in reach


def test_since_is_silent_if_all_of_the_time_is_held(daemon, workload):
    publish(daemon, workload, 2)
    time.sleep(0.002)
    assert daemon.ctl("tail", "--since", "1ms", "--duration", "50ms").stderr == ""
