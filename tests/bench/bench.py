"""Measures tracepointd beside its peers, and prints Markdown tables. Run it with `make bench`.

Every figure is the median of the rounds. Within a round the rows take turns, so that a change in
the machine's mood falls on all of them. So does the build that --baseline names.
"""

import argparse
import contextlib
import functools
import os
import random
import re
import secrets
import shutil
import tempfile
import time
from operator import itemgetter
from pathlib import Path

import actors
import chart
import clients
import counters as counter_trials
import harness
import jobs as job_trials
import profiling
import storing
import tools
from report import Column, in_turns, median_of, spell, table
from tools import LSEEKS, Tracepointd, trial

PEERS = (tools.Floor, tools.Perf, tools.TraceCmd, tools.Bpftrace,
         *([tools.NewerBpftrace] if tools.NEWER_BPFTRACE else []))
CONTEXT = "context = process, cmdline, cgroup"
SECTIONS = {}


def section(function):
    SECTIONS[function.__name__] = function
    return function


def ns_per_event(trials):
    return trials.median(lambda one: one.cpu_ns / one.delivered)


LOST = median_of("Lost", lambda one: 1 - one.delivered / one.events,
                 lambda share: f"{share:.2%}" if share else "none")
RATIO = Column("Ratio", lambda trials: ns_per_event(trials) / ns_per_event(trials.yardstick),
               "{:.2f}")
PER_EXEC = Column("CPU per exec", lambda trials: ns_per_event(trials) / 1000, "{:.1f} µs")


def compare_tools(options, peers, **workload):
    cases = {tool.name: lambda build, tool=tool: trial(tool(), **workload) for tool in peers}
    return in_turns(options, {
        Tracepointd.name: lambda build: trial(Tracepointd(build=build), **workload), **cases},
        peers=cases)


def long_trial(options, run):
    """One trial is enough for these figures, but not to tell two builds apart."""
    return in_turns(options, {Tracepointd.name: run}, rounds=None if options.baseline else 1)


def print_costs(results):
    table(results, Column("CPU per delivered event", ns_per_event, "{:,.0f} ns"), RATIO, LOST,
          median_of("Peak memory", lambda one: one.peak_kib / 1024, "{:.1f} MiB"))


def print_slow_down(results, count):
    table(results, median_of("Time per call", lambda one: one.traced_wall_ns / count, "{:,.0f} ns"),
          median_of("CPU per call", lambda one: one.traced_cpu_ns / count, "{:,.0f} ns"),
          heading="The traced process")


def subscriptions(busy=1, quiet=0):
    """Quiet ones watch a call that the workload does not make, so that only the daemon pays."""
    silence = f"event = syscalls:sys_enter_flock\nfilter = cmd == {tools.MAGIC}\nbuffer = 16K\n"
    return "".join([*(f"[subscription a{n or ''}]\n{LSEEKS}buffer = 8M\n" for n in range(busy)),
                    *(f"[subscription q{n}]\n{silence}" for n in range(quiet))])


@section
def flood(options):
    """One core makes a million calls flat out; rings of 8 MiB, which memory may not count."""
    count = 1_000_000
    results = compare_tools(options, (*PEERS, tools.Untraced), count=count)
    traced = {name: results[name] for name in results if name != tools.Untraced.name}
    print_costs(traced)
    print()
    print_slow_down(results, count)
    if options.chart:
        options.chart.write_text(chart.bars(
            "CPU per delivered event, with one core emitting flat out",
            [(name, ns_per_event(trials),
              f"{ns_per_event(trials):,.0f} ns, {spell(LOST, trials)} lost")
             for name, trials in traced.items()], Tracepointd.name))


@section
def burst(options):
    """60,000 calls flat out. They fit the rings, so every tool records all of them."""
    count = 60_000
    print_slow_down(compare_tools(options, (*PEERS, tools.Untraced), count=count), count)


@section
def rejected(options):
    """A million calls that the filter rejects, so that only the traced process pays."""
    count = 1_000_000
    print_slow_down(compare_tools(options, (*PEERS, tools.Untraced), count=count,
                                  magic=tools.MAGIC + 1), count)


