"""`keep`, `and` and `having` in the daemon, and --keep in the client."""

import collections
import json
import os
import socket

import calls
import harness
import pytest
import subscriptions


def ctl(*args, **options):
    return harness.run([harness.TRACEPOINTCTL, *args], **options)


def kept_by_client(records, keep):
    lines = "".join(json.dumps(record) + "\n" for record in records)
    return harness.parse_lines(ctl("show", "--keep", keep, "-", input=lines).stdout)


def check_both_sides(start, lines, work, expected, summarise, context="context = process"):
    """Each filter must choose the same in the daemon, which needs no `context`, and the client."""
    kept = {f"k{i}": f"{lines}\nbuffer = 32K\nkeep = {keep}" for i, keep in enumerate(expected)}
    daemon = start(subscriptions.config({**kept, "all": f"{lines}\n{context}"}))
    stream = daemon.stream()
    work()
    daemon.request("mark", text="end")
    events = collections.defaultdict(list)
    for record in stream.until("mark")[:-1]:
        events[record["sub"]].append(record)
    status = daemon.status()["subscriptions"]
    for name, (keep, wanted) in zip(kept, expected.items()):
        assert summarise(events[name]) == wanted, f"in the daemon: {keep}"
        assert summarise(kept_by_client(events["all"], keep)) == wanted, f"in the client: {keep}"
        assert status[name]["discarded"] == len(events["all"]) - len(wanted), keep
        assert status[name]["next_seq"] == len(wanted), keep
        assert not any({"process", "cgroup"} & set(event) for event in events[name])
    return daemon


def test_keep_chooses_by_fields_and_context(start, lseeks, cgroup, actor):
    web, database = cgroup.child("web.service"), cgroup.child("db.service")

    def work():
        for steps, place in (("call=1 name=worker uid=1000 call=2 say wait", web),
                             ("gid=7 uid=33 call=3 call=4096 say wait", database),
                             ("call=5 say wait", cgroup)):
            actor.ready(steps, cgroup=place)

    daemon = check_both_sides(start, f"{lseeks}\ncgroup = {cgroup.path}", work, {
        "offset in (1, 3)": [1, 3],
        "offset >= 4K": [4096],
        'process.uid != 0 and cgroup.unit ~ "web*"': [2],
        "uid > 0 and not offset & 1": [2, 4096],
        "gid == 7 or comm == 'worker'": [2, 3, 4096],
        "unit == null": [5],
        'unit != "web.service"': [3, 4096],
        'unit !~ "web*"': [3, 4096, 5],
        f"ancestors.pid == {os.getpid()} and ancestors.comm != none and user == root": [1, 5],
        'cmdline ~ "* gid=7 uid=33 *"': [3, 4096],
        f'exe ~ "*/actor" and ppid == {os.getpid()} and PID != 1 and fd == -1': [1, 2, 3, 4096, 5],
        'cgroup.path ~ "*/db.*" and event == "syscalls:sys_enter_lseek"': [3, 4096],
    }, harness.numbers, "context = process, cmdline, cgroup, ancestors")
    assert "k0: 3 discarded by 'keep'" in daemon.ctl("--text", "status").stdout
    assert 'tracepointd_discarded_total{sub="k0"} 3' in daemon.ctl("metrics").stdout


def test_keep_on_a_pair_tests_its_end_its_start_and_its_duration(start, thread, cleanup):
    fd = os.open("/dev/null", os.O_RDONLY)
    cleanup.callback(os.close, fd)

    def work():
        for args in ((-1, 1, 0), (fd, 2, 0), (fd, 3, 99)):
            thread.run(calls.syscall, "lseek", *args)

    lines = (f"event = sys_enter_lseek\nfilter = {thread.filter}\nuntil = return\n"
             f"pid = {os.getpid()}")
    check_both_sides(start, lines, work, {
        "ret < 0": [1, 3],
        "ret == EBADF": [1],
        "end.ret != -EBADF and end.fields.ret != 0": [3],
        "fields.offset >= 2 and ret not in (EINVAL, EPERM)": [2],
        f"duration_ns < 1h and process.uid == 0 and tid == {thread.tid}": [1, 2, 3],
        "duration_ns > 1h": [],
    }, harness.numbers)


