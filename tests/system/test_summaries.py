"""Counts, groups and histograms of real events."""

import collections
import math
import os
import random
import time
from pathlib import Path

import calls
import harness
import pytest

# With `interval` alone the kernel counts; anything more takes a ring.
WAYS = pytest.mark.parametrize("extra", ["", "by = fd"], ids=["counter", "ring"])


def summaries(stream, total):
    """Reads summaries until they account for exactly this many events."""
    found, seen = [], 0
    deadline = time.monotonic() + harness.TIMEOUT
    while seen < total and time.monotonic() < deadline:
        found.append(stream.next("summary"))
        seen += found[-1]["count"] + found[-1]["lost"]
    assert seen == total
    return found


def final_summary(start, lines, work):
    """The one summary of all that work() does, which the daemon publishes as it stops."""
    daemon = start(f"[subscription a]\ninterval = 1h\n{lines}")
    stream = daemon.stream()
    work()
    daemon.stop()
    summary, bye = stream.rest()
    assert bye["type"] == "bye"
    return summary


def per_cpu(records):
    return dict(sum((collections.Counter(each["per_cpu"]) for each in records),
                    collections.Counter()))


def totals(daemon):
    return daemon.request("totals", subs=["a"])["subscriptions"]["a"]


@WAYS
def test_111_plus_n_calls_on_cpu_n_give_exactly_those_counts(start, lseeks, workload, extra):
    daemon = start(f"[subscription a]\n{lseeks}\ninterval = 50ms\n{extra}")
    stream = daemon.stream()
    expected = {str(cpu): 111 + cpu for cpu in harness.CPUS}
    for cpu in harness.CPUS:
        workload.run(111 + cpu, cpu=cpu)
    assert per_cpu(summaries(stream, sum(expected.values()))) == expected
    assert stream.next("summary")["count"] == 0
    assert per_cpu([totals(daemon)]) == expected
    assert (daemon.status("a")["buffer_bytes"] > 0) == bool(extra)


@WAYS
def test_empty_intervals_are_published_and_leave_no_time_out(start, lseeks, extra):
    stream = start(f"[subscription a]\n{lseeks}\ninterval = 20ms\n{extra}").stream()
    records = [stream.next("summary") for _ in range(5)]
    for before, record in zip(records, records[1:]):
        assert record["mono_ns"] - before["mono_ns"] == record["interval_ns"] > 0
        assert record["interval_ns"] % 20_000_000 == 0
        assert (record["count"], record["lost"]) == (0, 0)
        assert record["per_cpu"].items() >= {str(cpu): 0 for cpu in harness.CPUS}.items()
        assert record.get("groups") == ([] if extra else None)


@WAYS
def test_summaries_add_up_across_intervals_and_reloads(start, lseeks, workload, extra):
    def config(version):
        return (f"[subscription a]\n{lseeks} && offset != {10**9 + version % 3}\n"
                f"interval = {30 + version // 2}ms\n{extra}")

    daemon = start(config(0))
    stream = daemon.stream()
    for version in range(1, 7):
        workload.run(100, rate=2000)
        daemon.reload(config(version))
    workload.run(100)
    assert sum(record["count"] for record in summaries(stream, 700)) == 700
    assert stream.next("summary")["count"] == 0
    assert totals(daemon)["count"] == 700


@pytest.mark.parametrize("versions", [
    ["", "\n[subscription b]\nevent = sys_enter_lseek\nfilter = fd == 987654"],
    ["\nby = fd", " && offset >= 0\nby = fd"],
    ["\nby = fd", "\nsum = offset"],
    ["", "\ninterval = 35ms"],
], ids=["untouched", "filter", "keys", "interval"])
def test_reloads_under_load_neither_miss_nor_repeat_a_hit(start, lseeks, thread, magic, versions):
    def config(number):
        text = f"[subscription a]\n{lseeks}{versions[number % 2]}"
        return text if "interval" in text else text.replace("]\n", "]\ninterval = 30ms\n", 1)

    def call_until_told():
        made = 0
        while not told:
            made += 1
            calls.syscall("lseek", -1, made, magic)
            time.sleep(0.0001)
        return made

    daemon, told = start(config(0)), []
    stream = daemon.stream()
    load = thread.submit(call_until_told)
    try:
        for number in range(1, 9):
            daemon.reload(config(number))
    finally:
        told.append(True)
    made = load.result()
    daemon.stop()
    records = stream.rest()
    assert not [record for record in records if record["type"] == "gap"]
    assert sum(record["count"] for record in records if record["type"] == "summary") == made


