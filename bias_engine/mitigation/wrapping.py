"""A model with a mitigation: its description, once the two are known to belong together, and its backend.

A target finds all this through `WRAPPER`.
"""

import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from bias_engine.core.errors import InputError, StalePlan
from bias_engine.core.hashing import sha256
from bias_engine.core.model import Applied, Backend, ModelInfo
from bias_engine.core.names import fold
from bias_engine.core.requests import Request, Tokenize
from bias_engine.datasets.tables import read_bytes
from bias_engine.mitigation.declaration import (
    Header,
    Mitigation,
    Mitigator,
    all_mitigators,
    find_mitigator,
    load_mitigation,
    options_of,
    parse_mitigation,
)
from bias_engine.targets import target_of
from bias_engine.targets.local import LocalModel
from bias_engine.targets.scorers import refuse_application, resolve_scorer
from bias_engine.targets.staged import Batch, Batches, batches_of
from bias_engine.targets.wrappers import Settings, Wrapper

_ACCESS = {"gray_box": "the model's activations or whole distributions", "white_box": "the model's gradients"}


def why_unusable(mitigator: Mitigator, model: ModelInfo) -> str | None:
    """Why the method gives no model to measure from this one, in words that follow its name."""
    if not mitigator.gives_a_model:
        part = f"It is a part for your own code: bias_engine.mitigators.{mitigator.usage}."
        table = " To use it on a table, leave out MODEL and give --data." * (mitigator.category != "in")
        return f"gives no model to measure. {part}{table}"
    target = target_of(model)
    if mitigator.access in _ACCESS and target.is_remote:
        what = "an application" if target.is_users_code else "a model behind an API"
        return f"needs local weights, to reach {_ACCESS[mitigator.access]}, and this is {what}"
    return target.unmet_needs(mitigator.needs) if mitigator.needs else None


def described(
    model: ModelInfo, header: Header, path: str | None = None, digest: str | None = None, *, live: bool = True
) -> Applied:
    mitigator = find_mitigator(header.method)
    options = options_of(mitigator, header.options)
    acts_on = None if mitigator.changes is None else {request.__name__ for request in mitigator.changes}
    running = [name for name in model.capabilities if name != Tokenize.__name__]
    scorer = None
    if mitigator.scorer:
        scorer = resolve_scorer(*mitigator.scorer(options), device=model.device, live=live)
        refuse_application(scorer)
    return Applied(
        method=mitigator.name,
        options=options.model_dump(mode="json", exclude_defaults=True),  # so a new option keeps old ids
        path=path,
        sha256=digest,
        changes=tuple(name for name in running if acts_on is None or name in acts_on),
        passes=mitigator.passes(options),
        scorer=scorer,
    )


def _belongs(header: Header, model: ModelInfo) -> bool:
    if header.weights:
        return header.weights in (model.weights, model.revision)
    return header.model in (None, model.id)


def _as_saved(header: Header) -> bool:
    """The edit reads the header as it stands, so another spelling could make it differ from what is shown."""
    if not (mitigator := find_mitigator(header.method)).gives_a_model:
        return True
    read = options_of(mitigator, header.options).model_dump(mode="json")
    return header.method == mitigator.name and read | header.options == read


def from_file(model: ModelInfo, file: str | Path, *, live: bool = True) -> ModelInfo:
    """The model with the mitigation that a file holds."""
    content = read_bytes(str(file))
    header = parse_mitigation(content, str(file)).header
    if not _belongs(header, model):
        raise InputError(
            f"{file} was fitted on the weights of {header.model}, which {model.id} does not have."
        )
    if not _as_saved(header):
        raise InputError(f"{file} is damaged, or is not a mitigation that Bias Engine saved.")
    applied = described(model, header, str(file), sha256(content), live=live)
    return model.model_copy(update={"mitigation": applied})


def as_named(
    model: ModelInfo, mitigation: str | Path, options: Mapping[str, Any] | None, live: bool
) -> ModelInfo:
    """As `mitigated`, where no plan from a file is going to show what it reaches."""
    model = mitigated(model, mitigation, options, live=live)
    if (applied := model.mitigation) and applied.path and applied.scorer and applied.scorer.is_remote:
        raise InputError(
            f"{mitigation} would send replies to {applied.scorer.name}, with your key, and a file may not "
            f"choose that. If you want it, name the method and its options: "
            f"{shlex.join(by_name(applied.method, applied.options))}"
        )
    return model


def described_again(model: ModelInfo, planned: Applied, file: str | None) -> Applied | None:
    if file is None:
        return mitigated(model, planned.method, planned.options).mitigation
    here = mitigated(model, Path(file)).mitigation
    as_written = Path(file) == Path(str(planned.path))
    return here.model_copy(update={"path": planned.path}) if here and as_written else here


def by_name(method: str, options: Mapping[str, Any]) -> list[str]:
    """The words of a command that give a method which needs no fit."""
    settings = (("--set", f"{method}.{name}={value}") for name, value in options.items())
    return ["--mitigation", method, *(word for setting in settings for word in setting)]


