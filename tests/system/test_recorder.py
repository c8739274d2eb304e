"""Subscriptions with `trigger` hold their events, and publish the window around a trigger."""

import grp
import json
import socket
import time

import calls
import harness
import jsonschema
import pytest
from harness import RequestError, as_user, numbers

SCHEMA = json.loads((harness.SOURCE / "docs/records.schema.json").read_text())
DAEMON = f"[daemon]\nsocket_group = {grp.getgrgid(harness.NOBODY).gr_name}\n"


@pytest.fixture
def config(lseeks, magic):
    """config(keys, alarm_keys) has the recorder `a` of the workload, and its trigger `alarm`."""
    return lambda keys="", alarm_keys="": (
        f"{DAEMON}[subscription alarm]\nevent = sys_enter_lseek\nfilter = whence == {magic + 1}\n"
        f"{alarm_keys}\n[subscription a]\n{lseeks}\ntrigger = alarm\n{keys}\n")


@pytest.fixture
def alarm(magic):
    return lambda: calls.syscall("lseek", -1, 0, magic + 1)


def so_far(daemon, stream):
    """All that the recorder has published of what has happened."""
    daemon.request("mark", text="")
    return [record for record in stream.until("mark") if record.get("sub") == "a"]


def outline(records):
    return [record["fields"]["offset"] if record["type"] == "event" else record["type"]
            for record in records]


@pytest.mark.host_only
def test_a_trigger_publishes_what_was_held_and_then_what_follows(start, config, workload, alarm):
    daemon = start(config("before = 1h\nafter = 1h"))
    stream = daemon.stream()
    workload.run(3)
    assert so_far(daemon, stream) == []
    status = daemon.status("a")
    assert (status["next_seq"], status["recorder"]["held"]) == (0, 3)

    alarm()
    cause, capture, *held = (stream.record() for _ in range(5))
    workload.run(2, start=3)
    events = held + stream.events(2)
    assert (capture["type"], capture["sub"], capture["time"]) == ("capture", "a", cause["time"])
    assert (capture["trigger"], capture["complete"]) == ({"sub": "alarm", "seq": 0}, True)
    assert [(each["seq"], each.get("late")) for each in events] == [
        (0, True), (1, True), (2, True), (3, None), (4, None)]
    assert numbers(events) == list(range(5))
    assert capture["from"] < held[0]["time"] < cause["time"] < events[4]["time"] < capture["until"]
    for record in capture, *events:
        jsonschema.validate(record, SCHEMA)
    assert "a: recorder holds 0 events" in daemon.ctl("--text", "status").stdout
    assert 'tracepointd_recorder_captures_total{sub="a"} 1' in daemon.ctl("metrics").stdout


@pytest.mark.host_only
def test_a_window_leaves_out_what_is_older_or_newer(start, config, magic, alarm):
    daemon = start(config("before = 50ms\nafter = 50ms"))
    stream = daemon.stream()
    spans = []
    for number in range(30):
        began = time.monotonic_ns()
        calls.syscall("lseek", -1, number, magic)
        spans.append((began, time.monotonic_ns()))
        if number == 15:
            alarm()
        time.sleep(0.01)
    at = stream.next("event", sub="alarm")["mono_ns"]
    events = so_far(daemon, stream)[1:]
    certain = {n for n, (began, ended) in enumerate(spans) if at - 5e7 < began and ended < at + 5e7}
    assert certain <= set(numbers(events))
    # If the trigger is handled late, a window takes in what has been held since.
    assert all(at - 5e7 <= each["mono_ns"] and (each.get("late") or each["mono_ns"] <= at + 5e7)
               for each in events)
    assert daemon.status("a")["recorder"]["held"] == 29 - numbers(events)[-1] > 0


@pytest.mark.host_only
def test_overlapping_triggers_repeat_nothing(start, config, workload, alarm):
    daemon = start(config("before = 1h"))
    stream = daemon.stream()
    records = []
    for first in 0, 2:
        workload.run(2, start=first)
        alarm()
        records += so_far(daemon, stream)
    assert outline(records) == ["capture", 0, 1, "capture", 2, 3]
    assert records[3]["from"] == records[0]["until"]
    assert records[3]["trigger"] == {"sub": "alarm", "seq": 1} and records[3]["complete"]


@pytest.mark.host_only
def test_a_cool_down_ignores_triggers_but_not_a_request(start, config, workload, alarm):
    daemon = start(config("cooldown = 1h"))
    stream = daemon.stream()
    assert daemon.request("trigger", sub="a") == {"events": 0, "complete": True}
    workload.run(1)
    alarm()
    assert outline(so_far(daemon, stream)) == ["capture", "capture", 0]
    workload.run(2, start=1)
    alarm()
    assert so_far(daemon, stream) == []
    assert "Events published: 2" in daemon.ctl("--text", "trigger", "a").stdout
    records = so_far(daemon, stream)
    assert (outline(records), records[0]["trigger"]) == (["capture", 1, 2], None)
    assert daemon.status("a")["recorder"]["ignored"] == 1

    daemon.reload(config("cooldown = 1ms"))
    alarm()
    assert outline(so_far(daemon, stream)) == ["capture"]


