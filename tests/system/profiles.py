"""What the tests of profiles share: the program unwound.c, and the names of frames."""

import contextlib
import json
import re
from pathlib import Path

import harness

UNWOUND = harness.program("tests/system/unwound")
DWARF = "stack = user\nunwind = dwarf"


def export(records, *options, form="folded", **more):
    """Each record gets its place in a ledger afresh, so that any selection of them will do."""
    lines = [json.dumps({**record, "sub": "a", "seq": seq}) + "\n"
             for seq, record in enumerate(records)]
    return harness.run([harness.TRACEPOINTCTL, "export", "--format", form, *options, "-"],
                       input="".join(lines), **more)


def folded(records, *options):
    """Maps each line of names to its weight."""
    lines = export(records, *options).stdout.splitlines()
    return {stack: int(weight) for stack, weight in (line.rsplit(" ", 1) for line in lines)}


def names(event, *options):
    (line,) = folded([event], *options)
    return line


def weight_of(stacks, pattern):
    return sum(weight for stack, weight in stacks.items() if re.search(pattern, stack))


def tell(process, word):
    process.stdin.write(f"{word}\n".encode())
    process.stdin.flush()
    process.output.next("done")


def whole_event(stream, cause):
    """On a slow machine, the first stacks may not wait for as long as the helper takes."""
    def attempt():
        cause()
        (event,) = stream.events(1)
        seen[:] = [event]
        return "truncated" not in event and event

    seen = []
    try:
        return harness.wait_for(attempt, "a whole stack")
    except TimeoutError as error:
        raise AssertionError(f"the last stack was {names(seen[0])}") from error


def helper_of(daemon_pid):
    """The pid of the daemon's tracepointd-unwind, or None."""
    for children in Path(f"/proc/{daemon_pid}/task").glob("*/children"):
        for pid in children.read_text().split():
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/cmdline").read_text().startswith("tracepointd-unwind"):
                    return int(pid)
