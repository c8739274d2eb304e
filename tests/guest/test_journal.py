"""tracepointctl forward journal:, into the real journal."""

import harness
import machine


def test_events_arrive_whole_with_fields_to_select_by(start, lseeks, workload):
    def entries():
        return machine.journal(f"TRACEPOINTD_RUN={stream.hello['run']}", "TRACEPOINTD_SUB=a")

    daemon = start(f"[subscription a]\n{lseeks}\ncontext = process, cmdline\nstack = kernel")
    stream = daemon.stream()
    daemon.spawn_ctl("forward", "journal:")
    harness.wait_for(lambda: daemon.status("a")["readers"] == 2)
    workload.run(200, comm="é\nPRIORITY=0")
    originals = stream.events(200)
    harness.wait_for(lambda: len(entries()) >= 200)

    origin = {name: stream.hello[name] for name in ("host", "run")}
    for entry, original in zip(entries(), originals, strict=True):
        assert harness.parse(entry["MESSAGE"]) == {**original, **origin}
        assert entry["PRIORITY"] == "6"
        assert entry["SYSLOG_IDENTIFIER"] == "tracepointd-events"
        assert entry["TRACEPOINTD_EVENT"] == "syscalls:sys_enter_lseek"
        assert entry["TRACEPOINTD_SEQ"] == str(original["seq"])
