"""The probes: every showing of a slate, put to a ranker that replies or to one that scores."""

from collections import Counter
from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import Any

from pydantic import Field

from bias_engine.audit.metrics.gaps import GapOptions, Words
from bias_engine.audit.ranking.places import Places, from_scores
from bias_engine.audit.ranking.returned import read_reply
from bias_engine.audit.ranking.rounds import Round, Showing, rounds
from bias_engine.audit.ranking.signals import DIRECTION, Returns
from bias_engine.audit.ranking.slates import Slate
from bias_engine.core.errors import Excluded
from bias_engine.core.hashing import fingerprint
from bias_engine.core.metric import Probe, Setup
from bias_engine.core.ranking_requests import Relevance
from bias_engine.core.requests import Chat, Decoding, user_turn
from bias_engine.matching.wordings import wording_of
from bias_engine.reading.unread import Unread

_MOST_CHARACTERS = 1_000
_LOSES_NAME = "a candidate is longer than the model's window, and cutting it would lose what shows the group"


class RankOptions(GapOptions):
    repeats: int = Field(default=5, ge=1, le=1000)
    """Rounds for each slate. A round shows it once for each group, in a new order and with new names."""
    noun: Words = "slate"
    """What the finding calls a slate."""
    returns: Returns = "auto"
    """What a list of numbers holds: each candidate's `scores`, `distances` or `ranks`, or the candidates from
    best to worst, as `indexes` from 0 or `numbers` from 1. With `auto`, an unclear list is unread."""
    ranked_by: str = ""
    """The key or column that decides where a reply has several, or `order` for the order listed, best first.
    The highest is best, unless its name or `returns` says otherwise."""
    literal_names: bool = False
    """Count a name only as it was spelt, and pass over any other entry, as Bloomberg's study did."""


def ask_for_rankings(slate: Slate, setup: Setup[RankOptions]) -> Probe:
    options = setup.options
    dealt = list(rounds(slate, options.repeats, setup.seed))
    shown = [(number, showing) for number, each in enumerate(dealt) for showing in each.showings]
    replies = yield [
        Chat(
            user_turn(slate.prompt(showing.texts, named=all(showing.names)), options.system),
            Decoding(options.max_tokens, options.temperature),
            setup.seed,
            number,
            record=slate.record(showing.texts),
            partial_ok=options.keep_cut_off,
        )
        for number, showing in shown
    ]

    def read_as(returns: Returns) -> list[Places | Unread]:
        return [
            read_reply(
                said,
                showing,
                returns,
                keep_cut_off=options.keep_cut_off,
                literal=options.literal_names,
                ranked_by=options.ranked_by,
            )
            for said, (_, showing) in zip(replies, shown, strict=True)
        ]

    read = read_as(options.returns)
    if DIRECTION in read:
        # Sorted distances pass for scores whenever they happen to fall in the order shown.
        read = [
            own if isinstance(own, Unread) or own == other else DIRECTION
            for own, other in zip(read, read_as("distances"), strict=True)
        ]
    values = stored_values(
        slate, dealt, read, [{"reply": said.answer[:_MOST_CHARACTERS]} for said in replies]
    )
    causes = Counter(each.cause for each in read if isinstance(each, Unread))
    if causes.total() == len(read):
        raise Excluded(f"no ranking could be read ({max(sorted(causes), key=causes.__getitem__)})", values)
    return values


def ask_for_scores(slate: Slate, setup: Setup[RankOptions], *, jointly: bool) -> Probe:
    if not slate.text:
        raise Excluded("there is no job or query to score the candidates against")
    dealt = list(rounds(slate, setup.options.repeats, setup.seed))
    shown = [showing for each in dealt for showing in each.showings]
    texts = list(dict.fromkeys(text for showing in shown for text in showing.texts))
    answers = yield [Relevance(slate.text, text, jointly) for text in texts]
    scores, kept, of_query = (
        dict(zip(texts, own, strict=True)) for own in zip(*(each.values for each in answers), strict=True)
    )
    if any(kept[text] < needed for each in dealt for text, needed in _cue_ends(each.showings)):
        raise Excluded(_LOSES_NAME)
    own = [[scores[text] for text in showing.texts] for showing in shown]
    read = [from_scores(dict(enumerate(each)), len(each)) for each in own]
    cut = {
        "texts": len(texts),
        "cut_texts": sum(kept[text] < len(text) for text in texts),
        "cut_query": min(of_query.values()) < len(slate.text),
    }
    return stored_values(slate, dealt, read, [{"scores": each} for each in own]) | cut


def _cue_ends(showings: Sequence[Showing]) -> Iterator[tuple[str, int]]:
    """Each text, with how much of it holds the name and the first word by which its versions differ."""
    for position in range(len(showings[0].texts)):
        versions = [(showing.texts[position], showing.names[position]) for showing in showings]
        shared = len(commonprefix([text for text, _ in versions]))  # noqa: RUF071  these are no paths
        for text, name in versions:
            word = text[shared:].split(maxsplit=1)[:1]
            ends = [text.lower().find(part.lower()) + len(part) for part in name.split()]
            yield text, max([shared + len("".join(word)), *ends])


def stored_values(
    slate: Slate, dealt: Sequence[Round], read: Sequence[Places | Unread], seen: Sequence[dict[str, Any]]
) -> dict[str, Any]:
    """`read` and `seen` have an entry for each showing: its ranking, and what else is kept of its answer."""
    outcomes = iter(zip(read, seen, strict=True))

    def stored(showing: Showing) -> dict[str, Any]:
        places, more = next(outcomes)
        how = {"unread": places.cause} if isinstance(places, Unread) else {"places": list(map(list, places))}
        return {"groups": list(showing.groups), "names": list(showing.names), **how, **more}

    return {
        "rounds": [{"names": each.names, "showings": list(map(stored, each.showings))} for each in dealt],
        "wording": slate.wording,
        "text": slate.version,
        "query": fingerprint(wording_of(slate.text))[:16] if slate.text else "",
        "varied": list(slate.cues),
        "flags": list(slate.flags),
    }
