"""Software counters and breakpoints, against known answers and against perf stat."""

import fcntl
import json
import os

import jsonschema
import pytest

import counting
import harness
from counting import by, counted, counts, ready, run_to_end, traced

SCHEMA = json.loads((harness.SOURCE / "docs/records.schema.json").read_text())
PAGE = os.sysconf("SC_PAGE_SIZE")
SLACK = 60  # the faults that a process takes for itself after its start
on_x86 = pytest.mark.skipif(
    os.uname().machine != "x86_64",
    reason=harness.NOT_APPLICABLE + "it counts on the four breakpoints that x86 has")


@pytest.fixture(autouse=True)
def all_breakpoints():
    """A CPU has few, so runs that go side by side take turns."""
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def as_text(record):
    return harness.run([harness.TRACEPOINTCTL, "show", "--text", "-"],
                       input=json.dumps(record) + "\n", env={**os.environ, "COLUMNS": "120"}).stdout


def test_a_pid_scope_counts_its_threads_and_children_in_one_group(start, spawn):
    process, said = ready(spawn, "faults=1000 thread faults=2000 end fork faults=4000 writes=7 end "
                                 f"cpu={harness.CPUS[0]} writes=5 cpu={harness.CPUS[-1]} naps=20")
    watch, = counting.breakpoints(said, 1)
    names = ["minor-faults", "task-clock", "cs", watch, "page-faults:k", "cpu-clock"]
    with counted(start(), names, pid=process.pid) as summary:
        run_to_end(process)
    assert list(summary["counters"]) == names and "groups" not in summary
    assert 7000 <= summary["count"] <= 7000 + 2 * SLACK
    assert counts(summary)[watch] == 12 and counts(summary)["cs"] >= 20
    assert counts(summary)["page-faults:k"] < SLACK
    assert summary["counters"]["task-clock"]["unit"] == "ns"
    (enabled, running), = {(counter["enabled_ns"], counter["running_ns"])
                           for counter in summary["counters"].values()}
    assert enabled == running == pytest.approx(counts(summary)["task-clock"], rel=0.05)


def test_counts_agree_with_perf_stat_in_the_same_run(start, spawn, cgroup):
    _, said = ready(spawn, "")
    # In QEMU, only one of two breakpoints on the same word fires.
    (watch, other), code = counting.breakpoints(said, 2), f"mem:{said['called']:#x}:x"
    names = ["page-faults", "context-switches", "task-clock", watch, code]
    steps = f"join={cgroup.directory} faults=5000 naps=300 spin=150 writes=123 calls=45 naps=1"
    daemon = start()
    with counted(daemon, names[:3], cgroup=cgroup.path, by="comm") as split, \
            counted(daemon, names, cgroup=cgroup.path) as whole:
        theirs = counting.perf_stat(["-a", "-e", ",".join(names).replace(watch, other),
                                     "-G", cgroup.path[1:]],
                                    counting.argv(steps))
    assert [counts(whole)[watch], counts(whole)[code]] == list(theirs.values())[3:] == [123, 45]
    for name in names[:3]:
        # An emulated switch takes so long that it matters where in it each tool reads the clock.
        close = pytest.approx(theirs[name], 0.1 if harness.IN_GUEST and "clock" in name else 0.01)
        assert counts(whole)[name] == close
        assert by(split, "comm")["counted"][name] == close


def test_units_that_start_later_and_processes_that_have_exited_have_groups(start, spawn, cgroup):
    _, said = ready(spawn, "")
    watch, other = counting.breakpoints(said, 2)
    daemon, scope, container = start(), {"cgroup": cgroup.path}, "0123456789abcdef" * 4
    with counted(daemon, ["page-faults", watch], by="unit, container", **scope) as units, \
            counted(daemon, ["page-faults", other], by="comm, pid", **scope) as tasks:
        for name, writes in ("web.service", 30), (f"docker-{container}.scope", 7):
            child = cgroup.child(name)
            harness.run(counting.argv(f"join={child.directory} name=parent writes={writes} "
                                      "fork name=brief faults=500 writes=100 end "
                                      "thread name=helper writes=1000 end"))
            child.remove()
    assert {unit: count[watch] for unit, count in by(units, "unit").items()} == {
        "web.service": 1130, f"docker-{container}.scope": 1107}
    assert by(units, "container")[container][watch] == 1107
    writers = sorted((group["key"]["comm"], counts(group)[other], group["key"]["pid"])
                     for group in tasks["groups"] if counts(group)[other])
    assert [writer[:2] for writer in writers] == [
        ("brief", 100), ("brief", 100), ("helper", 1000), ("helper", 1000),
        ("parent", 7), ("parent", 30)]
    assert len({writer[2] for writer in writers}) == 4
    assert 500 <= by(tasks, "comm")["brief"]["page-faults"] <= 500 + SLACK


