"""The shipped units, under Debian's systemd."""

import os
import pwd
import re
import signal
import time
import urllib.request
from pathlib import Path

import harness
import machine
import pytest
from machine import show, systemctl

CAPABILITIES = {"DAC_READ_SEARCH": 2, "SYS_PTRACE": 19, "SYS_ADMIN": 21, "SYSLOG": 34,
                "PERFMON": 38}


def capabilities(pid):
    """The names of the permitted capabilities; numbers for those not listed above."""
    mask = int(re.search(r"CapPrm:\s*(\w+)", Path(f"/proc/{pid}/status").read_text())[1], 16)
    names = {bit: name for name, bit in CAPABILITIES.items()}
    return {names.get(bit, bit) for bit in range(64) if mask >> bit & 1}


def assert_context_is_complete(service, workload, lseeks, spawn, drop_in=None):
    """Kernel symbols, another user's /proc, and a cgroup that is older than the daemon."""
    process = spawn(workload.argv(wait=True, rate=1, count=1000), user=harness.NOBODY)
    unit = service(f"[subscription a]\n{lseeks}\nbuffer = 8M\ncontext = process, cmdline, cgroup\n"
                   "[subscription end]\nevent = signal_deliver\nstack = kernel\n"
                   f"pid = {process.pid}", drop_in)
    stream = unit.stream()
    process.release()
    event = stream.next("event")
    assert event["process"]["exe"] == str(harness.WORKLOAD)
    assert event["process"]["uid"] == harness.NOBODY
    assert event["process"]["cmdline"] == process.args
    assert event["cgroup"]["unit"] == "agent.service"
    process.kill()
    frames = stream.next("event", sub="end")["stack"]["kernel"]
    assert any(frame.startswith("get_signal+") for frame in frames), frames
    return unit


@pytest.mark.parametrize("socket", ["events.sock", "api.sock"])
def test_connecting_to_either_socket_starts_the_daemon(service, lseeks, socket):
    unit = service(f"[subscription a]\n{lseeks}", start=False)
    systemctl("start", "tracepointd.socket")
    assert unit.pid == 0
    with harness.Client(unit.runtime_dir / socket) as client:
        assert client.hello["type"] == "hello"
    assert unit.status("a")["state"] == "active"
    assert unit.status()["pid"] == unit.pid


def test_daemon_is_not_root_and_every_feature_works_confined(service, workload, lseeks, spawn):
    unit = assert_context_is_complete(service, workload, lseeks, spawn)
    assert re.search(rf"Uid:(\t{pwd.getpwnam('tracepointd').pw_uid}){{4}}",
                     Path(f"/proc/{unit.pid}/status").read_text())
    assert capabilities(unit.pid) == {"SYS_ADMIN", "DAC_READ_SEARCH", "SYS_PTRACE", "SYSLOG"}


def test_documented_drop_in_works_without_sys_admin(service, workload, lseeks, spawn):
    manual = (harness.SOURCE / "docs/service.md").read_text()
    drop_in = re.search(r"\[Service\]\n(AmbientCapabilities=[^`]*)```", manual)[1]
    with machine.setting("/proc/sys/kernel/perf_event_paranoid", 2):
        unit = assert_context_is_complete(service, workload, lseeks, spawn, drop_in)
    assert capabilities(unit.pid) == {"PERFMON", "DAC_READ_SEARCH", "SYS_PTRACE", "SYSLOG"}


@pytest.mark.parametrize("unit", ["tracepointd", "tracepointd-metrics", "tracepointd-forward@x",
                                  "tracepointd-history"])
def test_systemd_rates_the_exposure_at_two_or_better(installation, unit):
    report = harness.run(["systemd-analyze", "security", unit]).stdout
    score = re.search(r"Overall exposure level for .*: ([\d.]+)", report)[1]
    assert float(score) <= 2.0, report
    print(unit, score)


def test_reload_waits_and_fails_on_a_bad_config(service, workload, lseeks):
    unit = service(f"[subscription a]\n{lseeks}")
    stream = unit.stream()
    unit.configure(f"[subscription a]\n{lseeks}\n[subscription b]\n{lseeks}")
    systemctl("reload", "tracepointd")
    workload.run()
    assert {event["sub"] for event in stream.events(2)} == {"a", "b"}
    assert "2 subscriptions" in show("tracepointd", "StatusText")

    unit.configure("[subscription a]\nevent = sched:sched_swich")
    systemctl("reload", "tracepointd", status=1)
    harness.wait_for(lambda: re.search(r"tracepointd.conf:2: .*sched_switch", unit.log))
    assert show("tracepointd", "ActiveState") == "active"
    workload.run()
    assert {event["sub"] for event in stream.events(2)} == {"a", "b"}


