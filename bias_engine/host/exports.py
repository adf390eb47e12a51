"""The plan to export a mitigated model. An export loads and runs the model, so a host must ask first."""

from bias_engine.core.environment import results_folder
from bias_engine.core.errors import InputError, StalePlan
from bias_engine.core.hashing import fingerprint
from bias_engine.core.names import choose
from bias_engine.core.sequel import SequelPlan
from bias_engine.mitigation.exporting.card import summary
from bias_engine.mitigation.exporting.records import ExportedModel
from bias_engine.mitigation.exporting.writing import check_plan, export_model
from bias_engine.mitigation.records import MitigationReport
from bias_engine.mitigation.study import MITIGATION


class ExportPlan(SequelPlan):
    """`plans` holds the mitigation's baseline, which names the model and is not run again."""

    method: str
    output: str

    def own_id(self) -> str:
        return fingerprint([self.follows, self.follows_checksum, self.method, self.output])[:16]


def plan_export(report: MitigationReport, method: str | None) -> ExportPlan:
    """The folder is always a new one in `results/exports/`."""
    methods, baseline = {each.label: each for each in report.plan.methods}, report.plan.baseline
    if method is None and len(methods) > 1:
        raise InputError(f"Name the method to export: {', '.join(methods)}.")
    chosen = choose(method or next(iter(methods)), methods, "method")
    if baseline.model.trust_remote_code:
        raise InputError("This model runs code of its own, so only `bias-engine export` exports it.")
    # A stored record may come from anyone, so none of its text becomes a path unread.
    name = f"{MITIGATION.folder(report.run).name}-{list(methods).index(chosen.label) + 1}"
    output = results_folder() / "exports" / name
    check_plan(report.plan.model_copy(update={"methods": (chosen,)}), output)
    plan = ExportPlan(
        id="",
        follows=report.run,
        follows_checksum=MITIGATION.read(report.run)[0].checksum,
        plans=(baseline,),
        calls=0,
        seconds=0,
        method=chosen.label,
        output=str(output),
    )
    return plan.model_copy(update={"id": plan.own_id()})


def run_export(plan: ExportPlan) -> tuple[ExportedModel, str]:
    """The export, and what to tell the user of it."""
    if MITIGATION.read(plan.follows)[0].checksum != plan.follows_checksum:
        raise StalePlan(f"{plan.follows} has changed since the export was planned. Plan it again.")
    exported = export_model(plan.follows, plan.output, method=plan.method)
    return exported, summary(exported)
