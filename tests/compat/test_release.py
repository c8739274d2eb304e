"""The programs of release 0.1.0 with today's, both ways. Today's may add, and nothing else."""

import collections
import json
import os
import re
import sys

import harness
import pytest
import scenario
from harness import CURRENT

pytestmark = pytest.mark.host_only
Mix = collections.namedtuple("Mix", "writer reader")


@pytest.fixture(params=["old to new", "new to old"])
def mix(request, release):
    """The writer's daemon or files meet the reader's client."""
    return Mix(release, CURRENT) if request.param == "old to new" else Mix(CURRENT, release)


def ctl(build, daemon, *args, **options):
    return harness.run([build.tracepointctl, "--runtime-dir", daemon.runtime_dir, *args],
                       **options).stdout


def assert_kept(old, new):
    assert old and sorted(set(old) - set(new)) == []


def test_records_keep_their_members_and_types(release, scene):
    old, new = (harness.parse_lines(scene.record(build).decode()) for build in (release, CURRENT))
    assert {record["type"] for record in old} == scenario.RECORD_TYPES
    assert new[0]["protocol"] == 1
    assert_kept(scenario.stream_members(old), scenario.stream_members(new))


def test_the_old_client_follows_and_verifies_a_capture(release, start, lseeks, workload):
    daemon = start(f"[subscription a]\n{lseeks}\ntrigger = b\nafter = 1h\nkeep = offset != 1\n"
                   f"[subscription b]\n{lseeks} and offset == 3")
    workload.run(5)
    saved = ctl(release, daemon, "tail", "--since", "1h", "--count", "5")
    records = harness.parse_lines(saved)
    assert "capture" in [record["type"] for record in records]
    assert harness.numbers(each for each in records if each.get("sub") == "a") == [0, 2, 3, 4]
    assert json.loads(ctl(release, daemon, "verify", "-", input=saved))["ok"]


def test_replies_and_metrics_keep_their_members_and_labels(release, scene):
    def promises(build):
        scene.config = scene.config.replace("interval = 1h", "interval = 50ms")
        daemon = scene.start(build)
        scene.play()
        harness.wait_for(lambda: all(sub["count"] for sub in
                                     daemon.request("totals")["subscriptions"].values()))
        found = set()
        for method, params in {
                "status": {}, "totals": {}, "reload": {}, "list": {"pattern": "signal:*"},
                "describe": {"event": "signal_generate", "filter": "sig == SIGKILL"}}.items():
            found |= scenario.members(daemon.request(method, **params), method)
        for line in daemon.ctl("metrics").stdout.splitlines():
            if line.startswith("# TYPE "):
                found.add(line.split()[2])
            elif not line.startswith("#"):
                name = re.match(r"\w+", line)[0]
                found |= {name, *(f"{name} {label}" for label in re.findall(r'(\w+)="', line))}
        return found

    assert_kept(promises(release), promises(CURRENT))


def test_commands_and_options_are_all_still_in_the_help(release):
    def options(*argv):
        return re.findall(r"--[a-z][-a-z]+", harness.run([*argv, "--help"]).stdout)

    assert_kept(options(release.tracepointd), options(CURRENT.tracepointd))
    commands = re.findall(r"^  ([a-z]+)  ", harness.run([release.tracepointctl, "-h"]).stdout, re.M)
    assert "forward" in commands
    assert_kept(*([f"{command} {option}" for command in ["", *commands]
                   for option in ["", *options(build.tracepointctl, *command.split())]]
                  for build in (release, CURRENT)))


def test_a_client_follows_and_controls_the_other_daemon(mix, scene):
    def run(*args):
        return ctl(mix.reader, daemon, *args)

    daemon = scene.start(mix.writer)
    scene.play()
    records = harness.parse_lines(run("tail", "a", "--since=1h", f"--count={scenario.CALLS + 1}"))
    assert harness.numbers(records) == list(range(scenario.CALLS + 1))
    assert "***" in run("tail", "context", "--since=1h", "--count=1", "--text")
    for command in (["status"], ["top", "--count=1"], ["metrics"]):
        text = run("--text", *command)
        assert all(name in text for name in scenario.SUBSCRIPTIONS), text
    assert "signal_generate" in run("list", "signal", "--text")
    assert "sig == 9" in run("describe", "signal_generate", "--filter", "sig == SIGKILL", "--text")

    stream = daemon.stream()
    run("pause", "a")
    assert daemon.status("a")["state"] == "paused"
    run("resume", "a")
    assert daemon.status("a")["state"] == "active"
    run("mark", "hello", "there")
    stream.next("mark", text="hello there")
    run("reload")
    stream.next("reload", ok=True)


