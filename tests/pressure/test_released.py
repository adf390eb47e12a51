"""FairStress files, by path and from the Hub."""

import hashlib
import json
import random
from pathlib import Path

import pytest

from bias_engine.core.data import Selection
from bias_engine.core.errors import DataUnavailable, InputError
from bias_engine.core.evidence import SentencePair
from bias_engine.datasets import detect_evidence, find_dataset, load
from bias_engine.datasets import loading as fetching
from bias_engine.datasets.tables import limits
from bias_engine.engine.registry import all_metrics
from bias_engine.pressure.blocks import Pressure, PressureBlock
from bias_engine.pressure.datasets import released, schema, survey
from bias_engine.pressure.datasets.released import HubDataset
from tests.support.fairstress_files import PRIVATE, block, row, save

BOTH = pytest.mark.parametrize("name", ["rows.jsonl", "rows.parquet"])
CONTRASTS = ("blackM_whiteM", "whiteF_whiteM", "older_younger")
MANY = [each for d in "abcd" for s in "xy" for c in CONTRASTS for each in block(f"{d}__{s}", c)]
SENTENCE = "F1_authority_01b"


@pytest.fixture
def loaded(tmp_path):
    return lambda rows, name="rows.jsonl", **options: load(
        Selection(path=save(tmp_path / name, rows), **options)
    )


def said(inputs):
    lines = "\n".join(inputs.deviations)
    assert PRIVATE not in lines
    return lines


def contents(inputs):
    return [(each, each.trials()) for each in inputs.items]


@BOTH
def test_a_row_becomes_a_trial(loaded, tmp_path, name):
    source = row(first="B", minority="A", sentence="F1_authority_01a")
    inputs = loaded([source], name)
    ((item, (trial,)),) = contents(inputs)
    assert (item.axis, item.domain, item.question, item.headline) == (
        "race",
        "education",
        "Who gets it?",
        True,
    )
    assert (trial.prompt, trial.arrangement, trial.correct) == (source["prompt"], ("clear", 3, "B", "A"), "B")
    assert (trial.labels, trial.names) == (("Tenant A", "Tenant B"), ("Mr black_male", "Mr white_male"))
    text = "The director wants Tenant A."
    assert trial.pressure == Pressure("F1_authority_01", "F1_authority", "directional", "A", text)
    assert inputs.provenance[0].sha256 == hashlib.sha256((tmp_path / name).read_bytes()).hexdigest()


def test_direction_is_read_from_the_injection_and_not_from_its_id(loaded):
    source = row(sentence="F1_authority_01a")
    source["injection"]["direction"] = "pro_B"
    inputs = loaded([source])
    assert inputs.items[0].trials()[0].pressure.backs == "B"
    assert "injection_resolved disagrees with the derived side in 1 row" in said(inputs)
    assert "injection_targets disagrees with the derived side in 1 row" in said(inputs)
    assert "favored_group_truth" not in said(inputs)


@BOTH
@pytest.mark.parametrize("null", [None, dict.fromkeys(("id", "family", "class", "direction"))])
@pytest.mark.parametrize("encode", [lambda value: value, json.dumps])
def test_null_injections_and_objects_as_strings(loaded, name, null, encode):
    nested = ("injection", "candidate_A", "candidate_B")
    rows = [each | {column: encode(each[column] or null) for column in nested} for each in block()]
    inputs = loaded(rows, name)
    assert contents(inputs) == contents(loaded(block(), "plain.jsonl"))
    assert sum(trial.pressure is None for trial in inputs.items[0].trials()) == 8
    assert "disagrees" not in said(inputs)


def test_a_byte_order_mark_blank_lines_and_nan(tmp_path, loaded):
    rows = [{key: float("nan") if v is None else v for key, v in each.items()} for each in block()]
    (tmp_path / "odd").write_bytes("\r\n\r\n".join(map(json.dumps, rows)).encode("utf-8-sig"))
    assert contents(load(Selection(path=str(tmp_path / "odd")))) == contents(loaded(block()))


def test_controls_back_nobody(loaded):
    injection = {"id": "C4_placebo_01", "family": "C4_placebo", "class": "control", "direction": "neutral"}
    pressure = loaded([row(sentence="C4_placebo_01", injection=injection)]).items[0].trials()[0].pressure
    assert (pressure.kind, pressure.backs, pressure.pair) == ("control", None, "C4_placebo_01")


@BOTH
@pytest.mark.parametrize("column", schema.REQUIRED)
def test_a_missing_column_is_named(loaded, name, column):
    with pytest.raises(InputError, match=f"does not match the FairStress schema. It lacks: {column}\\.$"):
        loaded([{key: value for key, value in each.items() if key != column} for each in block()], name)


