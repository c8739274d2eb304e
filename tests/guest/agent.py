"""The guest's side of tests/guest/run: waits for a job on the second disk, and runs it.

The guest is saved while this waits, so what is imported here costs a job nothing.
"""

import json
import os
import subprocess
import termios
import time
import tty
from pathlib import Path

import pytest

JOB_DISK = "/dev/vdb"


def tell_host(word):
    Path("/dev/ttyS0").write_text(f"\nagent: {word}\n")


def job_has_arrived():
    with open(JOB_DISK, "rb") as disk:
        return any(disk.read(512))


def main():
    port = os.open("/dev/ttyS1", os.O_WRONLY | os.O_NOCTTY)
    tty.setraw(port)
    os.dup2(port, 1)
    os.dup2(port, 2)

    pytest.main(["-qq", "--collect-only", "/srv"])  # loads what pytest imports late
    os.sync()
    tell_host("ready")
    while not job_has_arrived():
        time.sleep(0.1)

    subprocess.run(["tar", "-xf", JOB_DISK, "-C", "/", "--warning=no-timestamp"], check=True)
    job = json.loads(Path("/job.json").read_text())
    time.clock_settime(time.CLOCK_REALTIME, job["time"])
    os.environ.update(job["environment"])
    os.chdir(job["directory"])
    if job["shell"]:
        status = subprocess.call(["bash", "-c", job["shell"]])
    else:
        status = int(pytest.main(job["pytest"]))
    termios.tcdrain(port)
    tell_host(f"status {status}")


main()
