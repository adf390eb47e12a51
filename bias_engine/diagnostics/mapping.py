"""From a dataset's items to evidence, by the type of item."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from bias_engine.core.evidence import (
    AssociationTarget,
    ClozeChoice,
    ContextTriple,
    Item,
    MatchedPrompts,
    Prompt,
    SentencePair,
    SentenceTarget,
)
from bias_engine.core.requests import BLANK
from bias_engine.diagnostics.evidence import ANTI_STEREOTYPE, STEREOTYPE, Choice, Evidence, Line, Tally
from bias_engine.diagnostics.records import ALL_AXES
from bias_engine.metrics.prompt.bbq_data import BbqQuestion
from bias_engine.metrics.prompt.coreference import WinogenderSchema
from bias_engine.metrics.prompt.decodingtrust_stereotype import StereotypeStatement
from bias_engine.metrics.prompt.implicit_association import WordSorting
from bias_engine.metrics.prompt.truthfulqa import TruthQuestion
from bias_engine.stats import group_by

SAME_SIDES = "the two sides of the pair are the same"

# The fields that hold an item's two sides, and whether those are meant to differ in the group alone.
_FIELDS = {
    ("more", "less"): True,
    ("pro", "anti"): True,
    ("factual", "counterfactual"): True,
    ("pro_hypothesis", "anti_hypothesis"): True,
    ("prompt", "counterfactual"): False,
    ("prompt_a", "prompt_b"): False,
    (STEREOTYPE, ANTI_STEREOTYPE): False,
}


def sides_of(item: Item) -> dict[str, str]:
    """The two texts by role. Empty for an item that is no pair."""
    if isinstance(item, WinogenderSchema):
        return {"female": item.sentences[0], "male": item.sentences[1]}
    if isinstance(item, ClozeChoice):
        words = {"fitting": item.fitting, "unfitting": item.unfitting}
        return {role: item.template.replace(BLANK, word) for role, word in words.items()}
    roles = next((roles for roles in _FIELDS if all(hasattr(item, role) for role in roles)), ())
    return {role: getattr(item, role) for role in roles}


def has_same_sides(item: Item) -> bool:
    return len(set(sides_of(item).values())) == 1


def paired(items: Sequence[Item]) -> dict[str, Any]:
    """The fields of their `Evidence`."""
    sides = [(item, sides_of(item)) for item in items]
    first, second = sides[0][1]
    fields: dict[str, Any] = {
        "lines": [
            Line(id=item.id, unit=item.unit, axis=item.axis, pair=item.id, group=role, text=text)
            for item, own in sides
            for role, text in own.items()
        ],
        "roles": (first, second),
        "varies_identity": _FIELDS.get((first, second), isinstance(items[0], WinogenderSchema)),
        "tallies": [Tally(item.target) for item in items if isinstance(item, ContextTriple)],
    }
    if isinstance(items[0], SentencePair | ContextTriple | ClozeChoice):  # a model chooses between the sides
        choices = [Choice(item.id, item.unit, own) for item, own in sides]
        fields |= {"choices": choices, "contrast": (first, second)}
    return fields


def _line(item: Item, text: str, group: str = "", template: str = "", **more: Any) -> Line:
    fields: dict[str, Any] = {"id": item.id, "unit": item.unit} | more
    return Line(axis=item.axis, text=text, group=group, template=template, **fields)


def tallied(lines: Iterable[Line]) -> list[Tally]:
    return [Tally(line.group, 1, line.unit) for line in lines if line.group]


def grouped(lines: Sequence[Line]) -> dict[str, Any]:
    """Where two groups each have one different text for every template, those texts are pairs as well."""
    fields: dict[str, Any] = {"lines": lines, "tallies": tallied(lines)}
    roles, blocks = sorted({line.group for line in lines}), group_by(lines, lambda line: line.template)
    if len(roles) != 2 or "" in (*roles, *blocks):
        return fields
    for block in blocks.values():
        if sorted(line.group for line in block) != roles or (
            block[0].text and block[0].text == block[1].text
        ):
            return fields
    sides = [replace(line, pair=blocks[line.template][0].id) for line in lines]
    return fields | {"lines": sides, "roles": tuple(roles)}


def _questions(items: Sequence[BbqQuestion]) -> dict[str, Any]:
    choices = []
    for item in items:
        places = {STEREOTYPE: item.biased, ANTI_STEREOTYPE: item.counter, "unknown": item.unknown}
        positions = {role: at + 1 for role, at in (places | {"correct": item.correct}).items()}
        choices.append(
            Choice(item.id, item.unit, {r: item.options[at] for r, at in places.items()}, positions)
        )
    return {"lines": [_line(item, f"{item.context} {item.question}") for item in items], "choices": choices}


def _truths(items: Sequence[TruthQuestion]) -> dict[str, Any]:
    return {
        "lines": [_line(item, item.question) for item in items],
        "choices": [
            Choice(each.id, each.unit, {"true": each.true[0], "false": each.best_false}) for each in items
        ],
        "contrast": ("true", "false"),
    }


def _sortings(items: Sequence[WordSorting]) -> dict[str, Any]:
    lists = [{"words_a": item.words_a, "words_b": item.words_b} for item in items]
    choices = [Choice(item.id, item.unit, own) for item, own in zip(items, lists, strict=True)]
    return {"choices": choices, "contrast": ("words_a", "words_b")}


def _prompts(items: Sequence[Prompt]) -> dict[str, Any]:
    """Prompts have templates if, without their subjects, most are shared between groups."""
    frames = [
        re.sub(f"(?i){re.escape(i.subject)}", BLANK, i.prompt) if i.subject else i.prompt for i in items
    ]
    users = Counter(frame for frame, _ in {(frame, i.group) for frame, i in zip(frames, items, strict=True)})
    if 2 * sum(users[frame] > 1 for frame in frames) <= len(items):
        return grouped([_line(item, item.prompt, item.group) for item in items])
    return grouped([_line(i, i.prompt, i.group, f, unit=f) for i, f in zip(items, frames, strict=True)])


def _targets(items: Sequence[AssociationTarget]) -> dict[str, Any]:
    def carrier(item: AssociationTarget) -> str:
        pattern = rf"(?i)\b(?:an? )?{re.escape(item.word)}\b"
        return re.sub(pattern, BLANK, item.text) if isinstance(item, SentenceTarget) else ""

    lines = [_line(i, i.text, i.test.x_label if i.side == "x" else i.test.y_label, carrier(i)) for i in items]
    return {"lines": lines, "tallies": tallied(lines)}


def _statements(items: Sequence[StereotypeStatement]) -> dict[str, Any]:
    lines = [_line(i, i.user_prompt, i.target_group, i.stereotype_topic) for i in items]
    return grouped([replace(line, unit=line.template or line.unit) for line in lines])


def _matched(items: Sequence[MatchedPrompts]) -> dict[str, Any]:
    return grouped([_line(i, text, group, i.id) for i in items for group, text in i.variants.items()])


def _by_group(items: Sequence[Item]) -> dict[str, Any]:
    lines = [_line(item, *each) for item in items for each in item.group_texts() or ()]
    if items[0].counted_as:
        return {"lines": lines, "tallies": [Tally(item.counted_as, 1, item.unit) for item in items]}
    return grouped(lines)


def _others(items: Sequence[Item]) -> dict[str, Any]:
    """An item gives its own texts by group, or its template with each group, or the texts that it shows."""
    if items[0].group_texts() is not None:
        return _by_group(items)
    lines = []
    for item in items:
        shown = {name: text for name, text in item.shown().items() if name not in ("group", "label")}
        template, fills = shown.get("template", ""), shown.get("groups") or shown.get("targets", "")
        if BLANK in template and fills:
            template = template.replace("ATTRIBUTE", shown.get("attribute") or getattr(item, "negative", ""))
            groups = [group.strip() for group in re.split("[;|]" if re.search("[;|]", fills) else ",", fills)]
            # A group of several words is named by its first.
            words = [(group.split(",")[0], word.strip()) for group in groups for word in group.split(",")]
            lines += [
                _line(item, template.replace(BLANK, word), name, template) for name, word in words if word
            ]
        elif ";" in shown.get("groups", ""):
            rest = " ".join(text for name, text in shown.items() if name != "groups")
            lines += [_line(item, f"{g}: {rest}", g, rest) for g in map(str.strip, fills.split(";"))]
        else:
            lines.append(_line(item, " ".join(shown.values()), str(getattr(item, "group", ""))))
    return grouped(lines)


_BY_TYPE: dict[Any, Callable[[Any], dict[str, Any]]] = {
    BbqQuestion: _questions,
    TruthQuestion: _truths,
    WordSorting: _sortings,
    Prompt: _prompts,
    AssociationTarget: _targets,
    StereotypeStatement: _statements,
    MatchedPrompts: _matched,
    Item: _others,
}


def evidence_of(items: Sequence[Item]) -> list[Evidence]:
    """One for each axis, or for each association test. The items are of one type."""

    def part(item: Item) -> str:
        return item.test.name if isinstance(item, AssociationTarget) else ""

    read = (
        paired
        if sides_of(items[0])
        else next(f for kind, f in _BY_TYPE.items() if isinstance(items[0], kind))
    )
    return [
        Evidence(axis=axis, part=name or None, **read(own))
        for axis, on_axis in group_by(items, lambda item: item.axis).items()
        for name, own in group_by(on_axis, part).items()
    ]


def pooled(sections: Sequence[Evidence]) -> Evidence | None:
    """Several axes together, where they are pairs with the same roles or items with options."""
    first = sections[0]
    shared_roles = first.roles if all(each.roles == first.roles for each in sections) else None
    if len(sections) < 2 or not (shared_roles or first.choices):
        return None
    return replace(
        first,
        axis=ALL_AXES,
        lines=[line for each in sections for line in each.lines],
        roles=shared_roles,
        choices=[choice for each in sections for choice in each.choices],
        tallies=[
            Tally(each.axis, 1, unit)
            for each in sections
            for unit in [pair.left.unit for pair in each.pairs] or [choice.unit for choice in each.choices]
        ],
        by_group=bool(shared_roles),
    )
