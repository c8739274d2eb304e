"""Profiles of Debian's own programs and one in C++, by tracepointd and by perf."""

import collections
import contextlib
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import actors
import harness
import profiles
from tools import cpu_ns, memory_kib

FREQUENCY = 999
# Both tools are judged by their names: a frame beyond libc's start of a program or a thread.
AT_ENTRY = re.compile(r"[^;]+;(__libc_start_main|start_thread)")
PYTHON = """
import asyncio, email.parser, json, re, sys
for n in range(int(sys.argv[1])):
    json.loads(json.dumps([{"key": [i, str(i)]} for i in range(200)], indent=1))
    sorted(range(300), key=lambda i: re.sub("1+", lambda match: match[0] * 2, str(i * n)))
"""

Profile = collections.namedtuple("Profile", "samples whole cpu_ns once_ns", defaults=[0])
AS_SUMMARIES = ("--recipe", harness.SOURCE / "conf/recipes/cpu-profile.conf", "--backlog", "64M")
AS_EVENTS = ("cpu-clock", "--stack", "kernel,user", "--unwind", "dwarf")


def programs(directory, length=4):
    """Each runs for about two seconds, times length."""
    harness.run(["g++", "-O2", "-pthread", "-o", directory / "shop",
                 harness.SOURCE / "tests/bench/shop.cpp"], timeout=300)
    return {"python3": ["/usr/bin/python3", "-c", PYTHON, 2500 * length],
            "xz": ["xz", "--stdout", "--force", *["/usr/bin/python3"] * (length // 2)],
            "C++": [directory / "shop", 100_000 * length]}


def own_cpu_ns(argv, output=os.devnull):
    """Runs a tool to its end. The time of the program that it starts is not counted."""
    with open(output, "wb") as file, harness.Process(argv, stdout=file) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        used_ns = cpu_ns(process.pid)
        process.finish()
    return used_ns


def product_pids(daemon):
    return [pid for pid in (daemon.pid, profiles.helper_of(daemon.pid)) if pid]


@contextlib.contextmanager
def daemon_with(build, config):
    with tempfile.TemporaryDirectory(prefix="tpd") as directory:
        with harness.Daemon(Path(directory), config, build=build) as daemon:
            daemon.start()
            yield daemon
            daemon.stop()
            daemon.log_path.write_text("")


def by_tracepointd(build, command, keys):
    """The daemon has no rules yet. It reads the kernel's symbols once, which is counted apart."""
    with daemon_with(build, "") as daemon:
        saved, folded = daemon.directory / "saved", daemon.directory / "folded"
        once_ns = -cpu_ns(daemon.pid)
        daemon.ctl("trace", "cpu-clock", "--frequency=1", "--stack=kernel", "--", "true")
        used_ns = -cpu_ns(daemon.pid)
        once_ns -= used_ns
        used_ns += own_cpu_ns([*daemon.ctl_argv, "trace", *keys, "--frequency", FREQUENCY,
                               "--output", saved, "--", *command])
        used_ns += sum(map(cpu_ns, product_pids(daemon)))
        used_ns += own_cpu_ns([build.tracepointctl, "export", "--format=folded", saved], folded)
        stacks = [line.rsplit(" ", 1) for line in folded.read_text().splitlines()]
    return Profile(sum(int(count) for _, count in stacks),
                   sum(int(count) for stack, count in stacks
                       if AT_ENTRY.match(stack.partition(";")[2])), used_ns, once_ns)


def by_perf(command, is_lean=False):
    """A lean perf is spared its dearest extras: build ids, and the names of inlined functions."""
    with tempfile.TemporaryDirectory(prefix="tpd") as directory:
        data, text = Path(directory, "data"), Path(directory, "text")
        used_ns = own_cpu_ns(["perf", "record", "--quiet", "--event=cpu-clock", "--freq", FREQUENCY,
                              "--call-graph=dwarf", "--no-buildid-cache",
                              *["--no-buildid", "--no-bpf-event"] * is_lean,
                              "--output", data, "--", *command])
        used_ns += own_cpu_ns(["perf", "script", "--input", data,
                               *["--no-inline", "--fields=comm,ip,sym"] * is_lean], text)
        samples = [re.findall(r"^\t *\w+ (.*)", sample, re.M)
                   for sample in text.read_text().strip().split("\n\n")]
    return Profile(len(samples), sum(bool(AT_ENTRY.search(";".join(reversed(frames))))
                                     for frames in samples), used_ns)


def left_on(build, commands, seconds):
    """Returns the share of a core, the samples a second, and the memory after each fifth."""
    recipe = (harness.SOURCE / "conf/recipes/cpu-profile.conf").read_text()
    with contextlib.ExitStack() as stack:
        cgroup = actors.Cgroup(stack)
        daemon = stack.enter_context(daemon_with(
            build, re.sub(r"(?m)^frequency .*", f"frequency = 49\ncgroup = {cgroup.path}", recipe)))
        reader = stack.enter_context(
            harness.Process([*daemon.ctl_argv, "tail"], stdout=subprocess.DEVNULL))
        for command in commands:
            stack.enter_context(harness.Process(
                ["sh", "-c", f'echo $$ > {cgroup.directory}/cgroup.procs; exec "$@"', "sh",
                 *command]))
        used_ns, memory = -cpu_ns(daemon.pid) - cpu_ns(reader.pid), []
        for _ in range(5):
            time.sleep(seconds / 5)
            memory.append(sum(memory_kib(pid, "VmRSS") for pid in product_pids(daemon)) / 1024)
        used_ns += sum(map(cpu_ns, [*product_pids(daemon), reader.pid]))
        daemon.request("pause", sub="cpu-profile")
        samples = daemon.request("totals")["subscriptions"]["cpu-profile"]["count"]
    return {"share": used_ns / 1e9 / seconds, "rate": samples / seconds, "memory": memory}