@section
def steady(options):
    """50,000 events a second for 5 s, a rate that the peers can follow."""
    print_costs(compare_tools(options, PEERS, count=250_000, rate=50_000))


@section
def uprobe(options):
    """A function with two arguments, flat out: 500,000 calls, then 60,000, which fit the rings."""
    def compare(count):
        def case(make):
            return lambda build: trial(make(build), count, program, mode="call")

        peers = {tools.Perf.name: case(lambda build: tools.PerfUprobe(program)),
                 tools.Bpftrace.name: case(lambda build: tools.BpftraceUprobe(program)),
                 tools.Untraced.name: case(lambda build: tools.Untraced())}
        ours = case(lambda build: Tracepointd(tools.uprobe_config(program), build=build))
        return in_turns(options, {Tracepointd.name: ours, **peers}, peers=peers)

    with tempfile.TemporaryDirectory() as directory:
        program = Path(shutil.copy(harness.WORKLOAD, directory))
        results = compare(500_000)
        print_costs({name: results[name] for name in results if name != tools.Untraced.name})
        print()
        print_slow_down(results, 500_000)
        print()
        print_slow_down(compare(60_000), 60_000)


@section
def jobs(options):
    """Whole jobs: the CPU of tool and workload together, less that of the untraced workload."""
    job_trials.compare(options)


@section
def rest(options):
    """One reader and no events, for 10 s."""
    def run(config, build):
        with Tracepointd(config, build=build) as tool:
            tool.start(None)
            assert all(sub["state"] == "active"
                       for sub in tool.daemon.status()["subscriptions"].values())
            tool.settle()
            used_ns, began_ns = tool.cpu_ns(), time.monotonic_ns()
            time.sleep(10)
            return {"share": (tool.cpu_ns() - used_ns) / (time.monotonic_ns() - began_ns),
                    "mib": tools.memory_kib(tool.daemon.pid, "RssAnon") / 1024}

    calls = sorted(Path("/sys/kernel/tracing/events/syscalls").glob("sys_enter_*"))[:40]
    cases = {"10 subscriptions": subscriptions(quiet=9),
             "one with sample_every": f"[subscription a]\n{LSEEKS}sample_every = 10",
             f"one with {len(calls)} tracepoints":
             f"[subscription a]\nevent = {', '.join(call.name for call in calls)}\n"
             f'filter = COMM == "b{secrets.token_hex(6)}"'}
    table(in_turns(options, {name: functools.partial(run, cases[name]) for name in cases},
                   rounds=None if options.baseline else 1),
          median_of("Share of a core", itemgetter("share"), "{:.4%}"),
          median_of("Anonymous memory", itemgetter("mib"), "{:.2f} MiB"))


@section
def latency(options):
    """From a lone call to its line at the reader: 100 calls, 50 to 150 ms apart."""
    def run(build):
        pauses = random.Random(1)
        delays_ms = []
        with Tracepointd(readers=0, build=build) as tool:
            tool.start(None)
            stream = tool.daemon.stream()
            for _ in range(100):
                time.sleep(pauses.uniform(0.05, 0.15))
                try:
                    os.lseek(-1, 0, tools.MAGIC)
                except OSError:
                    line = stream.line()
                    delays_ms.append((time.monotonic_ns() - harness.parse(line)["mono_ns"]) / 1e6)
        return sorted(delays_ms)

    table(long_trial(options, run), *(
        median_of(heading, itemgetter(rank), "{:.2f} ms")
        for heading, rank in (("Median", 49), ("95th percentile", 94), ("Worst", 99))))


