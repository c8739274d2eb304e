"""How processes end, their ids, users, logins, directories and ancestors."""

import collections
import os
import pwd
import re
import signal
import time
from pathlib import Path

import harness
import pytest
from actors import ACTOR

RECIPE = (harness.SOURCE / "conf/recipes/processes.conf").read_text()
NOBODY_NAME = pwd.getpwuid(harness.NOBODY).pw_name


def end_of(stream, pid):
    return stream.next("event", event="sched:sched_process_exit", pid=pid)["process"]


def as_wait_has_it(pid):
    status = os.waitpid(pid, 0)[1]
    if os.WIFEXITED(status):
        return {"code": os.WEXITSTATUS(status)}
    number = os.WTERMSIG(status)
    return {"signal": signal.Signals(number).name if number < 32 else f"SIG{number}",
            "core": os.WCOREDUMP(status)}


def test_each_process_has_one_exit_with_the_status_that_its_parent_gets(start, actor, cgroup,
                                                                        scratch):
    stream = start(f"{RECIPE}cgroup = {cgroup.path}").stream()
    dump = f"cd={scratch} exec /usr/bin/prlimit --core=unlimited {ACTOR} 0"
    cases = [("exit=0", []), ("exit=259", []), ("thread-exit=4", []), ("raise=15", []),
             ("raise=40", []), ("raise=11", []), (f"{dump} raise=6", []),
             ("thread end thread exit=5", []), ("thread raise=9", []), ("thread raise=3", []),
             (f"thread exec {ACTOR} 0 exit=6", []), ("block=15 raise=15 exit=7", []),
             ("thread say wait", [signal.SIGUSR1]),
             ("block=15 say wait", [signal.SIGTERM, signal.SIGKILL])]
    expected = {}
    for steps, signals in cases:
        process = actor.ready(steps) if signals else actor.spawn(steps)
        for number in signals:
            os.kill(process.pid, number)
        expected[process.pid] = [as_wait_has_it(process.pid)]
    last = actor.run("exit=0")
    found = collections.defaultdict(list)
    for record in stream.until(lambda one: one["pid"] == last and "exit" in one["process"]):
        if record["event"].endswith("exit") and record["pid"] != last:
            found[record["pid"]].append(record["process"]["exit"])
    assert found == expected


def test_the_run_time_and_the_id_of_a_process_do_not_depend_on_its_age(start, actor, cgroup):
    began = time.monotonic_ns()
    old = actor.ready("say wait")
    running = time.monotonic_ns()
    stream = start(f"{RECIPE}cgroup = {cgroup.path}").stream()
    lives = [(old, began, running), (None, time.monotonic_ns())]
    lives[1] = (actor.ready("say wait"), lives[1][1], time.monotonic_ns())
    for process, began, running in lives:
        ticks = int(Path(f"/proc/{process.pid}/stat").read_text().split()[21])
        released = time.monotonic_ns()
        process.release()
        end = end_of(stream, process.pid)
        assert released - running <= end["runtime_ns"] <= time.monotonic_ns() - began + 10**7
        pid, in_id = map(int, end["id"].split("-"))
        assert pid == process.pid and ticks <= in_id <= ticks + 1 + (running - began) // 10**7
        assert end["parent_id"].startswith(f"{os.getpid()}-")


@pytest.mark.guest_only
def test_a_reused_pid_has_a_new_id_each_time(watch, actor):
    stream = watch("context = process").stream()
    actor.run("call " + "fork-as=30000 call end " * 20)
    parent, *children = (event["process"] for event in stream.events(21))
    assert len({child["id"] for child in children}) == 20
    assert {child["parent_id"] for child in children} == {parent["id"]}


