"""tracepointctl show --tree, on streams that are written here."""

import json

import harness


class Stream:
    def __init__(self, path):
        self.path, self.records = path, []

    def add(self, kind, ms, pid, parent, comm="sh", tid=None, **process):
        """pid and parent are ids, such as "7-1"."""
        number = int(pid.split("-")[0])
        self.records.append({
            "type": "event", "sub": "a", "seq": len(self.records),
            "time": f"2020-01-01T00:00:{ms / 1000:012.9f}Z", "mono_ns": ms * 10**6,
            "event": f"sched:sched_process_{kind}", "pid": number, "tid": tid or number,
            "comm": comm, "fields": {},
            "process": {"id": pid, "parent_id": parent, "ppid": int(parent.split("-")[0]),
                        **process}})

    def tree(self, *args, status=0):
        self.path.write_text("".join(json.dumps(record) + "\n" for record in self.records))
        done = harness.run([harness.TRACEPOINTCTL, "show", "--tree", self.path, *args],
                           status=status, env={"TZ": "UTC", "LC_ALL": "C",
                                               "LD_LIBRARY_PATH": harness.BUILD / ".libs"})
        return done.stdout.splitlines()


def test_a_tree_has_arguments_times_and_statuses_and_keeps_a_reused_pid_apart(tmp_path):
    stream = Stream(tmp_path / "saved")
    stream.add("exec", 1, "5-1", "4-1", cmdline=["make", "a b"])
    stream.add("exec", 4, "7-1", "6-1", cmdline=["sh", "-c", "\x1b[2J"])
    stream.add("exec", 5, "7-1", "6-1", comm="cc", cmdline=None)
    stream.add("exit", 6, "7-1", "6-1", tid=8)
    stream.add("exit", 7, "7-1", "6-1", exit={"signal": "SIGSEGV", "core": True},
               runtime_ns=4 * 10**6)
    stream.add("exit", 8, "6-1", "5-1", comm="make", exit={"code": 2}, runtime_ns=6 * 10**6)
    stream.add("exec", 9, "7-2", "5-1", cmdline=["sleep", "9"])
    stream.records[-1]["truncated"] = [".process.cmdline"]
    stream.records.append({"type": "lost", "sub": "a", "seq": 7, "count": 3, "reason": "ring_full"})
    assert [line[20:] for line in stream.tree()[1:-1]] == [
        "001000       5          no exit      make \"a b\"",
        "002000       6  6.00ms  exit 2       |- (make)",
        "003000       7  4.00ms  SIGSEGV core |  `- sh -c \"\\x1b[2J\"",
        "005000                               |     exec cc ...",
        "009000       7          no exit      `- sleep 9 ..."]
    assert stream.tree()[-1] == "-- the tree may lack processes: 3 lost, 0 gaps"
    assert stream.tree("--json", status=2) == []


def test_a_deep_chain_and_a_loop_of_parents_lose_no_process(tmp_path):
    stream = Stream(tmp_path / "saved")
    for pid in range(2, 10_002):
        stream.add("exec", pid, f"{pid}-1", f"{pid - 1}-1", cmdline=[f"p{pid}"])
    stream.add("exec", 20_000, "1-1", "10001-1", cmdline=["p1"])
    lines = stream.tree()[1:]
    assert [line.split()[-1] for line in lines] == [f"p{pid}" for pid in range(1, 10_002)]
    assert max(map(len, lines)) < 200
