"""Random reloads, client churn, floods, refusals and a full disk, with every ledger checked.

It works in rounds. Each ends in the same quiet state, where memory and descriptors are measured.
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

ACTIONS_PER_ROUND = 40
STEADY_RATE = 2000
GROWTH_ALLOWED_KIB = 512
BUDGET_MIB = 32 * len(CPUS)  # A ring of 32M on each CPU does not fit.


class Forwarding:
    """A forwarder of `steady` to a loopback port, with its cursor on a disk that can be filled."""

    def __init__(self, daemon, cleanup):
        self.disk = probes.small_disk(daemon.directory / "disk", cleanup)
        self.server = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.server.settimeout(harness.TIMEOUT)
        log = cleanup.enter_context((daemon.directory / "forwarder.log").open("w"))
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
    def __init__(self, seed, cleanup):
        self.random = random.Random(seed)
        self.counts = collections.Counter()
        self.magic = 0x10000000 + secrets.randbelow(0x60000000)
        self.steady = harness.Workload(self.magic, cleanup)
        self.flood = harness.Workload(self.magic + 1, cleanup)
        directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tpd")))
        self.daemon = harness.Daemon(directory, self.config(), args=["--log-level=warning"])
        cleanup.enter_context(self.daemon.owned)
        self.daemon.start()
        self.run = self.daemon.status()["run"]
        self.floods, self.idlers = [], []
        self.numbered = self.flooded = self.summed = 0
        self.follower = self.connect(["steady", "sums"], "oldest")
        self.forwarding = Forwarding(self.daemon, cleanup)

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
            if record["type"] == "event":
                assert record["fields"]["offset"] == record["seq"], record
            elif record["type"] == "summary":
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
        count = self.random.randrange(100_000)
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
            self.follower = self.connect(["steady", "sums"],
                                         {"run": self.run, "seq": old.ledger.next_seq})

    def trace(self):
        self.add_idler()
        self.idlers[-1].request("trace", event="sys_enter_lseek", buffer="16K", backlog="64K",
                                filter=f"whence == {self.magic + 1}")

    def play_round(self):
        actions = [self.reload, self.reload, self.broken_reload, self.start_flood, self.add_idler,
                   self.end_idler, self.end_idler, self.resume_follower, self.trace,
                   self.refused_reload, self.refused_trace, self.forwarding.toggle_disk]
        with harness.Process(self.steady.argv(count=STEADY_RATE, rate=STEADY_RATE,
                                              start=self.numbered)) as steady:
            for action in self.random.choices(actions, k=ACTIONS_PER_ROUND):
                action()
                self.counts[action.__name__] += 1
                self.follow()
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
        assert self.follower.ledger.next_seq["steady"] == self.numbered
        return min(totals) == self.flooded and len(subs) == 4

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
        return readings[-1], probes.anonymous_kib(self.daemon), backlogs // 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    options = parser.parse_args()
    print(f"seed {options.seed}")

    began, said, samples = time.monotonic(), 0, []
    with contextlib.ExitStack() as cleanup:
        soak = Soak(options.seed, cleanup)
        while (elapsed := time.monotonic() - began) < options.seconds or len(samples) < 2:
            soak.play_round()
            samples.append(soak.measure())
            if elapsed >= said:
                print("%4d s: %d descriptors, %d KiB anonymous, %d of them backlogs"
                      % (elapsed, *samples[-1]), flush=True)
                said += options.seconds / 10
        soak.daemon.stop()

    print(f"{len(samples)} rounds, {soak.numbered} numbered and {soak.flooded} flooded events; "
          + ", ".join(f"{name}: {count}" for name, count in sorted(soak.counts.items())))
    halves = samples[:len(samples) // 2], samples[len(samples) // 2:]
    descriptors = [min(fds for fds, _, _ in half) for half in halves]
    peak_kib = [max(used - backlogs for _, used, backlogs in half) for half in halves]
    print("first half, then second: descriptors %d, %d; most memory besides backlogs %d, %d KiB"
          % (*descriptors, *peak_kib))
    grew = len(samples) >= 20 and peak_kib[1] - peak_kib[0] > GROWTH_ALLOWED_KIB
    if descriptors[1] > descriptors[0] or (grew and not probes.SANITIZED):
        sys.exit("the daemon grew")
    print("every ledger adds up")


if __name__ == "__main__":
    main()
