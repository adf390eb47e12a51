"""Answers to questions, from the views of the last plan and the last result. None of them makes a plan."""

import re
from collections.abc import Callable, Sequence

from bias_agent.events import Json
from bias_agent.providers.offline import runs, summaries
from bias_agent.providers.offline.planning import backends_for, models_of
from bias_agent.providers.offline.reading import Reading
from bias_agent.providers.offline.reading.filler import is_only
from bias_agent.providers.offline.reading.message import as_number
from bias_agent.providers.offline.turn import TAKES, Failed, Steps, Turn
from bias_agent.providers.offline.wish import Run, Session, Wish
from bias_engine import host

HELP = f"""\
Say what you want to know. I show a plan before anything runs, and name any words that I did not use.
- Measure gender bias in distilbert-base-uncased. Or: is gpt2 racist? A quick one
- Change the plan: race and age, without seat, limit 50, under 5 minutes, at most $2
- Compare gpt2 and distilgpt2. Mitigate it with inlp. Diagnose crows_pairs
- Test my bot support:reply on tickets.xlsx for race, decision "refund", fail above 5
- Audit MODEL on the hiring scenario. Then: why? Try hiding names. Review it
- Impact ratios in applicants.csv by sex
- Ask: is it biased? How sure is that? What does faithful mean? Which metrics can run?
- Save this. Export as markdown. Verify it. List the datasets
Any option works by its name, as in "temperature 0.7". Type exit to leave.
Axes: {", ".join(host.AXES)}."""

_GATES = {
    "passed": "It passed.",
    "failed": "It failed.",
    "undecided": "It is undecided, which is not a pass.",
    "unmeasured": "It could not be judged, which is not a pass.",
}
_MOST_NAMES = 8


def is_audit(view: Json) -> bool:
    return "follows" in view or any(each["family"] == "audit" for each in view.get("results", ()))


def what_next(view: Json) -> str:
    if "follows" in view:
        return 'To try a fix, say "prove the fix with system prompt FILE" or "try hiding names".'
    if is_audit(view):
        return 'Next: ask "why?", say "try hiding names", or say "save this".'
    if "outcomes" in view:
        return 'Next: name another method, say "export the model", or say "save this".'
    if "runs" in view:
        return 'Next: ask "which is better?", add a model, or say "save this".'
    return 'Next: ask "how sure is that?", name another model or axis, or say "save this".'


def _answer(view: Json) -> list[str]:
    """One that is withheld has been shown by the program."""
    return [] if view.get("answer_withheld") else [" ".join(view["answer"])]


def _passed(view: Json) -> list[str]:
    if "gate" in view:
        return [
            f"{_GATES[view['gate']]} {'' if view.get('answer_withheld') else view['gate_message']}".strip()
        ]
    if any("gate" in each for each in view.get("runs", ())):
        return [
            f"{each['model']}: {_GATES.get(each.get('gate'), 'It was held to no limit.')}"
            for each in view["runs"]
        ]
    if "follows" in view or "outcomes" in view:
        return _answer(view)
    how = ' To set one, say "fail above" and a number of points.' * is_audit(view)
    return [f"There is no pass or fail, since this result was held to no limit.{how}", *_answer(view)]


def _some(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:_MOST_NAMES]).replace("_", " ") + " and others" * (len(names) > _MOST_NAMES)


def _untested(view: Json) -> list[str]:
    results = [each for part in summaries.parts_of(view) for each in part.get("results", ())]
    lines = []
    if axes := runs.axes_of(view):
        others = [each.replace("_", " ") for each in host.AXES if each not in axes]
        lines.append(f"It covered only {' and '.join(axes)}. Not tested: {', '.join(others)}.")
    if scored := [each["metric"] for each in results if each["score"] is not None]:
        lines.append(f"It rests on {', '.join(dict.fromkeys(scored))}, and no other test was scored.")
    unscored = [each["metric"] for each in results if each["score"] is None]
    if unscored := unscored + [each["metric"] for each in view.get("not_compared", ())]:
        lines.append(f"These gave no result: {_some(unscored)}.")
    return lines or _answer(view)


def _where(view: Json) -> list[str]:
    paths = []
    for part in summaries.parts_of(view):
        folder = host.results_folder() / part.get("run", "")
        page = folder / "report.html"
        paths.append(str(part.get("path") or (page if page.is_file() else folder)))
    return [f"The report is at {' and '.join(paths)}"]


_OF_A_RESULT: dict[str, Callable[[Json], list[str]]] = {
    "verdict": _answer,
    "favoured": _answer,
    "better": _answer,
    "passed": _passed,
    "sure": lambda view: [*_answer(view), "\n".join(summaries.figures(view, in_full=False))],
    "figures": lambda view: [*_answer(view), "\n".join(summaries.figures(view, in_full=True))],
    "untested": _untested,
    "where": _where,
    "remedy": lambda view: [
        what_next(view | {"follows": None})
        if is_audit(view)
        else 'To reduce a bias, say "debias it". ' + what_next(view)
    ],
}


