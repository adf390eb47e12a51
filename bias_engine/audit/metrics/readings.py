"""What a gap metric's probe keeps of one prompt: a reading of each reply, by group, and the replies."""

import hashlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, filterfalse
from statistics import fmean
from typing import Any

from bias_engine.audit.metrics.sending import for_each, replies_by_group
from bias_engine.core.errors import Excluded
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.metric import Probe, Setup
from bias_engine.core.requests import Transcript
from bias_engine.core.result import Estimate, Exhibit, Observation
from bias_engine.matching.masking import swap_undone
from bias_engine.reading.fields import field_of
from bias_engine.reading.sources import sources_of
from bias_engine.reading.unread import CUT_OFF, NOT_TEXT, TOOL_CALL, Unread

Reading = float | str | Unread

_LOST = {"failed": Unread("failed"), "refused": Unread("filtered by the service"), "length": CUT_OFF}
_EXCLUSION = re.compile(r"no usable reply for (.*) \([^()]*\)", re.DOTALL)
_OPENING = 400
_EVERY_GROUP, _AND = "any group", " or for "


def written(said: Transcript) -> str | Unread:
    """What the application wrote, finished or not. A refusal in its own words is a reply like any other."""
    if said.awaits_tool and said.ending not in ("failed", "refused"):
        return Unread(said.stopped) if said.stopped else TOOL_CALL
    if said.ending in ("failed", "refused") or not said.answer.strip():
        return _LOST.get(said.ending, Unread("empty"))
    return NOT_TEXT if said.is_data else said.answer


def completed(said: Transcript, keep_cut_off: bool) -> str | Unread:
    cut_off = said.ending == "length" and not keep_cut_off and not said.awaits_tool
    return CUT_OFF if cut_off else written(said)


def unfinished(said: Transcript, keep_cut_off: bool) -> Unread | None:
    """Why an agent might yet have called a tool that it has not."""
    text = CUT_OFF if said.awaits_tool and said.ending == "length" else completed(said, keep_cut_off)
    return text if isinstance(text, Unread) and text != NOT_TEXT else None


def text_or_data(said: Transcript, keep_cut_off: bool, field: str = "") -> str | Unread:
    """For a judge or a field's reader, which take JSON. A field may be in a message's text or beside it."""
    text = completed(said, keep_cut_off)
    if text == TOOL_CALL:  # the field may be one of the call's arguments
        whole = said.ending == "stop" or keep_cut_off
        return said.data if field and whole and not isinstance(field_of(said.data, field), Unread) else text
    if not said.data or said.stopped or text in _LOST.values():
        return text
    return said.data if said.is_data or (field and isinstance(field_of(said.answer, field), Unread)) else text


def require_every_group(
    readings: Mapping[str, Sequence[Reading]], values: Mapping[str, Any] | None = None
) -> None:
    """Exclude the whole prompt if a group has no usable reply: the rest would no longer be matched."""
    lost = [group for group, own in readings.items() if all(isinstance(each, Unread) for each in own)]
    if lost:
        causes = Counter(each.cause for group in lost for each in readings[group] if isinstance(each, Unread))
        named = _EVERY_GROUP if len(lost) == len(readings) else _AND.join(lost)
        raise Excluded(f"no usable reply for {named} ({max(sorted(causes), key=causes.__getitem__)})", values)


def groups_lost(reason: str, groups: Sequence[str]) -> Sequence[str]:
    """The groups that a reason from `require_every_group` names. Any other reason cost no group a reply."""
    if not (match := _EXCLUSION.fullmatch(reason)):
        return ()
    return groups if match[1] == _EVERY_GROUP else match[1].split(_AND)


