"""Each recipe, linked into conf.d of the shipped unit, reports a real cause."""

import os
import re
import signal
import socket
import sys
from pathlib import Path

import harness
import pytest

MS = 1_000_000


@pytest.fixture
def recipe(installation, service, cleanup):
    """recipe(name) switches one on, and returns the stream."""
    def switch_on(name):
        link = installation.config_path.parent / "conf.d" / f"{name}.conf"
        link.symlink_to(installation.recipes / link.name)
        cleanup.callback(link.unlink)
        return service().stream()
    return switch_on


def event_where(stream, test):
    return stream.until(lambda record: record["type"] == "event" and test(record))[-1]


def group_where(stream, sub, test):
    def matches(record):
        return [group for group in record.get("groups", []) if record["sub"] == sub and test(group)]
    return matches(stream.until(matches)[-1])[0]


def in_unit(name, *command, memory, status=0):
    harness.run(["systemd-run", "--quiet", "--wait", "--collect", f"--unit={name}",
                 f"--property=MemoryMax={memory}", *command], status=status)


def drop_packets(cleanup, match):
    harness.run(["nft", "table inet test { chain in { type filter hook input priority 0; "
                 f"{match} drop; }}; }}"])
    cleanup.callback(harness.run, ["nft", "delete table inet test"])


def test_execs_gives_arguments_without_secrets(recipe, spawn):
    stream = recipe("execs")
    process = spawn(["sh", "-c", "read line", "--password=hunter2", "https://me:hunter2@host/"])
    event = event_where(stream, lambda event: event["pid"] == process.pid)
    assert event["process"]["cmdline"] == ["sh", "-c", "read line", "--***", "https://***host/"]
    assert event["process"]["ppid"] == os.getpid()
    assert event["cgroup"]["unit"] == "agent.service"


def test_oom_kills_names_the_victim_and_its_unit(recipe):
    stream = recipe("oom-kills")
    in_unit("glutton", "tail", "/dev/zero", memory="8M", status=1)
    victim = stream.next("event")["subject"]
    assert (victim["comm"], victim["cgroup"]["unit"]) == ("tail", "glutton.service")


def test_fatal_signals_names_sender_and_target(recipe, workload):
    stream = recipe("fatal-signals")
    target = workload.spawn(wait=True)
    harness.run(["/bin/kill", "-KILL", target.pid])
    event = event_where(stream, lambda event: event["fields"]["pid"] == target.pid)
    assert (event["comm"], event["text"]["sig"]) == ("kill", "SIGKILL")
    assert event["subject"]["process"]["exe"] == str(harness.WORKLOAD)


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
    stream = recipe("packet-drops")
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendto(b"nobody listens", ("127.0.0.1", 9))
    group = group_where(stream, "packet-drops",
                        lambda group: group.get("text") == {"reason": "NO_SOCKET"})
    assert group["count"] == 1


def test_slow_block_io_reports_a_write_to_a_slow_disk(recipe, cleanup):
    harness.run(["modprobe", "null_blk", "irqmode=2", f"completion_nsec={200 * MS}"])
    cleanup.callback(harness.run, ["rmmod", "null_blk"])
    device = Path("/sys/block/nullb0/dev").read_text().strip()
    stream = recipe("slow-block-io")
    harness.run(["dd", "if=/dev/zero", "of=/dev/nullb0", "oflag=direct", "bs=8K", "count=1"])
    event = event_where(stream, lambda event: event["text"]["dev"] == device)
    assert event["fields"]["bytes"] == 8192 and "W" in event["fields"]["rwbs"]
    assert event["duration_ns"] >= 200 * MS
    group = group_where(stream, "block-latency", lambda group: group["text"]["dev"] == device)
    assert (group["count"], group["histogram"]["max"] >= 200 * MS) == (1, True)


def test_run_queue_delay_sees_a_task_kept_from_its_cpu(recipe, workload):
    stream = recipe("run-queue-delay")
    workload.spawn(cpu=2, rate=100, count=10_000)
    harness.run(["timeout", "2", "taskset", "-c", "2", "chrt", "--fifo", "1", "sh", "-c",
                 "while :; do :; done"], status=124)
    histogram = group_where(stream, "run-queue-delay",
                            lambda group: group["histogram"]["max"] > 300 * MS)["histogram"]
    assert histogram["p50"] < 300 * MS


def test_reclaim_stalls_sees_a_cgroup_at_its_limit(recipe, scratch):
    stream = recipe("reclaim-stalls")
    in_unit("cramped", "dd", "if=/dev/zero", f"of={scratch}/file", "bs=1M", "count=24",
            memory="16M")
    group = group_where(stream, "cgroup-reclaim-stalls",
                        lambda group: group["key"] == {"comm": "dd", "unit": "cramped.service"})
    assert group["histogram"]["min"] > 0


def test_reclaim_stalls_sees_a_host_short_of_memory(recipe, scratch):
    stream = recipe("reclaim-stalls")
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
    group = group_where(stream, "reclaim-stalls", lambda group: group["key"]["comm"] == "dd")
    assert group["histogram"]["min"] > 0


def test_hardware_errors_attaches_to_what_this_kernel_has(recipe):
    assert "hardware-errors" in recipe("hardware-errors").hello["subscriptions"]
    with harness.Endpoint("/run/tracepointd") as unit:
        assert sorted(unit.status("hardware-errors")["events"]) == ["ras:aer_event", "ras:mc_event"]


def test_module_loads_names_module_and_loader(recipe, cleanup):
    stream = recipe("module-loads")
    harness.run(["modprobe", "dummy", "numdummies=0"])
    cleanup.callback(harness.run, ["modprobe", "--remove", "dummy"])
    event = stream.next("event")
    assert (event["fields"]["name"], event["process"]["exe"]) == ("dummy", "/usr/bin/kmod")


def fail_to_open(stream):
    """The event of a failure that follows a success."""
    os.close(os.open("/etc/passwd", os.O_RDONLY))
    with pytest.raises(NotADirectoryError):
        os.open("/etc/passwd/inside", os.O_RDONLY | os.O_NOATIME)
    return event_where(stream, lambda event: event["end"]["text"]["ret"] == "ENOTDIR")


def test_failed_opens_gives_the_error(recipe):
    event = fail_to_open(recipe("failed-opens"))
    assert event["pid"] == os.getpid() and event["fields"]["flags"] & os.O_NOATIME


def test_failed_opens_gives_the_path_with_the_probe_that_it_shows(installation, service, cleanup):
    text = (installation.recipes / "failed-opens.conf").read_text()
    command, event = re.search(r"#\s+(perf probe .*)\n#\s+event = (.*)", text).groups()
    harness.run(["sh", "-c", command])
    cleanup.callback(harness.run, ["perf", "probe", "--del", event])
    stream = service(text.replace("syscalls:sys_enter_openat", event)).stream()
    assert fail_to_open(stream)["fields"]["path"] == "/etc/passwd/inside"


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
