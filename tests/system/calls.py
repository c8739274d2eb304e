"""System calls with arguments of a test's choice, from a named thread that filters can select."""

import concurrent.futures
import ctypes
import os
import platform
import threading
import time

PR_SET_NAME = 15
NUMBERS = {"x86_64": {"lseek": 8, "pread64": 17, "renameat2": 316},
           "aarch64": {"lseek": 62, "pread64": 67, "renameat2": 276}}

libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long


def syscall(name, *registers):
    """Passes whole registers, and returns what the kernel does: a result or a negative errno."""
    number = NUMBERS[platform.machine()][name]
    result = libc.syscall(*(ctypes.c_ulong(value) for value in (number, *registers)))
    return -ctypes.get_errno() if result == -1 else result


def sleep(ns):
    """One clock_nanosleep(), whatever this Python's time.sleep() would use."""
    assert libc.clock_nanosleep(time.CLOCK_MONOTONIC, 0, (ctypes.c_long * 2)(0, ns), None) == 0


def set_comm(name):
    assert libc.prctl(PR_SET_NAME, os.fsencode(name), 0, 0, 0) == 0


def pin(cpu):
    os.sched_setaffinity(0, {cpu})


class Thread(concurrent.futures.ThreadPoolExecutor):
    """One thread that runs functions on demand. `filter` selects what it does, and nothing else."""

    def __init__(self):
        super().__init__(max_workers=1)
        self.tid = self.run(threading.get_native_id)
        self.filter = f"common_pid == {self.tid}"

    def run(self, function, *args):
        return self.submit(function, *args).result()
