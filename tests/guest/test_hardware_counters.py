"""The PMU of the emulated arm64 guest. It needs --icount, without which it has no instructions, and
its cycles follow the host's clock."""

import counting
import harness
import pytest
from counting import by, counted, counts, ready, run_to_end, traced

ROUNDS = 100_000_000
CYCLES = "r11"  # the architecture's number for them, which may have any number of leading zeros


@pytest.fixture
def daemon(start):
    daemon = start()
    if not daemon.request("list", pattern="instructions*")["events"]:
        pytest.skip(harness.NOT_APPLICABLE + "this machine has no PMU that counts instructions")
    return daemon


def estimate(counter):
    return counter["count"] * counter["enabled_ns"] / counter["running_ns"]


def test_cycles_and_instructions_agree_with_perf_stat_in_every_scope(daemon, spawn, cgroup):
    names = ["cycles", "instructions"]
    with counted(daemon, names, cgroup=cgroup.path) as whole, \
            counted(daemon, names, by="comm") as split:
        theirs = counting.perf_stat(["-e", ",".join(names)], counting.argv(
            f"join={cgroup.directory} rounds={4 * ROUNDS}"))
    assert counts(whole) == pytest.approx(theirs, rel=0.05)
    assert by(split, "comm")["counted"] == pytest.approx(theirs, rel=0.05)
    for summary in whole, split:
        assert len({counter["running_ns"] for counter in summary["counters"].values()}) == 1

    process, _ = ready(spawn, f"rounds={ROUNDS} cpu=1 fork rounds={ROUNDS} end", first="cpu=0")
    with counted(daemon, names, pid=process.pid) as own, \
            traced(daemon, "cycles", pid=process.pid, sample_every=5_000_000) as samples:
        run_to_end(process)
    cycles = own["counters"]["cycles"]
    assert cycles["running_ns"] == pytest.approx(cycles["enabled_ns"], rel=0.005)
    assert sum(sample["weight"] for sample in samples) == pytest.approx(cycles["count"], rel=0.15)
    assert all(int(sample["fields"]["ip"], 16) for sample in samples)
    # A round is an addition, a comparison and a branch.
    assert counts(own)["instructions"] == pytest.approx(2 * 3 * ROUNDS, rel=0.05)
    assert "IPC 1.0" in daemon.ctl("trace", "--text", *names, "--interval=1h", "--",
                                   *counting.argv(f"rounds={ROUNDS}")).stdout
    daemon.reload(f"[subscription a]\nevent = {', '.join(names)}\ninterval = 200ms")
    harness.wait_for(lambda: 'tracepointd_instructions_per_cycle{sub="a",' in daemon.ctl(
        "metrics").stdout)


def test_more_counters_than_the_pmu_has_take_turns_and_say_so(daemon, spawn, cgroup):
    names = [CYCLES.replace("r", "r" + "0" * zeros) for zeros in range(12)]
    process, _ = ready(spawn, "spin=1500", first=f"join={cgroup.directory} cpu=1 name=first")
    rival, _ = ready(spawn, "spin=1500", first=f"join={cgroup.directory} cpu=1 name=second")
    with counted(daemon, ["task-clock", *names], cgroup=cgroup.path, by="comm") as split:
        rival.release()
        run_to_end(process)
        rival.finish()
    process, _ = ready(spawn, "spin=1000")
    with counted(daemon, ["task-clock", *names], pid=process.pid) as own:
        run_to_end(process)

    for owner in own, split, *(group for group in split["groups"] if group["key"]):
        for counter in map(owner["counters"].get, names):
            assert counter["running_ns"] < 0.8 * counter["enabled_ns"]
            assert counter["enabled_ns"] == pytest.approx(owner["count"], rel=0.1)
    # The emulated processor runs at 1 GHz. A task's own estimate may rest on very few slices.
    for summary in own, split:
        shared = [summary["counters"][name] for name in names]
        assert len({counter["running_ns"] for counter in shared}) == 2, "groups"
        assert [*map(estimate, shared)] == pytest.approx([summary["count"]] * 12, rel=0.2)


def test_a_pmu_that_others_have_pinned_has_no_slot(daemon, spawn):
    with pytest.raises(harness.RequestError, match="PMU cannot count LLC-loads"):
        daemon.request("trace", event="LLC-loads", interval="1s")
    hog = spawn(["perf", "stat", "--cpu=0", "-e", ",".join(["cycles:D"] * 7), "--",
                 *counting.argv("say wait")])
    hog.output.next("said")
    for keys in {"interval": "1s"}, {"frequency": 99}:
        with pytest.raises(harness.RequestError, match="cycles on CPU 0: no slot is free"):
            daemon.request("trace", event="cycles", **keys)
    run_to_end(hog)
    with counted(daemon, "cycles") as summary:
        pass
    assert summary["count"]
