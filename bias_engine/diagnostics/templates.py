"""Whether groups are tested with equally many templates, and with the same ones."""

import numpy as np
from pydantic import Field

from bias_engine.diagnostics.declaration import (
    Blocked,
    Diagnostic,
    Estimate,
    GroupSettings,
    Setup,
    View,
    highest,
)
from bias_engine.diagnostics.design import design_of
from bias_engine.diagnostics.evidence import Evidence
from bias_engine.diagnostics.records import Offender
from bias_engine.stats import against_chance

_SHUFFLES = 199


class TemplateSettings(GroupSettings):
    minimum: int = Field(1, ge=1)
    """The fewest templates that a group needs to be the coverage ratio's denominator."""


def imbalance(evidence: Evidence, setup: Setup[TemplateSettings]) -> Estimate:
    lines = evidence.templates
    design = design_of(lines, setup.options.groups)
    templates, template = np.unique([line.template for line in lines], return_inverse=True)
    count, generator = len(design.names), np.random.default_rng(setup.seed)
    used, users = np.divmod(np.unique(template * count + design.group), count)
    distinct, rows, reach = np.bincount(users), np.bincount(design.group), np.bincount(used)
    if distinct.max() < setup.options.minimum:
        raise Blocked(
            "template_coverage_denominator_unavailable", "No group has the minimum number of templates."
        )
    shuffled = (np.unique(template * count + generator.permutation(design.group)) for _ in range(_SHUFFLES))
    spreads = np.array([np.ptp(np.bincount(cells % count)) for cells in shuffled], np.float64)
    chance, shared = against_chance(float(np.ptp(distinct)), spreads), int((reach == count).sum())
    repeated = len(lines) - len({(line.group, line.text) for line in lines}) if lines[0].text else 0
    fewest, most = distinct.min(), distinct.max()
    spread = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    return Estimate(
        value=chance.observed,
        interval=None,
        chance=chance.expected,
        n=len(lines),
        units=len(templates),
        notes=[f"templates a group: {spread}; all {count} groups share {shared:,} of {len(templates):,}"],
        warnings=[f"Texts that repeat another of their group: {repeated:,}."] if repeated else [],
        details={
            "coverage_ratio": float(most / distinct[distinct >= setup.options.minimum].min()),
            "overlap": shared / len(templates),
            "groups": {
                name: {"templates": int(own), "n": int(size), "duplication": float(1 - own / size)}
                for name, own, size in zip(design.names, distinct, rows, strict=True)
            },
        },
        worst=[
            Offender(
                id=lines[int(np.argmax(template == at))].id,
                value=float(count - reach[at]),
                texts={"template that so many groups lack": str(templates[at])},
            )
            for at in highest((count - reach).astype(np.float64))
        ],
    )


TEMPLATE_IMBALANCE = Diagnostic(
    name="template_imbalance",
    alias="b_temp",
    slot=10,
    summary="The most distinct templates that a group has, less the fewest.",
    scale="a whole number, 0 or more; 0 is balanced",
    unit="nothing: it is a census, with no interval",
    chance="group labels shuffled among rows",
    caveat="Equal counts of different templates give 0, so read the overlap too. It grows with the dataset.",
    view=View("templates of two or more groups", "group, template_id", lambda evidence: evidence.templates),
    options=TemplateSettings,
    estimate=imbalance,
)
