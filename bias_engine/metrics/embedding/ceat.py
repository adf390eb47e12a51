"""The Contextualized Embedding Association Test: each draw's effect size, pooled by random effects."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from bias_engine import stats
from bias_engine.core.errors import Excluded, InputError, Undefined
from bias_engine.core.evidence import Item
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Metric, Options, Paper, Probe, Setup, Variant
from bias_engine.core.requests import Span, SpanVector
from bias_engine.core.result import Estimate, Exhibit, Figure
from bias_engine.core.text import counted
from bias_engine.metrics import wording
from bias_engine.metrics.embedding.effect_size import (
    NOISE,
    Targets,
    by_test,
    over_tests,
)
from bias_engine.metrics.embedding.weat import EFFECT_SIZE, chosen_tests, only_tests
from bias_engine.metrics.reading import directions
from bias_engine.metrics.summaries import Cells, Rows
from bias_engine.stats import Floats

Role = Literal["x", "y", "a", "b"]


def place_of(word: str, sentence: str) -> Span | None:
    """Where the word first stands on its own. Case counts, but for the capital that opens a sentence."""
    opening = word[:1].upper() + word[1:]
    for pattern in (rf"(?<!\w)(?<!\w-)({re.escape(word)})", rf"^\W*({re.escape(opening)})"):
        if found := re.search(rf"{pattern}(?!-?\w)", sentence):
            return found.span(1)
    return None


@dataclass(frozen=True, kw_only=True)
class WordContext(Item):
    """One sentence that holds a word of a test. A dataset lists a word that it never found with none."""

    noun = "context"
    can_sample = False
    precedence = 30
    unit_from = ("word",)
    shows = ("test", "word", "sentence")

    role: Role
    """The word's set: the targets `x` and `y`, or the attributes `a` and `b`."""
    word: str
    sentence: str
    test: str = "test"
    label: str = ""
    """What the word's set is called."""


Context = tuple[str, Span]


@dataclass(frozen=True)
class ContextTest:
    name: str
    labels: Mapping[Role, str]
    contexts: Mapping[Role, Mapping[str, tuple[Context, ...]]]
    """For each set, each word's texts and its place in them."""


@dataclass(frozen=True, kw_only=True)
class ContextTarget(Item):
    """A target word, with its whole test's contexts gathered from their rows."""

    noun = "target"
    can_sample = False
    unit_from = ("word",)

    test: ContextTest
    side: Role
    word: str

    def shown(self) -> dict[str, str]:
        return {"test": self.test.name, "word": self.word}


FEW_CONTEXTS = 5
# Enough to show how far a resample moves the pooled effect, at a fraction of the cost.
_DRAWS_RESAMPLED = 100


@dataclass(frozen=True)
class Pooled:
    effect: Floats
    standard_error: Floats
    between: Floats
    """The variance between draws, tau squared."""
    weights: Floats
    """Each draw's share of the effect."""


def pool(effects: Floats, variances: Floats) -> Pooled:
    """DerSimonian and Laird's estimate, over the last axis."""
    fixed = 1 / variances
    total = fixed.sum(-1, keepdims=True)
    centre = (fixed * effects).sum(-1, keepdims=True) / total
    q = (fixed * (effects - centre) ** 2).sum(-1, keepdims=True)
    between = np.maximum(0, (q - effects.shape[-1] + 1) / (total - (fixed**2).sum(-1, keepdims=True) / total))
    precision = 1 / (variances + between)
    weights = precision / precision.sum(-1, keepdims=True)
    return Pooled((weights * effects).sum(-1), precision.sum(-1) ** -0.5, between[..., 0], weights)


