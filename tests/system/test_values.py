"""What records say: against perf script, against known causes, and against the JSON Schema."""

import collections
import contextlib
import ctypes
import json
import os
import shlex
import signal
import socket
import string
import sys

import calls
import harness
import jsonschema
import pytest
from subscriptions import Recorder, config, describe

SCHEMA = json.loads((harness.SOURCE / "docs/records.schema.json").read_text())
ENDS = ("sport={sport} dport={dport} saddr={saddr} daddr={daddr} saddrv6={saddr_v6} "
        "daddrv6={daddr_v6}")
ALLOCATION = ["call_site={text[call_site]} ptr={ptr}",
              "bytes_req={bytes_req} bytes_alloc={bytes_alloc} gfp_flags={text[gfp_flags]}"]

# Pieces of perf's line for each event, spelt from a record. !r and !i give the bits of a long and
# of an int, and !d writes a device as perf does.
PERF_LINES = {
    "sched:sched_switch": [
        "prev_comm={prev_comm} prev_pid={prev_pid} prev_prio={prev_prio} "
        "prev_state={text[prev_state]} ==> next_comm={next_comm} next_pid={next_pid}"],
    "sched:sched_process_fork": ["pid={parent_pid} child_comm={child_comm} child_pid={child_pid}"],
    "sched:sched_process_wait": ["comm={comm} pid={pid} prio={prio}"],
    "task:task_newtask": ["pid={pid} comm={comm} clone_flags={clone_flags:x}"],
    "task:task_rename": ["oldcomm={oldcomm} newcomm={newcomm} oom_score_adj={oom_score_adj}"],
    "syscalls:sys_enter_socket": [
        "family: {family:#010x}, type: {type:#010x}, protocol: {protocol:#010x}"],
    "syscalls:sys_enter_lseek": [
        "fd: {fd:#010x}, offset: {offset!r:#010x}, whence: {whence:#010x}"],
    "syscalls:sys_enter_openat": [  # On arm64, the C library extends an int's sign.
        f"dfd: {{dfd!{'i' if os.uname().machine == 'x86_64' else 'r'}:#010x}}",
        "filename: {filename!p:#010x}"],
    "syscalls:sys_exit_openat": ["{ret!r:#x}"],
    "syscalls:sys_exit_connect": ["{ret!r:#x}"],
    "signal:signal_generate": [
        "sig={sig} errno={errno} code={code} comm={comm} pid={pid} grp={group} res={result}"],
    "signal:signal_deliver": [
        "sig={sig} errno={errno} code={code} sa_handler={sa_handler:x} sa_flags={sa_flags:x}"],
    "sock:inet_sock_set_state": [
        "family={text[family]} protocol={text[protocol]} " + ENDS,
        "oldstate={text[oldstate]} newstate={text[newstate]}"],
    "tcp:tcp_probe": ["family={text[family]} src={saddr} dest={daddr}",
                      "data_len={data_len} snd_nxt={snd_nxt:#x} snd_una={snd_una:#x}",
                      "ssthresh={ssthresh} snd_wnd={snd_wnd} srtt={srtt} rcv_wnd={rcv_wnd}"],
    "tcp:tcp_destroy_sock": ["family={text[family]} " + ENDS, "sock_cookie={sock_cookie:x}"],
    "tcp:tcp_receive_reset": [ENDS],
    "net:net_dev_xmit": ["dev={name} skbaddr={skbaddr} len={len} rc={rc}"],
    "skb:kfree_skb": ["skbaddr={skbaddr}", "protocol={protocol}", "reason: {text[reason]}"],
    "kmem:kmalloc": ALLOCATION,
    "kmem:kmem_cache_alloc": ALLOCATION + ["node={node}"],
    "kmem:kfree": ["call_site={text[call_site]} ptr={ptr}"],
    "kmem:mm_page_alloc": ["order={order} migratetype={migratetype} gfp_flags={text[gfp_flags]}"],
    "filemap:mm_filemap_add_to_page_cache": ["dev {text[s_dev]} ino {i_ino:x}", "pfn={pfn:#x}"],
    "block:block_bio_queue": ["{text[dev]!d} {rwbs} {sector} + {nr_sector} [{comm}]"],
    "ext4:ext4_da_write_begin": ["dev {text[dev]!d} ino {ino} pos {pos} len {len}"],
}
if harness.LINUX < (6, 1):
    PERF_LINES["kmem:kmem_cache_alloc"] = ALLOCATION
    PERF_LINES["filemap:mm_filemap_add_to_page_cache"][1] = "pfn={pfn}"
    PERF_LINES["skb:kfree_skb"].pop()
    for name in "tcp:tcp_probe", "tcp:tcp_destroy_sock":
        PERF_LINES[name][0] = PERF_LINES[name][0].removeprefix("family={text[family]} ")


