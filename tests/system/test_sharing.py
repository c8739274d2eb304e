"""Subscriptions share what is known of processes, and none pays for another's waiting."""

import contextlib
import errno
import os
import shutil
from pathlib import Path

import harness
import pytest
from actors import ACTOR
from harness import as_user, numbers

# Without a random gap before its strings, the copy of a stack always reaches them.
NO_GAP = ["exec", shutil.which("setarch"), "--addr-no-randomize"]
CONTEXT = "context = process, cmdline"


@pytest.fixture
def sub(lseeks, cgroup):
    """sub(name, keys, test, home) is a subscription to the calls in a cgroup that pass test."""
    return lambda name, keys="", test="offset >= 0", home=cgroup: (
        f"[subscription {name}]\n{lseeks} && {test}\ncgroup = {home.path}\n{keys}\n")


def proceed(process):
    process.stdin.write(b".")


class Fifo:
    """Stands in for a process's cmdline in the daemon's /proc, so that a read of it hangs."""

    def __init__(self, directory, process):
        self.path = directory / "fifo"
        os.mkfifo(self.path)
        self.prefix = ["unshare", "--mount", "sh", "-c",
                       f'mount --bind {self.path} /proc/{process.pid}/cmdline && exec "$@"', "sh"]

    def try_answer(self, text):
        """Ends a read that hangs, and returns whether there was one."""
        try:
            fd = os.open(self.path, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            assert error.errno == errno.ENXIO
            return False
        os.write(fd, text)
        os.close(fd)
        return True

    def answer(self, text=b"answer\0"):
        harness.wait_for(lambda: self.try_answer(text), "a read of the cmdline")


def test_waiting_for_proc_costs_another_neither_events_nor_context_nor_latency(start, sub, actor,
                                                                               scratch):
    steps = "say wait call=2 say wait"
    stuck, older = actor.ready("say wait call=1 say wait"), actor.ready(steps)
    fifo = Fifo(scratch, stuck)
    daemon = start(sub("waits", CONTEXT, "offset == 1") + sub("other", CONTEXT, "offset > 1"),
                   prefix=fifo.prefix)
    stream = daemon.stream()
    with daemon.frozen():
        for process in stuck, older:
            proceed(process)
            process.output.next("said")
        actor.run([*NO_GAP, *actor.argv("call=3")])
    first, second, third = stream.events(3)
    fifo.answer()
    assert numbers([first, second, third]) == [2, 3, 1]
    assert [event.get("late") for event in (first, second, third)] == [None, None, True]
    assert first["process"]["cmdline"] == actor.argv(steps)
    assert second["process"]["cmdline"] == actor.argv("call=3")
    assert (third["process"]["exe"], third["process"]["cmdline"]) == (str(ACTOR), None)


def test_a_read_that_hangs_on_leaves_proc_open_to_another(start, sub, actor, scratch):
    steps = "say wait call=2 wait"
    stuck, older = actor.ready("say wait call=1 wait"), actor.ready(steps)
    fifo = Fifo(scratch, stuck)
    stream = start(sub("waits", CONTEXT, "offset == 1") + sub("other", CONTEXT, "offset == 2"),
                   prefix=fifo.prefix).stream()
    proceed(stuck)
    assert stream.events(1)[0]["process"]["cmdline"] is None
    proceed(older)
    (event,) = stream.events(1)
    fifo.answer()
    assert event["process"]["cmdline"] == actor.argv(steps)


def test_a_read_queued_behind_one_that_hangs_does_not_block_another(start, sub, actor, scratch):
    stuck = actor.ready("say wait")
    steps = f"say wait call={stuck.pid} wait call=0 wait"
    cause = actor.ready(steps)
    fifo = Fifo(scratch, stuck)
    stream = start(sub("waits", "context = cmdline\nsubject = offset", "offset > 0")
                   + sub("other", "context = cmdline", "offset == 0"), prefix=fifo.prefix).stream()
    proceed(cause)
    assert stream.events(1)[0]["subject"]["process"] == {"cmdline": None}
    proceed(cause)
    (event,) = stream.events(1)
    fifo.answer()
    assert event["process"]["cmdline"] == actor.argv(steps)


def test_arguments_that_hang_do_not_hide_the_process_s_mappings(start, sub, actor, scratch):
    stuck = actor.ready("say wait call=1 wait call=2 wait")
    fifo = Fifo(scratch, stuck)
    stream = start(sub("waits", "context = cmdline", "offset == 1")
                   + sub("other", "stack = user", "offset == 2"), prefix=fifo.prefix).stream()
    proceed(stuck)
    assert stream.events(1)[0]["process"] == {"cmdline": None}
    proceed(stuck)
    (event,) = stream.events(1)
    fifo.answer()
    assert str(ACTOR) in [frame["file"] for frame in event["stack"]["user"]]


@pytest.mark.host_only
def test_waiting_for_a_slow_reader_costs_another_neither_events_nor_context_nor_latency(
        start, magic, workload, actor, cgroup):
    """The burst is many times what the backlog and the stalled socket hold together."""
    burst = 4000
    steps = f"say wait call={burst} say wait"
    ours = f"event = sys_enter_lseek\nfilter = whence == {magic} && offset"

    def other_goes_first():
        older = actor.ready(steps)
        daemon = start(f"[subscription waits]\n{ours} < {burst}\nbacklog = 64K\nbuffer = 4M\n"
                       f"[subscription other]\n{ours} >= {burst}\ncgroup = {cgroup.path}\n"
                       "context = cmdline")
        stalled, stream = daemon.api(), daemon.api()
        stalled.request("subscribe", subs=["waits"])
        stream.request("subscribe", subs=["other"])
        with daemon.frozen():
            workload.run(burst)
            proceed(older)
            older.output.next("said")
        (event,) = stream.events(1)
        last = stalled.account("waits", burst)[-1]
        daemon.stop()
        assert event["process"]["cmdline"] == actor.argv(steps) and "late" not in event
        assert last["mono_ns"] < event["mono_ns"]
        return last.get("late")

    # On a busy host the burst can be too old to wait for a reader by the time that it is read.
    assert any(other_goes_first() for _ in range(5))


def perf_descriptors(daemon):
    count = 0
    for link in Path(f"/proc/{daemon.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            count += os.readlink(link) == "anon_inode:[perf_event]"
    return count


@pytest.mark.parametrize("is_inner", [False, True], ids=["same cgroup", "inner cgroups"])
def test_further_subscriptions_with_context_open_no_further_events_for_it(start, sub, cgroup,
                                                                          is_inner):
    homes = [cgroup.child(name) if is_inner else cgroup for name in "bcd"]

    def count(first_keys, further_keys):
        further = [sub(f"s{i}", further_keys, home=home) for i, home in enumerate(homes)]
        daemon = start(sub("a", first_keys) + "".join(further))
        found = perf_descriptors(daemon)
        daemon.stop()
        return found

    assert count("", "") < count(CONTEXT, "") == count(CONTEXT, CONTEXT)


def test_proc_is_read_once_while_redact_and_readers_stay_apart(start, sub, actor, cgroup, scratch):
    inner = cgroup.child("inner")
    process = actor.ready("say wait call wait call wait", cgroup=inner)
    fifo = Fifo(scratch, process)
    daemon = start(f"[daemon]\nsocket_group = {harness.NOBODY}\n"
                   + sub("public", "context = cmdline\nredact = hunter.")
                   + sub("nameless", "context = cmdline\nredact = alice\nreaders = 60002")
                   + sub("whole", "context = cmdline\nreaders = 60002", home=inner),
                   prefix=fifo.prefix)
    with as_user():
        user = daemon.stream()
    admin = daemon.stream()
    proceed(process)
    fifo.answer(b"login\0alice\0hunter2\0")
    admin.events(3)  # On a slow host these may have stopped waiting for the answer.
    proceed(process)
    assert {event["sub"]: event["process"]["cmdline"] for event in admin.events(3)} == {
        "public": ["login", "alice", "***"], "nameless": ["login", "***", "hunter2"],
        "whole": ["login", "alice", "hunter2"]}
    assert not fifo.try_answer(b"again\0")
    daemon.stop()
    assert [record["sub"] for record in user.rest() if "sub" in record] == ["public"] * 2


@pytest.mark.parametrize("keys", [CONTEXT, "stack = user"], ids=["process", "stack"])
@pytest.mark.parametrize("kept", ["outer", "inner"])
def test_removing_one_leaves_the_other_s_context_whole(start, sub, actor, cgroup, keys, kept):
    """Both processes are gone before the daemon sees them, so /proc makes up for nothing."""
    inner = cgroup.child("inner")
    subs = {"outer": sub("outer", keys), "inner": sub("inner", keys, home=inner)}
    daemon = start("".join(subs.values()))
    argvs = [actor.argv("say wait call"), actor.argv("call")]
    before = actor.ready([*NO_GAP, *argvs[0]], cgroup=inner)
    daemon.reload(subs[kept])
    stream = daemon.stream()
    with daemon.frozen():
        before.release()
        before.finish()
        actor.run([*NO_GAP, *argvs[1]], cgroup=inner)
    for event, argv in zip(stream.events(2), argvs):
        if keys == CONTEXT:
            assert [event["process"][name] for name in ("uid", "exe", "cmdline")] == [
                0, str(ACTOR), argv]
        else:
            assert str(ACTOR) in [frame["file"] for frame in event["stack"]["user"]]
