"""Turning a session's events into a record on disk."""

import json
import platform
import secrets
import threading
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from bias_agent import events, providers, views
from bias_agent.comparison_view import comparison_view
from bias_agent.mitigation_view import mitigation_plan_view, mitigation_view
from bias_agent.recording import record
from bias_agent.recording.mitigations import judged
from bias_agent.recording.scrubbing import Scrubber
from bias_agent.settings import Settings
from bias_engine.core.environment import write_atomically
from bias_engine.core.errors import InputError
from bias_engine.core.plan import PlanGroup
from bias_engine.core.result import Report
from bias_engine.mitigation.records import MitigationPlan, MitigationReport

_SAVED_AT = (
    events.TurnEnded,
    events.RunStarted,
    events.RunEnded,
    events.MitigationStarted,
    events.MitigationEnded,
)


def _driver(settings: Settings) -> record.Driver:
    provider = providers.provider_name(settings)
    if provider == "offline":
        return record.Driver(description=record.OFFLINE, provider=provider)
    llm = providers.model_name(settings)
    return record.Driver(description=f"{provider}: {llm}", provider=provider, llm=llm)


def _finished(run: record.Run, report: Report) -> record.Run:
    results = [*report.results, *([report.language_ability] if report.language_ability else [])]
    scores = [record.Score.model_validate(result, from_attributes=True) for result in results]
    return run.model_copy(update={"run": report.run, "scores": scores, "summary": views.report_view(report)})


def _mitigated(run: record.Run, report: MitigationReport) -> record.Run:
    outcomes = list(map(judged, report.outcomes))
    return run.model_copy(
        update={"run": report.run, "outcomes": outcomes, "summary": mitigation_view(report)}
    )


def _shown(plan: events.Proposal) -> record.ShownPlan:
    plans, is_group = events.plans_of(plan), isinstance(plan, PlanGroup)
    if isinstance(plan, MitigationPlan):
        view = mitigation_plan_view(plan)
    else:
        view = views.group_view(plan) if isinstance(plan, PlanGroup) else views.plan_view(plan)
    return record.ShownPlan(
        plan_id=plan.id,
        model=events.models_of(plan),
        metrics=[step.metric for step in plans[0].steps],
        plan=view["plan"],
        members=[_shown(each) for each in plans if is_group],
    )


def _compared(compared: events.Compared) -> record.Compared:
    differences = [
        record.Contrast(metric=metric.metric, **each.model_dump(include=set(record.Contrast.model_fields)))
        for metric in compared.comparison.metrics
        for each in metric.differences
    ]
    runs = [each.run for each in compared.comparison.runs]
    return record.Compared(runs=runs, differences=differences, summary=comparison_view(compared))


class Recorder:
    """An `Emit` that keeps one file for the whole session, and replaces it whole as the session goes on.

    Plans and reports are kept as an LLM sees them, which is what keeps dataset items out.
    """

    def __init__(
        self,
        folder: str | Path,
        settings: Settings,
        *,
        autonomous: bool = False,
        scenario: record.Scenario | None = None,
    ) -> None:
        now = datetime.now(UTC)
        self._created = now.isoformat(timespec="seconds")
        self._driver = record.Driver(description=record.AUTONOMOUS) if autonomous else _driver(settings)
        self._scenario = scenario
        self._versions = {"python": platform.python_version(), "bias-engine": metadata.version("bias-engine")}
        self._scrubber = Scrubber([settings.local_api_key.get_secret_value()])
        self._turns: list[record.Turn] = []
        self._in_turn = False
        self._call: int | None = None
        self._run: int | None = None
        self._lock = threading.Lock()
        name = scenario.name if scenario else "autonomous" if autonomous else "chat"
        self._path = Path(folder).expanduser() / f"{name}-{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}.json"
        # Fail now, and not after an hour's run.
        self._write(b"")
        self._path.unlink()

    def __call__(self, event: events.Event) -> None:
        with self._lock:
            self._take(event)
            if isinstance(event, _SAVED_AT):
                self._save()

    def close(self) -> list[Path]:
        """The files written: none if nothing happened."""
        with self._lock:
            self._save()
            return [self._path] if self._turns else []

    def _add(self, step: record.Step) -> int:
        if not self._in_turn:
            self._turns.append(record.Turn(message=None, steps=[]))
        self._turns[-1].steps.append(step)
        return len(self._turns[-1].steps) - 1

    def _take(self, event: events.Event) -> None:
        steps = self._turns[-1].steps if self._turns else []
        match event:
            case events.TurnStarted(message):
                self._turns.append(record.Turn(message=message, steps=[]))
                self._in_turn = True
            case events.TurnEnded():
                self._in_turn, self._call, self._run = False, None, None
            case events.Replied(reply):
                self._add(record.Reply(text=reply.text, unsupported=reply.figures))
            case events.TokensUsed():
                self._add(record.Tokens.model_validate(event, from_attributes=True))
            case events.ToolCalled(name, arguments):
                self._call = self._add(
                    record.Call(tool=name, arguments=None if arguments is None else dict(arguments))
                )
            case events.ToolReturned(_, result) if self._call is not None:
                steps[self._call] = steps[self._call].model_copy(update={"result": result})
                self._call = None
            case events.PlanShown(plan):
                self._add(_shown(plan))
            case events.Compared():
                self._add(_compared(event))
            case events.ConsentAsked(plan):
                self._add(record.Question(plan_id=plan.id, text=event.question))
            case events.RunStarted(plan, consent):
                self._run = self._add(record.Run(plan_id=plan.id, model=plan.model.label, consent=consent))
                if consent == "autonomous":
                    self._driver = record.Driver(description=record.AUTONOMOUS)
            case events.RunEnded(Report() as report) if self._run is not None:
                if isinstance(run := steps[self._run], record.Run):
                    steps[self._run] = _finished(run, report)
                self._versions |= report.versions
            case events.MitigationStarted(plan, consent):
                self._run = self._add(
                    record.Run(plan_id=plan.id, model=events.models_of(plan), consent=consent)
                )
            case events.MitigationEnded(MitigationReport() as mitigation) if self._run is not None:
                if isinstance(run := steps[self._run], record.Run):
                    steps[self._run] = _mitigated(run, mitigation)
            # A notice during a call can quote the user's file. The call's result says as much as is safe.
            case events.Notice(text, level) if self._call is None:
                self._add(record.Note(level=level, text=text))

    def _save(self) -> None:
        if not self._turns:
            return
        document = record.Conversation(
            format=1,
            created=self._created,
            driver=self._driver,
            scenario=self._scenario,
            versions=self._versions,
            turns=self._turns,
        ).model_dump(mode="json")
        self._scrubber.learn_paths(document)
        self._write(json.dumps(self._scrubber.json(document), indent=1).encode() + b"\n")

    def _write(self, content: bytes) -> None:
        try:
            write_atomically(self._path, content)
        except OSError as error:
            raise InputError(f"Cannot write a record in {self._path.parent}: {error.strerror}.") from None
