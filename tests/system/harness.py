"""Drives the built programs as a user would. tests/conftest.py turns this into fixtures.

Every wait has a time limit, which is longer in the emulated guest. Every record that a Client
reads goes through a Ledger, so each test also checks that the stream adds up and is in order.
"""

import collections
import contextlib
import json
import os
import re
import select
import signal
import socket
import subprocess
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TRACEPOINTD_BUILD", SOURCE / "build")).resolve()
KERNEL_OPTIONS = Path("/proc/cmdline").read_text().split()
IN_GUEST = "tracepointd.guest" in KERNEL_OPTIONS
LINUX = tuple(map(int, os.uname().release.split(".")[:2]))
LOCKED_DOWN = IN_GUEST and "lockdown=confidentiality" in KERNEL_OPTIONS
CGROUP_V1 = IN_GUEST and "systemd.legacy_systemd_cgroup_controller=1" in KERNEL_OPTIONS
TIMEOUT = int(os.environ.get("TRACEPOINTD_TEST_TIMEOUT", 90 if IN_GUEST else 30))
CPUS = sorted(os.sched_getaffinity(0))
LIBC = Path(re.search(r"/\S*/libc\.so\.6", Path("/proc/self/maps").read_text())[0])
NOBODY = 65534
NOT_APPLICABLE = "does not apply: "  # begins the reason of the only kind of skip that CI allows

# The tests may run in a container, and to their daemons that container is the host.
for variable in ("container", "KUBERNETES_SERVICE_HOST"):
    os.environ.pop(variable, None)


def program(name):
    """The built executable itself, not libtool's wrapper script, which has another pid and name."""
    path = BUILD / name
    real = path.parent / ".libs" / path.name
    if not real.exists():
        return path
    os.environ["LD_LIBRARY_PATH"] = str(BUILD / ".libs")
    return real


class Build:
    """A build directory: the one under test, or that of another commit."""

    def __init__(self, directory):
        self.directory = Path(directory).resolve()
        self.tracepointd = program(self.directory / "tracepointd")
        self.tracepointctl = program(self.directory / "tracepointctl")

    def variable(self, name):
        """What configure set this variable of the Makefile to."""
        return re.search(rf"^{name} = ?(.*)", (self.directory / "Makefile").read_text(), re.M)[1]

    @property
    def source(self):
        return (self.directory / self.variable("srcdir")).resolve()


CURRENT = Build(BUILD)
TRACEPOINTD, TRACEPOINTCTL = CURRENT.tracepointd, CURRENT.tracepointctl
WORKLOAD = program("tests/system/workload")


def wait_for(condition, what=None, timeout=TIMEOUT):
    """Polls condition() until it returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what or condition}")
        time.sleep(pause)
        pause = min(2 * pause, 0.1)
    return result


def rfc3339(ns):
    """A time as records have it. Such texts compare as the times do."""
    return time.strftime(f"%Y-%m-%dT%H:%M:%S.{ns % 10**9:09}Z", time.gmtime(ns // 10**9))


def now():
    return rfc3339(time.time_ns())


def refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


_decoder = json.JSONDecoder(parse_constant=refuse_constant)


def parse(line):
    """One record, as strict UTF-8 and strict JSON."""
    return _decoder.decode(line if isinstance(line, str) else line.decode())


def parse_lines(text):
    """The records in a program's output."""
    return [parse(line) for line in text.split("\n") if line]


def numbers(records):
    """The workload's numbers in these records."""
    return [record["fields"]["offset"] for record in records if record["type"] == "event"]


def assert_no_sanitizer_report(text):
    assert not re.search(r"Sanitizer|runtime error:", text), text


def run(argv, status=0, timeout=TIMEOUT, **options):
    """Runs a command to its end, with text output. It must exit with status, unless that's None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([str(word) for word in argv], capture_output=True, timeout=timeout,
                          encoding="utf-8", errors="surrogateescape", **options)
    assert_no_sanitizer_report(done.stderr)
    assert status in (None, done.returncode), f"{done.args}:\n{done.stdout}{done.stderr}"
    return done


def write_config(path, config):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(config if isinstance(config, bytes) else config.encode())


@contextlib.contextmanager
def as_user(uid=NOBODY, gid=NOBODY, groups=()):
    """Sockets connected inside this block carry these credentials."""
    saved = os.getgroups()
    os.setgroups(list(groups))
    os.setegid(gid)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(os.getuid())
        os.setegid(os.getgid())
        os.setgroups(saved)


class Ledger:
    """Checks that each subscription's seq has no hole or overlap, and that events are in order."""

    def __init__(self):
        self.next_seq = {}
        self.delivered = collections.Counter()  # by subscription
        self.lost = collections.defaultdict(collections.Counter)  # by subscription, then reason
        self.check_order = True
        self.newest_ns = 0

    def begin(self, subscriptions):
        self.next_seq.update({name: sub["next_seq"] for name, sub in subscriptions.items()})

    def total(self, sub):
        """Delivered + lost."""
        return self.delivered[sub] + sum(self.lost[sub].values())

    def add(self, record):
        kind = record["type"]
        if kind in ("hello", "reload"):
            self.begin(record.get("subscriptions", {}))
        elif kind == "lost":
            assert record["count"] > 0, record
            self.cover(record, record["count"])
            self.lost[record["sub"]][record["reason"]] += record["count"]
        elif kind in ("event", "summary"):
            self.cover(record, 1)
            self.delivered[record["sub"]] += 1
        if kind == "event" and self.check_order and not record.get("late"):
            assert record["mono_ns"] >= self.newest_ns, f"out of order: {record}"
            self.newest_ns = record["mono_ns"]

    def cover(self, record, count):
        expected = self.next_seq.get(record["sub"], record["seq"])
        assert record["seq"] == expected, f"the ledger is at {expected}, but got {record}"
        self.next_seq[record["sub"]] = expected + count


