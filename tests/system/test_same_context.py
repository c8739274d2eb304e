"""Context is the same whether it came from /proc or from the kernel's records, or it is null."""

import json
import os
import shutil
import signal

import harness
import pytest
from actors import ACTOR

KEYS = "context = process\nstack = user"


def files(event):
    """What the event says of the program, and of the file of the frame that lies in it."""
    return event["process"]["exe"], event["stack"]["user"][1]["file"]


def older_and_newer(watch, begin):
    """An event of each of two processes: begin() starts one before the daemon, and one after."""
    older = begin()
    stream = watch(KEYS).stream()
    events = []
    for process in older, begin():
        process.stdin.write(b".")
        events += stream.events(1)
    return events


@pytest.fixture
def in_jail(scratch, actor):
    """in_jail(steps) gives the steps that run those in a chroot, which shows the host's files."""
    (scratch / "jail").mkdir()
    script = f'mount --rbind / {scratch}/jail && exec {shutil.which("chroot")} {scratch}/jail "$@"'
    return lambda steps: ["exec", shutil.which("unshare"), "--mount", "/bin/sh", "-c", script, "sh",
                          *actor.argv(steps)]


@pytest.mark.parametrize("steps", ["say wait call wait", "fork say wait call wait"])
def test_paths_in_a_chroot_start_at_the_host_s_root(watch, actor, scratch, in_jail, steps):
    for event in older_and_newer(watch, lambda: actor.ready(in_jail(steps))):
        assert files(event) == (f"{scratch}/jail{ACTOR}",) * 2


def test_a_brief_program_in_a_chroot_is_not_taken_for_the_host_s(watch, actor, in_jail):
    daemon = watch(KEYS)
    stream = daemon.stream()
    with daemon.frozen():
        actor.run(in_jail("call"))
        actor.run("call")
    jailed, free = stream.events(2)
    assert (files(jailed), files(free)) == ((None, None), (str(ACTOR),) * 2)
    assert jailed["stack"]["user"][1] == {**free["stack"]["user"][1], "file": None}


def test_a_chroot_to_the_real_root_leaves_brief_children_their_paths(watch, actor):
    """systemd does this for each service with a sandbox."""
    daemon = watch(KEYS)
    stream = daemon.stream()
    with daemon.frozen():
        actor.ready(["exec", shutil.which("chroot"), "/", "/bin/sh", "-c",
                     f"{' '.join(actor.argv('call say'))}; read line"])
    assert files(stream.events(1)[0]) == (str(ACTOR),) * 2


@pytest.mark.parametrize("name", ["plain", "two\nlines"])
def test_a_deleted_program_keeps_its_path(watch, actor, scratch, name):
    def begin():
        shutil.copy(ACTOR, scratch / name)
        process = actor.ready(["exec", scratch / name, *actor.argv("say wait call wait")[1:]])
        (scratch / name).unlink()
        return process

    for event in older_and_newer(watch, begin):
        assert files(event) == (str(scratch / name),) * 2


def test_a_program_whose_path_is_too_long_is_not_taken_for_its_loader(watch, actor, scratch):
    script = (f"cd {scratch}; for i in $(seq 20); do mkdir {'d' * 250}; cd -P {'d' * 250}; done; "
              f"cp {ACTOR} deep; exec env ./deep {actor.magic} call wait")
    stream = watch(KEYS).stream()
    actor.spawn(["exec", "/bin/bash", "-c", script])
    assert stream.events(1)[0]["process"]["exe"] is None


def test_an_orphan_s_new_parent_is_not_given_as_the_one_that_forked_it(watch, actor):
    def begin():
        process = actor.ready(["exec", shutil.which("setsid"),
                               *actor.argv("fork say wait call wait")])
        process.send_signal(signal.SIGKILL)
        process.wait()
        forkers.append(process.pid)
        return process

    forkers = []
    older, newer = older_and_newer(watch, begin)
    assert (older["process"]["ppid"], older["process"]["parent_comm"]) == (None, None)
    assert newer["process"]["ppid"] == forkers[1]


def test_a_replaced_file_without_a_build_id_is_known_by_its_inode(watch, actor, scratch):
    def begin():
        without_note = ACTOR.read_bytes().replace(b"\3\0\0\0GNU\0", b"\3\0\0\0XXX\0")
        (scratch / "new").write_bytes(without_note)
        (scratch / "new").chmod(0o755)
        inodes.append((scratch / "new").stat().st_ino)
        (scratch / "new").rename(scratch / "app")
        return actor.ready(["exec", scratch / "app", *actor.argv("say wait call wait")[1:]])

    inodes = []
    events = older_and_newer(watch, begin)
    frames = [event["stack"]["user"][1] for event in events]
    assert [(frame["build_id"], frame["inode"]) for frame in frames] == [
        (None, inode) for inode in inodes]
    assert frames[0]["dev"] == frames[1]["dev"] and "generation" not in frames[0]
    shutil.copy(os.path.realpath("/bin/true"), scratch / "new")
    (scratch / "new").rename(scratch / "app")
    for event in events:
        folded = harness.run([harness.TRACEPOINTCTL, "export", "--format=folded", "-"],
                             input=json.dumps(event) + "\n").stdout
        assert "chain_outer;chain_inner" in folded