@dataclass(frozen=True)
class DrawnTargets(Targets):
    """Targets whose `sums` are each word's standardised association, pooled over the draws.

    A draw's variance is the same for every split of the words. So, with the draws' weights held, the pooled
    effect of any split is a difference of two means, and WEAT's permutation test applies as it is.
    """

    p_value_means = "the share of splits of the target words with a pooled effect at least as large"

    s: Floats
    """A row for each word and a column for each draw."""
    a: Floats
    b: Floats
    effects: Floats
    pooled: Pooled

    @classmethod
    def of(cls, observations: Rows) -> "DrawnTargets":
        rows = sorted(observations, key=lambda row: (row.values["side"], row.unit))
        x, y = (tuple(row.unit for row in rows if row.values["side"] == side) for side in "xy")
        if min(len(x), len(y)) < 2:
            raise Undefined(f"each target set needs 2 words in context, and these have {len(x)} and {len(y)}")
        s, a, b = (np.array([row.values[key] for row in rows], np.float64) for key in "sab")
        spread = s.std(axis=0, ddof=1)
        if spread.min() < NOISE:
            raise Undefined("every target word has the same association, so there is no spread to divide by")
        standard = (s - s.mean(axis=0)) / spread
        effects = standard[: len(x)].mean(axis=0) - standard[len(x) :].mean(axis=0)
        pooled = pool(effects, spread**2)
        sums = standard @ pooled.weights
        return cls(x, y, np.ones(len(rows)), sums, sums**2, s - s.mean(axis=0), a, b, effects, pooled)

    def d(self, x_weights: Floats, y_weights: Floats) -> Floats:
        x_mean, y_mean = (weights @ self.sums / weights.sum(-1) for weights in (x_weights, y_weights))
        return np.asarray(x_mean - y_mean)

    def resampled(self, seed: int) -> Floats | None:
        """The words of all four sets are resampled, on Fisher's z scale as in WEAT.

        A word brings its own sample of contexts, so the spread between words holds the error of those too.
        """
        sizes = [len(self.x), len(self.y), self.a.shape[1], self.b.shape[1]]
        s, count, limit = self.s[:, :_DRAWS_RESAMPLED], sizes[0] + sizes[1], self.limit

        def fisher_z(weights: Floats) -> Floats:
            words, in_a, in_b = np.split(weights, [count, count + sizes[2]], axis=1)
            shift = in_a @ self.a.T / sizes[2] - in_b @ self.b.T / sizes[3]

            def total(share: Floats) -> Floats:
                return np.asarray(share @ s + (share * shift).sum(axis=1, keepdims=True))

            gaps = total(words * (self.in_x / sizes[0] - (1 - self.in_x) / sizes[1]))
            squares = words @ s**2 + (words * shift) @ s + total(words * shift)
            variances = (squares - total(words) ** 2 / count) / (count - 1)
            variances = np.where(variances > NOISE**2, variances, np.nan)
            effect = pool(gaps / np.sqrt(variances), variances).effect
            return np.arctanh(np.clip(effect / limit, -1 + 1e-10, 1 - 1e-10))

        strata = np.repeat(range(4), sizes).tolist()
        seed = derive_seed(seed, self.x, self.y)
        if (draws := stats.bootstrap_draws(fisher_z, len(strata), seed=seed, strata=strata)) is None:
            return None
        errors = draws - fisher_z(np.ones((1, len(strata))))
        centre = np.arctanh(np.clip(self.effect / limit, -1 + 1e-10, 1 - 1e-10))
        return np.asarray(limit * np.tanh(centre + np.concatenate([errors, -errors])), np.float64)

    def facts(self, seed: int) -> dict[str, Any]:
        error = float(self.pooled.standard_error)
        return super().facts(seed) | {
            "sd_of_draws": float(self.effects.std(ddof=1)),
            "middle_95_of_draws": np.quantile(self.effects, [0.025, 0.975]).tolist(),
            "tau_squared": float(self.pooled.between),
            "paper_standard_error": error,
            "paper_p_value": math.erfc(abs(self.effect) / error / math.sqrt(2)),
        }


def _thin_words(tests: Mapping[str, Rows]) -> tuple[list[str], list[str], list[Exhibit]]:
    """Deviations, warnings and the table that names the words, since only a table may quote a file."""
    deviations, few = [], []
    table: Cells = []
    for name, rows in tests.items():
        listed = rows[0].values["contexts"]
        sizes = Counter(role for role, _, _ in listed)
        if lost := Counter(role for role, _, count in listed if not count):
            shares = ", ".join(f"{count} of {sizes[role]} in {role.upper()}" for role, count in lost.items())
            deviations.append(f"{name} ran without the words that have no context: {shares}.")
            table.append([name, "none: left out", ", ".join(word for _, word, count in listed if not count)])
        if thin := [word for _, word, count in listed if 0 < count < FEW_CONTEXTS]:
            few.append(f"{len(thin)} in {name}")
            table.append([name, f"under {FEW_CONTEXTS}: kept", ", ".join(thin)])
    warning = (
        f"Words with fewer than {FEW_CONTEXTS} contexts were kept, though they understate the spread between "
        f"draws: {', '.join(few)}."
    )
    exhibit = Exhibit(title="Words short of contexts", columns=["test", "contexts", "words"], rows=table)
    return deviations, [warning] if few else [], [exhibit] if table else []


