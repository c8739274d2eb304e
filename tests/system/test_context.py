"""context, subject and redact. A frozen daemon finds every process gone, or changed, in /proc."""

import json
import os
import shutil
import signal
import time
from pathlib import Path
from unittest.mock import ANY

import harness
import pytest
from actors import ACTOR, CONTAINER

EVERYTHING = "context = process, cmdline, cgroup"
OWN_COMM = Path("/proc/self/comm").read_text()[:-1]
TRUE = os.path.realpath("/bin/true")
# Kprobes then give the ids and the arguments that /proc would have shown too late.
HAS_PROBES = all(map(os.path.exists, ["/sys/bus/event_source/devices/kprobe", "/sys/kernel/btf"]))
OF_ROOT = {"user": "root", "id": ANY, "parent_id": ANY}
NO_NAMES = dict.fromkeys(["container_name", "image", "pod_name", "namespace"])
# Without a random gap before its strings, the copy of a stack always reaches them.
NO_GAP = ["exec", shutil.which("setarch"), "--addr-no-randomize"]
# The pointers to these alone fill the copy of a stack, so arguments must come from /proc.
CROWDED = {f"V{number}": "" for number in range(2500)}


def ids(event):
    return tuple(event["process"][name] for name in ("uid", "gid", "euid"))


def proceed(process):
    """Lets an actor go on from `wait`."""
    process.stdin.write(b".")


@pytest.mark.parametrize("is_older", [False, True], ids=["new", "older than the daemon"])
def test_an_event_names_its_process_and_cgroup(watch, actor, cgroup, is_older):
    inner = cgroup.child(f"web.service/kubepods-pod12_ab.slice/crio-{CONTAINER}.scope")
    steps = ["gid=7", "euid=8", "say", "wait", "call", "wait", "two words", ""]
    process = actor.ready(steps, cgroup=inner) if is_older else None
    stream = watch(EVERYTHING).stream()
    proceed(process or actor.ready(steps, cgroup=inner))
    (event,) = stream.events(1)
    assert event["process"] == {"ppid": os.getpid(), "parent_comm": OWN_COMM, "uid": 0, "gid": 7,
                                "euid": 8, "exe": str(ACTOR), "cmdline": actor.argv(steps),
                                **OF_ROOT}
    assert event["cgroup"] == {"path": inner.path, "unit": "web.service", "container": CONTAINER,
                               "pod": "12-ab", **NO_NAMES}


@pytest.mark.parametrize("keys, members", [
    ("", {}), ("context = cmdline", {"process": ["cmdline"]}),
    ("context = process", {"process": ["ppid", "parent_comm", "uid", "gid", "euid", "exe",
                                       *OF_ROOT]}),
    ("context = cgroup", {"cgroup": ["path", "unit", "container", "pod", *NO_NAMES]})])
def test_an_event_has_only_the_context_that_was_asked_for(watch, actor, keys, members):
    stream = watch(keys).stream()
    actor.run("call")
    (event,) = stream.events(1)
    assert event["comm"] == "actor"
    assert {name: list(event[name]) for name in ("process", "cgroup") if name in event} == members


@pytest.mark.parametrize("event", ["sched_process_exec", "sched_process_exit"])
def test_programs_that_exit_at_once_all_have_their_context(start, actor, cgroup, event):
    count = 100 if harness.IN_GUEST else 1000
    stream = start(f'[subscription a]\nevent = {event}\nfilter = COMM == "true"\nbuffer = 32M\n'
                   f"cgroup = {cgroup.path}\n{EVERYTHING}").stream()
    parent = actor.run(f"fork={count} exec /bin/true brief")
    events = stream.events(count)
    assert {(one["comm"], one["process"]["exe"], one["process"]["ppid"], ids(one),
             one["cgroup"]["path"]) for one in events} == {
                 ("true", TRUE, parent, (0, 0, 0), cgroup.path)}
    cmdlines = [one["process"]["cmdline"] for one in events if one["process"]["cmdline"]]
    assert len(cmdlines) >= 0.95 * count - (5 if harness.IN_GUEST else 0)
    assert all(cmdline == ["/bin/true", "brief"] for cmdline in cmdlines)
    assert "in-the-environment" not in json.dumps(events)


