"""A reload changes what it must, and loses and repeats nothing."""

import sys

import harness
import probes
import pytest
from harness import CPUS, RequestError, numbers


def effects(reload):
    return reload["added"], reload["changed"], reload["removed"]


def test_sighup_adds_changes_and_removes_while_clients_stay(start, workload, lseeks):
    daemon = start("".join(f"[subscription {sub}]\n{lseeks}\n" for sub in ("same", "edit", "old")))
    stream = daemon.stream()
    workload.run(start=1)
    daemon.sighup(f"# lines move\n[subscription new]\n{lseeks}\n[subscription same]\n{lseeks}\n"
                  f"[subscription edit]\n{lseeks}\nfields = offset")
    *before, reload = stream.until("reload")
    assert {event["sub"] for event in before} == {"same", "edit", "old"}
    assert reload["ok"] and effects(reload) == (["new"], ["edit"], ["old"])
    assert reload["subscriptions"] == {"new": {"next_seq": 0}}

    workload.run(start=2)
    after = {event["sub"]: (event["seq"], len(event["fields"])) for event in stream.events(3)}
    assert after == {"same": (1, 3), "edit": (1, 1), "new": (0, 3)}
    assert daemon.status()["reloads"] == 1


def test_unchanged_subscription_keeps_its_very_rings(start, lseeks):
    def rings():
        with open(f"/proc/{daemon.pid}/maps") as maps:
            return {line for line in maps if "perf_event" in line}

    daemon = start(f"[subscription a]\n{lseeks}")
    before = rings()
    assert effects(daemon.reload()) == ([], [], [])
    assert effects(daemon.reload(f"[subscription a]\n{lseeks}\nbacklog = 1M")) == ([], ["a"], [])
    assert before and rings() == before


@pytest.mark.parametrize("mistake, cause", [
    ("[subscription b]\nevnt = x", "did you mean 'event'"),
    ("[subscription b]\nevent = sched:sched_swich", "sched_switch"),
    ("[subscription b]\nevent = sys_enter_lseek\nfilter = nothing == 1", "nothing"),
    ("[daemon]\nadmin_group = no-such-group", "no-such-group"),
])
def test_bad_config_changes_nothing(start, workload, lseeks, mistake, cause):
    daemon = start(f"[subscription a]\n{lseeks}")
    stream = daemon.stream()
    before = probes.descriptors(daemon)
    with pytest.raises(RequestError, match=f"reload_failed: .*tracepointd.conf:[0-9]+: .*{cause}"):
        daemon.reload(f"[subscription a]\n{lseeks} && offset > 5\n[subscription c]\n{lseeks}\n"
                      + mistake)
    failure = stream.next("reload")
    assert not failure["ok"] and cause in failure["error"] and cause in daemon.log

    workload.run(2)
    assert numbers(stream.events(2)) == [0, 1]
    status = daemon.status()
    assert (list(status["subscriptions"]), status["reloads"], status["failed_reloads"]) == (
        ["a"], 0, 1)
    harness.wait_for(lambda: probes.descriptors(daemon) <= before)


def test_numbered_stream_through_100_reloads_has_every_number_once(start, workload, lseeks, magic):
    def config(turn):
        events = "sys_enter_lseek" + ", sys_enter_lseek" * (turn % 2)
        return (f"[subscription a]\nevent = {events}\nbuffer = 32M\nbacklog = 1G\nfields = offset\n"
                f"filter = whence == {magic} && fd != {turn}{' &&' * (turn % 10 == 5)}\n"
                f"[subscription count]\n{lseeks}\ninterval = 1h")

    daemon = start(config(0))
    stream = daemon.stream()
    # No more than the ring holds, so that a slow machine can neither lose any nor pile them up.
    worker = workload.spawn(count=350_000, rate=1000 if harness.IN_GUEST else 75000)
    records = stream.events(1)
    turns = 20 if harness.IN_GUEST else 100
    for turn in range(1, turns + 1):
        try:
            assert daemon.reload(config(turn))["changed"] == ["a"]
        except RequestError:
            assert turn % 10 == 5
    worker.kill()
    worker.wait()
    daemon.reload("")
    records += stream.until(lambda record: record.get("removed"))

    (total,) = [record["count"] for record in records if record["type"] == "summary"]
    assert numbers(records) == list(range(total))
    assert {record["type"] for record in records} == {"event", "reload", "summary"}
    assert sum(not record.get("ok", True) for record in records) == turns // 10


