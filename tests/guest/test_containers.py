"""Real containers: their names under the shipped unit, and the daemon in one of its own."""

import contextlib
import gzip
import hashlib
import http.server
import io
import json
import os
import re
import secrets
import shutil
import tarfile
import threading
from pathlib import Path

import harness
import machine
import manifests
import pytest

IMAGE = "example.org/shop/app:1"
UID = "0d1f7c2e-5a52-4c5b-9a0e-3c1f0b6f8e11"
PODMAN_RUN = ["podman", "run", "--log-driver=none"]
NAMES = ("container_name", "image", "pod_name", "namespace")


def names(task):
    return tuple(task["cgroup"][name] for name in NAMES)


def pack(files):
    """A tar archive. A value is a file's contents or, as a Path, the target of a link."""
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.mode = 0o755
            if isinstance(content, Path):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, str(content), b""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The archive of an image of busybox, which Podman has loaded."""
    if not shutil.which("podman"):
        pytest.skip(harness.NOT_APPLICABLE + "this guest has no container runtimes")
    layer = pack({"bin/busybox": Path("/bin/busybox").read_bytes(), "bin/sh": Path("busybox")})
    config = {"architecture": "amd64", "os": "linux", "config": {}, "rootfs": {
        "type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}}
    index = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    path = tmp_path_factory.mktemp("image") / "image.tar"
    path.write_bytes(pack({"layer.tar": layer, "config.json": json.dumps(config).encode(),
                           "manifest.json": json.dumps(index).encode()}))
    harness.run(["podman", "load", "--quiet", "--input", path])
    return path


def run_in_podman(name, script):
    harness.run([*PODMAN_RUN, "--rm", "--network=none", f"--name={name}", IMAGE, "/bin/sh", "-c",
                 script])


def test_a_container_s_first_and_last_process_have_its_names(service, image, cleanup):
    machine.systemctl("start", "containerd")
    cleanup.callback(machine.systemctl, "stop", "containerd")
    ctr = ["ctr", "--namespace=k8s.io"]
    harness.run([*ctr, "images", "import", image])
    daemon = service("[subscription a]\nevent = sched_process_exec, sched_process_exit\n"
                     'filter = comm == "sh"\ncontext = cgroup')
    stream = daemon.stream()

    def life(mark):
        """The names in each event of containers since the last call."""
        daemon.ctl("mark", mark)
        return [(record["event"].rpartition("_")[2], names(record))
                for record in stream.until("mark")
                if record["type"] == "event" and record["cgroup"]["container"]]

    def run_in_pod(annotations):
        name = secrets.token_hex(32)
        harness.run([*ctr, "run", "--rm", "--null-io", f"--cgroup=/kubepods/pod{UID}/{name}",
                     *(f"--annotation=io.kubernetes.cri.{one}" for one in annotations),
                     IMAGE, name, "/bin/sh", "-c", ":"])

    run_in_podman("web", ":")
    assert life("podman") == [(step, ("web", IMAGE, None, None)) for step in ("exec", "exit")]

    run_in_pod(["container-name=app", f"image-name={IMAGE}", "sandbox-name=cart-0",
                "sandbox-namespace=shop"])
    assert life("cri") == [(step, ("app", IMAGE, "cart-0", "shop")) for step in ("exec", "exit")]

    os.makedirs(f"/var/log/pods/shop_cart-0_{UID}/app")
    cleanup.callback(shutil.rmtree, "/var/log/pods")
    run_in_pod([])
    assert life("logs") == [(step, (None, None, "cart-0", "shop")) for step in ("exec", "exit")]


def test_a_user_s_cgroup_does_not_borrow_the_name_of_a_real_container(service, image, cleanup):
    name = harness.run([*PODMAN_RUN, "--detach", "--network=none", "--name=db", IMAGE,
                        "/bin/busybox", "sleep", "600"]).stdout.strip()
    cleanup.callback(harness.run, ["podman", "rm", "--force", "--time=0", name])
    stream = service("[subscription a]\nevent = sched_process_exit\ncontext = cgroup\n"
                     'filter = comm == "busybox"').stream()
    harness.run(["systemd-run", "--quiet", "--wait", "--uid=nobody", "--property=Delegate=yes",
                 "--unit=forger", "sh", "-ec",
                 f"cd /sys/fs/cgroup/system.slice/forger.service; mkdir libpod-{name}.scope;"
                 f"echo 0 > libpod-{name}.scope/cgroup.procs; exec busybox true"])
    Path(f"/sys/fs/cgroup/machine.slice/libpod-{name}.scope/cgroup.kill").write_text("1")
    assert [(event["cgroup"]["container"], names(event)) for event in stream.events(2)] == [
        (name, (None,) * 4), (name, ("db", IMAGE, None, None))]


@pytest.fixture(scope="module")
def own_root(installation, tmp_path_factory):
    """What the Containerfile makes, without the network: the programs and their libraries."""
    root = tmp_path_factory.mktemp("root")
    root.chmod(0o755)
    staged = Path(os.environ["TRACEPOINTD_INSTALLED"])
    programs = [f"/{path.relative_to(staged)}" for pattern in ("*bin/*", "libexec/*/*")
                for path in staged.rglob(pattern)]
    # The forwarder loads these by name.
    programs += [harness.LIBC.with_name("libcurl.so.4"), *harness.LIBC.parent.glob("libnats.so.*")]
    libraries = set(re.findall(r"(/\S+) \(0x", harness.run(["ldd", *programs]).stdout))
    harness.run(["cp", "--parents", "--dereference", "--link", *programs, *libraries, root])
    return root


class Pod:
    """Runs the DaemonSet's containers with Podman, as a kubelet would have them run."""

    def __init__(self, root, directory, installation):
        self.root, self.volumes = root, {}
        # This build may have another prefix than the image's.
        self.places = {"/etc/tracepointd": installation.config_path.parent}
        for volume in manifests.POD["volumes"]:
            path = directory / volume["name"]
            path.mkdir()
            path.chmod(0o777 if "emptyDir" in volume else 0o755)
            self.volumes[volume["name"]] = volume.get("hostPath", {}).get("path", path)
        manifests.write_config_map(self.volumes["config"], manifests.CONFIG_MAP["data"])

    def argv(self, container, command=None, without=(), **values):
        """`without` has flags to leave out, and `values` replace variables."""
        def expand(text):
            return re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], text)

        env = {"container": "oci"}
        for one in container["env"]:
            env[one["name"]] = values.get(one["name"], expand(one.get("value", "node-7")))
        security = container["securityContext"]
        assert security["seccompProfile"]["type"] == "RuntimeDefault"
        flags = [f"--user={security['runAsUser']}:{security['runAsGroup']}", "--cgroupns=private",
                 f"--memory={container['resources']['limits']['memory'][:-1]}",
                 *(f"--env={name}={value}" for name, value in env.items()),
                 *(f"--cap-{verb}={name}" for verb, listed in security["capabilities"].items()
                   for name in listed),
                 *(f"--volume={self.volumes[mount['name']]}:"
                   f"{self.places.get(mount['mountPath'], mount['mountPath'])}:"
                   f"{'ro' if mount.get('readOnly') else 'rw'}"
                   for mount in container["volumeMounts"]),
                 *["--pid=host"] * manifests.POD["hostPID"],
                 *["--read-only"] * security["readOnlyRootFilesystem"],
                 *["--security-opt=no-new-privileges"] * (
                     not security.get("allowPrivilegeEscalation", True))]
        # The host's loopback stands in for the cluster's network.
        return [*PODMAN_RUN, f"--name={container['name']}", "--rm", "--network=host",
                *(flag for flag in flags if not any(part in flag for part in without)),
                "--rootfs", self.root, *map(expand, command or container["command"])]