def test_ancestors_include_the_dead_and_stop_at_32(watch, actor):
    stream = watch("context = ancestors").stream()
    first = actor.run("name=first detach name=second detach call wait")
    event = stream.events(1)[0]
    ancestors = event["process"]["ancestors"]
    assert [(one["comm"], one["exe"]) for one in ancestors[:2]] == [("second", str(ACTOR)),
                                                                    ("first", str(ACTOR))]
    assert [one["pid"] for one in ancestors[1:3]] == [first, os.getpid()]
    assert ancestors[2]["exe"] == os.readlink("/proc/self/exe")

    process = actor.spawn([f"{step}" for number in range(40)
                           for step in (f"name=g{number}", "detach")] + ["say", "wait", "call"])
    process.output.next("said")
    if not harness.IN_GUEST:
        actor.run("fork=1500")  # The dead leave the table.
    process.release()
    event = stream.events(1)[0]
    assert [(one["comm"], one["exe"]) for one in event["process"]["ancestors"]] == [
        (f"g{number}", str(ACTOR)) for number in range(39, 7, -1)]
    assert event["truncated"] == [".process.ancestors"]


def test_cwd_and_login_follow_changes_and_pass_to_a_child_that_is_gone(watch, actor, scratch):
    daemon = watch("context = process, cwd, login")
    stream = daemon.stream()
    process = actor.spawn(f"cd=/usr login=0 call wait cd={scratch} login={harness.NOBODY} uid=0 "
                          "fork call end say wait")
    first = stream.events(1)[0]["process"]
    assert (first["cwd"], first["login_uid"], first["login_user"]) == ("/usr", 0, "root")
    with daemon.frozen():
        process.stdin.write(b".")
        process.output.next("said")
    child = stream.events(1)[0]["process"]
    assert (child["cwd"], child["user"], child["login_uid"], child["login_user"]) == (
        str(scratch), "root", harness.NOBODY, NOBODY_NAME)
    assert child["session"] == int(Path(f"/proc/{process.pid}/sessionid").read_text())
    assert child["session"] != first["session"]


def test_cwd_starts_at_the_root_of_a_mount_namespace_that_was_joined(watch, actor, spawn, scratch):
    (scratch / "old").mkdir()
    container = spawn(["unshare", "--mount", "sh", "-ec",
                       'mount -nB "$0" "$0"; cd "$0"; /sbin/pivot_root . old; read end', scratch])
    harness.wait_for(Path(f"/proc/{container.pid}/root/old/proc").exists, "the new root")
    stream = watch("context = cwd").stream()
    actor.spawn(f"enter=/proc/{container.pid}/ns/mnt call wait")
    assert stream.events(1)[0]["process"]["cwd"] == "/"


def test_a_user_has_a_name_only_where_the_host_s_passwd_applies(watch, actor, scratch):
    def user_after(script):
        process = actor.spawn(["exec", "/usr/bin/unshare", "--mount", "sh", "-ec",
                               f'{script}; exec "$@"', "sh",
                               *actor.argv(f"uid={harness.NOBODY} call wait")])
        user = stream.events(1)[0]["process"]["user"]
        process.release()
        return user

    (scratch / "passwd").write_text(f"app:x:{harness.NOBODY}:1::/:\n")
    stream = watch("context = process").stream()
    assert user_after("true") == NOBODY_NAME
    assert user_after(f"/bin/mount --bind {scratch}/passwd /etc/passwd") is None


def test_names_follow_the_passwd_file_and_serve_as_keys(start, lseeks, actor, cgroup, scratch):
    def groups():
        actor.spawn(["exec", "/usr/bin/nsenter", f"--mount=/proc/{daemon.pid}/ns/mnt",
                     *actor.argv("login=7002 uid=7001 call wait")])
        summary = stream.until(lambda record: record.get("count"))[-1]
        return [group["key"] for group in summary["groups"]]

    passwd = scratch / "passwd"
    passwd.write_text("+nis::7001:1:::\nbroken\nann:x:7001:1::/:\nalias:x:7001:1::/:\n")
    daemon = start(f"[subscription a]\n{lseeks}\ncgroup = {cgroup.path}\ninterval = 100ms\n"
                   "by = user, login_user",
                   prefix=["unshare", "--mount", "sh", "-c",
                           f'mount --bind {passwd} /etc/passwd && exec "$@"', "sh"])
    stream = daemon.stream()
    assert groups() == [{"user": "ann", "login_user": None}]
    passwd.write_text("eve:x:7001:1::/:\nbob:x:7002:1::/:\n")
    assert groups() == [{"user": "eve", "login_user": "bob"}]


