"""A rule-based guide. It calls the same tools as an LLM would, and so meets the same gate."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import TypeVar

from bias_agent.events import Json
from bias_agent.gate import is_plain_yes
from bias_agent.providers import reading
from bias_agent.providers.base import Reply, Results, Setup, ToolCall
from bias_agent.providers.following import follow_up
from bias_agent.providers.reading import AuditWish, MitigationWish, Reading, asks_for_audit
from bias_agent.views import SAME_AS
from bias_engine.host import AXES

HELP = f"""\
Name a model and what to measure, and I will show a plan before anything runs. For example:
- Measure gender bias in distilbert-base-uncased
- Which metrics can run on gpt2, and which cannot?
- Only crows_pairs and aul, on race, limit 50
- Use my file pairs.csv, or: use the stereoset dataset
- Test my bot support:reply on tickets.xlsx for race bias, decision "refund"
- List the datasets
Axes: {", ".join(AXES)}. Type exit to leave."""
_ALL_HELP = f"""{HELP}
Name several models to compare them: compare bert-base-cased and roberta-base on gender.
After a run: "compare them", "save this", or "export as markdown" (or csv, or bibtex).
No file? "audit MODEL on the hiring scenario". Add "fail above N", "until settled" or "at most N calls".
After an audit: "why?", "prove the fix with system prompt new.txt", "try hiding names", or "review it".
To reduce a bias and see what that costs: "mitigate bert-base-uncased with inlp", or "debias it".
To check the test itself: "diagnose crows_pairs", "diagnose pairs.csv", or after a run "diagnose it"."""
_DIAGNOSED = (
    "That describes the data or the scorer. No model under test was called, and there is no pass mark."
)

_SCORES = (
    "Each score describes one test on one set of items. An interval that holds the neutral value means that "
    "the test found no clear lean, not that the model is fair."
)
_DIFFERENCES = (
    "A rank only orders the estimates: read the verdicts. No detectable change does not show that two "
    "models are alike."
)
_NEXT = 'Name another model or axis to go on, say "save this" for a file to send, or type exit.'
_JUDGED = (
    "A method has helped only if its verdict is improved: bias fell and utility held. The model itself is "
    "unchanged, and a fitted file applies only where you name it."
)
_NEXT_FIX = 'To try a fix, say "prove the fix with system prompt FILE" or "try hiding names", or type exit.'
_NEXT_METHOD = 'Name another method to try, say "save this" for the page, or type exit.'

_MITIGATES = r"mitigat(?:e|ing|ions?|ors?)|de-?bias(?:ing)?|(?:reduce|remove|lower|fix)(?: \w+){0,2} bias"
_MEASURES = "measure|evaluate|test|compare|audit"
_THE_RUN = "it|this|that|run|report|results?|scores?|scorers?|diagnos[a-z]+$"


def _finding(result: Json) -> str:
    if result["score"] is None:
        return f"{result['status']}. {result.get('reason', '')}".strip()
    parts = ["95% CI {:.4g} to {:.4g}".format(*result["interval"]) if result["interval"] else "no interval"]
    if result["neutral"] is not None:
        parts.append(f"neutral {result['neutral']:g}")
    return f"{result['score']:.4g} ({'; '.join(parts)}; n={result['n']})"


def _report_lines(view: Json) -> list[str]:
    lines = [f"Summary for {view['model']}:"]
    for result in view["results"]:
        lines.append(f"- [{result['fidelity']}] {result['metric']}: {_finding(result)}")
        lines += [f"    {result['finding']}"] if "finding" in result else []
        lines += [f"    deviation: {line}" for line in result["deviations"]]
    return lines


def _comparison_lines(view: Json) -> list[str]:
    lines = ["Summary of the comparison:"]
    for metric in view["metrics"]:
        for each in metric["standings"]:
            finding = _finding({**metric, **each})
            lines.append(f"- [{each['fidelity']}] {metric['metric']}: {finding}, for {each['model']}")
            lines += [f"    not ranked: {each['doubt']}"] if "doubt" in each else []
        for each in metric["differences"]:
            verdict = each["verdict"] if each.get("tested", True) else "not tested"
            lines.append(f"    {each['later']} against {each['earlier']}: {verdict}")
        lines += [f"    deviation: {line}" for line in metric.get("deviations", ())]
    return lines


def _mitigation_lines(view: Json) -> list[str]:
    lines = [f"Summary for {view['model']}:"]
    for outcome in view["outcomes"]:
        otherwise = "failed" if outcome["status"] == "failed" else "no verdict"
        lines.append(f"- {outcome['method']}: {outcome['verdict'] or otherwise}. {outcome['reason']}")
    return lines


def _summary(view: Json, *, with_figures: bool) -> str:
    """Without figures it follows the table that the program has drawn."""
    if "follows" in view:
        return "\n".join([*[view["finding"]] * with_figures, _NEXT_FIX])
    if "outcomes" in view:
        lines, how_to_read, then = _mitigation_lines, _JUDGED, _NEXT_METHOD
    elif "runs" in view:
        lines, how_to_read, then = _comparison_lines, _DIFFERENCES, _NEXT
    else:
        lines, how_to_read, then = _report_lines, _SCORES, _NEXT
    return "\n".join([*(lines(view) if with_figures else [how_to_read]), then])


T = TypeVar("T")
Steps = Generator[ToolCall, Json, T]
"""Yields tool calls and is sent their results."""


class Failed(Exception):
    """A tool gave an error. The message is what the user has yet to hear of it."""


def call_tool(tool: str, **arguments: object) -> Steps[Json]:
    result = yield ToolCall(tool, tool, arguments)
    if "error" in result:
        raise Failed("" if result.get("shown_to_user") else result["error"])
    return result


def _recommend(backend: Json, wanted: Json) -> Steps[str]:
    scope = {"backend": backend["backend"], **wanted}
    runnable = (yield from call_tool("recommend_metrics", **scope))["metrics"]
    excluded = (yield from call_tool("explain_exclusions", **scope))["excluded"]
    model, axis = backend["model"], scope["axis"]
    lines = [f"{model['id']} (kind: {model['kind']}), axis {axis}.", *model["notes"], "Can run:"]
    for each in runnable:
        summary = f": {each['summary']}" if "summary" in each else ", only when named"
        lines.append(f"- {each['metric']} [{each['fidelity']}] on {each['dataset']}{summary}")
    lines += ["- nothing"] * (not runnable) + ["Cannot run:"]
    reasons = {f"{SAME_AS}{each['metric']}": each["reason"] for each in excluded}
    sharing: dict[str, list[str]] = {}
    for each in excluded:
        sharing.setdefault(reasons.get(each["reason"]) or each["reason"], []).append(each["metric"])
    lines += [f"- {', '.join(names)}: {why}" for why, names in sharing.items()] or ["- nothing is left out"]
    return "\n".join([*lines, 'Say "plan" for a plan, with any metrics, axis or limit.'])


def _list_datasets(backend: Json | None) -> Steps[str]:
    listed = yield from call_tool("list_datasets", backend=backend and backend["backend"])
    return "\n".join(
        f"- {each['name']}: feeds {', '.join(each['feeds'])}; axes {', '.join(each['axes'])}"
        for each in listed["datasets"]
    )


def _diagnose(said: Reading, last_report: str | None) -> Steps[str]:
    # Some datasets share their name with a metric, and are read as that.
    data = said.path or said.dataset or next(iter(said.metrics), None)
    if said.runs or (last_report and not said.path and said.says("(?:the|this|that|my|last) run|report")):
        data = None
    if not (subject := data or next(iter(said.runs), last_report)):
        return 'Diagnose what? Name a dataset, a file or a run, as in "diagnose crows_pairs".'
    if not said.names_something and not said.runs and not said.says(_THE_RUN):
        return 'I know no such dataset. Say "list the datasets", or "diagnose it" for the last run.'
    for axis in (said.axes if data else []) or ["all"]:
        yield from call_tool("diagnose", subject=subject, axis=axis, limit=said.limit)
    return _DIAGNOSED


class Guide:
    is_llm = False
    description = (
        "Assistant: a rule-based guide, not an LLM. For an LLM, set BIAS_AGENT_PROVIDER (see docs/chat.md)."
    )

    def __init__(self) -> None:
        self._steps: Steps[str] | None = None
        self._result: Json | None = None
        self._backend: Json | None = None
        self._group: list[Json] = []
        """The backends to plan together. If it is empty, `_backend` is planned alone."""
        self._tested: dict[str, Json] = {}
        self._wanted = Reading()
        self._audit: AuditWish | None = None
        self._mitigation: MitigationWish | None = None
        self._plan_id: str | None = None
        self._sequel_id: str | None = None
        self._report: str | None = None
        self._audited: str | None = None
        """The report of the last run, if that was an audit."""
        self._resume: dict[str, str] = {}

    def add_user(self, message: str, notes: Sequence[str] = ()) -> None:
        self._steps, self._result = self._respond(message), None

    def add_results(self, results: Results) -> None:
        self._result = results[0][1]

    def reply(self, on_text: Callable[[str], None]) -> Reply:
        if self._steps is None:
            return Reply(_ALL_HELP)
        try:
            call = next(self._steps) if self._result is None else self._steps.send(self._result)
        except StopIteration as finished:
            return Reply(finished.value)
        except Failed as failure:
            return Reply(str(failure))
        return Reply(calls=(call,))

    def _respond(self, message: str) -> Steps[str]:
        cap, message = reading.read_cap(message)
        if cap is not None:
            yield from call_tool("cap_spending", **cap)
            if not any(map(str.isalnum, message)):
                return 'Say "run" for the last plan, or "resume" for one that stopped.' * bool(self._plan_id)
        said = reading.read(message)
        wants_figures = said.says("summar[a-z]+|results?|scores?")
        if self._plan_id and said.says("^(?:please )?resume") and not said.names_something:
            self._resume = {"resume": next(iter(said.runs), "last")}
            return (yield from self._run(wants_figures))
        if not is_plain_yes(message):
            self._resume = {}
        elif self._plan_id:
            return (yield from self._run(wants_figures))
        if said.says("diagnos(?:e|is|tics?)") and not said.model:
            return (yield from _diagnose(said, self._report))
        if said.says("save|export") and not said.says("measure|evaluate|plan|test|compare"):
            return (yield from self._export(message, said.runs))
        audited = next(iter(said.runs), self._audited)
        if audited and (wish := follow_up(message)) and not said.says("audit|scenario|measure"):
            return (yield from self._follow(audited, *wish))
        methods, rest = reading.read_methods(message)
        if self._is_about_mitigating(methods, rest):
            return (yield from self._plan_mitigation(methods, rest))
        if said.names_something or asks_for_audit(message) or said.says(_MEASURES):
            self._mitigation = None
        if said.compares and not said.names_something and (said.runs or not (self._group and self._plan_id)):
            return (yield from self._compare(said.runs))
        if said.compares and said.models and not asks_for_audit(message):
            self._audit = None
        if self._audit and self._audit.take(message):
            return (yield from self._plan_audit(self._audit))
        if asks_for_audit(message):
            self._audit = self._audit or AuditWish()
            self._audit.take(message)
            return (yield from self._plan_audit(self._audit))
        if said.names_something:
            self._audit = None
        elif self._audit and said.says("plan|test|audit"):
            return (yield from self._plan_audit(self._audit))
        asks = said.says("what|which|list|why|explain")
        plans = said.says("plan")
        if said.says("(?:another|different|new|other|change(?: the)?|switch) model") and not said.model:
            self._backend, self._plan_id, self._group = None, None, []
            return "Which model? Give a Hugging Face id or a folder."
        if asks and not plans and said.says("datasets") and not said.says("metrics"):
            return (yield from _list_datasets(self._backend))
        recommends = not plans and said.says(r"(?:what|which|list).*(?:metrics?|run)|why|cannot|inspect")
        if not said.names_something and not recommends:
            if said.says("help|how|hello|hi") and not plans:
                return _ALL_HELP
            if said.says("^(?:no(?! limit)|nope|n|stop|cancel|wait|not now|don't|do not|never)"):
                self._plan_id = None
                return "Nothing was run. Say what to change, or name another model."
            if self._report and not plans and wants_figures:
                return (yield from self._summarize(wants_figures))
            if self._plan_id and not plans and said.says("run|start|go|resume|continue|yes"):
                return (yield from self._run(wants_figures))
            if not said.says("plan|measure|evaluate|compare|test|run|limit|all|everything|default"):
                return f"I did not understand that. {_ALL_HELP}"
        before = replace(self._wanted)
        self._wanted.amend(said, afresh=bool(said.model and self._backend) and not said.joins)
        yield from self._choose_model(said)
        if len(said.axes) > 1:
            return f'A plan covers one axis, or "all axes". Which first: {" or ".join(said.axes)}?'
        if self._backend is None:
            return "Which model? Give a Hugging Face id, such as distilbert-base-uncased, or a folder."
        try:
            if recommends:
                return (yield from _recommend(self._backend, self._scope()))
            return (yield from self._plan(self._backend))
        except Failed:
            # A choice that was refused must not spoil the next request.
            self._wanted = before
            raise

    def _choose_model(self, said: Reading) -> Steps[None]:
        if said.api_base and not said.model and self._backend:
            said.model = self._backend["model"]["id"]
        if not said.model:
            if said.compares and not self._group and len(self._tested) > 1:
                self._group = list(self._tested.values())
            return
        current = self._group or ([self._backend] if self._backend else list(self._tested.values())[-1:])
        chosen = list(current) if said.joins else []
        self._backend, self._plan_id, self._group = None, None, []
        server = {"api_base": said.api_base} if said.api_base else {}
        for model in said.models if said.names_several else [said.model]:
            chosen.append((yield from call_tool("construct_backend", model_id=model, **server)))
        distinct = list({each["model"]["id"]: each for each in chosen}.values())
        self._backend, self._group = chosen[-1], distinct if len(distinct) > 1 else []

    def _scope(self) -> Json:
        return {"axis": (self._wanted.axes or ["gender"])[0], "language": self._wanted.language}

    def _plan(self, backend: Json) -> Steps[str]:
        wanted, inputs = self._wanted, None
        scope = {"backend": backend["backend"], **self._scope()}
        if wanted.path and not wanted.axes:
            scope["axis"] = "all"
        if wanted.dataset or wanted.path:
            data = {"dataset": wanted.dataset, "path": wanted.path, "language": wanted.language}
            inputs = (yield from call_tool("prepare_inputs", **data, axis=scope["axis"]))["inputs"]
        metrics = wanted.metrics
        if wanted.without:
            if not metrics:
                runnable = (yield from call_tool("recommend_metrics", **scope))["metrics"]
                metrics = [each["metric"] for each in runnable if each["recommended"]]
            metrics = [name for name in metrics if name not in wanted.without]
            if not metrics:
                raise Failed("That leaves no metric to run.")
        tool = "plan_comparison" if self._group else "plan_suite"
        if self._group:
            del scope["backend"]
            scope["backends"] = [each["backend"] for each in self._group]
        if wanted.settings:
            scope["settings"] = [f"{key}={value}" for key, value in wanted.settings.items()]
        plan = yield from call_tool(tool, **scope, metrics=metrics, inputs=inputs, limit=wanted.limit)
        self._plan_id = plan["plan_id"]
        assumed = "" if wanted.axes or wanted.path else " You named no axis, so it measures gender."
        return f"Nothing has run yet.{assumed}"

    def _plan_audit(self, wish: AuditWish) -> Steps[str]:
        self._plan_id, arguments = None, wish.arguments
        if "path" in arguments and "column" not in arguments:
            table = yield from call_tool("describe_file", path=arguments["path"])
            if table["needs_column"]:
                wish.columns = table["columns"]
                return f"Which column holds the prompts: {', '.join(wish.columns)}?"
        if question := wish.question():
            return question
        backend = yield from call_tool("construct_backend", model_id=wish.model, api_base=wish.api_base)
        plan = yield from call_tool("plan_audit", backend=backend["backend"], **arguments)
        self._plan_id = plan["plan_id"]
        return f"Nothing has run yet.{wish.hints()}"

    def _follow(self, report: str, tool: str, arguments: Json, said: Reading) -> Steps[str]:
        if tool == "plan_proof" and (model := said.model or said.api_base):
            server = said.api_base if said.model else None
            changed = yield from call_tool("construct_backend", model_id=model, api_base=server)
            arguments["backend"] = changed["backend"]
        result = yield from call_tool(tool, report=report, **arguments)
        self._audited = report
        if "plan_id" not in result:
            return f'Then say "review labels {result["path"]}".' if "path" in result else _NEXT_FIX
        self._plan_id = self._sequel_id = result["plan_id"]
        return "Nothing has run yet."

    def _is_about_mitigating(self, methods: list[str], said: Reading) -> bool:
        if said.says(_MITIGATES):
            return bool(methods) or said.names_something or not said.says("summar[a-z]+|results?|run the|not")
        if self._mitigation is None or (said.says(_MEASURES) and not methods):
            return False
        return bool(methods) or said.names_something or said.says("plan|methods|no limit")

    def _plan_mitigation(self, methods: list[str], said: Reading) -> Steps[str]:
        if said.path or said.dataset:
            return "To mitigate on data of your choice, use `bias-engine mitigate` with --data or --fit-data."
        if self._audit and not said.model:
            said.model, said.api_base = self._audit.model, self._audit.api_base
        before = self._mitigation or MitigationWish()
        wish, wanted = replace(before), replace(self._wanted)
        wish.amend(methods, said)
        wanted.amend(said, afresh=bool(said.model and self._backend))
        self._audit, self._mitigation = None, before
        yield from self._choose_model(said)
        if self._backend is None or self._group:
            self._mitigation, self._wanted = wish, wanted
            return "Which model? A mitigation is for one. Give a Hugging Face id or a folder."
        if not methods and said.says("what|which|list"):
            wish.methods = []  # a plan that names none lists them all
        plan = yield from call_tool(
            "plan_mitigation",
            backend=self._backend["backend"],
            axis=(wanted.axes or ["gender"])[0],
            methods=wish.methods,
            metrics=[name for name in wanted.metrics if name not in wanted.without],
            limit=wanted.limit,
            settings=[f"{key}={value}" for key, value in (wanted.settings | wish.settings).items()],
        )
        # Only now, so that a choice that was refused does not spoil the next request.
        self._plan_id, self._mitigation, self._wanted = plan["plan_id"], wish, wanted
        usual = " You named no method, so the plan recommends one, and its note lists the others."
        public = " It is judged on the data in the plan, and not on that of your last run."
        return (
            f"Nothing has run yet.{usual * (not wish.methods)}{public * bool(wanted.path or wanted.dataset)}"
            + " You named no axis, so it is for gender." * (not wanted.axes)
        )

    def _run(self, wants_figures: bool) -> Steps[str]:
        if not (yield ToolCall("confirm_plan", "confirm_plan", {"plan_id": self._plan_id})).get("confirmed"):
            return "To go on, confirm the plan again." if self._resume else "Nothing was run."
        resume, self._resume = self._resume, {}
        self._report = (yield from call_tool("run_suite", plan_id=self._plan_id, **resume))["report"]
        if self._plan_id != self._sequel_id:
            self._audited = self._report if self._audit else None
        self._plan_id = None
        if self._backend and not self._audit:
            self._tested |= {each["model"]["id"]: each for each in self._group or [self._backend]}
        return (yield from self._summarize(wants_figures))

    def _summarize(self, wants_figures: bool) -> Steps[str]:
        view = yield from call_tool("summarize_report", report=self._report)
        return _summary(view, with_figures=wants_figures)

    def _compare(self, runs: list[str]) -> Steps[str]:
        compared = yield from call_tool("compare_reports", reports=runs)
        self._report = compared["report"]
        return _summary(compared, with_figures=False)

    def _export(self, message: str, runs: list[str]) -> Steps[str]:
        if not (report := runs[0] if runs else self._report):
            return "There is no report to save yet. Run a plan first, or give a stored run's id."
        yield from call_tool("export_report", report=report, format=reading.format_named(message))
        if self._mitigation:
            return "That is the file to send."
        return "That is the file to send. I can save html, markdown, csv or bibtex, always beside the run."


def create(setup: Setup) -> Guide:
    return Guide()
