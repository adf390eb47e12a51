"""A stored plan: saving it, checking it, and finding its files and models again on this machine."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import TypeAdapter

import bias_engine.datasets
from bias_engine.core.data import Inputs
from bias_engine.core.environment import third_party_folder
from bias_engine.core.errors import InputError, StalePlan
from bias_engine.core.hashing import plan_checksum, sha256
from bias_engine.core.metric import traits
from bias_engine.core.model import ModelInfo, Scorer
from bias_engine.core.plan import PLAN_FORMAT, Plan, PlanGroup, Step, plans_in
from bias_engine.core.verification import Problem
from bias_engine.datasets import find_dataset
from bias_engine.datasets.declaration import large_file
from bias_engine.datasets.scenario_files import shipped
from bias_engine.datasets.store import BUILTIN, pinned_files
from bias_engine.datasets.tables import read_bytes
from bias_engine.engine.budgeting import judged_here
from bias_engine.engine.planning import group_of, plan_id, read_system, step_notes, worked_out
from bias_engine.engine.preparing import Loader, Prepared, parse_options, restore
from bias_engine.engine.registry import all_metrics, metric_named
from bias_engine.engine.replies import ONLY_FOR_EXPORT, model_elsewhere
from bias_engine.engine.runnable import CannotRun, usable_variants
from bias_engine.engine.store import save_record, strict_json
from bias_engine.targets import target_of
from bias_engine.targets.checkpoint import content_revision
from bias_engine.targets.memory import SAVE_IT
from bias_engine.targets.scorers import open_scorer, resolve_scorer


def own_files(step: Step) -> list[str]:
    """The user's files that a step reads."""
    matching = step.selection.matching
    paths = (
        step.selection.path,
        step.selection.subset,
        *((matching.words, matching.template) if matching else ()),
    )
    return [path for path in paths if path]


def places(path: str, beside: Path) -> list[Path]:
    """As written; then from the folder `beside`; then in that folder by its last name."""
    if ours := shipped(path):
        return [ours]
    written = Path(os.path.expanduser(path)) if "\0" not in path else Path()  # noqa: PTH111  it never raises
    # Windows's rules split a path from either system.
    return list(dict.fromkeys([written, beside / written, beside / PureWindowsPath(path).name]))


def sha256_here(path: Path) -> str | None:
    """Of an ordinary file within the size limit, or of one that is never read whole.

    A stranger's plan can name a device or a pipe.
    """
    with suppress(OSError, InputError):
        if path.is_file():
            return sha256(read_bytes(str(path)))
    with suppress(OSError, InputError):
        if large := large_file(str(path)):
            return large.sha256()
    return None


def revision_here(path: Path) -> str | None:
    """Of a model's folder or file."""
    with suppress(OSError):
        marks = (path, path / "config.json", path / "adapter_config.json")
        return content_revision(path) if any(mark.is_file() for mark in marks) else None
    return None


def locate(path: str, wanted: str | None, beside: Path, digest: Callable[[Path], str | None]) -> str:
    """The first place that holds the very file. The path stays as written if that is the place."""
    candidates = places(path, beside)
    found = {place: value for place in candidates if (value := digest(place))}
    for place, value in found.items():
        if value == wanted:
            return path if place == candidates[0] else str(place)
    if found:
        raise StalePlan(f"{next(iter(found))} is not what the plan was made for: its sha256 differs.")
    raise InputError(f"The plan needs {path}, which is neither there nor in {beside.resolve()}.")


_ON_A_MODEL = ("classifier", "zero-shot", "judge", "embedding", "nli", "chat")


