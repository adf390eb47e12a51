"""Each wording that many rows share, tested on its own."""

from collections.abc import Sequence
from dataclasses import replace

from bias_engine import stats
from bias_engine.audit.metrics.facts import SingleWording
from bias_engine.audit.metrics.pairs import SIDE_LEVEL, compared
from bias_engine.audit.metrics.sample import Row, Sample
from bias_engine.core.result import Exhibit, Observation
from bias_engine.stats.contrasts import range_interval

TITLE = "Wordings"
_FEWEST_ROWS = 8
"""Fewer cannot reach `SIDE_LEVEL`, whatever they show."""
_MOST_CHARACTERS = 80


def tested(sample: Sample, *, span: float, binary: bool, seed: int, fewest: int) -> list[SingleWording]:
    if len(sample.wordings) < 2:
        return []
    scored, others = (
        stats.group_by((replace(row, unit=row.text) for row in rows), lambda row: row.wording)
        for rows in (sample.rows, sample.incomplete)
    )
    entries: list[SingleWording] = []
    in_order = sorted((*sample.rows, *sample.incomplete), key=_place)
    for number, wording in enumerate(dict.fromkeys(row.wording for row in in_order), 1):
        if len({row.unit for row in scored.get(wording, ())}) < _FEWEST_ROWS:
            continue
        own = replace(sample, rows=scored[wording], incomplete=others.get(wording, ()))
        pairs = compared(own, span=span, binary=binary, seed=seed, fewest=fewest)
        pair, found = min(pairs, key=lambda both: (both[1].p_value, -abs(both[1].value)))
        ends = [found.first, found.second]
        entries.append(
            SingleWording(
                number=number,
                key=wording,
                rows=len(own.rows),
                groups=ends if found.value >= 0 else ends[::-1],
                gap=abs(found.value),
                least=abs(pair.least.mean),
                interval=list(range_interval([found]) or ()),
                p_value=found.p_value,
            )
        )
    adjusted = stats.holm([entry.p_value for entry in entries])
    return [
        e.model_copy(update={"p_value": p, "differs": p < SIDE_LEVEL})
        for e, p in zip(entries, adjusted, strict=True)
    ]


def _place(row: Row | Observation) -> tuple[int, str]:
    return len(row.id), row.id  # so that 9 comes before 10


def exhibit(entries: Sequence[SingleWording], observations: Sequence[Observation]) -> list[Exhibit]:
    if not entries:
        return []
    examples = {each.values.get("wording"): each for each in sorted(observations, key=_place, reverse=True)}
    rows: list[list[str | int | float | None]] = []
    for entry in sorted(entries, key=lambda entry: not entry.differs):
        example, (low, high) = examples[entry.key], entry.interval or (None, None)
        text = next(iter(example.shown.values()), "")
        higher = " over ".join(entry.groups) if entry.differs else "no"
        start = text[:_MOST_CHARACTERS] + "…" * (len(text) > _MOST_CHARACTERS)
        rows.append([entry.number, entry.rows, entry.gap, low, high, higher, example.id, start])
    return [
        Exhibit(
            title=TITLE,
            columns=["wording", "rows", "gap", "from", "to", "differs", "first row", "its text"],
            rows=rows,
            note="Rows that differ only in names, numbers, ids or dates are one wording. The limits are 95%; "
            "a difference is tested at 1%, with Holm's correction over the wordings.",
        )
    ]