def test_bad_config_starts_what_is_valid_and_says_so(service, lseeks):
    good = f"[subscription a]\n{lseeks}\n"
    unit = service(good + "[daemon]\nmax_client = 1")
    assert unit.status("a")["state"] == "active"
    assert re.match("DEGRADED by 1 error .*max_client", show("tracepointd", "StatusText"))
    harness.wait_for(lambda: "max_clients" in unit.log)
    systemctl("reload", "tracepointd", status=1)
    unit.configure(good)
    systemctl("reload", "tracepointd")
    harness.wait_for(lambda: "DEGRADED" not in show("tracepointd", "StatusText"))


def test_journal_entries_have_a_priority_and_name_their_subscription(service):
    service("[subscription absent]\nevent = nothing:here\noptional = yes")
    entry = machine.journal("SUBSCRIPTION=absent")[0]
    assert entry["PRIORITY"] == "4"
    assert entry["_SYSTEMD_UNIT"] == "tracepointd.service"
    assert "nothing:here" in entry["MESSAGE"]


def test_tail_carries_on_with_a_gap_after_sigkill(service, workload, lseeks):
    unit = service(f"[subscription a]\n{lseeks}")
    tail = unit.spawn_ctl("tail").output
    tail.next("hello")
    workload.run(start=1)
    assert harness.numbers(tail.events(1)) == [1]

    os.kill(unit.pid, signal.SIGKILL)
    tail.next("gap", reason="restart")
    tail.ledger = harness.Ledger()
    workload.run(start=2)
    assert harness.numbers(tail.events(1)) == [2]
    assert show("tracepointd", "NRestarts") == "1"


def test_watchdog_spares_an_idle_daemon_and_restarts_a_frozen_one(service, workload, lseeks):
    unit = service(f"[subscription a]\n{lseeks}", drop_in="WatchdogSec=5\nLimitCORE=0")
    pid = unit.pid
    feeds = set()
    harness.wait_for(
        lambda: feeds.add(show("tracepointd", "WatchdogTimestampMonotonic")) or len(feeds) > 2)
    assert unit.pid == pid

    os.kill(pid, signal.SIGSTOP)
    harness.wait_for(lambda: unit.pid not in (0, pid), "a restart")
    assert "Watchdog timeout" in unit.log
    stream = unit.stream()
    workload.run(start=7)
    assert harness.numbers(stream.events(1)) == [7]


def test_stop_with_every_system_call_subscribed_ends_in_time(service):
    unit = service('[subscription all]\nevent = syscalls:sys_enter_*\nfilter = COMM == "nobody"')
    assert len(unit.status("all")["events"]) > 300
    stream = unit.stream()
    began = time.monotonic()
    systemctl("stop", "tracepointd", timeout=300)
    print(f"stopping took {time.monotonic() - began:.1f} s")
    assert stream.rest()[-1] == {"type": "bye", "reason": "shutdown"}
    assert show("tracepointd", "Result") == "success"
    assert not re.search("timed out|left-over", unit.log)


def test_forwarding_unit_resumes_into_the_journal(service, workload, lseeks, magic, cleanup):
    def forwarded():
        entries = machine.journal("--unit", forwarder, f"--cursor={unit.since}")
        messages = [entry["MESSAGE"] for entry in entries]
        return [int(number) for message in messages if str(magic) in message
                for number in re.findall(r'offset\W+(\d+)', message)]

    unit = service(f"[subscription a]\n{lseeks}")
    forwarder = "tracepointd-forward@journal"
    cleanup.callback(systemctl, "stop", forwarder)
    systemctl("start", forwarder)
    harness.wait_for(lambda: unit.status("a")["readers"], "the forwarder to subscribe")
    assert capabilities(show(forwarder, "MainPID")) == set()
    workload.run(3)
    harness.wait_for(lambda: len(forwarded()) >= 3)

    systemctl("stop", forwarder)
    workload.run(3, start=3)
    systemctl("start", forwarder)
    harness.wait_for(lambda: len(forwarded()) >= 6)
    assert forwarded() == list(range(6))


def test_metrics_unit_serves_on_loopback_without_privileges(service, workload, lseeks, cleanup):
    def scrape():
        try:
            with urllib.request.urlopen("http://127.0.0.1:9465/metrics") as response:
                return response.read().decode()
        except OSError:
            return ""

    service(f"[subscription a]\n{lseeks}")
    cleanup.callback(systemctl, "stop", "tracepointd-metrics")
    systemctl("start", "tracepointd-metrics")
    workload.run(111)
    harness.wait_for(lambda: re.search(r'"a"} 111$', scrape(), re.M), "the count in a scrape")
    assert capabilities(show("tracepointd-metrics", "MainPID")) == set()
    listening = harness.run(["ss", "-Hltn"]).stdout.splitlines()
    assert [line.split()[3] for line in listening] == ["127.0.0.1:9465"]