class PerfSpelling(string.Formatter):
    CONVERSIONS = {None: lambda value: value, "r": lambda value: value % 2**64,
                   "i": lambda value: value % 2**32, "p": lambda value: int(value, 16),
                   "d": lambda value: value.replace(":", ",")}

    def convert_field(self, value, conversion):
        return self.CONVERSIONS[conversion](value)


def perf_script(events, text, command, directory):
    """perf's lines for each event that passes the filter while the command runs."""
    data = str(directory / "perf.data")
    record = ["perf", "record", "-q", "-B", "-N", "--no-bpf-event", "-o", data]
    for event in events:
        record += ["-e", event, "--filter", text]
    script = ["perf", "script", "-i", data, "-F", "trace:event,trace"]
    output = harness.run(["unshare", "--mount", "sh", "-ec", f"""
        mountpoint -q /sys/kernel/tracing || mount -t tracefs nodev /sys/kernel/tracing
        {shlex.join([*record, "--", *command])}
        {shlex.join(script)}"""], timeout=10 * harness.TIMEOUT).stdout
    lines = collections.defaultdict(list)
    for line in output.splitlines():
        event, rest = line.split(maxsplit=1)
        lines[event.rstrip(":")].append(f" {rest} ".replace("(nil)", "0x0").replace(", ", " "))
    return lines


def test_values_agree_with_perf_script(start, magic, scratch):
    comm, events = f"scene{magic:x}", sorted(PERF_LINES.keys() & describe("*").keys())
    text = f'COMM == "{comm}"'
    recorder = Recorder(start, {f"s{i}": f"event = {event}\nfilter = {text}"
                                for i, event in enumerate(events)})
    command = [sys.executable, "-B", str(harness.SOURCE / "tests/system/scene.py"), comm]
    lines = perf_script(events, text, command, scratch)

    # On arm64, perf cannot follow the arithmetic that gives a page's address.
    unparsed = {event for event in lines if "[FAILED TO PARSE]" in lines[event][0]}
    lines = {event: [] if event in unparsed else lines[event] for event in events}
    compared = set()
    for record in sum(recorder.events().values(), []):
        if record["event"] in unparsed:
            continue
        values, left = {**record["fields"], "text": record.get("text")}, lines[record["event"]]
        pieces = [f" {PerfSpelling().format(piece, **values)} ".replace(", ", " ")
                  for piece in PERF_LINES[record["event"]]]
        line = next((line for line in left if all(piece in line for piece in pieces)), None)
        assert line, f"{pieces} is not in {left[:3]}"
        left.remove(line)
        compared.add(record["event"])
    own = [f"next_pid={tid} " for tid in os.listdir(f"/proc/{recorder.daemon.pid}/task")]
    assert [line for line in sum(lines.values(), []) if not any(tid in line for tid in own)] == []
    print(len(compared), "tracepoints agree")

    systems = {event.split(":")[0] for event in compared}
    assert len(compared) >= 20 and systems & {"block", "ext4", "filemap"}
    assert systems >= {"sched", "syscalls", "signal", "sock", "tcp", "kmem"}


