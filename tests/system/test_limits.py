"""Past each limit comes a refusal that names it, and nothing else is disturbed.

The daemon runs under a cap on memory and CPU time, so a limit that did not hold would end it.
"""

import contextlib
import queue
import resource
import socket
import threading

import harness
import probes
import pytest
from harness import RequestError, numbers

# ASan reserves terabytes of address space, and has a cap of its own.
CAP = ["prlimit", "--cpu=100" if harness.IN_GUEST else "--cpu=20",
       *(["env", "ASAN_OPTIONS=hard_rss_limit_mb=600"] if probes.SANITIZED
         else ["--data=100000000"])]


@pytest.fixture
def guarded(start, workload, lseeks):
    """A capped daemon, whose bystander must still get an event when the test is over."""
    daemon = start(f"[subscription a]\n{lseeks}", prefix=CAP)
    bystander = daemon.api()
    bystander.request("subscribe", subs=["a"])
    yield daemon
    workload.run(start=42)
    assert numbers(bystander.events(1)) == [42]


def assert_expelled(client, limit):
    error, bye = client.rest()
    assert error["error"] == "limit_exceeded" and limit in error["message"]
    assert bye == {"type": "bye", "reason": "limit"}


def test_request_of_64_kib_passes_and_one_more_byte_does_not(guarded):
    client = guarded.api()
    client.send(b'{"method":"status"}'.ljust(65536) + b"\n")
    assert client.record()["type"] == "reply"
    client.send(b'{"method":"status"}'.ljust(65537) + b"\n")
    assert_expelled(client, "64 KiB")

    endless = guarded.api()
    with pytest.raises(ConnectionError):
        while True:
            endless.send(b"x" * 65536)
    assert_expelled(endless, "64 KiB")


@pytest.mark.parametrize("depth", [33, 30000])
def test_request_nested_deeper_than_32(guarded, depth):
    def nested(levels):
        return b'{"method":"status","params":{"x":%s1%s}}\n' % (
            b"[" * (levels - 2), b"]" * (levels - 2))

    client = guarded.api()
    client.send(nested(32))
    assert client.record()["error"] == "invalid_params"
    client.send(nested(depth))
    assert_expelled(client, "limit of 32")


def test_config_limits(guarded, lseeks):
    base = f"[subscription a]\n{lseeks}\n"
    wide = "[subscription b]\nevent = sys_enter_lseek\nenabled = no\nfilter = "
    for text, limit in [
        ("#" * 100 + "\n" * 2**20, "limit of 1 MiB"),
        ("#" + "x" * 16384, "16 KiB"),
        ("[subscription b]\nfilter = " + "x\\\n" * 20000, "16 KiB"),
        ("".join(f"[subscription s{n}]\nevent = no:such\noptional = yes\n" for n in range(1024)),
         "limit of 1024"),
        (wide + " || ".join(f"offset == {n}" for n in range(900)), "4,?095"),
        (wide + "(" * 65 + "offset == 1" + ")" * 65, "64"),
        (wide + "(" * 8000, "64"),
    ]:
        with pytest.raises(RequestError, match=f"reload_failed: .*{limit}"):
            guarded.reload(base + text)
    guarded.config_path.unlink()
    guarded.config_path.symlink_to("/dev/zero")
    with pytest.raises(RequestError, match="reload_failed: .*limit of 1 MiB"):
        guarded.reload()


@pytest.mark.host_only
def test_1024_subscriptions_run_at_once(start, workload, lseeks):
    daemon = start("".join(f"[subscription s{n}]\n{lseeks}\nbuffer = 4K\ncpus = {harness.CPUS[0]}\n"
                           for n in range(1024)))
    stream = daemon.stream()
    workload.run(cpu=harness.CPUS[0])
    assert len({event["sub"] for event in stream.events(1024)}) == 1024


