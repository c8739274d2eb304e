"""What any user's process can do in a loop leaves the daemon's memory and answers sound."""

import sys

import harness
import probes
import pytest

pytestmark = pytest.mark.host_only

REMAP = """
import ctypes, os, sys
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]
READ_EXEC, PRIVATE, FIXED, PAGE = 5, 2, 16, os.sysconf("SC_PAGESIZE")
fd = os.open("/bin/sh", os.O_RDONLY)
places = [libc.mmap(None, PAGE, READ_EXEC, PRIVATE, fd, 0) for _ in range(4000)]
for turn, place in enumerate(places * 2):
    libc.mmap(place, PAGE, READ_EXEC, PRIVATE | FIXED, fd, PAGE * (1 + turn // 4000))
libc.syscall(*map(ctypes.c_long, (int(sys.argv[1]), -1, 0, int(sys.argv[2]))))
"""


def test_replacing_one_of_many_mappings_again_and_again_copies_few_lists(watch, actor):
    lseek = harness.run(["cc", "-E", "-P", "-"], input="#include <sys/syscall.h>\nSYS_lseek")
    daemon = watch("stack = user\ncontext = cmdline\nbuffer = 4M")
    stream = daemon.stream()
    before_kib = int(daemon.proc_status("VmHWM"))
    with daemon.frozen():
        actor.run(["exec", sys.executable, "-c", REMAP, lseek.stdout.split()[-1], str(actor.magic)])
    assert "libc" in stream.events(1)[0]["stack"]["user"][0]["file"]
    probes.assert_memory_below(int(daemon.proc_status("VmHWM")) - before_kib, 64 * 1024)
