"""forward --nats-batch, judged by what real NATS servers have stored."""

import base64
import gzip
import json
import socket

import harness
import pytest
import servers

pytestmark = pytest.mark.host_only

BATCH = ["--nats-batch", "--batch-delay", "10ms"]


@pytest.fixture
def fleet(start, lseeks, spawn, scratch):
    return servers.Fleet(start, lseeks, spawn, scratch)


def api(fleet, call, body=(), stream="TRACEPOINTD"):
    return servers.nats_request(fleet.url, f"$JS.API.STREAM.{call}.{stream}", dict(body))


def text_of(message):
    data = base64.b64decode(message["data"])
    gzipped = b"Content-Encoding: gzip" in base64.b64decode(message["hdrs"])
    return (gzip.decompress(data) if gzipped else data).decode()


def publish(fleet, headers, data):
    head = "".join(f"{line}\r\n" for line in ["NATS/1.0", *headers, ""]).encode()
    with socket.create_connection(("127.0.0.1", int(fleet.url.rpartition(":")[2]))) as peer, \
            peer.makefile("rb") as lines:
        peer.sendall(b'CONNECT {"headers":true}\r\nSUB ack 1\r\n'
                     b'HPUB tracepointd.web1.a ack %d %d\r\n%b\r\n'
                     % (len(head), len(head + data), head + data))
        assert b'"seq"' in next(line for line in lines if line.startswith(b"{"))


def stored(fleet, host="web1", stream="TRACEPOINTD"):
    """The records of each message on the subject of `a`, with no repeat left out."""
    state = harness.wait_for(lambda: api(fleet, "INFO", stream=stream).get("state"))
    found = [api(fleet, "MSG.GET", {"seq": seq}, stream).get("message", {})
             for seq in range(1, state["last_seq"] + 1)]
    return [harness.parse_lines(text_of(message))
            for message in found if message.get("subject") == f"tracepointd.{host}.a"]


def covered(messages):
    return [seq for records in messages for record in records if "seq" in record
            for seq in range(record["seq"], record["seq"] + record.get("count", 1))]


def rewind(daemon, seq):
    path = daemon.directory / "cursor"
    cursor = json.loads(path.read_text())
    cursor["seq"]["a"] = seq
    path.write_text(json.dumps(cursor))


def test_the_stream_has_each_record_once_while_forwarders_and_a_server_die(fleet, workload):
    fleet.serve(3)
    hosts = [fleet.host(f"web{index}") for index in range(2)]
    forwarders = [fleet.forward(daemon, *BATCH) for daemon in hosts]
    workload.run(1)
    fleet.await_delivery(hosts[0], 1)
    calls = workload.spawn(count=2999, start=1, rate=2000)
    for turn in range(1, 7):
        harness.wait_for(lambda: hosts[0].status("a")["next_seq"] > 400 * turn)
        if turn == 4:
            name = harness.wait_for(lambda: api(fleet, "INFO").get("cluster", {}).get("leader"))
            fleet.servers[int(name[1:])].kill()
            fleet.url = ",".join(url for index, url in enumerate(fleet.url.split(","))
                                 if f"n{index}" != name)
        forwarders[turn % 2].kill()
        forwarders[turn % 2].start()
    calls.finish()
    workload.run()  # Once this has arrived, the servers have new leaders.
    for daemon in hosts:
        fleet.await_delivery(daemon, 3001)
    for index in range(2):
        messages = stored(fleet, f"web{index}")
        assert covered(messages) == list(range(3001)) and len(messages) < 1000


def test_a_restart_from_any_old_cursor_repeats_nothing(fleet, workload):
    fleet.serve()
    api(fleet, "CREATE", {"name": "OWN", "subjects": ["tracepointd.>"], "duplicate_window": 10**8},
        "OWN")
    daemon = fleet.host("web1")
    forwarder = fleet.forward(daemon, *BATCH)
    for turn, seq in enumerate([0, 37, 299, 1], 1):
        workload.run(100)
        if turn == 3:  # so that the subject's last message has no number
            daemon.request("pause", sub="a")
            daemon.request("resume", sub="a")
            harness.wait_for(lambda: any(records[0]["type"] == "gap"
                                         for records in stored(fleet, stream="OWN")))
        fleet.await_delivery(daemon, 100 * turn)
        forwarder.stop()
        rewind(daemon, seq)
        forwarder.start()
    fleet.await_delivery(daemon, 400)
    assert covered(stored(fleet, stream="OWN")) == list(range(400))


def test_a_loss_leaves_out_what_is_stored(fleet, workload):
    fleet.serve()
    daemon = fleet.host("web1", "backlog = 64K")
    forwarder = fleet.forward(daemon, *BATCH)
    workload.run(10)
    fleet.await_delivery(daemon, 10)
    forwarder.stop()
    rewind(daemon, 5)
    workload.run(2000)
    harness.wait_for(lambda: daemon.status("a")["next_seq"] == 2010)
    forwarder.start()
    fleet.await_delivery(daemon, 2010)
    messages = stored(fleet)
    assert covered(messages) == list(range(2010))
    lost = [record for records in messages for record in records if record["type"] == "lost"]
    assert (lost[0]["seq"], lost[0]["host"]) == (10, "web1")


