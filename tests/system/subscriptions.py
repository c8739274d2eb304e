"""Runs many subscriptions over one piece of work."""

import collections
import os

import calls
import harness


def config(subscriptions):
    """Config text from the lines of each subscription, by name."""
    return "".join(f"[subscription {name}]\n{lines}\n" for name, lines in subscriptions.items())


class Recorder:
    """events() returns all that the subscriptions have published so far, by name."""

    def __init__(self, start, subscriptions, **options):
        self.mark = 0x70000000 + os.getpid()
        last = f"event = sys_enter_lseek\nfilter = whence == {self.mark}\nbuffer = 16K"
        self.daemon = start(config({**subscriptions, "last": last}), **options)
        self.stream = self.daemon.stream()

    def events(self):
        calls.syscall("lseek", -1, 0, self.mark)
        found = collections.defaultdict(list)
        for record in self.stream.until(lambda record: record.get("sub") == "last")[:-1]:
            assert record["type"] == "event", record
            found[record["sub"]].append(record)
        return found


def describe(pattern, *args):
    """The fields of each tracepoint that matches, by event and then by name."""
    output = harness.run([harness.TRACEPOINTD, "--describe", pattern, *args]).stdout
    return {schema["event"]: {field["name"]: field for field in schema["fields"]}
            for schema in harness.parse_lines(output)}
