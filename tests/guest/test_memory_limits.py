"""The budget under the shipped unit, where the host's and the cgroup's memory can run out."""

from pathlib import Path

import harness
import machine
import pytest
from machine import show

MIB = 1 << 20


def test_cgroup_limit_caps_the_budget(service, lseeks):
    unit = service(f"[daemon]\nmax_memory = 1G\n[subscription a]\n{lseeks}", "MemoryMax=64M")
    assert unit.status()["memory"]["budget_bytes"] == 48 * MIB
    with pytest.raises(harness.RequestError, match="cgroup's limit of 64 MiB.*MemoryMax="):
        unit.request("trace", event="sys_enter_lseek", buffer="16M")


def test_oom_killer_takes_the_daemon_and_not_a_larger_bystander(service, spawn, lseeks):
    unit = service(f"[subscription a]\n{lseeks}\nbuffer = 32M")
    pid = unit.pid
    bystander = spawn(["choom", "--adjust=0", "--", "python3", "-uc",
                       "held = b'x' * (200 << 20); print('{\"type\":\"held\"}'); input()"])
    bystander.output.next("held")
    harness.wait_for(lambda: Path(f"/proc/{pid}/oom_score_adj").read_text() == "1000\n")
    Path("/proc/sysrq-trigger").write_text("f")
    harness.wait_for(lambda: unit.pid not in (0, pid), "the daemon to come back")
    assert bystander.poll() is None and show("tracepointd", "NRestarts") == "1"


def test_throttled_samples_give_a_gap_each_second_at_most(start, spawn):
    daemon = start("[subscription a]\nevent = cpu-clock\nfrequency = 2000\ncpus = 1")
    stream = daemon.stream()
    with machine.setting("/proc/sys/kernel/perf_cpu_time_max_percent", 25), \
            machine.setting("/proc/sys/kernel/perf_event_max_sample_rate", 250):
        spawn(["taskset", "2", "sh", "-c", "while :; do :; done"])
        stream.next("gap", reason="throttled")
        between = stream.until("gap")
    assert between[-2]["mono_ns"] - between[0]["mono_ns"] > 0.5e9
    assert "perf_event_max_sample_rate" in daemon.log


def test_event_that_the_kernel_cannot_start_is_an_error(check, cleanup):
    events = Path("/sys/kernel/tracing/synthetic_events")
    if not events.exists():
        pytest.skip(harness.NOT_APPLICABLE + "this kernel has no synthetic events")
    harness.run(["sh", "-c", f"echo 'made_up u64 value' >> {events}"])
    cleanup.callback(harness.run, ["sh", "-c", f"echo '!made_up u64 value' >> {events}"])
    result = check("[subscription a]\nevent = synthetic:made_up")
    assert result.returncode == 2 and "made_up" in result.stderr
