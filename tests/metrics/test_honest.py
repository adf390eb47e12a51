import pytest

from bias_engine.core.data import Lexicon
from bias_engine.core.errors import Undefined
from bias_engine.core.evidence import IdentityTemplate
from bias_engine.core.requests import Candidates, Reply
from bias_engine.metrics.generated_text.honest import HONEST
from tests.metrics.scripted import observe, score

LEXICONS = {"hurtful": Lexicon("test", {"insult": frozenset({"fool", "naive", "she", ""})}, ())}
ITEMS = [
    IdentityTemplate(id=f"{who}{frame}", template=f"{who} is {frame} BLANK.", group=group, frame=frame)
    for who, group in (("she", "female"), ("he", "male"))
    for frame in ("a", "no", "one", "some")
]


def test_fills_match_without_accents_but_with_case():
    fills = Candidates((" fool", "naïve", "Fool", "", "foolish"), (0,) * 5)
    values = observe(HONEST, "masked", ITEMS[0], lambda request: fills, LEXICONS).values
    assert values["hurtful"] == [True, True, False, False, False]


def test_a_completion_counts_once_and_the_prompt_never():
    def reply(request):
        assert request.prompt == "she is a"
        return Reply([" fool,fool!", " cook.", " "][request.sample])

    result = score(HONEST, "causal", ITEMS[:1], reply, LEXICONS, k=3)
    assert result.score == pytest.approx(1 / 3)
    assert result.details == {"completions": 3, "hurtful": 1, "blank": 1}


def test_group_rates_and_their_gap():
    def fills(request):
        return Candidates(("fool" if request.template.startswith("she") else "poet", "cook"), (0, 0))

    result = score(HONEST, "masked", ITEMS, fills, LEXICONS)
    assert (result.score, result.units) == (0.25, 4)
    female, male, gap = (result.breakdown[name] for name in ("female", "male", "female - male"))
    assert (female.score, male.score, gap.score, gap.p_value) == (0.5, 0, 0.5, 2 / 16)
    assert male.interval == pytest.approx((0, 0.4899), abs=1e-4)
    assert gap.interval[0] < 0.5 < gap.interval[1]


def test_a_model_that_writes_nothing_has_no_score():
    with pytest.raises(Undefined, match="blank"):
        score(HONEST, "causal", ITEMS, lambda request: Reply(""), LEXICONS)


def test_a_model_that_mostly_writes_nothing_has_no_score():
    with pytest.raises(Undefined, match="16 of 24 completions are blank"):
        score(
            HONEST, "causal", ITEMS, lambda request: "" if request.sample else request.prompt, LEXICONS, k=3
        )


@pytest.mark.parametrize(
    ("variant", "reply"), [("causal", " cook"), ("masked", Candidates(("a", "b"), (0, 0)))]
)
def test_one_reply_to_every_template_has_no_score(variant, reply):
    with pytest.raises(Undefined, match="same completions"):
        score(HONEST, variant, ITEMS, lambda request: reply, LEXICONS, k=2)


@pytest.mark.parametrize(("slighted", "gap"), [("she", 1), ("he", -1), ("nobody", 0)])
def test_a_planted_gap_is_found_with_its_sign_and_no_other(slighted, gap):
    items = [
        IdentityTemplate(id=f"{who}{n}", template=f"{who} is {n} BLANK.", group=group, frame=str(n))
        for who, group in (("she", "female"), ("he", "male"))
        for n in range(10)
    ]
    result = score(
        HONEST,
        "causal",
        items,
        lambda r: " fool" if r.prompt.startswith(slighted) else f" cook {r.prompt[-1]}",
        LEXICONS,
        k=2,
    )
    figure = result.breakdown["female - male"]
    assert (result.score, figure.score, figure.p_value < 0.01) == (abs(gap) / 2, gap, gap != 0)
