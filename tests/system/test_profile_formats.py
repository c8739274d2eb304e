"""export of profiles: weights, flame graphs, pprof, and the names that frames get."""

import gzip
import json
import os
import re
import shutil
import subprocess
import xml.etree.ElementTree as ElementTree
from datetime import datetime, timezone
from pathlib import Path

import harness
import pytest
from profiles import export, folded, names
from test_ctl_symbols import build

pytestmark = pytest.mark.host_only

SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = '</title><script>alert(1)</script>]]>&amp;"\x1b\uffff'


def event(comm="app", kernel=(), user=(), **more):
    return {"type": "event", "time": datetime.now(timezone.utc).isoformat(), "comm": comm,
            "stack": {"kernel": list(kernel), "user": list(user)}, **more}


def summary(*groups, **more):
    return {"type": "summary", "time": "2026-01-01T03:00:10Z", "interval_ns": 10**10,
            "groups": list(groups), **more}


def group(function, count, **more):
    return {"key": {"comm": "app", "unit": "web.service", "stack": {"kernel": [function]}},
            "count": count, **more}


def test_a_stack_weighs_its_count_duration_or_sum_and_nothing_is_dropped_silently():
    record = summary(group("read", 50, sum=7, histogram={"sum": 100}),
                     group("sleep", 1, sum=-1, histogram={"sum": 2000}),
                     {"key": None, "count": 3, "sum": 5, "histogram": {"sum": 9}},
                     sum="ret", histogram="duration_ns", weight=2, lost=4)
    assert folded([record]) == {"app;read_[k]": 100, "app;sleep_[k]": 2, "[past the limit]": 6}
    assert list(folded([record], "--weight=duration").values()) == [200, 4000, 18]
    assert list(folded([record], "--weight=sum").values()) == [14, 10]
    notes = export([record], "--weight=sum").stderr
    assert re.search("left out 1 stacks.*3 events were past.*4 lost events", notes, re.S)
    assert "which pairs have" in export([event()], "--weight=duration", status=1).stderr
    assert "count, duration or sum" in export([], "--weight=time", status=2).stderr


def test_a_summary_without_any_stack_still_tells_what_it_lost_and_left_out():
    records = [summary(group("read", 2)), summary({"key": None, "count": 3}, lost=4),
               summary(lost=5), summary({"key": {"comm": "app"}, "count": 6}, lost=7)]
    assert folded(records) == {"app;read_[k]": 2, "[past the limit]": 3}
    assert re.search("3 events were past.* 9 lost events", export(records).stderr, re.S)


def test_a_flame_graph_is_to_scale_needs_no_other_file_and_keeps_names_as_text():
    records = [event(kernel=["b", "a"], weight=3), event(HOSTILE, truncated=[".stack.user"])]
    text = export(records, form="flamegraph").stdout
    root = ElementTree.fromstring(text)
    boxes = {frame.find(SVG + "title").text.rsplit(" (", 1)[0]:
             tuple(float(frame.find(SVG + "rect").get(name)) for name in ("x", "width"))
             for frame in root.find(SVG + "g")}
    escaped = HOSTILE.replace("\x1b", r"\x1b").replace("\uffff", "\ufffd")
    assert boxes == {"all": (10, 1180), escaped: (10, 295), "[truncated]": (10, 295),
                     "app": (305, 885), "a": (305, 885), "b": (305, 885)}
    assert len(list(root.iter(SVG + "script"))) == 1
    assert not re.search(r"href|src=|url\(|innerHTML", text)


def decode(data):
    """The fields of a protocol buffer, as lists by number."""
    fields, words = {}, iter(data)
    while (tag := varint(words)) is not None:
        value = varint(words)
        fields.setdefault(tag >> 3, []).append(
            bytes(next(words) for _ in range(value)) if tag & 7 == 2 else value)
    return fields


def varint(words):
    value = 0
    for shift, byte in enumerate(words):
        value |= (byte & 127) << 7 * shift
        if byte < 128:
            return value


def packed(data):
    words = iter(data)
    return list(iter(lambda: varint(words), None))


def test_a_pprof_profile_has_the_stacks_weights_labels_and_build_ids(scratch):
    frame = build(scratch / "app", "work", "build_id")
    record = summary(group("read", 1, sum=300), group("sleep", 1, sum=2 << 40), sum="duration_ns",
                     sub="a", seq=0)
    record["groups"][0]["key"]["stack"]["user"] = [frame]
    done = subprocess.run([harness.TRACEPOINTCTL, "export", "--format=pprof", "--weight=duration",
                           "-"], input=json.dumps(record).encode() + b"\n",
                          stdout=subprocess.PIPE, check=True)
    profile = decode(gzip.decompress(done.stdout))
    strings = [text.decode() for text in profile[6]]
    types, samples, mappings, locations, functions = (
        [decode(item) for item in profile[number]] for number in range(1, 6))
    function_names = {function[1][0]: strings[function[2][0]] for function in functions}
    places = {place[1][0]: function_names[decode(place[4][0])[1][0]] for place in locations}
    assert (strings[0], strings[types[0][2][0]], profile[10]) == ("", "nanoseconds", [10**10])
    assert [([places[each] for each in packed(sample[1][0])], packed(sample[2][0]))
            for sample in samples] == [(["read", "work", "app"], [300]),
                                       (["sleep", "app"], [2 << 40])]
    assert {strings[label[1][0]]: strings[label[2][0]] for label in map(decode, samples[0][3])} == {
        "comm": "app", "unit": "web.service"}
    assert strings[mappings[0][6][0]] == frame["build_id"]


