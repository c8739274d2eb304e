"""The command line, the config as people save it, the sockets' takeover, and systemd's protocol."""

import os
import re
import socket
from pathlib import Path

import harness
import pytest
from harness import TRACEPOINTD, numbers


def serve(daemon, status):
    """Starts another daemon on the same files, and returns what it says as it fails."""
    return harness.run(daemon.argv, status=status).stderr


@pytest.mark.parametrize("args, cause", [
    (["--chekc"], "did you mean '--check'"), (["--config"], "needs a value"),
    (["--log-level", "loud"], "error, warning, info or debug"), (["x.conf"], "--config"),
    (["--check", "--self-test"], "only one")])
def test_usage_errors_exit_2_with_the_cause(args, cause):
    assert cause in harness.run([TRACEPOINTD, *args], status=2).stderr


def test_help_and_version_need_no_privilege():
    assert "--self-test" in harness.run([TRACEPOINTD, "--help"]).stdout
    assert re.fullmatch(r"tracepointd [\d.]+\n", harness.run([TRACEPOINTD, "--version"]).stdout)


def test_check_reports_every_mistake_with_file_and_line(check, scratch):
    harness.write_config(scratch / "conf.d/more.conf", "\n[subscription a]\nevent = sched_switch")
    done = check("[daemon]\nmax_clients = many\nsocket_group = no-such-group\n"
                 "[subscription a]\nevent = sched_switch\nevent = sched:sched_swich\n"
                 "[subscription b]\nevent = sched_switch\nfilter = prev_pdi == 1\n"
                 "[subscription c]\nevent = sched_switch\nbufer = 1M\n"
                 "[subscription d]\nevent = sched_switch\nfields = next_com\n"
                 "[subscription e]\nevent = sched_switch\ncpus = 8000\n"
                 "[subscription f]\n")
    assert done.returncode == 2
    lines = done.stderr.replace(f"{scratch}/", "").splitlines()
    found = dict(line.split(": ", 1) for line in lines)
    wanted = {"check.conf:2": "many", "check.conf:3": "no group", "check.conf:6": "sched_switch'?",
              "check.conf:9": "prev_pid", "check.conf:12": "'buffer'?",
              "check.conf:15": "next_comm", "check.conf:18": "no CPU 8000",
              "check.conf:19": "no event", "conf.d/more.conf:2": "already defined"}
    assert found.keys() == wanted.keys()
    assert all(wanted[place] in found[place] for place in wanted), found


def test_bad_or_missing_config_exits_2_and_leaves_no_socket(start):
    daemon = start()
    daemon.stop()
    daemon.configure("[subscription a]\nevent = nothing:here")
    assert re.fullmatch(r".*tracepointd.conf:2: .*nothing:here.*\n", serve(daemon, 2))
    daemon.config_path.unlink()
    assert "No such file" in serve(daemon, 2)
    assert not list(daemon.runtime_dir.iterdir())


def test_config_as_windows_saves_it_reads_like_a_clean_one(start, workload, magic):
    daemon = start(f"[subscription a]\nevent = syscalls:sys_enter_lseek\nbuffer = 4M\n"
                   f"filter = whence == {magic} && fd != 1\nfields = fd, offset\noptional = yes\n")
    daemon.configure("[subscription hidden]\nbroken", ".#x.conf")
    daemon.configure("[subscription other]\nbroken", "x.conf.dpkg-old")
    result = daemon.reload(f'\ufeff; saved elsewhere\r\n\r\n  [ Subscription  a ]\r\n'
                           f'\tEVENT="syscalls:sys_enter_lseek"  \r\nBuffer = 4 MiB\r\n'
                           f'filter = "whence == {magic} && \\\r\n  fd != 1"\r\n'
                           f'fields = fd offset\r\noptional = YES')
    assert (result["added"], result["changed"], result["removed"]) == ([], [], [])


def test_optional_subscription_waits_or_takes_what_there_is(start, workload, lseeks):
    daemon = start(f"[subscription none]\nevent = no:such\noptional = yes\n"
                   f"[subscription some]\n{lseeks}\nevent = no:other\noptional = yes")
    assert (daemon.status("none")["state"], daemon.status("some")["state"]) == ("waiting", "active")
    assert re.search("warning: none: .*no:such", daemon.log) and "no:other" in daemon.log
    stream = daemon.stream()
    workload.run()
    assert numbers(stream.events(1)) == [0]
    assert daemon.reload()["changed"] == []


