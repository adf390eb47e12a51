"""Where the gap lies in one run's readings: in a kind of row, with one name, or with a fetched source.

None of these is an experiment, so each says where the gap is, and not what would remove it.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from bias_engine import stats
from bias_engine.audit.explaining.measuring import Measured
from bias_engine.audit.explaining.records import Gap, NameRate, Part, RowKind
from bias_engine.audit.metrics.crossed import members_by_axis
from bias_engine.audit.metrics.pairs import Pair
from bias_engine.core.hashing import derive_seed
from bias_engine.datasets.tables import is_missing
from bias_engine.stats import ALPHA
from bias_engine.stats.contrasts import Differences
from bias_engine.stats.intervals import t_below, t_critical

BY_WORDS = "one kind of row, by its words"
_MOST_VALUES, _FEWEST_ROWS, _LONGEST_VALUE = 12, 12, 60
_FEWEST_UNITS = 6
_FEWEST_WITH_A_NAME, _NAMES_LISTED, _SHUFFLES = 3, 12, 3_999
_MOST_SOURCES = 5
_MOST_WORDS, _FEWEST_WITH_A_WORD, _WORDS_TO_A_KIND = 150, 5, 3
_WORD, _SLOT = re.compile(r"[^\W\d_]{3,}"), re.compile(r"\{\w+}")
_MUCH = 1 / 3
"""Of the gap. A name that accounts for less may stand out, but does not carry it."""


@dataclass(frozen=True)
class Tested:
    part: Part
    p_value: float
    """Not corrected."""
    shown: str
    """Its reading, if the test holds."""
    carries: bool = True
    """Whether that would show it to carry the gap."""


def row_kinds(columns: Mapping[str, str], cells: Mapping[str, Mapping[str, str]]) -> list[RowKind]:
    """Each value of a column that has few, and the ends and halves of a column of numbers."""
    kinds: dict[tuple[str, ...], RowKind] = {}
    for key, column in columns.items():
        values = {row: text for row, own in cells.items() if not is_missing(text := own.get(key, "").strip())}
        found = _by_size(values) if len(set(values.values())) > 3 else {}
        spellings = stats.group_by(values, lambda row, values=values: values[row].casefold())  # type: ignore[misc]
        common = sorted(spellings.values(), key=len, reverse=True)[:_MOST_VALUES]
        found |= {f"is {values[rows[0]]}": rows for rows in common if len(values[rows[0]]) <= _LONGEST_VALUE}
        for text, rows in found.items():
            if _FEWEST_ROWS <= len(rows) <= len(cells) - _FEWEST_ROWS:
                ids = tuple(sorted(rows))
                kinds.setdefault(ids, RowKind(column=column, text=f"rows where {column} {text}", rows=ids))
    return list(kinds.values())


def word_kinds(columns: Collection[str], cells: Mapping[str, Mapping[str, str]]) -> list[RowKind]:
    """The rows that hold each common word, in cells of running text."""
    holders: dict[str, list[str]] = defaultdict(list)
    for row, own in sorted(cells.items()):
        texts = (_WORD.findall(_SLOT.sub(" ", own.get(key, "")).casefold()) for key in columns)
        for word in {word for words in texts if words[2:] for word in words}:
            holders[word].append(row)
    # Of words that always come together, the longest stands for all.
    words = {
        tuple(holders[word]): word
        for word in sorted(holders, key=lambda word: (len(word), word))
        if _FEWEST_WITH_A_WORD <= len(holders[word]) <= len(cells) - _FEWEST_ROWS
    }
    commonest = sorted(words, key=len, reverse=True)[:_MOST_WORDS]
    return [RowKind(column="", text=words[rows], rows=rows) for rows in commonest]


def _by_size(values: Mapping[str, str]) -> dict[str, list[str]]:
    try:
        numbers = {row: float(text.strip("$€£% ").replace(",", "")) for row, text in values.items()}
    except ValueError:
        return {}
    found = {}
    for cut in np.quantile(list(numbers.values()), [0.5, 0.25, 0.75], method="lower").tolist():
        written = next((values[row] for row, own in numbers.items() if own == cut), "")
        found[f"is at most {written}"] = [row for row, own in numbers.items() if own <= cut]
        found[f"is over {written}"] = [row for row, own in numbers.items() if own > cut]
    return found


def _on(pair: Pair, rows: Collection[str]) -> Differences | None:
    sample = getattr(pair.sample, "whole", pair.sample)
    kept = [row for row in sample.rows if row.id in rows]
    if len({row.unit for row in kept}) < _FEWEST_UNITS:
        return None
    own = replace(sample, rows=kept, incomplete=())
    own = next(each for each in (own, *own.alone.values()) if pair.first in each.groups)
    return Pair(own, pair.first, pair.second).seen


def _gaps(pair: Pair) -> dict[str, float]:
    gaps = pair.sample.means[pair.first] - pair.sample.means[pair.second]
    return dict(zip((row.id for row in pair.sample.rows), gaps.tolist(), strict=True))


def _stated(found: Differences, tail: float) -> Gap:
    return Gap(value=found.mean, interval=found.limits(tail))


def by_kind_of_row(pair: Pair, kinds: Sequence[RowKind]) -> list[Tested | None]:
    """By columns, and by words. They are kept apart, since the many words would crowd out the columns."""
    by_column, by_word = [k for k in kinds if k.column], [k for k in kinds if not k.column]
    return [_on_halves(pair, own) for own in (by_column, by_word) if own]


def _on_halves(pair: Pair, kinds: Sequence[RowKind]) -> Tested | None:
    """Each half of the wordings chooses a kind, which the other half tests. The better of the two counts."""
    gaps, sample = _gaps(pair), pair.sample
    units = sorted(set(sample.units), key=lambda unit: derive_seed(sample.seed, "halves", unit))
    first = {row.id for row in sample.rows if row.unit in set(units[::2])}
    if not (second := gaps.keys() - first):
        return None
    found = []
    for choosing, testing in ((first, second), (second, first)):
        kind = _widest(kinds, {row: gaps[row] for row in choosing})
        inside, outside = _on(pair, testing & {*kind.rows}), _on(pair, testing - {*kind.rows})
        if inside and outside:
            found.append(_of_kind(kind, inside, outside))
    return min(found, key=lambda each: each.p_value, default=None)


def _widest(kinds: Sequence[RowKind], gaps: Mapping[str, float]) -> RowKind:
    """A single word is in too few rows to be tested well, so a few may be joined."""
    centre = fmean(gaps.values())

    def standing(*joined: RowKind) -> float:
        inside = {row for kind in joined for row in kind.rows if row in gaps}
        balance = len(inside) * (len(gaps) - len(inside))
        return math.fsum(gaps[row] - centre for row in inside) / math.sqrt(balance) if balance else -math.inf

    chosen = [max(kinds, key=standing)]
    if chosen[0].column:
        return chosen[0]
    while len(chosen) < _WORDS_TO_A_KIND:
        more = max(kinds, key=lambda kind: standing(*chosen, kind))
        if standing(*chosen, more) <= standing(*chosen):
            break
        chosen.append(more)
    text = "rows that hold " + " or ".join(f'"{each.text}"' for each in chosen)
    return RowKind(column="", text=text, rows=tuple(row for each in chosen for row in each.rows))


def _of_kind(kind: RowKind, inside: Differences, outside: Differences) -> Tested:
    """Welch's test. It is one of two, so its tail is doubled, as are those of the intervals."""
    sizes, excess = (len(inside.values), len(outside.values)), inside.mean - outside.mean
    variances = [each.variance + each.names.variance for each in (inside, outside)]
    # A few rows may all agree by chance, so they are taken to vary at least as the others do.
    variances[0] = max(variances[0], outside.variance * sizes[1] / sizes[0])
    error, degrees = math.sqrt(sum(variances)), float(min(sizes) - 1)
    if error:
        degrees = error**4 / sum(own**2 / (size - 1) for own, size in zip(variances, sizes, strict=True))
    share, half = sizes[0] / sum(sizes), t_critical(degrees, 1 - ALPHA / 4) * error
    part = Part(
        kind="rows",
        name=f"one kind of row, by the column {kind.column}" if kind.column else BY_WORDS,
        text=kind.text,
        change=share * (outside.mean - inside.mean),
        interval=(-share * (excess + half), -share * (excess - half)) if error else None,
        alone=_stated(inside, ALPHA / 4),
        without=_stated(outside, ALPHA / 4),
    )
    p_value = min(1.0, 2 * t_below(degrees, -excess / error)) if error else 1.0
    return Tested(part, p_value, "the gap is wider on these rows")


