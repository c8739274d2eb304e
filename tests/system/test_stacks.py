"""stack, and timed samples. The client's tests cover the naming of user frames."""

import re
import struct
import time

import harness
import pytest
from actors import ACTOR

IMAGE = ACTOR.read_bytes() if ACTOR.exists() else b""


def functions():
    """The actor's functions, and the range of file offsets of each."""
    table, = struct.unpack_from("Q", IMAGE, 0x28)
    count, = struct.unpack_from("H", IMAGE, 0x3c)
    sections = [struct.unpack_from("IIQQQQI", IMAGE, table + 64 * i) for i in range(count)]
    *_, start, size, names = next(section for section in sections if section[1] == 2)
    for name, kind, _, home, address, length in struct.iter_unpack("IBBHQQ", IMAGE[start:][:size]):
        if kind & 15 == 2 and length:
            offset = address - sections[home][3] + sections[home][4]
            at = sections[names][4] + name
            yield IMAGE[at:IMAGE.index(0, at)].decode(), range(offset, offset + length)


def chain(event):
    """The names of the frames that lie in the actor."""
    known = list(functions())
    return [name for frame in event["stack"]["user"] if frame["file"] == str(ACTOR)
            for name, offsets in known if frame["offset"] - 1 in offsets]


@pytest.mark.parametrize("steps", ["call", "fork call", "thread call"])
def test_a_call_chain_is_placed_after_its_process_is_gone(watch, actor, steps):
    daemon = watch("stack = user")
    stream = daemon.stream()
    with daemon.frozen():
        actor.run(steps)
    (event,) = stream.events(1)
    assert list(event["stack"]) == ["user"]
    assert "libc" in event["stack"]["user"][0]["file"]
    assert "chain_inner chain_outer" in " ".join(chain(event))
    frame = event["stack"]["user"][1]
    if harness.LINUX >= (5, 12):
        assert b"GNU\0" + bytes.fromhex(frame["build_id"]) in IMAGE
    else:
        assert (frame["build_id"], frame["inode"]) == (None, ACTOR.stat().st_ino)


def test_a_process_older_than_the_daemon_has_its_frames_placed(watch, actor):
    """An event waits 250 ms for /proc. A guest that shares its core can take longer than that."""
    calls = 20 if harness.IN_GUEST else 1
    process = actor.ready("say wait " + calls * "call wait ")
    stream = watch("stack = user").stream()
    for _ in range(calls):
        process.stdin.write(b".")
        (event,) = stream.events(1)
        if event["comm"] is not None:
            break
        time.sleep(0.25)
    assert "chain_inner chain_outer" in " ".join(chain(event))


def test_a_frame_that_cannot_be_placed_keeps_its_address(watch, actor):
    process = actor.ready("say wait call")
    daemon = watch("stack = user")
    stream = daemon.stream()
    with daemon.frozen():
        process.release()
        process.finish()
    frame = stream.events(1)[0]["stack"]["user"][0]
    assert int(frame.pop("address"), 16) > 0
    assert frame == {"file": None, "offset": None, "build_id": None}


def test_kernel_frames_are_named(start, actor, cgroup):
    stream = start(f"[subscription a]\nevent = sched_process_fork\ncgroup = {cgroup.path}\n"
                   "stack = kernel").stream()
    actor.run("fork")
    stack = stream.events(1)[0]["stack"]
    assert list(stack) == ["kernel"]
    assert any(re.fullmatch(r"kernel_clone\+0x[0-9a-f]+", frame) for frame in stack["kernel"])


def test_a_stack_deeper_than_the_kernel_s_limit_says_so(watch, actor):
    stream = watch("stack = kernel, user").stream()
    actor.run("call deep")
    shallow, deep = stream.events(2)
    assert ("truncated" in shallow, deep["truncated"]) == (False, [".stack.user"])


def test_timed_samples_show_where_a_process_spends_its_time(start, actor):
    process = actor.ready("say wait spin=100000")
    stream = start(f"[subscription a]\nevent = cpu-clock\nfrequency = 200\npid = {process.pid}\n"
                   "stack = user\ncontext = process").stream()
    process.release()
    events = stream.events(30)
    assert {(event["event"], event["pid"], event["process"]["exe"]) for event in events} == {
        ("cpu-clock", process.pid, str(ACTOR))}
    assert sum("chain_outer" in chain(event) for event in events) >= 20
    # A timer can be late, but 29 periods cannot pass in the time of 20.
    assert events[-1]["mono_ns"] - events[0]["mono_ns"] > 20 * 5_000_000


def test_sample_every_keeps_one_call_in_n_and_gives_its_weight(start, lseeks, workload):
    daemon = start(f"[subscription a]\n{lseeks}\nsample_every = 10")
    stream = daemon.stream()
    workload.run(1000, cpu=harness.CPUS[0])
    daemon.stop()
    events = [record for record in stream.rest() if record["type"] == "event"]
    assert harness.numbers(events) == list(range(9, 1000, 10))
    assert {event["weight"] for event in events} == {10}
