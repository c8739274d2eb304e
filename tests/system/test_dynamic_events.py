"""The life of a probe: defined, shared, paired, followed and removed. Uprobes stand for all."""

import os
import shutil
from pathlib import Path

import dynamic_events
import harness
import pytest
from dynamic_events import await_none, of_pid

CALLEE = harness.program("tests/system/callee")


class Callee:
    """A copy of callee.c that only this test runs."""

    def __init__(self, scratch, spawn):
        self.path, self.spawn = scratch / "callee", spawn
        self.install()
        self.restart()

    def install(self):
        shutil.copy(CALLEE, f"{self.path}.new")
        os.rename(f"{self.path}.new", self.path)

    def restart(self):
        self.process = self.spawn([self.path], bufsize=0)
        self.call("tick 0")

    def begin(self, line):
        self.process.stdin.write(f"{line}\n".encode())

    def call(self, line):
        self.begin(line)
        self.process.output.next("done")

    def config(self, function="tick", keys="", fetch="(long)arg0 as n", name="a"):
        return (f"[subscription {name}]\nevent = uprobe:{self.path}:{function}\n"
                f"fetch = {fetch}\n{keys}\n")


@pytest.fixture
def callee(root, scratch, spawn):
    return Callee(scratch, spawn)


def group_of(pid):
    return rf"tracepointd_{pid}_\w+"


def children(pid):
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children")
            for child in path.read_text().split()]


def values(events):
    return [event["fields"]["n"] for event in events]


@pytest.mark.host_only
def test_equal_probes_share_one_event_and_none_outlives_its_use(start, callee):
    daemon = start(callee.config() + callee.config(name="b", keys="filter = n > 0"))
    pid, first = daemon.pid, of_pid(daemon.pid)
    assert len(first) == 1
    with pytest.raises(harness.RequestError, match="no_such_field"):
        daemon.reload(callee.config("nest") + callee.config("leave", "filter = no_such_field > 0",
                                                            name="c"))
    with daemon.api() as client:
        client.request("trace", event=f"uprobe:{callee.path}:nest", until="return")
        assert len(of_pid(pid)) >= 3
    harness.wait_for(lambda: of_pid(pid) == first, "the unused probes to go")
    daemon.reload("")
    await_none(group_of(pid))
    harness.wait_for(lambda: not children(pid), "the cleaner to end")
    daemon.reload(callee.config())
    daemon.stop()
    assert not of_pid(pid)


@pytest.mark.host_only
def test_check_leaves_nothing_and_describe_defines_nothing(start, spawn, scratch, callee):
    harness.write_config(scratch / "c.conf", callee.config(keys="until = return"))
    check = spawn([harness.TRACEPOINTD, "--check", "--config", scratch / "c.conf"])
    check.finish()
    assert not of_pid(check.pid)
    daemon = start(args=["--log-level", "debug"])
    schema = daemon.request("describe", event=f"uprobe:{callee.path}:tick",
                            fetch="(int)arg0 as n, str(arg1) as s", filter="n > 1")
    assert [(field["name"], field["type"]) for field in schema["fields"]] == [
        ("n", "integer"), ("s", "string")]
    assert "tracepointd_" not in daemon.log and not of_pid(daemon.pid)


@pytest.mark.host_only
def test_probes_of_a_killed_daemon_go_with_no_restart(start, callee):
    daemon = start(callee.config())
    pid = daemon.pid
    assert of_pid(pid)
    daemon.kill()
    await_none(group_of(pid))


@pytest.mark.host_only
def test_only_dead_daemons_probes_are_removed_in_any_pid_namespace(start, callee, magic, cleanup):
    foreign = f"tracepointd_tool{magic}"
    dynamic_events.in_tracefs(f"echo 'p:{foreign}/x {callee.path}:0' >> uprobe_events")
    cleanup.callback(dynamic_events.in_tracefs, f"echo '-:{foreign}/x' >> uprobe_events")
    # A waiting subscription's probe is not open, so the kernel itself would not protect it.
    waiting = callee.config(keys=f"pid = {4194304 - 1}\noptional = yes")
    inside = start(waiting, args=["--log-level", "debug"],
                   prefix=["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"])
    group = inside.wait_log(r"tracepointd_1_\w+")[0]
    start(callee.config()).stop()
    harness.run([harness.TRACEPOINTD, "--remove-probes"])
    assert dynamic_events.events(group)

    inside.kill()  # The cleaner dies with the namespace.
    harness.wait_for(lambda: harness.run([harness.TRACEPOINTD, "--remove-probes"])
                     and not dynamic_events.events(group), "the dead daemon's probe to go")
    assert dynamic_events.events(foreign) == {f"{foreign}/x"}


@pytest.mark.host_only
def test_own_probes_are_no_tracepoints_and_readers_cannot_look_into_programs(start, callee):
    daemon = start("[daemon]\nsocket_group = nogroup\n" + callee.config(keys="readers = root"))
    name = of_pid(daemon.pid).pop().replace("/", ":")
    with harness.as_user():
        reader = daemon.api()
    assert reader.request("list", pattern="tracepointd*:*")["events"] == []
    for wanted in name, name[:-1], name.split(":")[1]:
        with pytest.raises(harness.RequestError, match="no_such_event") as refusal:
            reader.request("describe", event=wanted)
        assert "did you mean 'tracepointd" not in refusal.value.message
    for method, key in ("list", "pattern"), ("describe", "event"), ("trace", "event"):
        with pytest.raises(harness.RequestError, match="permission_denied"):
            reader.request(method, **{key: f"uprobe:{callee.path}:tick"})


