"""Real servers for tests, on loopback."""

import contextlib
import json
import socket
import subprocess

import harness


def free_ports(count):
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0)))
                     for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


def make_certificate(path, names="IP:127.0.0.1"):
    harness.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                 "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={path.name}", "-addext",
                 f"subjectAltName={names}", "-keyout", f"{path}.key", "-out", f"{path}.crt"])


def nats_request(url, subject, body):
    """The JSON answer of the first server in url."""
    port = int(url.split(",")[0].rpartition(":")[2])
    payload = json.dumps(body)
    with socket.create_connection(("127.0.0.1", port), harness.TIMEOUT) as connection:
        connection.sendall(f"CONNECT {{}}\r\nSUB answer 1\r\n"
                           f"PUB {subject} answer {len(payload)}\r\n{payload}\r\n".encode())
        with connection.makefile("rb") as lines:
            return json.loads(next(line for line in lines if line.startswith(b"{")))


class Logged:
    """A program that can be started again and again, with its messages in one file."""

    def __init__(self, spawn, argv, log_path, **options):
        self.spawn, self.argv, self.log_path, self.options = spawn, argv, log_path, options
        self.start()

    def start(self):
        with self.log_path.open("ab") as log:
            self.process = self.spawn(self.argv, **{"stdin": subprocess.DEVNULL, "stdout": log,
                                                    "stderr": log, **self.options})

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_log(self, text, times=1):
        def seen():
            ended = self.process.poll() is not None
            found = self.log.count(text) >= times
            assert found or not ended, self.log
            return found

        harness.wait_for(seen, f"{text!r} in {self.log_path}")

    def stop(self, status=0):
        self.process.terminate()
        assert self.process.wait(harness.TIMEOUT) == status, self.log
        harness.assert_no_sanitizer_report(self.log)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Fleet:
    """NATS servers, and daemons that forward the subscription `a` to them."""

    def __init__(self, start, lseeks, spawn, scratch):
        self.start, self.lseeks, self.spawn, self.scratch = start, lseeks, spawn, scratch

    def serve(self, count=1, settings=""):
        ports = free_ports(2 * count)
        routes = ", ".join(f"nats://127.0.0.1:{port}" for port in ports[count:])
        self.servers = []
        for index in range(count):
            path = self.scratch / f"nats{index}"
            cluster = f"cluster {{ name: c, listen: 127.0.0.1:{ports[count + index]}, " \
                      f"routes: [{routes}] }}"
            path.with_suffix(".conf").write_text(
                f'server_name: n{index}\nlisten: 127.0.0.1:{ports[index]}\n{settings}\n'
                f'jetstream {{ store_dir: "{path}" }}\n{cluster if count > 1 else ""}\n')
            self.servers.append(Logged(
                self.spawn, ["/usr/sbin/nats-server", "-c", path.with_suffix(".conf")],
                path.with_suffix(".log")))
        for server in self.servers:
            server.wait_log("Server is ready")
        self.url = ",".join(f"nats://127.0.0.1:{port}" for port in ports[:count])

    def host(self, name, settings=""):
        """A daemon with a host name of its own."""
        return self.start(f"[subscription a]\n{self.lseeks}\n{settings}", prefix=[
            "unshare", "--uts", "sh", "-c", f"hostname '{name}' && exec \"$@\"", "-"])

    def forward(self, daemon, *args):
        cursor = daemon.directory / "cursor"
        forwarder = Logged(
            self.spawn, [*daemon.ctl_argv, "forward", self.url, "--cursor-file", cursor, *args],
            daemon.directory / "forward.log")
        harness.wait_for(cursor.exists)
        return forwarder

    def await_delivery(self, daemon, seq):
        cursor = daemon.directory / "cursor"
        harness.wait_for(lambda: json.loads(cursor.read_text())["seq"]["a"] >= seq,
                         f"the cursor to reach {seq}", timeout=90)

    def tail_argv(self, *args):
        return [harness.TRACEPOINTCTL, "tail", "--from", self.url, "--since", "1h", *args]

    def tail(self, count, *args):
        return harness.parse_lines(harness.run(self.tail_argv("--count", count, *args)).stdout)


def documented(first_line):
    """The block of docs/collectors.md that starts with this line."""
    text = (harness.SOURCE / "docs/collectors.md").read_text()
    start = text.index(first_line + "\n")
    return text[start:text.index("```", start)]
