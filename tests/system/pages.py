"""The commands that a page of the manual gives, and the shape of the output that it shows."""

import collections
import re

from harness import SOURCE

# `shown` is the output that follows the command on the page, and may be empty.
Command = collections.namedtuple("Command", "text shown")

FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
# One line, with its continuations and its here-document.
SHELL_COMMAND = r"(?:.*\\\n)*(?:.*<<'END'\n(?s:.*?)\nEND$|.+)"
PROGRAMS = r"(sudo|tracepointctl|tracepointd|systemctl|journalctl|socat|ln|apt|make) |scripts/"

# What differs from one run to the next, and the word that stands for it.
VARYING = [
    (r"(\d{4}-\d\d-\d\d[ T])?\d\d:\d\d:\d\d\.\d+Z?", "TIME"),
    (r"^TIME +\d+ ", "TIME PID "),
    (r"(?<=\w)\[\d+\]|(?<= pid=)\d+", "PID"),
    (r'("(mono_ns|cpu|pid|tid)":)\d+', r"\1N"),
    (r"\b\d[\d.m]*(ns|us|ms|s)\b", "DURATION"),
    (r"(?<=127\.0\.0\.1:)\d{5}", "PORT"),
    (r"(?<=/sed)\w{6}", "XXXXXX"),
    (r"^-- tracepointd \S+", "-- tracepointd VERSION"),
    (r"\btrace\.\d+", "trace.N"),
    (r"\d+ in DURATION \([\d.]+k?/s\), by CPU:( \d+=\d+)+", "COUNTS"),
    (r"^\d+ (?=unit=)", "COUNT "),
]


def in_block(language, body):
    if language == "sh":
        return [Command(re.sub(r" +# .*", "", text), "")
                for text in re.findall(SHELL_COMMAND, body, re.M)]
    if language == "console":
        assert body.startswith("$ "), body
        return [Command(*re.fullmatch(rf"({SHELL_COMMAND})\n((?s:.*))", part, re.M).groups())
                for part in re.split(r"^\$ ", body, flags=re.M)[1:]]
    # A config says in its first line where it goes.
    assert language == "ini" and body.startswith("# /"), f"no way to try this block:\n{body}"
    return [Command(f"sudo tee {body.split()[1]} <<'END'\n{body}END", "")]


def commands(*pages):
    """Those in blocks, in a table's column "Command", and in the text."""
    found = []
    for page in pages:
        text = (SOURCE / page).read_text()
        for language, body in FENCE.findall(text):
            found += in_block(language, body)
        text = FENCE.sub("", text)
        tables = "".join(re.findall(r"\| Command \|\n((?:\|.*\n)+)", text))
        found += [Command(span, "") for span in re.findall(r"`([^`]+)`", text)
                  if re.match(PROGRAMS, span) or f"`{span}`" in tables]
    return found


def shape(output):
    """The records of an output, unwrapped, and without what differs between runs."""
    records = []
    # An indented line continues a record, unless it is a row of a summary, with its count.
    for record in re.split(r"\n(?! )|\n(?= +\d+  )", output):
        record = " ".join(record.split())
        for pattern, word in VARYING:
            record = re.sub(pattern, word, record)
        if record not in ("", "…"):
            records.append(record)
    return records


def missing(shown, output):
    """The records that a page shows and an output lacks. A … in a record stands for any text."""
    unused = shape(output)
    lacking = []
    for record in shape(shown):
        pattern = ".*".join(map(re.escape, record.split("…")))
        if match := next((each for each in unused if re.fullmatch(pattern, each)), None):
            unused.remove(match)
        else:
            lacking.append(record)
    return lacking
