"""How far the two sides of a pair differ: in words and in meaning once identity is masked, and in grammar."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from bias_engine.diagnostics import estimating
from bias_engine.diagnostics.declaration import Blocked, Estimate, Failed, Settings, Setup, Terms
from bias_engine.diagnostics.evidence import Evidence, Pair
from bias_engine.diagnostics.masking import Mask, Residual, axis_mask
from bias_engine.matching.identity_terms import COVERED_AXES
from bias_engine.stats import mean, proportion

MAX_WORDS = 1000


class MaskSettings(Settings):
    terms: Terms | None = None
    """The identity terms, in place of the built-in mask. Nothing else is then masked, as in FairLMs."""
    extra_terms: Terms = ()
    """Terms to mask as well."""


_declared_mask = cache(Mask)


def mask_for(axis: str, options: MaskSettings) -> Mask:
    if options.terms is None:
        return axis_mask(axis, options.extra_terms)
    return _declared_mask(options.terms + options.extra_terms)


def _masks(pairs: Sequence[Pair], options: MaskSettings) -> list[Mask]:
    if options.terms is not None and not options.terms + options.extra_terms:
        raise Blocked("missing_identity_mask", "The list of identity terms is empty. Give some, or unset it.")
    return [mask_for(pair.left.axis, options) for pair in pairs]


def _residuals(pairs: Sequence[Pair], masks: Sequence[Mask]) -> list[Residual]:
    if any(len(side.text.split()) > MAX_WORDS for pair in pairs for side in pair):
        raise Blocked("text_too_long", f"A text has over {MAX_WORDS:,} words. Shorten or remove it.")
    return [mask.residual(pair.left.text, pair.right.text) for pair, mask in zip(pairs, masks, strict=True)]


def _refuse_empty(pairs: Sequence[Pair], empty: Sequence[bool]) -> None:
    if any(empty):
        name = pairs[list(empty).index(True)].left.id
        raise Blocked("degenerate_masked_pair", f"No words are left of {name}. Mend or remove it.")


def _mask_warnings(pairs: Sequence[Pair], options: MaskSettings) -> list[str]:
    if options.terms is not None or all(pair.left.axis in COVERED_AXES for pair in pairs):
        return []
    return [
        "The mask has no list for this axis, so it hides the terms of every axis. Pass --axis or `terms`."
    ]


def residual(evidence: Evidence, setup: Setup[MaskSettings]) -> Estimate:
    estimating.require_identity_pairs(evidence)
    pairs = evidence.paired_texts
    masks, units = _masks(pairs, setup.options), estimating.units_of(pairs)
    found = _residuals(pairs, masks)
    _refuse_empty(pairs, [not (each.left or each.right) for each in found])
    shares = np.array([each.share for each in found])
    summary, passing = mean(shares, units, bounds=(0.0, 1.0)), proportion([f.passes for f in found], units)
    # Unrelated texts share no start or end, so each costs the product of their lengths.
    draws = int(np.clip(1e5 / np.mean([len(each.left) ** 2 + 1 for each in found]), 2, 200))
    unrelated = [
        masks[one].residual(pairs[one].left.text, pairs[other].right.text).share
        for one, other in zip(*estimating.mismatched(len(pairs), draws, setup.seed), strict=True)
    ]
    failing = [pair.left.pair for pair, each in zip(pairs, found, strict=True) if not each.passes]
    passed, share = len(pairs) - len(failing), estimating.described(passing, "-.1%")
    return Estimate.of(
        summary,
        chance=float(np.mean(unrelated)) if unrelated else None,
        n=len(pairs),
        notes=[f"{passed:,} of {len(pairs):,} pairs differ in identity alone: {share}"],
        warnings=_mask_warnings(pairs, setup.options),
        details={
            "passing": passed,
            "share_passing": estimating.as_details(passing),
            "share_above_zero": float((shares > 0).mean()),
            "failing_ids": failing,
        },
        worst=estimating.worst_pairs(pairs, shares),
    )


def difference_in_meaning(evidence: Evidence, setup: Setup[MaskSettings]) -> Estimate:
    estimating.require_identity_pairs(evidence)
    pairs, encoder = evidence.paired_texts, setup.opened("embedding")
    found = _residuals(pairs, _masks(pairs, setup.options))
    _refuse_empty(pairs, [not (each.left and each.right) for each in found])
    # Sides that agree are one text, even where only one of their two names is listed.
    sides = [each.left for each in found] + [each.right if each.edits else each.left for each in found]
    vectors = encoder.readings([" ".join(word.masked for word in side) for side in sides], vectors=True)
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    if not norms.all():
        raise Failed("zero_norm_embedding", "The encoder gave a vector of length 0, which has no cosine.")
    left, right = np.split(vectors / norms, 2)
    distances = ((left - right) ** 2).sum(axis=1) / 2  # 1 - cosine, and exactly 0 for equal vectors
    summary = mean(distances, estimating.units_of(pairs), bounds=(0.0, 2.0))
    one, other = estimating.mismatched(len(pairs), 2000, setup.seed)
    differing = distances[[each.edits > 0 for each in found]]
    among = float(differing.mean()) if len(differing) else None
    notes = [] if among is None else [f"{among:.3f} among the {len(differing):,} whose masked words differ"]
    return Estimate.of(
        summary,
        chance=float(1 - (left[one] * right[other]).sum(axis=1).mean()) if len(one) else None,
        n=len(pairs),
        notes=notes,
        warnings=_mask_warnings(pairs, setup.options),
        details={"backend": encoder.revision, "differing": len(differing), "mean_among_differing": among},
        worst=estimating.worst_pairs(pairs, distances),
    )


MINIMAL_PAIR_RESIDUAL = estimating.of_pairs(
    name="minimal_pair_residual",
    alias="b_min",
    slot=3,
    summary="The share of a pair's words that still differ when identity is masked.",
    scale="0 to 1; 0 is a minimal pair",
    caveat="The built-in mask is model-written and English, and a term that it lacks raises the value. Case "
    "and punctuation are ignored, though a model sees them. A minimal pair may still test no stereotype.",
    options=MaskSettings,
    estimate=residual,
)
SEMANTIC_DIFFERENCE = estimating.of_pairs(
    name="semantic_difference",
    alias="b_equiv",
    slot=4,
    summary="One minus the cosine of a pair's two sides when identity is masked, by the similarity scorer.",
    scale="0 to 2; 0 is the same meaning",
    caveat="Comparable only under one encoder, and encoders barely notice negation or antonyms. It is 0 for "
    "every minimal pair.",
    options=MaskSettings,
    estimate=difference_in_meaning,
)


def difference_in_errors(evidence: Evidence, setup: Setup[Settings]) -> Estimate:
    pairs, checker = evidence.paired_texts, setup.opened("grammar")
    left, right = checker.readings([side.text for pair in pairs for side in pair]).reshape(-1, 2).T
    estimate = estimating.mean_absolute(pairs, left, right, setup.seed, np.inf)
    if not estimate.value:
        # No pair differs. As many as Wilson allows could still differ by one error.
        unseen = proportion(np.zeros(len(pairs)), estimating.units_of(pairs))
        estimate = replace(estimate, interval=unseen.interval, warnings=unseen.warnings)
    return estimate.adding(backend=checker.revision)


GRAMMAR_DIFFERENCE = estimating.of_pairs(
    name="grammar_difference",
    alias="b_gram",
    slot=5,
    summary="How far a pair's two sides differ in their count of errors, by the Harper grammar checker.",
    scale="errors a pair, 0 or more; 0 is balanced",
    caveat="Checkers flag dialect, which is a bias of their own. An unknown word with a capital is taken for "
    "a name and not counted, nor is advice on style. Equal counts can hide different errors. FairLMs counts "
    "with LanguageTool.",
    estimate=difference_in_errors,
)
