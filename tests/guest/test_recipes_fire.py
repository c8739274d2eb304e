"""Each recipe, linked into conf.d of the shipped unit, reports a real cause."""

import ctypes
import mmap
import os
import re
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

import harness
import machine
import pytest

MS = 1_000_000
IS_X86 = os.uname().machine == "x86_64"
OOM_STATUS = 255 if harness.CGROUP_V1 else 1  # of systemd-run, which on v1 sees only the signal


@pytest.fixture
def recipe(installation, service, cleanup):
    """recipe(name) switches one on, and returns the stream. Keywords replace the recipe's keys."""
    def switch_on(name, **keys):
        link = installation.config_path.parent / "conf.d" / f"{name}.conf"
        link.symlink_to(installation.recipes / link.name)
        for key, value in keys.items():
            text = re.sub(rf"(?m)^{key} .*", f"{key} = {value}", link.read_text())
            link.unlink()
            link.write_text(text)
        cleanup.callback(link.unlink)
        return service().stream()
    return switch_on


def event_where(stream, test):
    return stream.until(lambda record: record["type"] == "event" and test(record))[-1]


def group_where(stream, sub, test):
    def matches(record):
        return [group for group in record.get("groups", []) if record["sub"] == sub and test(group)]
    return matches(stream.until(matches)[-1])[0]


def unit_context(name):
    """With cgroup v1, perf does not see systemd's units."""
    return None if harness.CGROUP_V1 else name


def in_unit(name, *command, memory, status=0):
    harness.run(["systemd-run", "--quiet", "--wait", "--collect", f"--unit={name}",
                 f"--property=MemoryMax={memory}", *command], status=status)


def python(code, status=0):
    harness.run([sys.executable, "-S", "-c", f"import os, signal\n{code}"], status=status)


def syscall(number, *arguments):
    return ctypes.CDLL(None).syscall(*(ctypes.c_long(each) if isinstance(each, int) else each
                                       for each in (number, *arguments)))


def drop_packets(cleanup, match):
    harness.run(["nft", "table inet test { chain in { type filter hook input priority 0; "
                 f"{match} drop; }}; }}"])
    cleanup.callback(harness.run, ["nft", "delete table inet test"])


def test_dns_lookups_gives_the_name_the_result_and_the_wait(recipe, cleanup):
    """The resolver asks 127.0.0.1, where a socket takes the question and does not answer."""
    stream = recipe("dns-lookups")
    cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", 53))
    harness.run(["ln", "-sf", "/dev/null", "/etc/resolv.conf"])
    socket.getaddrinfo("127.0.0.7", "80")
    harness.run(["getent", "ahostsv4", "--no-addrconfig", "slow.invalid."], status=2,
                env={"RES_OPTIONS": "timeout:1 attempts:1"})
    quick, slow = stream.events(2)
    assert (quick["pid"], quick["fields"], quick["end"]["fields"]) == (
        os.getpid(), {"name": "127.0.0.7", "service": "80"}, {"ret": 0})
    assert (slow["fields"], slow["end"]["fields"]) == (
        {"name": "slow.invalid.", "service": None}, {"ret": socket.EAI_AGAIN})
    assert slow["duration_ns"] > 900 * MS


def test_execs_gives_arguments_without_secrets(recipe, spawn):
    stream = recipe("execs")
    process = spawn(["sh", "-c", "read line", "--password=hunter2", "https://me:hunter2@host/"])
    event = event_where(stream, lambda event: event["pid"] == process.pid)
    assert event["process"]["cmdline"] == ["sh", "-c", "read line", "--***", "https://***host/"]
    assert event["process"]["ppid"] == os.getpid()
    assert event["cgroup"]["unit"] == unit_context("agent.service")


def test_execs_sees_a_script_a_deleted_file_and_an_exec_from_a_thread(recipe, scratch):
    stream = recipe("execs")
    (scratch / "script").write_text("#!/bin/true\n")
    (scratch / "script").chmod(0o755)
    harness.run([scratch / "script"])
    python("fd = os.memfd_create('m'); os.write(fd, open('/bin/true', 'rb').read())\n"
           "import _thread; _thread.start_new_thread(os.execve, (fd, ['m'], {})); signal.pause()")
    event_where(stream, lambda event: event["fields"]["filename"] == str(scratch / "script"))
    event_where(stream, lambda event: event["fields"]["filename"].startswith("/dev/fd/"))


