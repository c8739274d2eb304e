"""A user frame is named only from a file that is proved to be the mapped one."""

import datetime
import fcntl
import json
import os
import re
import shutil
import socket
import struct
import time

import harness
import pytest

pytestmark = pytest.mark.host_only

FS_IOC_GETVERSION = 0x80087601
PROGRAM = """
#include <unistd.h>
void NAME(void) { char c; write(1, "{}\\n", 3); read(0, &c, 1); }
const char *distinct = TEXT; /* the build id does not cover the names of symbols */
int main(void) { NAME(); }
"""


def build(path, name, proof):
    """Builds a program, and returns the frame that the daemon would give for its function."""
    path.parent.mkdir(exist_ok=True)
    style = "sha1" if proof == "build_id" else "none"
    harness.run(["cc", "-w", "-pie", f"-DNAME={name}", f'-DTEXT="{name}"',
                 f"-Wl,--build-id={style}", "-o", path, "-xc", "-"], input=PROGRAM)
    offset = re.search(rf"<{name}> \(File Offset: (\w+)\):",
                       harness.run(["objdump", "-dF", path]).stdout)[1]
    frame = {"file": str(path), "offset": int(offset, 16) + 1}
    if proof == "build_id":
        notes = harness.run(["readelf", "-n", path]).stdout
        return {**frame, "build_id": re.search(r"Build ID: (\w+)", notes)[1]}
    info = path.stat()
    return {**frame, "dev": f"{os.major(info.st_dev)}:{os.minor(info.st_dev)}",
            "inode": info.st_ino}


def event(frame, pid=0, **more):
    now = datetime.datetime.now(datetime.timezone.utc).isoformat()
    time.sleep(0.02)  # a file's times are those of the last clock tick
    return json.dumps({"type": "event", "sub": "a", "seq": 0, "time": now, "pid": pid,
                       "comm": "app", "host": socket.gethostname(), "stack": {"user": [frame]},
                       **more}) + "\n"


def name_in(line):
    output = harness.run([harness.TRACEPOINTCTL, "export", "--format=folded", "-"],
                         input=line).stdout
    return re.fullmatch(r"app;(.*) 1\n", output)[1]


@pytest.fixture(params=["build_id", "inode"])
def proof(request):
    return request.param


def test_a_container_s_file_is_found_and_the_host_s_is_not_taken_for_it(scratch, spawn, proof):
    build(scratch / "opt/app", "host_code", proof)
    frame = {**build(scratch / "image/app", "real_work", proof), "file": f"{scratch}/opt/app"}
    app = spawn(["unshare", "--mount", "sh", "-ec",
                 f"mount --bind {scratch}/image {scratch}/opt; exec {scratch}/opt/app"])
    app.output.line()
    assert name_in(event(frame, app.pid)) == "real_work"
    assert name_in(event(frame, process={"ppid": app.pid})) == "real_work"
    assert name_in(event(frame)) == "[app]"


def test_a_replaced_file_is_found_only_while_its_process_runs(scratch, spawn, proof):
    frame = build(scratch / "app", "old_work", proof)
    app = spawn([scratch / "app"])
    app.output.line()
    line = event(frame, app.pid)
    build(scratch / "new", "new_work", proof)
    (scratch / "new").rename(scratch / "app")
    assert name_in(line) == "old_work"
    app.release()
    app.finish()
    assert name_in(line) == "[app]"


def test_a_file_rewritten_in_place_names_nothing(scratch, proof):
    build(scratch / "new", "new_work", proof)
    line = event(build(scratch / "app", "old_work", proof))
    assert name_in(line) == "old_work"
    shutil.copy2(scratch / "new", scratch / "app")  # with its older mtime
    assert name_in(line) == "[app]"


def test_a_live_reader_notices_that_a_file_was_rewritten(scratch, spawn):
    def shown():
        show.stdin.write(event(frame).encode())
        show.stdin.flush()
        return [show.output.line() for _ in range(2)][1]

    build(scratch / "new", "new_work", "inode")
    frame = build(scratch / "app", "old_work", "inode")
    show = spawn([harness.TRACEPOINTCTL, "show", "--text", "-"])
    assert "old_work" in str(shown())
    shutil.copyfile(scratch / "new", scratch / "app")
    assert "new_work" in str(shown())


def test_a_path_alone_or_another_host_s_inode_is_no_proof(scratch):
    frame = build(scratch / "app", "work", "inode")
    assert name_in(event({"file": frame["file"], "offset": frame["offset"]})) == "[app]"
    assert name_in(event(frame, host="elsewhere")) == "[app]"


def test_a_part_of_a_build_id_is_no_proof(scratch):
    frame = build(scratch / "app", "work", "build_id")
    assert name_in(event({**frame, "build_id": frame["build_id"][:2]})) == "[app]"


def test_the_generation_must_match(scratch):
    frame = build(scratch / "app", "work", "inode")
    try:
        with (scratch / "app").open() as file:
            generation, = struct.unpack("I4x", fcntl.ioctl(file, FS_IOC_GETVERSION, bytes(8)))
    except OSError:
        pytest.skip("this file system has no generations")
    assert name_in(event({**frame, "generation": generation})) == "work"
    assert name_in(event({**frame, "generation": generation ^ 1})) == "[app]"


def test_a_stripped_file_is_named_from_the_debug_file_in_its_container(scratch, spawn):
    frame = build(scratch / "app", "work", "build_id")
    debug = scratch / f"lib/debug/.build-id/{frame['build_id'][:2]}/{frame['build_id'][2:]}.debug"
    debug.parent.mkdir(parents=True)
    harness.run(["objcopy", "--only-keep-debug", scratch / "app", debug])
    harness.run(["strip", scratch / "app"])
    holder = spawn(["unshare", "--mount", "/usr/bin/python3", "-c", f"""if True:
        import ctypes
        MS_BIND = 4096
        assert ctypes.CDLL(None).mount(b"{scratch}/lib", b"/usr/lib", None, MS_BIND, None) == 0
        print("{{}}", flush=True)
        input()"""])
    holder.output.line()
    assert name_in(event(frame)) == "[app]"
    assert name_in(event(frame, holder.pid)) == "work"