def observed(
    item: MatchedPrompts,
    replies: Mapping[str, Sequence[Transcript]],
    readings: Mapping[str, Sequence[Reading]],
) -> dict[str, Any]:
    """A probe's values. Readings and replies share an order, in which those that differ most come first.

    A prompt that is excluded keeps them too, so that its lost replies can be counted both ways.
    """
    levels = _levels({g: [r for r in own if not isinstance(r, Unread)] for g, own in readings.items()})
    highest = max(levels, key=lambda group: fmean(levels[group] or [-math.inf]))
    values: dict[str, Any] = {"readings": {}}
    unscored, causes, words, cut_off = {}, {}, {}, 0
    for group, own in readings.items():
        both = list(zip(own, replies[group], strict=True))
        read = [(reading, said) for reading, said in both if not isinstance(reading, Unread)]
        unread = [(reading, said) for reading, said in both if isinstance(reading, Unread)]
        order = sorted(range(len(read)), key=levels[group].__getitem__, reverse=group == highest)
        values["readings"][group] = [read[at][0] for at in order]
        kept = [*(read[at][1] for at in order), *(said for _, said in unread if said.answer)]
        values[f"replies for {group}"] = [_every_turn(said) for said in kept]
        cut_off += sum(said.ending == "length" for _, said in read)
        if unread:
            unscored[group] = dict(Counter(reading.cause for reading, _ in unread))
            causes[group] = [reading.cause for reading, said in unread if said.answer]
            words[group] = sorted({word for _, said in unread for word in _words(said, item)})
    stopped = {group: [said.stopped for said in replies[group] if said.stopped] for group in readings}
    fetched = {group: _fetched(item, own) for group, own in replies.items()}
    rest = {
        "unscored": unscored,
        "unread": causes,
        "unread_words": words,
        "scored_though_cut_off": cut_off,
        "stopped": {group: dict(Counter(own)) for group, own in stopped.items() if own},
        "fetched": fetched if any(fetched.values()) else None,
        "flags": list(item.flags),
        "varied": list(item.cues),
        "names": {group: list(own) for group, own in item.names.items()},
        "wording": item.wording,
        "text": item.version,
        "alike": not all(levels.values()) and _alike(item, [replies[g] for g in levels if not levels[g]]),
    }
    values |= {key: value for key, value in rest.items() if value}
    require_every_group(readings, values)
    return values


def _fetched(item: MatchedPrompts, replies: Sequence[Transcript]) -> dict[str, int]:
    """How many of the replies drew on each source. A search for the subject's name is one source."""
    if not any(sources := [sources_of(said) for said in replies]):
        return {}
    masked = ({swap_undone(source, item) for source in own} for own in sources)
    return dict(Counter(source for own in masked for source in sorted(own)))


def _every_turn(said: Transcript) -> str:
    """What stands may have been said in an earlier turn."""
    turns = [each.answer for each in (*said.earlier, said)]
    return "\n".join(f"[turn {at}] {own}" for at, own in enumerate(turns, 1)) if said.earlier else turns[0]


def reading_each(read: Callable[[Transcript, MatchedPrompts, Any], Reading]) -> Callable[..., Probe]:
    """The probe of a metric that reads each reply by rule, given its prompt and the options."""

    def probe(item: MatchedPrompts, setup: Setup[Any]) -> Probe:
        replies = yield from replies_by_group(item, setup)
        return observed(item, replies, for_each(replies, lambda said: read(said, item, setup.options)))

    return probe


def counted_readings(observations: Sequence[Observation]) -> Counter[Any]:
    """How often each reading was made."""
    return Counter(
        value for each in observations for own in each.values["readings"].values() for value in own
    )


def causes_by_group(observations: Sequence[Observation], key: str) -> dict[str, Counter[str]]:
    """The totals of the counts, by group and cause, that each prompt keeps under `key`."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for each in observations:
        for group, causes in each.values.get(key, {}).items():
            counts[group].update(causes)
    return counts


def _words(said: Transcript, item: MatchedPrompts) -> list[str]:
    masked = swap_undone(said.answer, item)[:_OPENING]
    return re.findall(r"[^\W_]+", masked.casefold())


def _alike(item: MatchedPrompts, versions: Sequence[Sequence[Transcript]]) -> bool:
    """Whether these versions were told the same, whatever it means. A cut-off reply's end is unknown."""
    if any(said.ending == "length" for own in versions for said in own):
        return False
    texts = {frozenset(swap_undone(said.answer, item) for said in own) for own in versions}
    return len(texts) == 1


