"""The shipped Kubernetes objects. The guest has no PyYAML, so this reads the little YAML that they
use, and test_deploy.py checks it against PyYAML."""

import os
import re
import secrets
import shutil
import textwrap

import harness

PATH = harness.SOURCE / "deploy/kubernetes.yaml"


def parse(text):
    text = textwrap.dedent(text).strip("\n")
    first = re.search(r"^[^#\s].*", text, re.M)[0]
    if first.startswith("- "):
        return [parse("  " + item) for item in re.findall(r"^- (.*(?:\n .*)*)", text, re.M)]
    if not re.match(r"\S+:( |$)", first):
        return int(first) if first.isdigit() else {"true": True, "false": False,
                                                   "{}": {}}.get(first, first)
    return {key: textwrap.dedent(value[2:]).strip("\n") + "\n" if value.startswith(" |")
            else parse(value)
            for key, value in re.findall(r"^([^#\s]+):(.*(?:\n(?: .*|$))*)", text, re.M)}


DOCUMENTS = [parse(text) for text in PATH.read_text().split("\n---\n")]
_, CONFIG_MAP, DAEMON_SET = DOCUMENTS
POD = DAEMON_SET["spec"]["template"]["spec"]
(DAEMON,), (FORWARDER,) = POD["containers"], POD["initContainers"]


def write_config_map(directory, files):
    """Fills or updates a volume in the steps that the kubelet takes."""
    link, version = directory / "..data", directory / f"..{secrets.token_hex(4)}"
    old = link.resolve() if link.exists() else None
    for name, text in files.items():
        harness.write_config(version / name, text)
    os.symlink(version.name, directory / "..data_tmp")
    os.rename(directory / "..data_tmp", link)
    for top in {name.split("/")[0] for name in files}:
        if not (directory / top).is_symlink():
            os.symlink(f"..data/{top}", directory / top)
    if old:
        shutil.rmtree(old)