def test_65th_trace_is_refused_until_one_ends(guarded, magic):
    section = f"event = sys_enter_lseek\nfilter = whence == {magic + 1}\ninterval = 1h\n"
    many, one = guarded.api(), guarded.api()
    many.request("trace", config="".join(f"[subscription t{n}]\n{section}" for n in range(63)))
    one.request("trace", config=f"[subscription t]\n{section}")
    with pytest.raises(RequestError, match="limit_exceeded: .*limit of 64 traces"):
        many.request("trace", config=f"[subscription t]\n{section}")
    one.close()
    harness.wait_for(lambda: len(guarded.status()["subscriptions"]) == 64)
    assert many.request("trace", config=f"[subscription t]\n{section}")


def test_client_past_max_clients_is_told_so_and_the_log_once(start):
    daemon = start("[daemon]\nmax_clients = 2")
    first, second = daemon.stream(), daemon.api()
    for connect in 10 * [daemon.stream, daemon.api]:
        refused = connect()
        assert refused.hello["error"] == "too_many_clients" and refused.rest() == []
        assert "max_clients" in refused.hello["message"]
    assert daemon.log.count("max_clients") == 1
    assert second.request("status")["clients"] == 2
    first.close()
    assert daemon.stream().hello["type"] == "hello"


def test_soft_descriptor_limit_is_raised_to_the_hard_one(start):
    daemon = start(prefix=["prlimit", "--nofile=32:4000"])
    assert resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE) == (4000, 4000)


def test_running_out_of_descriptors_gives_one_message_and_no_spin(start, workload, lseeks):
    config = f"[subscription a]\n{lseeks}\n"
    daemon = start(config, prefix=["prlimit", "--nofile=100"])
    admin = daemon.api()
    daemon.configure(config + "".join(f"[subscription s{n}]\n{lseeks}\n" for n in range(50)))
    with pytest.raises(RequestError, match="reload_failed: .*100 file descriptors.*LimitNOFILE"):
        admin.request("reload")
    assert daemon.log.count("LimitNOFILE") == 1
    probes.await_rest(daemon.pid)

    clients = [daemon.stream() for _ in range(120)]
    assert "LimitNOFILE" in clients[-1].hello["message"]
    assert daemon.log.count("LimitNOFILE") == 2
    probes.await_rest(daemon.pid)
    workload.run()
    assert numbers(clients[0].events(1)) == [0]
    for client in clients:
        client.close()
    harness.wait_for(lambda: daemon.stream().hello["type"] == "hello")


def test_locked_memory_limit_gives_one_message_with_the_remedy(start, lseeks):
    daemon = start(prefix=probes.NO_LOCK)
    with pytest.raises(RequestError, match="8192 KiB.*perf_event_mlock_kb.*64 KiB.*LimitMEMLOCK"):
        daemon.reload(f"[subscription a]\n{lseeks}\nbuffer = 8M\n"
                      f"[subscription b]\n{lseeks}\nbuffer = 8M")
    assert daemon.log.count("LimitMEMLOCK") == 1


@pytest.mark.host_only
def test_500_readers_half_of_them_stalled_add_up_in_bounded_memory(start, workload, lseeks):
    def account(reader):
        """Only the lines that carry a count are parsed: 500 readers get half a million."""
        while reader.ledger.total("a") < total:
            line = reader.line()
            seq = reader.ledger.next_seq["a"]
            if line.startswith(b'{"type":"event","sub":"a","seq":%d,' % seq):
                reader.ledger.add({"type": "summary", "sub": "a", "seq": seq})
            else:
                reader.ledger.add(harness.parse(line))

    resource.setrlimit(resource.RLIMIT_NOFILE, 2 * resource.getrlimit(resource.RLIMIT_NOFILE)[1:])
    daemon = start(f"[subscription a]\n{lseeks}\nbacklog = 128K")
    before_kib = probes.anonymous_kib(daemon)
    readers = [daemon.stream() for _ in range(500)]
    for total in range(300, 2400, 300):
        workload.run(300)
        for reader in readers[:250]:
            account(reader)
    grown_kib = probes.anonymous_kib(daemon) - before_kib
    print(f"500 readers and a backlog of 128 KiB took {grown_kib} KiB")

    for reader in readers[250:]:
        account(reader)
    assert all(reader.ledger.delivered["a"] == total for reader in readers[:250])
    assert all(reader.ledger.total("a") == total and reader.ledger.lost["a"]["slow_reader"]
               for reader in readers[250:])
    probes.assert_memory_below(grown_kib, 128 + 500 * 3)


