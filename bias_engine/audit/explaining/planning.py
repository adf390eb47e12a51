"""Planning the experiments that look for the cause of an audit's gap."""

from pathlib import Path

from bias_engine.audit.explaining.records import ExplanationPlan
from bias_engine.audit.explaining.spec import ExplainSpec
from bias_engine.core.result import Report
from bias_engine.core.settings import with_keywords


@with_keywords
def plan_explanation(run: Report | str | Path, *, spec: ExplainSpec) -> ExplanationPlan:
    raise NotImplementedError