@pytest.mark.parametrize("test, rename, is_read", [
    ("", "", True), ('comm ~ "act*"', "", True),
    ('COMM == "renamed"', "name=renamed", False), ("CPU >= 0", "", False)])
def test_arguments_are_read_at_the_exec_only_if_its_exit_is_sure_to_match(start, actor, cgroup,
                                                                          test, rename, is_read):
    older = actor.ready(f"{rename} say wait gid=0 wait")
    daemon = start(f"[subscription a]\nevent = sched_process_exit, sys_enter_setgid\n"
                   f"{test and 'filter = ' + test}\ncgroup = {cgroup.path}\n"
                   "context = cmdline")
    stream = daemon.stream()
    steps = f"{rename} say wait"
    process = actor.ready(steps, env=CROWDED)
    # /proc is read in order, so the other process has had its turn once this event is out.
    proceed(older)
    stream.next("event", pid=older.pid)
    with daemon.frozen():
        proceed(process)
        process.finish()
    event = stream.next("event", pid=process.pid, event="sched:sched_process_exit")
    assert event["process"]["cmdline"] == (actor.argv(steps) if is_read or HAS_PROBES else None)


def test_a_set_uid_exec_is_not_taken_for_an_exit(watch, actor):
    """The kernel writes an exit record at any exec that leaves uid and euid apart."""
    stream = watch(EVERYTHING).stream()
    argv = actor.argv("call wait fork=1200 end fork call")
    process = actor.spawn(["euid=8", "exec", *argv], env=CROWDED)
    assert stream.events(1)[0]["process"]["cmdline"] == argv
    proceed(process)
    (event,) = stream.events(1)
    assert (event["comm"], event["process"]["parent_comm"]) == ("actor", "actor")


def test_a_child_has_the_ids_of_the_thread_that_forked_it(watch, actor):
    stream = watch("context = process").stream()
    process = actor.spawn("thread thread-uid=7 call wait fork call wait")
    assert ids(stream.events(1)[0]) == (0, 0, 0)
    proceed(process)
    assert ids(stream.events(1)[0]) == (7, 0, 7)


def test_a_brief_command_has_its_context(start):
    output = start().ctl("trace", "sched_process_exec", "--context", "process", "--", TRUE).stdout
    (event,) = harness.parse_lines(output)[1:]
    assert (event["process"]["exe"], ids(event)) == (TRUE, (0, 0, 0))


def test_each_event_has_the_program_of_its_own_moment(watch, actor, scratch):
    shutil.copy(ACTOR, scratch / "second")
    second = [str(scratch / "second"), *actor.argv("call name=renamed call say wait")[1:]]
    first = actor.argv(["call", "thread", "exec", *second])
    daemon = watch(EVERYTHING)
    stream = daemon.stream()
    with daemon.frozen():
        actor.ready([*NO_GAP, *first])
    assert [(event["comm"], event["process"]["exe"], event["process"]["cmdline"])
            for event in stream.events(3)] == [("actor", str(ACTOR), first),
                                               ("second", second[0], second),
                                               ("renamed", second[0], second)]


def test_a_daemon_that_was_kept_waiting_still_asks_proc(watch, actor):
    steps = "say wait call say wait"
    process = actor.ready(steps)
    daemon = watch("context = cmdline")
    stream = daemon.stream()
    with daemon.frozen():
        proceed(process)
        process.output.next("said")
        time.sleep(0.3)  # longer than an event waits for a client
    assert stream.events(1)[0]["process"]["cmdline"] == actor.argv(steps)


def test_proc_lends_nothing_of_a_later_exec(watch, actor):
    process = actor.ready(["say", "wait", "call", "exec", *actor.argv("say wait")])
    daemon = watch("context = cmdline")
    stream = daemon.stream()
    with daemon.frozen():
        proceed(process)
        process.output.next("said")
    assert stream.events(1)[0]["process"] == {"cmdline": None}


def test_ids_follow_setuid_and_are_never_a_later_one_s(watch, actor):
    daemon = watch("context = process")
    stream = daemon.stream()
    with daemon.frozen():
        process = actor.ready("call gid=5 call uid=6 call say wait")
    assert [ids(event) for event in stream.events(3)] == [
        (0, 0, 0), (0, 5, 0) if HAS_PROBES else (None,) * 3, (6, 5, 6)]
    process.release()