@pytest.fixture
def observe(start, thread):
    """observe(event, work, lines) returns the events that work() raises."""
    def observe_work(event, work, lines=""):
        recorder = Recorder(start, {"a": f"event = {event}\nfilter = {thread.filter}\n{lines}"})
        thread.run(work)
        return recorder.events()["a"]
    return observe_work


def test_64_bit_values_are_exact_on_the_wire_and_through_the_client(start, magic):
    values = [9007199254740993, 2**64 - 1]
    daemon = start(f"[subscription a]\nevent = sys_enter_pread64\nfilter = pos == {magic}")
    stream = daemon.stream()
    for value in values:
        calls.syscall("pread64", -1, 0, value, magic)
    tail = daemon.ctl("tail", "--since", "1h", "--count", "2").stdout
    for records in stream.events(2), harness.parse_lines(tail):
        assert [each["fields"]["count"] for each in records if each["type"] == "event"] == values


def test_errors_and_signals_have_names(observe):
    def work():
        calls.syscall("lseek", -1, 0, 0)
        signal.raise_signal(signal.SIGWINCH)

    result, raised = observe("sys_exit_lseek, signal_generate", work)[:2]
    assert (result["fields"], result["text"]) == ({"ret": -9}, {"ret": "EBADF"})
    assert raised["text"] == {"sig": "SIGWINCH"}


def test_a_sleeping_task_has_the_state_s(start, thread):
    def sleep_is_seen():
        thread.run(calls.sleep, 10_000_000)
        states = {event["text"]["prev_state"] for event in recorder.events()["a"]}
        assert states <= {"S", "D", "R", "R+"}
        return "S" in states

    recorder = Recorder(start, {"a": f"event = sched_switch\nfilter = {thread.filter}"})
    harness.wait_for(sleep_is_seen, "a switch that is not to the daemon, which leaves those out")


def test_tcp_states_have_names_where_the_kernel_leaves_them_unresolved(root):
    fields = describe("tcp:tcp_retransmit_skb")["tcp:tcp_retransmit_skb"]
    assert fields["state"]["values"].items() >= {"TCP_ESTABLISHED": 1, "TCP_SYN_SENT": 2}.items()
    with_family = describe("sock:inet_sock_set_state")["sock:inet_sock_set_state"]
    for each in [with_family, fields] if harness.LINUX >= (5, 12) else [with_family]:
        assert each["family"]["values"]["AF_INET6"] == socket.AF_INET6


def test_only_events_from_interrupts_are_marked(start):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        recorder = Recorder(start, {"a": "event = inet_sock_set_state\n"
                                         f"filter = sport == {port} or dport == {port}"})
        with socket.create_connection(("127.0.0.1", port)), server.accept()[0]:
            events = recorder.events()["a"]
    marks = {(event["text"]["oldstate"], event["text"]["newstate"]): event.get("irq")
             for event in events}
    assert marks["TCP_CLOSE", "TCP_SYN_SENT"] is None
    assert marks["TCP_SYN_RECV", "TCP_ESTABLISHED"] is True


def test_bytes_that_are_not_utf8_are_kept_in_hex(observe):
    name = b'\xff"\\\n\x1b\xc3\xa9\xc3'
    event, = observe("task_rename", lambda: calls.set_comm(name))
    assert event["fields"]["newcomm"] == '\ufffd"\\\n\x1b\xe9\ufffd'
    assert event["bytes"]["newcomm"] == name.hex()


