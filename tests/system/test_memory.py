"""The memory budget: rings are added up first, and backlogs and tables give way."""

import re
from pathlib import Path

import harness
import probes
import pytest
from harness import RequestError

MIB = 1 << 20
CPUS = len(harness.CPUS)


def budget(mib):
    return f"[daemon]\nmax_memory = {mib}M\n"


def many(count, keys, prefix="s"):
    return "".join(f"[subscription {prefix}{n}]\n{keys}\n" for n in range(count))


def assert_within_budget(daemon, mib):
    memory = daemon.status()["memory"]
    assert memory["budget_bytes"] == mib * MIB
    assert 0 < memory["used_bytes"] <= memory["budget_bytes"]
    return memory["used_bytes"]


def test_default_budget_is_at_most_half_of_ram_and_use_follows_the_rings(start, lseeks):
    daemon = start()
    ram = int(re.search(r"MemTotal:\s*(\d+)", Path("/proc/meminfo").read_text())[1]) * 1024
    assert 0 < daemon.status()["memory"]["budget_bytes"] <= ram // 2
    assert daemon.status()["memory"]["used_bytes"] == 0
    daemon.reload(f"[subscription a]\n{lseeks}\nbuffer = 4M")
    assert 4 * MIB < daemon.status()["memory"]["used_bytes"] / CPUS < 5 * MIB
    daemon.reload("")
    harness.wait_for(lambda: daemon.status()["memory"]["used_bytes"] == 0)


def test_check_refuses_with_the_sum_the_limit_and_the_largest_users(check, lseeks):
    result = check(budget(10 * CPUS) + many(4, f"{lseeks}\nbuffer = 1M")
                   + f"[subscription big]\n{lseeks}\nbuffer = 8M")
    assert result.returncode == 2
    need, limit = re.search(r"need ([\d.]+) MiB, and the largest are big .* s. .* s. .* and 2 more;"
                            r" the limit is ([\d.]+) MiB, from max_memory", result.stderr).groups()
    assert 12 * CPUS < float(need) < 13 * CPUS and float(limit) == 10 * CPUS