def test_reloads_are_seamless_unless_fetch_changes(start, callee):
    count = 3000 if harness.IN_GUEST else 100000
    keys = "buffer = 16M\nbacklog = 64M\nfilter = n > "
    daemon = start(callee.config(keys=keys + "-1"))
    stream = daemon.stream()
    callee.begin(f"tick {count}")
    for bound in -1, -2, -3:
        daemon.reload(callee.config(keys=f"{keys}{bound}"))
    records = stream.account("a", count)
    assert values(r for r in records if r["type"] == "event") == list(range(count))
    assert "gap" not in {record["type"] for record in records}

    callee.process.output.next("done")
    daemon.reload(callee.config(fetch="(int)arg0 as n  # narrower"))
    assert stream.next("gap")["reason"] == "reattached"
    callee.call("tick 2")
    assert values(stream.events(2)) == [count, count + 1]


def test_each_call_is_paired_with_its_own_return(start, callee):
    daemon = start(callee.config("nest", "until = return", name="all")
                   + callee.config("nest", "until = return\nfilter = n == 3", name="outer")
                   + callee.config("nest", "until = return\nfilter = n == 1\n"
                                   "until_filter = ret != 101", name="none"))
    stream = daemon.stream()
    callee.call("nest 3")
    callee.call("nest 2")  # Its inner call with n == 0 lies where n == 1 did before.
    pairs = stream.events(8)
    assert [(p["fields"]["n"], p["end"]["fields"]["ret"]) for p in pairs if p["sub"] == "all"] == [
        (n, 100 + n) for n in (0, 1, 2, 3, 0, 1, 2)]
    assert [p["end"]["fields"]["ret"] for p in pairs if p["sub"] == "outer"] == [103]
    assert all(p["duration_ns"] >= (p["fields"]["n"] + 1) * 10**7 for p in pairs)
    assert pairs[0]["end"]["event"] == f"uretprobe:{callee.path}:nest"
    assert daemon.status("none")["published"] == 0


@pytest.mark.host_only
def test_pairs_stay_right_after_losses(start, callee):
    daemon = start(callee.config(keys="until = return\nbuffer = 4K"))
    stream = daemon.stream()
    with daemon.frozen():
        callee.call("tick 1000")
    records = stream.until("lost")
    before = daemon.status("a")["published"]
    # The ring may still be full when its loss is reported.
    harness.wait_for(lambda: callee.call("tick 1") or daemon.status("a")["published"] > before,
                     "a pair after the loss")
    records += stream.until("event")
    assert records[-1]["fields"]["n"] >= 1000
    assert all(r["end"]["fields"]["ret"] == -r["fields"]["n"] for r in records if "end" in r)


def test_a_system_call_is_paired_with_its_return(start, workload, magic):
    stream = start("[subscription a]\nevent = tracepoint:syscalls:sys_enter_lseek\n"
                   f"filter = whence == {magic}\nuntil = return\nbuffer = 8M").stream()
    workload.run(3)
    assert [(p["fields"]["offset"], p["end"]["event"], p["end"]["text"]["ret"])
            for p in stream.events(3)] == [(n, "syscalls:sys_exit_lseek", "EBADF")
                                           for n in range(3)]


@pytest.mark.parametrize("keys, message", [
    ("event = sched:sched_switch\nuntil = return", "sched:sched_switch has no return"),
    ("event = sys_enter_read\nuntil = return\nmatch = tid", "match: cannot go with"),
    ("event = sys_enter_read\nuntil = return, sys_exit_read", "return cannot go with other ends"),
])
@pytest.mark.host_only
def test_return_is_refused_where_it_means_nothing(check, keys, message):
    done = check(f"[subscription a]\n{keys}")
    assert done.returncode == 2 and message in done.stderr


@pytest.mark.host_only
def test_trace_takes_fetches_and_counts_starts_without_an_end(start, callee):
    done = start().ctl("trace", "uprobe:./callee:nest", "uprobe:./callee:leave", "--until=return",
                       "--fetch", "(long)arg0 as n, (int)arg0 as m", "--fetch", "(u8)arg0 as k",
                       "--", callee.path, input="nest 0\nleave 0\n", cwd=callee.path.parent)
    assert [r["fields"] for r in harness.parse_lines(done.stdout) if r["type"] == "event"] == [
        {"n": 0, "m": 0, "k": 0}]
    assert "1 start found no end" in done.stderr


@pytest.mark.host_only
def test_an_optional_probe_attaches_when_its_file_comes_and_follows_it(start, callee):
    callee.path.unlink()
    daemon = start(callee.config(keys="optional = yes"))
    stream = daemon.stream()
    assert daemon.status("a")["state"] == "waiting"
    for _ in range(2):
        callee.install()
        assert stream.next("gap")["reason"] == "reattached"
        callee.restart()
        callee.call("tick 2")
        assert values(stream.events(2)) == [0, 1]
    harness.wait_for(lambda: len(of_pid(daemon.pid)) == 1, "the old file's probe to go")
