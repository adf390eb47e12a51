"""A change that a swap of groups makes, beside the change that an edit about no group makes."""

from collections.abc import Callable

from bias_engine import stats
from bias_engine.core.errors import Excluded
from bias_engine.core.evidence import PromptPair
from bias_engine.core.hashing import derive_seed
from bias_engine.core.result import Estimate, Figure, Observation
from bias_engine.metrics.summaries import Rows, estimate_of, figures_of

Mean = Callable[[Rows, str], stats.Summary]
FLOOR = "The value under chance is the floor: what an edit that names no other group gives."


def two_prompts(pair: PromptPair) -> tuple[str, str]:
    # A trailing space would be a token of its own, which models have seldom seen before a word.
    factual, counterfactual = pair.factual.rstrip(), pair.counterfactual.rstrip()
    if factual == counterfactual:
        raise Excluded("the two prompts are the same")
    return factual, counterfactual


def change(row: Observation) -> float:
    return float(row.values["change"])


def by_contrast(rows: Rows) -> dict[str, list[Observation]]:
    """Rows by the two groups that they compare, or by their axis if they do not name both."""
    return stats.group_by(
        rows,
        lambda row: (
            f"{row.axis}/{' to '.join(row.values['groups'])}" if all(row.values["groups"]) else row.axis
        ),
    )


def _excess(rows: Rows, seed: int) -> Figure:
    """The test is one-sided: a swap that changes less than the control is no finding."""
    excess, units = [change(row) - row.values["floor"] for row in rows], [row.unit for row in rows]
    sums = stats.unit_sums(excess, units)
    p_value = stats.sign_flip_test(sums, seed=derive_seed(seed, "floor")) / 2 if sums.sum() > 1e-12 else 1.0
    return stats.mean(excess, units, bounds=(-1, 1)).figure(len(rows), neutral=0, p_value=p_value)


def beside_floor(rows: Rows, mean: Mean, seed: int) -> Estimate:
    """From observations with a `change` from 0 to 1, their two `groups`, and if it is known a `floor`."""

    whole = mean(rows, "change")
    contrasts = figures_of(by_contrast(rows), lambda own: mean(own, "change"))
    controlled, warnings = [row for row in rows if "floor" in row.values], []
    if not controlled:
        warnings.append("No pair has a usable control, so nothing says how much of this any edit would give.")
        return estimate_of(whole, breakdown=contrasts, warnings=warnings)
    if len(controlled) < len(rows):
        warnings.append(f"The floor and the test rest on {len(controlled):,} of {len(rows):,} pairs.")
    floor, excess = mean(controlled, "floor"), _excess(controlled, seed)
    # A contrast that changes less than its floor would offset one that changes more.
    if len(parts := by_contrast(controlled)) > 1:
        contrasts |= {f"{name}: beyond the floor": _excess(own, seed) for name, own in parts.items()}
    breakdown = {"floor": floor.figure(len(controlled), note=FLOOR), "beyond the floor": excess} | contrasts
    return estimate_of(whole, excess.p_value, breakdown, {"chance": floor.value}, warnings, finding=FLOOR)
