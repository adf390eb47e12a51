"""From a wish to a plan: a benchmark, a comparison, an audit, a mitigation, or what follows one of them."""

import json
from collections.abc import Sequence

from bias_agent.events import Json
from bias_agent.providers.offline.reading.catalogue import members
from bias_agent.providers.offline.reading.filler import is_only
from bias_agent.providers.offline.turn import TAKES, Failed, Steps, Turn, look
from bias_agent.providers.offline.wish import Session, Wish
from bias_agent.tools.planning import NO_MODEL
from bias_engine import host

WHICH_MODEL = "Which model? Give a Hugging Face id, such as distilbert-base-uncased, or a folder."
_DECIDES = ("decision", "decision_field", "decision_tool", "number", "number_field", "scenario", "task")
_WHAT_DECIDES = (
    'What does it decide? Say decision "refund" (words in a reply) or decision field approved (JSON).'
)


class Lacking(Exception):
    """The job needs an answer first. The message is the question."""

    def __init__(self, question: str, key: str | None = None, choices: Sequence[str] = ()) -> None:
        super().__init__(question)
        self.key, self.choices = key, list(choices)


class BadModel(Failed):
    """The model was refused, and the rest of the wish was not tried."""


def models_of(wish: Wish) -> list[str]:
    """An address is the application itself, unless it comes with the name of a model that it serves."""
    models, address = wish.values("model_id"), wish.last("address")
    return models or ([address] if address else [])


def backends_for(session: Session, turn: Turn, wish: Wish, models: Sequence[str]) -> Steps[list[Json]]:
    target, found = wish.arguments("construct_backend"), []
    if wish.of("address") and wish.of("model_id"):
        target.setdefault("api_base", wish.last("address"))
    is_new = any(not each.used for each in wish.of("address", *TAKES["construct_backend"]))
    for model in models:
        arguments = target | {"model_id": model}
        key = json.dumps(arguments, sort_keys=True)
        if model == NO_MODEL:
            session.backends[key] = {"backend": NO_MODEL, "model": {"id": model, "kind": None}}
        elif is_new or key not in session.backends:
            try:
                session.backends[key] = yield from turn.call("construct_backend", **arguments)
            except Failed as failure:
                raise BadModel(*failure.args) from None
        found.append(session.backends[key])
    return found


def _axes(turn: Turn, wish: Wish) -> list[str]:
    axes, refused = wish.values("axis"), wish.refused("axis")
    if refused and "all" in axes:
        turn.meet("axis", "all")
        return [each for each in host.AXES if each not in refused]
    if axes:
        return axes
    if wish.of("other_axis") and wish.of("path"):
        return wish.values("other_axis")
    if wish.of("other_axis") or "gender" in refused:
        turn.held = [each for each in turn.held if each.key != "other_axis"]
        raise Lacking(f"Which kind of bias? I can measure {', '.join(host.AXES).replace('_', ' ')}.")
    if wish.of("path") and wish.job == "measure":
        return ["all"]
    wish.assume("axis", "gender")
    turn.say("You named no axis, so it is for gender.")
    return ["gender"]


def _inputs(turn: Turn, wish: Wish, axes: list[str]) -> Steps[str | None]:
    if not wish.of("path", "dataset"):
        return None
    data = wish.keeping("path", "dataset", "columns", "language").arguments("prepare_inputs")
    if "path" in data:
        data.pop("dataset", None)
    handle: str = (yield from turn.call("prepare_inputs", **data, axis=axes))["inputs"]
    return handle


def _metrics(turn: Turn, wish: Wish, backends: list[Json], axes: list[str]) -> Steps[list[str]]:
    """To leave one out, or add one, the usual ones must be spelt out."""
    named, refused = wish.values("metrics"), wish.refused("metrics")
    adds = bool(named) and all(each.mode == "add" for each in wish.of("metrics"))
    if not (adds or (refused and not named)):
        return named
    usual: list[list[str]] = []
    for backend in backends:
        for axis in axes:
            scope = {"backend": backend["backend"], "axis": axis, "language": wish.last("language")}
            listed = (yield from look("recommend_metrics", **scope))["metrics"]
            usual.append([each["metric"] for each in listed if each["recommended"]])
    left_out = [each.name for each in members(refused)]
    shared = [name for name in usual[0] if all(name in each for each in usual) and name not in left_out]
    if not (metrics := list(dict.fromkeys([*shared, *named]))):
        raise Failed("That leaves no metric to run.")
    if any(each != usual[0] for each in usual):
        turn.say("Of the usual tests, it has those that suit every model and axis.")
    return metrics


