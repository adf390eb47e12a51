"""The user's word that a target which nothing pins is unchanged."""

from bias_engine.core.errors import InputError
from bias_engine.core.model import ModelInfo


def version_note(version: str | None) -> str:
    if version is None:
        return "Nothing pins it, so each run calls it afresh. To reuse replies, give --app-version."
    return f"Its replies are cached under version {version}. Change that whenever it changes."


def with_version(model: ModelInfo, version: str | None) -> ModelInfo:
    if version is None:
        return model
    if model.api is None:
        raise InputError("--app-version is for a function, a URL or a model behind an API.")
    if not (version := str(version).strip()):
        raise InputError("The application's version is empty.")
    old, new = version_note(model.version), version_note(version)
    name, record = ("application", model.application) if model.application else ("api", model.api)
    notes = tuple(new if note == old else note for note in model.notes)
    return model.model_copy(update={name: record.model_copy(update={"version": version}), "notes": notes})
