"""pid and cgroup. `unit` needs systemd, and is tested in the guest."""

import contextlib
import shutil
from pathlib import Path

import harness
import pytest


def numbers_until_stop(daemon, stream):
    daemon.stop()
    return harness.numbers(stream.rest())


def test_pid_covers_all_threads_and_later_children_and_nobody_else(start, lseeks, actor):
    child = " ".join(actor.argv("call=5"))
    process = actor.ready(f"thread say wait call=1 end call=2 thread call=3 end "
                          f"fork fork call=4 end exec {child}")
    daemon = start(f"[subscription a]\n{lseeks}\npid = {process.pid}")
    stream = daemon.stream()
    actor.run("call=99")
    process.release()
    process.finish()
    assert numbers_until_stop(daemon, stream) == [1, 2, 3, 4, 5]


def test_pid_keeps_its_children_across_a_reload(start, lseeks, actor):
    process = actor.ready("say wait fork say wait call=1")
    config = f"[subscription a]\n{lseeks}\npid = {process.pid}\n"
    daemon = start(config)
    stream = daemon.stream()
    process.stdin.write(b".")
    process.output.next("said")
    daemon.reload(config + "fields = offset")
    process.release()
    process.finish()
    assert numbers_until_stop(daemon, stream) == [1]


def test_the_daemon_rests_once_the_process_has_exited(start, lseeks, actor):
    process = actor.ready("say wait call")
    daemon = start(f"[subscription a]\n{lseeks}\npid = {process.pid}\ncontext = process")
    stream = daemon.stream()
    process.release()
    process.finish()
    stream.events(1)
    harness.wait_for(lambda: all(daemon.proc_status("State") == "S" for _ in range(200)),
                     "the daemon to sleep")


def test_cgroup_covers_its_descendants_while_a_task_is_there(start, lseeks, actor, cgroup):
    inside, outside = cgroup.child("in"), cgroup.child("out")
    daemon = start(f"[subscription a]\n{lseeks}\ncgroup = {inside.path}")
    stream = daemon.stream()
    deeper = inside.child("deeper")
    actor.run(f"call=99 join={inside.directory} call=1 join={deeper.directory} call=2 "
              f"join={outside.directory} call=99", cgroup=outside)
    assert numbers_until_stop(daemon, stream) == [1, 2]


def test_context_is_known_for_a_process_that_began_on_another_cpu(watch, actor):
    first, last = harness.CPUS[0], harness.CPUS[-1]
    daemon = watch(f"cpus = {last}\ncontext = process")
    stream = daemon.stream()
    with daemon.frozen():
        process = actor.ready(["exec", "/usr/bin/taskset", "-c", str(first),
                               *actor.argv("say wait call")])
        harness.run(["taskset", "-cp", last, process.pid])
        process.release()
        process.finish()
    assert stream.events(1)[0]["process"]["exe"] == actor.argv("")[0]


@pytest.mark.parametrize("scope, name", [("pid = 4194303", "4194303"),
                                         ("cgroup = /no/such/cgroup", "/no/such/cgroup")])
def test_a_scope_that_does_not_exist_is_refused_by_name(start, magic, scope, name):
    key, value = scope.split(" = ")
    with pytest.raises(harness.RequestError, match=name):
        start().request("trace", event="sys_enter_lseek", filter=f"whence == {magic}",
                        **{key: value})


def watch_count(daemon):
    count = 0
    for path in Path(f"/proc/{daemon.pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            count += path.read_text().count("inotify wd:")
    return count


def test_watches_end_with_the_last_scope_that_needs_them(start, lseeks, actor, cgroup):
    def section(name, path):
        return f"[subscription {name}]\n{lseeks}\ncgroup = {cgroup.path}/{path}\noptional = yes\n"

    daemon = start(section("a", "x/y") + section("b", "z"))
    stream = daemon.stream()
    for _ in range(5):
        passing = cgroup.child("x")
        harness.wait_for(lambda: watch_count(daemon) == 3)
        passing.remove()
        harness.wait_for(lambda: watch_count(daemon) == 2)
    daemon.reload(section("b", "z"))
    home = cgroup.child("z")
    stream.next("gap", sub="b")
    actor.run("call=1", cgroup=home)
    assert harness.numbers(stream.events(1)) == [1]
    daemon.reload("")
    harness.wait_for(lambda: watch_count(daemon) == 0)


@pytest.mark.host_only
def test_a_cgroup_is_still_noticed_after_a_flood_of_others(start, lseeks, cgroup):
    daemon = start(f"[subscription a]\n{lseeks}\ncgroup = {cgroup.path}/last\noptional = yes")
    for _ in range(1000):
        (cgroup.directory / "other").mkdir()
        (cgroup.directory / "other").rmdir()
    cgroup.child("last")
    harness.wait_for(lambda: daemon.status("a")["state"] == "active")


WAKER = """
import ctypes, os, sys, time
def name(text): ctypes.CDLL(None).prctl(15, text.encode())
def is_asleep(pid):  # the kernel shows a call's arguments only once the task has left its CPU
    return open(f"/proc/{pid}/syscall").read().split()[1:2] == [hex(source)]
def await_daemon():
    print('{"type":"said"}', flush=True)
    sys.stdin.read()
name("w" + sys.argv[1])
(source, sink), (done, say_done) = os.pipe(), os.pipe()
if sys.argv[2] == "both": await_daemon()
if not (sleeper := os.fork()):
    name("s" + sys.argv[1])
    while os.read(source, 1) == b".": os.write(say_done, b".")
    os._exit(0)
if sys.argv[2] == "waker": await_daemon()
for byte in b"." * 49 + b"!":
    while not is_asleep(sleeper): time.sleep(0.001)
    os.write(sink, bytes([byte]))
    if byte == ord("."): os.read(done, 1)
os.wait()
"""


@pytest.mark.parametrize("keys", ["", "interval = 1h"], ids=["events", "count"])
@pytest.mark.parametrize("in_scope", ["both", "waker"])
def test_wake_up_is_one_event_whichever_tasks_are_in_the_scope(start, spawn, magic, keys, in_scope):
    waker = spawn(["python3", "-c", WAKER, magic, in_scope])
    waker.output.next("said")
    daemon = start(f"[subscription a]\nevent = sched_waking\n{keys}\npid = {waker.pid}\n"
                   f'filter = comm == "s{magic}" && COMM == "w{magic}"')
    stream = daemon.stream()
    waker.release()
    waker.finish()
    daemon.stop()
    assert sum(record.get("count", record["type"] == "event") for record in stream.rest()) == 50


@pytest.mark.parametrize("mode, gaps", [(0o4755, ["detached"]), (0o755, [])])
def test_set_uid_program_that_leaves_a_pid_scope_gives_a_gap(start, spawn, lseeks, scratch, mode,
                                                             gaps):
    program = Path(shutil.copy("/bin/true", scratch))
    program.chmod(mode)
    shell = spawn(["sh", "-c", f"read line; {program}; true"], user=harness.NOBODY)
    daemon = start(f"[subscription a]\n{lseeks}\npid = {shell.pid}")
    stream = daemon.stream()
    shell.release()
    shell.finish()
    daemon.stop()
    assert [record["reason"] for record in stream.rest() if record["type"] == "gap"] == gaps
