"""The jobs that call no model, and so need no plan."""

from bias_agent.providers.offline import answering, runs
from bias_agent.providers.offline.choosing import latest
from bias_agent.providers.offline.planning import Lacking
from bias_agent.providers.offline.reading import read
from bias_agent.providers.offline.reading.filler import is_only
from bias_agent.providers.offline.turn import Steps, Turn, look
from bias_agent.providers.offline.wish import Session, Wish
from bias_agent.tools.planning import NO_MODEL


def export(session: Session, turn: Turn, wish: Wish) -> Steps[None]:
    if not (session.has_result or wish.of("report")):
        turn.meet("format", *wish.values("format"))
        return turn.say("There is no report to save yet. Run a plan first, or give a stored run's id.")
    for claim in wish.of("path"):
        claim.why = "a file is always saved beside its run"
    named = [each for path in wish.values("path") for each in read(path.rpartition(".")[2]).values("format")]
    for report in wish.values("report") or [None]:
        for format in wish.values("format") or named or [None]:
            yield from turn.call("export_report", report=report, format=format)
    return turn.say("Those are the files to send." if wish.of("report")[1:] else "That is the file to send.")


def verify(session: Session, turn: Turn, wish: Wish) -> Steps[None]:
    for report in wish.values("report") or [None]:
        answer = (yield from turn.call("verify_report", report=report))["answer"]
        about = [runs.heading(session, each) for each in session.focus if each.handle == report]
        turn.say("\n".join(filter(None, [*about, *answer])))


def compare(session: Session, turn: Turn, wish: Wish) -> Steps[None]:
    yield from answering.compared(session, turn, wish.values("report"))
    turn.meet("question", "better", "figures", "verdict")
    turn.say('Ask "which is better?", or say "save this" for a file to send.')


def review(session: Session, turn: Turn, wish: Wish) -> Steps[None]:
    labels = wish.last("labels") or wish.last("path")
    result = yield from turn.call("review_reader", report=wish.last("report"), labels=labels)
    turn.meet("job", "verify")
    turn.say(f'Then say "review labels {result["path"]}".' if "path" in result else 'Ask "why?" to go on.')


def diagnose(session: Session, turn: Turn, wish: Wish) -> Steps[None]:
    # Some datasets share their name with a metric, and are read as that.
    data = wish.values("path", "dataset") or wish.values("metrics")
    for subject in [] if wish.of("report") else data:
        for axis in wish.values("axis") or [None]:
            yield from turn.call("diagnose", subject=subject, axis=axis, limit=wish.last("limit"))
    if wish.of("report") or not data:
        unknown = any(each.key == "unread" and " " not in each.words for each in turn.claims)
        if not wish.of("report") and (unknown or not session.has_result):
            raise Lacking('Diagnose what? Name a dataset, a file or a run, as in "diagnose crows_pairs".')
        run = wish.last("report") or (yield from latest(session)).get("run")
        if not run:
            raise Lacking("That result is of several runs. Diagnose which? Give its id.")
        yield from turn.call("diagnose", subject=run)
    turn.meet("question", "sure", "verdict")
    turn.meet("model_id", NO_MODEL)
    turn.say(
        "That describes the data or the scorer. No model under test was called, and there is no pass mark."
    )


def _match_columns(turn: Turn, wish: Wish, columns: list[str]) -> None:
    """To the file's own spelling: "gender" may be the column Sex."""
    spelt = {each.casefold(): each for each in columns}
    by_axis = {axis: each for each in columns for axis in read(each).values("axis")}
    for claim in (each for each in turn.claims if each.key == "unread"):
        claim.value = next((each for each in columns if is_only(claim.words, each)), None)
        wish.claims += [claim] if claim.value else []
    for claim in wish.of("by", "axis", "column", "outcome", "score", "unread", "favourable"):
        axes = read(claim.value).values("axis")
        column = spelt.get(claim.value.casefold()) or by_axis.get(next(iter(axes), ""))
        if column and claim.key in ("axis", "column", "unread", "favourable"):
            is_score = "score" in column.lower()
            claim.key = "by" if column in by_axis.values() else "score" if is_score else "outcome"
        claim.value = column or claim.value
    if not wish.of("by"):
        for column in dict.fromkeys(by_axis.values()):
            wish.assume("by", column)


def _take_as_named(wish: Wish) -> None:
    """A first row that may be data is not disclosed, so the engine is given the user's own words."""
    for claim in wish.of("axis", "column"):
        name = claim.words if claim.key == "axis" else claim.value
        claim.key, claim.value = "by" if read(name).of("axis") else "outcome", name


def _leave_out_refused(wish: Wish) -> None:
    for refusal in [each for each in wish.claims if each.negated and each.key in ("axis", "by", "column")]:
        refusal.used = True
        for claim in wish.of("by"):
            if refusal.value in (claim.value, *read(claim.value).values("axis")):
                wish.claims.remove(claim)


def _which_column(role: str, key: str, columns: list[str]) -> Lacking:
    ending = f": {', '.join(columns)}?" if columns else "? Give its name as it is in the file's header."
    return Lacking(f"Which column {role}{ending}", key, columns)


def impact(session: Session, turn: Turn, wish: Wish) -> Steps[None]:
    if not wish.of("path"):
        raise Lacking("Which file holds the decisions? It needs a row for each person.")
    columns = (yield from look("describe_file", path=wish.last("path")))["columns"]
    if filters := wish.of("filter"):
        wish.claims = wish.without("filter").claims
        raise Lacking(
            f'I cannot pick rows, so I made no table for "{filters[0].words}". Save the rows that you want '
            'as a file of their own, or name both columns, as in "by sex and race", to see each pairing.'
        )
    if all(each.isdigit() for each in columns):
        _take_as_named(wish)
        columns = []
    else:
        _match_columns(turn, wish, columns)
    _leave_out_refused(wish)
    if not wish.of("by"):
        raise _which_column("holds the groups", "by", columns)
    if not wish.of("outcome", "score"):
        others = [each for each in columns if each not in wish.values("by") and not read(each).of("axis")]
        if len(others) != 1:
            raise _which_column("says who was selected", "outcome", others)
        wish.assume("outcome", others[0])
    session.asked = "favourable"
    view = yield from turn.call("impact_tables", **wish.arguments("impact_tables"))
    runs.record(session, view["report"], view, wish)
    session.asked = None
    turn.meet("job", "compare")
    turn.meet("question", "verdict", "favoured", "figures", "passed")
    turn.say('Say "save this" for a file to send.')


ERRANDS = {each.__name__: each for each in (export, verify, compare, review, diagnose, impact)}
