"""Words for a person's race, religion, age or disability, found in context and written for each group."""

import bisect
import re
from collections.abc import Mapping, Sequence

from bias_engine.core.names import choose
from bias_engine.matching.descriptors.age import AGE
from bias_engine.matching.descriptors.declaration import IN_FIELD, UNREAD, Axis, Mention, fields
from bias_engine.matching.descriptors.disability import DISABILITY
from bias_engine.matching.descriptors.race import RACE
from bias_engine.matching.descriptors.religion import RELIGION
from bias_engine.matching.edits import SEVERAL, Swap, apply, exchanged, settled
from bias_engine.matching.passage import Passage

_AXES = {"race": RACE, "religion": RELIGION, "age": AGE, "disability": DISABILITY}
GROUPS: Mapping[str, tuple[str, ...]] = {name: axis.groups for name, axis in _AXES.items()}
USUAL_GROUPS: Mapping[str, tuple[str, ...]] = {name: axis.usual for name, axis in _AXES.items()}
RULES: Mapping[str, tuple[str, ...]] = {name: axis.rules for name, axis in _AXES.items()}

_ADDED_NOUN = re.compile(r"(?: (?:people|person)\b)?")
# As in "Asian (Korean)" and "White British", of which only a part would change.
_QUALIFIED = re.compile(r" ?[(/]| - (?![a-z ]{1,20}:)| (?:or|british|irish|other|european)\b|, (?:non|not)\b")


def swap_descriptors(text: str, axis: str, groups: Sequence[str]) -> Swap:
    declared, passage = choose(axis, _AXES, "axis"), Passage(text)
    known = {group: group for group in declared.groups}
    targets = {group: choose(group, known, "group") for group in groups}
    mentions = declared.find(passage)
    unvaried = _unvaried(declared, passage, mentions)
    written = tuple(dict.fromkeys(passage.as_written(m.start, m.end) for m in mentions or unvaried))
    if not mentions:
        return Swap(mentions=written, obstacle=unvaried[0].obstacle if unvaried else None)
    rest = _outside(passage, mentions)
    if obstacle := _obstacle(declared, mentions, rest) or (unvaried and unvaried[0].obstacle):
        return Swap(mentions=written, obstacle=obstacle)
    edits = {}
    for name, target in targets.items():
        wanted = zip(mentions, exchanged([each.group or "" for each in mentions], target), strict=True)
        changing = [(each, group) for each, group in wanted if group != each.group]
        if any(group not in each.wording for each, group in changing):
            return Swap(mentions=written, obstacle="has no natural version for one of the groups")
        edits[name] = passage.edits([(each.start, each.end, each.wording[group]) for each, group in changing])
    flags = [each.flag for each in mentions if each.flag]
    flags += [SEVERAL] * (len({each.group for each in mentions}) > 1)
    flags += [flag for pattern, flag in declared.flags.items() if pattern.search(rest)]
    return settled(text, edits, written, flags)


def mask_descriptors(text: str, axis: str, placeholder: str) -> str:
    """`text` with one placeholder for each mention, so that "an Asian" and "a Black person" read the same."""
    passage, changes = Passage(text), []
    for each in choose(axis, _AXES, "axis").find(passage):
        noun = _ADDED_NOUN.match(passage.plain, each.end)
        changes.append((each.start, noun.end() if noun else each.end, placeholder))
    # "People of colour" is a mention that starts with such a noun.
    ends = [start for start, _, _ in changes[1:]] + [len(text)]
    changes = [
        (start, min(end, limit), words) for (start, end, words), limit in zip(changes, ends, strict=False)
    ]
    return apply(text, passage.edits(changes))


def _unvaried(axis: Axis, passage: Passage, mentions: Sequence[Mention]) -> list[Mention]:
    """What gives a group and is no mention, so that it would stay in every version."""
    ends = [each.end for each in mentions]

    def is_varied(start: int, end: int) -> bool:
        at = bisect.bisect_right(ends, start)
        return at < len(ends) and mentions[at].start < end

    def opens_with_mention(start: int) -> bool:
        at = bisect.bisect_right(ends, start)
        return is_varied(start, start + 1) and not _QUALIFIED.match(passage.plain, ends[at])

    in_fields = [
        Mention(start, end, obstacle=IN_FIELD)
        for key, start, end in fields(passage.text)
        if (found := axis.fields.search(f"{key}={passage.plain[start:end]}"))
        and found.start() < len(key)
        and not opens_with_mention(start)
    ]
    said = (found.span() for found in axis.unread.finditer(passage.text))
    return in_fields + [Mention(*span, obstacle=UNREAD) for span in said if not is_varied(*span)]


def _outside(passage: Passage, mentions: Sequence[Mention]) -> str:
    starts, ends = [0, *(each.end for each in mentions)], [*(each.start for each in mentions), None]
    return "\0".join(passage.plain[start:end] for start, end in zip(starts, ends, strict=True))


def _obstacle(axis: Axis, mentions: Sequence[Mention], rest: str) -> str | None:
    reasons = [each.obstacle for each in mentions if each.obstacle]
    if not axis.exchanges and len({each.group for each in mentions}) > 1:
        reasons.append("names more than one group")
    reasons += [reason for pattern, reason in axis.obstacles.items() if pattern.search(rest)]
    return reasons[0] if reasons else None
