"""Measures tracepointd beside its peers, and prints Markdown tables. Run it with `make bench`.

Every figure is the median of the rounds. Within a round the rows take turns, so that a change in
the machine's mood falls on all of them.
"""

import argparse
import contextlib
import functools
import os
import random
import secrets
import statistics
import tempfile
import time
from operator import itemgetter
from pathlib import Path

import actors
import chart
import clients
import harness
import tools
from tools import LSEEKS, Tracepointd, trial

TOOLS = (Tracepointd, tools.Floor, tools.Perf, tools.Bpftrace)
CONTEXT = "context = process, cmdline, cgroup"
SECTIONS = {}


def section(function):
    SECTIONS[function.__name__] = function
    return function


def table(headings, rows):
    rows = [headings, ["---"] * len(headings), *rows]
    widths = [max(len(row[column]) for row in rows) for column in range(len(headings))]
    for row in rows:
        print("|", " | ".join(map(str.ljust, row, widths)), "|", flush=True)


class Trials(list):
    def median(self, figure):
        return statistics.median(map(figure, self))

    @property
    def ns_per_event(self):
        return self.median(lambda one: one.cpu_ns / one.delivered)

    @property
    def lost(self):
        share = self.median(lambda one: 1 - one.delivered / one.events)
        return f"{share:.2%}" if share else "none"


def in_turns(options, cases):
    """cases maps names to functions that make one trial."""
    results = {name: Trials() for name in cases}
    for _ in range(options.rounds):
        for name, run in cases.items():
            results[name].append(run())
    return results


def compare_tools(options, contenders, **workload):
    return in_turns(options, {tool.name: lambda tool=tool: trial(tool(), **workload)
                              for tool in contenders})


def print_costs(results):
    """The first row is the yardstick."""
    yardstick = next(iter(results.values())).ns_per_event
    table(["", "CPU per delivered event", "Ratio", "Lost", "Peak memory"],
          [[name, f"{trials.ns_per_event:,.0f} ns", f"{trials.ns_per_event / yardstick:.2f}",
            trials.lost, f"{trials.median(lambda one: one.peak_kib) / 1024:.1f} MiB"]
           for name, trials in results.items()])


def print_slow_down(results, count):
    table(["The traced process", "Time per call", "CPU per call"],
          [[name, f"{trials.median(lambda one: one.traced_wall_ns) / count:,.0f} ns",
            f"{trials.median(lambda one: one.traced_cpu_ns) / count:,.0f} ns"]
           for name, trials in results.items()])


def subscriptions(busy=1, quiet=0):
    """Quiet ones watch a call that the workload does not make, so that only the daemon pays."""
    silence = f"event = syscalls:sys_enter_flock\nfilter = cmd == {tools.MAGIC}\nbuffer = 16K\n"
    return "".join([*(f"[subscription a{n or ''}]\n{LSEEKS}buffer = 8M\n" for n in range(busy)),
                    *(f"[subscription q{n}]\n{silence}" for n in range(quiet))])


@section
def flood(options):
    """One core makes a million calls flat out; rings of 8 MiB, which memory may not count."""
    count = 1_000_000
    results = compare_tools(options, (*TOOLS, tools.Untraced), count=count)
    traced = {name: results[name] for name in results if name != tools.Untraced.name}
    print_costs(traced)
    print()
    print_slow_down(results, count)
    if options.chart:
        options.chart.write_text(chart.bars(
            "CPU per delivered event, with one core emitting flat out",
            [(name, trials.ns_per_event, f"{trials.ns_per_event:,.0f} ns, {trials.lost} lost")
             for name, trials in traced.items()], Tracepointd.name))


@section
def burst(options):
    """60,000 calls flat out. They fit the rings, so every tool records all of them."""
    count = 60_000
    print_slow_down(compare_tools(options, (*TOOLS, tools.Untraced), count=count), count)


@section
def rejected(options):
    """A million calls that the filter rejects, so that only the traced process pays."""
    count = 1_000_000
    print_slow_down(compare_tools(options, (*TOOLS, tools.Untraced), count=count,
                                  magic=tools.MAGIC + 1), count)


@section
def steady(options):
    """50,000 events a second for 5 s, a rate that the peers can follow."""
    print_costs(compare_tools(options, TOOLS, count=250_000, rate=50_000))


