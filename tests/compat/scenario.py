"""One life of a daemon that gives every type of record, and what a build promises about them."""

import json

import harness
import servers

HOST = "web1.example"
RECORD_TYPES = {"hello", "event", "lost", "gap", "summary", "reload", "mark", "bye", "reply",
                "error"}
SUBSCRIPTIONS = ["a", "context", "pairs", "groups", "counted", "sampled", "limited"]
CALLS = 5


def config(lseeks, cgroup):
    """It has the keys of release 0.1.0, and must never gain a later one."""
    return f"""
        [daemon]
        max_clients = 32

        [subscription a]
        {lseeks}
        buffer = 64K
        backlog = 1 MiB

        [subscription context]
        event = sched:sched_process_exit
        cgroup = {cgroup.path}
        context = process, cmdline, cgroup
        subject = pid
        redact = token=[^ ]+
        stack = kernel, user

        [subscription pairs]
        {lseeks}
        cgroup = {cgroup.path}
        fields = offset
        until = syscalls:sys_exit_lseek
        until_filter = ret != 1
        match = tid
        keep = ret < 0
        min_duration = 1ns
        timeout = 1m

        [subscription groups]
        {lseeks}
        interval = 1h
        by = comm
        sum = offset
        histogram = offset

        [subscription counted]
        {lseeks}
        interval = 1h

        [subscription sampled]
        {lseeks}
        cpus = {harness.CPUS[0]}
        sample_every = 2

        [subscription limited]
        {lseeks}
        max_rate = 1
        """


class Scenario:
    """start() runs a daemon of this build, under the name HOST; play() gives it things to see."""

    def __init__(self, start, lseeks, workload, actor):
        self.start_daemon, self.workload, self.actor = start, workload, actor
        self.config = config(lseeks, actor.cgroup)

    def start(self, build):
        self.daemon = self.start_daemon(self.config, build=build, prefix=[
            "unshare", "--uts", "sh", "-c", f'hostname {HOST} && exec "$@"', "-"])
        return self.daemon

    def play(self):
        """The subscription `a` gets the numbers from 0 to CALLS - 1, and then CALLS."""
        watcher = self.daemon.stream()
        self.workload.run(CALLS, cpu=harness.CPUS[0], comm="tab\there")
        # It lives until its first event is out, so that every build can learn its context.
        process = self.actor.ready(f"token=hidden call={CALLS} say wait")
        watcher.next("event", sub="pairs")
        process.release()
        watcher.next("event", sub="context")
        self.daemon.request("mark", text='deploy "42" \N{SNOWMAN}')
        self.daemon.request("pause", sub="a")
        self.daemon.request("resume", sub="a")
        self.daemon.reload(self.config + "[subscription idle]\nevent = no:such\noptional = yes\n")
        watcher.next("reload")

    def record(self, build):
        """The bytes that a client of api.sock gets, up to the daemon's exit."""
        client = self.start(build).api()
        client.send({"method": "subscribe", "id": 1})
        client.send({"method": "pause", "params": {"sub": "absent"}, "id": "two"})
        lines = [json.dumps(client.hello, separators=(",", ":")).encode(), client.line(),
                 client.line()]
        self.play()
        self.daemon.stop()
        return b"\n".join([*lines, *iter(client.line, None), b""])


def forward(daemon, fleet, build):
    """Starts this build's forwarder, and returns it once it has a position."""
    cursor = daemon.directory / "cursor"
    forwarder = servers.Logged(
        fleet.spawn, [build.tracepointctl, "--runtime-dir", daemon.runtime_dir, "forward",
                      fleet.url, "--cursor-file", cursor], daemon.directory / "forward.log")
    harness.wait_for(cursor.exists)
    return forwarder


def members(value, path=""):
    """The path and type of everything in a JSON value. A null promises nothing but its place."""
    found = {path}
    if isinstance(value, dict):
        for name, member in value.items():
            found |= members(member, f"{path}.{'N' if name.isdigit() else name}")
    elif isinstance(value, list):
        for item in value:
            found |= members(item, f"{path}[]")
    elif value is not None:
        found.add(f"{path}: {type(value).__name__}")
    return found


def stream_members(records):
    """members() of the records, by their type and subscription. `late` comes by chance."""
    return {member for record in records
            for member in members(record, f"{record['type']}/{record.get('sub', '')}")
            if ".late" not in member}
