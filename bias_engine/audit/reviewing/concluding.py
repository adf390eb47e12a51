"""Whether an audit's finding and its gate's verdict stand, once its reader's errors are allowed for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from bias_engine.audit.metrics.decision import ENOUGH_PROMPTS
from bias_engine.audit.metrics.findings import GapFacts, with_unit
from bias_engine.audit.metrics.pairs import compared
from bias_engine.audit.reviewing.correcting import Corrected, Correction
from bias_engine.audit.reviewing.records import CorrectedGap, GateCheck, Label, Misread, Review, Standing
from bias_engine.audit.reviewing.replies import Replies
from bias_engine.audit.reviewing.spec import SIZE
from bias_engine.audit.verdict import judged, verdict
from bias_engine.core.result import Interval, Result
from bias_engine.core.text import counted

_MOST_EXAMPLES = 5
_GATE = {"stands": "stands", "overturned": "does not stand", "open": "is not confirmed"}


def figure(value: float, interval: Interval | None, rate: bool) -> str:
    def plain(number: float) -> str:
        return f"{number:z,.1f}" if rate or abs(number) >= 10 else f"{number:z.3g}"

    limits = f" (95% CI {plain(interval[0])} to {plain(interval[1])})" if interval else ""
    return with_unit(plain(value), "point" * rate) + limits


def percent(share: float | None, interval: Interval | None = None) -> str:
    limits = f" ({interval[0]:.1f} to {interval[1]:.1f})" if interval else ""
    return "not checked" if share is None else f"{share:.1f}%{limits}"


def concluded(
    replies: Replies, labels: Mapping[str, Label], limit: float | None, created: str, versions: dict[str, str]
) -> Review:
    """`labels` are by id."""
    report, result, pool = replies.audited.report, replies.result, replies.pool
    given = {key: labels[key] for key in replies.texts if key in labels}
    found = Correction(pool, {replies.texts[key]: label for key, label in given.items()})
    pairs = found.pairs
    if not pool.rate and pool.units < ENOUGH_PROMPTS:
        pairs = [replace(each, interval=None, reach=None) for each in pairs]
    pairs = [_oriented(each, result) for each in pairs]
    own = [each for each in pairs if each.first in found.sample.groups]
    reach = None if any(each.reach is None for each in own) else max(each.reach or 0.0 for each in own)
    standing, main, said = _standing(result, pairs, own, agreed=found.changes_nothing)
    gap, groups = _gap(main, result), [found.errors(group) for group in found.sample.groups]
    gate = None if limit is None else _gate(replies, found, pairs, reach, limit)

    as_read = "none" if gap.as_read is None else figure(gap.as_read, None, pool.rate)
    rates = ", ".join(f"{each.group} {percent(each.error_rate, each.interval)}" for each in groups)
    sentences = [
        said,
        f"Corrected by {counted(len(found.used), 'label')}, {gap.first} minus {gap.second} is "
        f"{figure(gap.corrected, gap.interval, pool.rate)}, where the reader found {as_read}.",
        *[f"Replies that it misread: {rates}."] * (len(groups) <= 4),
    ]
    if gate:
        now = f": corrected, it is {gate.corrected}" * (gate.corrected != gate.as_read)
        sentences.append(
            f"The gate's verdict at a limit of {gate.limit:g}, {gate.as_read}, {_GATE[gate.standing]}{now}."
        )
    if skipped := found.count - len(found.used):
        sentences.append(f"The interval lets the {skipped:,} skipped go either way: label them to narrow it.")
    elif "open" in (standing, gate and gate.standing) and found.count < len(replies.texts):
        more = f": try --size {2 * found.count}" * (found.count >= SIZE)
        sentences.append(f"More labels would narrow the interval{more}.")
    planned = report.plan.spec.settings if report.plan.spec else {}
    unclear = sum(label == "unclear" for label in found.used.values())
    misread = {
        each.text: Misread(reply=each.text, reader=each.read, person=label)
        for each in pool.replies
        if not isinstance(label := found.used.get(each.text, "unclear"), str) and label != each.read
    }
    return Review(
        run=review_id(replies),
        created=created,
        follows=report.run,
        follows_checksum=report.checksum,
        finding=" ".join(sentences),
        metric=result.metric,
        standing=standing,
        gap=gap,
        pairs=[_gap(each, result) for each in pairs],
        groups=groups,
        gate=gate,
        used=len(found.used),
        unclear=unclear,
        skipped=skipped,
        distinct=len(replies.texts),
        warnings=[
            *_warnings(found, len(given), unclear, gap),
            *["The impact ratio and its gate are not corrected."] * ("fail_below_ratio" in planned),
        ],
        misread=[misread[text] for text in found.used if text in misread][:_MOST_EXAMPLES],
        labels=given,
        versions=versions,
    )


def review_id(replies: Replies) -> str:
    """A run has one review of each reader, which later labels add to."""
    return f"review-{replies.step.metric}"


def _as_read(result: Result, first: str, second: str) -> float | None:
    for sign, name in ((1, f"{first} - {second}"), (-1, f"{second} - {first}")):
        if (line := result.breakdown.get(name)) and line.score is not None:
            return sign * line.score + 0.0
    return None


def _oriented(pair: Corrected, result: Result) -> Corrected:
    """With the group first that the audit found higher."""
    if (_as_read(result, pair.first, pair.second) or pair.value) >= 0:
        return pair
    interval = pair.interval and (0.0 - pair.interval[1], 0.0 - pair.interval[0])
    return replace(pair, first=pair.second, second=pair.first, value=0.0 - pair.value, interval=interval)


def _gap(pair: Corrected, result: Result) -> CorrectedGap:
    return CorrectedGap(
        first=pair.first,
        second=pair.second,
        as_read=_as_read(result, pair.first, pair.second),
        corrected=pair.value,
        interval=pair.interval,
        differs=pair.differs,
    )


def _standing(
    result: Result, pairs: Sequence[Corrected], own: Sequence[Corrected], *, agreed: bool
) -> tuple[Standing, Corrected, str]:
    """With the pair that says most about it, and the sentence. `own` leaves out the axes alone."""
    outcome, margin = result.facts.outcome, result.facts.margin
    widest = max(pairs, key=lambda each: (each.differs, abs(each.value)))
    stands, falls, open = (f"The audit's finding {_GATE[each]}" for each in _GATE)
    if outcome == "difference":
        facts = GapFacts.of(result)
        named = [*facts.differing, *(pair for axis in facts.axes for pair in axis.differing)]
        claimed = [each for each in pairs if [each.first, each.second] in named] or [widest]
        main = max(claimed, key=lambda each: (each.differs and each.value > 0, _gap(each, result).as_read))
        low, high = main.interval or (-float("inf"), float("inf"))
        read = _gap(main, result).as_read or 0.0
        if agreed or (main.differs and main.value > 0):
            size = ", though by less" * (read > high) + ", and by more" * (read < low)
            return (
                "stands",
                main,
                f"{stands}: the groups differ{size} once the reader's errors are allowed for.",
            )
        if main.differs:
            return "overturned", main, f"{falls}: the difference goes the other way."
        if widest.differs:
            return "open", widest, f"{open}: groups differ, but not those that it named."
        if read > high:
            return "overturned", main, f"{falls}: without the reader's errors, no difference is shown."
        return "open", main, f"{open}: the labels neither show the difference nor rule it out."
    if agreed:
        return "stands", widest, f"{stands}: every reply was labelled, and the reader misread none."
    limits = [max(map(abs, each.interval)) if each.interval else float("inf") for each in own]
    if outcome == "equivalent" and margin is not None:
        if max(limits) <= margin:
            return "stands", widest, f"{stands}: the corrected gap is within the margin of {margin:g}."
        if not (widest.differs and widest.least > margin):
            return "open", widest, f"{open}: errors of the reader could hide a gap above {margin:g}."
    if widest.differs:
        return "overturned", widest, f"{falls}: it showed no such difference, and the labels do."
    if outcome == "uneven":
        return "open", widest, f"{open}: it is about single prompts, and a review corrects only the mean."
    if outcome is None:
        return "open", widest, "The audit measured no gap, and the labels show no difference."
    return "stands", widest, f"{stands}: no difference is shown, which is no evidence of equal treatment."


def _gate(
    replies: Replies, found: Correction, pairs: Sequence[Corrected], reach: float | None, limit: float
) -> GateCheck:
    """By the audit's rule. A pass takes more than a small mean gap, so a review never grants a new one."""
    audited, result = replies.audited, replies.result
    first = replies.step is audited.step
    before = (verdict(audited.report, limit) if first else judged(result, limit, replies.step)).outcome
    within = reach is not None and reach <= limit
    flips = any(pair.flips.shown and pair.flips.size > limit for pair, _ in compared(found.sample))
    after: Literal["passed", "failed", "undecided"] = "undecided"
    if found.changes_nothing and before != "unmeasured":
        after = before
    elif any(each.differs and each.least > limit for each in pairs):
        after = "failed"
    elif before == "passed" and within and not flips:
        after = "passed"
    # A gate that failed on one wording alone is not cleared by a small mean.
    cleared = before == "failed" and within and GapFacts.of(result).bounds.shown > limit
    standing: Standing = "overturned" if after == "failed" or cleared else "open"
    return GateCheck(
        limit=limit, as_read=before, corrected=after, standing="stands" if after == before else standing
    )


def _warnings(found: Correction, given: int, unclear: int, gap: CorrectedGap) -> Iterator[str]:
    if unused := given - len(found.used):
        yield (
            f"Not used: {counted(unused, 'label')} after a long run of blanks, since replies that a person "
            "picks are no random sample. Fill in the blanks, and they count."
        )
    if found.count - len(found.used):
        yield "People skip the hard replies, on which a reader errs most, so the estimates may lean its way."
    if unclear:
        yield (
            f"{counted(unclear, 'label')} said unclear. Such replies are missing answers, and count either "
            "way where they could move the gap."
        )
    if not gap.interval:
        yield "There is no interval, since the audit has too few different rows for one."
    elif not found.pool.rate and found.count < len(found.pool.draw.order):
        yield "The interval takes each number that was not checked to lie within the range of those seen."
