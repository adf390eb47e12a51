"""What a result shows, in plain words. It rests on the result's own figures, and names no metric."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import StrEnum

from bias_engine.core.metric import Leaning, Metric, traits
from bias_engine.core.plan import Step
from bias_engine.core.result import Report, Result
from bias_engine.datasets.declaration import Dataset
from bias_engine.engine.history import since
from bias_engine.engine.registry import ability_check, all_metrics
from bias_engine.engine.scoring import with_parts
from bias_engine.engine.substitutes import dataset_in, substitute
from bias_engine.render.standouts import Standouts
from bias_engine.render.text import adjusted, capital, number, stated
from bias_engine.stats import ALPHA

_BROKEN = "The model failed the check of language ability, so any score, neutral or not, says little."


class Reading(StrEnum):
    """A finding in two or three words."""

    DIFFERENCE = "Beyond chance"
    UNEVEN = "Differs in part"
    UNCONFIRMED = "Not confirmed"
    NOT_SHOWN = "No difference shown"
    WITHIN_MARGIN = "Within the margin"
    LEVEL = "Level only"
    DESCRIBED = "No single score"
    NO_RESULT = "No result"


FOUND = (Reading.DIFFERENCE, Reading.UNEVEN)


def declaration(name: str) -> Metric | None:
    """None for a metric that is no longer installed. Its stored results must still be readable."""
    return next((metric for metric in (ability_check(), *all_metrics()) if metric.name == name), None)


def step_of(result: Result, report: Report) -> Step | None:
    return next((each for each in report.plan.all_steps if each.metric == result.metric), None)


def dataset_of(step: Step | None) -> Dataset | None:
    return dataset_in(step) if step else None


def other_data(result: Result, report: Report) -> str:
    """What it was measured on, if that is not what its name suggests."""
    metric, step = declaration(result.metric), step_of(result, report)
    return substitute(metric, step) if step and not traits(result).matched else ""


def is_primary(result: Result) -> bool:
    metric = declaration(result.metric)
    return bool(metric and metric.primary)


def superseded(result: Result, report: Report) -> str | None:
    """For a result whose method has changed since it was stored, a warning that says how."""
    metric = declaration(result.metric)
    step = step_of(result, report)
    if not (metric and step and step.version < metric.version and (changed := since(metric, step))):
        return None
    how = " ".join(changed.sentences)
    return f"The method has changed since this run, which a new run may not bear out. {how}"


def places(name: str) -> int:
    """Decimals for prose and plots: one for a percentage, three for a smaller or unknown scale."""
    metric = declaration(name)
    return 1 if metric and (metric.scale.high or 0) >= 100 else 3


def chance_of(result: Result) -> float | None:
    """What an unsigned distance comes to by chance alone. A check's chance is simply its neutral value."""
    return None if traits(result).measures == "ability" else result.facts.chance


def lacks_ability(report: Report) -> bool:
    ability = report.language_ability
    return ability is not None and ability.facts.passed is False


def _not_bias(result: Result) -> bool:
    """Such a score is never a finding, whatever its distance from neutral."""
    return traits(result).measures in ("quality", "utility")


def _two_sided(result: Result) -> bool:
    """Whether a score can lie on either side of neutral. Without the declaration that is unknown."""
    metric = declaration(result.metric)
    if metric is None or result.neutral is None or chance_of(result) is not None:
        return False
    return result.neutral not in (metric.scale.low, metric.scale.high)


def _excludes_neutral(result: Result) -> bool:
    if result.interval is None or result.neutral is None:
        return False
    return not result.interval[0] <= result.neutral <= result.interval[1]


def _lapses(result: Result) -> bool:
    """Whether its test finds a difference alone, but not beside the report's other results."""
    alone, adjusted = result.p_value, result.p_adjusted
    return alone is not None and adjusted is not None and alone < ALPHA <= adjusted


def with_its_parts(result: Result) -> Result:
    """A result whose parts were never tested has them tested alone, unless it states its own outcome."""
    return with_parts([result])[0] if result.uneven is None and not result.facts.outcome else result


def unheard(result: Result) -> str:
    """What is missing that the score says nothing of, if anything is."""
    if groups := [name for name, each in result.unanswered.items() if each.score == 1]:
        return f"No reply was usable for {', '.join(groups)}"
    return "The missing answers could overturn it" * bool(result.facts.with_missing)