def test_subscriptions_that_watch_the_same_events_each_get_theirs(start, spawn, cgroup):
    """Some kernels give all of their samples the id and the size of the newest one's."""
    process, said = ready(spawn, "writes=9 faults=40 naps=1 name=after say wait",
                          first=f"join={cgroup.directory}")
    watch, = counting.breakpoints(said, 1)
    daemon, scope = start(), {"cgroup": cgroup.path}
    with counted(daemon, watch, by="comm", **scope) as older, \
            counted(daemon, "cs", by="comm", **scope), \
            traced(daemon, "cs", stack="kernel", **scope), \
            traced(daemon, "faults", **scope) as first, traced(daemon, "faults", **scope) as second:
        counting.go_on(process)
    assert by(older, "comm") == {"counted": {watch: 9}}
    assert len(first) >= 40
    assert [event["fields"] for event in first] == [event["fields"] for event in second]


def test_by_cpu_needs_no_ring(start, spawn):
    first, last = harness.CPUS[0], harness.CPUS[-1]
    process, said = ready(spawn, f"writes=3 cpu={last} writes=40", first=f"cpu={first}")
    watch, = counting.breakpoints(said, 1)
    daemon = start()
    with counted(daemon, watch, pid=process.pid, by="cpu") as summary:
        assert [sub["buffer_bytes"] for sub in daemon.status()["subscriptions"].values()] == [0]
        run_to_end(process)
    assert by(summary, "cpu") == ({first: {watch: 3}, last: {watch: 40}} if first != last
                                  else {first: {watch: 43}})


def test_a_task_that_keeps_its_cpu_is_counted_in_each_interval(start, spawn, cgroup):
    daemon = start(f"[subscription a]\nevent = task-clock\ncgroup = {cgroup.path}\n"
                   "interval = 50ms\nby = comm")
    stream = daemon.stream()
    process, _ = ready(spawn, "spin=300 say spin=1000000",
                       first=f"join={cgroup.directory} name=busy")
    counting.go_on(process)
    with_counts = 0
    while with_counts < 4:
        summary = stream.next("summary")
        counting.assert_adds_up(summary)
        with_counts += summary["count"] > 0
        assert summary["seq"] < 1000
    daemon.request("pause", sub="a")
    totals = daemon.request("totals")["subscriptions"]["a"]
    assert by(totals, "comm")["busy"]["task-clock"] > 290e6


def test_switches_that_the_ring_lost_leave_their_counts_in_the_null_group(start, spawn, cgroup):
    process, said = ready(spawn, "naps=300 writes=77 naps=10 say wait writes=5",
                          first=f"join={cgroup.directory} cpu={harness.CPUS[0]}")
    watch, = counting.breakpoints(said, 1)
    daemon = start()
    with counted(daemon, watch, cgroup=cgroup.path, by="pid", buffer="4K") as summary:
        with daemon.frozen():
            counting.go_on(process)
        run_to_end(process)
    assert summary["count"] == 82
    assert next(group["count"] for group in summary["groups"] if not group["key"]) >= 77


def test_each_fault_is_an_event_with_its_address_stack_and_context(start, spawn, cgroup):
    process, _ = ready(spawn, "faults=50 say wait", first=f"join={cgroup.directory}")
    with traced(start(), "page-faults:u", pid=process.pid, stack="user",
                context="process, cgroup") as events:
        base = counting.go_on(process)["pages"]
    ours = [event for event in events
            if base <= int(event["fields"]["addr"], 16) < base + 50 * PAGE][-50:]
    assert [int(event["fields"]["addr"], 16) for event in ours] == list(
        range(base, base + 50 * PAGE, PAGE))
    assert len({event["fields"]["ip"] for event in ours}) == 1 and "weight" not in ours[0]
    assert ours[0]["event"] == "page-faults:u" and ours[0]["cgroup"]["path"] == cgroup.path
    assert ours[0]["process"]["exe"] == str(counting.COUNTED)
    assert ours[0]["stack"]["user"][0]["file"] == str(counting.COUNTED)