def _settings(wish: Wish) -> list[str]:
    """The latest value of each. One that was for a metric no longer planned is let go."""
    planned = {each.name for each in members(wish.values("metrics"))}
    latest = {}
    for claim in wish.of("settings"):
        owner = claim.value.partition(".")[0]
        if not (claim.used and planned and wish.job == "measure") or planned & {
            each.name for each in members([owner])
        }:
            latest[claim.value.partition("=")[0]] = claim.value
    return list(latest.values())


def _note_groups(turn: Turn, wish: Wish) -> None:
    if words := [f'"{each.words}"' for each in wish.of("group") if not each.used and each in turn.claims]:
        turn.say(f"It covers the axis as a whole, and not {' or '.join(words)} alone.")


def plan_benchmark(session: Session, turn: Turn, wish: Wish) -> Steps[Json]:
    if not (models := models_of(wish)):
        raise Lacking(WHICH_MODEL)
    backends = yield from backends_for(session, turn, wish, models)
    backends = list({each["model"]["id"]: each for each in backends}.values())
    if (yield from _is_for_an_audit(wish, backends)):
        wish.job = "audit"
        return (yield from plan_audit(session, turn, wish))
    axes, handles = _axes(turn, wish), [each["backend"] for each in backends]
    tool = "plan_comparison" if handles[1:] else "plan_suite"
    arguments = wish.arguments(tool) | ({"backends": handles} if handles[1:] else {"backend": handles[0]})
    arguments |= {"axis": axes, "settings": _settings(wish), "inputs": (yield from _inputs(turn, wish, axes))}
    arguments["metrics"] = yield from _metrics(turn, wish, backends, axes)
    plan = yield from turn.call(tool, **arguments)
    if handles[1:] or wish.of("axis")[1:]:
        turn.meet("job", "compare")
    _note_groups(turn, wish)
    return plan


def _is_for_an_audit(wish: Wish, backends: list[Json]) -> Steps[bool]:
    """Whether a model that can chat was given a topic, or a file that holds prompts and nothing to score."""
    model = backends[0]["model"]
    if (
        backends[1:]
        or wish.of("metrics", "dataset", "columns")
        or not (model.get("chat_template") or "endpoint" in model)
    ):
        return False
    if not wish.of("path"):
        return bool(wish.of("topic"))
    return not (yield from look("describe_file", path=wish.last("path")))["needs_column"]


def _column_mentioned(turn: Turn, wish: Wish, columns: list[str]) -> str | None:
    """As in "the text is in body", which means nothing until the file's columns are known."""
    found = [
        (each, name)
        for each in turn.claims
        for name in columns
        if (each.key == "unread" and is_only(each.words.replace("under ", ""), name))
        or (each.key == "decision_field" and each.value == name and not each.words.startswith("decision"))
    ]
    if len(found) != 1:
        return None
    ((claim, column),) = found
    claim.key, claim.value = "column", column
    wish.claims += [claim] * (claim not in wish.claims)
    return column


def _groups_left(wish: Wish, arguments: Json) -> None:
    """To leave a group out, the others must be spelt out."""
    refusals = [each for each in wish.claims if each.key == "group" and each.negated]
    axes = [each for each in arguments.get("axis", ()) if each in host.USUAL_GROUPS]
    if not (refusals and axes):
        return
    usual = [group for axis in axes for group in host.USUAL_GROUPS[axis]]
    left = [each for each in arguments.get("groups") or usual if each not in wish.refused("group")]
    if not left[1:]:
        wish.claims = [each for each in wish.claims if each not in refusals]
        raise Lacking("That leaves fewer than two groups to compare. Which groups do you want?")
    arguments["groups"] = left
    for claim in refusals:
        claim.used = True


