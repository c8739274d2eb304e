"""The Kubernetes manifests, and the flags that they use. tests/guest runs their containers."""

import re

import harness
import manifests
import pytest

# These are younger than the API that Debian 12's client describes.
NEWER_FIELDS = {("V1Container", "restartPolicy"), ("V1SecurityContext", "appArmorProfile")}
SCALARS = {"str": str, "int": int, "bool": bool}


def assert_valid(models, kind, value):
    """The official client's models are generated from the API's schema."""
    if kind in SCALARS:
        assert type(value) is SCALARS[kind], value
    elif inner := re.fullmatch(r"list\[(.*)\]|dict\(str, (.*)\)", kind):
        assert isinstance(value, list if inner[1] else dict), value
        for item in value if inner[1] else value.values():
            assert_valid(models, inner[1] or inner[2], item)
    else:
        model = getattr(models, kind)
        names = {field: name for name, field in model.attribute_map.items()}
        members = {names[field]: item for field, item in value.items()
                   if field in names or (kind, field) not in NEWER_FIELDS}
        model(**members)  # It refuses to go without a required field.
        for name, item in members.items():
            assert_valid(models, model.openapi_types[name], item)


@pytest.mark.host_only
def test_the_manifests_fit_the_schema_of_the_api():
    yaml = pytest.importorskip("yaml")
    models = pytest.importorskip("kubernetes.client.models")
    documents = list(yaml.safe_load_all(manifests.PATH.read_text()))
    assert documents == manifests.DOCUMENTS
    for document in documents:
        assert_valid(models, f"V1{document['kind']}", document)
    for wrong in ({"hostPid": True}, {"hostPID": "yes"}, {"containers": [{"image": "nameless"}]}):
        with pytest.raises((KeyError, AssertionError, ValueError)):
            assert_valid(models, "V1PodSpec", manifests.POD | wrong)


def test_the_config_map_passes_check(check):
    done = check(manifests.CONFIG_MAP["data"]["tracepointd.conf"])
    assert done.returncode == 0, done.stderr


def await_subscriptions(daemon, *names):
    harness.wait_for(lambda: set(daemon.status()["subscriptions"]) == set(names), names)


def test_a_config_map_is_reloaded_when_it_changes(start, scratch, lseeks):
    def update(name):
        manifests.write_config_map(scratch / "map", {
            "main.conf": f"[subscription {name}]\n{lseeks}",
            "conf.d/more.conf": f"[subscription {name}2]\n{lseeks}"})

    update("a")
    daemon = start(args=["--watch-config", "--config", scratch / "map/main.conf"])
    update("no good")
    harness.wait_for(lambda: daemon.status()["failed_reloads"], "the reload to fail")
    await_subscriptions(daemon, "a", "a2")
    update("b")
    await_subscriptions(daemon, "b", "b2")


def test_a_watched_config_follows_each_of_its_files(start, lseeks):
    daemon = start(args=["--watch-config"])
    for file, name, wanted in [(None, "a", "a"), ("x.conf", "b", "ab"), ("x.conf", "c", "ac")]:
        daemon.configure(f"[subscription {name}]\n{lseeks}", file)
        await_subscriptions(daemon, *wanted)
    (daemon.directory / "conf.d/x.conf").unlink()
    await_subscriptions(daemon, "a")


def test_records_carry_the_host_name_that_was_given(start):
    name = "n" * 240 + ".example"
    assert start(args=["--host-name", name]).stream().hello["host"] == name
    for wrong in ("", "$(NODE_NAME)", "n" * 254):
        assert "is no host's name" in harness.run([harness.TRACEPOINTD, "--host-name", wrong],
                                                  status=2).stderr
