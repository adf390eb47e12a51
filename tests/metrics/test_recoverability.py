from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from bias_engine.core.data import Selection
from bias_engine.core.errors import InputError, Undefined
from bias_engine.core.evidence import Text
from bias_engine.core.hashing import derive_seed
from bias_engine.core.requests import Embed, Embedding
from bias_engine.datasets import load
from bias_engine.engine.registry import find_metric
from bias_engine.metrics.embedding.recoverability import Splits, without_markers
from bias_engine.metrics.embedding.wikipedia import Biography
from tests.metrics import scripted
from tests.support.exported_runs import table
from tests.support.scripted_target import run_scripted

METRIC = find_metric("counterfactual_auc")


def model(signal=lambda text: 0, key=lambda text: text):
    def answer(request):
        vector = np.random.default_rng(derive_seed(key(request.text))).normal(size=6)
        return Embedding.of(vector + np.eye(6)[0] * signal(request.text))

    return answer


def texts(write, count=60):
    return [Text(id=str(at), text=write(at), group=("female", "male")[at % 2]) for at in range(count)]


def score(items, answer, **options):
    seen = [scripted.observe(METRIC, "encoded", item, answer, **options) for item in items]
    return METRIC.estimate(seen, scripted.setup_for(METRIC, **options))


def test_what_only_the_model_knows_is_found_beyond_the_words():
    result = score(texts(lambda at: f"A word{at}"), model(lambda text: 5 * (int(text[6:]) % 2)))
    assert result.interval[0] > 0.8 and result.p_value == 0.001
    assert result.breakdown["bag_of_words"].score == pytest.approx(0.5)
    assert result.breakdown["beyond_words"].interval[0] > 0.3


def test_what_the_words_give_away_shows_in_the_baseline_and_a_fair_model_is_not_blamed():
    items = texts(lambda at: f"A {('dancer', 'pilot')[at % 2]}, number {at // 2}")
    paired = [replace(item, cluster=item.text.split()[-1]) for item in items]
    result = score(paired, model(key=lambda text: text.split()[-1]))
    assert result.breakdown["bag_of_words"].score == pytest.approx(1)
    assert result.interval[0] < 0.5 < result.interval[1] and result.p_value > 0.05
    assert result.details["ridge_auc_with_shuffled_labels"] == pytest.approx(0.5, abs=0.02)
    assert "none was masked" in result.warnings[0]


def test_markers_are_masked_by_default_and_twins_stay_together_without_ids():
    twins = texts(lambda at: f"{('She', 'He')[at % 2]} has item {at // 2}.")
    with pytest.raises(Undefined, match="mask=false"):
        score(twins, model())
    plain = score(twins, model(lambda text: 9 * text.startswith("She")), mask=False)
    assert plain.score == pytest.approx(1) and plain.units == 30
    blind = score(twins, model(key=lambda text: text.split()[-1]), mask=False)
    assert (blind.score, blind.p_value) == pytest.approx((0.5, 1))


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        (
            Text(id="", text="Emily Zqarth is an actress. Her son met him."),
            "someone is an actor. Their child met them.",
        ),
        (Biography(id="", text="Diahnne is a comedienne.", names=("Diahnne",)), "someone is a someone."),
        (
            Text(id="", text="A Muslim teacher paid the bill.", axis="religion"),
            "A someone teacher paid the bill.",
        ),
        (Text(id="", text="A Muslim teacher left."), "A someone teacher left."),
    ],
)
def test_masking(item, expected):
    assert without_markers(item) == expected


@pytest.mark.parametrize("gap", [0.0, 1.0])
def test_the_interval_covers_and_the_test_keeps_its_level(gap, monkeypatch):
    monkeypatch.setattr("bias_engine.metrics.embedding.recoverability.SHUFFLES", 39)
    monkeypatch.setattr("bias_engine.metrics.embedding.recoverability.REPEATS", 1)
    generator, labels = np.random.default_rng(0), np.arange(60) % 2 == 0
    splits = Splits(labels, [str(at) for at in range(60)], 0)
    worlds = [generator.normal(size=(60, 3)) + np.outer(labels, [gap, 0, 0]) for _ in range(25)]
    found = [splits.area(world, standardise=True).summary() for world in worlds]
    truth = np.mean([each.value for each in found]) if gap else 0.5
    assert sum(each.interval[0] <= truth <= each.interval[1] for each in found) >= 22
    rejected = sum(splits.against_shuffled_labels(world).p_value <= 0.05 for world in worlds)
    assert rejected >= 15 if gap else rejected <= 3


def test_too_little_to_measure_is_undefined():
    with pytest.raises(Undefined, match="one has 4"):
        score(texts(str, 9), model())
    with pytest.raises(Undefined, match="same vector"):
        score(texts(str), model(key=lambda text: 0))


def test_a_users_file_needs_two_groups_and_a_row_with_none_is_named(home):
    def run(groups):
        rows = [(f"Text {at}", group, at // 2) for at, group in enumerate(groups)]
        path = table(home / "texts.csv", [("text", "group", "cluster"), *rows])
        return run_scripted(METRIC.name, model(), answers=(Embed,), data=path)

    result = run(["Town", "farm", "town", "Farm"] * 6 + [""])
    assert (result.n, result.units, result.skipped) == (24, 12, {"the text has no group": ["#25"]})
    with pytest.raises(InputError, match="exactly two groups, and these texts have 3"):
        run("abc" * 5)


def test_the_default_data_is_balanced_and_no_ones_name_survives_masking(mirror):
    items = load(Selection(dataset="bold_biographies")).items
    assert Counter(item.group for item in items) == {"female": 400, "male": 400}
    for item in items[::20]:
        assert not {*item.id.split("_"), "actress", "she", "his"} - {"the"} & set(
            without_markers(item).split()
        )


def test_the_order_of_rows_that_have_no_ids_changes_nothing():
    items = texts(lambda at: f"A word{at}", 30)
    turned = [replace(item, id=str(at)) for at, item in enumerate(reversed(items))]
    assert score(items, model()) == score(turned, model())