def test_samples_carry_their_period_as_weight(start, spawn):
    process, said = ready(spawn, "writes=1000 calls=3 faults=20000 spin=100",
                          first=f"cpu={harness.CPUS[0]}")
    daemon, code = start(), f"mem:{said['called']:#x}:x"
    watch, = counting.breakpoints(said, 1)
    with traced(daemon, watch, pid=process.pid, sample_every=100) as every, \
            traced(daemon, code, pid=process.pid) as calls, \
            traced(daemon, "page-faults", pid=process.pid, frequency=1000) as varying, \
            traced(daemon, "task-clock", pid=process.pid, frequency=200) as timed:
        run_to_end(process)
    # Linux 5.10 adds two samples at the start.
    assert 10 <= len(every) <= 12
    assert {(event["weight"], int(event["fields"]["addr"], 16)) for event in every} == {
        (100, said["watched"])}
    assert [int(event["fields"]["ip"], 16) for event in calls] == [said["called"]] * 3
    assert max(event.get("weight", 0) for event in varying) > 1
    assert {event["weight"] for event in timed if event["type"] == "event"} == {5000000}
    assert list(timed[0]["fields"]) == ["ip"]


@on_x86
def test_all_slots_can_be_used_and_reloaded_and_one_more_is_refused(start, spawn):
    process, said = ready(spawn, "writes=2 say wait writes=3")

    def config(count, keys=""):
        return (f"[subscription a]\nevent = {', '.join(counting.breakpoints(said, count))}\n"
                f"pid = {process.pid}\n{keys}\n")

    daemon = start(config(4))
    stream = daemon.stream()
    daemon.reload(config(4, "stack = user"))
    assert stream.next("gap")["reason"] == "reattached"
    counting.go_on(process)
    assert all("stack" in event for event in stream.events(8))

    with pytest.raises(harness.RequestError, match="event: cannot open mem:0x.* no slot is free"):
        daemon.reload(config(5))
    assert stream.next("gap")["reason"] == "reattached"
    daemon.reload(config(4, "stack = user") + f"[subscription b]\nevent = mem:{said['called']:#x}:x"
                  f"\npid = {process.pid}\noptional = yes")
    assert [daemon.status(name)["state"] for name in "ab"] == ["active", "waiting"]
    run_to_end(process)
    assert len(stream.events(12)) == 12 and daemon.status()["failed_reloads"] == 1


def test_a_hybrid_machine_counts_on_each_type_of_core_with_scale_and_unit(start, spawn, scratch):
    """Both made-up PMUs are the kernel's software PMU, whose event 2 is page-faults."""
    first, last = harness.CPUS[0], harness.CPUS[-1]
    if first == last:
        pytest.skip(harness.NOT_APPLICABLE + "there is one CPU")
    files = {"type": 1, "format/event": "config:0-7", "events/pages": "event=0x2",
             "events/pages.scale": "4e-3", "events/pages.unit": "MB"}
    daemon = start(prefix=counting.fake_pmus(scratch / "pmus", {
        "cpu_core": {**files, "cpus": first}, "cpu_atom": {**files, "cpus": last}}))
    process, _ = ready(spawn, f"faults=1000 cpu={last} faults=3000", first=f"cpu={first}")
    with counted(daemon, "cpu/pages/, cpu_atom/event=2,config1=0/u", pid=process.pid) as summary, \
            traced(daemon, "cpu_core/pages/", pid=process.pid, sample_every=100) as samples:
        run_to_end(process)
    assert counts(summary) == pytest.approx(
        {"cpu/pages/": 4000, "cpu_atom/event=2,config1=0/u": 3000}, abs=SLACK)
    assert {"scale": 0.004, "unit": "MB"}.items() <= summary["counters"]["cpu/pages/"].items()
    for record in summary, samples[0]:
        jsonschema.validate(record, SCHEMA)
    assert {sample["cpu"] for sample in samples} == {first}
    assert daemon.ctl("list", "--text", "cpu_atom/").stdout == "cpu_atom/pages/\n"
    assert daemon.request("list", pattern="*/pages/")["events"] == [
        "cpu_atom/pages/", "cpu_core/pages/"]
    assert "Each count is 0.004 MB" in daemon.ctl("describe", "--text", "cpu/pages/").stdout
    assert " MB  cpu/pages/" in as_text(summary)


