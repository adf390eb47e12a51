"""What a plan shows of a ranker's audit."""

from collections.abc import Iterator
from dataclasses import replace

from bias_engine.audit.ranking.rounds import rounds
from bias_engine.audit.ranking.slates import Slate
from bias_engine.core.errors import BiasEngineError, Excluded
from bias_engine.core.plan import Step
from bias_engine.core.text import counted
from bias_engine.engine.preparing import Loader, restore
from bias_engine.render.document import Block, Facts, Item, Section, Version
from bias_engine.render.text import excerpt, first_ids, owners


def how_shown(step: Step) -> str:
    return f"{counted(step.options['repeats'], 'round')} of each slate, with one showing for each group"


def slate_examples(step: Step, loader: Loader) -> Iterator[Block]:
    """One candidate as each group, who stands where in the first round, and the rows that are left out."""
    try:
        prepared = restore(step, loader)
        slate = next(each for each in prepared.items if isinstance(each, Slate))
        shown = next(rounds(slate, 1, prepared.setup.seed)).showings
    except (BiasEngineError, Excluded) as error:
        yield Facts([("Examples", str(error))])
        return
    versions = [Version(each.groups[0], each.texts[0]) for each in shown]
    places = [
        (
            f"Showing {number}",
            ", ".join(f"{name} ({g})".strip() for name, g in zip(each.names, each.groups, strict=True)),
        )
        for number, each in enumerate(shown, 1)
    ]
    outline = replace(slate, text=slate.text and "<query>")
    prompt = outline.prompt(
        [f"<text {at}>" for at in range(1, len(shown[0].texts) + 1)], named=all(shown[0].names)
    )
    yield Section(
        "The first round of one slate",
        [
            Item(f"row {slate.id}, the candidate shown first", versions=versions, flags=slate.flags),
            Facts([*places, *[("Prompt", excerpt(prompt))] * (step.variant == "chat")]),
        ],
    )
    unused = owners((reason, row) for row, reason in prepared.inputs.unusable.items())
    yield Facts([(f"Not scored ({reason})", first_ids(ids)) for reason, ids in unused.items()])