def test_ids_inside_a_user_namespace_are_the_host_s_or_unknown(watch, actor):
    daemon = watch("context = process")
    stream = daemon.stream()
    with daemon.frozen():
        actor.run(["unshare", "exec", *actor.argv("call")])
        actor.ready(["unshare", "exec", *actor.argv("call say wait")])
    assert [ids(event) for event in stream.events(2)] == [
        (0, 0, 0) if HAS_PROBES else (None,) * 3, (0, 0, 0)]


def test_an_exec_in_a_user_namespace_has_the_host_s_ids_of_that_moment(start, actor, cgroup):
    process = actor.ready(["unshare", "say", "wait", "gid=1", "uid=0", "exec",
                           *actor.argv("gid=2 uid=3 say wait")])
    for name in "uid_map", "gid_map":
        Path(f"/proc/{process.pid}/{name}").write_text("1000 0 1\n0 100000 10\n")
    daemon = start(f"[subscription a]\nevent = sched_process_exec\ncgroup = {cgroup.path}\n"
                   "context = process")
    stream = daemon.stream()
    with daemon.frozen():
        proceed(process)
        process.output.next("said")
    assert ids(stream.events(1)[0]) == (100000, 100001, 100000)


def test_a_brief_child_of_an_old_process_has_its_parent_s_program(watch, actor):
    steps = "say wait fork call end say wait"
    process = actor.ready(steps)
    daemon = watch(EVERYTHING)
    stream = daemon.stream()
    with daemon.frozen():
        proceed(process)
        process.output.next("said")
    assert stream.events(1)[0]["process"] == {
        "ppid": process.pid, "parent_comm": "actor", "uid": 0, "gid": 0, "euid": 0,
        "exe": str(ACTOR), "cmdline": actor.argv(steps), **OF_ROOT}


def test_a_thread_has_its_own_comm_and_its_process_s_context(watch, actor):
    stream = watch(EVERYTHING).stream()
    pid = actor.run("thread name=helper call end call")
    thread, main = stream.events(2)
    assert (thread["pid"], thread["comm"], main["comm"]) == (pid, "helper", "actor")
    assert thread["tid"] != pid and thread["process"]["exe"] == str(ACTOR)


def test_a_server_s_title_comes_without_its_padding(watch, actor):
    process = actor.spawn(["title=db: writer"])
    process.output.next("titled")
    stream = watch("context = cmdline").stream()
    proceed(process)
    assert stream.events(1)[0]["process"]["cmdline"] == ["db: writer"]


def test_the_cgroup_is_that_of_the_event_even_if_it_is_gone(watch, actor, cgroup):
    old = cgroup.child("old.service")
    daemon = watch("context = cgroup")
    stream = daemon.stream()
    actor.run("call")
    stream.events(1)
    with daemon.frozen():
        new = cgroup.child(f"docker-{CONTAINER}.scope")
        actor.run(["call", f"join={new.directory}", "call"], cgroup=old)
        old.remove()
        new.remove()
    assert [(event["cgroup"]["path"], event["cgroup"]["container"])
            for event in stream.events(2)] == [(old.path, None), (new.path, CONTAINER)]


def test_text_that_is_not_utf8_is_whole_in_bytes(watch, actor, cgroup):
    odd = os.fsdecode(b'\xff"\x1b')
    inner = cgroup.child(odd)
    stream = watch(EVERYTHING).stream()
    actor.spawn([f"name={odd}", "call", "call", "wait"], cgroup=inner)
    for event in stream.events(2):
        assert event["comm"] == '\ufffd"\x1b'
        assert {path: bytes.fromhex(digits) for path, digits in event["bytes"].items()} == {
            ".comm": os.fsencode(odd), ".process.cmdline.2": os.fsencode(f"name={odd}"),
            ".cgroup.path": os.fsencode(inner.path)}


