"""forward otlp+http://, to a receiver that decodes with Google's protobuf library."""

import bisect
import datetime
import email.utils
import json
import os
import re
import socket
import ssl
import threading
import time
import urllib.parse

import harness
import pytest
import servers
from otlp_receiver import Answer, Receiver, messages, partial_success, refusal
from test_metrics import fetch

pytestmark = pytest.mark.host_only

DELTA, CUMULATIVE = 1, 2
SIZES = "interval = 50ms\nby = comm\nsum = offset\nhistogram = offset"


@pytest.fixture
def receiver(cleanup):
    return cleanup.enter_context(Receiver())


class Forwarder(servers.Logged):
    def __init__(self, spawn, endpoint, directory, url, args, env):
        self.cursor = directory / "cursor"
        super().__init__(spawn, [*endpoint.ctl_argv, "forward", url, "--cursor-file", self.cursor,
                                 "--batch-delay", "10ms", *args],
                         directory / "forward.log", env={**os.environ, **env})
        harness.wait_for(lambda: self.cursor.exists() or self.process.poll() is not None)

    @property
    def position(self):
        return json.loads(self.cursor.read_text())["seq"]["a"]


@pytest.fixture
def forward(spawn, scratch, receiver):
    started = []

    def start_forwarder(daemon, *args, url=None, **env):
        started.append(Forwarder(spawn, daemon, scratch, url or receiver.url, args, env))
        return started[-1]

    yield start_forwarder
    for forwarder in started:
        forwarder.stop()


@pytest.fixture
def daemon(start, lseeks):
    return start(f"[subscription a]\n{lseeks}")


@pytest.fixture
def replay(scratch, cleanup, forward):
    """replay(records, *args) forwards records that a stand-in for the daemon makes up."""
    def serve(listener, records):
        starts = {"a": {"next_seq": 0}}
        with listener.accept()[0] as peer, peer.makefile("rw", encoding="utf-8") as lines:
            def send(*more):
                lines.writelines(json.dumps(each, separators=(",", ":")) + "\n" for each in more)
                lines.flush()

            send({"type": "hello", "protocol": 1, "version": "9", "host": "web1", "run": "r1",
                  "subscriptions": starts})
            send({"type": "reply", "id": json.loads(lines.readline())["id"],
                  "result": {"subscriptions": starts}}, *records)
            lines.read()

    def start_replay(records, *args):
        listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(scratch / "api.sock"))
        listener.listen()
        threading.Thread(target=serve, args=[listener, records], daemon=True).start()
        return forward(harness.Endpoint(scratch), *args)
    return start_replay


def made_up(kind, seq, second=0, **members):
    return {"type": kind, "sub": "a", "seq": seq, "mono_ns": 1 + seq,
            "time": f"2026-01-01T00:00:{second:02}.000000007Z", **members}


def nanoseconds(text):
    second = datetime.datetime.fromisoformat(text[:19] + "+00:00")
    return int(second.timestamp()) * 10**9 + int(text[20:29])


def offsets(logs):
    return [log["tracepointd.fields.offset"] for log in logs]


def covered(logs):
    return [seq for log in logs for seq in range(
        log["tracepointd.seq"], log["tracepointd.seq"] + log.get("tracepointd.count", 1))]