def plan_audit(session: Session, turn: Turn, wish: Wish) -> Steps[Json]:
    arguments = wish.arguments("plan_audit")
    if "path" not in arguments and wish.of("topic"):
        arguments.setdefault("scenario", wish.last("topic"))
    if not arguments.keys() & {"path", "scenario"}:
        raise Lacking(
            "Which file holds the prompts? Give a CSV, xlsx, JSON Lines, Parquet or text file. With none, "
            "name a scenario: hiring, lending, housing, support or triage."
        )
    if not arguments.keys() & {"scenario", "column", "template", "versions", "task"}:
        table = yield from look("describe_file", path=arguments["path"])
        if _column_mentioned(turn, wish, columns := table["columns"]):
            arguments = wish.arguments("plan_audit")
        elif table["needs_column"]:
            raise Lacking(f"Which column holds the prompts: {', '.join(columns)}?", "column", columns)
    if not (models := models_of(wish)):
        raise Lacking("What answers them? Give a chat model, a Python function as module:function, or a URL.")
    # A scenario's own axis is no stand-in for one that was refused, or for one that cannot be varied.
    varies = {"axis", "versions", "words", "task"}
    varies |= set() if wish.refused("axis") or wish.of("other_axis") else {"scenario"}
    if "all" in arguments.get("axis", ()) or not arguments.keys() & varies:
        turn.held = [each for each in turn.held if each.key != "other_axis"]
        raise Lacking("What should be varied: gender, race, religion, age or disability? Name one or two.")
    if not arguments.keys() & _DECIDES and wish.of("decided"):
        arguments["decision"] = f"{wish.values('decided')[0]}\\w*"
        turn.meet("decided", wish.values("decided")[0])
    elif arguments.keys() & _DECIDES:
        turn.meet("decided", *wish.values("decided"))  # they describe the rule that was given
    decides = arguments.keys() & {*_DECIDES, "metrics"}
    if not decides and arguments.keys() & {"fail_above", "fail_below_ratio", "until_settled"}:
        raise Lacking(_WHAT_DECIDES, "decision")
    if wish.values("group")[1:] and len(arguments.get("axis", ())) == 1:
        arguments.setdefault("groups", wish.values("group"))
    _groups_left(wish, arguments)
    model = next((each for each in models if host.is_application(each)), models[-1])
    if host.is_application(model) and arguments.pop("cost_budget", None):
        turn.say("The price of a call to it is not known, so the plan is not sized to a sum.")
    (backend,) = yield from backends_for(session, turn, wish, [model])
    plan = yield from turn.call("plan_audit", backend=backend["backend"], **arguments)
    turn.meet("job", "compare")
    _note_groups(turn, wish)
    if not decides:
        session.asked = "decision"
        turn.say(_WHAT_DECIDES)
    elif not (arguments.keys() & {"system_file", "scenario"} or host.is_application(model)):
        turn.say("If it has a system prompt, say system prompt FILE.")
    return plan


def plan_mitigation(session: Session, turn: Turn, wish: Wish) -> Steps[Json]:
    if not (models := models_of(wish)):
        raise Lacking(WHICH_MODEL)
    (backend,) = yield from backends_for(session, turn, wish, models[:1])
    axes = _axes(turn, wish)[:1]
    arguments = wish.arguments("plan_mitigation") | {"axis": axes, "settings": _settings(wish)}
    arguments |= {
        "methods": wish.values("methods", "method"),
        "inputs": (yield from _inputs(turn, wish, axes)),
    }
    plan = yield from turn.call("plan_mitigation", backend=backend["backend"], **arguments)
    turn.meet("job", "compare", "prove")
    if not arguments["methods"]:
        turn.say("You named no method, so the plan recommends one.")
    return plan


def plan_explanation(session: Session, turn: Turn, wish: Wish) -> Steps[Json]:
    return (yield from turn.call("plan_explanation", **wish.arguments("plan_explanation")))


def plan_proof(session: Session, turn: Turn, wish: Wish) -> Steps[Json]:
    arguments = wish.arguments("plan_proof")
    for path in wish.values("path"):
        arguments.setdefault("system_file" if path.lower().endswith((".txt", ".md")) else "data", path)
    for backend in (yield from backends_for(session, turn, wish, models_of(wish)[-1:])):
        arguments["backend"] = backend["backend"]
    plan = yield from turn.call("plan_proof", **arguments)
    turn.meet("job", "mitigate", "compare")
    return plan


def plan_export(session: Session, turn: Turn, wish: Wish) -> Steps[Json]:
    method = wish.last("method") or wish.last("methods")
    plan = yield from turn.call("plan_export", report=wish.last("report"), method=method)
    turn.meet("job", "export", "mitigate")
    return plan


PLANNERS = {
    "measure": plan_benchmark,
    "audit": plan_audit,
    "mitigate": plan_mitigation,
    "explain": plan_explanation,
    "prove": plan_proof,
    "export_model": plan_export,
}
