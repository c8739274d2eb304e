"""What differs between kernels, as docs/platforms.md has it."""

import os
import re

import harness
import probes
import pytest


def self_test_features(**options):
    report = harness.run([harness.TRACEPOINTD, "--self-test"], **options).stdout
    assert re.search(rf"platform +Linux {re.escape(os.uname().release)}, {os.uname().machine}, "
                     rf"\d+ KiB pages, cgroup v{1 if harness.CGROUP_V1 else '[12]'}$", report, re.M)
    return [set(re.search(rf"^ok +{word} +(.*)", report, re.M)[1].split(", ")) - {"nothing"}
            for word in ("has", "lacks")]


def manual_table():
    """{platform: {feature: cell}}, from the table that has a column for each platform."""
    text = (harness.SOURCE / "docs/platforms.md").read_text()
    header, _, *rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in
                        re.search(r"^\| Feature .*\n(\|.*\n)+", text, re.M)[0].splitlines()]
    return {platform: {row[0]: row[column] for row in rows}
            for column, platform in enumerate(header)}


def test_the_self_test_names_each_feature_of_the_manual(root):
    has, lacks = self_test_features()
    assert sorted([*has, *lacks]) == sorted(manual_table()["Feature"])


@pytest.mark.guest_only
def test_the_manual_says_truly_what_this_platform_has(root):
    version = ".".join(os.uname().release.split(".")[:2])
    column = manual_table()[version + (" arm64" if os.uname().machine == "aarch64" else "")]
    has, _ = self_test_features()
    assert has == {feature for feature, cell in column.items() if cell == "Yes"}


def test_the_self_test_tells_what_linux_5_4_lacks(root):
    _, lacks = self_test_features(env=probes.LINUX_5_4)
    assert lacks >= {"sampled cgroups", "build ids", "loss counters"}


def test_before_linux_5_7_cgroups_come_from_proc_and_follow_a_move(watch, actor, cgroup):
    first, second = cgroup.child("first.service"), cgroup.child("second.service")
    stream = watch("context = process, cgroup\nstack = user", env=probes.LINUX_5_4).stream()
    process = actor.ready(["say", "wait", "call", "wait", f"join={second.directory}", "call",
                           "wait"], cgroup=first)
    for expected in (first, second):
        process.stdin.write(b"\n")
        (event,) = stream.events(1)
        assert event["cgroup"]["path"] == expected.path
        assert event["stack"]["user"]


@pytest.mark.host_only
def test_before_linux_5_7_every_recipe_passes_check(root, scratch):
    (scratch / "conf.d").mkdir()
    for recipe in probes.RECIPES:
        (scratch / "conf.d" / recipe.name).write_text(probes.text_to_check(recipe, scratch))
    (scratch / "main.conf").write_text("")
    done = harness.run([harness.TRACEPOINTD, "--check", "--config", scratch / "main.conf"],
                       env=probes.LINUX_5_4, status=None)
    assert done.returncode == 0, done.stderr


def test_a_missing_optional_field_is_a_null_key_and_not_in_events(start, lseeks, workload):
    daemon = start(f"""
        [subscription events]
        {lseeks}
        fields = offset, novel
        optional_fields = offset, novel
        [subscription counts]
        {lseeks}
        interval = 50ms
        by = novel, fd
        optional_fields = novel""")
    events, counts = daemon.api(), daemon.api()
    events.request("subscribe", subs=["events"])
    counts.request("subscribe", subs=["counts"])
    workload.run(1)
    assert events.events(1)[0]["fields"] == {"offset": 0}
    while not (summary := counts.next("summary"))["count"]:
        pass
    assert summary["groups"][0]["key"]["novel"] is None
    assert "lack the field novel, so it goes without" in daemon.log


@pytest.mark.parametrize("keys", [
    "filter = novel == 1\noptional_fields = novel",
    "until = sys_exit_lseek\nmatch = fd\noptional_fields = fd, end.fd"])
def test_a_subscription_that_needs_a_missing_optional_field_does_not_run(check, keys):
    done = check(f"[subscription a]\nevent = sys_enter_lseek\n{keys}")
    assert done.returncode == 0, done.stderr
    assert re.search(r"lack the field (novel|end.fd), so it does not run", done.stderr)


def test_a_field_that_is_not_named_as_optional_is_still_an_error(check):
    done = check("[subscription a]\nevent = sys_enter_lseek\ninterval = 1s\nby = novel, ofset\n"
                 "optional_fields = novel")
    assert done.returncode == 2 and "did you mean 'offset'" in done.stderr
