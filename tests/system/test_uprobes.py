"""uprobe:, uretprobe: and usdt:, always on a test's own copy of a program or a library."""

import contextlib
import itertools
import os
import platform
import re
import shutil
import sys
import time
from pathlib import Path

import harness
import pytest

PROBED = harness.program("tests/system/probed")
PROBED_FIXED = harness.program("tests/system/probed-fixed")
LIBC = harness.LIBC

pytestmark = pytest.mark.skipif(not (harness.BUILD / "tracepointd-elf").exists(),
                                reason="it was built without libelf")


def install(source, target):
    """As a package manager does: the path gets a new inode."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, f"{target}.new")
    os.rename(f"{target}.new", target)
    return target


def tell(process, *commands):
    for command in commands:
        process.stdin.write(f"{command}\n".encode())
        process.stdin.flush()
        process.output.next("done")
    return process


@pytest.fixture
def app(scratch):
    return install(PROBED, scratch / "app")


@pytest.fixture
def run(spawn):
    return lambda program, *commands, **options: tell(spawn([program], **options), *commands)


def config(event, keys=""):
    return f"[subscription a]\nevent = {event}\n{keys}\n"


def fields(stream, count):
    return [event["fields"] for event in stream.events(count)]


def firsts(stream, count):
    return [each["arg0"] for each in fields(stream, count)]


def refusal(check, event, keys=""):
    done = check(config(event, keys))
    assert done.returncode != 0
    return done.stderr


@pytest.mark.parametrize("program", [PROBED, PROBED_FIXED], ids=["pie", "fixed"])
def test_arguments_and_results_are_those_of_the_call(start, scratch, run, program):
    app = install(program, scratch / "app")
    stream = start(config(f"uprobe:{app}:work", """
        fetch = (long)arg0 as a, (int)arg1 as b, str(arg2) as c, arg5, arg6, arg7
        fetch = (u8)ret as low, arg4 as ret
        filter = a != 41
        until = return""")).stream()
    process = run(app, "work 41", "work -7text")
    [event] = stream.events(1)
    assert (event["event"], event["pid"]) == (f"uprobe:{app}:work", process.pid)
    assert event["fields"] == {"a": -7, "b": -2, "c": "-7text", "arg5": 6, "arg6": 7, "arg7": 8,
                               "ret": 5}
    assert event["end"]["fields"] == {"ret": -9, "low": 247}
    assert "text" not in event["end"]  # A program's result is no errno.


def test_each_recursive_call_gets_its_own_result(start, app, run):
    stream = start(config(f"uprobe:{app}:work_down", "fetch = arg0\nuntil = return")).stream()
    run(app, "down 9")
    assert [(event["fields"]["arg0"], event["end"]["fields"]["ret"])
            for event in stream.events(10)] == [(depth, depth) for depth in range(10)]


@pytest.mark.host_only
@pytest.mark.parametrize("program, function", [
    (PROBED, "work"), (PROBED_FIXED, "work"), (LIBC, "getaddrinfo")], ids=["pie", "fixed", "libc"])
def test_the_place_is_the_one_that_perf_probe_finds(check, scratch, program, function):
    copy = install(program, scratch / "copy")
    theirs = harness.run(["unshare", "--mount",  # perf mounts tracefs wherever it runs.
                          "perf", "probe", "--exec", copy, "--definition", function],
                         env={**os.environ, "HOME": str(scratch)}).stdout
    ours = check(config(f"uprobe:{copy}:{function}"), "--log-level=debug").stderr
    assert re.findall(r":0x\w+", ours) == re.findall(r":0x\w+", theirs) != []


@pytest.mark.host_only
@pytest.mark.parametrize("function, command, expected", [
    ("twin@probed.c", "twins 5", [5]),
    ("twin@probed_twin.c", "twins 5", [6]),
    ("chosen", "chosen 5", [5]),
    ("shop::Cart::add", "cpp 5", [5, 7]),
    ("shop::Cart::add(int)", "cpp 5", [5]),
    ("_ZN4shop4Cart3addEPKc", "cpp 5", [7]),
    ("shop::weigh<int>", "cpp 5", [10])])
def test_a_function_is_found_by_each_kind_of_name(start, scratch, run, function, command, expected):
    app = install(PROBED_FIXED, scratch / "app")
    stream = start(config(f"uprobe:{app}:{function} uprobe:{app}:work", "fetch = arg0")).stream()
    run(app, command, "work 0")
    events = stream.events(len(expected) + 1)
    assert [event["fields"]["arg0"] for event in events] == [*expected, 0]
    assert events[0]["event"] == f"uprobe:{app}:{function}"


@pytest.mark.host_only
def test_a_glob_names_each_function_as_it_could_be_typed(start, app, run):
    daemon = start(config(f"uprobe:{app}:tw?n uprobe:{app}:shop::*"))
    stream = daemon.stream()
    run(app, "twins 1", "cpp 1")
    assert [event["event"].removeprefix(f"uprobe:{app}:") for event in stream.events(6)] == [
        "twin@probed.c", "twin@probed_twin.c", "shop::Cart::add", "shop::Cart::add",
        "shop::weigh<int>", "shop::label"]
    assert daemon.request("list", pattern=f"uretprobe:{app}:*work*")["events"] == [
        f"uretprobe:{app}:work", f"uretprobe:{app}:work_down"]
    assert daemon.request("list", pattern=f"uretprobe:{app}:nothing*")["events"] == []


def test_a_stripped_library_gives_its_current_version_and_its_ifuncs(start, scratch, app, run):
    libc = install(LIBC, scratch / "lib/libc.so.6")
    old = {"x86_64": "GLIBC_2.2.5", "aarch64": "GLIBC_2.17"}[platform.machine()]
    stream = start(f"""
        [subscription current]
        event = uprobe:{libc}:glob uprobe:{libc}:glob@{old}
        fetch = str(arg0) as pattern
        [subscription ifunc]
        event = uprobe:{libc}:memset
        fetch = (int)arg1 as byte, arg2 as size
        filter = size == 77 && byte != 0""").stream()
    run(app, "memset 9", "glob /no/such", "memset 10", env={"LD_LIBRARY_PATH": str(libc.parent)})
    assert [(event["event"].split(":")[-1], event["fields"]) for event in stream.events(3)] == [
        ("memset", {"byte": 9, "size": 77}), ("glob", {"pattern": "/no/such"}),
        ("memset", {"byte": 10, "size": 77})]


@pytest.mark.parametrize("program", [PROBED, PROBED_FIXED], ids=["pie", "fixed"])
def test_markers_have_their_semaphores_types_and_sites(start, scratch, run, program):
    app = install(program, scratch / "app")
    early = run(app, "work 0")
    daemon = start(config(f"usdt:{app}:shop:sale", "fetch = str(arg2) as word") + f"""
        [subscription rest]
        event = usdt:{app}:step usdt:{app}:shop:odd usdt:{app}:*:total
        optional = yes""")
    stream = daemon.stream()
    totals = [{"arg0": 1234}] if platform.machine() == "x86_64" else []
    for process in (early, run(app)):
        tell(process, "markers 12ab")
        sale, *rest = fields(stream, 5 + len(totals))
        assert sale.pop("arg2")
        assert sale == {"arg0": -12, "arg1": 200, "arg3": -12, "arg4": -5, "word": "12ab"}
        assert rest == [{"arg0": 12}, {"arg0": -1}, {"arg1": 12}, {"arg1": 12}, *totals]
    assert "shop:odd has no field arg2" in daemon.log
    described = daemon.request("describe", event=f"usdt:{app}:sale")
    assert [field["c_type"] for field in described["fields"]] == ["s32", "u8", "u64", "s16", "s32"]


@pytest.mark.host_only
def test_the_markers_of_python(start, scratch):
    python = install(sys.executable, scratch / "python")
    stream = start(config(f"usdt:{python}:python:gc__start", "filter = arg0 > 0")).stream()
    harness.run([python, "-S", "-c", "import gc; gc.collect(1); gc.collect(2)"])
    assert firsts(stream, 2) == [1, 2]


def test_a_probe_follows_an_upgrade_and_keeps_the_old_processes(start, app, run):
    daemon = start(config(f"uprobe:{app}:work", "fetch = arg0\nuntil = return"))
    stream = daemon.stream()
    old = run(app, "work 1")
    assert firsts(stream, 1) == [1]
    install(PROBED_FIXED, app)
    stream.next("gap", reason="reattached")
    daemon.reload()
    run(app, "work 2")
    tell(old, "work 3", "work 4")
    assert firsts(stream, 3) == [2, 3, 4]


@pytest.mark.host_only
def test_no_call_is_seen_twice_across_an_upgrade(start, app, run):
    """Calls at the very moment can be missed, which is what the gap says."""
    stream = start(config(f"uprobe:{app}:work", "fetch = arg0")).stream()
    old, calls, records = run(app), itertools.count(), []
    install(PROBED_FIXED, app)
    deadline = time.monotonic() + harness.TIMEOUT
    while not any(record["type"] == "gap" for record in records):
        assert time.monotonic() < deadline
        tell(old, f"work {next(calls)}")
        with contextlib.suppress(TimeoutError):
            while True:
                records.append(stream.record(timeout=0))
    tell(old, f"work {(last := next(calls))}")
    records += stream.until(lambda record: record.get("fields") == {"arg0": last})
    numbers = [record["fields"]["arg0"] for record in records if record["type"] == "event"]
    assert numbers == sorted(set(numbers))


def test_a_file_that_is_written_in_place_loses_its_old_breakpoints(start, app, run):
    stream = start(config(f"uprobe:{app}:work", "fetch = arg0")).stream()
    run(app, "work 1").communicate()
    shutil.copyfile(PROBED_FIXED, app)
    stream.next("gap", reason="reattached")
    run(app, "down 3", "twins 1", "work 2")
    assert firsts(stream, 1) == [2]


@pytest.mark.host_only
def test_an_optional_probe_waits_for_its_file(start, scratch, run):
    daemon = start(config(f"uprobe:{scratch}/later/app:work", "fetch = arg0\noptional = yes"))
    stream = daemon.stream()
    assert daemon.status("a")["state"] == "waiting"
    app = install(PROBED, scratch / "later/app")
    stream.next("gap", reason="reattached")
    run(app, "work 5")
    assert firsts(stream, 1) == [5]


@pytest.mark.host_only
def test_a_file_that_comes_after_its_service_has_restarted_is_probed(start, app, run, cgroup):
    """A service's first process joins the cgroup before it has set up its mounts."""
    def join(process):
        (cgroup.directory / "cgroup.procs").write_text(str(process.pid))
        return process

    daemon = start(config(f"uprobe:{app}:work", f"fetch = arg0\ncgroup = {cgroup.path}"))
    stream = daemon.stream()
    with daemon.frozen():
        cgroup.remove()
        cgroup.directory.mkdir()
        join(run(app))
        app.unlink()
    daemon.wait_log(re.escape(str(app)))
    install(PROBED, app)
    harness.wait_for(lambda: daemon.status("a")["state"] == "active", "the probe")
    stream.next("gap", reason="reattached")
    tell(join(run(app)), "work 5")
    assert firsts(stream, 1) == [5]


