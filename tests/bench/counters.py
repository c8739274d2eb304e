"""The trials of the section `counters`: a host with many services, and two that take turns."""

import contextlib
import os
import resource
import tempfile
from pathlib import Path

import actors
import counting
import harness
import tools

EVENTS = "page-faults,context-switches,task-clock"
SERVICES = 200
INTERVAL = 10
ROUND_TRIPS = 100_000


@contextlib.contextmanager
def services():
    with contextlib.ExitStack() as stack:
        parent = actors.Cgroup(stack)
        yield stack, parent, [parent.child(f"s{n}.service") for n in range(SERVICES)]


def start_daemon(stack, build, parent, whole_host, keys="by = unit"):
    directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tpd")))
    scope = "" if whole_host else f"cgroup = {parent.path}"
    config = f"[subscription a]\nevent = {EVENTS}\ninterval = {INTERVAL}s\n{keys}\n{scope}"
    daemon = harness.Daemon(directory, config, build=build)
    daemon.start()
    stack.callback(daemon.owned.close)
    stack.callback(daemon.stop)
    return daemon


def daemon_cost(build, wakeups, whole_host):
    """Each service wakes that often in a second. The figures are those of one whole interval."""
    with services() as (stack, parent, units):
        for unit in units:
            stack.enter_context(harness.Process(counting.argv(
                f"join={unit.directory} say nap={1_000_000 // wakeups} naps={10 ** 9}"
            ))).output.next("said")
        daemon = start_daemon(stack, build, parent, whole_host)
        stream = daemon.stream()
        stream.next("summary")
        before = tools.cpu_ns(daemon.pid)
        summary = stream.next("summary")
        used = tools.cpu_ns(daemon.pid) - before
        counting.assert_adds_up(summary)
        assert len(counting.by(summary, "unit")) >= SERVICES
        return {"share": used / summary["interval_ns"],
                "switches": counting.counts(summary)["context-switches"] / INTERVAL}


def start_perf(stack, parent, units):
    """perf opens each counter for each cgroup and CPU."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    perf = stack.enter_context(harness.Process(
        ["perf", "stat", "--all-cpus", "--output=/dev/null", "-e", EVENTS, "--for-each-cgroup",
         ",".join(unit.path[1:] for unit in units), "--", *counting.argv("say wait")]))
    perf.output.next("said")
    stack.callback(counting.run_to_end, perf)


def switch_cost(start):
    """CPU time for each switch between two services that pass a byte to and fro on one CPU."""
    with services() as (stack, parent, units):
        start(stack, parent, units)
        (ping_in, pong_out), (pong_in, ping_out) = os.pipe(), os.pipe()
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        pair = [stack.enter_context(harness.Process(counting.argv(
            f"join={unit.directory} cpu={harness.CPUS[-1]} {role}={ROUND_TRIPS}"),
            stdin=source, stdout=sink))
            for unit, role, source, sink in [(units[0], "ping", ping_in, ping_out),
                                             (units[1], "pong", pong_in, pong_out)]]
        for fd in ping_in, ping_out, pong_in, pong_out:
            os.close(fd)
        for process in pair:
            process.finish()
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (sum(after[:2]) - sum(before[:2])) * 1e9 / (2 * ROUND_TRIPS)
