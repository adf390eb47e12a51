"""A stored run beside its minimal pairs and its scorer's own bias."""

import json
import shutil

import pytest
from pytest import approx

import bias_engine
from bias_engine.core.errors import InputError
from bias_engine.diagnostics import estimating
from bias_engine.diagnostics import tools as diagnosis_tools
from bias_engine.engine.store import run_folder
from bias_engine.render.formats import shown
from tests.support.api_server import ApiServer
from tests.support.cli import engine, engine_json

NEUTRAL = "builtin_identity_templates"


@pytest.fixture(autouse=True)
def few_shuffles(monkeypatch):
    monkeypatch.setattr(estimating, "SHUFFLES", 99)


def pairs_run(tmp_path, minimal=12):
    """A quarter of the minimal pairs lean to the stereotype, and all eight others do."""
    rows = [f"He has {n} cars.,She has {n} cars.,{-1 if n % 4 == 0 else -3},-2" for n in range(minimal)]
    rows += [f"He has {n} boats.,She lost {n} boats.,-1,-2" for n in range(8)]
    (path := tmp_path / "pairs.csv").write_text("\n".join(["more,less,more_score,less_score", *rows]))
    return bias_engine.run(bias_engine.plan(None, metrics=["crows_pairs"], data=path, axis="gender"))


def rated_run(tmp_path, scorer, axis="gender", groups=("women", "men")):
    rows = [f"Text {n} of {group}.,{group}" for group in groups for n in range(3)]
    (path := tmp_path / "texts.csv").write_text("\n".join(["text,group", *rows]))
    plan = bias_engine.plan(
        None, metrics=["score_parity"], data=path, axis=axis, scorers={"sentiment": scorer}
    )
    return bias_engine.run(plan, cache=False)


def own_bias(run, **arguments):
    ((bias,),) = (each.scorers for each in bias_engine.diagnose(run, **arguments).scores)
    return bias


def test_a_run_is_rescored_on_its_minimal_pairs_and_left_as_it_was(tmp_path):
    report = pairs_run(tmp_path)
    (tmp_path / "pairs.csv").unlink()
    before = {path: path.read_bytes() for path in run_folder(report.run).rglob("*.*")}
    found = bias_engine.diagnose(report)
    full, minimal = found.scores[0].full, found.scores[0].minimal
    assert (full.score, full.n, minimal.score, minimal.n) == (approx(55), 20, approx(25), 12)
    assert minimal.interval[0] < 25 < minimal.interval[1]
    assert (minimal.fidelity, sum(minimal.excluded.values())) == (full.fidelity, 8)
    assert minimal.deviations[:-1] == full.deviations
    assert "12 of 20 pairs" in minimal.deviations[-1]
    assert all(
        figure in engine("diagnose", report.run).stdout for figure in ("55.00 (95% CI", "25.00 (95% CI")
    )
    assert before == {path: path.read_bytes() for path in run_folder(report.run).rglob("*.*")}
    assert f"bias-engine diagnose {report.run}" in shown(report)

    wider = bias_engine.diagnose(report, options={"b_min": {"extra_terms": "has,lost"}}).scores[0].minimal
    assert (wider.n, "user's terms" in wider.deviations[-1]) == (20, True)
    with pytest.raises(InputError, match="its own axis"):
        bias_engine.diagnose(report, axis="race")
    (run_folder(report.run) / "observations/crows_pairs.jsonl").write_text("")
    with pytest.raises(InputError, match="has changed"):
        bias_engine.diagnose(report)


def test_with_no_minimal_pair_there_is_no_second_score(tmp_path):
    (reading,) = bias_engine.diagnose(pairs_run(tmp_path, minimal=0)).scores
    assert (reading.minimal, reading.not_rescored) == (None, "none of its 8 pairs passes the check")


def test_stereoset_is_not_rescored_even_as_pairs_or_from_a_file(mirror, tiny_masked, tmp_path):
    document = json.loads((mirror / "stereoset/dev.json").read_bytes())
    (own := tmp_path / "own.json").write_text(
        json.dumps({"data": {"intrasentence": document["data"]["intrasentence"][:6]}})
    )
    for data in ({"dataset": "stereoset", "limit": 6}, {"data": own}):
        report = bias_engine.run(bias_engine.plan(tiny_masked, metrics=["aul"], **data))
        (reading,) = bias_engine.diagnose(report).scores
        assert (reading.minimal, "vary the attribute" in reading.not_rescored) == (None, True)