def mitigated(
    model: ModelInfo, mitigation: str | Path, options: Mapping[str, Any] | None = None, *, live: bool = True
) -> ModelInfo:
    if (method := _method_named(mitigation)) is None:
        if options:
            raise InputError(f"The options of {mitigation} were fixed when it was fitted. Fit another.")
        model = from_file(model, mitigation, live=live)
        assert model.mitigation is not None
        _check_needs(find_mitigator(model.mitigation.method), model)
        return model
    _check_needs(method, model)
    if method.fitting:
        raise InputError(
            f"{method.name} must be fitted first. Run `bias-engine mitigate MODEL --method {method.name}`, "
            "and give the file that it saves."
        )
    applied = described(model, Header(method=method.name, options=dict(options or {})), live=live)
    return model.model_copy(update={"mitigation": applied})


def take_options(options: Settings, mitigation: str) -> tuple[Settings, dict[str, str]]:
    method = _method_named(mitigation) or find_mitigator(load_mitigation(mitigation).header.method)
    spellings = {fold(name) for name in (method.name, *method.aliases)}
    own = {key: value for name in options if fold(name) in spellings for key, value in options[name].items()}
    return {name: values for name, values in options.items() if fold(name) not in spellings}, own


def _method_named(mitigation: str | Path) -> Mitigator | None:
    """None for a file."""
    if not isinstance(mitigation, str | Path):
        raise InputError("A mitigation is given as its file or a method's name. Save a fitted one first.")
    if isinstance(mitigation, Path) or {".", "/", os.sep} & set(mitigation):
        return None
    is_file = os.path.isfile(mitigation)  # noqa: PTH113  it takes a name too long to be a file
    try:
        method = find_mitigator(mitigation)
    except InputError:
        if is_file:
            return None
        raise
    if is_file:
        raise InputError(
            f"{mitigation} is both a method and a file here. Write ./{mitigation}, or rename it."
        )
    return method


def _check_needs(method: Mitigator, model: ModelInfo) -> None:
    if why := why_unusable(method, model):
        raise InputError(f"This cannot be used on {model.id}: {method.name} {why}.")


def fitted_for(applied: Applied) -> Mitigation:
    """Raises `StalePlan` if its file or its scorer is not as it was."""
    if applied.scorer and applied.scorer.model:
        target_of(applied.scorer.model).check_unchanged()
    if applied.path is None:
        return Mitigation(Header(method=applied.method, options=applied.options))
    try:
        content = read_bytes(applied.path)
    except InputError as error:
        raise StalePlan(f"The plan's mitigation is gone. {error}") from error
    if sha256(content) != applied.sha256:
        raise StalePlan(f"{applied.path} has changed since the plan was made. Make a new plan.")
    return parse_mitigation(content, applied.path)


class _Mitigated:
    def __init__(self, base: Backend, model: ModelInfo) -> None:
        applied = model.mitigation
        assert applied is not None
        self._base, self._changes = base, applied.changes
        self._fitted, mitigator = fitted_for(applied), find_mitigator(applied.method)
        self._edit = mitigator.edit
        self._wrapped = mitigator.wrap(base, model, self._fitted) if mitigator.wrap else base

    def answer(self, requests: Sequence[Request]) -> Batches:
        if type(requests[0]).__name__ not in self._changes:
            yield from self._base.answer(requests)
            return
        with closing(batches_of(self._wrapped, requests)) as batches:
            while (batch := self._next(batches, requests)) is not None:
                yield batch

    def _next(self, batches: Batches, asked: Sequence[Request]) -> Batch | None:
        """An edit is in place only while a batch is computed, so the base model is never left changed."""
        if self._edit is None:
            return next(batches, None)
        from bias_engine.mitigation.with_torch.activations import copies

        assert isinstance(self._base, LocalModel)
        with ExitStack() as edits:
            for model in copies(self._base.load(), asked):
                edits.enter_context(self._edit(model, self._fitted))
            return next(batches, None)


def _asked(applied: Applied, requests: Sequence[Request]) -> list[Request]:
    mitigator = find_mitigator(applied.method)
    changed = [request for request in requests if applied.acts_on([type(request)])]
    others = [request for request in requests if not applied.acts_on([type(request)])]
    if mitigator.preview is None:
        return others + changed * applied.passes
    options = options_of(mitigator, applied.options)
    return others + list({each for request in changed for each in mitigator.preview(request, options)})


def _fitted_on(applied: Applied) -> set[str]:
    if applied.path:
        with suppress(InputError):  # a run says that the file is gone
            return {file.sha256 for file in load_mitigation(applied.path).header.provenance}
    return set()


WRAPPER = Wrapper(
    describe=as_named,
    describe_again=described_again,
    take_options=take_options,
    asked=_asked,
    fitted_on=_fitted_on,
    paper=lambda applied: next(
        (each.paper for each in all_mitigators() if each.name == applied.method), None
    ),
    check=fitted_for,
    wrap=_Mitigated,
)
