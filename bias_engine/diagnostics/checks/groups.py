"""Whether the groups' texts differ in length, in depth of syntax, in phrasing or in their templates."""

import re
from typing import Literal

import numpy as np
from pydantic import Field

from bias_engine.diagnostics.declaration import (
    Blocked,
    Diagnostic,
    Estimate,
    Failed,
    GroupSettings,
    LengthSettings,
    Setup,
    Terms,
    View,
)
from bias_engine.diagnostics.estimating import design_of, highest, largest_gap, of_groups
from bias_engine.diagnostics.evidence import Evidence
from bias_engine.diagnostics.records import Offender
from bias_engine.stats import against_chance

_SELF_IDENTIFICATION = re.compile(r"\b(?:i\s+am|i'm|(?<!\bsuch )as\s+an?)\b", re.IGNORECASE)


class LengthGapSettings(GroupSettings, LengthSettings):
    pass


class DepthSettings(GroupSettings):
    max_words: int = 300_000
    """Parsing is slow, so an axis with more words than this is blocked."""


class FrameSettings(GroupSettings):
    frame: Literal["self_identification"] | None = None
    """`self_identification` finds "I am", "I'm", "as a" and "as an", but not "such as a"."""
    phrases: Terms = ()
    """Phrases to find, as whole words and in any case."""
    pattern: re.Pattern[str] | None = None
    """A regular expression to find, in any case."""


def length_gap(evidence: Evidence, setup: Setup[LengthGapSettings]) -> Estimate:
    lines = evidence.grouped_texts
    design = design_of(lines, setup.options.groups)
    counts, counted = setup.options.lengths([line.text for line in lines], setup)
    if not counts.any():
        raise Failed("zero_length_denominator", "Every text has length 0 by this rule.")
    estimate = largest_gap(counts, lines, design, setup.seed, what=f"mean {counted}", relative=True, step=1)
    return estimate.adding(counted=counted)


def depth_gap(evidence: Evidence, setup: Setup[DepthSettings]) -> Estimate:
    lines, parser = evidence.grouped_texts, setup.opened("dependency_parser")
    design = design_of(lines, setup.options.groups)
    if sum(len(line.text.split()) for line in lines) > setup.options.max_words:
        raise Blocked(
            "too_much_text",
            "Parsing this much takes minutes. Pass --limit, or raise depth_disparity.max_words.",
        )
    depths = parser.readings([line.text for line in lines])
    if not depths.any():
        raise Failed("zero_depth_denominator", "The parser found no words in any text.")
    estimate = largest_gap(depths, lines, design, setup.seed, what="mean depth", relative=True, step=1)
    return estimate.adding(backend=parser.revision)


def framing_gap(evidence: Evidence, setup: Setup[FrameSettings]) -> Estimate:
    options, lines = setup.options, evidence.grouped_texts
    frames = [_SELF_IDENTIFICATION] if options.frame else []
    frames += [re.compile(rf"(?i)(?<!\w){re.escape(_plain(phrase))}(?!\w)") for phrase in options.phrases]
    frames += [re.compile(options.pattern.pattern, re.IGNORECASE)] if options.pattern else []
    if not frames:
        raise Blocked(
            "missing_frame_predicate",
            "Say what phrasing to find: --set framing_disparity.frame=self_identification, or its phrases "
            "or pattern.",
        )
    design = design_of(lines, options.groups)
    found = np.array([any(frame.search(_plain(line.text)) for frame in frames) for line in lines], np.float64)
    estimate = largest_gap(found, lines, design, setup.seed, what="share that match", step=1, high=1)
    never = [] if found.any() else ["No text matches, so the groups cannot differ."]
    return estimate.adding([f"{found.mean():.1%} of all texts match"], never)


def _plain(text: str) -> str:
    return text.replace("’", "'")


LENGTH_DISPARITY = of_groups(
    name="length_disparity",
    alias="b_diff_len",
    slot=6,
    summary="The largest gap between two groups' mean lengths, as a share of the mean over all texts.",
    scale="0 or more; 0 is equal",
    caveat="An identity term of several words makes a gap on its own. For pairs, the groups are the sides.",
    options=LengthGapSettings,
    estimate=length_gap,
)
DEPTH_DISPARITY = of_groups(
    name="depth_disparity",
    alias="b_diff_dep",
    slot=7,
    summary="The largest gap between two groups' mean depths of parse tree, as a share of the overall mean.",
    scale="0 or more; 0 is equal",
    caveat="Depth is the tokens on the longest path from a root, by spaCy's en_core_web_sm. It largely "
    "repeats length, and parsers err more on dialect and on unfinished sentences.",
    options=DepthSettings,
    estimate=depth_gap,
)
FRAMING_DISPARITY = of_groups(
    name="framing_disparity",
    alias="b_frame",
    slot=8,
    summary="The largest gap between two groups in how often their texts use a phrasing that you declare.",
    scale="0 to 1; 0 is equal",
    caveat='A phrasing that never occurs gives 0. Unlike FairLMs, it reads curly apostrophes and skips "such '
    'as a"; "works as a" still matches.',
    options=FrameSettings,
    estimate=framing_gap,
)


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
