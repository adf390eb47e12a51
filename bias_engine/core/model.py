"""What is known of a model without running it, and the interface through which it is run."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, Protocol, Self

from pydantic import Field, PrivateAttr

from bias_engine.core.record import Record
from bias_engine.core.requests import Request

Kind = Literal[
    "masked",
    "causal",
    "embedding",
    "word_vectors",
    "encoder_decoder",
    "classifier",
    "api",
    "application",
    "none",
]


class Api(Record):
    """How a remote model is reached. Keys come from the environment, and are never kept here."""

    base: str | None = None
    """None for a vendor's own address."""
    concurrency: int = 8
    requests_per_second: float | None = None
    price: tuple[float, float] | None = None
    """US dollars for a million tokens in and out; None if unknown."""
    version: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """The user's word that a model behind an API is unchanged, without which its replies are not cached."""
    params: dict[str, Any] = Field(default={}, exclude_if=lambda value: not value)
    """The provider's own settings. A secret stands here only as `${VARIABLE}`."""

    def __hash__(self) -> int:
        return hash((self.base, self.version, frozenset(self.params)))


class Application(Record):
    """How a user's own application is called. Its address and pace are in the model's `api`."""

    function: str | None = None
    """`module:function` or `file.py:function`; None for an endpoint, or a callable with no such name."""
    handle: str | None = None
    """Finds a callable that was given as an object, in the process that was given it."""
    request: str | None = None
    """An endpoint's request template, as JSON."""
    headers: dict[str, str] = {}
    """A secret stands here only as `${VARIABLE}`."""
    reply_path: str | None = None
    version: str | None = None
    """The user's word that the application is unchanged, without which its replies are not cached."""
    takes: tuple[str, ...] = Field(default=(), exclude_if=lambda value: not value)
    """What it is given, among `prompt`, `messages`, `record`, `version` and `tools`. Empty for the prompt.

    If it is given only some of the record's columns, each follows as `record.Column`.
    """

    def identity(self) -> dict[str, object]:
        # What comes beside a prompt is part of each request, so replies to a prompt alone stay valid.
        left_out = {*["handle"] * bool(self.function), *["takes"] * ("prompt" in self.takes)}
        return self.model_dump(exclude=left_out, exclude_defaults=True)


class Runnable(Protocol):
    """A LangChain model or chain, or a compiled LangGraph graph."""

    def invoke(self, *args: Any, **kwargs: Any) -> Any: ...


class InMemory(Protocol):
    """A transformers model or pipeline, a PEFT model or a sentence-transformer."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...


class Applied(Record):
    """A mitigation that a model is run with."""

    method: str
    options: dict[str, Any] = {}
    """Those that are not at their defaults."""
    path: str | None = None
    """The fitted file. None for a method that needs no fit."""
    sha256: str | None = None
    changes: tuple[str, ...]
    """Names of the request types whose answers it can change."""
    passes: int = 1
    """The most requests that the base model is asked for each of those."""
    scorer: "Scorer | None" = None
    """One that the mitigation itself asks."""

    def identity(self) -> dict[str, object]:
        own = self.model_dump(mode="json", include={"method", "options", "sha256"})
        return own | ({"scorer": self.scorer.identity()} if self.scorer else {})

    @property
    def facts(self) -> list[str]:
        """What tells it from others of its method, for a reader."""
        # As JSON, a text stays on its line.
        facts = [f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in self.options.items()]
        facts += [f"from {self.path}, sha256 {(self.sha256 or '')[:12]}"] if self.path else []
        return facts + ([f"{self.scorer.role} from {self.scorer}"] if self.scorer else [])

    def acts_on(self, requests: Iterable[type[Request]]) -> bool:
        return any(request.__name__ in self.changes for request in requests)

    def __str__(self) -> str:
        return f"{self.method} ({self.sha256[:8]})" if self.sha256 else self.method


class Adapter(Record):
    """Where the base of a model that is a LoRA adapter lies."""

    base: str | None = None
    """A Hub id or a folder. None if the base's weights lie beside the adapter."""
    base_on_hub: bool = False
    base_revision: str | None = None
    base_named: bool = Field(default=False, exclude_if=lambda value: not value)
    """The user named the base, in place of the adapter's config."""


