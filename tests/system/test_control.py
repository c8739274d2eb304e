"""max_rate, pause, mark, and the fairness between a flood and its neighbours."""

import harness
import probes
import pytest
from harness import CPUS, RequestError, numbers

FLOOD = 20_000 if harness.IN_GUEST else 2_000_000


@pytest.mark.parametrize("env", [{}, probes.OLD_KERNEL], ids=["counters", "records"])
def test_flood_past_max_rate_is_counted_exactly(start, workload, lseeks, env):
    daemon = start(f"[subscription a]\n{lseeks}\nmax_rate = 1000\nbuffer = 8M", env=env)
    stream = daemon.stream()
    workload.run(FLOOD // 10 if env else FLOOD)
    records = stream.account("a", FLOOD // 10 if env else FLOOD)
    stamps = [record["mono_ns"] for record in records if record["type"] == "event"]
    assert 1000 <= len(stamps) <= 1000 * (1 + (stamps[-1] - stamps[0]) // 10**9)
    assert stream.ledger.lost["a"]["rate_limit"] > 0

    probes.await_rest(daemon.pid)
    harness.wait_for(lambda: workload.run(start=7) and stream.record()["type"] == "event",
                     "the limit to be lifted")


def test_reload_and_stop_past_max_rate_still_add_up(start, workload, lseeks):
    daemon = start(f"[subscription a]\n{lseeks}\nmax_rate = 10")
    stream = daemon.stream()
    for keys in ("\nmax_rate = 11", " && fd != 1\nmax_rate = 11"):
        workload.run(3000)
        daemon.reload(f"[subscription a]\n{lseeks}{keys}")
    workload.run(3000)
    daemon.stop()
    assert "gap" not in {record["type"] for record in stream.rest()}
    assert stream.ledger.total("a") == 9000


def test_flood_costs_its_neighbour_no_event_and_requests_are_answered(
        start, workload, lseeks, magic):
    daemon = start(f"[subscription calm]\n{lseeks}\n[subscription flood]\nbuffer = 64K\n"
                   f"event = sys_enter_lseek\nfilter = whence == {magic + 1}")
    client = daemon.api()
    client.request("subscribe", subs=["calm"])
    floods = [workload.spawn(count=10**10, magic=magic + 1, cpu=cpu) for cpu in CPUS[:2]]
    harness.wait_for(lambda: daemon.status("flood")["next_seq"] > FLOOD // 20)
    workload.run(1000)
    assert numbers(client.events(1000)) == list(range(1000))
    assert all(flood.poll() is None for flood in floods)


def test_pause_hides_events_behind_a_gap_until_resume(start, workload, lseeks):
    daemon = start(f"[subscription a]\n{lseeks}")
    early = daemon.stream()
    workload.run(start=1)
    for _ in range(2):
        assert daemon.request("pause", sub="a") == {}
    workload.run(start=2)
    late = daemon.stream()
    daemon.reload(f"[subscription a]\n{lseeks} && fd != 1")
    workload.run(start=3)
    assert daemon.status("a")["state"] == "paused"
    daemon.request("resume", sub="a")
    workload.run(start=4)
    assert daemon.status("a")["state"] == "active"

    records = early.account("a", 2)
    assert numbers(records) == [1, 4] and records[1]["reason"] == "paused"
    assert late.next("gap")["reason"] == "paused" and numbers(late.events(1)) == [4]
    with pytest.raises(RequestError, match="no_such_subscription: .*did you mean 'a'"):
        daemon.request("pause", sub="A")


def test_enabled_no_starts_paused_and_a_reload_can_change_it(start, workload, lseeks):
    config = f"[subscription a]\n{lseeks}\nenabled = "
    daemon = start(config + "no")
    stream = daemon.stream()
    for number, word in enumerate(["yes", "no", "yes"]):
        workload.run(start=number)
        daemon.reload(config + word)
    workload.run(start=3)
    records = stream.account("a", 2)
    assert numbers(records) == [1, 3]
    assert [record["reason"] for record in records if record["type"] == "gap"] == 2 * ["paused"]


def test_mark_stands_between_the_events_before_and_after_it(start, workload, lseeks):
    daemon = start(f"[subscription a]\n{lseeks}")
    stream, text = daemon.stream(), 'deploy "42"\n\x1b é'
    workload.run()
    assert daemon.request("mark", text=text) == {}
    workload.run()
    first, mark, second = stream.account("a", 2)
    assert (mark["type"], mark["text"], mark["uid"]) == ("mark", text, 0)
    assert first["mono_ns"] < mark["mono_ns"] < second["mono_ns"]
    with pytest.raises(RequestError, match="invalid_params: .*limit of 4 KiB"):
        daemon.request("mark", text="x" * 4097)


def test_reader_that_misses_too_many_notices_is_told_so(start):
    daemon = start()
    stalled, client = daemon.stream(), daemon.api()
    for number in range(1200):
        client.send({"method": "mark", "params": {"text": f"{number:4000}"}})
        client.next("reply")
    records = stalled.until(lambda record: record.get("text", "").endswith("1199"))
    assert [record["reason"] for record in records if record["type"] == "gap"] == ["notices"]