@section
def rest(options):
    """10 subscriptions, one reader and no events, for 10 s."""
    with Tracepointd(subscriptions(quiet=9)) as tool:
        tool.start(None)
        tool.settle()
        used_ns, began_ns = tool.cpu_ns(), time.monotonic_ns()
        time.sleep(10)
        share = (tool.cpu_ns() - used_ns) / (time.monotonic_ns() - began_ns)
        anonymous_kib = tools.memory_kib(tool.daemon.pid, "RssAnon")
    table(["Share of a core", "Anonymous memory"],
          [[f"{share:.4%}", f"{anonymous_kib / 1024:.2f} MiB"]])


@section
def latency(options):
    """From a lone call to its line at the reader: 100 calls, 50 to 150 ms apart."""
    pauses = random.Random(1)
    delays_ms = []
    with Tracepointd(readers=0) as tool:
        tool.start(None)
        stream = tool.daemon.stream()
        for _ in range(100):
            time.sleep(pauses.uniform(0.05, 0.15))
            try:
                os.lseek(-1, 0, tools.MAGIC)
            except OSError:
                line = stream.line()
                delays_ms.append((time.monotonic_ns() - harness.parse(line)["mono_ns"]) / 1e6)
    delays_ms.sort()
    table(["Median", "95th percentile", "Worst"],
          [[f"{delays_ms[n]:.2f} ms" for n in (49, 94, 99)]])


