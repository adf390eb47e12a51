"""The models that a plan from elsewhere names, described afresh on this machine. None is loaded or called.

Only a model's name and settings are taken from the plan, and they pass the checks that a typed one does.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bias_engine.backends import inspect_application, inspect_model, with_params, with_version
from bias_engine.backends.api import vendors
from bias_engine.backends.application.naming import HELD, source_revision
from bias_engine.backends.application.template import read_template
from bias_engine.backends.devices import choose_device
from bias_engine.backends.keys import hidden_in_url
from bias_engine.core.errors import InputError, ModelError, StalePlan
from bias_engine.core.model import NO_MODEL, Api, Application, Applied, ModelInfo, Scorer
from bias_engine.scorers import open_scorer, resolve_scorer
from bias_engine.suite.inspecting import mitigated
from bias_engine.suite.locating import locate, revision_here, sha256_here
from bias_engine.suite.replies import model_elsewhere

_ON_A_MODEL = ("classifier", "zero-shot", "judge", "embedding", "nli", "chat")


@dataclass(frozen=True)
class Here:
    beside: Path
    """The folder of the plan's file."""
    device: str | None

    def model(self, planned: ModelInfo) -> ModelInfo:
        found = self._described(planned)
        if planned.mitigation:
            found = found.model_copy(
                update={"mitigation": self._mitigation(planned, planned.mitigation, found)}
            )
        unpinned = planned.source == "hub" and planned.revision is None and found.source == "hub"
        if not unpinned and _essence(found) != _essence(planned):
            place = f" Here it is reached at {found.api.base}." if found.api and found.api.base else ""
            raise StalePlan(f"{planned.label} is not here what the plan says it is.{place} Make a new plan.")
        return found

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

    def _mitigation(self, planned: ModelInfo, applied: Applied, found: ModelInfo) -> Applied | None:
        if applied.path is None:
            return mitigated(found, applied.method, applied.options).mitigation
        file = Path(locate(applied.path, applied.sha256, self.beside, sha256_here))
        # The weights of an earlier commit on the Hub are known only to the plan.
        weighed = found.model_copy(update={"weights": found.weights or planned.weights})
        here = mitigated(weighed, file).mitigation
        as_written = file == Path(applied.path)
        return here.model_copy(update={"path": applied.path}) if here and as_written else here

    def _described(self, planned: ModelInfo) -> ModelInfo:
        if planned.source == "hub":
            return self._on_hub(planned)
        if planned.source in ("folder", "file"):
            path = locate(planned.id, planned.revision, self.beside, revision_here)
            return self._local(path, planned, live=False)
        if planned.source == "api":
            found = _behind_api(planned)
        elif planned.source == "application":
            found = self._application(planned, planned.application or Application())
        elif planned.source == "none":
            found = NO_MODEL
        elif planned.revision is None:
            raise InputError("This plan is for exporting prompts. To run, make one with the file of replies.")
        else:
            found = model_elsewhere(locate(planned.id, planned.revision, self.beside, sha256_here))
        # Here the device is only the scorers'.
        return found.model_copy(update={"device": choose_device(self.device)}) if self.device else found

    def _local(self, name: str, planned: ModelInfo, *, live: bool) -> ModelInfo:
        return inspect_model(
            f"hf:{name}",
            kind=planned.kind,
            dtype=planned.dtype,
            device=self.device,
            trust_remote_code=planned.trust_remote_code,
            live=live,
        )

    def _on_hub(self, planned: ModelInfo) -> ModelInfo:
        if planned.revision is None:
            return self._local(planned.id, planned, live=True)
        if not re.fullmatch(r"[0-9a-f]{40}", planned.revision):
            raise InputError(f"The plan's revision of {planned.id} is not a commit.")
        with suppress(ModelError, InputError):
            if (on_disk := self._local(planned.id, planned, live=False)).revision == planned.revision:
                return on_disk
        latest = self._local(planned.id, planned, live=True)
        if latest.revision == planned.revision:
            return latest
        pinned = {
            "revision": planned.revision,
            "weights": None,
            "download_bytes": None,
            "notes": (
                *latest.notes,
                "The Hub has a later commit. The run loads the one that the plan names.",
            ),
        }
        return latest.model_copy(update=pinned)

    def _application(self, planned: ModelInfo, application: Application) -> ModelInfo:
        api, held = planned.api or Api(), HELD.get(application.handle or "")
        if not (held or application.function or api.base):
            raise StalePlan(
                f"{planned.id} belongs to the process that made the plan. "
                "Define it at the top level of a module, and plan it as module:function."
            )
        return inspect_application(
            held.function
            if held
            else api.base or self._function(str(application.function), planned.revision),
            request=application.request,
            reply_path=application.reply_path,
            headers=application.headers,
            version=application.version,
            concurrency=api.concurrency,
            requests_per_second=api.requests_per_second,
        )

    def _function(self, name: str, revision: str | None) -> str:
        if source_revision(Application(function=name)) == revision:
            return name
        place, _, function = name.rpartition(":")
        file = place if place.endswith(".py") else f"{place.replace('.', '/')}.py"
        return f"{locate(file, revision, self.beside, sha256_here)}:{function}"


def _behind_api(planned: ModelInfo) -> ModelInfo:
    api = planned.api or Api()
    # Named outright, or an address in this machine's environment would take its place.
    own = vendors.OPENAI_BASE if vendors.provider_of(planned.id) == vendors.OPENAI else None
    found = inspect_model(
        f"api:{planned.id}",
        kind=planned.kind,
        api_base=api.base or own,
        concurrency=api.concurrency,
        requests_per_second=api.requests_per_second,
    )
    return with_version(with_params(found, api.params), api.version)


def _essence(model: ModelInfo) -> object:
    """A model's identity, but for where its files lie and which release reads it."""
    model = model.model_copy(update={"backend_version": 1})
    app = model.application
    if app and app.function:
        app = app.model_copy(update={"function": app.function.rpartition(":")[2]})
    if app and app.request:  # a stored plan may hold what is now taken for a key
        app = app.model_copy(update={"request": read_template(app.request)})
    named, api = model.id, model.api
    if api and api.base:
        api = api.model_copy(update={"base": hidden_in_url(api.base)})
        named = str(api.base) if app else named
    return model.source, model.model_copy(update={"id": named, "application": app, "api": api}).identity()
