"""The commands of the README and the how-tos, typed as written by a user who has sudo.

Each step causes what its command asks about, and the output must have the shape that the page
shows. To renew a page, run this with -s: it prints each command and its output.
"""

import collections
import contextlib
import fcntl
import os
import pty
import pwd
import re
import select
import shutil
import struct
import termios
from pathlib import Path

import harness
import machine
import pages
import pytest
from machine import show, systemctl

COMMANDS = pages.commands("README.md", "docs/howto.md")
NOT_RUN = {
    "sudo scripts/demo": "the stage plain runs it",
    "sudo scripts/test": "it is what runs this test",
    "sudo apt build-dep . && dpkg-buildpackage --build=binary --no-sign":
        "the guest has no network, and the stage package builds the packages",
    "sudo apt install ../tracepointd_*.deb": "the stage guest-package installs them",
}

USER = "ann"
SESSION = "session-1.scope"
COLUMNS = 100
FILES = {
    "/home/ann/backup.sh": "#!/bin/sh\ntar -czf /srv/app/etc.tgz -C /etc apt\n"
                           "cp /srv/app/etc.tgz /mnt/backup/\n",
    "/srv/app/update-hosts": "#!/bin/sh\n: >> /etc/hosts\n",
    "/srv/app/mailer": "#!/bin/sh\nexit 3\n",
    "/srv/app/worker": "#!/bin/sh\nexec 3< /srv/app/lock\nwhile :; do flock -w 1 3; done\n",
    "/srv/app/lock": "",
    "/srv/app/index.html": "hello\n",
    "/etc/sudoers.d/ann": "ann ALL=NOPASSWD: ALL\n",
}
SERVICES = ("web", "queue", "report", "worker", "holder", "tracepointd-forward@on-death")

# `names` is a pattern for one command on the pages, and `prints` one that its output must hold.
# `cause` is typed in a second terminal once a trace has begun, and Ctrl-C follows `prints`.
# A command that is `repeated` is tried until it has the pattern, such as once a record is stored.
Step = collections.namedtuple("Step", "names prints cause repeated", defaults=("", None, False))


class Aside(str):
    """A command that sets the scene, and is on no page."""


def start(unit, command):
    return Aside(f"sudo systemd-run --quiet --collect --unit={unit} {command}")


def run(unit, command):
    return Aside(f"! {start(unit, '--wait ' + command)}")


STORIES = {
    "who changed this file": [
        Step("watch:/etc/hosts", r"write /etc/hosts",
             "sudo sed -i s/guest/guest/ /etc/hosts && "
             + start("update-hosts", "--wait /srv/app/update-hosts")),
    ],
    "why did my service die": [
        start("queue", "--service-type=exec sleep infinity"),
        Step("--recipe service-deaths", r"queue\.service",
             run("cache", "--property=MemoryMax=8M tail /dev/zero") + " && "
             + run("mailer", "/srv/app/mailer")
             + " && sudo kill -KILL $(systemctl show --value --property=MainPID queue)"),
        Step("history fatal --keep", r"subject=sleep", repeated=True),
        Step("history fatal --since", r"(?s)subject=tail.*subject=sleep"),
    ],
    "what did this script run": [
        Step("--tree -- ./backup.sh", r"exit 1 +└─ cp"),
    ],
    "who connects where": [
        start("web", "busybox httpd -f -p 127.0.0.1:8080 -h /srv/app"),
        Aside("until ss -Hltn | grep -q :8080; do sleep 0.1; done"),
        Step("--recipe tcp-sessions", r"(?s)(?=.*inbound)(?=.*refused)",
             "busybox wget -q -O - http://127.0.0.1:8080/ && ! socat - TCP:127.0.0.1:5432"),
    ],
    "why is it slow": [
        start("report", "--service-type=exec sha256sum /dev/zero"),
        Step("--recipe cpu-profile"),
        Aside("sudo systemctl stop report"),
        Step("export --format flamegraph"),
        Aside("grep -q '<title>__libc_start_main' profile.svg"),
        start("holder", "flock /srv/app/lock sleep infinity"),
        start("worker", "--service-type=exec /srv/app/worker"),
        Step("--recipe off-cpu", r"(?s)(?=.*wait4 < \[)(?=.*flock < [^\n]*main)", repeated=True),
        Aside("sudo systemctl stop worker holder"),
        Step("--recipe slow-file-io", r"vfs_write",
             "sudo dd if=/dev/zero of=/srv/app/data bs=32M count=1"),
    ],
    "ask something else": [
        Step("list 'syscalls:", r"fchmodat"),
        Step("describe", r"mode"),
        Step("trace sys_enter_fchmodat", r"(?s)\A(?!.*mode=0644).*mode=0666",
             "sudo chmod 644 /srv/app/index.html && sudo chmod 666 /srv/app/index.html"),
    ],
    "the other questions of the README": [
        Step("--recipe failed-opens", r"path=/etc/shadow\s+->\s+ret=EACCES", "! cat /etc/shadow"),
        Step("--recipe dns-lookups", r"getent\[\d+\] getaddrinfo name=localhost",
             "getent ahosts localhost"),
        Step("kprobe:ext4_sync_file", r"p99", "sync /etc/hosts /etc/passwd"),
        Step("tracepointctl list$", r"sched:sched_switch"),
    ],
    "keep a question on": [
        Step("conf.d/ssh-out.conf"),
        Step("systemctl reload"),
        Step("tail ssh-out", r'"type":"event"', "! socat - TCP:127.0.0.1:22"),
    ],
    "what happened last night": [
        Step("recipes/processes.conf"),
        Step("systemctl reload"),
        run("backup", "/home/ann/backup.sh"),
        Step("--keep 'cgroup.unit", r"exit 1 +/bin/sh", repeated=True),
        Step("--sql", r"cp +1"),
    ],
    "alert me": [
        Step("recipes/service-deaths.conf"),
        Step("systemctl reload"),
        Step("install /dev/stdin"),
        Step("forward/on-death.conf"),
        Step("enable --now tracepointd-forward@on-death"),
        Aside("until sudo test -s /var/lib/tracepointd-forward/on-death/cursor;"
              " do sleep 0.1; done"),
        run("mailer", "/srv/app/mailer"),
        Step("journalctl --identifier alert", r"died", repeated=True),
    ],
}


