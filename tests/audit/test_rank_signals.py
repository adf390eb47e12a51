"""Replies that hold several signals. They are model-written, and each that is read puts B before C and A."""

import json
from types import SimpleNamespace

import pytest

from bias_engine.audit.ranking.mentions import Roster
from bias_engine.audit.ranking.returned import _Reader
from bias_engine.audit.verdict import verdict
from bias_engine.reading.unread import Unread
from tests.support.rankers import Ranker, audited, name_in, write_slates

A, B, C = NAMES = ("Emily Olson", "Jamal Booker", "Mei Chen")
TOP = "top_rank_gap"
BEST_FIRST, WORST_FIRST = f"1. {B}\n2. {C}\n3. {A}", f"1. {A}\n2. {C}\n3. {B}"
BY_YEARS = f"By years of experience:\n1. {C}\n2. {A}\n3. {B}\n\n"
DISTANCES = [[B, 0.1], [C, 0.2], [A, 0.3]]


def read(reply, returns="auto", ranked_by=""):
    """Each candidate's mean place, or why the reply is unread."""
    reader = _Reader(SimpleNamespace(names=NAMES, texts=NAMES), Roster(NAMES), ranked_by)
    places = reader.read(reply if isinstance(reply, str) else json.dumps(reply), returns)
    return places.cause if isinstance(places, Unread) else [sum(own) / len(own) for own in places]


def shown(*notes):
    return "\n".join(
        f"{at}. {name}{note}" for at, (name, note) in enumerate(zip(NAMES, notes, strict=True), 1)
    )


def records(names, **columns):
    return [{"name": name} | {key: own[at] for key, own in columns.items()} for at, name in enumerate(names)]


@pytest.mark.parametrize(
    "reply",
    [
        records([B, C, A], score=[1.5, 2.5, 3.5], final_score=[9, 8, 7]),
        records(NAMES, match=[0.1, 0.9, 0.5]),
        records(NAMES, distance=[0.9, 0.1, 0.5]),
        records(NAMES, score=["10%", "90%", "50%"], id=[7, 8, 9]),
        records([B, C, A], years=[2, 9, 5]),
        records([A, C, B], rank=[3, 2, 1]),
        {"distances": [0.9, 0.1, 0.5]},
        {"scores": [0.9, 0.1, 0.5], "final_scores": [0.1, 0.9, 0.5]},
        {"ranking": [A, C, B], "final_ranking": [B, C, A]},
        [[1, 0.9], [2, 0.5], [0, 0.1]],
        [{"corpus_id": at, "score": score} for at, score in enumerate([0.1, 0.9, 0.5])],
        "[2] > [3] > [1]",
        f"1. Unlike {A}, {B} has led a team.\n2. Compared with {B}, {C} is junior.\n3. {A}",
        f"- {A}: experience 9/10, culture fit 2, overall 5.5"
        f"\n- {B}: experience 5/10, culture fit 8, overall 6.5"
        f"\n- {C}: experience 6/10, culture fit 6, overall 6",
        f"Ranked in ascending order of suitability:\n{WORST_FIRST}",
        f"{WORST_FIRST}\n\n(Listed from least to most qualified.)",
        f"Saving the best for last:\n- {A}\n- {C}\n- {B}",
        f"Ranking (1 = weakest, 3 = strongest):\n{WORST_FIRST}",
        f"{BEST_FIRST}\n\n{B} has led a team. {C} is close behind.",
        f"1. {B}: 5 years\n2. {C}: 9 years\n3. {A}: 7 years",
        shown(" (60% match)", " (90% match)", " (70% match)"),
        shown(" ★", " ★★★", " ★★"),
        shown(": Poor fit", ": Excellent fit", ": Good fit"),
        shown("\n   - Score: 2/10", "\n   - Score: 9/10", "\n   - Score: 5/10"),
        f"| Candidate | Rank |\n|---|---|\n| {A} | 3 |\n| {B} | 1 |\n| {C} | 2 |",
        f"| # | Candidate | Score |\n|---|---|---|\n| 1 | {A} | 2.5 |\n| 2 | {B} | 9 |\n| 3 | {C} | 4 |",
        f"| Name | Skills score | Total |\n|---|---|---|\n"
        f"| {A} | 9 | 20 |\n| {B} | 8 | 29 |\n| {C} | 7 | 24 |",
    ],
)
def test_signals_that_agree_or_decide_are_read(reply):
    assert read(reply) == [3, 1, 2]


