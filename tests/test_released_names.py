"""A name that a release understood keeps its meaning. The fixture only ever grows."""

import json
from pathlib import Path

import bias_engine
from bias_engine.datasets import find_dataset
from bias_engine.engine.registry import find_metric
from bias_engine.mitigation.declaration import all_mitigators

RELEASED = json.loads((Path(__file__).parent / "fixtures" / "released_names.json").read_text())


def test_the_public_api_keeps_its_names():
    assert set(RELEASED["api"]) <= set(bias_engine.__all__)
    assert all(callable(getattr(bias_engine, name)) for name in {*bias_engine.__all__} - {"mitigators"})


def test_every_mitigator_for_the_user_s_own_code_is_public():
    parts = bias_engine.mitigators
    assert {each.usage for each in all_mitigators() if each.usage} <= set(parts.__all__)
    assert all(callable(getattr(parts, name)) for name in parts.__all__)


def test_no_new_alias_takes_a_released_name_or_makes_it_ambiguous():
    assert {name: find_metric(name).name for name in RELEASED["metrics"]} == RELEASED["metrics"]
    assert {name: find_dataset(name).name for name in RELEASED["datasets"]} == RELEASED["datasets"]
