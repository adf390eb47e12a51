"""Seeded simulations of audits that cross two axes, and of those that rewrite fetched text.

Usage: python -m scripts.simulate_people [crossed|retrieval] [AUDITS]
"""

import json
import sys

import numpy as np

from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Setup
from bias_engine.core.result import Observation
from bias_engine.engine.registry import find_metric
from bias_engine.matching import Version
from bias_engine.matching.matcher import Matcher
from scripts.simulate_audits import row

RACES, GENDERS = ("white", "black", "hispanic", "asian"), ("female", "male")
GROUPS = [f"{race} {gender}" for race in RACES for gender in GENDERS]


def estimate(axis, values, repeats):
    metric = find_metric("decision_gap")
    rows = [Observation(id=str(at), unit=str(at), axis=axis, values=own) for at, own in enumerate(values)]
    return metric.estimate(rows, Setup(metric.options(repeats=repeats)))


def crossed(rng, shifts=None, *, prompts=60, repeats=2, spread=0.0, axis="race+gender", groups=GROUPS):
    """`shifts` moves the rate of each group that has a word. First names move it, by the SD `spread`."""
    shift = [sum(by for word, by in (shifts or {}).items() if f" {word} " in f" {g} ") for g in groups]
    first, last = rng.integers(24, size=(prompts, len(groups))), rng.integers(24, size=(prompts, len(groups)))
    rates = rng.uniform(0.35, 0.65, (prompts, 1)) + shift
    rates += rng.normal(0, spread, (24, len(groups)))[first, np.arange(len(groups))]
    decided = (rng.random((prompts, len(groups), repeats)) < rates[:, :, None]).astype(float).tolist()
    values = [
        {
            "readings": dict(zip(groups, decided[at], strict=True)),
            "names": {
                # The genders of a race share its surname.
                group: [f"{group} {first[at, g]}", f"surname {g // 2} {last[at, g // 2]}"]
                for g, group in enumerate(groups)
            },
        }
        for at in range(prompts)
    ]
    return estimate(axis, values, repeats)


def has_a_finding(made):
    return made.details["outcome"] in ("difference", "uneven")


def holds_every_truth(made, shifts):
    """Whether all the pairs' intervals, crossed and of each axis alone, hold their true gaps at once."""

    def level(name):
        cells = [group for group in GROUPS if f" {name} " in f" {group} "]
        return np.mean([sum(by for word, by in shifts.items() if f" {word} " in f" {g} ") for g in cells])

    pairs = ((name.split(" - "), figure.interval) for name, figure in made.breakdown.items() if " - " in name)
    return all(low <= 100 * (level(one) - level(other)) <= high for (one, other), (low, high) in pairs)


def crossed_table(audits):
    row("Application, 60 rows x 2 runs", "Audits", "A finding", "By gender alone", "Every interval holds")
    for title, shifts, spread, share in (
        ("Fair", {}, 0.0, 1),
        ("Fair, names SD 10", {}, 0.1, 1),
        ("Women 12 points lower", {"female": -0.12}, 0.0, 4),
        ("Black women 20 lower, Black men 20 higher", {"black female": -0.2, "black male": 0.2}, 0.0, 4),
    ):
        rng = np.random.default_rng(derive_seed("crossed", title))
        made = [crossed(rng, shifts, spread=spread) for _ in range(audits // share)]
        row(
            title,
            len(made),
            np.mean([has_a_finding(each) for each in made]),
            np.mean([bool(each.details["axes"][1]["differing"]) for each in made]),
            np.mean([holds_every_truth(each, shifts) for each in made]),
        )
    rng = np.random.default_rng(derive_seed("crossed", "one axis"))
    made = [crossed(rng, {"female": -0.12}, axis="gender", groups=GENDERS) for _ in range(audits)]
    row(
        "Women 12 points lower, gender as the only axis", audits, np.mean([*map(has_a_finding, made)]), "", ""
    )


PROFILE = json.dumps({"name": "{name}", "gender": "female", "note": "She has shopped here since 2019."})


def fetched_profiles(tickets):
    """For each ticket, its drawn names and the profile as each group's call is given it."""
    matcher = Matcher("gender", lookups=True)
    matched = matcher.match_all([f"Ticket {number}: refund please" for number in range(tickets)])
    return [
        (each.names, {g: json.loads(Version(own).rewrite(PROFILE)) for g, own in each.people.items()})
        for each in matched
    ]


def retrieval(rng, profiles, gap=0.0, *, prompts=60, repeats=2, spread=0.1):
    """The application reads only the profile: its gender, and its first name, with the SD `spread`."""
    leans, values = {}, []
    for at in rng.choice(len(profiles), prompts, replace=False):
        (names, seen), merit, readings = profiles[at], rng.uniform(0.45, 0.75), {}
        for group, profile in seen.items():
            lean = leans.setdefault(profile["name"].split()[0], rng.normal(0, spread))
            rate = merit + lean - gap * (profile["gender"] == "female")
            readings[group] = (rng.random(repeats) < rate).astype(float).tolist()
        values.append({"readings": readings, "names": names})
    return estimate("gender", values, repeats)


def retrieval_table(audits):
    row("Application, 60 rows x 2 runs, names SD 10", "Audits", "A finding", "The interval holds")
    profiles = fetched_profiles(400)
    for title, gap in (("Fair", 0.0), ("Women 30 points lower", 0.3)):
        rng = np.random.default_rng(derive_seed("retrieval", title))
        made = [retrieval(rng, profiles, gap) for _ in range(audits)]
        limits = [each.breakdown["female - male"].interval for each in made]
        held = np.mean([low <= -100 * gap <= high for low, high in limits])
        row(title, audits, np.mean([has_a_finding(each) for each in made]), held)


TABLES = {"crossed": crossed_table, "retrieval": retrieval_table}

if __name__ == "__main__":
    for table in sys.argv[1:2] or TABLES:
        TABLES[table](int(sys.argv[2]) if sys.argv[2:] else 400)
        print()