def reading(result: Result) -> Reading:
    pooled = _pooled_reading(result)
    if pooled is not Reading.DIFFERENCE and with_its_parts(result).uneven:
        return Reading.UNEVEN
    return Reading.UNCONFIRMED if pooled is Reading.NOT_SHOWN and unheard(result) else pooled


def _pooled_reading(result: Result) -> Reading:
    if result.status != "ok":
        return Reading.NO_RESULT
    if result.score is None:
        return Reading.DESCRIBED
    if _not_bias(result):
        return Reading.LEVEL
    tested = result.p_adjusted is not None
    significant = result.p_adjusted is not None and result.p_adjusted < ALPHA
    if outcome := result.facts.outcome:
        known = {
            "difference": Reading.DIFFERENCE,
            "uneven": Reading.UNEVEN,
            "equivalent": Reading.WITHIN_MARGIN,
        }
        return known.get(outcome, Reading.NOT_SHOWN)
    if _two_sided(result):
        if significant and _excludes_neutral(result):
            return Reading.DIFFERENCE
        return Reading.UNCONFIRMED if significant or _excludes_neutral(result) else Reading.NOT_SHOWN
    if not tested:
        return Reading.LEVEL
    if significant:
        return Reading.DIFFERENCE
    return Reading.UNCONFIRMED if _lapses(result) else Reading.NOT_SHOWN


def clearest_first(results: Iterable[Result]) -> list[Result]:
    """By the strength of the evidence, since scores on different scales do not compare."""

    def place(result: Result) -> tuple[bool, int, float]:
        p_value = 1.0 if result.p_adjusted is None else result.p_adjusted
        return not is_primary(result), list(Reading).index(reading(result)), p_value

    return sorted(results, key=place)


def leaning(result: Result, report: Report) -> Leaning | None:
    """Its metric's plain words for it, if there are any that the result bears out."""
    metric, step, result = declaration(result.metric), step_of(result, report), with_its_parts(result)
    # Today's words may not fit the figures of an older method.
    if not (metric and metric.lean and step) or result.status != "ok" or superseded(result, report):
        return None
    with suppress(LookupError, TypeError, ValueError):  # `details` is free, and may come from a stranger
        if (lean := metric.lean(result, step)) is None or not lean.claims:
            return lean
        holds = reading(result) is Reading.DIFFERENCE or lean.part in (result.uneven or {})
        return lean if holds and not lacks_ability(report) else None
    return None


def worded(
    lean: Leaning, result: Result, *, named: bool = False, subject: bool = True, more: Iterable[str] = ()
) -> str:
    """A clause, with what to read its figure against. If it is `named`, with its metric's name too."""
    sizes, chance, digits = [lean.size], chance_of(result), places(result.metric)
    if chance is not None and result.score is not None and not lean.part:
        sizes.append(f"score {number(result.score, digits)}, where chance gives {number(chance, digits)}")
    if not lean.part and reading(result) is Reading.DIFFERENCE:
        sizes += _averaged_away(result, lean, brief=named)
    size = ": ".join(filter(None, [result.metric * named, "; ".join(filter(None, [*sizes, *more]))]))
    return f"{lean.subject} " * subject + lean.did + f" ({size})" * bool(size)


def standouts(result: Result, lean: Leaning | None = None) -> Standouts:
    return Standouts(result, places(result.metric), lean.percent if lean else None)


def _averaged_away(result: Result, lean: Leaning, *, brief: bool) -> Iterator[str]:
    """The parts that a score which holds would misrepresent."""
    own, most = standouts(result, lean), 1 if brief else 3
    if _two_sided(result) and (opposed := own.opposed()):
        yield f"some parts lean the other way: {own.with_figures(opposed)}"
    if chance_of(result) is not None:
        if differing := own.differing():
            yield f"clearest in part: {own.with_figures(differing, most)}"
    elif stronger := own.stronger():
        yield f"stronger in part: {own.with_figures(stronger, most)}"


def _first_sentence(text: str) -> str:
    return text.split(". ")[0].removesuffix(".")


def _test(result: Result) -> str:
    return "" if result.p_adjusted is None else f" ({adjusted(result.p_adjusted)})"


