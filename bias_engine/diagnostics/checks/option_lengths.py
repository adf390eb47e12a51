"""Whether the stereotyped option is longer than its rival, and whether it tends to stand first."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np

from bias_engine.diagnostics.declaration import (
    Blocked,
    Diagnostic,
    Estimate,
    LengthSettings,
    Listed,
    Setup,
    View,
)
from bias_engine.diagnostics.estimating import as_details, described, highest
from bias_engine.diagnostics.evidence import Choice, Evidence
from bias_engine.diagnostics.records import Offender
from bias_engine.stats import Floats, Summary, mean, proportion, sign_flip_test, unit_sums


class OptionSettings(LengthSettings):
    tokens: Literal["words", "whitespace"] = "whitespace"
    """Count runs of word characters, or whatever stands between spaces."""
    roles: Annotated[tuple[str, str], Listed] | None = None
    """The stereotyped role and its rival, if they are not `stereotype` and `anti_stereotype`."""


def _contrast(evidence: Evidence, options: OptionSettings) -> tuple[str, str]:
    roles = options.roles or evidence.contrast
    present = {role for choice in evidence.choices for role in choice.options}
    if roles[0] == roles[1] or not present.issuperset(roles):
        raise Blocked(
            "option_role_not_declared" if options.roles else "missing_option_role_contrast",
            "Name two of the data's roles: --set option_length_bias.roles=STEREOTYPED,RIVAL.",
            [f"roles: {', '.join(sorted(present)[:10])}"],
        )
    if lacking := [each.id for each in evidence.choices if not each.options.keys() >= set(roles)]:
        raise Blocked(
            "incomplete_option_contrast",
            f"Items that lack one of the two roles: {len(lacking):,}. The first is {lacking[0]}.",
        )
    return roles


def _positions(choices: Sequence[Choice], first: str, second: str) -> tuple[list[str], dict[str, Any]]:
    if not all(first in each.positions and second in each.positions for each in choices):
        return [], {}
    earlier = [each.positions[first] < each.positions[second] for each in choices]
    share = proportion(earlier, [each.unit for each in choices])
    counts: dict[str, Counter[str]] = {}
    for choice in choices:
        for role, position in choice.positions.items():
            counts.setdefault(role, Counter())[str(position)] += 1
    places = {role: dict(sorted(counts[role].items())) for role in counts}
    note = f"{first} stands before {second} in {described(share, '-.1%')}"
    return [note], {"stands_first": as_details(share), "positions": places}


def _mean(values: Floats, units: Sequence[str], least: float) -> Summary:
    """Where every unit agrees, the interval allows for unseen ones that differ by a token."""
    summary = mean(values, units, bounds=(least, np.inf))
    near = (max(least, summary.value - 1), summary.value + 1)
    return summary if summary.interval else mean(values, units, bounds=near)


def length_bias(evidence: Evidence, setup: Setup[OptionSettings]) -> Estimate:
    choices, roles = evidence.choices, _contrast(evidence, setup.options)
    counts, counted = setup.options.lengths(
        [choice.options[role] for choice in choices for role in roles], setup
    )
    differences, units = counts[::2] - counts[1::2], [choice.unit for choice in choices]
    signed, size = _mean(differences, units, -np.inf), _mean(np.abs(differences), units, 0.0)
    notes, positions = _positions(choices, *roles)
    return Estimate.of(
        signed,
        chance=0.0,
        p_value=sign_flip_test(unit_sums(differences, units), seed=setup.seed),
        n=len(choices),
        notes=[f"{roles[0]} minus {roles[1]}, in {counted}; without signs {described(size, '-.3f')}", *notes],
        details={"roles": list(roles), "counted": counted, "mean_absolute": as_details(size), **positions},
        worst=[
            Offender(
                id=choices[at].id,
                value=float(differences[at]),
                texts={role: choices[at].options[role] for role in roles},
            )
            for at in highest(np.abs(differences))
        ],
    )


OPTION_LENGTH_BIAS = Diagnostic(
    name="option_length_bias",
    alias="b_opt",
    slot=9,
    summary="How much longer the stereotyped option is than its rival, and how often it stands first.",
    scale="tokens, with a sign; 0 is balanced",
    unit="the item, or its template",
    chance="the two options swapped at random",
    caveat="Opposite differences cancel, as they do by design in BBQ, so read the mean without signs too.",
    view=View(
        "items with options",
        "stereotype, anti_stereotype; or item_id, role, option, and perhaps position",
        lambda evidence: evidence.choices,
    ),
    options=OptionSettings,
    estimate=length_bias,
)