def test_an_event_is_a_log_record_with_the_conventions_names(
        start, lseeks, workload, receiver, forward):
    daemon = start(f"[subscription a]\n{lseeks}\ncontext = process")
    stream = daemon.stream()
    forward(daemon, url=receiver.url + "/base/",
            OTEL_RESOURCE_ATTRIBUTES="k8s.node.name = n1, team=a%2Cb,")
    pid = workload.run(start=7, comm='é"\n')
    event, = stream.events(1)
    log, = receiver.await_logs(1)
    request, record, run = receiver.requests[0], log[""], stream.hello["run"]
    assert (request.path, request.headers["Content-Type"], request.headers["Content-Encoding"]) \
        == ("/base/v1/logs", "application/x-protobuf", "gzip")
    assert request.resource.items() >= {
        "service.name": "tracepointd", "service.instance.id": run, "k8s.node.name": "n1",
        "host.name": stream.hello["host"], "team": "a,b"}.items()
    assert log.items() >= {
        "log.record.uid": f"{run}:a:0", "process.pid": pid, "thread.id": pid,
        "thread.name": 'é"\n', "cpu.logical_number": event["cpu"], "tracepointd.sub": "a",
        "process.parent_pid": os.getpid(), "process.executable.path": str(harness.WORKLOAD),
        "tracepointd.fields.offset": 7, "tracepointd.seq": 0}.items()
    assert (record.event_name, record.severity_number) == ("syscalls:sys_enter_lseek", 9)
    assert nanoseconds(event["time"]) == record.time_unix_nano <= record.observed_time_unix_nano
    assert f"[{pid}]" in record.body.string_value and "offset=7" in record.body.string_value


EVERY_KIND = [
    made_up("event", 0, event="e", pid=None, fields={
        "big": 2**64 - 1, "low": -2**63, "yes": True, "text": "a\0\U0001f600", "none": None,
        "many": list(range(40))},
        process={"cmdline": ["a", ""], "cwd": "/srv", "uid": 5, "user": "ann", "euid": 0, "id": "p",
                 "exit": {"code": 3}, "ancestors": [{"pid": 1, "exe": None}]},
        cgroup={"path": "/k", "unit": None, "container": "c1", "pod": "u1", "pod_name": "web-0",
                "container_name": "app", "namespace": "shop", "image": "reg:5000/app:1.2@sha256:0"},
        subject={"pid": 9}, stack={"kernel": ["f", None]}),
    made_up("lost", 1, count=4, reason="ring_full"),
    {"type": "gap", "sub": "a", "reason": "paused", "time": "2026-01-01T00:00:01.000000000Z"},
    made_up("summary", 5, 10, interval_ns=10**9, count=3, lost=1, per_cpu={"0": 3}, weight=2,
            sum="end.ret", histogram="duration_ns", groups=[{
                "key": {"job": "x"}, "count": 3, "sum": -9,
                "histogram": {"min": 100, "max": 4096, "sum": 4297,
                              "buckets": [[103, 2], [4351, 1]]}}])]


def test_every_member_keeps_its_value_and_what_is_unknown_is_left_out(replay, receiver):
    replay(EVERY_KIND)
    (_, duration), = harness.wait_for(lambda: receiver.points("duration", key_job="x"))
    (event,), (lost,), (gap,) = (receiver.logs(kind) for kind in ("event", "lost", "gap"))
    own = {key.removeprefix("tracepointd."): event.pop(key)
           for key in list(event) if key.startswith("tracepointd.")}
    assert own == {
        "type": "event", "sub": "a", "seq": 0, "mono_ns": 1, "event": "e", "subject.pid": 9,
        "fields.big": str(2**64 - 1), "fields.low": -2**63, "fields.yes": True,
        "fields.text": "a\0\U0001f600", "fields.many": list(range(40)), "process.id": "p",
        "process.ancestors": [{"pid": 1}], "cgroup.image": "reg:5000/app:1.2@sha256:0",
        "stack.kernel": ["f", None]}
    assert event == {
        "": event[""], "log.record.uid": "r1:a:0", "process.command_args": ["a", ""],
        "process.working_directory": "/srv", "process.real_user.id": 5, "process.user.id": 0,
        "process.real_user.name": "ann", "process.exit.code": 3, "process.linux.cgroup": "/k",
        "container.id": "c1", "container.name": "app", "container.image.name": "reg:5000/app",
        "container.image.tags": ["1.2"], "k8s.pod.uid": "u1", "k8s.pod.name": "web-0",
        "k8s.namespace.name": "shop", "k8s.container.name": "app"}
    assert (lost["log.record.uid"], lost[""].event_name, lost[""].severity_text) \
        == ("r1:a:1+4", "tracepointd.lost", "WARN")
    assert lost[""].body.string_value.startswith("LOST 4")
    assert (gap["tracepointd.reason"], gap[""].severity_number) == ("paused", 13)
    assert list(duration.explicit_bounds) == [99e-9, 103e-9, 4095e-9, 4351e-9]
    assert list(duration.bucket_counts) == [0, 4, 0, 2, 0]
    assert (duration.count, duration.sum, duration.min, duration.max) == (6, 8594e-9, 1e-7, 4096e-9)
    assert duration.time_unix_nano - duration.start_time_unix_nano == 10**9
    (metric, amount), = receiver.points("amount", field="end.ret")
    assert (amount.as_int, metric.sum.is_monotonic) == (-18, False)


