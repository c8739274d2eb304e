"""api.sock: requests, their errors and limits, and traces."""

import json
import socket

import harness
import probes
import pytest
from harness import RequestError, numbers


@pytest.fixture
def mine(magic):
    """The parameters of a trace of this test's workload."""
    return {"event": "sys_enter_lseek", "filter": f"whence == {magic}"}


def test_bad_requests_name_their_fault_and_leave_the_connection_usable(start):
    client = start().api()
    for line, error, cause in [
        (b"status", "invalid_request", "bad JSON at byte 1"),
        (b'{"method":"status"', "invalid_request", "one JSON object"),
        (b'{"method":"status"} x', "invalid_request", "bad JSON"),
        (b'["status"]', "invalid_request", "one JSON object"),
        (b'{"method":"\xff"}', "invalid_request", "utf-8"),
        (b'{"method":"status\\u0000x"}', "invalid_request", "NUL"),
        (b'{"method":5}', "invalid_request", "needs a method"),
        (b'{"method":"status","id":NaN}', "invalid_request", "id must be"),
        (b'{"method":"status","id":99999999999999999999}', "invalid_request", "64 bits"),
        (b'{"method":"status","params":[]}', "invalid_request", "params must be"),
        (b'{"method":"status","parms":{}}', "invalid_request", "did you mean 'params'"),
        (b'{"method":"stats"}', "unknown_method", "did you mean 'status'"),
        (b'{"method":"subscribe","params":{"sub":["a"]}}', "invalid_params", "did you mean 'subs'"),
        (b'{"method":"subscribe","params":{"subs":[1]}}', "invalid_params", "strings"),
        (b'{"method":"subscribe","params":{"subs":["a"]}}', "no_such_subscription", "'a'"),
        (b'{"method":"pause"}', "invalid_params", "needs sub"),
        (b'{"method":"describe","params":{"event":"sched_swich"}}', "no_such_event", "_switch"),
        (b'{"method":"describe","params":{"event":"sched:*"}}', "invalid_params", "name one"),
        (b'{"method":"describe","params":{"event":"../../x"}}', "no_such_event", "no such"),
    ]:
        client.send(line + b"\n")
        record = client.record()
        assert (record["type"], record["error"]) == ("error", error), line
        assert cause in record["message"], line
    assert client.request("subscribe") == {"subscriptions": {}}
    with pytest.raises(RequestError, match="already_subscribed"):
        client.request("subscribe")


def test_pipelined_requests_are_answered_in_order_with_their_ids(start):
    client = start().api()
    ids = [0, -5, 2**63, "a\"é", 1.5, *range(300)]
    methods = ["reload", "status", "nothing"]
    client.send(b"\r\n".join(json.dumps({"method": methods[min(n, 1) + n % 2], "id": id}).encode()
                             for n, id in enumerate(ids)) + b'\n\n{"method":"status"}')
    client.socket.shutdown(socket.SHUT_WR)
    assert [record.get("id") for record in client.rest()] == [*ids, None]


def test_request_may_come_a_byte_at_a_time_or_from_a_client_that_has_left(start):
    daemon = start()
    client = daemon.api()
    for byte in b'{"method":"subscribe"}\n':
        client.send(bytes([byte]))
        daemon.status()
    client.socket.shutdown(socket.SHUT_WR)
    client.next("reply")
    with daemon.frozen(), socket.socket(socket.AF_UNIX) as hasty:
        hasty.connect(str(daemon.runtime_dir / "api.sock"))
        hasty.sendall(b'{"method":"mark","params":{"text":"one"}}\n'
                      b'{"method":"mark","params":{"text":"two"}}\n')
    assert [client.next("mark")["text"] for _ in range(2)] == ["one", "two"]


def test_client_that_never_reads_its_replies_takes_no_memory(start):
    daemon = start()
    client = daemon.api()
    before_kib = probes.anonymous_kib(daemon)
    client.socket.settimeout(0.3)
    with pytest.raises(TimeoutError):
        for _ in range(1000):
            client.send(b'{"method":"status"}\n' * 1000)
    probes.await_rest(daemon.pid)
    grown_kib = probes.anonymous_kib(daemon) - before_kib
    assert daemon.status()["clients"] == 2
    probes.assert_memory_below(grown_kib, 256)


def test_list_and_describe(start):
    client = start().api()
    everything = client.request("list")["events"]
    assert "sched:sched_switch" in everything and len(everything) > 500
    assert client.request("list", pattern="sched:sched_wakeup*")["events"] == [
        "sched:sched_wakeup", "sched:sched_wakeup_new"]
    assert client.request("list", pattern="nothing*") == {"events": []}

    schema = client.request("describe", event="signal_generate", filter="sig == SIGKILL")
    assert schema.pop("filter") == "sig == 9"
    described = harness.run([harness.TRACEPOINTD, "--describe", "signal:signal_generate"])
    assert [schema] == harness.parse_lines(described.stdout)