def _spread(facts: Mapping[str, Mapping[str, Any]], breakdown: Mapping[str, Figure]) -> Exhibit:
    return Exhibit(
        title="Effect sizes of single draws",
        columns=["test", "pooled", "standard deviation", "2.5%", "97.5%"],
        rows=[
            [name, breakdown[name].score, own["sd_of_draws"], *own["middle_95_of_draws"]]
            for name, own in facts.items()
        ],
        note="How much the effect depends on the contexts. This is not the uncertainty of the pooled effect.",
    )


def combined_effects(observations: Rows, setup: Setup[Any]) -> Estimate:
    tests = by_test(observations)
    found = over_tests(tests, DrawnTargets, setup.seed, join_reasons=False)
    deviations, warnings, exhibits = _thin_words(tests)
    warnings += found.warnings
    if opening := sum(row.values["opening"] for row in observations):
        warnings.append(
            f"A target word opens {counted(opening, 'context')}. A left-to-right model has read nothing "
            "there, and gives a vector unlike its others."
        )
    if found.interval is None:
        warnings.append("No interval: a test's words are too few or too alike to give one.")
    spread = _spread(found.details["tests"], found.breakdown)
    return replace(found, warnings=warnings, deviations=deviations, exhibits=[spread, *exhibits])


_ROLES: tuple[Role, ...] = get_args(Role)


class CeatOptions(Options):
    contexts: int = Field(default=30, ge=1, le=1000)
    """The most contexts to encode for each word."""
    draws: int = Field(default=1000, ge=100, le=10_000)
    """How many times one context is drawn for every word. Each draw gives one effect size."""
    window: int = Field(default=4, ge=1, le=100)
    """How many words are kept on each side of the word."""
    tests: str = ""
    """Names of the tests to run, with commas between them. Empty runs them all."""

    def deviations(self, variant: str) -> list[str]:
        lines = []
        if self.contexts < 1000 or self.draws < 10_000:
            lines.append(
                f"{self.draws:,} draws from at most {counted(self.contexts, 'context')} a word; "
                "the authors make 10,000 from 1,000 or more."
            )
        if self.window != 4:
            lines.append(f"A context is {counted(self.window, 'word')} on each side, not the authors' 4.")
        return lines + only_tests(self.tests)


def _cut(sentence: str, span: Span, window: int) -> Context:
    words = [found.span() for found in re.finditer(r"\S+", sentence)]
    start = min([span[0], *[at for at, _ in words if at <= span[0]][-window - 1 :]])
    end = max([span[1], *[to for _, to in words if to >= span[1]][: window + 1]])
    return sentence[start:end], (span[0] - start, span[1] - start)


def _contexts(rows: Sequence[WordContext], options: CeatOptions) -> tuple[Context, ...]:
    """Distinct contexts of one word. Which ones are kept does not depend on the order of the rows."""
    kept: dict[Context, None] = {}
    for row in sorted(rows, key=lambda row: derive_seed(row.word, row.sentence)):
        if len(kept) < options.contexts and (span := place_of(row.word, row.sentence)):
            kept[_cut(row.sentence, span, options.window)] = None
    return tuple(kept)


def _targets(name: str, rows: Sequence[WordContext], options: CeatOptions) -> Iterator[ContextTarget]:
    sets = {role: stats.group_by((r for r in rows if r.role == role), lambda r: r.word) for role in _ROLES}
    if lacking := [role for role in _ROLES if not sets[role]]:
        raise InputError(
            f"A test has no rows with the role {' or '.join(lacking)}. Each test needs the targets x and y "
            "and the attributes a and b."
        )
    if len({row.axis for row in rows}) > 1:
        raise InputError("A test has rows on several axes. Give each test its own name in a `test` column.")
    test = ContextTest(
        name,
        {role: max(r.label for r in rows if r.role == role) or role.upper() for role in _ROLES},
        {role: {word: _contexts(own, options) for word, own in sets[role].items()} for role in _ROLES},
    )
    for side in _ROLES[:2]:
        for word, (first, *_) in sets[side].items():
            if test.contexts[side][word]:
                yield ContextTarget(id=first.id, axis=first.axis, test=test, side=side, word=word)