def test_the_official_schema_reads_the_same(replay, receiver):
    python = os.environ.get("TRACEPOINTD_OTLP_PYTHON")
    if not python:
        pytest.skip(harness.NOT_APPLICABLE + "TRACEPOINTD_OTLP_PYTHON names no Python that has "
                    "opentelemetry-proto")
    from google.protobuf import json_format

    replay(EVERY_KIND)
    harness.wait_for(lambda: receiver.points("duration"))
    assert {request.is_logs for request in receiver.requests} == {True, False}
    for request in receiver.requests:
        signal = "logs" if request.is_logs else "metrics"
        name = f"Export{signal.title()}ServiceRequest"
        script = f"""if True:
            from google.protobuf import json_format
            from opentelemetry.proto.collector.{signal}.v1 import {signal}_service_pb2 as service
            request = service.{name}.FromString(bytes.fromhex(input()))
            size = request.ByteSize()
            request.DiscardUnknownFields()
            assert request.ByteSize() == size
            print(json_format.MessageToJson(request, use_integers_for_enums=True))"""
        official = harness.run([python, "-c", script], input=request.body.hex()).stdout
        assert json.loads(official) == json_format.MessageToDict(
            messages()[name].FromString(request.body))


@pytest.mark.parametrize("temporality", [CUMULATIVE, DELTA])
def test_summaries_add_up_and_histograms_keep_their_buckets(
        start, lseeks, workload, receiver, forward, temporality):
    def counts():
        return [point.count for _, point in receiver.points("value", comm="w", field="offset")]

    daemon = start(f"[subscription a]\n{lseeks}\n{SIZES}")
    forward(daemon, *["--otlp-temporality", "delta"] * (temporality == DELTA))
    for turn in (1, 2):
        workload.run(500, start=500 * (turn - 1), comm="w")
        harness.wait_for(lambda: sum(counts()[-1:] if temporality == CUMULATIVE else counts())
                         == 500 * turn)
    metrics, events = zip(*receiver.points("events", sub="a", comm="w"))
    points = [point for _, point in receiver.points("value")]
    assert (metrics[0].sum.aggregation_temporality, metrics[0].sum.is_monotonic) \
        == (temporality, True)
    assert all(0 < point.start_time_unix_nano < point.time_unix_nano for point in events)
    starts = {point.start_time_unix_nano for point in events}
    assert len(starts) == (1 if temporality == CUMULATIVE else len(events))
    if temporality == DELTA:
        assert sum(point.as_int for point in events) == 1000
        assert sum(point.sum for point in points) == 499500
        return
    last = points[-1]
    expected = [0] * len(last.bucket_counts)
    for number in range(1000):
        expected[bisect.bisect_left(last.explicit_bounds, number)] += 1
    assert (events[-1].as_int, last.sum, last.min, last.max) == (1000, 499500, 0, 999)
    assert list(last.bucket_counts) == expected
    group, = daemon.request("totals")["subscriptions"]["a"]["groups"]
    assert list(last.explicit_bounds) == [-1] + [top for top, _ in group["histogram"]["buckets"]]