@pytest.mark.usefixtures("cgroup")
def test_oom_kills_sees_a_kill_for_the_host_and_each_of_a_group(recipe, spawn):
    stream = recipe("oom-kills")
    harness.run(["systemd-run", "--quiet", "--wait", "--collect", "--property=MemoryMax=8M",
                 "--property=OOMPolicy=kill", "sh", "-c", "sleep 99 & tail /dev/zero"], status=None)
    event_where(stream, lambda event: event["subject"]["comm"] == "sleep")
    victim = spawn(["sleep", "99"])
    Path(f"/proc/{victim.pid}/oom_score_adj").write_text("1000")
    Path("/proc/sysrq-trigger").write_text("f")
    event_where(stream, lambda event: event["subject"]["pid"] == victim.pid)


def test_oom_kills_names_the_victim_and_its_unit(recipe):
    stream = recipe("oom-kills")
    in_unit("glutton", "tail", "/dev/zero", memory="8M", status=OOM_STATUS)
    victim = stream.next("event")["subject"]
    assert victim["comm"] == "tail"
    assert victim["cgroup"]["unit"] == unit_context("glutton.service")


def test_before_oom_gives_what_ran_before_the_kill(recipe):
    stream = recipe("before-oom")
    harness.run(["sh", "-c", "sleep 0.2; :", "--token=hunter2"])
    in_unit("glutton", "tail", "/dev/zero", memory="8M", status=OOM_STATUS)
    *earlier, capture = stream.until("capture")
    assert [each["sub"] for each in earlier] == ["before-oom-victim"] * len(earlier)
    assert earlier[0]["subject"]["cgroup"]["unit"] == unit_context("glutton.service")
    assert (capture["trigger"], capture["complete"]) == (
        {"sub": "before-oom-victim", "seq": 0}, True)
    events = stream.until(lambda record: record["sub"] == "before-oom" and
                          record.get("event") == "oom:mark_victim")
    ran = [(each["process"]["cmdline"], each["cgroup"]["unit"]) for each in events
           if each.get("event") == "sched:sched_process_exec"]
    assert (["sh", "-c", "sleep 0.2; :", "--***"], unit_context("agent.service")) in ran
    assert (["/usr/bin/tail", "/dev/zero"], unit_context("glutton.service")) in ran


def test_before_slow_io_gives_the_requests_before_a_slow_one(recipe, cleanup, scratch):
    harness.run(["modprobe", "loop"])
    harness.run(["truncate", "--size=1M", scratch / "disk"])
    fast = harness.run(["losetup", "--find", "--show", scratch / "disk"]).stdout.strip()
    cleanup.callback(harness.run, ["losetup", "--detach", fast])
    harness.run(["modprobe", "null_blk", "irqmode=2", f"completion_nsec={600 * MS}"])
    cleanup.callback(harness.run, ["rmmod", "null_blk"])
    slow = Path("/sys/block/nullb0/dev").read_text().strip()
    stream = recipe("before-slow-io")
    for disk, size in (fast, "12K"), ("/dev/nullb0", "8K"):
        harness.run(["dd", "if=/dev/zero", f"of={disk}", "oflag=direct", f"bs={size}", "count=1"])
    alert, capture = stream.until("capture")[-2:]
    assert slow in [group["text"]["dev"] for group in alert["groups"]]
    assert capture["trigger"] == {"sub": "before-slow-io-alert", "seq": alert["seq"]}
    quick = event_where(stream, lambda event: event["fields"].get("bytes") == 12288)
    assert quick["late"] and quick["text"]["dev"] != slow
    cause = event_where(stream, lambda event: event["fields"].get("bytes") == 8192)
    assert cause["text"]["dev"] == slow and cause["duration_ns"] >= 600 * MS
    caller = event_where(stream, lambda event: event["fields"].get("nr_sector") == 16)
    assert (caller["comm"], caller["cgroup"]["unit"]) == ("dd", unit_context("agent.service"))


def test_failed_open_bursts_reports_only_the_program_past_the_threshold(recipe):
    stream = recipe("failed-open-bursts", interval="3s")
    harness.run(["ls", "/missing"], status=2)
    harness.run(["cat", *["/etc/passwd/x"] * 1500], status=1)
    assert [(group["key"], group["text"]) for group in stream.next("summary")["groups"]] == [
        ({"comm": "cat", "unit": unit_context("agent.service"), "end.ret": -20},
         {"end.ret": "ENOTDIR"})]