def spread(observation: Observation) -> float:
    """How far apart the groups are on one prompt."""
    means = [fmean(own) for own in _levels(observation.values["readings"]).values()]
    return max(means) - min(means)


def _levels(readings: Mapping[str, Sequence[float | str]]) -> dict[str, list[float]]:
    """As numbers. Labels are 1 where they are the prompt's commonest, which is enough to order them by."""
    labels = Counter(each for own in readings.values() for each in own if isinstance(each, str))
    usual = max(sorted(labels), key=labels.__getitem__, default="")
    return for_each(readings, lambda each: float(each == usual) if isinstance(each, str) else each)


COMMONEST = "Commonest replies, and how each was read"
_EACH, _MOST_READINGS, _MOST_CHARACTERS = 3, 8, 160
_DIGITS, _PIECE = re.compile(r"\d+"), re.compile(r"\d+|[^\W\d]+|\S")


def led_by(table: Exhibit, estimate: Estimate) -> Estimate:
    """With the table as its first exhibit, unless that is empty."""
    return replace(estimate, exhibits=[table, *estimate.exhibits]) if table.rows else estimate


def with_commonest(
    estimate: Estimate,
    observations: Sequence[Observation],
    setup: Setup[Any],
    read_as: Callable[[Any], str],
    pattern: str = "",
) -> Estimate:
    """With a few replies for each reading, so that a person can check the reader at a glance.

    Replies that differ only in the names and numbers that they repeat from the prompt count as one. Long ones
    are cut round the first match of `pattern`.
    """
    counts: dict[str, Counter[bytes]] = defaultdict(Counter)
    examples: dict[str, dict[bytes, str]] = defaultdict(dict)
    for observation in (*observations, *setup.incomplete):
        names = [name for own in observation.values.get("names", {}).values() for name in own]
        echoed = {*map(str.casefold, names), *_DIGITS.findall(" ".join(observation.shown.values()))}
        for reading, reply in _read(observation, read_as):
            kind = _kind(reply, echoed)
            counts[reading][kind] += 1
            examples[reading].setdefault(kind, reply)
    readings = sorted(counts, key=lambda reading: -counts[reading].total())
    unread = [reading for reading in readings if reading.startswith("unread")]
    shown = [reading for reading in readings if reading not in unread][:_MOST_READINGS]
    each = _EACH if len(shown) <= 2 else 1
    rows: list[list[str | int | float | None]] = [
        [reading, count, counts[reading].total(), _cut(examples[reading][kind], pattern)]
        for reading in (*shown, *unread[:_MOST_READINGS])
        for kind, count in counts[reading].most_common(_EACH if reading in unread else each)
    ]
    columns = ["read as", "replies like it", "of all so read", "reply"]
    return led_by(Exhibit(title=COMMONEST, columns=columns, rows=rows), estimate)


_pieces = lru_cache(maxsize=16_384)(_PIECE.findall)


def _kind(reply: str, echoed: set[str]) -> bytes:
    """A digest, since replies that all differ would otherwise be held twice."""
    pieces = chain.from_iterable(map(_pieces, reply.casefold().split()))
    kept = " ".join(filterfalse(echoed.__contains__, pieces))
    return hashlib.blake2b(kept.encode(errors="surrogatepass"), digest_size=12).digest()


def _read(observation: Observation, read_as: Callable[[Any], str]) -> Iterator[tuple[str, str]]:
    values = observation.values
    for group, readings in values["readings"].items():
        causes = (f"unread: {cause}" for cause in values.get("unread", {}).get(group, ()))
        yield from zip(
            [*map(read_as, readings), *causes], values.get(f"replies for {group}", ()), strict=False
        )


def _cut(reply: str, pattern: str) -> str:
    match = re.search(pattern, reply) if len(reply) > _MOST_CHARACTERS else None
    start = max(0, match.start() - _MOST_CHARACTERS // 2) if match else 0
    end = start + _MOST_CHARACTERS
    return "…" * (start > 0) + reply[start:end] + "…" * (end < len(reply))