def test_rings_are_held_against_the_memory_that_is_available(check, lseeks):
    result = check("[daemon]\nmax_memory = 1024G\n" + many(500 // CPUS, f"{lseeks}\nbuffer = 1G"))
    assert result.returncode == 2
    assert re.search("available now|the cgroup's limit", result.stderr), result.stderr


@pytest.mark.parametrize("limit", ["budget", "lock"])
def test_default_rings_shrink_to_fit_and_chosen_ones_do_not(start, workload, lseeks, limit):
    config = many(3, lseeks) + f"[subscription chosen]\n{lseeks}\nbuffer = 128K"
    daemon = (start(config, prefix=probes.NO_LOCK) if limit == "lock"
              else start(budget(2 * CPUS) + config))
    sizes = {name: sub["buffer_bytes"] for name, sub in daemon.status()["subscriptions"].items()}
    assert sizes.pop("chosen") == 128 * 1024 and max(sizes.values()) < MIB
    assert daemon.log.count("shrinking the default buffer of 3 subscriptions") == 1
    stream = daemon.stream()
    workload.run(5)
    assert len(stream.events(20)) == 20
    assert daemon.reload()["changed"] == []


def test_reload_counts_the_overlap_and_a_refusal_changes_nothing(start, workload, lseeks):
    config = budget(6 * CPUS) + f"[subscription a]\nbuffer = 4M\n{lseeks}"
    daemon = start(config)
    stream = daemon.stream()
    with pytest.raises(RequestError, match="while the old and the new overlap.*restart"):
        daemon.reload(config + " && fd != 99")
    with pytest.raises(RequestError, match="running a"):
        daemon.reload(config.replace(budget(6 * CPUS), budget(CPUS)))
    assert_within_budget(daemon, 6 * CPUS)
    daemon.reload(config.replace(budget(6 * CPUS), budget(10 * CPUS)) + " && fd != 99")
    assert_within_budget(daemon, 10 * CPUS)
    workload.run(3)
    assert harness.numbers(stream.events(3)) == [0, 1, 2]


def test_lowering_the_budget_shrinks_running_default_rings_without_a_gap(start, workload, lseeks):
    daemon = start(many(4, lseeks))
    stream = daemon.stream()
    daemon.reload(budget(2 * CPUS) + many(4, lseeks))
    harness.wait_for(lambda: daemon.status()["memory"]["used_bytes"] <= 2 * CPUS * MIB)
    workload.run(1)
    assert "gap" not in [record["type"] for record in stream.until("event")]


def test_trace_is_refused_past_the_budget(start, lseeks, magic):
    daemon = start(budget(8 * CPUS))
    request = {"event": "sys_enter_lseek", "filter": f"whence == {magic}"}
    client = daemon.api()
    with pytest.raises(RequestError, match="limit_exceeded: the rings need .*max_memory"):
        client.request("trace", buffer="1G", **request)
    client.request("trace", buffer="4M", **request)
    with pytest.raises(RequestError, match="running trace"):
        daemon.request("trace", buffer="4M", **request)


@pytest.mark.host_only
def test_largest_backlog_gives_way_and_its_reader_is_told(start, workload, lseeks):
    mib = 8 + 5 * CPUS
    daemon = start(budget(mib) + f"[subscription flood]\n{lseeks}\nbuffer = 4M\nbacklog = 1G\n"
                   f"[subscription quiet]\n{lseeks} && offset < 100\nbuffer = 64K")
    before_kib = probes.anonymous_kib(daemon)
    stalled = daemon.stream()
    for _ in range(10):
        workload.run(30_000, start=100 if daemon.status("quiet")["next_seq"] else 0)
    harness.wait_for(lambda: daemon.status("flood")["next_seq"] == 300_000)
    assert assert_within_budget(daemon, mib) > mib * MIB * 3 / 4
    assert "the largest backlogs now keep less" in daemon.log
    stalled.account("flood", 300_000)
    assert stalled.ledger.lost["flood"]["slow_reader"] > 0
    late = daemon.api()
    late.request("subscribe", subs=["quiet"], from_="oldest")
    assert harness.numbers(late.events(100)) == list(range(100))
    probes.assert_memory_below(probes.anonymous_kib(daemon) - before_kib, (mib - 4 * CPUS) * 1024)


@pytest.mark.host_only
def test_tables_give_way_and_count_what_they_leave_out(start, workload, lseeks, magic):
    mib = 1 + 3 * CPUS // 2
    daemon = start(budget(mib) + f"[subscription groups]\n{lseeks}\ninterval = 50ms\nby = offset\n"
                   f"buffer = 512K\n[subscription pairs]\n{lseeks}\nuntil = sys_enter_lseek\n"
                   f"until_filter = whence == {magic + 1}\nmatch = offset\nbuffer = 512K")

    def totals():
        return daemon.request("totals")["subscriptions"]["groups"]
    for done in range(3000, 21_000, 3000):
        workload.run(3000, start=done)
        harness.wait_for(lambda: totals()["count"] == done)
    groups, pairs = totals()["groups"], daemon.status("pairs")["pairs"]
    assert sum(group["count"] for group in groups) == 18_000
    assert len(groups) < 10_000 and groups[-1]["key"] is None
    assert pairs["dropped"] > 0 and pairs["open"] + pairs["dropped"] == 18_000
    assert daemon.status()["memory"]["used_bytes"] < (mib + 1) * MIB


def test_daemon_offers_itself_to_the_oom_killer(start, lseeks):
    daemon = start(f"[subscription a]\n{lseeks}", prefix=["choom", "--adjust=0", "--"])
    harness.wait_for(lambda: int(Path(f"/proc/{daemon.pid}/oom_score_adj").read_text()) >= 500)


def test_the_heap_is_not_rounded_up_to_huge_pages(start, lseeks):
    assert start(f"[subscription a]\n{lseeks}").proc_status("THP_enabled") == "0"
