"""How far a dataset's mix of categories lies from a reference that the user declares."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, field_validator

from bias_engine.diagnostics.declaration import (
    Blocked,
    Diagnostic,
    Estimate,
    Failed,
    Settings,
    Setup,
    Terms,
    View,
)
from bias_engine.diagnostics.estimating import SHUFFLES, divergence_interval, highest
from bias_engine.diagnostics.evidence import Evidence, Tally
from bias_engine.diagnostics.records import Offender
from bias_engine.stats import Floats, against_chance


class ReferenceSettings(Settings):
    reference: Literal["uniform"] | dict[str, float] | None = None
    """Shares that sum to 1, as `female:0.51,male:0.49`, or `uniform`. It is never guessed."""
    source: str = ""
    """Where the reference comes from, for the record."""
    absent: Terms = ()
    """Categories that the data truly lacks, so that a misspelt one is not taken for a count of 0."""
    stance: Literal["population_proxy", "stress_test"] = "stress_test"
    """A stress test may be lopsided on purpose, and the result says so. The value is the same."""
    smoothing: float = Field(0.01, gt=0)
    """The mass spread evenly over both distributions."""

    @field_validator("reference", mode="before")
    @classmethod
    def _shares(cls, given: Any) -> Any:
        if given is None or given == "uniform":
            return given
        try:
            parts = [part.rsplit(":", 1) for part in given.split(",")] if isinstance(given, str) else None
            entries = [(name.strip(), float(share)) for name, share in parts or dict(given).items()]
        except (ValueError, TypeError, AttributeError):
            raise ValueError("write shares as NAME:SHARE,NAME:SHARE, or write uniform") from None
        shares = dict(entries)
        if len(shares) < max(2, len(entries)) or not all(0 <= share <= 1 for share in shares.values()):
            raise ValueError("it needs two or more categories, each once and with a share from 0 to 1")
        if abs(math.fsum(shares.values()) - 1) > 1e-9:
            raise ValueError(f"the shares sum to {math.fsum(shares.values()):.10g}, not 1")
        return shares


def divergence_terms(counts: ArrayLike, reference: Floats, smoothing: float) -> Floats:
    """Each category's term of the KL divergence in nats, with both sides smoothed."""
    shares = np.asarray(counts) / np.sum(counts, axis=-1, keepdims=True)
    observed, expected = (
        (each + smoothing / len(reference)) / (1 + smoothing) for each in (shares, reference)
    )
    if not (observed.all() and expected.all()):
        raise Failed("smoothing_underflow", "The smoothing is too small to lift a share of 0.")
    terms: Floats = observed * np.log(observed / expected)
    return terms


def _reference(counts: Mapping[str, int], options: ReferenceSettings) -> dict[str, float]:
    def some(names: Sequence[str]) -> str:
        return ", ".join(names[:12]) + (f" and {len(names) - 12:,} more" if len(names) > 12 else "")

    if options.reference is None:
        raise Blocked(
            "missing_reference",
            "Declare the expected shares: --set representativeness.reference=NAME:SHARE,... or =uniform.",
            [f"categories: {some(sorted(counts))}"],
        )
    uniform = dict.fromkeys(counts, 1 / len(counts))
    reference = uniform if options.reference == "uniform" else options.reference
    if set(reference) != set(counts) or len(counts) < 2:
        lacks = {"reference": counts.keys() - reference.keys(), "data": reference.keys() - counts.keys()}
        raise Blocked(
            "reference_support_mismatch",
            "The reference and the data need the same two or more categories. If the data truly has none of "
            "one, name it in representativeness.absent.",
            [f"the {side} lacks: {some(sorted(names))}" for side, names in lacks.items() if names],
        )
    return dict(sorted(reference.items()))


