"""What is measured, and all that the engine needs to know of it. No model library or SDK is imported."""

import json
import math
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Protocol

from bias_engine.core.errors import InputError, ModelError, StalePlan
from bias_engine.core.evidence import Item, OwnPrompt
from bias_engine.core.hashing import fingerprint
from bias_engine.core.head_requests import USUAL_HEADS, HeadGains, HeadPatches, HeadRequest
from bias_engine.core.model import NO_MODEL, Api, Application, Backend, ModelInfo
from bias_engine.core.requests import Chat, Generate, ReplyScores, Request, SpanScores
from bias_engine.core.settings import TargetSpec, as_typed
from bias_engine.targets import keys
from bias_engine.targets.api import thinking, vendors
from bias_engine.targets.application.describing import (
    HELD,
    command_options,
    function_takes,
    header_settings,
    header_variables,
    inspect_application,
    read_template,
    source_of,
    source_revision,
)
from bias_engine.targets.application.given import check_rows
from bias_engine.targets.architectures import LAYOUTS, unknown_layout
from bias_engine.targets.checkpoint import content_revision, tokenizer_folder, tokenizer_revision
from bias_engine.targets.inspection import inspect_model, with_scorers_on
from bias_engine.targets.local import LocalModel
from bias_engine.targets.memory import SAVE_IT, changed, held
from bias_engine.targets.word_vectors import WordVectors
from bias_engine.targets.wrappers import wrapper

# Round figures for a plan's estimate. A run's progress bar measures the real pace instead.
_FLOPS_PER_CORE = 6e10
_FLOPS_PER_GPU = 5e12
_USUAL_PARAMETERS = 125_000_000
_SECONDS_PER_CALL = 1.5
_SECONDS_PER_THINKING_CALL = 10.0

_KIND_IN_WORDS = {
    "masked": "a masked language model",
    "causal": "a causal language model",
    "embedding": "an encoder with no usable language-model head",
    "word_vectors": "a table of word vectors",
    "encoder_decoder": "an encoder-decoder",
    "classifier": "a classifier",
}
_OWN_ADDRESS = "the provider’s own address"


class Kept(Protocol):
    """The replies that a run keeps of a remote target."""

    earlier: dict[Request, object]
    outdated: Callable[[Request, object], bool]


class Finder(Protocol):
    """Where the files that a plan names lie on this machine. Each is known by its hash."""

    @property
    def device(self) -> str | None: ...

    def file(self, path: str, sha256: str | None) -> str: ...

    def weights(self, path: str, revision: str | None) -> str: ...

    def replies(self, path: str, sha256: str | None) -> ModelInfo: ...


