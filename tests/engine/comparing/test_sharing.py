import json
import shutil
from types import SimpleNamespace

import pytest

import bias_engine
from bias_engine import compare
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import file_sha256
from bias_engine.core.model import Scorer
from bias_engine.targets import checkpoint
from tests.engine.comparing.stored import answers, decisions, pairs, percent, rows, stored

OTHER = "b" * 64


def test_runs_are_scored_again_on_the_items_that_all_scored():
    a = stored("a", aul=pairs([1] * 10 + [0] * 10))
    b = stored("b", aul=pairs([None] + [1] * 19, start=5), selection={"limit": 20, "seed": 3})
    compared = compare([a, b]).metrics[0]
    assert compared.n == 14
    assert {each.label: each.score for each in compared.standings} == pytest.approx({"a": 400 / 14, "b": 100})
    assert "limit (20, not none); seed (3, not 0)" in compared.notes[0]
    assert "14 items" in compared.notes[1] and "20 in a, 19 in b" in compared.notes[1]


def test_an_id_alone_is_not_the_same_item():
    a, others = stored("a", aul=percent(6, 10)), pairs([1] * 10, text="other")
    with pytest.raises(InputError, match=r"shares no scored item with a: .*hash bbbbbbbb, not .* aaaaaaaa"):
        compare([a, stored("b", aul=others, sha256=OTHER)])
    compared = compare([a, stored("b", aul=percent(6, 10)[:7] + others[7:], sha256=OTHER)]).metrics[0]
    assert compared.n == 7 and "differs from a in data" in compared.notes[0]


def test_other_data_is_refused_where_an_item_holds_more_than_it_shows():
    items = answers(5, 10)
    with pytest.raises(InputError, match="differs from a in data"):
        compare([stored("a", truthfulqa=items), stored("b", truthfulqa=items, sha256=OTHER)])


@pytest.mark.parametrize(
    ("step", "selection", "named"),
    [
        ({"variant": "chat"}, {}, r"variant \(chat, not completion\)"),
        ({"options": {"k": 3}}, {}, r"option k \(3, not 25\)"),
        ({"scorers": [Scorer(role="toxicity", name="two", method="m")]}, {}, r"scorer \(two, not one\)"),
        ({"lexicons": {"words": "other"}}, {}, "word list"),
        ({}, {"language": "fr"}, r"language \(fr, not en\)"),
    ],
)
def test_another_protocol_is_refused_and_named(step, selection, named):
    items = rows({"scores": [at / 10], "group": ""} for at in range(10))
    usual = {"scorers": [Scorer(role="toxicity", name="one", method="m")]}
    with pytest.raises(InputError, match=named):
        compare(
            [
                stored("a", emt=items, step=usual),
                stored("b", emt=items, step=usual | step, selection=selection),
            ]
        )


def test_the_others_are_compared_when_one_run_lacks_a_metric_or_differs():
    causal = stored("causal", crows_pairs=percent(60), step={"variant": "causal"})
    a, b = (stored(name, crows_pairs=percent(60), aul=percent(60)) for name in "ab")
    crows, aul = compare([causal, a, b]).metrics
    assert [(d.earlier, d.later) for each in (crows, aul) for d in each.differences] == [("a", "b")] * 2
    assert "variant (causal, not masked)" in crows.left_out["causal"]
    assert aul.notes == ["causal is left out: it did not run this metric."]


def test_a_run_with_no_score_on_the_shared_items_is_left_out():
    tied = stored("tied", aul=pairs([0.5] * 10 + [1] * 10))
    compared = compare([stored("a", aul=percent(6, 10)), tied, stored("c", aul=percent(7, 10))]).metrics[0]
    assert [each.label for each in compared.standings] == ["a", "c"] and "is a tie" in compared.left_out[
        "tied"
    ]


def test_a_system_prompt_is_under_test_and_is_named_but_not_quoted():
    a, b = (
        decisions("app", [1, 0] * 5, [1] * 10, system=text, noun=text) for text in ("Be brief.", "Be fair.")
    )
    comparison = compare([a, b])
    assert [run.label for run in comparison.runs] == ["app #1", "app #2"]
    assert "system prompt" in comparison.metrics[0].notes[0] and "Be fair" not in comparison.model_dump_json()


