"""unwind = dwarf, and by = stack."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import harness
import pytest
from profiles import DWARF, UNWOUND, folded, helper_of, names, tell, weight_of, whole_event

FROM_START = r"[^;]+;_start;.*main;"
TO_CALL = r"outer;inner;\w*lseek\w*"


@pytest.fixture
def run(spawn, magic, cgroup):
    """run(program) starts unwound.c, or a copy, inside the scope of `watch`."""
    def start_program(program=UNWOUND, prefix=()):
        process = spawn(["sh", "-c", f'echo $$ > {cgroup.directory}/cgroup.procs; exec "$@"', "sh",
                         *prefix, program, magic])
        tell(process, "nothing")
        return process
    return start_program


def whole_names(stream, process, word="call"):
    return names(whole_event(stream, lambda: tell(process, word)))


def test_stacks_reach_the_entry_point_by_every_way_without_frame_pointers(watch, run):
    stream = watch(DWARF).stream()
    process = run()
    for word, path in {"call": FROM_START, "aligned": FROM_START + "aligned;",
                       "qsort": FROM_START + ".*qsort.*;compare;",
                       "signal": FROM_START + "interrupted;.*;on_signal;",
                       "generated": FROM_START + r"through_generated;\[unknown\];",
                       "thread": "unwound;[^;]+;[^;]+;in_thread;"}.items():
        assert re.fullmatch(path + TO_CALL, whole_names(stream, process, word))


def test_samples_in_the_vdso_are_whole(start, run):
    def attempt():
        (event,) = stream.events(1)
        return event["stack"]["user"][0]["file"] == "[vdso]" and "truncated" not in event and event

    process = run()
    stream = start(f"[subscription a]\nevent = cpu-clock\nfrequency = 50\npid = {process.pid}\n"
                   f"{DWARF}").stream()
    process.stdin.write(b"clocks\n")
    process.stdin.flush()
    assert re.match(FROM_START + r"read_clocks;\w*clock_gettime;",
                    names(harness.wait_for(attempt, "a sample in the vDSO")))


@pytest.mark.host_only
def test_a_stack_beyond_the_copy_is_a_true_prefix_and_says_so(watch, run):
    stream, larger = watch(DWARF).stream(), watch(f"{DWARF}\nunwind_size = 60K").stream()
    process = run()
    whole_event(stream, lambda: tell(process, "call"))
    larger.events(stream.ledger.delivered["a"])
    whole = whole_event(larger, lambda: tell(process, "large"))
    (cut,) = stream.events(1)
    frames = cut["stack"]["user"]
    assert cut["truncated"] == [".stack.user"]
    assert frames == whole["stack"]["user"][:len(frames)]
    assert re.fullmatch(r"unwound;\[truncated\];(large;){7,9}" + TO_CALL, names(cut))


def test_a_process_that_has_exited_is_unwound(watch, run):
    def cause():
        with daemon.frozen():
            process = run()
            process.communicate(b"call\n")

    daemon = watch(DWARF)
    assert re.fullmatch(FROM_START + TO_CALL, names(whole_event(daemon.stream(), cause)))


@pytest.mark.parametrize("is_older", [False, True], ids=["newer", "older than the daemon"])
def test_a_replaced_program_is_unwound_and_has_its_build_id(watch, run, scratch, is_older):
    program = Path(shutil.copy(UNWOUND, scratch))
    process = is_older and run(program)
    stream = watch(DWARF).stream()
    process = process or run(program)
    Path(shutil.copy(harness.WORKLOAD, scratch)).rename(program)
    event = whole_event(stream, lambda: tell(process, "call"))
    assert re.fullmatch(FROM_START + TO_CALL, names(event))
    assert bytes.fromhex(event["stack"]["user"][1]["build_id"]) in UNWOUND.read_bytes()


def test_an_exited_process_s_file_is_found_in_its_container(watch, spawn, scratch, magic, cgroup):
    def cause():
        with daemon.frozen():
            shell.stdin.write(f"echo call | {scratch}/opt/app {magic}; echo {{}}\n".encode())
            shell.output.line(), shell.output.line()

    for directory, program in (("image", UNWOUND), ("opt", harness.WORKLOAD)):
        (scratch / directory).mkdir()
        shutil.copy(program, scratch / directory / "app")
    daemon = watch(DWARF)
    shell = spawn(["unshare", "--mount", "sh"], bufsize=0)
    shell.stdin.write(f"mount --bind {scratch}/image {scratch}/opt\n"
                      f"echo $$ > {cgroup.directory}/cgroup.procs\n".encode())
    event = whole_event(daemon.stream(), cause)
    assert re.fullmatch(FROM_START + TO_CALL, names(event, "--symbols", scratch / "image"))


@pytest.mark.host_only
def test_a_stripped_program_without_a_build_id_may_be_rewritten_in_place(watch, run, scratch):
    stream = watch(DWARF).stream()
    depths = []
    for options in (["-O2"], ["-O0", "-static"], ["-Os"]):
        harness.run(["cc", "-w", "-s", "-pthread", "-fomit-frame-pointer", "-Wl,--build-id=none",
                     *options, "-o", scratch / "new", harness.SOURCE / "tests/system/unwound.c"])
        shutil.copy(scratch / "new", scratch / "app")
        process = run(scratch / "app")
        depths.append(len(whole_event(stream, lambda: tell(process, "call"))["stack"]["user"]))
        process.communicate()
    assert depths == [7, 7, 7]


@pytest.mark.host_only
def test_the_helper_has_no_privileges_and_keeps_no_file(watch, run):
    daemon = watch(DWARF)
    whole_names(daemon.stream(), run())
    helper = Path(f"/proc/{helper_of(daemon.pid)}")
    status = dict(line.split(":\t", 1) for line in (helper / "status").read_text().splitlines())
    assert (int(status["CapPrm"], 16), status["Seccomp"]) == (0, "2")
    assert status["Uid"].split() == [str(harness.NOBODY)] * 4
    assert sorted(os.listdir(helper / "fd")) == ["0", "1"]
    assert str(UNWOUND) not in (helper / "maps").read_text()


@pytest.mark.host_only
def test_a_hung_or_killed_helper_costs_only_truncated(start, run, lseeks, cgroup, scratch):
    keys = f"{lseeks}\ncgroup = {cgroup.path}"
    daemon = start(f"[subscription a]\n{keys}\n{DWARF}\n[subscription plain]\n{keys}")
    stream, both = daemon.api(), daemon.stream()
    stream.request("subscribe", subs=["a"])
    known = run()
    whole_names(stream, known)
    both.account("a", stream.ledger.total("a"))
    both.account("plain", stream.ledger.total("a"))
    helper = helper_of(daemon.pid)
    os.kill(helper, signal.SIGSTOP)
    other = run(shutil.copy(UNWOUND, scratch))
    tell(other, "call")
    # The other subscription goes ahead, and what is known already needs no helper.
    assert [(event["sub"], event.get("truncated")) for event in both.events(2)] == [
        ("plain", None), ("a", [".stack.user"])]
    tell(known, "call")
    assert ["truncated" in event for event in stream.events(2)] == [True, False]
    if helper_of(daemon.pid) == helper:
        os.kill(helper, signal.SIGKILL)
    assert re.fullmatch(FROM_START + TO_CALL, whole_names(stream, other))


@pytest.mark.host_only
def test_stack_bytes_are_in_no_record_and_in_no_memory_that_could_be_dumped(watch, run):
    def dumpable_memory(pid):
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            for start, end, resident, flags in re.findall(
                    r"^(\w+)-(\w+) rw.*?^Rss: *(\d+).*?^VmFlags:(.*?)$",
                    Path(f"/proc/{pid}/smaps").read_text(), re.M | re.S):
                size = int(end, 16) - int(start, 16)
                if " dd" not in flags and int(resident) and size < 1 << 28:
                    yield os.pread(memory.fileno(), size, int(start, 16))

    # In a ring of this size, every few records one wraps.
    daemon = watch(f"{DWARF}\nbuffer = 256K")
    stream = daemon.stream()
    process = run()
    events = [whole_event(stream, lambda: tell(process, "call")) for _ in range(20)]
    assert any(b"STACK-SECRET" in part for part in dumpable_memory(process.pid))
    assert "STACK-SECRET" not in str(events)
    for pid in (daemon.pid, helper_of(daemon.pid)):
        assert not any(b"STACK-SECRET" in part for part in dumpable_memory(pid))


def test_a_flood_of_samples_adds_up(start, lseeks, workload, cgroup):
    process = workload.spawn(count=3000, wait=True)
    stream = start(f"[subscription a]\n{lseeks}\npid = {process.pid}\n{DWARF}").stream()
    process.release()
    assert any(record["type"] == "event" for record in stream.account("a", 3000))


@pytest.mark.host_only
@pytest.mark.parametrize("unwind", ["fp", "dwarf"])
def test_groups_by_stack_are_those_of_the_events_and_add_up(start, run, lseeks, cgroup, unwind):
    keys = f"{lseeks}\ncgroup = {cgroup.path}\nstack = kernel, user\nunwind = {unwind}"
    summary = f"[subscription s]\n{keys}\ninterval = 1h\nby = comm, stack\nsum = whence"
    daemon = start(f"[subscription a]\n{keys}")
    stream = daemon.stream()
    process = run()
    for word in ("call", "qsort"):
        whole_event(stream, lambda: tell(process, word))
    daemon.reload(f"[subscription a]\n{keys}\n{summary}")
    for word in ("call", "qsort", "call"):
        tell(process, word)
    events = stream.events(3)
    daemon.stop()
    summary = stream.next("summary")
    stacks = [event["stack"] for event in events]
    assert summary["count"] == sum(group["count"] for group in summary["groups"]) == 3
    for group in summary["groups"]:
        assert group["count"] == stacks.count(group["key"]["stack"])
        assert group["sum"] == group["count"] * events[0]["fields"]["whence"]
    assert folded([summary]) == folded(events)


@pytest.mark.host_only
def test_a_group_with_a_cut_stack_says_so_and_fits_the_schema(watch, run):
    jsonschema = pytest.importorskip("jsonschema")
    daemon = watch(f"{DWARF}\nunwind_size = 1K\ninterval = 1h\nby = stack")
    stream = daemon.stream()
    tell(run(), "large")
    daemon.stop()
    summary = stream.next("summary")
    assert [group["truncated"] for group in summary["groups"]] == [[".stack.user"]]
    jsonschema.validate(summary,
                        json.loads((harness.SOURCE / "docs/records.schema.json").read_text()))


@pytest.mark.host_only
def test_one_unit_s_flame_graph_comes_from_the_history_in_one_pipeline(start, spawn, cgroup,
                                                                       scratch):
    def graph(*limits):
        stored = daemon.ctl("history", "cpu-profile", "--dir", scratch / "history", *limits,
                            "--keep", 'unit == "web.service"', status=None).stdout
        return daemon.ctl("export", "--format", "flamegraph", "-", input=stored, status=None).stdout

    recipe = (harness.SOURCE / "conf/recipes/cpu-profile.conf").read_text()
    daemon = start(recipe.replace("= 10s", "= 300ms") + f"cgroup = {cgroup.path}")
    daemon.spawn_ctl("forward", f"history:{scratch}/history")
    for name in ("db", "web"):
        spawn(["sh", "-c", f"echo $$ > {cgroup.child(name + '.service').directory}/cgroup.procs; "
               f"echo clocks | {shutil.copy(UNWOUND, scratch / name)}"])
    harness.wait_for(lambda: "<title>read_clocks (" in graph("--since", "1h"))
    harness.wait_for(lambda: '"db.service"' in daemon.ctl("history", "--dir",
                                                          scratch / "history").stdout)
    assert re.findall(r"<title>(web|db) ", graph("--since", "1h")) == ["web"]
    assert graph("--since", "2h", "--until", "1h") == ""


@pytest.mark.host_only
def test_pairs_weigh_a_stack_by_the_time_spent_under_it(start, run):
    def attempt():
        tell(process, "short")
        return all("truncated" not in event for event in stream.events(10, "a"))

    process = run()
    keys = f"event = sys_enter_clock_nanosleep\nuntil = return\npid = {process.pid}\n{DWARF}"
    daemon = start(f"[subscription a]\n{keys}")
    stream = daemon.stream()
    harness.wait_for(attempt)
    daemon.reload(f"[subscription a]\n{keys}\n[subscription s]\n{keys}\ninterval = 1h\n"
                  "by = comm, stack\nhistogram = duration_ns")
    tell(process, "short")
    tell(process, "long")
    pairs = stream.events(11, "a")
    daemon.stop()
    for records in (pairs, [stream.next("summary")]):
        counts, times = folded(records), folded(records, "--weight", "duration")
        assert (weight_of(counts, ";short_naps;"), weight_of(counts, ";long_nap;")) == (10, 1)
        assert weight_of(times, ";long_nap;") >= 1e9
        assert weight_of(times, ";short_naps;") >= 1e7


@pytest.mark.host_only
def test_default_rings_hold_many_samples_and_shrink_to_the_budget(start, lseeks, cgroup):
    def ring(keys, daemon=""):
        config = f"{daemon}[subscription a]\n{keys}\ncgroup = {cgroup.path}\n{DWARF}"
        return start(config).status("a")["buffer_bytes"]

    most = max(size for size in (1 << n for n in range(18, 24))
               if size * len(harness.CPUS) <= 32 << 20 or size == 256 << 10)
    assert ring(lseeks) == most
    assert ring("event = cpu-clock\nfrequency = 19") == min(most, 1 << 20)
    small_budget = f"[daemon]\nmax_memory = {6 + 2 * len(harness.CPUS)}M\n"
    assert 256 << 10 <= ring(lseeks, small_budget) < most


@pytest.mark.host_only
@pytest.mark.parametrize("keys, message", [
    ("unwind = dwarf", "unwind: is for user stacks; add 'stack = user'"),
    ("stack = user\nunwind = fp, dwarf", "give fp or dwarf, not both"),
    ("stack = user\nunwind = dwraf", "did you mean"),
    ("stack = user\nunwind_size = 8K", "unwind_size: needs 'unwind = dwarf'"),
    (f"{DWARF}\nbuffer = 64K", "give at least 256K, or lower unwind_size"),
    ("stack = user\ninterval = 1s", "add 'by = stack'"),
    ("interval = 1s\nby = stack", "stack needs the key stack"),
    ("stack = user\ninterval = 1s\nby = stack\nsum = stack", "only by can take")])
def test_keys_that_do_not_fit_are_refused_with_the_remedy(check, lseeks, keys, message):
    assert message in check(f"[subscription a]\n{lseeks}\n{keys}").stderr