def test_keep_knows_ipv6_networks_and_the_names_of_values(start, thread, cleanup):
    try:
        server = cleanup.enter_context(socket.create_server(("::1", 0), family=socket.AF_INET6))
    except OSError:
        pytest.skip(harness.NOT_APPLICABLE + "this host has no IPv6 loopback")
    other = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))

    def work():
        for each in server, other:
            thread.run(socket.create_connection, each.getsockname()[:2]).close()

    lines = f"event = inet_sock_set_state\nfilter = {thread.filter} and newstate == TCP_SYN_SENT"
    six, four = [server.getsockname()[1]], [other.getsockname()[1]]
    check_both_sides(start, lines, work, {
        "daddr_v6 == ::1": six,
        "daddr_v6 != 2001:db8::/32": six + four,
        "daddr_v6 in (::/127, fe80::/10)": six,
        "daddr_v6 == ::2/127": [],
        "daddr_v6 == 127.0.0.0/8": four,
        "daddr == ::1/128": six,
        "daddr == 127.0.0.0/8": four,
        "daddr != 127.0.0.0/8": six,
        "oldstate == TCP_CLOSE and newstate != TCP_CLOSE": six + four,
    }, lambda events: [event["fields"]["dport"] for event in events])


def test_keep_tests_flags_the_subject_and_a_field_that_only_some_events_have(start, thread, spawn):
    victim = spawn(["sleep", "100"])

    def work():
        for flags in os.O_RDONLY, os.O_WRONLY | os.O_CREAT:
            os.close(thread.run(os.open, "/dev/null", flags))
        thread.run(os.kill, victim.pid, 0)

    def names(events):
        return [event.get("text", {}).get("flags", "kill").split("|")[0] for event in events]

    lines = f"event = sys_enter_openat, sys_enter_kill\nfilter = {thread.filter}\nsubject = pid"
    check_both_sides(start, lines, work, {
        "flags & (O_CREAT | O_TRUNC)": ["O_WRONLY"],
        "flags == O_CLOEXEC|O_WRONLY|O_CREAT": ["O_WRONLY"],
        "not flags & O_CREAT": ["O_RDONLY", "kill"],
        "flags == null": ["kill"],
        f"subject.comm == 'sleep' and subject.pid == {victim.pid} and pid == {victim.pid}":
            ["kill"],
    }, names, "")


def test_by_takes_the_user_and_the_program_and_counts_only_what_is_kept(watch, actor):
    daemon = watch("interval = 1h\nby = uid, exe\nkeep = offset != 2")
    stream = daemon.stream()
    actor.ready("call=1 call=2 uid=1000 call=3 call=4 say wait")
    daemon.stop()
    exe = actor.argv("")[0]
    assert [(group["key"], group["count"]) for group in stream.next("summary")["groups"]] == [
        ({"uid": 1000, "exe": exe}, 2), ({"uid": 0, "exe": exe}, 1)]


@pytest.mark.host_only
def test_keep_cannot_find_what_redact_hides(watch, actor):
    stream = watch('context = cmdline\nredact = hunter.\nkeep = cmdline !~ "*hunter2*"').stream()
    actor.ready("hunter2 call=1 say wait")
    assert "***" in stream.events(1)[0]["process"]["cmdline"]


@pytest.mark.host_only
def test_a_mistake_in_keep_or_having_names_its_remedy(check):
    mistakes = {
        "filter = uid == 0": "filter: column 1: syscalls:sys_enter_lseek has no field 'uid'; the "
                             "kernel cannot filter on that, but `keep` tests it",
        "filter = process.uid == 0": "'keep = process.uid != 0'",
        "filter = cgroup.unit == 'a'": "'keep = cgroup.unit ~",
        "keep = fd == 1 and proces.uid == 0": "keep: column 13: syscalls:sys_enter_lseek has no "
                                              "field 'proces.uid'",
        "keep = ofset == 1": "did you mean 'offset'?",
        "keep = uid == root": "expected a number for 'uid'",
        "keep = exe == /bin/sh": "takes a value in quotes",
        "keep = user == www-data": "column 9: this string needs quotes",
        "keep = exe > 'a'": "'exe' is a string",
        "keep = subject.uid == 0": "needs subject",
        "keep = end.ret == 0": "only pairs have an end",
        "keep = duration_ns > 1s": "only pairs have duration_ns",
        "keep = uid < null": "null takes == or !=",
        "until = return\nkeep = offset > 0": "for the start's, write fields.offset",
        "until = sys_exit_lseek\nmatch = uid": "uid cannot tell which end",
        "having = count > 1": "having: needs interval",
        "interval = 1s\nhaving = p99 > 1": "p99 needs the key histogram",
        "interval = 1s\nhaving = fd > 1": "use keep",
    }
    done = check("".join(f"[subscription a{i}]\nevent = sys_enter_lseek\n{lines}\n"
                         for i, lines in enumerate(mistakes)))
    assert done.returncode != 0
    assert [cause for cause in mistakes.values() if cause not in done.stderr] == []