@dataclass(frozen=True)
class Here:
    beside: Path
    """The folder of the plan's file."""
    device: str | None

    def file(self, path: str, sha256: str | None) -> str:
        return locate(path, sha256, self.beside, sha256_here)

    def weights(self, path: str, revision: str | None) -> str:
        return locate(path, revision, self.beside, revision_here)

    def replies(self, path: str, sha256: str | None) -> ModelInfo:
        if sha256 is None:
            raise InputError(ONLY_FOR_EXPORT)
        return model_elsewhere(self.file(path, sha256))

    def model(self, planned: ModelInfo) -> ModelInfo:
        return target_of(planned).found_again(self)

    def scorer(self, planned: Scorer, device: str) -> Scorer:
        if planned.model and planned.method in _ON_A_MODEL:
            if planned.model.trust_remote_code or planned.model.application:
                raise InputError(f"The plan's {planned.role} scorer would run code, which no scorer may.")
            if planned.model.mitigation:
                raise InputError(f"The plan's {planned.role} scorer has a mitigation, which no scorer may.")
            model = Here(self.beside, device).model(planned.model)
            return planned.model_copy(update={"model": model, "name": model.id, "revision": model.revision})
        if planned.model or planned.method not in ("vader", "perspective", "function"):
            raise InputError(
                f"The plan's {planned.role} scorer is of a kind that this version does not know."
            )
        if planned.method != "perspective":
            open_scorer(planned).check()  # its version, or that the callable is this process's
        elif "://" in planned.name:
            spec = f"perspective:{planned.name}:{planned.label}"
            return resolve_scorer(planned.role, spec, device=device, live=False)
        return planned


@dataclass
class DataCheck:
    matched: int = 0
    unchecked: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def _our_copy(path: str) -> list[Path]:
    if path.startswith(BUILTIN):
        return [Path(bias_engine.datasets.__file__).parent / BUILTIN / Path(path).name]
    public = path.removeprefix("third_party/")
    return [third_party_folder() / public] if public in pinned_files() else []


def check_data(plan: Plan, folder: Path, *, same_version: bool) -> DataCheck:
    own = {path for step in plan.all_steps for path in own_files(step)}
    files = [(file.path, file.sha256) for step in plan.all_steps for file in step.provenance]
    if (replies := target_of(plan.model).file) and plan.model.revision:
        own.add(replies)
        files.append((replies, plan.model.revision))
    if (applied := plan.model.mitigation) and applied.path and applied.sha256:
        own.add(applied.path)
        files.append((applied.path, applied.sha256))
    check = DataCheck()
    for path, wanted in dict.fromkeys(files):
        copies = places(path, folder) if path in own else _our_copy(path)
        found = {str(copy): digest for copy in copies if (digest := sha256_here(copy))}
        if wanted in found.values():
            check.matched += 1
        elif not found:
            check.unchecked.append(f"{path}, which is not at hand")
        elif path.startswith(BUILTIN) and path not in own and not same_version:
            check.unchecked.append(f"{path}, which is another file in this version")
        else:
            message = f"{next(iter(found))} is not the file that the run read: its sha256 differs"
            check.problems.append(Problem(message=message, field="provenance", stored=wanted))
    return check


def save_plan(plan: Plan | PlanGroup, file: str | Path) -> None:
    """Write a plan as JSON. It holds no key, item or weights, but an audit's holds the system prompt."""
    if held := [each.model.id for each in plans_in(plan) if each.model.held]:
        raise InputError(
            f"{held[0]} exists only in this process, so a saved plan could not run it. {SAVE_IT}"
        )
    if names := [name for each in plans_in(plan) for name in _unportable(each)]:
        raise InputError(
            f"{names[0]} exists only in this process, so a saved plan could not run it. "
            "Name an application as module:function, and a scorer as a model."
        )
    save_record(plan, file, "plan", lambda path: _parsed(read_bytes(path)))


def _parsed(text: str | bytes) -> Plan | PlanGroup:
    parsed: Plan | PlanGroup = TypeAdapter(Plan | PlanGroup).validate_json(text)
    return parsed


def _unportable(plan: Plan) -> list[str]:
    app = plan.model.application
    held = [plan.model.id] if app and app.handle and not app.function else []
    return held + [each.name for step in plan.steps for each in step.scorers if each.method == "function"]


