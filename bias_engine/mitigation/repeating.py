"""The command lines that make a mitigation's plan again, and that use what it fitted."""

import shlex
from typing import Any

from bias_engine.mitigation.declaration import find_mitigator
from bias_engine.mitigation.records import MethodPlan, MitigationPlan
from bias_engine.mitigation.spec import MitigationSpec
from bias_engine.mitigation.wrapping import by_name
from bias_engine.render.command import model_as_flags, settled


def _line(command: str, flags: list[str], plan: MitigationPlan) -> str:
    name, target, _ = model_as_flags(plan.baseline.model)
    return shlex.join(
        ["bias-engine", command, *flags, *target, *["--"] * str(name).startswith("-"), str(name)]
    )


def _changed(method: MethodPlan) -> dict[str, Any]:
    defaults = find_mitigator(method.method).options().model_dump(mode="json")
    return {name: value for name, value in method.options.items() if value != defaults.get(name)}


def use_command(plan: MitigationPlan, label: str, file: str) -> str:
    """The `run` command for a method's file, or for its name where a file would be refused."""
    flags = ["--mitigation", file]
    for method in plan.methods:
        if method.label == label and method.scorer and method.scorer.is_remote:
            flags = by_name(method.method, _changed(method))
    return _line("run", flags, plan)


def mitigation_command(plan: MitigationPlan) -> str:
    """As `command_for`, for `bias-engine mitigate`."""
    values = settled(plan.baseline, [step for step in plan.baseline.steps if step.metric != plan.utility])
    values |= {
        "methods": [method.method for method in plan.methods],
        "options": {method.method: _changed(method) for method in plan.methods} | values["options"],
        "tolerance": plan.tolerance,
        "side_effects": bool(plan.side_effects),
    }
    for method in plan.methods:
        fitting, chosen = find_mitigator(method.method).fitting, method.selection
        if chosen and fitting and chosen.dataset not in fitting.datasets[:1]:
            values["fit_data"] = chosen.label
    spec = MitigationSpec.of((plan.spec.settings if plan.spec else {}) | values)
    return _line("mitigate", spec.as_flags(), plan)
