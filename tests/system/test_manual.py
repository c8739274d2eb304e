"""The manual names all that the source has, and its links and sample outputs can be trusted."""

import re

import harness
import pages
import pytest
from harness import SOURCE


def found_in(paths, pattern):
    return {word for path in SOURCE.glob(paths) for word in re.findall(pattern, path.read_text())}


def assert_documented(page, words, at_least):
    text = (SOURCE / "man" / f"{page}.scd").read_text()
    assert len(words) >= at_least
    assert [word for word in sorted(words) if f"*{word}*" not in text] == []


def test_every_config_key_is_in_its_page():
    assert_documented("tracepointd.conf.5", found_in("daemon/config/*.c", r'{ "(\w+)", KEY_'), 30)


def test_every_flag_of_the_daemon_is_in_its_page_and_its_help():
    flags = {f"--{name}" for name in found_in("daemon/options.c", r'{ "([a-z-]+)", \w+_argument')}
    assert_documented("tracepointd.8", flags, 9)
    assert flags == set(re.findall(r"--[a-z-]+", harness.run([harness.TRACEPOINTD, "-h"]).stdout))


@pytest.mark.parametrize("paths, pattern, at_least", [
    ("daemon/server/methods.c", r'{ "(\w+)", (?:\.run = )?method_', 11),
    ("daemon/server/*.c", r'(?:_fail\(call, |fail\(request, |>error = |NULL, )"(\w+_\w+)"', 9),
    ("daemon/*/*.c", r'\(struct gap\){ "(\w+)"', 4),
    ("daemon/stream/channel.c", r'\[LOSS_\w+\] = "(\w+)"', 5),
], ids=["methods", "errors", "gaps", "losses"])
def test_every_word_of_the_protocol_is_in_its_page(paths, pattern, at_least):
    assert_documented("tracepointd-protocol.7", found_in(paths, pattern), at_least)


def test_every_link_between_pages_leads_somewhere():
    links = [(page, target) for page in [SOURCE / "README.md", *SOURCE.glob("docs/*.md")]
             for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())]
    assert len(links) > 20
    assert [link for link in links if not (link[0].parent / link[1]).exists()] == []


def test_every_link_to_a_section_finds_its_heading():
    def anchors(page):
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
                for heading in re.findall(r"^#+ (.*)", pages.FENCE.sub("", page.read_text()), re.M)}

    links = [(page, target, anchor) for page in [SOURCE / "README.md", *SOURCE.glob("docs/*.md")]
             for target, anchor in re.findall(r"\]\(([\w./-]*)#([^)]+)\)", page.read_text())]
    assert len(links) > 20
    assert [(page.name, target, anchor) for page, target, anchor in links
            if anchor not in anchors(page.parent / target if target else page)] == []


def test_commands_are_found_wherever_a_page_has_them(scratch):
    (scratch / "page.md").write_text(
        "Run `sudo a`, with `--flag`.\n\n| Question | Command |\n| - | - |\n| Why? | `b` |\n\n"
        "```sh\nc \\\n  d    # why\n\ne <<'END'\nf\nEND\n```\n"
        "```console\n$ g\none\n$ h\n```\n```ini\n# /i\nj\n```\n")
    assert dict(pages.commands(scratch / "page.md")) == {
        "sudo a": "", "b": "", "c \\\n  d": "", "e <<'END'\nf\nEND": "", "g": "one\n", "h": "",
        "sudo tee /i <<'END'\n# /i\nj\nEND": ""}


@pytest.mark.parametrize("output, fits", [
    ("other\n2026-01-02 09:00:00.5 cp[9]\n    exit 1 after 9us user=bob\n", True),
    ("09:00:00.5 cp[9] exit 2 after 9us user=bob\n", False),
    ("09:00:00.5 cp[9] exit 1 after 9us\n", False),
    ("", False),
])
def test_an_output_may_differ_from_its_page_only_in_what_varies(output, fits):
    assert fits == (not pages.missing("03:12:00.1 cp[80] exit 1 after 1.5s user=…\n…\n", output))
