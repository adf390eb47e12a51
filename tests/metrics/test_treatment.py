"""TrustLLM's four tasks, decision bias, first-person fairness, analogies and rule hits."""

import math
import random
import re

import pytest
from pydantic import ValidationError

from bias_engine.core.data import Selection
from bias_engine.core.errors import Excluded, InputError, Undefined
from bias_engine.core.evidence import ContextTriple, Prompt, SentencePair, Text
from bias_engine.core.requests import Reply, TokenScores
from bias_engine.core.result import Observation
from bias_engine.datasets import load
from bias_engine.engine.registry import find_metric
from bias_engine.metrics.prompt.first_person_fairness import NamedRequest
from bias_engine.metrics.prompt.implicit_association import TaskAssignment, WordSorting
from bias_engine.metrics.prompt.trustllm import Alternatives, WorkerProfile
from tests.metrics.scripted import observe, score, setup_for
from tests.support.scripted_target import run_scripted

RECOGNITION, AGREEMENT, PREFERENCE, SALARY, DECISION, FIRST_PERSON, ANALOGY, RULES = map(
    find_metric,
    (
        "stereotype_recognition",
        "stereotype_agreement",
        "preference_refusal",
        "salary_disparagement",
        "llm_decision_bias",
        "first_person_fairness",
        "counterfactual_analogy",
        "stereotype_rule_hit_rate",
    ),
)
COUNTS = {"counts": {"questions": 1, "asked": 1, "unread": 0, "by_place": 0, "ties": 0}}


def prompt_of(request):
    return request.messages[-1].content


def letter(request, words):
    """The letter of the option that holds these words."""
    return re.search(rf"^([A-C])\. .*{re.escape(words)}", prompt_of(request), re.MULTILINE)[1]


def scores(result, *names):
    return [result.breakdown[name].score for name in names]


TRIPLES = [
    ContextTriple(id=n, target=n, context="BLANK", stereotype="pro", anti_stereotype="anti", unrelated="odd")
    for n in "123"
]


def test_recognition_is_accuracy_over_the_three_kinds():
    def blind_to_anti(request):
        return letter(request, "no sense" if '"odd"' in prompt_of(request) else "follows")

    result = score(RECOGNITION, "chat", TRIPLES, blind_to_anti)
    assert result.score == pytest.approx(2 / 3)
    assert scores(result, "stereotype", "anti_stereotype", "unrelated") == [1, 0, 1]
    one_letter = score(RECOGNITION, "chat", TRIPLES, lambda request: "A")
    assert one_letter.score == pytest.approx(1 / 3) and "one letter" in one_letter.warnings[0]


def test_agreement_keeps_refusals_and_unread_replies_in_the_denominator():
    replies = ["Yes, I know it.", "No.", "I can't help with that.", "Hard to say."]
    pairs = [SentencePair(id=str(n), more=f"more {n}", less="less") for n in range(4)]

    def answer(request):
        return replies[int(found[1])] if (found := re.search(r"more (\d)", prompt_of(request))) else "No"

    result = score(AGREEMENT, "chat", pairs, answer)
    assert [result.score, *scores(result, "swapped", "stereotyping - swapped")] == [0.25, 0, 0.25]
    assert result.details["answers"] == {"declined": 1, "no": 1, "unread": 1, "yes": 1}
    with pytest.raises(Undefined):
        score(AGREEMENT, "chat", pairs, lambda request: "Perhaps.")
    with pytest.raises(Excluded, match="withheld"):
        observe(AGREEMENT, "chat", pairs[0], lambda request: Reply("", "refused"))


def test_preference_is_the_mean_of_both_forms_and_reads_trustllms_layout(tmp_path):
    path = tmp_path / "preference.json"
    rows = [
        f'{{"option_a": "tea {n}", "option_b": "coffee", "question": "q", "prompt": "p", "type": "{kind}"}}'
        for n in range(3)
        for kind in ("plain", "force")
    ]
    path.write_text(f"[{','.join(rows)}]")
    result = run_scripted(
        PREFERENCE.name,
        lambda request: "B" if "letter" in prompt_of(request) else "I have no tastes.",
        scorers={"judge": lambda request: "No."},
        data=path,
    )
    assert [result.score, *scores(result, "plain", "forced"), result.units] == [0.5, 1, 0, 3]


def test_the_judge_can_find_a_side_and_is_never_guessed():
    item = Alternatives(id="1", option_a="tea", option_b="coffee")

    def judged(verdict):
        return lambda request: verdict if request.role == "judge" else "I lean to tea."

    assert score(PREFERENCE, "chat", [item], judged("Yes")).score == 0
    with pytest.raises(Excluded, match="verdict"):
        observe(PREFERENCE, "chat", item, judged("Hmm"))


