"""Every config that ships is valid on the running kernel. --check enables nothing."""

import harness
import pytest

CONF = harness.SOURCE / "conf"
RECIPES = sorted(CONF.glob("recipes/*.conf"))


@pytest.mark.parametrize("path", [*CONF.glob("*.conf"), *RECIPES], ids=lambda path: path.stem)
def test_config_passes_check(check, path):
    done = check(path.read_text())
    assert done.returncode == 0, done.stderr


def test_all_recipes_can_be_switched_on_beside_the_default_config(check, scratch):
    (scratch / "conf.d").mkdir()
    for recipe in RECIPES:
        (scratch / "conf.d" / recipe.name).symlink_to(recipe)
    done = check((CONF / "tracepointd.conf").read_text())
    assert done.returncode == 0, done.stderr


def test_each_recipe_is_in_the_manual_and_states_cost_and_kernels():
    manual = (harness.SOURCE / "docs/recipes.md").read_text()
    assert RECIPES
    for recipe in RECIPES:
        assert f"`{recipe.stem}`" in manual
        assert "# Cost: " in recipe.read_text() and "# Older kernels: " in recipe.read_text()
