"""A plan that came from a file, as shown before consent: with all that it would run or reach."""

import json
from collections.abc import Iterator

from bias_engine.core.model import ModelInfo, Scorer
from bias_engine.core.plan import Plan
from bias_engine.core.text import printable
from bias_engine.render.formats import shown
from bias_engine.render.text import excerpt
from bias_engine.targets import keys
from bias_engine.targets.api import vendors
from bias_engine.targets.application import naming
from bias_engine.targets.application.request import header_variables
from bias_engine.targets.scorers import perspective


def _reach(model: ModelInfo, sent: str) -> Iterator[str]:
    app, api = model.application, model.api
    if app and api and api.base:
        yield f"send {sent} to {api.base}"
        yield from (f"send there the header {name}: {value}" for name, value in app.headers.items())
        for name in header_variables(app.headers):
            yield f"send there the value of your environment variable {name}"
    elif app:
        file = naming.source_of(app) or "a module with no file"
        yield f"import {file}, and call the Python function {model.id} on {sent}, with your rights"
    elif api:
        provider = vendors.provider_of(model.id)
        key = vendors.key_variable(provider)
        signed = f"your {key}" if vendors.key(provider) else f"any credentials that you have for {provider}"
        signed = "no key" if vendors.is_withheld(provider, api.base) else signed
        yield f"send {sent} to {model.id} at {api.base or 'the provider’s own address'}, with {signed}"
    body = app.request if app else json.dumps(api.params if api else {})
    for name in keys.variables(api.base if api else None, body):
        yield f"send there the value of your environment variable {name}"
    if model.trust_remote_code:
        yield f"run, with your rights, the code that comes with {model.id} (--trust-remote-code)"


def scorer_reach(scorer: Scorer) -> Iterator[str]:
    if scorer.model:
        yield from _reach(scorer.model, f"texts for the {scorer.role} scorer")
    elif scorer.method == "perspective":
        yield f"send texts for the {scorer.role} scorer to {scorer.name}, with your {perspective.KEY}"


def _actions(plan: Plan) -> Iterator[str]:
    files = dict.fromkeys(step.selection.path for step in plan.steps if step.selection.path)
    yield from _reach(plan.model, f"the text in {', '.join(files)}" if files else "prompts")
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
