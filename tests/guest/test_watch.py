"""watch:PATH, against changes that are known. Starting a daemon takes seconds under emulation, so
each test asks one for all that it needs."""

import ctypes
import mmap
import os
import random
import re
import shutil
import socket
import struct
import subprocess
import time
from pathlib import Path

import harness
import machine
import pytest
from machine import follow

LIBC = ctypes.CDLL(None, use_errno=True)
DEEP = Path(*"abcdefghijklmnopqrst")


class Watched:
    """Compares a subscription's events with what was done, up to a last change of its own."""

    def __init__(self, stream, tree):
        self.stream, self.tree = stream, tree

    def take(self):
        os.mkfifo(last := self.tree / "last")
        last.unlink()
        self.records = self.stream.until(lambda record: record.get("fields") == {
            "op": "delete", "path": str(last), "new_path": None})
        self.events = [record for record in self.records if record["type"] == "event"][:-2]
        return [tuple(filter(None, event["fields"].values())) for event in self.events]

    def expect(self, *changes):
        assert self.take() == [tuple(map(str, change)) for change in changes]

    def await_whole_path(self, path):
        def is_whole():
            os.utime(path)
            (_, seen), = self.take()
            assert seen == str(path) or str(path).endswith(seen.removeprefix("..."))
            assert (seen != str(path)) == (self.events[0].get("truncated") == ["path"])
            return seen == str(path)
        harness.wait_for(is_whole)


def append(path):
    os.close(os.open(path, os.O_WRONLY | os.O_APPEND))


def mount(cleanup, target, *arguments):
    target.mkdir(parents=True, exist_ok=True)
    harness.run(["mount", *arguments, target])
    cleanup.callback(harness.run, ["umount", "--lazy", target], status=None)


def syscall(number, *arguments):
    return LIBC.syscall(*(ctypes.c_long(each) if isinstance(each, int) else each
                          for each in (number, *arguments)))


def append_through_io_uring(path):
    parameters, name = ctypes.create_string_buffer(120), ctypes.create_string_buffer(bytes(path))
    ring = syscall(425, 1, parameters)  # io_uring_setup
    (tail_offset,) = struct.unpack_from("I", parameters, 44)
    with mmap.mmap(ring, 256) as queue, mmap.mmap(ring, 64, offset=0x10000000) as entry:
        # IORING_OP_OPENAT, with IOSQE_ASYNC so that a worker thread runs it
        struct.pack_into("BBHiQQII", entry, 0, 18, 0x10, 0, -100, 0, ctypes.addressof(name), 0,
                         os.O_WRONLY)
        struct.pack_into("I", queue, tail_offset, 1)
        assert syscall(426, ring, 1, 1, 1, 0, 0) == 1  # io_uring_enter
    os.close(ring)


def exchange(one, other):
    assert LIBC.renameat2(-100, bytes(one), -100, bytes(other), 2) == 0


@pytest.fixture
def tree(cleanup):
    """/srv/app, on the root file system, with /srv/apple beside it."""
    for path in Path("/srv/app"), Path("/srv/apple"):
        path.mkdir(parents=True)
        cleanup.callback(shutil.rmtree, path)
    return Path("/srv/app")


def check_each_kind_of_change(watched, tree, outside):
    file = tree / "a b\né"
    file.write_text("x")
    watched.expect(("create", file), ("write", file))
    file.write_text("y")
    file.read_text()
    os.truncate(file, 0)
    Path("/proc/sys/vm/drop_caches").write_text("2")
    os.close(os.open(file, os.O_RDONLY | os.O_CREAT))
    watched.expect(*[("write", file)] * 2)
    file.chmod(0o600)
    os.chown(file, 1, 1)
    os.utime(file)
    os.setxattr(file, "user.a", b"1")
    os.removexattr(file, "user.a")
    watched.expect(*[("attrib", file)] * 5)

    made = [tree / name for name in ("directory", "node", "pipe", "symlink", "socket")]
    made[0].mkdir()
    os.mknod(made[1])
    os.mkfifo(made[2])
    made[3].symlink_to("/absent")
    with socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(made[4]))
    exchange(made[1], made[2])
    made[0].rmdir()
    for path in made[1:]:
        path.unlink()
    watched.expect(*(("create", path) for path in made), ("rename", made[1], made[2]),
                   *(("delete", path) for path in made))

    os.link(file, outside / "link")
    file.rename(outside / "moved")
    (outside / "moved").rename(tree / "file")
    append(outside / "link")
    (outside / "link").unlink()
    watched.expect(("link", file, outside / "link"), ("rename", file, outside / "moved"),
                   ("rename", outside / "moved", tree / "file"))


def check_that_failures_are_no_events(watched, tree):
    (tree / "full/inner").mkdir(parents=True)
    watched.take()
    with pytest.raises(OSError):
        (tree / "full").rmdir()
    with pytest.raises(OSError):
        (tree / "full/inner").rename(tree / "file")
    harness.run(["sh", "-c", "chmod 777 file; rm -f file; mkdir new; mv file new; echo > file"],
                cwd=tree, user=65534, status=2)
    # Debian 11's cloud kernel has no hook after a chmod, so the refused one is seen too.
    has_hook = not os.uname().release.startswith("5.10.")
    watched.expect(*[] if has_hook else [("attrib", tree / "file")])


