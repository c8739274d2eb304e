"""`make install` and `make uninstall`, as a packager and an administrator use them."""

import re

import harness
import pytest

pytestmark = pytest.mark.host_only


@pytest.fixture
def make(tmp_path):
    """make(target) runs with DESTDIR and prefix=/opt/tpd, and returns the files that are there."""
    def run(target):
        harness.run(["make", "-C", harness.BUILD, target, f"DESTDIR={tmp_path}", "prefix=/opt/tpd"],
                    timeout=300)
        return {f"/{path.relative_to(tmp_path)}": path for path in tmp_path.rglob("*")
                if not path.is_dir()}
    return run


def test_everything_goes_under_the_prefix_and_comes_away_again(make):
    files = make("install")
    assert [name for name in files if not name.startswith("/opt/tpd/")] == []
    assert {name.removeprefix("/opt/tpd/") for name in files} >= {
        "sbin/tracepointd", "bin/tracepointctl", "etc/tracepointd/tracepointd.conf",
        "include/tracepointd.h", "lib/libtracepointd.so.0", "lib/pkgconfig/libtracepointd.pc",
        "lib/systemd/system/tracepointd.service", "lib/systemd/system/tracepointd.socket",
        "lib/sysusers.d/tracepointd.conf", "share/bash-completion/completions/tracepointctl",
        "share/tracepointd/recipes/execs.conf",
        *(f"share/doc/tracepointd/{guide.name}" for guide in harness.SOURCE.glob("docs/*.md")),
        *(f"share/man/man{page.stem[-1]}/{page.stem}" for page in harness.SOURCE.glob("man/*.scd"))}
    assert make("uninstall") == {}


def test_an_edited_config_outlives_installing_and_uninstalling(make):
    name = "/opt/tpd/etc/tracepointd/tracepointd.conf"
    config = make("install")[name]
    config.write_text("# mine\n")
    make("install")
    assert list(make("uninstall")) == [name]
    assert config.read_text() == "# mine\n"


def test_units_and_programs_name_the_configured_prefix_and_never_destdir(tmp_path):
    harness.run(["make", "-C", harness.BUILD, "install", f"DESTDIR={tmp_path}"], timeout=300)

    def place(pattern):
        return f"/{next(tmp_path.rglob(pattern)).relative_to(tmp_path)}"

    units = "".join(path.read_text() for path in tmp_path.rglob("*.service"))
    assert set(re.findall(r"^Exec\w+=-?(\S+)", units, re.M)) == {place("sbin/tracepointd"),
                                                                 place("bin/tracepointctl")}
    usage = harness.run([harness.TRACEPOINTD, "--help"]).stdout
    assert place("tracepointd/tracepointd.conf") in usage
    harness.run(["grep", "-rlF", tmp_path, tmp_path], status=1)
