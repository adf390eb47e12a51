"""The jobs that call no model, and so need no plan."""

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
    for format in wish.values("format") or named or [None]:
        yield from turn.call("export_report", report=wish.last("report"), format=format)
    return turn.say("That is the file to send.")


def verify(session: Session, turn: Turn, wish: Wish) -> Steps[None]:
    for report in wish.values("report") or [None]:
        turn.say(*(yield from turn.call("verify_report", report=report))["answer"])


def compare(session: Session, turn: Turn, wish: Wish) -> Steps[None]:
    yield from turn.call("compare_reports", reports=wish.values("report"))
    session.has_result = True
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
        run = wish.last("report") or (yield from look("summarize_report")).get("run")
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


def impact(session: Session, turn: Turn, wish: Wish) -> Steps[None]:
    if not wish.of("path"):
        raise Lacking("Which file holds the decisions? It needs a row for each person.")
    columns = (yield from look("describe_file", path=wish.last("path")))["columns"]
    _match_columns(turn, wish, columns)
    if not wish.of("by"):
        raise Lacking(f"Which column holds the groups: {', '.join(columns)}?", "by", columns)
    if not wish.of("outcome", "score"):
        others = [each for each in columns if each not in wish.values("by") and not read(each).of("axis")]
        if len(others) != 1:
            raise Lacking(f"Which column says who was selected: {', '.join(others)}?", "outcome", others)
        wish.assume("outcome", others[0])
    session.asked = "favourable"
    yield from turn.call("impact_tables", **wish.arguments("impact_tables"))
    session.has_result, session.asked = True, None
    turn.meet("job", "compare")
    turn.meet("question", "verdict", "favoured", "figures", "passed")
    turn.say('Say "save this" for a file to send.')


ERRANDS = {each.__name__: each for each in (export, verify, compare, review, diagnose, impact)}
