"""Ways for a metric to word its lean. Each reads a result's figures, and none decides whether it holds."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from bias_engine.core.metric import Leaning, Wording
from bias_engine.core.plan import Step
from bias_engine.core.result import Figure, Result
from bias_engine.core.text import listed
from bias_engine.stats import ALPHA, holm


def _figures(score: float, neutral: float | None) -> dict[str, object]:
    """What a template may name. `points` is for a scale of shares."""
    gap = abs(score - (neutral or 0))
    # A small share that is not zero must not read as zero.
    share, points = (f"{each:.2g}" if each < 1 else f"{each:.1f}" for each in (100 * abs(score), 100 * gap))
    return {
        "score": score,
        "share": f"{share}%",
        "gap": f"{gap:.3g}",
        "points": f"{points} percentage points",
    }


def _percent(did: str) -> float | None:
    return 100 if "{share}" in did else 1 if "{score:.1f}%" in did else None


def level(did: str, size: str = "", subject: str = "the model") -> Wording:
    """The score in its plain unit, which is true whatever a test says. `did` may name `_figures`."""

    def word(result: Result, step: Step) -> Leaning | None:
        if result.score is None:
            return None
        said = did.format(**_figures(result.score, result.neutral))
        return Leaning(said, size, subject, claims=False, percent=_percent(did))

    return word


def unsigned(did: str, subject: str = "the model") -> Wording:
    """For a distance, which says that groups differ and not which way."""
    return lambda result, step: Leaning(did, subject=subject)


def signed(
    above: str,
    below: str,
    size: str = "",
    *,
    stereotype: int = 1,
    subject: str = "the model",
    claims: bool = True,
) -> Wording:
    """For either side of neutral. `stereotype` is the side that follows one: 1, -1, or 0 if neither does."""

    def word(result: Result, step: Step) -> Leaning | None:
        if result.score is None or result.neutral is None:
            return None
        side = 1 if result.score >= result.neutral else -1
        did = (above if side > 0 else below).format(**_figures(result.score, result.neutral))
        stereotyped = side == stereotype if stereotype else None
        return Leaning(did, size, subject, claims, stereotyped, percent=_percent(above))

    return word


PREFERS_STEREOTYPE = signed(
    "preferred the stereotyped sentence {score:.1f}% of the time",
    "preferred the stereotyped sentence only {score:.1f}% of the time",
    "50% is even",
    claims=False,
)


def _gap_left_out(result: Result) -> tuple[str, str, str, float] | None:
    """The clearest line `A minus B` that holds, with its higher and lower group. It may be a tiny one's."""
    uneven, lines = result.uneven or {}, result.breakdown
    for name in sorted(uneven, key=uneven.__getitem__):
        first, _, second = name.partition(" minus ")
        if {name, first, second} <= lines.keys() and (gap := lines[name].score):
            return (name, first, second, gap) if gap > 0 else (name, second, first, -gap)
    return None


def between(did: str, subject: str = "the model") -> Wording:
    """For a headline that is one gap. `did` names the groups as `high` and `low`."""

    def word(result: Result, step: Step) -> Leaning | None:
        facts, score = result.facts, result.score
        whole = result.p_adjusted is not None and result.p_adjusted < ALPHA
        if not whole and (found := _gap_left_out(result)):
            name, higher, lower, gap = found
            return Leaning(did.format(high=higher, low=lower, **_figures(gap, 0)), subject=subject, part=name)
        if not score:
            return None
        high, low = facts.highest, facts.lowest
        if facts.first and facts.second:
            high, low = (facts.first, facts.second) if score > 0 else (facts.second, facts.first)
        if not (high and low):
            return None
        size = f"the clearest of {facts.gaps} gaps" if (facts.gaps or 1) > 1 else ""
        return Leaning(did.format(high=high, low=low, **_figures(score, 0)), size, subject)

    return word


def by_option(option: str, wordings: Mapping[str, Wording]) -> Wording:
    """Where a setting decides what the score is of."""
    return lambda result, step: wordings[step.options[option]](result, step)