def test_a_path_is_that_of_the_root_of_the_scope(start, check, scratch, app, run):
    root = scratch / "root"
    inner = install(PROBED_FIXED, root / "opt/app")
    (root / "usr/lib").mkdir(parents=True)
    (root / "usr/lib/libshop.so.1").symlink_to("/../../opt/app")
    (root / "out").symlink_to(app)
    process = run(inner, f"chroot {root}")
    scope = f"pid = {process.pid}\nfetch = arg0"
    stream = start(config("uprobe:libshop:work", scope)).stream()
    tell(process, "work 5")
    assert firsts(stream, 1) == [5]
    for path in ("/out", "/../app", f"/proc/self/root{app}"):
        assert "No such file" in refusal(check, f"uprobe:{path}:work", scope)
    (root / "usr/lib/libshop.so.2").symlink_to("/opt/app")
    assert "both libshop.so.1 and libshop.so.2" in refusal(check, "uprobe:libshop:work", scope)


@pytest.mark.host_only
def test_a_go_program_gets_no_probe_on_a_return(check, app):
    app.write_bytes(app.read_bytes().replace(b".no.buildinfo", b".go.buildinfo"))
    assert check(config(f"uprobe:{app}:work")).returncode == 0
    assert "is a Go program" in refusal(check, f"uretprobe:{app}:wor*")
    assert "is a Go program" in refusal(check, f"uprobe:{app}:work", "until = return")


