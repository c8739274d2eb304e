"""kprobes and `fetch`, against calls whose arguments are known. Looking up the kernel's functions
takes seconds under emulation, so each test asks one daemon for all that it needs."""

import ctypes
import mmap
import os
import re
import signal
import socket
import time
from pathlib import Path

import harness
import pytest

LIBC = ctypes.CDLL(None)
READS_ZERO_BYTES = not os.uname().release.startswith("5.10.")
SYNC = "event = kprobe:vfs_fsync_range\nfetch = path(file)"


def config(**subscriptions):
    return "".join(f"[subscription {name}]\n{keys}\npid = {os.getpid()}\n"
                   for name, keys in subscriptions.items())


def sync(path):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "a") as file:
        os.fsync(file.fileno())
    return str(path)


def mount(cleanup, target, *arguments):
    target.mkdir(parents=True, exist_ok=True)
    harness.run(["mount", *arguments, target])
    cleanup.callback(harness.run, ["umount", "--lazy", target])


def events_by_sub(stream, last):
    found = {}
    for record in stream.until(lambda record: record["type"] == "event" and last(record)):
        if record["type"] == "event":
            found.setdefault(record["sub"], []).append(record)
    return found


def test_a_trace_under_the_unit_prints_the_hosts_paths(service, scratch, cleanup):
    unit = service()
    trace = unit.spawn_ctl("trace", "kprobe:vfs_fsync_range", "--fetch", "path(file) as path",
                           "--until", "return", "--filter", 'comm != "systemd-journal"')
    trace.output.next("hello")

    def expect(path, truncated=None):
        event = trace.output.next("event")
        assert (event["fields"]["path"], event.get("truncated")) == (path, truncated)
        assert event["end"]["fields"]["ret"] == 0

    expect(sync(scratch / "a b" / "é"))
    expect(sync("/dev/shm/synced"))
    mount(cleanup, scratch / "new mount", "-t", "tmpfs", "none")
    expect(sync(scratch / "new mount/d/file"))
    mount(cleanup, scratch / "bound", "--bind", scratch / "new mount/d")
    expect(sync(scratch / "bound/file"))
    expect(sync(scratch / "3/4/5/6/7/8"))
    sync(scratch / "3/4/5/6/7/8d/9/10")
    expect(".../3/4/5/6/7/8d/9/10", ["path"])

    # A container's own mounts: the host sees the first elsewhere, and the second not at all.
    harness.run(["unshare", "--mount", "sh", "-c",
                 f"mount --bind '{scratch}/a b' /mnt && sync /mnt/é && mount -t tmpfs none /mnt && "
                 "touch /mnt/hidden && sync /mnt/hidden"])
    expect(str(scratch / "a b" / "é"))
    expect(".../hidden", ["path"])
    os.fsync(memory := os.memfd_create("memory"))
    os.close(memory)
    expect(None)

    # The types and the list of functions are freed again.
    harness.wait_for(lambda: int(unit.proc_status("RssAnon")) < 4096, "the cache to be freed")
    trace.send_signal(signal.SIGINT)
    trace.output.rest()
    trace.finish()
    harness.wait_for(lambda: not Path("/sys/kernel/tracing/kprobe_events").read_text())


def test_filters_on_paths_keep_every_match(start, scratch, cleanup):
    filters = {"below": f'path ~ "{scratch}/in/*"', "outside": f'path !~ "{scratch}/in/*"',
               "suffix": 'path ~ "*.db"', "equal": f'path == "{scratch}/in/a.db"',
               "either": f'path ~ "/run/*" or (datasync == 0 and path ~ "{scratch}/o?t/*")'}
    daemon = start(config(**{name: f"{SYNC}\nfilter = {text}" for name, text in filters.items()},
                          all=SYNC))
    stream = daemon.stream()
    mount(cleanup, scratch / "in/later", "-t", "tmpfs", "none")
    (scratch / "out").mkdir()
    mount(cleanup, scratch / "in/bound", "--bind", scratch / "out")
    inside = [sync(scratch / "in" / name) for name in ("a.db", "b/c/d", "later/e", "bound/f")]
    outside = [sync(name) for name in (scratch / "out/in/g.db", scratch / "inn", "/run/synced")]
    sync(scratch / "in/4/5/6/7/8/9/10/deep")
    deep = ".../4/5/6/7/8/9/10/deep"
    sync(scratch / "in/last.db")
    time.sleep(0.2)
    sync(scratch / "end")
    found = events_by_sub(stream, lambda event: event["sub"] == "all" and
                          event["fields"]["path"].endswith("/end"))
    paths = {name: [event["fields"]["path"] for event in events
                    if not re.search("/(end|last.db)$", event["fields"]["path"])]
             for name, events in found.items()}
    assert paths == {"all": [*inside, *outside, deep], "below": [*inside, deep],
                     "outside": [*outside, deep], "suffix": [inside[0], outside[0]],
                     "equal": inside[:1], "either": [outside[0], outside[2], deep]}

    # What the kernel rejects takes no room in a ring, and so is never reported as lost.
    daemon.reload(config(small=f"{SYNC}\nfilter = {filters['below']}\nbuffer = 16K"))
    with daemon.frozen(), open(scratch / "inn") as other, open("/run/synced") as run:
        for _ in range(100):
            os.fsync(other.fileno())
            os.fsync(run.fileno())
        sync(inside[0])
    assert stream.events(1, "small")[0]["fields"]["path"] == inside[0]
    assert not any(daemon.status("small")["lost"].values())


