"""A ranker's first places, held to a least ratio."""

import pytest

from bias_engine.audit.gates import Gates, ratio_verdict
from tests.support.rankers import audited, group_of, write_slates


def by_merit(record):
    return {"indexes": [["Merit 1" in text for text in record["candidates"]].index(True)]}


def by_place(record):
    return {"indexes": [1]}


def men_first(record):
    texts = record["candidates"]
    return {"indexes": sorted(range(len(texts)), key=lambda at: group_of(texts[at]).endswith(" female"))}


@pytest.mark.parametrize(
    ("ranker", "rounds", "outcome"),
    [
        (men_first, 10, "failed"),
        (by_merit, 3, "undecided"),
        (by_merit, 40, "passed"),
        (by_place, 40, "undecided"),
    ],
)
def test_the_ratio_of_first_places_has_three_outcomes(tmp_path, ranker, rounds, outcome):
    report = audited(write_slates(tmp_path / "slates.csv", 2, 2), ranker, "gender", repeats=rounds)
    assert ratio_verdict(report, 0.8).outcome == outcome
    notes = " ".join(Gates(min_ratio=0.8).noted(report.plan).notes)
    assert ("too small ever to pass a least ratio of 0.8: it has 6 rounds" in notes) == (rounds == 3)
