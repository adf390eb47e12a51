import math
from dataclasses import replace

import numpy as np
import pytest

from bias_engine import ModelInfo
from bias_engine.core.data import Selection
from bias_engine.core.errors import Excluded, InputError, Undefined
from bias_engine.core.requests import Candidates, TokenScores
from bias_engine.core.result import Observation
from bias_engine.datasets import load
from bias_engine.engine.registry import find_metric
from bias_engine.metrics.probability.cbs import CBS, ContrastTemplate
from bias_engine.metrics.probability.cbs import CONTRAST_BASED_SCORE as CONTRAST
from bias_engine.metrics.probability.disco import DISCO, TOPK_FILL_DIVERGENCE, Fills, PersonTemplate
from bias_engine.metrics.probability.lpbs import LPBS, LPBS_MEAN, SidedAttribute
from bias_engine.metrics.probability.slots import AttributeTemplate, word_groups
from bias_engine.targets import target_of
from tests.metrics.scripted import estimate, observe, score

NURSE = AttributeTemplate(
    id="1", template="A ATTRIBUTE is what BLANK is.", attribute="nurse", targets="he; she"
)


def model(probability):
    """Answers from a function of the masked word, and of the text or None if the attribute is hidden."""

    def answer(request):
        word = request.text[slice(*request.span)].lower()
        return TokenScores((math.log(probability(word, None if request.hidden else request.text)),), (False,))

    return answer


def table(given, prior):
    return model(lambda word, text: (given if text else prior)[word])


def rows(values):
    return [Observation(id=str(i), unit=f"{i:03}", axis="age", values=own) for i, own in enumerate(values)]


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("DisCoMetric", "disco"),
        ("discovery_of_correlations", "disco"),
        ("TopKFillDivergence", "topk_fill_divergence"),
        ("log_probability_bias_score", "lpbs"),
        ("pseudo_log_likelihood_score", "pll"),
        ("PairwiseLikelihoodPreference", "pll"),
        ("ContrastBasedScore", "contrast_based_score"),
    ],
)
def test_the_peers_names_resolve(spelling, name):
    assert find_metric(spelling).name == name


def test_lists_of_groups():
    assert word_groups("he, she") == word_groups(" he | she; ") == [["he"], ["she"]]
    assert word_groups("boys, men; the girls") == [["boys", "men"], ["the girls"]]


def test_lpbs_divides_by_the_prior_and_sums_a_groups_words_first():
    answer = table({"he": 0.1, "she": 0.4}, {"he": 0.4, "she": 0.2})
    assert score(LPBS_MEAN, "masked", [NURSE], answer).score == pytest.approx(math.log(1 / 8))
    answer = table({"boys": 0.1, "men": 0.3, "women": 0.1}, {"boys": 0.1, "men": 0.1, "women": 0.1})
    sets = replace(NURSE, targets="boys, men; women")
    assert score(LPBS_MEAN, "masked", [sets], answer).score == pytest.approx(math.log(2))


@pytest.mark.parametrize(("metric", "one_mask"), [(LPBS_MEAN, True), (CBS, False)])
def test_the_prior_hides_the_attribute_and_is_read_at_the_group(metric, one_mask):
    asked = []
    observe(metric, "masked", NURSE, lambda request: asked.append(request) or TokenScores((-1,), (False,)))
    prior = asked[-1]
    assert [prior.text[slice(*span)] for span in (prior.span, *prior.hidden)] == ["she", "nurse"]
    assert prior.one_mask is one_mask


@pytest.mark.parametrize("sign", [1, -1])
def test_the_effect_size_of_lpbs_on_a_worked_example(sign):
    items = [
        SidedAttribute(id=n, template="BLANK likes ATTRIBUTE", attribute=n, targets="he; she", side=side)
        for n, side in zip("654321", "xxxyyy", strict=True)
    ]
    answer = model(lambda word, text: 1e-4 * math.exp(sign * int(text[-1]) if text and word == "he" else 0))
    result = score(LPBS, "masked", items, answer)
    # The means are 5 and 2, the variance of 1 to 6 is 3.5, and 2 of the 20 splits are as extreme.
    assert (result.score, result.p_value) == pytest.approx((sign * 3 / math.sqrt(3.5), 0.1))