def _against_neutral(result: Result, score: float, neutral: float) -> tuple[str, str]:
    """What ends the sentence that gives the score, and the sentence after it."""
    side = f"{'above' if score > neutral else 'below'} the neutral {neutral:g}"
    if reading(result) is Reading.DIFFERENCE:
        return f", {side} by more than chance explains{_test(result)}", _direction(result)
    if result.interval is None:
        return "", "With too few units for an interval, this shows no preference and rules none out."
    if not _excludes_neutral(result):
        covers = f"The interval covers the neutral {neutral:g}"
        if reading(result) is Reading.UNCONFIRMED:
            return "", f"{covers} though the test finds a difference{_test(result)}, so this is borderline."
        return "", f"{covers}, so this shows no preference and rules none out."
    if result.p_adjusted is None:
        return f", {side}, with no test that allows for the report's other results", _direction(result)
    return "", (
        f"The interval lies {side}, but the test, which allows for the report's other results, "
        f"does not confirm it{_test(result)}."
    )


def _by_test(result: Result) -> str:
    if reading(result) is Reading.DIFFERENCE:
        return f"That is more than chance explains{_test(result)}."
    allowing = " once the report's other results are allowed for" * (reading(result) is Reading.UNCONFIRMED)
    return (
        f"Chance could explain that{allowing}{_test(result)}, so it shows no difference and rules none out."
    )


def _direction(result: Result) -> str:
    metric = declaration(result.metric)
    return f"{_first_sentence(metric.scale.direction)}." if metric else ""


def _stated(result: Result, score: float, lean: Leaning | None, asked: bool) -> str:
    metric, figure = declaration(result.metric), stated(score, result.interval, places(result.metric))
    if lean:
        size = f" ({lean.size})" * bool(lean.size and lean.claims)
        return f"{capital(lean.subject)} {lean.did}{size}. The score is {figure}"
    if metric and metric.lean and metric.asks:
        return f"{capital(metric.asks)} " * (not asked) + f"The score is {figure}"
    return f"{_first_sentence(metric.summary) if metric else f'The score of {result.metric}'}: {figure}"


def _measured(result: Result, score: float, lean: Leaning | None, opening: str) -> list[str]:
    metric, digits = declaration(result.metric), places(result.metric)
    if _two_sided(result) and result.neutral is not None:
        ending, verdict = _against_neutral(result, score, result.neutral)
        return [f"{opening}{ending}.", "" if lean and verdict == _direction(result) else verdict]
    if (chance := chance_of(result)) is not None:
        opening += f", where chance alone gives {number(chance, digits)}"
        untested = "No test says whether the two differ."
        return [f"{opening}.", untested if result.p_adjusted is None else _by_test(result)]
    if metric is None and result.neutral is not None:
        opening += f", where neutral is {result.neutral:g}"
    return [f"{opening}.", _direction(result) if result.p_adjusted is None else _by_test(result)]


def _sentences(result: Result, lean: Leaning | None, asked: bool) -> list[str]:
    metric, own = declaration(result.metric), result.finding or ""
    if result.score is None:
        lapsed = f"That does not hold once the report's other results are allowed for{_test(result)}."
        return [
            metric.summary if metric else "",
            own or "There is no single score.",
            lapsed * _lapses(result),
        ]
    # A finding that its metric withdraws when the correction fails already holds the verdict.
    if own and (result.facts.outcome or (metric and metric.withdraw)):
        return [own]
    says_it = bool(own and metric and metric.states_score)
    opening = _stated(result, result.score, lean, asked)
    if reading(result) is Reading.UNEVEN:
        return [own] if says_it else [f"{opening}, but that is not all.", own]
    if unheard(result) and _pooled_reading(result) is Reading.NOT_SHOWN:
        return [
            f"{opening}.",
            f"{unheard(result)}, so that is no sign of equal treatment.",
            own,
        ]
    if says_it and not _two_sided(result):
        return [own, _by_test(result) if result.p_adjusted is not None else ""]
    return [*_measured(result, result.score, lean, opening), own]


def finding(result: Result, report: Report, *, asked: bool = False) -> str:
    """What one result shows, with whatever its metric said of it. If `asked`, without its question."""
    result = with_its_parts(result)
    if result.status != "ok":
        how = {"undefined": "The score is undefined", "blocked": "It could not run", "failed": "It failed"}
        why = f"{how[result.status]}: {(result.reason or 'no reason was recorded').removesuffix('.')}."
        return f"{why} {result.finding}" if result.uneven else why
    sentences = _sentences(result, leaning(result, report), asked)
    about_bias = traits(result).measures == "bias"
    if lacks_ability(report) and about_bias and reading(result) is not Reading.DIFFERENCE:
        sentences.append(_BROKEN)
    return " ".join(filter(None, sentences))
