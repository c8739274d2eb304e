"""What a history finds and what it keeps, on streams whose times are chosen."""

import json
import os
import random
import time

import harness
import histories
import pytest
import servers
from histories import SECOND, event

pytestmark = pytest.mark.host_only
START = (time.time_ns() // SECOND - 7200) * SECOND


def at(seconds):
    return harness.rfc3339(START + int(seconds * SECOND))


def events(sub, first_seq, *seconds, **members):
    return [event(sub, first_seq + n, START + int(each * SECOND), **members)
            for n, each in enumerate(seconds)]


def lost(sub, seq, count, seconds, reason="ring_full"):
    return {"type": "lost", "sub": sub, "seq": seq, "count": count, "reason": reason,
            "time": at(seconds)}


class History:
    def __init__(self, scratch, spawn, cleanup):
        self.scratch, self.spawn, self.cleanup = scratch, spawn, cleanup
        self.directory = scratch / "history"

    def store(self, records, *args, subs="ab"):
        """Stores one run that began at START, and leaves its writer running."""
        end = {"type": "mark", "text": "end", "uid": 0, "time": harness.now(), "mono_ns": 0}
        data = b"".join(map(histories.line, [*records, end]))
        self.cleanup.enter_context(histories.Replay(self.scratch, "r1", subs, START,
                                                    lambda client: client.sendall(data)))
        self.writer = servers.Logged(
            self.spawn, [harness.TRACEPOINTCTL, "--runtime-dir", self.scratch, "forward",
                         f"history:{self.directory}", *args], self.scratch / "forward.log")
        self.cleanup.callback(self.writer.stop)
        harness.wait_for(lambda: histories.query(self.directory, "SELECT last_id FROM state")
                         == [(len(records) + 1,)])

    def ask(self, *args, **options):
        return harness.run([harness.TRACEPOINTCTL, "history", "--dir", self.directory, *args],
                           **{"env": {**os.environ, "TZ": "UTC"}, **options})

    def span(self, since, until, *args):
        """The records after the hello. Unless they are filtered, they must add up."""
        done = self.ask("--since", at(since), "--until", at(until), *args)
        self.notes = done.stderr
        if not args:
            harness.run([harness.TRACEPOINTCTL, "verify", "-"], input=done.stdout)
        return harness.parse_lines(done.stdout)[1:]

    def sql(self, query, *args):
        return harness.parse_lines(self.ask("--sql", query, *args).stdout)


@pytest.fixture
def history(scratch, spawn, cleanup):
    return History(scratch, spawn, cleanup)


def test_a_span_has_both_of_its_ends_in_any_zone(history):
    records = events("a", 0, 10, 20, 30, 40)
    history.store(records)
    assert history.span(20, 30) == records[1:3] and history.notes == ""
    assert history.span(21, 29) == [] and history.notes == ""
    local = time.strftime("%F %T", time.gmtime(START // SECOND + 30 + 9 * 3600))
    done = history.ask("--since", local, "--count=1", env={**os.environ, "TZ": "JST-9"})
    assert harness.parse_lines(done.stdout)[1:] == records[2:3]
    history.span(-60, 20)
    assert f"{at(-60)[11:26]} to " in history.notes and "it begins later" in history.notes


def test_an_answer_that_lacks_something_says_so(history):
    history.store([*events("a", 0, 10), lost("a", 1, 3, 20), *events("a", 4, 30)])
    assert "it begins later" in history.ask("--until", at(-60)).stderr
    assert history.ask("--until", at(5)).stderr == ""
    assert "no subscription that matches 'c*'" in history.ask("a*", "c*").stderr
    count = ["--sql", "SELECT count(*) FROM events"]
    assert "3 reported lost, and 0 gaps" in history.ask("--since", at(5), *count).stderr
    assert history.ask("--since", at(25), *count).stderr == ""


def test_late_records_are_found_by_their_own_time(history):
    kill = events("a", 0, 100)
    capture = {"type": "capture", "sub": "b", "time": at(100), "trigger": {"sub": "a", "seq": 0},
               "from": at(70), "until": at(105), "complete": True}
    held = events("b", 0, 71, 80, 99, late=True)
    history.store([*kill, capture, *held, *events("b", 3, 104)])
    assert history.span(75, 85) == [capture, held[1]]
    assert history.span(98, 101) == [*kill, capture, held[2]]
    assert history.span(0, 60) == []
    assert history.sql("SELECT seq FROM events", "b", "--until", at(85)) == [{"seq": 0}, {"seq": 1}]


def test_a_loss_shows_wherever_it_may_lie(history):
    expired = lost("a", 1, 5, 500, "expired")
    first, after = events("a", 0, 10), events("a", 6, 300, 400)
    flood = [lost("a", 8, 2, 601), lost("a", 10, 2, 602), lost("a", 12, 2, 603)]
    pause = {"type": "gap", "sub": "a", "reason": "paused", "time": at(700)}
    history.store([*first, expired, *after, *flood, pause, *events("a", 14, 900)])
    assert history.span(100, 200) == [expired]
    assert "the span is not complete: 5 reported lost, and 0 gaps" in history.notes
    assert history.span(350, 360) == [] and history.span(0, 9) == []
    assert history.span(601.5, 601.7) == [flood[1]]
    assert history.span(800, 810) == [pause] and history.span(901, 910) == []
    assert history.span(0, 800, "--keep", "pid == 1") == [expired, *flood, pause]


def test_a_gap_shows_wherever_it_may_lie(history):
    def gap(reason, seconds):
        return {"type": "gap", "sub": "a", "reason": reason, "time": at(seconds)}

    first, second, probe = gap("uncounted", 60), gap("uncounted", 120), gap("probe_missed", 301)
    missed = [lost("a", 3, 5, 500, "slow_reader"), gap("throttled", 500)]
    pause = gap("paused", 700)
    history.store([*events("a", 0, 10), first, second, *events("a", 1, 300, 300.9), probe,
                   *missed, *events("a", 8, 600), pause, *events("a", 9, 900)])
    for since, until, wanted in [(0, 9, []), (20, 30, [first]), (70, 80, [second]), (130, 290, []),
                                 (300.1, 300.2, [probe]), (400, 410, missed), (610, 690, []),
                                 (800, 810, [pause]), (901, 910, [])]:
        assert history.span(since, until) == wanted
        assert ("and 1 gap of unknown size" in history.notes) == bool(wanted)
        assert history.notes == history.ask(
            "--since", at(since), "--until", at(until), "--sql", "SELECT 1").stderr


def test_any_span_adds_up_and_misses_no_event(history):
    chance, seqs, records = random.Random(1), {"a": 0, "b": 0}, []
    for second in range(2000):
        sub, count = chance.choice("ab"), chance.choice([1] * 9 + [4])
        delay = chance.choice([0] * 9 + [3])
        records += [lost(sub, seqs[sub], count, second)] if count > 1 else events(
            sub, seqs[sub], second - delay, pid=chance.randrange(3),
            **{"late": True} if delay else {})
        seqs[sub] += count
    history.store(records)
    for since, until in [(0, 2000), *(sorted(chance.sample(range(2000), 2)) for _ in range(8))]:
        wanted = [each for each in records
                  if each["type"] == "event" and at(since) <= each["time"] <= at(until)]
        found = [each for each in history.span(since, until) if each["type"] == "event"]
        assert [each for each in found if at(since) <= each["time"] <= at(until)] == wanted
        assert len(found) <= len(wanted) + 6
        found = history.span(since, until, "--keep", "pid == 1")
        assert [each for each in found if "pid" in each] == [e for e in wanted if e["pid"] == 1]


def test_the_index_of_pids_agrees_with_the_filter(history):
    signal = events("a", 0, 1, pid=7, fields={"pid": 8})
    own = events("a", 1, 2, pid=8)
    pair = events("a", 2, 3, pid=9, fields={"pid": 7}, end={"fields": {"pid": 8}})
    history.store([*signal, *own, *pair])
    assert history.span(0, 9, "--keep", "pid == 8") == [*signal, *own, *pair]
    assert history.span(0, 9, "--keep", "pid == 7") == []
    assert history.span(0, 9, "--keep", "PID == 7 and cpu == 0") == signal


def test_a_pid_is_found_only_in_the_subscriptions_that_were_named(history):
    first, other, last = events("a", 0, 1), events("b", 0, 2), events("a", 1, 3)
    history.store([*first, *other, *last])
    assert history.span(0, 9, "a", "--keep", "pid == 7") == [*first, *last]
    assert history.span(0, 9, "--keep", "pid == 7") == [*first, *other, *last]


def test_sql_gives_typed_rows_and_changes_nothing(history, scratch):
    summary = {"type": "summary", "sub": "b", "seq": 0, "time": at(3), "count": 5}
    history.store([*events("a", 0, 1, 2, comm="\x1b[2J"), summary, lost("a", 2, 3, 4)])
    assert history.sql("SELECT comm, count(*) n, avg(seq) mean, x'ff' raw, NULL n FROM events") == [
        {"comm": "\x1b[2J", "n": 2, "mean": 0.5, "raw": "ff", "n:5": None}]
    assert history.sql("SELECT sub, count FROM summaries UNION ALL SELECT reason, count FROM losses"
                       ) == [{"sub": "b", "count": 5}, {"sub": "ring_full", "count": 3}]
    assert history.ask("--text", "--sql", "SELECT seq, comm FROM events; -- two").stdout == (
        "seq  comm\n  0  \\x1b[2J\n  1  \\x1b[2J\n")
    assert history.ask("--text", "--sql", "SELECT hex(zeroblob(3000)) x").stdout.split() == [
        "x", "0" * 6000]
    for query in ["DELETE FROM records", "SELECT 1; SELECT 2", f"VACUUM INTO '{scratch}/copy'",
                  f"ATTACH '{scratch}/copy' AS other", "PRAGMA journal_mode = DELETE", "",
                  "SELECT absent FROM events"]:
        assert "--sql: " in history.ask("--sql", query, status=1).stderr
    assert len(history.sql("SELECT * FROM events")) == 2 and not (scratch / "copy").exists()
    for condition, index in [("time_ns > 5", "records_by_time"), ("pid = 5", "records_by_pid")]:
        assert index in str(histories.query(
            history.directory, f"EXPLAIN QUERY PLAN SELECT * FROM events WHERE {condition}"))


def test_a_noisy_subscription_cannot_push_out_a_quiet_one(history):
    reload = {"type": "reload", "ok": True, "added": ["b"], "changed": [], "removed": [],
              "subscriptions": {"b": {"next_seq": 0}}, "time": at(1)}
    records = [reload]
    for turn in range(40):
        records += events("a", turn, 2 + turn)
        records += events("b", 1000 * turn, *(2 + turn + n / 1000 for n in range(1000)))
    history.store(records, "--retain-size=2M", subs="a")
    harness.wait_for(lambda: (history.directory / "history.db").stat().st_size <= 1.75 * 2**20)
    kept = history.span(0, 60)
    assert [each["seq"] for each in kept if each.get("sub") == "a"] == list(range(40))
    noisy = [each["seq"] for each in kept if each.get("sub") == "b"]
    assert noisy == list(range(noisy[0], 40_000)) and 2500 < len(noisy) < 10_000
    assert "b: the history does not cover" in history.notes and "a: " not in history.notes
    assert "removed for their age or size" in history.notes
    history.writer.stop()
    assert histories.size(history.directory) <= 2 << 20


def test_old_records_go_even_while_nothing_arrives(history):
    def seqs():
        return [seq for seq, in histories.query(history.directory, "SELECT seq FROM events")]

    now = (time.time_ns() - START) / SECOND
    history.store(events("a", 0, 1, now, now + 3600), "--retain-time=1s")
    harness.wait_for(lambda: seqs() == [2])
    assert "removed for their age or size" in history.ask().stderr


def test_a_history_is_at_most_half_again_as_large_as_its_lines(history):
    records = [event("a", n, START + n * 1000, pid=1000 + n // 10,
                     fields={"fd": 4294967295, "offset": n, "whence": 1692578209})
               for n in range(20_000)]
    history.store(records)
    history.writer.stop()
    assert histories.size(history.directory) <= 1.5 * sum(map(len, map(histories.line, records)))


def test_its_output_feeds_tree_and_export(history):
    def execs(seq, pid, ppid, name):
        return events("a", seq, seq + 1, event="sched:sched_process_exec", pid=pid, tid=pid,
                      comm=name, fields={"filename": f"/bin/{name}"}, process={"ppid": ppid})

    history.store([*execs(0, 10, 1, "make"), *execs(1, 11, 10, "gcc")])
    make, gcc = [line for line in history.ask("--tree").stdout.splitlines() if "/bin/" in line]
    assert make.index("/bin/make") < gcc.index("/bin/gcc")
    trace = harness.run([harness.TRACEPOINTCTL, "export", "--format=chrome", "-"],
                        input=history.ask().stdout).stdout
    assert {each.get("pid") for each in json.loads(trace)["traceEvents"]} >= {10, 11}
