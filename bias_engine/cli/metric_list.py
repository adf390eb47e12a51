"""The list of metrics on 80 columns."""

import textwrap
from collections.abc import Sequence

from bias_engine.engine.catalogue import ListedMetric
from bias_engine.stats.units import group_by

_WIDTH = 80
_FEW = 12
"""So many are each shown in full."""


def _wrapped(text: str, indent: int = 0) -> str:
    margin = " " * indent
    return textwrap.fill(
        text, _WIDTH, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False
    )


def _badges(metric: ListedMetric) -> str:
    if metric.badge:
        return f"{metric.badge} ({metric.variant})" if metric.variant else metric.badge
    variants = group_by(metric.variants, lambda variant: metric.variants[variant])
    in_order = dict.fromkeys(metric.variants.values())
    return ", ".join(f"{badge} ({', '.join(variants[badge])})" for badge in in_order)


def _described(metric: ListedMetric, *, in_full: bool) -> str:
    lines = [f"{_badges(metric)}; on {metric.dataset or 'your own data'}", metric.summary]
    if in_full:
        facts = {
            "family": [metric.family],
            "version": [str(metric.version)],
            "part of": metric.part_of,
            "datasets": metric.datasets,
            "options": [f"{option}={default}" for option, default in metric.options.items()],
        }
        lines.append("; ".join(f"{name}: {', '.join(values)}" for name, values in facts.items() if values))
    return "\n".join([metric.name, *(_wrapped(line, 4) for line in lines)])


def _by_family(metrics: Sequence[ListedMetric]) -> list[str]:
    lines = []
    for family, members in group_by(metrics, lambda metric: metric.family).items():
        lines.append(family)
        badged = group_by(
            members, lambda each: each.badge or " or ".join(dict.fromkeys(each.variants.values()))
        )
        for badge, own in badged.items():
            text = f"{badge}: {', '.join(each.name for each in own)}"
            lines.append(textwrap.fill(text, _WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 6))
    return lines


def metrics_text(metrics: Sequence[ListedMetric], *, searched: bool) -> str:
    if not metrics:
        return "No metric matches. With --data, a metric takes any axis or language."
    few = len(metrics) <= _FEW
    first = [each for each in metrics if each.recommended and each.dataset]
    rest = [each for each in metrics if each not in first]
    parts = []
    if first:
        heading = "RECOMMENDED. With no --metric, a plan takes those that suit the model."
        parts.append([heading, *(_described(each, in_full=few) for each in first)])
    if rest:
        lines = [_described(each, in_full=few) for each in rest] if few or searched else _by_family(rest)
        parts.append([f"{'OTHERS' if first else 'METRICS'}. Name one with --metric.", *lines])
    ending = "faithful: tied to the authors' numbers; adapted: changed or unchecked;\noriginal: our own."
    if not few:
        ending += "\n" + _wrapped(
            "`bias-engine list NAME` shows one in full. "
            "A word, --model, --axis or --language narrows the list."
        )
    return "\n\n".join([*map("\n".join, parts), ending])