def test_change_of_the_event_list_under_load_is_seamless(start, workload, magic):
    def config(more):
        return (f"[subscription a]\nevent = sys_enter_lseek {more}\nbuffer = 8M\nbacklog = 256M\n"
                f'filter = COMM == "w{magic}"')

    daemon = start(config(""))
    stream = daemon.stream()
    workers = [workload.spawn(count=80_000, rate=500 if harness.IN_GUEST else 20000, cpu=cpu,
                              comm=f"w{magic}") for cpu in CPUS[:2]]
    for turn in range(10):
        daemon.reload(config("sys_enter_flock" * (turn % 2 == 0)))
    for worker in workers:
        worker.kill()
    daemon.reload("")
    records = stream.until(lambda record: record.get("removed"))
    assert {record["type"] for record in records} == {"event", "reload"}
    for cpu in CPUS[:2]:
        seen = numbers(record for record in records if record.get("cpu") == cpu)
        assert seen == list(range(len(seen)))


def test_change_that_cannot_be_seamless_gives_a_gap(start, workload, lseeks):
    daemon = start(f"[subscription a]\n{lseeks}\nsample_every = 10")
    stream = daemon.stream()
    daemon.reload(f"[subscription a]\n{lseeks}")
    workload.run()
    gap, reload, event = stream.until("event")
    assert (gap["type"], gap["sub"], gap["reason"]) == ("gap", "a", "reattached")


def test_seq_of_a_name_never_goes_back(start, workload, lseeks):
    config = f"[subscription a]\n{lseeks}"
    daemon = start(config)
    stream = daemon.stream()
    workload.run(3)
    daemon.reload("")
    workload.run(100)
    assert daemon.reload(config)["subscriptions"] == {"a": {"next_seq": 3}}
    workload.run()
    assert [event["seq"] for event in stream.events(4)] == [0, 1, 2, 3]


def test_glob_subscriber_gets_later_subscriptions_that_match(start, workload, lseeks):
    daemon = start()
    client, bystander = daemon.api(), daemon.api()
    assert client.request("subscribe", subs=["io-*"]) == {"subscriptions": {}}
    daemon.reload(f"[subscription io-a]\n{lseeks}\n[subscription net]\n{lseeks}")
    workload.run()
    daemon.stop()
    reload, event, bye = client.rest()
    assert list(reload["subscriptions"]) == ["io-a"] and event["sub"] == "io-a"
    assert bystander.rest() == [bye]


def test_reloads_leave_descriptors_and_memory_flat(start, lseeks):
    def churn(turns):
        for turn in range(turns):
            daemon.reload(f"[subscription a]\n{lseeks} && fd != {turn}\n"
                          f"[subscription n{turn % 3}]\n{lseeks}\ninterval = 1h\nby = comm")
        probes.await_rest(daemon.pid)
        return probes.descriptors(daemon), probes.anonymous_kib(daemon)

    daemon = start()
    first, then = churn(5), churn(10 if harness.IN_GUEST else 100)
    harness.wait_for(lambda: probes.descriptors(daemon) <= first[0], "the last closes")
    probes.assert_memory_below(then[1] - first[1], 768)


def test_removing_200_subscriptions_leaves_the_others_flowing(start, workload, lseeks, magic):
    """Their tracepoints take seconds to release, and all that time the ring must be drained."""
    def rounds_while_closing():
        daemon.reload(keep + "".join(
            f"[subscription q{n}]\nevent = {events[n % len(events)]}\nbuffer = 4K\n"
            f'filter = COMM == "q{magic}"\n' for n in range(200)))
        assert len(daemon.reload(keep)["removed"]) == 200
        rounds = 0
        while probes.descriptors(daemon) > before + 2:
            workload.run(100)
            assert numbers(client.events(100)) == list(range(100))
            rounds += 1
        return rounds

    keep = f"[subscription a]\n{lseeks}\nbuffer = 64K\n"
    daemon = start(keep)
    before = probes.descriptors(daemon)
    client = daemon.api()
    events = client.request("list", pattern="sched:*")["events"][:4 if harness.IN_GUEST else 20]
    client.request("subscribe", subs=["a"])
    # On a slow machine, and always in the guest, one round can outlast the closes.
    assert any(rounds_while_closing() >= (1 if harness.IN_GUEST else 2) for _ in range(10))


def test_burst_of_sighups_ends_at_the_last_config(start, lseeks):
    daemon = start()
    for number in range(30):
        daemon.configure(f"[subscription s{number}]\n{lseeks}", "x.tmp")
        (daemon.directory / "conf.d/x.tmp").rename(daemon.directory / "conf.d/x.conf")
        daemon.sighup()
    harness.wait_for(lambda: list(daemon.status()["subscriptions"]) == ["s29"])
    assert daemon.status()["failed_reloads"] == 0


@pytest.mark.host_only
def test_two_rounds_of_the_soak_add_up(root):
    soak = [sys.executable, harness.SOURCE / "tests/system/soak.py", "--seconds=0", "--seed=1"]
    assert "every ledger adds up" in harness.run(soak, timeout=200).stdout
