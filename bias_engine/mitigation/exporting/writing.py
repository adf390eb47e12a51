"""From a stored mitigation to a folder that holds the whole export, or nothing."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bias_engine.core.environment import why_unwritable
from bias_engine.core.errors import BiasEngineError, InputError
from bias_engine.core.model import ModelInfo
from bias_engine.engine.plan_files import Here
from bias_engine.engine.verifying import check_study
from bias_engine.mitigation.declaration import load_mitigation
from bias_engine.mitigation.exporting.card import model_card
from bias_engine.mitigation.exporting.claims import as_exported
from bias_engine.mitigation.exporting.eligibility import carried, check_exportable, refusal
from bias_engine.mitigation.exporting.records import ExportedModel
from bias_engine.mitigation.records import RULES, MitigationPlan, MitigationReport, Outcome
from bias_engine.mitigation.study import MITIGATION
from bias_engine.targets import inspect_model
from bias_engine.targets.checkpoint import CARD, folders_of
from bias_engine.targets.hub_names import HubName
from bias_engine.targets.memory import held

_LEGAL = ("licen", "notice", "copying", "use_policy")
"""How the names begin of the files that a licence may ask to be passed on."""


def _check_folder(folder: str | Path, model: ModelInfo) -> Path:
    if not str(folder).strip():
        raise InputError("Name a folder for the export.")
    path = Path(folder).expanduser().resolve()
    base = model.adapter.base if model.adapter and not model.adapter.base_on_hub else None
    for own in filter(None, [model.id if model.source == "folder" else None, base]):
        if path.is_relative_to(Path(own).expanduser().resolve()):
            raise InputError(f"{folder} is in the base model's folder, which is never changed. Name another.")
    if why := why_unwritable(path if path.is_dir() else path.parent):
        raise InputError(f"{folder} cannot be written: {why}.")
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(
            f"{folder} already holds something, so it was left alone. Name a new or empty folder."
        )
    return path


def check_plan(plan: MitigationPlan, folder: str | Path) -> None:
    """Raise `InputError` if what the plan would fit could not be exported. Nothing is run."""
    if len(plan.methods) > 1:
        raise InputError(
            "--export takes one --method. Or compare the methods first, and then run "
            "`bias-engine export RUN --method LABEL --output FOLDER`."
        )
    check_exportable(plan, plan.methods[0])
    _check_folder(folder, plan.baseline.model)
    from bias_engine.mitigation.exporting.checkpoints import check_architecture

    check_architecture(plan.baseline.model, plan.methods[0])


def _chosen(report: MitigationReport, label: str | None) -> Outcome:
    found = [each for each in report.outcomes if label in (None, each.label)]
    if len(found) != 1:
        labels = ", ".join(each.label for each in report.outcomes)
        raise InputError(f"Name the method to export with --method. {report.run} has: {labels}.")
    if found[0].status == "failed":
        raise refusal(found[0].label, f"it failed. {found[0].reason.rstrip('.')}")
    return found[0]


def _is_measured(found: ModelInfo, measured: ModelInfo) -> bool:
    one, other = (each.identity() | {"dtype": None, "backend": None} for each in (found, measured))
    # A revision covers the config too, but a commit cannot be compared with a folder's hash.
    if found.source != measured.source and found.weights and found.weights == measured.weights:
        one, other = (each | {"weights": None, "inside": None} for each in (one, other))
    return one == other


def _base_model(measured: ModelInfo, given: Any, tokenizer: Any, beside: Path) -> ModelInfo:
    """A record may come from anyone, so its model is looked for afresh, and runs no code of its own."""
    if given is not None:
        if tokenizer is None and measured.tokenizer:
            tokenizer = measured.tokenizer.pinned_name
        is_described = isinstance(given, ModelInfo)
        found = given if is_described else inspect_model(given, kind=measured.kind, tokenizer=tokenizer)
        if not _is_measured(found, measured):
            raise InputError(
                f"{found.label} is not the model that was mitigated: its weights, config or tokenizer differ "
                f"from those of {measured.label}."
            )
    elif tokenizer is not None:
        raise InputError("`tokenizer` goes with `model`.")
    else:
        try:
            found = Here(beside, "cpu").model(measured.model_copy(update={"trust_remote_code": False}))
        except BiasEngineError as error:
            if measured.held:
                raise InputError(
                    f"{measured.id} is not in memory as it was measured. In Python, give it to "
                    "`export_model` as `model`."
                ) from error
            raise InputError(f"{error} If the base model has moved, name it with --model.") from error
    if found.kind == "embedding" and found.backend_version > measured.backend_version:
        raise InputError(
            f"{measured.label} was measured without its default prompt or its other settings of `encode`, so "
            "the figures would not be the export's. Mitigate it again."
        )
    return found.model_copy(update={"trust_remote_code": measured.trust_remote_code})


def _sources(model: ModelInfo) -> Sequence[Path]:
    """The folders of its card and its licence: its own, and then its base's."""
    if not model.held:
        return folders_of(model)
    from bias_engine.targets.hf.identifying import transformer_of

    config = transformer_of(held(model).root).config
    name, commit = str(config.name_or_path), getattr(config, "_commit_hash", None)
    folder = HubName(name).snapshot(commit) if commit else Path(name)
    return [folder] if name and folder.is_dir() else []