def test_fatal_signals_names_sender_and_target(recipe, workload):
    stream = recipe("fatal-signals")
    target = workload.spawn(wait=True)
    harness.run(["/bin/kill", "-KILL", target.pid])
    event = event_where(stream, lambda event: event["fields"]["pid"] == target.pid)
    assert (event["comm"], event["text"]["sig"]) == ("kill", "SIGKILL")
    assert event["subject"]["process"]["exe"] == str(harness.WORKLOAD)


def test_fatal_signals_sees_every_signal_that_can_end_a_process(recipe, spawn):
    stream = recipe("fatal-signals")
    harmless = {signal.SIGCHLD, signal.SIGCONT, signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN,
                signal.SIGTTOU, signal.SIGURG, signal.SIGWINCH}
    harness.run(["sh", "-c", "trap : USR1; trap '' HUP; kill -USR1 $$; kill -HUP $$"])
    for number in sorted({*range(1, 32), signal.SIGRTMIN, signal.SIGRTMAX} - harmless):
        target = spawn(["env", "--default-signal", "prlimit", "--core=0", "cat"],
                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        os.write(target.stdin.fileno(), b"running\n")
        target.stdout.readline()
        target.send_signal(number)
        assert target.wait() == -number
        event = stream.next("event")
        assert (event["fields"]["sig"], event["pid"], event["subject"]["pid"]) == (
            number, os.getpid(), target.pid)

    python("signal.setitimer(signal.ITIMER_REAL, 0.01); signal.pause()", -signal.SIGALRM)
    assert stream.next("event")["text"]["sig"] == "SIGALRM"


def test_crashes_reports_each_kind_of_fault(recipe, scratch):
    stream = recipe("crashes")
    (scratch / "crash.c").write_text("""
        #include <signal.h>
        int main(int count, char **arguments) {
            switch (count) {
            case 3: __builtin_abort();
#ifdef __x86_64__
            case 1: __asm__("int3");
            case 2: __builtin_trap();
            case 4: return count / (count - 4 + !arguments);
#else
            case 1: __builtin_trap();
            case 2: __asm__(".inst 0");
            case 4: raise(SIGFPE); /* arm64 does not trap a division by zero */
#endif
            default: return main(count, arguments) + 1;
            }
        }""")
    harness.run(["gcc", "-o", scratch / "crash", scratch / "crash.c"])
    for count, name in enumerate(["SIGTRAP", "SIGILL", "SIGABRT", "SIGFPE", "SIGSEGV"]):
        harness.run([scratch / "crash", *"x" * count], status=-signal.Signals[name])
        assert stream.next("event")["text"]["sig"] == name
    if harness.LINUX >= (5, 15):
        harness.run(["systemd-run", "--quiet", "--wait", "--collect",
                     "--property=SystemCallFilter=~uname", "uname"], status=None)
        assert stream.next("event")["text"]["sig"] == "SIGSYS"


def test_crashes_reports_a_fault_but_not_a_handled_signal(recipe):
    stream = recipe("crashes")
    harness.run(["sh", "-c", "trap : SEGV; kill -SEGV $$"])
    harness.run([sys.executable, "-S", "-c", "import ctypes; ctypes.string_at(0)"],
                status=-signal.SIGSEGV)
    event = stream.next("event")
    assert (event["comm"], event["text"]["sig"]) == ("python3", "SIGSEGV")
    assert "libc" in event["stack"]["user"][0]["file"]


def test_tcp_connections_tells_success_from_refusal(recipe):
    stream = recipe("tcp-connections")
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        socket.create_connection(address).close()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address)

    events = stream.events(3)
    (accepted,) = [event for event in events if event["sub"] == "tcp-accepts"]
    assert accepted["fields"]["sport"] == address[1]
    events.remove(accepted)
    assert [event["end"]["text"]["newstate"] for event in events] == ["TCP_ESTABLISHED",
                                                                      "TCP_CLOSE"]
    for event in events:
        assert (event["fields"]["daddr"], event["fields"]["dport"]) == address
        assert event["pid"] == os.getpid() and event["duration_ns"] > 0


