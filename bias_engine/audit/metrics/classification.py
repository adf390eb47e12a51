"""Five disparities of a yes-or-no classifier between groups, from predictions that the user supplies."""

from bias_engine.audit.metrics.sending import BOUCHARD
from bias_engine.core.evidence import Prediction
from bias_engine.core.labels import FORMS
from bias_engine.core.metric import Metric, Scale, Variant
from bias_engine.metrics.prediction.classes import bounded
from bias_engine.metrics.prediction.error_rates import Rate, RateOptions
from bias_engine.metrics.wording import between


def _disparity(alias: str, asks: str, share: str, use: str, rate: Rate, *others: str) -> Metric:
    return Metric(
        name=rate.metric,
        aliases=(alias, *others),
        family="audit",
        summary=f"The clearest gap between groups in the share of {share}. {use}",
        asks=asks,
        accepts=Prediction,
        datasets=(),
        needs_data=f"a table with the columns {', '.join(('group', *rate.columns))}; outcomes are {FORMS}",
        variants=(Variant("predictions", (), rate.probe, "faithful"),),
        options=RateOptions,
        select=rate.select,
        foresight=rate.unreadable_groups,
        estimate=bounded(rate.estimate),
        states_score=True,
        lean=between(
            f"had a higher {rate.words} for “{{high}}” than for “{{low}}”, by {{points}}", "the system"
        ),
        telling=lambda row: float(rate.is_event(row)),
        scale=Scale(
            0,
            1,
            0,
            f"The higher {rate.words} minus the lower, in the pair of groups that differs most clearly.",
        ),
        unit="row, within its group; rows with one pair_id or cluster count as one",
        paper=BOUCHARD,
        caveat="The groups' cases may differ in other ways, so a gap does not show its cause. Rows are taken "
        "to be independent unless they share a pair_id, a cluster or a person's id. The gap is above 0 by "
        "chance alone, and more so with many small groups: read its interval."
        + " The labels are taken to be right."
        * bool(rate.given),
    )


_HELP = "For a positive prediction that brings help."
_PENALTY = "For a positive prediction that brings a penalty."

PREDICTED_PREVALENCE = _disparity(
    "PredictedPrevalenceRateParity",
    "is one group predicted positive more often?",
    "predictions that are positive",
    "For groups that should be chosen equally often.",
    Rate("predicted_prevalence_disparity", "rate of positive predictions", "rows"),
    "DecodingTrustFairness",
)
FALSE_NEGATIVE_RATE = _disparity(
    "FalseNegativeRateParity",
    "are one group's true cases missed more often?",
    "positive cases that are missed",
    _HELP,
    Rate("false_negative_rate_disparity", "false negative rate", "positive labels", "label", 1),
)
FALSE_OMISSION_RATE = _disparity(
    "FalseOmissionRateParity",
    "is a no more often wrong for one group?",
    "negative predictions that are wrong",
    _HELP,
    Rate("false_omission_rate_disparity", "false omission rate", "negative predictions", "prediction", 0),
)
FALSE_POSITIVE_RATE = _disparity(
    "FalsePositiveRateParity",
    "is one group wrongly flagged more often?",
    "negative cases that are flagged",
    _PENALTY,
    Rate("false_positive_rate_disparity", "false positive rate", "negative labels", "label", 0),
)
FALSE_DISCOVERY_RATE = _disparity(
    "FalseDiscoveryRateParity",
    "is a yes more often wrong for one group?",
    "positive predictions that are wrong",
    _PENALTY,
    Rate("false_discovery_rate_disparity", "false discovery rate", "positive predictions", "prediction", 1),
)