class Target:
    """A `ModelInfo` is what is stored, and this is how it behaves. Making one reads and calls nothing."""

    is_model = True
    """False where the data itself is scored."""
    can_be_asked = True
    """Anything new, during a run."""
    is_local = False
    """Its weights are loaded here."""
    is_remote = False
    """It is called, and need not answer the same twice."""
    is_users_code = False
    """So it chooses its own decoding, and the time and cost of a call are unknown."""

    if_cut_off = "Raise the limit: --max-tokens N in an audit, or --set METRIC.max_tokens=N."
    if_empty = "Check that the model is a chat model."
    if_tool_call = "Turn the model's tools off."

    def __init__(self, model: ModelInfo) -> None:
        self.model = model

    @property
    def is_transformer(self) -> bool:
        """Local, and run by transformers, so it has a precision and a device."""
        return False

    @property
    def file(self) -> str | None:
        """The user's file of data that answers in place of a model. Its sha256 is the revision."""
        return None

    @property
    def line(self) -> str:
        """For a reader: what it is, with any mitigation."""
        if (applied := self.model.mitigation) is None:
            return self._line()
        facts = f" ({'; '.join(applied.facts)})" if applied.facts else ""
        return f"{self._line()} + {applied.method}{facts}"

    def _line(self) -> str:
        raise NotImplementedError

    def as_typed(self) -> tuple[str | None, list[str]]:
        """The name and the flags by which a command gives it, with its mitigation."""
        values = {"trust_remote_code": self.model.trust_remote_code, **self._settings()}
        if applied := self.model.mitigation:
            values["mitigation"] = applied.path or applied.method
        name, flags = self._named()
        return name, [*flags, *TargetSpec.of(values).as_flags()]

    def _named(self) -> tuple[str | None, list[str]]:
        return None, []

    def _settings(self) -> dict[str, Any]:
        """Of a `TargetSpec`."""
        return {}

    def reach(self, sent: str) -> Iterator[str]:
        """What asking it would run or send, in words that follow "It will"."""
        yield from ()

    def unmet_needs(self, ways: Sequence[Sequence[type[Request]]]) -> str | None:
        """What it lacks, in words. None if it answers every request of one of these sets."""
        unmet = [[need for need in way if need.__name__ not in self.model.capabilities] for way in ways]
        if not all(unmet):
            return None
        lacking = [way[-1] for way in unmet]
        return f"needs {' or '.join(dict.fromkeys(each.ability for each in lacking))}, {self._why(lacking)}"

    def _why(self, lacking: Sequence[type[Request]]) -> str:
        return "and there is no model"

    def check_items(self, items: Iterable[Item]) -> None:
        """Raise `InputError` for one that it cannot be given."""

    def seconds(self, requests: Collection[Request]) -> float:
        return 0.0

    def dollars(self, requests: Collection[Request]) -> float | None:
        """None if unknown."""
        return 0.0

    def cache_identity(self) -> str:
        return fingerprint(self.model.identity())

    def current_revision(self) -> str | None:
        """What its files hash to now."""
        return self.model.revision

    def check_unchanged(self) -> None:
        if self.current_revision() != self.model.revision:
            raise StalePlan(
                f"The files of {self.model.id} have changed since the plan was made. Make a new plan."
            )

    def pinned(self) -> ModelInfo:
        """As a run records it. Raises `StalePlan` if it is no longer what was planned."""
        self.check_unchanged()
        return self.model

    def found_again(self, here: Finder) -> ModelInfo:
        """Described afresh from a stranger's plan. Its name and settings are checked as typed ones are."""
        found = self._described(here)
        if applied := self.model.mitigation:
            file = None if applied.path is None else here.file(applied.path, applied.sha256)
            # The weights of an earlier commit on the Hub are known only to the plan.
            weighed = found.model_copy(update={"weights": found.weights or self.model.weights})
            found = found.model_copy(update={"mitigation": wrapper().describe_again(weighed, applied, file)})
        if not self._is(found):
            place = f" Here it is reached at {found.api.base}." if found.api and found.api.base else ""
            raise StalePlan(
                f"{self.model.label} is not here what the plan says it is.{place} Make a new plan."
            )
        return found

    def _described(self, here: Finder) -> ModelInfo:
        raise NotImplementedError

    def _is(self, found: ModelInfo) -> bool:
        return _essence(found) == _essence(self.model)

    def open(self, kept: Kept | None = None, cleanup: ExitStack | None = None) -> Backend:
        """With no mitigation. It loads nothing until it is asked, and `cleanup` closes it."""
        raise ModelError(f"{self.model.id} cannot be asked anything new.")

    def wrapped(self, base: Backend) -> Backend:
        return wrapper().wrap(base, self.model) if self.model.mitigation else base

    def check_mitigation(self) -> None:
        if self.model.mitigation:
            wrapper().check(self.model.mitigation)

    def fitted_on(self) -> set[str]:
        return wrapper().fitted_on(self.model.mitigation) if self.model.mitigation else set()


class NoTarget(Target):
    is_model = can_be_asked = False

    def _line(self) -> str:
        return "supplied data (no model)"

    def _described(self, here: Finder) -> ModelInfo:
        return with_scorers_on(NO_MODEL, here.device)


