"""show, verify and export. They need no daemon and no privileges."""

import datetime
import gzip
import json
import lzma
import os
import pty
import select
import subprocess

import harness
import pytest

HELLO = {"type": "hello", "version": "1", "host": "web1", "run": "r1",
         "subscriptions": {"a": {"next_seq": 0}}}


def event(seq, **more):
    return {"type": "event", "sub": "a", "seq": seq, "time": f"2026-01-02T03:04:05.{seq:09}Z",
            "mono_ns": 1000 + seq, "event": "demo:call", "cpu": 1, "pid": 80, "tid": 81,
            "comm": "nginx", "fields": {"n": seq}, **more}


def lost(seq, count):
    return {"type": "lost", "sub": "a", "seq": seq, "count": count, "reason": "ring_full",
            "time": "2026-01-02T03:04:06.000000000Z"}


def summary(seq, **more):
    return {"type": "summary", "sub": "a", "seq": seq, "time": "2026-01-02T03:04:10.000000000Z",
            "interval_ns": 2_000_000_000, "count": 30, "lost": 0, **more}


def saved(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def ctl(*args, text, status=0):
    return harness.run([harness.TRACEPOINTCTL, *args, "-"], input=text, status=status,
                       env={**os.environ, "TZ": "UTC", "LC_ALL": "C.UTF-8", "COLUMNS": "54"})


def shown(*records):
    return ctl("show", "--text", text=saved(*records)).stdout.splitlines()


def test_show_prints_a_line_a_record_with_readable_values():
    assert shown(HELLO, event(0, fields={"sig": 9, "path": "a b"}, text={"sig": "SIGKILL"}),
                 lost(1, 17)) == [
        "-- tracepointd 1 on web1; following a",
        "2026-01-02 03:04:05.000000 a nginx[80/81] call",
        '    sig=SIGKILL path="a b"',
        "2026-01-02 03:04:06.000000 a -- LOST 17: reason=ring_full"]


@pytest.mark.parametrize("form", [["show", "--text"], ["show"], ["export", "--format=chrome"]])
def test_64_bit_values_stay_exact(form):
    values = [2**53 + 1, 2**64 - 1, -2**63]
    output = ctl(*form, text=saved(event(0, fields=dict(zip("abc", values))))).stdout
    assert all(str(value) in output for value in values), output


def test_text_from_a_process_cannot_act_on_the_terminal():
    text = "\x1b[2J\n\x9b"
    lines = shown(event(0, comm=text, fields={text: [text]}, process={"exe": text}))
    assert "".join(lines).count("\\x1b[2J\\n\\u009b") == 3
    assert all(line.isprintable() for line in lines)


def test_a_histogram_is_drawn_as_bars_that_fit_the_width():
    group = {"key": {"comm": "dd"}, "count": 30,
             "histogram": {"p50": 1500, "buckets": [[1100, 12], [2000, 8], [5000, 10]]}}
    assert shown(summary(0, histogram="duration_ns", groups=[group])) == [
        "2026-01-02 03:04:10.000000 a 30 in 2.00s (15/s)",
        "         30  comm=dd  p50 1.50us",
        "     1.02us .. 2.05us         20 " + "█" * 20,
        "     2.05us .. 4.09us          0 ",
        "     4.10us .. 8.19us         10 " + "█" * 10]


def test_crlf_a_bom_and_blank_lines_change_nothing():
    clean = saved(HELLO, event(0), event(1))
    assert ctl("show", text="\ufeff" + clean.replace("\n", "\r\n\r\n").rstrip()).stdout == clean


def test_a_cut_file_gives_every_whole_record_and_says_where():
    whole = saved(HELLO, event(0))
    done = ctl("show", text=whole + saved(event(1))[:40], status=1)
    assert done.stdout == whole
    assert f"line 3 (byte {len(whole)}): the stream is cut" in done.stderr


def test_verify_counts_a_reported_loss_as_no_fault():
    verdict = harness.parse(ctl("verify", text=saved(HELLO, event(0), lost(1, 5), event(6))).stdout)
    assert verdict["ok"]
    assert verdict["ledgers"] == [{"host": "web1", "run": "r1", "sub": "a", "first_seq": 0,
                                   "next_seq": 7, "delivered": 2, "lost": 5, "missing": 0,
                                   "repeated": 0}]


@pytest.mark.parametrize("records, complaint", [
    ([event(1)], "line 2: web1 a: seq 0 to 0 skipped"),
    ([event(0), event(0)], "line 3: web1 a: seq 0 is repeated"),
    ([event(0), event(1, mono_ns=5)], "line 3: web1 a: seq 1 is older"),
    ([event(0, run="r1"), event(3, run="r1")], "web1 a: 2 neither delivered nor reported lost"),
])
def test_verify_names_each_kind_of_fault(records, complaint):
    done = ctl("verify", "--text", text=saved(HELLO, *records), status=1)
    assert complaint in done.stderr
    assert "FAILED" in done.stdout


def test_verify_lets_a_forwarded_record_come_behind_its_successors():
    records = [event(seq, run="r1") for seq in (0, 2, 1)]
    assert harness.parse(ctl("verify", text=saved(HELLO, *records)).stdout)["ok"]


def test_chrome_trace_has_instants_slices_and_counters():
    pair = event(1, duration_ns=2500, end={"event": "demo:return", "fields": {}})
    trace = json.loads(ctl("export", "--format", "chrome",
                           text=saved(HELLO, event(0), pair, summary(2))).stdout)
    by_phase = {entry["ph"]: entry for entry in trace["traceEvents"]}
    assert by_phase["M"]["args"] == {"name": "nginx"}
    assert (by_phase["i"]["name"], by_phase["i"]["tid"]) == ("demo:call", 81)
    assert by_phase["e"]["ts"] - by_phase["b"]["ts"] == pytest.approx(2.5, abs=1e-4)
    assert by_phase["b"]["id"] == by_phase["e"]["id"]
    assert by_phase["C"]["args"] == {"count": 30, "lost": 0}


@pytest.mark.parametrize("text, status", [("", 0), (saved(event(0)) + '{"ty', 1)])
def test_chrome_trace_is_whole_even_if_its_input_is_not(text, status):
    assert "traceEvents" in json.loads(ctl("export", "--format=chrome", text=text,
                                           status=status).stdout)


def test_folded_stacks_run_from_the_root_and_add_up_weights():
    stack = {"kernel": ["inner+0x1", "outer+0x2"], "user": [{"file": "/no/app", "offset": 1}]}
    text = saved(event(0, comm="a;b", stack=stack), event(1, comm="a;b", stack=stack, weight=10))
    assert ctl("export", "--format=folded", text=text).stdout == \
        "a:b;[app];outer_[k];inner_[k] 11\n"
    assert "stack =" in ctl("export", "--format=folded", text=saved(event(0)), status=1).stderr


def test_a_long_run_shows_progress_on_a_terminal(spawn, cleanup):
    def progress():
        verify.stdin.write(b"\n")
        verify.stdin.flush()
        return select.select([screen], [], [], 0)[0] and os.read(screen, 100)

    screen, terminal = pty.openpty()
    cleanup.callback(os.close, screen)
    cleanup.callback(os.close, terminal)
    verify = spawn([harness.TRACEPOINTCTL, "verify", "-"], stdout=subprocess.DEVNULL,
                   stderr=terminal)
    assert b"read " in harness.wait_for(progress)


@pytest.mark.parametrize("time", ["03:04:05.5+00:00", "08:34:05.5+05:30", "01:04:05.5-0200"])
def test_a_time_that_a_collector_moved_to_its_zone_is_the_same_time(time):
    assert shown(event(0, time=f"2026-01-02T{time}"))[0].startswith("2026-01-02 03:04:05.500000 a ")


def test_export_names_an_event_that_it_cannot_place_in_time():
    done = ctl("export", "--format=chrome", text=saved(HELLO, event(0, time="noon")), status=1)
    assert 'line 2: left out, as its "time"' in done.stderr


@pytest.mark.parametrize("data, cause", [
    (gzip.compress(saved(HELLO).encode(), mtime=0), "is compressed"),
    (lzma.compress(saved(HELLO).encode()), "is compressed"),
    (saved(HELLO).encode("utf-16"), "is UTF-16"),
    (b"-- tracepointd 1 on web1\n03:04:05.000000 a\n", "save with --json"),
    (b"\n", "there are no records"),
], ids=["gzip", "xz", "utf-16", "text", "empty"])
def test_a_file_of_another_kind_is_one_message_that_names_it(scratch, data, cause):
    (scratch / "saved").write_bytes(data)
    done = harness.run([harness.TRACEPOINTCTL, "verify", scratch / "saved"], status=1)
    message, = done.stderr.splitlines()
    assert cause in message


@pytest.mark.parametrize("form", [["show", "--text"], ["show"], ["export", "--format=chrome"],
                                  ["export", "--format=folded"], ["verify"], ["verify", "--text"]])
def test_characters_that_mislead_are_escaped_in_every_form(form):
    text = "é\x7f\x9b\u202e\u2066\U000e0041"
    record = event(0, host=text, comm=text, fields={text: text}, stack={"kernel": [text]})
    output = harness.run([harness.TRACEPOINTCTL, *form, "-"],
                         input=json.dumps(record, ensure_ascii=False)).stdout
    assert "é" in output and not set(text[1:]) & set(output)
    if output.startswith("{"):
        assert json.dumps(text) in json.dumps(json.loads(output))


def test_a_reason_from_a_later_version_is_shown_and_counted():
    records = [HELLO, {**lost(0, 4), "reason": "gremlins"},
               {"type": "gap", "sub": "a", "reason": "throttled"}]
    assert [line.partition("-- ")[2] for line in shown(*records)[1:]] == [
        "LOST 4: reason=gremlins", "GAP of unknown size: reason=throttled"]
    verdict = harness.parse(ctl("verify", text=saved(*records)).stdout)
    assert (verdict["ok"], verdict["gaps"], verdict["ledgers"][0]["lost"]) == (True, 1, 4)


def test_one_long_wait_is_shown_before_many_short_ones():
    groups = [{"key": {"n": n}, "count": 5, "sum": 1000} for n in range(40)]
    groups.append({"key": {"n": 40}, "count": 1, "sum": 2 * 10**9})
    lines = shown(summary(0, sum="duration_ns", groups=groups))
    assert lines[1].split() == ["1", "n=40", "sum", "2.00s"]


def test_a_sampled_summary_says_so_and_has_the_rate_of_all_events():
    assert shown(summary(0, weight=10))[0].endswith("30 in 2.00s, sampled 1 in 10 (150/s)")


def test_only_a_record_of_today_lacks_its_date():
    def today():
        return datetime.datetime.now(datetime.timezone.utc).date()

    day = today()
    days = [day, day - datetime.timedelta(5)]
    new, old = shown(*(event(seq, time=f"{days[seq]}T00:00:01Z") for seq in (0, 1)))
    assert old.startswith(f"{days[1]} 00:00:01.000000 a ")
    if today() != day:
        pytest.skip("midnight passed")
    assert new.startswith("00:00:01.000000 a ")


@pytest.mark.parametrize("entry, status", [({"next_seq": 5}, 1),
                                           ({"next_seq": 5, "state": "active"}, 0)])
def test_a_reply_starts_a_ledger_unless_it_describes_the_daemon(entry, status):
    reply = {"type": "reply", "id": 1, "result": {"subscriptions": {"a": entry}}}
    ctl("verify", text=saved(reply, event(9)), status=status)