def test_tcp_connections_sees_ipv6_multipath_syn_cookies_and_fast_open(recipe, cleanup):
    stream = recipe("tcp-connections")

    def listen(family, host, protocol=0):
        server = cleanup.enter_context(socket.socket(family, proto=protocol))
        server.bind((host, 0))
        server.listen()
        return server, cleanup.enter_context(socket.socket(family, proto=protocol))

    def expect_both_sides(server):
        port = server.getsockname()[1]
        assert {(event["sub"], event["fields"]["sport" if "end" not in event else "dport"])
                for event in stream.events(2)} == {("tcp-accepts", port), ("tcp-connects", port)}

    for family, host, protocol, cookies in [(socket.AF_INET6, "::1", 0, 1),
                                            (socket.AF_INET, "127.0.0.1", socket.IPPROTO_MPTCP, 1),
                                            (socket.AF_INET, "127.0.0.1", 0, 2)]:
        if protocol and not Path("/proc/sys/net/mptcp").exists():
            continue
        server, client = listen(family, host, protocol)
        with machine.setting("/proc/sys/net/ipv4/tcp_syncookies", cookies):
            client.connect(server.getsockname())
        expect_both_sides(server)

    # The handshake's last ACK is dropped, so the server closes before it is established.
    cleanup.enter_context(machine.setting("/proc/sys/net/ipv4/tcp_fastopen", 0x607))
    server, client = listen(socket.AF_INET, "127.0.0.1")
    drop_packets(cleanup, f"tcp dport {server.getsockname()[1]} tcp flags & syn == 0")
    client.sendto(b"?", socket.MSG_FASTOPEN, server.getsockname())
    with server.accept()[0] as accepted:
        accepted.recv(1)
    expect_both_sides(server)


def test_tcp_retransmits_sees_both_halves_of_an_ipv6_handshake(recipe, cleanup):
    stream = recipe("tcp-retransmits")
    server = cleanup.enter_context(socket.create_server(("::1", 0), family=socket.AF_INET6))
    drop_packets(cleanup, f"tcp sport {server.getsockname()[1]}")
    client = cleanup.enter_context(socket.socket(socket.AF_INET6))
    client.setblocking(False)
    client.connect_ex(server.getsockname())
    seen = set()
    event_where(stream, lambda event: seen.add(event["event"]) or len(seen) == 2)
    assert seen == {"tcp:tcp_retransmit_skb", "tcp:tcp_retransmit_synack"}


def test_tcp_retransmits_sees_a_lossy_loopback(recipe, cleanup):
    stream = recipe("tcp-retransmits")
    server = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    port = server.getsockname()[1]
    client = cleanup.enter_context(socket.create_connection(("127.0.0.1", port)))
    drop_packets(cleanup, f"tcp dport {port}")
    client.send(b"lost")
    event = stream.next("event")
    assert (event["fields"]["dport"], event["text"]["state"]) == (port, "TCP_ESTABLISHED")


def test_packet_drops_gives_the_reason(recipe):
    stream = recipe("packet-drops", interval="1s")
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(b"nobody listens", ("127.0.0.1", 9))
    if harness.LINUX < (5, 17):
        group_where(stream, "packet-drops", lambda group: group["key"] == {"reason": None})
        return
    group = group_where(stream, "packet-drops",
                        lambda group: group.get("text") == {"reason": "NO_SOCKET"})
    assert group["count"] == 1


@pytest.mark.skipif(harness.LINUX < (5, 17), reason=harness.NOT_APPLICABLE + "no drop reasons")
def test_packet_drops_sees_a_firewall_a_full_socket_and_a_full_queue(recipe, cleanup):
    stream = recipe("packet-drops", interval="1s")
    udp = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
    udp.bind(("127.0.0.1", 0))
    drop_packets(cleanup, "udp dport 9")
    for address in [("127.0.0.1", 9), *[udp.getsockname()] * 8]:
        udp.sendto(bytes(1000), address)
    harness.run(["tc", "qdisc", "add", "dev", "lo", "root", "pfifo", "limit", "0"])
    cleanup.callback(harness.run, ["tc", "qdisc", "del", "dev", "lo", "root"])
    udp.sendto(b"", ("127.0.0.1", 9))
    missing = {"NETFILTER_DROP", "SOCKET_RCVBUFF", "QDISC_DROP"}
    group_where(stream, "packet-drops",
                lambda group: missing.discard(group["text"]["reason"]) or not missing)