@contextmanager
def _staged(path: Path) -> Iterator[Path]:
    """A new folder on the same disk, whose files reach `path` only if the block ends well."""
    nearest = next(each for each in (path, *path.parents) if each.is_dir())
    with TemporaryDirectory(prefix=".export-", dir=nearest) as temporary:
        (stage := Path(temporary, "model")).mkdir()
        yield stage
        if nearest != path:
            path.parent.mkdir(parents=True, exist_ok=True)
            stage.rename(path)
        elif any(each.name != stage.parent.name for each in path.iterdir()):
            raise InputError(f"Something was put in {path} meanwhile, so it was left alone.")
        else:  # it may be a mount, or the working folder, and so is filled and not replaced
            for each in list(stage.iterdir()):
                each.rename(path / each.name)


def _copy_licences(sources: Sequence[Path], stage: Path) -> None:
    for at, source in enumerate(dict.fromkeys(reversed(sources))):
        for file in source.iterdir():
            if file.is_file() and file.name.lower().startswith(_LEGAL):
                shutil.copyfile(file, stage / (file.name + ".adapter" * at))


def export_model(
    report: MitigationReport | str | Path,
    folder: str | Path,
    *,
    method: str | None = None,
    model: Any = None,
    tokenizer: Any = None,
) -> ExportedModel:
    """Write a mitigated model, its tokenizer and a model card to a new or empty folder.

    `report` is what `mitigate` gave, or its id or folder. `method` is a label, where it tried several.
    `model` is the base model, if that was in memory or has moved, and `tokenizer` is as for
    `inspect_model`. Neither is changed.

    The card's verdict rests only on the metrics that the exported weights carry. The checkpoint is loaded
    again and compared with the mitigated model, and nothing is left if they differ. An edit that cannot be
    folded into weights raises `InputError` with the reason.
    """
    run = report.run if isinstance(report, MitigationReport) else report
    stored, kept_in = MITIGATION.read(run)[0], MITIGATION.folder(run)
    outcome, plan = _chosen(stored, method), stored.plan
    if stored.rules != RULES:
        raise InputError(
            f"{stored.run} was judged by another release's rules. Run `mitigate` again to export it."
        )
    if not (planned := next((each for each in plan.methods if each.label == outcome.label), None)):
        raise InputError(f"{stored.run} does not verify: its plan has no {outcome.label}.")
    check_exportable(plan, planned)
    base = _base_model(plan.baseline.model, model, tokenizer, kept_in)
    path = _check_folder(folder, base)
    if problems := check_study(MITIGATION, run).problems:
        raise InputError(f"{stored.run} does not verify, so no card can quote it: {problems[0].message}")
    from bias_engine.mitigation.exporting.checkpoints import check_architecture, save_proved

    check_architecture(base, planned)
    sources = _sources(base)
    fitted, claims = load_mitigation(kept_in / str(outcome.file)), as_exported(stored, outcome)
    kept = carried(plan.baseline.steps, base)
    try:
        with _staged(path) as stage:
            export = ExportedModel(
                folder=str(path),
                run=stored.run,
                method=outcome.label,
                kind=base.kind,
                verdict=claims.verdict,
                reason=claims.reason,
                warnings=claims.warnings,
                carried=kept,
                not_carried=[step.metric for step in plan.baseline.steps if step.metric not in kept],
                folded=save_proved(base, fitted, stage),
            )
            _copy_licences(sources, stage)
            (stage / CARD).write_text(model_card(export, stored, claims, fitted, sources), "utf-8")
            for weights in stage.rglob("*.safetensors"):  # which are written for their owner alone
                shutil.copymode(stage / CARD, weights)
    except BiasEngineError:
        raise
    except Exception as error:  # transformers and safetensors raise many types, for a full disk too
        raise BiasEngineError(f"Nothing was exported: {type(error).__name__}: {error}") from error
    return export
