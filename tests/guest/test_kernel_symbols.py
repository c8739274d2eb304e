"""Kernel code that comes and goes is named, and never after its neighbour."""

import collections
import os
import re
import socket

import harness
import pytest

# Loads a long program under the name in its argument, or as a classic filter, which has no symbol.
# It runs the program when its input has a byte.
PROGRAM = """
#include <linux/bpf.h>
#include <linux/filter.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
#define N 1000
static struct bpf_insn code[N];
static struct sock_filter classic[N];
static union bpf_attr load;
static char packet[64];
int main(int argc, char **argv) {
    int pair[2], is_classic = !strcmp(argv[1], "classic");
    for (int i = 0; i < N; i++) {
        code[i] = (struct bpf_insn){ BPF_ALU64 | (i & 1 ? BPF_ADD : BPF_DIV), .imm = 3 };
        classic[i] = (struct sock_filter){ BPF_ALU | (i & 1 ? BPF_ADD : BPF_DIV), .k = 3 };
    }
    code[0].code = BPF_ALU64 | BPF_MOV;
    code[N - 1] = (struct bpf_insn){ BPF_JMP | BPF_EXIT };
    classic[N - 1] = (struct sock_filter){ BPF_RET };
    load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    load.insn_cnt = N, load.insns = (long)code, load.license = (long)"MIT";
    strcpy(load.prog_name, argv[1]);
    struct sock_fprog filter = { N, classic };
    socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
    int fd = is_classic ? 0 : syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
    if (is_classic ? setsockopt(pair[0], SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter)
                   : setsockopt(pair[0], SOL_SOCKET, SO_ATTACH_BPF, &fd, sizeof fd))
        return 1;
    write(1, "{}\\n", 3);
    for (read(0, packet, 1);;)
        send(pair[1], packet, 1, MSG_DONTWAIT), recv(pair[0], packet, 1, MSG_DONTWAIT);
}
"""
PROFILE = "[subscription a]\nevent = cpu-clock\nfrequency = 199\nstack = kernel"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("bpf") / "sums"
    harness.run(["cc", "-w", "-o", path, "-xc", "-"], input=PROGRAM)
    return path


@pytest.fixture
def load(program, spawn):
    def load_program(name):
        process = spawn([program, name], bufsize=0)
        assert process.output.line()
        return process
    return load_program


def names_in(stream, process):
    """Runs a program, and returns what its samples in generated code are named."""
    names = collections.Counter()
    process.stdin.write(b".")
    while names.total() < 10:
        frames = stream.next("event", pid=process.pid)["stack"]["kernel"]
        names.update(re.findall(r"^(0x)|^bpf_prog_[0-9a-f]{16}_(\w+)", frames[0] if frames else ""))
    process.kill()
    process.wait()
    return {address or name for address, name in names}


def test_each_bpf_program_has_its_own_name_or_none(start, load):
    early, unnamed = load("early"), load("classic")
    stream = start(PROFILE).stream()
    assert names_in(stream, unnamed) == {"0x"}
    assert names_in(stream, early) == {"early"}
    assert names_in(stream, load("late")) == {"late"}
    assert names_in(stream, load("in_its_place")) == {"in_its_place"}
    assert names_in(stream, load("classic")) == {"0x"}


def test_the_shipped_unit_names_the_programs_that_it_saw_loaded(service, load):
    early = load("early")
    stream = service(PROFILE).stream()
    assert names_in(stream, load("late")) == {"late"}
    assert names_in(stream, early) == {"0x"}


def test_a_module_is_named_each_time_that_it_is_loaded(service):
    def send():
        """The dummy device frees each packet in dummy_xmit()."""
        with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as sender:
            sender.sendto(bytes(64), ("dummy0", 0))
        return " ".join(stream.next("event")["stack"]["kernel"])

    stream = service('[subscription a]\nevent = skb:consume_skb\nstack = kernel\n'
                     f"pid = {os.getpid()}").stream()
    for _ in range(2):
        harness.run(["modprobe", "dummy", "numdummies=1"])
        try:
            harness.run(["ip", "link", "set", "dummy0", "up"])
            harness.wait_for(lambda: "dummy_xmit+" in send())
        finally:
            harness.run(["rmmod", "dummy"])


def test_the_place_of_a_drop_in_a_module_is_named(service, cleanup):
    stream = service("[subscription a]\nevent = skb:kfree_skb\ninterval = 200ms\n"
                     "by = location").stream()
    harness.run(["ip", "link", "add", "tunnel", "up", "type", "ipip", "local", "127.0.0.1"])
    cleanup.callback(harness.run, ["modprobe", "--remove", "ipip"])

    def drop():
        """The tunnel has no other end, so it drops the packet."""
        with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as sender:
            sender.sendto(b"\x45" + bytes(63), ("tunnel", 0x800))
        groups = stream.next("summary")["groups"]
        return any("tunnel_xmit+" in group.get("text", {}).get("location", "") for group in groups)

    harness.wait_for(drop)
