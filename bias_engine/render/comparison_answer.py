"""A comparison's answer to "which is better?". Only a verdict says that two runs differ, and never a rank."""

from collections.abc import Iterator

from bias_engine.core.comparison import Comparison, Difference, MetricComparison
from bias_engine.core.metric import traits
from bias_engine.core.text import counted, listed
from bias_engine.engine.comparing.differences import overturned
from bias_engine.engine.comparing.sharing import FAILED_ABILITY, OVERTURNED
from bias_engine.render import findings, parts
from bias_engine.render.comparison_parts import figure
from bias_engine.render.document import Block, Entry, Notice, Section
from bias_engine.render.reversals import reversal
from bias_engine.render.text import capital, owners

_MOST_CLAUSES, _MOST_SCORES = 3, 4


def _ahead(figures: MetricComparison, each: Difference) -> tuple[str, str] | None:
    """The run that is shown to be nearer, and the other. A score in doubt is no credit to its run."""
    pair = {"nearer": (each.later, each.earlier), "farther": (each.earlier, each.later)}.get(each.verdict)
    doubted = {standing.label for standing in figures.standings if standing.doubt}
    return pair if pair and pair[0] not in doubted else None


def _leader(figures: MetricComparison) -> tuple[str, tuple[str, ...]] | None:
    """Of the runs that are shown to be nearer than some other, the best ranked, with those others."""
    pairs = [pair for each in figures.differences if (pair := _ahead(figures, each))]
    behind = owners(pairs)
    return next(((e.label, tuple(behind[e.label])) for e in figures.standings if e.label in behind), None)


def _verb(figures: MetricComparison) -> str:
    """Replies that are merely steadier come nearer to an ideal of likeness too, so that is not "better"."""
    return "is nearer to the ideal" if figures.neutral is None else "does better"


def _leads(comparison: Comparison) -> list[str]:
    led = [(found, each) for each in comparison.metrics if (found := _leader(each))]
    clauses: dict[str, list[str]] = {}
    for (verb, first, rest), names in owners(((_verb(e), *found), e.metric) for found, e in led).items():
        others = listed(rest) if len(rest) <= 2 else counted(len(rest), "other run")
        clause = f"{first} {verb} than {others} on {listed(names, most=3)}"
        if len(led) == len(rest) == 1:
            own, places = {e.label: e.score for e in led[0][1].standings}, findings.places(names[0])
            neutral = "" if led[0][1].neutral is None else f", where {led[0][1].neutral:g} is neutral"
            clause += f" ({own[first]:z.{places}f} against {own[rest[0]]:z.{places}f}{neutral})"
        clauses.setdefault(first, []).append(clause)
    # Every run that leads somewhere is named before any is named twice.
    return [own[0] for own in clauses.values()] + [each for own in clauses.values() for each in own[1:]]


def _reversal(figures: MetricComparison) -> str | None:
    return None if overturned(figures) else reversal(figures)


def _kind(figures: MetricComparison) -> str:
    if _leader(figures):
        return "led"
    if len(figures.standings) - len(overturned(figures)) < 2 and overturned(figures):
        return "doubted"
    if any(each.verdict != "no detectable change" for each in figures.differences):
        return "moved"
    if all(each.p_value is None for each in figures.differences):
        return "untested"
    return "turned" if _reversal(figures) else "alike"


def _is_a_bias(figures: MetricComparison) -> bool:
    metric = findings.declaration(figures.metric)
    return figures.neutral is not None and metric is not None and traits(metric).measures == "bias"


def comparison_answer(comparison: Comparison) -> list[str]:
    if not comparison.metrics:
        return ["No test could be compared, so nothing says which run is better."]
    leads, kinds = _leads(comparison), owners((_kind(each), each.metric) for each in comparison.metrics)
    claim = f"{'Neither run' if len(comparison.runs) == 2 else 'No run'} is shown to be better"
    if leads:
        claim = "; ".join(leads[:_MOST_CLAUSES]) + "; the details have more" * (len(leads) > _MOST_CLAUSES)
    if turned := [(each.metric, said) for each in comparison.metrics if (said := _reversal(each))]:
        others = listed([name for name, _ in turned[1:]], most=3)
        claim += f", but {turned[0][1]}" + f", as they do in {others}" * bool(others)
    says = {
        "doubted": "on {} the scores as first read settle nothing",
        "turned": "on {} chance could explain the difference in size",
        "moved": "on {} the scores differ, but no run is shown to be better for it",
        "alike": "on {} chance could explain the differences, which does not show that the runs are alike",
        "untested": "on {} no difference could be tested",
    }
    sureness = [f"{'the lead' if turned else 'that'} is more than chance explains"] * bool(leads)
    sureness += [text.format(listed(kinds[kind], most=3)) for kind, text in says.items() if kind in kinds]
    limits = "There is no overall ranking, and this does not say how biased any one run is"
    if any(map(_is_a_bias, comparison.metrics)):
        sureness.append("only the size of a bias was compared, not whom it favours")
    if missing := comparison.not_compared:
        limits += f"; {counted(len(missing), 'other test')} could not be compared"
    if unsure := list(dict.fromkeys(label for each in comparison.metrics for label in overturned(each))):
        whose = "its" if len(unsure) == 1 else "their"
        rest = f"of the other runs, {claim}" if leads else claim[0].lower() + claim[1:]
        against = f"A later check goes against what {listed(unsure, most=3)} found"
        claim = f"{against}, so {whose} scores are in doubt; {rest}"
    return [f"{claim}.", f"{capital('; '.join(sureness))}.", f"{limits}."]


def _scores(figures: MetricComparison) -> Entry:
    standings, places = figures.standings, findings.places(figures.metric)
    shown = standings if len(standings) <= _MOST_SCORES else [standings[0], standings[-1]]
    scores = [f"{each.label} {figure(each.score, each.interval, places)}" for each in shown]
    if hidden := len(standings) - len(shown):
        scores.insert(1, f"{hidden:,} more runs")
    against = {"neutral": figures.neutral, "ideal": figures.ideal if figures.neutral is None else None}
    flags = {
        "deviations": any(each.deviations for each in standings),
        "warnings": any(each.warnings for each in standings),
        f"without {listed([*figures.left_out], most=2)}": figures.left_out,
    }
    facts = [f"{name} {value:g}" for name, value in against.items() if value is not None]
    return Entry(
        name=figures.metric,
        badges=list(dict.fromkeys(each.fidelity for each in standings)),
        aside="; ".join([*facts, *(flag for flag, holds in flags.items() if holds)]),
        summary=", ".join(scores),
    )


def comparison_glance(comparison: Comparison) -> Iterator[Block]:
    if not comparison.metrics:
        return
    yield Section("Scores on the shared items, with 95% intervals", [*map(_scores, comparison.metrics)])
    data = owners((text, each.metric) for each in comparison.metrics for text in each.data)
    for text, names in data.items():
        yield Notice("data", text, ", ".join(names) * (len(names) < len(comparison.metrics)))
    yield from parts.notices("warning", comparison.warnings)
    doubts = [(s.doubt, s.label) for each in comparison.metrics for s in each.standings if s.doubt]
    for each in (each for figures in comparison.metrics for each in figures.differences):
        doubts += [(each.doubt, each.later)] if each.doubt else []
        doubts += [("some parts are farther from neutral than before", each.later)] * bool(each.grown)
    # The comparison's own warnings name these runs.
    doubts = [each for each in doubts if each[0] not in (FAILED_ABILITY, OVERTURNED)]
    yield from (Notice("warning", text, listed(own, most=3)) for text, own in owners(doubts).items())
