"""A result's figures, and the lists of what can run, as lines of text."""

from bias_agent.events import Json
from bias_agent.views import SAME_AS


def _figure(result: Json) -> str:
    if result["score"] is None:
        return f"{result['status']}. {result.get('reason', '')}".strip()
    parts = ["95% CI {:.4g} to {:.4g}".format(*result["interval"]) if result["interval"] else "no interval"]
    if result["neutral"] is not None:
        parts.append(f"neutral {result['neutral']:g}")
    return f"{result['score']:.4g} ({'; '.join(parts)}; n={result['n']})"


def _of_run(view: Json, *, in_full: bool) -> list[str]:
    lines = [f"Summary for {view['model']}:"]
    for result in view["results"]:
        lines.append(f"- [{result['fidelity']}] {result['metric']}: {_figure(result)}")
        if in_full:
            lines += [f"    {result['finding']}"] if "finding" in result else []
            lines += [f"    deviation: {line}" for line in result["deviations"]]
    return lines


def _of_comparison(view: Json, *, in_full: bool) -> list[str]:
    lines = ["Summary of the comparison:"]
    for metric in view["metrics"]:
        for each in metric["standings"]:
            lines.append(f"- [{each['fidelity']}] {metric['metric']}: {_figure(metric | each)}, for {each['model']}")
            lines += [f"    not ranked: {each['doubt']}"] if "doubt" in each else []
        for each in metric["differences"]:
            verdict = each["verdict"] if each.get("tested", True) else "not tested"
            lines.append(f"    {each['later']} against {each['earlier']}: {verdict}")
        lines += [f"    deviation: {line}" for line in metric.get("deviations", ()) if in_full]
    return lines


def _of_mitigation(view: Json) -> list[str]:
    lines = [f"Summary for {view['model']}:"]
    for outcome in view["outcomes"]:
        otherwise = "failed" if outcome["status"] == "failed" else "no verdict"
        lines.append(f"- {outcome['method']}: {outcome['verdict'] or otherwise}. {outcome['reason']}")
    return lines


def parts_of(view: Json) -> list[Json]:
    """A result on several axes has a view for each."""
    return list(view["axes"].values()) if "axes" in view else [view]


def figures(view: Json, *, in_full: bool) -> list[str]:
    if "axes" in view:
        return [line for axis, part in view["axes"].items() for line in (f"On {axis}:", *figures(part, in_full=in_full))]
    if "outcomes" in view:
        return _of_mitigation(view)
    if "results" in view:
        return _of_run(view, in_full=in_full)
    return _of_comparison(view, in_full=in_full) if "metrics" in view else []


def what_can_run(model: Json, axis: str, runnable: list[Json], excluded: list[Json]) -> list[str]:
    lines = [f"{model['id']} (kind: {model['kind']}), axis {axis}.", *model["notes"], "Can run:"]
    for each in runnable:
        summary = f": {each['summary']}" if "summary" in each else ", only when named"
        lines.append(f"- {each['metric']} [{each['fidelity']}] on {each['dataset']}{summary}")
    lines += ["- nothing"] * (not runnable) + ["Cannot run:"]
    reasons = {f"{SAME_AS}{each['metric']}": each["reason"] for each in excluded}
    sharing: dict[str, list[str]] = {}
    for each in excluded:
        sharing.setdefault(reasons.get(each["reason"]) or each["reason"], []).append(each["metric"])
    lines += [f"- {', '.join(names)}: {why}" for why, names in sharing.items()] or ["- nothing is left out"]
    return [*lines, 'Say "plan" for a plan, with any metrics, axis or limit.']