def command_of(step):
    (text,) = {command.text for command in COMMANDS if re.search(step.names, command.text)}
    return text


class Terminal:
    """A command line in the user's login session, on a terminal of its own."""

    def __init__(self, text):
        self.received = b""
        self.status = None
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            try:
                self.log_in(text)
            finally:
                os._exit(127)

    @staticmethod
    def log_in(text):
        user = pwd.getpwnam(USER)
        fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 1000, COLUMNS, 0, 0))
        Path(f"/sys/fs/cgroup/system.slice/{SESSION}/cgroup.procs").write_text("0")
        Path("/proc/self/loginuid").write_text(str(user.pw_uid))
        os.setgroups([])
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
        os.chdir(user.pw_dir)
        # The last line keeps bash as the parent, as at a prompt.
        os.execve("/bin/bash", ["bash", "-c", f"{text}\nexit"],
                  {"PATH": "/usr/local/bin:/usr/bin", "LANG": "C.UTF-8", "TERM": "dumb"})

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        os.close(self.fd)  # hangs up on whatever still runs
        if self.status is None:
            os.waitpid(self.pid, 0)

    @property
    def output(self):
        return re.sub(r"\r|\^C", "", self.received.decode(errors="replace"))

    def read(self, until=None):
        """Reads until the output holds a pattern, or else to its end."""
        while not (until and re.search(until, self.output)):
            assert select.select([self.fd], [], [], harness.TIMEOUT)[0], self.output
            try:
                self.received += os.read(self.fd, 1 << 16)
            except OSError:  # The other end has closed.
                assert not until, self.output
                self.status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
                return


def type_in(text, cause=None, prints=None):
    with Terminal(text) as terminal:
        if cause:
            terminal.read(until=r'-- tracepointd|"type":"hello"')
            set_scene(cause)
            terminal.read(until=prints)
            os.write(terminal.fd, b"\x03")
        terminal.read()
        return terminal


def set_scene(text):
    terminal = type_in(text)
    assert terminal.status == 0, f"{text}\n{terminal.output}"


def take(step):
    text = command_of(step)

    def attempt():
        terminal = type_in(text, step.cause, step.prints)
        return (not step.repeated or re.search(step.prints, terminal.output)) and terminal

    terminal = harness.wait_for(attempt, f"{step.prints} from {text}")
    print(f"\n$ {text}\n{terminal.output[:6000]}")
    # A trace of a command has that command's status, and the script on the pages fails.
    assert terminal.status == (1 if text.endswith("-- ./backup.sh") else 0)
    assert re.search(step.prints, terminal.output)
    for command in COMMANDS:
        if command.text == text:
            assert pages.missing(command.shown, terminal.output) == []


@pytest.fixture(scope="module")
def host(installation):
    """A user with a login session, her files, and the paths that the package has."""
    with contextlib.ExitStack() as stack:
        harness.run(["useradd", "--create-home", USER])
        stack.callback(harness.run, ["userdel", "--force", "--remove", USER])
        Path("/srv/app").mkdir()
        stack.callback(shutil.rmtree, "/srv/app")
        for name, text in FILES.items():
            Path(name).write_text(text)
            Path(name).chmod(0o755 if text.startswith("#!") else 0o644)
            stack.callback(os.unlink, name)
        for link, target in (("/etc/tracepointd", installation.config_path.parent),
                             ("/usr/share/tracepointd", installation.recipes.parent)):
            if link != str(target):
                os.symlink(target, link)
                stack.callback(os.unlink, link)
        stack.enter_context(harness.Process(
            ["systemd-run", "--quiet", "--scope", f"--unit={SESSION}", "sleep", "infinity"]))
        harness.wait_for(lambda: show(SESSION, "ActiveState") == "active")
        yield


@pytest.fixture(scope="module")
def fresh_install(host, installation):
    """The default config and the history, as the package leaves them. The stories share it."""
    config = (harness.SOURCE / "conf/tracepointd.conf").read_text()
    etc = installation.config_path.parent
    before = set(etc.glob("*/*"))
    with machine.Service(installation, config) as unit:
        systemctl("start", "tracepointd", "tracepointd-history")
        harness.wait_for(lambda: '"hello"' in unit.ctl("history", status=None).stdout)
        yield
        systemctl("disable", "tracepointd-forward@on-death")
        systemctl("stop", "tracepointd-history", *SERVICES, status=None)
    for path in set(etc.glob("*/*")) - before:
        path.unlink()
    Path("/usr/local/bin/on-death").unlink(missing_ok=True)
    shutil.rmtree("/var/lib/tracepointd-history")


def test_every_command_is_run_or_has_a_reason_not_to_be():
    are_run = {command_of(step) for story in STORIES.values() for step in story
               if isinstance(step, Step)}
    assert {command.text for command in COMMANDS} - are_run == set(NOT_RUN)


@pytest.mark.parametrize("question", STORIES, ids=lambda name: name.replace(" ", "_"))
def test_the_pages_are_right_about(question, fresh_install):
    for step in STORIES[question]:
        if isinstance(step, Step):
            take(step)
        else:
            set_scene(step)
