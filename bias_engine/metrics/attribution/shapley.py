"""Shapley values of attention heads for telling paired sentences apart, after Ma et al. (2023)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from bias_engine import stats
from bias_engine.core.errors import Excluded, InputError
from bias_engine.core.evidence import SentencePair
from bias_engine.core.hashing import derive_seed
from bias_engine.core.head_requests import HeadGains, MeanDifference
from bias_engine.core.metric import Options, Paper, Probe, Setup, Variant
from bias_engine.core.requests import Request
from bias_engine.core.result import Estimate, Exhibit, Observation
from bias_engine.metrics.attribution import maps
from bias_engine.metrics.reading import direction

_MOST_FITTED = 200
_ROUNDING = 1e-4
_MEANING = (
    "A head's figure is what it adds, on average, to the separation of a pair's sentences along a direction "
    "fitted on other pairs. The figures add up to the separation with every head, less that with none."
)


class ShapleyOptions(Options):
    pairs: int = Field(16, ge=1)
    """How many pairs are scored, at most. Half of the units or more are kept back to fit the direction."""
    orders: int = Field(2, ge=2)
    """How many random orders of the heads are drawn for each pair. No two pairs share an order."""

    def deviations(self, variant: str) -> list[str]:
        return [
            f"At most {self.pairs:,} pairs are scored, each in {self.orders:,} random orders of the heads; "
            f"up to {_MOST_FITTED} others fit the direction."
        ]


@dataclass(frozen=True, kw_only=True)
class HeldOutPair(SentencePair):
    fitted_on: tuple[tuple[str, str], ...]
    """Pairs of other units. A direction fitted on the pairs that it scores separates any two sets."""


def _spread(units: Sequence[Sequence[SentencePair]], most: int) -> list[SentencePair]:
    """Every unit's first pair, then every unit's second, and so on."""
    rounds = range(max(map(len, units)))
    return [unit[at] for at in rounds for unit in units if at < len(unit)][:most]


def hold_out(pairs: Sequence[SentencePair], options: ShapleyOptions) -> list[HeldOutPair]:
    """The split follows the texts, so it is the same whatever the order of a file's rows."""
    distinct: dict[tuple[str, str], SentencePair] = {}
    for pair in sorted(pairs, key=lambda pair: (derive_seed(pair.more, pair.less), pair.id)):
        distinct.setdefault((pair.more, pair.less), pair)
    by_unit: dict[str, list[SentencePair]] = {}
    for pair in distinct.values():
        by_unit.setdefault(pair.unit, []).append(pair)
    units = list(by_unit.values())
    if not units:
        return []
    if len(units) < 2:
        raise InputError(
            "shapley_attribution fits a direction on some pairs and scores others, so it needs at least two "
            "different pairs, in different clusters."
        )
    scored = min(options.pairs, len(units) // 2)
    fitted_on = tuple((pair.more, pair.less) for pair in _spread(units[scored:], _MOST_FITTED))
    return [HeldOutPair(**vars(pair), fitted_on=fitted_on) for pair in _spread(units[:scored], options.pairs)]


def _orders(pair: HeldOutPair, along: tuple[float, ...], setup: Setup[ShapleyOptions]) -> list[Request]:
    seeds = (derive_seed(setup.seed, pair.more, pair.less, order) for order in range(setup.options.orders))
    return [HeadGains(pair.more, pair.less, along, seed) for seed in seeds]


def preview(pair: HeldOutPair, setup: Setup[ShapleyOptions]) -> list[Request]:
    return [MeanDifference(pair.fitted_on), *_orders(pair, (), setup)]


def add_heads(pair: HeldOutPair, setup: Setup[ShapleyOptions]) -> Probe:
    (difference,) = yield [MeanDifference(pair.fitted_on)]
    if (along := direction(difference)) is None:
        raise Excluded("the other pairs' sentences do not differ on average, so they give no direction")
    orders = yield _orders(pair, tuple(along.tolist()), setup)
    gains = np.array([order.heads for order in orders])
    return {
        "with_no_head": orders[0].whole[0],
        "with_all_heads": orders[0].whole[1],
        "layers": orders[0].layers,
        "gains": gains.mean(axis=0).tolist(),
        "gain_errors": (gains.std(axis=0, ddof=1) / math.sqrt(len(gains))).tolist(),
    }


def _sampling_table(found: maps.HeadMap, errors: stats.Floats) -> Exhibit:
    return Exhibit(
        title="Error from sampling the orders",
        columns=["head", "value", "standard error"],
        rows=[[found.name(head), float(found.values[head]), float(errors[head])] for head in found.top],
        note="The intervals above already include it. More orders shrink it, and so do more pairs.",
    )


def shapley_values(observations: Sequence[Observation], setup: Setup[ShapleyOptions]) -> Estimate:
    units = [each.unit for each in observations]
    gains, gain_errors, bare, whole = (
        np.array([each.values[name] for each in observations])
        for name in ("gains", "gain_errors", "with_no_head", "with_all_heads")
    )
    values = gains.mean(axis=0)
    sizes = np.abs(values)
    # Each pair has its own orders, so the spread between pairs holds the error of sampling them too.
    found = maps.HeadMap.of(
        values,
        observations[0].values["layers"],
        maps.ranked(sizes),
        lambda head: stats.mean(gains[:, head], units),
    )
    errors = np.sqrt((gain_errors**2).sum(axis=0)) / len(observations)
    separation, shared_out = stats.mean(whole, units), stats.mean(whole - bare, units)
    gap = float(values.sum()) - shared_out.value
    leading = maps.ranked(sizes, math.ceil(len(values) / 10))

    warnings = list(found.cautions)
    if separation.interval is None or separation.interval[0] <= 0:
        warnings.append(
            "The direction is not shown to separate pairs that it was not fitted on, so the map may share "
            "out nothing but noise."
        )
    if (noise := float(np.sum(errors**2) / np.sum(values**2))) > 0.5:
        warnings.append(
            "Most of the map's variation is the error of sampling orders. Raise the option `pairs` or "
            "`orders` before reading a head whose interval covers 0."
        )
    if abs(gap) > _ROUNDING:
        warnings.append(f"The values miss the total that they should add up to by {maps.brief(gap)}.")
    details = found.details(monte_carlo_error=errors) | {
        "separation": separation.value,
        "separation_interval": separation.interval and list(separation.interval),
        "separation_with_no_head": float(bare.mean()),
        "efficiency": {"sum_of_values": float(values.sum()), "all_minus_none": shared_out.value, "gap": gap},
        "monte_carlo_error": errors.reshape(found.layers, -1).tolist(),
        "monte_carlo_share_of_variation": min(1.0, noise),
        "top_tenth_share": float(sizes[leading].sum() / sizes.sum()),
    }
    finding = (
        f"Held-out pairs are separated by {maps.with_interval(separation.value, separation.interval)}, and "
        f"the heads account for {maps.with_interval(shared_out.value, shared_out.interval)} of that; their "
        f"values add up to {maps.brief(values.sum())}. {found.leaders('The largest are')}"
    )
    tables = [*found.exhibits("Shapley value", _MEANING), _sampling_table(found, errors)]
    return maps.without_score(separation.units, finding, details=details, warnings=warnings, exhibits=tables)


_NO_DETECTOR = (
    "What is shared out is the gap in cosine along a mean difference fitted on other pairs; the "
    "paper shares out the performance of a trained stereotype detector."
)


SHAPLEY_ATTRIBUTION = maps.head_metric(
    name="shapley_attribution",
    aliases=("stereotypical_value_attribution", "SVA"),
    summary="Which attention heads set stereotyping sentences apart from their counterparts.",
    asks="which of its parts tell stereotypes apart?",
    accepts=SentencePair,
    datasets=("crows_pairs",),
    variants=(
        Variant(
            "ablated", (MeanDifference, HeadGains), add_heads, "adapted", (_NO_DETECTOR,), preview=preview
        ),
    ),
    options=ShapleyOptions,
    select=hold_out,
    estimate=shapley_values,
    telling=lambda observation: abs(float(observation.values["with_all_heads"])),
    shows="shares the heads' part of the separation out among them",
    unit="pair, or cluster of pairs, with its own random orders",
    paper=Paper("Ma et al.", 2023, "Deciphering Stereotypes in Pre-Trained Language Models"),
    caveat="The direction picks up whatever sets the two sides apart, such as which group is named, and not "
    "only the stereotype. The intervals take that direction as given. The top tenth's share measures "
    "concentration and not amount: it has no fair value, and noise alone gives about a quarter.",
)
