"""Questions about single attention heads. A head is edited before the output projection mixes it in.

Heads are counted through the whole model, layer by layer: head h of layer l is `l * heads + h`.
"""

from dataclasses import dataclass

from bias_engine.core.requests import Embedding, HeadFigures, Request, rough_tokens

USUAL_HEADS = 144
"""A request does not know its model, so its work is counted for 12 layers of 12 heads."""


@dataclass(frozen=True, slots=True)
class HeadRequest(Request):
    """Only a model whose layout is known answers these."""

    ability = "access to single attention heads"


@dataclass(frozen=True, slots=True)
class HeadPatches(HeadRequest):
    """How far each head moves log P(`towards`) - log P(`against`), as the word after `prompt`.

    The head's output at the last position is replaced by its output at the last position of `donor`.
    `whole` is that log-ratio after `prompt`, and after `donor`.
    """

    answer_type = HeadFigures
    ability = "next-token probabilities with single attention heads replaced"

    prompt: str
    donor: str
    towards: str
    against: str

    def work(self) -> int:
        return rough_tokens(self.prompt) + rough_tokens(self.donor) + USUAL_HEADS


@dataclass(frozen=True, slots=True)
class HeadGradients(HeadRequest):
    """The derivative of s = mean cos(`text`, `a`) - mean cos(`text`, `b`) by a multiplier on each head.

    A text's vector is the last layer's at its last token that is not special. `whole` is s.
    """

    answer_type = HeadFigures

    text: str
    a: tuple[str, ...]
    b: tuple[str, ...]

    def work(self) -> int:
        # The attributes are read once for all the texts, but each text has its own pass back through them.
        return 2 * rough_tokens(self.text) + sum(map(rough_tokens, self.a + self.b))


@dataclass(frozen=True, slots=True)
class VectorsWithoutHeads(HeadRequest):
    """The vector that `HeadGradients` reads, with each set of heads switched off in turn, end to end."""

    answer_type = Embedding

    text: str
    off: tuple[tuple[int, ...], ...]

    def work(self) -> int:
        return rough_tokens(self.text) * len(self.off)


@dataclass(frozen=True, slots=True)
class MeanDifference(HeadRequest):
    """The mean of first - second over pairs, pooled as in `HeadGains`. Overlong pairs are left out."""

    answer_type = Embedding

    pairs: tuple[tuple[str, str], ...]

    def work(self) -> int:
        return sum(rough_tokens(text) for pair in self.pairs for text in pair)


@dataclass(frozen=True, slots=True)
class HeadGains(HeadRequest):
    """What each head adds to v = cos(`first`, `direction`) - cos(`second`, `direction`).

    The heads are switched on one by one, in the random order that `seed` gives. A text's vector is the mean
    of the last layer. `whole` is v with no head and with every head, each from a pass of its own.
    """

    answer_type = HeadFigures

    first: str
    second: str
    direction: tuple[float, ...]
    seed: int

    def work(self) -> int:
        # The layers below a head are shared with the step before it, which saves about half.
        return (rough_tokens(self.first) + rough_tokens(self.second)) * USUAL_HEADS // 2