def check_each_way_to_a_file(watched, tree, outside, cleanup):
    file = tree / "file"
    (outside / "symlink").symlink_to("../app/file")
    mount(cleanup, outside / "bound", "--bind", tree)
    harness.run(["sh", "-c", "echo >> ../.././file"], cwd=tree / "full/inner")
    append(outside / "symlink")
    append(outside / "bound/file")
    append_through_io_uring(file)
    harness.run(["unshare", "--mount", "--pid", "--fork", "sh", "-c",
                 f"mount --bind {tree} /mnt && mount -t tmpfs none /srv && mkdir {tree} && "
                 f"echo > {file} && echo >> /mnt/file"])
    watched.expect(*[("write", file)] * 5)
    assert watched.events[1]["pid"] == os.getpid()


def check_mounts_below(watched, tree, outside, cleanup):
    for name in "lower", "upper", "work":
        (outside / name).mkdir()
    mount(cleanup, tree / "overlay", "-t", "overlay", "none", "-o",
          f"lowerdir={outside}/lower,upperdir={outside}/upper,workdir={outside}/work")
    watched.stream.until(lambda record: record.get("reason") == "reattached")
    (new := tree / "overlay/new").write_text("x")
    watched.expect(("create", new), ("write", new))


def test_a_watch_under_the_unit_sees_each_change_by_its_real_path(service, tree, cleanup):
    outside = tree.with_name("apple")
    (tree / DEEP).mkdir(parents=True)
    unit = service(f"[subscription files]\nevent = watch:{outside}/../app/")
    watched = Watched(unit.stream(), tree)
    check_each_kind_of_change(watched, tree, outside)
    check_that_failures_are_no_events(watched, tree)
    check_each_way_to_a_file(watched, tree, outside, cleanup)
    (tree / DEEP).chmod(0o700)
    watched.expect(("attrib", tree / DEEP))
    check_mounts_below(watched, tree, outside, cleanup)

    done = unit.ctl("trace", "--text", "watch:.", "--filter", 'op == "delete" and path ~ "*.conf"',
                    "--", "sh", "-c", "echo > a.conf; rm file a.conf", cwd=tree)
    assert re.fullmatch(rf"\S+ rm\[\d+\] delete {tree}/a.conf", done.stdout.splitlines()[-1])
    assert len(done.stdout.splitlines()) == 2
    for arguments, reason in {("watch:/srv/ap",): "there is no /srv/ap", ("watch:/srv/*",): "glob",
                              ("watch:/srv", "--fetch", "arg0"): "are fixed",
                              ("watch:/srv", "--until", "return"): "has no return"}.items():
        assert reason in unit.ctl("trace", *arguments, status=1).stderr


def test_a_watch_follows_a_link_to_a_like_place_and_bears_a_bound_namespace(start, tree, cleanup):
    """The kernel's filter is the same for both releases. A namespace's root is no path."""
    old, new = tree / "1/conf", tree / "2/conf"
    old.mkdir(parents=True)
    new.mkdir(parents=True)
    (tree / "current").symlink_to("1")
    (namespace := old / "netns").touch()
    harness.run(["mount", "--bind", "/proc/self/ns/net", namespace])
    cleanup.callback(harness.run, ["umount", namespace])
    daemon = start(f"[subscription a]\nevent = watch:{tree}/current/conf\n"
                   f"[subscription b]\nevent = watch:{namespace}")
    stream = follow(daemon, "a")
    Watched(stream, old).expect()
    (tree / "next").symlink_to("2")
    (tree / "next").rename(tree / "current")
    stream.until(lambda record: record.get("reason") == "reattached")
    os.utime(old)
    os.utime(new)
    Watched(stream, new).expect(("attrib", new))