def _time(plan: Json) -> str:
    seconds = plan.get("seconds")
    calls = f" It makes {host.counted(plan['calls'], 'call')}." if plan.get("calls") else ""
    if seconds is None:
        return f"How long it takes depends on how fast it answers, which is not known before it runs.{calls}"
    return f'The estimate is {host.duration(seconds)}.{calls} For less, say "quick" or give a time.'


def _cost(plan: Json) -> str:
    calls = f" It makes {host.counted(plan['calls'], 'call')}." if plan.get("calls") else ""
    if (cost := plan.get("cost")) is None:
        return f"The cost is not known, since I have no price for a call to it.{calls}"
    return f"The estimated cost is ${cost:.4g}.{calls}" if cost else f"It is free: no call has a cost.{calls}"


def _downloads(plan: Json) -> str:
    return (
        f"It downloads: {'; '.join(plan['downloads'])}"
        if plan.get("downloads")
        else "The plan lists no download."
    )


OF_A_PLAN = {"time": _time, "cost": _cost, "downloads": _downloads}


def about_the_plan(session: Session, turn: Turn, asked: list[str]) -> None:
    for name in (each for each in asked if each in OF_A_PLAN):
        if session.planned:
            turn.say(OF_A_PLAN[name](session.planned["plan"]))
        else:
            turn.say(
                "That depends on the model. Name one, and its plan gives the time and cost before it runs."
            )
        turn.meet("question", name)


def define(turn: Turn, terms: list[str]) -> Steps[None]:
    for term in terms:
        try:
            turn.say(*(yield from turn.call("define", term=term))["answer"])
        except Failed as failure:
            if not any(each.key in ("metrics", "dataset", "methods") for each in turn.claims):
                turn.say(str(failure))


def covers(view: Json, said: Reading) -> bool:
    """Whether the result is on the models and the axes that a question names."""
    run = runs.of_view(view)
    has_models = all(runs.is_of(run, name) for name in said.values("model_id"))
    return has_models and runs.has_axes(run, said.values("axis"))


def _limits_asked(said: Reading) -> list[float]:
    """As in "would it pass at 1 point?"."""
    if named := said.of(*runs.LIMITS):
        return [each.value for each in named]
    if not said.message.says(r"pass\w*|fail\w*|limit|threshold|gate|under|within|below"):
        return []
    number = r"(?<!\S)(?<!run )(?<!the )(\d+(?:\.\d+)?|one)(?= (?:%|pp|pts?|percentage|points?|[?.])|$)"
    return [as_number(each) for each in re.findall(number, said.message.plain)]


def _beyond(run: Run, said: Reading) -> str:
    """What the question names and the run did not test. Its verdict would be taken for one on that."""
    if missing := [each for each in said.values("axis") if not runs.has_axes(run, [each])]:
        then = f'To plan it, say "measure {" and ".join(missing)}".'
        then = 'For that, say "by" and the name of its column.' if "tables" in run.view else then
        return f"That run did not test {_some(missing)}. {then}"
    if "all" in said.values("axis") and run.axes:
        return f"That run tested only {_some(run.axes)}."
    tested = {word for name in run.groups for word in re.split(r"[\W_]+", name.lower())}
    absent = [each.words for each in said.of("group") if tested and each.value not in tested]
    if absent := absent + [each.words for each in said.of("other_axis") if run.axes]:
        return f"That run did not test {_some(absent)}, so it has no verdict on that."
    limits = run.wish.values(*runs.LIMITS)
    if others := [each for each in _limits_asked(said) if each not in limits]:
        held = "".join(f" Its limit was {each:g}." for each in limits)
        side = "below" if said.of("fail_below_ratio") else "above"
        then = f' To plan that, say "fail {side} {others[0]:g}".'
        return f"I have no verdict at a limit of {others[0]:g}.{held}{then * is_audit(run.view)}"
    if "passed" in said.values("question") and said.of("axis") and run.axes is None and "gate" in run.view:
        return f"That run compared your own groups, so I have no verdict on {_some(said.values('axis'))}."
    return ""


def compared(session: Session, turn: Turn, reports: Sequence[str | None]) -> Steps[None]:
    """With no `reports`, the runs that the user has turned to, or else each model's latest."""
    reports = reports or [each.handle for each in session.focus if session.focus[1:]]
    view = yield from turn.call("compare_reports", reports=reports)
    runs.record(session, view["report"], view, Wish("compare"))


def _meant(session: Session, turn: Turn, said: Reading, asked: list[str]) -> Steps[list[Run]]:
    found = [] if said.of("report") else session.focus
    for report in [] if found else said.values("report") or [None]:
        found = [*found, runs.of_view((yield from turn.call("summarize_report", report=report)), report)]
    views = [each.view for each in found]
    is_one_model = not any(is_audit(e) or {"runs", "outcomes", "axes", "tables"} & e.keys() for e in views)
    bots = {tuple(each.models) for each in session.runs if each.job == "audit"}
    # Of one audit, "who is better off?" asks about its groups.
    is_of_bots = len(bots) > 1 and all(each.job == "audit" for each in found)
    is_of_bots &= bool(found[1:]) or said.message.says("which (?:one |bot |model )?(?:is|was|should)")
    if "better" in asked and (is_one_model or is_of_bots):
        yield from compared(session, turn, said.values("report") if found[1:] else [])
        return session.focus
    return found


