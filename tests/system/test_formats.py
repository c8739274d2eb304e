"""Every tracepoint of this kernel, and of each set of formats under $TRACEPOINTD_FORMATS."""

import ipaddress
import os
import re
import shlex
import tarfile
from pathlib import Path

import harness
import pytest
from subscriptions import config, describe

ENCODE_FORMATS = harness.program("tests/system/encode_formats")
FORMATS = os.environ.get("TRACEPOINTD_FORMATS")
ARCHIVES = sorted(Path(FORMATS).glob("*.tar.xz")) if FORMATS else []
MOUNT = "mount -t tracefs nodev /sys/kernel/tracing"
# Perf refuses this one even to root, since its own interrupt would raise it without end.
FORBIDDEN = {"irq_vectors:irq_work_exit"}

FORMAT = """name: tick
ID: 7
format:
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:int state;\toffset:8;\tsize:4;\tsigned:1;
\tfield:char comm[TASK_COMM_LEN];\toffset:12;\tsize:16;\tsigned:0;

print fmt: "%s", PRINT
"""


def in_namespace(script, **options):
    """Runs shell commands that may mount what they like, starting with no tracefs in sight."""
    hide = "mount -t tmpfs none /sys/kernel/tracing; mount -t tmpfs none /sys/kernel/debug"
    return harness.run(["unshare", "--mount", "sh", "-ec", f"{hide}; {script}"], **options)


def is_address(value):
    if re.fullmatch(r"(\w\w:){5}\w\w|\w{8}(-\w{4}){3}-\w{12}", value):
        return True
    with_port = re.fullmatch(r"\[(.*)\]:\d+|([\d.]+):\d+", value)
    return ipaddress.ip_address(with_port[1] or with_port[2] if with_port else value)


IS_OF_TYPE = {
    "integer": lambda value: type(value) is int and -2**63 <= value < 2**64,
    "boolean": lambda value: type(value) is bool,
    "string": lambda value: type(value) is str,
    "pointer": lambda value: re.fullmatch("0x[0-9a-f]{1,16}", value),
    "address": lambda value: value is None or is_address(value),
    "array": lambda value: type(value) is list,
}


def check_record(event, fields, record):
    assert record, f"a record of {event} is undecodable"
    assert list(record["fields"]) == [name for name in fields if "buffer" not in fields[name]]
    for name, value in record["fields"].items():
        assert IS_OF_TYPE[fields[name]["type"]](value), (event, name, value)
    for name, text in record.get("text", {}).items():
        assert "text" in fields[name] and type(text) is str, (event, name, text)


def check_formats(paths, schemas, encoded):
    """paths are the format files. Globs leave out ftrace:*."""
    events = {":".join(Path(path).parts[-3:-1]) for path in paths}
    assert events and set(schemas) == {name for name in events if not name.startswith("ftrace:")}

    records = dict.fromkeys(schemas, 0)
    for line in harness.parse_lines(encoded):
        if isinstance(line, str):
            event = line
        else:
            check_record(event, schemas[event], line)
            records[event] += 1
    assert set(records.values()) == {4}


def test_every_format_of_this_kernel_is_described_and_encoded(root):
    paths = in_namespace(f"{MOUNT}; find /sys/kernel/tracing/events -name format").stdout.split()
    encoded = in_namespace(f"{MOUNT}; {ENCODE_FORMATS} /sys/kernel/tracing", timeout=300).stdout
    check_formats(paths, describe("*"), encoded)


if FORMATS:
    @pytest.mark.parametrize("archive", ARCHIVES or [Path(FORMATS)], ids=lambda path: path.name)
    def test_every_format_of_another_kernel_is_described_and_encoded(archive, scratch):
        with tarfile.open(archive) as files:
            files.extractall(scratch)
        tracefs, = scratch.iterdir()
        check_formats(tracefs.glob("events/*/*/format"), describe("*", "--tracefs", tracefs),
                      harness.run([ENCODE_FORMATS, tracefs]).stdout)