def test_fixed_buckets_are_those_of_prometheus_s_text(replay, receiver):
    replay([made_up("summary", 0, 1, interval_ns=1, histogram="n", groups=[{
        "key": {}, "count": 3, "histogram": {"min": -40, "max": 2**40, "sum": 2**40 - 35,
                                             "buckets": [[-40, 1], [5, 1], [2**40, 1]]}}])],
           "--otlp-buckets", "fixed")
    (_, point), = harness.wait_for(lambda: receiver.points("value"))
    assert list(point.explicit_bounds) == [2**order - 1 for order in range(33)]
    assert list(point.bucket_counts) == [1, 0, 0, 1] + [0] * 29 + [1]
    assert not point.HasField("sum") and point.min == -40


def test_a_shared_counter_is_scaled_in_each_interval(replay, receiver):
    replay([made_up("summary", seq, 1 + seq, interval_ns=10**9, count=100, counters={
        "cycles": {"count": 100, "enabled_ns": 1000, "running_ns": running}})
        for seq, running in enumerate([1000, 250])])
    harness.wait_for(lambda: len(receiver.points("counter.running")) == 2)
    assert [point.as_int for _, point in receiver.points("counter", counter="cycles")] == [100, 500]
    metric, point = receiver.points("counter.running")[-1]
    assert (metric.unit, point.as_double) == ("s", 1250e-9)


def test_a_quiet_series_stays_alive_and_starts_again_when_the_clock_goes_back(replay, receiver):
    one = [{"key": {"k": 1}, "count": 1}]
    replay([made_up("summary", seq, second, interval_ns=10**9, groups=groups) for seq, (
        second, groups) in enumerate([(11, one), (12, []), (20, []), (21, one), (5, one)])])
    harness.wait_for(lambda: len(receiver.points("missed")) == 5)
    assert [(point.start_time_unix_nano // 10**9 % 60, point.time_unix_nano // 10**9 % 60,
             point.as_int) for _, point in receiver.points("events")] \
        == [(10, 11, 1), (10, 20, 1), (10, 21, 2), (4, 5, 1)]


