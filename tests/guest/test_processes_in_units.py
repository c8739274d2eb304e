"""Execs and exits of the whole machine, under the shipped unit."""

import os
import pwd
import secrets
from pathlib import Path

import harness
import machine
import pytest

RECIPES = harness.SOURCE / "conf/recipes"


def run_unit(name, script, *properties, wait=True):
    harness.run(["systemd-run", "--quiet", "--collect", f"--unit={name}",
                 *(["--wait"] if wait else ["--service-type=exec"]),
                 *(f"--property={one}" for one in properties), "sh", "-c", script], status=None)


@pytest.mark.usefixtures("cgroup")
def test_each_death_is_one_record_and_a_unit_s_first_exec_is_seen(service):
    daemon = service((RECIPES / "service-deaths.conf").read_text() +
                     "[subscription first]\nevent = sched_process_exec\nunit = brief.service\n"
                     "context = cmdline")
    stream = daemon.stream()
    assert daemon.status("first")["state"] == "waiting"
    for number in range(3):
        run_unit("brief", f"/bin/false; exit 0 # {number}")
    run_unit("fails", "exit 3", "User=nobody")
    run_unit("crashes", "kill -SEGV $$$$")
    run_unit("glutton", "exec tail /dev/zero", "MemoryMax=8M", "MemorySwapMax=0")
    run_unit("forks", "(sleep 0.5; exit 5) &", "Type=forking")
    run_unit("hangs-up", "(sleep 0.5; exec sh -c 'kill -HUP $$$$') &", "Type=forking")
    run_unit("stopped", "exec sleep 600", wait=False)
    machine.systemctl("stop", "stopped")
    records = stream.until(lambda record: record.get("cgroup", {}).get("unit") == "stopped.service")
    assert [(record["cgroup"]["unit"], record["process"]["exit"],
             record["process"].get("oom_killed")) for record in records
            if record["sub"] == "service-deaths"
            and record["cgroup"]["unit"] != "agent.service"] == [
        ("fails.service", {"code": 3}, None),
        ("crashes.service", {"signal": "SIGSEGV", "core": False}, None),
        ("glutton.service", {"signal": "SIGKILL", "core": False}, True),
        ("forks.service", {"code": 5}, None),
        ("hangs-up.service", {"signal": "SIGHUP", "core": False}, None),
        ("stopped.service", {"signal": "SIGTERM", "core": False}, None)]
    assert [record.get("process", {}).get("cmdline", [record])[-1] for record in records
            if record["sub"] == "first"] == [
        word for number in range(3) for word in (f"/bin/false; exit 0 # {number}", "/bin/false")]


def test_brief_processes_have_all_their_context_without_proc(service, actor, scratch):
    """The daemon is stopped while they run, so only the kprobes can tell."""
    def run(*prefix, size):
        argv = ["/bin/true", secrets.token_hex(size)[:size - len("/bin/true") - 2]]
        harness.run([*prefix, *argv], cwd=scratch, env={"PADDING": "x" * 9000})
        return argv

    daemon = service('[subscription a]\nevent = sched_process_exit\nfilter = comm == "true"\n'
                     "context = process, cmdline, cwd, login")
    stream = daemon.stream()
    nobody = pwd.getpwuid(harness.NOBODY).pw_name
    has_pam = Path("/etc/pam.d/common-auth").exists()  # The arm64 guest's packages are not set up.
    as_daemon = "/usr/bin/sudo -u daemon" if has_pam else "/usr/bin/setpriv --reuid=daemon"
    with daemon.frozen():
        plain = [run(size=size) for size in (12, 384, 385, 1536, 1537, 1920)]
        long = run(size=6000)
        run(*actor.argv(f"login={harness.NOBODY} exec {as_daemon}"), size=20)
        run(*actor.argv(f"gid=7 uid={harness.NOBODY} exec /usr/bin/unshare --user"), size=20)
    *found, cut, sudo, inside = stream.events(len(plain) + 3)
    assert [event["process"]["cmdline"] for event in found] == plain
    assert {(event["process"]["user"], event["process"]["cwd"], event["process"]["exit"]["code"])
            for event in found} == {("root", str(scratch), 0)}
    assert long[1].startswith(cut["process"]["cmdline"][1]) and cut["truncated"]
    assert (sudo["process"]["user"], sudo["process"]["login_user"]) == ("daemon", nobody)
    assert (inside["process"]["uid"], inside["process"]["gid"]) == (harness.NOBODY, 7)


def test_without_probes_the_unit_still_gives_statuses(service, actor):
    """A daemon that cannot define probes takes the path of a kernel that has none."""
    daemon = service('[subscription a]\nevent = sched_process_exit\nfilter = comm == "actor"\n'
                     "keep = runtime_ns != null\ncontext = process", "ReadWritePaths=")
    stream = daemon.stream()
    assert "tracepointd" not in Path("/sys/kernel/tracing/kprobe_events").read_text()
    for steps, status in [("thread end thread exit=3", {"code": 3}),
                          ("thread raise=15", {"signal": "SIGTERM", "core": False}),
                          ("raise=11", {"signal": "SIGSEGV", "core": False})]:
        pid = actor.spawn(steps).pid
        os.waitpid(pid, 0)
        event = stream.events(1)[0]
        assert (event["pid"], event["process"]["exit"]) == (pid, status)
