"""A start with --best-effort runs what is valid, and never shows a reader more than was meant."""

import harness
import pytest
from harness import RequestError

FLAG = ["--best-effort"]


@pytest.mark.parametrize("mistake, cause", [
    ("[subscription b]\nevent = sys_enter_lsek", "sys_enter_lsek"),
    ("[subscription b]\n{lseeks}\nbufer = 1M", "bufer"),
    ("[subscription b]\n{lseeks} &&", "filter"),
    ("[subscription b]\n{lseeks}\nreaders = no-such-group", "no-such-group"),
    ("[subscription b]\n{lseeks}\nreader = root", "reader"),
    ("[subscription b]\n{lseeks}\ncontext = cmdline\nredact = (", "redact"),
    ("[subscription b]\n{lseeks}\npid = 4194304", "4194304"),
    ("[subscription b]\n{lseeks}\n[subscription b]\n{lseeks}\nreaders = root", "already defined"),
    ("[subscription b]\n{lseeks}\n[daemon]\nreaders = root", "readers"),
    ("[subscripton b]\n{lseeks}\nreaders = root", "subscripton"),
    ("[subscription b\n{lseeks}\nreaders = root", "]"),
    ("[subscription b]\n{lseeks}\nbuffer = 1G\n[daemon]\nmax_memory = 64M", "b is left out"),
    ("[daemon]\nadmin_group = no-such-group", "no-such-group"),
    ("[daemon]\nmax_clients = lots", "max_clients"),
])
def test_mistake_leaves_only_its_own_part_off(start, check, workload, lseeks, mistake, cause):
    config = f"[subscription a]\n{lseeks}\n" + mistake.format(lseeks=lseeks)
    daemon = start(config, args=FLAG)
    status = daemon.status()
    assert list(status["subscriptions"]) == ["a"]
    assert cause in status["degraded"]["errors"][0]
    assert cause in daemon.log and "DEGRADED" in daemon.log
    stream = daemon.stream()
    workload.run(2)
    assert harness.numbers(stream.events(2)) == [0, 1]
    assert check(config, *FLAG).returncode == 2


def test_stray_redact_in_the_next_file_turns_the_subscription_off(start, lseeks):
    daemon = start(f"[subscription a]\n{lseeks}\ncontext = cmdline", args=FLAG)
    daemon.configure("redact = secret", "late.conf")
    daemon.stop()
    daemon.start()
    assert daemon.status()["subscriptions"] == {}


def test_reload_stays_strict_and_a_good_one_ends_the_degradation(start, lseeks):
    good = f"[subscription a]\n{lseeks}\n"
    daemon = start(good + "[subscription b]\nevent = nothing:here", args=FLAG)
    with pytest.raises(RequestError, match="nothing:here"):
        daemon.reload()
    assert "DEGRADED" in daemon.ctl("--text", "status").stdout
    assert "tracepointd_config_degraded 1" in daemon.ctl("metrics").stdout
    assert daemon.reload(good + f"[subscription b]\n{lseeks}")["added"] == ["b"]
    assert daemon.status()["degraded"] is None


def test_only_admins_are_shown_the_errors(start):
    daemon = start(f"[daemon]\nsocket_group = {harness.NOBODY}\n"
                   "[subscription b]\nevent = private:name", args=FLAG)
    with harness.as_user():
        reader = daemon.api()
    assert reader.request("status")["degraded"] == {"errors": ["only admins are shown the errors"]}


def test_wrong_event_and_wrong_key_in_one_section_are_both_reported(check):
    result = check("[subscription a]\nevent = sys_enter_lsek\nbufer = 1M")
    assert ":2: event:" in result.stderr and ":3: " in result.stderr
