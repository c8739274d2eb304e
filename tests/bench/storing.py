"""What a history costs to write and to search. A file stands in for a day of a daemon's records."""

import contextlib
import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import harness
import histories
import tools
from histories import SECOND

# The smallest events are the hardest for the size, since rows and indexes cost the same for each.
LINE = ('{"type":"event","sub":"%s","seq":%d,"time":"%s.%09dZ","mono_ns":%d,'
        '"event":"syscalls:sys_enter_lseek","cpu":%d,"pid":%d,"tid":%d,"comm":"workload",'
        '"fields":{"fd":4294967295,"offset":%d,"whence":1692578209}}\n')
SUBS = "aaaaaaabbc"


def pid_of(number):
    """Fifty processes take turns, and each gives way to a new one after 200 events."""
    return 1000 + number // 10_000 * 50 + number % 50


def write_lines(path, count, start_ns):
    seqs, step_ns, second, date = dict.fromkeys(SUBS, 0), 86_400 * SECOND // count, None, ""
    with path.open("w") as file:
        for number in range(count):
            now, fraction = divmod(start_ns + number * step_ns, SECOND)
            if now != second:
                second, date = now, time.strftime("%FT%T", time.gmtime(now))
            sub, pid = SUBS[number % len(SUBS)], pid_of(number)
            file.write(LINE % (sub, seqs[sub], date, fraction, 10**12 + number * step_ns,
                               number % 8, pid, pid, number))
            seqs[sub] += 1
        file.flush()
        os.fsync(file.fileno())
    return seqs


def timed(argv, times):
    """The median time and CPU time of a command whose files are cached, and its events."""
    def clocks():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), usage.ru_utime + usage.ru_stime

    def once():
        began = clocks()
        output = subprocess.run(argv, capture_output=True, check=True,
                                env={**os.environ, "LC_ALL": "C"}).stdout
        return [now - then for now, then in zip(clocks(), began)], output

    events = [line for line in once()[1].splitlines() if json.loads(line)["type"] == "event"]
    return [*map(statistics.median, zip(*(once()[0] for _ in range(times))))], events


def run(build, count):
    """Returns figures by name."""
    with contextlib.ExitStack() as stack:
        # /tmp may be in memory.
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        lines, directory = scratch / "lines", scratch / "history"
        start_ns = (time.time_ns() // SECOND - 86_400) * SECOND
        seqs = write_lines(lines, count, start_ns)
        file = stack.enter_context(lines.open("rb"))
        stack.enter_context(histories.Replay(scratch, "run", seqs, start_ns,
                                             lambda client: client.sendfile(file)))
        began = time.monotonic()
        writer = stack.enter_context(harness.Process(
            [build.tracepointctl, "--runtime-dir", scratch, "forward", f"history:{directory}",
             "--retain-size=100G"]))
        harness.wait_for(lambda: histories.position(directory)["seq"] == seqs, timeout=3600)
        figures = {"rate": count / (time.monotonic() - began),
                   "cpu_ns": tools.cpu_ns(writer.pid) / count,
                   "kib": tools.memory_kib(writer.pid, "VmHWM"),
                   "size": histories.size(directory) / lines.stat().st_size}

        minute = harness.rfc3339(start_ns + 43_200 * SECOND)[:16]
        pid = pid_of(count // 2)
        for name, args, text in [
                ("one minute", [f"--since={minute}Z", f"--until={minute}:59.999999999Z"],
                 f'"time":"{minute}'),
                ("one pid", [f"--keep=pid == {pid}"], f'"pid":{pid},')]:
            ours, found = timed([build.tracepointctl, "history", "--dir", directory, *args], 15)
            greps, wanted = timed(["grep", "-F", text, lines], 3)
            assert found and found == wanted
            figures[name] = {"seconds": ours[0], "grep": greps[0], "faster": greps[0] / ours[0],
                             "cheaper": greps[1] / ours[1]}
        return figures