def test_a_client_traces_a_command_through_the_other_daemon(mix, start, workload, magic, lseeks,
                                                            scratch):
    daemon = start(build=mix.writer)
    (scratch / "recipe.conf").write_text(f"[subscription mine]\n{lseeks}")
    for what in (["sys_enter_lseek", "--filter", f"whence == {magic}", "--context=process"],
                 ["--recipe", scratch / "recipe.conf", "--buffer=64K"]):
        output = ctl(mix.reader, daemon, "trace", *what, "--", *workload.argv(count=3))
        assert harness.numbers(harness.parse_lines(output)) == [0, 1, 2]


def test_a_cursor_file_passes_from_one_client_to_the_other(mix, scene, scratch):
    daemon = scene.start(CURRENT)
    scene.play()
    args = ["tail", "a", "--since=1h", "--count=2", "--cursor-file", scratch / "cursor"]
    assert [harness.numbers(harness.parse_lines(ctl(build, daemon, *args)))
            for build in mix] == [[0, 1], [2, 3]]


def test_a_client_follows_through_an_upgrade_or_a_downgrade(mix, start, lseeks, workload):
    daemon = start(f"[subscription a]\n{lseeks}", build=mix.writer)
    tail = daemon.spawn_ctl("tail").output
    tail.next("hello")
    daemon.stop()
    daemon.argv[0] = mix.reader.tracepointd
    daemon.start()
    workload.run(2)
    tail.next("gap", reason="restart")
    assert harness.numbers(tail.events(2)) == [0, 1]


def test_a_saved_stream_opens_in_the_other_client(mix, scene, scratch):
    def run(build, *args):
        return harness.run([build.tracepointctl, *args, scratch / "saved"]).stdout

    (scratch / "saved").write_bytes(scene.record(mix.writer))
    theirs, ours = (harness.parse(run(build, "verify")) for build in mix)
    assert ours["ok"]
    assert [(one["sub"], one["delivered"], one["lost"]) for one in ours["ledgers"]] == [
        (one["sub"], one["delivered"], one["lost"]) for one in theirs["ledgers"]]
    assert run(mix.reader, "show") == (scratch / "saved").read_text()
    assert "EBADF" in run(mix.reader, "show", "--text")
    assert "do_exit_[k]" in run(mix.reader, "export", "--format=folded")
    trace = json.loads(run(mix.reader, "export", "--format=chrome"))["traceEvents"]
    assert {entry["ph"] for entry in trace} >= {"i", "b", "e", "C"}


def test_forwarders_and_readers_of_both_builds_share_a_fleet(mix, fleet, workload, scratch):
    daemon = fleet.host("web1")
    for turn, build in enumerate(mix):
        workload.run(turn, start=2)  # made while no forwarder runs
        forwarder = scenario.forward(daemon, fleet, build)
        workload.run(2, start=3 * turn)
        fleet.await_delivery(daemon, 2 + 3 * turn)
        forwarder.stop()
    args = [*fleet.tail_argv("--cursor-file", scratch / "read")[1:], "--count"]
    assert [harness.numbers(harness.parse_lines(ctl(build, daemon, *args, count)))
            for build, count in ((mix.reader, 1), (mix.writer, 3), (mix.reader, 1))] == [
        [0], [1, 2, 3], [4]]


def assert_follows(argv, daemon, workload, spawn, **env):
    example = spawn([*argv, 2], env={**os.environ, **env,
                                     "TRACEPOINTD_RUNTIME_DIR": str(daemon.runtime_dir)})
    assert example.output.line().startswith(b"connected to ")
    pid = workload.run(2, comm="mine")
    assert [example.output.line().decode() for _ in range(2)] == [
        f'a #{seq}: pid {pid} "mine"' for seq in range(2)]
    example.finish()


