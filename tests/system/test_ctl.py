"""tracepointctl's command line, and the commands that make one request."""

import os
import re

import harness
import pytest

COMMANDS = ("tail history trace list describe status top metrics reload pause resume trigger mark "
            "show verify export forward").split()


def ctl(*args, **options):
    return harness.run([harness.TRACEPOINTCTL, "--runtime-dir=/nonexistent", *args], **options)


def test_every_command_and_option_is_in_the_help_and_the_manual():
    manual = (harness.SOURCE / "man/tracepointctl.1.scd").read_text()
    assert re.findall(r"^  ([a-z]+) ", ctl("--help").stdout, re.M) == COMMANDS
    for command in COMMANDS:
        text = ctl(command, "--help").stdout
        assert text.startswith(f"Usage: tracepointctl {command}")
        assert f"\n*{command}*" in manual
        for option in re.findall(r"^  (--[a-z-]+)", text, re.M):
            assert f"*{option}*" in manual


@pytest.mark.parametrize("args, cause", [
    ([], "a command is missing"),
    (["forward", "nats://"], "is not nats://HOST:PORT"),
    (["tail", "--from", "nats://:1"], "is not nats://HOST:PORT"),
    (["tial"], "unknown command 'tial'"),
    (["tail", "--cuont", "1"], "unknown option '--cuont'"),
    (["tail", "--count"], "--count needs a value"),
    (["tail", "--count", "-1"], "a number above zero"),
    (["tail", "--since", "5"], "a time such as"),
    (["status", "more"], "unexpected argument 'more'"),
    (["pause"], "usage: tracepointctl pause SUB"),
    (["trace"], "name an event"),
    (["trace", "x", "--"], "a command is missing"),
    (["trace", "x", "--pid", "1", "--", "true"], "either --pid or a command"),
    (["export", "-"], "give --format"),
    (["forward", "tcp://127.0.0.1"], "is not unix:PATH"),
    (["forward", "nats://a:b@127.0.0.1:1"], "--nats-password-file"),
    (["forward", "unix:/nonexistent", "--tls-ca", "x"], "needs a nats:// address"),
    (["metrics", "--listen", "localhost"], "--listen takes"),
])
def test_a_mistake_is_named_and_exits_2(args, cause):
    assert cause in ctl(*args, status=2).stderr


@pytest.mark.parametrize("command", ["status", "tail", "top"])
def test_a_missing_daemon_is_explained(command):
    assert "api.sock: No such file or directory; is tracepointd running" in \
        ctl(command, status=1).stderr


def test_status_is_the_wire_s_json_in_a_pipe_and_a_table_for_people(start, lseeks, workload):
    daemon = start(f"[subscription a]\n{lseeks}")
    stream = daemon.stream()
    workload.run(111)
    stream.events(111)
    reply = harness.parse(daemon.ctl("status").stdout)
    assert reply["result"]["subscriptions"]["a"]["published"] == 111
    assert re.search(r"^a +active +events +111 +0 +1 .* syscalls:sys_enter_lseek$",
                     daemon.ctl("status", "--text").stdout, re.M)


def test_reload_says_what_changed_or_fails_with_the_daemon_s_message(start, lseeks):
    daemon = start(f"[subscription a]\n{lseeks}")
    daemon.configure(f"[subscription b]\n{lseeks}")
    assert daemon.ctl("reload", "--text").stdout == "reloaded: added b; removed a\n"
    daemon.configure("[subscription b]\nevent = sched:sched_swich")
    assert re.search(r"conf:2: .*sched_switch", daemon.ctl("reload", status=1).stderr)


def test_list_and_describe_show_tracepoints_fields_and_values(start):
    daemon = start()
    for pattern in ("*:sys_e*_lseek", "t_lseek"):
        assert "syscalls:sys_exit_lseek\n" in daemon.ctl("list", "--text", pattern).stdout
    assert harness.parse(daemon.ctl("list", "signal:").stdout)["result"]["events"] == [
        "signal:signal_deliver", "signal:signal_generate"]
    assert "no tracepoint matches" in daemon.ctl("list", "no-such", status=1).stderr
    text = daemon.ctl("describe", "--text", "signal_generate", "--filter", "sig == SIGKILL").stdout
    assert re.search(r"^sig +integer +int$", text, re.M)
    assert "SIGKILL=9" in text
    assert re.search(r"The kernel would run: .*sig == 9", text)
    assert "sched_switch" in daemon.ctl("describe", "sched_swich", status=1).stderr


def test_pause_resume_and_mark_reach_the_stream(start, lseeks, workload):
    daemon = start(f"[subscription a]\n{lseeks}")
    stream = daemon.stream()
    daemon.ctl("pause", "a")
    workload.run(start=1)
    daemon.ctl("resume", "a")
    daemon.ctl("mark", "deploy", "42")
    assert not harness.numbers(stream.until(lambda record: record.get("text") == "deploy 42"))
    workload.run(start=2)
    assert harness.numbers(stream.events(1)) == [2]
    assert "'b'" in daemon.ctl("pause", "b", status=1).stderr.replace('"', "'")


def test_output_that_cannot_be_written_is_a_failure(start):
    with open("/dev/full", "wb") as full:
        start().spawn_ctl("status", stdout=full).finish(1)


@pytest.mark.host_only
def test_bash_completes_commands_options_and_the_daemon_s_names(start, lseeks):
    def complete(line):
        script = f"""
            . /usr/share/bash-completion/bash_completion
            . "{harness.SOURCE}/conf/completion/tracepointctl"
            COMP_LINE=$1 COMP_POINT=${{#1}} COMP_WORDS=("${{@:2}}") COMP_CWORD=$(($# - 2))
            _tracepointctl
            echo "${{COMPREPLY[@]}}" """
        line = f"{harness.TRACEPOINTCTL} --runtime-dir {daemon.runtime_dir} {line}"
        words = line.replace(":", " : ").split(" ")
        env = {**os.environ, "TRACEPOINTD_RECIPES": str(harness.SOURCE / "conf/recipes")}
        return harness.run(["bash", "-c", script, "-", line, *words], env=env).stdout.split()

    daemon = start(f"[subscription seeks]\n{lseeks}")
    assert complete("") == COMMANDS
    assert complete("tail --c") == ["--count", "--cursor-file"]
    assert complete("tail --count 1 ") == ["seeks"]
    assert complete("describe syscalls:sys_enter_lsee") == ["sys_enter_lseek"]
    assert complete("trace sys_enter_lsee") == ["sys_enter_lseek"]
    assert complete("trace --recipe oom") == ["oom-kills"]
    assert "sleep" in complete("trace a:b -- slee")
    assert complete("export --format f") == ["flamegraph", "folded"]


def test_an_argument_that_is_not_utf8_is_named_as_the_cause(start):
    daemon = start()
    assert "not UTF-8" in daemon.ctl("mark", os.fsdecode(b"caf\xe9"), status=1).stderr
    daemon.ctl("mark", "caf\xe9 \U0001f600")
