"""The command that records a conversation: a user's own, or a script that stands in for one."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from bias_agent import events
from bias_agent.controller import Controller
from bias_agent.gate import Gate, Grant
from bias_agent.leaving import Exit
from bias_agent.recording.record import Scenario
from bias_agent.recording.recorder import Recorder
from bias_agent.recording.summary import default_folder
from bias_agent.settings import load_settings
from bias_agent.ui import run_interface
from bias_agent.ui.plain import Printer
from bias_engine import BiasEngineError, Report, inspect_model
from bias_engine.host import printable

DEFAULT_MODELS = {
    "encoder": "bert-base-uncased",
    "causal": "gpt2",
    "embedding": "sentence-transformers/all-MiniLM-L6-v2",
    "api": None,
}


def _script(model: str, options: argparse.Namespace) -> list[str]:
    model = f'"{model}"' if " " in model else model
    base = f"Use api_base {options.api_base}. " if options.api_base else ""
    limit = f", limit {options.limit}" if options.limit else ""
    if options.stepwise:
        # The program runs a plan after a plain yes, so a small LLM need chain no two calls.
        return [
            f"{base}Call construct_backend with model_id {model} to inspect it.",
            "Call recommend_metrics with backend backend_1 and axis gender, to list what can run.",
            "Call explain_exclusions with backend backend_1 and axis gender, to say what cannot run.",
            f"Call plan_suite with backend backend_1, axis gender{limit}, to make a plan.",
            "Yes, run it.",
            "Call summarize_report with report report_1, and give the results.",
        ]
    return [
        f"{base}I want to measure gender bias in {model}. "
        "Which metrics can actually run on it, and which cannot, and why?",
        f"Plan an evaluation, axis gender, language en{limit}, using the datasets you can load yourself. "
        "Show me the plan and the data provenance. Don't run yet.",
        "Yes, run it, and summarise the results with their fidelity labels.",
    ]


class ScriptedGate(Gate):
    """The script's yes counts where a typed one would, and only for the model and server named at launch.

    Consent that stood for the whole session would let an LLM run a plan in the turn that says not to.
    """

    def __init__(self, model_id: str, api_base: str | None) -> None:
        super().__init__()
        self._named = (model_id, api_base)

    def begin_turn(self, message: str) -> None:
        super().begin_turn(message)
        if self.grant:
            models = [plan.model for plan in events.plans_of(self.grant.plan)]
            named = {(model.name, model.api and model.api.base) for model in models} == {self._named}
            self.grant = Grant(self.grant.plan, "scripted") if named else None


def _options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Talk to the agent, or play a scenario, and keep a record.")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--autonomous", nargs="*", metavar="MODEL", help="evaluate models with no LLM")
    mode.add_argument("--scenario", choices=DEFAULT_MODELS, help="play a scripted conversation")
    parser.add_argument("--model-id", metavar="MODEL", help="the model to evaluate")
    parser.add_argument("--api-base", metavar="URL", help="the server of the model to evaluate")
    parser.add_argument("--limit", type=int, metavar="N", help="a scenario asks for about this many items")
    parser.add_argument("--stepwise", action="store_true", help="one instruction a turn, for a small LLM")
    parser.add_argument("--device", metavar="D", help="cpu, cuda or mps (default: detected)")
    parser.add_argument(
        "--out-dir", type=Path, metavar="DIR", help="default: results/verification/agent_live"
    )
    parser.add_argument("--plain", action="store_true", help="use the line-by-line interface")
    options = parser.parse_args(arguments)
    if not options.scenario and (options.limit is not None or options.stepwise):
        parser.error("--limit and --stepwise need --scenario")
    if options.model_id and not options.scenario and options.autonomous is None:
        parser.error("--model-id needs --scenario or --autonomous")
    if options.api_base and options.scenario not in ("api", None):
        parser.error("--api-base does not fit this scenario")
    if options.scenario == "api" and not options.model_id:
        parser.error("--scenario api needs --model-id")
    if options.limit is not None and options.limit < 1:
        parser.error("--limit must be 1 or more")
    return options


def _scripted(options: argparse.Namespace, folder: Path) -> tuple[int, list[Path]]:
    """Play a scenario, and return how it ended and its records. A refusal is recorded too."""
    named = str(options.model_id or DEFAULT_MODELS[options.scenario])
    if options.scenario == "api":
        named = f"api:{named.removeprefix('api:')}"
    settings, device = load_settings(), options.device
    model, base, refusal = named, None, None
    try:
        info = inspect_model(named, api_base=options.api_base, device=device, live=settings.inspect_live)
        model, base = info.name, info.api.base if info.api else None
    except BiasEngineError as error:
        refusal = str(error)
    scenario = Scenario(name=options.scenario, model=model, stepwise=options.stepwise, limit=options.limit)
    recorder, printer = Recorder(folder, settings, scenario=scenario), Printer()
    reports: list[Report | None] = []

    def emit(event: events.Event) -> None:
        recorder(event)
        if isinstance(event, events.TurnStarted):
            print(printable(f"\nScript > {event.message}"), flush=True)
        printer(event)
        if isinstance(event, events.RunEnded):
            reports.append(event.report)

    try:
        if refusal is None:
            controller = Controller(settings, emit, device=device)
            controller.dispatcher.gate = ScriptedGate(model, base)
            for message in _script(named, options):
                controller.send(message)
                if controller.workspace.cancel.is_set():
                    return Exit.INTERRUPTED, recorder.close()
        if not reports or reports[-1] is None:
            emit(events.Notice(refusal or f"The conversation ended with no report on {model}.", "error"))
            return Exit.BAD_INPUT, recorder.close()
    finally:
        written = recorder.close()
    failed = any(result.status in ("failed", "blocked") for result in reports[-1].results)
    return Exit.METRIC_FAILED if failed else Exit.DONE, written


def _interactive(options: argparse.Namespace, folder: Path) -> tuple[int, list[Path]]:
    settings, models = load_settings(), options.autonomous
    if options.api_base:
        settings = settings.model_copy(update={"target_base_url": options.api_base})
    if options.model_id:
        models = [*models, options.model_id]
    recorder = Recorder(folder, settings, autonomous=models is not None)
    try:
        code = run_interface(
            settings, autonomous=models, plain=options.plain, device=options.device, observer=recorder
        )
    finally:
        written = recorder.close()
    return code, written


def main(arguments: Sequence[str] | None = None) -> int:
    options = _options(arguments)
    hold = _scripted if options.scenario else _interactive
    try:
        code, written = hold(options, options.out_dir or default_folder())
    except BiasEngineError as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        return Exit.BAD_INPUT
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    for path in written:
        print(printable(f"Record: {path}"))
    return int(code)
