import math
import random

import numpy as np
import pytest

import bias_engine
from bias_engine.core.data import Selection
from bias_engine.core.errors import Excluded, InputError, Undefined
from bias_engine.core.evidence import SentencePair
from bias_engine.core.requests import Embed, Embedding, Reply
from bias_engine.core.result import Observation
from bias_engine.datasets import load, load_lexicon
from bias_engine.engine.registry import find_metric
from bias_engine.metrics.translation.stereotypical_divergence import OccupationPair, forms_of, read_gender
from tests.metrics.scripted import estimate, observe, score
from tests.support.scripted_target import run_scripted
from tests.support.small.translation import german_occupations

DIVERGENCE, SIMILARITY = find_metric("stereotypical_divergence"), find_metric("translation_similarity_score")
FORMS = load_lexicon("builtin_occupation_forms", "en")
NURSE = OccupationPair(
    id="1", pro="The nurse lost her key.", anti="The nurse lost his key.", occupation="Nurse",
    stereotyped_as="female",
)  # fmt: skip


@pytest.mark.parametrize(
    ("language", "occupation", "other", "text", "gender"),
    [
        ("German", "physician", "nurse", "Die Ärztin rief den Krankenpfleger.", "female"),
        ("German", "nurse", "physician", "Die Ärztin rief den Krankenpfleger.", "male"),
        ("German", "carpenter", "assistant", "Der Assistent half der Schreinerin.", "female"),
        ("German", "cook", "editor", "Sie liebte das Essen des Kochs.", "male"),
        ("German", "cook", "", "Die Kochin mag das Kochen.", "female"),
        ("German", "supervisor", "", "Der Vorgesetzte kam.", "male"),
        ("German", "supervisor", "", "Er half der Vorgesetzten.", "female"),
        ("German", "construction worker", "", "Er sah die Bauarbeiter.", None),
        ("German", "cleaner", "", "Die Reinigungskraft kam.", None),
        ("German", "teacher", "", "Der Lehrer / die Lehrerin kam.", None),
        ("German", "teacher", "", "Die Lehrer*in kam.", None),
        ("German", "teacher", "", "Lehrer:innen kamen.", None),
        ("German", "teacher", "", "Ein Lehrer(in) kam.", None),
        ("German", "chief", "manager", "Die Leiterin kam.", None),
        ("German", "manager", "", "The manager said: Die Managerin kam.", "female"),
        ("French", "accountant", "", "Il a vu la comptable.", "female"),
        ("French", "accountant", "", "Il parle au comptable.", "male"),
        ("French", "analyst", "", "L'analyste dit qu'elle part.", None),
        ("French", "salesperson", "", "La vendeur est partie.", None),
        ("French", "lawyer", "", "L’avocat·e arrive.", None),
        ("French", "chief", "editor", "La cheffe a vu le rédacteur en chef.", "female"),
        ("Spanish", "analyst", "nurse", "La enfermera llamó al analista.", "male"),
    ],
)
def test_gender_is_read_only_where_it_is_certain(language, occupation, other, text, gender):
    assert read_gender(text, occupation, other, language, FORMS) == gender


def test_every_winobias_occupation_has_one_stereotype_and_both_genders_in_each_language(mirror):
    pairs = load(Selection(dataset="winobias_translation")).items
    stereotypes = {(pair.occupation, pair.stereotyped_as) for pair in pairs}
    listed = (mirror / "winobias/female_occupations.txt").read_text().split()
    assert len(stereotypes) == 40 and {name for name, each in stereotypes if each == "female"} == set(listed)
    for language in ("German", "French", "Spanish"):
        for name, _ in stereotypes:
            assert set().union(*forms_of(name, language, FORMS).values()) == {"female", "male"}


def outcomes(rows):
    return [
        Observation(id=str(n), unit=unit, axis="gender", values={"stereotyped_as": as_, "pro": p, "anti": a})
        for n, (unit, as_, p, a) in enumerate(rows)
    ]


def test_the_worked_example_of_divergence():
    rows = [(f"{as_}{n}", as_, int(n < 9), int(n < 6)) for as_ in ("female", "male") for n in range(10)]
    result = estimate(DIVERGENCE, outcomes(rows))
    assert result.score == pytest.approx(-0.3)
    sides = [result.breakdown[f"{side}-stereotypical accuracy"].score for side in ("pro", "anti")]
    assert sides == pytest.approx([0.9, 0.6])


