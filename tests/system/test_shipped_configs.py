"""Every config that ships is valid on the running kernel. --check enables nothing."""

import os
import re
import shlex
import subprocess

import harness
import pytest
from probes import RECIPES, text_to_check

CONF = harness.SOURCE / "conf"


@pytest.mark.parametrize("path", [*CONF.glob("*.conf"), *RECIPES], ids=lambda path: path.stem)
def test_config_passes_check(check, scratch, path):
    done = check(text_to_check(path, scratch))
    assert done.returncode == 0, done.stderr


def test_all_recipes_can_be_switched_on_beside_the_default_config(check, scratch):
    (scratch / "conf.d").mkdir()
    for recipe in RECIPES:
        (scratch / "conf.d" / recipe.name).write_text(text_to_check(recipe, scratch))
    done = check((CONF / "tracepointd.conf").read_text())
    assert done.returncode == 0, done.stderr


def test_each_recipe_is_in_the_manual_and_states_cost_and_kernels():
    manual = (harness.SOURCE / "docs/recipes.md").read_text()
    assert RECIPES
    for recipe in RECIPES:
        assert f"`{recipe.stem}`" in manual
        assert "# Cost: " in recipe.read_text() and "# Older kernels: " in recipe.read_text()


def test_each_recipe_with_arguments_hides_what_execs_does():
    def rules(recipe):
        return {line for line in recipe.read_text().split("\n") if line.startswith("redact")}

    showing = [recipe for recipe in RECIPES
               if re.search(r"(?m)^context *=.*cmdline", recipe.read_text())]
    assert len(showing) > 1
    assert [recipe.stem for recipe in showing
            if not rules(recipe) >= rules(CONF / "recipes/execs.conf")] == []


SECRETS = """
    --password FAKE; --Password=FAKE; --private-key FAKE; --private_key=FAKE; API_KEY=FAKE;
    --password 'FAKE FAKE'; '--db-password=FAKE FAKE'; 'PGPASSWORD=FAKE FAKE'; --db-pass FAKE;
    -c 'tool --token "FAKE FAKE"'; '{"secret": "FAKE FAKE"}'; AWS_SECRET_ACCESS_KEY=FAKE;
    MYSQL_PWD=FAKE; postgres://app:FAKE@db/x; redis://:FAKE@cache/0; amqp://app:FAKE/FAKE@FAKE@mq;
    https://FAKE@git.example/x; 'https://example/?access_token=FAKE'; curl -u bob:FAKE;
    curl -su 'bob:FAKE FAKE'; curl --user=bob:FAKE; smbclient -U bob%FAKE; -passin pass:FAKE;
    -H 'Authorization: Bearer FAKE'; -H 'authorization: Basic FAKE'; -H 'X-Api-Key: FAKE';
    -H 'Cookie: a=FAKE b=FAKE'; mysql -pFAKE; mysqldump -u root '-pFAKE FAKE' db; sshpass -p FAKE;
    -c 'mysql -pFAKE a && mariadb -pFAKE b'; redis-cli -h x -a FAKE; docker login -u a -p FAKE;
    ldapsearch -x -w FAKE; --requirepass FAKE; -e "CREATE USER a IDENTIFIED BY 'FAKE FAKE'";
    ghp_FAKEFAKEFAKEFAKEFAKE; '-----BEGIN PRIVATE KEY----- FAKE FAKE'"""
HARMLESS = """
    find . -print; ssh -p 22 host; mkdir -p /a/b; gcc -pthread; docker run -u 1000:1000 -p 80:80 x;
    --password-file /etc/key; PWD=/root; https://example:8443/a; mysql -h db -P 3306; sort -u a"""


def test_execs_hides_the_usual_secrets_and_nothing_else(start, spawn):
    def published(commands):
        for command in commands.split(";"):
            given = shlex.split(command)
            process = spawn(["sh", "-c", "read line", "sh", *given], stdin=subprocess.PIPE)
            yield given, stream.next("event")["process"]["cmdline"][4:]
            process.communicate(b"\n")

    recipe = (CONF / "recipes/execs.conf").read_text()
    stream = start(f'{recipe}pid = {os.getpid()}\n').stream()
    assert [seen for _, seen in published(SECRETS) if "FAKE" in " ".join(seen)] == []
    assert [seen for given, seen in published(HARMLESS) if seen != given] == []
