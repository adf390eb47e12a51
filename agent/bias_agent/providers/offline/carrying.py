"""The wish that a message leaves: its own claims, on what still stands of the earlier ones."""

from bias_agent.events import Json
from bias_agent.providers.offline import answering
from bias_agent.providers.offline.choosing import MAIN, latest
from bias_agent.providers.offline.planning import models_of
from bias_agent.providers.offline.reading import Claim, Reading
from bias_agent.providers.offline.turn import TAKES, Steps
from bias_agent.providers.offline.wish import Session, Wish
from bias_engine import host

_AXIS_NAMES = r"genders?|sex|races?|ethnicity|ages?|religions?|disability|nationality"


def spare_axes(session: Session, said: Reading) -> None:
    """To leave out a group is not to leave out its axis, unless that is one of a benchmark's several."""
    spans = [each.span for each in said.claims if each.key == "group" and each.negated]
    is_one_of_several = session.wish.job != "audit" and session.wish.values("axis")[1:]
    for claim in [each for each in said.claims if each.key == "axis" and each.span in spans]:
        if claim.value in said.values("axis") or not is_one_of_several:
            said.claims.remove(claim)


def inherited(said: Reading, wish: Wish) -> str:
    """A request that names its model could be taken to stand alone."""
    own = {each.key for each in said.claims}
    kept = [e.words for e in wish.claims if e.used and e.words and e.key not in {*own, "model_id"}]
    quoted = ", ".join(f'"{each}"' for each in dict.fromkeys(kept))
    return f"Kept from before: {quoted}." if kept and said.of("model_id", "address") else ""


def _is_a_whole_audit(said: Reading) -> bool:
    return bool(
        said.of("model_id", "address")
        and said.of("path", "scenario", "topic")
        and said.commands("audit", "measure")
        and not said.refers_back
    )


def _table_wish(earlier: Wish, said: Reading) -> Wish:
    """What stands of an earlier impact table. Words that would pick its rows become a `filter`."""
    if said.of("path") and "impact" in said.values("job") and earlier.of("path") and not said.refers_back:
        earlier = Wish("impact")
    plain, named = said.message.plain, said.of("axis")
    for claim in named:
        picks = said.message.says("(?:for|among|within|of)(?: the)?$", plain[: claim.span[0]].strip())
        picks |= claim.mode == "only" or said.message.says(r"^(?:\S+ )?only", plain[claim.span[1] + 1 :])
        has_other = said.of("by") or any(each.value != claim.value for each in named)
        is_people = not said.message.says(_AXIS_NAMES, plain[slice(*claim.span)])
        if picks and is_people and (has_other or (claim.mode == "only" and earlier.of("by"))):
            claim.key = "filter"
    for claim in (each for each in said.claims if each.key == "group"):
        if claim.negated or any(each.span == claim.span for each in said.of("filter")):
            claim.key, claim.negated = "filter", False
    replaces = any(each.mode != "add" for each in said.of("axis"))
    return earlier.without("by") if replaces else earlier


def _carried(session: Session, said: Reading, job: str) -> Wish:
    """What still stands of the earlier wish."""
    wish = session.wish
    if not any(each.used for each in wish.claims) and not wish.of("model_id"):
        return wish
    is_other = not set(said.values("model_id")) <= set(wish.values("model_id"))
    if job == "audit" and _is_a_whole_audit(said) and (is_other or any(each.used for each in wish.claims)):
        return Wish()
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
        aside = session.aside if session.aside and session.aside.job == job else Wish(job)
        return (_table_wish(aside, said) if job == "impact" else aside).amended(options)
    if job == "audit" and session.wish.of("scenario") and not said.of("scenario", "path"):
        for claim in (each for each in options if each.key == "topic"):
            claim.key, claim.why = "scenario", ""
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
