"""Filters, as the real kernel runs them."""

import collections
import contextlib
import ctypes
import errno
import fnmatch
import operator
import os
import random
import re
import signal
import socket

import calls
import harness
import pytest
from subscriptions import Recorder

SEED = int(os.environ.get("TRACEPOINTD_SEED", 1))
FILTERS = 20 if harness.IN_GUEST else 100  # for each tracepoint
CALLS = 60 if harness.IN_GUEST else 120

INTS = [0, 1, 2, 7, 255, 256, 65536, 2**31 - 1, -1, -2, -100, -101, -65536, -2**31]
LONGS = INTS + [2**31, 2**32 - 1, 2**32, 2**53 + 1, 2**63 - 1, -2**32, -2**63]
WORDS = ["", "a", "ab", "ba", "a.so", "b.so.1", "/etc/a", "/etc/", "/et", "1a", "1", "a b", "it's"]
GLOBS = ["*", "a*", "*a", "*b*", "*.so", "*.so*", "/etc/*", "?", "??*", "[a-c]*", "[!a]*", "1*",
         "1?", "a*b", "*'*", "a", "*[0-9]"]
ORDERS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
          ">": operator.gt, ">=": operator.ge}
NAMES = {"ret": {-errno.EBADF: "-EBADF", -errno.EINVAL: "EINVAL"}, "olddfd": {-100: "AT_FDCWD"}}

# A filter's text, the plain evaluator of the same filter, and how many values it compares.
Filter = collections.namedtuple("Filter", "text passes size")


def number_test(rng, field, pool):
    def spell(value):
        named = NAMES.get(field, {}).get(value)
        return named or (hex(value) if value > 0 and rng.random() < 0.3 else str(value))

    kind, value = rng.choice([*ORDERS, "&", "in", "not in"]), rng.choice(pool)
    if kind == "&":
        return Filter(f"{field} & {spell(value)}", lambda call: bool(call[field] & value), 1)
    if kind in ORDERS:
        return Filter(f"{field} {kind} {spell(value)}",
                      lambda call: ORDERS[kind](call[field], value), 1)
    values = rng.sample(pool, 2)
    return Filter(f"{field} {kind} ({', '.join(map(spell, values))})",
                  lambda call: (call[field] in values) == (kind == "in"), 2)


def string_test(rng, field):
    kind = rng.choice(["==", "!=", "~", "~", "!~", "in"])
    if kind in ORDERS:
        word = rng.choice(WORDS)
        return Filter(f'{field} {kind} "{word}"', lambda call: ORDERS[kind](call[field], word), 0)
    if kind == "in":
        words = rng.sample(WORDS, 2)
        return Filter(f'{field} in ("{words[0]}", "{words[1]}")',
                      lambda call: call[field] in words, 0)
    glob = rng.choice(GLOBS)
    return Filter(f'{field} {kind} "{glob}"',
                  lambda call: fnmatch.fnmatchcase(call[field], glob) == (kind == "~"), 0)


def random_filter(rng, pools, depth):
    """Parentheses are left out wherever precedence makes them needless."""
    def alternatives(depth):
        return joined(["||", "or"], any, lambda: joined(["&&", "and"], all, lambda: one(depth)))

    def joined(spellings, combine, make):
        parts = [make() for _ in range(rng.choice([1, 1, 2]))]
        return Filter(f" {rng.choice(spellings)} ".join(part.text for part in parts),
                      lambda call: combine(part.passes(call) for part in parts),
                      sum(part.size for part in parts))

    def one(depth):
        if depth and rng.random() < 0.4:
            inner, sign = alternatives(depth - 1), rng.choice(["", "!", "not "])
            return Filter(f"{sign}({inner.text})",
                          lambda call: inner.passes(call) != bool(sign), inner.size)
        field = rng.choice(list(pools))
        if pools[field] is WORDS:
            return string_test(rng, field)
        return number_test(rng, field, pools[field])

    return alternatives(depth)


def register(rng, value, is_dirty):
    """An int as callers leave it in a register: over zeros, over its sign, or over anything."""
    upper = rng.getrandbits(32) if is_dirty else rng.choice([0, value >> 32])
    return (upper << 32 | value & 0xffffffff) % 2**64


