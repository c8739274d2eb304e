"""Who may do what, and that a hidden subscription leaves no trace."""

import errno
import grp
import json
import socket
import stat
import subprocess
import sys

import harness
import pytest
from harness import RequestError, as_user, numbers

USERS, ADMINS, SECURITY = harness.NOBODY, 60001, 60002
DAEMON = f"[daemon]\nsocket_group = {grp.getgrgid(USERS).gr_name}\nadmin_group = {ADMINS}\n"


def test_sockets_are_for_socket_group_alone(start):
    daemon = start()
    for config, group in (("", 0), (DAEMON, USERS), ("", 0)):
        daemon.reload(config)
        for name in ("events.sock", "api.sock"):
            info = (daemon.runtime_dir / name).stat()
            assert (stat.S_IMODE(info.st_mode), info.st_gid) == (0o660, group)
    daemon.reload(DAEMON)
    with as_user(gid=60009), pytest.raises(PermissionError):
        daemon.stream()
    with as_user(gid=60009, groups=[USERS]):
        assert daemon.stream().hello


def test_privileged_requests_need_admin_group(start, lseeks, magic):
    daemon = start(f"{DAEMON}[subscription a]\n{lseeks}")
    with as_user():
        user = daemon.api()
    with as_user(groups=[*range(100, 400), ADMINS]):
        admin = daemon.api()
    for method, params in [("reload", {}), ("pause", {"sub": "a"}), ("resume", {"sub": "a"}),
                           ("mark", {"text": "x"}), ("untrace", {}),
                           ("trace", {"event": "sys_enter_lseek", "filter": f"whence == {magic}"})]:
        with pytest.raises(RequestError, match="permission_denied: .*admin_group"):
            user.request(method, **params)
        admin.request(method, **params)
    assert list(user.request("status")["subscriptions"]) == ["a"]
    assert list(admin.request("status")["subscriptions"]) == ["a", "trace.1"]
    assert user.request("describe", event="sched_switch") and user.request("subscribe")


def test_reload_that_takes_admin_rights_away_ends_traces_and_hidden_streams(
        start, workload, lseeks, magic):
    subscription = f"[subscription secret]\n{lseeks}\nreaders = {SECURITY}"
    daemon = start(DAEMON + subscription)
    with as_user(groups=[ADMINS]):
        tracer, reader = daemon.api(), daemon.api()
    tracer.request("trace", event="sys_enter_lseek", filter=f"whence == {magic}")
    assert list(reader.request("subscribe")["subscriptions"]) == ["secret"]
    daemon.reload(DAEMON.replace(str(ADMINS), "60003") + subscription)
    workload.run()
    with pytest.raises(RequestError, match="permission_denied"):
        reader.request("reload")
    assert tracer.rest() == []
    daemon.stop()
    assert [record["type"] for record in reader.rest()] == ["reload", "bye"]


def test_reader_learns_nothing_of_a_hidden_subscription(start, workload, lseeks):
    def config(name, keys=""):
        return (f"{DAEMON}[subscription open]\n{lseeks}\n"
                f"[subscription {name}]\n{lseeks}\nreaders = {SECURITY}\n{keys}\n"
                f"[subscription secret-sums]\n{lseeks}\nreaders = {SECURITY}\ninterval = 50ms")

    def refusal(**params):
        with pytest.raises(RequestError) as caught:
            api.request("subscribe", **params)
        return str(caught.value)

    daemon = start(config("secret"))
    with as_user():
        stream, api = daemon.stream(), daemon.api()
    with as_user(groups=[SECURITY]):
        insider = daemon.stream()
    workload.run(2)
    assert numbers(insider.events(2, "secret")) == [0, 1]

    assert refusal(subs=["secret"]) == refusal(subs=["absent"]).replace("absent", "secret")
    heard = [stream.hello, api.hello, refusal(subs=["secre"]).replace("'secre'", ""),
             api.request("status"), api.request("totals"),
             api.request("subscribe", subs=["*"],
                         from_={"run": api.hello["run"], "seq": {"secret": 999}})]
    daemon.request("pause", sub="secret")
    daemon.reload(config("secret", "fields = fd"))
    daemon.reload(config("secret2"))
    with pytest.raises(RequestError):
        daemon.reload(config("secret2", "fields = secret"))
    daemon.stop()
    heard += stream.rest() + api.rest()
    assert "secre" not in json.dumps(heard)
    assert sum(record["type"] == "reload" for record in heard[6:]) == 6