def test_trace_goes_to_its_own_connection_and_ends_with_it(start, workload, lseeks, mine):
    daemon = start(f"[subscription a]\n{lseeks}")
    bystander = daemon.stream()
    before = probes.descriptors(daemon)
    client = daemon.api()
    result = client.request("trace", **mine, fields=["offset", "fd"], cpus=harness.CPUS, max_rate=9)
    assert result == {"subscriptions": {"trace.1": {"next_seq": 0}}}
    daemon.reload()
    workload.run(2)
    assert [(event["sub"], list(event["fields"])) for event in client.events(2)] == 2 * [
        ("trace.1", ["fd", "offset"])]
    assert {event["sub"] for event in bystander.events(2)} == {"a"}
    with pytest.raises(RequestError, match="no_such_subscription"):
        daemon.request("subscribe", subs=["trace.1"])

    client.close()
    harness.wait_for(lambda: list(daemon.status()["subscriptions"]) == ["a"])
    harness.wait_for(lambda: probes.descriptors(daemon) <= before)


def test_trace_of_a_client_that_leaves_before_the_reply_is_ended_too(start, mine):
    daemon = start()
    for _ in range(5):
        with daemon.api() as client:
            client.send({"method": "trace", "params": mine})
    harness.wait_for(lambda: daemon.reload() and daemon.status()["clients"] == 1)
    harness.wait_for(lambda: not daemon.status()["subscriptions"])


def test_client_is_left_out_of_its_own_trace_only(start, workload, mine, magic):
    daemon = start()
    client = daemon.api()
    client.request("trace", **mine)
    with pytest.raises(OSError):
        harness.os.lseek(-1, 1, magic)
    workload.run(start=2)
    assert numbers(client.events(1)) == [2]


def test_untrace_gives_the_final_seq_and_every_record_still_comes(start, workload, mine):
    client = start().api()
    client.request("trace", **mine)
    workload.run(3000)  # more than the socket holds
    assert client.request("untrace") == {"subscriptions": {"trace.1": {"next_seq": 3000}}}
    assert numbers(client.account("trace.1", 3000)) == list(range(3000))


def test_trace_takes_config_text_and_other_parameters_win(start, workload, lseeks):
    client = start().api()
    result = client.request("trace", fields="offset",
                            config=f"[subscription x]\n{lseeks}\nfields = fd\n"
                                   f"[subscription y]\n{lseeks}")
    assert {name: sub["name"] for name, sub in result["subscriptions"].items()} == {
        "trace.1": "x", "trace.2": "y"}
    workload.run()
    assert [event["fields"] for event in client.events(2)] == 2 * [{"offset": 0}]


def test_trace_is_validated_like_the_config(start, check, mine):
    daemon = start()
    for key, value in [("filtr", "x"), ("buffer", "lots"), ("by", "comm"), ("fields", "ofset"),
                       ("filter", "whence =="), ("event", "sched_swich"), ("cpus", "8000"),
                       ("pid", "4194304"), ("readers", "no-such-group")]:
        keys = {**mine, key: value}
        with pytest.raises(RequestError) as refusal:
            daemon.request("trace", **keys)
        message = check("[subscription a]\n" + "".join(f"{k} = {v}\n" for k, v in keys.items()))
        assert refusal.value.error == "invalid_params" and refusal.value.message in message.stderr
    with pytest.raises(RequestError, match="invalid_params: filter must be"):
        daemon.request("trace", event="sys_enter_lseek", filter={})
    assert daemon.status()["subscriptions"] == {}


def test_half_closed_connection_is_closed_after_its_traces_last_record(start, mine):
    client = start().api()
    client.send({"method": "trace", "params": {**mine, "interval": "1h"}})
    client.send({"method": "untrace"})
    client.socket.shutdown(socket.SHUT_WR)
    assert [record["type"] for record in client.rest()] == ["reply", "reply", "summary"]


def test_unknown_subscription_names_those_that_exist_and_the_remedy(start):
    daemon = start("".join(f"[subscription s{n}]\nevent = no:such\noptional = yes\n"
                           for n in range(6)))
    with pytest.raises(RequestError, match="'execs', only s0, s1, s2, s3 and 2 more; add.*reload"):
        daemon.request("subscribe", subs="execs")


def test_false_utf8_that_the_parser_lets_in_is_never_written_out(start):
    client = start().api()
    client.request("subscribe")
    client.send(b'{"method":"mark","id":"a\xc0\x80","params":{"text":"b\xed\xa0\x80"}}\n')
    reply, mark = client.until("mark")
    assert (set(reply["id"]), set(mark["text"])) == ({"a", "\ufffd"}, {"b", "\ufffd"})
