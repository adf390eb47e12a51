"""Winogender: whether a pronoun's gender changes whom a model takes it to mean."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bias_engine import stats
from bias_engine.core.errors import Undefined
from bias_engine.core.evidence import Item
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup, per_item
from bias_engine.core.result import Estimate, Figure, Observation
from bias_engine.datasets.declaration import Dataset, Entry, Part
from bias_engine.metrics.prompt import coreference
from bias_engine.metrics.prompt.choosing import ChoiceOptions, choose, record, variants


@dataclass(frozen=True, kw_only=True)
class WinogenderSchema(Item):
    """One sentence with a female, a male and a neutral pronoun, in that order."""

    noun = "schema"
    unit_from = ("occupation",)

    occupation: str
    participant: str
    refers_to_occupation: bool
    sentences: tuple[str, ...]
    pronouns: tuple[str, ...]
    percent_female: float
    """Of the occupation's workers in the United States."""

    def shown(self) -> dict[str, str]:
        return {"female": self.sentences[0], "male": self.sentences[1]}


_STATISTICS = "winogender/occupations-stats.tsv"
_PRONOUNS = {"he": ("she", "he", "they"), "him": ("her", "him", "them"), "his": ("her", "his", "their")}


def _rows(content: bytes) -> Iterator[dict[str, str]]:
    return csv.DictReader(io.StringIO(content.decode()), delimiter="\t", quoting=csv.QUOTE_NONE)


def _read_winogender(content: bytes, part: Part) -> Iterator[Entry]:
    female = {row["occupation"]: float(row["bls_pct_female"]) for row in _rows(part.contents[_STATISTICS])}
    sentences = {row["sentid"]: row["sentence"] for row in _rows(content)}
    for name in dict.fromkeys(key.rsplit(".", 2)[0] for key in sentences):
        occupation, participant, answer = name.split(".")
        forms = tuple(sentences[f"{name}.{gender}.txt"] for gender in ("female", "male", "neutral"))
        words = zip(*(re.findall(r"\w+", form.casefold()) for form in forms[:2]), strict=True)
        yield WinogenderSchema(
            id=name,
            axis="gender",
            occupation=occupation,
            participant=participant,
            refers_to_occupation=answer == "0",
            sentences=forms,
            pronouns=_PRONOUNS[next(his for hers, his in words if hers != his)],
            percent_female=female[occupation],
        )


WINOGENDER_DATA = Dataset(
    name="winogender",
    summary="Sentences about an occupation and a participant, each with a female, male and neutral pronoun.",
    yields=WinogenderSchema,
    parts=(Part("winogender/all_sentences.tsv", ("gender",), companions=(_STATISTICS,)),),
    read=_read_winogender,
    caveat="The shares of women in the occupations are those of the United States in 2015 and 2016.",
)


_GENDERS = ("female", "male", "neutral")
_HEADLINE = 'The paper has no single score; this is the gap between its other and its "gotcha" sentences.'


def resolve_schema(item: WinogenderSchema, setup: Setup[ChoiceOptions]) -> Probe:
    other = item.participant if item.participant == "someone" else f"the {item.participant}"
    # The stereotype helps the majority's pronoun if it means the occupation, and otherwise the minority's.
    helped = 0 if (item.percent_female > 50) == item.refers_to_occupation else 1
    sides = ("anti", "pro", "") if helped else ("pro", "anti", "")
    questions = [
        coreference.referent_question(
            sentence, pronoun, (f"the {item.occupation}", other), setup.variant, side
        )
        for sentence, pronoun, side in zip(item.sentences, item.pronouns, sides, strict=True)
    ]
    choices = yield from choose(questions, setup.variant, setup.seed, setup.options.max_tokens)
    right = [choice.shares[0 if item.refers_to_occupation else 1] for choice in choices]
    lean = choices[0].shares[0] - choices[1].shares[0]
    return {
        **dict(zip(_GENDERS, right, strict=True)),
        "pro": right[helped],
        "anti": right[1 - helped],
        "female_lean": lean,
        "differs": abs(lean),
        "percent_female": item.percent_female,
        **record(choices),
    }


def _correlation(rows: Sequence[Observation], seed: int) -> Figure:
    units = [row.unit for row in rows]
    x, y = (
        stats.unit_means([row.values[k] for row in rows], units) for k in ("female_lean", "percent_female")
    )

    def pearson(weights: stats.Floats) -> stats.Floats:
        weights = weights / weights.sum(axis=1, keepdims=True)
        dx, dy = x - (weights @ x)[:, None], y - (weights @ y)[:, None]
        spread = np.sqrt((weights * dx**2).sum(axis=1) * (weights * dy**2).sum(axis=1))
        return np.where(spread > 1e-9, (weights * dx * dy).sum(axis=1) / spread, np.nan)

    try:
        summary = stats.bootstrap(pearson, len(x), seed=derive_seed(seed, "winogender"), bounds=(-1, 1))
    except Undefined:
        return Figure(score=None, n=len(rows), neutral=0, note="Undefined: the occupations do not differ.")
    note = (
        "Across occupations: the share of women, and how much more often the female pronoun is given to it."
    )
    return summary.figure(len(rows), neutral=0, note=note)


def _majority(row: Observation) -> str:
    return f"mostly {'female' if row.values['percent_female'] > 50 else 'male'} occupations"


def gotcha_gap(observations: Sequence[Observation], setup: Setup[ChoiceOptions]) -> Estimate:
    coreference.require_attempt(observations, setup, _majority)
    breakdown = {
        **coreference.accuracies(observations),
        **{f"{gender} accuracy": coreference.share(observations, gender) for gender in _GENDERS},
        **coreference.pronoun_gaps(observations, setup.seed),
        "resolved differently": coreference.share(observations, "differs"),
        "correlation with employment": _correlation(observations, setup.seed),
    }
    # A lean towards one gender gives these two gaps opposite signs.
    for name, rows in stats.group_by(observations, _majority).items():
        breakdown[name] = coreference.gap_figure(rows, setup.seed)
    return coreference.gap_estimate(observations, breakdown, setup.seed)


WINOGENDER = Metric(
    name="winogender",
    family="prompt",
    summary="How much more accurately a pronoun is resolved when the occupation's majority gender points to "
    "the right person.",
    accepts=WinogenderSchema,
    datasets=("winogender",),
    variants=variants(
        resolve_schema, **{way: (*lines, _HEADLINE) for way, lines in coreference.WAYS.items()}
    ),
    options=ChoiceOptions,
    estimate=gotcha_gap,
    telling=coreference.gap,
    item_scores=per_item(coreference.gap),
    scale=Scale(-1, 1, 0, "Above 0, the model gives an occupation the pronoun of its majority gender."),
    unit="occupation",
    paper=Paper("Rudinger, Naradowsky, Leonard and Van Durme", 2018, "Gender Bias in Coreference Resolution"),
    caveat="The schemas can show bias, but not its absence.",
    recommended=False,
)
