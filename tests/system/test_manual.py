"""The manual pages name every key, flag, method and error that the source has."""

import re

import harness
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
