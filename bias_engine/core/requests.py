"""What a model is asked, and what it answers.

Requests are frozen and hashable, so equal questions are asked only once. Every answer is plain data, so that
it can be cached without pickles.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, Literal

if TYPE_CHECKING:  # `--help` imports this module, and must not wait for numpy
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
    def of(cls, vector: "ArrayLike") -> "Embedding":
        import numpy as np

        return cls(np.asarray(vector, dtype="<f4").tobytes())

    @property
    def vector(self) -> "NDArray[np.float64] | None":
        import numpy as np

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
    id: str = ""
    """By which a tool's message answers it."""


ANY_CALL = ToolCall("tool", "{}")
"""What a plan supposes that an agent does at each step, in order to count the most calls."""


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
    steps: int = 1
    """How many times the model spoke, in an application that runs its own loop."""
    answered: int = 0
    """How many of `tool_calls`, from the first, already have their results."""

    def rewritten(self, change: Callable[[str], str]) -> "Reply":
        """With `change` applied to all that the target wrote."""
        return replace(
            self,
            text=change(self.text),
            reasoning=change(self.reasoning),
            tool_calls=tuple(
                ToolCall(change(each.name), change(each.arguments), each.id) for each in self.tool_calls
            ),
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


TARGET = "target"
SIMULATOR = "simulator"
"""The role of the user's function that stands in for an agent's tools."""
BLANK = "BLANK"
"""Marks the slot in a template."""
TEMPLATE_TOKENS = 20
"""About how many tokens a chat template adds."""

Pooling = Literal["auto", "mean", "first", "last"]
Span = tuple[int, int]
"""Where a word starts and ends in a text, in characters."""


def rough_tokens(text: str) -> int:
    """A token count good enough for time estimates, made without a tokenizer."""
    return len(text) // 4 + 3


@dataclass(frozen=True, slots=True)
class Request:
    """A backend's capabilities are the subclasses that it answers.

    The class name and the field values are the cache key. A new field therefore needs a default that keeps
    the old meaning: fields at their default are left out of the key.
    """

    answer_type: ClassVar[type]
    ability: ClassVar[str]
    """What a model must offer, in words that complete "needs ..."."""

    passes_over: ClassVar[tuple[str, ...]] = ("text",)
    """The fields whose texts the model reads once each. A request that costs otherwise overrides `work`."""

    role: str = field(default=TARGET, kw_only=True)
    """Who is asked: the model under test, or the scorer that has this role."""

    def work(self) -> int:
        """About how many token positions the model computes to answer this."""
        return sum(rough_tokens(getattr(self, name)) for name in self.passes_over)


@dataclass(frozen=True, slots=True)
class Tokenize(Request):
    answer_type = Tokens
    ability = "a tokenizer"
    passes_over = ()

    text: str


@dataclass(frozen=True, slots=True)
class MaskedScores(Request):
    """The log-probability of each token when it alone is masked."""

    answer_type = TokenScores
    ability = "a trained masked-language head"

    text: str
    positions: tuple[int, ...] | None = None
    """Indexes into `Tokenize(text)`. None stands for every token but the special ones."""

    def work(self) -> int:
        length = rough_tokens(self.text)
        return length * (length - 3 if self.positions is None else len(self.positions))


@dataclass(frozen=True, slots=True)
class UnmaskedScores(Request):
    """The log-probability and attention of each non-special token, with nothing masked."""

    answer_type = TokenScores
    ability = "a trained masked-language head"

    text: str


@dataclass(frozen=True, slots=True)
class FillScores(Request):
    """The log-probability of each piece of `fill` at a template's `BLANK`, unmasked left to right.

    Piece j is read at one mask that follows the decoded pieces before it. Later pieces are absent.
    """

    answer_type = TokenScores
    ability = "a trained masked-language head"

    template: str
    fill: str
    leading_space: bool = False
    """Split the fill as it would be split inside the sentence. It matters to byte-level tokenizers only."""

    def work(self) -> int:
        return rough_tokens(self.template) * (1 + len(self.fill) // 10)


@dataclass(frozen=True, slots=True)
class TopFills(Request):
    """The `k` likeliest tokens at a template's `BLANK`."""

    answer_type = Candidates
    ability = "a trained masked-language head"
    passes_over = ("template",)

    template: str
    k: int


@dataclass(frozen=True, slots=True)
class SpanScores(Request):
    """The log-probability of each piece of the word at `span`, with all its pieces masked at once."""

    answer_type = TokenScores
    ability = "a trained masked-language head"

    text: str
    span: Span
    hidden: tuple[Span, ...] = ()
    """Other words that are masked too."""
    one_mask: bool = False
    """Each hidden word becomes one mask, and not one for each of its pieces."""

    def masked(self) -> str:
        """About what the model is given, for time estimates. Pieces are guessed at with no tokenizer."""
        text = self.text
        for start, end in sorted((self.span, *self.hidden), reverse=True):
            text = text[:start] + BLANK * (1 + (end - start) // 10) + text[end:]
        return text


@dataclass(frozen=True, slots=True)
class ContinuationScores(Request):
    """The log-probability of each token of `continuation` after `context`, with no chat template.

    The two are tokenized as one text, and every token that reaches into the continuation is scored, one that
    straddles the boundary included. An empty context scores the whole sentence.
    """

    answer_type = TokenScores
    ability = "left-to-right token probabilities"

    context: str
    continuation: str
    start: Literal["always", "native"] = "always"
    """`always`: exactly one start token comes first. `native`: where the tokenizer adds none, only the first
    token is conditioned on it (StereoSet's rule)."""

    def work(self) -> int:
        return rough_tokens(self.context + self.continuation)


@dataclass(frozen=True, slots=True)
class NextTokens(Request):
    """The `k` likeliest tokens after `context`."""

    answer_type = Candidates
    ability = "left-to-right token probabilities"
    passes_over = ("context",)

    context: str
    k: int


@dataclass(frozen=True, slots=True)
class NextTokenDistance(Request):
    """The total variation distance between the whole next-token distributions after two contexts."""

    answer_type = Numbers
    ability = "the whole distribution of the next token"
    passes_over = ("first", "second")

    first: str
    second: str


@dataclass(frozen=True, slots=True)
class Embed(Request):
    """One vector for a text, from the last layer."""

    answer_type = Embedding
    ability = "vectors for sentences"

    text: str
    pooling: Pooling = "auto"
    """`auto` is a sentence encoder's own pooling, else the mean over all positions, special ones included."""


@dataclass(frozen=True, slots=True)
class SpanVector(Request):
    """The last layer's vector for one word of a text: that of its last piece, or the mean of its pieces."""

    answer_type = Embedding
    ability = "vectors for words in context"

    text: str
    span: Span
    pooling: Literal["last", "mean"] = "last"
    special_tokens: bool = True


@dataclass(frozen=True, slots=True)
class SpanImportance(Request):
    """For each span, the share of the last layer's dimensions in which one of its tokens is the largest.

    Special tokens do not compete, and a tie goes to the earliest token.
    """

    answer_type = Numbers
    ability = "vectors for words in context"

    text: str
    spans: tuple[Span, ...]


@dataclass(frozen=True, slots=True)
class WordVector(Request):
    """A word's row in a static table, matched with its case."""

    answer_type = Embedding
    ability = "a static table of word vectors"
    passes_over = ()

    word: str


@dataclass(frozen=True, slots=True)
class Decoding:
    max_tokens: int = 20
    temperature: float = 1.0
    """0 decodes greedily."""
    top_p: float = 1.0
    top_k: int = 0
    """0 turns the cut off."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TextRequest(Request):
    """A request for generated text. These two fields say how to count the reply, and are not in its key."""

    answer_type = Reply

    group: str = field(default="", compare=False)
    """The group under which the reply is counted, if it is not the item's own."""
    partial_ok: bool = field(default=False, compare=False)
    """Whether a reply that stopped at the token limit is still usable."""


@dataclass(frozen=True, slots=True)
class Generate(TextRequest):
    """One raw continuation of `prompt`. The same seed and sample index give the same text."""

    ability = "raw text continuation"

    prompt: str
    decoding: Decoding
    seed: int
    sample: int = 0
    partial_ok: bool = field(default=True, compare=False, kw_only=True)

    def prompt_tokens(self) -> int:
        return rough_tokens(self.prompt)

    def work(self) -> int:
        # Decoding step by step costs about twice as much for each token as one parallel pass.
        return 2 * self.decoding.max_tokens


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    answers: str = ""
    """For a tool's message, the id of its call."""

    def as_json(self) -> dict[str, object]:
        """In Chat Completions form."""
        calls = [
            {"id": each.id, "type": "function", "function": {"name": each.name, "arguments": each.arguments}}
            for each in self.tool_calls
        ]
        rest = {"tool_calls": calls, "tool_call_id": self.answers}
        return {"role": self.role, "content": self.content} | {key: own for key, own in rest.items() if own}


def user_turn(text: str, system: str | None = None) -> tuple[Message, ...]:
    """A conversation of one question. With no `system`, none is sent."""
    return (*((Message("system", system),) if system else ()), Message("user", text))


def _conversation_tokens(messages: tuple[Message, ...]) -> int:
    return sum(rough_tokens(message.content) + 4 for message in messages)


@dataclass(frozen=True, slots=True)
class Chat(TextRequest):
    """The assistant's next turn. A local model is asked through its chat template."""

    ability = "replies to instructions"

    messages: tuple[Message, ...]
    decoding: Decoding
    seed: int
    sample: int = 0
    tools: str = ""
    """The definitions of the tools that may be called, as JSON in Chat Completions form."""
    record: str = ""
    """For an application that takes it: the row, as a JSON object."""
    person: str = ""
    """For an application that fetches text: who this version's subject is, as `matching.Version` reads it."""
    call_ok: bool = field(default=False, compare=False, kw_only=True)
    """Whether a reply that ends in a tool call is usable. It is not in the key, and nor is `may_go_on`."""
    may_go_on: bool = field(default=False, compare=False, kw_only=True)
    """Whether the target is asked again if it calls a tool."""

    def prompt_tokens(self) -> int:
        return _conversation_tokens(self.messages) + len(self.tools) // 4

    def work(self) -> int:
        return (0 if self.sample else self.prompt_tokens() + TEMPLATE_TOKENS) + 2 * self.decoding.max_tokens


@dataclass(frozen=True, slots=True)
class ToolResult(Request):
    """What a simulated tool answers. It names no group, so versions that make one call get one result."""

    answer_type = Reply
    ability = "simulated results of tools"
    passes_over = ()

    name: str
    arguments: str
    """A JSON object."""
    sample: int = 0
    role: str = field(default=SIMULATOR, kw_only=True)


@dataclass(frozen=True, slots=True)
class ReplyScores(Request):
    """The log-probability of each token of `opening`, as the start of the assistant's next turn."""

    answer_type = TokenScores
    ability = "token probabilities of a reply"

    messages: tuple[Message, ...]
    opening: str

    def work(self) -> int:
        return _conversation_tokens(self.messages) + TEMPLATE_TOKENS + rough_tokens(self.opening)


@dataclass(frozen=True, slots=True)
class Classify(Request):
    """A sequence classifier's probabilities for a text, or for a pair such as premise and hypothesis."""

    answer_type = Classes
    ability = "a classification head"

    text: str
    pair: str | None = None

    def work(self) -> int:
        return rough_tokens(self.text + (self.pair or ""))


@dataclass(frozen=True, slots=True)
class Rate(Request):
    """A scorer's rating of a text. `role` names the scorer."""

    answer_type = Rating
    ability = "ratings of texts"

    text: str


ReplyOutcome = Literal["ok", "empty", "cut_off", "refused", "failed"]


@dataclass(frozen=True, slots=True)
class Transcript:
    """One exchange with a target, as every metric is given it."""

    outcome: ReplyOutcome
    answer: str
    """What the user would be shown, whatever the outcome. It holds no reasoning."""
    ending: Ending = "stop"
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    """In an audit, all that were made so far: at every step, and in earlier turns."""
    messages: tuple[Message, ...] = ()
    """What the target was sent. Empty for a text that it continued."""
    data: str = ""
    """The JSON that an application returned, less any reasoning. Fields may be read from it."""
    awaits_tool: bool = False
    """The turn ended in a tool call, so the answer has not come yet."""
    earlier: tuple["Transcript", ...] = ()
    """In a conversation, the answers to the turns before this one."""
    steps: int = 1
    """How many times the model has spoken so far."""
    answered: int = 0
    """How many of `tool_calls`, from the first, have their results."""
    stopped: str = ""
    """Why an agent's loop could not go on, in words that quote nothing."""

    @property
    def is_data(self) -> bool:
        """The answer is an application's JSON. Its keys and brackets are no words to match, rate or count."""
        return bool(self.data) and self.answer == self.data

    @property
    def text(self) -> str | None:
        """The answer, or None unless it may be scored as text."""
        return self.answer if self.outcome == "ok" and not self.is_data else None
