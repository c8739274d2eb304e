"""The life of the Debian package, in a guest that has never had the product."""

import os
import pwd
import socket
from pathlib import Path

import harness
import pytest
from machine import show, systemctl

CONFIG = Path("/etc/tracepointd/tracepointd.conf")
JOURNAL_CONFIG = CONFIG.parent / "forward/journal.conf"


@pytest.fixture
def packages():
    if "TRACEPOINTD_PACKAGES" not in os.environ:
        pytest.skip("needs the built packages: run `scripts/test guest-package`")
    return Path(os.environ["TRACEPOINTD_PACKAGES"])


def apt(*args):
    harness.run(["apt-get", "--yes", *args], timeout=600,
                env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"})


def next_version(package, scratch):
    """The same package with a higher version, and other default configs."""
    harness.run(["dpkg-deb", "--raw-extract", package, scratch / "tree"])
    for default in (scratch / "tree/usr/share/tracepointd/defaults").rglob("*.conf"):
        default.write_text(default.read_text() + "# next\n")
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
    assert JOURNAL_CONFIG.read_text().endswith("# next\n")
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
    assert list(Path("/var/lib").glob("tracepointd*")) == []
    assert list(Path("/run/tracepointd").glob("*")) == []


def test_the_last_release_upgrades_with_an_edited_config_and_a_running_forwarder(
        packages, cleanup, workload, lseeks):
    if not (packages / "last-release.deb").exists():
        pytest.skip(harness.NOT_APPLICABLE + "there is no package of the last release. "
                    "`scripts/test guest-package` builds one, if this tree has its git history")
    apt("install", packages / "last-release.deb")
    daemon = harness.Endpoint("/run/tracepointd", "/usr/bin/tracepointctl")
    old = daemon.status()
    edited = f"{CONFIG.read_text()}\n[subscription mine]\n{lseeks}\n"
    CONFIG.write_text(edited)
    systemctl("reload", "tracepointd")

    forwarder = "tracepointd-forward@collector"
    server = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    server.settimeout(harness.TIMEOUT)
    harness.write_config(CONFIG.parent / "forward/collector.conf", "SUBSCRIPTIONS=mine\n"
                         "DESTINATION=tcp://127.0.0.1:%d\n" % server.getsockname()[1])
    systemctl("enable", "--now", forwarder)

    def received():
        """The lines of one connection after another."""
        while True:
            with server.accept()[0] as connection:
                yield from iter(harness.Reader(connection.fileno()).line, None)

    def receive_until(test):
        for line in lines:
            records.append(harness.parse(line))
            saved.append(line.decode() + "\n")
            if test(records[-1]):
                return

    lines, records, saved = received(), [], []
    cleanup.callback(lines.close)
    receive_until(lambda record: record["type"] == "hello")
    calls = workload.spawn(count=10**6, rate=10)
    receive_until(lambda record: record["type"] == "event")

    # Nobody could answer a question here, so one would fail the upgrade.
    (package,) = packages.glob("tracepointd_*.deb")
    apt("install", package)
    calls.kill()
    calls.wait()
    workload.run(start=10**6)
    receive_until(lambda record: harness.numbers([record]) == [10**6])

    new = daemon.status()
    assert daemon.ctl("--version").stdout.split()[1] == new["version"] != old["version"]
    assert CONFIG.read_text() == edited
    assert JOURNAL_CONFIG.read_text() == (harness.SOURCE / "conf/forward/journal.conf").read_text()
    assert {name: sub["state"] for name, sub in new["subscriptions"].items()} == {
        "fatal": "active", "oom": "active", "mine": "active"}
    assert os.readlink(f"/proc/{show(forwarder, 'MainPID')}/exe") == "/usr/bin/tracepointctl"

    # Calls are missing only at the one gap, and none comes twice.
    (gap,) = [record for record in records if record["type"] in ("gap", "lost")]
    assert (gap["sub"], gap["reason"]) == ("mine", "restart")
    before = harness.numbers(records[:records.index(gap)])
    after = harness.numbers(records[records.index(gap):])
    assert before == list(range(len(before)))
    assert after[:-1] == list(range(after[0], after[-2] + 1)) and after[0] > before[-1]
    assert len(after) == new["subscriptions"]["mine"]["next_seq"]
    daemon.ctl("verify", "-", input="".join(saved))

    assert show("tracepointd-history", "UnitFileState") == "enabled"
    harness.wait_for(lambda: after == harness.numbers(harness.parse_lines(
        daemon.ctl("history", "mine", status=None).stdout)), "the history to hold the new run")

    (CONFIG.parent / "forward/collector.conf").unlink()
    apt("purge", "tracepointd")
    assert not CONFIG.parent.exists()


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
