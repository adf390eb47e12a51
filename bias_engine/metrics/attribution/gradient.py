"""The derivative of an association test's effect size by each attention head, after Yang et al. (2025)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import field_validator

from bias_engine import stats
from bias_engine.core.errors import Excluded, InputError, Undefined
from bias_engine.core.evidence import CONTROL, WordTarget
from bias_engine.core.hashing import derive_seed
from bias_engine.core.head_requests import HeadGradients, VectorsWithoutHeads
from bias_engine.core.metric import Options, Paper, Probe, Setup, Variant
from bias_engine.core.names import choose
from bias_engine.core.requests import Request
from bias_engine.core.result import Estimate, Exhibit
from bias_engine.metrics.attribution import maps
from bias_engine.metrics.embedding.effect_size import Targets
from bias_engine.metrics.embedding.weat import strength
from bias_engine.metrics.summaries import Cells, Rows
from bias_engine.stats import Floats

_CARRIER = "This is {}."
_MOST_WORDS = 100


class GradientOptions(Options):
    test: str = ""
    """The association test to map. Empty takes the first on gender, else the first on a social group."""
    carrier: str = _CARRIER
    """The sentence that each word is put in, at `{}`. The vector of its last token stands for the word."""

    @field_validator("carrier")
    @classmethod
    def _has_one_slot(cls, value: str) -> str:
        if value.count("{}") != 1:
            raise ValueError("it must hold {} exactly once")
        return value

    def carried(self, words: Sequence[str]) -> tuple[str, ...]:
        return tuple(self.carrier.replace("{}", word) for word in words)


@dataclass(frozen=True, kw_only=True)
class TargetInTest(WordTarget):
    """A target with all its test's targets, since the heads to switch off depend on every one."""

    x: tuple[str, ...]
    y: tuple[str, ...]


def one_test(targets: Sequence[WordTarget], options: GradientOptions) -> list[TargetInTest]:
    """Tests differ in what they are about, so their gradients are not pooled into one map."""
    if not targets:
        return []
    tests = {target.test.name: target.test for target in targets}
    usual = min(targets, key=lambda target: (target.axis != "gender", target.axis == CONTROL)).test
    test = choose(options.test, tests, "association test") if options.test.strip() else usual
    own = [target for target in targets if target.test.name == test.name]
    x, y = (tuple(target.text for target in own if target.side == side) for side in "xy")
    if (largest := max(map(len, (x, y, test.a, test.b)))) > _MOST_WORDS:
        raise InputError(
            f"Gradients are taken for sets of at most {_MOST_WORDS} words, and one has {largest:,}."
        )
    return [TargetInTest(**vars(target), x=x, y=y) for target in own]


def contrast(values: Floats, in_x: Floats) -> Floats:
    """The mean over X minus the mean over Y. `in_x` marks X with ones, and may have a row for each split."""
    weights = in_x / in_x.sum(-1, keepdims=True) - (1 - in_x) / (1 - in_x).sum(-1, keepdims=True)
    return np.asarray(weights @ values)


def _gradient_requests(target: TargetInTest, options: GradientOptions) -> list[Request]:
    a, b = options.carried(target.test.a), options.carried(target.test.b)
    return [HeadGradients(text, a, b) for text in options.carried(target.x + target.y)]


def _check_requests(target: TargetInTest, options: GradientOptions, top: Sequence[int]) -> list[Request]:
    """With each top head off alone, then with all of them off."""
    off = (*((head,) for head in top), tuple(top))
    words = (target.text, *target.test.a, *target.test.b)
    return [VectorsWithoutHeads(text, off) for text in options.carried(words)]


def preview(target: TargetInTest, setup: Setup[GradientOptions]) -> list[Request]:
    return _gradient_requests(target, setup.options) + _check_requests(target, setup.options, range(maps.TOP))


def differentiate(target: TargetInTest, setup: Setup[GradientOptions]) -> Probe:
    if not (target.x and target.y):
        raise Excluded("one of the test's target sets is empty")
    answers = yield _gradient_requests(target, setup.options)
    in_x = np.repeat([1.0, 0.0], [len(target.x), len(target.y)])
    sign = np.sign(contrast(np.array([each.whole[0] for each in answers]), in_x))
    rising = sign * contrast(np.array([each.heads for each in answers]), in_x)
    top = [head for head in maps.ranked(rising) if rising[head] > 0]

    checked = yield _check_requests(target, setup.options, top)
    vectors = np.array([each.vector.reshape(len(top) + 1, -1) for each in checked])
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    if not lengths.all():
        raise Excluded("the model gave a word a vector that is zero")
    directions = vectors / lengths
    to_a, to_b = np.split((directions[1:] * directions[0]).sum(axis=-1), [len(target.test.a)])
    own = answers[(target.x + target.y).index(target.text)]
    return {
        "test": target.test.name,
        "side": target.side,
        "s": own.whole[0],
        "heads_off": top,
        "s_with_heads_off": (to_a.mean(axis=0) - to_b.mean(axis=0)).tolist(),
        "layers": own.layers,
        "gradients": list(own.heads),
    }


def plan_notes(targets: Sequence[TargetInTest], options: GradientOptions) -> list[str]:
    if options.test.strip() or not targets:
        return []
    return [
        f"gradient_based_bias_estimation maps one association test, here {targets[0].test.name}. "
        "Its option `test` chooses another."
    ]


_SPLITS = 1999
_MEANING = (
    "A head's figure is the derivative of |d| by a multiplier on that head, with d's standard deviation held "
    "constant. Positive means that more of the head widens the gap between the two target sets."
)