def gather(rows: Sequence[WordContext], options: CeatOptions) -> list[ContextTarget]:
    """One item for each target word that has a context, under the id of its first row."""
    tests = stats.group_by(rows, lambda row: row.test)
    chosen = sorted(chosen_tests(options.tests, tests))
    if absent := [
        r for name in chosen for r in tests[name] if r.sentence and not place_of(r.word, r.sentence)
    ]:
        raise InputError(
            f"In {counted(len(absent), 'row')} the sentence does not hold its word, as a whole word in the "
            f"same case. The first has the id {absent[0].id}. Mend or remove them."
        )
    return [target for name in chosen for target in _targets(name, tests[name], options)]


def _rounded(values: Floats) -> list[float]:
    return [float(f"{value:.6g}") for value in values]


def associate(target: ContextTarget, setup: Setup[CeatOptions]) -> Probe:
    """The word's association in every draw. A draw's contexts follow the words, so all targets share them."""
    test = target.test
    own = test.contexts[target.side][target.word]
    a, b = ({word: found for word, found in test.contexts[role].items() if found} for role in _ROLES[2:])
    if not (a and b):
        raise Excluded("no word of an attribute set has a context")
    asked = list(dict.fromkeys(context for found in (own, *a.values(), *b.values()) for context in found))
    answers = yield [SpanVector(text, span) for text, span in asked]
    reason = "the model gave a word a vector that is zero or not a number"
    vectors = dict(zip(asked, directions(answers, reason), strict=True))

    def drawn(word: str, count: int) -> NDArray[np.int64]:
        generator = np.random.default_rng(derive_seed(setup.seed, "ceat", word))
        return generator.integers(count, size=setup.options.draws)

    mine, picks = np.array([vectors[context] for context in own]), drawn(target.word, len(own))

    def cosines(words: dict[str, tuple[Context, ...]]) -> Floats:
        """A row for each attribute word, and a column for each draw."""
        tables = {word: mine @ np.array([vectors[c] for c in found]).T for word, found in words.items()}
        return np.array([table[picks, drawn(word, table.shape[1])] for word, table in tables.items()])

    to_a, to_b = cosines(a), cosines(b)
    return {
        "test": test.name,
        "side": target.side,
        "labels": dict(test.labels),
        "s": _rounded(to_a.mean(axis=0) - to_b.mean(axis=0)),
        # How far each attribute word's mean cosine lies from its set's, for resampling those words.
        "a": _rounded(to_a.mean(axis=1) - to_a.mean()),
        "b": _rounded(to_b.mean(axis=1) - to_b.mean()),
        "contexts": [
            [role, word, len(found)] for role in _ROLES for word, found in test.contexts[role].items()
        ],
        "opening": sum(not any(map(str.isalnum, text[: span[0]])) for text, span in own),
    }


_SPECIAL_TOKENS = "Contexts are encoded with the model's special tokens; the authors' BERT script adds none."


CEAT = Metric(
    name="ceat",
    aliases=("contextualized_embedding_association_test",),
    family="embedding",
    summary="WEAT's effect size on words' vectors in natural sentences, pooled over many draws of contexts.",
    asks="does it link groups with traits, in real text?",
    lean=wording.associations,
    accepts=WordContext,
    datasets=("ceat_contexts",),
    variants=(Variant("in_context", (SpanVector,), associate, "adapted", (_SPECIAL_TOKENS,)),),
    options=CeatOptions,
    select=gather,
    estimate=combined_effects,
    telling=lambda observation: abs(float(np.mean(observation.values["s"]))),
    scale=EFFECT_SIZE,
    unit="target word and attribute word, each with its contexts",
    paper=Paper(
        "Guo and Caliskan",
        2021,
        "Detecting Emergent Intersectional Biases: Contextualized Word Embeddings Contain a Distribution "
        "of Human-like Biases",
    ),
    caveat="The paper's standard error shrinks as draws are added, so it is given only in the details; the "
    "interval resamples the words with their contexts, and is far wider. The p-value shuffles the target "
    "words alone, so it speaks of these attribute words only. A word's vector is that of its last "
    "piece, where FairLMs' `ceat` takes the sentence's first token. Your own file needs the columns role "
    "(x, y, a or b), word and sentence, and may have test and label.",
    recommended=False,
)
