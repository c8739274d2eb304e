"""Uprobes under the shipped unit, whose sandbox hides files, and in roots of other units."""

import shutil
from pathlib import Path

import harness
import machine
import pytest

PROBED = harness.program("tests/system/probed")
PROBED_FIXED = harness.program("tests/system/probed-fixed")


def config(event, keys=""):
    return f"[subscription a]\nevent = {event}\nfetch = arg0\n{keys}\n"


@pytest.mark.parametrize("directory", ["/home", "/tmp"])
def test_a_program_that_the_sandbox_hides_is_probed_and_followed(service, cleanup, directory):
    home = Path(directory, "prober")
    home.mkdir(mode=0o700)
    cleanup.callback(shutil.rmtree, home)
    app = shutil.copy(PROBED, home / "app")
    harness.run(["chown", "--recursive", "nobody", home])
    daemon = service(config(f"uprobe:{app}:work usdt:{app}:shop:sale"))
    stream = daemon.stream()
    harness.run([app], input="work 1 markers 2")
    harness.run(["install", PROBED_FIXED, f"{app}.new"])
    Path(f"{app}.new").rename(app)
    assert [event["fields"]["arg0"] for event in stream.events(2)] == [1, -2]
    stream.next("gap", reason="reattached")
    harness.run([app], input="work 3")
    assert stream.next("event")["fields"] == {"arg0": 3}
    machine.systemctl("stop", *machine.UNITS)
    assert Path("/sys/kernel/tracing/uprobe_events").read_text() == ""


@pytest.mark.usefixtures("cgroup")
def test_a_unit_s_own_file_on_an_overlay_is_probed_also_once_copied_up(service, scratch, spawn,
                                                                       cleanup):
    for name in ("lower", "upper", "work", "merged"):
        (scratch / name).mkdir()
    shutil.copy(PROBED, scratch / "lower/app")
    harness.run(["mount", "-t", "overlay", "overlay", scratch / "merged", "-o",
                 f"lowerdir={scratch}/lower,upperdir={scratch}/upper,workdir={scratch}/work"])
    cleanup.callback(harness.run, ["umount", "--lazy", scratch / "merged"])
    daemon = service(config("uprobe:/opt/app:work", "unit = shop.service"))
    stream = daemon.stream()
    shell = spawn(["systemd-run", "--quiet", "--pipe", "--collect", "--unit=shop",
                   f"--property=BindPaths={scratch}/merged:/opt", "sh"], bufsize=0)
    for number, change in enumerate([":", "chmod 700 /opt/app"]):
        shell.stdin.write(f"{change}\n".encode())
        stream.next("gap", reason="reattached")
        shell.stdin.write(f"echo work {number} | /opt/app\n".encode())
        assert stream.next("event")["fields"] == {"arg0": number}
    shell.communicate()