@pytest.mark.parametrize("removed", [False, True])
def test_a_message_of_the_crashed_forwarder_that_comes_late_counts(fleet, workload, removed):
    fleet.serve()
    daemon = fleet.host("web1")
    fleet.forward(daemon, *BATCH)
    workload.run(5)
    fleet.await_delivery(daemon, 5)
    run = daemon.stream().hello["run"]
    publish(fleet, [f"Nats-Msg-Id: {run}:a:5..", f"Tracepointd-Stored: {run} 0 8"],
            b"".join(b'{"type":"event","seq":%d}\n' % seq for seq in (5, 6, 7)))
    if removed:
        api(fleet, "MSG.DELETE", {"seq": api(fleet, "INFO")["state"]["last_seq"]})
    workload.run(10)
    fleet.await_delivery(daemon, 15)
    assert covered(stored(fleet)) == list(range(15))


def test_what_another_forwarder_stored_ahead_hides_nothing_before_it(fleet, workload):
    fleet.serve()
    daemon = fleet.host("web1")
    forwarder = fleet.forward(daemon, *BATCH)
    forwarder.stop()
    workload.run(20)
    for seq in (10, 0):
        rewind(daemon, seq)
        forwarder.start()
        fleet.await_delivery(daemon, 20)
        forwarder.stop()
    assert covered(stored(fleet)) == [*range(10, 20), *range(10)]


def test_a_reader_takes_every_kind_and_resumes_within_a_message(fleet, workload, scratch):
    fleet.serve()
    daemon = fleet.host("web1")
    for turn, args in enumerate([[], BATCH, [*BATCH, "--nats-compression", "gzip"], []]):
        if turn:
            workload.run(10, start=10 * turn)
        forwarder = fleet.forward(daemon, *args)
        if not turn:
            workload.run(10)
        fleet.await_delivery(daemon, 10 * turn + 10)
        forwarder.stop()
    assert max(map(len, stored(fleet))) > 3
    assert [number for count in (12, 1, 11, 2, 14) for number in harness.numbers(
        fleet.tail(count, "--cursor-file", scratch / "read"))] == list(range(40))
    assert any(api(fleet, "MSG.GET", {"seq": seq})["message"]["data"].startswith("H4sI")
               for seq in range(10, 30))  # gzip's magic number, in base 64


def test_a_reader_skips_what_is_no_record_and_says_so(fleet):
    fleet.serve()
    api(fleet, "CREATE", {"name": "TRACEPOINTD", "subjects": ["tracepointd.>"]})
    event = b'{"type":"event","sub":"a","seq":0}'
    for data in (b"", gzip.compress(event)[:-9], gzip.compress(b"\nnonsense\n" + event)):
        publish(fleet, ["Content-Encoding: gzip"], data)
    done = harness.run(fleet.tail_argv("--count", 1), status=1)
    assert done.stdout == event.decode() + "\n"
    assert done.stderr.count("gzip is damaged") == 2 and "a line in message 3" in done.stderr


@pytest.mark.parametrize("limit", ["server", "stream"])
def test_messages_keep_to_a_limit_and_only_a_huge_record_is_lost(fleet, workload, limit):
    fleet.serve(settings="max_payload: 2048" if limit == "server" else "")
    api(fleet, "CREATE", {"name": "TRACEPOINTD", "subjects": ["tracepointd.>"],
                          "max_msg_size": 2048 if limit == "stream" else -1})
    daemon = fleet.host("web1", f"[subscription b]\n{fleet.lseeks}\ninterval = 200ms\nby = offset")
    forwarder = fleet.forward(daemon, *BATCH)
    workload.run(300)
    fleet.await_delivery(daemon, 300)
    tail = fleet.spawn(fleet.tail_argv("b")).output
    assert tail.next("lost")["reason"] == "too_large"
    tail.next("summary", count=0)
    forwarder.stop()
    rewind(daemon, 3)
    forwarder.start()
    fleet.await_delivery(daemon, 300)
    assert covered(stored(fleet)) == list(range(300))


def test_the_documented_permissions_are_enough_and_a_missing_one_is_named(
        fleet, workload, scratch):
    permissions = servers.documented("permissions {")
    fleet.serve(settings=f'''no_auth_user: admin\nauthorization {{ users: [{{ user: admin }},
        {{ user: host, password: p, {permissions} }},
        {{ user: old, password: p, {permissions.replace("MSG.GET", "NONE")} }}] }}''')
    api(fleet, "CREATE", {"name": "TRACEPOINTD", "subjects": ["tracepointd.>"]})
    (scratch / "password").write_text("old:p")
    daemon = fleet.host("web1")
    forwarder = fleet.forward(daemon, *BATCH, "--nats-password-file", scratch / "password")
    workload.run(3)
    forwarder.wait_log('Permissions Violation for Publish to "$JS.API.STREAM.MSG.GET.TRACEPOINTD"')
    (scratch / "password").write_text("host:p")
    fleet.await_delivery(daemon, 3)
    assert covered(stored(fleet)) == [0, 1, 2]
