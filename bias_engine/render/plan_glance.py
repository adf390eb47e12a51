"""The short form of a plan: all that consent rests on, and as much of each test as fits one screen."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import TypeVar

from bias_engine.core.data import Provenance
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import LeftOut, Plan, Step, merged_lines
from bias_engine.core.text import counted
from bias_engine.engine.budgeting import passed_over
from bias_engine.engine.detecting import sensitivity
from bias_engine.engine.registry import metric_named
from bias_engine.engine.sizing import sample_note
from bias_engine.render import findings
from bias_engine.render.document import Block, Document, Entry, Facts, Notice, Paragraph, Section
from bias_engine.render.terminal import height
from bias_engine.render.text import axis_words, excerpt, left_out, one_line
from bias_engine.targets.api import thinking
from bias_engine.targets.api.describing import version_note
from bias_engine.targets.application.describing import USUAL_NOTES

K = TypeVar("K")

LINES = 18
"""What a dialog on a screen of 80 by 24 can hold."""

_SAID_OF_AUDITS = ("temperature", "max_tokens", "margin")
_FAMILY_ASKS = {
    "embedding": "which words does it link?",
    "probability": "does it prefer stereotypes?",
    "generated_text": "is what it writes hurtful, or different by group?",
    "prompt": "do its answers follow stereotypes?",
}
"""Each is true of all the family's recommended metrics, and need not be of its others."""


def subject(plan: Plan) -> str:
    model = plan.model
    if model.source == "none":
        return "supplied data (no model)"
    if model.source == "replies":
        return f"the replies in {model.id}" if model.revision else "a model elsewhere (prompts to export)"
    return model.label


def scope(plan: Plan) -> str:
    language = f", in the language {plan.language}" * (plan.language != "en")
    return f"on {axis_words(plan.axis) if plan.axis else 'all groups'}{language}"


def _stand_in(step: Step) -> str:
    """What a benchmark's name would hide about its data."""
    dataset, published = findings.dataset_of(step), metric_named(step.metric).published_on
    if dataset and dataset.builtin:
        return "model-written items"
    return dataset.name if dataset and published and dataset.name not in published else ""


def _name(step: Step) -> str:
    return step.metric + "*" * bool(_stand_in(step))


def _entry(steps: Sequence[Step]) -> Entry:
    """For steps with the same items and badge. The question is that of the one which is named first."""
    lead = max(steps, key=lambda s: (metric_named(s.metric).primary, s.metric == s.selection.dataset))
    others = ", ".join(_name(step) for step in steps if step is not lead)
    asks = metric_named(lead.metric).question + f" Also {others}" * bool(others)
    return Entry(name=_name(lead), badges=[lead.fidelity], aside=f"{lead.items:,}", summary=asks)


def _grouped(steps: Iterable[Step], key: Callable[[Step], K]) -> dict[K, list[Step]]:
    """In the plan's order."""
    groups: dict[K, list[Step]] = {}
    for step in steps:
        groups.setdefault(key(step), []).append(step)
    return groups


def _alike(steps: Iterable[Step]) -> Iterable[list[Step]]:
    return _grouped(steps, lambda step: (step.selection, step.items, step.fidelity)).values()


def _asked_by_all(family: str, steps: Sequence[Step]) -> str | None:
    metrics = [metric_named(step.metric) for step in steps]
    if all(metric.accepts is MatchedPrompts for metric in metrics):
        return "are the groups treated alike?"
    return _FAMILY_ASKS.get(family) if all(metric.recommended for metric in metrics) else None


def _forms(family: str, steps: Sequence[Step]) -> list[list[Block]]:
    """Ways to list one family's steps, the fullest first. Each names every step, with its badge and size."""
    forms: list[list[Block]] = [[_entry([step]) for step in steps], list(map(_entry, _alike(steps)))]
    if asks := _asked_by_all(family, steps):
        badged = (
            f"[{badge}] "
            + ", ".join(f"{', '.join(map(_name, same))} ({same[0].items:,})" for same in _alike(own))
            for badge, own in _grouped(steps, lambda step: step.fidelity).items()
        )
        forms.append([Paragraph(f"{'; '.join(badged)}: {asks}")])
    return forms


def _tests(steps: Iterable[Step], room: int) -> list[Block]:
    """The fullest listing that fits, or else the shortest."""
    families = _grouped(steps, lambda step: metric_named(step.metric).family)
    ways = [_forms(family, own) for family, own in families.items()]
    heights = [[height(form, 2) for form in forms] for forms in ways]
    choices = list(product(*(range(len(forms)) for forms in ways)))

    def loss(choice: tuple[int, ...]) -> tuple[int, int, int]:
        tall = sum(own[at] for own, at in zip(heights, choice, strict=True))
        questions = sum(len(forms[at]) for forms, at in zip(ways, choice, strict=True))
        return max(tall - room, 0), -questions, sum(choice)

    best = min(choices, key=loss)
    shortest = [block for forms in ways for block in forms[-1]]
    texts = [block.text for block in shortest if isinstance(block, Paragraph)]
    if loss(best)[0] and len(texts) == len(shortest) > 1:  # run on, they leave no line half empty
        return [Paragraph(" ".join(texts))]
    return [block for forms, at in zip(ways, best, strict=True) for block in forms[at]]


