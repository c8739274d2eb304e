"""Whatever stands in the daemon's way, one message names the cause and the remedy."""

import os
import re

import harness
import machine
import pytest

PARANOID = "/proc/sys/kernel/perf_event_paranoid"


def holding(*capabilities):
    """A prefix that runs a command as nobody, with these capabilities."""
    names = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    return ["setpriv", f"--reuid={harness.NOBODY}", f"--regid={harness.NOBODY}", "--clear-groups",
            f"--inh-caps={names}", f"--ambient-caps={names}"]


@pytest.fixture
def refusal(scratch, lseeks):
    """refusal(prefix) is the only message of a daemon that fails to start under that prefix."""
    def start_and_fail(prefix, more=""):
        os.chown(scratch, harness.NOBODY, harness.NOBODY)
        harness.write_config(scratch / "conf", f"[subscription a]\n{lseeks}\n{more}")
        done = harness.run([*prefix, harness.TRACEPOINTD, "--config", scratch / "conf",
                            "--runtime-dir", scratch / "run"], status=1)
        print(done.stderr)
        (message,) = done.stderr.splitlines()
        assert not re.search("no (such )?(tracepoint|event)", message, re.I)
        return message
    return start_and_fail


def self_test(prefix=(), status=1):
    done = harness.run([*prefix, harness.TRACEPOINTD, "--self-test"], status=status)
    print(done.stdout + done.stderr)
    return done.stdout + done.stderr


@pytest.mark.parametrize("capabilities", [(), ("sys_admin",)], ids=["none", "sys_admin"])
def test_unreadable_tracefs_is_named(refusal, capabilities):
    for message in (refusal(holding(*capabilities)), self_test(holding(*capabilities))):
        assert "/sys/kernel/tracing" in message and "CAP_DAC_READ_SEARCH" in message


def test_perfmon_alone_is_told_of_the_paranoid_level(refusal):
    prefix = holding("perfmon", "dac_read_search")
    for message in (refusal(prefix), self_test(prefix)):
        assert "perf_event_paranoid" in message and "CAP_SYS_ADMIN" in message


def test_missing_perfmon_is_named(refusal):
    prefix = holding("dac_read_search")
    with machine.setting(PARANOID, 2):
        for message in (refusal(prefix), self_test(prefix)):
            assert "CAP_PERFMON" in message


def test_locked_memory_limit_is_named_with_the_size(refusal):
    prefix = ["prlimit", "--memlock=65536", *holding("sys_admin", "dac_read_search")]
    message = refusal(prefix, "buffer = 8M")
    for part in ("8192 KiB", "perf_event_mlock_kb", "memlock limit (64 KiB)", "LimitMEMLOCK"):
        assert part in message


def test_self_test_counts_on_every_online_cpu():
    with machine.cpu_offline(2):
        report = self_test(status=0)
    for cpu in (0, 1, 3):
        assert re.search(rf"CPU {cpu}\b.*\b{111 + cpu}\b", report)
    assert not re.search(r"CPU 2\b", report)


@pytest.mark.locked_down
def test_lockdown_is_named_with_its_remedy(refusal, service):
    unit = service(start=False)
    machine.systemctl("start", "tracepointd", status=1)
    for message in (refusal([]), self_test(), unit.log):
        assert "lockdown=integrity" in message and "mount -t" not in message
