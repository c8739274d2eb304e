"""Pairs of real events. Most start at an lseek() and end at a pread() with the same number."""

import os
import time

import calls
import harness
import pytest
from subscriptions import Recorder

MS = 1_000_000


class Numbered:
    """Starts and ends at will. Both calls fail at once."""

    def __init__(self, magic):
        self.magic = magic
        self.lines = (f"event = sys_enter_lseek\nfilter = whence == {magic}\n"
                      f"until = sys_enter_pread64\nuntil_filter = pos == {magic}\n"
                      "match = offset:count\n")

    def start(self, number, tag=0):
        calls.syscall("lseek", 100000 + tag, number, self.magic)

    def end(self, number, tag=0):
        calls.syscall("pread64", 100000 + tag, 0, number, self.magic)


@pytest.fixture
def numbered(magic):
    return Numbered(magic)


def expect_counts(daemon, **expected):
    expected = {"open": 0, "unmatched": 0, "expired": 0, "dropped": 0, **expected}
    try:
        harness.wait_for(lambda: daemon.status("a")["pairs"] == expected)
    except TimeoutError:
        assert daemon.status("a")["pairs"] == expected


def timed(function, *args):
    before = time.monotonic_ns()
    function(*args)
    return before, time.monotonic_ns()


def test_sleeps_of_known_length_give_their_duration(start, thread):
    lines = (f"event = sys_enter_clock_nanosleep\nfilter = {thread.filter}\n"
             f"until = sys_exit_clock_nanosleep\nuntil_filter = {thread.filter}\nmatch = tid")
    recorder = Recorder(start, {"all": lines, "slow": f"{lines}\nmin_duration = 40ms"})
    lengths = [5 * MS, 50 * MS, 20 * MS, 120 * MS]
    spans = [thread.run(timed, calls.sleep, length) for length in lengths]
    found = recorder.events()

    assert len(found["all"]) == len(lengths)
    for pair, length, (before, after) in zip(found["all"], lengths, spans):
        assert length <= pair["duration_ns"] <= after - before
        assert before + length <= pair["mono_ns"] <= after
        assert pair["event"] == "syscalls:sys_enter_clock_nanosleep" and pair["tid"] == thread.tid
        assert pair["end"] == {"event": "syscalls:sys_exit_clock_nanosleep", "fields": {"ret": 0}}
    assert len(found["slow"]) >= 2 and all(pair["duration_ns"] >= 40 * MS for pair in found["slow"])


def test_durations_make_a_histogram(start, numbered):
    daemon = start(f"[subscription a]\n{numbered.lines}interval = 1h\nhistogram = duration_ns\n"
                   "by = end.fd")
    stream = daemon.stream()
    least, most = [], []
    for number in range(9):
        began = timed(numbered.start, number)
        calls.sleep((number + 1) * MS)
        ended = timed(numbered.end, number, 1)
        least.append(ended[0] - began[1])
        most.append(ended[1] - began[0])
    daemon.stop()
    group, = stream.next("summary")["groups"]
    assert (group["key"], group["count"]) == ({"end.fd": 100001}, 9)
    assert min(least) <= group["histogram"]["min"] <= min(most)
    assert max(least) <= group["histogram"]["max"] <= max(most)
    assert 0.95 * sorted(least)[4] <= group["histogram"]["p50"] <= 1.05 * sorted(most)[4]


def test_a_successful_open_never_pairs_with_a_later_failed_one(start, thread):
    def work():
        os.close(os.open("/etc/passwd", os.O_RDONLY))
        for path in "/missing/unwatched", "/etc/missing/watched":
            with pytest.raises(FileNotFoundError):
                os.open(path, os.O_RDONLY | os.O_NOFOLLOW)

    lines = (f'event = sys_enter_openat\nfilter = {thread.filter} and filename ~ "/etc/*"\n'
             f"until = sys_exit_openat\nmatch = tid\nuntil_filter = {thread.filter}")
    recorder = Recorder(start, {"kept": f"{lines}\nkeep = ret < 0",
                                "hidden": f"{lines} and ret < 0"})
    thread.run(work)
    found = recorder.events()
    failed, = found["kept"]
    assert failed["fields"]["flags"] & os.O_NOFOLLOW and failed["end"]["text"] == {"ret": "ENOENT"}
    # The false pair that the manual warns of.
    false, true = found["hidden"]
    assert not false["fields"]["flags"] & os.O_NOFOLLOW and true["fields"] == failed["fields"]