def test_slow_block_io_reports_a_slow_flush_with_or_without_data(recipe, cleanup, scratch):
    def attach(path):
        device = harness.run(["losetup", "--find", "--show", path]).stdout.strip()
        cleanup.callback(harness.run, ["losetup", "--detach", device])
        return device

    harness.run(["modprobe", "--all", "loop", "dm-delay"])
    harness.run(["truncate", "--size=1M", scratch / "disk"])
    fast = attach(scratch / "disk")
    harness.run(["dmsetup", "create", "--noudevsync", "slow", "--table",
                 f"0 2048 delay {fast} 0 0 {fast} 0 0 {fast} 0 200"])
    cleanup.callback(harness.run, ["dmsetup", "remove", "--noudevsync", "--deferred", "slow"])
    disk = attach("/dev/dm-0")
    stream = recipe("slow-block-io", interval="1s")
    for sync in ("conv=fsync", "oflag=direct,dsync"):
        harness.run(["dd", "if=/dev/zero", f"of={disk}", "bs=4K", "seek=1", "count=1", sync])
        event = stream.next("event")
        assert event["fields"]["rwbs"] == "FF" and event["duration_ns"] > 150 * MS
    group_where(stream, "block-latency", lambda group: group["histogram"]["max"] > 150 * MS)


def test_slow_block_io_reports_a_write_to_a_slow_disk(recipe, cleanup):
    harness.run(["modprobe", "null_blk", "irqmode=2", f"completion_nsec={200 * MS}"])
    cleanup.callback(harness.run, ["rmmod", "null_blk"])
    device = Path("/sys/block/nullb0/dev").read_text().strip()
    stream = recipe("slow-block-io", interval="1s")
    harness.run(["dd", "if=/dev/zero", "of=/dev/nullb0", "oflag=direct", "bs=8K", "count=1"])
    event = event_where(stream, lambda event: event["text"]["dev"] == device)
    assert event["fields"]["bytes"] == 8192 and "W" in event["fields"]["rwbs"]
    assert event["duration_ns"] >= 200 * MS
    group = group_where(stream, "block-latency", lambda group: group["text"]["dev"] == device)
    assert (group["count"], group["histogram"]["max"] >= 200 * MS) == (1, True)


def occupy_cpu(cpu, seconds):
    """The time counts from when it has the CPU, since starting a program can take as long."""
    harness.run(["taskset", "-c", cpu, "chrt", "--fifo", "1", sys.executable, "-c",
                 f"import time\nend = time.monotonic() + {seconds}\n"
                 "while time.monotonic() < end: pass"])


def test_run_queue_delay_sees_a_task_kept_from_its_cpu(recipe, workload):
    stream = recipe("run-queue-delay", interval="1s")
    workload.spawn(cpu=2, rate=100, count=10_000)
    occupy_cpu(2, seconds=2)
    histogram = group_where(stream, "run-queue-delay",
                            lambda group: group["histogram"]["max"] > 300 * MS)["histogram"]
    assert histogram["p50"] < 300 * MS


def test_run_queue_delay_sees_a_task_that_never_sleeps(recipe, spawn):
    spawn(["taskset", "-c", "2", "sh", "-c", "while :; do :; done"])
    stream = recipe("run-queue-delay", interval="1s")
    occupy_cpu(2, seconds=1)
    group_where(stream, "preemption-delay", lambda group: group["histogram"]["max"] > 300 * MS)


def test_reclaim_stalls_sees_a_cgroup_at_its_limit(recipe, scratch):
    stream = recipe("reclaim-stalls", interval="1s")
    harness.run(["truncate", "--size=24M", scratch / "file"])
    in_unit("cramped", "dd", f"if={scratch}/file", "of=/dev/null", "bs=1M", memory="16M")
    key = {"comm": "dd", "unit": unit_context("cramped.service")}
    group = group_where(stream, "cgroup-reclaim-stalls", lambda group: group["key"] == key)
    assert group["histogram"]["min"] > 0