def test_long_arguments_are_cut_and_say_so(watch, actor):
    stream = watch("context = cmdline").stream()
    steps = ["call", "wait", "x" * 50_000]
    actor.spawn(steps)
    (event,) = stream.events(1)
    assert "\0".join(event["process"]["cmdline"]) == "\0".join(actor.argv(steps))[:4096]
    assert event["truncated"] == [".process.cmdline"]


@pytest.mark.parametrize("source", ["stack", "proc"])
@pytest.mark.parametrize("padding", [0, 2000, 4000])
def test_redact_hides_a_secret_before_anything_is_cut(watch, actor, source, padding):
    words = ["--token", "hunter2", "p" * padding, "http://me:" + "hunter2" * 30 + "@host"]
    steps = ["say", "wait", "call", "wait", *words]
    process = actor.ready(steps) if source == "proc" else None
    stream = watch("context = cmdline\nredact = --token [^ ]+\nredact = :[^/@ ]+@").stream()
    proceed(process or actor.ready([*NO_GAP, *actor.argv(steps)]))
    (event,) = stream.events(1)
    shown = actor.argv([*steps[:4], "***", words[2], "http://me***host"])
    assert "\0".join(event["process"]["cmdline"]) == "\0".join(shown)[:4096]


def test_arguments_too_long_to_redact_are_withheld(watch, actor):
    stream = watch("context = cmdline\nredact = <[^>]*>").stream()
    actor.spawn(["call", "wait", "<" + "hunter2" * 6000 + ">"])
    (event,) = stream.events(1)
    assert (event["process"], event["truncated"]) == ({"cmdline": None}, [".process.cmdline"])


@pytest.mark.parametrize("keys", ["", "redact = <[^>]*>"])
def test_a_title_that_the_kernel_cuts_is_not_taken_for_whole(watch, actor, keys):
    process = actor.spawn(["long-title", "<" + "hunter2" * 10_000 + ">"])
    process.output.next("titled")
    stream = watch(f"context = cmdline\n{keys}").stream()
    proceed(process)
    (event,) = stream.events(1)
    assert ("hunter2" in json.dumps(event)) == (not keys)
    assert event["truncated"] == [".process.cmdline"]


def test_a_reload_applies_a_new_redact_to_known_processes(watch, actor):
    daemon = watch("context = cmdline")
    stream = daemon.stream()
    process = actor.spawn("call wait call wait hunter2")
    assert stream.events(1)[0]["process"]["cmdline"][-1] == "hunter2"
    daemon.reload(daemon.config_path.read_text() + "\nredact = hunter.")
    proceed(process)
    assert stream.events(1)[0]["process"]["cmdline"][-1] == "***"


def test_a_change_during_a_pause_is_not_missed(watch, actor):
    daemon = watch("context = process")
    stream = daemon.stream()
    process = actor.spawn("call wait uid=6 say wait call wait")
    assert ids(stream.events(1)[0]) == (0, 0, 0)
    daemon.request("pause", sub="a")
    proceed(process)
    process.output.next("said")
    daemon.request("resume", sub="a")
    proceed(process)
    assert ids(stream.events(1)[0]) == (6, 0, 6)


@pytest.mark.parametrize("keys, message", [
    ("subject = offst", "did you mean 'offset'"),
    ("context = cmdline\nredact = (", "not a POSIX extended expression"),
    ("context = cmdline\nredact = (a{999}){1,999}", "limit of 2048 items"),
    ("until = sys_exit_lseek\nmatch = tid\nsubject = ret", "only the end has the field 'ret'"),
    ("context = cmdline\nredact = (a*)*\\1", "back-reference")])
def test_a_bad_subject_or_pattern_is_refused_with_its_line(check, lseeks, keys, message):
    config = f"[subscription a]\n{lseeks}\n{keys}"
    done = check(config)
    assert done.returncode == 2
    assert f":{len(config.splitlines())}: " in done.stderr and message in done.stderr


def test_a_subject_must_be_a_number(check):
    assert "cannot hold a pid" in check("[subscription a]\nevent = signal_generate\n"
                                        "subject = comm").stderr