@pytest.mark.host_only
def test_a_loss_of_task_records_costs_a_survivor_nothing(watch, actor):
    daemon = watch("context = process, cmdline, ancestors", args=["--log-level", "debug"])
    stream = daemon.stream()
    process = actor.spawn("name=launcher detach name=server say call wait call say wait call wait")
    process.output.next("said")
    before = stream.events(1)[0]
    with daemon.frozen():
        harness.run(["taskset", "-c", harness.CPUS[0], *actor.argv("name=flood " * 8000)])
        process.stdin.write(b".")
        process.output.next("said")
    during = stream.events(1)[0]
    daemon.wait_log("lost .* records about tasks")
    process.stdin.write(b".")
    after = stream.events(1)[0]
    assert before["process"]["ancestors"][0]["comm"] == "launcher"
    assert after["process"] == before["process"]
    for name in "id", "ppid", "cmdline", "exe":
        # The event waits for the scan, but not for long.
        assert during["process"][name] in (before["process"][name], None)


MAKEFILE = """
all: prog
\t./prog; true
\tsh -c 'kill -9 $$$$' || (exit 3) || true
prog: prog.c
\tcc -o prog prog.c
"""


def test_a_build_s_tree_is_the_one_that_strace_sees(start, scratch):
    (scratch / "Makefile").write_text(MAKEFILE)
    (scratch / "prog.c").write_text("int main(void) { return *(volatile int *)0; }")
    saved, log = scratch / "saved", scratch / "strace"
    daemon = start()
    daemon.ctl("trace", "--recipe", harness.SOURCE / "conf/recipes/processes.conf",
               "--output", saved, "--", "strace", "-f", "--seccomp-bpf", "-e", "trace=%process",
               "-s", "4096", "-o", log, "make", "-s", cwd=scratch,
               env={"PATH": "/usr/bin:/bin", "LD_LIBRARY_PATH": harness.BUILD / ".libs"})
    text = log.read_text()
    ends = {int(pid): f"exit {code}" if code else name for pid, code, name in re.findall(
        r"^(\d+) +\+\+\+ (?:exited with (\d+)|killed by (\w+))", text, re.M)}
    parents = {int(child): int(parent) for parent, child in re.findall(
        r"^(\d+) +(?:<\.\.\. )?(?:clone3?|v?fork)\b.* = (\d+)$", text, re.M)}
    arguments = {int(pid): re.findall(r'"((?:[^"\\]|\\.)*)"', words) for pid, words in re.findall(
        r'^(\d+) +execve\("[^"]*", \[(.*)\], ', text, re.M)}
    assert {"SIGSEGV", "SIGKILL", "exit 3"} < set(ends.values()) and len(parents) >= 10

    execs = {event["pid"]: event["process"]["cmdline"]
             for event in harness.parse_lines(saved.read_text())[1:] if "exec" in event["event"]}
    assert {pid: execs[pid] or words for pid, words in arguments.items()} == arguments

    line_of, found_ends, found_parents = {}, {}, {}
    for line in daemon.ctl("show", "--tree", saved, env={**os.environ, "LC_ALL": "C"}
                           ).stdout.splitlines()[1:]:
        if row := re.match(r"[-\d: .]+\.\d{6} +(\d+) +[\d.]+[num]?s  (exit \d+|SIG\w+)", line):
            pid, depth = int(row[1]), max(line.find("|- "), line.find("`- "))
            found_ends[pid], found_parents[pid] = row[2], line_of.get(depth - 3)
            line_of[depth] = pid
    assert {pid: found_ends.get(pid) for pid in ends} == ends
    assert {pid: found_parents[pid] for pid in parents} == parents


def test_trace_prints_a_tree_into_a_pipe(start):
    lines = start().ctl("trace", "--tree", "--", "sh", "-c", "/bin/false; exit 4", status=4,
                        env={"TRACEPOINTD_RECIPES": harness.SOURCE / "conf/recipes",
                             "LD_LIBRARY_PATH": harness.BUILD / ".libs"}).stdout.splitlines()
    assert len(lines) == 3
    assert re.search(r"s  exit 4 +\S*sh ", lines[1])
    assert re.search(r"s  exit 1 +`- /bin/false", lines[2])