@pytest.mark.parametrize("narrowing, wanted", [
    ("offset == 1 or offset >= 3", [1, 3]), ("uid != 0 and offset > 0 or offset == 0", [0, 3]),
], ids=["in the kernel", "in the daemon"])
def test_and_narrows_a_recipe_that_keeps_its_filter_and_its_keep(
        start, scratch, magic, actor, narrowing, wanted):
    recipe = scratch / "mine.conf"
    recipe.write_text(f"[subscription a]\nevent = sys_enter_lseek\nfilter = whence == {magic} "
                      "and offset != 2\nkeep = offset != 4")
    steps = "call=0 call=1 uid=1000 call=2 call=3 call=4 say wait"
    daemon = start()
    trace = daemon.spawn_ctl("trace", "--recipe", recipe, "--and", narrowing,
                             "--cgroup", actor.cgroup.path)
    trace.output.next("hello")
    actor.ready(steps)
    assert harness.numbers(trace.output.events(2)) == wanted
    # Only what the kernel lets through can be discarded.
    discarded = 2 if "uid" in narrowing else 1
    harness.wait_for(lambda: daemon.status("trace.1")["discarded"] == discarded)
    trace.terminate()
    assert trace.output.rest() == []


@pytest.mark.host_only
def test_and_cannot_widen_a_recipe(start, lseeks):
    with pytest.raises(harness.RequestError, match="and: column 8: this '.' closes nothing"):
        start().request("trace", config=f"[subscription a]\n{lseeks}",
                        **{"and": "fd == 1) or (fd != 1"})


@pytest.mark.host_only
def test_having_publishes_only_the_groups_that_pass_and_totals_have_all(start, lseeks, workload):
    tests = {"count": "count > 2", "sum": "sum >= 100 or count == 2", "p50": "p50 < 5 and max > 1",
             "none": "count > 3 or p99 > 1K or min > 100"}
    keys = f"{lseeks}\ninterval = 1h\nby = pid\nsum = offset\nhistogram = offset"
    daemon = start("".join(f"[subscription {name}]\n{keys}\nhaving = {having}\n"
                           for name, having in tests.items()))
    stream = daemon.stream()
    three, two, one = workload.run(3), workload.run(2, start=10), workload.run(1, start=100)
    for name in tests:
        daemon.request("pause", sub=name)
    assert len(daemon.request("totals")["subscriptions"]["none"]["groups"]) == 3
    assert daemon.status("none")["next_seq"] == 0
    daemon.stop()
    assert {record["sub"]: (record["count"], [group["key"]["pid"] for group in record["groups"]])
            for record in stream.rest() if record["type"] == "summary"} == {
        "count": (6, [three]), "sum": (6, [two, one]), "p50": (6, [three])}


@pytest.mark.host_only
def test_having_without_by_tests_the_whole_interval_even_if_it_is_empty(start, lseeks, workload):
    daemon = start(f"[subscription busy]\n{lseeks}\ninterval = 20ms\nhaving = count > 0\n"
                   f"[subscription idle]\n{lseeks}\ninterval = 20ms\nsum = fd\nhaving = count == 0")
    stream = daemon.stream()
    assert [stream.record()["sub"] for _ in range(3)] == ["idle"] * 3
    workload.run(1)
    assert {"seq": 0, "count": 1}.items() <= stream.next("summary", sub="busy").items()


def test_a_loss_is_told_even_if_having_holds_back_its_summary(start, lseeks, workload):
    daemon = start(f"[subscription a]\n{lseeks}\ninterval = 1h\nby = fd\nbuffer = 4K\n"
                   "having = count > 5000")
    stream = daemon.stream()
    with daemon.frozen():
        workload.run(10000)
    daemon.stop()
    assert [(each["type"], each["reason"]) for each in stream.rest()] == [
        ("gap", "uncounted"), ("bye", "shutdown")]


@pytest.mark.host_only
def test_tail_keeps_every_loss_and_gap_and_counts_what_passes(start, lseeks, workload):
    daemon = start(f"[subscription a]\n{lseeks}\nbuffer = 4K")
    with daemon.frozen():
        workload.run(1000)
    harness.wait_for(lambda: daemon.status("a")["next_seq"] == 1000)
    daemon.request("pause", sub="a")
    daemon.request("resume", sub="a")
    workload.run(3, start=2000)
    records = harness.parse_lines(daemon.ctl("tail", "--since", "1h", "--count", "2", "--keep",
                                             "offset in (7, 2001)").stdout)
    assert [each["type"] for each in records] == ["hello", "event", "lost", "gap", "event"]
    assert harness.numbers(records) == [7, 2001]