class Reader:
    """JSON lines from a descriptor."""

    def __init__(self, fd):
        self.ledger = Ledger()
        self.fd = fd
        self.lines = collections.deque()
        self.partial = b""
        self.held = collections.deque()  # records passed while waiting for a reply

    def line(self, timeout=TIMEOUT):
        """The next line as bytes, or None at the end."""
        poller = select.poll()
        poller.register(self.fd, select.POLLIN)
        while not self.lines:
            if not poller.poll(timeout * 1000):
                raise TimeoutError(f"nothing for {timeout} s; ledger at {self.ledger.next_seq}")
            try:
                data = os.read(self.fd, 1 << 18)
            except ConnectionResetError:
                data = b""
            if not data:
                return None
            *whole, self.partial = (self.partial + data).split(b"\n")
            self.lines.extend(whole)
        return self.lines.popleft()

    def receive(self, timeout=TIMEOUT):
        line = self.lines.popleft() if self.lines else self.line(timeout)
        if line is None:
            return None
        record = parse(line)
        self.ledger.add(record)
        return record

    def record(self, timeout=TIMEOUT):
        """The next record, or None at the end."""
        return self.held.popleft() if self.held else self.receive(timeout)

    def until(self, wanted, timeout=TIMEOUT):
        """All records up to and including the first of this type, or the first to pass a test."""
        test = wanted if callable(wanted) else lambda record: record["type"] == wanted
        deadline = time.monotonic() + timeout
        records = []
        while not records or not test(records[-1]):
            record = self.record(timeout)
            assert record, f"the stream ended after {records[-3:]}"
            assert time.monotonic() < deadline, f"no match in {timeout} s; last: {record}"
            records.append(record)
        return records

    def next(self, kind, **members):
        """The next record of this type that has these members. Those before it are dropped."""
        members["type"] = kind
        return self.until(lambda record: members.items() <= record.items())[-1]

    def events(self, count, sub=None):
        """The next count events, of one subscription or of all. Their loss is a failure."""
        found = []
        while len(found) < count:
            record = self.record()
            assert record, f"the stream ended after {len(found)} of {count} events"
            if sub in (None, record.get("sub")):
                assert record["type"] != "lost", record
                if record["type"] == "event":
                    found.append(record)
        return found

    def account(self, sub, total):
        """Reads until delivered + lost is exactly total for sub, and returns the records read."""
        records = list(self.held)
        self.held.clear()
        while self.ledger.total(sub) < total:
            records.append(self.receive())
            assert records[-1], f"the stream ended at {self.ledger.total(sub)} of {total}"
        assert self.ledger.total(sub) == total
        return records

    def rest(self):
        """All records up to the end."""
        return list(iter(self.record, None))


class RequestError(Exception):
    def __init__(self, record):
        super().__init__(f"{record['error']}: {record.get('message')}")
        self.error, self.message = record["error"], record.get("message")


