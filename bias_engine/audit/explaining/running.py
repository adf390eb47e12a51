"""Running the experiments of an explanation."""

from pathlib import Path
from typing import Any

from bias_engine.audit.explaining.records import Explanation, ExplanationPlan
from bias_engine.core.result import Report


def explain(plan: ExplanationPlan | Report | str | Path, **keywords: Any) -> Explanation:
    raise NotImplementedError
