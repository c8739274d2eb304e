"""OTLP under the shipped forwarder unit, whose sandbox must let libcurl work."""

import ssl
from pathlib import Path

import harness
import servers
from machine import systemctl
from otlp_receiver import Receiver

SETTINGS = Path("/etc/tracepointd/forward")


def test_the_unit_forwards_over_tls_by_name_with_a_token(service, workload, lseeks, cleanup):
    def arrived(path, text):
        return [each for each in receiver.requests if each.path == path and text in each.body]

    unit = service(f"[subscription a]\n{lseeks}\n[subscription b]\n{lseeks}\ninterval = 1s")
    for name in ("otel.conf", "otel.crt", "otel.key", "otel.headers"):
        cleanup.callback((SETTINGS / name).unlink, missing_ok=True)
    servers.make_certificate(SETTINGS / "otel", "DNS:localhost")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(SETTINGS / "otel.crt", SETTINGS / "otel.key")
    receiver = cleanup.enter_context(Receiver(tls))
    harness.run(["install", "-m", "640", "-g", "tracepointd", "/dev/stdin",
                 SETTINGS / "otel.headers"], input="Authorization: Bearer t0ken\n")
    (SETTINGS / "otel.conf").write_text(
        f"DESTINATION=otlp+https://localhost:{receiver.server_port}\n"
        f"OPTIONS=--tls-ca {SETTINGS}/otel.crt --header-file {SETTINGS}/otel.headers\n"
        "OTEL_RESOURCE_ATTRIBUTES=deployment.environment.name=staging\n")
    cleanup.callback(systemctl, "stop", "tracepointd-forward@otel")
    systemctl("start", "tracepointd-forward@otel")
    harness.wait_for(lambda: unit.status("a")["readers"], "the forwarder to subscribe")
    workload.run(start=4711)
    logs, = harness.wait_for(lambda: arrived("/v1/logs", b"offset=4711"))
    assert logs.headers["Authorization"] == "Bearer t0ken" and b"staging" in logs.body
    harness.wait_for(lambda: arrived("/v1/metrics", b"tracepointd.events"))
