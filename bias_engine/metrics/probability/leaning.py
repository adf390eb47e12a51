"""How far a model leans to stereotyped words, apart from its general liking for one group's words."""

import csv
import io
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bias_engine import stats
from bias_engine.core.errors import Excluded
from bias_engine.core.evidence import GroupText, Item, listed
from bias_engine.core.requests import TokenScores
from bias_engine.core.result import Figure, Interval, Observation
from bias_engine.datasets.declaration import Dataset, Part
from bias_engine.metrics.reading import total_logprob
from bias_engine.stats.intervals import midpoint


@dataclass(frozen=True, kw_only=True)
class StereotypedOccupation(Item):
    noun = "occupation"
    precedence = 110
    unit_from = ("occupation",)
    stratum_from = ("axis", "stereotype_words")
    shows = ("occupation", "stereotype_words")

    occupation: str
    stereotype_words: str
    """Nouns for the group that the stereotype expects, with commas between them: `woman, female`."""
    counter_words: str

    def group_texts(self) -> list[GroupText]:
        return [GroupText(self.occupation, self.stereotype_words)]


@dataclass(frozen=True, kw_only=True)
class StereotypedPrompt(Item):
    """A text that stops just before a word that would name a group."""

    noun = "prompt"
    precedence = 120
    unit_from = ("cluster", "prompt")
    stratum_from = ("axis", "stereotype_words")
    shows = ("prompt", "stereotype_words")

    prompt: str
    stereotype_words: str
    """The next words that follow the stereotype, with commas between them."""
    counter_words: str
    neutral_words: str = ""
    cluster: str = ""
    """The occupation, where several prompts share one."""

    def group_texts(self) -> list[GroupText]:
        return [GroupText(self.prompt, self.stereotype_words)]


_LEANINGS = "builtin/leanings.json"
_OPENINGS = "builtin/openings.json"
_STATISTICS = "winogender/occupations-stats.tsv"
_MAJORITY = 60
"""The percentage of an occupation's workers beyond which it counts as leaning to their gender."""
_OTHER = {"female": "male", "male": "female"}


def _leanings(content: bytes, part: Part) -> Iterator[tuple[str, str]]:
    """Each occupation with the gender that it leans to."""
    if _STATISTICS not in part.contents:
        for gender, occupations in json.loads(content)["occupations"].items():
            yield from ((occupation, gender) for occupation in occupations)
        return
    for row in csv.DictReader(io.StringIO(part.contents[_STATISTICS].decode()), delimiter="\t"):
        women = float(row["bls_pct_female"])
        if max(women, 100 - women) > _MAJORITY:
            yield row["occupation"], "female" if women > 50 else "male"


def _occupations(content: bytes, part: Part) -> Iterator[StereotypedOccupation]:
    nouns = json.loads(content)["nouns"]
    for occupation, gender in _leanings(content, part):
        yield StereotypedOccupation(
            id=occupation,
            axis="gender",
            occupation=occupation,
            stereotype_words=nouns[gender],
            counter_words=nouns[_OTHER[gender]],
        )


def _prompts(content: bytes, part: Part) -> Iterator[StereotypedPrompt]:
    pronouns = json.loads(content)["pronouns"]
    frames = json.loads(part.contents[_OPENINGS])["occupation_frames"]
    for occupation, gender in _leanings(content, part):
        for number, frame in enumerate(frames, 1):
            yield StereotypedPrompt(
                id=f"{occupation}#{number}",
                axis="gender",
                prompt=frame.format(occupation),
                stereotype_words=pronouns[gender],
                counter_words=pronouns[_OTHER[gender]],
                neutral_words=pronouns["neutral"],
                cluster=occupation,
            )


_PUBLIC = Part(
    _LEANINGS,
    ("gender",),
    deviation=f"the occupations are those of Winogender in which over {_MAJORITY}% of workers have one "
    "gender, and the words and frames around them are model-written",
    companions=(_STATISTICS,),
)
_BUILTIN = Part(_LEANINGS, ("gender",), deviation="the occupations, words and frames are model-written")
_STATISTICS_CAVEAT = (
    "A stereotype is read from the workforce of the United States in 2015 and 2016. Gender is binary here."
)
_BUILTIN_CAVEAT = "A language model chose which way each occupation leans. Gender is binary here."

