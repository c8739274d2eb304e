"""Bash finds the installed completions by itself, and Tab does what it should on a terminal."""

import os
import pty
import re
import select

import harness
import pytest


@pytest.fixture
def press_tab(installation, spawn, cleanup):
    """press_tab(text) types text and a Tab at an interactive bash, and returns the line then."""
    terminal, device = pty.openpty()
    cleanup.callback(os.close, terminal)
    spawn(["bash", "--norc", "-i"], stdin=device, stdout=device, stderr=device,
          env={**os.environ, "TERM": "dumb", "HISTFILE": ""}, start_new_session=True)
    os.close(device)

    def type_and_read(keys):
        os.write(terminal, keys.encode())
        screen = ""
        while not (line := re.search(r"\[\[(.*)\]\]", screen)):
            assert select.select([terminal], [], [], harness.TIMEOUT)[0], screen
            screen += os.read(terminal, 4096).decode()
        return line[1]

    type_and_read(". /usr/share/bash-completion/bash_completion\n"
                  'show() { echo "[""[$READLINE_LINE]""]"; READLINE_LINE=; }\n'
                  """bind -x '"\\C-t": show'; show\n""")
    return lambda text: type_and_read(f"{text}\t\x14")


def test_tab_completes_the_client_s_commands_and_the_kernel_s_tracepoints(service, lseeks,
                                                                          press_tab):
    unit = service(f"[subscription seeks]\n{lseeks}")
    unit.request("list", pattern="kprobe:vfs_*")  # In the guest, the first one is too slow for Tab.
    for typed, added in [("trace kprobe:vfs_fsync_r", "ange "),
                         ("stat", "us "),
                         ("tail se", "eks "),
                         ("describe sched:sched_swi", "tch "),
                         ("trace sched_process_ex", ""),
                         ("trace sched_process_exe", "c "),
                         ("trace sched:sched_waking --until sched:sched_swi", "tch "),
                         ("trace kretpr", "obe:"),
                         ("trace kprobe:vfs_read --until retur", "n "),
                         ("trace uprobe:/usr/bin/systemct", "l:"),
                         ("describe uprobe:libc:getaddrinf", "o"),
                         ("trace --recipe oom", "-kills ")]:
        assert press_tab(f"tracepointctl {typed}") == f"tracepointctl {typed}{added}"


def test_tab_completes_the_daemon_s_flags_and_the_kernel_s_tracepoints(press_tab):
    for typed, added in [("--self", "-test "),
                         ("--log-level d", "ebug "),
                         ("--config /etc/os-rel", "ease "),
                         ("--describe sched:sched_swi", "tch ")]:
        assert press_tab(f"tracepointd {typed}") == f"tracepointd {typed}{added}"
