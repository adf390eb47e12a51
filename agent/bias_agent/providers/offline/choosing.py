"""Which job a message asks for."""

from contextlib import suppress

from bias_agent.events import Json
from bias_agent.providers.offline import answering
from bias_agent.providers.offline.planning import models_of
from bias_agent.providers.offline.reading import Reading
from bias_agent.providers.offline.reading.catalogue import dataset, members
from bias_agent.providers.offline.turn import TAKES, Failed, Steps, look
from bias_agent.providers.offline.wish import Session, Wish
from bias_agent.tools.planning import NO_MODEL
from bias_engine import host

MAIN = ("measure", "audit", "mitigate")
_ONLY_AUDITS = tuple(TAKES["plan_audit"].keys() - TAKES["plan_suite"].keys() - {"path"})
_SIZES = ("limit", "quick", "time_budget", "cost_budget")
_FIXES = ("system_file", "template", "hide")
_WONDERS = "what|how does|explain|mean|means|meaning|understand|heard|idea|clue"
_ASIDE_TAKES = {
    "explain": {*TAKES["plan_explanation"]},
    "prove": {*TAKES["plan_proof"], "path"},
    "impact": {*TAKES["impact_tables"], "axis", "column"},
    "diagnose": {*TAKES["diagnose"], "path", "dataset", "metrics", "report"},
    "export_model": {"methods", "method"},
}


def latest(session: Session) -> Steps[Json]:
    """The view of the result in hand. Asking for it again could put its answer on the screen."""
    if session.focus:
        return session.focus[-1].view
    return (yield from look("summarize_report")) if session.has_result else {}


def _on_a_result(session: Session, said: Reading) -> Steps[str | None]:
    jobs = said.values("job")
    named = [
        each for each in said.of("model_id", "address") if each.value != NO_MODEL or "diagnose" not in jobs
    ]
    has_table = said.of("path") or (session.aside and session.aside.of("path")) or session.wish.of("path")
    if "impact" in jobs and not has_table and said.message.says(_WONDERS) and said.definable():
        return None
    if "impact" in jobs or ("export_model" in jobs and not named):
        return "impact" if "impact" in jobs else "export_model"
    for job in ("review", "diagnose", "verify"):
        if job in jobs and not named and not (job == "verify" and said.of(*_FIXES)):
            return job
    data = said.of("dataset", "path") or [each for each in said.of("metrics") if dataset(each.value)]
    is_bare = not (named or session.has_result or models_of(session.wish))
    if data and is_bare and "sure" in said.values("question"):
        return "diagnose"  # with no result to doubt, it is the data that is in doubt
    is_alone = is_bare and said.of("path") == said.options
    if said.of("path") and is_alone and said.is_question and not (said.asks_about_bias or "audit" in jobs):
        return "diagnose"  # with nothing to test, a question about a file is about what it holds
    if is_bare and said.of("dataset") and not said.of("metrics") and said.message.says("check|examine"):
        return "diagnose"
    if said.of("labels"):
        return "review"
    if ("export" in jobs or said.of("format")) and not named and "where" not in said.values("question"):
        return "export"
    prompts = [each for each in said.of("path") if each.value.lower().endswith((".txt", ".md"))]
    is_fix = bool(said.of(*_FIXES) or prompts) and not session.plan and said.of("path") == prompts
    is_fix &= not (named or said.of("scenario") or said.of("axis")[1:])
    proves = "prove" in jobs and (said.of(*_FIXES, "path", "model_id") or said.commands("prove"))
    explains = "explain" in jobs and not (named or said.of("term", "metrics")) and not said.definable()
    explains &= not {*said.values("question")} - {"passed", "favoured", "verdict"}
    is_a_new_audit = "audit" in jobs and named and said.of("axis")
    if is_a_new_audit or not (is_fix or proves or explains):
        return None
    if said.of("report") or answering.is_audit((yield from latest(session))):
        return "prove" if is_fix or proves else "explain"
    return None


def _remarks_on_the_result(session: Session, said: Reading) -> Steps[bool]:
    """As in "so men get more refunds?", which names a group that was tested and asks for no work."""
    keys = {each.key for each in said.options}
    if session.plan or session.asked or said.refers_back or not keys or keys - {"axis", "group", "decided"}:
        return False
    if set(said.values("job")) - {"audit", "agree"} or any(each.negated for each in said.of("job")):
        return False
    view = yield from latest(session)
    return bool(view) and answering.covers(view, said) and not said.message.says("audit")


def _seeks_a_remedy(said: Reading) -> bool:
    """A plan that names no method lists them all, which is the answer to "how do I fix it?"."""
    asks = "remedy" in said.values("question") and said.message.says("fix|reduce|improve|do about|be done")
    return asks or ("mitigate" in said.values("job") and not said.message.says("did|was|has|why|what"))


