"""OTLP under the shipped forwarder unit, whose sandbox must let libcurl work."""

import harness
from machine import systemctl
from otlp_receiver import Receiver


def test_the_unit_forwards_by_name_with_a_token(service, workload, lseeks, cleanup):
    def arrived(path, text):
        return [each for each in receiver.requests if each.path == path and text in each.body]

    unit = service(f"[subscription a]\n{lseeks}\n[subscription b]\n{lseeks}\ninterval = 1s")
    settings = unit.config_path.parent / "forward"
    for name in ("otel.conf", "otel.headers"):
        cleanup.callback((settings / name).unlink, missing_ok=True)
    receiver = cleanup.enter_context(Receiver())
    harness.run(["install", "-m", "640", "-g", "tracepointd", "/dev/stdin",
                 settings / "otel.headers"], input="Authorization: Bearer t0ken\n")
    (settings / "otel.conf").write_text(
        f"DESTINATION=otlp+http://localhost:{receiver.server_port}\n"
        f"OPTIONS=--header-file {settings}/otel.headers\n"
        "OTEL_RESOURCE_ATTRIBUTES=deployment.environment.name=staging\n")
    cleanup.callback(systemctl, "stop", "tracepointd-forward@otel")
    systemctl("start", "tracepointd-forward@otel")
    harness.wait_for(lambda: unit.status("a")["readers"], "the forwarder to subscribe")
    workload.run(start=4711)
    logs, = harness.wait_for(lambda: arrived("/v1/logs", b"offset=4711"))
    assert logs.headers["Authorization"] == "Bearer t0ken" and b"staging" in logs.body
    harness.wait_for(lambda: arrived("/v1/metrics", b"tracepointd.events"))
