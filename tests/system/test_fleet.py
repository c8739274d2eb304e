"""forward and tail through real NATS servers."""

import collections
import select
import socket

import harness
import pytest
import servers

pytestmark = pytest.mark.host_only


@pytest.fixture
def fleet(start, lseeks, spawn, scratch):
    return servers.Fleet(start, lseeks, spawn, scratch)


def stored_by_subject(fleet):
    return servers.nats_request(fleet.url, "$JS.API.STREAM.INFO.TRACEPOINTD",
                                {"subjects_filter": ">"}).get("state", {}).get("subjects")


def test_every_number_arrives_once_while_forwarders_and_a_server_die(fleet, workload, scratch):
    rounds, each = 3, 1000
    fleet.serve(3)
    hosts = [fleet.host(f"host{index}.example") for index in range(8)]
    forwarders = [fleet.forward(daemon) for daemon in hosts]
    workload.run(1)
    fleet.await_delivery(hosts[0], 1)
    total = 1 + rounds * each
    with (scratch / "saved").open("wb") as file:
        consumer = servers.Logged(fleet.spawn, fleet.tail_argv("--count", 8 * total),
                                  scratch / "tail.log", stdout=file)
    consumer.wait_log("reading")

    for turn in range(rounds):
        calls = workload.spawn(count=each, start=1 + turn * each, rate=2000)
        harness.wait_for(lambda: hosts[0].status("a")["next_seq"] > turn * each + each / 2)
        for forwarder in forwarders[turn::2]:
            forwarder.kill()
            forwarder.start()
        if turn == 0:
            leader = max(fleet.servers, key=lambda server: server.log.count("stream leader"))
            leader.kill()
        elif turn == 1:
            leader.start()
        calls.finish()
        fleet.await_delivery(hosts[0], (turn + 1) * each)

    assert consumer.process.wait(90) == 0, consumer.log
    numbers = collections.defaultdict(list)
    for record in harness.parse_lines((scratch / "saved").read_text()):
        numbers[record["host"]] += harness.numbers([record])
    assert {host: sorted(found) for host, found in numbers.items()} == {
        f"host{index}.example": list(range(total)) for index in range(8)}
    harness.run([harness.TRACEPOINTCTL, "verify", scratch / "saved"])
    stored = harness.wait_for(lambda: stored_by_subject(fleet))
    assert [stored[f"tracepointd.host{index}_example.a"] for index in range(8)] == [total] * 8
    assert "replicas: 3" in "".join(forwarder.log for forwarder in forwarders)
    workload.run(start=total)  # only one that is past its start handles the signal
    for daemon, forwarder in zip(hosts, forwarders):
        fleet.await_delivery(daemon, total + 1)
        forwarder.stop()


def test_the_server_drops_repeats_and_files_records_by_host_and_subscription(fleet, workload):
    fleet.serve()
    daemon = fleet.host("web1.example")
    forwarder = fleet.forward(daemon)
    beginning = (daemon.directory / "cursor").read_text()
    workload.run(10)
    fleet.await_delivery(daemon, 10)
    forwarder.stop()
    (daemon.directory / "cursor").write_text(beginning)
    forwarder.start()
    fleet.await_delivery(daemon, 10)
    assert stored_by_subject(fleet) == {"tracepointd.web1_example.@all": 1,
                                        "tracepointd.web1_example.a": 10}


def test_repeats_that_the_server_dropped_are_no_hole_to_a_new_reader(fleet, workload, scratch):
    fleet.serve()
    assert "the first 'tracepointctl forward'" in harness.run(fleet.tail_argv(), status=1).stderr
    daemon = fleet.host("web1")
    forwarder = fleet.forward(daemon)
    workload.run(5)
    fleet.await_delivery(daemon, 5)
    forwarder.stop()
    assert len(harness.numbers(fleet.tail(5, "--cursor-file", scratch / "read"))) == 5
    cursor = daemon.directory / "cursor"
    cursor.write_text(cursor.read_text().replace('"a":5', '"a":2'))
    forwarder.start()
    workload.run(start=5)
    assert harness.numbers(fleet.tail(1, "--cursor-file", scratch / "read")) == [5]


def test_a_reader_notices_a_record_that_the_stream_lacks(fleet, workload):
    fleet.serve()
    daemon = fleet.host("web1")
    fleet.forward(daemon)
    workload.run(5)
    fleet.await_delivery(daemon, 5)
    servers.nats_request(fleet.url, "$JS.API.STREAM.MSG.DELETE.TRACEPOINTD", {"seq": 3})
    done = harness.run(fleet.tail_argv("--count", 4), status=1)
    assert "web1 a: 1 neither delivered nor reported lost" in done.stderr


def test_a_record_too_large_for_the_server_is_reported_lost(fleet, workload):
    fleet.serve(settings="max_payload: 1024")
    daemon = fleet.host("web1", "interval = 100ms\nby = offset")
    fleet.forward(daemon)
    fleet.await_delivery(daemon, 1)
    tail = fleet.spawn(fleet.tail_argv()).output
    workload.run(1000)
    assert tail.next("lost")["reason"] == "too_large"
    tail.next("summary", count=0)


@pytest.mark.parametrize("option, secret, setting", [
    ("--nats-password-file", "ann:se:cret", 'user: ann, password: "se:cret"'),
    ("--nats-token-file", "secret", "token: secret")])