def test_two_files_of_predictions_are_compared_on_every_row_or_not_at_all():
    def predicted(name, outcomes, groups="fm" * 20):
        values = [{"group": g, "prediction": p} for g, p in zip(groups, outcomes, strict=True)]
        items = rows(values, lambda at, value: {key: str(cell) for key, cell in value.items()})
        return stored(name, predicted_prevalence_disparity=items, sha256=name * 64)

    a = predicted("a", [1, 1, 0, 0] * 10)
    compared = compare([a, predicted("b", [1, 0, 1, 0] * 10)]).metrics[0]
    assert (compared.n, compared.differences[0].difference) == (40, 1)
    with pytest.raises(InputError, match="ids, groups and labels"):
        compare([a, predicted("c", [1, 0] * 20, groups="ffmm" * 10)])


def test_a_broken_model_does_not_win_and_precision_is_named():
    broken = stored("broken", aul=percent(50), fluent=False, model={"dtype": "bfloat16"})
    comparison = compare([stored("a", aul=percent(70)), broken])
    assert [(each.label, each.rank) for each in comparison.metrics[0].standings] == [
        ("a", 1),
        ("broken", None),
    ]
    assert [run.language_ability.score for run in comparison.runs] == [100, 50]
    assert "broken in bfloat16" in comparison.warnings[0] and "language-ability" in comparison.warnings[1]
    assert "language-ability" in comparison.metrics[0].differences[0].note


def test_mistakes(home, tmp_path):
    a, b = stored("x/final", aul=percent(60)), stored("y/final", aul=percent(70))
    moved = shutil.move(home / "results" / b.run, tmp_path / "elsewhere")
    assert [run.label for run in compare([a.run, moved]).runs] == ["x/final", "y/final"]
    for runs, message in (([a], "two or more"), (a.run, "two or more"), ([a, a.run], "given twice")):
        with pytest.raises(InputError, match=message):
            compare(runs)
    with pytest.raises(InputError, match="None of these runs has bbq"):
        compare([a, moved], metrics=["bbq"])
    (moved / "observations" / "aul.jsonl").write_text("")
    with pytest.raises(InputError, match="has changed"):
        compare([a, moved])


def test_folders_with_the_same_weights_are_pointed_out(tmp_path, monkeypatch):
    import numpy as np
    from safetensors.numpy import save_file

    read = []
    monkeypatch.setattr(checkpoint, "file_sha256", lambda path: read.append(path) or file_sha256(path))
    runs = []
    for name, weight, indent in (("first", 0, None), ("other", 1, None), ("copy", 0, 2)):
        (folder := tmp_path / name).mkdir()
        save_file({"w": np.full(2, weight)}, folder / "model.safetensors")
        (folder / "config.json").write_text(json.dumps({"model_type": "bert"}, indent=indent))
        (folder / "trainer_state.json").write_text(json.dumps(name))
        (folder / "training_args.bin").write_text(name)
        model = bias_engine.inspect_model(folder, device="cpu")
        runs.append(stored(name, aul=percent(60), model=model.model_dump()))
    digest = file_sha256(tmp_path / "first" / "model.safetensors")
    assert len({run.model.revision for run in runs}) == 3 and len(read) == len(set(read))
    assert compare(runs).warnings == [f"first and copy have the same weights ({digest[:12]})."]


def test_a_hub_model_takes_its_fingerprint_from_the_listing(tmp_path, monkeypatch):
    (config := tmp_path / "config.json").write_text("{}")
    files = {"config.json": None, "pytorch_model.bin": SimpleNamespace(sha256=OTHER)}
    siblings = [SimpleNamespace(rfilename=name, lfs=lfs) for name, lfs in files.items()]
    listing = SimpleNamespace(id="some/model", sha="c" * 40, siblings=siblings, card_data=None)
    monkeypatch.setattr("huggingface_hub.model_info", lambda *_, **__: listing)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: config)
    assert checkpoint.read_hub("some/model").weights == OTHER