class Arguments:
    """ints and user strings. The flags are invalid, so the call fails before it looks at them."""

    event = "sys_enter_renameat2"
    pools = {"olddfd": INTS, "newdfd": INTS, "oldname": WORDS, "newname": WORDS}

    def make(self, rng, number):
        call = {field: rng.choice(pool) for field, pool in self.pools.items()}
        if harness.LINUX < (6, 1):  # It takes an empty string for one that cannot be read.
            call.update({name: call[name] or "a" for name in ("oldname", "newname")})
        call["is_dirty"] = rng.random() < 0.3
        old, new = (ctypes.create_string_buffer(call[name].encode())
                    for name in ("oldname", "newname"))
        result = calls.syscall(
            "renameat2", register(rng, call["olddfd"], call["is_dirty"]), ctypes.addressof(old),
            register(rng, call["newdfd"], call["is_dirty"]), ctypes.addressof(new),
            0x10000000 + number)
        assert result == -errno.EINVAL
        return call, {"olddfd": call["olddfd"], "flags": 0x10000000 + number}


class Longs:
    """A signed 64-bit argument, which the kernel takes for unsigned."""

    event = "sys_enter_lseek"
    pools = {"offset": LONGS, "whence": [100, 101, 255, 256, 2**31, 2**32 - 1]}

    def make(self, rng, number):
        call = {field: rng.choice(pool) for field, pool in self.pools.items()}
        calls.syscall("lseek", 100000 + number, call["offset"], call["whence"])
        return call, {**call, "fd": 100000 + number}


class Results:
    """A field that the kernel itself compares as signed."""

    event = "sys_exit_lseek"
    pools = {"ret": [value for value in LONGS if value >= 0] + [-errno.EBADF, -errno.EINVAL]}

    def make(self, rng, number):
        fd, wanted = os.memfd_create("seek"), rng.choice(self.pools["ret"])
        call = {"ret": calls.syscall("lseek", -1 if wanted == -errno.EBADF else fd, wanted, 0)}
        os.close(fd)
        return call, call


class Names:
    """Strings in arrays of fixed size."""

    event = "task:task_rename"
    pools = {"oldcomm": WORDS, "newcomm": WORDS}

    def __init__(self):
        self.comm = "first"

    def make(self, rng, number):
        call = {"oldcomm": self.comm, "newcomm": rng.choice(WORDS)}
        calls.set_comm(call["newcomm"])
        self.comm = call["newcomm"]
        return call, call


@pytest.mark.parametrize("kind", [Arguments, Longs, Results, Names])
def test_random_filters_select_what_a_plain_evaluator_selects(start, thread, kind):
    rng, work = random.Random(SEED), kind()
    filters = {f"f{i}": random_filter(rng, kind.pools, i % 3) for i in range(FILTERS)}
    thread.run(calls.set_comm, "first")
    recorder = Recorder(start, {
        name: f"event = {kind.event}\nbuffer = 64K\nfilter = {thread.filter} && ({each.text})"
        for name, each in filters.items()})
    made = thread.run(lambda: [work.make(rng, number) for number in range(CALLS)])
    found = recorder.events()

    telling = 0
    for name, each in filters.items():
        seen = [{key: event["fields"][key] for key in made[0][1]} for event in found[name]]
        expected = [fields for call, fields in made if each.passes(call)]
        if each.size > 4:  # it may have the short form, which assumes clean registers
            dirty = [fields for call, fields in made if call.get("is_dirty")]
            seen, expected = ([fields for fields in side if fields not in dirty]
                              for side in (seen, expected))
        assert seen == expected, each.text
        telling += 0 < len(expected) < CALLS
    assert telling > FILTERS / 2


def count_hits(start, thread, event, filters, work):
    recorder = Recorder(start, {
        f"f{i}": f"event = {event}\nbuffer = 64K\nfilter = {thread.filter} && ({text})"
        for i, text in enumerate(filters)})
    thread.run(work)
    found = recorder.events()
    return {text: len(found[f"f{i}"]) for i, text in enumerate(filters)}