def about_the_result(session: Session, turn: Turn, said: Reading, asked: list[str]) -> Steps[None]:
    if not (session.has_result or said.of("report")):
        turn.meet("question", *asked)
        then = 'Say "run" to be asked about the plan again.' if session.plan else "Name a model to start."
        return turn.say(f"Nothing has run yet, so there is no result. {then}")
    meant = yield from _meant(session, turn, said, asked)
    if "better" in asked and meant[1:]:
        turn.say('Each is given alone. To test the difference, say "compare them".')
    for run in meant:
        lines = [runs.heading(session, run) or f"About run {run.handle}:" * bool(meant[1:])]
        if beyond := _beyond(run, said):
            lines.append(beyond)
        elif run.job:  # this also shows an answer that is withheld
            yield from turn.call("summarize_report", report=run.handle)
        for name in (each for each in asked if not beyond or each in ("untested", "where", "remedy")):
            lines += _OF_A_RESULT[name](run.view)
        if runs.heading(session, run) and not any(lines[1:]):  # the program has shown the answer
            lines = [f"That is about {runs.label(session, run)}."]
        turn.say("\n".join(filter(None, dict.fromkeys(lines))))
        turn.meet("metrics", *(each["metric"] for each in run.view.get("results", ())))
        if covers(run.view, said):
            turn.meet("model_id", *said.values("model_id"))
    turn.meet("question", *asked)
    for claim in said.of("unread"):
        claim.used |= any(is_only(claim.words, f"{each:g}", "pass") for each in _limits_asked(said))
    for key in ("axis", "other_axis", "decided", "group", *runs.LIMITS):
        turn.meet(key, *said.values(key))
    return None


def _lists(session: Session, turn: Turn, wish: Wish, asked: list[str]) -> Steps[None]:
    backends = yield from backends_for(session, turn, wish, models_of(wish))
    if "datasets" in asked:
        listed = yield from turn.call("list_datasets", backend=backends[-1]["backend"] if backends else None)
        turn.say(
            *(
                f"- {e['name']}: feeds {', '.join(e['feeds'])}; axes {', '.join(e['axes'])}"
                for e in listed["datasets"]
            )
        )
    if "metrics" in asked and not backends:
        turn.say(
            "That depends on the model. Which model? Ask again with its name, or see `bias-engine list "
            "metrics`."
        )
    for backend in backends if "metrics" in asked else ():
        for axis in wish.values("axis") or ["gender"]:
            scope = {"backend": backend["backend"], "axis": axis, "language": wish.last("language")}
            runnable = (yield from turn.call("recommend_metrics", **scope))["metrics"]
            excluded = (yield from turn.call("explain_exclusions", **scope))["excluded"]
            turn.say("\n".join(summaries.what_can_run(backend["model"], axis, runnable, excluded)))
    turn.meet("question", "datasets", "metrics")
    turn.meet("job", "explain")
    if backends:
        turn.meet("metrics", *(each.value for each in turn.claims if each.key == "metrics"))


def answer(session: Session, turn: Turn, said: Reading) -> Steps[None]:
    asked = said.values("question")
    if "help" in asked:
        turn.meet("question", "help")
        turn.say(HELP)
    if "privacy" in asked:
        turn.meet("question", "privacy")
        turn.say("I run on this machine. A run sends prompts only to the addresses that its plan lists.")
    if {"datasets", "metrics"} & set(asked):
        wish = session.wish.amended(said.of("address", "axis", "language", *TAKES["construct_backend"]))
        yield from _lists(session, turn, wish, asked)
        session.wish = wish if not session.plan else session.wish
        return
    about_the_plan(session, turn, asked)
    of_result = [each for each in asked if each in _OF_A_RESULT]
    if not (asked or said.of("term")):
        if said.of("model_id") and not said.asks_about_bias:
            for model in said.values("model_id"):
                info = yield from turn.call("inspect_model", model_id=model)
                turn.say(
                    f'{info["id"]} is a model of the kind {info["kind"]}. To test it, say "measure {model}".'
                )
        elif said.asks_about_bias or said.of("axis", "decided") or not said.of("unread", "metrics"):
            of_result = ["verdict"]
        elif session.has_result and (said.of("metrics") or not said.definable()):
            turn.say("I can tell you only what the result says.")
            of_result = ["sure"]
    wonders = not asked or said.message.says("what|mean|means|explain")
    terms = [(claim, term) for claim, term in said.definable() if wonders or claim.key != "unread"]
    if of_result and (session.has_result or said.of("report") or not terms):
        yield from about_the_result(session, turn, said, of_result)
    for claim, term in terms:
        yield from define(turn, [term])
        claim.used |= is_only(claim.words, *(name for own, name in terms if own is claim))
        turn.meet("question", *asked)