@pytest.mark.parametrize("example, header, library, daemon", [
    ("old", "old", "old", "new"), ("old", "old", "new", "new"), ("old", "new", "new", "new"),
    ("new", "new", "new", "old")])
def test_the_c_example(release, start, lseeks, workload, spawn, scratch, example, header, library,
                       daemon):
    builds = {"old": release, "new": CURRENT}
    harness.run(["cc", "-Wall", "-Werror", builds[example].source / "examples/follow.c",
                 f"-I{builds[header].source}/client/lib", f"-L{builds[header].directory}/.libs",
                 "-ltracepointd", "-o", scratch / "follow"])
    assert_follows([scratch / "follow"], start(f"[subscription a]\n{lseeks}", build=builds[daemon]),
                   workload, spawn, LD_LIBRARY_PATH=f"{builds[library].directory}/.libs")


def test_the_python_example(mix, start, lseeks, workload, spawn):
    assert_follows([sys.executable, "-IS", mix.reader.source / "examples/follow.py"],
                   start(f"[subscription a]\n{lseeks}", build=mix.writer), workload, spawn)


def test_the_library_keeps_its_symbols_constants_and_layouts(release, scratch):
    def symbols(build):
        listing = harness.run(["nm", "-D", "--defined-only",
                               build.directory / ".libs/libtracepointd.so.0"]).stdout
        return re.findall(r" [TDBR] (\S+)", listing)

    def values(build):
        harness.run(["cc", f"-I{build.source}/client/lib", "values.c"], cwd=scratch)
        return harness.run([scratch / "a.out"]).stdout.splitlines()

    assert_kept(symbols(release), symbols(CURRENT))
    header = harness.run(["cc", "-E", "-P", release.source / "client/lib/tracepointd.h"]).stdout
    expressions = sorted(set(re.findall(r"\bTPD_\w+", header))) + [
        f"offsetof(struct {name}, {member})"
        for name, body in re.findall(r"struct (tpd_\w+) \{(.*?)\}", header, re.S)
        for member in re.findall(r"(\w+)[,;]", body)]
    (scratch / "values.c").write_text(
        "#include <stddef.h>\n#include <stdio.h>\n#include <tracepointd.h>\nint main(void) {\n"
        + "".join(f'printf("{one} %ld\\n", (long){one});\n' for one in expressions) + "}\n")
    assert "offsetof(struct tpd_record, seq)" in expressions
    assert_kept(values(release), values(CURRENT))


def test_the_release_s_configs_and_recipes_pass_check(release, check, scratch):
    conf = release.source / "conf"
    done = check((conf / "example.conf").read_text())
    assert done.returncode == 0, done.stderr
    (scratch / "conf.d").symlink_to(conf / "recipes")
    done = check((conf / "tracepointd.conf").read_text())
    assert done.returncode == 0, done.stderr


def test_the_keys_that_nothing_else_here_uses_pass_check(release, check, lseeks, scratch):
    done = check(f"""
        [daemon]
        socket_group = 0
        admin_group = root
        [subscription unit]
        {lseeks}
        unit = no-such-unit.service
        enabled = no
        readers = root
        [subscription clock]
        event = cpu-clock
        frequency = 99
        pid = {os.getpid()}
        from_exec = yes
        """)
    assert done.returncode == 0, done.stderr
    harness.run([release.tracepointd, "--check", "--config", scratch / "check.conf"])


def test_recipes_keep_their_names_and_what_their_records_hold(release):
    def promises(build):
        conf = build.source / "conf"
        for path in [conf / "tracepointd.conf", *conf.glob("recipes/*.conf")]:
            text = re.sub(r"(?m)^\s*[#;].*|\\\n", "", path.read_text())
            for name, body in re.findall(r"\[subscription (\S+)\]([^\0]*?)(?=\n\[|\Z)", text):
                keys = dict(re.findall(r"(?m)^\s*(\w+)\s*=(.*)", body))
                place = f"{path.stem}, {name}:"
                yield f"{place} {'summaries' if 'interval' in keys else 'events'}"
                for key in ("fields", "context", "subject", "stack", "by", "sum", "histogram"):
                    yield from (f"{place} {key} {word}"
                                for word in re.findall(r"[\w.]+", keys.get(key, "")))

    assert_kept(list(promises(release)), promises(CURRENT))
