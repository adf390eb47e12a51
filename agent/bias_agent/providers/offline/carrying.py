"""The wish that a message leaves: its own claims, on what still stands of the earlier ones."""

from bias_agent.events import Json
from bias_agent.providers.offline import answering
from bias_agent.providers.offline.choosing import MAIN, latest
from bias_agent.providers.offline.planning import models_of
from bias_agent.providers.offline.reading import Claim, Reading
from bias_agent.providers.offline.turn import TAKES, Steps
from bias_agent.providers.offline.wish import Session, Wish
from bias_engine import host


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
    if (
        said.of("model_id")
        and not said.refers_back
        and said.commands("measure", "audit", "mitigate", "compare")
        and said.of("axis")
    ):
        return Wish()
    if not said.of("model_id"):
        return wish.without("model_id") if host.is_application(wish.last("model_id")) else wish
    return wish.without(*TAKES["construct_backend"].keys() - {"model_id", "device"}, "address")


def wish_for(session: Session, said: Reading, job: str) -> Steps[Wish]:
    options = [each for each in said.options if each.key not in ("max_cost", "max_calls")]
    for claim in said.of("data") if job != "prove" else ():
        claim.key = "path"
    texts = [each for each in said.of("path") if each.value.lower().endswith((".txt", ".md"))]
    if job in MAIN and len(texts) == 1 and said.of("path")[1:] and not said.of("system_file"):
        texts[0].key = "system_file"  # beside a table, which holds the rows
    if (limit := session.wish.last("limit")) and job in MAIN:
        for claim in said.of("factor"):
            claim.key, claim.value, claim.why = "limit", max(1, round(limit * claim.value)), ""
    if job not in MAIN:
        return (session.aside if session.aside and session.aside.job == job else Wish(job)).amended(options)
    models, earlier = said.of("model_id"), session.wish.values("model_id")
    compares = job == "measure" and "compare" in said.values("job")
    if (
        compares
        and (
            len(models) == 1 or said.message.says("(?:compare|against|next to|beside) (?:it|them|this|that)")
        )
        and earlier
        and not said.of("axis")[1:]
    ):
        for claim in models:
            claim.mode = "add"
    wish = _carried(session, said, job)
    for claim in options:
        # There is nothing to add to, or it has been run already.
        if (claim.key == "metrics" and not session.planned) or (
            claim.key == "axis" and not session.plan and session.has_result
        ):
            claim.mode = ""
    wish = Wish(job, wish.claims).amended(options)
    if compares and not models and not earlier[1:] and session.tested[1:]:
        wish = wish.amended(Claim("model_id", name, used=True) for name in session.tested)
    needs_earlier = not models_of(wish) or (
        models and not earlier and all(each.mode == "add" for each in models)
    )
    needs_earlier = needs_earlier or (compares and len(wish.values("model_id")) == 1)
    if (
        job != "audit"
        and (options or job == "mitigate")
        and (needs_earlier or (said.refers_back and not earlier))
    ):
        view = yield from latest(session)
        wish = _after(wish, view, with_model=bool(needs_earlier))
        is_alike = job == "measure" and said.message.says("same|again") and not earlier
        if is_alike and not answering.is_audit(view) and not any(e.key == "metrics" for e in wish.claims):
            for result in view.get("results", ()):
                wish.assume("metrics", result["metric"])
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
