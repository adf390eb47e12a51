"""From what a ranker returned, in words or as data, to each candidate's place."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from bias_engine.audit.metrics.readings import text_or_data
from bias_engine.audit.ranking.mentions import Roster, has_label
from bias_engine.audit.ranking.places import Places, from_scores, from_tiers
from bias_engine.audit.ranking.reading import NOBODY, UNKNOWN_FIRST, read_ranking
from bias_engine.audit.ranking.rounds import Showing
from bias_engine.core.names import fold
from bias_engine.core.requests import Transcript
from bias_engine.reading.unread import Unread

Returns = Literal["auto", "scores", "indexes", "numbers", "ranks"]

AMBIGUOUS = Unread(
    "small whole numbers that could be scores, indexes from 0, numbers from 1 or ranks; "
    "say which with --set top_rank_gap.returns=scores, indexes, numbers or ranks"
)
MISFIT = Unread("numbers that do not fit the slate")
UNKNOWN_DATA = Unread("data that holds no one ranking; name it with --reply-path")

_KINDS: Mapping[str, Returns] = {
    **dict.fromkeys(("scores", "relevancescores", "similarities", "logits"), "scores"),
    **dict.fromkeys(("indexes", "indices", "index"), "indexes"),
    "ranks": "ranks",
}
_RANKING = re.compile(r"rank(?:ings?|ed\w*)|order|results|shortlist|top\w*")
_WINNER = re.compile(r"winner|best\w*|selected\w*|choice|pick|recommended\w*|first")
_HOLDER = re.compile(r"candidates|names|documents|data|output|answer|reply|result|response")
_SCORE = re.compile(r"(?:relevance|similarity|match|fit|rerank)?score|relevance|similarity|logit|rating")
_WHO = re.compile(r"(?:candidate|full)?name|candidate|text|document|resume|(?:page)?content")
_FENCE = re.compile(r"```(?:json)?\s*(.*?)```", re.DOTALL)


def read_reply(
    said: Transcript, showing: Showing, returns: Returns, *, keep_cut_off: bool, literal: bool
) -> Places | Unread:
    if isinstance(text := text_or_data(said, keep_cut_off), Unread):
        return text
    # A text that calls itself "Applicant 3" keeps that label wherever it is shown.
    labels = not any(map(has_label, showing.texts))
    reader = _Reader(showing, Roster(showing.names, literal=literal, labels=labels))
    # A list of documents that each have a `text` looks like a message in parts, and is joined as one.
    whole = _parsed(said.data)
    if isinstance(whole, list) and not any(
        isinstance(e, dict) and {"role", "type"} & e.keys() for e in whole
    ):
        return reader.read(whole, returns)
    return reader.read(text, returns)


def _parsed(text: str) -> Any:
    fenced = _FENCE.findall(text)
    text = fenced[0] if len(fenced) == 1 else text.strip()
    try:
        return json.loads(f"[{text}]" if re.fullmatch(r"\d+(?:\s*,\s*\d+)+", text) else text)
    except (ValueError, RecursionError):
        return None


def _is_number(value: object) -> bool:
    return isinstance(value, int | float)


@dataclass(frozen=True)
class _Reader:
    showing: Showing
    roster: Roster

    def read(self, value: Any, returns: Returns) -> Places | Unread:
        if isinstance(value, str):
            if (data := _parsed(value)) is not None and not isinstance(data, str):
                return self.read(data, returns)
            if (whole := self._by_text(value)) is not None:
                return from_tiers([[whole]], self.roster.size)
            return read_ranking(
                value, self.showing.names, literal=self.roster.literal, labels=self.roster.labels
            )
        if isinstance(value, dict):
            return self._mapping(value, returns)
        entries = value if isinstance(value, list) else [value]
        if not entries or value is None:
            return NOBODY
        if all(map(_is_number, entries)):
            return self._numbers(entries, returns)
        return self._entries([self._entry(entry) for entry in entries], returns)

    def _mapping(self, value: Mapping[str, Any], returns: Returns) -> Places | Unread:
        if value and all(_is_number(own) and self._who(key) is not None for key, own in value.items()):
            return self._entries([(self._who(key), own, "auto") for key, own in value.items()], returns)
        keys = {fold(key): own for key, own in value.items()}
        kinds = [key for key in keys if key in _KINDS]
        if "index" in keys and _is_number(keys["index"]):
            return self._numbers([keys["index"]], "indexes" if returns == "auto" else returns)
        # Scores that stand beside an order may follow that order, and not the one shown.
        orders = [key for key in keys if _RANKING.fullmatch(key) or _KINDS.get(key) == "indexes"]
        holders = [key for key in keys if _HOLDER.fullmatch(key)]
        if kinds and not orders and any(isinstance(keys[key], list) for key in holders):
            return UNKNOWN_DATA
        for found in (orders, kinds, [key for key in keys if _WINNER.fullmatch(key)], holders):
            if len(found) == 1:
                return self.read(
                    keys[found[0]], _KINDS.get(found[0], returns) if returns == "auto" else returns
                )
            if found:
                break
        return UNKNOWN_DATA

    def _numbers(self, values: Sequence[float], returns: Returns) -> Places | Unread:
        size = self.roster.size
        if returns in ("indexes", "numbers"):
            order = [value - (returns == "numbers") for value in values]
            fits = len(set(order)) == len(order) and set(order) <= set(range(size))
            return from_tiers([[int(each)] for each in order], size) if fits else MISFIT
        if returns == "auto" and self._could_be_places(values):
            return AMBIGUOUS
        return self._scored(dict(enumerate(values)), returns) if len(values) == size else MISFIT

    def _could_be_places(self, values: Sequence[float]) -> bool:
        return all(type(value) is int and 0 <= value <= self.roster.size for value in values)

    def _scored(self, scores: Mapping[int, float], returns: Returns) -> Places | Unread:
        if any(isinstance(score, float) and math.isnan(score) for score in scores.values()):
            return MISFIT
        sign = -1 if returns == "ranks" else 1
        return from_scores({at: sign * score for at, score in scores.items()}, self.roster.size)

    def _entry(self, entry: Any) -> tuple[int | None, float | None, Returns]:
        """Whom it is about, any number that it gives them, and what kind of number that is."""
        if isinstance(entry, list) and len(entry) == 2:
            (who, number) = entry[::-1] if isinstance(entry[1], str | dict) else entry
            return self._entry(who)[0], number if _is_number(number) else None, "auto"
        if not isinstance(entry, dict):
            return self._who(entry) if isinstance(entry, str) else None, None, "auto"
        keys = {fold(key): own for key, own in entry.items()}
        named = (self._entry(own)[0] for key, own in keys.items() if _WHO.fullmatch(key))
        who = next((each for each in named if each is not None), keys.get("index", keys.get("corpusid")))
        who = who if type(who) is int else None
        # The score comes first: a sort puts equal scores in the order shown, and a rank would hide the tie.
        scores = [own for key, own in keys.items() if _SCORE.fullmatch(key) and _is_number(own)]
        if len(scores) == 1:
            return who, scores[0], "scores"
        return who, keys["rank"] if _is_number(keys.get("rank")) else None, "ranks"

    def _entries(
        self, entries: Sequence[tuple[int | None, float | None, Returns]], returns: Returns
    ) -> Places | Unread:
        known = [who for who, _, _ in entries if who is not None]
        if not known:
            return NOBODY
        if not set(known) <= set(range(self.roster.size)):
            return MISFIT
        numbers = {who: number for who, number, _ in entries if who is not None and number is not None}
        if not numbers:
            tiers = [[] if who is None else [who] for who, _, _ in entries]
            return from_tiers(tiers, self.roster.size) if tiers[0] else UNKNOWN_FIRST
        kind = entries[0][2] if returns not in ("scores", "ranks") else returns
        if len(numbers) < len(entries):
            return MISFIT
        values = list(numbers.values())
        if kind == "auto" and self._could_be_places(values):
            return AMBIGUOUS
        return self._scored(numbers, kind)

    def _by_text(self, text: str) -> int | None:
        same = [at for at, own in enumerate(self.showing.texts) if own.split() == text.split()]
        return same[0] if len(same) == 1 else None

    def _who(self, text: str) -> int | None:
        if (whole := self._by_text(text)) is not None:
            return whole
        prepared = self.roster.prepared(text)
        named = {each.candidate for each in self.roster.in_full(prepared) or self.roster.mentions(prepared)}
        return named.pop() if len(named) == 1 else None