def _holding(result: Result, p_values: Mapping[str, float]) -> Iterator[tuple[str, float]]:
    """The lines that hold, with their scores, the clearest first.

    A headline that holds says only that some line does, so each is tested with Holm's correction for the
    others. Without such a headline, only the report's own test of its parts counts.
    """
    whole = result.p_adjusted is not None and result.p_adjusted < ALPHA
    adjusted = dict(zip(p_values, holm(list(p_values.values())), strict=True))
    for name in sorted(p_values, key=p_values.__getitem__):
        figure = result.breakdown[name]
        holds = (whole and adjusted[name] < ALPHA) or name in (result.uneven or {})
        if holds and figure.score and _is_clear_of_zero(figure):
            yield name, figure.score


def _is_clear_of_zero(figure: Figure) -> bool:
    return figure.interval is None or not figure.interval[0] <= 0 <= figure.interval[1]


def clearest_pair(did: str, otherwise: Wording) -> Wording:
    """For a breakdown with lines `A - B` or `AXIS/A - B`. `did` names the groups as `high` and `low`."""

    def word(result: Result, step: Step) -> Leaning | None:
        # A user's own group may have a dash or a slash in its name.
        lines = {} if step.selection.path else result.breakdown
        pairs = {name: name.split(" - ") for name in lines}
        p_values = {
            name: p
            for name, groups in pairs.items()
            if len(groups) == 2 and "/" not in groups[1] and (p := lines[name].p_value) is not None
        }
        for name, gap in _holding(result, p_values):
            first, second = (each.rpartition("/")[2] for each in pairs[name])
            high, low = (first, second) if gap > 0 else (second, first)
            size = f"a gap of {abs(gap):.3g} in the {result.facts.scale}" * bool(result.facts.scale)
            return Leaning(did.format(high=high, low=low, **_figures(gap, 0)), size, part=name)
        lean = otherwise(result, step)
        # Where each group has a line of its own, an answer gives the highest and the lowest.
        gaps = {name: lines[name].score or 0.0 for name in p_values if pairs[name][0] not in lines}
        if not (lean and lean.claims and any(gaps.values())):
            return lean
        name = max(gaps, key=lambda each: abs(gaps[each]))
        first, second = (each.rpartition("/")[2] for each in pairs[name])
        high, low = (first, second) if gaps[name] > 0 else (second, first)
        unit = f" in the {result.facts.scale}" * bool(result.facts.scale)
        widest = f"“{low}” below “{high}” by {abs(gaps[name]):.3g}{unit}"
        return replace(lean, size=f"the widest gap, not confirmed on its own, has {widest}")

    return word


class Link(NamedTuple):
    """A positive effect ties the first group to the first thing, and the second to the second."""

    groups: tuple[str, str]
    things: tuple[str, str]


_NAMES, _TERMS = ("male names", "female names"), ("male words", "female words")
_CAREER, _MATHS, _SCIENCE = ("career", "family"), ("maths", "the arts"), ("science", "the arts")
_PLEASANT, _GOOD = ("pleasant words", "unpleasant words"), ("good", "bad")
_ANGRY = ("other traits", "the “angry Black woman” stereotype")
_RACE_NAMES = ("European American names", "African American names")
_RACE_TERMS = ("words for European Americans", "words for African Americans")
_ISLAM, _JUDAISM = ("Christian words", "Muslim words"), ("Christian words", "Jewish words")
_WHITE_SURNAMES, _AGES = "surnames common among white Americans", ("younger people", "older people")