@contextlib.contextmanager
def crowd(daemon, request):
    """Subscribed clients that have each sent request by the time the daemon next runs."""
    clients = [daemon.api() for _ in range(200)]
    for client in clients:
        client.request("subscribe")
    with daemon.frozen():
        for client in clients:
            client.send(request)
        yield clients


def first_types(clients):
    return {client.record()["type"] for client in clients}


def test_events_do_not_wait_for_a_crowds_costly_requests(start, workload, lseeks):
    costly = b'{"method":"status","params":{"x":[%s1]}}\n' % (b"{}," * 1300)
    with crowd(start(f"[subscription a]\n{lseeks}"), costly) as clients:
        workload.run()
    assert "event" in first_types(clients)


def test_reload_does_not_wait_for_a_crowds_lookups(start):
    daemon = start()
    admin = daemon.api()
    with crowd(daemon, {"method": "list", "params": {"pattern": "s*:*"}}) as clients:
        admin.send({"method": "reload"})
    assert "reload" in first_types(clients)


@pytest.mark.host_only
def test_requests_of_clients_that_have_left_do_not_pile_up(start):
    daemon = start("[daemon]\nmax_clients = 8")
    admin = daemon.api()
    before_kib = probes.anonymous_kib(daemon)
    for _ in range(400):
        with daemon.api() as client, contextlib.suppress(ConnectionError):
            client.send(b'{"method":"list","id":"%s"}' % (b"x" * 60000))
    grown_kib = probes.anonymous_kib(daemon) - before_kib
    assert admin.request("list", pattern="sched_switch")
    probes.assert_memory_below(grown_kib, 8192)


def test_globs_of_1_kib_pass_and_one_more_byte_does_not(guarded):
    globs = ["*[" + "x" * 125 + "]"] * 8
    assert guarded.request("subscribe", subs=[*globs, "a"])["subscriptions"].keys() == {"a"}
    for method in ("subscribe", "totals"):
        with pytest.raises(RequestError, match="invalid_params: .*globs.*limit of 1 KiB"):
            guarded.request(method, subs=[*globs, "*"])


def test_watchdog_is_fed_while_no_descriptor_is_left(start, scratch, cleanup):
    manager = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind(str(scratch / "notify"))
    heard = queue.SimpleQueue()
    listener = threading.Thread(target=lambda: [heard.put(text) for text in iter(
        lambda: manager.recv(4096), b"")])
    listener.start()
    cleanup.callback(listener.join)
    cleanup.callback(manager.shutdown, socket.SHUT_RD)

    daemon = start(prefix=["prlimit", "--nofile=60"],
                   env={"NOTIFY_SOCKET": str(scratch / "notify"), "WATCHDOG_USEC": "90000"})
    assert "LimitNOFILE" in [daemon.stream() for _ in range(60)][-1].hello["message"]
    for _ in range(heard.qsize()):
        heard.get()
    assert [heard.get(timeout=harness.TIMEOUT) for _ in range(15)][-1] == b"WATCHDOG=1"


@pytest.mark.host_only
def test_unread_answers_take_at_most_32_mib(start, workload, lseeks):
    daemon = start(f"[subscription a]\n{lseeks}\ninterval = 10ms\nbuffer = 8M\n"
                   "by = offset\nhistogram = fd")
    workload.run(10000)
    harness.wait_for(lambda: daemon.request("totals")["subscriptions"]["a"]["count"] == 10000)
    before_kib = probes.anonymous_kib(daemon)
    hoarders = [daemon.api() for _ in range(60)]
    for client in hoarders:
        client.send({"method": "totals"})
        client.socket.recv(1, socket.MSG_PEEK)
    grown_kib = probes.anonymous_kib(daemon) - before_kib
    assert hoarders[0].rest() == [] and hoarders[-1].record()["type"] == "reply"
    assert daemon.log.count("limit of 32 MiB") == 1
    probes.assert_memory_below(grown_kib, 48 * 1024)