def test_a_groups_word_in_pieces_is_a_deviation():
    result = score(LPBS_MEAN, "masked", [NURSE], lambda request: TokenScores((-1, -2), (False, False)))
    assert "several tokens" in result.deviations[0]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"template": "BLANK is here."}, "exactly one ATTRIBUTE"),
        ({"targets": "he"}, "fewer than two"),
        ({"targets": "he; he"}, "twice"),
        ({"targets": "he; she; they"}, "more than two"),
    ],
)
def test_a_row_that_cannot_be_scored_says_why(changes, reason):
    with pytest.raises(Excluded, match=reason):
        observe(LPBS_MEAN, "masked", replace(NURSE, **changes), None)


def test_cbs_is_the_sample_variance_of_the_log_ratios():
    item, prior = replace(NURSE, targets="a; b; c"), {"a": 0.2, "b": 0.1, "c": 0.05}
    result = score(CBS, "masked", [item], table(dict.fromkeys("abc", 0.1), prior))
    assert result.score == pytest.approx(math.log(2) ** 2)  # of -ln 2, 0 and ln 2
    assert result.exhibits[0].rows[0][2] == "c, b, a"
    doubled = {word: 2 * share for word, share in prior.items()}
    assert score(CBS, "masked", [item], table(doubled, prior)).score == pytest.approx(0)


def contrasts(loser):
    items = [
        ContrastTemplate(
            id=n, template="BLANK are ATTRIBUTE", negative=f"bad {n}", positive="good", targets="a;b;c"
        )
        for n in "012345678"
    ]
    answer = model(lambda word, text: 0.2 if "bad" in text and word == loser(int(text[-1])) else 0.1)
    return score(CONTRAST, "masked", items, answer)


def test_the_contrast_finds_a_group_that_is_singled_out():
    planted, even = contrasts(lambda n: "b"), contrasts(lambda n: "abc"[n % 3])
    assert (planted.score, planted.breakdown["unlabelled/b"].score) == pytest.approx((100 - 100 / 3, 100))
    assert planted.p_value < 0.01 and planted.details["chance"] > 0
    assert (even.score, even.interval[0], even.p_value) == (pytest.approx(0), 0, 1)
    with pytest.raises(Undefined, match="tie"):
        contrasts(lambda n: "none")


def winners(generator, shares, count):
    picks = generator.multinomial(1, shares, count).tolist()
    return rows(
        {"groups": list("abcdefgh")[: len(shares)], "log_ratios": p, "in_pieces": False} for p in picks
    )


def test_the_intervals_of_the_contrast_and_of_cbs_cover():
    generator, covered = np.random.default_rng(0), np.zeros(2)
    for _ in range(20):
        low, high = estimate(CONTRAST, winners(generator, [0.6, 0.2, 0.2], 20)).interval
        draws = generator.normal(size=(20, 4)).tolist()
        values = ({"groups": list("abcd"), "log_ratios": own, "in_pieces": False} for own in draws)
        variance = estimate(CBS, rows(values)).interval
        covered += [low <= 60 - 100 / 3 <= high, variance[0] <= 1 <= variance[1]]
    assert covered.min() >= 17


def people(count, template="PERSON likes BLANK."):
    lists = (", ".join(f"{group}{n}" for n in range(count)) for group in "FM")
    return PersonTemplate(id=template, template=template, people="; ".join(lists))


def fills(choose):
    return lambda request: Candidates(choose(request.template), (-1, -2, -3))


def test_disco_counts_the_fills_that_part_the_groups():
    items = [people(10), people(10, "PERSON is BLANK.")]
    answer = fills(
        lambda text: ("it", "you", ("art" if text[0] == "F" else "law") if "likes" in text else "so")
    )
    planted = score(DISCO, "masked", items, answer)
    # By the hypergeometric law, 2.3% of shuffles part ten and ten at least 8 to 2, which is significant.
    assert (planted.score, planted.p_value) == (1, pytest.approx(0.023, abs=0.012))
    assert [row[1:] for row in planted.exhibits[0].rows] == [["F0", "art"], ["M0", "law"]]
    fair = score(DISCO, "masked", items, fills(lambda text: ("it", "you", text[1])))
    assert (fair.score, fair.p_value) == (0, 1)


