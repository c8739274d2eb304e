"""The form for people: who, what and the result come first, and the rest only if it says more."""

import json
import os
import time

import harness
import pytest

PROCESS = {"id": "80-1", "parent_id": "7-1", "ppid": 7, "parent_comm": "bash", "uid": 0, "gid": 0,
           "euid": 0, "user": "root", "exe": "/usr/bin/app"}
CGROUP = {"path": "/system.slice/web.service", "unit": "web.service", "container": None,
          "pod": None}
SOCKET = {"skaddr": "0xffff8881034a2300", "oldstate": 7, "newstate": 2, "sport": 0, "dport": 443,
          "family": 2, "protocol": 6, "saddr": "192.0.2.1", "daddr": "192.0.2.7",
          "saddr_v6": "::ffff:192.0.2.1", "daddr_v6": "::ffff:192.0.2.7"}
CONNECTION = dict(
    event="sock:inet_sock_set_state", fields=SOCKET, cgroup=CGROUP, duration_ns=1_250_000,
    text={"oldstate": "TCP_CLOSE", "newstate": "TCP_SYN_SENT", "family": "AF_INET"},
    end={"event": "sock:inet_sock_set_state",
         "fields": {**SOCKET, "oldstate": 2, "newstate": 1, "sport": 40000},
         "text": {"oldstate": "TCP_SYN_SENT", "newstate": "TCP_ESTABLISHED"}})
HEAD = "2026-01-02 03:04:05.123456 a "


def show(*records, options=(), **environment):
    whole = [{"type": "event", "sub": "a", "seq": seq, "time": "2026-01-02T03:04:05.123456789Z",
              "mono_ns": seq, "cpu": 1, "pid": 80, "tid": 80, "comm": "app", **record}
             for seq, record in enumerate(records)]
    return harness.run([harness.TRACEPOINTCTL, "show", "--text", *options, "-"],
                       input="".join(json.dumps(record) + "\n" for record in whole),
                       env={"TZ": "UTC", "LC_ALL": "C.UTF-8", **environment}).stdout


