"""tracepointctl against a scripted daemon, for replies that only another version would give."""

import json
import socketserver
import threading

import harness
import pytest

OLD = {"version": "0.1.0", "uptime_ns": 0, "subscriptions": {}}
NEW = {**OLD, "memory": {"used_bytes": 3 << 20, "budget_bytes": 1 << 30},
       "degraded": {"errors": ["a.conf:2: unknown key 'x\x1b'"]},
       "subscriptions": {"a": {"state": "active", "kind": "events", "weight": 10,
                               "lost": {"feedback": 2, "gremlins": 3}}}}


@pytest.fixture
def ctl(scratch, cleanup):
    """ctl(status, *args) gives the output. Each reply is a second and five events later."""
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b'{"type":"hello","protocol":1}\n')
            for number, line in enumerate(self.rfile):
                request = json.loads(line)
                subs = {name: {**sub, "published": 5 * number}
                        for name, sub in server.status["subscriptions"].items()}
                result = {**server.status, "uptime_ns": number * 10**9, "subscriptions": subs}
                reply = {"type": "reply", "id": request["id"],
                         "result": result if request["method"] == "status" else {}}
                self.wfile.write(json.dumps(reply).encode() + b"\n")

    def run(status, *args):
        server.status = status
        return harness.run([harness.TRACEPOINTCTL, "--runtime-dir", scratch, *args]).stdout

    server = socketserver.UnixStreamServer(str(scratch / "api.sock"), Handler)
    cleanup.enter_context(server)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    cleanup.callback(server.shutdown)
    return run


def test_status_shows_memory_config_errors_and_unknown_losses(ctl):
    text = ctl(NEW, "status", "--text")
    assert "Memory: 3.00MiB of a budget of 1.00GiB\n" in text
    assert "\nDEGRADED: " in text and "  a.conf:2: unknown key 'x\\x1b'\n" in text
    assert "2 lost to feedback (a reader" in text and "3 lost to gremlins (see " in text


def test_metrics_show_them_too(ctl):
    lines = ctl(NEW, "metrics").splitlines()
    assert {"tracepointd_memory_used_bytes 3145728", "tracepointd_memory_budget_bytes 1073741824",
            "tracepointd_config_degraded 1",
            'tracepointd_lost_total{sub="a",reason="gremlins"} 3'} <= set(lines)


def test_top_scales_sampled_events_and_warns_of_the_config(ctl):
    text = ctl(NEW, "top", "--text", "--count=1", "--delay=1ms")
    assert "tracepointd: 50 events/s" in text and "DEGRADED" in text


@pytest.mark.parametrize("status", [OLD, {**OLD, "degraded": None}])
def test_what_the_daemon_does_not_say_is_left_out(ctl, status):
    text = ctl(status, "status", "--text") + ctl(status, "metrics")
    assert "emory" not in text and "DEGRADED" not in text
    assert "tracepointd_config_degraded 0\n" in text