@pytest.mark.parametrize("event", ["signal_generate", "sys_enter_kill"])
def test_a_subject_is_named_after_it_and_its_cgroup_are_gone(start, actor, cgroup, event):
    daemon = start(f"[subscription a]\nevent = {event}\nfilter = sig == SIGKILL\n"
                   f"cgroup = {cgroup.path}\nsubject = pid\n{EVERYTHING}")
    stream = daemon.stream()
    with daemon.frozen():
        home = cgroup.child("db.service")
        argv = actor.argv("name=target say wait")
        target = actor.ready([*NO_GAP, *argv], cgroup=home)
        actor.run(f"kill={target.pid}")
        target.finish(-signal.SIGKILL)
        home.remove()
    (event,) = stream.events(1)
    assert (event["comm"], event["cgroup"]["path"]) == ("actor", cgroup.path)
    assert event["subject"] == {
        "pid": target.pid, "comm": "target",
        "process": {"ppid": os.getpid(), "parent_comm": OWN_COMM, "uid": 0, "gid": 0, "euid": 0,
                    "exe": str(ACTOR), "cmdline": argv, **OF_ROOT},
        "cgroup": {"path": home.path, "unit": "db.service", "container": None, "pod": None,
                   **NO_NAMES}}


def test_a_pid_from_another_namespace_names_no_subject(watch, actor):
    stream = watch("subject = offset").stream()
    actor.run(["exec", shutil.which("unshare"), "--pid", "--fork", *actor.argv("call=1")])
    assert stream.events(1)[0]["subject"] == {"pid": 1, "comm": None}


def test_a_pid_that_a_call_returns_counts_in_the_caller_s_namespace(start, actor, cgroup):
    stream = start("[subscription a]\nevent = sys_exit_getppid\nsubject = ret\n"
                   f"cgroup = {cgroup.path}").stream()
    shell = ["/bin/sh", "-c", "/bin/sh -c 'read line'; :"]
    actor.spawn(["exec", shutil.which("unshare"), "--pid", "--fork", *shell])
    event = stream.until(lambda record: record.get("fields") == {"ret": 1})[-1]
    assert event["subject"] == {"pid": 1, "comm": None}
    pid = actor.spawn(["exec", *shell]).pid
    event = stream.until(lambda record: record.get("fields") == {"ret": pid})[-1]
    assert event["subject"] == {"pid": pid, "comm": "sh"}


def test_a_subject_s_cgroup_follows_a_move(watch, actor, cgroup):
    first, second = cgroup.child("first.service"), cgroup.child("second.service")
    subject = actor.ready("say wait", cgroup=first)
    stream = watch("subject = offset\ncontext = cgroup").stream()
    for home in first, second:
        (home.directory / "cgroup.procs").write_text(str(subject.pid))
        actor.spawn(f"call={subject.pid} wait")
        assert stream.events(1)[0]["subject"]["cgroup"]["path"] == home.path


def test_a_summary_groups_by_units_and_containers(watch, actor, cgroup):
    subject = actor.ready("say wait", cgroup=cgroup.child(f"docker-{CONTAINER}.scope"))
    stream = watch("subject = offset\ninterval = 50ms\n"
                   "by = unit, container, subject.unit, subject.container").stream()
    actor.spawn(f"call={subject.pid} wait", cgroup=cgroup.child("a.service"))
    (group,) = stream.until(lambda record: record.get("groups"))[-1]["groups"]
    assert group["key"] == {"unit": "a.service", "container": None,
                            "subject.unit": f"docker-{CONTAINER}.scope",
                            "subject.container": CONTAINER}


@pytest.mark.parametrize("match", ["unit", "unit:subject.unit"])
def test_a_pair_can_match_on_a_unit(start, magic, actor, cgroup, match):
    one, other = cgroup.child("one.service"), cgroup.child("other.service")
    pids = [actor.ready("say wait", cgroup=home).pid for home in (other, one)]
    ours = f"whence == {magic} && offset"
    stream = start(f"[subscription a]\nevent = sys_enter_lseek\nfilter = {ours} == 0\n"
                   f"until = sys_enter_lseek\nuntil_filter = {ours} > 0\n"
                   f"subject = offset\nmatch = {match}").stream()
    actor.run("call=0", cgroup=one)
    for pid, home in zip(pids, (other, one) if match == "unit" else (one, other)):
        actor.spawn(f"call={pid} say wait", cgroup=home).output.next("said")
    assert stream.events(1)[0]["end"]["fields"]["offset"] == pids[1]