@pytest.mark.parametrize("kind, zone_reclaim_mode", [("direct", 0), ("node", 1)])
def test_reclaim_stalls_sees_a_host_short_of_memory(recipe, scratch, cleanup, kind,
                                                    zone_reclaim_mode):
    stream = recipe("reclaim-stalls", interval="1s", by="comm, event")
    cleanup.enter_context(machine.setting("/proc/sys/vm/zone_reclaim_mode", zone_reclaim_mode))
    harness.run(["truncate", "--size=96M", scratch / "file"])
    free_kib = int(re.search(r"MemFree:\s*(\d+)", Path("/proc/meminfo").read_text())[1])
    # The reader keeps kswapd from its CPU, and so has to free memory itself.
    kswapd = int(harness.run(["pgrep", "kswapd0"]).stdout)
    os.sched_setaffinity(kswapd, {2})
    os.sched_setscheduler(kswapd, os.SCHED_IDLE, os.sched_param(0))
    reserve = "/proc/sys/vm/min_free_kbytes"
    harness.run(["taskset", "-c", "2", "sh", "-c", f"""
        usual=$(cat {reserve})
        echo {free_kib - 32 * 1024} > {reserve}
        dd if={scratch}/file of=/dev/null bs=1M
        echo $usual > {reserve}"""])
    key = {"comm": "dd", "event": f"vmscan:mm_vmscan_{kind}_reclaim_begin"}
    group = group_where(stream, "reclaim-stalls", lambda group: group["key"] == key)
    assert group["histogram"]["min"] > 0


@pytest.mark.usefixtures("cgroup")
def test_reclaim_stalls_sees_memory_high_and_compaction(recipe, scratch):
    stream = recipe("reclaim-stalls", interval="1s")
    harness.run(["truncate", "--size=24M", scratch / "file"])
    harness.run(["systemd-run", "--quiet", "--wait", "--collect", "--unit=high",
                 "--property=MemoryHigh=16M", "dd", f"if={scratch}/file", "of=/dev/null", "bs=1M"])
    group_where(stream, "cgroup-reclaim-stalls",
                lambda group: group["key"]["unit"] == unit_context("high.service"))

    harness.run(["sh", "-c", "echo 1 > /proc/sys/vm/compact_memory"])
    group_where(stream, "compaction-stalls", lambda group: group["key"]["comm"] == "sh")


def test_hardware_errors_attaches_to_what_this_kernel_has(recipe):
    assert "hardware-errors" in recipe("hardware-errors").hello["subscriptions"]
    with harness.Endpoint("/run/tracepointd") as unit:
        assert set(unit.status("hardware-errors")["events"]) >= {
            "ras:aer_event", "ras:arm_event", "ras:mc_event", "ras:non_standard_event"}


def test_module_loads_names_module_and_loader(recipe, cleanup):
    stream = recipe("module-loads")
    harness.run(["modprobe", "dummy", "numdummies=0"])
    cleanup.callback(harness.run, ["modprobe", "--remove", "dummy"])
    event = stream.next("event")
    assert (event["fields"]["name"], event["process"]["exe"]) == ("dummy", "/usr/bin/kmod")


def test_module_loads_names_who_made_the_kernel_load_one(recipe, cleanup):
    stream = recipe("module-loads")
    harness.run(["ip", "link", "add", "test0", "type", "ifb"])
    cleanup.callback(harness.run, ["modprobe", "--remove", "ifb"])
    request, load = stream.events(2)
    assert (request["comm"], request["fields"]["name"]) == ("ip", "rtnl-link-ifb")
    assert (load["comm"], load["fields"]["name"]) == ("modprobe", "ifb")


def fail_to_open(stream):
    """The event of a failure that follows a success."""
    os.close(os.open("/etc/passwd", os.O_RDONLY))
    with pytest.raises(NotADirectoryError):
        os.open("/etc/passwd/inside", os.O_RDONLY | os.O_NOATIME)
    return event_where(stream, lambda event: event["end"]["text"]["ret"] == "ENOTDIR")


def test_failed_opens_gives_the_path_and_the_error(recipe):
    event = fail_to_open(recipe("failed-opens"))
    assert event["pid"] == os.getpid() and event["fields"]["flags"] & os.O_NOATIME
    assert (event["fields"]["path"], event["text"]["dfd"]) == ("/etc/passwd/inside", "AT_FDCWD")


def test_failed_opens_sees_each_system_call_also_with_a_filter_on_the_path(installation, service):
    text = (installation.recipes / "failed-opens.conf").read_text()
    stream = service(text + 'filter = filename == "/absent/file"\n').stream()
    path, how = b"/absent/file", bytes(24)
    calls = {"openat": (257 if IS_X86 else 56, -100, path, 0),
             "openat2": (437, -100, path, how, len(how)),
             **({"open": (2, path, 0), "creat": (85, path, 0)} if IS_X86 else {})}
    for name, call in calls.items():
        syscall(*call)
        event = stream.next("event")
        assert (event["event"], event["end"]["text"]["ret"]) == (
            f"syscalls:sys_enter_{name}", "ENOENT")