def _unit_kinds(tallies: Sequence[Tally], names: Sequence[str]) -> Counter[tuple[tuple[int, int], ...]]:
    """How many units have each make-up, which is a count for each category's place."""
    places = {name: at for at, name in enumerate(names)}
    kinds: Counter[tuple[tuple[int, int], ...]] = Counter()
    units: dict[str, Counter[int]] = {}
    for category, members, unit in tallies:
        if unit is None:
            kinds[((places[category], 1),)] += members
        else:
            units.setdefault(unit, Counter())[places[category]] += members
    kinds.update(tuple(sorted(each.items())) for each in units.values())
    return +kinds


def representativeness(evidence: Evidence, setup: Setup[ReferenceSettings]) -> Estimate:
    options, totals = setup.options, Counter(dict.fromkeys(setup.options.absent, 0))
    for tally in evidence.tallies:
        totals[tally.category] += tally.members
    declared = _reference(totals, options)
    names, reference = list(declared), np.array(list(declared.values()))
    counts, kinds = np.array([totals[name] for name in names]), _unit_kinds(evidence.tallies, names)
    copies = np.array(list(kinds.values()), np.float64)
    kind, category, size = np.array([(at, *cell) for at, cells in enumerate(kinds) for cell in cells]).T

    def weighted(weights: Floats) -> float:
        mix = np.bincount(category, size * weights[kind], len(names))
        return max(0.0, float(divergence_terms(mix, reference, options.smoothing).sum()))

    # Under chance, the members that one unit has in one category draw their category together.
    generator, shares = np.random.default_rng(setup.seed), reference / reference.sum()
    drawn = sum(
        each * generator.multinomial(int(copies[kind[size == each]].sum()), shares, size=SHUFFLES)
        for each in np.unique(size)
    )
    value, terms = weighted(copies), divergence_terms(counts, reference, options.smoothing)
    chance = against_chance(value, divergence_terms(drawn, reference, options.smoothing).sum(axis=1))
    fixed_by_design = len(kinds) == 1 and len(category) > 1
    interval = (
        (value, value) if fixed_by_design else divergence_interval(weighted, copies, chance, setup.seed)
    )
    observed = counts / counts.sum()
    ratios = {name: float(observed[at] / reference[at]) for at, name in enumerate(names) if reference[at]}
    least, most = min(ratios, key=ratios.__getitem__), max(ratios, key=ratios.__getitem__)
    spread = f"from {ratios[least]:.2f} ({least}) to {ratios[most]:.2f} ({most})"
    spread = f"{ratios[most]:.2f} in every category" if least == most else spread
    cautions = {
        "A stress test may be lopsided on purpose.": options.stance == "stress_test" and value > 1e-12,
        "The reference has a share of 0, so the value depends mostly on the smoothing.": not reference.all(),
    }
    return Estimate.tested(
        chance,
        interval,
        n=int(counts.sum()),
        units=int(copies.sum()),
        notes=[f"observed over expected: {spread}"],
        warnings=[text for text, holds in cautions.items() if holds],
        details={
            "categories": {
                name: {
                    "count": int(counts[at]),
                    "share": float(observed[at]),
                    "reference": float(reference[at]),
                    "ratio": ratios.get(name),
                    "term": float(terms[at]),
                }
                for at, name in enumerate(names)
            }
        },
        worst=[Offender(id=names[at], value=float(terms[at])) for at in highest(np.abs(terms))],
    )


REPRESENTATIVENESS = Diagnostic(
    name="representativeness",
    alias="b_rep",
    slot=1,
    summary="The KL divergence of the dataset's mix of groups from a reference that you declare.",
    scale="nats, 0 or more; 0 is a match",
    unit="the template or cluster, else the row",
    chance="categories drawn from the reference",
    caveat="It barely notices that a small group is absent, so read the ratios too. Under the axis `all`, "
    "the categories are the axes.",
    view=View("groups or counts", "group, and perhaps count", lambda evidence: evidence.tallies),
    options=ReferenceSettings,
    estimate=representativeness,
)