@pytest.mark.host_only
def test_a_probe_on_the_return_of_a_cpp_function_comes_with_a_warning(check, app):
    assert "exception" not in check(config(f"uprobe:{app}:shop::label")).stderr
    assert "exception" in check(config(f"uretprobe:{app}:shop::label")).stderr


@pytest.mark.host_only
def test_errors_name_their_cause(start, scratch, app):
    libc = install(LIBC, scratch / "libc.so.6")
    (scratch / "script").write_text("#!/bin/sh\n")
    (scratch / "text").write_text("words\n")
    (scratch / "half").write_bytes(app.read_bytes()[:9000])
    os.mkfifo(scratch / "fifo")
    daemon = start()
    for event, cause in {
        f"uprobe:{app}:wrok": "no function 'wrok'; did you mean 'work'?",
        f"uprobe:{app}:shop::Cart::ad": "did you mean 'shop::Cart::add'?",
        f"uprobe:{app}:twin": "choose from twin@probed.c, twin@probed_twin.c",
        f"uprobe:{app}:probed_total": "is a variable",
        f"uprobe:{app}:0x1001": "no function starts at 0x1001",
        f"uretprobe:{app}:_start": "depends on its return address",
        f"usdt:{app}:shop:sael": "did you mean 'shop:sale'?",
        f"uprobe:{app}": "needs a file and a function",
        f"uprobe:{libc}:getadrinfo": "stripped; did you mean 'getaddrinfo'?",
        f"uprobe:{libc}:*": "more than the limit of 256",
        f"uprobe:{scratch}/script:main": "it is a script",
        f"uprobe:{scratch}/text:main": "not an ELF file",
        f"uprobe:{scratch}/half:main": "cut short",
        f"uprobe:{scratch}/fifo:main": "a special file",
        f"uprobe:{scratch}/none:main": "No such file",
        f"uprobe:{scratch}/*:main": "must name one file",
        f"uprobe:/proc/{os.getpid()}/root{app}:work": "leads through a link in /proc",
        "uprobe:bin/app:main": "relative path",
        "uprobe:libnowhere:main": "give its absolute path",
    }.items():
        with pytest.raises(harness.RequestError, match=re.escape(cause)):
            daemon.reload(config(event))


