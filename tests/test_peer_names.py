"""The docs say what each name of a peer means here, so the names are looked up as a user's would be."""

import re
from pathlib import Path

import pytest

import bias_engine
from bias_engine.core.errors import InputError
from bias_engine.datasets import find_dataset
from bias_engine.diagnostics.checks import find_diagnostic
from bias_engine.engine.registry import find_metric
from bias_engine.engine.runnable import is_collection
from bias_engine.mitigation.declaration import find_mitigator

PAGE = (Path(__file__).parents[1] / "docs" / "reference" / "peers.md").read_text(encoding="utf-8")
SECTIONS = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])
FINDERS = {
    "Metrics": find_metric,
    "Datasets": find_dataset,
    "Diagnostics": find_diagnostic,
    "Mitigators": find_mitigator,
}


def names(text):
    return re.findall(r"`(\w+)`", text)


def meaning(find, name):
    try:
        return find(name).name
    except InputError:
        return None


@pytest.mark.parametrize("section", FINDERS)
def test_a_peers_name_gives_ours_unless_it_is_marked(section):
    rows = [line.split("|")[1:4] for line in SECTIONS[section].splitlines() if line.startswith("| `")]
    assert len(rows) >= 14
    for theirs, ours, difference in rows:
        assert [meaning(FINDERS[section], name) for name in names(ours)] == names(ours) != []
        for name, marked in re.findall(r"`(\w+)`( †)?", theirs):
            found = meaning(FINDERS[section], name)
            assert (found in names(ours)) != bool(marked), name
            assert found in (None, *names(ours), *names(difference)), f"say that {name} gives {found}"


def test_our_other_names_exist():
    shared = names(SECTIONS["Datasets"].partition("|")[0])
    assert shared and all(is_collection(name) or find_dataset(name).name == name for name in shared)
    api = re.findall(r"`bias_engine\.(\w+)`", PAGE)
    assert api and set(api) <= set(bias_engine.__all__)
    metrics = names(" ".join(re.findall(r"he metrics? `.*", SECTIONS["Helpers and generators"])))
    assert metrics and all(find_metric(name).name == name for name in metrics)