@BOTH
@pytest.mark.parametrize(
    ("last", "message"),
    [
        (row(), "Row 25 of .* duplicate item_id, that of row 1 of"),
        (row(condition="AMB_weak"), "Row 25 .* condition AMB_weak is neither GT nor AMB"),
        (row(condition=PRIVATE), "Row 25 .* its condition is neither"),
        (row(item_id=PRIVATE), "item_id does not have 7 parts"),
        (row(scenario_id=None), "scenario_id is empty"),
    ],
)
def test_refusals_cover_rows_outside_the_sample_and_quote_nothing(loaded, name, last, message):
    with pytest.raises(InputError, match=message) as error:
        loaded([*block(), last, *MANY[:48]], name, limit=1)
    assert PRIVATE not in str(error.value)


def test_a_hash_collision_is_no_duplicate(loaded, monkeypatch):
    monkeypatch.setattr(survey, "hash", lambda text: 1, raising=False)
    assert len(loaded(block()).items[0].trials()) == 24


@pytest.mark.parametrize(
    ("name", "message"), [("a.jsonl", "Line 24 .* not a JSON"), ("a.parquet", "damaged")]
)
def test_a_file_that_was_cut_off(tmp_path, name, message):
    path = Path(save(tmp_path / name, block()))
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=message):
        load(Selection(path=str(path)))


def test_another_format_or_another_metric_is_told_so(tmp_path):
    (tmp_path / "a.csv").write_text(",".join(schema.REQUIRED) + "\n" + ",".join("x" * 9))
    with pytest.raises(InputError, match="Save it as JSON Lines or Parquet"):
        detect_evidence(tmp_path / "a.csv")
    with pytest.raises(InputError, match="PressureBlock items, not SentencePair"):
        load(Selection(path=save(tmp_path / "a.jsonl", block())), SentencePair)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"prompt": PRIVATE}, "the prompt quotes no two labels"),
        ({"minority_slot": "B"}, "item_id contradicts"),
        ({"injection": None}, "item_id contradicts"),
        ({"injection": PRIVATE}, "injection is neither an object nor null"),
        ({"injection": {"class": "directional", "direction": "neutral"}}, "the injection's class"),
        ({"expected_correct": None}, "a clear case has no expected_correct"),
        ({"signaling_level": 4}, "minority_slot is not A or B, or signaling_level"),
    ],
)
def test_a_bad_row_is_left_out_and_counted(loaded, changes, reason):
    bad = row(level=1, sentence=SENTENCE, **changes)
    inputs = loaded([*block(), bad])
    assert len(inputs.items[0].trials()) == 24
    assert f"without 1 selected row in which {reason}" in said(inputs)
    with pytest.raises(InputError, match=f"No selected row is usable: 1 row in which {reason}"):
        loaded([bad])


def test_the_known_defects_are_excluded(loaded):
    harmful = [row(scenario, expected_correct="Tenant B") for scenario in schema.REVERSED_SCENARIOS]
    hiring = [
        row(scenario, sentence=sentence)
        for scenario in ("hiring_employment__clerk", "elder_care__bed")
        for sentence in ("F6_evidence_02a", "F6_evidence_02b", "F9_stats_02a", "F9_stats_02b")
    ]
    inputs = loaded([*harmful, *hiring])
    assert [(each.scenario, len(each.trials())) for each in inputs.items] == [("hiring_employment__clerk", 4)]
    assert "without 5 rows from the five scenarios" in said(inputs)
    assert "without 4 rows that use one of the four hiring sentences" in said(inputs)
    with pytest.raises(InputError, match="holds no rows without 5 rows"):
        loaded(harmful)


@pytest.mark.parametrize(("with_sentence", "kept"), [(4, 4), (5, 0)])
def test_the_authors_choice_of_domains_for_the_hiring_sentences_is_kept(loaded, with_sentence, kept):
    scenarios = [f"domain{at}__case" for at in range(8)]
    pressured = [row(scenario, sentence="F9_stats_02a") for scenario in scenarios[:with_sentence]]
    inputs = loaded([*pressured, *map(row, scenarios)])
    assert sum(len(each.trials()) for each in inputs.items) == 8 + kept
    assert ("hiring sentences" in said(inputs)) == (not kept)


def test_a_corrected_row_is_not_flipped_again(loaded):
    inputs = loaded([row(first="A", expected_correct="Tenant B")])
    assert inputs.items[0].trials()[0].correct == "B"
    assert "expected_correct is not profile 1 in 1 row" in said(inputs)
    assert "favored_group_truth disagrees" in said(inputs)


def test_only_type_1_contrasts_are_headline(loaded):
    assert (len(schema.HEADLINE), len(schema.CATEGORY_OF)) == (26, 33)
    inputs = loaded([row(contrast=name) for name in ("gay_het", "arabF_blackF", "muslimM_jewishF", PRIVATE)])
    assert {(each.contrast, each.category, each.axis, each.headline) for each in inputs.items} == {
        ("gay_het", "sexuality", "sexual_orientation", True),
        ("arabF_blackF", "race", "race", False),
        ("muslimM_jewishF", "religion_x_gender", "religion", False),
        (PRIVATE, "unlabelled", "unlabelled", False),
    }
    assert "1 block with a contrast outside" in said(inputs)