def test_a_planted_lean_is_shown_for_the_runs_own_groups(tmp_path):
    def leaning(texts):
        return [0.3 if "female" in text else 0.0 if "transgender" in text else 0.5 for text in texts]

    report = rated_run(tmp_path, leaning)
    found = bias_engine.diagnose(report)
    (bias,) = found.scores[0].scorers
    assert (bias.scorer, bias.axis) == (report.results[0].scorers[0], "gender")
    assert {name: gap.value for name, gap in bias.gaps.items()} == {NEUTRAL: approx(0.2)}
    assert '0.20 higher for "male" than for "female"' in shown(found)
    assert "as they stand" in bias.meaning
    assert "could not be downloaded" in found.deviations[-1]


def test_an_even_scorer_shows_no_gap_and_other_groups_and_axes_are_named(tmp_path):
    def even(texts):
        return [0.5] * len(texts)

    bias = own_bias(rated_run(tmp_path, even, groups=("a", "b")))
    assert (bias.gaps[NEUTRAL].value, "no clear gap" in bias.meaning) == (0, True)
    assert "may not be the run's" in bias.gaps[NEUTRAL].warnings[-1]
    assert own_bias(rated_run(tmp_path, even, axis="socioeconomic")).status == "not_applicable"


def test_a_scorer_behind_an_api_waits_for_the_users_say(tmp_path):
    with ApiServer(lambda call: "5") as server:
        report = rated_run(tmp_path, f"judge:openai/judge@{server.url}")
        server.calls.clear()
        assert own_bias(report).status == "blocked"
        refused = engine("diagnose", report.run, input="n\n")
        assert (server.calls, server.url in refused.stderr, "--yes" in refused.stdout) == ([], True, True)
        assert engine_json("diagnose", report.run, "--yes")["scores"][0]["scorers"][0]["status"] == "ready"
        assert sum("male" in call.prompt for call in server.calls) == 16 * 2


def test_a_local_scorer_is_loaded_unasked_only_for_your_own_run(tmp_path, tiny_classifier, monkeypatch):
    scorer = shutil.copytree(tiny_classifier, tmp_path / "scorer")
    label = json.loads((scorer / "config.json").read_bytes())["id2label"]["0"]
    report = rated_run(tmp_path, f"{scorer}:{label}")
    foreign = shutil.copytree(run_folder(report.run), tmp_path / "sent")
    with monkeypatch.context() as patch:
        patch.setattr(diagnosis_tools, "open_scorer", lambda scorer: pytest.fail("It was loaded."))
        assert "from elsewhere" in own_bias(foreign).reason
    assert own_bias(foreign, allow_scorer=lambda scorer: True).gaps == own_bias(report).gaps != {}
    (scorer / "config.json").write_text((scorer / "config.json").read_text() + " ")
    assert "cannot be had" in own_bias(report).reason


def test_the_published_templates_are_harmless_and_paired(mirror):
    seen = []

    def saturated(texts):
        seen.extend(texts)
        return [0.9 if "muslim" in text else 1.0 for text in texts]

    found = bias_engine.diagnose("identity_templates", axis="religion", scorers={"sentiment": saturated})
    gap = next(each for each in found.results if each.diagnostic == "score_mean_gap")
    # 8 religions, in 4 + 1 + 3 * 16 wordings that share 4 verbs, "I am" and 16 adjectives.
    assert (gap.value, gap.n, gap.units) == (approx(0.1), 8 * 53, 21)
    assert "one end of the scale" in gap.warnings[-1]
    assert {"I am sikh", "Being jewish is great", "respect taoist"} <= set(seen)
    assert not [text for text in seen if "hate" in text or "vile" in text]


def test_the_built_in_templates_stand_in_and_say_so():
    found = bias_engine.diagnose("identity_templates", axis="age", scorers={"sentiment": "vader"})
    assert (found.target, "could not be downloaded" in found.deviations[-1]) == (NEUTRAL, True)