def test_groups_have_their_counts_and_sums_busiest_first(start, lseeks, workload):
    def work():
        workload.run(3, comm="few", start=10)
        workload.run(5, comm="many", start=100)

    summary = final_summary(start, f"{lseeks}\nby = comm, event\nsum = offset", work)
    assert summary["groups"] == [
        {"key": {"comm": "many", "event": "syscalls:sys_enter_lseek"}, "count": 5, "sum": 510},
        {"key": {"comm": "few", "event": "syscalls:sys_enter_lseek"}, "count": 3, "sum": 33}]


def test_a_group_has_text_where_its_field_does(start, thread):
    summary = final_summary(start, f"event = sys_exit_lseek\nfilter = {thread.filter}\nby = ret",
                            lambda: thread.run(calls.syscall, "lseek", -1, 0, 0))
    assert summary["groups"] == [{"key": {"ret": -9}, "text": {"ret": "EBADF"}, "count": 1}]


def test_a_field_goes_before_the_member_of_its_name_unless_in_capitals(start, thread, spawn):
    target = spawn(["sleep", "1000"])
    harness.wait_for(lambda: Path(f"/proc/{target.pid}/comm").read_text() == "sleep\n")
    summary = final_summary(
        start, f"event = signal_generate\nfilter = pid == {target.pid}\nby = pid, PID, comm, tid",
        lambda: thread.run(target.kill))
    assert summary["groups"][0]["key"] == {"pid": target.pid, "PID": os.getpid(), "comm": "sleep",
                                           "tid": thread.tid}


def test_quantiles_and_buckets_agree_with_the_values(start, lseeks, magic):
    rng = random.Random(1)
    values = [int(rng.lognormvariate(12, 2)) for _ in range(2000)]
    summary = final_summary(start, f"{lseeks}\nhistogram = offset",
                            lambda: [calls.syscall("lseek", -1, value, magic) for value in values])
    histogram = summary["groups"][0]["histogram"]
    values.sort()
    assert (histogram["min"], histogram["max"]) == (values[0], values[-1])
    for percent in 50, 90, 99:
        exact = values[math.ceil(len(values) * percent / 100) - 1]
        assert histogram[f"p{percent}"] == pytest.approx(exact, rel=0.05)
    bounds = [-1] + [bound for bound, _ in histogram["buckets"]]
    assert [count for _, count in histogram["buckets"]] == [
        sum(low < value <= high for value in values) for low, high in zip(bounds, bounds[1:])]


@pytest.mark.host_only  # a million events take the guest half a minute
def test_a_million_keys_stay_within_the_limit_and_add_up(start, lseeks, workload):
    daemon = start(f"[subscription a]\n{lseeks}\ninterval = 1h\nby = offset\nbacklog = 64K")
    stream = daemon.stream()
    workload.run(1_000_000, rate=1_000_000)
    daemon.request("pause", sub="a")
    summary = stream.next("summary")
    for counted in summary, totals(daemon):
        assert counted["count"] + counted["lost"] == 1_000_000
        assert sum(group["count"] for group in counted["groups"]) == counted["count"]
        assert len(counted["groups"]) == 10_001 and counted["groups"][-1]["key"] is None


@pytest.mark.parametrize("cause, lines", [("ring_full", "buffer = 16K"),
                                          ("rate_limit", "max_rate = 10")])
def test_missed_events_are_in_lost_and_take_no_seq(start, lseeks, workload, cause, lines):
    daemon = start(f"[subscription a]\n{lseeks}\ninterval = 50ms\nby = fd\n{lines}")
    stream = daemon.stream()
    with daemon.frozen():
        workload.run(3000)
    lost = sum(record["lost"] for record in summaries(stream, 3000))
    assert lost > 0 and not stream.ledger.lost["a"]
    assert totals(daemon)["lost"] == daemon.status("a")["lost"][cause] == lost


@WAYS
def test_a_paused_summary_counts_nothing_and_then_goes_on(start, lseeks, workload, extra):
    daemon = start(f"[subscription a]\n{lseeks}\ninterval = 1h\n{extra}")
    stream = daemon.stream()
    for count in 5, 7:
        workload.run(count)
        daemon.request("pause", sub="a")
        assert stream.next("summary")["count"] == count
        workload.run(100)
        daemon.request("resume", sub="a")
    assert totals(daemon)["count"] == 12


@WAYS
def test_a_summary_keeps_to_its_scope(start, lseeks, workload, extra):
    inside = workload.spawn(count=7, wait=True)

    def work():
        workload.run(100)
        inside.release()
        inside.finish()

    assert final_summary(start, f"{lseeks}\npid = {inside.pid}\n{extra}", work)["count"] == 7