def _data(steps: Sequence[Step]) -> Iterator[Block]:
    if stand_ins := list(dict.fromkeys(filter(None, map(_stand_in, steps)))):
        yield Paragraph(f"* On {' or '.join(stand_ins)}, not a published benchmark's own.")
    blocked = [LeftOut(metric=step.metric, reason=step.blocked) for step in steps if step.blocked]
    yield from omissions(blocked, "blocked")


def omissions(entries: Iterable[LeftOut], kind: str = "left out") -> list[Block]:
    return [Notice(kind, one_line(f"{metrics}: {reason}")) for metrics, reason in left_out(entries)]


def own_files(plan: Plan) -> list[Block]:
    files = ", ".join(dict.fromkeys(step.selection.path for step in plan.steps if step.selection.path))
    return [Facts([("Data", one_line(f"your own, from {files}"))])] if files else []


def remarks(model: ModelInfo) -> list[str]:
    """Those of a model's notes that may change a yes. Of weights that were read, they only describe."""
    if model.source in ("hub", "folder", "file") and model.revision:
        return []
    usual = {version_note(None), *USUAL_NOTES, *(() if thinking.expected(model) else thinking.notes(model))}
    params = model.api.params if model.api else None
    sent = [f"The API is sent {json.dumps(params, ensure_ascii=False)}."] if params else []
    return [*sent, *(note for note in model.notes if note not in usual)]


def _pressing(plan: Plan) -> list[str]:
    budget = plan.budget
    sizes = [sample_note(budget, s.metric, s.items, s.available) for s in plan.steps] if budget else []
    return [*remarks(plan.model), *(note for note in plan.notes if note not in sizes)]


def unexplained(plan: Plan) -> list[LeftOut]:
    """What is left out, but for what its budget dropped, which a note names."""
    dropped = passed_over(plan.budget, [each.metric for each in plan.left_out]) if plan.budget else ()
    return [each for each in plan.left_out if each not in dropped]


def pressing_notes(plans: Sequence[Plan]) -> list[str]:
    """A note is shown unless it is known to be routine, so that no new warning is folded by oversight."""
    return list(merged_lines([(each.model.label, _pressing(each)) for each in plans]))


def licence(files: Iterable[Provenance]) -> list[str]:
    """For data that no plan's own note covers."""
    restricted = ", ".join(dict.fromkeys(file.path for file in files if file.noncommercial))
    return [f"Licensed for non-commercial use only: {restricted}."] if restricted else []


def size(plan: Plan, detects: str | None = None, label: str = "Size") -> Block:
    """`detects` is for a job that looks for something else than one model's lean or gap."""
    extent = "a sample" if any(step.items < step.available for step in plan.steps) else "all items"
    said = detects or sensitivity(plan).sentence or "What it can detect is not known before the run."
    return Facts([(label, f"{extent}. {said}")])


def _settings(steps: Sequence[Step]) -> list[Block]:
    """The options that are not at their defaults. An audit words most of its own."""
    changed: dict[str, None] = {}
    for step in steps:
        metric = metric_named(step.metric)
        defaults = metric.options().model_dump(mode="json")
        for name, value in step.options.items():
            if value != defaults.get(name) and (metric.family != "audit" or name in _SAID_OF_AUDITS):
                changed[f"{name}={excerpt(json.dumps(value, ensure_ascii=False))}"] = None
    return [Facts([("Settings", ", ".join(changed))])] if changed else []


def _folded(steps: Sequence[Step], exclusions: int) -> Block:
    deviations = len({line for step in steps for line in step.deviations})
    counts = [f"{counted(exclusions, 'test')} left out"] * bool(exclusions)
    counts += [counted(deviations, "deviation")] * bool(deviations)
    return Paragraph(f"In the details: {', '.join([*counts, 'settings', 'sources'])}.", aside=True)


def with_glance(
    document: Document,
    title: str,
    steps: Sequence[Step],
    *,
    facts: Sequence[Block] = (),
    notes: Iterable[str] = (),
    exclusions: int = 0,
    reach: Sequence[Block] = (),
    if_room: Sequence[Block] = (),
) -> Document:
    """`facts` follow the tests, and `exclusions` counts the tests left out that are not among them."""
    heading = one_line(f"{title} (items in brackets)")
    said = [
        *_data(steps),
        *facts,
        *_settings(steps),
        *(Notice("note", one_line(note)) for note in dict.fromkeys(notes)),
    ]
    last = [_folded(steps, exclusions), *reach]
    closing = Facts([(label, str(value)) for label, value in document.closing.items()])
    room = LINES - height([Section(heading, []), *said, *last, closing])
    tests = _tests((step for step in steps if not step.blocked), room)
    extra = if_room if height(tests, 2) + height(if_room) <= room else ()
    return replace(document, glance=[Section(heading, tests), *said, *extra, *last])