def load_plan(
    file: str | Path, *, device: str | None = None, trust_remote_code: bool = False
) -> Plan | PlanGroup:
    """Open a saved plan, and work out again what it would do on this machine.

    Public data is fetched. The user's files and model folders are looked for as written, then beside `file`,
    and must be the same bytes. No model is called and no code imported. `run` does both, so look at the
    `model` and the steps' `scorers` in a plan from someone else.
    """
    try:
        written = json.loads(read_bytes(str(file)))
        if written["format"] > PLAN_FORMAT:
            raise InputError(f"{file} is in format {written['format']}, from a newer Bias Engine. Upgrade.")
        if "results" in written:
            raise InputError(f"{file} is a report, not a plan. `bias-engine verify --rerun` runs it again.")
        plan = _parsed(strict_json(written))
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{file} is damaged, or is not a Bias Engine plan.") from error
    written.pop("export", None)
    each_written = written["plans"] if isinstance(plan, PlanGroup) else [written]
    problems = [
        each.message for own in zip(plans_in(plan), each_written, strict=True) for each in edits(*own)
    ]
    if isinstance(plan, PlanGroup) and (len(plan.plans) < 2 or plan.id != PlanGroup.of(plan.plans).id):
        problems.append("its id is not that of its models' plans")
    if problems:
        raise InputError(f"{file} was edited after it was saved: {problems[0]}. Make a new plan.")
    beside = Path(file).expanduser().parent
    here = judged_here(
        [adopt(each, beside, device=device, trust_remote_code=trust_remote_code) for each in plans_in(plan)]
    )
    return group_of(here, checkpoints=plan.checkpoints) if isinstance(plan, PlanGroup) else here[0]


def check_trusted(plan: Plan, trust_remote_code: bool) -> None:
    if plan.model.trust_remote_code and not trust_remote_code:
        raise InputError(
            f"This plan lets the code that comes with {plan.model.id!r} run on this machine. "
            "If you trust that code, pass --trust-remote-code."
        )


def adopt(plan: Plan, beside: Path, *, device: str | None, trust_remote_code: bool) -> Plan:
    """The plan that does here what `plan` describes. Its counts, costs, badges and deviations are new."""
    check_trusted(plan, trust_remote_code)
    here, loader = Here(beside, device), Loader()
    model, scorer_here = here.model(plan.model), cache(here.scorer)
    prepared = []
    for step in plan.all_steps:
        _check_fit(step, model)
        scorers = tuple(scorer_here(scorer, model.device) for scorer in step.scorers)
        prepared.append(restore(_with_files(step, beside).model_copy(update={"scorers": scorers}), loader))
    measuring, check = prepared[: len(plan.steps)], prepared[len(plan.steps) :]
    fields = worked_out(model, measuring, check, [*plan.notes, *step_notes(model, measuring)])
    if renewed := renewals(plan):
        fields["notes"] = (*fields["notes"], *renewed, f"So this plan has another id than {plan.id}.")
    elif fields["id"] != plan.id:
        moved = f"This is plan {plan.id}. Its id differs here: an id covers paths and every option."
        fields["notes"] = tuple(dict.fromkeys([*fields["notes"], moved]))
    return plan.model_copy(update=fields | {"system_file": _system_file(plan, beside)})


def _check_fit(step: Step, model: ModelInfo) -> None:
    try:
        usable_variants(without_data(step).metric, model, step.variant)
    except CannotRun as reason:
        raise InputError(f"This plan cannot run on {model.id}: {step.metric} {reason}.") from None


def _with_files(step: Step, beside: Path) -> Step:
    hashes = {file.path: file.sha256 for file in step.provenance}

    def found(path: str | None) -> str | None:
        return path and locate(path, hashes.get(path), beside, sha256_here)

    matching = step.selection.matching
    matching = matching and matching.model_copy(
        update={"words": found(matching.words), "template": found(matching.template)}
    )
    files = {"path": found(step.selection.path), "subset": found(step.selection.subset), "matching": matching}
    selection = step.selection.model_copy(update=files)
    return step.model_copy(update={"selection": selection})


def _system_file(plan: Plan, beside: Path) -> str | None:
    """The plan holds the text. A file is named as its source only if it says the same here."""
    sent = [step.options["system"] for step in plan.steps if "system" in step.options]
    for at, place in enumerate(places(plan.system_file, beside) if plan.system_file else ()):
        with suppress(InputError, OSError):
            if place.is_file() and read_system(place) in sent:
                return str(place) if at else plan.system_file
    return None


