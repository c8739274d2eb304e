"""The section `jobs`: whole jobs, by tracepointd, a program of libbpf-tools and a bpftrace line.

The kernel confines each tool to the workload, by its pid or its cgroup. Each has its default
buffers, and writes to a socket whose reader is not counted. A tool's CPU time runs from when it is
ready until it is idle again, so neither compiling a program nor ending costs a peer anything.
"""

import contextlib
import dataclasses
import functools
import re
import shutil
import signal
import socket
import statistics
import string
import tempfile
from pathlib import Path
from typing import Callable

import actors
import harness
import tools
from report import Column, in_turns, median_of, table

SECONDS = 1.5


@dataclasses.dataclass
class Job:
    """The texts may use $pid, $program, and the cgroup's $cgroup, $cgroup_directory and $cgroup_id.

    bpftrace's own variables pass through."""

    title: str
    mode: str
    rate: int
    config: Callable[[harness.Build], str]
    libbpf: str
    libbpf_pattern: str  # see count_in()
    bpftrace: str
    bpftrace_pattern: str

    @property
    def count(self):
        return int(self.rate * SECONDS)


def recipe(build, name):
    return (build.source / f"conf/recipes/{name}.conf").read_text()


def confined_run_queue_delay(build):
    """A scope would let every other task's switches into the ring, as ends. Filters do not."""
    config = recipe(build, "run-queue-delay")
    for old, new in (("next_pid != 0", "next_pid == $pid"), ("prev_pid != 0", "prev_pid == $pid"),
                     ("run-queue-delay]\n", "run-queue-delay]\nfilter = pid == $pid\n")):
        assert old in config, f"the recipe run-queue-delay no longer has {old!r}"
        config = config.replace(old, new)
    return config


LIBBPF_BUCKET = r"^ *\d+ -> \d+ +: (\d+)"
BPFTRACE_BUCKET = r"^[\[(].*[\])] +(\d+) \|"

JOBS = [
    Job("Execs", "exec", 1000,
        lambda build: recipe(build, "execs").replace("execs]\n", "execs]\ncgroup = $cgroup\n"),
        "execsnoop --cgroup $cgroup_directory", r" --count=0 *$",
        """tracepoint:syscalls:sys_enter_execve /cgroup == $cgroup_id/ {
               printf("%llu %d %s ", nsecs, pid, comm); join(args->argv); }""", r" --count=0$"),
    # The recipe `opens` needs kprobes. This is what opensnoop does; without kprobes, `optional`
    # leaves out the path.
    Job("Opens", "open", 10_000,
        lambda build: """[subscription a]
            event = syscalls:sys_enter_openat
            fetch = str(filename) as path
            until = syscalls:sys_exit_openat
            match = tid
            optional = yes
            pid = $pid""",
        "opensnoop --pid $pid", r" /etc/passwd$",
        """tracepoint:syscalls:sys_enter_openat /pid == $pid/ { @name[tid] = args->filename; }
           tracepoint:syscalls:sys_exit_openat /@name[tid]/ {
               printf("%d %s %d %s\\n", pid, comm, args->ret, str(@name[tid]));
               delete(@name[tid]); }""", r" /etc/passwd$"),
    # Two processes take turns on one CPU, and one of them is watched.
    Job("Run-queue waits", "switch", 30_000, confined_run_queue_delay,
        "runqlat --pid $pid", LIBBPF_BUCKET,
        """tracepoint:sched:sched_wakeup, tracepoint:sched:sched_wakeup_new /args->pid == $pid/ {
               @queued[args->pid] = nsecs; }
           tracepoint:sched:sched_switch {
               if (args->prev_pid == $pid && (args->prev_state & 0xff) == 0) {
                   @queued[args->prev_pid] = nsecs; }
               if (args->next_pid == $pid) {
                   $since = @queued[args->next_pid];
                   if ($since) { @us = hist((nsecs - $since) / 1000); }
                   delete(@queued[args->next_pid]); } }""", BPFTRACE_BUCKET),
    Job("System calls by process", "lseek", 200_000,
        lambda build: """[subscription a]
            event = raw_syscalls:sys_enter
            interval = 10s
            by = pid, comm
            pid = $pid""",
        "syscount --process --pid $pid", r"^\d+ +workload +(\d+)",
        "tracepoint:raw_syscalls:sys_enter /pid == $pid/ { @[pid, comm] = count(); }",
        r"^@\[\d+, workload\]: (\d+)"),
    Job("A function's latency", "call", 20_000,
        lambda build: """[subscription a]
            event = uprobe:$program:step_call
            until = return
            interval = 10s
            histogram = duration_ns
            pid = $pid""",
        "funclatency --pid $pid :step_call", LIBBPF_BUCKET,
        """uprobe:$program:step_call /pid == $pid/ { @began[tid] = nsecs; }
           uretprobe:$program:step_call /@began[tid]/ {
               @ns = hist(nsecs - @began[tid]); delete(@began[tid]); }""", BPFTRACE_BUCKET),
]


def count_in(text, pattern):
    """A line that matches stands for one event, or for as many as the pattern's group says."""
    return sum(int(match[1]) if match.groups() else 1 for match in re.finditer(pattern, text, re.M))


class DoesNotRun(Exception):
    pass


class Saving(tools.Tool):
    """start(fill) takes a function that fills in a job's texts. seen() comes after stop()."""

    def save(self, connection):
        self.file = self.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
        with connection:
            self.reader = self.enter_context(
                harness.Process(["cat"], stdin=connection, stdout=self.file))

    def output(self):
        self.reader.finish()
        self.file.seek(0)
        return self.file.read()