def shuffle(tree, rounds):
    """Makes, moves and removes directories at random, mostly far down. Returns what it did."""
    chance, done = random.Random(1), []
    for number in range(rounds):
        found = sorted((Path(top) for top, _, _ in os.walk(tree)), key=lambda path: len(path.parts))
        place, other = chance.choice(found[len(found) // 2:]), chance.choice(found[1:])
        new, choice = place / str(number), chance.random()
        if choice < 0.4:
            new.mkdir()
            done.append(("create", new))
        elif choice < 0.6 and not place.is_relative_to(other):
            other.rename(new)
            done.append(("rename", other, new))
        elif choice < 0.7 and not place.is_relative_to(other) and not other.is_relative_to(place):
            exchange(place, other)
            done.append(("rename", place, other))
        elif choice < 0.8 and not any(place.iterdir()):
            place.rmdir()
            done.append(("delete", place))
        else:
            os.utime(place)
            done.append(("attrib", place))
    return done


def test_a_path_of_any_depth_is_that_of_its_own_moment(start, tree, cleanup):
    outside = tree.with_name("apple")
    (tree / "old" / DEEP).mkdir(parents=True)
    (single := outside / str(DEEP).upper() / "single").parent.mkdir(parents=True)
    single.touch()
    config = (f"[subscription a]\nevent = watch:{tree}\npid = {os.getpid()}\nbuffer = 256K\n"
              f"[subscription single]\nevent = watch:{single}")
    daemon = start(config)
    watched, of_single = Watched(follow(daemon, "a"), tree), follow(daemon, "single")

    # All of this is over before the daemon reads any of it.
    with daemon.frozen():
        done = shuffle(tree, 120)
        (outside / "new" / DEEP).mkdir(parents=True)
        for name in "sibling", "single":
            append(shutil.copyfile("/dev/null", single.with_name("copy")))
            single.with_name("copy").rename(single.with_name(name))
    watched.expect(*done)
    assert of_single.next("event")["fields"] == {
        "op": "rename", "path": str(single.with_name("copy")), "new_path": str(single)}

    # A process outside the scope moves an ancestor.
    (tree / "one" / DEEP).mkdir(parents=True)
    watched.take()
    harness.run(["systemd-run", "--quiet", "--wait", "mv", tree / "one", tree / "two"])
    os.utime(tree / "two" / DEEP)
    (tree / "two").rename(outside / "two")
    os.utime(outside / "two" / DEEP)
    watched.expect(("attrib", tree / "two" / DEEP), ("rename", tree / "two", outside / "two"))

    # A reload hands the table on, and a pause has it read again.
    (tree / "five" / DEEP).mkdir(parents=True)
    watched.take()
    daemon.reload(config.replace("buffer", "max_rate = 100000\nbuffer"))
    os.utime(tree / "five" / DEEP)
    watched.expect(("attrib", tree / "five" / DEEP))
    daemon.ctl("pause", "a")
    (tree / "five").rename(tree / "six")
    daemon.ctl("resume", "a")
    watched.await_whole_path(tree / "six" / DEEP)

    # A tree that comes in is not known until it has been read.
    (outside / "two/a").rename(outside / "two/z")
    (outside / "two").rename(tree / "three")
    watched.take()
    watched.await_whole_path(deep := tree / "three/z" / DEEP.relative_to("a"))

    # The kernel drops what happens elsewhere, so that fills no ring. A loss can hide a rename.
    cleanup.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
    os.sched_setaffinity(0, {0})
    with daemon.frozen():
        for _ in range(1100):
            os.utime(outside)
    watched.take()
    assert len(watched.records) == 2
    with daemon.frozen():
        for _ in range(1100):
            os.utime(tree)
        (tree / "three").rename(tree / "four")
    watched.stream.until("lost")
    watched.take()
    watched.await_whole_path(tree / "four" / deep.relative_to(tree / "three"))


WORKLOAD = """mkdir -p d/e; echo 1 > d/e/f; echo 2 >> d/e/f; chmod 600 d/e/f; chown 1 d/e/f
    ln d/e/f d/hard; ln -s e/f d/soft; echo 3 >> d/soft; mv d/hard d/moved; sed -i s/1/4/ d/moved
    cat d/moved; truncate -s 0 d/moved; touch ../apple/not; rm -r d; mkdir done"""


@pytest.mark.skipif(os.uname().machine != "x86_64", reason=harness.NOT_APPLICABLE + "no auditd")
def test_a_watch_agrees_with_auditd(start, tree, cleanup):
    """Each process changes the same files by both accounts."""
    machine.systemctl("start", "auditd")
    cleanup.callback(machine.systemctl, "kill", "auditd")
    watched = Watched(start(f"[subscription a]\nevent = watch:{tree}").stream(), tree)
    key = f"watch{time.time_ns()}"
    harness.run(["auditctl", "-w", tree, "-p", "wa", "-k", key])
    cleanup.callback(harness.run, ["auditctl", "-D"])
    subprocess.run(["sh", "-ec", WORKLOAD], cwd=tree, check=True, stdout=subprocess.DEVNULL)
    watched.take()

    def audited():
        calls = {}
        for line in Path("/var/log/audit/audit.log").read_text().split("\n")[:-1]:
            calls.setdefault(line.split()[1], []).append(line)
        found = {(int(re.search(r" pid=(\d+)", call)[1]), Path(name).name)
                 for call in map("\n".join, calls.values())
                 if re.search(rf'success=yes.*key="{key}"', call) and "CONFIG_CHANGE" not in call
                 for name in re.findall(r' name="([^"]+)" inode.*nametype=(?!PARENT)', call)}
        return any(name == "done" for _, name in found) and found

    ours = {(event["pid"], Path(path).name) for event in watched.events
            for path in (event["fields"]["path"], event["fields"]["new_path"]) if path}
    # auditd gives the name that the caller used, and so has the link in place of its target.
    shell = next(event["pid"] for event in watched.events if event["comm"] == "sh")
    assert ours == harness.wait_for(audited, timeout=20) - {(shell, "soft")}
    assert len(ours) > 15