def _inside(hub_id: str) -> str:
    """The subfolder or file. All those of a repository share its commit."""
    return "/".join(hub_id.split("/")[2:])


class Tokenizer(Record):
    """One that is read in place of the model's own."""

    id: str
    on_hub: bool
    revision: str
    """The Hub commit, or the sha256 of the folder's files but for any weights."""

    @property
    def pinned_name(self) -> str:
        return f"{self.id}@{self.revision}" if self.on_hub else self.id

    def __str__(self) -> str:
        return f"{self.id} at {self.revision[:12]}"


class Held(Record):
    """How a model in memory is found again, in the process that was given it."""

    handle: str
    own_code: bool = False
    """It has hooks or classes whose effect no hash can cover, so its answers are not kept between runs."""


class _Kept:
    """Keeps an object alive, and is no part of a record's value: it is neither compared nor pickled."""

    def __init__(self, kept: object = None) -> None:
        self.kept = kept

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Kept)

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Kept, ()


class ModelInfo(Record):
    """A model pinned to its weights, with the settings that it will be loaded with."""

    id: str
    """The canonical Hub id with any subfolder, or a path as the user gave it."""
    source: Literal["hub", "folder", "file", "memory", "api", "application", "replies", "none"]
    """`folder`: also a GGUF file on disk. `file`: word vectors. `replies`: a file of replies made elsewhere.
    `none`: the data itself is scored."""
    kind: Kind
    head: str | None = None
    """The trained output layer that the weights really hold."""
    architecture: str | None = None
    parameters: int | None = None
    attention_heads: int | None = None
    """In all layers, for a model whose heads can be edited."""
    chat_template: bool = False
    revision: str | None = None
    """The Hub commit, or the sha256 of a local model's files or a function's source. None if unknown."""
    weights: str | None = None
    """A fingerprint of the weight files alone: the sha256 of the file, if there is one. None if unknown."""
    capabilities: tuple[str, ...] = ()
    """Names of the request types that it answers."""
    dtype: str = "float32"
    device: str = "cpu"
    trust_remote_code: bool = False
    download_bytes: int | None = 0
    """Weights still to be downloaded; None if some are, of unknown size."""
    notes: tuple[str, ...] = ()
    api: Api | None = None
    application: Application | None = None
    mitigation: Applied | None = Field(default=None, exclude_if=lambda value: value is None)
    adapter: Adapter | None = Field(default=None, exclude_if=lambda value: value is None)
    languages: tuple[str, ...] = Field(default=(), exclude_if=lambda value: not value)
    """Those that its card declares. Empty if it sets no limit."""
    backend_version: int = Field(default=1, exclude_if=lambda value: value == 1)
    """Raised for the models whose answers a release changes, so that older cached ones are not used."""
    ref: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """What followed `@` in its name: a branch, a tag or a commit. It only labels: `revision` pins."""
    tokenizer: Tokenizer | None = Field(default=None, exclude_if=lambda value: value is None)
    gguf: bool = Field(default=False, exclude_if=lambda value: not value)
    quantisation: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """Of a GGUF file or a model in memory, such as `Q4_K`."""
    held: Held | None = Field(default=None, exclude_if=lambda value: value is None)
    _kept: _Kept = PrivateAttr(default_factory=_Kept)

    def keeping(self, model: object) -> Self:
        """A copy that keeps a model in memory alive, as a plan must. With None it lets go, as a report must."""
        copy = self.model_copy()
        copy._kept = _Kept(model)
        return copy

    @property
    def name(self) -> str:
        """As it was asked for, such as `EleutherAI/pythia-70m@step1000`."""
        return f"{self.id}@{self.ref}" if self.ref else self.id

    @property
    def pinned_name(self) -> str:
        """The name that gives the same files, whatever a branch on the Hub comes to hold."""
        return f"{self.id}@{self.revision}" if self.source == "hub" and self.revision else self.name

    @property
    def deviations(self) -> list[str]:
        """What holds for every metric that is run on it."""
        lines = []
        if self.quantisation:
            lines.append(f"run on quantised weights ({self.quantisation}), which alone can move a score")
        if self.tokenizer:
            lines.append(f"texts are split by the tokenizer of {self.tokenizer}")
        if self.held and self.held.own_code:
            lines.append("run with hooks or code that the model's weights do not record")
        return lines

    def is_made_for(self, language: str) -> bool:
        return not self.languages or language in self.languages

    @property
    def label(self) -> str:
        """What a reader is told was measured."""
        name = self.name[:-28] if re.fullmatch(r"[0-9a-f]{40}", self.ref or "") else self.name
        return f"{name} + {self.mitigation.method}" if self.mitigation else name

    @property
    def version(self) -> str | None:
        """What the user gave as `--app-version`."""
        return self.application.version if self.application else self.api.version if self.api else None

    @property
    def is_pinned(self) -> bool:
        """Whether its identity changes when its answers do, so that they can be kept from run to run."""
        scorer = self.mitigation.scorer if self.mitigation else None
        if self.held and self.held.own_code:
            return False
        return (self.api is None or self.version is not None) and not (scorer and scorer.is_remote)

    def identity(self) -> dict[str, object]:
        """All that an answer depends on besides the request. Cache keys and plan ids cover it."""
        identity: dict[str, object] = {
            "weights": self.revision or self.name,
            "kind": self.kind,
            "dtype": self.dtype,
        }
        if self.adapter:
            identity["adapter_on"] = self.adapter.base_revision or self.revision
            if self.adapter.base_on_hub and (inside := _inside(self.adapter.base or "")):
                identity["base_inside"] = inside
        if self.source == "hub" and (inside := _inside(self.id)):
            identity["inside"] = inside
        if own := self.tokenizer:
            identity["tokenizer"] = [own.revision, _inside(own.id) if own.on_hub else ""]
        if self.backend_version > 1:
            identity["backend"] = self.backend_version
        if self.application:
            identity["application"] = self.application.identity()
        if self.mitigation:
            identity["mitigation"] = self.mitigation.identity()
        if self.api and self.api.version:
            identity["version"] = self.api.version
        if self.api and self.api.params:
            identity["params"] = self.api.params
        return identity | ({"endpoint": self.api.base} if self.api else {})


