"""The changed model or application, which must never answer with the old one's replies."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast
from typing import Any
from urllib.parse import urlsplit

from bias_engine.audit.again import Audited
from bias_engine.audit.planning import Target
from bias_engine.audit.proving.records import Proof
from bias_engine.core.errors import BiasEngineError, InputError
from bias_engine.core.model import InMemory, ModelInfo
from bias_engine.core.settings import CALLING, TargetSpec
from bias_engine.engine.plan_files import check_trusted
from bias_engine.engine.runnable import inspected
from bias_engine.targets import inspect_application, inspect_model, with_version
from bias_engine.targets.api.describing import version_note
from bias_engine.targets.application.describing import DEFAULT_TEMPLATE
from bias_engine.targets.memory import is_in_memory


def changed_target(audit: Audited, model: Target, target: TargetSpec, earlier: Sequence[Proof]) -> ModelInfo:
    """A version that the audit or an earlier proof has used is dropped, since replies are kept under it."""
    old, calling = audit.report.model, {name: own for name, own in target.given().items() if name in CALLING}
    if model is None:
        found = _as_it_is_now(audit)
    elif is_in_memory(model):
        found = inspect_model(cast(InMemory, model))
    elif isinstance(model, str | Path | ModelInfo):
        found = inspected(model)
    else:
        found = inspect_application(model, reply_path=calling.pop("reply_path", _reply_path(old)))
    if found.application and (calling := _inherited(old, found) | calling):
        calling = found.application.model_dump(include=set(CALLING)) | calling
        kept = {"api": found.api, "device": found.device, "mitigation": found.mitigation}
        found = inspect_application(found.id, version=found.version, **calling).model_copy(update=kept)
    elif calling:
        raise InputError("--request, --reply-path and --header are for a function or a URL that is called.")
    found = with_version(found, target.app_version)
    used = {old.version, *(plan.model.version for proof in earlier for plan in proof.plan.plans)}
    return without_version(found) if found.version in used else found


def _as_it_is_now(audit: Audited) -> ModelInfo:
    old = audit.report.model
    if old.source == "replies":
        raise InputError(
            "The audit's replies were made elsewhere. Give the changed application's replies to the same "
            "prompts with --replies, or name it with --model."
        )
    check_trusted(audit.report.plan, audit.trust_remote_code)
    try:
        return audit.model
    except BiasEngineError as error:
        if not (old.application and old.application.function and old.api):
            raise InputError(f"{error} To prove a fix, name the changed one with --model.") from None
        pace = old.api.model_dump(include={"concurrency", "requests_per_second"})
        return inspect_application(old.application.function, reply_path=old.application.reply_path, **pace)


def _reply_path(old: ModelInfo) -> str | None:
    return old.application.reply_path if old.application and not old.application.request else None


def _inherited(old: ModelInfo, new: ModelInfo) -> dict[str, Any]:
    """How the audit called its application, where the new one is of the same kind and says nothing else."""
    was, now = old.application, new.application
    if not (was and now) or bool(was.request) != bool(now.request) or now.handle:
        return {}
    # A header may carry a key, which is for that server alone.
    same_server = was.request and urlsplit(old.id)[:2] == urlsplit(new.id)[:2]
    values = {
        "request": now.request == DEFAULT_TEMPLATE and was.request,
        "reply_path": not now.reply_path and was.reply_path,
        "headers": same_server and not now.headers and was.headers,
    }
    return {name: value for name, value in values.items() if value}


def without_version(model: ModelInfo) -> ModelInfo:
    if not model.version:
        return model
    name, record = ("application", model.application) if model.application else ("api", model.api)
    assert record
    notes = tuple(version_note(None) if note == version_note(model.version) else note for note in model.notes)
    return model.model_copy(update={name: record.model_copy(update={"version": None}), "notes": notes})
