"""forward history:DIR, with a real daemon: each record once, and only for those who may see it."""

import contextlib
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import harness
import histories
import pytest
import servers

OTHER_USER, OTHER_GROUP = 61001, 61002


@pytest.fixture
def daemon(start, lseeks):
    return start(f"[subscription a]\n{lseeks}\nbuffer = 4M\nbacklog = 32M")


@pytest.fixture
def store(scratch):
    return scratch / "history"


@pytest.fixture
def forward(spawn, scratch, store):
    """forward(daemon, ...) returns a writer that has stored the daemon's hello."""
    def start_writer(daemon, *args, directory=store, **options):
        argv = [*daemon.ctl_argv, "forward", f"history:{directory}", *args]
        writer = servers.Logged(spawn, argv, scratch / "forward.log", **options)
        await_stored(daemon, directory, subs=[])
        return writer
    return start_writer


def await_stored(daemon, directory, total=0, subs="a"):
    def is_stored():
        cursor = histories.position(directory)
        return cursor["run"] == run and all(cursor["seq"].get(sub) == total for sub in subs)

    run = daemon.status()["run"]
    harness.wait_for(is_stored, f"{total} records in the history")


def history(directory, *args, **options):
    return harness.run([harness.TRACEPOINTCTL, "history", "--dir", directory, *args], **options)


def stored(directory, *args):
    return harness.parse_lines(history(directory, *args).stdout)


def verify(text):
    return harness.parse(harness.run([harness.TRACEPOINTCTL, "verify", "-"], input=text).stdout)


def test_history_prints_what_tail_printed(daemon, forward, store, workload):
    tail = daemon.spawn_ctl("tail").output
    lines = [tail.line()]
    workload.run(2, start=2**63)
    lines += [tail.line(), tail.line()]
    writer = forward(daemon)
    daemon.ctl("mark", "'); DROP TABLE records; --")
    workload.run()
    lines += [tail.line(), tail.line()]
    await_stored(daemon, store, 3)
    done = history(store)
    assert (done.stdout.encode().splitlines(), done.stderr) == (lines, "")
    assert "workload[" in history(store, "--text").stdout
    assert len(harness.numbers(stored(store, "--count=2"))) == 2
    writer.stop()
    assert writer.log == ""
    assert "nothing has been stored since" in history(store).stderr


def test_a_stock_sqlite3_reads_the_view(daemon, forward, store, workload):
    stream = daemon.stream()
    forward(daemon)
    pid = workload.run()
    (event,) = stream.events(1)
    await_stored(daemon, store, 1)
    sql = "SELECT time, run, sub, seq, event, pid, comm, record FROM events"
    (row,) = json.loads(harness.run(["sqlite3", "-json", store / "history.db", sql]).stdout)
    assert stored(store, "--sql", sql) == [row]
    assert {**row, "record": json.loads(row["record"])} == {
        "time": event["time"], "run": stream.hello["run"], "sub": "a", "seq": 0,
        "event": "syscalls:sys_enter_lseek", "pid": pid, "comm": "workload", "record": event}


