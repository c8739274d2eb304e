"""What tracepointctl costs: beside one daemon, and in a fleet."""

import contextlib
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import harness
import servers
import tools
from otlp_receiver import Receiver

HOSTS = 8


class Client(tools.Tracepointd):
    """The daemon and one tracepointctl, whose CPU time counts too."""

    def __init__(self, *args, build):
        super().__init__(readers=0, build=build)
        self.args = args

    def run_client(self, *args, **options):
        self.client = self.spawn([*self.daemon.ctl_argv, *self.args, *args], **options)
        harness.wait_for(lambda: self.daemon.status("a")["readers"])

    def stop(self):
        self.client.terminate()
        return super().stop()


class Tail(Client):
    def start(self, traced_pid):
        super().start(traced_pid)
        self.run_client()
        self.count_lines(self.client.stdout, "sys_enter_lseek")


class Forward(Client):
    def start(self, traced_pid):
        super().start(traced_pid)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.run_client(f"tcp://127.0.0.1:{listener.getsockname()[1]}",
                            "--cursor-file", self.daemon.directory / "cursor")
            self.count_lines(listener.accept()[0], tools.EVENT_LINE)


def run_fleet(build, calls, *args, rate=0):
    """Every host forwards the same calls, to one reader. Returns figures by name."""
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tpd")))

        def spawn(*args, **options):
            return stack.enter_context(harness.Process(*args, **options))

        def start(config, **options):
            daemon = harness.Daemon(Path(tempfile.mkdtemp(dir=scratch)), config, build=build,
                                    **options)
            stack.enter_context(daemon.owned)
            daemon.start()
            return daemon

        def cpu_ns():
            return {name: sum(tools.cpu_ns(each.process.pid) for each in group)
                    for name, group in groups.items()}

        fleet = servers.Fleet(start, tools.LSEEKS, spawn, scratch)
        fleet.serve(3)
        hosts = [fleet.host(f"host{n}", "buffer = 8M\nbacklog = 64M") for n in range(HOSTS)]
        forwarders = [fleet.forward(daemon, *args) for daemon in hosts]
        workload = harness.Workload(tools.MAGIC, stack)
        workload.run(1)
        for daemon in hosts:
            fleet.await_delivery(daemon, 1)
        reader = servers.Logged(spawn, [build.tracepointctl, *fleet.tail_argv()[1:]],
                                scratch / "tail.log", stdout=subprocess.PIPE)
        for _ in range(2 * HOSTS):  # a hello and an event from each
            reader.process.output.line()
        groups = {"forwarders": forwarders, "servers": fleet.servers, "reader": [reader]}

        records = HOSTS * calls
        before, began = cpu_ns(), time.monotonic()
        counter = spawn(["grep", "--count", f"--max-count={records}", tools.EVENT_LINE],
                        stdin=reader.process.stdout, env={"LC_ALL": "C"})
        workload.run(calls, start=1, rate=rate)
        assert int(counter.stdout.read()) == records
        return {"rate": records / (time.monotonic() - began),
                **{name: (used - before[name]) / records for name, used in cpu_ns().items()},
                "disk": sum(path.stat().st_size for path in scratch.glob("nats0/**/*.blk")
                            if "TRACEPOINTD" in path.parts) / records,
                "kib": tools.memory_kib(forwarders[0].process.pid, "VmHWM")}


def run_otlp(build, calls, *args, keys="", rate=0):
    """One daemon forwards to a receiver that unpacks gzip and counts. Returns figures by name."""
    def count(request):
        nonlocal records, size, ended
        records += request.body.count(b"tracepointd.fields.offset")
        size += int(request.headers["Content-Length"])
        ended, request.body = time.monotonic(), b""

    records = size = ended = 0
    with Receiver() as receiver, contextlib.ExitStack() as stack:
        receiver.answer = count
        tool = stack.enter_context(tools.Tracepointd(
            f"[subscription a]\n{tools.LSEEKS}buffer = 32M\nbacklog = 256M\n{keys}", 0,
            build=build))
        tool.start(0)
        forwarder = tool.daemon.spawn_ctl("forward", receiver.url, *args,
                                          "--cursor-file", tool.daemon.directory / "cursor")
        harness.wait_for(lambda: tool.daemon.status("a")["readers"])
        before, began = tools.cpu_ns(forwarder.pid), time.monotonic()
        harness.Workload(tools.MAGIC, stack).run(calls, rate=rate)
        harness.wait_for(lambda: records == calls, "every record", timeout=120)
        return {"rate": calls / (ended - began), "bytes": size / calls,
                "cpu": (tools.cpu_ns(forwarder.pid) - before) / calls,
                "kib": tools.memory_kib(forwarder.pid, "VmHWM")}
