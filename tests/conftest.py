"""Fixtures for all tests in Python, and the choice of which tests run where."""

import contextlib
import os
import secrets
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")
import actors  # noqa: E402
import calls  # noqa: E402
import harness  # noqa: E402


def pytest_collection_modifyitems(config, items):
    """Host-wide tests never run outside the guest, whatever the command line selects."""
    def belongs(item):
        if bool(item.get_closest_marker("locked_down")) != harness.LOCKED_DOWN:
            return False
        if harness.IN_GUEST:
            return not item.get_closest_marker("host_only")
        return item.path.parent.name != "guest" and not item.get_closest_marker("guest_only")

    config.hook.pytest_deselected(items=[item for item in items if not belongs(item)])
    items[:] = filter(belongs, items)


def refuse_skip_in_ci(report):
    if (report.skipped and os.environ.get("CI")
            and harness.NOT_APPLICABLE not in str(report.longrepr)):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr}"


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    refuse_skip_in_ci((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    refuse_skip_in_ci((yield).get_result())


@pytest.fixture
def root():
    if os.geteuid() != 0:
        pytest.skip("tracing the kernel needs root")


@pytest.fixture
def magic():
    """A number that marks this test's system calls, so that no other test or run sees them."""
    return 0x10000000 + secrets.randbelow(0x60000000)


@pytest.fixture
def lseeks(magic):
    """The lines of a subscription to this test's workload."""
    return f"event = syscalls:sys_enter_lseek\nfilter = whence == {magic}"


@pytest.fixture
def cleanup():
    """An ExitStack that unwinds when the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def scratch(cleanup):
    """Like tmp_path, but short enough for socket names and open to other users."""
    path = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tpd")))
    path.chmod(0o755)
    return path


@pytest.fixture
def spawn(cleanup):
    """spawn(argv, **popen_options) starts a harness.Process that is killed when the test ends."""
    return lambda *args, **options: cleanup.enter_context(harness.Process(*args, **options))


@pytest.fixture
def workload(magic, cleanup):
    return harness.Workload(magic, cleanup)


@pytest.fixture
def cgroup(root, cleanup):
    if harness.CGROUP_V1:
        pytest.skip(harness.NOT_APPLICABLE + "this guest has no cgroup v2")
    return actors.Cgroup(cleanup)


@pytest.fixture
def actor(magic, cleanup, cgroup):
    return actors.Actors(magic, cleanup, cgroup)


@pytest.fixture
def watch(start, lseeks, cgroup):
    """watch(keys, ...) starts a daemon whose subscription `a` has the calls in `cgroup`."""
    return lambda keys="", **options: start(
        f"[subscription a]\n{lseeks}\ncgroup = {cgroup.path}\n{keys}", **options)


@pytest.fixture
def thread(cleanup):
    return cleanup.enter_context(calls.Thread())


@pytest.fixture
def start(root, scratch, cleanup):
    """start(config, ...) returns a ready harness.Daemon, which must exit cleanly at the end."""
    def start_daemon(config="", **options):
        directory = Path(tempfile.mkdtemp(dir=scratch))
        directory.chmod(0o755)
        daemon = cleanup.enter_context(harness.Daemon(directory, config, **options))
        daemon.start()
        return daemon
    return start_daemon


@pytest.fixture
def check(root, scratch):
    """check(config) runs `tracepointd --check` and returns the completed process."""
    def check_config(config, *args):
        path = scratch / "check.conf"
        harness.write_config(path, config)
        return harness.run([harness.TRACEPOINTD, "--check", "--config", path, *args], status=None)
    return check_config
