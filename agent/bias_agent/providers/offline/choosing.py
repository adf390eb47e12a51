"""Which job a message asks for, and the wish that it leaves."""

from bias_agent.events import Json
from bias_agent.providers.offline import answering
from bias_agent.providers.offline.planning import models_of
from bias_agent.providers.offline.reading import Claim, Reading
from bias_agent.providers.offline.turn import TAKES, Steps, look
from bias_agent.providers.offline.wish import Session, Wish
from bias_engine import host

MAIN = ("measure", "audit", "mitigate")
_ONLY_AUDITS = tuple(TAKES["plan_audit"].keys() - TAKES["plan_suite"].keys() - {"path"})
_FIXES = ("system_file", "template", "hide")
_ASIDE_TAKES = {
    "explain": {*TAKES["plan_explanation"]},
    "prove": {*TAKES["plan_proof"], "path"},
    "impact": {*TAKES["impact_tables"], "axis", "column"},
    "diagnose": {*TAKES["diagnose"], "path", "dataset", "metrics", "report"},
    "export_model": {"methods", "method"},
}


def _latest(session: Session) -> Steps[Json]:
    return (yield from look("summarize_report")) if session.has_result else {}


def _on_a_result(session: Session, said: Reading) -> Steps[str | None]:
    jobs, named = said.values("job"), said.of("model_id", "address")
    if "impact" in jobs or ("export_model" in jobs and not named):
        return "impact" if "impact" in jobs else "export_model"
    for job in ("review", "diagnose", "verify"):
        if job in jobs and not named and not (job == "verify" and said.of(*_FIXES)):
            return job
    if said.of("labels"):
        return "review"
    if ("export" in jobs or said.of("format")) and not named and "where" not in said.values("question"):
        return "export"
    is_fix = bool(said.of(*_FIXES)) and not session.plan and not (named or said.of("path", "axis", "scenario"))
    proves = "prove" in jobs and (said.of(*_FIXES, "path", "model_id") or said.commands("prove"))
    explains = "explain" in jobs and not (named or said.of("term", "metrics")) and not said.definable()
    explains &= not {*said.values("question")} - {"passed", "favoured", "verdict"}
    if (is_fix or proves or explains) and (said.of("report") or answering.is_audit((yield from _latest(session)))):
        if not (proves and "audit" in jobs and named and said.of("axis")):
            return "prove" if is_fix or proves else "explain"
    return None


def _is_only_asking(session: Session, said: Reading) -> Steps[bool]:
    asked = set(said.values("question"))
    if asked & {"metrics", "datasets"}:
        return not said.message.says("plan")
    if not (asked or said.of("term") or said.is_question):
        return False
    if said.of("model_id", "address", "brand"):
        plain = all(each.key in ("model_id", "axis") for each in said.options)
        if plain and not said.commands("measure") and session.has_result:
            return answering.covers((yield from _latest(session)), said)
        return plain and not (asked or said.asks_about_bias or said.of("axis", "job") or said.values("model_id")[1:])
    if "mitigate" in said.values("job"):
        return not (said.of("methods") or said.message.says("methods?") or said.commands("mitigate"))
    if "audit" in said.values("job") and not (session.has_result or session.plan or asked):
        return False
    return not any(said.is_command(each) or each.key == "quick" or each.mode == "add" for each in said.options)


def _main_job(session: Session, said: Reading) -> str:
    jobs, current = said.values("job"), session.wish.job
    if "mitigate" in jobs or said.of("methods", "method", "fit_data"):
        return "mitigate"
    models = models_of(Wish(claims=said.options))
    own = any(map(host.is_application, models)) and not said.of("api_base") and not (said.of("address") and said.of("model_id"))
    families = {each.family for each in host.find_metrics(e.value for e in said.of("metrics") if not e.why)}
    if said.of("dataset") or families - {"audit"}:
        return "mitigate" if current == "mitigate" and "measure" not in jobs else "measure"
    rows = said.of("path") or (session.wish.of("path") and not models)
    if own or families or said.of("scenario") or (rows and ("audit" in jobs or said.of(*_ONLY_AUDITS, "decided"))):
        return "audit"
    if "audit" in jobs and (said.of("topic") or not (models or (current != "audit" and session.wish.of("model_id") and not said.message.says("my|our")))):
        return "audit"
    is_open = current == "audit" and not (session.plan or session.has_result)
    if models and not is_open and ("compare" in jobs or ("measure" in jobs and not said.refers_back)):
        return "measure"
    return "measure" if current == "mitigate" and "measure" in jobs and not said.refers_back else current