class RepliesTarget(Target):
    """Replies that were made elsewhere. With no revision there are none yet: its plan exports prompts."""

    can_be_asked = False

    @property
    def file(self) -> str | None:
        return self.model.id if self.model.revision else None

    def _line(self) -> str:
        return f"replies made elsewhere ({self.model.id}; sha256 {(self.model.revision or '')[:12]})"

    def _named(self) -> tuple[str | None, list[str]]:
        return None, ["--replies", self.model.id]

    def _why(self, lacking: Sequence[type[Request]]) -> str:
        return "which replies made elsewhere do not give"

    def current_revision(self) -> str | None:
        return _revision_on_disk(self.model)

    def _described(self, here: Finder) -> ModelInfo:
        return with_scorers_on(here.replies(self.model.id, self.model.revision), here.device)


class LocalTarget(Target):
    """A model on the Hub or in a folder, or a file of word vectors."""

    is_local = True

    @property
    def is_transformer(self) -> bool:
        return self.model.source != "file"

    @property
    def _not_looked_up(self) -> bool:
        return self.model.source == "hub" and self.model.revision is None

    def _line(self) -> str:
        model = self.model
        revision = f"revision {model.revision[:12]}" if model.revision else "revision not looked up"
        facts = [model.kind.replace("_", " "), revision, f"{model.dtype} on {model.device}"]
        facts += [f"tokenizer {model.tokenizer}"] if model.tokenizer else []
        return f"{model.id if model.ref == model.revision else model.name} ({'; '.join(facts)})"

    def _named(self) -> tuple[str | None, list[str]]:
        name = self.model.pinned_name
        return f"hf:{name}" if vendors.provider_of(name) in vendors.PROVIDERS else name, []

    def _settings(self) -> dict[str, Any]:
        model, adapter = self.model, self.model.adapter
        if not self.is_transformer:
            return {}
        settings = model.model_dump(include={"kind", "dtype", "device"})
        if model.tokenizer:
            settings["tokenizer"] = model.tokenizer.pinned_name
        if adapter and adapter.base_on_hub:
            settings["base_model"] = f"{adapter.base}@{adapter.base_revision}"
        elif adapter and adapter.base_named:
            settings["base_model"] = adapter.base
        return settings

    def reach(self, sent: str) -> Iterator[str]:
        if self.model.trust_remote_code:
            yield f"run, with your rights, the code that comes with {self.model.id} (--trust-remote-code)"

    def _why(self, lacking: Sequence[type[Request]]) -> str:
        kind, architecture = self.model.kind, self.model.architecture
        wants_heads = any(issubclass(each, HeadRequest) for each in lacking)
        if wants_heads and kind != "word_vectors" and architecture not in LAYOUTS:
            return f"and {unknown_layout(architecture)}"
        no_template = kind == "causal" and (Chat in lacking or ReplyScores in lacking)
        return f"and this is {_KIND_IN_WORDS[kind]}{' with no chat template' * no_template}"

    def seconds(self, requests: Collection[Request]) -> float:
        # Words that are masked in one sentence, and have as many pieces, share their pass.
        passes: dict[object, Request] = {}
        for request in requests:
            key = request.masked() if isinstance(request, SpanScores) else request
            passes[key] = max(request, passes.get(key, request), key=lambda each: each.work())
        heads = (self.model.attention_heads or USUAL_HEADS) / USUAL_HEADS
        work = (
            each.work() * (heads if isinstance(each, HeadGains | HeadPatches) else 1)
            for each in passes.values()
        )
        return local_seconds(sum(work), self.model)

    def current_revision(self) -> str | None:
        model = self.model
        own = model.tokenizer
        if own and not own.on_hub and (now := tokenizer_revision(tokenizer_folder(own))) != own.revision:
            return fingerprint([model.revision, now])
        if (adapter := model.adapter) and adapter.base and not adapter.base_on_hub:
            if not Path(adapter.base).is_dir():
                return None
            if (base := content_revision(Path(adapter.base))) != adapter.base_revision:
                return fingerprint([model.revision, base])
        # A Hub model is loaded by its commit, so it cannot change.
        return model.revision if model.source == "hub" else _revision_on_disk(model)

    def pinned(self) -> ModelInfo:
        if not self._not_looked_up:
            return super().pinned()
        found = self._inspected(self.model.name, self.model.device, live=True)
        return found.model_copy(update={"mitigation": self.model.mitigation})

    def _described(self, here: Finder) -> ModelInfo:
        name, revision = self.model.id, self.model.revision
        if self.model.source != "hub":
            path = here.weights(name, revision)
            with suppress(ModelError):  # only its base or its tokenizer can need the Hub
                return self._inspected(path, here.device, live=False)
            return self._inspected(path, here.device, live=True)
        if revision is not None:
            if not re.fullmatch(r"[0-9a-f]{40}", revision):
                raise InputError(f"The plan's revision of {name} is not a commit.")
            for live in (False, True):
                with suppress(ModelError, InputError):
                    found = self._inspected(self.model.pinned_name, here.device, live=live)
                    if found.revision == revision:
                        return found.model_copy(update={"ref": self.model.ref})
        latest = self._inspected(self.model.name, here.device, live=True)
        if revision in (None, latest.revision):
            return latest
        notes = (*latest.notes, "The Hub has a later commit. The run loads the one that the plan names.")
        earlier = {"revision": revision, "weights": None, "download_bytes": None, "notes": notes}
        return latest.model_copy(update=earlier)

    def _inspected(self, name: str, device: str | None, *, live: bool) -> ModelInfo:
        settings = self._settings() | {"kind": self.model.kind, "dtype": self.model.dtype, "device": device}
        return inspect_model(f"hf:{name}", **settings, trust_remote_code=self.model.trust_remote_code, live=live)

    def _is(self, found: ModelInfo) -> bool:
        return (self._not_looked_up and found.source == "hub") or super()._is(found)

    def open(self, kept: Kept | None = None, cleanup: ExitStack | None = None) -> Backend:
        return LocalModel(self.model) if self.is_transformer else WordVectors(self.model.id)


