"""The one order of checks that decides a diagnostic's status."""

from collections.abc import Collection
from typing import Any

from pydantic import ValidationError

from bias_engine.core.errors import InputError
from bias_engine.core.names import fold
from bias_engine.diagnostics.declaration import (
    Blocked,
    Diagnostic,
    Failed,
    NotApplicable,
    NoValue,
    Setup,
    Target,
)
from bias_engine.diagnostics.evidence import Evidence
from bias_engine.diagnostics.records import ALL_AXES, NOT_REQUESTED, DiagnosticResult

_OTHER_TARGET = {
    "benchmark_dataset": "It examines a dataset, and this is a table of scores.",
    "score_table": "It examines a scorer. Name one with --scorer ROLE=MODEL, or give a file with scores.",
}


def examine(
    diagnostic: Diagnostic,
    evidence: Evidence,
    setup: Setup[Any],
    *,
    targets: Collection[Target],
    requested: bool = True,
    obstacle: NoValue | None = None,
) -> DiagnosticResult:
    """`obstacle` is what kept the evidence from being made, such as a scorer that could not be loaded."""
    common: dict[str, Any] = {
        "diagnostic": diagnostic.name,
        "alias": diagnostic.alias,
        "axis": evidence.axis,
        "part": evidence.part,
    }
    try:
        _check(diagnostic, evidence, setup, targets, requested, obstacle)
        return _computed(diagnostic, evidence, setup, common)
    except NoValue as why:
        return DiagnosticResult(
            **common, status=why.status, reason_code=why.code, reason=str(why), notes=why.notes
        )


def _check(
    diagnostic: Diagnostic,
    evidence: Evidence,
    setup: Setup[Any],
    targets: Collection[Target],
    requested: bool,
    obstacle: NoValue | None,
) -> None:
    options, view = setup.options, diagnostic.view
    if not requested:
        raise NotApplicable(NOT_REQUESTED, "It was not asked for.")
    if options.status:
        ruling = Blocked if options.status == "blocked" else NotApplicable
        raise ruling("applicability_override", f"You set {diagnostic.name}.status.")
    if diagnostic.target not in targets:
        raise NotApplicable("target_kind_not_supported", _OTHER_TARGET[diagnostic.target])
    if not view.present(evidence):
        raise obstacle or NotApplicable("evidence_view_not_supplied", f"It needs {view.name}.")
    if options.protected_axes and fold(evidence.axis) not in map(fold, options.protected_axes):
        which = "Not every axis is" if evidence.axis == ALL_AXES else "This axis is not"
        raise Blocked("axis_not_declared", f"{which} among {diagnostic.name}.protected_axes.")


def _computed(
    diagnostic: Diagnostic, evidence: Evidence, setup: Setup[Any], common: dict[str, Any]
) -> DiagnosticResult:
    not_finite = Failed("numeric_computation_failed", "The arithmetic gave no finite number.")
    try:
        estimate = diagnostic.estimate(evidence, setup)
    except (NoValue, InputError):
        raise
    except ArithmeticError as error:
        raise not_finite from error
    except Exception as error:  # a fault in one diagnostic must not lose the others' results
        raise Failed("computation_failed", f"Its estimator raised {type(error).__name__}.") from error
    try:
        basis = None if estimate.chance is None else diagnostic.chance
        return DiagnosticResult(**common, **vars(estimate), status="ready", chance_basis=basis)
    except ValidationError as error:
        raise not_finite from error
