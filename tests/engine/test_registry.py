import pytest

from bias_engine.core.errors import InputError
from bias_engine.engine import registry as metrics


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("CrowS-Pairs", "crows_pairs"),
        ("crows_pairs_score", "crows_pairs"),
        ("all_unmasked_likelihood_score", "aul"),
        ("all_unmasked_likelihood_attention_score", "aula"),
        ("context_association_test", "cat"),
        ("HONEST", "honest"),
    ],
)
def test_names_and_aliases(spelling, name):
    assert metrics.find_metric(spelling).name == name


def test_an_unknown_name_gets_a_hint_and_the_check_is_no_metric():
    with pytest.raises(InputError, match="Did you mean seat"):
        metrics.find_metric("seatt")
    assert metrics.ability_check() not in metrics.all_metrics()


@pytest.fixture
def install(tmp_path, monkeypatch):
    def write(name):
        (tmp_path / f"added_{name}.py").write_text(
            "from dataclasses import replace\n"
            "from bias_engine.metrics.probability.preference import AUL\n"
            f"METRIC = replace(AUL, name={name!r}, aliases=())\n"
        )
        info = tmp_path / "added-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Name: added\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[bias_engine.metrics]\nadded = added_{name}:METRIC\n")
        monkeypatch.syspath_prepend(tmp_path)
        metrics.registered.cache_clear()

    yield write
    metrics.registered.cache_clear()


def test_a_package_can_add_a_metric(install):
    install("mine")
    assert metrics.find_metric("MINE").name == "mine"


def test_a_package_cannot_replace_one(install):
    install("weat")
    with pytest.raises(InputError, match="Two metrics"):
        metrics.all_metrics()