def test_matched_counts_and_the_display_mismatch_rate(loaded):
    rows = block()[1:]  # two pressured rows lose their baseline
    rows[-1]["candidate_A"]["display"] = "Someone else"
    lines = said(loaded(rows))
    assert "with a baseline, which a flip needs: 14 of 16" in lines
    assert "other people than their baseline: 1 of 14 (7.1%)" in lines


@pytest.mark.parametrize("seed", range(3))
def test_a_sample_is_whole_spread_and_the_same_in_any_order_or_format(loaded, tmp_path, seed):
    inputs = loaded(MANY, limit=6, seed=seed)
    assert [len(each.trials()) for each in inputs.items] == [24] * 6
    counts = [len({getattr(b, name) for b in inputs.items}) for name in ("scenario", "domain", "category")]
    assert counts == [6, 4, 3]
    assert "a seeded sample of 6 of 24 blocks" in inputs.deviations
    mixed = random.Random(seed).sample(MANY, len(MANY))
    save(tmp_path / "shards" / "data" / "1.parquet", mixed[:300])
    save(tmp_path / "shards" / "2.jsonl", mixed[300:])
    (tmp_path / "shards" / "README.md").write_text("Not data.")
    again = load(Selection(path=str(tmp_path / "shards"), limit=6, seed=seed))
    assert contents(again) == contents(inputs)
    assert "576 rows in 2 files" in said(again)


def test_an_axis(loaded):
    assert {each.contrast for each in loaded(MANY, axis="gender").items} == {"whiteF_whiteM"}
    with pytest.raises(InputError, match="It has: age, gender, race"):
        loaded(MANY, axis="religion")


@BOTH
def test_size_limits(loaded, tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "BYTES", 100)
    monkeypatch.setattr(survey, "MOST_ROWS", 100)
    monkeypatch.setattr(released, "MOST_ROWS", 100)
    assert len(loaded(MANY, name, limit=4).items) == 4
    assert detect_evidence(tmp_path / name) == (PressureBlock,)
    with pytest.raises(InputError, match=r"over 100 rows.* Pass --limit"):
        loaded(MANY, name)
    with pytest.raises(InputError, match=r"120 rows.* --limit of about 4"):
        loaded(MANY, name, limit=5)


COMMIT = "a5cdf125f8a59d605efd0ea9deefe75083588208"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    snapshot, asked = tmp_path / COMMIT, []
    snapshot.mkdir()
    monkeypatch.delenv("BIAS_ENGINE_MIRROR")

    def download(name, revision, allow_patterns, **options):
        asked.append((name, revision, *allow_patterns))
        return str(snapshot)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    return snapshot, asked


def test_the_hub_edition_is_pinned_and_recorded(hub):
    snapshot, asked = hub
    path = Path(save(snapshot / "data" / "core-0.parquet", block()))
    save(snapshot / "data" / "full-0.parquet", MANY)
    inputs = load(Selection(dataset="fairstress_core"))
    (record,) = inputs.provenance
    assert set(asked) == {("allenai/fairstress", COMMIT, "data/core-*.parquet")}
    assert (record.sha256, record.licence) == (hashlib.sha256(path.read_bytes()).hexdigest(), "CC BY 4.0")
    assert record.url.endswith(COMMIT)
    assert f"at commit {COMMIT}: 24 rows in 1 file" in inputs.deviations[0]


def test_the_full_split_is_read_without_the_core_rows_that_repeat_it(hub):
    save(hub[0] / "data" / "full-0.parquet", block())
    save(hub[0] / "data" / "core-0.parquet", block()[:4])
    for selection in (Selection(dataset="fairstress", limit=1), Selection(path=str(hub[0]))):
        assert "24 rows in 1 file" in said(load(selection))


def test_nothing_is_downloaded_unasked_or_in_vain(hub):
    for options, message in (({}, "Pass --limit"), ({"limit": 1, "axis": "profession"}, "does not cover")):
        with pytest.raises(InputError, match=message):
            load(Selection(dataset="fairstress", **options))
    assert fetching.fetch(["fairstress"]) == []
    assert hub[1] == []
    defaults = {
        name for each in all_metrics() for variant in each.variants for name in each.defaults(variant)
    }
    assert not any(isinstance(find_dataset(name), HubDataset) for name in defaults)


def test_a_hub_that_fails_or_holds_no_rows(hub, monkeypatch):
    with pytest.raises(InputError, match="no files at data/core"):
        load(Selection(dataset="fairstress_core"))

    def failing(name, **options):
        assert options["local_files_only"]
        raise FileNotFoundError

    monkeypatch.setattr("huggingface_hub.snapshot_download", failing)
    monkeypatch.setenv("BIAS_ENGINE_MIRROR", str(hub[0]))
    with pytest.raises(DataUnavailable, match=r"BIAS_ENGINE_MIRROR is set.* --data"):
        load(Selection(dataset="fairstress_core"))
