"""What tracepointctl trace says about a unit or cgroup that is not running."""

from pathlib import Path

import harness
import pytest


@pytest.mark.parametrize("scope, warning", [
    ("--unit=ngihtly.service", "no unit 'ngihtly.service'; did you mean 'nightly.service'?"),
    ("--unit=systemd-jornald", "did you mean 'systemd-journald.service'?"),
    ("--unit=nightly.service", "the unit 'nightly.service' is not running"),
    ("--unit=nightly", "the unit 'nightly' is not running"),
    ("--unit=unheard-of.service", "the unit 'unheard-of.service' is not running"),
    ("--cgroup=/no/such --optional=yes", "there is no cgroup '/no/such'"),
    ("--unit=systemd-journald.service", "")])
def test_a_trace_that_waits_says_why(start, magic, cleanup, scope, warning):
    unit = Path("/run/systemd/system/nightly.service")
    harness.write_config(unit, "[Service]\nExecStart=/bin/true\n")
    cleanup.callback(unit.unlink)
    done = start().ctl("trace", "sys_enter_lseek", "--filter", f"whence == {magic}",
                       *scope.split(), "--duration=10ms")
    assert warning in done.stderr
    assert len(done.stderr.splitlines()) == bool(warning)