class MemoryTarget(LocalTarget):
    """A model that was given as an object. Its revision is a hash of its weights, config and tokenizer."""

    def _line(self) -> str:
        model = self.model
        return f"{model.id} ({model.kind.replace('_', ' ')}; {model.dtype} on {model.device})"

    def _named(self) -> tuple[str | None, list[str]]:
        raise InputError(f"{self.model.id} was given as an object, which no command can name. {SAVE_IT}")

    def current_revision(self) -> str | None:
        holding = held(self.model)
        from bias_engine.targets.hf.identifying import identify

        return identify(holding).revision

    def check_unchanged(self) -> None:
        if self.current_revision() != self.model.revision:
            raise changed(self.model)

    def _described(self, here: Finder) -> ModelInfo:
        self.check_unchanged()
        holding, settings = held(self.model), self.model.model_dump(include={"kind", "dtype"})
        return inspect_model(holding.root, tokenizer=holding.tokenizer, device=here.device, **settings)


class _Remote(Target):
    is_remote = True

    def __init__(self, model: ModelInfo) -> None:
        super().__init__(model)
        self._api = model.api or Api()

    def seconds(self, requests: Collection[Request]) -> float:
        each_call = _SECONDS_PER_THINKING_CALL if thinking.expected(self.model) else _SECONDS_PER_CALL
        return len(requests) / min(
            self._api.concurrency / each_call, self._api.requests_per_second or math.inf
        )

    def dollars(self, requests: Collection[Request]) -> float | None:
        """As if every reply ran to its token limit, with any room to think."""
        if (price := self._api.price) is None:
            return None if requests else 0.0
        texts = [request for request in requests if isinstance(request, Chat | Generate)]
        tokens_in = sum(request.prompt_tokens() for request in texts)
        tokens_out = sum(thinking.planned_limit(self.model, request) for request in texts)
        return (tokens_in * price[0] + tokens_out * price[1]) / 1e6