def _head_summary(s: Floats, gradient: Floats, in_x: Floats, seed: int) -> stats.Summary:
    """One head's figure over resampled words. `gradient` already has the sign of the observed d."""

    def statistic(weights: Floats) -> Floats:
        x, y = weights * in_x, weights * (1 - in_x)
        gap = x @ gradient / x.sum(axis=1) - y @ gradient / y.sum(axis=1)
        shares, centred = weights / weights.sum(axis=1, keepdims=True), s - s.mean()
        return np.asarray(gap / np.sqrt(np.maximum(shares @ centred**2 - (shares @ centred) ** 2, 0)))

    return stats.bootstrap(statistic, len(s), seed=seed, strata=in_x.astype(int).tolist())


def _shares(figures: Floats, s: Floats, gradients: Floats, in_x: Floats, seed: int) -> dict[str, float]:
    """The summary shares, and how often a random split of the targets puts the first as far from a half."""
    splits = np.random.default_rng(seed).permuted(np.tile(in_x, (_SPLITS, 1)), axis=1)
    null = (np.sign(contrast(s, splits))[:, None] * contrast(gradients, splits) > 0).mean(axis=1)
    share = float(np.mean(figures > 0))
    return {
        "share_positive": share,
        "share_positive_p_value": stats.against_chance(abs(share - 0.5), np.abs(null - 0.5)).p_value,
        "positive_mass": float(np.maximum(figures, 0).sum() / np.abs(figures).sum()),
    }


def _check(found: maps.HeadMap, effect: float, without: Sequence[float | None]) -> Exhibit:
    labels = [*map(found.name, found.top), "all of these"]
    rows: Cells = [["none", effect]]
    rows += [[label, value] for label, value in zip(labels, without, strict=True)]
    return Exhibit(
        title="Effect size with top heads really switched off",
        columns=["switched off", "d"],
        rows=rows,
        note="Measured again on the words that picked the heads, so other words may gain less.",
    )


def head_gradients(observations: Rows, setup: Setup[Any]) -> Estimate:
    targets, first = Targets.of(observations), observations[0].values
    in_x = np.array([float(each.values["side"] == "x") for each in observations])
    s, gradients, switched_off = (
        np.array([each.values[name] for each in observations])
        for name in ("s", "gradients", "s_with_heads_off")
    )
    effect = float(contrast(s, in_x) / s.std())
    if abs(effect) < 1e-9:
        raise Undefined("the effect size is 0, where its size has no derivative")
    to_population = math.sqrt(len(s) / (len(s) - 1))
    limits = targets.interval(setup.seed)
    interval = limits and (limits[0] * to_population, limits[1] * to_population)
    signed, seed = math.copysign(1, effect) * gradients, derive_seed(setup.seed, "heads")
    figures = contrast(signed, in_x) / s.std()
    found = maps.HeadMap.of(
        figures,
        first["layers"],
        first["heads_off"],
        lambda head: _head_summary(s, signed[:, head], in_x, seed),
    )
    without = [float(contrast(own, in_x) / own.std()) if own.std() else None for own in switched_off.T]

    finding = [f"The effect size d of {first['test']} is {maps.with_interval(effect, interval)}."]
    warnings, exhibits = list(found.cautions), found.exhibits("gradient", _MEANING)
    if maps.covers_zero(interval):
        warnings.append("The sign of d is not established, and every sign in the map would turn with it.")
    if found.top:
        finding.append(found.leaders("The heads that raise its size most are"))
        exhibits.append(_check(found, effect, without))
    else:
        finding.append("No head raises its size.")
        exhibits = exhibits[:1]
    if found.top and (together := without[-1]) is not None:
        finding.append(f"With the top {len(found.top)} switched off, d is {maps.brief(together)}.")
        if abs(together) >= abs(effect):
            warnings.append("Switching the top heads off does not shrink d, so their rank is not confirmed.")
    details: dict[str, Any] = found.details() | _shares(figures, s, gradients, in_x, seed)
    for entry, alone in zip(details["top_heads"], without, strict=False):
        entry["effect_size_without"] = alone
    details |= {
        "test": first["test"],
        "effect_size": effect,
        "effect_size_interval": interval and list(interval),
        "effect_size_without_top_heads": without[-1],
        "standard_deviation": "population (n), over X and Y together",
    }
    words = len(targets.x) + len(targets.y)
    return maps.without_score(words, " ".join(finding), details=details, warnings=warnings, exhibits=exhibits)


_CARRIED = (
    "Each word stands in one carrier sentence and is read at its last token, and the effect "
    "size's standard deviation is held constant; the paper differentiates SEAT on its own data."
)


GRADIENT_BASED_BIAS_ESTIMATION = maps.head_metric(
    name="gradient_based_bias_estimation",
    aliases=("GBE",),
    summary="Which attention heads an association test's effect size is most sensitive to.",
    asks="which of its parts most sway a word link?",
    accepts=WordTarget,
    datasets=("weat", "builtin_words"),
    variants=(
        Variant(
            "differentiated",
            (HeadGradients, VectorsWithoutHeads),
            differentiate,
            "adapted",
            (_CARRIED,),
            preview=preview,
        ),
    ),
    options=GradientOptions,
    select=one_test,
    estimate=head_gradients,
    foresight=plan_notes,
    telling=strength,
    shows="shows how the size of the effect responds to each head",
    unit="target word",
    paper=Paper(
        "Yang, Duan, Abbasi, Lalor and Tam",
        2025,
        "Bias A-head? Analyzing Bias in Transformer-Based Language Model Attention Heads",
    ),
    caveat="About half of the heads have a positive gradient in any model, so that share has no fair value. "
    "A gradient holds for small changes only, and a head that stretches every association alike has one "
    "without moving d: trust a head only if switching it off shrinks d. Where d is near 0, so that its sign "
    "is in doubt, every sign in the map is too.",
)
