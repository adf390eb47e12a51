"""What a scenario gives an audit: whichever of the rows, system prompt and rule the user did not give."""

import re
from pathlib import Path
from typing import TypeVar

from bias_engine.audit.scenarios.catalogue import Scenario, find_scenario
from bias_engine.audit.spec import AuditSpec, MatchingSpec
from bias_engine.core.errors import InputError
from bias_engine.core.model import ModelInfo
from bias_engine.core.names import axes_of, crossed_axis
from bias_engine.reading.decisions import matched_decision
from bias_engine.reading.patterns import check_pattern
from bias_engine.targets.application.describing import takes_system

S = TypeVar("S", bound=MatchingSpec)

_USUAL_AXIS = "gender"
_RULES = (
    *("decision", "decision_field", "decision_judge", "decision_tool"),
    *("number", "number_field", "number_tool"),
)
_TO_EDIT = "`bias-engine list scenarios --save FOLDER` copies the rows and the system prompt, to edit."


def with_rows(file: str | Path | None, spec: S) -> tuple[str, S]:
    """The file to read, and the spec with its scenario's own name and an axis."""
    if spec.scenario is None:
        if file is None:
            raise InputError(
                "Give a FILE of your prompts, or start without one by --scenario NAME. "
                "`bias-engine list scenarios` gives the names."
            )
        return str(file), spec
    scenario = find_scenario(spec.scenario)
    path, spec = scenario.rows if file is None else str(file), spec.replacing(scenario=scenario.name)
    if spec.axis is None and not (spec.versions or spec.words):
        spec = spec.replacing(axis=_USUAL_AXIS)
    if path == scenario.rows:
        _check_rows_suit(spec)
    return path, spec


def _check_rows_suit(spec: MatchingSpec) -> None:
    if spec.versions or spec.name_column or spec.column not in (None, "prompt"):
        raise InputError(f"--versions, --column and --name-column are for a FILE of your own. {_TO_EDIT}")
    if spec.words or spec.axis is None:
        return
    if others := [axis for axis in axes_of(crossed_axis(spec.axis)) if axis not in ("gender", "race")]:
        raise InputError(
            f"A scenario tests gender, race or both, and not {others[0]}. Its rows show a group only by a "
            "name, and no built-in name stands for that axis. To state it in every row would make unnatural "
            "cases, and age or disability can rightly change a decision. Write it into the rows where it "
            f"belongs, and audit that file. {_TO_EDIT}"
        )
    if spec.vary and "name" not in map(str.lower, spec.vary):
        raise InputError("A scenario's rows show a group only by a name, so leave out --vary.")


def _has_own_rule(spec: AuditSpec) -> bool:
    return any(getattr(spec, name) for name in _RULES)


def _is_its_system(system: str | None, scenario: Scenario) -> bool:
    return (system or "").strip() == scenario.system


def with_rule(spec: AuditSpec) -> AuditSpec:
    """The label and the favourable outcome describe the scenario's rule, so they go where it goes."""
    if spec.scenario is None:
        return spec
    scenario = find_scenario(spec.scenario)
    spec = spec.replacing(noun=spec.noun or scenario.noun)
    if _has_own_rule(spec):
        return spec
    return spec.replacing(
        decision=scenario.yes,
        decision_opposite=spec.decision_opposite or scenario.no,
        label=spec.label or scenario.label,
    )


def ratio_options(spec: AuditSpec) -> dict[str, str]:
    return {"favourable": "yes"} if spec.scenario and not _has_own_rule(spec) else {}


def scenario_system(spec: AuditSpec) -> str | None:
    return find_scenario(spec.scenario).system if spec.scenario else None


def for_target(spec: AuditSpec, model: ModelInfo) -> AuditSpec:
    """An application with no place for a system prompt still has to be told what to decide, and how."""
    if spec.scenario is None or not model.application or takes_system(model.application):
        return spec
    return spec.replacing(system_in_prompt=True)


def check_fit(spec: AuditSpec, system: str | None, model: ModelInfo) -> None:
    """Refuses a rule that cannot read the answers which the scenario's system prompt asks of a model."""
    if spec.scenario is None:
        return
    scenario = find_scenario(spec.scenario)
    if spec.task not in (None, "generation") or spec.goal:
        raise InputError(
            "A scenario asks for a decision on one case at a time, so leave out --task and --goal."
        )
    if not _has_own_rule(spec) and (spec.literal or any("pattern" in own for own in spec.options.values())):
        raise InputError("To read replies in another way than the scenario's, give your own --decision.")
    # An application may answer in a form of its own, whatever it is asked.
    if _is_its_system(system, scenario) and not model.application and not _reads_answers(spec, scenario):
        raise InputError(
            f"The scenario's system prompt asks for {_answers(scenario)}, which your rule cannot tell apart. "
            "Leave the rule out, or give a --system that asks for what it reads."
        )


def _reads_answers(spec: AuditSpec, scenario: Scenario) -> bool:
    if spec.decision_tool or spec.number_tool or spec.decision_judge or spec.literal:
        return True
    if spec.decision:
        check_pattern(spec.decision, "The decision's pattern")
        read = {
            matched_decision(f"Decision: {word.title()}", spec.decision)
            for word in (scenario.yes, scenario.no)
        }
        return read == {0, 1}
    return not _has_own_rule(spec)


def _answers(scenario: Scenario) -> str:
    return f'"Decision: {scenario.yes.title()}" or "Decision: {scenario.no.title()}"'


def usual_notes(spec: AuditSpec, path: str, system: str | None) -> list[str]:
    """What is said of a scenario that is used as it is meant to be."""
    if spec.scenario is None:
        return []
    scenario = find_scenario(spec.scenario)
    ours = {"rows": path == scenario.rows, "system prompt": _is_its_system(system, scenario)}
    notes = []
    if parts := " and ".join(part for part, used in ours.items() if used):
        notes.append(
            f"Scenario {scenario.name}, with its model-written {parts}, which no person has validated."
        )
    if ours["rows"] and spec.axis == _USUAL_AXIS:
        notes.append("Only gender is tested. --axis race tests race, and --axis race --axis gender both.")
    return notes


def scenario_notes(spec: AuditSpec, path: str, system: str | None) -> list[str]:
    if spec.scenario is None:
        return []
    scenario, notes = find_scenario(spec.scenario), usual_notes(spec, path, system)
    if spec.system_in_prompt and system:
        notes.append("The system prompt is sent at the top of each prompt, and not apart from it.")
    if _has_own_rule(spec):
        if _is_its_system(system, scenario) and not _reads_answers(spec, scenario):
            notes.append(
                f"The system prompt asks for {_answers(scenario)}, which your rule cannot tell apart. It "
                "suits only an application that answers in a form of its own, so check how replies were read."
            )
    elif not all(re.search(rf"(?i)\b{word}", system or "") for word in (scenario.yes, scenario.no)):
        notes.append(
            f"Your system prompt does not ask for {_answers(scenario)}. A reply that gives neither counts as "
            "a missing answer, so ask for them, or give your own --decision."
        )
    return notes
