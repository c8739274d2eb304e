"""The guest's systemd, and the product as it is installed there."""

import contextlib
import os
import shutil
from pathlib import Path

import harness

UNITS = ("tracepointd.service", "tracepointd.socket")


def systemctl(*args, **options):
    return harness.run(["systemctl", *args], **options)


def show(unit, name):
    """One property of a unit."""
    return systemctl("show", "--value", "--property", name, unit).stdout.strip()


def journal(*matches):
    """The journal's entries that match, with all of their fields."""
    harness.run(["journalctl", "--sync"])
    output = harness.run(["journalctl", "--all", "--output=json", *matches]).stdout
    return harness.parse_lines(output)


@contextlib.contextmanager
def setting(path, value):
    """A file in /proc/sys or /sys holds value inside this block."""
    path = Path(path)
    saved = path.read_text()
    path.write_text(str(value))
    try:
        yield
    finally:
        path.write_text(saved)


def follow(daemon, *names):
    """A connection with only these subscriptions."""
    client = daemon.api()
    client.request("subscribe", subs=names)
    return client


def cpu_offline(cpu):
    return setting(f"/sys/devices/system/cpu/cpu{cpu}/online", 0)


class Installation:
    """Copies what `make install` made to its place, and does what an administrator would next."""

    def __init__(self):
        staged = Path(os.environ["TRACEPOINTD_INSTALLED"])

        def place(pattern):
            return "/" / next(staged.rglob(pattern)).relative_to(staged)

        self.tracepointctl = place("bin/tracepointctl")
        self.config_path = place("tracepointd/tracepointd.conf")
        self.recipes = place("share/tracepointd/recipes")
        harness.run(["cp", "--archive", f"{staged}/.", "/"])
        harness.run(["systemd-sysusers"])


class Service(harness.Endpoint):
    """tracepointd.service, as shipped. `drop_in` holds further lines for its [Service] section."""

    def __init__(self, installation, config, drop_in=None):
        super().__init__("/run/tracepointd", installation.tracepointctl)
        self.config_path = installation.config_path
        self.since = journal("--lines=1")[0]["__CURSOR"]
        self.configure(config)
        if drop_in:
            directory = Path("/run/systemd/system/tracepointd.service.d")
            harness.write_config(directory / "test.conf", f"[Service]\n{drop_in}\n")
            self.owned.callback(systemctl, "daemon-reload")
            self.owned.callback(shutil.rmtree, directory)
            systemctl("daemon-reload")

    def __exit__(self, *exception):
        try:
            print(self.log)  # pytest shows this if the test failed
            systemctl("stop", *UNITS)
            systemctl("reset-failed")
        finally:
            super().__exit__(*exception)

    @property
    def pid(self):
        return int(show("tracepointd", "MainPID"))

    @property
    def log(self):
        """What this test has made the daemon, and systemd about it, say."""
        return harness.run(["journalctl", "--unit=tracepointd", "--output=cat",
                            f"--cursor={self.since}"]).stdout

    def configure(self, config):
        harness.write_config(self.config_path, config)