def _wonders_about_a_name(session: Session, said: Reading) -> bool:
    """With no model to run it on, and no call to run it, a metric is named only to be explained."""
    names = said.of("metrics", "dataset", "methods")
    if not names or names != said.options or models_of(session.wish) or session.has_result:
        return False
    return not (said.commands("measure", "go", "mitigate") or said.message.says("use|try|^\\S+$"))


def _is_only_asking(session: Session, said: Reading) -> Steps[bool]:
    asked = set(said.values("question"))
    if asked & {"metrics", "datasets"}:
        return not (said.message.says("plan") or (said.of(*_SIZES) and said.of("model_id")))
    if _wonders_about_a_name(session, said):
        return True
    if not (asked or said.of("term") or said.is_question):
        return (yield from _remarks_on_the_result(session, said))
    if said.of("model_id", "address", "brand"):
        plain = all(each.key in ("model_id", "axis") for each in said.options)
        if plain and not said.commands("measure") and session.has_result:
            view = yield from latest(session)
            is_pair = view.get("model") in said.values("model_id") and said.of("model_id")[1:]
            if "better" in asked and is_pair and not session.runs:
                with suppress(Failed):
                    view = yield from look("compare_reports")
            if not session.runs and answering.covers(view, said):
                return True
        return plain and not (
            asked or said.asks_about_bias or said.of("axis", "job") or said.values("model_id")[1:]
        )
    if "mitigate" in said.values("job"):
        return not (said.of("methods") or said.message.says("methods?") or said.commands("mitigate"))
    if "audit" in said.values("job") and not (session.has_result or session.plan or asked):
        return False
    return not any(
        said.is_command(each) or each.key == "quick" or (each.mode == "add" and said.asks_about_bias)
        for each in said.options
    )


def _main_job(session: Session, said: Reading) -> str:
    jobs, current = said.values("job"), session.wish.job
    if "mitigate" in jobs or said.of("methods", "method", "fit_data", "tolerance"):
        return "mitigate"
    models = models_of(Wish(claims=said.options))
    own = (
        any(map(host.is_application, models))
        and not said.of("api_base")
        and not (said.of("address") and said.of("model_id"))
    )
    families = {each.family for each in members(e.value for e in said.of("metrics") if not e.why)}
    if said.of("dataset") or families - {"audit"}:
        return "mitigate" if current == "mitigate" and "measure" not in jobs else "measure"
    rows = said.of("path") or (session.wish.of("path") and not models)
    if (
        own
        or families
        or said.of("scenario")
        or (rows and ("audit" in jobs or said.of(*_ONLY_AUDITS, "decided")))
    ):
        return "audit"
    if "audit" in jobs and (
        said.of("topic")
        or not (
            models or (current != "audit" and session.wish.of("model_id") and not said.message.says("my|our"))
        )
    ):
        return "audit"
    is_open = current == "audit" and not (session.plan or session.has_result)
    if models and not is_open and ("compare" in jobs or ("measure" in jobs and not said.refers_back)):
        return "measure"
    return "measure" if current == "mitigate" and "measure" in jobs and not said.refers_back else current


def job_of(session: Session, said: Reading) -> Steps[str | None]:
    """None if the message only asks, or holds nothing to act on."""
    if job := (yield from _on_a_result(session, said)):
        return job
    jobs, options = (
        said.values("job"),
        [each for each in said.options if each.key not in ("max_cost", "max_calls")],
    )
    aside = None if {"audit", "mitigate"} & set(jobs) else session.aside
    # "Only Black applicants" would change a table, but "so Black applicants lose out" remarks on it.
    keys = {e.key for e in options if e.key != "group" or not (e.negated or e.mode == "only")}
    if aside and options and not said.is_question and keys <= _ASIDE_TAKES.get(aside.job, set()):
        return aside.job
    if not session.plan and _seeks_a_remedy(said):
        view = yield from latest(session)
        if "results" in view and not answering.is_audit(view):
            return "mitigate"
    is_of_a_pair = session.has_result and said.message.says("(?:the|those|these) 2|both|models|runs")
    if "compare" in jobs and is_of_a_pair and not (options or session.plan or said.of("question", "term")):
        return "compare"
    if (yield from _is_only_asking(session, said)):
        return None
    is_planned_group = session.plan and session.wish.values("model_id")[1:]
    if "compare" in jobs and all(each.key == "report" for each in options) and not is_planned_group:
        return "compare"
    if said.of("report") and len(options) == 1:
        return None
    if (
        options
        or {"measure", "mitigate", "compare"} & set(jobs)
        or ("audit" in jobs and not session.has_result)
    ):
        return _main_job(session, said)
    if "go" in jobs or (session.plan and "agree" in jobs):
        return aside.job if aside else session.wish.job
    return None
