"""Counters that look at the whole machine: units, kernel symbols, sockets and hotplug."""

import os
from pathlib import Path

import counting
import harness
import machine
import pytest
from counting import by, counted, counts, ready, run_to_end


def test_the_recipes_count_services_that_start_later(installation, service):
    unit = service("".join((installation.recipes / f"{name}.conf").read_text()
                           for name in ("cpu-efficiency", "page-faults")))
    with counted(unit, ["page-faults", "task-clock"], by="unit") as split, \
            counted(unit, "task-clock") as whole:
        harness.run(["systemd-run", "--quiet", "--wait", "--collect", "--unit=later",
                     *counting.argv("faults=9000 spin=200")])
    later = None if harness.CGROUP_V1 else "later.service"
    assert 9000 <= by(split, "unit")[later]["page-faults"] <= (10000 if later else 100000)
    assert counts(split)["task-clock"] == pytest.approx(
        len(harness.CPUS) * split["interval_ns"], rel=0.2)
    assert whole["count"] == pytest.approx(len(harness.CPUS) * whole["interval_ns"], rel=0.2)

    for name in "cpu-efficiency", "page-faults":
        unit.request("pause", sub=name)
    totals = unit.request("totals")["subscriptions"]
    assert by(totals["cpu-efficiency"], "unit")[later]["task-clock"] > 190e6
    assert by(totals["page-faults"], "unit")[later]["minor-faults"] >= 9000


def test_a_breakpoint_takes_a_kernel_symbol(service):
    if " jiffies\n" not in Path("/proc/kallsyms").read_text():
        pytest.skip(harness.NOT_APPLICABLE + "this kernel does not list its variables")
    with service().api() as client:
        client.request("trace", event="mem:jiffies/8:w", max_rate=20, stack="kernel")
        tick = client.next("event")
    assert tick["text"]["ip"].startswith(("tick_", "do_timer")) and tick["stack"]["kernel"]


def test_a_pid_scope_is_split_by_task_and_leaves_other_tasks_out(start, spawn):
    """Its counters run on the whole CPU. The other process writes to the same address."""
    process, said = ready(spawn, "writes=1 fork name=child writes=20 faults=3000 end naps=1 "
                                 "thread name=helper writes=300 end naps=1")
    watch, = counting.breakpoints(said, 1, "w:u")
    daemon = start()
    with counted(daemon, [watch, "page-faults"], pid=process.pid, by="comm") as summary:
        harness.run(counting.argv("name=other writes=50"))
        run_to_end(process)
    assert {comm: count[watch] for comm, count in by(summary, "comm").items()} == {
        "counted": 1, "child": 20, "helper": 300}
    assert 3000 <= by(summary, "comm")["child"]["page-faults"] <= 3060

    records = harness.parse_lines(daemon.ctl(
        "trace", watch, "--interval=1h", "--by=comm", "--",
        *counting.argv("writes=4 fork name=child writes=50 end")).stdout)
    summary, = [record for record in records if record["type"] == "summary"]
    assert by(summary, "comm") == {"counted": {watch: 4}, "child": {watch: 50}}


def test_counts_survive_a_cpu_that_goes_and_comes_back(start, spawn):
    _, said = ready(spawn, "")
    names = counting.breakpoints(said, 4, "w:u")
    daemon = start(f"[subscription whole]\nevent = {names[0]}, {names[1]}\ninterval = 1h\n"
                   f"[subscription split]\nevent = {names[2]}, {names[3]}\ninterval = 1h\n"
                   "by = comm")
    stream = daemon.stream()
    harness.run(counting.argv("cpu=1 writes=10"))
    with machine.cpu_offline(1):
        pass
    for _ in "whole", "split":
        stream.next("gap", reason="cpu_online", cpu=1)
    harness.run(counting.argv("cpu=1 writes=200"))
    for name in "whole", "split":
        daemon.request("pause", sub=name)
    totals = daemon.request("totals")["subscriptions"]
    assert {**counts(totals["whole"]), **by(totals["split"], "comm")["counted"]} == dict.fromkeys(
        names, 210)


def test_a_pmu_with_a_cpumask_counts_once_for_each_of_its_boxes(start, scratch):
    """The made-up PMUs are the kernel's software PMU, whose event 0 is cpu-clock."""
    box = {"type": 1, "cpumask": "2", "events/energy": "config=0", "events/energy.scale": "1e-9",
           "events/energy.unit": "Joules"}
    daemon = start("[subscription a]\nevent = box/energy/\ninterval = 500ms",
                   prefix=counting.fake_pmus(scratch / "pmus", {"box_0": box, "box_1": box}))
    stream = daemon.stream()
    with counted(daemon, "box/energy/", by="cpu") as summary:
        for _ in range(3):
            stream.next("summary")
    assert list(by(summary, "cpu")) == [2]
    assert summary["count"] == pytest.approx(2 * summary["interval_ns"], rel=0.2)
    assert 'counter_amount_total{sub="a",counter="box/energy/",measure="Joules"} ' in daemon.ctl(
        "metrics").stdout
    for keys, message in [({"pid": os.getpid()}, "whole socket"), ({"cpus": 1}, "on none of")]:
        with pytest.raises(harness.RequestError, match=message):
            daemon.request("trace", event="box/energy/", interval="1s", **keys)