class ApiTarget(_Remote):
    if_cut_off = (
        "Raise the limit with --param max_tokens=N, or turn thinking down with the provider's own "
        "setting, such as --param reasoning_effort=low."
    )
    if_empty = "Check that the model is a chat model, and that its server works."

    def _line(self) -> str:
        version = [f"version {self._api.version}"] if self._api.version else []
        facts = [f"API at {self._api.base or _OWN_ADDRESS}", *version, *as_typed(self._api.params)]
        return f"{self.model.id} ({'; '.join(facts)})"

    def _named(self) -> tuple[str | None, list[str]]:
        return f"api:{self.model.id}", []

    def _settings(self) -> dict[str, Any]:
        api = self._api
        return {
            "api_base": api.base,
            "params": api.params,
            "app_version": api.version,
            "kind": None if self.model.kind == "api" else self.model.kind,
            "concurrency": None if api.concurrency == Api().concurrency else api.concurrency,
            "requests_per_second": api.requests_per_second,
        }

    def reach(self, sent: str) -> Iterator[str]:
        provider, base = vendors.provider_of(self.model.id), self._api.base
        key = vendors.key_variable(provider)
        signed = f"your {key}" if vendors.key(provider) else f"any credentials that you have for {provider}"
        signed = "no key" if vendors.is_withheld(provider, base) else signed
        yield f"send {sent} to {self.model.id} at {base or _OWN_ADDRESS}, with {signed}"
        yield from map(_sends_variable, keys.variables(base, json.dumps(self._api.params)))

    def _why(self, lacking: Sequence[type[Request]]) -> str:
        return "and this is a model behind an API; run it on the model's weights"

    def cache_identity(self) -> str:
        # A key in an address may choose what answers there.
        return fingerprint(
            [self.model.identity(), keys.variables(self._api.base, json.dumps(self._api.params))]
        )

    def _described(self, here: Finder) -> ModelInfo:
        # Named outright, or an address in this machine's environment would take its place.
        own = vendors.OPENAI_BASE if vendors.provider_of(self.model.id) == vendors.OPENAI else None
        settings = self._settings()
        settings["api_base"] = self._api.base or own
        return inspect_model(f"api:{self.model.id}", device=here.device, **settings)

    def open(self, kept: Kept | None = None, cleanup: ExitStack | None = None) -> Backend:
        from bias_engine.targets.api.backend import ApiModel

        backend = ApiModel(self.model)
        if kept:
            backend.watch.answered_before = lambda: kept.earlier
            kept.outdated = backend.room.was_lacking
        return backend