def test_change_of_readers_applies_at_once_and_opens_no_history(start, workload, lseeks):
    def config(group):
        return f"{DAEMON}[subscription a]\n{lseeks}\nreaders = {group}"

    daemon = start(config(SECURITY))
    with as_user(groups=[SECURITY]):
        former = daemon.stream()
    with as_user(groups=[60004]):
        latter, digger = daemon.stream(), daemon.api()
    workload.run(start=1)
    assert numbers(former.events(1)) == [1]
    daemon.reload(config(60004))
    workload.run(start=2)
    digger.request("subscribe", from_={"run": digger.hello["run"], "seq": {"a": 0}})
    daemon.stop()

    reload, bye = former.rest()
    assert reload["removed"] == ["a"]
    reload, event, bye = latter.rest()
    assert reload["added"] == ["a"] and numbers([event]) == [2]
    lost, event, bye = digger.rest()
    assert lost["reason"] == "expired" and numbers([event]) == [2]


def test_totals_show_new_readers_nothing_from_before(start, workload, lseeks):
    config = f"{DAEMON}[subscription a]\n{lseeks}\ninterval = 1h\nby = offset\n"
    daemon = start(f"{config}readers = {SECURITY}")
    workload.run(start=31337)
    daemon.reload(config)
    with as_user():
        user = daemon.api()
    totals = user.request("totals")["subscriptions"]["a"]
    assert (totals["count"], totals["groups"]) == (0, [])


def test_reader_that_connects_during_a_reload_gets_nothing_of_the_old_version(start, lseeks):
    def config(turn):
        return (f"{DAEMON}[subscription a]\n{lseeks} && fd != {turn}\ninterval = 1h\nby = fd\n"
                + f"readers = {SECURITY}" * (turn % 2))

    daemon = start(config(1))
    admin = daemon.api()
    for turn in range(2, 12, 2):
        daemon.configure(config(turn))
        admin.send({"method": "reload"})
        streams = []
        while not streams or "a" not in streams[-1].hello["subscriptions"]:
            with as_user():
                streams = [*streams[-50:], daemon.stream()]
            if len(streams) > 50:
                streams[0].close()
        assert admin.record()["type"] == "reply"
        daemon.request("mark", text="switched")
        assert "summary" not in {record["type"] for record in streams[-1].until("mark")}
        daemon.reload(config(turn + 1))


def connect_as(daemon, uid, count=1):
    """Those of count connections that were greeted."""
    with as_user(uid):
        clients = [daemon.api() for _ in range(count)]
    return [client for client in clients if client.hello["type"] == "hello"]


def test_admins_connect_and_cost_no_reader_its_place_when_all_are_taken(start):
    daemon = start(f"{DAEMON}max_clients = 4")
    readers = connect_as(daemon, 1000, 6)
    assert len(readers) == 4
    with as_user(1001, groups=[ADMINS]):
        admin = daemon.api()
    assert admin.request("reload") and daemon.reload() and daemon.stream().hello["type"] == "hello"
    assert all(reader.request("status") for reader in readers)


def test_one_user_s_connections_give_way_to_another_s(start):
    daemon = start(f"{DAEMON}max_clients = 6")
    first = connect_as(daemon, 1000, 6)
    assert [len(connect_as(daemon, uid, 6)) for uid in (1001, 1002, 1000)] == [3, 2, 0]
    assert [client.rest() for client in first[2:]] == [[{"type": "bye", "reason": "limit"}]] * 4
    assert first[0].request("status")["clients"] == 6


def test_readers_leave_descriptors_for_an_admin_and_a_reload(start, lseeks):
    limit = 200 + 80 * len(harness.CPUS)
    daemon = start(DAEMON, prefix=["prlimit", f"--nofile={limit}"])
    assert limit / 2 < len(connect_as(daemon, 1000, limit)) < limit * 3 / 4
    assert daemon.reload(f"{DAEMON}[subscription a]\n{lseeks}")["added"] == ["a"]
    assert len(connect_as(daemon, 1001, 3)) == 3


KNOCK = """
import socket, sys
print("{}", flush=True)
while True:
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as knock:
        knock.connect_ex(sys.argv[1])
"""


def test_a_reload_waits_for_room_in_a_listen_queue_that_a_reader_keeps_full(start, spawn):
    def is_full():
        with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as knock:
            return knock.connect_ex(str(path)) == errno.EAGAIN

    daemon = start(DAEMON)
    path = daemon.runtime_dir / "api.sock"
    with daemon.frozen():
        spawn([sys.executable, "-c", KNOCK, path], user=USERS, group=USERS).output.line()
        harness.wait_for(is_full)
        reload = daemon.spawn_ctl("reload")
        with pytest.raises(subprocess.TimeoutExpired):
            reload.wait(0.3)
    reload.finish()
