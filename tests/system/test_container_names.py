"""Names of containers, from files laid out as each runtime does. tests/guest has real runtimes."""

import json
import os
import secrets
import shutil

import harness
import pytest

UID = "12ab-34cd"
POD = f"kubepods/pod{UID}"
TASKS = "containerd/io.containerd.runtime.v2.task/k8s.io"
STORAGE = "containers/storage/overlay-containers"
IN_POD = ("app", "example.org/app:1", "web-0", "shop")
ALONE = ("web", "example.org/app:1", None, None)
UNKNOWN = (None,) * 4
CRI = {f"io.kubernetes.cri.{key}": value for key, value in zip(
    ("container-name", "image-name", "sandbox-name", "sandbox-namespace"), IN_POD)}
LABELS = {"io.kubernetes.container.name": "app", "io.kubernetes.cri-o.ImageName": IN_POD[1],
          "io.kubernetes.pod.name": "web-0", "io.kubernetes.pod.namespace": "shop",
          "io.kubernetes.pod.uid": UID}
SPEC = {"process": {"env": ["PASSWORD=hunter2"]}, "annotations": CRI}
DOCKER = {"Name": "/web", "Config": {"Image": IN_POD[1], "Labels": LABELS}}


def names(event):
    return tuple(event["cgroup"][key]
                 for key in ("container_name", "image", "pod_name", "namespace"))


class Host:
    """Directories that the daemon sees as /run, /var/lib and /var/log."""

    def __init__(self, directory):
        self.directory = directory
        for name in ("run", "var/lib", "var/log/pods", "var/log/containers"):
            (directory / name).mkdir(parents=True, mode=0o755)
        self.prefix = ["unshare", "--mount", "sh", "-ec",
                       'for d in /run /var/lib /var/log; do mount -nB "$0$d" $d; done; exec "$@"',
                       directory]

    def write(self, path, content):
        path = self.directory / path
        harness.write_config(path, json.dumps(content))
        path.chmod(0o600)
        return path

    def add_container(self):
        """Returns the id of a new one of containerd's, and its file."""
        name = secrets.token_hex(32)
        return name, self.write(f"run/{TASKS}/{name}/config.json", SPEC)


@pytest.fixture
def host(scratch):
    return Host(scratch / "host")


def test_each_runtime_s_file_gives_the_names_that_it_sets_itself(watch, actor, cgroup, host):
    stream = watch("context = cgroup", prefix=host.prefix).stream()
    pod = cgroup.child(POD)
    forged = dict.fromkeys(CRI, "forged")
    for path, content, home, wanted in [
            (f"run/{TASKS}/ID/config.json", SPEC, pod, IN_POD),
            (f"run/k3s/{TASKS}/ID/config.json", SPEC, pod, IN_POD),
            (f"run/k0s/{TASKS}/ID/config.json", SPEC, pod, IN_POD),
            (f"run/{STORAGE}/ID/userdata/config.json", {"annotations": LABELS | forged}, pod,
             IN_POD),
            (f"run/{STORAGE}/ID/userdata/config.json", {"annotations": LABELS}, cgroup, UNKNOWN),
            ("var/lib/docker/containers/ID/config.v2.json", DOCKER, pod, IN_POD),
            ("var/lib/docker/containers/ID/config.v2.json", DOCKER, cgroup, ALONE),
            *((f"var/lib/{STORAGE}/{file}", [
                {"id": "0" * 64, "names": ["other"]},
                {"id": "ID", "names": ["web"], "metadata": json.dumps({"image-name": ALONE[1]})}],
               cgroup, ALONE) for file in ("containers.json", "volatile-containers.json"))]:
        name = secrets.token_hex(32)
        host.write(path.replace("ID", name),
                   json.loads(json.dumps(content).replace('"ID"', f'"{name}"')))
        actor.run("call", cgroup=home.child(f"{name}/inner"))
        assert names(stream.events(1)[0]) == wanted, path


def test_the_kubelet_s_logs_stand_in_and_a_late_link_is_picked_up(watch, actor, cgroup, host):
    name = secrets.token_hex(32)
    for directory in (f"shop_web-0_{UID}", f"shop_other_0{UID}"):
        (host.directory / "var/log/pods" / directory).mkdir()
    pod = cgroup.child(POD)
    home = pod.child(name)
    stream = watch("context = cgroup", prefix=host.prefix).stream()

    def names_in(where):
        actor.run("call", cgroup=where)
        return names(stream.events(1)[0])

    assert names_in(home) == names_in(pod.child("monitor")) == (None, None, "web-0", "shop")
    (host.directory / f"var/log/containers/web-0_shop_side-car-{name}.log").symlink_to("0.log")
    harness.wait_for(lambda: names_in(home) == ("side-car", None, "web-0", "shop"), "the name")


def test_a_container_whose_first_event_is_its_last_has_names(watch, actor, cgroup, host):
    host.add_container()
    daemon = watch("context = cgroup", prefix=host.prefix, args=["--log-level", "debug"])
    stream = daemon.stream()
    name, file = host.add_container()
    home = cgroup.child(name)
    daemon.wait_log(f"{name} is container app")
    with daemon.frozen():
        actor.run("call", cgroup=home)
        home.remove()
        shutil.rmtree(file.parent)
    assert names(stream.events(1)[0]) == IN_POD
    assert "hunter2" not in daemon.log


def test_nothing_that_a_user_controls_borrows_a_name(watch, actor, cgroup, host):
    (host.directory / f"var/log/pods/shop_web-0_{UID}").mkdir()
    (real, _), (owned, owned_file), (shared, shared_file) = (host.add_container() for _ in range(3))
    os.chown(owned_file, harness.NOBODY, 0)
    shared_file.chmod(0o666)
    delegated, open_to_all = cgroup.child("delegated"), cgroup.child("open")
    os.chown(delegated.directory, harness.NOBODY, 0)
    open_to_all.directory.chmod(0o777)
    stream = watch("context = cgroup", prefix=host.prefix).stream()
    for home, wanted in [(cgroup.child(real), IN_POD),
                         (delegated.child(f"docker-{real}.scope"), UNKNOWN),
                         (delegated.child(f"{POD}/{real}"), UNKNOWN),
                         (open_to_all.child(real), UNKNOWN),
                         (cgroup.child(f"lxc.payload.{real}x/{real}"), UNKNOWN),
                         (cgroup.child(f"{'0' * 64}/{POD}/{real}"), UNKNOWN),
                         (cgroup.child(owned), UNKNOWN), (cgroup.child(shared), UNKNOWN)]:
        actor.run("call", cgroup=home)
        assert names(stream.events(1)[0]) == wanted, home.path


def test_summaries_group_by_the_names(watch, actor, cgroup, host):
    homes = [cgroup.child(host.add_container()[0]) for _ in range(2)] + [cgroup.child("plain")]
    daemon = watch("interval = 1h\nby = container_name, pod_name, namespace", prefix=host.prefix)
    stream = daemon.stream()
    for home in homes:
        actor.run("call", cgroup=home)
    daemon.ctl("pause", "a")
    assert [(group["key"], group["count"]) for group in stream.next("summary")["groups"]] == [
        ({"container_name": "app", "pod_name": "web-0", "namespace": "shop"}, 2),
        ({"container_name": None, "pod_name": None, "namespace": None}, 1)]
