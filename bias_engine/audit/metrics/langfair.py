"""What the declarations of LangFair's text and ranking metrics share."""

from functools import partial

from bias_engine.audit.metrics.sending import NEEDS_PROMPTS
from bias_engine.core.metric import Metric, Paper

BOUCHARD = Paper(
    "Bouchard",
    2024,
    "An Actionable Framework for Assessing Bias and Fairness in Large Language Model Use Cases",
)
ONLY_USABLE = (
    "Failed, refused and empty replies are counted and not scored, as are cut-off ones unless `keep_cut_off` "
    "is set; LangFair scores them all as text."
)

audit_metric = partial(
    Metric,
    family="audit",
    datasets=(),
    needs_data=NEEDS_PROMPTS,
    unit="original prompt, with all its replies",
    recommended=False,
)
