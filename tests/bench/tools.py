"""The programs that the benchmark compares, behind one interface, and one trial of any of them.

Each writes a line for each event to a Unix socket, where grep counts the lines. A tool's CPU time
runs from the moment that it is ready to its exit, so starting up costs none of them anything.
"""

import contextlib
import dataclasses
import functools
import os
import re
import secrets
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import actors
import harness
import probes

MAGIC = 0x10000000 + secrets.randbelow(0x60000000)
FILTER = f"whence == {MAGIC}"
LSEEKS = f"event = syscalls:sys_enter_lseek\nfilter = {FILTER}\n"
RING_BYTES = 8 << 20
FLOOR = harness.BUILD / "tests/bench/floor"
EVENT_LINE = '^{"type":"event"'
NEWER_BPFTRACE = os.environ.get("TRACEPOINTD_NEWER_BPFTRACE")


def cpu_ns(pid):
    return time.clock_gettime_ns(~pid << 3 | 2)  # what clock_getcpuclockid() returns


def memory_kib(pid, name):
    return int(re.search(rf"{name}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def cgroup_cpu_ns(cgroup):
    """Of all its processes, those that have ended too."""
    return 1000 * int(re.search(r"usage_usec (\d+)",
                                (cgroup.directory / "cpu.stat").read_text())[1])


class Tool(contextlib.ExitStack):
    """start(traced_pid) returns once the tool is tracing, having filled processes and counters."""

    stop_signal = signal.SIGTERM

    def __init__(self):
        super().__init__()
        self.processes = []  # the first gets the signal to stop
        self.counters = []

    def spawn(self, argv, **options):
        self.processes.append(self.enter_context(harness.Process(argv, **options)))
        return self.processes[-1]

    def count_lines(self, connection, pattern):
        with connection:
            self.counters.append(self.enter_context(harness.Process(
                ["grep", "--count", "--text", pattern], stdin=connection, env={"LC_ALL": "C"})))

    def counted_socket(self, pattern):
        theirs, ours = socket.socketpair()
        self.count_lines(ours, pattern)
        return theirs

    def cpu_ns(self):
        return sum(cpu_ns(process.pid) for process in self.processes)

    def settle(self):
        """Waits until the tool has used less than 2% of a core for a moment."""
        before = None
        while before is None or self.cpu_ns() - before > 2e6:
            before = self.cpu_ns()
            time.sleep(0.1)

    def stop(self):
        """Returns all the CPU time that the tool used."""
        def have_ended():
            return all(os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG)
                       for process in self.processes)

        for _ in range(10):  # bpftrace can miss a signal
            os.kill(self.processes[0].pid, self.stop_signal)
            with contextlib.suppress(TimeoutError):
                harness.wait_for(have_ended, timeout=5)
                return self.cpu_ns()
        raise RuntimeError(f"{self.name} does not stop")


class Untraced(Tool):
    name = "untraced"

    def start(self, traced_pid):
        pass

    def stop(self):
        return 0


class Tracepointd(Tool):
    name = "tracepointd"

    def __init__(self, config=f"[subscription a]\n{LSEEKS}buffer = 8M\n", readers=1, cpus=None,
                 build=harness.CURRENT):
        super().__init__()
        self.config, self.readers, self.cpus, self.build = config, readers, cpus, build

    def start(self, traced_pid):
        directory = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="tpd")))
        self.daemon = harness.Daemon(directory, self.config.replace("TRACED_PID", str(traced_pid)),
                                     build=self.build,
                                     **(probes.with_many_cpus(directory, self.cpus) if self.cpus
                                        else {}))
        self.enter_context(self.daemon.owned)
        self.daemon.start()
        self.processes.append(self.daemon.process)
        for _ in range(self.readers):
            self.count_lines(self.daemon.stream().socket, EVENT_LINE)

    def stop(self):
        if "max_rate" in self.config:
            time.sleep(1)  # within which the last loss must be reported
        self.seen = sum(sub["next_seq"] for sub in self.daemon.status()["subscriptions"].values())
        return super().stop()


class Recipes(Tracepointd):
    """A build's own recipes, confined to a cgroup that holds nothing but the workload."""

    def __init__(self, names, build):
        recipes = [(build.source / f"conf/recipes/{name}.conf").read_text() for name in names]
        super().__init__("\n".join(recipes), build=build)

    def start(self, traced_pid):
        cgroup = actors.Cgroup(self)
        (cgroup.directory / "cgroup.procs").write_text(str(traced_pid))
        self.config = re.sub(r"(?m)^\[subscription .*", rf"\g<0>\ncgroup = {cgroup.path}",
                             self.config)
        super().start(traced_pid)
        self.waiting = [name for name, sub in self.daemon.status()["subscriptions"].items()
                        if sub["state"] != "active"]


