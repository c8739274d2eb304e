"""`from` in `subscribe`: a reader picks up where it left off, or learns what it cannot have."""

import harness
import pytest
from harness import RequestError, numbers


@pytest.fixture
def history(start, workload, lseeks):
    """history(count, keys) is a daemon whose subscriptions a and b have had that many events."""
    def make(count, keys=""):
        daemon = start("".join(f"[subscription {name}]\n{lseeks}\n{keys}\n" for name in "ab"))
        workload.run(count, cpu=harness.CPUS[0])
        daemon.request("mark", text="all in")
        return daemon
    return make


def resume(daemon, start, **params):
    client = daemon.api()
    if isinstance(start, dict):
        start = {"run": client.hello["run"], **start}
    result = client.request("subscribe", from_=start, **params)
    return client, {name: sub["next_seq"] for name, sub in result["subscriptions"].items()}


def test_now_and_oldest(history, workload):
    daemon = history(5)
    now, now_seqs = resume(daemon, "now")
    oldest, oldest_seqs = resume(daemon, "oldest")
    assert (now_seqs, oldest_seqs) == ({"a": 5, "b": 5}, {"a": 0, "b": 0})
    workload.run(start=5)
    assert numbers(now.events(2)) == [5, 5]
    assert numbers(oldest.events(12)) == sorted(2 * list(range(6)))


def test_seq_is_the_first_wanted_and_an_absent_name_starts_at_its_oldest(history):
    client, seqs = resume(history(5), {"seq": {"a": 3, "gone": 99}})
    assert seqs == {"a": 3, "b": 0}
    events = client.events(7)
    assert [event["seq"] for event in events if event["sub"] == "a"] == [3, 4]


def test_future_seq_is_an_error_and_the_next_is_not(history):
    daemon = history(5)
    with pytest.raises(RequestError, match="invalid_params: .*6 of a is in the future"):
        resume(daemon, {"seq": {"a": 6}})
    assert resume(daemon, {"seq": {"a": 5}}, subs=["a"])[1] == {"a": 5}


def test_what_is_older_than_the_backlog_is_lost_as_expired(history):
    client, seqs = resume(history(1000, "backlog = 16K"), {"seq": {"a": 10}}, subs=["a"])
    assert seqs == {"a": 10}
    lost, *events = client.account("a", 990)
    assert (lost["type"], lost["reason"], lost["seq"]) == ("lost", "expired", 10)
    assert numbers(events) == list(range(10 + lost["count"], 1000))


def test_resume_inside_a_lost_record_gets_the_rest_of_it(start, workload, lseeks):
    daemon = start(f"[subscription a]\n{lseeks}\nbuffer = 4K")
    with daemon.frozen():
        workload.run(1000, cpu=harness.CPUS[0])
    harness.wait_for(lambda: daemon.status("a")["next_seq"] == 1000)
    lost = resume(daemon, {"seq": {"a": 900}})[0].record()
    assert (lost["seq"], lost["count"], lost["reason"]) == (900, 100, "ring_full")


def test_another_run_gives_a_restart_gap_and_then_the_oldest(history, workload):
    daemon = history(5)
    run = daemon.status()["run"]
    daemon.kill()
    daemon.start()
    workload.run(2, start=70)
    client, seqs = resume(daemon, {"run": run, "seq": {"a": 5}}, subs="a")
    assert client.hello["run"] != run and seqs == {"a": 0}
    gap, *events = client.account("a", 2)
    assert (gap["type"], gap["sub"], gap["reason"]) == ("gap", "a", "restart")
    assert numbers(events) == [70, 71]


@pytest.mark.parametrize("value", ["yesterday", 5, {}, {"run": 1}, {"run": "x", "seq": []},
                                   {"run": "x", "seq": {"a": -1}}, {"run": "x", "seq": {"a": "1"}},
                                   {"run": "x", "sequence": {}}], ids=str)
def test_malformed_from_is_refused_and_subscribes_to_nothing(start, lseeks, value):
    client = start(f"[subscription a]\n{lseeks}").api()
    with pytest.raises(RequestError, match="invalid_params: .*from"):
        client.request("subscribe", from_=value)
    assert client.request("subscribe") == {"subscriptions": {"a": {"next_seq": 0}}}


def test_resume_across_a_removal_gets_a_gap(history, workload):
    daemon = history(2)
    config = daemon.config_path.read_text()
    daemon.reload("")
    workload.run(start=2)
    daemon.reload(config)
    workload.run(start=3)
    gap, event = resume(daemon, {"seq": {"a": 2}}, subs="a")[0].account("a", 1)
    assert (gap["type"], gap["reason"], numbers([event])) == ("gap", "reattached", [3])


def test_gap_that_has_expired_is_told_only_to_those_from_before_it(history, workload):
    def gaps(seq):
        records = resume(daemon, {"seq": {"a": seq}}, subs="a")[0].account("a", 1005 - seq)
        return [record["reason"] for record in records if record["type"] == "gap"]

    daemon = history(5, "backlog = 16K")
    daemon.request("pause", sub="a")
    daemon.request("resume", sub="a")
    workload.run(1000)
    daemon.request("mark", text="all in")
    assert (gaps(5), gaps(6)) == (["paused"], [])