def test_a_total_does_not_span_a_lost_summary(replay, receiver):
    replay([made_up("summary", 0, 1, interval_ns=10**9, count=3),
            made_up("summary", 1, 2, interval_ns=10**9, count=3),
            made_up("lost", 2, 9, count=6, reason="expired"),
            made_up("summary", 8, 9, interval_ns=10**9, count=4)])
    harness.wait_for(lambda: len(receiver.points("events")) == 3)
    assert [(point.start_time_unix_nano // 10**9 % 60, point.as_int)
            for _, point in receiver.points("events")] == [(0, 3), (0, 6), (8, 4)]


def test_groups_that_differ_only_in_their_stack_are_one_series(replay, receiver):
    replay([made_up("summary", 0, 1, interval_ns=10**9, groups=[
        {"key": {"comm": "w", "stack": stack}, "count": 1}
        for stack in ({"kernel": ["f"]}, {"kernel": ["g"]}, None)])])
    (_, point), = harness.wait_for(lambda: receiver.points("events", comm="w"))
    assert point.as_int == 3


def test_keys_without_end_are_forgotten_and_come_back_with_a_new_start(replay, receiver):
    def groups(turn):
        return [{"key": {"k": f"{turn}-{n}-" + "x" * 4000}, "count": 1} for n in range(900)]

    kept = {"key": {"k": "kept"}, "count": 1}
    once = {"key": {"k": "twice"}, "count": 1}
    replay([made_up("summary", seq, 1 + seq, interval_ns=10**9,
                    groups=groups(seq) + [kept] + [once] * (seq in (0, 5))) for seq in range(6)])
    harness.wait_for(lambda: len(receiver.points("events", k="twice")) == 2)
    first, second = (point for _, point in receiver.points("events", k="twice"))
    assert second.as_int == 1 and second.start_time_unix_nano > first.time_unix_nano
    assert receiver.points("events", k="kept")[-1][1].as_int == 6
    assert max(len(request.body) for request in receiver.requests) <= 1 << 20


def test_what_may_be_retried_is_and_the_cursor_waits(daemon, workload, receiver, forward):
    receiver.answer = lambda request: refusal(503, f"busy at {time.time()}")
    forwarder = forward(daemon)
    workload.run()
    harness.wait_for(lambda: len(receiver.requests) >= 2)
    forwarder.stop()
    assert forwarder.position == 0 and forwarder.log.count("HTTP 503: busy") == 1
    for failures in ([429, 502], [504, 0]):
        receiver.script(*map(Answer, failures))
        forwarder.start()
        workload.run(start=failures[0])
        harness.wait_for(lambda: failures[0] in offsets(receiver.logs()))
        forwarder.stop()
    assert offsets(receiver.logs()) == [0, 429, 504] and forwarder.position == 3


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_waited_for(daemon, workload, receiver, forward, as_date):
    def answer(request):
        if not receiver.requests:
            due.append(int(request.time) + 2 if as_date else request.time + 1)
            return refusal(429, Retry_After=email.utils.formatdate(due[0], usegmt=True)
                           if as_date else 1)

    due = []
    receiver.answer = answer
    forward(daemon)
    workload.run()
    receiver.await_logs(1)
    first, second = receiver.requests
    assert second.time >= due[0] and second.body == first.body and second.port == first.port


def test_refused_records_are_not_sent_again_and_are_reported_lost(
        daemon, workload, receiver, forward):
    forwarder = forward(daemon)
    for turn, status in enumerate([400, 500], 1):
        receiver.answer = lambda request: refusal(status, "no, thanks")
        workload.run(10)
        harness.wait_for(lambda: forwarder.position == 10 * turn)
    receiver.script()
    workload.run(start=20)
    lost, = receiver.await_logs(1, "lost")
    assert (covered([lost]), lost["tracepointd.reason"]) == (list(range(20)), "refused")
    assert [log["tracepointd.seq"] for request in receiver.requests for log in request.logs
            if log["tracepointd.type"] == "event"] == list(range(21))
    forwarder.stop()
    assert sum(map(int, re.findall(r"refused (\d+) log records?, now lost: HTTP .00: no, thanks",
                                   forwarder.log))) == 20


def test_a_refused_summary_is_reported_lost_among_the_logs(replay, receiver):
    receiver.answer = lambda request: None if request.is_logs else Answer(404)
    forwarder = replay(EVERY_KIND)
    assert covered(receiver.await_logs(2, "lost")) == [1, 2, 3, 4, 5]
    forwarder.wait_log("/v1/metrics refused 5 data points, now lost: HTTP 404; check the address")


def test_a_partial_success_is_counted_and_not_retried(replay, receiver):
    receiver.answer = lambda request: partial_success(1, "too old")
    forwarder = replay([made_up("event", 0)])
    harness.wait_for(lambda: forwarder.position == 1)
    lost, = receiver.logs("lost")
    assert (lost["tracepointd.count"], lost["tracepointd.sub"]) == (1, "a")
    assert "tracepointd.seq" not in lost and len(receiver.requests) == 2
    assert "refused 1 log record, now lost: HTTP 200: too old" in forwarder.log


@pytest.mark.parametrize("body, warning", [(partial_success, "slow down"), (None, "not OTLP's")])
def test_a_warning_loses_nothing_and_is_logged_once(
        daemon, workload, receiver, forward, body, warning):
    receiver.answer = lambda request: body(0, warning) if body else Answer(200, b"<" * (5 << 20))
    forwarder = forward(daemon)
    for count in (1, 2):
        workload.run()
        receiver.await_logs(count)
    forwarder.stop()
    assert (forwarder.log.count(warning), forwarder.position, receiver.logs("lost")) == (1, 2, [])


def test_a_request_that_is_too_large_is_split_and_only_a_huge_record_is_lost(replay, receiver):
    receiver.answer = lambda request: Answer(413) if len(request.body) > 20000 else None
    replay([made_up("event", seq, fields={"text": "x" * (30000 if seq == 150 else 100)})
            for seq in range(300)])
    lost, = receiver.await_logs(1, "lost")
    assert (covered([lost]), lost["tracepointd.reason"]) == ([150], "too_large")
    assert covered(receiver.await_logs(299)) == [seq for seq in range(300) if seq != 150]


def test_records_share_a_request_until_the_delay_or_a_stop(daemon, workload, receiver, forward):
    forwarder = forward(daemon, "--batch-delay", "1h", "--otlp-compression", "none")
    workload.run(2048 + 50)
    receiver.await_logs(2048)
    stream = daemon.stream()
    workload.run()
    stream.events(1)
    assert len(receiver.logs()) == 2048
    forwarder.stop()
    assert covered(receiver.logs()) == list(range(forwarder.position))
    assert len(receiver.requests) <= 3 and not receiver.requests[0].headers["Content-Encoding"]


def test_a_new_run_is_a_new_resource(daemon, workload, receiver, forward):
    forward(daemon)
    workload.run()
    receiver.await_logs(1)
    daemon.stop()
    daemon.start()
    workload.run()
    receiver.await_logs(2)
    runs = [(request.resource["service.instance.id"], log["log.record.uid"])
            for request in receiver.requests for log in request.logs if "thread.id" in log]
    assert len(set(runs)) == 2 and all(uid == f"{run}:a:0" for run, uid in runs)
    assert receiver.logs("gap")[0]["tracepointd.reason"] == "restart"


def test_a_silent_receiver_does_not_hold_up_a_stop(daemon, workload, forward):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(harness.TIMEOUT)
        forwarder = forward(daemon, url=f"otlp+http://127.0.0.1:{silent.getsockname()[1]}")
        workload.run()
        with silent.accept()[0]:
            forwarder.stop()
    assert forwarder.position == 0 and "stopped while delivering" in forwarder.log


def test_tokens_are_rotated_and_never_logged(daemon, workload, receiver, forward, scratch):
    headers = scratch / "headers"
    headers.write_bytes(b"\xef\xbb\xbf# a note\r\nAuthorization: Bearer s3cret1 \r\n\r\nX-Org: 7")
    receiver.answer = lambda request: None if request.headers["Authorization"] == "Bearer s3cret2" \
        else refusal(503, "bad token " + request.headers["Authorization"].split()[1])
    forwarder = forward(daemon, "--header-file", headers)
    workload.run()
    forwarder.wait_log("bad token *******")
    assert [receiver.requests[0].headers[name] for name in ("Authorization", "X-Org")] \
        == ["Bearer s3cret1", "7"]
    headers.write_text("s3cret2\n")
    forwarder.wait_log("line 1 is not NAME: VALUE")
    headers.write_text("Authorization: Bearer s3cret2\n")
    receiver.await_logs(1)
    assert "s3cret" not in forwarder.log


def test_nothing_goes_to_a_host_that_was_not_named(daemon, workload, receiver, forward, cleanup):
    other = cleanup.enter_context(Receiver())
    elsewhere = other.url.removeprefix("otlp+")
    receiver.script(Answer(307, headers={"Location": elsewhere + "/v1/logs"}))
    forwarder = forward(daemon, http_proxy=elsewhere, all_proxy=elsewhere, no_proxy="", NO_PROXY="")
    workload.run()
    receiver.await_logs(1)
    forwarder.stop()
    assert other.requests == [] and "a redirect is not followed" in forwarder.log
    forward(daemon, "--otlp-proxy", elsewhere)
    workload.run()
    other.await_logs(1)
    assert other.requests[0].path == receiver.url.removeprefix("otlp+") + "/v1/logs"


def test_tls_is_verified_both_ways(daemon, workload, forward, cleanup, scratch):
    for name in ("server", "client"):
        servers.make_certificate(scratch / name)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=scratch / "client.crt")
    tls.load_cert_chain(scratch / "server.crt", scratch / "server.key")
    tls.verify_mode = ssl.CERT_REQUIRED
    secure = cleanup.enter_context(Receiver(tls))
    args = ["--tls-cert", scratch / "client.crt", "--tls-key", scratch / "client.key"]
    trusting = [*args, "--tls-ca", scratch / "server.crt"]
    for times, (url, options) in enumerate(
            [(secure.url, args), (secure.url.replace("127.0.0.1", "localhost"), trusting)], 1):
        forwarder = forward(daemon, *options, url=url)
        workload.run()
        forwarder.wait_log("give its issuer with --tls-ca", times)
        forwarder.stop()
    assert secure.requests == []
    forward(daemon, *trusting, url=secure.url)
    secure.await_logs(2)