class Floor(Tool):
    name = "floor"

    def start(self, traced_pid):
        tracepoint = Path("/sys/kernel/tracing/events/syscalls/sys_enter_lseek/id").read_text()
        with self.counted_socket(EVENT_LINE) as output:
            floor = self.spawn([FLOOR, tracepoint, FILTER, RING_BYTES],
                               stdout=output, stderr=subprocess.PIPE)
        assert (said := floor.stderr.readline()) == b"ready\n", said


class Perf(Tool):
    """Attached to the workload alone, so that it records nothing about other processes."""

    name = "perf record | perf script"
    stop_signal = signal.SIGINT
    event, options = "syscalls:sys_enter_lseek", [f"--filter={FILTER}"]

    def start(self, traced_pid):
        theirs, control = socket.socketpair()
        self.enter_context(control).settimeout(harness.TIMEOUT)
        with theirs, self.counted_socket(self.event) as output:
            record = self.spawn(
                ["perf", "record", "--quiet", "--output=-", f"--pid={traced_pid}",
                 f"--event={self.event}", *self.options, "--no-bpf-event",
                 f"--mmap-pages={RING_BYTES}B", "--delay=-1",
                 f"--control=fd:{theirs.fileno()},{theirs.fileno()}"], pass_fds=[theirs.fileno()])
            self.spawn(["perf", "script", "--input=-", "--ns"], stdin=record.stdout, stdout=output,
                       stderr=subprocess.DEVNULL)
        control.send(b"enable\n")
        assert control.recv(16).startswith(b"ack")