@pytest.mark.parametrize("place", ["app", ".build-id/{0:.2}/{1}.debug", "{0}/debuginfo"])
def test_a_profile_is_named_on_another_machine_from_the_debug_file_alone(scratch, place):
    frame = build(scratch / "app", "_ZN4shop5totalEi", "build_id")
    debug = scratch / "symbols" / place.format(frame["build_id"], frame["build_id"][2:])
    debug.parent.mkdir(parents=True)
    harness.run(["objcopy", "--only-keep-debug", scratch / "app", debug])
    (scratch / "app").unlink()
    record = event(user=[frame], host="elsewhere")
    assert names(record) == "app;[app]"
    assert names(record, "--symbols", scratch / "symbols") == "app;shop::total"
    build(debug, "other", "build_id")
    assert names(record, "--symbols", scratch / "symbols") == "app;[app]"


@pytest.mark.parametrize("proof", ["build_id", "inode"])
def test_a_debug_link_is_followed_only_to_the_file_s_own_debug_file(scratch, proof):
    frame = build(scratch / "app", "work", proof)
    for command in ("objcopy --only-keep-debug app app.debug",
                    "objcopy --strip-all --add-gnu-debuglink=app.debug app stripped"):
        harness.run(command.split(), cwd=scratch)
    shutil.copyfile(scratch / "stripped", scratch / "app")
    assert names(event(user=[frame])) == "app;work"
    build(scratch / "app.debug", "other", proof)
    assert names(event(user=[frame])) == "app;[app]"


def test_a_perf_map_counts_only_if_it_is_the_process_s_own(root, spawn):
    def name(**more):
        frame = {"file": None, "offset": None, "address": "0x7f0010"}
        return names(event(user=[frame], pid=pid, **more)).split(";")[1]

    # The process has a /tmp and a pid of its own, as in a container.
    starter = spawn(["unshare", "--mount", "--pid", "--kill-child", "sh", "-c",
                     "mount -t tmpfs tmp /tmp; echo {}; read line"])
    starter.output.line()
    pid = int(Path(f"/proc/{starter.pid}/task/{starter.pid}/children").read_text())
    path = Path(f"/proc/{pid}/root/tmp/perf-1.map")
    path.write_text("7f0000 100 JS:*work /app.js:1\n")
    assert name() == "JS:*work /app.js:1"
    assert name(host="elsewhere") == name(time="2020-01-01T00:00:00Z") == "[unknown]"
    os.chown(path, harness.NOBODY, -1)
    assert name() == "[unknown]"
    os.chown(path, 0, -1)
    os.utime(path, (0, 0))
    assert name() == "[unknown]"
    os.truncate(path, 65 << 20)
    assert name() == "[unknown]"
    os.truncate(path, 30)
    assert name() == "JS:*work /app.js:1"
    path.rename(path.with_name("target"))
    path.symlink_to("target")
    assert name() == "[unknown]"


def test_a_summary_by_stack_is_printed_with_names(scratch):
    record = summary(group("read+0x1", 2), sub="a", seq=0, count=2)
    record["groups"][0]["key"]["stack"]["user"] = [build(scratch / "app", "work", "build_id")]
    text = harness.run([harness.TRACEPOINTCTL, "show", "--text", "-"],
                       input=json.dumps(record) + "\n").stdout
    assert re.search(r"2  comm=app unit=web.service\n +kernel: read\n +user: work\n", text)


@pytest.mark.parametrize("keep, kept", [
    ('unit == "web.service"', ["app;read_[k]", "[past the limit]"]),
    ('cgroup.unit ~ "db*" and count == 6', ["app;sleep_[k]", "[past the limit]"]),
    ('stack.kernel == "sleep" or COMM == "x"', ["app;sleep_[k]", "[past the limit]"]),
    ("count == 6", ["app;read_[k]", "app;sleep_[k]", "[past the limit]"])])
def test_keep_chooses_among_the_groups_of_a_summary(keep, kept):
    record = summary(group("read", 3), group("sleep", 2), {"key": None, "count": 1}, count=6)
    record["groups"][1]["key"]["unit"] = "db.service"
    assert list(folded([record], "--keep", keep)) == kept
    assert export([record], "--keep", "count == 7", status=1).stdout == ""
