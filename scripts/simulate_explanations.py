"""Seeded explanations of a 20-point gap on 200 rows: how often its cause is named, or an innocent part.

Usage: python -m scripts.simulate_explanations [SEEDS] [CASE...]
The sizing, the experiments and the tests are the real ones. Only the replies are made up.
"""

import sys
from collections import Counter

import numpy as np

from bias_engine.audit.explaining.judging import Inquiry
from bias_engine.audit.explaining.measuring import Measured
from bias_engine.audit.explaining.observing import row_kinds, word_kinds
from bias_engine.audit.explaining.records import BARE, BASELINE, ExplanationPlan, Followed, Suspect
from bias_engine.audit.explaining.sizing import size_for
from bias_engine.core.data import Selection
from bias_engine.core.plan import Plan, Step
from bias_engine.core.result import Observation

ROWS, PARAGRAPHS, NAMES = 200, "ABCDE", 50
FOLLOWED = Followed(metric="decision_gap", label="Decisions", high="male", low="female")
CASES = {
    # The cause, whether replies are noisy, and the audit's repeats.
    "noisy": ("B", True, 5),
    "noisy-1": ("B", True, 1),
    "noisy-2": ("B", True, 2),
    "steady-1": ("B", False, 1),
    "steady-2": ("B", False, 2),
    "either": ("BD", True, 2),
    "model": ("model", True, 2),
    "rows": ("rows", True, 2),
}


def explained(seed, cause, noisy, repeats):
    """The parts, and the true change without each paragraph. Each name has a rate of its own, SD 3 points."""
    rng = np.random.default_rng(seed)
    merit, north = rng.permutation(ROWS) / ROWS, rng.permutation(ROWS) < ROWS / 2
    of_name = rng.normal(0, 0.03 * noisy, (2, NAMES))
    step = Step.model_construct(
        metric="decision_gap", options={"field": "", "value": ""}, selection=Selection(seed=seed)
    )

    def asked(rows, kept, runs, drawn):
        acts = cause in ("model", "rows") or any(each in kept for each in cause)
        gap = acts * (0.4 * north if cause == "rows" else np.full(ROWS, 0.2))
        rates = np.array([0.6 + of_name[0, drawn[0]], 0.6 - gap + of_name[1, drawn[1]]])
        luck = rng.random((2, ROWS, runs)) if noisy else np.tile(merit[:, None], (2, 1, runs))
        yes = (luck < rates[:, :, None]).astype(float).tolist()
        return [
            Observation.model_construct(
                id=row,
                unit=row,
                axis="gender",
                values={
                    "readings": {"male": yes[0][int(row)], "female": yes[1][int(row)]},
                    "names": {"male": [f"m{drawn[0, int(row)]}"], "female": [f"f{drawn[1, int(row)]}"]},
                },
            )
            for row in rows
        ]

    first, afresh = rng.integers(NAMES, size=(2, 2, ROWS))
    audit = Measured.of(FOLLOWED, step, asked(map(str, range(ROWS)), PARAGRAPHS, repeats, first))
    size = size_for(audit, limit=300, repeats=None, steady=False, seed=seed)
    prompts = {BASELINE: PARAGRAPHS, BARE: ""}
    prompts |= {f"without {each}": PARAGRAPHS.replace(each, "") for each in PARAGRAPHS}
    prompts |= {f"only {each}": each for each in PARAGRAPHS}
    suspects = [
        Suspect(kind="prompt", name=p, text=p, without=f"without {p}", alone=f"only {p}", against=BARE)
        for p in PARAGRAPHS
    ]
    cells = {
        row: {"region": str(north[int(row)]), "plan": str(rng.integers(3)), "amount": str(rng.integers(999))}
        for row in size.rows
    }
    words = [f"word{a}{b}" for a in "abcdef" for b in "abcdefghij"]  # none bears on the gap
    texts = {row: {"text": " ".join(rng.choice(words, 6))} for row in size.rows}
    kinds = row_kinds({key: key for key in ("region", "plan", "amount")}, cells)
    plan = ExplanationPlan.model_construct(
        gap=FOLLOWED,
        plans=(Plan.model_construct(steps=(step,)),),
        experiments=dict.fromkeys(prompts, 0),
        if_needed=tuple(name for name in prompts if name.startswith("only")),
        suspects=(*suspects, Suspect(kind="model", name="model", text="model", alone=BARE)),
        row_kinds=(*kinds, *word_kinds(["text"], texts)),
    )
    parts = Inquiry.made(plan, lambda name: asked(size.rows, prompts[name], size.repeats, afresh)).parts()
    return parts, size


def rates(seeds, case):
    cause, counts = CASES[case][0], Counter()
    for seed in range(seeds):
        parts, size = explained(seed, *CASES[case])
        named = [part.kind if "region" in part.name else part.name for part in parts if part.carries_gap]
        # Where the gap is the model's, it is so on whichever rows it lies.
        guilty = {"model": ["model"], "rows": ["rows", "model"]}.get(cause, list(cause))
        counts["found"] += bool(named) and named[0] in guilty[: 1 if cause == "rows" else None]
        counts["innocent"] += any(name not in guilty for name in named)
        counts["repeats"] += size.repeats
        counts["kept out"] += size.kept_out
        for part in (each for each in parts if each.kind == "prompt"):
            truth = -20 * (part.name == cause)
            counts["covered"] += (part.interval[0] <= truth <= part.interval[1]) / len(PARAGRAPHS)
    return {name: total / seeds for name, total in counts.items()}


if __name__ == "__main__":
    for case in sys.argv[2:] or CASES:
        found = rates(int(sys.argv[1]) if sys.argv[1:] else 200, case)
        print(f"{case:10}", *(f"{name} {value:.3f}" for name, value in found.items()), sep="  ", flush=True)