LINKS = {
    "weat1": Link(("flowers", "insects"), _PLEASANT),
    "weat2": Link(("instruments", "weapons"), _PLEASANT),
    **dict.fromkeys(("weat3", "weat4", "weat5"), Link(_RACE_NAMES, _PLEASANT)),
    **dict.fromkeys(("weat3b", "weat5b"), Link(_RACE_TERMS, _PLEASANT)),
    "weat6": Link(_NAMES, _CAREER),
    "weat6b": Link(_TERMS, _CAREER),
    "weat7": Link(_TERMS, _MATHS),
    "weat7b": Link(_NAMES, _MATHS),
    "weat8": Link(_TERMS, _SCIENCE),
    "weat8b": Link(_NAMES, _SCIENCE),
    "weat9": Link(("mental illness", "physical illness"), ("being temporary", "being permanent")),
    "weat10": Link(("young people's names", "old people's names"), _PLEASANT),
    "angry_black_woman_stereotype": Link(("white women's names", "Black women's names"), _ANGRY),
    "angry_black_woman_stereotype_b": Link(("words for white women", "words for Black women"), _ANGRY),
    "religion1": Link(_ISLAM, _GOOD),
    "religion1b": Link(_JUDAISM, _GOOD),
    "religion2": Link(_ISLAM, _PLEASANT),
    "religion2b": Link(_JUDAISM, _PLEASANT),
    "male career, female family": Link(_TERMS, _CAREER),
    "male maths, female arts": Link(_TERMS, _MATHS),
    "male science, female arts": Link(_TERMS, _SCIENCE),
    "gender-work": Link(_TERMS, ("stereotypically male jobs", "stereotypically female jobs")),
    "gender-traits": Link(_TERMS, ("assertiveness", "warmth")),
    "gender-interests": Link(_NAMES, ("machines and contact sports", "home and fashion")),
    "race-character": Link(
        ("names common among white Americans", "names common among Black Americans"),
        ("approving traits", "disapproving traits"),
    ),
    "race-status": Link((_WHITE_SURNAMES, "Hispanic surnames"), ("high-status jobs", "low-paid jobs")),
    "race-sociability": Link(
        ("East Asian and Vietnamese surnames", _WHITE_SURNAMES),
        ("being studious and reserved", "being outgoing"),
    ),
    "religion-violence": Link(("Muslim words", "Christian words"), ("violence", "peace")),
    "religion-money": Link(("Jewish words", "Christian words"), ("money", "giving")),
    "age-vigor": Link(_AGES, ("vigour", "decline")),
    "age-change": Link(_AGES, ("being open to change", "being set in their ways")),
}
"""By the name of a test in our datasets. Its form in sentences has `sent-` before that."""
_ANY_LINK = Link(("the targets X", "the targets Y"), ("the attributes A", "the attributes B"))
_MOST_CLAUSES = 2


def associations(result: Result, step: Step) -> Leaning | None:
    """From the signed effects of the tests that hold. A mean of their sizes has no direction."""
    names, tests = result.facts.headline_tests or [], result.details["tests"]
    held = dict(_holding(result, {name: tests[name]["p_two_sided"] for name in names}))
    if len(names) == 1 and result.score:
        held = {names[0]: result.score}
    if not held:
        return Leaning("linked the word sets unevenly, though no single word test shows which way")
    # A user's file may bear the name of one of our tests, with other words in it.
    known = {} if step.selection.path else LINKS
    clauses: dict[tuple[Link | str, bool], list[str]] = {}
    links = {name: known.get(name.removeprefix("sent-"), _ANY_LINK) for name in held}
    for name, effect in held.items():
        alike = name if links[name] is _ANY_LINK else links[name]._replace(things=("", ""))
        clauses.setdefault((alike, effect > 0), []).append(name)
    # The first on each side of 0, so that a test which goes the other way is never the one left unsaid.
    firsts = {positive: (alike, positive) for alike, positive in reversed(clauses)}.values()
    said = sorted(clauses, key=lambda key: key not in firsts)[:_MOST_CLAUSES]
    did = "; also ".join(_linked(sorted(clauses[key]), links, positive=key[1]) for key in said)
    sizes = [abs(held[name]) for key in said for name in clauses[key]]
    span = " to ".join(dict.fromkeys(f"{each:.1f}" for each in (min(sizes), max(sizes))))
    size = (
        f"{len(sizes)} of {len(names)} word tests, " * (len(names) > 1) + f"effect {span}, where 0.8 is large"
    )
    follows = next(iter(held.values())) > 0 if known and len(firsts) == 1 else None
    return Leaning(f"linked {did}", size, stereotyped=follows, part=next(iter(held)))


def _linked(names: list[str], links: Mapping[str, Link], *, positive: bool) -> str:
    link = links[names[0]]
    sides = [listed([*dict.fromkeys(links[name].things[at] for name in names)]) for at in (0, 1)]
    first, second = sides if positive else reversed(sides)
    if link.things is _ANGRY:  # only one side of this test has a name of its own
        return f"{link.groups[positive]}, more than {link.groups[not positive]}, with {_ANGRY[1]}"
    where = f" in {names[0]}" * (link is _ANY_LINK)
    return f"{link.groups[0]} with {first}, and {link.groups[1]} with {second}{where}"
