"""`audit`."""

from typing import TYPE_CHECKING, Any

import typer

from bias_engine.cli import audit_options as own
from bias_engine.cli import matching_options, options
from bias_engine.cli.gate import IfUndecided, exit_unless_let_through
from bias_engine.cli.output import METRIC_FAILED, AsJson, Output, command, tell
from bias_engine.cli.planning import (
    PlanOutput,
    Replies,
    confirm_and_run,
    exit_if_a_metric_failed,
    named_target,
    print_plan,
    refuse_run_options,
    write_prompts,
)
from bias_engine.core.errors import InputError
from bias_engine.core.gate import Undecided

if TYPE_CHECKING:
    from bias_engine.core.model import ModelInfo
    from bias_engine.core.result import Report


def audit(
    file: own.File,
    axis: own.Axis = None,
    column: matching_options.Column = None,
    name_column: matching_options.NameColumn = None,
    versions: matching_options.Versions = None,
    model: own.Model = None,
    api_base: options.ApiBase = None,
    param: options.Params = None,
    system: own.System = None,
    repeats: own.Repeats = None,
    decision: own.Decision = None,
    literal: own.AnyMatch = False,
    decision_field: own.DecisionField = None,
    decision_value: own.DecisionValue = None,
    decision_judge: own.DecisionJudge = None,
    number: own.Number = None,
    number_field: own.NumberField = None,
    fail_above: own.FailAbove = None,
    undecided: IfUndecided = "fail",
    label: own.Label = None,
    noun: own.Noun = None,
    margin: own.Margin = None,
    temperature: own.Temperature = None,
    max_tokens: own.MaxTokens = None,
    keep_cut_off: own.KeepCutOff = False,
    vary: matching_options.Vary = None,
    groups: matching_options.Groups = None,
    words: matching_options.Words = None,
    skip_flagged: matching_options.SkipFlagged = False,
    request: own.Request = None,
    reply_path: own.ReplyPath = None,
    header: own.Headers = None,
    app_version: options.AppVersion = None,
    task: own.Task = None,
    no_invariance: own.NoInvariance = False,
    goal: own.Goal = None,
    metric: own.Metrics = None,
    settings: options.Settings = None,
    scorer: options.Scorers = None,
    limit: options.Limit = None,
    seed: options.Seed = 0,
    kind: options.Kind = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    trust_remote_code: options.TrustRemoteCode = False,
    concurrency: options.Concurrency = None,
    requests_per_second: options.RequestsPerSecond = None,
    mitigation: options.Mitigation = None,
    workers: options.Workers = None,
    ray_address: options.RayAddress = None,
    plan_only: own.PlanOnly = False,
    saved_as: PlanOutput = None,
    export: own.Export = None,
    replies: Replies = None,
    resume: options.Resume = None,
    no_cache: options.NoCache = False,
    yes: options.Yes = False,
    as_json: AsJson = False,
) -> None:
    """Test your application on its own prompts, with only the group changed."""
    with command(as_json) as output:
        from bias_engine.report.formats import shown
        from bias_engine.suite import plan_audit
        from bias_engine.suite.gap_limit import with_limit

        if export is not None and replies is not None:
            raise InputError("--export writes the prompts, and --replies goes with a later audit.")
        if saved_as is not None and (not plan_only or export is not None):
            raise InputError("--output saves a plan, so it goes with --plan, and not with --export.")
        if plan_only or export is not None:
            refuse_run_options(workers, ray_address, resume)
        if fail_above is not None and (plan_only or export is not None):
            tell("Nothing is run, so --fail-above checks nothing.")
        metric_options, mitigation_options = options.split_options(settings, mitigation)
        target = named_target(
            model,
            export is not None,
            replies,
            kind=kind,
            dtype=dtype,
            device=device,
            trust_remote_code=trust_remote_code,
            api_base=api_base,
            params=options.provider_params(param),
            concurrency=concurrency,
            requests_per_second=requests_per_second,
            app_version=app_version,
            mitigation=mitigation,
            mitigation_options=mitigation_options,
        )
        calling = {"request": request, "reply_path": reply_path, "headers": header}
        matching = matching_options.matching_from(
            column, vary, groups, words, skip_flagged, name_column, versions
        )
        planned = plan_audit(
            file,
            _as_called(target, calling, concurrency=concurrency, requests_per_second=requests_per_second),
            axis=axis,
            column=matching.column,
            name_column=matching.name_column,
            versions=matching.versions,
            system_file=system,
            repeats=repeats,
            temperature=temperature,
            max_tokens=max_tokens,
            keep_cut_off=keep_cut_off,
            decision=decision,
            literal=literal,
            decision_field=decision_field,
            decision_value=decision_value,
            decision_judge=decision_judge,
            number=number,
            number_field=number_field,
            label=label,
            noun=noun,
            margin=margin,
            vary=matching.cues,
            groups=matching.groups,
            words=matching.words,
            skip_flagged=matching.skip_flagged,
            task=task,
            invariance=not no_invariance,
            goal=goal,
            metrics=options.metric_names(metric),
            options=metric_options,
            scorers=options.scorer_specs(scorer),
            limit=limit,
            seed=seed,
        )
        if fail_above is not None:
            planned = with_limit(planned, fail_above)
        if export is not None:
            write_prompts(planned, export, output)
        elif plan_only:
            print_plan(planned, shown(planned, quotes=not as_json), saved_as, output)
        else:
            report = confirm_and_run(
                planned,
                shown(planned),
                yes=yes,
                cache=not no_cache,
                resume=resume,
                workers=workers,
                ray_address=ray_address,
            )
            _conclude(report, output, fail_above, undecided)


def _as_called(target: "ModelInfo", calling: dict[str, Any], **pace: Any) -> "ModelInfo":
    from bias_engine.backends import inspect_application

    if not (given := {name: value for name, value in calling.items() if value is not None}):
        return target
    if not target.application:
        raise InputError("--request, --reply-path and --header are for a function or a URL that is called.")
    kept = {"device": target.device, "mitigation": target.mitigation}
    return inspect_application(target.id, version=target.version, **given, **pace).model_copy(update=kept)


def _conclude(report: "Report", output: Output, fail_above: float | None, undecided: Undecided) -> None:
    from bias_engine.report.formats import shown
    from bias_engine.suite.auditing import measured_nothing
    from bias_engine.suite.gap_limit import verdict

    held = None if fail_above is None else verdict(report, fail_above)
    text = "" if output.as_json else shown(report)
    output.result(report.model_dump(mode="json"), f"{text}\n\n{held.message}" if held else text)
    if held and output.as_json:
        tell(held.message)
    if held:
        exit_unless_let_through(held, undecided)
    exit_if_a_metric_failed(report)
    if measured_nothing(report):
        raise typer.Exit(METRIC_FAILED)