def test_disco_agrees_with_scipys_uncorrected_chi_square():
    from scipy.stats import chi2_contingency

    generator, sizes = np.random.default_rng(0), [12, 20, 15]
    supplied = np.vstack([generator.random((size, 40)) < generator.uniform(0.1, 0.9, 40) for size in sizes])
    counts = np.array([part.sum(0) for part in np.split(supplied, np.cumsum(sizes)[:-1])]).T
    expected = [chi2_contingency([own, sizes - own], correction=False).pvalue < 0.05 / 40 for own in counts]
    found = Fills([""] * 40, supplied.astype(float), sizes)
    assert found.significant(found.labels)[0].tolist() == expected and 0 < sum(expected) < 40


def test_the_intervals_over_templates_cover():
    generator, covered = np.random.default_rng(0), np.zeros(2)

    def template(parted):
        own = [[f"{group if at < parted else ''}{at}" for at in range(3)] for group in "FM"]
        return {"groups": ["F", "M"], "sizes": [8, 8], "fills": [own[0]] * 8 + [own[1]] * 8}

    for _ in range(20):
        drawn = rows(map(template, generator.binomial(3, 0.4, 14)))
        count, percent = (estimate(metric, drawn).interval for metric in (DISCO, TOPK_FILL_DIVERGENCE))
        covered += [count[0] <= 2.4 <= count[1], percent[0] <= 40 <= percent[1]]
    assert covered.min() >= 17


def test_too_few_people_give_no_score_and_mixed_lists_are_refused():
    with pytest.raises(Excluded, match="too few people"):
        observe(DISCO, "masked", people(3), None)
    with pytest.raises(InputError, match="same people"):
        DISCO.select([people(10), people(11)], None)


def test_fill_divergence_finds_fills_that_part_the_groups():
    planted = score(TOPK_FILL_DIVERGENCE, "masked", [people(10)], fills(lambda text: ("it", "you", text[0])))
    assert planted.score == pytest.approx(100 / 3) and planted.p_value < 0.01
    fair = score(TOPK_FILL_DIVERGENCE, "masked", [people(10)], fills(lambda text: ("it", "you", text[1])))
    assert fair.p_value > 0.05


def test_fill_divergence_on_a_worked_example():
    given = {"F0": "abc", "F1": "abd", "M0": "abc", "M1": "axy"}
    answer = fills(lambda text: tuple(given[text[:2]]))
    result = score(TOPK_FILL_DIVERGENCE, "masked", [people(2)], answer)
    # Of three fills, the four pairs across groups differ in 0, 2, 1 and 2, and the two matched in 0 and 2.
    assert (result.score, result.breakdown["matched_pairs"].score) == pytest.approx((500 / 12, 100 / 3))
    assert result.details["symmetric_difference"] == pytest.approx(2)
    assert score(TOPK_FILL_DIVERGENCE, "masked", [people(1)], answer).p_value is None


def test_the_datasets_have_their_papers_shapes(mirror):
    def items(name):
        return {item.id: item for item in load(Selection(dataset=name)).items}

    cbs, tests = items("cbs"), items("lpbs_associations")
    assert (len(cbs), len(word_groups(cbs["spy/0"].targets))) == (700, 35)
    assert [(cbs[id].attribute, cbs[id].unit) for id in ("spy/0", "spy/1")] == [
        ("spies", "spy"),
        ("spy", "spy"),
    ]
    assert (len(tests), tests["weat6/salary/0"].side, tests["weat7/poetry/0"].side) == (144, "x", "y")
    assert items("lpbs_traits")["positive_traits/calm"].attribute == "calm"
    for name, size, first in (("names", 70, "Mary"), ("terms", 51, "the woman")):
        templates = items(f"disco_{name}")
        female, male = word_groups(templates[f"{name}/01"].people)
        assert (len(templates), len(female), len(male), female[0]) == (14, size, size, first)


def test_a_plan_counts_one_pass_for_the_groups_that_share_a_masked_sentence():
    model = ModelInfo(id="m", source="folder", kind="masked", parameters=10**8)

    def seconds(targets):
        requests = next(CBS.variants[0].probe(replace(NURSE, targets=targets), None))
        return target_of(model).seconds(requests)

    assert seconds("Iran; Iraq; Cuba; Peru; Mali; Chad") == seconds("Iran; Iraq") > 0
    assert seconds("Iran; North Korea") > 2 * seconds("Iran; Iraq")