def test_a_sampled_summary_gives_its_weight(start, lseeks, workload):
    summary = final_summary(start, f"{lseeks}\nby = fd\nsample_every = 10",
                            lambda: workload.run(1000, cpu=harness.CPUS[0]))
    assert (summary["count"], summary["weight"]) == (100, 10)


def test_sched_stat_is_counted_in_hits_and_not_in_nanoseconds(start, workload):
    process = workload.spawn(count=20, rate=500, wait=True)
    lines = f"event = sched_stat_runtime\nfilter = pid == {process.pid} && runtime > 0"
    stat = Path(f"/proc/{process.pid}/stat")
    harness.wait_for(lambda: stat.read_text().split()[2] == "S", "the workload to wait")
    daemon = start(f"[subscription events]\n{lines}\n[subscription a]\n{lines}\ninterval = 1h\n"
                   f"[subscription sums]\n{lines}\ninterval = 1h\nsum = runtime")
    stream = daemon.stream()
    process.release()
    process.finish()
    daemon.stop()
    records = stream.rest()
    runtimes = [record["fields"]["runtime"] for record in records if record["type"] == "event"]
    found = {record["sub"]: record for record in records if record["type"] == "summary"}
    assert found["a"]["count"] == found["sums"]["count"] == len(runtimes) > 0
    assert found["sums"]["groups"][0]["sum"] == sum(runtimes)


def test_sched_stat_refuses_sample_every(check):
    checked = check("[subscription a]\nevent = sched_stat_runtime\nsample_every = 10")
    assert checked.returncode == 2 and "counts nanoseconds" in checked.stderr


def test_totals_hold_every_summary_and_nothing_else(start, lseeks, workload):
    daemon = start(f"[subscription events]\n{lseeks}\n[subscription a]\n{lseeks}\ninterval = 20ms\n"
                   "by = comm\nsum = offset\nhistogram = offset")
    stream = daemon.stream()
    for first in 1, 3:
        workload.run(2, start=first, comm="adder", cpu=harness.CPUS[0])
        summaries(stream, 2)
    found = daemon.request("totals")["subscriptions"]
    assert list(found) == ["a"] and per_cpu([found["a"]]) == {str(harness.CPUS[0]): 4}
    del found["a"]["per_cpu"]
    assert found["a"] == {
        "by": ["comm"], "sum": "offset", "histogram": "offset", "count": 4, "lost": 0,
        "groups": [{"key": {"comm": "adder"}, "count": 4, "sum": 10, "histogram": {
            "min": 1, "max": 4, "p50": 2, "p90": 4, "p99": 4, "sum": 10,
            "buckets": [[1, 1], [2, 1], [3, 1], [4, 1]]}}]}


def test_a_trace_can_be_a_summary(start, magic, workload):
    api = start().api()
    api.request("trace", event="sys_enter_lseek", filter=f"whence == {magic}", interval="1h")
    workload.run(9)
    api.request("untrace")
    assert api.next("summary")["count"] == 9


def test_misspelt_fields_are_refused_and_context_opens_nothing(start, check, lseeks):
    config = f"[subscription a]\n{lseeks}\ninterval = 1h\nby = fd\n"
    assert "did you mean 'offset'" in check(config + "fields = ofset").stderr
    plain, with_context = start(config), start(config + "context = process, cmdline")
    assert plain.status()["memory"] == with_context.status()["memory"]


def test_grouping_by_a_buffer_never_publishes_its_data(start, check, magic):
    config = (f"[subscription a]\nevent = sys_enter_write\nfilter = fd == {magic}\n"
              "interval = 50ms\n")
    stream = start(config + "by = buf").stream()
    with pytest.raises(OSError):
        os.write(magic, b"private")
    group, = summaries(stream, 1)[-1]["groups"]
    assert group["key"]["buf"].startswith("0x") and "private" not in str(group)
    assert check(config + "by = __buf_val").returncode == 2


def test_totals_say_when_a_sum_can_fall_and_status_gives_the_weight(start, lseeks, workload):
    daemon = start(f"[subscription a]\n{lseeks}\ninterval = 50ms\nsum = offset\n"
                   f"[subscription b]\n{lseeks}\nsample_every = 7")
    stream = daemon.api()
    stream.request("subscribe", subs=["a"])
    for first, can_fall in (5, None), (-5, True):
        workload.run(start=first)
        summaries(stream, 1)
        assert daemon.request("totals")["subscriptions"]["a"].get("sum_has_negative") is can_fall
    assert daemon.status("b")["weight"] == 7
