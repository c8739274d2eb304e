"""tracepointd-history.service, with the default config, as the package sets it up."""

import shutil
from pathlib import Path

import harness
import pytest
from machine import show, systemctl

UNITS = ("tracepointd-history.service", "tracepointd.service", "tracepointd.socket")
DIRECTORY = Path("/var/lib/tracepointd-history")


@pytest.fixture
def start_units(installation, service, cleanup):
    """start_units(more_config, recipe) returns the daemon, once its history is being stored."""
    def start(more_config="", recipe=None):
        if recipe:
            link = installation.config_path.parent / "conf.d" / f"{recipe}.conf"
            link.symlink_to(installation.recipes / link.name)
            cleanup.callback(link.unlink)
        unit = service((harness.SOURCE / "conf/tracepointd.conf").read_text() + more_config)
        cleanup.callback(shutil.rmtree, DIRECTORY)
        cleanup.callback(systemctl, "disable", "--now", UNITS[0])
        systemctl("enable", "--now", UNITS[0])
        await_records(unit, lambda record: record["type"] == "hello")
        return unit
    return start


def await_records(unit, test):
    return harness.wait_for(lambda: list(filter(
        test, harness.parse_lines(unit.ctl("history", status=None).stdout))))


def as_member(unit, *args, group="tracepointd", **options):
    return unit.ctl(*args, user=harness.NOBODY, group=harness.NOBODY, extra_groups=[group],
                    **options)


def test_the_group_learns_who_killed_what_and_nothing_hidden(start_units, workload, lseeks):
    unit = start_units(f"[subscription secret]\n{lseeks}\nreaders = adm\n")
    workload.run()
    victim = workload.spawn(wait=True)
    harness.run(["systemd-run", "--quiet", "--wait", "--collect", "--unit=killer", "/bin/kill",
                 "-KILL", victim.pid])
    await_records(unit, lambda record: record.get("fields", {}).get("pid") == victim.pid)
    assert unit.status("secret")["published"] == 1

    # A daemon that is stopped stays so. Its history can be read, and tail finds it by itself.
    systemctl("stop", "tracepointd.service")
    done = as_member(unit, "history", "fatal", "--since", "yesterday 03:00", "--keep",
                     f"pid == {victim.pid}")
    (kill,) = [record for record in harness.parse_lines(done.stdout) if record["type"] == "event"]
    assert (kill["process"]["exe"], kill["cgroup"]["unit"]) == ("/usr/bin/kill", "killer.service")
    assert kill["subject"]["process"]["exe"] == str(harness.WORKLOAD)
    assert "it begins later" in done.stderr and "nothing has been stored since" in done.stderr
    assert "join the group" in as_member(unit, "history", group="adm", status=1).stderr
    assert not any(b"secret" in path.read_bytes() for path in DIRECTORY.iterdir())
    assert [show(name, "ActiveState") for name in UNITS] == ["inactive", "inactive", "active"]
    systemctl("start", "tracepointd.service")
    await_records(unit, lambda record: record.get("reason") == "restart")
    done = as_member(unit, "tail", "--since=1h", "--count=1", f"--keep=pid == {victim.pid}")
    assert harness.parse_lines(done.stdout)[-1] == kill


def test_one_command_shows_an_oom_kill_and_what_ran_before_it(start_units):
    unit = start_units(recipe="before-oom")
    harness.run(["sh", "-c", "/bin/true earlier; sleep 0.2"])
    harness.run(["systemd-run", "--quiet", "--wait", "--collect", "--unit=glutton",
                 "--property=MemoryMax=8M", "tail", "/dev/zero"], status=1)
    await_records(unit, lambda record: record.get("sub") == "oom" and record["type"] == "event")
    systemctl("restart", *UNITS)
    await_records(unit, lambda record: record.get("reason") == "restart")

    text = as_member(unit, "history", "--since=10m").stdout
    records = harness.parse_lines(text)
    (kill,) = [each for each in records if (each["type"], each.get("sub")) == ("event", "oom")]
    victim = kill["subject"]
    assert (victim["comm"], victim["cgroup"]["unit"]) == ("tail", "glutton.service")
    (capture,) = [each for each in records if each["type"] == "capture"]
    ran = [each["process"]["cmdline"] for each in records
           if each.get("event") == "sched:sched_process_exec"
           and capture["from"] <= each["time"] < kill["time"]]
    assert ["/bin/true", "earlier"] in ran and ["/usr/bin/tail", "/dev/zero"] in ran
    unit.ctl("verify", "-", input=text)
    before = as_member(unit, "history", "--text", "--until", kill["time"]).stdout
    assert "/bin/true earlier" in before and "glutton.service" in before