class Bpftrace(Tool):
    name = "bpftrace -f json"
    stop_signal = signal.SIGINT
    command = "bpftrace"
    program = (f"tracepoint:syscalls:sys_enter_lseek /args->{FILTER}/ {{ "
               'printf("%llu %d %d %d %s %u %lld %u", '
               "nsecs, cpu, pid, tid, comm, args->fd, args->offset, args->whence); }")

    def start(self, traced_pid):
        with self.counted_socket('^{"type": "printf"') as output:
            pid = self.spawn([self.command, "-f", "json", "-B", "full", "-e", self.program],
                             stdout=output,
                             env={**os.environ, "BPFTRACE_PERF_RB_PAGES":
                                  str(RING_BYTES // os.sysconf("SC_PAGE_SIZE"))}).pid
        harness.wait_for(lambda: "poll" in Path(f"/proc/{pid}/wchan").read_text(), "bpftrace")


class NewerBpftrace(Bpftrace):
    name = "a newer bpftrace -f json"
    command = NEWER_BPFTRACE


def bpftrace_version(command):
    return harness.run([command, "--version"]).stdout.strip()


class TraceCmd(Tool):
    """Streams from a tracing instance of its own.

    It forks a reader for each CPU. Their CPU time counts, but not their memory, which they share.
    """

    name = "trace-cmd stream"
    stop_signal = signal.SIGINT
    # trace-cmd writes the sysctls kptr_restrict and ftrace_enabled, and ends if it cannot write the
    # second. So it sees them read-only, with a plain file in the place of that one.
    WRAPPER = """
        echo $$ > "$1/cgroup.procs"
        mount --bind -o ro /proc/sys /proc/sys
        sysctl=/proc/sys/kernel/ftrace_enabled
        if [ -e $sysctl ]; then cat $sysctl > "$2"; mount --bind "$2" $sysctl; fi
        shift 2
        exec "$@"
    """

    def start(self, traced_pid):
        def is_ready():
            if trace_cmd.poll() is not None:
                raise RuntimeError(f"trace-cmd ended: {trace_cmd.stderr.read().decode()}")
            with contextlib.suppress(FileNotFoundError):
                pids = (self.cgroup.directory / "cgroup.procs").read_text().split()
                return len(pids) > 1 and all(
                    (instance / switch).read_text() == "1\n"
                    for switch in ("events/syscalls/sys_enter_lseek/enable", "tracing_on"))

        instance = self.instance = Path(f"/sys/kernel/tracing/instances/bench_{MAGIC:x}")
        self.callback(lambda: instance.exists() and instance.rmdir())
        self.cgroup = actors.Cgroup(self)
        stand_in = self.enter_context(tempfile.NamedTemporaryFile(prefix="tpd"))
        with self.counted_socket(" sys_enter_lseek: ") as output:
            # --no-filter keeps it from adding its own pids to the filter.
            trace_cmd = self.spawn(
                ["unshare", "--mount", "sh", "-ec", self.WRAPPER, "sh", self.cgroup.directory,
                 stand_in.name, "trace-cmd", "stream", "--no-filter", "-B", instance.name,
                 "-b", RING_BYTES >> 10, "-e", "syscalls:sys_enter_lseek", "-f", FILTER],
                stdout=output, stderr=subprocess.PIPE)
        harness.wait_for(is_ready, "trace-cmd")

    def stop(self):
        """trace-cmd 3.1 reads a ring only when it is half full, and can hang if it is stopped with
        more than a pipe's worth left. So it first reads all but the last page of each."""
        def is_read(stats):
            return int(re.search(r"(?m)^entries: (\d+)", stats.read_text())[1]) < 200

        (self.instance / "buffer_percent").write_text("0")
        (self.instance / "tracing_on").write_text("0")  # which wakes the readers
        harness.wait_for(lambda: all(map(is_read, self.instance.glob("per_cpu/*/stats"))),
                         "trace-cmd to read its rings")
        self.settle()
        return super().stop()

    def cpu_ns(self):
        return cgroup_cpu_ns(self.cgroup)


def uprobe_config(path):
    return f"[subscription a]\nevent = uprobe:{path}:step_call\nfetch = arg0, arg1\nbuffer = 8M\n"


class PerfUprobe(Perf):
    def __init__(self, path):
        super().__init__()
        self.event, self.options = f"bench_{MAGIC:x}:call", []
        registers = {"x86_64": ("di", "si"), "aarch64": ("x0", "x1")}[os.uname().machine]
        # perf probe keeps a copy of the program under $HOME.
        probe = functools.partial(harness.run, env={**os.environ, "HOME": str(path.parent)})
        probe(["perf", "probe", "--exec", path, "--add",
               f"{self.event}=step_call arg0=%{registers[0]}:u64 arg1=%{registers[1]}:u64"])
        self.callback(probe, ["perf", "probe", "--del", self.event])


class BpftraceUprobe(Bpftrace):
    def __init__(self, path):
        super().__init__()
        self.program = (f'uprobe:{path}:step_call {{ printf("%llu %d %d %d %s %llu %llu", '
                        "nsecs, cpu, pid, tid, comm, arg0, arg1); }")


@dataclasses.dataclass
class Trial:
    events: int  # that the kernel raised
    delivered: int  # to the reader that got the fewest
    cpu_ns: int
    peak_kib: int
    traced_wall_ns: int
    traced_cpu_ns: int


def trial(tool, count, program=harness.WORKLOAD, env=None, with_exit=True, **options):
    """Runs the workload, with these options, under the tool."""
    argv = harness.Workload(MAGIC, None).argv(count=count, cpu=harness.CPUS[-1], wait=True,
                                              report=True, **options)
    with harness.Process([program, *argv[1:]], env=env) as workload, tool:
        tool.start(workload.pid)
        tool.settle()
        ready_ns = tool.cpu_ns()
        workload.release()
        peak_kib = 0
        while not (report := report_within(workload, 0.1)):
            peak_kib = max(peak_kib, resident_kib(tool))
        tool.settle()
        peak_kib = max(peak_kib, resident_kib(tool))
        settled_ns, exited_ns = tool.cpu_ns(), tool.stop()
        used_ns = (exited_ns if with_exit else settled_ns) - ready_ns
        delivered = min((int(counter.stdout.read()) for counter in tool.counters), default=0)
    if tool.counters and not delivered and "magic" not in options:
        raise RuntimeError(f"{tool.name} delivered nothing")
    return Trial(getattr(tool, "seen", count), delivered, used_ns, peak_kib,
                 report["wall_ns"], report["cpu_ns"])


def report_within(workload, seconds):
    with contextlib.suppress(TimeoutError):
        report = workload.output.record(seconds)
        assert report, "the workload failed"
        return report


def resident_kib(tool):
    with contextlib.suppress(TypeError):  # perf ends with the workload
        return sum(memory_kib(process.pid, "VmHWM") for process in tool.processes)
    return 0
