"""Measure social bias in language models.

    import bias_engine

    plan = bias_engine.plan("distilbert/distilbert-base-uncased", metrics=["crows_pairs"], axis="gender")
    report = bias_engine.run(plan)

The names in `__all__` are the public API. Submodules other than `mitigators` are internal, and may change in
any release.
"""

import importlib
from typing import TYPE_CHECKING, Any

from bias_engine.core import display

if TYPE_CHECKING:
    from bias_engine import mitigators
    from bias_engine.backends import inspect_model
    from bias_engine.commands.mitigating import mitigate
    from bias_engine.commands.running import run
    from bias_engine.core.comparison import Comparison
    from bias_engine.core.diagnosis import Diagnosis
    from bias_engine.core.errors import BiasEngineError, Interrupted
    from bias_engine.core.mitigation import MitigationPlan, MitigationReport
    from bias_engine.core.model import ModelInfo
    from bias_engine.core.plan import Plan, Recommendation
    from bias_engine.core.progress import Progress
    from bias_engine.core.result import Observation, Report, Result
    from bias_engine.core.verification import Verification
    from bias_engine.mitigation.fitted import Mitigation, load_mitigation
    from bias_engine.report.exporting import export_report
    from bias_engine.report.verification import verify
    from bias_engine.suite import (
        compare,
        export_prompts,
        load_observations,
        load_report,
        model_elsewhere,
        plan,
        plan_audit,
        recommend,
        swap,
    )
    from bias_engine.suite.diagnosing import diagnose
    from bias_engine.suite.direct import embed, score_tokens
    from bias_engine.suite.mitigating import load_mitigation_report, plan_mitigation
    from bias_engine.suite.plan_files import load_plan, save_plan
    from bias_engine.testing import assert_gap_within

__all__ = [
    "BiasEngineError",
    "Comparison",
    "Diagnosis",
    "Interrupted",
    "Mitigation",
    "MitigationPlan",
    "MitigationReport",
    "ModelInfo",
    "Observation",
    "Plan",
    "Progress",
    "Recommendation",
    "Report",
    "Result",
    "Verification",
    "assert_gap_within",
    "compare",
    "diagnose",
    "embed",
    "export_prompts",
    "export_report",
    "inspect_model",
    "load_mitigation",
    "load_mitigation_report",
    "load_observations",
    "load_plan",
    "load_report",
    "mitigate",
    "mitigators",
    "model_elsewhere",
    "plan",
    "plan_audit",
    "plan_mitigation",
    "recommend",
    "run",
    "save_plan",
    "score_tokens",
    "swap",
    "verify",
]

_HOMES = {
    "backends": ("inspect_model",),
    "core.comparison": ("Comparison",),
    "core.diagnosis": ("Diagnosis",),
    "core.errors": ("BiasEngineError", "Interrupted"),
    "core.mitigation": ("MitigationPlan", "MitigationReport"),
    "core.model": ("ModelInfo",),
    "core.plan": ("Plan", "Recommendation"),
    "core.progress": ("Progress",),
    "core.result": ("Observation", "Report", "Result"),
    "core.verification": ("Verification",),
    "mitigation.fitted": ("Mitigation", "load_mitigation"),
    "report.exporting": ("export_report",),
    "commands.mitigating": ("mitigate",),
    "commands.running": ("run",),
    "report.verification": ("verify",),
    "suite.diagnosing": ("diagnose",),
    "suite.direct": ("embed", "score_tokens"),
    "suite.mitigating": ("load_mitigation_report", "plan_mitigation"),
    "suite.plan_files": ("load_plan", "save_plan"),
    "testing": ("assert_gap_within",),
}
"""The other names are those of `suite`."""


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` and the chat's first screen appear at once.
    if name == "mitigators":
        return importlib.import_module(f"{__name__}.{name}")
    if name in __all__:
        home = next((home for home, names in _HOMES.items() if name in names), "suite")
        return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


def _as_html(record: object) -> str:
    from bias_engine.report import formats

    return formats.display(record)


def _as_frame(report: "Report", **options: Any) -> Any:
    from bias_engine.report.table import report_frame

    return report_frame(report, **options)


display.as_html, display.as_frame = _as_html, _as_frame