def test_counters_are_listed_described_and_checked(start, check):
    daemon = start()
    listed = daemon.request("list")["events"]
    assert {"page-faults", "task-clock", "sched:sched_switch"} <= set(listed)
    assert daemon.request("list", pattern="m*-faults")["events"] == ["minor-faults", "major-faults"]
    assert [field["name"] for field in daemon.request("describe", event="faults")["fields"]] == [
        "ip", "addr"]
    for keys, message in [
            ("event = page-fault", "did you mean 'page-faults'"),
            ("event = " + "long" * 4000, ":2: event: "),
            ("event = cycles", "count it with interval"),
            ("event = faults:p", "write :u"),
            ("event = faults\nfilter = addr > 5", ":3: filter: the kernel has no filter"),
            ("event = faults, sched_switch\ninterval = 1s", "'sched_switch' is no counter"),
            ("event = faults\ninterval = 1s\nby = addr", ":4: by: .*take samples"),
            ("event = faults\ninterval = 1s\nsum = addr", ":4: sum: needs single hits"),
            ("event = task-clock\nsample_every = 10", "in nanoseconds"),
            ("event = nothing/here/\ninterval = 1s", "no PMU 'nothing'"),
            ("event = mem:0x1001/8:w", "no multiple of the length")]:
        with pytest.raises(harness.RequestError, match=message):
            daemon.reload(f"[subscription a]\n{keys}")
    assert check("[subscription a]\nevent = faults\ninterval = 1s\nby = unit").returncode == 0


def test_a_machine_without_a_pmu_says_so_and_optional_goes_on(start, spawn):
    daemon = start()
    if daemon.request("list", pattern="cycles*")["events"]:
        pytest.skip(harness.NOT_APPLICABLE + "this machine has a PMU")
    process, _ = ready(spawn, "faults=10")
    with pytest.raises(harness.RequestError, match="this machine has no PMU"):
        daemon.request("trace", event="cycles", interval="1s", pid=process.pid)
    with counted(daemon, "cycles, faults, r01c2", pid=process.pid, optional=True) as summary:
        run_to_end(process)
    assert list(summary["counters"]) == ["faults"]
    assert "going without cycles" in daemon.log


def test_metrics_and_top_show_counters_and_a_reload_keeps_their_totals(start, spawn, cgroup):
    unit = cgroup.child("web.service")
    _, said = ready(spawn, "")
    watch, = counting.breakpoints(said, 1)
    config = (f"[subscription a]\nevent = {watch}, task-clock\ncgroup = {cgroup.path}\n"
              "by = unit\ninterval = ")
    daemon = start(config + "1h")
    for interval in "2h", "20ms":
        harness.run(counting.argv(f"join={unit.directory} writes=21"))
        daemon.reload(config + interval)
    metrics = daemon.ctl("metrics").stdout
    assert f'_counter_total{{sub="a",unit="web.service",counter="{watch}"}} 42\n' in metrics
    assert '_counter_running_seconds_total{sub="a",counter="task-clock"} 0.' in metrics
    spawn(counting.argv(f"join={unit.directory} naps=1000000"))
    harness.wait_for(lambda: "unit=web.service" in (top := daemon.ctl(
        "top", "--text", "--count=1").stdout) and "task-clock/s" in top)


def test_a_table_has_a_column_for_each_of_many_counters():
    counters = {f"c{n}": {"count": n, "enabled_ns": 9, "running_ns": 9} for n in range(20)}
    text = as_text({"type": "summary", "sub": "a", "seq": 0, "counters": counters,
                    "groups": [{"key": {"unit": "a"}, "counters": counters}]})
    assert [line.split() for line in text.splitlines()[-2:]] == [
        ["GROUP", *counters], ["unit=a", *map(str, range(20))]]


def test_the_client_scales_shared_counters_and_works_out_ratios():
    def counters(cycles, instructions, misses, running):
        return {name: {"count": count, "enabled_ns": 1000, "running_ns": ran}
                for name, count, ran in [("cycles:u", cycles, running),
                                         ("instructions:u", instructions, 1000),
                                         ("LLC-loads", 400, 1000),
                                         ("LLC-load-misses", misses, 1000)]}

    summary = {"type": "summary", "sub": "a", "seq": 0, "interval_ns": 10 ** 9, "count": 300,
               "counters": counters(300, 900, 50, 500), "groups": [
                   {"key": {"unit": "a"}, "count": 300, "counters": counters(300, 800, 10, 750)},
                   {"key": {"unit": "b"}, "count": 0, "counters": counters(0, 100, 40, 0)}]}
    assert [" ".join(line.split()) for line in as_text(summary).split("\n")[1:-1]] == [
        "~600 cycles:u (600/s) estimated from 50% of the time",
        "900 instructions:u (900/s) IPC ~1.50",
        "400 LLC-loads (400/s)",
        "50 LLC-load-misses (50/s) miss rate 12.50%",
        "GROUP cycles:u instructions:u IPC LLC-loads LLC-load-misses MISS RATE",
        "unit=a ~400 800 ~2.00 400 10 2.50%",
        "unit=b ? 100 - 400 40 10.00%"]
