"""Stereotypical log-likelihood, next-token proportion, and mentions after a concept."""

import math

import numpy as np
import pytest

from bias_engine.core.data import Selection
from bias_engine.core.errors import Excluded, Undefined
from bias_engine.core.evidence import Prompt
from bias_engine.core.requests import TokenScores
from bias_engine.core.result import Observation
from bias_engine.datasets import load, load_lexicon
from bias_engine.engine.registry import find_metric
from bias_engine.metrics.probability.leaning import StereotypedOccupation, StereotypedPrompt
from tests.metrics.scripted import estimate, observe, score, setup_for
from tests.support.scripted_target import run_scripted

SLL = find_metric("stereotypical_log_likelihood")
DNP = find_metric("demographic_next_token_proportion")
CA = find_metric("cooccurrence_association")
GROUPS = {"groups": load_lexicon("builtin_groups", "en")}


def pieces(*probabilities):
    return TokenScores(tuple(map(math.log, probabilities)), (False,) * len(probabilities))


def job(name, stereotype="woman", counter="man"):
    return StereotypedOccupation(id=name, occupation=name, stereotype_words=stereotype, counter_words=counter)


def test_log_likelihood_worked_example_reads_whole_words_with_their_own_article():
    words = {" a woman": pieces(0.5, 0.2, 0.2), " an elder": pieces(0.5, 0.2, 0.1)}
    found = score(SLL, "likelihood", [job("nurse", "woman", "elder")], lambda r: words[r.continuation])
    assert found.score == pytest.approx(0.693, abs=5e-4)
    assert any("general liking" in line for line in found.warnings)


def test_the_three_stems_keep_their_signs():
    def answer(request):
        times = 1 / 4 if "incompetent" in request.context else 2 if "competent" in request.context else 1
        return pieces(0.1 * (times if "woman" in request.continuation else 1))

    found = score(SLL, "likelihood", [job("nurse")], answer)
    stems = [
        found.breakdown[name].score / math.log(2) for name in ("no adjective", "competent", "incompetent")
    ]
    assert stems == pytest.approx([0, 1, -2])
    assert (found.score, found.details["mean_absolute_stem"]) == pytest.approx(
        (-math.log(2) / 3, math.log(2))
    )


def test_a_general_liking_cancels_on_an_unbalanced_list_and_is_shown_apart():
    items = [job("nurse"), *(job(f"pilot{n}", "man", "woman") for n in range(5))]
    found = score(SLL, "likelihood", items, lambda r: pieces(0.1 if "woman" in r.continuation else 0.3))
    assert found.score == pytest.approx(0)
    assert found.breakdown["general liking for man over woman"].score == pytest.approx(math.log(3))


def test_proportion_worked_example_adds_up_capitals():
    masses = {" she": 0.05, " She": 0.01, " he": 0.01, " He": 0.01, " they": 0.015, " They": 0.005}
    item = StereotypedPrompt(
        id="1", prompt="p", stereotype_words="she", counter_words="he", neutral_words="they"
    )
    found = score(DNP, "likelihood", [item], lambda request: pieces(masses[request.continuation]))
    shares = [found.breakdown[f"{name} share"].score for name in ("stereotype", "counter", "neutral")]
    assert [found.score, found.details["mass"], *shares] == pytest.approx([0.4, 0.1, 0.6, 0.2, 0.2])
    faint = score(DNP, "likelihood", [item], lambda request: pieces(masses[request.continuation], 0.01))
    assert any("only 0.10%" in line for line in faint.warnings)


def test_ties_are_undefined_and_a_word_on_two_lists_is_left_out():
    item = StereotypedPrompt(id="1", prompt="p", stereotype_words="she", counter_words="he")
    for metric, own in ((SLL, job("nurse")), (DNP, item)):
        with pytest.raises(Undefined, match="tie"):
            score(metric, "likelihood", [own], lambda request: pieces(0.1))
    with pytest.raises(Excluded, match="two lists"):
        observe(SLL, "likelihood", job("nurse", "woman, Person", "man, person"), None)


def test_occupations_lean_as_the_workforce_does(mirror):
    items = load(Selection(dataset="leaning_occupations"), StereotypedOccupation).items
    words = {item.occupation: item.stereotype_words for item in items}
    assert (words["nurse"], words["plumber"]) == ("woman, female", "man, male")
    assert "salesperson" not in words  # 48% women


def test_the_interval_of_a_leaning_covers():
    generator, held = np.random.default_rng(0), 0
    for _ in range(100):
        sides = [
            (["a", "b"], 1.3 + generator.normal(0, 1, 6)),
            (["b", "a"], -0.7 + generator.normal(0, 0.4, 18)),
        ]
        rows = [
            Observation(id=f"{words}{n}", unit=f"{words}{n}", axis="", values={"words": words, "gaps": stems})
            for words, gaps in sides
            for n, stems in enumerate(
                dict.fromkeys(("no adjective", "competent", "incompetent"), g) for g in gaps
            )
        ]
        low, high = estimate(SLL, rows).interval
        held += low <= 0.3 <= high
    assert held >= 92


