"""tracepointctl top, in a real terminal."""

import os
import re
import shlex

import harness
import pytest
import servers


@pytest.fixture
def busy(start, lseeks, workload):
    daemon = start(f"[subscription calls]\n{lseeks}\n[subscription who]\n{lseeks}\n"
                   "interval = 200ms\nby = comm\nhistogram = offset")
    workload.spawn(count=10**9, rate=1000, comm="busy\x1b[2J")
    workload.spawn(count=10**9, rate=100, comm="calm")
    return daemon


@pytest.mark.host_only
def test_it_fits_a_terminal_that_changes_size_and_gives_it_back(busy, scratch, cleanup):
    def tmux(*args):
        return harness.run(["tmux", "-u", "-f/dev/null", "-S", scratch / "tmux", *args],
                           env={**os.environ, "LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"}).stdout

    def await_screen(pattern):
        harness.wait_for(lambda: re.search(pattern, tmux("capture-pane", "-p")), pattern)

    top = shlex.join(map(str, [*busy.ctl_argv, "top", "--delay", "100ms"]))
    tmux("new-session", "-d", "-x", "120", "-y", "20", f"echo before; {top}; echo exit $?; cat")
    cleanup.callback(tmux, "kill-server")
    await_screen(r"(?s)BACKLOG\n.*calls +active +events +[1-9].*"
                 r'who +comm="busy\\x1b\[2J" [^\n]*█\nwho +comm=calm ')
    tmux("resize-window", "-x", "40", "-y", "12")
    await_screen(r"(?s)SUBSCRIPTION +EVENTS/s +LOST/s +LOST\n.*comm=calm +\d")
    busy.stop()
    await_screen(r"(?s)^before\n.*waiting for the daemon")
    busy.start()
    await_screen(r"comm=calm +\d")
    tmux("send-keys", "q")
    await_screen(r"(?s)^before\n.*\nexit 0\n")


def test_a_pipe_gets_a_status_reply_for_each_update(busy):
    replies = harness.parse_lines(busy.ctl("top", "--count", "2", "--delay", "1ms").stdout)
    assert [set(reply["result"]["subscriptions"]) for reply in replies] == [{"calls", "who"}] * 2


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_it_outlasts_a_restart_and_can_be_stopped_while_it_waits(start, spawn, scratch, end):
    daemon = start()
    top = servers.Logged(spawn, [*daemon.ctl_argv, "top", "--delay", "50ms"], scratch / "top.log")
    top.wait_log(daemon.status()["run"])
    getattr(daemon, end)()
    top.wait_log("waiting for the daemon")
    daemon.start()
    top.wait_log(daemon.status()["run"])
    waits = top.log.count("waiting for the daemon")
    daemon.stop()
    top.wait_log("waiting for the daemon", waits + 1)
    top.stop()


def test_the_rate_of_a_sampled_summary_is_that_of_all_its_events(start, lseeks, workload):
    daemon = start(f"[subscription a]\n{lseeks}\nsample_every = 100\ninterval = 1h\nby = comm")
    stream = daemon.stream()
    workload.run(10000)
    daemon.request("pause", sub="a")  # publishes the interval so far
    summary = stream.next("summary")
    text = daemon.ctl("top", "--text", "--count", "1").stdout
    number, unit = re.search(r"comm=workload +([\d.]+)([kM]?)", text).groups()
    assert float(number) * {"": 1, "k": 1e3, "M": 1e6}[unit] == pytest.approx(
        100 * summary["count"] * 1e9 / summary["interval_ns"], rel=0.01)