@section
def scaling(options):
    """200,000 events a second for 3 s. Ten busy subscriptions share a tenth as many calls."""
    def case(readers=1, busy=1, quiet=0):
        return lambda build: trial(Tracepointd(subscriptions(busy, quiet), readers, build=build),
                                   with_exit=False, count=600_000 // busy, rate=200_000 // busy)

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
    def case(count):
        return lambda build: trial(Tracepointd(config, cpus=count, build=build), with_exit=False,
                                   count=90_000, rate=30_000)

    config = f"[subscription a]\n{LSEEKS}"
    print_costs(in_turns(options, {f"{count} CPUs": case(count) for count in (2, 32, 256)}))


@section
def shapes(options):
    """Other kinds of event, flat out."""
    comm = f"b{secrets.token_hex(6)}"
    signals = "event = signal:signal_generate\npid = TRACED_PID\n"

    def case(keys, **workload):
        config = f"[subscription a]\n{keys}\nbuffer = 8M"
        return lambda build: trial(Tracepointd(config, build=build), **workload)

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
        return lambda build: trial(Tracepointd(config + keys, build=build), program=program,
                                   mode="exec", count=count, rate=1000,
                                   env=environment(environment_bytes))

    with tempfile.TemporaryDirectory() as directory:
        program = Path(directory, "brief")
        program.symlink_to(harness.WORKLOAD)
        config = (f'[subscription a]\nevent = sched:sched_process_exec\n'
                  f'filter = filename == "{program}"\n')
        results = in_turns(options, {
            "no context": case("", 50),
            "process, cmdline, cgroup; 50 B of environment": case(CONTEXT, 50),
            "the same with 3 KiB": case(CONTEXT, 3072)})
    table(results,
          median_of("Execs a second", lambda one: count * 1e9 / one.traced_wall_ns, "{:,.0f}"),
          PER_EXEC,
          median_of("Share of a core", lambda one: one.cpu_ns / one.traced_wall_ns, "{:.2%}"), LOST)


@section
def shared(options):
    """The recipe execs, alone and beside four more with context: 6,000 execs at 1,000 a second."""
    def run(names, build):
        tool = tools.Recipes(names, build)
        result = trial(tool, mode="exec", count=6000, rate=1000, env=environment(1000),
                       with_exit=False)
        waiting.update(tool.waiting)
        return result

    others = ["crashes", "fatal-signals", "oom-kills", "module-loads"]
    waiting = set()
    table(in_turns(options, {
        "execs alone": functools.partial(run, ["execs"]),
        f"with {', '.join(others)}": functools.partial(run, ["execs", *others])}),
        PER_EXEC, RATIO, LOST)
    if waiting:
        print(f"\nThis kernel lacks the events of: {', '.join(sorted(waiting))}")


@contextlib.contextmanager
def watching_actors(build, event, keys):
    """A daemon with context for a cgroup, and the actors that run in there."""
    with contextlib.ExitStack() as cleanup:
        cgroup = actors.Cgroup(cleanup)
        tool = cleanup.enter_context(Tracepointd(
            f"[subscription a]\nevent = {event}\ncgroup = {cgroup.path}\n{CONTEXT}\n{keys}", 0,
            build=build))
        tool.start(None)
        yield tool.daemon, actors.Actors(tools.MAGIC, cleanup, cgroup)


@section
def brief(options):
    """The share of 1,000 runs of /bin/true that have their arguments, by size of environment."""
    def share(event, environment_bytes, build):
        with watching_actors(build, event, 'filter = COMM == "true"') as (daemon, actor):
            stream = daemon.stream()
            actor.run("fork=1000 exec /bin/true x", env=environment(environment_bytes))
            found = [one["process"]["cmdline"] for one in stream.events(1000)]
        assert all(cmdline in (None, ["/bin/true", "x"]) for cmdline in found)
        return 1 - found.count(None) / 1000

    sizes, events = (50, 1000, 3072), ("sched_process_exec", "sched_process_exit")
    results = in_turns(options, {
        event: lambda build, event=event: {size: share(event, size, build) for size in sizes}
        for event in events})
    table(results, *(median_of(f"{size:,} B", itemgetter(size), "{:.1%}") for size in sizes))


@section
def churn(options):
    """Resident memory while processes come and go, one in ten with an exec. One round."""
    def run(build):
        found = {}
        with watching_actors(build, "sched_process_exit", "stack = user") as (daemon, actor):
            for thousands in range(5, 201, 5):
                actor.run("fork=4500 end fork=500 exec /bin/true")
                if thousands in stops:
                    found[thousands] = tools.memory_kib(daemon.pid, "VmRSS")
            return {**found, "events": daemon.status("a")["published"]}

    stops = (20, 100, 200)
    table(in_turns(options, {Tracepointd.name: run}, rounds=1),
          *(median_of(f"After {stop},000", itemgetter(stop), "{:,} KiB") for stop in stops),
          median_of("Events", itemgetter("events"), "{:,}"))


@section
def processes(options):
    """The recipe processes, for 20,000 brief ones at 1,000 a second, by size of environment."""
    def run(size, build):
        return trial(tools.Recipes(["processes"], build), mode="exec", count=count, rate=1000,
                     env=environment(size), with_exit=False)

    count = 20_000
    cases = {f"{size:,} B": functools.partial(run, size) for size in (50, 1000)}
    table(in_turns(options, cases, peers=cases),
          median_of("Execs a second", lambda one: count * 1e9 / one.traced_wall_ns, "{:,.0f}"),
          median_of("CPU per exec", lambda one: one.cpu_ns / count / 1000, "{:.1f} µs"),
          median_of("Share of a core", lambda one: one.cpu_ns / one.traced_wall_ns, "{:.2%}"), LOST)


@section
def crowded(options):
    """Of 2,000 brief processes in 8 loops at once, with 3 KiB of environment: what is known."""
    def run(build):
        with watching_actors(build, "sched_process_exit", 'filter = comm == "true"') as (
                daemon, actor):
            stream = daemon.stream()
            loops = {actor.spawn(f"fork=250 uid={uid} exec /bin/true {uid}",
                                 env=environment(3072)).pid: uid for uid in range(1, 9)}
            found = [one["process"] for one in stream.events(2000)]
        right = [{"cmdline": ["/bin/true", str(uid)], "uid": uid, "exit": {"code": 0}}
                 for uid in (loops[one["ppid"]] for one in found)]
        pairs = {name: [(one[name], true[name]) for one, true in zip(found, right)]
                 for name in names}
        return {"wrong": sum(got not in (None, true) for one in pairs.values()
                             for got, true in one),
                **{name: sum(got == true for got, true in pairs[name]) / 2000 for name in names}}

    names = ("cmdline", "uid", "exit")
    table(in_turns(options, {Tracepointd.name: run}, peers=[Tracepointd.name]),
          *(median_of(name, itemgetter(name), "{:.2%}") for name in names),
          Column("Wrong", lambda trials: sum(one["wrong"] for one in trials), "{}"))


@section
def lineage(options):
    """Resident memory with all context, after 20, 100 and 200 thousand processes. One round."""
    def run(steps, build):
        found = {}
        with contextlib.ExitStack() as cleanup:
            cgroup = actors.Cgroup(cleanup)
            tool = cleanup.enter_context(Tracepointd(
                f"[subscription a]\nevent = sched_process_exec, sched_process_exit\n"
                f"cgroup = {cgroup.path}\n{CONTEXT}, login, cwd, ancestors\nbacklog = 1M", 0))
            tool.start(None)
            for thousands in range(10, 201, 10):
                actor = actors.Actors(tools.MAGIC, cleanup, cgroup)
                assert not any([one.wait() for one in [actor.spawn(each) for each in steps]])
                found[thousands] = tools.memory_kib(tool.daemon.pid, "VmRSS")
        return found

    cases = {"children, one in ten with an exec":
             functools.partial(run, ["fork=900 end fork=100 exec /bin/true"] * 10),
             "lines of 10,000 generations": functools.partial(run, ["line=10000"])}
    table(in_turns(options, cases, peers=cases, rounds=1),
          *(median_of(f"After {stop},000", itemgetter(stop), "{:,} KiB")
            for stop in (20, 100, 200)))


@section
def limited(options):
    """2 million calls flat out against max_rate = 1000."""
    def run(build):
        return trial(Tracepointd(f"[subscription a]\n{LSEEKS}max_rate = 1000", build=build),
                     count=count)

    count = 2_000_000
    table(in_turns(options, {Tracepointd.name: run}),
          median_of("CPU per call", lambda one: one.cpu_ns / count, "{:.1f} ns"),
          median_of("Delivered", lambda one: one.delivered, "{:,.0f}"),
          median_of("Delivered + lost", lambda one: one.events, "{:,.0f}"))


def print_cost_per_call(results, count):
    def cost(trials):
        return trials.median(lambda one: one.cpu_ns) / count

    table(results, Column("CPU per call", cost, "{:,.0f} ns"),
          Column("Ratio", lambda trials: cost(trials) / cost(trials.yardstick), "{:.2f}"),
          median_of("Peak memory", lambda one: one.peak_kib / 1024, "{:.1f} MiB"))


@section
def holding(options):
    """A million calls at 500,000 a second, published or held by a flight recorder."""
    def case(keys="", readers=0, calls=1_000_000):
        config = f"[subscription a]\n{LSEEKS}buffer = 8M\n{keys}"
        return lambda build: trial(Tracepointd(config, readers, build=build), calls, rate=500_000)

    print_cost_per_call(in_turns(options, {
        "published to one reader": case(readers=1),
        "published, with no reader": case(),
        "held": case("trigger = manual")}), 1_000_000)
    print()
    table(in_turns(options, {f"held: {calls:,} calls": case("trigger = manual", calls=calls)
                             for calls in (200_000, 4_000_000)}, rounds=1),
          median_of("Peak memory", lambda one: one.peak_kib / 1024, "{:.1f} MiB"))


@section
def choosing(options):
    """A million calls at 500,000 a second, of which a test passes 1,000. Clients count too."""
    def in_daemon(keep):
        config = f"[subscription a]\n{LSEEKS}buffer = 8M\npid = TRACED_PID\n{keep}"
        return lambda build: trial(Tracepointd(config, build=build), count, rate=500_000)

    def in_client(*args):
        return lambda build: trial(clients.Tail("tail", *args, build=build), count, rate=500_000)

    count = 1_000_000
    print_cost_per_call(in_turns(options, {
        "all published": in_daemon(""),
        "keep, on a field": in_daemon("keep = offset < 1000"),
        "keep, on context": in_daemon('keep = uid != 0 or exe ~ "/opt/*" or offset < 1000'),
        "tail": in_client(),
        "tail --keep": in_client("--keep", "offset < 1000")}), count)


@section
def readers(options):
    """A million calls flat out. The cost is that of the daemon and tracepointctl together."""
    def case(tool, *args):
        return lambda build: trial(tool(*args, build=build), count=1_000_000)

    print_costs(in_turns(options, {
        "the daemon alone": case(Tracepointd),
        "tail, into a pipe": case(clients.Tail, "tail"),
        "tail --text": case(clients.Tail, "tail", "--text"),
        "forward tcp://": case(clients.Forward, "forward")}))


@section
def fleet(options):
    """8 daemons forward through 3 NATS servers, with 3 replicas, to one reader."""
    def cpu(heading, part):
        return median_of(heading, lambda run: run[part] / 1000, "{:.1f} µs")

    def case(calls, *args, rate=0):
        return lambda build: clients.run_fleet(build, calls, *args, rate=rate)

    batched = {"--nats-batch: a burst of 100,000": case(100_000, "--nats-batch"),
               "--nats-batch, gzip: the same": case(100_000, "--nats-batch",
                                                    "--nats-compression", "gzip"),
               "--nats-batch: 100 a second": case(1000, "--nats-batch", rate=100)}
    results = in_turns(options, {"a burst of 20,000 on each host": case(20_000),
                                 "100 a second on each host": case(1000, rate=100), **batched},
                       peers=batched)
    table(results, median_of("Records a second", itemgetter("rate"), "{:,.0f}"),
          cpu("CPU per record: forwarder", "forwarders"), cpu("All three servers", "servers"),
          cpu("Reader", "reader"),
          median_of("Disk per record and replica", itemgetter("disk"), "{:.0f} B"),
          median_of("A forwarder's memory", lambda run: run["kib"] / 1024, "{:.1f} MiB"))


@section
def otlp(options):
    """400,000 calls flat out, from the first call until a loopback receiver has every record."""
    def case(*args, keys="", calls=400_000, rate=0):
        return lambda build: clients.run_otlp(build, calls, *args, keys=keys, rate=rate)

    cases = {"gzip": case(), "--otlp-compression none": case("--otlp-compression", "none"),
             "gzip, with process and cgroup": case(keys="context = process, cgroup"),
             "gzip, 500 calls at 100 a second": case(calls=500, rate=100)}
    table(in_turns(options, cases, peers=cases),
          median_of("Records a second", itemgetter("rate"), "{:,.0f}"),
          median_of("The forwarder's CPU per record", lambda run: run["cpu"] / 1000, "{:.1f} µs"),
          median_of("Sent per record", itemgetter("bytes"), "{:.0f} B"),
          median_of("Its memory", lambda run: run["kib"] / 1024, "{:.1f} MiB"))


@section
def unwind(options):
    """Whole stacks at 999 Hz. The cost is that of recording, unwinding and naming them."""
    def ours(command, keys):
        return lambda build: profiling.by_tracepointd(build, command, keys)

    def us_per_sample(trials):
        return trials.median(lambda one: one.cpu_ns / one.samples / 1000)

    with tempfile.TemporaryDirectory(prefix="tpd") as directory:
        for name, command in profiling.programs(Path(directory)).items():
            results = in_turns(options, {
                "perf": lambda build: profiling.by_perf(command),
                "perf, lean": lambda build: profiling.by_perf(command, is_lean=True),
                "cpu-profile": ours(command, profiling.AS_SUMMARIES),
                "an event for each sample": ours(command, profiling.AS_EVENTS)},
                peers=["perf", "perf, lean"])
            table(results, median_of("Samples", lambda one: one.samples, "{:,.0f}"),
                  median_of("Reach the entry point", lambda one: one.whole / one.samples, "{:.1%}"),
                  Column("CPU per sample", us_per_sample, "{:,.0f} µs"),
                  Column("Ratio", lambda trials: us_per_sample(trials)
                         / us_per_sample(results["perf"]), "{:.2f}"),
                  median_of("Besides, once in a daemon's life", lambda one: one.once_ns / 1e6,
                            "{:.0f} ms"), heading=name)
            print()


@section
def profile(options):
    """The recipe cpu-profile at 49 Hz on two busy programs: daemon, helper and one reader."""
    with tempfile.TemporaryDirectory(prefix="tpd") as directory:
        programs = profiling.programs(Path(directory), length=options.seconds)
        results = long_trial(options, lambda build: profiling.left_on(
            build, [programs["python3"], programs["C++"]], options.seconds))
    table(results, median_of("Share of one core", itemgetter("share"), "{:.2%}"),
          median_of("Samples a second", itemgetter("rate"), "{:.0f}"),
          *(median_of(f"Memory at {options.seconds * (n + 1) // 5} s",
                      lambda run, n=n: run["memory"][n], "{:.1f} MiB") for n in range(5)))


@section
def counters(options):
    """200 services with three software counters each, by unit, every 10 s. The subscription has
    their parent cgroup as its scope, or with --whole-host none."""
    def daemon(keys):
        return lambda build: counter_trials.switch_cost(
            lambda stack, parent, units: counter_trials.start_daemon(
                stack, build, parent, options.whole_host, keys))

    table(in_turns(options, {
        f"each wakes {rate} times a second":
        lambda build, rate=rate: counter_trials.daemon_cost(build, rate, options.whole_host)
        for rate in (1, 10, 100)}, rounds=1),
        median_of("Context switches a second", itemgetter("switches"), "{:,.0f}"),
        median_of("The daemon's share of a core", itemgetter("share"), "{:.3%}"))
    print()
    peers = {"untraced": lambda build: counter_trials.switch_cost(lambda *unused: None),
             "perf stat --for-each-cgroup":
             lambda build: counter_trials.switch_cost(counter_trials.start_perf)}
    table(in_turns(options, {**peers, "tracepointd, without by": daemon(""),
                             "tracepointd, by unit": daemon("by = unit")},
                   peers=["perf stat --for-each-cgroup"]),
          median_of("CPU per switch", float, "{:,.0f} ns"),
          Column("Added", lambda trials: trials.median(float) - trials.yardstick.median(float),
                 "{:,.0f} ns"), heading="Two services take turns")


@section
def history(options):
    """A day of records from a file into a history, and then searches of it, beside grep."""
    def searching(name):
        return [median_of("history", lambda run: run[name]["seconds"] * 1000, "{:.1f} ms"),
                median_of("grep", lambda run: run[name]["grep"] * 1000, "{:,.0f} ms"),
                median_of("Times faster", lambda run: run[name]["faster"], "{:.0f}"),
                median_of("Times less CPU", lambda run: run[name]["cheaper"], "{:.0f}")]

    results = long_trial(options, lambda build: storing.run(build, options.records))
    table(results, median_of("Stored a second", itemgetter("rate"), "{:,.0f}"),
          median_of("CPU per record", itemgetter("cpu_ns"), "{:,.0f} ns"),
          median_of("Peak memory", lambda run: run["kib"] / 1024, "{:.1f} MiB"),
          median_of("Size over JSON's", itemgetter("size"), "{:.2f}"),
          heading=f"{options.records:,} records")
    for name in ("one minute", "one pid"):
        print()
        table(results, *searching(name), heading=f"Finding {name}")


@section
def defaults(options):
    """What the default config's context costs: 6,000 execs at 1,000 a second, and no event."""
    def run(context, build):
        tool = tools.Recipes(["../tracepointd"], build)
        if not context:
            tool.config = re.sub(r"(?m)^(context|subject) .*", "", tool.config)
        tool.readers = 0
        return trial(tool, mode="exec", count=count, rate=1000, env=environment(1000),
                     with_exit=False)

    count = 6000
    table(in_turns(options, {"without context": functools.partial(run, False),
                             "as shipped": functools.partial(run, True)}),
          median_of("CPU per exec", lambda one: one.cpu_ns / count / 1000, "{:.1f} µs"),
          median_of("Peak memory", lambda one: one.peak_kib / 1024, "{:.1f} MiB"))


def baseline(directory):
    build = harness.Build(directory)
    for path in (build.tracepointd, build.tracepointctl, build.directory / "Makefile"):
        if not path.exists():
            raise argparse.ArgumentTypeError(f"there is no {path}; name a finished build directory")
    return build


def compiler(build):
    return " ".join(map(build.variable, ("CC", "CFLAGS", "SANITIZER_CFLAGS"))).strip()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=60, help="the length of `profile`")
    parser.add_argument("--records", type=int, default=5_000_000, help="for the section history")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="write flood's chart as SVG")
    parser.add_argument("--whole-host", action="store_true", help="count on the whole host")
    parser.add_argument("--baseline", type=baseline, metavar="DIR",
                        help="a build of another commit, to run beside this one and compare with")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(unknown)}; there are: {', '.join(SECTIONS)}")

    print(f"Linux {os.uname().release}, {len(harness.CPUS)} CPUs; medians of {options.rounds}")
    if options.baseline:
        print(f"Built with {compiler(harness.CURRENT)}; "
              f"the baseline with {compiler(options.baseline)}")
    print(tools.bpftrace_version(tools.Bpftrace.command), end="; ")
    print(f"the newer one is {tools.bpftrace_version(tools.NEWER_BPFTRACE)}" if tools.NEWER_BPFTRACE
          else "a newer one is left out, as TRACEPOINTD_NEWER_BPFTRACE names none")
    for name in options.sections or SECTIONS:
        print(f"\n## {name}\n\n{SECTIONS[name].__doc__}\n", flush=True)
        SECTIONS[name](options)


if __name__ == "__main__":
    main()