def test_both_register_forms_of_an_int_match_and_read_alike(start, thread):
    recorder = Recorder(start, {
        "cwd": f"event = sys_enter_renameat2\nfilter = {thread.filter} and olddfd == -100",
        "bad": f"event = sys_enter_lseek\nfilter = {thread.filter} and fd < 0"})
    for value in (0xffffff9c, 0xffffffffffffff9c, 100, 0x7fffff9c):
        thread.run(calls.syscall, "renameat2", value, 0, 0, 0, 0x10000000)
        thread.run(calls.syscall, "lseek", value, 0, 99)
    found = recorder.events()
    assert [event["fields"]["olddfd"] for event in found["cwd"]] == [-100, -100]
    assert [event["text"]["olddfd"] for event in found["cwd"]] == ["AT_FDCWD", "AT_FDCWD"]
    assert [event["fields"]["fd"] for event in found["bad"]] == [0xffffff9c, 0xffffff9c]


def test_signals_go_by_name(start, thread):
    def work():
        for number in (signal.SIGURG, signal.SIGWINCH, signal.SIGWINCH):
            signal.raise_signal(number)

    expected = {"sig == SIGURG": 1, "sig in (SIGURG, SIGWINCH)": 3, "sig == SIGKILL": 0,
                "sig not in (SIGURG, SIGCHLD, SIGALRM)": 2}
    assert count_hits(start, thread, "signal_generate", expected, work) == expected


def test_paths_flags_and_errors_select_opens(start, thread, scratch):
    def work():
        os.close(os.open(scratch / "new", os.O_WRONLY | os.O_CREAT))
        os.close(os.open("/etc/passwd", os.O_RDONLY))
        with pytest.raises(FileNotFoundError):
            os.open(scratch / ("long" * 40 + ".conf"), os.O_RDONLY)

    expected = {'filename ~ "/etc/*"': 1, 'filename !~ "/etc/*"': 2, 'filename ~ "*g.conf"': 1,
                'filename.ustring == "/etc/passwd"': 1, "flags & O_CREAT": 1, "dfd == AT_FDCWD": 3}
    assert count_hits(start, thread, "sys_enter_openat", expected, work) == expected
    expected = {"ret == -ENOENT": 1, "ret >= 0": 2, "ret == -EACCES": 0}
    assert count_hits(start, thread, "sys_exit_openat", expected, work) == expected


def test_states_and_ipv4_addresses_select_connections(start, thread):
    with socket.create_server(("127.0.3.1", 0)) as server:
        def work():
            socket.create_connection(server.getsockname()).close()

        opening = f"newstate == TCP_SYN_SENT and dport == {server.getsockname()[1]}"
        expected = {opening: 1, f"{opening} and family == AF_INET6": 0,
                    f"{opening} and daddr == 127.0.3.1": 1, f"{opening} and daddr == 127.0.3.2": 0,
                    f"{opening} and daddr == 127.0.2.0/23": 1,
                    f"{opening} and daddr == 127.0.2.0/24": 0}
        assert count_hits(start, thread, "inet_sock_set_state", expected, work) == expected


def test_a_flag_of_several_bits_does_not_match_one_of_them(start, thread, scratch):
    def work():
        for path, flags in [(scratch, os.O_DIRECTORY), (scratch, os.O_TMPFILE | os.O_RDWR),
                            ("/dev/null", os.O_DSYNC), ("/dev/null", os.O_SYNC)]:
            with contextlib.suppress(OSError):  # not every file system has O_TMPFILE
                os.close(os.open(path, flags))

    expected = {"flags & O_TMPFILE": 1, "flags & O_SYNC": 1, "flags & (O_SYNC | O_TMPFILE)": 2,
                "flags & (O_SYNC | O_RDWR)": 2, "not flags & O_TMPFILE": 3, "flags & O_DSYNC": 2,
                f"flags & {os.O_SYNC}": 2}
    assert count_hits(start, thread, "sys_enter_openat", expected, work) == expected


