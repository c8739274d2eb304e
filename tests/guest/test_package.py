"""The life of the Debian package, in a guest that has never had the product."""

import os
import pwd
from pathlib import Path

import harness
import pytest
from machine import show, systemctl

CONFIG = Path("/etc/tracepointd/tracepointd.conf")


@pytest.fixture
def packages():
    if "TRACEPOINTD_PACKAGES" not in os.environ:
        pytest.skip("needs the built packages: run `scripts/test guest-package`")
    return Path(os.environ["TRACEPOINTD_PACKAGES"])


def apt(*args):
    harness.run(["apt-get", "--yes", *args], timeout=600,
                env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"})


def next_version(package, scratch):
    """The same package with a higher version."""
    harness.run(["dpkg-deb", "--raw-extract", package, scratch / "tree"])
    harness.run(["sed", "-i", "s/^Version: .*/&+1/", scratch / "tree/DEBIAN/control"])
    harness.run(["dpkg-deb", "-Znone", "--build", scratch / "tree", scratch / "next.deb"])
    return scratch / "next.deb"


def command_as(name, *args):
    user = pwd.getpwnam(name)
    return ["setpriv", f"--reuid={name}", f"--regid={user.pw_gid}", "--init-groups", *args]


def test_package_installs_serves_reloads_upgrades_and_purges(packages, scratch, spawn, workload,
                                                             lseeks):
    (package,) = packages.glob("tracepointd_*.deb")
    apt("install", package)
    for unit in ("tracepointd", "tracepointd-history"):
        assert (show(unit, "ActiveState"), show(unit, "UnitFileState")) == ("active", "enabled")
    assert show("tracepointd-metrics", "ActiveState") == "inactive"
    files = harness.run(["dpkg", "--listfiles", "tracepointd"]).stdout.splitlines()

    # A member of the group reads the default config's events. Nobody else can connect.
    harness.run(["useradd", "--groups", "tracepointd", "member"])
    harness.run(["useradd", "outsider"])
    refused = harness.run(command_as("outsider", "tracepointctl", "tail"), status=1)
    assert "group" in refused.stderr
    tail = spawn(command_as("member", "tracepointctl", "tail")).output
    tail.next("hello")
    victim = workload.spawn(wait=True)
    victim.kill()
    tail.until(lambda record: record.get("sub") == "fatal"
               and record["fields"]["pid"] == victim.pid)
    harness.run(command_as("member", "tracepointctl", "reload"), status=1)
    harness.wait_for(lambda: '"subject"' in harness.run(command_as(
        "member", "tracepointctl", "history", f"--keep=pid == {victim.pid}"), status=None).stdout)
    harness.run(command_as("outsider", "tracepointctl", "history"), status=1)

    edited = f"{CONFIG.read_text()}\n[subscription mine]\n{lseeks}\n"
    CONFIG.write_text(edited)
    systemctl("reload", "tracepointd")
    workload.run(start=1)
    assert harness.numbers(tail.events(1, "mine")) == [1]

    units = ("tracepointd", "tracepointd-history", "tracepointd-forward@journal",
             "tracepointd-metrics")
    systemctl("enable", "--now", *units[2:])
    old_pids = {unit: show(unit, "MainPID") for unit in units}
    apt("install", next_version(package, scratch))
    assert CONFIG.read_text() == edited
    for unit in units:
        assert show(unit, "MainPID") not in ("0", old_pids[unit]), unit
    tail.next("gap", reason="restart")
    tail.ledger = harness.Ledger()
    workload.run(start=2)
    assert harness.numbers(tail.events(1, "mine")) == [2]

    # An upgrade leaves a daemon alone that has been switched off.
    systemctl("stop", *units[2:])
    systemctl("disable", "--now", "tracepointd.service", "tracepointd.socket")
    harness.run(["dpkg", "--install", scratch / "next.deb"], timeout=600)
    for unit in ("tracepointd.socket", "tracepointd", "tracepointd-history"):
        assert show(unit, "ActiveState") == "inactive", unit
    systemctl("start", *units)

    apt("purge", "tracepointd")
    for unit in units:
        assert (show(unit, "LoadState"), show(unit, "ActiveState")) == ("not-found", "inactive")
    harness.run(["pgrep", "--exact", "tracepointd"], status=1)
    assert [name for name in files if "tracepoint" in name and os.path.lexists(name)] == []
    assert list(Path("/etc/systemd").rglob("tracepointd*")) == []
    assert list(Path("/var/lib").glob("**/tracepointd-forward")) == []
    assert not Path("/var/lib/tracepointd-history").exists()
    assert list(Path("/run/tracepointd").glob("*")) == []


def test_the_example_builds_against_the_installed_library(packages, scratch, start, spawn, workload,
                                                          lseeks):
    harness.run(["dpkg", "--install", *packages.glob("libtracepointd0_*.deb"),
                 *packages.glob("libtracepointd-dev_*.deb")])
    source = "/usr/share/doc/libtracepointd-dev/examples/follow.c"
    harness.run(["sh", "-c", f"cc {source} $(pkg-config --cflags --libs libtracepointd) -o follow"],
                cwd=scratch)
    daemon = start(f"[subscription a]\n{lseeks}")
    example = spawn([scratch / "follow", 1], env={"TRACEPOINTD_RUNTIME_DIR": daemon.runtime_dir})
    assert example.output.line() == b"connected to guest"
    pid = workload.run()
    assert example.output.line().decode() == f'a #0: pid {pid} "workload"'
    example.finish()