class Ours(Saving, tools.Tracepointd):
    def __init__(self, job, build):
        super().__init__(re.sub(r"(?m)^ +", "", job.config(build)), readers=0, build=build)

    def start(self, fill):
        self.config = fill(self.config)
        super().start(None)
        self.save(self.daemon.stream().socket)

    def stop(self):
        return tools.Tool.stop(self)

    def seen(self):
        records = harness.parse_lines(self.output())
        self.lacks_paths = any(one["fields"].get("path", "") is None
                               for one in records if one["type"] == "event")
        return sum(one.get("count", 1) for one in records if one["type"] in ("event", "summary"))


class Peer(Saving):
    stop_signal = signal.SIGINT

    def __init__(self, name, argv, pattern):
        super().__init__()
        self.name, self.argv, self.pattern = name, argv, pattern

    def start(self, fill):
        def is_waiting():
            if peer.poll() is not None:
                errors.seek(0)
                raise DoesNotRun(" ".join(errors.read().splitlines()[-2:]))
            return re.search("poll|nanosleep", Path(f"/proc/{peer.pid}/wchan").read_text())

        errors = self.enter_context(tempfile.TemporaryFile("w+"))
        theirs, ours = socket.socketpair()
        self.save(ours)
        with theirs:
            peer = self.spawn(map(fill, self.argv), stdout=theirs, stderr=errors)
        harness.wait_for(is_waiting, self.name)

    def seen(self):
        return count_in(self.output(), self.pattern)


@dataclasses.dataclass
class Trial:
    """The times are for each event. Those that a tool missed do not share its cost."""

    tool_ns: float
    workload_ns: float
    missed: float
    resident_kib: int


def trial(job, program, tool):
    argv = harness.Workload(tools.MAGIC, None).argv(
        mode=job.mode, count=job.count, rate=job.rate, cpu=harness.CPUS[-1], wait=True)
    with contextlib.ExitStack() as cleanup:
        cgroup = actors.Cgroup(cleanup)
        workload = cleanup.enter_context(harness.Process([program, *argv[1:]], env={}))
        (cgroup.directory / "cgroup.procs").write_text(str(workload.pid))
        cleanup.enter_context(tool).start(lambda text: string.Template(text).safe_substitute(
            pid=workload.pid, program=program, cgroup=cgroup.path,
            cgroup_directory=cgroup.directory, cgroup_id=cgroup.directory.stat().st_ino))
        tool.settle()
        tool_ns, workload_ns = -tool.cpu_ns(), -tools.cgroup_cpu_ns(cgroup)
        workload.release()
        workload.finish()
        tool.settle()
        tool_ns += tool.cpu_ns()
        workload_ns += tools.cgroup_cpu_ns(cgroup)
        resident_kib = sum(tools.memory_kib(one.pid, "VmRSS") for one in tool.processes)
        tool.stop()
        seen = tool.seen() if tool.processes else job.count
    # The workload's pauses and preemptions add some system calls and waits.
    if not job.count / 2 <= seen <= job.count * 2:
        raise RuntimeError(f"{job.title}: {tool.name} saw {seen} events of {job.count}")
    return Trial(tool_ns / min(seen, job.count), workload_ns / job.count,
                 max(0, 1 - seen / job.count), resident_kib)


def compare_job(options, job, program):
    def ours(build):
        tool = Ours(job, build)
        result = trial(job, program, tool)
        if tool.lacks_paths:
            remarks.add("tracepointd does less than its peers here: it has no paths, "
                        "for want of kprobes.")
        return result

    def peer(name, argv, pattern, build):
        try:
            return trial(job, program, Peer(name, argv, pattern))
        except DoesNotRun as error:
            remarks.add(f"{name} is left out, as it does not run here: {error}")
            return None

    def added_ns(trials):
        untraced = results[tools.Untraced.name]
        return (trials.median(lambda one: one.tool_ns + one.workload_ns)
                - untraced.median(lambda one: one.workload_ns))

    remarks = set()
    commands = {job.libbpf.split()[0]: (job.libbpf.split(), job.libbpf_pattern)}
    for command in filter(None, (tools.Bpftrace.command, tools.NEWER_BPFTRACE)):
        commands[tools.bpftrace_version(command)] = ([command, "-B", "full", "-e", job.bpftrace],
                                                     job.bpftrace_pattern)
    peers = {name: functools.partial(peer, name, *commands[name]) for name in commands}
    peers[tools.Untraced.name] = lambda build: trial(job, program, tools.Untraced())
    results = in_turns(options, {Ours.name: ours, **peers}, peers=peers)
    table({name: trials for name, trials in results.items()
           if all(trials) and name != tools.Untraced.name},
          Column("Added CPU per event", added_ns, "{:,.0f} ns"),
          Column("Ratio", lambda trials: added_ns(trials) / added_ns(trials.yardstick), "{:.2f}"),
          median_of("Of it, in the tool", lambda one: one.tool_ns, "{:,.0f} ns"),
          median_of("Missed", lambda one: one.missed,
                    lambda share: f"{share:.2%}" if share else "none"),
          median_of("Resident memory", lambda one: one.resident_kib / 1024, "{:.1f} MiB"),
          heading=f"{job.title}, {job.rate:,} a second")
    untraced_ns = [one.workload_ns for one in results[tools.Untraced.name]]
    print(f"\nUntraced, an event takes {statistics.median(untraced_ns):,.0f} ns; "
          f"the rounds differ by {max(untraced_ns) - min(untraced_ns):,.0f} ns.",
          *sorted(remarks), sep="\n", end="\n\n")


def compare(options):
    with tempfile.TemporaryDirectory(prefix="tpd") as directory:
        program = Path(shutil.copy(harness.WORKLOAD, directory))
        for job in JOBS:
            compare_job(options, job, program)
