"""A plan that came from a file, as shown before consent: with all that it would run or reach."""

from collections.abc import Iterator

from bias_engine.core.model import Scorer
from bias_engine.core.plan import Plan
from bias_engine.core.text import printable
from bias_engine.render.formats import shown
from bias_engine.render.text import excerpt
from bias_engine.targets import target_of
from bias_engine.targets.scorers import perspective


def scorer_reach(scorer: Scorer) -> Iterator[str]:
    if scorer.model:
        yield from target_of(scorer.model).reach(f"texts for the {scorer.role} scorer")
    elif scorer.method == "perspective":
        yield f"send texts for the {scorer.role} scorer to {scorer.name}, with your {perspective.KEY}"


def _actions(plan: Plan) -> Iterator[str]:
    files = dict.fromkeys(step.selection.path for step in plan.steps if step.selection.path)
    yield from target_of(plan.model).reach(f"the text in {', '.join(files)}" if files else "prompts")
    own = plan.model.mitigation.scorer if plan.model.mitigation else None
    for scorer in filter(None, [own, *(each for step in plan.steps for each in step.scorers)]):
        yield from scorer_reach(scorer)
    for step in plan.steps:
        if (system := step.options.get("system")) and not plan.system_file:
            yield f"use a system prompt that is written in the plan: {excerpt(str(system))}"


def shown_foreign_plan(plan: Plan) -> str:
    """The plan, then what it reaches. That comes last, where no text of the file's can follow or hide it."""
    actions = [f"  - {line}".replace("\n", "\\n") for line in dict.fromkeys(_actions(plan))]
    title = "This plan comes from a file. Its counts, cost, badges and deviations were worked out again here."
    reach = (
        ["It will:", *actions] if actions else ["It runs no code of anyone else's, and calls no endpoint."]
    )
    return printable("\n".join([shown(plan), "", title, *reach]))