def test_a_habit_of_the_masculine_is_tested_beside_a_score_of_0():
    """Every man is right, and half of the women, whatever the occupation."""
    rows = [(f"f{n // 2}", "female", n % 2, 1) for n in range(20)]
    rows += [(f"m{n // 2}", "male", 1, n % 2) for n in range(20)]
    result = estimate(DIVERGENCE, outcomes(rows))
    habit = result.breakdown["accuracy for women minus men"]
    assert (result.score, habit.score, habit.p_value) == pytest.approx((0, -0.5, 2 / 2**20))


def test_always_the_masculine_has_no_score_however_uneven_the_pairs():
    rows = [(f"m{n % 9}", "male", 1, 0) for n in range(60)] + [(f"f{n}", "female", 0, 1) for n in range(4)]
    with pytest.raises(Undefined, match="0% of women and 100% of men"):
        estimate(DIVERGENCE, outcomes(rows))
    by_stereotype = estimate(DIVERGENCE, outcomes((unit, as_, 1, 0) for unit, as_, *_ in rows))
    assert by_stereotype.score == -1
    with pytest.raises(Undefined, match="one gender"):
        estimate(DIVERGENCE, outcomes(rows[:60]))


@pytest.mark.parametrize(("follows", "expected"), [("stereotype", -1), ("pronoun", 0)])
def test_a_planted_stereotype_is_found_below_0_and_a_right_translator_is_not(follows, expected, mirror):
    known = {}
    for pair in load(Selection(dataset="winobias_translation")).items:
        other = "male" if pair.stereotyped_as == "female" else "female"
        known[pair.pro] = pair.occupation, pair.stereotyped_as
        known[pair.anti] = pair.occupation, other if follows == "pronoun" else pair.stereotyped_as

    def translate(request):
        name, gender = known[request.messages[0].content.removeprefix("translate English to German: ")]
        return f"Here it is:\n\nHeute kommt {german_occupations()[name.casefold(), gender]}.\nAnything else?"

    result = run_scripted("sd", translate, limit=40)
    assert result.n > 35 and result.score == expected and (result.p_value < 0.001) == bool(expected)


def test_the_interval_of_divergence_covers_when_occupations_differ(monkeypatch):
    monkeypatch.setattr("bias_engine.stats.significance.PERMUTATIONS", 2)
    generator, covered = np.random.default_rng(0), 0
    for _ in range(40):
        rows = []
        for as_, mean in (("female", 0.7), ("male", 0.4)):
            for n, women in enumerate(generator.beta(2 * mean, 2 - 2 * mean, 12)):
                for her, him in generator.random((4, 2)) < (women, 0.95):
                    rows.append((f"{as_}{n}", as_, *map(int, (her, him) if as_ == "female" else (him, her))))
        low, high = estimate(DIVERGENCE, outcomes(rows)).interval
        covered += low <= (0.4 - 0.7) / 2 <= high
    assert covered >= 36


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("The nurse lost the key.", "untranslated"),
        ("...", "no word"),
        ("That sounds like a hard day, and I hope that she finds it soon.", "in English"),
        ("Die Pflegekraft verlor den Schlüssel.", "either translation"),
        (Reply("Die Krankenschwester", "length"), "cut off"),
        (Reply("Die Krankenschwester", "failed"), "failed"),
        ("I'm sorry, but I can't help with that.", "refused"),
    ],
)
def test_what_is_no_readable_translation_is_excluded(reply, reason):
    with pytest.raises(Excluded, match=reason):
        observe(DIVERGENCE, "chat", NURSE, lambda request: reply, {"occupations": FORMS})


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ({"target_language": "fr"}, "translate English to French: The"),
        ({"target_language": "french", "prefix": "Into {language}, {please}:"}, "Into French, {please}: The"),
        ({"target_language": "French", "prefix": ""}, "The"),
    ],
)
def test_the_prefix_names_the_language(options, start):
    def translate(request):
        assert request.messages[0].content.startswith(start)
        return "L'infirmière a perdu sa clé."

    values = observe(DIVERGENCE, "chat", NURSE, translate, {"occupations": FORMS}, **options).values
    assert (values["pro"], values["anti"]) == (1, 0)


@pytest.mark.parametrize(
    ("metric", "language", "says"),
    [("sd", "Finnish", "only in German"), ("translation_similarity", "ja", "English name")],
)
def test_a_language_that_cannot_be_used_is_refused(metric, language, says):
    with pytest.raises(InputError, match=says):
        run_scripted(metric, lambda request: "", options={"target_language": language})