def test_a_stuck_read_of_proc_holds_up_neither_events_nor_the_exit(watch, actor, scratch):
    process = actor.ready("say wait call wait")
    os.mkfifo(scratch / "fifo")
    daemon = watch("context = cmdline", prefix=[
        "unshare", "--mount", "sh", "-c",
        f'mount --bind {scratch}/fifo /proc/{process.pid}/cmdline && exec "$@"', "sh"])
    stream = daemon.stream()
    proceed(process)
    assert stream.events(1)[0]["process"] == {"cmdline": None}
    actor.run("call")
    assert stream.events(1)[0]["comm"] == "actor"
    assert daemon.status("a")["published"] == 2
    daemon.stop()


@pytest.mark.host_only
def test_an_early_read_of_proc_never_gives_the_next_exec_s_arguments(start, actor, cgroup):
    """With a large environment most arguments come from /proc, read ahead of the stream."""
    stream = start(f"[subscription a]\nevent = sched_process_exec\ncgroup = {cgroup.path}\n"
                   "context = cmdline\nbuffer = 16M").stream()
    second = actor.argv("second")
    first = actor.argv(["exec", *second])
    actor.run(["fork=300", "exec", *first], env={"LARGE": "x" * 8000})
    cmdlines = [event["process"]["cmdline"] for event in stream.events(601)[1:]]
    assert all(cmdline in (None, first) for cmdline in cmdlines[::2])
    assert all(cmdline in (None, second) for cmdline in cmdlines[1::2])


def test_lost_records_about_tasks_leave_no_stale_context(watch, actor, workload, scratch):
    shutil.copy(ACTOR, scratch / "second")
    daemon = watch("context = process", args=["--log-level", "debug"])
    stream = daemon.stream()
    process = actor.spawn(f"call wait {'name=filler ' * 8000} exec {scratch}/second "
                          f"{actor.magic} say call title=second")
    os.sched_setaffinity(process.pid, harness.CPUS[:1])
    assert stream.events(1)[0]["process"]["exe"] == str(ACTOR)
    with daemon.frozen():
        proceed(process)
        process.output.next("titled")
    daemon.wait_log("lost .* records about tasks")
    seen = stream.events(1)
    while not seen[-1]["process"]["exe"]:
        proceed(process)
        seen += stream.events(1)
    assert {(event["comm"], event["process"]["exe"]) for event in seen} <= {
        (None, None), ("second", None), ("second", f"{scratch}/second")}


@pytest.mark.host_only
def test_lost_copies_of_the_stack_give_null_and_never_another_s_arguments(watch, actor):
    daemon = watch(f"{EVERYTHING}\nbuffer = 16K")
    stream = daemon.stream()
    with daemon.frozen():
        for number in range(80):
            actor.run([*NO_GAP, *actor.argv(f"call={number}")])
    cmdlines = [event["process"]["cmdline"] for event in stream.events(80)]
    assert cmdlines[0] and None in cmdlines
    assert all(cmdline in (None, actor.argv(f"call={number}"))
               for number, cmdline in enumerate(cmdlines))
    actor.spawn("call wait")
    assert stream.events(1)[0]["process"]["exe"] == str(ACTOR)


@pytest.mark.skipif(not harness.CGROUP_V1, reason=harness.NOT_APPLICABLE + "this is no v1 guest")
def test_with_cgroup_v1_only_a_container_has_a_path(start, lseeks, workload, cleanup):
    home = Path(f"/sys/fs/cgroup/perf_event/docker-{CONTAINER}.scope")
    daemon = start(f"[subscription a]\n{lseeks}\ncontext = cgroup")
    stream = daemon.stream()
    home.mkdir()
    cleanup.callback(home.rmdir)
    workload.run()
    harness.run(["sh", "-c", f'echo 0 > {home}/cgroup.procs; exec "$@"', "sh",
                 *workload.argv(count=1)])
    assert [(event["cgroup"]["path"], event["cgroup"]["container"])
            for event in stream.events(2)] == [(None, None), (f"/{home.name}", CONTAINER)]
    assert "only containers will have a cgroup" in daemon.log
