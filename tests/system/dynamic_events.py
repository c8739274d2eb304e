"""Reads and writes kprobe_events and uprobe_events, as another tool would."""

import re

import harness


def in_tracefs(script):
    """Runs a shell script in a tracefs that nothing else sees mounted."""
    return harness.run(["unshare", "--mount", "sh", "-ec",
                        f"mount -t tracefs nodev /mnt; cd /mnt; {script}"]).stdout


def events(group):
    """The GROUP/NAME of each probe whose group matches a regular expression."""
    lines = in_tracefs("cat [ku]probe_events")
    return set(re.findall(rf"^\w+:((?:{group})/\w+)", lines, re.M))


def of_pid(pid):
    return events(rf"tracepointd_{pid}_\w+")


def await_none(group):
    harness.wait_for(lambda: not events(group), f"the probes of {group} to go")