def filter_for(fields):
    """A test of the last field that the kernel can compare, or else of a common one."""
    for name, field in reversed(fields.items()):
        if field["type"] == "string" or field["c_type"] in ("char *", "const char *"):
            return f'{name} ~ "*a?"'
        if field["type"] in ("integer", "boolean", "pointer"):
            names = [each for each in field.get("values", ()) if field["text"] != "flags"]
            return f'{name} == "{names[0]}"' if names else f"{name} == 1"
    return "common_pid == 1"


def test_tracepoints_open_with_a_filter_on_one_of_their_fields(root, scratch):
    """Each close stalls all tracing for some 50 ms, so a host tries one of each system."""
    schemas = {name: fields for name, fields in describe("*").items() if name not in FORBIDDEN}
    names = list(schemas)
    if not harness.IN_GUEST and not os.environ.get("TRACEPOINTD_EVERY_TRACEPOINT"):
        names = list({name.split(":")[0]: name for name in names}.values())
    assert len(names) > 20

    for first in range(0, len(names), 200):
        batch = names[first:first + 200]
        harness.write_config(scratch / "conf", config({
            f"s{i}": f"event = {name}\nbuffer = 4K\nfilter = {filter_for(schemas[name])}"
            for i, name in enumerate(batch)}))
        harness.run([harness.TRACEPOINTD, "--check", "--config", scratch / "conf"], timeout=300)


def test_a_tracepoint_that_perf_may_not_open_fails_the_check(check):
    checked = check("[subscription a]\nevent = ftrace:wakeup")
    assert checked.returncode != 0 and "cannot open ftrace:wakeup" in checked.stderr


def test_a_tracepoint_that_perf_never_gets_fails_the_check(check):
    checked = check("[subscription a]\nevent = ftrace:print")
    assert checked.returncode == 2 and "never delivers ftrace:print" in checked.stderr


def test_the_log_escapes_bidirectional_controls(check):
    assert "'a\\u202eb\\x9b'" in check("[subscription a]\na\u202eb\x9b = 1").stderr


def describe_mock(scratch, print_line):
    harness.write_config(scratch / "events/mock/tick/format", FORMAT.replace("PRINT", print_line))
    return describe("tick", "--tracefs", scratch)["mock:tick"]


def test_describe_needs_only_format_files(scratch):
    assert describe_mock(scratch, '__print_symbolic(REC->state, { 1, "UP" }, { -2, "DOWN" })') == {
        "state": {"name": "state", "type": "integer", "c_type": "int", "text": "enum",
                  "values": {"UP": 1, "DOWN": -2}},
        "comm": {"name": "comm", "type": "string", "c_type": "char[TASK_COMM_LEN]"}}


def test_a_print_line_that_makes_no_sense_costs_only_text(scratch):
    fields = describe_mock(scratch, '({ __print_symbolic(REC->state, { "')
    assert list(fields) == ["state", "comm"] and "text" not in fields["state"]


DESCRIBE = f"{shlex.quote(str(harness.TRACEPOINTD))} --describe sched_switch"
WITHOUT_MOUNTING = "setpriv --bounding-set=-sys_admin --inh-caps=-sys_admin"


@pytest.mark.parametrize("place", ["/sys/kernel/tracing", "/sys/kernel/debug/tracing"])
def test_tracefs_is_found_in_either_place(root, place):
    done = in_namespace(f"mkdir -p {place}; mount -t tracefs nodev {place}; "
                        f"{WITHOUT_MOUNTING} {DESCRIBE}")
    assert harness.parse(done.stdout)["event"] == "sched:sched_switch"


def test_a_private_tracefs_leaves_no_mount_behind(root):
    done = in_namespace(f"wc -l < /proc/self/mounts; {DESCRIBE}; wc -l < /proc/self/mounts")
    before, schema, after = harness.parse_lines(done.stdout)
    assert schema["event"] == "sched:sched_switch" and before == after


def test_without_tracefs_the_error_names_the_places_and_the_command(root):
    message = in_namespace(f"{WITHOUT_MOUNTING} {DESCRIBE}", status=1).stderr
    assert "/sys/kernel/tracing: not mounted" in message
    assert "/sys/kernel/debug/tracing: not mounted" in message
    assert "mount -t tracefs nodev /sys/kernel/tracing" in message
    assert "no such tracepoint" not in message
