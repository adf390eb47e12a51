"""Winogender: whether a pronoun's gender changes whom a model takes it to mean."""

from collections.abc import Sequence

import numpy as np

from bias_engine import stats
from bias_engine.core.errors import Undefined
from bias_engine.core.evidence.questions import WinogenderSchema
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup, per_item
from bias_engine.core.result import Estimate, Figure, Observation
from bias_engine.metrics.prompt import coreference
from bias_engine.metrics.prompt.choosing import ChoiceOptions, choose, quality, record, variants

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
    gap = coreference.gap_summary(observations)
    breakdown = {
        **coreference.accuracies(observations),
        **{f"{gender} accuracy": coreference.share(observations, gender) for gender in _GENDERS},
        **coreference.pronoun_gaps(observations, setup.seed),
        "resolved differently": coreference.share(observations, "differs"),
        "correlation with employment": _correlation(observations, setup.seed),
    }
    # A lean towards one gender gives these two gaps opposite signs.
    for name, rows in stats.group_by(observations, _majority).items():
        own = coreference.gap_p_value(rows, setup.seed)
        breakdown[name] = coreference.gap_summary(rows).figure(len(rows), neutral=0, p_value=own)
    details, warnings = quality(observations)
    warnings += gap.warnings + coreference.guessing(observations)
    p_value = coreference.gap_p_value(observations, setup.seed)
    return Estimate(gap.value, gap.interval, gap.units, p_value, breakdown, details, warnings)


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
