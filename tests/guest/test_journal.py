"""tracepointctl forward journal:, into the real journal."""

import contextlib
import subprocess
from pathlib import Path

import harness
import machine
import pytest
import servers
from machine import show, systemctl

FORWARDER = "tracepointd-forward@journal"


def test_events_arrive_whole_with_fields_to_select_by(start, lseeks, workload):
    def entries():
        return machine.journal(f"TRACEPOINTD_RUN={stream.hello['run']}", "TRACEPOINTD_SUB=a")

    daemon = start(f"[subscription a]\n{lseeks}\ncontext = process, cmdline\nstack = kernel")
    stream = daemon.stream()
    daemon.spawn_ctl("forward", "journal:")
    harness.wait_for(lambda: daemon.status("a")["readers"] == 2)
    workload.run(200, comm="é\nPRIORITY=0\x9b")
    originals = stream.events(200)
    harness.wait_for(lambda: len(entries()) >= 200)

    origin = {name: stream.hello[name] for name in ("host", "run")}
    for entry, original in zip(entries(), originals, strict=True):
        assert harness.parse(entry["MESSAGE"]) == {**original, **origin}
        assert entry["MESSAGE"].isprintable()
        assert entry["PRIORITY"] == "6"
        assert entry["SYSLOG_IDENTIFIER"] == "tracepointd-events"
        assert entry["TRACEPOINTD_EVENT"] == "syscalls:sys_enter_lseek"
        assert entry["TRACEPOINTD_SEQ"] == str(original["seq"])


@pytest.fixture
def journald(cleanup):
    """journald(settings) restarts it with these lines in its config."""
    def configure(settings):
        path = Path("/run/systemd/journald.conf.d/test.conf")
        harness.write_config(path, f"[Journal]\n{settings}\n")
        cleanup.callback(systemctl, "restart", "systemd-journald")
        cleanup.callback(path.unlink)
        systemctl("reset-failed")
        systemctl("restart", "systemd-journald")
    return configure


def stored(daemon):
    entries = machine.journal(f"TRACEPOINTD_RUN={daemon.status()['run']}", "TRACEPOINTD_SUB=a")
    return harness.numbers(harness.parse(entry["MESSAGE"]) for entry in entries)


def await_stored(daemon, count):
    harness.wait_for(lambda: len(stored(daemon)) >= count)
    assert stored(daemon) == list(range(count))


def test_the_unit_has_no_rate_limit(service, journald, lseeks, workload, cleanup):
    journald("RateLimitBurst=20\nRateLimitIntervalSec=1h")
    unit = service(f"[subscription a]\n{lseeks}")
    cleanup.callback(systemctl, "stop", FORWARDER)
    systemctl("start", FORWARDER)
    harness.wait_for(lambda: unit.status("a")["readers"])
    workload.run(300)
    await_stored(unit, 300)


def test_in_another_unit_it_keeps_under_the_rate_limit(start, journald, lseeks, workload, spawn,
                                                       scratch):
    journald("RateLimitBurst=50\nRateLimitIntervalSec=1")
    daemon = start(f"[subscription a]\n{lseeks}")
    forwarder = servers.Logged(spawn, ["systemd-run", "--scope", *daemon.ctl_argv, "forward",
                                       "journal:"], scratch / "log")
    harness.wait_for(lambda: daemon.status("a")["readers"])
    workload.run(200)
    await_stored(daemon, 200)
    assert "rate limit is 50 entries in 1s" in forwarder.log


@pytest.mark.parametrize("setting", ["Storage=none", "MaxLevelStore = notice"])
def test_a_journal_that_discards_the_records_gets_a_warning(start, journald, spawn, scratch,
                                                            setting):
    journald(setting)
    forwarder = servers.Logged(spawn, [*start().ctl_argv, "forward", "journal:"], scratch / "log")
    forwarder.wait_log("journald will not store")


def test_records_wait_while_the_journal_s_disk_is_full(start, journald, lseeks, workload, spawn,
                                                       scratch, cleanup):
    directory = Path("/var/log/journal")
    directory.mkdir(exist_ok=True)
    harness.run(["mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", directory])
    cleanup.callback(systemctl, "restart", "systemd-journald")
    cleanup.callback(subprocess.run, ["umount", "--lazy", directory], check=True)
    journald("Storage=persistent")
    harness.run(["journalctl", "--flush"])
    daemon = start(f"[subscription a]\n{lseeks}")
    forwarder = servers.Logged(spawn, [*daemon.ctl_argv, "forward", "journal:"], scratch / "log")
    harness.wait_for(lambda: daemon.status("a")["readers"])
    with contextlib.suppress(OSError):
        (directory / "filler").write_bytes(bytes(48 << 20))
    workload.run(10)
    forwarder.wait_log("under 8 MiB free")
    (directory / "filler").unlink()
    await_stored(daemon, 10)


@pytest.mark.parametrize("name", [FORWARDER, "tracepointd-metrics"])
def test_systemd_never_gives_up_on_a_reader_s_unit(installation, name):
    assert (show(name, "Restart"), show(name, "StartLimitIntervalUSec")) == ("always", "0")