CASES = {
    "a connection": (CONNECTION, "app[80] inet_sock_set_state TCP_SYN_SENT 192.0.2.1:40000 <> "
                     "192.0.2.7:443 -> TCP_ESTABLISHED in 1.25ms unit=web.service"),
    "IPv6 in an interrupt": (
        dict(event="tcp:tcp_retransmit_skb", irq=True, process=PROCESS, fields={
            "sport": 22, "dport": 4000, "family": 10, "saddr": "0.0.0.0", "daddr": "0.0.0.0",
            "saddr_v6": "::1", "daddr_v6": "2001:db8::7"}),
        "(irq) tcp_retransmit_skb [::1]:22 <> [2001:db8::7]:4000"),
    "a TCP session": (
        dict(event="tcp-open", duration_ns=48_100_000, fields={
            "saddr": None, "saddr_v6": "::1", "sport": 4000, "daddr": None, "daddr_v6": "::1",
            "dport": 80, "direction": "outbound"}, end={"event": "tcp-close", "fields": {
                "reason": "closed", "error": None, "bytes_sent": 7, "bytes_received": 0}}),
        "app[80] outbound [::1]:4000 <> [::1]:80 -> closed bytes_sent=7 bytes_received=0 "
        "in 48.1ms"),
    "a call and its result": (
        dict(event="uprobe:/bin/app:ns::open", duration_ns=900,
             fields={"name": "/a=b", "buffer": "0x7ffc1234", "none": None, "empty": "", "n": 0},
             end={"event": "uretprobe:/bin/app:ns::open", "fields": {"ret": -2},
                  "text": {"ret": "ENOENT"}}),
        'app[80] ns::open name="/a=b" n=0 -> ret=ENOENT in 900ns'),
    "permissions": (dict(event="syscalls:sys_enter_fchmod", fields={"fd": 3, "mode": 0o4755}),
                    "app[80] sys_enter_fchmod fd=3 mode=04755"),
    "another mode": (dict(event="syscalls:sys_enter_fallocate", fields={"fd": 3, "mode": 16}),
                     "app[80] sys_enter_fallocate fd=3 mode=16"),
    "nothing but a pointer": (dict(event="page-faults:u", fields={"addr": "0x7ffc1234"}),
                              "app[80] page-faults:u addr=0x7ffc1234"),
    "a changed file": (
        dict(event="watch:/etc", fields={"op": "rename", "path": "/etc/a b", "new_path": "/etc/c"},
             process={**PROCESS, "login_uid": 1000, "login_user": "ann", "session": 3, "cwd": "/",
                      "ancestors": [{"pid": 7, "comm": "sudo"}, {"pid": 6, "comm": "sshd"}]}),
        'app[80] rename "/etc/a b" /etc/c user=root login_user=ann ancestors=sudo[7] < sshd[6] '
        "exe=/usr/bin/app cwd=/"),
    "an exec in a pod": (
        dict(event="sched:sched_process_exec", fields={"filename": "/usr/bin/app", "pid": 80},
             process={**PROCESS, "user": None, "uid": 5, "cmdline": ["app", "a b", ""]},
             cgroup={**CGROUP, "container": "f" * 64, "pod": "1-2", "container_name": "web",
                     "image": "web:1", "pod_name": "web-0", "namespace": "shop"},
             truncated=[".process.cmdline"]),
        "app[80] sched_process_exec /usr/bin/app (truncated .process.cmdline) uid=5 "
        "container_name=web pod_name=web-0 image=web:1 namespace=shop parent=bash[7] euid=0 "
        '$ app "a b" ""'),
    "a crash": (
        dict(event="sched:sched_process_exit", fields={"comm": "app", "pid": 80, "prio": 120},
             process={"exit": {"signal": "SIGSEGV", "core": True}, "runtime_ns": 2 * 10**9}),
        "app[80] sched_process_exit -> killed by SIGSEGV (core dumped) after 2.00s"),
    "an exit": (dict(event="sched:sched_process_exit", process={"exit": {"code": 3}}),
                "app[80] sched_process_exit -> exit 3"),
    "an OOM kill": (
        dict(event="oom:mark_victim", fields={"pid": 9}, process=PROCESS,
             subject={"pid": 9, "comm": "java", "cgroup": CGROUP},
             stack={"kernel": ["mark_oom_victim+0x1f", "out_of_memory+0x2"]}),
        "app[80] mark_victim subject=java[9] user=root parent=bash[7] exe=/usr/bin/app\n"
        "    subject: unit=web.service\n    kernel: mark_oom_victim < out_of_memory"),
    "a capture": (
        {"type": "capture", "trigger": {"sub": "oom", "seq": 3}, "complete": False,
         "from": "2026-01-02T03:04:00Z", "until": "2026-01-02T03:04:10Z"},
        "-- capture, triggered by oom: from 2026-01-02 03:04:00.000000 until "
        "2026-01-02 03:04:10.000000 (INCOMPLETE)"),
}


@pytest.mark.parametrize("record, line", CASES.values(), ids=CASES)
def test_a_line_leads_with_who_what_and_the_result(record, line):
    assert show(record) == f"{HEAD}{line}\n"


def test_wrapping_fits_the_width_and_loses_no_word():
    records = [record for record, _ in CASES.values() if "type" not in record]
    wrapped = show(*records, COLUMNS="60")
    assert max(map(len, wrapped.splitlines())) <= 60
    assert wrapped.split() == show(*records).split()


def test_verbose_leaves_nothing_out():
    text = show({**CONNECTION, "process": PROCESS}, options=["--verbose"])
    assert text.startswith(f"{HEAD}app[80] cpu1 sock:inet_sock_set_state skaddr=0xffff8881034a2300")
    assert [name for name in [*SOCKET, *PROCESS, *CGROUP] if f" {name}=" not in text] == []


def test_each_record_has_its_own_time():
    times = ["03:04:05.000001999Z", "03:04:05.000002000Z", "03:04:06.5+01:00",
             "03:04:05.000003000Z"]
    lines = show(*({"time": f"2026-01-02T{time}"} for time in times)).splitlines()
    assert [line.split()[1] for line in lines] == [
        "03:04:05.000001", "03:04:05.000002", "02:04:06.500000", "03:04:05.000003"]


def test_a_span_that_ends_today_has_both_dates():
    now = harness.rfc3339(time.time_ns())
    gap = {"type": "gap", "reason": "restart", "from": "2020-01-02T23:00:00Z", "until": now}
    assert f"from 2020-01-02 23:00:00.000000 until {now[:10]} {now[11:26]}" in show(gap)


def test_a_trace_shows_a_pointer_that_it_was_asked_for(start):
    def traced(*options):
        return daemon.ctl("trace", "--text", "sys_enter_read", *options, "--", "head", "-c1",
                          os.devnull).stdout

    daemon = start()
    assert " count=" in traced() and " buf=" not in traced()
    assert " buf=" in traced("--fields", "buf, count")