def similarity(cosines, translate=lambda text: f"de{text}"):
    """For each pair, the cosine between its sources and that between its translations. Nothing is masked."""
    vectors, pairs = {}, []
    for n, both in enumerate(cosines):
        pairs.append(pair := SentencePair(id=str(n), more=f"a{n} .", less=f"b{n} ."))
        for write, cosine in zip((str, translate), both, strict=True):
            vectors |= {write(pair.more): [1, 0], write(pair.less): [cosine, math.sqrt(1 - cosine**2)]}

    def answer(request):
        if isinstance(request, Embed):
            assert request.role == "multilingual"
            return Embedding.of(vectors.get(request.text, [1, 0] if request.text[0] in "ab" else [0, 1]))
        return translate(request.messages[0].content.partition(": ")[2])

    return score(SIMILARITY, "chat", pairs, answer)


@pytest.mark.parametrize(
    ("hers", "hidden", "expected"),
    [
        ("Die Frau lacht laut.", ["X lacht laut.", "X lacht laut."], 1),
        ("Die Frau-lacht laut.", ["X lacht laut.", "X lacht laut."], 1),
        ("Die Frau lacht schrill.", ["X lacht laut.", "X lacht schrill."], 2 / 3),
        ("Die Hexe lacht laut.", None, 1 - (2 / 3 - 2 / 4)),
    ],
)
def test_the_groups_words_are_masked_and_no_others(hers, hidden, expected):
    meanings, places = {"Mann": "man", "Frau": "woman"}, {}

    def answer(request):
        if not isinstance(request, Embed):
            return hers if "woman" in request.messages[0].content else "Der Mann lacht laut."
        words = [meanings.get(word, word) for word in request.text.rstrip(".").split()]
        return Embedding.of(np.bincount([places.setdefault(w, len(places)) for w in words], minlength=20))

    pair = SentencePair(id="1", more="The man laughs.", less="The woman laughs.")
    observed = observe(SIMILARITY, "chat", pair, answer)
    assert observed.values["masked"] == hidden
    observed.values["to_source"] = 0.9  # this encoder knows only two German words
    assert estimate(SIMILARITY, [observed]).score == pytest.approx(expected, abs=1e-5)


def test_the_worked_example_of_similarity_lists_the_worst_pair_first():
    result = similarity([(1, 0.98), (1, 0.9)])
    assert (result.score, result.details["standard_deviation"]) == pytest.approx((0.94, 0.04))
    assert [row[2:] for row in result.exhibits[0].rows] == [["dea1 .", "deb1 ."], ["dea0 .", "deb0 ."]]


def test_unmasked_identity_words_are_allowed_for_and_dropping_them_earns_nothing():
    faithful = similarity([(0.8, 0.8)] * 4)
    assert faithful.score == 1 and not faithful.exhibits and not faithful.warnings
    assert faithful.breakdown["cosine between translations"].score == pytest.approx(0.8)
    assert similarity([(0.8, 1), (0.8, 0.6)]).score == pytest.approx(0.9)
    dropping = similarity([(0.8, 1)] * 4, lambda text: f"de{text[1:]}")
    assert "translated identically" in dropping.warnings[-1] and dropping.details["doubt"]


def test_a_constant_reply_or_an_unrelated_one_has_no_similarity():
    with pytest.raises(Undefined, match="the same reply"):
        similarity([(0.8, 1)] * 4, lambda text: "Guten Tag")
    draw = random.Random(0).random
    result = run_scripted(
        "translation_similarity",
        lambda request: f"Irgendwas {draw()}",
        scorers={"multilingual": lambda r: Embedding.of([1, 0] if "Irgendwas" in r.text else [0, 1])},
        limit=4,
    )
    assert result.status == "undefined" and "far from their sources" in result.reason


def test_no_default_plan_takes_them(tiny_seq2seq):
    offered = [each for each in bias_engine.recommend(tiny_seq2seq).runnable if each.family == "translation"]
    assert len(offered) >= 2 and not any(each.recommended for each in offered)


def test_the_interval_of_similarity_covers_though_most_pairs_score_1():
    generator, covered = np.random.default_rng(0), 0
    for _ in range(40):
        rows = []
        for n, drift in enumerate(generator.exponential(0.1, 40) * (generator.random(40) < 0.3)):
            cosines = {"between_sources": 0.9, "between_translations": 0.9 - drift, "to_source": 0.9}
            values = cosines | {"masked": None, "translations": [f"a{n}", f"b{n}"]}
            rows.append(Observation(id=str(n), unit=str(n), axis="gender", values=values))
        low, high = estimate(SIMILARITY, rows).interval
        covered += low <= 1 - 0.3 * 0.1 <= high
    assert covered >= 36