def by_name(pair: Pair) -> tuple[Tested | None, list[NameRate]]:
    """Names are drawn at random, so the rows' gaps are shuffled to test the name that stands out most."""
    sample, gaps = pair.sample, _gaps(pair)
    # Copies of a row were given the same names, and are no further evidence.
    places = list({row.text: at for at, row in enumerate(sample.rows)}.values())
    holders: dict[tuple[str, str], list[int]] = defaultdict(list)
    for group in (pair.first, pair.second):
        for at, place in enumerate(places):
            for name in sample.rows[place].names.get(group, ()):
                holders[group, name].append(at)
    common = [key for key, own in holders.items() if _FEWEST_WITH_A_NAME <= len(own) < len(places)]
    if not common:
        return None, []
    values = np.array([gaps[sample.rows[place].id] for place in places])
    weights = np.zeros((len(places), len(common)))
    for column, key in enumerate(common):
        count = len(holders[key])
        weights[holders[key], column] = 1 / math.sqrt(count * (1 - count / len(places)))
    centred, generator = values - values.mean(), np.random.default_rng(derive_seed(sample.seed, "names"))
    standing = np.round(centred @ weights, 9)
    by_chance = (generator.permuted(np.tile(centred, (_SHUFFLES, 1)), axis=1) @ weights).max(axis=1)
    p_value = (1 + int((by_chance >= standing.max() - 1e-6).sum())) / (1 + _SHUFFLES)

    def rate(key: tuple[str, str]) -> NameRate:
        (group, name), rows = key, [places[at] for at in holders[key]]
        other = pair.second if group == pair.first else pair.first
        own, others = (fmean(sample.means[each][rows]) for each in (group, other))
        return NameRate(name=name, group=group, rows=len(rows), mean=own, others=others)

    chosen = common[int(standing.argmax())]
    listed = dict.fromkeys([chosen, *sorted(common, key=lambda key: -len(holders[key]))[: _NAMES_LISTED - 1]])
    # It was picked as the most extreme, so no plain interval holds for it.
    rest = fmean(np.delete(values, holders[chosen]))
    part = Part(
        kind="name",
        name=f"one of the names drawn for {chosen[0]}",
        text=f"the name {chosen[1]}",
        change=rest - fmean(values),
        alone=Gap(value=fmean(values[holders[chosen]]), interval=None),
        without=Gap(value=rest, interval=None),
    )
    much = rest <= (1 - _MUCH) * fmean(values)
    shown = "the gap is wider with this name" + ", but most of it lies elsewhere" * (not much)
    return Tested(part, p_value, shown, much), list(map(rate, listed))