@pytest.fixture
def pod(image, own_root, scratch, installation):
    return Pod(own_root, scratch, installation)


@contextlib.contextmanager
def collector():
    """Yields its port, and a list of the bodies that it has been sent."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            bodies.append(gzip.decompress(body) if self.headers["Content-Encoding"] else body)
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *message):
            pass

    bodies = []
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port, bodies
        finally:
            server.shutdown()


def test_the_daemon_set_s_pod_names_other_containers_and_forwards(pod, spawn, cleanup, scratch):
    port, bodies = cleanup.enter_context(collector())
    log = cleanup.enter_context(open(scratch / "log", "w+"))
    cleanup.callback(lambda: print((scratch / "log").read_text()))
    containers = [spawn(pod.argv(one, COLLECTOR=f"otlp+http://127.0.0.1:{port}"), stderr=log)
                  for one in (manifests.FORWARDER, manifests.DAEMON)]
    cleanup.callback(harness.run, ["podman", "rm", "--force", "--time=0", "--all"])
    daemon = cleanup.enter_context(harness.Endpoint(pod.volumes["sockets"]))
    harness.wait_for(lambda: "is ready" in (scratch / "log").read_text(), "the daemon")
    harness.run(["podman", "exec", "daemon", *manifests.DAEMON["livenessProbe"]["exec"]["command"]])
    assert "warning" not in (scratch / "log").read_text()
    assert containers[0].poll() is None
    assert daemon.status()["memory"]["budget_bytes"] == (512 - 64) << 20

    files = manifests.CONFIG_MAP["data"]
    manifests.write_config_map(pod.volumes["config"], {name: text + """