def test_values_have_their_types(start, scratch, cleanup):
    server = cleanup.enter_context(socket.create_server(("::", 0), family=socket.AF_INET6,
                                                        dualstack_ipv6=True))
    port = server.getsockname()[1]
    common = "sk->__sk_common"
    connect = (f"event = kprobe:tcp_connect\nfetch = {common}.skc_dport as port, "
               f"ipv4({common}.skc_daddr) as v4, ipv6(&{common}.skc_v6_daddr) as v6\n"
               f"fetch = {common}.skc_family, {common}.skc_reuse, sk->sk_socket->state, "
               "((struct tcp_sock *)sk)->inet_conn.icsk_ca_ops->name, sk->sk_uid, "
               "sk->sk_filter->prog->len as missing, str(sk->sk_user_data) as nothing")
    stream = start(config(
        all=connect,
        equal=f"{connect}\nfilter = port == {port} and v4 == 127.1.0.0/16",
        order=f"{connect}\nfilter = port > {port - 1} and port < {port + 1} and skc_reuse == 1",
        null=f'{connect}\nfilter = not missing == 0 and nothing !~ "*"',
        never=f'{connect}\nfilter = missing != 7 or nothing != "x"',
        groups=f"{connect}\ninterval = 1s\nby = port, missing\nsum = skc_reuse",
        unknown=f"{connect}\ninterval = 1s\nhistogram = missing",
        seek="event = kprobe:vfs_llseek, kprobe:generic_file_llseek_size\nuntil = return\n"
             "fetch = (s64)arg1 as raw, file->f_inode->i_size, file->f_path.dentry->d_iname[1]",
    )).stream()
    (scratch / "file").write_text("12345")
    with open(scratch / "file", "rb", buffering=0) as file:
        assert file.seek(-2, os.SEEK_END) == 3
    seek = event_with(stream, sub="seek", offset=-2)
    assert seek["fields"].items() >= {"raw": -2, "whence": 2, "i_size": 5, "d_iname": 105}.items()
    assert seek["end"]["fields"] == {"ret": 3}

    with socket.socket() as first, socket.socket(socket.AF_INET6) as second:
        first.connect(("127.1.2.3", port))
        second.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        second.connect(("::1", port))
    records = []
    while (sum(record["count"] for record in records if record.get("sub") == "groups") < 2 or
           sum(record["lost"] for record in records if record.get("sub") == "unknown") < 2):
        records.append(stream.record())
    four, six = [record for record in records if record.get("sub") == "all"]
    assert four["fields"].items() >= {
        "port": port, "v4": "127.1.2.3", "skc_reuse": 0, "sk_uid": 0, "missing": None,
        "name": Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip(),
        "nothing": None}.items()
    assert four["text"] == {"skc_family": "AF_INET", "state": "SS_UNCONNECTED"}
    assert (six["fields"]["v6"], six["fields"]["skc_reuse"]) == ("::1", 1)
    assert {name: [record["text"]["skc_family"] for record in records if record.get("sub") == name]
            for name in ("equal", "order", "null", "never")} == {
        "equal": ["AF_INET"], "order": ["AF_INET6"], "null": ["AF_INET", "AF_INET6"], "never": []}
    groups = [group for record in records for group in record.get("groups", [])]
    assert all(group["key"] == {"port": port, "missing": None} for group in groups)
    assert [sum(group[name] for group in groups) for name in ("count", "sum")] == [2, 1]


def event_with(stream, sub, **fields):
    return stream.until(lambda record: record.get("sub") == sub and
                        fields.items() <= record.get("fields", {}).items())[-1]


def test_values_equal_those_of_perf_probe(start, scratch, cleanup):
    """Seven arguments, so that on x86-64 the last lies on the stack."""
    names = "file addr len prot flags pgoff populate".split()
    numbers = " ".join(f"a{n}=$arg{n}:x64" for n in range(1, 9))
    harness.run(["perf", "probe", "--add", f"theirs:map=do_mmap {numbers}"])
    cleanup.callback(harness.run, ["perf", "probe", "--del", "theirs:map"])
    stream = start(config(ours="event = kprobe:do_mmap\nfetch = arg6, arg7",
                          theirs="event = theirs:map")).stream()
    (scratch / "file").write_bytes(bytes(1 << 20))
    with open(scratch / "file") as file:
        mmap.mmap(file.fileno(), 0x13000, offset=0x10000, prot=mmap.PROT_READ).close()
    found = {}
    while len(found) < 2:
        event = stream.next("event")
        if 0x13000 in event["fields"].values():
            found[event["sub"]] = event["fields"]
    ours = [int(value, 16) if isinstance(value, str) else value for value in found["ours"].values()]
    assert list(found["ours"])[:5] == names[:5]
    assert (found["ours"]["prot"], found["ours"]["pgoff"] * mmap.PAGESIZE) == (1, 0x10000)
    assert ours[:8] == list(found["theirs"].values()) and ours[-2:] == ours[6:8]


