"""Fixtures for the tests of what a release promised."""

import os

import harness
import pytest
import scenario
import servers


@pytest.fixture(scope="session")
def release():
    if not os.environ.get("TRACEPOINTD_RELEASE"):
        pytest.skip(harness.NOT_APPLICABLE + "there is no build of release 0.1.0. `scripts/test "
                    "compat` makes one, if this tree has its git history")
    return harness.Build(os.environ["TRACEPOINTD_RELEASE"])


@pytest.fixture
def scene(start, lseeks, workload, actor):
    return scenario.Scenario(start, lseeks, workload, actor)


@pytest.fixture
def fleet(start, lseeks, spawn, scratch):
    fleet = servers.Fleet(start, lseeks, spawn, scratch)
    fleet.serve()
    return fleet