@pytest.mark.host_only
def test_backlog_cuts_a_window_short_and_readers_get_all_of_the_rest(start, config, workload):
    daemon = start(config("before = 1h\nbacklog = 256K\nbuffer = 2M"))
    stream = daemon.stream()
    workload.run(10000)
    assert so_far(daemon, stream) == []
    assert 128 << 10 < daemon.status("a")["recorder"]["held_bytes"] <= 256 << 10
    count = daemon.request("trigger", sub="a")["events"]
    capture, *events = so_far(daemon, stream)
    assert not capture["complete"] and capture["from"] <= events[0]["time"]
    assert count > 500 and outline(events) == list(range(10000 - count, 10000))
    workload.run(1)
    assert daemon.request("trigger", sub="a") == {"events": 1, "complete": True}


@pytest.mark.host_only
def test_what_is_held_stays_within_the_memory_budget(start, config, workload):
    daemon = start(config("before = 1h\nbacklog = 1G\nbuffer = 512K", "buffer = 4K").replace(
        "[daemon]", "[daemon]\nmax_memory = 12M"))
    for first in range(0, 80000, 4000):
        workload.run(4000, start=first)
        daemon.request("mark", text="")
    status = daemon.status()
    assert status["memory"]["used_bytes"] <= status["memory"]["budget_bytes"]
    held = status["subscriptions"]["a"]["recorder"]["held"]
    stream = daemon.stream()
    assert not daemon.request("trigger", sub="a")["complete"]
    assert numbers(stream.account("a", held))[-1] == 79999 and held < 80000


def test_a_loss_is_published_only_with_its_window(start, config, workload, alarm):
    daemon = start(config("before = 1h\nbuffer = 4K"))
    stream = daemon.stream()
    with daemon.frozen():
        workload.run(1000)
    assert so_far(daemon, stream) == []
    alarm()
    stream.account("a", 1000)
    assert stream.ledger.lost["a"]["ring_full"] > 0

    # The kernel tells of this loss only after the window has closed.
    with daemon.frozen():
        workload.run(1000)
        alarm()
        time.sleep(0.01)
    stream.account("a", 2000)


def test_a_held_event_has_the_context_of_its_own_moment(start, config, cgroup, actor, alarm):
    daemon = start(config(f"context = process, cgroup\ncgroup = {cgroup.path}"))
    stream = daemon.stream()
    unit = cgroup.child("gone.service")
    process = actor.ready("name=first call=1 name=second uid=1000 call=2 say wait", cgroup=unit)
    so_far(daemon, stream)
    process.kill()
    process.wait()
    unit.remove()
    alarm()
    assert [(each["comm"], each["cgroup"]["unit"]) for each in stream.events(2, "a")] == [
        ("first", "gone.service"), ("second", "gone.service")]


def test_a_reload_keeps_what_is_held_whatever_it_changes(start, config, workload, alarm):
    daemon = start(config())
    stream = daemon.stream()
    for number, keys in enumerate(["", "fields = offset", "stack = kernel\nbefore = 1h",
                                   "until = return\nbefore = 1h"]):
        daemon.reload(config(keys))
        workload.run(1, start=number)
    alarm()
    events = stream.events(4, "a")
    assert numbers(events) == [0, 1, 2, 3]
    assert (list(events[1]["fields"]), "stack" in events[2], "end" in events[3]) == (
        ["offset"], True, True)

    workload.run(1, start=4)
    so_far(daemon, stream)
    daemon.reload(config().replace("trigger = alarm", ""))
    workload.run(1, start=5)
    assert numbers(stream.events(1, "a")) == [5] and "recorder" not in daemon.status("a")


@pytest.mark.host_only
def test_a_summary_past_its_threshold_triggers_and_so_does_a_recorder(start, config, lseeks,
                                                                      workload, alarm):
    daemon = start(config("", "interval = 20ms\nhaving = count > 0") +
                   f"[subscription b]\n{lseeks}\ntrigger = manual, a")
    stream = daemon.stream()
    workload.run(2)
    alarm()
    assert stream.next("capture", sub="a")["trigger"] == {"sub": "alarm", "seq": 0}
    assert stream.next("capture", sub="b")["trigger"] == {"sub": "a", "seq": 0}
    assert numbers(stream.events(2, "b")) == [0, 1]


@pytest.mark.host_only
def test_a_capture_names_no_trigger_that_a_reader_cannot_see(start, config, workload, alarm):
    def seen_from_oldest():
        with as_user():
            api = daemon.api()
        api.request("subscribe", from_="oldest")
        return so_far(daemon, api)

    daemon = start(config("readers = 60002", "readers = 60002, 60003"))
    stream = daemon.stream()
    alarm()
    assert stream.next("capture")["trigger"] == {"sub": "alarm", "seq": 0}
    workload.run(1)
    so_far(daemon, stream)

    # Neither that capture nor the held event was meant for the new readers.
    daemon.reload(config("", "readers = 60002"))
    workload.run(1, start=1)
    alarm()
    stream.next("capture")
    records = seen_from_oldest()
    assert (outline(records), records[0]["trigger"]) == (["capture", 1], None)
    with as_user():
        api = daemon.api()
    assert "alarm" not in json.dumps(api.request("status"))
    with pytest.raises(RequestError, match="permission_denied"):
        api.request("trigger", sub="a")