@section
def scaling(options):
    """200,000 events a second for 3 s. Ten busy subscriptions share a tenth as many calls."""
    def case(readers=1, busy=1, quiet=0):
        return lambda: trial(Tracepointd(subscriptions(busy, quiet), readers), with_exit=False,
                             count=600_000 // busy, rate=200_000 // busy)

    quiet = 256 // len(harness.CPUS)
    print_costs(in_turns(options, {
        "1 subscription, 1 reader": case(),
        "10 readers (per event, for all ten)": case(readers=10),
        "10 busy subscriptions": case(busy=10),
        "9 more that are quiet": case(quiet=9),
        f"{quiet * len(harness.CPUS)} quiet rings": case(quiet=quiet)}))


@section
def cpus(options):
    """One subscription, whose 30,000 events a second go to simulated CPUs in turn."""
    config = f"[subscription a]\n{LSEEKS}"
    print_costs(in_turns(options, {
        f"{count} CPUs": lambda count=count: trial(Tracepointd(config, cpus=count), with_exit=False,
                                                   count=90_000, rate=30_000)
        for count in (2, 32, 256)}))


@section
def shapes(options):
    """Other kinds of event, flat out."""
    comm = f"b{secrets.token_hex(6)}"
    signals = "event = signal:signal_generate\npid = TRACED_PID\n"

    def case(keys, **workload):
        return lambda: trial(Tracepointd(f"[subscription a]\n{keys}\nbuffer = 8M"), **workload)

    print_costs(in_turns(options, {
        "three integers": case(LSEEKS, count=300_000),
        "two paths of 60 bytes, where the kernel attaches them": case(
            f"event = syscalls:sys_enter_renameat2\nfilter = flags == {tools.MAGIC}",
            mode="rename", count=300_000),
        "a signal, with text": case(signals, mode="signal", count=300_000),
        "the same with process, cmdline and cgroup": case(
            signals + CONTEXT, mode="signal", count=300_000),
        "sched_switch": case(
            f'event = sched:sched_switch\nfilter = prev_comm == "{comm}" && next_comm == "{comm}"',
            mode="switch", comm=comm, count=100_000)}))


def environment(size):
    return {"P": "x" * (size - len("P=\0"))}


@section
def execs(options):
    """sched_process_exec, for 6,000 brief processes at 1,000 a second."""
    count = 6000

    def case(keys, environment_bytes):
        return lambda: trial(Tracepointd(config + keys), program=program, mode="exec", count=count,
                             rate=1000, env=environment(environment_bytes))

    with tempfile.TemporaryDirectory() as directory:
        program = Path(directory, "brief")
        program.symlink_to(harness.WORKLOAD)
        config = (f'[subscription a]\nevent = sched:sched_process_exec\n'
                  f'filter = filename == "{program}"\n')
        results = in_turns(options, {
            "no context": case("", 50),
            "process, cmdline, cgroup; 50 B of environment": case(CONTEXT, 50),
            "the same with 3 KiB": case(CONTEXT, 3072)})
    table(["", "Execs a second", "CPU per exec", "Share of a core", "Lost"],
          [[name, f"{trials.median(lambda one: count * 1e9 / one.traced_wall_ns):,.0f}",
            f"{trials.ns_per_event / 1000:.1f} µs",
            f"{trials.median(lambda one: one.cpu_ns / one.traced_wall_ns):.2%}", trials.lost]
           for name, trials in results.items()])


@contextlib.contextmanager
def watching_actors(event, keys):
    """A daemon with context for a cgroup, and the actors that run in there."""
    with contextlib.ExitStack() as cleanup:
        cgroup = actors.Cgroup(cleanup)
        tool = cleanup.enter_context(Tracepointd(
            f"[subscription a]\nevent = {event}\ncgroup = {cgroup.path}\n{CONTEXT}\n{keys}", 0))
        tool.start(None)
        yield tool.daemon, actors.Actors(tools.MAGIC, cleanup, cgroup)


@section
def brief(options):
    """The share of 1,000 runs of /bin/true that have their arguments, by size of environment."""
    def share(event, environment_bytes):
        with watching_actors(event, 'filter = COMM == "true"') as (daemon, actor):
            stream = daemon.stream()
            actor.run("fork=1000 exec /bin/true x", env=environment(environment_bytes))
            found = [one["process"]["cmdline"] for one in stream.events(1000)]
        assert all(cmdline in (None, ["/bin/true", "x"]) for cmdline in found)
        return 1 - found.count(None) / 1000

    sizes, events = (50, 1000, 3072), ("sched_process_exec", "sched_process_exit")
    results = in_turns(options, {(event, size): functools.partial(share, event, size)
                                 for event in events for size in sizes})
    table(["", *(f"{size:,} B" for size in sizes)],
          [[event, *(f"{statistics.median(results[event, size]):.1%}" for size in sizes)]
           for event in events])


@section
def churn(options):
    """Resident memory while processes come and go, one in ten with an exec. One round."""
    rows = []
    with watching_actors("sched_process_exit", "stack = user") as (daemon, actor):
        for thousands in range(5, 201, 5):
            actor.run("fork=4500 end fork=500 exec /bin/true")
            if thousands in (20, 100, 200):
                rows.append([f"{thousands},000", f"{tools.memory_kib(daemon.pid, 'VmRSS'):,} KiB",
                             f"{daemon.status('a')['published']:,}"])
    table(["Processes", "Memory", "Events"], rows)


@section
def limited(options):
    """2 million calls flat out against max_rate = 1000."""
    count = 2_000_000
    config = f"[subscription a]\n{LSEEKS}max_rate = 1000"
    trials = Trials(trial(Tracepointd(config), count=count) for _ in range(options.rounds))
    table(["CPU per call", "Delivered", "Delivered + lost"],
          [[f"{trials.median(lambda one: one.cpu_ns) / count:.1f} ns",
            f"{trials.median(lambda one: one.delivered):,.0f}",
            f"{trials.median(lambda one: one.events):,.0f}"]])


@section
def readers(options):
    """A million calls flat out. The cost is that of the daemon and tracepointctl together."""
    print_costs(in_turns(options, {
        name: lambda make=make: trial(make(), count=1_000_000) for name, make in {
            "the daemon alone": Tracepointd,
            "tail, into a pipe": lambda: clients.Tail("tail"),
            "tail --text": lambda: clients.Tail("tail", "--text"),
            "forward tcp://": lambda: clients.Forward("forward")}.items()}))


@section
def fleet(options):
    """8 daemons forward through 3 NATS servers, with 3 replicas, to one reader."""
    results = in_turns(options, {
        "a burst of 20,000 on each host": lambda: clients.run_fleet(20_000),
        "100 a second on each host": lambda: clients.run_fleet(1000, rate=100)})
    table(["", "Records a second", "CPU per record: forwarder", "All three servers", "Reader",
           "Disk per record and replica", "A forwarder's memory"],
          [[name, f"{runs.median(itemgetter('rate')):,.0f}",
            *(f"{runs.median(itemgetter(part)) / 1000:.1f} µs"
              for part in ("forwarders", "servers", "reader")),
            f"{runs.median(itemgetter('disk')):.0f} B",
            f"{runs.median(itemgetter('kib')) / 1024:.1f} MiB"] for name, runs in results.items()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path, metavar="FILE", help="write flood's chart as SVG")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(unknown)}; there are: {', '.join(SECTIONS)}")

    print(f"Linux {os.uname().release}, {len(harness.CPUS)} CPUs; medians of {options.rounds}")
    for name in options.sections or SECTIONS:
        print(f"\n## {name}\n\n{SECTIONS[name].__doc__}\n", flush=True)
        SECTIONS[name](options)


if __name__ == "__main__":
    main()
