"""libtracepointd and the examples, as a user gets them from `make install`."""

import os
import re
import socket
import subprocess
import sys

import harness
import pytest


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """installed(pattern) finds a file of an installation outside the checkout."""
    root = tmp_path_factory.mktemp("installed")
    harness.run(["make", "-C", harness.BUILD, "install", f"DESTDIR={root}"], timeout=300)
    return lambda pattern: next(root.rglob(pattern)) if pattern else root


def assert_follows(argv, env, start, lseeks, workload, spawn):
    daemon = start(f"[subscription a]\n{lseeks}")
    example = spawn(argv, env={**env, "TRACEPOINTD_RUNTIME_DIR": str(daemon.runtime_dir)})
    assert example.output.line().decode() == f"connected to {socket.gethostname()}"
    pid = workload.run(2, comm="a\nb")
    assert [example.output.line().decode() for _ in range(2)] == [
        f'a #{seq}: pid {pid} "a\\nb"' for seq in range(2)]
    example.finish()


@pytest.mark.host_only
def test_the_c_example_builds_with_pkg_config_and_runs(installed, start, lseeks, workload, spawn,
                                                       scratch):
    library = installed("libtracepointd.so")
    env = {**os.environ, "PKG_CONFIG_SYSROOT_DIR": str(installed("")),
           "PKG_CONFIG_LIBDIR": str(library.parent / "pkgconfig"),
           "LD_LIBRARY_PATH": str(library.parent)}
    flags = harness.run(["pkg-config", "--cflags", "--libs", "libtracepointd"], env=env).stdout
    sanitizers = re.search(r"^SANITIZER_CFLAGS =(.*)", (harness.BUILD / "Makefile").read_text(),
                           re.M)[1]
    harness.run(["cc", "-Wall", "-Wextra", "-Werror", "-std=c99", "-pedantic",
                 installed("follow.c"), *flags.split(), *sanitizers.split(), "-o", "follow"],
                cwd=scratch)
    assert_follows([scratch / "follow", 2], env, start, lseeks, workload, spawn)


def test_the_python_example_runs_on_the_standard_library(start, lseeks, workload, spawn):
    assert_follows([sys.executable, "-IS", harness.SOURCE / "examples/follow.py", 2], os.environ,
                   start, lseeks, workload, spawn)


@pytest.mark.host_only
def test_exactly_the_header_s_functions_are_exported_versioned_and_documented(installed):
    declared = set(re.findall(r"^\w.*\b(tpd_\w+)\((?!const struct tpd_ledger)",
                              installed("tracepointd.h").read_text(), re.M))
    symbols = harness.run(["nm", "-D", "--defined-only", installed("libtracepointd.so")]).stdout
    assert set(re.findall(r" [TDBR] (\S+)", symbols)) == {
        f"{name}@@TRACEPOINTD_0.1" for name in declared}
    assert declared <= set(re.findall(r"tpd_\w+", installed("libtracepointd.3").read_text()))


@pytest.mark.parametrize("greeting, cause", [
    (b'{"type":"hello","protocol":2}\n', "does not speak protocol 1"),
    (b"HTTP/1.1 400 Bad Request\n", "not a JSON object"),
    (b'{"type":"error","error":"too_many_clients","message":"full up"}\n', "full up"),
    (b'{"type":"hel', "closed the connection"),
])
def test_a_peer_that_is_no_daemon_is_one_clear_error(scratch, spawn, greeting, cause):
    with socket.create_server(str(scratch / "api.sock"), family=socket.AF_UNIX) as listener:
        listener.settimeout(harness.TIMEOUT)
        tail = spawn([harness.TRACEPOINTCTL, "--runtime-dir", scratch, "tail"],
                     stderr=subprocess.PIPE)
        with listener.accept()[0] as peer:
            peer.sendall(greeting)
    tail.finish(1)
    message, = tail.stderr.read().decode().splitlines()
    assert cause in message