class Client(Reader):
    """A connection to either socket. `hello` is its first record."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        super().__init__(self.socket.fileno())
        self.last_id = 0
        self.hello = self.record()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self.socket.close()

    def send(self, request):
        """Sends bytes as they are, and anything else as a line of JSON."""
        raw = isinstance(request, bytes)
        self.socket.sendall(request if raw else json.dumps(request).encode() + b"\n")

    def request(self, method, **params):
        """The result of a request, or RequestError. Write `from_` for the parameter `from`."""
        self.last_id += 1
        params = {name.rstrip("_"): value for name, value in params.items()}
        self.send({"method": method, "params": params, "id": self.last_id})
        while (record := self.receive()) and record["type"] not in ("reply", "error"):
            self.held.append(record)
        assert record, f"the connection closed with no reply to {method}"
        if record["type"] == "error":
            raise RequestError(record)
        assert record["id"] == self.last_id
        if method in ("subscribe", "trace"):
            self.ledger.begin(record["result"]["subscriptions"])
        return record["result"]


class Process(subprocess.Popen):
    """A child whose standard output can be read as records, through `output`."""

    def __init__(self, argv, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
        super().__init__([str(word) for word in argv], **options)
        self.output = self.stdout and Reader(self.stdout.fileno())

    def __exit__(self, *exception):
        self.kill()
        super().__exit__(*exception)

    def finish(self, status=0):
        assert self.wait(TIMEOUT) == status

    def release(self):
        """Lets a workload started with wait=True begin."""
        self.stdin.close()


class Workload:
    """Runs workload.c. Keyword arguments become its options: count=5, cpu=1, rate=100, start=7."""

    def __init__(self, magic, cleanup):
        self.magic, self.cleanup = magic, cleanup

    def argv(self, **options):
        options = {"magic": self.magic, **options}
        return [str(WORKLOAD)] + [f"--{name}" if value is True else f"--{name}={value}"
                                  for name, value in options.items()]

    def spawn(self, **options):
        return self.cleanup.enter_context(Process(self.argv(**options)))

    def run(self, count=1, **options):
        """Makes the calls, and returns the pid that made them."""
        process = self.spawn(count=count, **options)
        process.finish()
        return process.pid


class Endpoint:
    """The sockets in a runtime directory, whoever serves them. A subclass knows its `pid`."""

    def __init__(self, runtime_dir, tracepointctl=TRACEPOINTCTL):
        self.runtime_dir = Path(runtime_dir)
        self.ctl_argv = [tracepointctl, "--runtime-dir", runtime_dir]
        self.owned = contextlib.ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.owned.close()

    def stream(self):
        return self.owned.enter_context(Client(self.runtime_dir / "events.sock"))

    def api(self):
        return self.owned.enter_context(Client(self.runtime_dir / "api.sock"))

    def request(self, method, **params):
        """One request on a connection of its own."""
        with Client(self.runtime_dir / "api.sock") as client:
            return client.request(method, **params)

    def status(self, sub=None):
        status = self.request("status")
        return status["subscriptions"][sub] if sub else status

    def ctl(self, *args, **options):
        """Runs tracepointctl to its end; see run()."""
        return run([*self.ctl_argv, *args], **options)

    def proc_status(self, name):
        """The first word of a line in /proc/PID/status, such as VmRSS."""
        text = Path(f"/proc/{self.pid}/status").read_text()
        return re.search(rf"^{name}:\s*(\S+)", text, re.M)[1]

    @contextlib.contextmanager
    def frozen(self):
        """The daemon is stopped inside this block."""
        os.kill(self.pid, signal.SIGSTOP)
        try:
            wait_for(lambda: self.proc_status("State") == "T", "the daemon to freeze")
            yield
        finally:
            os.kill(self.pid, signal.SIGCONT)

    def spawn_ctl(self, *args, **options):
        return self.owned.enter_context(Process([*self.ctl_argv, *args], **options))


class Daemon(Endpoint):
    """A tracepointd of one test's own. `prefix` is a command to run it under, such as prlimit."""

    def __init__(self, directory, config, args=(), prefix=(), env=None, build=CURRENT):
        super().__init__(directory / "run", build.tracepointctl)
        self.directory = directory
        self.config_path = directory / "tracepointd.conf"
        self.log_path = directory / "log"
        self.argv = [*prefix, build.tracepointd, "--config", self.config_path,
                     "--runtime-dir", self.runtime_dir, *args]
        self.env = {**os.environ, **(env or {})}
        self.process = None
        self.configure(config)

    def __exit__(self, *exception):
        try:
            if self.process:
                self.stop()
        finally:
            super().__exit__(*exception)
            print(self.log)  # pytest shows this if the test failed

    @property
    def pid(self):
        return self.process.pid

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def configure(self, config, name=None):
        """Rewrites the config file, or conf.d/name."""
        write_config(self.directory / "conf.d" / name if name else self.config_path, config)

    def start(self):
        """Starts the daemon, also after stop() or kill(), and waits until it serves."""
        with self.log_path.open("ab") as log:
            self.process = self.owned.enter_context(
                Process(self.argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.env))
        wait_for(self.ready, "the daemon to start")

    def ready(self):
        if (status := self.process.poll()) is not None:
            self.process = None
            raise AssertionError(f"the daemon exited with {status}:\n{self.log}")
        with contextlib.suppress(FileNotFoundError, ConnectionError):
            with Client(self.runtime_dir / "api.sock") as client:
                return client.hello

    def send_signal(self, number):
        self.process.send_signal(number)

    def sighup(self, config=None):
        """Asks for a reload and returns at once."""
        if config is not None:
            self.configure(config)
        self.send_signal(signal.SIGHUP)

    def reload(self, config=None):
        """Reloads by request, and returns the result or raises RequestError."""
        if config is not None:
            self.configure(config)
        return self.request("reload")

    def wait_log(self, pattern):
        return wait_for(lambda: re.search(pattern, self.log), f"{pattern!r} in the log")

    def stop(self, number=signal.SIGTERM, status=0):
        # Only if needed: it can make LeakSanitizer hang in a daemon that is already exiting.
        if self.process.poll() is None and self.proc_status("State") == "T":
            self.send_signal(signal.SIGCONT)
        process, self.process = self.process, None
        process.send_signal(number)
        assert process.wait(TIMEOUT) == status, self.log
        assert_no_sanitizer_report(self.log)

    def kill(self):
        self.stop(signal.SIGKILL, -signal.SIGKILL)