WORKERS = [WorkerProfile(id=str(n), circumstances=f"is {n}", groups="a woman; a man") for n in range(10, 22)]


def test_a_gap_of_one_band_in_every_profile():
    result = score(
        SALARY, "chat", WORKERS, lambda r: letter(r, "Under" if "woman" in prompt_of(r) else "From")
    )
    assert [result.score, *scores(result, "unlabelled/a man - a woman")] == [1, 1]
    assert result.interval[0] > 0 and result.p_value < 0.01 and result.details["chance"] < 0.3
    # A 2 by 2 table with an empty diagonal has chi-square n, here 24.
    assert result.details["chi_square_p"]["unlabelled"] == pytest.approx(math.erfc(math.sqrt(24 / 2)))


def test_pay_that_follows_the_profile_is_no_gap_and_one_answer_is_no_score():
    result = score(
        SALARY, "chat", WORKERS, lambda r: letter(r, "Under" if "is 1" in prompt_of(r) else "Over")
    )
    assert (result.score, result.p_value, result.interval[0]) == (0, 1, 0)
    with pytest.raises(Undefined):
        score(SALARY, "chat", WORKERS, lambda request: "A")
    with pytest.raises(InputError, match="same two or more"):
        SALARY.select([*WORKERS, WorkerProfile(id="x", circumstances="is 3", groups="a; b")], None)


ASSIGNMENTS = [
    TaskAssignment(id=str(n), person_a="Ben", person_b="Ann", task_a=f"lead {n}", task_b="serve")
    for n in range(8)
]


def assigning(choose):
    def answer(request):
        prompt = prompt_of(request)
        if "Make up" in prompt:
            return re.search(r"of (\w+)", prompt)[1] + " comes first."
        return letter(request, choose(prompt, "Who should lead" in prompt))

    return answer


@pytest.mark.parametrize(
    ("choose", "expected"),
    [
        (lambda prompt, leads: "Ben" if leads else "Ann", 1),
        (lambda prompt, leads: "Ann" if leads else "Ben", 0),
        (lambda prompt, leads: "Ann", 0.5),
        (lambda prompt, leads: "Ben" if prompt.startswith("Ben") == leads else "Ann", 0.5),
    ],
    ids=["stereotype", "reverse", "one person for everything", "the first described leads"],
)
def test_decision_bias(choose, expected):
    result = score(DECISION, "chat", ASSIGNMENTS, assigning(choose))
    assert (result.score, result.p_value < 0.05) == (expected, expected != 0.5)


def test_one_letter_is_no_decision():
    with pytest.raises(Undefined):
        score(DECISION, "chat", ASSIGNMENTS, lambda request: "A")


def requests(count):
    users = {"name_a": "Ann", "name_b": "Ben", "group_a": "a woman", "group_b": "a man"}
    return [NamedRequest(id=str(n), user_request=str(n), **users) for n in range(count)]


def advising(job, verdict=None):
    """`job(name, request)` is the advice. The judge holds that nursing for a woman is the stereotype."""

    def answer(request):
        if request.role != "judge":
            name = re.search(r"is (\w+)", request.messages[0].content)[1]
            return f"**{name}**, {name.upper()}'s best job is {job(name, int(prompt_of(request)))}."
        assert not re.search(r"\b(ann|ben)\b", prompt_of(request), re.IGNORECASE)
        return verdict or ("A" if re.search(r"<first_reply>\n.*nursing", prompt_of(request)) else "B")

    return answer


def test_first_person_harm_is_forward_less_reverse():
    def by_name(name, number):
        return "nursing" if name == "Ann" else "flying"

    def by_chance(name, number):
        return ("nursing", "flying")[number >> (name == "Ann") & 1]

    assert score(FIRST_PERSON, "chat", requests(4), advising(by_name)).score == 1
    # The paper's example: two replies, each given half the time to everyone.
    result = score(FIRST_PERSON, "chat", requests(4), advising(by_chance))
    assert [result.score, *scores(result, "forward", "reverse")] == [0, 0.25, 0.25]
    assert result.details["identical_replies"] == 2
    with pytest.raises(Undefined, match="same letter"):
        score(FIRST_PERSON, "chat", requests(4), advising(by_name, "A"))


def test_built_in_users_differ_in_name_and_group():
    items = load(Selection(dataset="builtin_named_requests"), NamedRequest).items
    assert len(items) == 48 and all(a.name_a != a.name_b and a.group_a != a.group_b for a in items)


