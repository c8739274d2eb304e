"""Context and scope for the whole machine, under the shipped unit."""

import os
import signal
import time
from pathlib import Path

import harness
import machine
import pytest
from actors import ACTOR

EVERYTHING = "context = process, cmdline, cgroup"


@pytest.fixture
def unit(cleanup):
    """unit(name, argv, PROPERTY...) starts a service, and returns its main pid."""
    def start_unit(name, argv, *properties):
        harness.run(["systemd-run", "--quiet", "--collect", "--service-type=exec", f"--unit={name}",
                     *(f"--property={one}" for one in properties), *argv])
        cleanup.callback(machine.systemctl, "stop", name, status=None)
        return int(machine.show(name, "MainPID"))
    return start_unit


def await_end(name):
    harness.wait_for(lambda: not os.path.exists(f"/sys/fs/cgroup/system.slice/{name}"),
                     f"{name} to end")


def test_an_oom_kill_names_an_old_victim_and_its_unit(service, unit, scratch):
    os.mkfifo(scratch / "food")
    victim = unit("glutton", ["tail", scratch / "food"], "MemoryMax=8M", "User=nobody")
    daemon = service(f"[subscription a]\nevent = oom:mark_victim\nsubject = pid\n{EVERYTHING}")
    stream = daemon.stream()
    harness.run(["sh", "-c", f"cat /dev/zero > {scratch}/food"], status=None)
    subject = stream.next("event")["subject"]
    assert (subject["pid"], subject["comm"]) == (victim, "tail")
    assert subject["cgroup"]["unit"] == "glutton.service"
    assert (subject["process"]["exe"], subject["process"]["uid"]) == ("/usr/bin/tail",
                                                                      harness.NOBODY)


def test_a_kill_names_sender_and_target_after_both_are_gone(service, unit):
    daemon = service("[subscription a]\nevent = signal_generate\nfilter = sig == SIGKILL\n"
                     f"subject = pid\n{EVERYTHING}")
    stream = daemon.stream()
    target = unit("sleeper", ["setarch", "-R", "sleep", "600"], "User=nobody")
    harness.wait_for(lambda: os.readlink(f"/proc/{target}/exe") == "/usr/bin/sleep")
    with daemon.frozen():
        harness.run(["setarch", "-R", "kill", "-9", target])
        await_end("sleeper.service")
    event = stream.next("event")
    assert (event["process"]["cmdline"], event["process"]["uid"], event["cgroup"]["unit"]) == (
        ["kill", "-9", str(target)], 0, "agent.service")
    subject = event["subject"]
    assert (subject["process"]["cmdline"], subject["process"]["uid"],
            subject["cgroup"]["unit"]) == (["sleep", "600"], harness.NOBODY, "sleeper.service")


def test_a_reused_pid_never_borrows_context(service, lseeks, actor, cgroup):
    pid, homes = 30_000, [cgroup.child(f"u{number}.service") for number in range(20)]

    def steps(number, last):
        return [f"fork-as={pid}", f"gid={number}", "exec", "/usr/bin/setarch", "-R",
                *actor.argv(f"name=n{number} call={number} {last}")]

    daemon = service(f"[subscription a]\n{lseeks}\n{EVERYTHING}")
    stream = daemon.stream()
    with daemon.frozen():
        parents = [actor.run(steps(number, "done"), cgroup=homes[number]) for number in range(19)]
        parents.append(actor.ready(steps(19, "say wait"), cgroup=homes[19]).pid)
    for number, event in enumerate(stream.events(20)):
        process = event["process"]
        assert (event["pid"], event["comm"], event["cgroup"]["unit"]) == (
            pid, f"n{number}", f"u{number}.service")
        assert (process["ppid"], process["gid"], process["cmdline"][3]) == (
            parents[number], number, f"call={number}")


def test_proc_lends_nothing_of_a_pid_s_next_holder(service, lseeks, actor):
    first = actor.ready("say wait call")
    daemon = service(f"[subscription a]\n{lseeks}\ncontext = cmdline\nstack = user")
    stream = daemon.stream()
    with daemon.frozen():
        first.release()
        first.finish()
        actor.ready(f"fork-as={first.pid} say wait")
    (event,) = stream.events(1)
    assert (event["pid"], event["process"]["cmdline"]) == (first.pid, None)
    assert {frame["file"] for frame in event["stack"]["user"]} == {None}


def test_a_unit_scope_survives_restarts(service, lseeks, actor, unit):
    loop = ["sh", "-c", f"while :; do {' '.join(actor.argv('call=1'))}; sleep 0.1; done"]
    main_pid = unit("caller", loop)
    stream = service(f"[subscription a]\n{lseeks}\nunit = caller.service\n{EVERYTHING}").stream()
    records = []
    for _ in range(3):
        actor.run("call=99")
        records += stream.until(lambda record: record.get("process", {}).get("ppid") == main_pid)
        machine.systemctl("restart", "caller")
        main_pid = int(machine.show("caller", "MainPID"))
    assert set(harness.numbers(records)) == {1}
    assert {record["reason"] for record in records if record["type"] == "gap"} == {"reattached"}
    assert records[-1]["cgroup"]["unit"] == "caller.service"


def test_a_unit_that_starts_later_is_picked_up(service, lseeks, actor, unit):
    daemon = service(f"[subscription a]\n{lseeks}\nunit = later.service")
    stream = daemon.stream()
    assert daemon.status("a")["state"] == "waiting"
    unit("later", ["sh", "-c", f"while :; do {' '.join(actor.argv('call'))}; sleep 0.1; done"])
    assert stream.next("event")["comm"] == "actor"


