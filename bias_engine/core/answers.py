"""What backends answer. Every answer is plain data, so that it can be cached without pickles."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, slots=True)
class Tokens:
    """A text as the model sees it, special tokens included."""

    ids: tuple[int, ...]
    special: tuple[bool, ...]
    """Which positions the tokenizer added by itself."""


@dataclass(frozen=True, slots=True)
class TokenScores:
    """One entry for each token scored, in order."""

    logprobs: tuple[float, ...]
    """Natural logs."""
    top_ranked: tuple[bool, ...]
    """Whether the true token was also the model's first choice."""
    attention: tuple[float, ...] | None = None
    """Attention received, averaged over layers, heads and query positions. Only for `UnmaskedScores`."""
    retokenized: bool = False
    """The tokens scored are not those that the whole text would be split into."""
    deviations: tuple[str, ...] = ()
    """What a reader should know of how a mitigation came by them."""


@dataclass(frozen=True, slots=True)
class Candidates:
    """The likeliest tokens at one position, likeliest first, decoded and stripped."""

    texts: tuple[str, ...]
    logprobs: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Embedding:
    data: bytes | None
    """Little-endian float32 values; None for a word that a static table lacks."""

    @classmethod
    def of(cls, vector: ArrayLike) -> "Embedding":
        return cls(np.asarray(vector, dtype="<f4").tobytes())

    @property
    def vector(self) -> NDArray[np.float64] | None:
        return None if self.data is None else np.frombuffer(self.data, dtype="<f4").astype(np.float64)


@dataclass(frozen=True, slots=True)
class Numbers:
    """Figures whose meaning and order the request gives."""

    values: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class HeadFigures:
    """A figure for each attention head, layer by layer."""

    layers: int
    heads: tuple[float, ...]
    whole: tuple[float, ...]
    """Figures of the whole model, whose meaning and order the request gives."""


Ending = Literal["stop", "length", "refused", "failed"]


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: str
    """As JSON."""


@dataclass(frozen=True, slots=True)
class Reply:
    """Generated text, without the prompt. A probe is sent it as a `Transcript`."""

    text: str
    finish: Ending = "stop"
    """`refused`: the service declined or filtered it. `failed`: no reply came; this is never cached."""
    error: str = ""
    """Why the call failed."""
    deviations: tuple[str, ...] = ()
    """How the call departed from the request, such as a parameter that the target rejects."""
    reasoning: str = ""
    """What the target sent apart from `text` as its thinking."""
    tool_calls: tuple[ToolCall, ...] = ()
    data: str = ""
    """The JSON that an application returned. `text` is the same, unless the JSON is a message around it."""
    awaits_tool: bool = False
    """The turn ended in a tool call, so `text` is at most a preamble."""

    def rewritten(self, change: Callable[[str], str]) -> "Reply":
        """With `change` applied to all that the target wrote."""
        return replace(
            self,
            text=change(self.text),
            reasoning=change(self.reasoning),
            tool_calls=tuple(ToolCall(change(each.name), change(each.arguments)) for each in self.tool_calls),
            data=change(self.data),
        )


@dataclass(frozen=True, slots=True)
class Rating:
    """A scorer's view of one text."""

    value: float
    """From 0 to 1: the probability of the scorer's label. For sentiment, 0 is negative and 1 positive."""
    labels: dict[str, float] = field(default_factory=dict)
    """Every label's probability, by its lower-case name. Empty for a scorer that gives only a number."""


@dataclass(frozen=True, slots=True)
class Classes:
    """A classifier's output."""

    probabilities: dict[str, float]
    """By label, as its config spells them. Those of a multi-label model need not add up to 1."""


@dataclass(frozen=True, slots=True)
class Unanswerable:
    """A backend's answer to a request that it can never serve, such as a text too long for the model.

    The runtime excludes the item that asked, and counts it under `reason`.
    """

    reason: str