@pytest.mark.host_only
def test_each_record_is_stored_once_however_the_writer_is_killed(daemon, forward, store, workload):
    writer, chance = forward(daemon), random.Random(1)
    for turn in range(8):
        calls = workload.spawn(count=5000, start=5000 * turn, rate=100_000)
        wanted = 5000 * turn + chance.randrange(3000)
        harness.wait_for(lambda: histories.position(store)["seq"]["a"] >= wanted)
        writer.kill()
        calls.finish()
        daemon.ctl("pause", "a")
        daemon.ctl("resume", "a")
        writer.start()
    await_stored(daemon, store, 40_000)
    harness.wait_for(lambda: len(histories.query(store, "SELECT * FROM losses")) == 8)
    writer.stop()
    writer.start()
    workload.run(start=40_000)
    await_stored(daemon, store, 40_001)
    text = history(store).stdout
    assert harness.numbers(harness.parse_lines(text)) == list(range(40_001))
    assert verify(text)["gaps"] == 8
    assert histories.query(store, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("writer_sees_it", [True, False])
def test_a_restart_is_one_gap_that_says_from_when_to_when(daemon, forward, store, workload,
                                                          writer_sees_it):
    writer = forward(daemon)
    workload.run()
    await_stored(daemon, store, 1)
    alive = harness.now()
    if not writer_sees_it:
        writer.stop()
    daemon.kill()
    down = harness.now()
    daemon.start()
    up = harness.now()
    workload.run(start=1)
    if not writer_sees_it:
        writer.start()
    await_stored(daemon, store, 1)
    done = history(store)
    records = harness.parse_lines(done.stdout)
    assert [record["type"] for record in records] == ["hello", "event", "hello", "gap", "event"]
    gap = records[3]
    assert gap["reason"] == "restart" and alive < gap["from"] < gap["until"]
    assert down < gap["until"] < records[4]["time"] and up < records[4]["time"]
    assert "the daemon, or the storing of its records, was down" in done.stderr
    assert len(verify(done.stdout)["ledgers"]) == 2
    assert stored(store, "--since", gap["from"], "--until", gap["from"])[1:] == [gap]


def test_a_subscription_is_covered_only_while_it_exists(daemon, forward, store, workload, lseeks):
    config = daemon.config_path.read_text()
    forward(daemon)
    for turn in range(2):
        daemon.reload(f"{config}\n[subscription b]\n{lseeks}")
        workload.run(start=turn)
        daemon.reload(config)
    daemon.ctl("mark", "end")
    harness.wait_for(lambda: stored(store)[-1]["type"] == "mark")
    done = history(store, "b")
    assert harness.numbers(harness.parse_lines(done.stdout)) == [0, 1] and verify(done.stdout)
    assert done.stderr.count("b: the history does not cover") == 3
    assert history(store, "a").stderr == ""
    assert "no subscription 'c', only a, b" in history(store, "c", status=1).stderr


def test_tail_since_joins_history_and_daemon(start, lseeks, forward, store, workload):
    daemon = start(f"[subscription a]\n{lseeks}\n[subscription unstored]\n{lseeks}")
    writer = forward(daemon, "a")
    workload.run()
    since = harness.now()
    workload.run(start=1)
    await_stored(daemon, store, 2)
    daemon.stop()
    daemon.start()
    workload.run(2, start=2)
    await_stored(daemon, store, 2)
    daemon.ctl("pause", "a")
    harness.wait_for(lambda: len(histories.query(store, "SELECT * FROM losses")) == 2)
    writer.stop()
    daemon.ctl("resume", "a")
    workload.run(start=4)
    text = daemon.ctl("tail", "--since", since, "--count=7",
                      env={**os.environ, "TRACEPOINTD_HISTORY_DIR": str(store)}).stdout
    records = [record for record in harness.parse_lines(text) if record.get("sub") == "a"]
    assert harness.numbers(records) == [1, 2, 3, 4]
    assert [record["reason"] for record in records if "reason" in record] == ["restart", "paused"]
    assert [each["delivered"] for each in verify(text)["ledgers"]] == [1, 3, 3]

    args = ["tail", "a", "--dir", store, "--since", records[2]["time"], "--cursor-file",
            store / "cursor", "--count=1"]
    assert [harness.numbers(harness.parse_lines(daemon.ctl(*args).stdout))
            for _ in range(3)] == [[2], [3], [4]]


def test_a_capture_is_found_by_the_time_of_its_events(start, lseeks, forward, store, workload):
    daemon = start(f"[subscription a]\n{lseeks}\ntrigger = b\nbefore = 1h\nafter = 0\n"
                   f"[subscription b]\n{lseeks} and offset == 2")
    forward(daemon)
    workload.run(2)
    before = harness.now()
    workload.run(start=2)
    harness.wait_for(lambda: histories.position(store)["seq"]["a"] >= 2)
    text = history(store, "--until", before).stdout
    _, capture, *events = harness.parse_lines(text)
    assert capture["type"] == "capture" and harness.numbers(events) == [0, 1] and verify(text)
    assert [event["late"] for event in events] == [True, True]


def test_a_query_that_never_ends_does_not_hold_up_the_writer(daemon, forward, store, workload):
    writer = forward(daemon)
    workload.run(2000)
    await_stored(daemon, store, 2000)
    stalled = daemon.spawn_ctl("history", "--dir", store, "--sql", "SELECT * FROM events")
    assert stalled.output.line()
    workload.run(2000, start=2000)
    await_stored(daemon, store, 4000)
    assert len(list(iter(stalled.output.line, None))) == 1999
    assert writer.log == ""


class SmallDisk:
    """A history and its writer on a file system of 8 MiB, in a mount namespace of its own."""

    def __init__(self, daemon, scratch, spawn):
        (scratch / "disk").mkdir()
        holder = spawn(["unshare", "--mount", "sh", "-c",
                        f"mount -t tmpfs -o size=8M none {scratch}/disk && echo && read line"])
        holder.output.line()
        ctl = ["nsenter", f"--mount=/proc/{holder.pid}/ns/mnt", harness.TRACEPOINTCTL]
        self.path = Path(f"/proc/{holder.pid}/root{scratch}/disk")
        self.history_argv = [*ctl, "history", "--dir", scratch / "disk/h"]
        self.writer = servers.Logged(spawn, [*ctl, *daemon.ctl_argv[1:], "forward",
                                             f"history:{scratch}/disk/h"], scratch / "forward.log")

    def ask(self, *args):
        return harness.run([*self.history_argv, *args], status=None)

    def await_seq(self, seq):
        sql = "SELECT max(seq) n FROM events"
        harness.wait_for(lambda: self.ask("--sql", sql).stdout == f'{{"n":{seq}}}\n', f"seq {seq}")


@pytest.fixture
def disk(daemon, scratch, spawn):
    return SmallDisk(daemon, scratch, spawn)


@pytest.mark.host_only
def test_a_full_disk_loses_nothing_and_history_leaves_room(disk, workload):
    workload.run(100)
    disk.await_seq(99)
    with contextlib.suppress(OSError):
        (disk.path / "filler").write_bytes(bytes(8 << 20))
    workload.run(3000, start=100)
    disk.writer.wait_log("disk is full")
    assert "nothing has been stored since" in disk.ask().stderr
    disk.writer.kill()
    disk.writer.start()
    disk.writer.wait_log("waiting for", times=2)
    (disk.path / "filler").unlink()
    disk.await_seq(3099)
    assert harness.numbers(harness.parse_lines(disk.ask().stdout)) == list(range(3100))

    for turn in range(4):
        workload.run(10_000, start=3100 + 10_000 * turn)
        disk.await_seq(13_099 + 10_000 * turn)
    disk.writer.stop()
    assert shutil.disk_usage(disk.path).free > (8 << 20) / 10
    assert "removed for their age or size" in disk.ask("--count=1").stderr


@pytest.mark.host_only
def test_a_long_query_on_a_small_disk_does_not_stop_the_writer_for_good(disk, spawn, workload):
    workload.run(2000)
    disk.await_seq(1999)
    stalled = spawn([*disk.history_argv, "--sql", "SELECT * FROM events"])
    assert stalled.output.line()
    workload.run(30_000, start=2000)
    disk.writer.wait_log("a query that is still running")
    assert len(list(iter(stalled.output.line, None))) == 1999
    disk.await_seq(31_999)


def test_exit_on_bye_stores_the_last_records_first(start, lseeks, forward, store, workload):
    daemon = start(f"[subscription a]\n{lseeks}\ninterval = 1h")
    writer = forward(daemon, "--exit-on-bye")
    workload.run(3)
    daemon.stop()
    writer.process.finish()
    assert stored(store)[-1]["count"] == 3


def test_a_second_writer_is_refused(daemon, forward, store):
    forward(daemon)
    assert "another forwarder" in daemon.ctl("forward", f"history:{store}", status=1).stderr


@pytest.mark.parametrize("pragma, cause", [("user_version = 2", "a later tracepointctl"),
                                           ("application_id = 1", "another program's")])
def test_a_later_or_foreign_schema_is_refused_untouched(daemon, forward, store, pragma, cause):
    def files():
        return {path.name: path.read_bytes() for path in store.iterdir()}

    forward(daemon).stop()
    with contextlib.closing(sqlite3.connect(store / "history.db")) as db:
        db.execute(f"PRAGMA {pragma}")
    before = files()
    assert cause in daemon.ctl("forward", f"history:{store}", status=1).stderr
    assert files() == before
    assert cause in history(store, status=1).stderr


@pytest.mark.parametrize("text", [b"SQLite format", b'"seq":250,'], ids=["header", "page"])
def test_a_damaged_file_is_set_aside(daemon, forward, store, workload, text):
    writer = forward(daemon)
    workload.run(500)
    await_stored(daemon, store, 500)
    writer.stop()
    damaged = bytearray((store / "history.db").read_bytes())
    offset = damaged.index(text) // 8192 * 8192
    damaged[offset:offset + 100] = b"\xff" * 100
    (store / "history.db").write_bytes(damaged)
    assert "move it away" in history(store, status=1).stderr
    writer.start()
    writer.wait_log("the history is damaged")
    await_stored(daemon, store, 500)
    (kept,) = store.glob("damaged-*.db")
    assert kept.read_bytes() == damaged
    assert harness.numbers(stored(store)) == list(range(500))


def test_a_history_that_is_removed_begins_anew(daemon, forward, store, workload):
    writer = forward(daemon)
    workload.run()
    await_stored(daemon, store, 1)
    shutil.rmtree(store)
    workload.run(start=1)
    await_stored(daemon, store, 2)
    done = history(store, "--since=1h")
    assert harness.numbers(harness.parse_lines(done.stdout)) == [1] and verify(done.stdout)
    assert "it begins later" in done.stderr and "moved or removed" in writer.log


def test_a_hidden_subscription_stays_hidden(start, lseeks, forward, store, workload, scratch):
    def as_member(**options):
        return harness.run([program, "history", "--dir", store], user=OTHER_USER,
                           group=harness.NOBODY, extra_groups=[], **options)

    daemon = start(f"[daemon]\nsocket_group = {harness.NOBODY}\n[subscription a]\n{lseeks}\n"
                   f"[subscription secret]\n{lseeks}\nreaders = {OTHER_GROUP}")
    program = daemon.ctl_argv[0] = shutil.copy(harness.TRACEPOINTCTL, scratch)
    store.mkdir()
    os.chown(store, harness.NOBODY, harness.NOBODY)
    store.chmod(0o2750)
    writer = forward(daemon, user=harness.NOBODY, group=harness.NOBODY, extra_groups=[])
    workload.run()
    await_stored(daemon, store, 1)
    assert harness.numbers(harness.parse_lines(as_member().stdout)) == [0]
    for end in (signal.SIGKILL, signal.SIGTERM):
        writer.process.send_signal(end)
        writer.process.wait()
        assert harness.numbers(harness.parse_lines(as_member().stdout)) == [0]
        writer.start()
        harness.wait_for(lambda: as_member().stderr == "")
    writer.stop()
    assert not any(b"secret" in path.read_bytes() for path in store.iterdir())

    # A writer that is sent more than the group may see keeps the files to itself.
    writer = forward(daemon, user=harness.NOBODY, group=harness.NOBODY, extra_groups=[OTHER_GROUP])
    await_stored(daemon, store, 1, ["secret"])
    assert "Permission denied" in as_member(status=1).stderr
    assert {path.stat().st_mode & 0o777 for path in store.glob("history.db*")} == {0o600}


def test_the_history_of_root_is_private(daemon, forward, scratch):
    (scratch / "open").mkdir(mode=0o755)
    forward(daemon, directory=scratch / "open", umask=0)
    assert {path.stat().st_mode & 0o777 for path in (scratch / "open").iterdir()} == {0o600}


@pytest.mark.parametrize("args, status, cause", [
    (["forward", "history:h", "--cursor-file=c"], 2, "keeps its own cursor"),
    (["forward", "history:h", "--retain-size=1K"], 2, "at least 1M"),
    (["forward", "history:h", "--retain-size=big"], 2, "a size such as"),
    (["forward", "journal:", "--retain-time=1d"], 2, "only for history:"),
    (["forward", "history:absent/h"], 1, "cannot keep a history in absent/h: No such file"),
    (["history", "--dir=h"], 1, "there is no history in h"),
    (["history", "--since=1h", "--until=2h"], 2, "lies before"),
    (["history", "--sql=SELECT 1", "--count=1"], 2, "LIMIT")])
def test_a_mistake_is_explained(scratch, args, status, cause):
    argv = [harness.TRACEPOINTCTL, "--runtime-dir", scratch, *args]
    assert cause in harness.run(argv, status, cwd=scratch, stdin=subprocess.DEVNULL).stderr
    assert list(scratch.iterdir()) == []