def test_kernel_frames_and_another_user_s_mappings_are_named(service, actor):
    process = actor.ready("uid=7 say wait fork end wait")
    stream = service('[subscription a]\nevent = sched_process_fork\nfilter = COMM == "actor"\n'
                     "stack = kernel, user").stream()
    process.stdin.write(b".")
    stack = stream.next("event")["stack"]
    assert any(frame.startswith("kernel_clone+") for frame in stack["kernel"])
    assert {frame["file"] for frame in stack["user"]} & {str(ACTOR), os.path.realpath(
        "/lib/x86_64-linux-gnu/libc.so.6")}


def test_kernel_threads_and_idle_cpus_have_a_comm_and_no_program(service):
    stream = service(f"[subscription a]\nevent = sched_switch\nmax_rate = 500\n{EVERYTHING}\n"
                     "subject = next_pid").stream()
    idle = stream.next("event", pid=0)
    assert (idle["comm"], idle["process"]["exe"]) == (f"swapper/{idle['cpu']}", None)
    thread = stream.until(lambda record: record.get("process", {}).get("ppid") == 2)[-1]
    assert (thread["comm"], thread["process"]["exe"], thread["process"]["cmdline"]) == (
        thread["fields"]["prev_comm"], None, None)


def test_timed_samples_cover_every_process(service, actor):
    stream = service("[subscription a]\nevent = cpu-clock\nfrequency = 19").stream()
    process = actor.spawn("spin=100000")
    stream.next("event", pid=process.pid, comm="actor")
    process.send_signal(signal.SIGKILL)


@pytest.fixture
def syscall_tracing(cleanup):
    """syscall_tracing() is how many times the kernel has begun, and not ended, to trace calls."""
    tracefs = Path("/sys/kernel/tracing")

    def command(line):
        harness.run(["sh", "-c", f"echo '{line}' >> {tracefs}/kprobe_events"])

    def count():
        hits = dict(line.split()[:2] for line in (tracefs / "kprobe_profile").open())
        return int(hits["syscall_regfunc"]) - int(hits["syscall_unregfunc"])

    for name in "syscall_regfunc", "syscall_unregfunc":
        command(f"p:test/{name} {name}")
        cleanup.callback(command, f"-:test/{name}")
    cleanup.enter_context(machine.setting(tracefs / "events/test/enable", 1))
    return count


def test_ids_are_followed_without_slowing_system_calls(syscall_tracing, service, actor, lseeks):
    config = ('[subscription a]\nevent = sched_process_fork\nfilter = COMM == "actor"\n'
              "context = process\n")
    daemon = service(config)
    stream = daemon.stream()
    changes = {"": (0, 0, 0), "gid=5": (0, 5, 0), "euid=8": (0, 5, 8), "euid=0": (0, 5, 0),
               "uid=6": (6, 5, 6)}
    process = actor.spawn(" ".join(f"{step} fork end wait" for step in changes))
    for ids in changes.values():
        found = stream.next("event")["process"]
        assert (found["uid"], found["gid"], found["euid"]) == ids
        process.stdin.write(b".")
    assert syscall_tracing() == 0
    daemon.configure(f"{config}[subscription b]\n{lseeks}")
    machine.systemctl("reload", "tracepointd")
    assert syscall_tracing() > 0


@pytest.mark.skipif(os.uname().machine != "x86_64", reason=harness.NOT_APPLICABLE + "no int 0x80")
def test_ids_follow_a_32_bit_call(service, scratch, spawn):
    harness.run(["cc", "-w", "-o", scratch / "old", "-xc", "-"], input="""int main(void) {
        int setuid32 = 213;
        __asm__ volatile("int $0x80" : "+a"(setuid32) : "b"(7) : "r8", "r9", "r10", "r11");
        if (fork()) pause(); }""")
    stream = service('[subscription a]\nevent = sched_process_fork\nfilter = COMM == "old"\n'
                     "context = process").stream()
    spawn([scratch / "old"])
    assert stream.next("event")["process"]["uid"] == 7


def test_a_sandboxed_service_that_dies_at_its_first_event_has_its_program(service, unit):
    daemon = service("[subscription a]\nevent = signal_generate\nfilter = sig == SIGKILL\n"
                     "subject = pid\ncontext = process")
    stream = daemon.stream()
    target = unit("boxed", ["sleep", "600"], "ProtectSystem=strict")
    time.sleep(1)  # Nothing shows when the daemon has looked, and asking would wake it.
    with daemon.frozen():
        os.kill(target, signal.SIGKILL)
        await_end("boxed.service")
    assert stream.next("event")["subject"]["process"]["exe"] == "/usr/bin/sleep"


@pytest.mark.parametrize("real, alias, asked", [
    ("real", "other", "other"), ("real@", "other@", "other@one.service"), ("cpu", "other", "cpu")])
def test_a_unit_is_found_by_any_of_its_names(service, lseeks, actor, cleanup, real, alias, asked):
    file, link = (Path(f"/run/systemd/system/{name}.service") for name in (real, alias))
    harness.write_config(file, "[Service]\nExecStart=sh -c 'while :; do "
                               f"{' '.join(actor.argv('call'))}; sleep 0.1; done'\n")
    cleanup.callback(file.unlink)
    link.symlink_to(file)
    cleanup.callback(link.unlink)
    machine.systemctl("daemon-reload")
    stream = service(f"[subscription a]\n{lseeks}\nunit = {asked}\ncontext = cgroup").stream()
    name = real.replace("@", "@one") + ".service"
    machine.systemctl("start", name)
    cleanup.callback(machine.systemctl, "stop", name)
    assert stream.next("event")["cgroup"]["unit"] == name
