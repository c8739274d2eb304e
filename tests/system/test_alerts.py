"""Acting on records: forward exec:PROGRAM, and the alerting rules for Prometheus."""

import json
import re
from pathlib import Path

import harness
import pytest
import servers

RULES = harness.SOURCE / "conf/prometheus-alerts.yml"


@pytest.fixture
def daemon(start, lseeks):
    return start(f"[subscription a]\n{lseeks}")


@pytest.fixture
def forward(daemon, spawn, scratch):
    """forward(script, ...) returns a forwarder that runs this shell script in `scratch`."""
    def start_forwarder(script, *args):
        program = scratch / "act; touch $HOME"
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        argv = [*daemon.ctl_argv, "forward", f"exec:{program}", "--cursor-file", "cursor", *args]
        forwarder = servers.Logged(spawn, argv, scratch / "forward.log", cwd=scratch)
        harness.wait_for((scratch / "cursor").exists)
        return forwarder
    return start_forwarder


def await_position(scratch, seq):
    harness.wait_for(lambda: json.loads((scratch / "cursor").read_text())["seq"]["a"] == seq)


def test_a_program_gets_each_event_once_and_one_at_a_time(daemon, forward, workload, scratch):
    stream = daemon.stream()
    forwarder = forward('[ $# = 0 ] && mkdir busy && cat >> seen && rmdir busy')
    workload.run(10)
    daemon.ctl("mark", "no run for this")
    await_position(scratch, 10)
    forwarder.stop()
    workload.run(2, start=10)
    forwarder.start()
    await_position(scratch, 12)
    forwarder.stop()
    origin = {name: stream.hello[name] for name in ("host", "run")}
    assert harness.parse_lines((scratch / "seen").read_text()) == [
        {**event, **origin} for event in stream.events(12)]
    assert forwarder.log == ""


def test_a_run_that_fails_is_logged_and_holds_up_no_other(daemon, forward, workload, scratch):
    forwarder = forward("""case $(cat) in *'"seq":0,'*) exit 3;; *'"seq":1,'*) kill -PIPE $$;; esac
                           touch done""")
    workload.run(3)
    await_position(scratch, 3)
    daemon.ctl("pause", "a")
    forwarder.wait_log('"reason":"paused"')
    forwarder.stop()
    assert "exited with the status 3, on seq 0 of a" in forwarder.log
    assert "died of the signal Broken pipe, on seq 1 of a" in forwarder.log
    assert (scratch / "done").exists()


def test_the_timeout_ends_a_run_with_its_children(forward, workload, scratch):
    def is_running():
        try:
            return Path(f"/proc/{child}/stat").read_text().split()[2] != "Z"
        except (FileNotFoundError, ProcessLookupError):
            return False

    forwarder = forward("trap '' TERM; sleep 600 & echo $! > child; wait", "--exec-timeout=2s")
    workload.run()
    forwarder.wait_log("was killed at its --exec-timeout of 2.00s, on seq 0 of a")
    child = int((scratch / "child").read_text())
    harness.wait_for(lambda: not is_running())
    await_position(scratch, 1)
    forwarder.stop()


def test_a_program_that_is_away_is_waited_for(forward, workload, scratch):
    forwarder = forward("cat >> seen")
    (program,) = scratch.glob("act*")
    program.chmod(0o644)
    workload.run(2)
    forwarder.wait_log("cannot run it: Permission denied")
    program.chmod(0o755)
    await_position(scratch, 2)
    assert harness.numbers(harness.parse_lines((scratch / "seen").read_text())) == [0, 1]


@pytest.mark.parametrize("args, status, cause", [
    (["exec:/absent"], 1, "cannot run /absent: No such file"),
    (["exec:/"], 1, "cannot run /: Permission denied"),
    (["exec:logger -t x"], 1, "takes no arguments"),
    (["exec:"], 2, "exec:PROGRAM"),
    (["journal:", "--exec-timeout=1s"], 2, "only for exec:")])
def test_a_mistake_shows_at_the_start(scratch, args, status, cause):
    argv = [harness.TRACEPOINTCTL, "--runtime-dir", scratch, "forward", *args]
    assert cause in harness.run(argv, status).stderr


@pytest.mark.host_only
def test_the_rules_pass_promtool_and_their_unit_tests():
    harness.run(["promtool", "check", "rules", RULES])
    harness.run(["promtool", "test", "rules", Path(__file__).parent / "prometheus-alerts-test.yml"])


def test_the_rules_use_only_metrics_that_exist(daemon):
    daemon.ctl("pause", "a")
    metrics = daemon.ctl("metrics").stdout
    used = set(re.findall(r"tracepointd_\w+", RULES.read_text()))
    assert len(used) >= 5 and used <= set(re.findall(r"^\w+", metrics, re.M))
    assert 'tracepointd_gaps_total{sub="a"} 1\n' in metrics
