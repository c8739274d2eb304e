"""Random reloads, client churn, floods, refusals and a full disk, with every ledger checked.

It works in rounds. Each ends in the same quiet state, where memory and descriptors are measured.
tests/guest/soak_units.py builds on it.
"""

import argparse
import collections
import contextlib
import os
import random
import secrets
import socket
import sys
import tempfile
import time
from pathlib import Path

import harness
import probes
from harness import CPUS, RequestError

STEADY_RATE = 2000
GROWTH_ALLOWED_KIB = 512
ROUNDS_TO_JUDGE_MEMORY = 12
BUDGET_MIB = 32 * len(CPUS)  # A ring of 32M on each CPU does not fit.


class Forwarding:
    """A forwarder of `steady` to a loopback port, with its cursor on a disk that can be filled."""

    def __init__(self, daemon, directory, cleanup):
        self.disk = probes.small_disk(directory / "disk", cleanup)
        self.server = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.server.settimeout(harness.TIMEOUT)
        log = cleanup.enter_context((directory / "forwarder.log").open("w"))
        self.process = cleanup.enter_context(harness.Process(
            [*daemon.ctl_argv, "forward", "tcp://127.0.0.1:%d" % self.server.getsockname()[1],
             "steady", "--cursor-file", self.disk / "cursor"], stderr=log))
        self.reader = harness.Reader(cleanup.enter_context(self.server.accept()[0]).fileno())
        harness.wait_for((self.disk / "cursor").exists)
        self.received = 0

    def toggle_disk(self):
        filler = self.disk / "filler"
        if filler.exists():
            filler.unlink()
        else:
            with contextlib.suppress(OSError):
                filler.write_bytes(bytes(1 << 20))
            assert os.statvfs(self.disk).f_bavail == 0

    def receive(self, total):
        """Each event arrives once, whatever the disk has done."""
        numbers = harness.numbers(self.reader.events(total - self.received))
        assert numbers == list(range(self.received, total))
        self.received = total


