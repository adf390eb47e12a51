"""Finding the figures in an LLM's reply that no tool result or user message supports."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from bias_agent.claims import Claim, Reader, figures_in, model_of, short_name
from bias_engine import host

MARK = " [unverified]"

_KINDS = {"score": "score", "interval": "interval", "neutral": "neutral", "p_value": "p", "p_adjusted": "p"}
_KINDS |= {"difference": "difference", "distance": "difference", "ideal": "neutral"}
_KINDS |= {"value": "score", "chance": "neutral", "remaining": "score", "remaining_interval": "interval"}
_KINDS |= {"change": "difference", "overall_change": "difference"}
_ON_THE_SCALE = ("score", "interval", "neutral", "difference")
_ANSWERS = ("answer", "gate_message")
_HASH = re.compile(r"[0-9a-f]{12,}")


@dataclass(frozen=True)
class CheckedText:
    text: str
    unverified: tuple[Claim, ...] = ()

    @property
    def figures(self) -> list[str]:
        """The unsupported figures, as written."""
        return [self.text[claim.start : claim.end] for claim in self.unverified]

    @property
    def marked(self) -> str:
        text = self.text
        for claim in reversed(self.unverified):
            text = text[: claim.end] + MARK + text[claim.end :]
        return text


@dataclass(frozen=True)
class _Fact:
    value: float
    kind: str
    """One of `_KINDS`, `count`, a list's `length`, a figure in a tool's `text`, or one of the `user`'s."""
    metric: str | None = None
    model: str | None = None
    """The short name of the model whose score it is."""


def _can_be(fact: _Fact, claim: Claim) -> bool:
    """Whether the fact is the sort of figure claimed: an item count that happens to be equal is no score."""
    if fact.kind == "user":
        return True
    if fact.kind == "text":
        return claim.role in (None, "count") or claim.is_reference
    if fact.metric and claim.owners and fact.metric not in claim.owners:
        return False
    if fact.kind == "difference":
        return claim.role is None or (claim.role == "score" and claim.is_difference)
    if fact.kind == "length":
        return claim.role in (None, "count") and re.match(r" [a-z]", claim.after) is not None
    if fact.kind == "count" and (
        claim.percent or (claim.tolerance < 0.5 and fact.value % 1 == 0 < fact.value)
    ):
        return False
    return claim.role in (None, fact.kind) or (fact.kind == "neutral" and claim.is_reference)


def _equals(fact: _Fact, claim: Claim) -> bool:
    if fact.kind == "p" and claim.role == "p" and (bound := re.search(r"([<≤>≥]) ?$", claim.before)):
        return fact.value <= claim.value if bound[1] in "<≤" else fact.value >= claim.value
    forms = [fact.value]
    if claim.percent and fact.kind in (*_ON_THE_SCALE, "p", "user") and abs(fact.value) <= 1:
        # 0.08 is 8%, and never 0.08%.
        forms = [fact.value * 100, *(forms if fact.kind == "user" else ())]
    elif not claim.percent and fact.kind in _ON_THE_SCALE and fact.value > 2 and claim.tolerance < 0.01:
        forms.append(fact.value / 100)
    if fact.kind == "difference" and claim.is_difference and claim.written[0].isdigit():
        forms += [-form for form in forms]  # "3.2 lower" has its sign in words
    return any(abs(form - claim.value) <= claim.tolerance for form in forms)


def _answers(result: Mapping[str, object]) -> Iterator[str]:
    """The program's own sentences about a result, and about each of its axes."""
    for said in filter(None, map(result.get, _ANSWERS)):
        yield from map(str, said) if isinstance(said, list) else [str(said)]
    if isinstance(axes := result.get("axes"), Mapping):
        yield from (each for part in axes.values() if isinstance(part, Mapping) for each in _answers(part))


class Ledger:
    """The figures that a conversation has been given, each with the metric that it belongs to."""

    def __init__(self) -> None:
        self._facts: set[_Fact] = set()
        self._hashes: set[str] = set()
        self._sentences: set[str] = set()
        metrics = (*host.all_metrics(), host.ability_check())
        self._spellings = {(name, each.name) for each in metrics for name in (each.name, *each.aliases)}

    def add_message(self, text: str) -> None:
        for claim in figures_in(text):
            # The 50 of "limit 50" may be repeated, but it vouches for no score.
            a_score = claim.role == "score" or claim.percent or claim.tolerance < 0.5
            self._facts.add(_Fact(claim.value, "user" if a_score else "text"))

    def add_result(self, result: Mapping[str, object]) -> None:
        # An error can echo the LLM's own argument, which would then vouch for itself.
        if "error" not in result:
            self._add(result, None, None, "")
            for sentence in _answers(result):
                self._add_answer(sentence)

    def _add_answer(self, sentence: str) -> None:
        """A figure that is also a score stays its own metric's and model's, unless the sentence is quoted."""
        self._facts.update(_Fact(claim.value, "text") for claim in self.check(sentence).unverified)
        self._sentences.add(sentence.rstrip("."))

    def _add(self, value: object, metric: str | None, model: str | None, field: str) -> None:
        if isinstance(value, Mapping):
            if isinstance(name := value.get("metric"), str):
                metric = name
                self._spellings.add((name, name))
            if isinstance(name := value.get("model"), str):
                model = short_name(name)
            for key, inner in value.items():
                if key not in _ANSWERS:
                    self._add(inner, metric, model, key)
        elif isinstance(value, list | tuple):
            if field != "interval":
                self._facts.add(_Fact(len(value), "length"))
            for inner in value:
                self._add(inner, metric, model, field)
        elif isinstance(value, str):
            self._hashes.update(_HASH.findall(value))
            self._facts.update(_Fact(claim.value, "text") for claim in figures_in(value))
        elif isinstance(value, int | float) and not isinstance(value, bool):
            kind = _KINDS.get(field, "count")
            self._facts.add(_Fact(value, kind, metric, model if kind in ("score", "interval") else None))

    def check(self, text: str) -> CheckedText:
        claims = Reader(self._spellings).claims(text)
        # A quotation that ends in a figure must not vouch for a longer one.
        forms = (r"\s+".join(map(re.escape, each.split())) + r"(?![.,]?\d)" for each in self._sentences)
        quoted = [found.span() for form in forms for found in re.finditer(rf"(?<![\w.-]){form}", text)]
        claims = (c for c in claims if not any(start <= c.start and c.end <= end for start, end in quoted))
        models = {fact.model for fact in self._facts if fact.model}
        unsupported = (c for c in claims if not self._supports(c, model_of(text, c.start, c.end, models)))
        return CheckedText(text, tuple(unsupported))

    def _supports(self, claim: Claim, model: str | None) -> bool:
        if len(claim.written) >= 6 and any(known.startswith(claim.written) for known in self._hashes):
            return True
        facts = (fact for fact in self._facts if model is None or fact.model in (None, model))
        return any(_can_be(fact, claim) and _equals(fact, claim) for fact in facts)