# Under emulation, the kernel leaves the server's side of a handshake to ksoftirqd.
@pytest.mark.host_only
def test_an_ipv6_peer_is_in_no_ipv4_network(start, thread):
    if not socket.has_dualstack_ipv6():
        pytest.skip("this kernel has no IPv6")

    def work():
        # Over loopback, the server's side of the handshake runs in this thread too.
        for host, source in [("::1", "::1"), ("::ffff:127.0.0.1", "::ffff:127.0.0.1"),
                             ("::ffff:127.0.0.1", "::ffff:127.0.0.6")]:
            with socket.socket(socket.AF_INET6) as server:
                server.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
                server.bind((host, 0))
                server.listen()
                socket.create_connection(server.getsockname()[:2], None, (source, 0)).close()

    accepted, opening = "oldstate == TCP_SYN_RECV and daddr", "newstate == TCP_SYN_SENT and"
    expected = {f"{accepted} == 127.0.0.0/8": 2, f"{accepted} != 127.0.0.0/8": 1,
                f"{accepted} == 127.0.0.6": 1, f"{accepted} not in (10.0.0.0/8, 127.0.0.0/8)": 1,
                f"{opening} saddr == 127.0.0.0/8": 2, f"{opening} daddr == 0.0.0.0/0": 2}
    assert count_hits(start, thread, "inet_sock_set_state", expected, work) == expected


def test_a_function_s_name_selects_addresses_in_it(start, check, thread):
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 3):
        assert check("[subscription a]\nevent = kfree_skb\n"
                     "filter = location.function == tcp_v4_rcv").returncode == 2
        return

    def work():
        with socket.socket() as closed, socket.socket() as client:
            closed.bind(("127.0.0.1", 0))
            assert client.connect_ex(closed.getsockname()) == errno.ECONNREFUSED

    expected = {"location.function == tcp_v4_rcv": 1, "location.function == schedule": 0,
                "location.function in (schedule, tcp_v4_rcv)": 1}
    assert count_hits(start, thread, "kfree_skb", expected, work) == expected


def test_comm_and_cpu_are_those_of_the_task(start, thread):
    def work():
        calls.set_comm("libfoo.so")
        calls.pin(harness.CPUS[-1])
        calls.syscall("lseek", -1, 0, 0)

    expected = {'comm == "libfoo.so"': 1, 'COMM ~ "*.so"': 1, 'comm !~ "lib*"': 0,
                f"cpu == {harness.CPUS[-1]}": 1, f"CPU != {harness.CPUS[-1]}": 0}
    assert count_hits(start, thread, "sys_enter_lseek", expected, work) == expected


@pytest.mark.parametrize("event, text, message", [
    ("raw_syscalls:sys_enter", "args[0] == 1", "column 1: the kernel cannot test an element of"),
    ("sys_enter_lseek", "fd == 1 && ofset > 2", "column 12: .* did you mean 'offset'"),
    ("inet_sock_set_state", "newstate == TCP_SYN_SNT", "column 13: .* mean 'TCP_SYN_SENT'"),
    ("inet_sock_set_state", "daddr_v6 == ::1", "column 1: the kernel cannot test 'daddr_v6'"),
    ("sys_enter_lseek", " or ".join(["offset == 1000000"] * 300), "the kernel's limit is 4095"),
], ids=["element", "field", "name", "address", "length"])
def test_a_filter_that_the_kernel_cannot_run_is_refused_everywhere(start, check, event, text,
                                                                   message):
    config = f"[subscription a]\nevent = {event}\nfilter = {text}\n"
    checked = check(config)
    assert checked.returncode == 2
    assert re.search(rf"check.conf:3: filter: .*{message}", checked.stderr)

    daemon = start()
    with pytest.raises(harness.RequestError, match=message):
        daemon.reload(config)
    with pytest.raises(harness.RequestError, match=message):
        daemon.request("trace", event=event, filter=text)
    assert daemon.status()["subscriptions"] == {}


def test_check_and_describe_show_the_compiled_filter(start, check):
    text, compiled = "sig in (SIGKILL, SIGSEGV)", "sig == 9 || sig == 11"
    checked = check(f"[subscription a]\nevent = signal_generate\nfilter = {text}",
                    "--log-level", "debug")
    assert checked.returncode == 0 and compiled in checked.stderr
    assert start().request("describe", event="signal_generate", filter=text)["filter"] == compiled


def test_a_name_that_can_never_match_gets_a_warning(check):
    checked = check('[subscription a]\nevent = sys_enter_lseek\n'
                    'filter = comm == "systemd-journald"')
    assert checked.returncode == 0
    assert re.search("check.conf:3: filter: column 1: .* at most 15 bytes", checked.stderr)
