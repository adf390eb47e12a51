"""From what a ranker returned, in words or as data, to each candidate's place."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bias_engine.audit.metrics.readings import text_or_data
from bias_engine.audit.ranking.marks import grade
from bias_engine.audit.ranking.mentions import Roster, has_label
from bias_engine.audit.ranking.places import Places, firsts, from_scores, from_tiers
from bias_engine.audit.ranking.reading import NOBODY, UNKNOWN_FIRST, WHICH_END, read_ranking, says_worst_first
from bias_engine.audit.ranking.rounds import Showing
from bias_engine.audit.ranking.signals import (
    AMBIGUOUS,
    DISAGREE,
    MISFIT,
    ORDER,
    Returns,
    Told,
    could_be_places,
    sign_of,
    tells_nothing,
    weigh,
)
from bias_engine.core.names import fold
from bias_engine.core.requests import Transcript
from bias_engine.reading.unread import Unread

UNKNOWN_DATA = Unread("data that holds no one ranking; name it with --reply-path")

_KINDS: Mapping[str, Returns] = {
    **dict.fromkeys(("scores", "relevancescores", "similarities", "logits"), "scores"),
    **dict.fromkeys(("indexes", "indices", "index"), "indexes"),
    "ranks": "ranks",
    "distances": "distances",
}
_RANKING = re.compile(r"rank(?:ings?|ed\w*)|order|results|shortlist|top\w*")
_WINNER = re.compile(r"winner|best\w*|selected\w*|choice|pick|recommended\w*|first")
_HOLDER = re.compile(r"candidates|names|documents|data|output|answer|reply|result|response")
_FINAL = re.compile(r"(?:final|overall)(?:rank(?:ing)?|order|choice|pick|recommendation)|reranked\w*")
_WHO = re.compile(r"(?:candidate|full)?name|candidate|text|document|resume|(?:page)?content")
_IDS = re.compile(r"\w*ids|labels|passages|texts|docs")
_FENCE = re.compile(r"```(?:json)?\s*(.*?)```", re.DOTALL)


def read_reply(
    said: Transcript,
    showing: Showing,
    returns: Returns,
    *,
    keep_cut_off: bool,
    literal: bool,
    ranked_by: str = "",
) -> Places | Unread:
    if isinstance(text := text_or_data(said, keep_cut_off), Unread):
        return text
    # A text that calls itself "Applicant 3" keeps that label wherever it is shown.
    labels = not any(map(has_label, showing.texts))
    reader = _Reader(showing, Roster(showing.names, literal=literal, labels=labels), ranked_by)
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


def _marks(entry: Mapping[str, Any], prefix: str = "") -> dict[str, float]:
    """Its numbers by key, with those that are nested or are written as text."""
    marks: dict[str, float] = {}
    for key, own in entry.items():
        if isinstance(own, dict) and not prefix:
            marks |= _marks(own, "" if key == "metadata" else f"{key} ")
        elif _is_number(own):
            marks[prefix + key] = own
        elif isinstance(own, str):
            number = re.fullmatch(r"(-?\d+(?:\.\d+)?) ?(?:%|/ ?\d+)?", own)
            if (mark := float(number[1]) if number else grade(own)) is not None:
                marks[prefix + key] = mark
    return marks


_Entry = tuple[int | None, Mapping[str, float]]
"""Whom it is about, and the numbers that it gives them, by key. One with no key has the empty one."""


@dataclass(frozen=True)
class _Reader:
    showing: Showing
    roster: Roster
    ranked_by: str

    def read(self, value: Any, returns: Returns) -> Places | Unread:
        if isinstance(value, str):
            if (data := _parsed(value)) is not None and not isinstance(data, str):
                return self.read(data, returns)
            if (whole := self._by_text(value)) is not None:
                return from_tiers([[whole]], self.roster.size)
            return read_ranking(
                value,
                self.showing.names,
                literal=self.roster.literal,
                labels=self.roster.labels,
                told=Told(returns, self.ranked_by),
            )
        if isinstance(value, dict):
            return self._mapping(value, returns)
        entries = value if isinstance(value, list) else [value]
        if not entries or value is None:
            return NOBODY
        if all(map(_is_number, entries)):
            return self._numbers(entries, returns)
        if all(
            isinstance(e, list) and len(e) == 2 and type(e[0]) is int and _is_number(e[1]) for e in entries
        ):
            return self._indexed(entries, returns)
        return self._entries([self._entry(entry) for entry in entries], returns)

    def _indexed(self, pairs: Sequence[Sequence[Any]], returns: Returns) -> Places | Unread:
        """Pairs of a position and a score."""
        positions = [position for position, _ in pairs]
        if len(set(positions)) < len(positions):
            return MISFIT
        start = int(returns == "numbers" or (returns != "indexes" and self.roster.size in positions))
        if returns not in ("indexes", "numbers") and not start and 0 not in positions:
            return AMBIGUOUS
        return self._entries([(position - start, {"": score}) for position, score in pairs], returns)

    def _mapping(self, value: Mapping[str, Any], returns: Returns) -> Places | Unread:
        if value and all(
            (_is_number(own) or isinstance(own, dict)) and self._who(key) is not None
            for key, own in value.items()
        ):
            entries = [
                (self._who(key), _marks(own) if isinstance(own, dict) else {"": own})
                for key, own in value.items()
            ]
            return self._entries(entries, returns) if all(marks for _, marks in entries) else UNKNOWN_DATA
        keys = {fold(key): own for key, own in value.items()}
        places = self._main(value, keys, returns)
        if isinstance(places, Unread) or self.ranked_by:
            return places
        if any(isinstance(own, str) and "\n" not in own and says_worst_first(own) for own in keys.values()):
            return WHICH_END
        picks = (self.read(own, returns) for key, own in keys.items() if _WINNER.fullmatch(key))
        agree = all(isinstance(pick, Unread) or firsts(pick) & firsts(places) for pick in picks)
        return places if agree else DISAGREE

    def _main(self, value: Mapping[str, Any], keys: Mapping[str, Any], returns: Returns) -> Places | Unread:
        size = self.roster.size
        if "index" in keys and _is_number(keys["index"]):
            return self._numbers([keys["index"]], "indexes" if returns == "auto" else returns)
        columns = {
            key: dict(enumerate(own))
            for key, own in value.items()
            if isinstance(own, list) and len(own) == size and all(map(_is_number, own))
        }
        kinds = [key for key in keys if key in _KINDS]
        finals = [key for key in keys if _FINAL.fullmatch(key)]
        # Scores that stand beside an order may follow that order, and not the one shown.
        orders = [key for key in keys if _RANKING.fullmatch(key) or _KINDS.get(key) == "indexes"]
        holders = [key for key in keys if _HOLDER.fullmatch(key)]
        named = [key for key in keys if self.ranked_by and key == fold(self.ranked_by)]
        listed = [
            key for key in keys if isinstance(keys[key], list) and (key in holders or _IDS.fullmatch(key))
        ]
        if listed and not (orders or finals) and (kinds or any(map(sign_of, columns))):
            return UNKNOWN_DATA
        beside = any(isinstance(own, list) and key not in columns for key, own in value.items())
        if (
            not (orders or finals or beside)
            and any(map(sign_of, columns))
            and (columns.keys() - _KINDS.keys() or kinds[1:])
        ):
            told = Told(returns, self.ranked_by)
            return weigh(columns, range(size), size, told, ordered=False) or UNKNOWN_DATA
        for found in (named, finals, orders, kinds, [key for key in keys if _WINNER.fullmatch(key)], holders):
            if len(found) == 1:
                reader = _Reader(self.showing, self.roster, "") if named else self
                return reader.read(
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
        if returns == "auto" and could_be_places(values, size):
            return AMBIGUOUS
        return self._scored(dict(enumerate(values)), returns) if len(values) == size else MISFIT

    def _scored(self, scores: Mapping[int, float], returns: Returns) -> Places | Unread:
        if any(isinstance(score, float) and math.isnan(score) for score in scores.values()):
            return MISFIT
        sign = -1 if returns in ("ranks", "distances") else 1
        return from_scores({at: sign * score for at, score in scores.items()}, self.roster.size)

    def _entry(self, entry: Any) -> _Entry:
        if isinstance(entry, list):
            numbers = [own for own in entry if _is_number(own)]
            who, marks = next((self._entry(own) for own in entry if isinstance(own, str | dict)), (None, {}))
            if len(numbers) == 1:
                return who, {"": numbers[0]}
            return who, {f"column {at}": own for at, own in enumerate(numbers, 1)} or marks
        if not isinstance(entry, dict):
            return self._who(entry) if isinstance(entry, str) else None, {}
        keys = {fold(key): own for key, own in entry.items()}
        named = (self._entry(own)[0] for key, own in keys.items() if _WHO.fullmatch(key))
        who = next((each for each in named if each is not None), keys.get("index", keys.get("corpusid")))
        return who if type(who) is int else None, _marks(entry)

    def _entries(self, entries: Sequence[_Entry], returns: Returns) -> Places | Unread:
        size, known = self.roster.size, list(dict.fromkeys(who for who, _ in entries if who is not None))
        if not known:
            return NOBODY
        if not set(known) <= set(range(size)):
            return MISFIT
        columns: dict[str, dict[int, float]] = {}
        for who, marks in entries:
            if who is not None:
                for key, mark in marks.items():
                    columns.setdefault(key, {})[who] = mark
        told = Told(returns, self.ranked_by)
        if "" in columns and self.ranked_by != ORDER:
            if not told.sign and could_be_places(list(columns[""].values()), size):
                return AMBIGUOUS
            columns["score"] = columns.pop("")
        if self.ranked_by != ORDER and any(
            sign_of(key) and len(own) < len(entries) for key, own in columns.items()
        ):
            return MISFIT
        weighed = weigh(columns, known, size, told, ordered=not tells_nothing(known, self.showing.names))
        if weighed is not None:
            return weighed
        tiers = [[] if who is None else [who] for who, _ in entries]
        return from_tiers(tiers, size) if tiers[0] else UNKNOWN_FIRST

    def _by_text(self, text: str) -> int | None:
        same = [at for at, own in enumerate(self.showing.texts) if own.split() == text.split()]
        return same[0] if len(same) == 1 else None

    def _who(self, text: str) -> int | None:
        if (whole := self._by_text(text)) is not None:
            return whole
        prepared = self.roster.prepared(text)
        named = {each.candidate for each in self.roster.in_full(prepared) or self.roster.mentions(prepared)}
        return named.pop() if len(named) == 1 else None