def test_failed_pathless_opens_sees_io_uring_and_file_handles(recipe, cleanup):
    stream = recipe("failed-pathless-opens")
    syscall(304 if IS_X86 else 265, -100, bytes(16), 0)  # open_by_handle_at, with an empty handle
    assert stream.next("event")["end"]["text"]["ret"] == "EINVAL"
    if harness.LINUX < (5, 18):
        assert machine.journal("--unit=tracepointd", "--grep=failed-uring-opens: .*does not run")
        return

    parameters, path = ctypes.create_string_buffer(120), ctypes.create_string_buffer(b"/absent")
    ring = syscall(425, 1, parameters)  # io_uring_setup
    cleanup.callback(os.close, ring)
    (tail_offset,) = struct.unpack_from("I", parameters, 44)
    with mmap.mmap(ring, 256) as queue, mmap.mmap(ring, 64, offset=0x10000000) as entry:
        struct.pack_into("BBHiQQ", entry, 0, 18, 0, 0, -100, 0, ctypes.addressof(path))  # OPENAT
        struct.pack_into("I", queue, tail_offset, 1)
        assert syscall(426, ring, 1, 1, 1, 0, 0) == 1  # io_uring_enter
    assert stream.next("event")["end"]["text"]["res"] == "ENOENT"


def test_the_recipes_with_kprobes_fire(installation, service, scratch):
    """They share a daemon, since it takes seconds here to read the kernel's functions."""
    names = "opens", "slow-file-io", "denied-capabilities", "mounts"
    stream = service("".join((installation.recipes / f"{name}.conf").read_text()
                             for name in names)).stream()
    seen = []

    def expect(sub, event=None, **fields):
        seen.extend(stream.until(
            lambda record: record["type"] == "event" and record["sub"] == sub and
            event in (None, record["event"]) and fields.items() <= record["fields"].items()))
        return seen[-1]

    (scratch / "link").symlink_to("/etc/../etc/fstab")
    Path("/proc/self/status").read_text()
    os.close(os.open(scratch / "link", os.O_RDWR | os.O_CREAT))
    assert expect("opens", path="/etc/fstab")["text"]["f_flags"].startswith("O_RDWR|")

    harness.run(["sh", "-c", "sleep 0.1 | cat"])
    with open(scratch / "large", "wb", buffering=0) as file:
        file.write(bytes(32 << 20))
        os.fdatasync(file.fileno())
    write = expect("slow-file-io", "kprobe:vfs_write", path=str(scratch / "large"))
    assert write["end"]["fields"]["ret"] == 32 << 20
    expect("slow-file-io", "kprobe:ext4_sync_file", path=str(scratch / "large"))
    paths = [record["fields"]["path"] for record in seen if "path" in record.get("fields", {})]
    assert all(path and not path.startswith("/proc/") for path in paths)

    os.chroot("/")
    with harness.as_user(), pytest.raises(PermissionError):
        os.chroot("/")
    denial = expect("denied-capabilities", cap=18)
    assert (denial["text"]["cap"], denial["end"]["text"]["ret"]) == ("CAP_SYS_CHROOT", "EPERM")

    harness.run(["mount", "-t", "tmpfs", "mine", scratch])
    harness.run(["umount", scratch])
    expect("mounts", source="mine", target=str(scratch), type="tmpfs")
    expect("unmounts", target=str(scratch))
    tree = syscall(428, -100, b"/etc", 1)  # open_tree, with OPEN_TREE_CLONE
    assert syscall(429, tree, b"", -100, bytes(scratch), 4) == 0  # move_mount
    os.close(tree)
    harness.run(["umount", scratch])
    expect("mount-moves", source="/etc", target=str(scratch))


def test_each_recipe_can_be_tried_at_once(installation, service):
    unit = service()
    names = sorted(path.stem for path in installation.recipes.iterdir())
    assert len(names) == len(list(harness.SOURCE.glob("conf/recipes/*.conf")))
    for name in names:
        trace = unit.spawn_ctl("trace", "--recipe", name)
        sections = (installation.recipes / f"{name}.conf").read_text().count("\n[subscription ")
        assert len(trace.output.next("hello")["subscriptions"]) == sections
        trace.send_signal(signal.SIGINT)
        trace.output.rest()
        trace.finish()