def test_a_path_is_text_where_the_kernel_copies_it(observe):
    short, long = (ctypes.create_string_buffer(path) for path in (b"/short", b"/long" * 30))
    event, = observe("sys_enter_renameat2", lambda: calls.syscall(
        "renameat2", 0, ctypes.addressof(short), 0, ctypes.addressof(long), 0x10000000))
    assert event["fields"]["oldname"] == hex(ctypes.addressof(short))
    assert not any(name.startswith(("__", "common_")) for name in event["fields"])
    if "text" in describe("sys_enter_renameat2")[event["event"]]["oldname"]:
        assert event["text"]["oldname"] == "/short"
        assert long.value.decode().startswith(event["text"]["newname"])
        assert event["truncated"] == [".text.newname"]
    else:
        assert "text" not in event


def test_written_data_stays_out_unless_it_is_named(observe):
    def work():
        with contextlib.suppress(OSError):
            os.write(100000, b"hunter2")

    def written(events):
        return next(event for event in events if event["fields"]["count"] == 7)

    assert "hunter2" not in json.dumps(written(observe("sys_enter_write", work)))
    named = written(observe("sys_enter_write", work, "fields = count, buf"))
    is_copied = "text" in describe("sys_enter_write")[named["event"]]["buf"]
    assert list(named["fields"]) == ["buf", "count"]
    assert named.get("text") == ({"buf": "hunter2"} if is_copied else None)


def closed(schema):
    """The schema, made to refuse members that it does not describe."""
    if isinstance(schema, list):
        return [closed(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    is_record = schema.get("type") in ("object", ["object", "null"]) and "properties" in schema
    return {**({"additionalProperties": False} if is_record else {}),
            **{key: closed(value) for key, value in schema.items()}}


def records_of_every_type(start, lseeks, workload):
    pair = f"{lseeks}\nuntil = sys_exit_lseek\nmatch = tid"
    subscriptions = {
        "plain": f"{lseeks}\nmax_rate = 2",
        "sampled": f"{lseeks}\nsample_every = 2",
        "rich": f"{lseeks}\npid = PID\ncontext = process, cmdline, cgroup\nstack = kernel, user\n"
                "subject = common_pid",
        "pair": f"{pair}\npid = PID",
        "counts": f"{lseeks}\ninterval = 1h",
        "held": f"{lseeks}\ntrigger = manual",
        "groups": f"{pair}\npid = PID\ninterval = 1h\nby = comm, end.ret\nsum = offset\n"
                  "histogram = duration_ns",
    }
    process = workload.spawn(count=4, wait=True, cpu=harness.CPUS[0], comm=os.fsdecode(b"a\xff"))
    daemon = start(config(subscriptions).replace("PID", str(process.pid)))
    stream, api = daemon.stream(), daemon.api()
    process.release()
    process.finish()
    records = [stream.hello, *stream.account("plain", 4)]
    for method, params in [("mark", {"text": "deploy"}), ("pause", {"sub": "plain"}),
                           ("resume", {"sub": "plain"}), ("reload", {}), ("status", {}),
                           ("trigger", {"sub": "held"}), ("nonsense", {})]:
        api.send({"method": method, "params": params, "id": method})
        records.append(api.record())
    with pytest.raises(harness.RequestError):
        daemon.reload("nonsense")
    daemon.stop()
    return records + stream.rest()


def test_the_json_schema_describes_every_type_of_record(start, lseeks, workload):
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    validator = jsonschema.Draft202012Validator(closed(SCHEMA))
    records = records_of_every_type(start, lseeks, workload)
    for record in records:
        validator.validate(record)
    types = {record["type"] for record in records} | {"feedback"}  # See test_feedback.py.
    assert types == set(SCHEMA["properties"]["type"]["enum"])
    members = {name for record in records for name in record}
    assert members >= {"process", "cgroup", "subject", "stack", "end", "weight", "bytes", "groups"}

    for record in {record["type"]: record for record in records}.values():
        required = SCHEMA["$defs"][record["type"]]["required"][-1]
        assert not validator.is_valid({**record, required: 0.5})
        assert not validator.is_valid({key: record[key] for key in record if key != required})