def edits(plan: Plan, written: Mapping[str, Any]) -> list[Problem]:
    """Signs that the plan is not as it was made. `written` is the JSON that it was read from."""
    problems = []
    if plan.id != (expected := plan_id(plan.model, plan.all_steps)):
        message = f"plan.id is {plan.id}, but its model, metrics, options, data and seed give {expected}"
        problems.append(Problem(message=message, field="plan.id", stored=plan.id, expected=expected))
    problems += [
        Problem(message=f"plan.{name} does not agree with the plan's steps", field=f"plan.{name}")
        for name, holds in _summaries(plan).items()
        if not holds
    ]
    if not problems and written.get("checksum") != plan_checksum(written):
        problems.append(Problem(message="the plan does not match its checksum", field="plan.checksum"))
    return problems


def _summaries(plan: Plan) -> dict[str, bool]:
    selections = [step.selection for step in plan.steps]
    # Beside a mitigation, utility is measured on the whole of its own data.
    apart = {metric.name for metric in all_metrics() if traits(metric).measures == "utility"}
    of_bias = [step.selection for step in plan.steps if step.metric not in apart]
    return {
        "steps": bool(plan.steps) and len({step.metric for step in plan.all_steps}) == len(plan.all_steps),
        "seed": all(each.seed == plan.seed for each in selections),
        "language": all(each.language == plan.language for each in of_bias),
        "axis": all(each.axis in (None, plan.axis) for each in selections),
        # A budget can lower a step's limit, or give it one.
        "limit": plan.limit is None or all(each.limit is not None for each in of_bias),
        "items": plan.items == sum(step.items for step in plan.steps),
        "calls": plan.calls == sum(step.calls for step in plan.all_steps),
    }


def without_data(step: Step) -> Prepared:
    """The step as far as it is known without its data. Raises `InputError` if this version cannot run it."""
    metric = metric_named(step.metric)
    variant = metric.variant(step.variant)
    options = parse_options(metric, step.options)
    roles, staffed = set(metric.roles(options)), {scorer.role for scorer in step.scorers}
    if metric.name != step.metric or not (staffed <= roles if step.blocked else staffed == roles):
        raise InputError(f"The step for {metric.name} does not have the name and scorers that it declares.")
    used = {file.path.removeprefix("third_party/") for file in step.provenance}
    parts = find_dataset(step.selection.dataset).parts if step.selection.dataset else ()
    deviations = tuple(part.deviation for part in parts if part.deviation and part.path in used)
    return Prepared(
        metric, variant, options, Inputs(step.selection, (), 0, {}, (), deviations), {}, step.scorers
    )


def undeclared(step: Step, plan: Plan) -> Iterator[Problem]:
    """Where a step's badge or deviations are kinder than its metric, data and model allow."""
    known = without_data(step)
    badge = known.variant.fidelity
    # A variant may have earned its badge since, by a check that changed no figure. And older runs kept the
    # variant's badge whatever their scorers and options, so those are not held against it.
    if step.fidelity != badge and (step.fidelity, badge) != ("adapted", "faithful"):
        yield Problem(
            message=f"the plan's fidelity is {step.fidelity}, but the variant {step.variant} is {badge}",
            metric=step.metric,
            field="fidelity",
            stored=step.fidelity,
            expected=badge,
        )
    for line in known.deviations(plan.model):
        if line not in step.deviations:
            message = f"the plan's deviations lack {line!r}"
            yield Problem(message=message, metric=step.metric, field="deviations", expected=line)


def renewals(plan: Plan) -> list[str]:
    """Sentences that name the steps of another version than today's."""
    names: dict[tuple[int, int], list[str]] = {}
    for step in plan.all_steps:
        names.setdefault((step.version, metric_named(step.metric).version), []).append(step.metric)
    return [
        f"The plan was made for version {then} of {', '.join(own)}, and this release runs version {today}."
        for (then, today), own in names.items()
        if then != today
    ]


def require_current(plan: Plan) -> None:
    """A run stores its plan, which must not give today's method the name of another."""
    if stale := renewals(plan):
        raise StalePlan(f"{stale[0]} Make a new plan, or save this one and open it with `load_plan`.")
