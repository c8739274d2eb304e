"""tracepointctl trace."""

import os
import re
import signal

import harness
import pytest

CALL_CHAIN = """
#include <sys/syscall.h>
#include <unistd.h>
/* libc's syscall() keeps no frame pointer, which hides its caller from the stack. */
void call(void) { syscall(SYS_lseek, -1, 0, MAGIC); }
void inner(void) { call(); }
void outer(void) { inner(); }
int main(void) { outer(); }
"""


@pytest.fixture
def seeks(magic):
    return ["trace", "sys_enter_lseek", "--filter", f"whence == {magic}"]


def test_a_command_is_traced_from_its_first_call_to_its_last(start):
    output = start().ctl("trace", "syscalls:sys_enter_brk", "syscalls:sys_enter_read",
                         "sys_enter_exit_group", "--", harness.WORKLOAD).stdout
    events = harness.parse_lines(output)[1:]
    assert events[0]["event"] == "syscalls:sys_enter_brk"  # the loader's, before main()
    assert events[-1]["event"] == "syscalls:sys_enter_exit_group"
    assert {event["comm"] for event in events} == {"workload"}


def test_children_are_traced_and_strangers_are_not(start, seeks, workload):
    child = " ".join(workload.argv(count=3))
    trace = start().spawn_ctl(*seeks, "--", "sh", "-c", f"read line; {child}; exit 7")
    trace.output.next("hello")
    workload.run(start=99)
    trace.release()
    assert harness.numbers(trace.output.rest()) == [0, 1, 2]
    trace.finish(7)


@pytest.mark.parametrize("command, status", [(["sh", "-c", "kill -9 $$"], 137),
                                             (["/nonexistent"], 127), (["/"], 126)])
def test_the_exit_status_is_the_one_that_a_shell_would_give(start, seeks, command, status):
    start().ctl(*seeks, "--", *command, status=status)


def test_a_refused_trace_does_not_run_the_command(start, scratch):
    done = start().ctl("trace", "sys_enter_lseek", "--fitler", "x", "--", "touch", scratch / "ran",
                       status=1)
    assert "filter" in done.stderr
    assert not (scratch / "ran").exists()


def test_a_signal_is_passed_on_to_the_command(start, seeks):
    trace = start().spawn_ctl(*seeks, "--", "sleep", "600")
    trace.output.next("hello")
    trace.terminate()
    trace.finish(128 + signal.SIGTERM)


def test_output_keeps_the_records_apart_from_the_command_s(start, seeks, workload, scratch):
    done = start().ctl(*seeks, "--output", scratch / "out", "--",
                       *workload.argv(count=2, report=True))
    assert harness.parse(done.stdout)["type"] == "report"
    assert harness.numbers(harness.parse_lines((scratch / "out").read_text())) == [0, 1]


def test_an_interrupt_still_gives_the_last_events(start, seeks, workload):
    daemon = start()
    trace = daemon.spawn_ctl(*seeks)
    trace.output.next("hello")
    workload.run(100)
    trace.send_signal(signal.SIGINT)
    assert harness.numbers(trace.output.rest()) == list(range(100))
    trace.finish()
    assert not daemon.status()["subscriptions"]


def test_duration_ends_a_quiet_trace(start, seeks):
    output = start().ctl(*seeks, "--duration", "50ms").stdout
    assert [record["type"] for record in harness.parse_lines(output)] == ["hello"]


def test_a_command_shorter_than_the_interval_gets_its_summary(start, seeks, workload):
    text = start().ctl("--text", *seeks, "--interval", "1h", "--by", "comm", "--histogram",
                       "offset", "--", *workload.argv(count=100)).stdout
    assert re.search(r"^ +100  comm=workload  min 0 .* max 99$", text, re.M), text
    assert re.search(r"^ +32 \.\. 63 +32 \S+$", text, re.M), text


def test_every_key_in_the_help_is_one_that_the_daemon_knows(start):
    daemon = start()
    keys = re.findall(r"--([a-z-]+)", "".join(re.findall(
        r"^  [a-z]+  +--.*", daemon.ctl("trace", "--help").stdout, re.M)))
    assert len(keys) > 20
    for key in [*keys, "bogus"]:
        error = daemon.ctl("trace", "no:such", f"--{key}", "1", status=1).stderr
        assert ("unknown key" in error) == (key == "bogus"), error


def test_a_recipe_is_found_by_name_and_can_be_narrowed_to_a_command(start):
    daemon = start()
    env = {**os.environ, "TRACEPOINTD_RECIPES": str(harness.SOURCE / "conf/recipes")}
    output = daemon.ctl("trace", "--recipe", "execs", "--", "sh", "-c", f"{harness.WORKLOAD}; :",
                        env=env).stdout
    assert [event["comm"] for event in harness.parse_lines(output)[1:]] == ["sh", "workload"]
    assert " execs true[" in daemon.ctl("trace", "--text", "--recipe=execs", "--", "true",
                                        env=env).stdout
    assert "oom-kills" in daemon.ctl("trace", "--recipe", "oom", env=env, status=1).stderr


@pytest.mark.host_only
@pytest.mark.parametrize("kind", ["-pie", "-no-pie"])
def test_a_call_chain_appears_by_name_but_not_from_another_build(start, seeks, magic, scratch,
                                                                 kind):
    def build(number):
        harness.run(["cc", "-O0", "-fno-omit-frame-pointer", "-Wl,--build-id", kind,
                     f"-DMAGIC={number}", "-o", scratch / "app", "-xc", "-"], input=CALL_CHAIN)

    def read(*args):
        return daemon.ctl(*args, scratch / "saved").stdout

    daemon = start()
    build(magic)
    daemon.ctl(*seeks, "--stack", "user", "--output", scratch / "saved", "--",
               scratch / "app")
    assert re.search(r"inner \(.*/app\+0x\w+\)\n +outer .*\n +main ", read("show", "--text"))
    assert re.match(r"app;.*;main;outer;inner;.* 1\n$", read("export", "--format=folded"))
    assert '"function":"outer"' in read("export", "--format=chrome")
    build(magic + 1)
    assert "outer" not in read("show", "--text")