def test_pairs_cross_cpus_and_threads_and_carry_the_task_of_their_start(start, numbered, thread,
                                                                        cleanup):
    other = cleanup.enter_context(calls.Thread())
    thread.run(calls.pin, harness.CPUS[0])
    other.run(calls.pin, harness.CPUS[-1])
    recorder = Recorder(start, {"a": numbered.lines})
    thread.run(calls.set_comm, "starter")
    for number in range(100):
        thread.run(numbered.start, number)
        other.run(numbered.end, number)
    thread.run(numbered.start, 100)
    thread.run(calls.set_comm, "renamed")
    other.run(numbered.end, 100)
    pairs = recorder.events()["a"]
    assert harness.numbers(pairs) == list(range(101))
    assert {(pair["cpu"], pair["tid"], pair["comm"]) for pair in pairs} == {
        (harness.CPUS[0], thread.tid, "starter")}


def test_a_task_is_followed_from_its_wakeup_to_its_switch(start, thread):
    recorder = Recorder(start, {
        "a": f"event = sched_waking\nfilter = pid == {thread.tid}\nmatch = pid:prev_pid\n"
             f"until = sched_switch\nuntil_filter = prev_pid == {thread.tid}"})
    for _ in range(5):
        thread.run(calls.sleep, 5 * MS)
    pairs = recorder.events()["a"]
    assert pairs and {(pair["fields"]["pid"], pair["end"]["fields"]["prev_pid"])
                      for pair in pairs} == {(thread.tid, thread.tid)}


@pytest.mark.parametrize("scope", ["pid", "cgroup", "cpus"])
def test_scope_does_not_hide_an_end(cgroup, start, numbered, workload, thread, scope):
    inside = workload.spawn(count=2, wait=True, cpu=harness.CPUS[0])
    (cgroup.directory / "cgroup.procs").write_text(str(inside.pid))
    value = {"pid": inside.pid, "cgroup": cgroup.path, "cpus": harness.CPUS[0]}[scope]
    recorder = Recorder(start, {"a": f"{numbered.lines}{scope} = {value}"})
    inside.release()
    inside.finish()
    thread.run(calls.pin, harness.CPUS[-1])
    for number in 1, 0:
        thread.run(numbered.end, number)
    assert harness.numbers(recorder.events()["a"]) == [1, 0]


def test_a_thread_that_leaves_the_chosen_cpus_still_ends_its_pair(start, numbered, thread):
    lines = numbered.lines.replace("offset:count", "tid")
    recorder = Recorder(start, {"a": f"{lines}cpus = {harness.CPUS[0]}\npid = {os.getpid()}"})
    for cpu, call in (harness.CPUS[0], numbered.start), (harness.CPUS[-1], numbered.end):
        thread.run(calls.pin, cpu)
        thread.run(call, 7)
    assert harness.numbers(recorder.events()["a"]) == [7]


def test_leaving_out_a_traces_client_does_not_hide_an_end(start, numbered, workload):
    api = start().api()
    api.request("trace", config=f"[subscription a]\n{numbered.lines}")
    numbered.start(1)
    workload.run(1, start=2)
    numbered.end(1)
    numbered.end(2)
    assert harness.numbers(api.events(1)) == [2]


@pytest.mark.parametrize("match", ["tid", "whence"])
@pytest.mark.parametrize("scope", ["", "pid", "cgroup", "pid and cpus"])
def test_one_hit_ends_a_pair_and_starts_the_next(cgroup, start, lseeks, magic, workload, scope,
                                                 match):
    process = workload.spawn(count=20, wait=True, cpu=harness.CPUS[0])
    (cgroup.directory / "cgroup.procs").write_text(str(process.pid))
    scopes = {"": "", "pid": f"pid = {process.pid}", "cgroup": f"cgroup = {cgroup.path}",
              "pid and cpus": f"pid = {process.pid}\ncpus = {harness.CPUS[0]}"}
    recorder = Recorder(start, {"a": f"{lseeks}\nuntil = sys_enter_lseek\nmatch = {match}\n"
                                     f"until_filter = whence == {magic}\n{scopes[scope]}"})
    process.release()
    process.finish()
    assert [(pair["fields"]["offset"], pair["end"]["fields"]["offset"])
            for pair in recorder.events()["a"]] == [(number, number + 1) for number in range(19)]


def assert_pairs_are_true(stream, numbered):
    """Reads up to a pair of its own, which it repeats while the daemon catches up."""
    records, deadline = [], time.monotonic() + harness.TIMEOUT
    while not any(record.get("fields", {}).get("offset") == 999 for record in records):
        numbered.start(999)
        numbered.end(999)
        try:
            while True:
                records.append(stream.record(timeout=0.1))
        except TimeoutError:
            assert time.monotonic() < deadline
    for record in records:
        if record["type"] == "event":
            assert record["fields"]["fd"] == record["end"]["fields"]["fd"], record
    return records


