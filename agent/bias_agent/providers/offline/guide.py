"""The conversation: each message is read, acted on, and answered with what was not used."""

from collections.abc import Callable, Sequence

from bias_agent.events import Json
from bias_agent.gate import is_plain_yes
from bias_agent.providers.base import Reply, Results, ToolCall
from bias_agent.providers.offline import answering, carrying, choosing, runs, summaries
from bias_agent.providers.offline.errands import ERRANDS
from bias_agent.providers.offline.planning import PLANNERS, WHICH_MODEL, BadModel, Lacking, models_of
from bias_agent.providers.offline.reading import Claim, Reading, read
from bias_agent.providers.offline.turn import Failed, Steps, Turn, look
from bias_agent.providers.offline.wish import Session, Wish

_BRAND = (
    "{} is a family or a product, and I need one model. Give its Hugging Face id, as OWNER/NAME. For one "
    "behind "
    "an API, give api:PROVIDER/MODEL and set that provider's key in the environment."
)
_ASKS = r"^(?!.*\b(?:can|could|would|will) you\b).*\?"
"""A question mark, but not that of a polite request."""


class Guide:
    is_llm = False
    description = (
        "Assistant: a rule-based guide, not an LLM. For an LLM, set BIAS_AGENT_PROVIDER (see docs/chat.md)."
    )

    def __init__(self) -> None:
        self._session = Session()
        self._steps: Steps[str] | None = None
        self._call: ToolCall | None = None
        self._result: Json | None = None

    def add_user(self, message: str, notes: Sequence[str] = ()) -> None:
        # Before the first message, the program can only have runs of an earlier conversation to tell of.
        self._session.has_result |= self._steps is None and bool(notes)
        self._steps, self._result = self._respond(message), None

    def add_results(self, results: Results) -> None:
        self._result = results[0][1]

    def reply(self, on_text: Callable[[str], None]) -> Reply:
        if self._steps is None:
            return Reply(answering.HELP)
        try:
            call = next(self._steps) if self._result is None else self._steps.send(self._result)
            # The loop takes the same call twice running for a small LLM's tic, and would not answer it.
            while self._result is not None and call == self._call:
                call = self._steps.send(self._result)
        except StopIteration as finished:
            return Reply(finished.value)
        self._call = call
        return Reply(calls=(call,))

    def _respond(self, message: str) -> Steps[str]:
        """Every reply leaves through here, and so names what was not used."""
        session = self._session
        said = read(message, session.context())
        # "Approved" is a yes, unless it answers what an application decides. A new plan then voids it.
        agreed = session.plan is not None and is_plain_yes(message) and not said.of("decision")
        try:
            said = said if agreed else self._placed(said)
        except runs.Unclear as unclear:
            return self._ask(unclear, said)
        turn = Turn([] if agreed else said.claims)
        try:
            if agreed:
                yield from self._run(turn, in_full=said.message.says("summar[a-z]+|results?|scores?"))
            else:
                session.resume = None
                yield from self._act(turn, said)
                if said.later and not any(tool.startswith("plan_") for tool in turn.tools) and not turn.held:
                    then = read(said.later.words, session.context())
                    runs.point(session, then)
                    turn.claims += then.claims
                    said.later = then.later
                    yield from self._act(turn, then)
        except Failed as failure:
            turn.say(str(failure))
        except runs.Unclear as unclear:
            return "\n".join([*turn.lines, self._ask(unclear, said)])
        turn.claims += [said.later] if said.later and not agreed else []
        return turn.reply()

    def _placed(self, said: Reading) -> Reading:
        """The request, once it is known which run it is about."""
        session = self._session
        if session.unclear:
            text, among = session.unclear
            if runs.choose(session, said, asked := read(text, session.context()), among):
                session.unclear = None
                return asked
        session.unclear = None
        runs.point(session, said)
        carrying.spare_axes(session, said)
        return said

    def _ask(self, unclear: runs.Unclear, said: Reading) -> str:
        session = self._session
        if unclear.among and not session.unclear:
            session.unclear = (said.message.text, unclear.among)
        return str(unclear)

    def _aim(self, wish: Wish) -> str:
        """Give a job on a result the runs in hand. It returns the words that say which."""
        session, has_own = self._session, wish.of("path", "dataset", "metrics") and wish.job == "diagnose"
        if wish.job not in runs.ON_A_RUN or has_own or any(each.words for each in wish.of("report")):
            return ""
        if session.focus[1:] and wish.job not in ("export", "verify"):
            raise runs.which(session, session.focus)
        if not session.runs[1:] and session.focus == session.runs:
            return ""
        wish.claims = wish.without("report").claims
        for run in session.focus:
            wish.assume("report", run.handle)
        # What follows an audit stands for it.
        about = [(wish.job in ("explain", "prove", "review") and e.audit) or e for e in session.focus]
        return (
            "" if wish.job == "verify" else f"This is for {'; '.join(runs.label(session, e) for e in about)}."
        )

    def _act(self, turn: Turn, said: Reading) -> Steps[None]:
        session, jobs = self._session, said.values("job")
        # These only lead up to what is wanted, and a job that is refused is met by not doing it.
        turn.meet("job", "measure", "audit", "go", "agree", "cancel", "forget", "uncap")
        for claim in said.claims:
            claim.used |= claim.key == "job" and claim.negated
        yield from answering.define(turn, said.values("term"))
        capped = yield from self._cap(turn, said)
        if "cancel" in jobs:
            session.plan = session.aside = session.asked = None
            return turn.say("Nothing was run. Say what to change, or name another model.")
        if brands := said.of("brand"):
            turn.held = said.options
            session.wish = session.wish.without("model_id").amended(said.options).without("brand")
            session.plan = None
            return turn.say(_BRAND.format(brands[0].words))
        if "forget" in jobs and not said.of("model_id"):
            session.wish = (
                Wish() if said.message.says("start") else session.wish.without("model_id", "address")
            )
            session.wish, session.plan, turn.held = session.wish.amended(said.options), None, said.options
            return turn.say(WHICH_MODEL)
        only_money = all(each.key in ("max_cost", "max_calls", "cost_budget") for each in said.options)
        if "resume" in jobs and session.plan:
            session.resume = next(iter(said.values("report")), "last")
            turn.meet("job", "resume")
            turn.meet("report", session.resume)
            return (yield from self._run(turn))
        if capped and only_money and not {"measure", "mitigate"} & set(jobs):
            if session.started or not session.plan:
                return turn.say('Say "resume" to go on.' * session.started)
            return (yield from self._do(turn, said, (session.aside or session.wish).job))
        only_agrees = jobs and set(jobs) <= {"go", "agree"} and said.claims == said.of("job")
        if session.plan and only_agrees and not said.is_question:
            return (yield from self._run(turn))
        if job := (yield from choosing.job_of(session, said)):
            return (yield from self._do(turn, said, job))
        if (
            said.of("question", "term", "report")
            or said.is_question
            or {"explain", "impact"} & set(jobs)
            or said.of("metrics", "dataset", "methods")
            or (session.has_result and not session.plan and said.message.says(_ASKS))
            or (session.has_result and (said.asks_about_bias or said.of("axis", "decided")))
        ):
            yield from self._answer(turn, said)
        if not turn.lines and not turn.tools:
            opening = (
                "I cannot help with that. " if turn.unused() else "No plan is waiting. " * ("agree" in jobs)
            )
            turn.say(f'{opening}Name a model to test, ask about a result, or say "help".')
            turn.say('Say "run" to be asked about the waiting plan again.' * bool(session.plan))
        return None

    def _answer(self, turn: Turn, said: Reading) -> Steps[None]:
        jobs = said.values("job")
        for job, question in (("mitigate", "remedy"), ("prove", "verdict"), ("explain", "verdict")):
            if job in jobs and not said.of("question", "term") and not said.definable():
                said.claims.append(Claim("question", question))
                turn.meet("job", job)
                turn.say("Only an audit's gap can be traced to a cause." * (job == "explain"))
        yield from answering.answer(self._session, turn, said)
        if turn.lines:
            turn.meet("job", "compare", "prove", "explain")

    def _cap(self, turn: Turn, said: Reading) -> Steps[bool]:
        session, lifts = self._session, "uncap" in said.values("job")
        caps = {
            each.key: each.value
            for each in said.of("max_cost", "max_calls")
            if said.is_command(each) or said.of("model_id")
        }
        if caps or lifts:
            cap = caps if lifts else session.cap | caps
            yield from turn.call("cap_spending", **cap)
            session.cap = cap
        if lifts:
            session.wish = session.wish.without("cost_budget")
        return bool(caps or lifts)

    def _do(self, turn: Turn, said: Reading, job: str) -> Steps[None]:
        session, is_main = self._session, job in choosing.MAIN
        waiting = [
            each for each in (session.wish if is_main else session.aside or Wish()).claims if not each.used
        ]
        wish = yield from carrying.wish_for(session, said, job)
        about = self._aim(wish)
        replaced = {each.key for each in said.options}
        replaced |= {"by"} if "axis" in replaced else set()
        turn.claims += [each for each in waiting if each in wish.claims or each.key not in replaced]
        turn.held, session.asked, session.choices = list(wish.claims), None, []
        turn.meet("job", job, *(("review", "verify", "diagnose") if is_main else ()))
        before = session.wish
        try:
            if job in ERRANDS:
                yield from ERRANDS[job](session, turn, wish)
            else:
                yield from self._plan(turn, said, wish)
        except Lacking as lack:
            session.asked, session.choices = lack.key, lack.choices
            session.plan = None if job in PLANNERS else session.plan
            turn.lines = [str(lack)] if not said.of("term") else [*turn.lines, str(lack)]
        except BadModel as failure:
            wish, session.plan = wish.without("model_id", "address"), None
            turn.lines = [str(failure)] * bool(str(failure))
        except Failed as failure:
            turn.lines = [str(failure)] * bool(str(failure))
            if is_main and wish.job != "audit":
                # A choice that was refused must not spoil the next request.
                earlier = [each for each in wish.claims if each in before.claims or each.key == "model_id"]
                keys = {each.key for each in earlier}
                wish = Wish(job, earlier + [each for each in before.claims if each.key in replaced - keys])
            elif job not in ("audit", "impact"):
                wish = Wish(job)
            turn.held = wish.claims
        else:
            turn.say(about, carrying.inherited(said, wish) if is_main else "")
            turn.held = []
            wish = Wish(wish.job, [each for each in wish.claims if each.used])
            if job in ERRANDS:
                session.aside = wish if job == "impact" else None
                return
        if is_main:
            session.wish, session.aside = wish, None
        else:
            session.aside = wish

    def _plan(self, turn: Turn, said: Reading, wish: Wish) -> Steps[None]:
        session, asked = self._session, said.values("question")
        try:
            plan = yield from PLANNERS[wish.job](session, turn, wish)
        except Failed as failure:
            inherited = [each for each in wish.of("metrics", "dataset", "settings") if each.used]
            is_new = any(each in said.claims for each in wish.of("model_id"))
            is_new |= not any(each.words for each in inherited)  # they are those of a stored run
            if isinstance(failure, BadModel) or not (inherited and is_new and str(failure)):
                raise
            wish.claims = [each for each in wish.claims if each not in inherited]
            plan = yield from PLANNERS[wish.job](session, turn, wish)
            turn.say("The tests that you chose before do not suit it, so these are the usual ones.")
        session.plan = session.planned = plan
        session.planned_for = Wish(wish.job, list(wish.claims))
        session.started = False
        turn.lines.insert(len(said.of("term")) and len(turn.lines), "Nothing has run yet.")
        if any(not each.words for each in wish.of("metrics")) and not wish.of("limit", "quick"):
            turn.say("It has the tests of the earlier run, on all their items. For a sample, give a limit.")
        answering.about_the_plan(session, turn, asked)
        # The run will answer these.
        turn.meet("question", "verdict", "favoured", "better", "figures", "passed", "sure", "help", "metrics")
        turn.meet("question", *["remedy"] * (wish.job in ("mitigate", "prove")))
        if wish.job in ("explain", "prove") and said.of("axis", "decided"):
            is_stored = any(each.words for each in wish.of("report"))
            view = yield from (
                look("summarize_report", report=wish.last("report"))
                if is_stored
                else choosing.latest(session)
            )
            turn.meet("axis", view.get("axis"))
            turn.meet("decided", *said.values("decided"))

    def _run(self, turn: Turn, *, in_full: bool = False) -> Steps[None]:
        session = self._session
        assert session.plan is not None
        plan_id = session.plan["plan_id"]
        if not (yield ToolCall("confirm_plan", "confirm_plan", {"plan_id": plan_id})).get("confirmed"):
            return turn.say("To go on, confirm the plan again." if session.resume else "Nothing was run.")
        resume, session.resume, session.started = session.resume, None, True
        ran = yield from look("run_suite", plan_id=plan_id, resume=resume)
        if session.wish.job == "measure" and not session.aside:
            session.tested = list(dict.fromkeys([*session.tested, *models_of(session.wish)]))
        session.plan = session.aside = session.asked = None
        session.started = False
        if "report" not in ran:
            return turn.say(*ran["answer"])
        view = yield from look("summarize_report", report=ran["report"])
        runs.record(session, ran["report"], view, session.planned_for)
        figures = summaries.figures(view, in_full=True) if in_full else []
        return turn.say("\n".join(figures), answering.what_next(view))