@pytest.mark.parametrize("args, status, message", [
    (["otlp+http://127.0.0.1"], 2, "the usual port is 4318"),
    (["otlp+http://u:s3cret@127.0.0.1:1"], 2, "--header-file"),
    (["otlp+http://127.0.0.1:1/v1/logs"], 2, "they are added"),
    (["otlp+http://127.0.0.1:1", "--tls-ca", "x"], 2, "is not encrypted"),
    (["otlp+http://127.0.0.1:1", "--otlp-buckets", "x"], 2, "takes fine or fixed"),
    (["otlp+http://127.0.0.1:1", "--nats-batch"], 2, "needs a nats://"),
    (["journal:", "--header-file", "x"], 2, "needs an otlp+http://"),
    (["journal:", "--batch-delay", "1s"], 2, "only for OTLP"),
    (["otlp+http://127.0.0.1:1", "--header-file", "/dev/null"], 1, "it has no header"),
    (["otlp+https://127.0.0.1:1", "--tls-ca", "/nonexistent"], 1, "cannot use /nonexistent")])
def test_a_mistake_names_its_remedy(scratch, args, status, message):
    stderr = harness.Endpoint(scratch).ctl("forward", *args, status=status).stderr
    assert message in stderr and "s3cret" not in stderr


def test_other_commands_do_not_load_libcurl_or_the_like():
    linked = harness.run(["readelf", "--dynamic", harness.TRACEPOINTCTL]).stdout
    assert "libjson-c" in linked
    for name in ("libcurl", "libnats", "libdw", "libelf", "libsystemd"):
        assert name not in linked