@pytest.mark.parametrize("reason, lines", [("ring_full", "buffer = 16K"),
                                           ("rate_limit", "max_rate = 100")])
def test_lost_events_never_give_a_false_duration(start, numbered, thread, reason, lines):
    def lose_an_end_and_the_next_start():
        calls.pin(harness.CPUS[0])
        numbered.start(1, tag=1)
        for _ in range(1000):
            numbered.end(2)
        numbered.end(1, tag=1)
        numbered.start(1, tag=2)
        calls.pin(harness.CPUS[-1])

    daemon = start(f"[subscription a]\n{numbered.lines}{lines}")
    stream = daemon.stream()
    with daemon.frozen():
        thread.run(lose_an_end_and_the_next_start)
        thread.run(numbered.end, 1, 2)
    assert 1 not in harness.numbers(assert_pairs_are_true(stream, numbered))
    assert stream.ledger.lost["a"][reason] > 700
    assert daemon.status("a")["pairs"]["unmatched"] >= 1


@pytest.mark.host_only  # the guest is too slow to overflow a ring that is being drained
def test_rings_that_keep_overflowing_give_only_true_pairs(start, numbered, thread):
    def flood():
        for tag in range(60000):
            if tag % 200 == 0:
                calls.pin(harness.CPUS[tag // 200 % len(harness.CPUS)])
            numbered.end((tag - 5) % 7, tag - 5)
            numbered.start(tag % 7, tag)

    daemon = start(f"[subscription a]\n{numbered.lines}buffer = 16K\nbacklog = 64M\nfields = fd, "
                   "offset, end.fd")
    stream = daemon.stream()
    load = thread.submit(flood)
    while not load.done():
        with daemon.frozen():
            time.sleep(0.005)
        time.sleep(0.005)
    load.result()
    assert_pairs_are_true(stream, numbered)
    assert stream.ledger.lost["a"]["ring_full"] > 0 and stream.ledger.delivered["a"] > 1


def test_a_pause_or_a_change_gives_up_open_pairs(start, numbered):
    daemon = start(f"[subscription a]\n{numbered.lines}")
    stream = daemon.stream()
    numbered.start(1, tag=1)
    daemon.request("pause", sub="a")
    numbered.end(1, tag=1)
    numbered.start(1, tag=2)
    daemon.request("resume", sub="a")
    numbered.end(1, tag=2)
    numbered.start(2)
    daemon.reload(f"[subscription a]\n{numbered.lines}timeout = 1h")
    numbered.end(2)
    assert set(harness.numbers(assert_pairs_are_true(stream, numbered))) == {999}
    expect_counts(daemon, unmatched=2)


def test_a_reload_leaves_the_open_pairs_of_an_unchanged_subscription(start, numbered, lseeks):
    daemon = start(f"[subscription a]\n{numbered.lines}")
    stream = daemon.stream()
    numbered.start(1)
    daemon.reload(f"[subscription b]\n{lseeks}\n[subscription a]\n{numbered.lines}")
    numbered.end(1)
    assert harness.numbers(stream.events(1, "a")) == [1]


def test_status_counts_open_and_replaced_starts(start, numbered):
    daemon = start(f"[subscription a]\n{numbered.lines}")
    stream = daemon.stream()
    for tag, number in enumerate([1, 1, 1, 2]):
        numbered.start(number, tag)
    numbered.end(3)
    numbered.end(1)
    pair, = stream.events(1)
    assert (pair["seq"], pair["fields"]["fd"]) == (0, 100002)
    expect_counts(daemon, open=1, unmatched=2)
    assert daemon.status("a")["kind"] == "pairs"


def test_starts_expire_even_if_no_event_follows(start, numbered):
    daemon = start(f"[subscription a]\n{numbered.lines}timeout = 50ms")
    for number in range(3):
        numbered.start(number)
    expect_counts(daemon, expired=3)
    numbered.end(0)
    daemon.request("pause", sub="a")
    assert daemon.status("a")["published"] == 0


def test_past_65536_open_pairs_the_oldest_is_dropped_and_counted(start, numbered, workload):
    daemon = start(f"[subscription a]\n{numbered.lines}buffer = 8M")
    stream = daemon.stream()
    workload.run(65536 + 10)
    expect_counts(daemon, open=65536, dropped=10)
    for number in 9, 10, 65545:
        numbered.end(number)
    assert harness.numbers(stream.events(2)) == [10, 65545]