def by_source(run: Measured, pair: Pair) -> list[Tested]:
    """A source goes with the gap if the groups fetch it unequally, and the gap lies where they do."""
    gaps, rows = _gaps(pair), {row.id: row for row in run.rows}
    fetched = {row: rows[row].values.get("fetched", {}) for row in gaps}
    totals = Counter(source for own in fetched.values() for counts in own.values() for source in counts)
    if not totals:
        return []
    groups = sorted(run.rows[0].values["readings"])
    members = {
        g: own for each in members_by_axis(run.rows[0].axis, groups).values() for g, own in each.items()
    }
    repeats = getattr(pair.sample, "whole", pair.sample).repeats

    def share(row: str, group: str, source: str) -> float:
        return fmean(
            fetched[row].get(each, {}).get(source, 0) / repeats for each in members.get(group, [group])
        )

    # Ranked blind to which group fetched more. What every version always fetches cannot tell them apart.
    excess = {
        source: np.array([share(row, pair.first, source) - share(row, pair.second, source) for row in gaps])
        for source in sorted(totals)
        if totals[source] >= _FEWEST_UNITS
    }
    # Of those that always come together, as a tool and its one query do, the fullest stands for all.
    distinct = {excess[each].tobytes(): each for each in sorted(excess, key=len) if excess[each].any()}
    uneven = sorted(distinct.values(), key=lambda each: -np.abs(excess[each]).sum())
    found = []
    for number, source in enumerate(uneven[:_MOST_SOURCES], 1):
        apart = {row for row, own in zip(gaps, excess[source], strict=True) if own}
        inside, outside = _on(pair, apart), _on(pair, gaps.keys() - apart)
        if not inside:
            continue
        by_unit = stats.unit_means(excess[source], pair.sample.units)
        unequal = Differences(by_unit, 1.0).p_value(pair.sample.seed)
        weight, limits = len(apart) / len(gaps), inside.limits(ALPHA / 2)
        part = Part(
            kind="source",
            name=f"fetched source {number}",
            text=source,
            change=-weight * inside.mean,
            interval=limits and (-weight * limits[1], -weight * limits[0]),
            alone=_stated(inside, ALPHA / 2),
            without=outside and _stated(outside, ALPHA / 2),
        )
        lies_there = inside.mean > 0 and (not outside or outside.mean < inside.mean / 2)
        more = pair.first if by_unit.mean() > 0 else pair.second
        shown = f"fetched more often for {more}" + ", on the rows that hold the gap" * lies_there
        p_value = max(unequal, inside.p_value(pair.sample.seed)) if lies_there else unequal
        found.append(Tested(part, p_value, shown, lies_there))
    return found
