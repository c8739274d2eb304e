"""--check --offline, against the format files of a kernel that is not this one."""

import os
import re
import shutil

import harness
import pytest
from probes import RECIPES

# On this kernel, the id is that of another event or of none.
FORMAT = """name: tick
ID: 1
format:
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:int state;\toffset:8;\tsize:4;\tsigned:1;
\tfield:char label[16];\toffset:12;\tsize:16;\tsigned:0;

print fmt: "%d", REC->state
"""
TICKS = "[subscription a]\nevent = mock:tick\n"
OF_THE_HOST = ("filter = state == 3\nunit = far.service\ncpus = 500\nreaders = far\n"
               "subject = state\ncontext = process, cgroup\nstack = kernel\n"
               "[daemon]\nadmin_group = far\n")


@pytest.fixture
def offline(scratch):
    """offline(config, ...) checks it as a user with no privileges."""
    harness.write_config(scratch / "far/events/mock/tick/format", FORMAT)
    program = shutil.copy(harness.TRACEPOINTD, scratch)
    user = {} if os.geteuid() else {"user": harness.NOBODY, "group": harness.NOBODY}

    def check(config, args=("--offline", "--tracefs", "far"), status=0):
        harness.write_config(scratch / "conf", config)
        return harness.run([program, "--check", "--config", "conf", *args], status=status,
                           cwd=scratch, **user)
    return check


def unchecked(done):
    return re.findall(r"^conf:(\d+): (\w+): not checked", done.stderr, re.M)


def test_what_only_the_host_knows_is_listed_and_not_refused(offline):
    done = offline(TICKS + OF_THE_HOST)
    assert done.stdout == "conf: 1 subscription, no errors offline\n"
    assert sorted(unchecked(done)) == [("11", "admin_group"), ("4", "unit"), ("5", "cpus"),
                                       ("6", "readers")]
    assert "warning" not in done.stderr


def test_every_mistake_is_found_with_its_line(offline):
    keys = ["filter = stat == 3", "fields = lable", "by = lable\ninterval = 1s", "subject = label",
            "redact = (\ncontext = cmdline", "until = mock:tock\nmatch = state", "colour = red",
            "unit = web*", "cgroup = /a/../b", "cgroup = .."]
    config, wanted = "", []
    for number, key in enumerate(keys):
        wanted.append(str(config.count("\n") + 3))
        config += f"[subscription s{number}]\nevent = mock:tick\n{key}\n"
    done = offline(config, status=2)
    assert sorted(re.findall(r"^conf:(\d+):", done.stderr, re.M), key=int) == wanted
    assert "did you mean 'state'" in done.stderr and not done.stdout


@pytest.mark.parametrize("keys", ["event = kprobe:far_away", "event = uprobe:/far/away:main",
                                  "event = mock:tick\nfetch = str(label)"])
def test_an_event_that_needs_its_host_is_reported_as_unchecked(offline, keys):
    done = offline(f"{TICKS}[subscription b]\n{keys}\n")
    assert done.stdout == "conf: 2 subscriptions, no errors offline; 1 with unchecked events\n"
    assert unchecked(done) == [("4", "event")]
    for mistake in ("event = mock:tock", "frequency = 9", "filter = a == 1 &&", "keep = (a == 1",
                    "context = cmdline\nredact = ("):
        offline(f"[subscription b]\n{keys}\n{mistake}", status=2)


def test_an_optional_event_that_the_copy_lacks_is_reported_as_unchecked(offline):
    config = "[subscription a]\nevent = far:away\noptional = yes\ncgroup = /a../..b\n"
    done = offline(config)
    assert done.stdout.endswith("1 with unchecked events\n")
    assert ("3", "optional") in unchecked(done)
    for mistake in ("keep = (a == 1", "context = cmdline\nredact = ("):
        assert "conf:" in offline(config + mistake, status=2).stderr


@pytest.mark.parametrize("keys", ["event = far/event=1/\ninterval = 1s",
                                  "event = cycles\nfrequency = 99", "event = mem:far_away"])
def test_a_counter_is_not_held_against_this_host_s(offline, keys):
    assert unchecked(offline(f"[subscription a]\n{keys}")) == [("2", "event")]


def test_without_format_files_the_keys_are_checked_and_the_events_are_not(offline):
    keys = "filter = a & (X | Y) && r == -EPERM && CPU == CPUS{0-3} || b.ustring ~ '/*'"
    done = offline(TICKS + keys, ["--offline"])
    assert "1 with unchecked events" in done.stdout and "--tracefs" in done.stderr
    assert "conf:3: " in offline(TICKS + "buffer = big", ["--offline"], status=2).stderr
    assert "has no format files" in offline(TICKS, ["--offline", "--tracefs", "."], 1).stderr


def test_another_kernel_s_ids_are_never_opened_here(check, scratch):
    harness.write_config(scratch / "far/events/mock/tick/format", FORMAT)
    done = check(TICKS + "filter = state == 3", "--tracefs", scratch / "far")
    assert done.returncode == 0 and "this check is --offline" in done.stderr


def in_tracefs(script, *args):
    return harness.run(["unshare", "--mount", "sh", "-ec", "cd /sys/kernel/tracing;"
                        f"test -d events || mount -t tracefs nodev $PWD; cd $PWD; {script}", *args])


def test_every_recipe_passes_offline(root, scratch):
    harness.write_config(scratch / "conf", "\n".join(path.read_text() for path in RECIPES))
    done = in_tracefs('"$0" --check --offline --tracefs . --config "$1"', harness.TRACEPOINTD,
                      scratch / "conf")
    total, left = map(int, re.findall(r"\d+", done.stdout.rpartition(": ")[2]))
    assert 0 < left < total
    harness.run([harness.TRACEPOINTD, "--check", "--offline", "--config", scratch / "conf"])


@pytest.mark.host_only
def test_a_check_against_a_copy_opens_nothing(root, scratch):
    harness.write_config(scratch / "conf", "[subscription a]\nevent = sched_waking\npid = 1\n"
                         "context = process, cgroup\n"
                         "[subscription b]\nevent = uprobe:libc:nice\n"
                         "[subscription c]\nevent = sched_switch\nsample_every = 9")
    in_tracefs('cp --parents --no-preserve=mode events/sched/*/format printk_formats "$0"', scratch)
    harness.run(["strace", "-f", "-o", scratch / "calls", "-e", "trace=perf_event_open,%file",
                 harness.TRACEPOINTD, "--check", "--offline", "--config", scratch / "conf",
                 "--tracefs", scratch], env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
    calls = (scratch / "calls").read_text()
    assert "sched_waking/format" in calls
    assert not re.findall(r"perf_event_open.* = \d+|O_WRONLY|O_RDWR|/sys/kernel/tracing", calls)