def test_the_helper_has_no_privileges(root, app):
    """The helper of a listing that is larger than its pipe stays for as long as nobody reads."""
    with LIBC.open("rb") as library, app.open("rb") as unrelated, harness.Process(
            [harness.BUILD / "tracepointd-elf", "1", "functions", "*"], stdin=library,
            pipesize=4096, pass_fds=[unrelated.fileno()]) as helper:
        assert helper.stdout.read(1)
        status = Path(f"/proc/{helper.pid}/status").read_text()
        assert sorted(os.listdir(f"/proc/{helper.pid}/fd")) == ["0", "1"]
    for line in ("CapPrm:\t0+", "CapEff:\t0+", "NoNewPrivs:\t1", "Seccomp:\t2", r"Uid:\t65534\t.*"):
        assert re.search(f"^{line}$", status, re.M)


@pytest.mark.host_only
def test_the_daemon_outlives_a_helper_that_dies_or_floods(start, scratch, app):
    """A daemon takes the helper that lies beside it."""
    build = harness.Build(harness.BUILD)
    build.tracepointd = install(harness.TRACEPOINTD, scratch / "bin/tracepointd")
    helper = scratch / "bin/tracepointd-elf"
    daemon = start(build=build)
    for script, cause in {"kill -KILL $$": "died of signal 9",
                          "exec /usr/bin/yes": "past the limit of 4 MiB",
                          "echo native; echo 'work 10 0 8@%di:string'": "malformed"}.items():
        helper.write_text(f"#!/bin/sh\n{script}\n")
        helper.chmod(0o755)
        with pytest.raises(harness.RequestError, match=cause):
            daemon.request("describe", event=f"uprobe:{app}:work")


def test_fetched_field_matches_a_start_with_its_end(start, app, run):
    stream = start(config(f"uprobe:{app}:work_down", f"""
        fetch = (long)arg0 as depth
        until = uretprobe:{app}:work_down
        match = depth:ret""")).stream()
    run(app, "down 3")
    assert [(pair["fields"]["depth"], pair["end"]["fields"]["ret"])
            for pair in stream.events(4)] == [(0, 0), (1, 1), (2, 2), (3, 3)]


@pytest.mark.parametrize("keys", ["", "and = arg0 > 0"])
def test_an_unchanged_probe_whose_function_has_gone_fails_no_reload(start, tmp_path, lseeks, keys):
    program = install(harness.WORKLOAD, tmp_path / "program")
    probe = config(f"uprobe:{program}:step_call", f"fetch = arg0\n{keys}")
    daemon = start(probe)
    install(PROBED, program)
    daemon.reload(f"{probe}[subscription b]\n{lseeks}")
    assert daemon.status("b")["state"] == "active"