[subscription probes]
event   = kprobe:do_exit
filter  = comm == "sh"
stack   = kernel
context = cgroup
[subscription uprobes]
event   = uprobe:libc:getpriority
filter  = comm == "nice"
context = cgroup
""" for name, text in files.items()})
    harness.wait_for(lambda: "uprobes" in daemon.status()["subscriptions"], "the reload")
    stream = daemon.stream()
    assert stream.hello["host"] == "node-7"

    run_in_podman("neighbour", ":")
    start = stream.until(lambda record: record.get("comm") == "sh" and names(record)[0])[-1]
    assert (start["process"]["exe"], start["process"]["uid"], names(start)) == (
        "/bin/busybox", 0, ("neighbour", IMAGE, None, None))
    end = stream.next("event", sub="probes", pid=start["pid"])
    assert names(end) == names(start) and end["stack"]["kernel"][0].startswith("do_exit")
    sleeper = spawn(["nice", "sleep", "600"], user=harness.NOBODY)
    assert stream.next("event", sub="uprobes")["cgroup"]["path"] == "/system.slice/agent.service"
    assert stream.next("event", pid=sleeper.pid, comm="sleep")["process"]["user"] == "nobody"

    harness.wait_for(lambda: any(b"neighbour" in body and re.search(rb"k8s.node.name.{4}node-7",
                                                                    body, re.S)
                                 for body in bodies), "the collector to hear of it")
    for container in reversed(containers):
        container.terminate()
        container.finish()


@pytest.mark.parametrize("without, remedies", [
    (["--pid=host", "SYS_ADMIN"], ["capability SYS_ADMIN", "/sys/kernel/tracing", "hostPID: true"]),
    (["SYS_PTRACE"], ["capability SYS_PTRACE"]),
    (["/sys/fs/cgroup"], ["volume at /sys/fs/cgroup"]),
], ids=["pids and perf", "ptrace", "cgroups"])
def test_a_daemon_in_a_container_names_what_it_lacks(pod, without, remedies):
    done = harness.run(pod.argv(manifests.DAEMON, ["tracepointd", "--check"], without), status=None)
    warnings = re.findall(r"in this container, .*; it needs (.*)", done.stderr)
    assert len(warnings) == len(remedies), done.stderr
    assert all(remedy in warning for remedy, warning in zip(remedies, warnings)), done.stderr