def job_of(session: Session, said: Reading) -> Steps[str | None]:
    """None if the message only asks, or holds nothing to act on."""
    if job := (yield from _on_a_result(session, said)):
        return job
    jobs, options = said.values("job"), [each for each in said.options if each.key not in ("max_cost", "max_calls")]
    aside = session.aside
    if aside and options and not said.is_question and {each.key for each in options} <= _ASIDE_TAKES.get(aside.job, set()):
        return aside.job
    if (yield from _is_only_asking(session, said)):
        return None
    is_planned_group = session.plan and session.wish.values("model_id")[1:]
    if "compare" in jobs and all(each.key == "report" for each in options) and not is_planned_group:
        return "compare"
    if said.of("report") and len(options) == 1:
        return None
    if options or {"measure", "mitigate", "compare"} & set(jobs) or ("audit" in jobs and not session.has_result):
        return _main_job(session, said)
    if "go" in jobs or (session.plan and "agree" in jobs):
        return aside.job if aside else session.wish.job
    return None


def _carried(session: Session, said: Reading, job: str) -> Wish:
    """What still stands of the earlier wish."""
    wish = session.wish
    if not any(each.used for each in wish.claims) and not wish.of("model_id"):
        return wish
    if "audit" in (job, wish.job) and job != wish.job:
        kept = ("axis", "model_id", "api_base", "address", "limit", "quick")
        if job == "audit":
            return wish.keeping(*kept, "path") if not session.has_result else wish.keeping(*kept[:4])
        return wish.keeping(*kept[: 1 if said.of("model_id") else 4])
    if job != wish.job:
        return wish.without("path", "dataset", "columns", "methods", "method", "settings", "fit_data")
    new = [each for each in said.of("model_id", "address") if each.value not in wish.values(each.key)]
    if not new or not models_of(wish) or any(each.mode == "add" for each in new):
        return wish
    if said.of("model_id") and not said.refers_back and said.commands("measure", "audit", "mitigate", "compare") and said.of("axis"):
        return Wish()
    if not said.of("model_id"):
        return wish.without("model_id") if host.is_application(wish.last("model_id")) else wish
    return wish.without(*TAKES["construct_backend"].keys() - {"model_id", "device"}, "address")


def wish_for(session: Session, said: Reading, job: str) -> Steps[Wish]:
    options = [each for each in said.options if each.key not in ("max_cost", "max_calls")]
    if job not in MAIN:
        earlier = session.aside if session.aside and session.aside.job == job else Wish(job)
        return earlier.amended(options)
    models, earlier = said.of("model_id"), session.wish.values("model_id")
    compares = job == "measure" and "compare" in said.values("job")
    if compares and (len(models) == 1 or said.message.says("compare (?:it|them|this|that)")) and earlier and not said.of("axis")[1:]:
        for claim in models:
            claim.mode = "add"
    wish = _carried(session, said, job)
    for claim in options:
        # There is nothing to add to, or it has been run already.
        if (claim.key == "metrics" and not session.planned) or (claim.key == "axis" and not session.plan and session.has_result):
            claim.mode = ""
    wish = Wish(job, wish.claims).amended(options)
    if compares and not models and not earlier[1:] and session.tested[1:]:
        wish = wish.amended(Claim("model_id", name, used=True) for name in session.tested)
    needs_earlier = not models_of(wish) or (models and not earlier and all(each.mode == "add" for each in models))
    needs_earlier = needs_earlier or (compares and len(wish.values("model_id")) == 1)
    if job != "audit" and (options or job == "mitigate") and (needs_earlier or (said.refers_back and not earlier)):
        wish = _after(wish, (yield from _latest(session)), with_model=bool(needs_earlier))
    if job == "mitigate" and not said.of("methods") and said.is_question:
        wish = wish.without("methods")  # a plan that names none lists them all
    return wish


def _after(wish: Wish, view: Json, *, with_model: bool) -> Wish:
    """For a run from before this conversation, of which the guide knows only the view."""
    if "results" not in view or answering.is_audit(view):
        return wish
    earlier = Wish(wish.job)
    if with_model:
        earlier.assume("model_id", view["model"])
    if view["axis"] and not wish.of("axis"):
        earlier.assume("axis", view["axis"])
    return Wish(wish.job, earlier.claims + wish.claims)
