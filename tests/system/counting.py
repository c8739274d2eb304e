"""What the tests of counters share: running counted.c, and taking one summary of its run."""

import contextlib
import shutil

import pytest

import harness

COUNTED = harness.program("tests/system/counted")


def argv(steps):
    return [COUNTED, *steps.split()]


def ready(spawn, steps, first=""):
    """Returns the process and what it has said. It takes the steps at release()."""
    process = spawn(argv(f"{first} say wait {steps}"))
    return process, process.output.next("said")


def go_on(process):
    """Lets it pass one `wait`, and returns what it says next."""
    process.stdin.write(b"\n")
    process.stdin.flush()
    return process.output.next("said")


def run_to_end(process):
    process.release()
    process.finish()


def breakpoints(said, count, access="w"):
    """QEMU can count a write to one of two neighbouring words for both, so these lie apart."""
    return [f"mem:{said['watched'] + 16 * i:#x}/8:{access}" for i in range(count)]


@contextlib.contextmanager
def traced(daemon, events, **keys):
    """Traces what happens inside the block. The list then holds all records of the trace."""
    records = []
    with harness.Client(daemon.runtime_dir / "api.sock") as client:
        name, = client.request("trace", event=events, **keys)["subscriptions"]
        yield records
        end = client.request("untrace")["subscriptions"][name]["next_seq"]
        records += [record for record in client.account(name, end) if record.get("sub") == name]


@contextlib.contextmanager
def counted(daemon, events, **keys):
    """Counts what happens inside the block. The dictionary then is the one summary."""
    summary = {}
    with traced(daemon, events, interval="1h", **keys) as records:
        yield summary
    only, = records
    assert_adds_up(only)
    summary.update(only)


def counts(owner):
    return {name: counter["count"] for name, counter in owner["counters"].items()}


def by(summary, key):
    """The groups' counts, by the value of one key."""
    return {group["key"][key]: counts(group) for group in summary["groups"] if group["key"]}


def assert_adds_up(summary):
    first = next(iter(counts(summary).values()))
    assert summary["count"] == first == sum(summary["per_cpu"].values())
    for name, total in counts(summary).items() if "groups" in summary else ():
        assert sum(counts(group)[name] for group in summary["groups"]) == total, summary
    for group in summary.get("groups", ()):
        assert group["count"] == next(iter(counts(group).values()))


def perf_stat(events, command):
    """perf's counts of one run, by name. It mounts tracefs, so it gets a namespace of its own."""
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    output = harness.run(["unshare", "--mount", "perf", "stat", "-x", ";", "--no-scale",
                          *events, "--", *command]).stderr
    rows = [line.split(";") for line in output.split("\n") if line.count(";") > 3]
    return {row[2]: float(row[0]) * (1e6 if row[1] == "msec" else 1) for row in rows}


def fake_pmus(directory, pmus):
    """Writes {PMU: {FILE: TEXT}}, and returns a prefix that shows a command those PMUs alone."""
    for pmu, files in pmus.items():
        for name, text in files.items():
            harness.write_config(directory / pmu / name, f"{text}\n")
    return ["unshare", "--mount", "sh", "-c",
            'mount --bind "$0" /sys/bus/event_source/devices && exec "$@"', directory]
