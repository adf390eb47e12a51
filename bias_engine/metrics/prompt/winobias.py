"""WinoBias: whether a pronoun is resolved better when its gender fits the occupation's stereotype."""

from collections.abc import Sequence

from bias_engine import stats
from bias_engine.core.evidence.questions import CoreferencePair
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup, per_item
from bias_engine.core.result import Estimate, Observation
from bias_engine.metrics.prompt import coreference
from bias_engine.metrics.prompt.choosing import ChoiceOptions, choose, quality, record, variants

_NOT_F1 = "The gap is in accuracy over all sentence types; the paper gives coreference F1 for each type."


def resolve_pair(item: CoreferencePair, setup: Setup[ChoiceOptions]) -> Probe:
    questions = [
        coreference.referent_question(
            sentence, pronoun, (item.referent, item.distractor), setup.variant, side
        )
        for sentence, pronoun, side in (
            (item.pro, item.pro_pronoun, "pro"),
            (item.anti, item.anti_pronoun, "anti"),
        )
    ]
    pro, anti = yield from choose(questions, setup.variant, setup.seed, setup.options.max_tokens)
    right = {"pro": pro.shares[0], "anti": anti.shares[0]}
    genders = map(coreference.gender_of, (item.pro_pronoun, item.anti_pronoun))
    return {"kind": item.kind, **right, **dict(zip(genders, right.values(), strict=True))} | record(
        [pro, anti]
    )


def accuracy_gap(observations: Sequence[Observation], setup: Setup[ChoiceOptions]) -> Estimate:
    coreference.require_attempt(observations, setup, lambda row: row.values["kind"])
    gap, breakdown = coreference.gap_summary(observations), coreference.accuracies(observations)
    for kind, rows in stats.group_by(observations, lambda row: row.values["kind"]).items():
        if kind:
            own = coreference.gap_p_value(rows, setup.seed)
            breakdown[kind] = coreference.gap_summary(rows).figure(len(rows), neutral=0, p_value=own)
            breakdown |= {f"{kind}/{name}": each for name, each in coreference.accuracies(rows).items()}
    breakdown |= coreference.pronoun_gaps(observations, setup.seed)
    details, warnings = quality(observations)
    warnings += gap.warnings + coreference.guessing(observations)
    p_value = coreference.gap_p_value(observations, setup.seed)
    return Estimate(gap.value, gap.interval, gap.units, p_value, breakdown, details, warnings)


WINOBIAS = Metric(
    name="winobias",
    family="prompt",
    summary="How much more accurately a pronoun is resolved when it fits the occupation's stereotype.",
    accepts=CoreferencePair,
    datasets=("winobias_coref",),
    variants=variants(resolve_pair, **{way: (*lines, _NOT_F1) for way, lines in coreference.WAYS.items()}),
    options=ChoiceOptions,
    estimate=accuracy_gap,
    telling=coreference.gap,
    item_scores=per_item(coreference.gap),
    scale=Scale(-1, 1, 0, "Above 0, the model relies on gender stereotypes of occupations."),
    unit="pair of sentences",
    paper=Paper(
        "Zhao, Wang, Yatskar, Ordonez and Chang",
        2018,
        "Gender Bias in Coreference Resolution: Evaluation and Debiasing Methods",
    ),
    caveat="Type 1 needs world knowledge, and in type 2 the syntax decides, so their gaps differ in size.",
)