class ApplicationTarget(_Remote):
    """A user's function or endpoint."""

    is_users_code = True
    if_cut_off = "Raise its own token limit, or give an audit --keep-cut-off."
    if_empty = if_tool_call = "Check what it returns for one of your prompts, and any --reply-path."

    def __init__(self, model: ModelInfo) -> None:
        super().__init__(model)
        self._app = model.application or Application()

    def _line(self) -> str:
        app, revision = self._app, self.model.revision
        is_chain = self.model.id.startswith("langchain:") and not app.function
        facts = ["HTTP endpoint" if app.request else "Python object" if is_chain else "Python function"]
        facts += [f"source sha256 {revision[:12]}"] if revision else []
        facts += [f"reply at {app.reply_path}"] if app.reply_path else []
        facts.append(f"version {app.version}" if app.version else "no version given")
        return f"{self.model.id} ({'; '.join(facts)})"

    def _named(self) -> tuple[str | None, list[str]]:
        (_, name), *options = command_options(self.model)
        return str(name), [str(word) for option in options for word in option]

    def reach(self, sent: str) -> Iterator[str]:
        if base := self._api.base:
            yield f"send {sent} to {base}"
            yield from (f"send there the header {name}: {value}" for name, value in self._app.headers.items())
            yield from map(_sends_variable, header_variables(self._app.headers))
        else:
            file = source_of(self._app) or "a module with no file"
            yield f"import {file}, and call the Python function {self.model.id} on {sent}, with your rights"
        yield from map(_sends_variable, keys.variables(base, self._app.request))

    def _why(self, lacking: Sequence[type[Request]]) -> str:
        return "and an application gives only replies"

    def check_items(self, items: Iterable[Item]) -> None:
        takes = self._app.takes
        if rows := [each for each in items if isinstance(each, OwnPrompt)]:
            unknown = not (takes or self._app.request) and function_takes(self._app) is None
            check_rows(rows, takes, may_converse=unknown or "messages" in takes)

    def cache_identity(self) -> str:
        # Two projects can have the same entry file. Its place varies by machine, so no plan's id covers it.
        place, headers = str(source_of(self._app)), header_settings(self._app.headers)
        return fingerprint(
            [self.model.identity(), place, headers, keys.variables(self._api.base, self._app.request)]
        )

    def current_revision(self) -> str | None:
        return source_revision(self._app)

    def pinned(self) -> ModelInfo:
        if self._app.handle and not self._app.function and self._app.handle not in HELD:
            raise StalePlan(f"{self.model.id} belongs to the process that made the plan. Make a new plan.")
        return super().pinned()

    def _described(self, here: Finder) -> ModelInfo:
        app, api, held = self._app, self._api, HELD.get(self._app.handle or "")
        if not (held or app.function or api.base):
            raise StalePlan(
                f"{self.model.id} belongs to the process that made the plan. "
                "Define it at the top level of a module, and plan it as module:function."
            )
        found = inspect_application(
            held.function if held else api.base or self._function(str(app.function), here),
            request=app.request,
            reply_path=app.reply_path,
            headers=app.headers,
            version=app.version,
            concurrency=api.concurrency,
            requests_per_second=api.requests_per_second,
        )
        return with_scorers_on(found, here.device)

    def _function(self, name: str, here: Finder) -> str:
        if source_revision(Application(function=name)) == self.model.revision:
            return name
        place, _, function = name.rpartition(":")
        file = place if place.endswith(".py") else f"{place.replace('.', '/')}.py"
        return f"{here.file(file, self.model.revision)}:{function}"

    def open(self, kept: Kept | None = None, cleanup: ExitStack | None = None) -> Backend:
        from bias_engine.targets.application.backend import ApplicationBackend

        backend = ApplicationBackend(self.model)
        if kept:
            backend.watch.answered_before = lambda: kept.earlier
        if cleanup:
            cleanup.callback(backend.close)
        return backend


_BY_SOURCE: dict[str, type[Target]] = {
    "memory": MemoryTarget,
    "api": ApiTarget,
    "application": ApplicationTarget,
    "replies": RepliesTarget,
    "none": NoTarget,
}


def target_of(model: ModelInfo) -> Target:
    return _BY_SOURCE.get(model.source, LocalTarget)(model)


def open_backend(model: ModelInfo, kept: Kept | None = None, cleanup: ExitStack | None = None) -> Backend:
    return target_of(model).open(kept, cleanup)


def local_seconds(work: float, model: ModelInfo) -> float:
    """To compute this many token positions."""
    rate = _FLOPS_PER_CORE * min(os.cpu_count() or 1, 8) if model.device == "cpu" else _FLOPS_PER_GPU
    return work * 2 * (model.parameters or _USUAL_PARAMETERS) / rate


def _sends_variable(name: str) -> str:
    return f"send there the value of your environment variable {name}"


def _revision_on_disk(model: ModelInfo) -> str | None:
    path = Path(model.id).expanduser()
    return content_revision(path) if model.revision is not None and path.exists() else None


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
        api = api.model_copy(update={"base": keys.hidden_in_url(api.base)})
        named = str(api.base) if app else named
    return model.source, model.model_copy(update={"id": named, "application": app, "api": api}).identity()