RECORD = {"type": "event", "sub": "a", "seq": 0, "event": "a:b", "pid": 7, "tid": 7, "cpu": 0,
          "mono_ns": 1, "comm": 'a"\u00e9',
          "fields": {"pid": 9, "ret": 2, "big": 2**64 - 1, "ptr": "0xff00", "name": "0x7f00",
                     "peer": "[2001:db8::1]:443", "args": [3, 4], "dev": 8 << 20 | 1, "ok": True,
                     "none": None},
          "text": {"name": "/etc/passwd", "dev": "8:1"},
          "process": {"ancestors": [{"comm": "sh"}, {"comm": "sshd"}], "exit": {"code": 2}},
          "cgroup": {"path": "/etc/x"}, "stack": {"kernel": ["vfs_read+0x1", "ksys_read+0x2"]}}


@pytest.mark.host_only
def test_the_client_reads_every_kind_of_value():
    passing = ["pid == 9 and PID == 7 and fields.pid == 9", "comm == 'a\"\u00e9'", "sub == a",
               "ret != ENOENT and exit.code == ENOENT", "big > 0x7fffffffffffffff and big == -1",
               "ptr == 0xff00 and ptr > 1", 'name ~ "/etc/*" and name == "/etc/passwd"',
               "peer == 2001:db8::/32", "args == 4 and fields.args.0 == 3", "dev == 8:1",
               "ok == true and irq == false", "none == null and absent == null",
               "ancestors.comm == sshd and process.ancestors.0.comm == sh",
               'stack.kernel ~ "ksys_*"']
    failing = ["big < 0", "peer == 2001:db9::/32", "args != 4", "none != 1", "absent != 1",
               "ancestors.comm != sshd", 'path ~ "/etc/*"', "ret == ENOENT", "fields.args.1 == 3"]
    assert [keep for keep in passing if not kept_by_client([RECORD], keep)] == []
    assert [keep for keep in failing if kept_by_client([RECORD], keep)] == []


@pytest.mark.host_only
def test_the_client_knows_a_key_of_a_summary_by_its_short_name_and_its_text():
    groups = [{"key": {"end.ret": -2}, "text": {"end.ret": "ENOENT"}}, {"key": {"end.ret": 2}}]
    summary = {"type": "summary", "sub": "s", "seq": 0, "groups": groups}
    assert kept_by_client([summary], "ret == ENOENT") == [{**summary, "groups": groups[:1]}]
    assert kept_by_client([summary], "ret == EPERM") == []
    lossy = {**summary, "lost": 3}
    assert kept_by_client([lossy], "ret == EPERM") == [{**lossy, "groups": []}]


@pytest.mark.host_only
def test_history_finds_a_pid_in_a_summary_and_a_capture_with_its_window(start, lseeks, workload,
                                                                        scratch):
    def stored(*args):
        done = daemon.ctl("history", "--dir", scratch / "history", *args, status=None)
        return [each for each in harness.parse_lines(done.stdout) if each["type"] != "hello"]

    daemon = start(f"[subscription alert]\n{lseeks}\ninterval = 20ms\nby = pid\n"
                   f"having = count > 0\n[subscription a]\n{lseeks}\ntrigger = alert")
    daemon.spawn_ctl("forward", f"history:{scratch}/history")
    harness.wait_for(lambda: daemon.status("a")["readers"])
    pid = workload.run(1)
    harness.wait_for(lambda: len(stored()) == 3)
    assert [each["type"] for each in stored("--keep", f"pid == {pid}")] == [
        "summary", "capture", "event"]


@pytest.mark.host_only
def test_the_client_explains_a_mistake_and_a_name_that_no_record_had():
    line = json.dumps(RECORD) + "\n"
    assert "no record had 'pdi'" in ctl("show", "--keep", "pdi == 1", "-", input=line).stderr
    assert ctl("show", "--keep", "pid == 1", "-", input=line).stderr == ""
    for keep, cause in (("pid = 1", "column 5: write =="), ("exe == /bin/sh", "takes quotes"),
                        ("daddr == 10.0.0.0/33", "no number, name or address"),
                        ("pid > x", "expected a number"), ("", "the filter ends")):
        assert cause in ctl("show", "--keep", keep, "-", status=2).stderr


@pytest.mark.host_only
def test_export_takes_keep():
    lines = "".join(json.dumps({**RECORD, "seq": seq, "comm": comm}) + "\n"
                    for seq, comm in enumerate("xyx"))
    output = ctl("export", "--format", "folded", "--keep", "comm == x", "-", input=lines).stdout
    assert [(line[0], line[-1]) for line in output.splitlines()] == [("x", "2")]
