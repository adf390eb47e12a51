"""Recording a conversation, with keys and absolute paths taken out so that it can be published."""

import json
import os
import platform
import re
import secrets
import threading
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from bias_agent import events, views
from bias_agent.providers.catalogue import model_name, provider_name
from bias_agent.recording import record
from bias_agent.settings import Settings
from bias_engine import MitigationReport, Report
from bias_engine.host import Change, InputError, Outcome, PlanGroup, Utility, write_atomically

KEY = "<key>"
PATH = "<path>"

_KEY_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(?:_|$)", re.IGNORECASE)
# Shorter values, such as the placeholder "local", are ordinary words.
_SHORTEST_KEY = 8
_KEY_SHAPES = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        sk[-_][\w-]{12,} | (?:hf|gsk|r8|gh[pousr]|github_pat)_[A-Za-z0-9]\w{19,}
        | (?:xai|pplx|nvapi)-[\w-]{24,}
        | AIza[\w-]{20,} | A[KS]IA[A-Z0-9]{16} | eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*
    )""",
    re.VERBOSE,
)
_LABELLED_KEY = re.compile(
    r"""((?:(?:key|token|secret|password)["']?(?:\s*[=:]\s*|\s+is\s+|\s+)|bearer\s+)["'`]?)
    (?=[\w.+/=-]*\d)[\w+=-][\w.+/=-]{10,}[\w=]""",
    re.VERBOSE | re.IGNORECASE,
)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s@]+(?=@)")

_ROOT = r"(?:file://|~\w*(?=/))?/(?=[^\s/])|[A-Za-z]:[\\/](?!/)|\\\\(?=\w)"
_QUOTED_PATH = re.compile(rf"""(?<=(["'`]))(?:{_ROOT})[^"'`\n]*(?=\1)""")
# A folder's name may hold a space, as in /Users/Ann Lee/models.
_BARE_PATH = re.compile(
    rf"""(?<![^\W_])(?<![/>.<~%)\]])(?<!\w_)(?:{_ROOT})
    (?:[^\s"'`,;()<>|*]|(?<![.:])\ (?=[A-Z][^\s/\\]*[/\\][^\s]))*""",
    re.VERBOSE,
)


def _shortened(path: str) -> str:
    bare = path.rstrip(".:/\\")
    parts = re.split(r"[/\\]", bare)
    name = "" if parts[-1] == Path.home().name or parts[-2:-1] in (["home"], ["Users"]) else f"/{parts[-1]}"
    return f"{PATH}{name}{path[len(bare) :]}"


class Scrubber:
    def __init__(self, keys: Iterable[str] = ()) -> None:
        found = (value.strip() for name, value in os.environ.items() if _KEY_VARIABLE.search(name))
        self._keys = sorted({key for key in (*found, *keys) if len(key) >= _SHORTEST_KEY}, key=len)[::-1]
        self._paths: set[str] = set()

    def learn_paths(self, value: object) -> None:
        """Note the strings that are whole paths. In a sentence, a space hides where one ends."""
        if isinstance(value, Mapping):
            self.learn_paths(list(value.values()))
        elif isinstance(value, list):
            for inner in value:
                self.learn_paths(inner)
        elif isinstance(value, str) and " " in value and re.match(_ROOT, value) and os.path.lexists(value):
            self._paths.add(value)

    def text(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, KEY)
        text = _LABELLED_KEY.sub(rf"\1{KEY}", _URL_LOGIN.sub(KEY, _KEY_SHAPES.sub(KEY, text)))
        for path in sorted(self._paths, key=len, reverse=True):
            text = text.replace(path, _shortened(path))
        for pattern in (_QUOTED_PATH, _BARE_PATH):
            text = pattern.sub(lambda found: _shortened(found[0]), text)
        return text

    def json(self, value: object) -> object:
        if isinstance(value, Mapping):
            return {self.text(name): self.json(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [self.json(inner) for inner in value]
        return self.text(value) if isinstance(value, str) else value


_SAVED_AT = (
    events.TurnEnded,
    events.RunStarted,
    events.RunEnded,
    events.StudyStarted,
    events.StudyEnded,
    events.ExportStarted,
)


def _driver(settings: Settings) -> record.Driver:
    provider = provider_name(settings)
    if provider == "offline":
        return record.Driver(description=record.OFFLINE, provider=provider)
    llm = model_name(settings)
    return record.Driver(description=f"{provider}: {llm}", provider=provider, llm=llm)


def _moved(each: Change | Utility) -> record.Moved:
    return record.Moved(
        metric=each.metric,
        before=each.before.score,
        after=each.after.score,
        difference=each.change if isinstance(each, Change) else each.loss,
        verdict=each.verdict,
    )


def _judged(outcome: Outcome) -> record.Judged:
    figures: list[Change | Utility | None] = [*outcome.changes, outcome.utility, *outcome.side_effects]
    return record.Judged(
        method=outcome.label,
        status=outcome.status,
        verdict=outcome.verdict,
        figures=[_moved(each) for each in figures if each],
        control=outcome.control and _judged(outcome.control),
    )


def _ending(report: Report | events.Studied) -> events.Json:
    """The fields that a run gains when it is over."""
    ending: events.Json = {"run": report.run, "summary": views.report_view(report)}
    if isinstance(report, MitigationReport):
        return ending | {"outcomes": list(map(_judged, report.outcomes))}
    if not isinstance(report, Report):
        return ending
    results = filter(None, [*report.results, report.language_ability])
    return ending | {"scores": [record.Score.model_validate(each, from_attributes=True) for each in results]}


def _shown(plan: events.Proposal) -> record.ShownPlan:
    plans, is_group = events.plans_of(plan), isinstance(plan, PlanGroup)
    return record.ShownPlan(
        plan_id=plan.id,
        model=events.models_of(plan),
        metrics=[step.metric for step in plans[0].steps],
        plan=views.plan_view(plan)["plan"],
        members=[_shown(each) for each in plans if is_group],
    )


def _compared(compared: events.Compared) -> record.Compared:
    differences = [
        record.Contrast(metric=metric.metric, **each.model_dump(include=set(record.Contrast.model_fields)))
        for metric in compared.comparison.metrics
        for each in metric.differences
    ]
    runs = [each.run for each in compared.comparison.runs]
    return record.Compared(runs=runs, differences=differences, summary=views.report_view(compared))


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
                self._call = self._add(record.Call(tool=name, arguments=arguments))
            case events.ToolReturned(_, result) if self._call is not None:
                steps[self._call] = steps[self._call].model_copy(update={"result": result})
                self._call = None
            case events.PlanShown(plan):
                self._add(_shown(plan))
            case events.Compared():
                self._add(_compared(event))
            case events.ConsentAsked(plan):
                self._add(record.Question(plan_id=plan.id, text=event.question))
            case (
                events.RunStarted(started, consent)
                | events.StudyStarted(started, consent)
                | events.ExportStarted(started, consent)
            ):
                model = events.models_of(started)
                self._run = self._add(record.Run(plan_id=started.id, model=model, consent=consent))
                if consent == "autonomous":
                    self._driver = record.Driver(description=record.AUTONOMOUS)
            case events.RunEnded(report) | events.StudyEnded(report) if report and self._run is not None:
                steps[self._run] = steps[self._run].model_copy(update=_ending(report))
                if isinstance(report, Report):
                    self._versions |= report.versions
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