def test_buffer_is_rounded_up_to_a_power_of_two_pages(start, lseeks):
    daemon = start(f"[subscription odd]\n{lseeks}\nbuffer = 8193")
    assert daemon.status("odd")["buffer_bytes"] == max(16384, os.sysconf("SC_PAGESIZE"))


def test_second_daemon_is_refused_but_a_crashed_one_is_taken_over(start):
    daemon = start()
    stream = daemon.stream()
    assert "another tracepointd is running" in serve(daemon, 1)
    daemon.request("mark", text="still here")
    assert stream.next("mark")
    daemon.kill()
    assert (daemon.runtime_dir / "api.sock").exists()
    daemon.start()
    assert daemon.status()["pid"] == daemon.pid


def test_only_a_dead_socket_is_ever_removed(start):
    daemon = start()
    daemon.stop()
    path = daemon.runtime_dir / "api.sock"
    path.write_text("precious")
    assert "no socket" in serve(daemon, 1) and path.read_text() == "precious"
    path.unlink()
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(path))
        other.listen()
        assert "in use" in serve(daemon, 1) and path.exists()


def test_runtime_directory_comes_from_the_environment(root, scratch, spawn):
    harness.write_config(scratch / "conf", "")
    argv = [TRACEPOINTD, "--config", scratch / "conf"]
    spawn(argv, env={"TRACEPOINTD_RUNTIME_DIR": scratch / "run"}, umask=0o077)
    harness.wait_for((scratch / "run/api.sock").exists)
    assert (scratch / "run").stat().st_mode & 0o777 == 0o755
    too_long = harness.run([*argv, "--runtime-dir", scratch / (99 * "x")], status=1)
    assert "95 bytes" in too_long.stderr


def test_tracefs_mount_leaves_nothing_behind(start, lseeks):
    before = Path("/proc/self/mountinfo").read_text()
    assert start(f"[subscription a]\n{lseeks}").status("a")["state"] == "active"
    assert Path("/proc/self/mountinfo").read_text() == before


def test_systemd_hears_of_readiness_reloads_the_watchdog_and_the_stop(start, scratch, lseeks):
    def hear(word):
        while word not in (message := systemd.recv(4096).decode()):
            assert "READY" not in message
        return message

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(scratch / "notify"))
        systemd.settimeout(harness.TIMEOUT)
        daemon = start(f"[subscription a]\n{lseeks}",
                       env={"NOTIFY_SOCKET": str(scratch / "notify"), "WATCHDOG_USEC": "1500000"})
        assert "STATUS=1 subscription on" in hear("READY=1")
        hear("WATCHDOG=1")
        daemon.sighup("broken")
        hear("RELOADING=1")
        assert "reload failed" in hear("READY=1")
        daemon.stop()
        hear("STOPPING=1")


def test_self_test_counts_on_each_cpu(root):
    report = harness.run([TRACEPOINTD, "--self-test"]).stdout
    for cpu in harness.CPUS:
        n = 111 + cpu
        assert re.search(rf"ok +CPU {cpu} +{n} calls, {n} counted, {n} events\n", report)
    failure = harness.run([TRACEPOINTD, "--self-test", "--tracefs", "/nowhere"], status=1).stdout
    assert re.search("FAILED +tracefs .*mount -t tracefs", failure)


def test_unprivileged_start_gives_one_message_with_the_remedy(root, scratch, lseeks):
    harness.write_config(scratch / "conf", f"[subscription a]\n{lseeks}")
    done = harness.run(["setpriv", "--bounding-set=-perfmon,-sys_admin", TRACEPOINTD, "--config",
                        scratch / "conf", "--runtime-dir", scratch], status=1)
    (message,) = done.stderr.splitlines()
    assert "root" in message and "no such tracepoint" not in message


def test_no_break_spaces_from_a_web_page_are_spaces(start, workload, magic):
    pasted = "[subscription a]\nevent = sys_enter_lseek\nfields = fd, offset\nbuffer = 64 KiB\n"
    daemon = start(pasted.replace(" ", "\xa0") + f"filter = whence == {magic}")
    stream = daemon.stream()
    workload.run()
    assert list(stream.next("event")["fields"]) == ["fd", "offset"]
    assert daemon.status("a")["buffer_bytes"] == 65536
