"""Stores what a release's programs write, in samples/VERSION. Run it once for each release:

    sudo TRACEPOINTD_RELEASE=BUILD_DIR python3 -m pytest tests/compat/make_samples.py
"""

import base64
import json
import os
from pathlib import Path

import harness
import scenario
import servers


def without_this_machine(text):
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    for real, invented in {str(harness.BUILD): "/opt/demo", os.uname().release: "6.1.0",
                           boot_id: "00000000-0000-4000-8000-000000000000"}.items():
        text = text.replace(real, invented)
    return text


def stored_messages(fleet):
    def request(verb, **body):
        return servers.nats_request(fleet.url, f"$JS.API.STREAM.{verb}.TRACEPOINTD", body)

    info = request("INFO")
    messages = [request("MSG.GET", seq=seq + 1)["message"]
                for seq in range(info["state"]["last_seq"])]
    return {"stream": info["config"], "messages": [
        {"subject": one["subject"], "headers": base64.b64decode(one.get("hdrs", "")).decode(),
         "data": base64.b64decode(one["data"]).decode()} for one in messages]}


def test_store_samples(release, scene, fleet, scratch):
    def store(name, text):
        (directory / name).write_text(without_this_machine(text))

    def ctl(*args):
        return harness.run([release.tracepointctl, *args]).stdout

    directory = Path(__file__).parent / "samples" / release.variable("VERSION")
    directory.mkdir(parents=True)
    store("api.jsonl", scene.record(release).decode())

    daemon = scene.start(release)
    forwarder = scenario.forward(daemon, fleet, release)
    scene.play()
    daemon.ctl("tail", "a", "--since=1h", "--count=2", "--cursor-file", scratch / "tail")
    store("tail.cursor", (scratch / "tail").read_text())
    fleet.await_delivery(daemon, scenario.CALLS + 1)
    daemon.stop()
    fleet.await_delivery(daemon, scenario.CALLS + 1)
    harness.wait_for(lambda: json.loads((daemon.directory / "cursor").read_text())["seq"]["groups"])
    forwarder.stop()
    store("forward.cursor", (daemon.directory / "cursor").read_text())
    store("nats.json", json.dumps(stored_messages(fleet), indent=1) + "\n")

    tail = ["tail", "--from", fleet.url, "--since=1h"]
    store("fleet.jsonl", ctl(*tail, "--duration=2s"))
    ctl(*tail, "a", "--count=2", "--cursor-file", scratch / "fleet")
    store("fleet.cursor", (scratch / "fleet").read_text())
