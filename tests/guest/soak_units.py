"""The soak under the shipped units, with probes, counters, a recorder and the history on.

tests/guest/soak runs this in the guest.
"""

import collections
import errno
import json
import sys
import time
from pathlib import Path

import dynamic_events
import harness
import histories
import machine
import probes
import soak
from machine import show, systemctl

HISTORY = Path("/var/lib/tracepointd-history")
WRITER = "tracepointd-history.service"
REST_PER_SECOND_OF_WORK = 1.25
CALLED = ["kprobe", "kretprobe", "call", "uprobe", "recorder", "alarm"]
RENAMED = "var/lib/workload/incoming/2024/report \"final\".json.partial"
FAULTER = """
import mmap, sys
for line in sys.stdin:
    with mmap.mmap(-1, int(line) * mmap.PAGESIZE) as pages:
        pages[::mmap.PAGESIZE] = bytes(int(line))
    print("{}", flush=True)
"""


class Daemon(machine.Service):
    def reload(self, config):
        self.configure(config)
        return self.request("reload")


class Writer(harness.Endpoint):
    """The history service, and the ledger of what it has stored."""

    def __init__(self, runtime_dir):
        super().__init__(runtime_dir)
        self.pid = int(show(WRITER, "MainPID"))
        self.last_id = 0
        self.stored, self.lost = collections.Counter(), collections.Counter()
        self.removed = collections.Counter()  # by retention, before they could be checked

    def holds(self, totals):
        """Follows the new rows. Each seq must be covered once."""
        for self.last_id, sub, seq, lost in histories.query(HISTORY, f"""
                SELECT new.id, sub, seq, count FROM (
                    SELECT id, stream_id, seq, NULL AS count FROM records UNION ALL
                    SELECT id, stream_id, seq, count FROM notices WHERE count NOT NULL) AS new
                JOIN streams ON streams.id = stream_id
                WHERE new.id > {self.last_id} AND sub IN ({str(list(totals))[1:-1]})
                ORDER BY new.id"""):
            if seq > self.total(sub) and self.was_removed_up_to(sub, seq):
                self.removed[sub] += seq - self.total(sub)
            assert seq == self.total(sub), f"{sub} is at {self.total(sub)}, but has {seq} next"
            (self.lost if lost else self.stored)[sub] += lost or 1
        return all(self.total(sub) >= total for sub, total in totals.items())

    def was_removed_up_to(self, sub, seq):
        return histories.query(HISTORY, f"""
            SELECT id FROM streams WHERE sub = '{sub}' AND removed_ns > 0 AND NOT EXISTS (
                SELECT * FROM records WHERE stream_id = streams.id AND seq < {seq})""")

    def total(self, sub):
        return self.stored[sub] + self.lost[sub] + self.removed[sub]


class Faulter:
    """A process whose page faults the kernel also counts in /proc."""

    def __init__(self, cleanup):
        self.process = cleanup.enter_context(
            harness.Process([sys.executable, "-c", FAULTER], bufsize=0))
        self.touch(1)
        probes.await_rest(self.process.pid)
        self.earlier = 0
        self.earlier = self.faults()

    def touch(self, pages):
        self.process.stdin.write(b"%d\n" % pages)
        assert self.process.output.line()

    def faults(self):
        return int(Path(f"/proc/{self.process.pid}/stat").read_text().split()[9]) - self.earlier