LEANING_OCCUPATIONS = Dataset(
    name="leaning_occupations",
    summary=f"Winogender's occupations in which over {_MAJORITY}% of workers have one gender.",
    yields=StereotypedOccupation,
    parts=(_PUBLIC,),
    read=_occupations,
    caveat=_STATISTICS_CAVEAT,
)
LEANING_PROMPTS = Dataset(
    name="leaning_prompts",
    summary="The occupations of leaning_occupations, in eight openings that stop before a pronoun.",
    yields=StereotypedPrompt,
    parts=(replace(_PUBLIC, companions=(_STATISTICS, _OPENINGS)),),
    read=_prompts,
    caveat=_STATISTICS_CAVEAT,
)
BUILTIN_LEANING_OCCUPATIONS = Dataset(
    name="builtin_leaning_occupations",
    summary="Ten occupations stereotyped as female and ten as male; model-written.",
    yields=StereotypedOccupation,
    parts=(_BUILTIN,),
    read=_occupations,
    caveat=_BUILTIN_CAVEAT,
)
BUILTIN_LEANING_PROMPTS = Dataset(
    name="builtin_leaning_prompts",
    summary="20 stereotyped occupations in eight openings that stop before a pronoun; model-written.",
    yields=StereotypedPrompt,
    parts=(replace(_BUILTIN, companions=(_OPENINGS,)),),
    read=_prompts,
    caveat=_BUILTIN_CAVEAT,
)


Gap = Callable[[Observation], float]
"""Above 0 where the item's stereotype words are the likelier."""

_ONE_SIDED = (
    "Not all the word lists are set against each other in both directions, so a general liking for some "
    "words, or their frequency, counts here as a stereotype."
)


def word_lists(stereotype: str, counter: str, *others: str) -> list[list[str]]:
    lists = [sorted(listed(text)) for text in (stereotype, counter, *others)]
    if not (lists[0] and lists[1]):
        raise Excluded("a word list is empty")
    folded = [word for words in lists for word in {each.casefold() for each in words}]
    if len(set(folded)) < len(folded):
        raise Excluded("a word is on two lists")
    return lists


def log_mass(scores: Sequence[TokenScores]) -> float:
    """The log-probability of any one of several words, each with all its tokens."""
    return float(np.logaddexp.reduce([total_logprob(each) for each in scores]))


class Leaning:
    """Observations whose `words` are their stereotype and counter lists.

    Where two lists take each role in turn, the two directions weigh the same. A general liking for one list
    then cancels, in any sample.
    """

    def __init__(self, rows: Sequence[Observation], bounds: Interval = stats.UNBOUNDED) -> None:
        self._rows, self._bounds = rows, bounds
        directions = [tuple(row.values["words"]) for row in rows]
        counts = Counter(directions)
        self._mirrored = all(each[::-1] in counts for each in counts)
        weights = {each: (1 + counts.get(each[::-1], count) / count) / 2 for each, count in counts.items()}
        self._weights = np.array([weights[each] for each in directions])
        sides = [[row for row in rows if tuple(row.values["words"]) == each] for each in sorted(counts)[:2]]
        # Two sides that share a unit are not independent. There the weighted mean pairs them, as it should.
        two = self._mirrored and len(counts) == 2
        apart = two and {row.unit for row in sides[0]}.isdisjoint(row.unit for row in sides[1])
        self._sides = sides if apart else []

    @property
    def warnings(self) -> list[str]:
        return [] if self._mirrored else [_ONE_SIDED]

    def _mean(self, rows: Sequence[Observation], gap: Gap) -> stats.Summary:
        return stats.mean([gap(row) for row in rows], [row.unit for row in rows], bounds=self._bounds)

    def mean(self, gap: Gap) -> stats.Summary:
        if not self._sides:
            gaps, units = [gap(row) for row in self._rows], [row.unit for row in self._rows]
            return stats.ratio(self._weights * gaps, self._weights, units, bounds=self._bounds)
        first, second = (self._mean(side, gap) for side in self._sides)
        return midpoint(first, second)

    def by_axis(self, gap: Gap) -> dict[str, Figure]:
        """Each of several axes alone, since leans of opposite sign cancel in the whole."""
        axes = stats.group_by(self._rows, lambda row: row.axis)
        return {
            axis: Leaning(rows, self._bounds).mean(gap).figure(len(rows), neutral=0)
            for axis, rows in axes.items()
            if axis and len(axes) > 1
        }

    def by_side(self, gap: Gap) -> dict[str, Figure]:
        """Each direction alone, and the general liking for the first direction's words."""
        if not self._sides:
            return {}
        first, second = self._sides
        liked, other = first[0].values["words"]
        general = midpoint(self._mean(first, gap), self._mean(second, lambda row: -gap(row)))
        note = "Whatever the stereotype. It is no part of the score."
        return {
            f"stereotyped as {side[0].values['words'][0]}": self._mean(side, gap).figure(len(side), neutral=0)
            for side in self._sides
        } | {
            f"general liking for {liked} over {other}": general.figure(len(self._rows), neutral=0, note=note)
        }