def test_credentials_and_tls_come_from_files(fleet, workload, scratch, option, secret, setting):
    servers.make_certificate(scratch / "server")
    servers.make_certificate(scratch / "client")
    fleet.serve(settings=f'''authorization {{ {setting} }}
        tls {{ cert_file: "{scratch}/server.crt", key_file: "{scratch}/server.key",
               ca_file: "{scratch}/client.crt", verify: true }}''')
    args = [option, scratch / "secret", "--tls-cert", scratch / "client.crt",
            "--tls-key", scratch / "client.key", "--tls-ca"]
    (scratch / "secret").write_text(f"{secret}-stale\n")
    daemon = fleet.host("web1")
    forwarder = fleet.forward(daemon, *args, scratch / "server.crt")
    forwarder.wait_log("Violation")
    # A password may end in a space, and a token may not.
    (scratch / "secret").write_text(f"{secret} \n" if "token" in option else f"{secret}\n")
    workload.run(2)
    fleet.await_delivery(daemon, 2)
    assert harness.numbers(fleet.tail(2, *args, scratch / "server.crt")) == [0, 1]
    assert "cret" not in forwarder.log
    assert "SSL" in harness.run(fleet.tail_argv(*args, scratch / "client.crt"), status=1).stderr


def test_a_certificate_for_another_name_is_refused(fleet, scratch):
    servers.make_certificate(scratch / "server", "DNS:other.example")
    fleet.serve(settings=f'tls {{ cert_file: "{scratch}/server.crt", '
                         f'key_file: "{scratch}/server.key" }}')
    done = harness.run(fleet.tail_argv("--tls-ca", scratch / "server.crt"), status=1)
    assert "mismatch" in done.stderr


def test_the_stream_is_created_even_if_a_plain_subscriber_listens(fleet, workload, cleanup):
    fleet.serve()
    listener = cleanup.enter_context(socket.create_connection(
        ("127.0.0.1", int(fleet.url.rpartition(":")[2])), harness.TIMEOUT))
    listener.sendall(b"CONNECT {}\r\nSUB tracepointd.> 1\r\nPING\r\n")
    assert b"PONG\r\n" in cleanup.enter_context(listener.makefile("rb"))
    daemon = fleet.host("web1")
    forwarder = fleet.forward(daemon)
    workload.run(2)
    forwarder.wait_log("created the stream")
    fleet.await_delivery(daemon, 2)
    assert harness.numbers(fleet.tail(2)) == [0, 1]


def test_records_that_expired_behind_a_reader_s_cursor_are_a_failure(fleet, workload, scratch):
    fleet.serve()
    daemon = fleet.host("web1")
    fleet.forward(daemon)
    workload.run(5)
    fleet.await_delivery(daemon, 5)
    fleet.tail(1, "--cursor-file", scratch / "read")
    servers.nats_request(fleet.url, "$JS.API.STREAM.PURGE.TRACEPOINTD", {"keep": 1})
    done = harness.run(fleet.tail_argv("--count", 1, "--cursor-file", scratch / "read"), status=1)
    assert "no longer holds 3 messages" in done.stderr
    assert "reaches back only to" in harness.run(fleet.tail_argv("--count", 1)).stderr
    assert harness.numbers(harness.parse_lines(done.stdout)) == [4]


@pytest.mark.parametrize("count", [1, 2])
def test_a_server_with_several_addresses_counts_once(fleet, workload, count):
    fleet.serve(count)
    port = fleet.url.rpartition(":")[2]
    fleet.url += f",nats://localhost:{port},nats://127.1:{port}"
    daemon = fleet.host("web1")
    forwarder = fleet.forward(daemon)
    workload.run(2)
    fleet.await_delivery(daemon, 2)
    assert "replicas: 1" in forwarder.log


def announced(port):
    with socket.create_connection(("127.0.0.1", port)) as peer, peer.makefile() as lines:
        return lines.readline()


@pytest.fixture
def knows_one_of_three(fleet, workload):
    """A daemon, its forwarder that was given only the first server, and the servers' ports."""
    fleet.serve(3)
    ports = [int(url.rpartition(":")[2]) for url in fleet.url.split(",")]
    harness.wait_for(lambda: all(f":{port}" in announced(ports[0]) for port in ports))
    fleet.url = fleet.url.split(",")[0]
    daemon = fleet.host("web1")
    forwarder = fleet.forward(daemon)
    workload.run()
    fleet.await_delivery(daemon, 1)
    return daemon, forwarder, ports


def test_a_learnt_address_serves_when_the_given_one_dies(fleet, workload, knows_one_of_three):
    daemon, _, _ = knows_one_of_three
    info = servers.nats_request(fleet.url, "$JS.API.STREAM.INFO.TRACEPOINTD", {})
    assert info["config"]["num_replicas"] == 3
    fleet.servers[0].kill()
    workload.run()
    fleet.await_delivery(daemon, 2)


def test_an_address_that_the_cluster_dropped_is_not_tried(fleet, workload, knows_one_of_three):
    _, _, ports = knows_one_of_three
    fleet.servers[2].kill()
    harness.wait_for(lambda: f":{ports[2]}" not in announced(ports[0]))
    fleet.servers[0].kill()
    fleet.servers[1].kill()
    with socket.create_server(("127.0.0.1", ports[1])) as kept, \
            socket.create_server(("127.0.0.1", ports[2])) as dropped:
        workload.run()
        for _ in range(2):  # so that one whole round of attempts has passed
            assert select.select([kept, dropped], [], [], harness.TIMEOUT)[0] == [kept]
            kept.accept()[0].close()