class Soak:
    actions_per_round = 40
    largest_flood = 100_000
    followed = ["steady", "sums"]

    def __init__(self, seed, cleanup):
        self.random = random.Random(seed)
        self.counts = collections.Counter()
        self.magic = 0x10000000 + secrets.randbelow(0x60000000)
        self.steady = harness.Workload(self.magic, cleanup)
        self.flood = harness.Workload(self.magic + 1, cleanup)
        self.directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tpd")))
        self.daemon = self.start_daemon(cleanup)
        status = self.daemon.status()
        self.run, self.lasting = status["run"], set(status["subscriptions"])
        self.floods, self.idlers = [], []
        self.numbered = self.flooded = self.summed = 0
        self.follower = self.connect(self.followed, "oldest")
        self.forwarding = Forwarding(self.daemon, self.directory, cleanup)

    def start_daemon(self, cleanup):
        daemon = harness.Daemon(self.directory, self.config(), args=["--log-level=warning"])
        cleanup.enter_context(daemon.owned)
        daemon.start()
        return daemon

    def finish(self):
        self.daemon.stop()

    def section(self, name, magic, keys="", turn=0):
        return (f"[subscription {name}]\nevent = sys_enter_lseek\n"
                f"filter = whence == {magic} && fd != {turn}\n{keys}\n")

    def config(self, varied=False):
        """Only `steady` and the extras ever change, so the others must match the floods exactly."""
        turn = self.random.randrange(1000) if varied else 0
        flood = self.magic + 1
        extras = ["backlog = 64K\nbuffer = 16K", "max_rate = 50", "interval = 50ms", "enabled = no",
                  "interval = 50ms\nby = comm, offset", "sample_every = 7", "context = cgroup",
                  "until = sys_enter_lseek\nuntil_filter = whence == %d\nmatch = tid" % flood]
        return "".join([
            f"[daemon]\nmax_memory = {BUDGET_MIB}M\n",
            self.section("steady", self.magic, "buffer = 4M\nbacklog = 2M", turn),
            self.section("flood", flood, "buffer = 64K\nbacklog = 256K"),
            self.section("limited", flood, "max_rate = 1000\nbacklog = 64K"),
            self.section("sums", flood, "interval = 100ms\nby = cpu\nbacklog = 64K"),
            *(self.section(f"extra{n}", flood, self.random.choice(extras), turn)
              for n in self.random.sample(range(8), 3 if varied else 0))])

    def connect(self, subs, start):
        client = harness.Client(self.daemon.runtime_dir / "api.sock")
        client.request("subscribe", subs=subs, from_=start)
        return client

    def catch_up(self, client):
        """Returns the records up to now, which the client's ledger has checked."""
        text = secrets.token_hex(4)
        self.daemon.request("mark", text=text)
        records = client.until(lambda record: record.get("text") == text)
        self.counts["records checked"] += len(records)
        return records

    def follow(self):
        for record in self.catch_up(self.follower):
            assert record["type"] not in ("lost", "gap"), record
            if record["type"] in ("event", "summary"):
                self.check(record)

    def check(self, record):
        if record["type"] == "event":
            assert record["fields"]["offset"] == record["seq"], record
        else:
            self.summed += record["count"] + record["lost"]

    def reload(self):
        self.daemon.reload(self.config(varied=True))

    def broken_reload(self):
        with contextlib.suppress(RequestError):
            self.daemon.reload(self.config(varied=True) + self.section("bad", "&&"))
            raise AssertionError("a broken config was accepted")

    def refused_reload(self):
        self.expect_refusal(self.daemon.reload, self.config(varied=True)
                            + self.section("huge", self.magic, "buffer = 32M"))

    def refused_trace(self):
        self.expect_refusal(self.daemon.request, "trace", event="sys_enter_lseek", buffer="32M",
                            filter=f"whence == {self.magic}")

    def expect_refusal(self, call, *args, **params):
        try:
            call(*args, **params)
        except RequestError as error:
            assert "max_memory" in error.message, error
        else:
            raise AssertionError("rings past the budget were accepted")
        memory = self.daemon.status()["memory"]
        assert memory["used_bytes"] <= memory["budget_bytes"] == BUDGET_MIB << 20, memory

    def start_flood(self):
        count = self.random.randrange(self.largest_flood)
        self.floods.append(harness.Process(
            self.flood.argv(count=count, cpu=self.random.choice(CPUS))))
        self.flooded += count

    def add_idler(self):
        subs = self.random.choice([["*"], ["flood"], ["extra*", "limited"]])
        self.idlers.append(self.connect(subs, self.random.choice(["now", "oldest"])))

    def end_idler(self):
        if self.idlers:
            with self.idlers.pop(self.random.randrange(len(self.idlers))) as idler:
                if self.random.random() < 0.5:
                    self.catch_up(idler)

    def resume_follower(self):
        with self.follower as old:
            self.follower = self.connect(self.followed,
                                         {"run": self.run, "seq": old.ledger.next_seq})

    def trace(self):
        self.add_idler()
        self.idlers[-1].request("trace", event="sys_enter_lseek", buffer="16K", backlog="64K",
                                filter=f"whence == {self.magic + 1}")

    def actions(self):
        return [self.reload, self.reload, self.broken_reload, self.start_flood, self.add_idler,
                self.end_idler, self.end_idler, self.resume_follower, self.trace,
                self.refused_reload, self.refused_trace, self.forwarding.toggle_disk]

    def act(self, action):
        action()
        self.counts[action.__name__] += 1
        self.follow()

    def play_round(self):
        with harness.Process(self.steady.argv(count=STEADY_RATE, rate=STEADY_RATE,
                                              start=self.numbered)) as steady:
            for action in self.random.choices(self.actions(), k=self.actions_per_round):
                self.act(action)
            steady.finish()
        self.numbered += STEADY_RATE
        self.forwarding.receive(self.numbered)
        while self.floods:
            with self.floods.pop() as flood:
                flood.finish()
        while self.idlers:
            self.end_idler()
        self.daemon.reload(self.config())
        harness.wait_for(self.adds_up, "the ledgers to match the calls")

    def adds_up(self):
        self.follow()
        subs = self.daemon.status()["subscriptions"]
        totals = (subs["flood"]["next_seq"], subs["limited"]["next_seq"], self.summed)
        assert max(totals) <= self.flooded, (totals, self.flooded)
        assert self.follower.ledger.next_seq["steady"] == self.numbered, subs["steady"]
        return min(totals) == self.flooded and set(subs) == self.lasting

    def measure(self):
        """Replaced descriptors are closed in the background."""
        readings = []

        def settled():
            readings.append(probes.descriptors(self.daemon))
            time.sleep(0.1)
            return readings[-3:] == 3 * [probes.descriptors(self.daemon)]
        harness.wait_for(settled)
        subs = self.daemon.status()["subscriptions"]
        backlogs = sum(sub["backlog_bytes"] for sub in subs.values())
        return {"daemon descriptors": readings[-1],
                "daemon KiB besides backlogs": probes.anonymous_kib(self.daemon) - backlogs // 1024}


def growth(samples):
    """Prints each figure, and returns the names of those that grew."""
    halves = samples[:len(samples) // 2], samples[len(samples) // 2:]
    judges_memory = len(samples) >= ROUNDS_TO_JUDGE_MEMORY and not probes.SANITIZED
    grown = []
    for name in samples[0]:
        is_memory = "KiB" in name
        extreme = max if is_memory else min
        first, second = (extreme(sample[name] for sample in half) for half in halves)
        print(f"{name}: {first} in the first half, {second} in the second")
        if (judges_memory and second - first > GROWTH_ALLOWED_KIB) if is_memory else second > first:
            grown.append(name)
    if not judges_memory:
        print(f"memory is not judged: that takes {ROUNDS_TO_JUDGE_MEMORY} rounds and no sanitizer")
    return grown


def main(kind=Soak, reports=10):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    print(f"seed {options.seed}")

    began, said, samples = time.monotonic(), 0, []
    with contextlib.ExitStack() as cleanup:
        soak = kind(options.seed, cleanup)
        while time.monotonic() - began < options.seconds or len(samples) < 2:
            soak.play_round()
            samples.append(soak.measure())
            if (elapsed := time.monotonic() - began) >= said:
                print(f"{elapsed:4.0f} s, round {len(samples)}:",
                      ", ".join(f"{value} {name}" for name, value in samples[-1].items()),
                      flush=True)
                said += options.seconds / reports
        print(f"{len(samples)} rounds, {soak.numbered} numbered and {soak.flooded} flooded events;",
              ", ".join(f"{name}: {count}" for name, count in sorted(soak.counts.items())))
        grown = growth(samples)
        soak.finish()
    if grown:
        sys.exit(f"these grew: {', '.join(grown)}")
    print("every ledger adds up")


if __name__ == "__main__":
    main()
