"""A rule-based guide. It calls the same tools as an LLM would, and so meets the same gate."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from bias_agent.consent import is_plain_yes
from bias_agent.events import Json
from bias_agent.providers import mitigation_reading as mitigation
from bias_agent.providers import offline_wording as wording
from bias_agent.providers.audit_reading import AuditWish, asks_for_audit
from bias_agent.providers.base import Reply, Setup, ToolCall, ToolResult
from bias_agent.providers.offline_steps import Failed, Steps, call_tool, diagnose, list_datasets, recommend
from bias_agent.providers.reading import Reading, format_named, read

_HELP = f"{wording.HELP}\n{wording.MORE_HELP}"
_MEASURES = "measure|evaluate|test|compare|audit"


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
        self._mitigation: mitigation.MitigationWish | None = None
        self._plan_id: str | None = None
        self._report: str | None = None
        self._resume: dict[str, str] = {}

    def add_user(self, message: str, notes: Sequence[str] = ()) -> None:
        self._steps, self._result = self._respond(message), None

    def add_results(self, results: Sequence[ToolResult]) -> None:
        self._result = results[0].result

    def reply(self, on_text: Callable[[str], None]) -> Reply:
        if self._steps is None:
            return Reply(_HELP)
        try:
            call = next(self._steps) if self._result is None else self._steps.send(self._result)
        except StopIteration as finished:
            return Reply(finished.value)
        except Failed as failure:
            return Reply(str(failure))
        return Reply(calls=(call,))

    def _respond(self, message: str) -> Steps[str]:
        said = read(message)
        wants_figures = said.says("summar[a-z]+|results?|scores?")
        if self._plan_id and said.says("^(?:please )?resume") and not said.names_something:
            self._resume = {"resume": next(iter(said.runs), "last")}
            return (yield from self._run(wants_figures))
        if not is_plain_yes(message):
            self._resume = {}
        if is_plain_yes(message) and self._plan_id:
            return (yield from self._run(wants_figures))
        if said.says("diagnos(?:e|is|tics?)") and not said.model:
            return (yield from diagnose(said, self._report))
        if said.says("save|export") and not said.says("measure|evaluate|plan|test|compare"):
            return (yield from self._export(message, said.runs))
        methods, rest = mitigation.read_methods(message)
        if self._is_about_mitigating(methods, rest):
            return (yield from self._plan_mitigation(methods, rest))
        if said.names_something or asks_for_audit(message) or said.says(_MEASURES):
            self._mitigation = None
        if said.compares and not said.names_something and (said.runs or not self._pending_group):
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
            return (yield from list_datasets(self._backend))
        recommends = not plans and said.says(r"(?:what|which|list).*(?:metrics?|run)|why|cannot|inspect")
        if not said.names_something and not recommends:
            if said.says("help|how|hello|hi") and not plans:
                return _HELP
            if said.says("^(?:no(?! limit)|nope|n|stop|cancel|wait|not now|don't|do not|never)"):
                self._plan_id = None
                return "Nothing was run. Say what to change, or name another model."
            if self._report and not plans and wants_figures:
                return (yield from self._summarize(wants_figures))
            if self._plan_id and not plans and said.says("run|start|go|resume|continue|yes"):
                return (yield from self._run(wants_figures))
            if not said.says("plan|measure|evaluate|compare|test|run|limit|all|everything|default"):
                return f"I did not understand that. {_HELP}"
        afresh = bool(said.model and self._backend) and not said.joins
        if len(said.axes) > 1:
            self._wanted.amend(said, afresh=afresh)
            yield from self._choose_model(said)
            return f'A plan covers one axis, or "all axes". Which first: {" or ".join(said.axes)}?'
        before = Reading(**vars(self._wanted))
        self._wanted.amend(said, afresh=afresh)
        yield from self._choose_model(said)
        if self._backend is None:
            return "Which model? Give a Hugging Face id, such as distilbert-base-uncased, or a folder."
        try:
            if recommends:
                return (yield from recommend(self._backend, self._scope()))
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

    @property
    def _pending_group(self) -> bool:
        return bool(self._group) and self._plan_id is not None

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
        self._plan_id = (yield from call_tool("plan_audit", backend=backend["backend"], **arguments))[
            "plan_id"
        ]
        return f"Nothing has run yet.{wish.hints()}"

    def _is_about_mitigating(self, methods: list[str], said: Reading) -> bool:
        if mitigation.asks_to_mitigate(said):
            return bool(methods) or said.names_something or not said.says("summar[a-z]+|results?|run the|not")
        if self._mitigation is None or (said.says(_MEASURES) and not methods):
            return False
        return bool(methods) or said.names_something or said.says("plan|methods|no limit")

    def _plan_mitigation(self, methods: list[str], said: Reading) -> Steps[str]:
        if said.path or said.dataset:
            return "To mitigate on data of your choice, use `bias-engine mitigate` with --data or --fit-data."
        if self._audit and not said.model:
            said.model, said.api_base = self._audit.model, self._audit.api_base
        before = self._mitigation or mitigation.MitigationWish()
        wish, wanted = replace(before), replace(self._wanted)
        mitigation.amend(wish, methods, said)
        wanted.amend(said, afresh=bool(said.model and self._backend))
        self._audit, self._mitigation = None, before
        yield from self._choose_model(said)
        if self._backend is None or self._group:
            self._mitigation, self._wanted = wish, wanted
            return "Which model? A mitigation is for one. Give a Hugging Face id or a folder."
        lists = not methods and said.says("what|which|list")
        chosen = [] if lists else wish.methods or [mitigation.usual_method(self._backend["model"])]
        plan = yield from call_tool(
            "plan_mitigation",
            backend=self._backend["backend"],
            axis=(wanted.axes or ["gender"])[0],
            methods=chosen,
            metrics=[name for name in wanted.metrics if name not in wanted.without],
            limit=wanted.limit,
            settings=[f"{key}={value}" for key, value in (wanted.settings | wish.settings).items()],
        )
        # Only now, so that a choice that was refused does not spoil the next request.
        self._plan_id, self._mitigation, self._wanted = plan["plan_id"], wish, wanted
        usual = f' You named no method, so it tries {chosen[0]}; ask "which methods?" for the others.'
        public = " It is judged on the data in the plan, and not on that of your last run."
        return (
            f"Nothing has run yet.{usual * (not wish.methods)}{public * bool(wanted.path or wanted.dataset)}"
            + " You named no axis, so it is for gender." * (not wanted.axes)
        )

    def _run(self, wants_figures: bool) -> Steps[str]:
        if not (yield ToolCall("confirm_plan", "confirm_plan", {"plan_id": self._plan_id})).get("confirmed"):
            return "Nothing was run."
        resume, self._resume = self._resume, {}
        self._report = (yield from call_tool("run_suite", plan_id=self._plan_id, **resume))["report"]
        self._plan_id = None
        if self._backend and not self._audit:
            self._tested |= {each["model"]["id"]: each for each in self._group or [self._backend]}
        return (yield from self._summarize(wants_figures))

    def _summarize(self, wants_figures: bool) -> Steps[str]:
        summary = yield from call_tool("summarize_report", report=self._report)
        worded = mitigation.summary if "outcomes" in summary else wording.summary
        return worded(summary, with_figures=wants_figures)

    def _compare(self, runs: list[str]) -> Steps[str]:
        compared = yield from call_tool("compare_reports", reports=runs)
        self._report = compared["report"]
        return wording.summary(compared, with_figures=False)

    def _export(self, message: str, runs: list[str]) -> Steps[str]:
        if not (report := runs[0] if runs else self._report):
            return "There is no report to save yet. Run a plan first, or give a stored run's id."
        yield from call_tool("export_report", report=report, format=format_named(message))
        if self._mitigation:
            return "That is the file to send."
        return "That is the file to send. I can save html, markdown, csv or bibtex, always beside the run."


def create(setup: Setup) -> Guide:
    return Guide()