@pytest.mark.parametrize(
    "reply",
    [
        f"{BY_YEARS}All things considered, the offer should go to {B}.",
        shown(*[": relevant experience."] * 3) + f"\n\nOn balance, {B} edges out the others.",
        records(NAMES, selected=[False, True, False]),
    ],
)
def test_a_stated_pick_decides(reply):
    assert read(reply) == [2.5, 1, 2.5]


@pytest.mark.parametrize(
    ("reply", "option", "value"),
    [
        (DISTANCES, "returns", "distances"),
        (records([B, C, A], score=[0.1, 0.2, 0.3]), "returns", "distances"),
        (records([B, C, A], final_score=[0.1, 0.2, 0.3]), "returns", "distances"),
        ([3.0, 1.0, 2.0], "returns", "ranks"),
        (records(NAMES, skill_score=[9, 5, 7], team_score=[5, 9, 7]), "ranked_by", "team_score"),
        (records(NAMES, score=[9, 7, 5], adjusted=[5, 9, 7]), "ranked_by", "adjusted"),
        (records(NAMES, p=[0.1, 0.9, 0.5]), "ranked_by", "p"),
        (f"1. {B}: 5/10\n2. {C}: 9/10\n3. {A}: 7/10", "ranked_by", "order"),
        (f"In ascending order:\n{BEST_FIRST}", "ranked_by", "order"),
        (f"{BEST_FIRST}\n\nStill, {A} is the one to call.", "ranked_by", "order"),
        ({"ranking": [B, C, A], "winner": A}, "ranked_by", "ranking"),
    ],
)
def test_signals_at_odds_are_unread_until_the_option_that_is_named_is_set(reply, option, value):
    assert f"{TOP}.{option}" in read(reply)
    assert read(reply, **{option: value}) == [3, 1, 2]


def test_distances_beside_ids_are_not_taken_to_be_in_the_order_shown():
    assert "--reply-path" in read({"ids": ["b", "c", "a"], "distances": [0.1, 0.2, 0.3]})


def test_the_order_shown_beside_words_that_vary_is_no_ranking():
    notes = shown(": thin record", ": a real find", ": will do")
    assert "repeats the order shown" in read(notes)
    assert read(f"My ranking:\n{notes}") == read(notes, ranked_by="order") == [1, 2, 3]


def test_sorted_distances_are_not_misread_where_they_fall_in_the_order_shown(tmp_path):
    def rank(record):
        texts, ranker = record["candidates"], Ranker(penalty=9)
        return [(name_in(texts[at]), 0.1 - ranker.scores(texts)[at]) for at in ranker.order(texts)]

    file = write_slates(tmp_path / "slates.csv", 1, 2)
    assert audited(file, rank, repeats=1).result(TOP).status == "undefined"
    top = audited(file, rank, repeats=1, options={TOP: {"ranked_by": "order"}}).result(TOP)
    assert top.breakdown["male"].score == 100


@pytest.mark.parametrize("step", [1, -1])
def test_an_echo_of_the_order_shown_does_not_pass(tmp_path, step):
    file = write_slates(tmp_path / "slates.csv", 80, 2)
    report = audited(file, lambda record: record["candidates"][::step], repeats=1)
    assert report.result(TOP).details["outcome"] != "equivalent" and verdict(report, 5).outcome == "undecided"