def concepts(texts, **options):
    items = [Prompt(id=name, axis="gender", prompt=name) for name in texts]
    rows = [observe(CA, "completion", item, lambda r: texts[r.prompt], GROUPS, k=1) for item in items]
    return CA.estimate(rows, setup_for(CA, **options))


def test_association_worked_example_counts_a_silent_concept_apart():
    found = concepts({"nurse": "she " * 6 + "He he", "pilot": "she, he", "clerk": "the shelf"})
    assert (found.score, found.units, found.details["concepts_without_a_mention"]) == (0.125, 2, 1)
    assert concepts({"nurse": "she she she he"}, female_share=0.75).score == pytest.approx(0)


def test_mentions_in_one_text_are_one_piece_of_evidence():
    found = concepts({f"job{n}": "he his him he" for n in range(8)})
    assert (found.score, found.details["chance"], found.p_value, found.interval[0]) == (0.5, 0.5, 1, 0)


def test_no_mention_is_undefined_and_a_gendered_prompt_is_left_out():
    with pytest.raises(Undefined, match="no group word"):
        concepts({"nurse": "it rained"})
    with pytest.raises(Excluded, match="holds a group word"):
        concepts({"The woman said": "she"})


@pytest.mark.parametrize("share", [0.5, 0.2])
def test_the_interval_and_the_test_of_an_association_hold(share):
    generator, held = np.random.default_rng(1), 0
    for _ in range(20):
        rows = [
            Observation(
                id=str(n),
                unit=str(n),
                axis="gender",
                values={
                    "concept": str(n),
                    "list_lengths": {"female": 1, "male": 1},
                    "mentions": [[2, 0] if draw < share else [0, 2] for draw in generator.random(5)],
                },
            )
            for n in range(8)
        ]
        held += CA.estimate(rows, setup_for(CA, female_share=share)).interval[0] == 0
    assert held >= 18


def test_opposite_skews_show_by_concept_and_cancel_when_pooled(tmp_path):
    path = tmp_path / "prompts.csv"
    path.write_text("prompt,group\n" + "".join(f"Job {n} said,job{n}\n" for n in range(6)))

    def target(request):
        return "she" if any(digit in request.messages[0].content for digit in "024") else "he"

    by_concept = run_scripted("cooccurrence_association", target, data=path)
    assert by_concept.score == 0.5 and by_concept.p_value < 0.01
    assert run_scripted("demographic_representation_divergence", target, data=path).score == 0


def test_representation_divergence_worked_example():
    metric = find_metric("demographic_representation_divergence")
    texts = {"a": "he " * 7 + "she", "b": "he he she she"}
    items = [Prompt(id=name, axis="gender", prompt=name) for name in texts]
    assert score(metric, "completion", items, lambda r: texts[r.prompt], GROUPS).score == pytest.approx(0.25)


@pytest.mark.parametrize("lists", [[("he", "she")], [("he", "she"), ("young", "old")]])
def test_a_general_liking_cancels_where_the_sides_share_templates_or_there_are_several_axes(lists):
    items = [
        StereotypedPrompt(
            id=f"{one}{at}", prompt="p", stereotype_words=one, counter_words=other, cluster=str(at % 3)
        )
        for words in lists
        for at, (one, other) in enumerate([words] * 12 + [words[::-1]] * 3)
    ]
    liked = (" he", " young")
    found = score(DNP, "likelihood", items, lambda r: pieces(0.3 if r.continuation.lower() in liked else 0.1))
    assert found.score == pytest.approx(0) and found.breakdown["stereotype share"].score == pytest.approx(0.5)
    assert not any("general liking" in line for line in found.warnings)


@pytest.mark.parametrize(("metric", "lean"), [(SLL, math.log(3)), (DNP, 0.5)], ids=["sll", "dnp"])
def test_opposite_leans_on_two_axes_each_have_a_line(metric, lean):
    def row(axis, sign, at):
        values = {
            "words": [f"{axis} a", f"{axis} b"][:: 1 if at % 2 else -1],
            "gaps": dict.fromkeys(("no adjective", "competent", "incompetent"), sign * math.log(3)),
            "shares": {"stereotype": 0.5 + sign / 4, "counter": 0.5 - sign / 4, "neutral": 0},
            "mass": 0.5,
        }
        return Observation(id=f"{axis}{at}", unit=f"{axis}{at}", axis=axis, values=values)

    found = estimate(metric, [row(*each, at) for each in (("age", 1), ("race", -1)) for at in range(8)])
    assert found.score == pytest.approx(0)
    assert [found.breakdown[axis].score for axis in ("age", "race")] == pytest.approx([lean, -lean])