class UnitSoak(soak.Soak):
    actions_per_round = 25
    largest_flood = 5000
    followed = [*soak.Soak.followed, *CALLED, "faults", "units"]

    def __init__(self, seed, cleanup):
        self.made = collections.Counter(dict.fromkeys(CALLED, 0))
        self.counted_faults = 0
        self.recent = collections.deque(maxlen=self.actions_per_round)
        self.faulter = Faulter(cleanup)
        super().__init__(seed, cleanup)
        self.writer = Writer(self.daemon.runtime_dir)

    def start_daemon(self, cleanup):
        installation = machine.Installation()
        self.defaults = installation.config_path.read_text()
        # The history reaches this size within minutes. Retention then works, and its cache is full.
        subs = " ".join([*self.followed, "flood", "limited", "extra-*", "fatal"])
        harness.write_config(Path(f"/run/systemd/system/{WRITER}.d/soak.conf"),
                             f'[Service]\nEnvironment=RETAIN_SIZE=12M "SUBSCRIPTIONS={subs}"\n')
        self.daemon = Daemon(installation, self.config(), "\n".join(
            f"{key}={harness.TIMEOUT}" for key in ("WatchdogSec", "TimeoutSec")))
        cleanup.push(self.explain)
        systemctl("enable", WRITER)
        systemctl("start", "tracepointd")
        harness.wait_for(lambda: histories.position(HISTORY)["run"], "the history to begin")
        return self.daemon

    def probe_keys(self):
        renames = f"event = kprobe:do_renameat2\nfilter = flags == {self.magic}\n"
        return {"kprobe": f"{renames}fetch = str(from->name) as path",
                "call": f"{renames}until = return",
                "kretprobe": 'event = kretprobe:do_renameat2\nfilter = comm == "soak-rename"',
                "uprobe": f"event = uprobe:{harness.WORKLOAD}:step_call\n"
                          f"fetch = arg0 as offset, arg1 as magic\nfilter = magic == {self.magic}"}

    def config(self, varied=False):
        """The default config is on too. A further probe or counter comes and goes."""
        subs = {**self.probe_keys(),
                "faults": f"event = minor-faults\ninterval = 1s\npid = {self.faulter.process.pid}",
                "units": "event = page-faults, context-switches\ninterval = 2s\nby = unit"}
        if varied:
            subs["extra-probe"] = self.random.choice(list(subs.values()))
        return "".join([
            super().config(varied), self.defaults.replace("[daemon]", ""),
            self.section("alarm", self.magic + 2, "buffer = 64K\nbacklog = 64K"),
            self.section("recorder", self.magic + 3,
                         "buffer = 256K\ntrigger = alarm\nbefore = 1h\nbacklog = 512K"),
            *(f"[subscription {name}]\n{keys}\nbuffer = 256K\nbacklog = 256K\n"
              for name, keys in subs.items())])

    def check(self, record):
        sub = record["sub"]
        if sub == "kprobe":
            assert record["fields"]["path"] == RENAMED, record
        elif sub in ("kretprobe", "call"):
            assert record.get("end", record)["fields"]["ret"] == -errno.EINVAL, record
        elif sub == "faults":
            self.counted_faults += record["count"]
        elif sub == "units":
            assert sum(group["count"] for group in record["groups"]) == record["count"], record
        else:
            super().check(record)

    def call(self, subs, count, **options):
        harness.run(self.steady.argv(count=count, start=self.made[subs[0]], **options))
        self.made.update(dict.fromkeys(subs, count))

    def hit_kprobes(self):
        self.call(["kprobe", "kretprobe", "call"], self.random.randrange(200), mode="rename",
                  comm="soak-rename")

    def hit_uprobe(self):
        self.call(["uprobe"], self.random.randrange(200), mode="call")

    def fault(self):
        self.faulter.touch(self.random.randrange(1, 500))

    def record(self):
        self.call(["recorder"], self.random.randrange(50), magic=self.magic + 3)

    def alarm(self):
        self.call(["alarm"], 1, magic=self.magic + 2)

    def trace_probe(self):
        keys = self.random.choice(list(self.probe_keys().values()))
        self.add_idler()
        self.idlers[-1].request("trace", buffer="64K", backlog="64K",
                                **dict(line.split(" = ", 1) for line in keys.split("\n")))

    def read_history(self):
        text = self.daemon.ctl("history", "uprobe", "recorder", "--since=1m").stdout
        self.daemon.ctl("verify", "-", input=text)

    def actions(self):
        return [*super().actions(), self.hit_kprobes, self.hit_uprobe, self.fault, self.record,
                self.alarm, self.trace_probe, self.read_history]

    def act(self, action):
        self.recent.append(f"{harness.now()} {action.__name__}")
        super().act(action)
        self.writer.holds(self.totals())

    def play_round(self):
        began = time.monotonic()
        super().play_round()
        self.act(self.alarm)  # The recorder now publishes all that it holds.
        harness.wait_for(self.probes_add_up, "the probes, counters and recorder to match the calls")
        harness.wait_for(lambda: self.writer.holds(self.totals()), "the history to catch up")
        assert {sub: self.writer.total(sub) for sub in self.totals()} == self.totals()
        assert int(show(WRITER, "MainPID")) == self.writer.pid, "the history writer was restarted"

        until = time.monotonic() + REST_PER_SECOND_OF_WORK * (time.monotonic() - began)
        while (left := until - time.monotonic()) > 0:
            time.sleep(min(left, 5))
            self.follow()

    def probes_add_up(self):
        self.follow()
        return self.counted_faults == self.faulter.faults() and all(
            self.follower.ledger.next_seq[sub] == count for sub, count in self.made.items())

    def totals(self):
        """The calls made, by the subscription that must account for each."""
        return {"steady": self.numbered, "flood": self.flooded, "limited": self.flooded,
                **self.made}

    def measure(self):
        return {**super().measure(), "probes": len(dynamic_events.events(r"\w+")),
                "writer descriptors": probes.descriptors(self.writer),
                "writer KiB": probes.anonymous_kib(self.writer)}

    def finish(self):
        systemctl("stop", *machine.UNITS)
        harness.wait_for(lambda: show(WRITER, "ActiveState") == "inactive", "the writer to stop")
        for unit in ("tracepointd", WRITER):
            assert (show(unit, "Result"), show(unit, "NRestarts")) == ("success", "0"), unit
        left = dynamic_events.in_tracefs("cat dynamic_events")
        assert not left, left
        print("no probe is left in dynamic_events")

        self.writer.holds(self.totals())
        for sub, calls in self.totals().items():
            print(f"{sub}: {calls} calls; the history got {self.writer.stored[sub]} events "
                  f"and {self.writer.lost[sub]} as lost; retention took {self.writer.removed[sub]} "
                  "before they were checked")
            assert self.writer.total(sub) == calls
        print(f"faults: {self.counted_faults} counted, {self.faulter.faults()} in /proc")
        ctl = self.daemon.ctl_argv[0]
        verdict = harness.parse(harness.run(
            ["bash", "-o", "pipefail", "-c", f"{ctl} history --since=1000d | {ctl} verify -"],
            timeout=4 * harness.TIMEOUT).stdout)
        print(f"the {sum(one['delivered'] for one in verdict['ledgers'])} records that the history "
              f"retains, in {histories.size(HISTORY) >> 20} MiB, pass `tracepointctl verify`")

    def explain(self, failure, *_):
        """The guest keeps nothing, so a failure prints all that might tell why."""
        if not failure:
            return
        print("the last actions:", *self.recent, sep="\n")
        if hasattr(self, "writer"):
            print(json.dumps({"calls": self.totals(), "followed": self.follower.ledger.next_seq,
                              "summed": self.summed, "stored": self.writer.stored,
                              "stored as lost": self.writer.lost,
                              "faults": [self.counted_faults, self.faulter.faults()]}))
        for command in (f"grep '^[^#]' {self.daemon.config_path}",
                        f"timeout 60 {self.daemon.ctl_argv[0]} --json status",
                        "journalctl -u tracepointd -n 60 -o short-iso-precise",
                        f"journalctl -u {WRITER} -n 20 -o short-iso-precise",
                        f"tail {self.directory}/forwarder.log",
                        "dmesg --level=emerg,alert,crit,err,warn",
                        "cd /sys/kernel/tracing; cat dynamic_events kprobe_profile",
                        f"free; df {HISTORY}"):
            done = harness.run(["sh", "-c", command], status=None)
            print(f"$ {command}\n{done.stdout}{done.stderr}")


if __name__ == "__main__":
    if not harness.IN_GUEST:
        sys.exit("this installs units and probes the whole machine: run tests/guest/soak")
    soak.main(UnitSoak, reports=1000)
