"""Fixtures that need the guest's systemd."""

import pytest

pytest.register_assert_rewrite("machine")
import machine  # noqa: E402


@pytest.fixture(scope="session")
def installation():
    return machine.Installation()


@pytest.fixture
def service(installation, cleanup):
    """service(config, drop_in=None, start=True) sets up the shipped unit; see machine.Service."""
    def set_up(config="", drop_in=None, start=True):
        unit = cleanup.enter_context(machine.Service(installation, config, drop_in))
        if start:
            machine.systemctl("start", "tracepointd")
        return unit
    return set_up
