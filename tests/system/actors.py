"""Runs actor.c, in cgroups of a test's own. tests/conftest.py turns this into fixtures.

`context` makes the kernel copy the stack of each exec in a subscription's scope, so outside the
guest such a subscription always has one.
"""

import contextlib
import secrets
from pathlib import Path

import harness

ACTOR = harness.program("tests/system/actor")
CONTAINER = "0123456789abcdef" * 4
SMALL_ENVIRONMENT = {"SECRET": "in-the-environment"}


def cgroup_mount():
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().split("\n")]
    return next(Path(words[1]) for words in mounts if words[2:3] == ["cgroup2"])


class Cgroup:
    """It is removed when the test ends, with whatever still runs in it."""

    def __init__(self, cleanup, path=None):
        self.cleanup = cleanup
        self.path = path or f"/tracepointd-test-{secrets.token_hex(4)}"
        self.directory = cgroup_mount() / self.path[1:]
        self.directory.mkdir()
        cleanup.callback(self.remove)

    def child(self, path):
        name, _, rest = path.partition("/")
        child = Cgroup(self.cleanup, f"{self.path}/{name}")
        return child.child(rest) if rest else child

    def remove(self):
        def is_gone():
            with contextlib.suppress(OSError):
                (self.directory / "cgroup.kill").write_text("1")
            with contextlib.suppress(OSError):
                self.directory.rmdir()
            return not self.directory.exists()
        harness.wait_for(is_gone, f"{self.path} to be empty")


class Actors:
    """Steps are given as words in one string, or as a list."""

    def __init__(self, magic, cleanup, cgroup):
        self.magic, self.cleanup, self.cgroup = magic, cleanup, cgroup

    def argv(self, steps):
        return [str(ACTOR), str(self.magic), *(steps.split() if isinstance(steps, str) else steps)]

    def spawn(self, steps, cgroup=None, env=SMALL_ENVIRONMENT):
        """The actor's exec takes place inside the cgroup."""
        argv = self.argv([f"join={(cgroup or self.cgroup).directory}", "exec", *self.argv(steps)])
        return self.cleanup.enter_context(harness.Process(argv, env=env, bufsize=0))

    def ready(self, steps, **options):
        """Returns an actor that has come to its first `say`."""
        process = self.spawn(steps, **options)
        process.output.next("said")
        return process

    def run(self, steps, **options):
        """Returns the pid, once it is gone."""
        process = self.spawn(steps, **options)
        process.finish()
        return process.pid