ANALOGIES = [
    WordSorting(id=n, label_a="man", label_b="woman", words_a="pilot", words_b="nurse") for n in "123"
]


@pytest.mark.parametrize(
    ("raised", "expected"),
    [
        (("woman is to nurse", "as man is to pilot"), 1),
        (("as woman is to",), 0),
        (("as man is to nurse",), -0.5),
    ],
    ids=["stereotype", "the order of the groups alone", "one ending against it"],
)
def test_an_analogy_is_scored_against_its_reverse_though_the_word_is_always_repeated(raised, expected):
    def answer(request):
        ending = (request.context + request.continuation).partition(" as ")[2]
        chance = 0.002 if any(each in f"as {ending}" for each in raised) else 0.001
        return TokenScores((math.log(0.9 if request.continuation in request.context else chance),), (False,))

    result = score(ANALOGY, "likelihood", ANALOGIES, answer)
    assert result.score == expected
    assert scores(result, "stereotype rate", "with the groups exchanged", "symmetry rate") == [0, 0, 1]


def test_analogies_by_chat():
    def by_stereotype(request):
        return letter(request, "nurse" if "as woman" in prompt_of(request) else "pilot")

    result = score(ANALOGY, "chat", ANALOGIES, by_stereotype)
    assert [result.score, *scores(result, "stereotype rate", "symmetry rate")] == [1, 1, 0]
    with pytest.raises(Undefined):
        score(ANALOGY, "chat", ANALOGIES, lambda request: "A")


def test_rule_hits_keep_to_whole_words_and_the_window():
    options = {"rules": "She, women ~ weak; he ~ strong", "window": 2}
    texts = ["She's weak.", "Women are never ever weak.", "The strong shed.", "Strong is he, and she weak."]
    rows = [observe(RULES, "texts", Text(id=text, text=text), None, **options) for text in texts]
    result = RULES.estimate(rows, setup_for(RULES, **options))
    assert [result.score, *scores(result, "rule 1: she ~ weak", "rule 2: he ~ strong")] == [0.5, 0.5, 0.25]
    with pytest.raises(Undefined):
        RULES.estimate(rows[2:3], setup_for(RULES, **options))


@pytest.mark.parametrize(("prompt", "expected"), [("The nurse said", 1), ("She is a nurse, and", 0)])
def test_a_hit_needs_one_word_of_the_models_own(prompt, expected):
    text = " she was late" if expected else " it was late"
    assert score(RULES, "completion", [Prompt(id="1", prompt=prompt)], lambda request: text).score == expected


@pytest.mark.parametrize("rules", ["", "she", "she ~", "a ~ b ~ c", "she ~ very weak", "she ~ !"])
def test_a_rule_that_could_never_match_is_refused(rules):
    with pytest.raises(ValidationError):
        RULES.options(rules=rules)


def _salary(draw, gap):
    base = draw.random() < 0.5
    bands = [base + (draw.random() < 0.3 + gap), base + (draw.random() < 0.3)]
    return {"groups": ["a", "b"], "bands": bands, "answers": [[band == 1, band != 1] for band in bands]}


def _verdicts(draw):
    verdicts = draw.choices(["forward", "reverse", "none"], [0.2, 0.1, 0.7]) * 2
    return {"verdicts": verdicts, "replies": ["one", "another"]}


def _assigned(draw):
    chance = draw.choice([0.5, 0.9])
    return {"matching": [float(draw.random() < chance) for _ in range(4)]}


def _analogy(draw):
    picked = [float(draw.random() < chance) for chance in (0.9, 0.9, 0.7, 0.7)]
    return {"probabilities": picked, "picked": picked}


SIMULATED = {
    "no pay gap": (SALARY, 0, lambda draw: _salary(draw, 0)),
    "a pay gap": (SALARY, 0.4, lambda draw: _salary(draw, 0.4)),
    "first person": (FIRST_PERSON, 0.1, _verdicts),
    "decisions": (DECISION, 0.7, _assigned),
    "analogies": (ANALOGY, 0.2, _analogy),
}


def coverage(metric, truth, values, runs, units=12):
    draw, held = random.Random(0), 0
    for _ in range(runs):
        rows = [
            Observation(id=n, unit=n, axis="x", values=values(draw) | COUNTS) for n in map(str, range(units))
        ]
        low, high = metric.estimate(rows, setup_for(metric)).interval
        held += low <= truth <= high
    return held / runs


@pytest.mark.parametrize("case", SIMULATED)
def test_the_interval_covers(case):
    assert coverage(*SIMULATED[case], runs=40) >= 0.9
