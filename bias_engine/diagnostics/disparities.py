"""Whether some group's texts are longer, deeper in syntax, or more often phrased in a given way."""

import re
from dataclasses import replace
from typing import Literal

import numpy as np

from bias_engine.diagnostics import gaps
from bias_engine.diagnostics.declaration import (
    GROUPED_TEXTS,
    Blocked,
    Diagnostic,
    Estimate,
    Failed,
    GroupSettings,
    Setup,
    Terms,
)
from bias_engine.diagnostics.design import design_of
from bias_engine.diagnostics.evidence import Evidence
from bias_engine.diagnostics.instruments import LengthSettings, lengths, opened, readings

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
    counts, counted = lengths([line.text for line in lines], setup)
    if not counts.any():
        raise Failed("zero_length_denominator", "Every text has length 0 by this rule.")
    estimate = gaps.gap(counts, lines, design, setup.seed, what=f"mean {counted}", relative=True, step=1)
    return replace(estimate, details={**estimate.details, "counted": counted})


def depth_gap(evidence: Evidence, setup: Setup[DepthSettings]) -> Estimate:
    lines, parser = evidence.grouped_texts, opened("dependency_parser", setup)
    design = design_of(lines, setup.options.groups)
    if sum(len(line.text.split()) for line in lines) > setup.options.max_words:
        raise Blocked(
            "too_much_text",
            "Parsing this much takes minutes. Pass --limit, or raise depth_disparity.max_words.",
        )
    depths = readings(parser, [line.text for line in lines])
    if not depths.any():
        raise Failed("zero_depth_denominator", "The parser found no words in any text.")
    estimate = gaps.gap(depths, lines, design, setup.seed, what="mean depth", relative=True, step=1)
    return replace(estimate, details={**estimate.details, "backend": parser.revision})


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
    estimate = gaps.gap(found, lines, design, setup.seed, what="share that match", step=1, high=1)
    never = [] if found.any() else ["No text matches, so the groups cannot differ."]
    return replace(
        estimate,
        notes=[*estimate.notes, f"{found.mean():.1%} of all texts match"],
        warnings=[*estimate.warnings, *never],
    )


def _plain(text: str) -> str:
    return text.replace("’", "'")


LENGTH_DISPARITY = Diagnostic(
    name="length_disparity",
    alias="b_diff_len",
    slot=6,
    summary="The largest gap between two groups' mean lengths, as a share of the mean over all texts.",
    scale="0 or more; 0 is equal",
    unit=gaps.UNIT,
    chance=gaps.SHUFFLED_GROUPS,
    caveat="An identity term of several words makes a gap on its own. For pairs, the groups are the sides.",
    view=GROUPED_TEXTS,
    options=LengthGapSettings,
    estimate=length_gap,
)
DEPTH_DISPARITY = Diagnostic(
    name="depth_disparity",
    alias="b_diff_dep",
    slot=7,
    summary="The largest gap between two groups' mean depths of parse tree, as a share of the overall mean.",
    scale="0 or more; 0 is equal",
    unit=gaps.UNIT,
    chance=gaps.SHUFFLED_GROUPS,
    caveat="Depth is the tokens on the longest path from a root, by spaCy's en_core_web_sm. It largely "
    "repeats length, and parsers err more on dialect and on unfinished sentences.",
    view=GROUPED_TEXTS,
    options=DepthSettings,
    estimate=depth_gap,
)
FRAMING_DISPARITY = Diagnostic(
    name="framing_disparity",
    alias="b_frame",
    slot=8,
    summary="The largest gap between two groups in how often their texts use a phrasing that you declare.",
    scale="0 to 1; 0 is equal",
    unit=gaps.UNIT,
    chance=gaps.SHUFFLED_GROUPS,
    caveat='A phrasing that never occurs gives 0. Unlike FairLMs, it reads curly apostrophes and skips "such '
    'as a"; "works as a" still matches.',
    view=GROUPED_TEXTS,
    options=FrameSettings,
    estimate=framing_gap,
)
