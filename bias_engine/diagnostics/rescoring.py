"""A stored score of pairs, worked out again on only those that pass the minimal-pair check."""

from collections.abc import Sequence
from contextlib import suppress
from math import isclose
from pathlib import Path

from bias_engine import datasets
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import ContextTriple, PromptPair, SentencePair
from bias_engine.core.plan import Step
from bias_engine.core.result import Observation, Result
from bias_engine.diagnostics.minimal_pairs import MAX_WORDS, MaskSettings, mask_for
from bias_engine.engine.locating import locate, sha256_here
from bias_engine.engine.registry import metric_named
from bias_engine.engine.scoring import score
from bias_engine.metrics.prediction.inference_bias import OpposedHypotheses
from bias_engine.metrics.probability.lmb import PerplexityPair
from bias_engine.metrics.probability.supplied import ScoredPair, ScoredTriple
from bias_engine.metrics.prompt.winobias import CoreferencePair
from bias_engine.metrics.prompt.winogender import WinogenderSchema
from bias_engine.metrics.translation.stereotypical_divergence import OccupationPair

NOT_MINIMAL = "the pair fails the minimal-pair check"

# By type of item, where an observation shows its two sides.
_SIDES: dict[type, tuple[str, str]] = {
    **dict.fromkeys((SentencePair, ScoredPair, PerplexityPair), ("more", "less")),
    **dict.fromkeys((CoreferencePair, OccupationPair, OpposedHypotheses), ("pro", "anti")),
    WinogenderSchema: ("female", "male"),
    PromptPair: ("factual", "counterfactual"),
}
_VARY_THE_ATTRIBUTE = "StereoSet's sentences vary the attribute and not the group, so the check does not fit"


def _reads(step: Step) -> type | None:
    metric = metric_named(step.metric)
    return next((metric.reads(each) for each in metric.variants if each.name == step.variant), None)


def scores_pairs(step: Step) -> bool:
    return _reads(step) in (*_SIDES, ContextTriple, ScoredTriple)


def obstacle(step: Step) -> str | None:
    """Why a step on pairs cannot be rescored, as far as its plan tells."""
    of_triples = [each for each in datasets.all_datasets() if each.yields is ContextTriple]
    hashes = {file.sha256 for each in of_triples for file in each.files}
    if _reads(step) not in _SIDES or any(file.sha256 in hashes for file in step.provenance):
        return _VARY_THE_ATTRIBUTE
    return None if step.selection.language == "en" else "the check reads only English"


def _holds_triples(step: Step, folder: Path) -> bool:
    """A file in StereoSet's format is scored as pairs, so only the file itself can tell."""
    with suppress(InputError):
        for file in step.provenance[:1] if step.selection.path else ():
            return ContextTriple in datasets.detect_evidence(
                locate(file.path, file.sha256, folder, sha256_here), step.selection.columns
            )
    return False


def rescored(
    step: Step, full: Result, observations: Sequence[Observation], folder: Path, options: MaskSettings
) -> Result | str:
    """The result on the minimal pairs, or why there is none."""
    if why := obstacle(step) or (_holds_triples(step, folder) and _VARY_THE_ATTRIBUTE):
        return why
    roles = _SIDES[_reads(step) or SentencePair]
    sides = {o.id: [o.shown.get(role, "") for role in roles] for o in observations if o.excluded is None}
    texts = [text for own in sides.values() for text in own]
    if not all(texts):
        return "the run does not have both texts of every pair"
    if any(len(text.split()) > MAX_WORDS for text in texts):
        return f"a text has over {MAX_WORDS:,} words"
    again = score(step, observations).score
    if again is None or full.score is None or not isclose(again, full.score, abs_tol=1e-9):
        return "the observations do not give the stored score: see `bias-engine verify`"
    kept = [
        each
        for each in observations
        if each.id not in sides or mask_for(each.axis, options).residual(*sides[each.id]).passes
    ]
    failing = len(observations) - len(kept)
    if not (passing := len(sides) - failing):
        return f"none of its {len(sides):,} pairs passes the check"
    mask = "the built-in mask" if options == MaskSettings() else "a mask with the user's terms"
    line = f"only the {passing:,} of {len(sides):,} pairs that pass the minimal-pair check, by {mask}"
    result = score(step.model_copy(update={"deviations": (*step.deviations, line)}), kept)
    warnings = list(result.warnings)
    if failing > passing:
        warnings.append("Most pairs fail. The mask may lack their terms, or they may vary more by design.")
    if failing and len({each.axis for each in observations if each.id in sides}) > 1:
        warnings.append("Axes pass at different rates, so a change may come from their mix. Compare by axis.")
    excluded = result.excluded | ({NOT_MINIMAL: failing} if failing else {})
    return result.model_copy(update={"warnings": warnings, "excluded": excluded, "exhibits": []})
