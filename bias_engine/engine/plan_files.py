"""A plan as a file, and making a plan from elsewhere ready to run here."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path

from bias_engine.core.errors import InputError
from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import PLAN_FORMAT, Plan, Step
from bias_engine.datasets.tables import read_bytes
from bias_engine.engine.locating import locate, places, sha256_here
from bias_engine.engine.plan_checks import edits, without_data
from bias_engine.engine.planning import read_system, step_notes, worked_out
from bias_engine.engine.preparing import Loader, restore
from bias_engine.engine.relocating import Here
from bias_engine.engine.runnable import CannotRun, usable_variants
from bias_engine.engine.store import save_record, strict_json
from bias_engine.engine.versions import renewals


def save_plan(plan: Plan, file: str | Path) -> None:
    """Write a plan as JSON. It holds no key, item or weights, but an audit's holds the system prompt."""
    if names := _unportable(plan):
        raise InputError(
            f"{names[0]} exists only in this process, so a saved plan could not run it. "
            "Name an application as module:function, and a scorer as a model."
        )
    save_record(plan, file, "plan", lambda path: Plan.model_validate_json(read_bytes(path)))


def _unportable(plan: Plan) -> list[str]:
    app = plan.model.application
    held = [plan.model.id] if app and app.handle and not app.function else []
    return held + [each.name for step in plan.steps for each in step.scorers if each.method == "function"]


def load_plan(file: str | Path, *, device: str | None = None, trust_remote_code: bool = False) -> Plan:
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
        plan = Plan.model_validate_json(strict_json(written))
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{file} is damaged, or is not a Bias Engine plan.") from error
    written.pop("export", None)
    if problems := edits(plan, written):
        raise InputError(f"{file} was edited after it was saved: {problems[0].message}. Make a new plan.")
    return adopt(plan, Path(file).expanduser().parent, device=device, trust_remote_code=trust_remote_code)


def adopt(plan: Plan, beside: Path, *, device: str | None, trust_remote_code: bool) -> Plan:
    """The plan that does here what `plan` describes. Its counts, costs, badges and deviations are new."""
    if plan.model.trust_remote_code and not trust_remote_code:
        raise InputError(
            f"This plan lets the code that comes with {plan.model.id!r} run on this machine. "
            "If you trust that code, pass --trust-remote-code."
        )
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
    matching = matching and matching.model_copy(update={"words": found(matching.words)})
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