@pytest.mark.host_only
def test_triggers_that_cannot_work_are_refused(check, start, config, lseeks):
    sections = {"a": "trigger = b", "b": "trigger = c", "c": "trigger = a", "d": "trigger = d",
                "alarm": "", "e": "trigger = alarn", "f": "trigger = nothing", "g": "after = 1s",
                "h": "trigger = alarm\ninterval = 1s"}
    errors = check("".join(f"[subscription {name}]\n{lseeks}\n{keys}\n"
                           for name, keys in sections.items())).stderr
    assert [cause for cause in (
        ":12: trigger: this makes a cycle: a waits for b waits for c waits for a;",
        "cycle: d waits for d;", "no subscription 'alarn'; did you mean 'alarm'?",
        "'trigger = manual'", "after: needs trigger", "trigger: cannot go with interval",
    ) if cause not in errors] == []

    daemon = start(config())
    assert "no flight recorder" in daemon.ctl("trigger", "alarm", status=1).stderr
    assert "did you mean 'alarm'" in daemon.ctl("trigger", "alarn", status=1).stderr
    with pytest.raises(RequestError, match="invalid_params: .*no subscription 'b'"):
        daemon.request("trace", config=f"[subscription c]\n{lseeks}\ntrigger = b")
    with pytest.raises(RequestError, match="invalid_params: .*cycle"):
        daemon.request("trace", config=f"[subscription a]\n{lseeks}\ntrigger = a")
    daemon.request("pause", sub="a")
    assert not daemon.request("trigger", sub="a")["complete"]


@pytest.mark.host_only
def test_a_trace_is_triggered_by_the_config_or_by_its_own_recipe(start, config, magic, workload,
                                                                 alarm):
    daemon = start(config())
    single = daemon.spawn_ctl("trace", "sys_enter_lseek", "--filter", f"whence == {magic}",
                              "--trigger", "alarm", "--before", "1h").output
    single.next("hello")
    recipe = daemon.spawn_ctl("trace", "--recipe", daemon.config_path).output
    recipe.next("hello")
    workload.run(2)
    alarm()
    for trace, sub, trigger in (single, "trace.1", "alarm"), (recipe, "trace.3", "trace.2"):
        assert trace.next("capture", sub=sub)["trigger"] == {"sub": trigger, "seq": 0}
        assert numbers(trace.events(2)) == [0, 1]


@pytest.mark.host_only
def test_clients_resume_verify_and_forward_a_capture(start, config, workload, alarm, scratch,
                                                     cleanup):
    def tail(*args):
        return daemon.ctl("tail", *args).stdout

    daemon = start(config("before = 1h"))
    stream = daemon.stream()
    workload.run(3)
    alarm()
    stream.events(3, "a")

    cursor = ("--since", "1h", "--cursor-file", scratch / "cursor", "--count", "2")
    saved = tail(*cursor) + tail(*cursor)
    assert [each["type"] for each in harness.parse_lines(saved)] == [
        "hello", "event", "capture", "event", "hello", "event", "event"]
    assert json.loads(daemon.ctl("verify", "-", input=saved).stdout)["ok"]
    assert "capture, triggered by alarm" in daemon.ctl("--text", "show", "-", input=saved).stdout
    assert '"capture"' in daemon.ctl("show", "--keep", "offset == 9", "-", input=saved).stdout

    collector = cleanup.enter_context(socket.socket(socket.AF_UNIX))
    collector.settimeout(harness.TIMEOUT)
    collector.bind(str(scratch / "collector"))
    collector.listen()
    daemon.spawn_ctl("forward", f"unix:{scratch}/collector", "a", "--cursor-file", scratch / "sent")
    harness.wait_for((scratch / "sent").exists)
    workload.run(2, start=3)
    daemon.request("trigger", sub="a")
    forwarded = harness.Reader(cleanup.enter_context(collector.accept()[0]).fileno())
    assert forwarded.next("capture")["run"] == stream.hello["run"]
    assert numbers(forwarded.events(2)) == [3, 4]


@pytest.mark.host_only
def test_since_gives_a_recent_capture_whole_although_its_events_are_older(start, config, workload):
    daemon = start(config("before = 1h"))
    stream = daemon.stream()
    workload.run(2)
    daemon.request("trigger", sub="a")
    since = stream.next("capture")["time"]
    output = daemon.ctl("tail", "a", "--since", since, "--count", "2").stdout
    assert outline(harness.parse_lines(output)) == ["hello", "capture", 0, 1]