def test_victoriametrics_takes_the_metrics(start, lseeks, workload, forward, spawn, scratch):
    def query(expression):
        fetch(f"http://{address}/internal/force_flush")
        url = f"http://{address}/api/v1/query?nocache=1&query={urllib.parse.quote(expression)}"
        return [float(each["value"][1]) for each in json.loads(fetch(url))["data"]["result"]]

    server = os.environ.get("TRACEPOINTD_VICTORIA_METRICS")
    if not server:
        pytest.skip(harness.NOT_APPLICABLE + "TRACEPOINTD_VICTORIA_METRICS names no server")
    address = f"127.0.0.1:{servers.free_ports(1)[0]}"
    servers.Logged(spawn, [server, f"-storageDataPath={scratch}/data", f"-httpListenAddr={address}",
                           "-opentelemetry.usePrometheusNaming", "-search.latencyOffset=1ms"],
                   scratch / "server.log").wait_log("server at http")
    daemon = start(f"[subscription a]\n{lseeks}\n{SIZES}\n[subscription b]\n{lseeks}\n"
                   "until = return\ninterval = 50ms\nhistogram = duration_ns")
    forwarder = forward(daemon, url=f"otlp+http://{address}/opentelemetry")
    workload.run(1000, comm="w")
    harness.wait_for(lambda: query("tracepointd_events_total") == [1000, 1000])
    assert query('tracepointd_amount{service_name="tracepointd",comm="w"}') == [499500]
    assert query("histogram_quantile(0.9, tracepointd_value_bucket)") == [pytest.approx(899)]
    assert query('tracepointd_duration_seconds_count{sub="b"}') == [1000]
    assert "refused" not in forwarder.log