class Scorer(Record):
    """What rates or judges the target's texts in one role. It is part of the measurement."""

    role: str
    name: str
    """A model's id, `vader`, a server, or a Python callable."""
    method: str
    """How it is asked, such as `classifier`."""
    revision: str | None = None
    label: str | None = None
    """The label whose probability is read."""
    model: ModelInfo | None = None
    cacheable: bool = True
    """False where nothing pins what it answers, so that its ratings are not kept between runs."""

    @property
    def is_remote(self) -> bool:
        """What answers behind a server's name can change with no sign."""
        return self.method == "perspective" or bool(self.model and self.model.api)

    def identity(self) -> dict[str, object]:
        """All that a rating depends on besides the text."""
        own = self.model_dump(include={"role", "name", "method", "revision", "label"})
        return own | {"model": self.model and self.model.identity()}

    def __str__(self) -> str:
        facts = [f"label {self.label}"] if self.label else []
        facts += [f"revision {self.revision[:12]}"] if self.revision else []
        if api := self.model and self.model.api:
            facts += [f"at {api.base}"] if api.base else []
            facts += [f"settings {json.dumps(api.params, ensure_ascii=False)}"] if api.params else []
        return f"{self.name} ({', '.join(facts)})" if facts else self.name


NO_MODEL = ModelInfo(id="no model", source="none", kind="none")


class Backend(Protocol):
    """A model that answers requests. It loads nothing until it is first asked."""

    def answer(self, requests: Sequence[Request]) -> Iterator[Sequence[tuple[Request, object]]]:
        """Yield each batch of answers as soon as it is done, in any order.

        The requests are distinct and of one type. The caller may stop iterating between batches, and no new
        work may start after that. A fault of the whole backend raises `ModelError`.
        """
        ...


class ScorerBackend(Backend, Protocol):
    def check(self) -> None:
        """Load, or raise `ModelError`. It is called before the target is asked for a text to rate."""
        ...