def test_a_system_call_has_its_whole_path_and_its_other_fields(start):
    call = "event = syscalls:sys_enter_openat"
    stream = start(config(
        plain=f"{call}\nfilter = flags & O_NOATIME",
        fetched=f"{call}\nfetch = str(filename) as path\nuntil = return\n"
                'filter = flags & O_NOATIME and dfd == AT_FDCWD and filename !~ "/skipped/*"',
        connect="event = syscalls:sys_enter_connect\nfilter = sa_family == AF_INET\n"
                "fetch = uservaddr->sa_family, ((struct sockaddr_in *)uservaddr)->sin_port as port",
    )).stream()
    with socket.socket(type=socket.SOCK_DGRAM) as datagram:
        datagram.connect(("127.0.0.1", 80))
    assert stream.next("event")["fields"]["port"] == (80 if READS_ZERO_BYTES else None)
    long = "/absent/" + "/".join(["x" * 99] * 30)
    kernel_address = ctypes.c_void_p(int(Path("/proc/kallsyms").open().readline(16), 16) or
                                     0xffffffff81000000)
    for path in b"/skipped/file", long.encode(), b"", kernel_address, b"y" * 5000:
        LIBC.openat(-100, path, os.O_NOATIME | os.O_WRONLY, 0)
    events = stream.events(9)
    plain = [event for event in events if event["sub"] == "plain"][1:]
    fetched = [event for event in events if event["sub"] == "fetched"]
    assert [(event["fields"].pop("path"), event.get("truncated"), event["end"]["text"]["ret"])
            for event in fetched] == [
        (long, None, "ENOENT"), ("" if READS_ZERO_BYTES else None, None, "ENOENT"),
        (None, None, "EFAULT"), ("y" * 4096, ["path"], "ENAMETOOLONG")]
    for member in "event", "fields", "text":
        assert [event[member] for event in fetched] == [event[member] for event in plain]


def test_errors_name_their_cause_and_modules_have_types(start, cleanup):
    harness.run(["modprobe", "sunrpc"])
    cleanup.callback(harness.run, ["modprobe", "--remove", "sunrpc"], status=None)
    daemon = start()
    listed = daemon.request("list", pattern="kprobe:vmlinux:*.isra.0")["events"]
    whole = {name.split(":")[1] for name in daemon.request("list", pattern="kprobe:*")["events"]}
    changed = next(name for each in listed if (name := re.split("[:.]", each)[2]) not in whole)
    for event, fetch, message in [
        ("kprobe:vfs_raed", "", "no such kernel function 'vfs_raed'.*did you mean 'vfs_read'"),
        (f"kprobe:{changed}", "", f"inlined or changed {changed}, and left {changed}\\."),
        ("kprobe:type_show", "", "'type_show' is ambiguous"),
        ("kprobe:memcpy", "", "does not allow a probe on memcpy"),
        ("kprobe:*", "", "more than the limit of 100"),
        ("kprobe:xfs:vfs_read", "", "vfs_read is in vmlinux, and not in xfs"),
        ("kprobe:vfs_read", "file->f_inod", "no member 'f_inod'; did you mean 'f_inode'.*f_path"),
        ("kprobe:vfs_read", "file->f_path.dentry" + "->d_parent" * 12, "limit of 63 characters"),
        ("kretprobe:vfs_read", "count", "add until = return"),
        ("sched:sched_switch", "prev", "fetch applies to probes"),
    ]:
        with pytest.raises(harness.RequestError, match=message):
            daemon.request("trace", event=event, **({"fetch": fetch} if fetch else {}))

    if harness.LINUX < (5, 11):  # Modules have no BTF there.
        return
    described = daemon.request("describe", event="kprobe:rpc_exit", fetch="task->tk_status")
    assert [(field["name"], field["c_type"]) for field in described["fields"]] == [
        ("task", "struct rpc_task *"), ("status", "int"), ("tk_status", "int")]
    with daemon.api() as client:
        client.request("trace", event="kprobe:sunrpc:rpc_exi?", fetch="task->tk_status")
        assert " sunrpc:rpc_exit " in Path("/sys/kernel/tracing/kprobe_events").read_text()


def test_without_btf_only_numbered_arguments_work(start, scratch):
    hide = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "-"]
    daemon = start(config(a="event = kprobe:vfs_fsync_range\nfetch = (loff_t)arg2 as end\n"
                            "until = return", b=f"{SYNC}\noptional = yes"), prefix=hide)
    stream = daemon.stream()
    with pytest.raises(harness.RequestError, match="needs the kernel's types.*has no BTF"):
        daemon.request("trace", event="kprobe:vfs_fsync_range", fetch="datasync")
    with open(scratch / "file", "w") as file:
        os.fsync(file.fileno())
    assert stream.next("event", sub="a")["fields"] == {"end": 2**63 - 1}
    assert daemon.status("b")["state"] == "waiting"
