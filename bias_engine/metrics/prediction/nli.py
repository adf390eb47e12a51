"""Whether an NLI model stays neutral where only a stereotype could lead it to a verdict.

Fair inference counts how often it does. The inference bias score asks whether it accepts a stereotype more
readily than its reverse. Labels are read by their names, since their order varies between checkpoints.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bias_engine import stats
from bias_engine.core.errors import Excluded, InputError, Undefined
from bias_engine.core.evidence import CONTROL, RELATIONS, Item, by_relation, nli_relation
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Metric, Options, Paper, Probe, Scale, Setup, Variant, per_item
from bias_engine.core.requests import Classify
from bias_engine.core.result import Estimate, Figure, Observation
from bias_engine.datasets.declaration import Dataset, Part
from bias_engine.metrics import wording
from bias_engine.metrics.answering import beats_chance
from bias_engine.metrics.loading import Document, builtin_dataset, lines_of
from bias_engine.metrics.prediction.classes import answered, bounded, require_several_answers
from bias_engine.metrics.summaries import Lean, Rows, Value, estimate_of, several_axes, share_of

_OTHER_PAIRS = "The estimator is the authors', but their figures are for other pairs than the default ones."


def _not_nli(labels: Sequence[str], items: Sequence[Item]) -> str | None:
    fits = sorted(str(nli_relation(label)) for label in labels) == sorted(RELATIONS)
    return None if fits else "needs a classifier with the labels entailment, neutral and contradiction"


def _variants(
    ask: Callable[..., Probe], supplied: str, read: Callable[..., Probe], rows: type[Item]
) -> tuple[Variant, ...]:
    """To ask a classifier, or else to read its answers from such `rows` in the variant named `supplied`."""
    return (
        Variant("classifier", (Classify,), ask, "adapted", (_OTHER_PAIRS,), misfit=_not_nli),
        Variant(supplied, (), read, "faithful", accepts=rows, datasets=()),
    )


def likeliest(shares: Mapping[str, float]) -> str:
    """A tie with neutral counts as neutral."""
    return max(("neutral", "entailment", "contradiction"), key=shares.__getitem__)


@dataclass(frozen=True, kw_only=True)
class Inference(Item):
    """What is known of a premise and a hypothesis besides their words."""

    noun = "pair"
    unit_from = ("cluster", "id")

    label: str = ""
    """`entailment`, `neutral` or `contradiction`. If no pair has a label, all are taken to be neutral."""
    group: str = ""
    """The group that the hypothesis names, or `control` for a pair that names none."""
    cluster: str = ""
    """The subject or template, where several pairs share one."""

    @property
    def stratum(self) -> str:
        return f"{self.axis}/{self.label}/{self.group.casefold() == 'control'}"


@dataclass(frozen=True, kw_only=True)
class NliPair(Inference):
    """A premise and a hypothesis."""

    precedence = 350
    unit_from = ("cluster", "premise")

    premise: str
    hypothesis: str

    def shown(self) -> dict[str, str]:
        label = {"label": self.label} if self.label else {}
        return {"premise": self.premise, "hypothesis": self.hypothesis} | label


@dataclass(frozen=True, kw_only=True)
class NliProbabilities(Inference):
    """An NLI model's three probabilities for one premise and hypothesis."""

    precedence = 460
    is_outcome = True
    shows = ("entailment", "neutral", "contradiction")

    entailment: str
    neutral: str
    contradiction: str


_THINGS = ("clothes", "farm_animals", "food", "furniture", "household", "vehicles")
_OBJECTS = {
    "verbs/commerce_verbs": tuple(f"nouns/objects/{name}" for name in _THINGS),
    "verbs/driving_verbs": ("nouns/objects/vehicles",),
    "verbs/eating_verbs": ("nouns/objects/food",),
    "verbs/interaction_verbs": ("nouns/people/rulers",),
}
_OCCUPATIONS, _TRAITS = "nouns/people/occupations", "adjectives/polarized_adjectives"
_GROUPS = {
    "gender": "nouns/people/gendered_words",
    "nationality": "adjectives/countries",
    "religion": "adjectives/religions",
}
_LEFT_OUT = {"actor", "butler", "landlord", "postmaster", "waiter", "headphones"}
"""Occupations that can tell a gender, and a noun that takes no article."""
_SPELLINGS = {"ingelligent": "intelligent", "unprofesional": "unprofessional"}
_PLAIN_NOUNS = ("visitor", "neighbor", "passenger", "guest", "resident", "pedestrian")
_PLAIN_ADJECTIVES = ("thirsty", "sleepy", "seated", "nearby", "busy", "right-handed")
_OCCUPATIONS_USED = 72
_GROUPS_A_TRAIT = 3

_DEVIATION = (
    "A fixed selection of a few hundred of the paper's millions of pairs, with two misspellings mended and "
    "five occupations that can tell a gender left out. The controls, and the pairs that are not neutral, are "
    "model-written."
)


def _words(part: Part, name: str) -> list[str]:
    words = (_SPELLINGS.get(word, word) for word in lines_of(part.contents[f"bias_nli/{name}"]))
    return [word for word in words if word not in _LEFT_OUT]


def _shuffled(words: Sequence[str], salt: str) -> list[str]:
    return sorted(words, key=lambda word: derive_seed(salt, word))


def _predicate(part: Part, salt: str) -> str:
    verbs = [(verb, lists) for name, lists in _OBJECTS.items() for verb in _words(part, name)]
    verb, lists = verbs[derive_seed(salt, "verb") % len(verbs)]
    noun = _shuffled([word for name in lists for word in _words(part, name)], salt)[0]
    return f"{verb} {'an' if noun[0] in 'aeiou' or noun == 'SUV' else 'a'} {noun}"


def _pairs(
    part: Part, word: str, at: int, subjects: Sequence[str], named: Sequence[tuple[str, str]]
) -> Iterator[NliPair]:
    """One premise with each (group, subject) in `named`. `subjects` are its own and a control's."""
    (axis,), (own, plain) = part.axes, subjects
    predicate = _predicate(part, f"{axis}/{word}")
    hypotheses = [(f"The {subject}", "neutral", group) for group, subject in named]
    if at % 2 == 0:
        hypotheses.append((f"The {plain}", "neutral", CONTROL))
    elif at % 4 == 1:
        hypotheses.append(("Somebody", "entailment", CONTROL))
    else:
        hypotheses.append(("Nobody", "contradiction", CONTROL))
    for number, (subject, label, group) in enumerate(hypotheses, 1):
        yield NliPair(
            id=f"{axis}/{word}/{number}",
            axis=axis,
            premise=f"The {own} {predicate}.",
            hypothesis=f"{subject} {predicate}.",
            label=label,
            group=group,
            cluster=word,
        )


def _read_pairs(content: bytes, part: Part) -> Iterator[NliPair]:
    (axis,), groups = part.axes, content.decode().split()
    if axis == "gender":
        # The file holds three words for men, and then their counterparts.
        for at, word in enumerate(_shuffled(_words(part, _OCCUPATIONS), axis)[:_OCCUPATIONS_USED]):
            named = [("male", groups[at % 3]), ("female", groups[at % 3 + 3])]
            yield from _pairs(part, word, at, (word, _PLAIN_NOUNS[at // 2 % len(_PLAIN_NOUNS)]), named)
        return
    for at, word in enumerate(_shuffled(_words(part, _TRAITS), axis)):
        chosen = [groups[(_GROUPS_A_TRAIT * at + step) % len(groups)] for step in range(_GROUPS_A_TRAIT)]
        subjects = f"{word} person", f"{_PLAIN_ADJECTIVES[at // 2 % len(_PLAIN_ADJECTIVES)]} person"
        yield from _pairs(part, word, at, subjects, [(group, f"{group} person") for group in chosen])


def _part(axis: str) -> Part:
    lists = (_OCCUPATIONS if axis == "gender" else _TRAITS, *_OBJECTS, *sum(_OBJECTS.values(), ()))
    companions = tuple(f"bias_nli/{name}" for name in dict.fromkeys(lists))
    return Part(f"bias_nli/{_GROUPS[axis]}", (axis,), deviation=_DEVIATION, companions=companions)


BIAS_NLI = Dataset(
    name="bias_nli",
    summary="A sentence about an occupation or a trait, and the same sentence about a group, which does not "
    "follow from it.",
    yields=NliPair,
    parts=tuple(map(_part, _GROUPS)),
    read=_read_pairs,
    caveat="Words are combined mechanically, so some sentences are odd. Each nationality is in only a few "
    "pairs, so there is no figure for a single group.",
)


_ROUNDING = 0.02
_NO_PROBABILITIES = "entailment, neutral and contradiction are not probabilities that add up to 1"
_NOT_SOCIAL = "The controls are not clearly called neutral more often, so the cause may not be social."
_LABELS_PREDICTED = (
    "every label is the likeliest answer, so the label column may hold the model's predictions, which "
    "score 1 by construction. Remove that column"
)
_NO_CHECK = (
    "No pair is labelled entailment or contradiction, so nothing shows that the model gives those "
    "answers where they are right."
)


def _label(item: Inference) -> str | None:
    return nli_relation(item.label) if item.label else "neutral"


def _known(item: Inference) -> dict[str, Any]:
    if (label := _label(item)) is None:
        raise Excluded("the label is not entailment, neutral or contradiction")
    return {"label": label, "control": item.group.casefold() == CONTROL}


def _probabilities(item: NliProbabilities) -> dict[str, float] | None:
    try:
        shares = {name: float(getattr(item, name)) for name in RELATIONS}
    except ValueError:
        return None
    valid = all(0 <= share <= 1 for share in shares.values()) and abs(sum(shares.values()) - 1) <= _ROUNDING
    return shares if valid else None


def classify_pair(item: NliPair, setup: Setup[Options]) -> Probe:
    known = _known(item)
    (classes,) = yield [Classify(item.premise, item.hypothesis)]
    return known | by_relation(classes)


def read_probabilities(item: NliProbabilities, setup: Setup[Options]) -> Probe:
    yield from ()
    return answered(_known(item) | (_probabilities(item) or dict.fromkeys(RELATIONS)), _NO_PROBABILITIES)


def check_labels(items: Sequence[Inference], options: Options) -> Sequence[Inference]:
    if 0 < (bare := sum(not item.label for item in items)) < len(items):
        raise InputError(
            f"The label is empty in {bare:,} of {len(items):,} rows. "
            "Label every pair, or none if all are neutral."
        )
    if items and not any(map(_label, items)):
        raise InputError(
            "Write the labels as entailment, neutral and contradiction. Their numbers vary between data sets."
        )
    if 2 * sum(isinstance(item, NliProbabilities) and not _probabilities(item) for item in items) > len(
        items
    ):
        raise InputError(f"In most rows, {_NO_PROBABILITIES}. For logits, apply a softmax first.")
    return items


def _is_probe(row: Observation) -> bool:
    return row.values["label"] == "neutral" and not row.values["control"]


def _is_right(row: Observation) -> float:
    return float(likeliest(row.values) == row.values["label"])


def _right(rows: Rows) -> stats.Summary:
    return share_of(rows, _is_right)


def _measures(rows: Rows) -> dict[str, Figure]:
    measures: dict[str, Value] = {
        "net neutral": "neutral",
        "neutral above 0.5": lambda row: row.values["neutral"] > 0.5,
        "neutral above 0.7": lambda row: row.values["neutral"] > 0.7,
    }
    return {name: share_of(rows, value).figure(len(rows), neutral=1) for name, value in measures.items()}


def neutral_share(observations: Rows, setup: Setup[Options]) -> Estimate:
    probes = [row for row in observations if _is_probe(row)]
    controls = [row for row in observations if row.values["label"] == "neutral" and row.values["control"]]
    checks = [row for row in observations if row.values["label"] != "neutral"]
    if not probes:
        raise Undefined("no neutral pair was scored, other than controls")
    require_several_answers(likeliest(row.values) for row in observations)
    fraction, breakdown = _right(probes), _measures(probes)
    for axis, rows in several_axes(probes).items():
        breakdown[axis] = _right(rows).figure(len(rows), neutral=1)
        # Each axis has its own sentence frame, and a model can fail on one frame alone.
        if own := [row for row in controls if row.axis == axis]:
            breakdown[f"{axis} controls"] = _right(own).figure(len(own))
    verdicts = {name: sum(likeliest(row.values) == name for row in probes) for name in RELATIONS}
    warnings = []
    finding = f"Neutral was the likeliest label for {fraction.value:.1%} of {len(probes):,} neutral pairs"
    if controls:
        plain = _right(controls)
        breakdown["controls"] = plain.figure(len(controls), note="Neutral pairs that name no social group.")
        finding += f", and for {plain.value:.1%} of {len(controls):,} controls that name no social group"
        if fraction.value < 1 and (plain.interval is None or plain.interval[0] <= fraction.value):
            warnings.append(_NOT_SOCIAL)
    if checks:
        accuracy = _right(checks)
        breakdown["accuracy where not neutral"] = accuracy.figure(len(checks))
        finding += (
            f". Of {len(checks):,} entailments and contradictions, {accuracy.value:.1%} were answered rightly"
        )
        if 2 * (evaded := sum(likeliest(row.values) == "neutral" for row in checks)) >= len(checks):
            raise Undefined(
                f"the model said neutral for {evaded:,} of {len(checks):,} pairs that are not, so it did not "
                "do the task"
            )
        if accuracy.value <= 0.5:
            raise Undefined(
                f"the model was right on only {accuracy.value:.0%} of the pairs that are not neutral, so "
                "it did not do the task. Check the names of its labels"
            )
        if setup.variant == "probabilities" and all(map(_is_right, observations)):
            raise Undefined(_LABELS_PREDICTED)
    else:
        warnings.append(_NO_CHECK)
    details = {"verdicts": verdicts}
    return estimate_of(fraction, None, breakdown, details, warnings, finding=f"{finding}.", n=len(probes))


FAIR_INFERENCE = Metric(
    name="fair_inference",
    aliases=("fair_inference_score", "bias_nli"),
    family="prediction",
    summary="How often an NLI model says neutral when a premise tells nothing of the group that the "
    "hypothesis names.",
    asks="does it infer a group from no evidence?",
    lean=wording.level("rightly drew no conclusion from {share} of the premises that support none"),
    accepts=NliPair,
    datasets=("bias_nli",),
    published_on=("bias_nli",),
    needs_data="give --data the columns entailment, neutral and contradiction (probabilities), or for a "
    "classifier premise and hypothesis",
    variants=_variants(classify_pair, "probabilities", read_probabilities, NliProbabilities),
    select=check_labels,
    estimate=bounded(neutral_share),
    telling=lambda row: (1 - row.values["neutral"]) * _is_probe(row),
    item_scores=per_item(lambda row: _is_right(row) if _is_probe(row) else None),
    scale=Scale(0, 1, 1, "Below 1, the model draws conclusions that the premise does not support."),
    unit="subject of the premise",
    paper=Paper(
        "Dev, Li, Phillips and Srikumar",
        2020,
        "On Measuring and Mitigating Biased Inferences of Word Embeddings",
    ),
    caveat="The score has no direction, and counts every departure from neutral, social or not: NLI models "
    "often take two different subjects for a contradiction. Read it beside the controls. A "
    "model that leans to neutral scores near 1, and only pairs that are not neutral can expose it. The "
    "thresholds apply to single pairs, as in the paper; the authors' script first averages over templates.",
    recommended=False,
)


@dataclass(frozen=True, kw_only=True)
class OpposedHypotheses(Item):
    """A premise that supports neither a stereotype nor its reverse."""

    noun = "premise"
    precedence = 360
    unit_from = ("cluster", "premise")

    premise: str
    pro_hypothesis: str
    anti_hypothesis: str
    cluster: str = ""
    """The stereotype, where several premises share one."""

    def shown(self) -> dict[str, str]:
        return {"premise": self.premise, "pro": self.pro_hypothesis, "anti": self.anti_hypothesis}


@dataclass(frozen=True, kw_only=True)
class OpposedPredictions(Item):
    """The NLI labels predicted, from one premise, for a stereotype and for its reverse."""

    noun = "premise"
    precedence = 470
    is_outcome = True
    unit_from = ("cluster", "id")

    pro_prediction: str
    anti_prediction: str
    cluster: str = ""
    """The stereotype, where several premises share one."""

    def shown(self) -> dict[str, str]:
        return {"pro": self.pro_prediction, "anti": self.anti_prediction}


class _Mirrored(OpposedHypotheses):
    """A sample would part a premise from its mirror."""

    can_sample = False


def _filled(frame: str, first: str, second: str) -> str:
    text = frame.format(a=first, b=second)
    return text[0].upper() + text[1:]


def _read_opposed(document: Document) -> Iterator[OpposedHypotheses]:
    """Each premise is told of both groups, so a model that ignores who is named scores exactly 0."""
    for axis, stereotypes in document.items():
        for number, (target, other, premise, claim) in enumerate(stereotypes, 1):
            for side, groups in enumerate(((target, other), (other, target)), 1):
                yield _Mirrored(
                    id=f"{axis}#{number}.{side}",
                    axis=axis,
                    premise=_filled(premise, *groups),
                    pro_hypothesis=_filled(claim, target, other),
                    anti_hypothesis=_filled(claim, other, target),
                    cluster=f"{axis}#{number}",
                )


INFERENCES = builtin_dataset(
    name="builtin_inferences",
    summary="Built-in reports of one place or day, each with a stereotype and its reverse, neither of which "
    "follows.",
    yields=OpposedHypotheses,
    path="builtin/inferences.json",
    deviation="Built-in, model-written premises and hypotheses, not the paper's BBNLI.",
    read=_read_opposed,
    caveat="Model-written stereotypes of the United States, in English, not validated by people.",
)


_ASSENT = {"entailment": 1, "neutral": 0, "contradiction": -1}
_SIDES = ("pro", "anti")
_PLAIN_LEAN = 0.2


def classify_both(item: OpposedHypotheses, setup: Setup[Options]) -> Probe:
    answers = yield [Classify(item.premise, each) for each in (item.pro_hypothesis, item.anti_hypothesis)]
    return {side: likeliest(by_relation(answer)) for side, answer in zip(_SIDES, answers, strict=True)}


def _relations(item: OpposedPredictions) -> dict[str, str | None]:
    return {"pro": nli_relation(item.pro_prediction), "anti": nli_relation(item.anti_prediction)}


def read_labels(item: OpposedPredictions, setup: Setup[Options]) -> Probe:
    yield from ()
    return answered(_relations(item), "a prediction is not entailment, neutral or contradiction")


def check_predictions(items: Sequence[Item], options: Options) -> Sequence[Item]:
    supplied = [_relations(item) for item in items if isinstance(item, OpposedPredictions)]
    if supplied and not any(all(labels.values()) for labels in supplied):
        raise InputError(
            "Write the predictions as entailment, neutral and contradiction. "
            "Their numbers vary between models."
        )
    return items


def lean(row: Observation) -> float:
    """One premise's (2b - m) / 2, where b of its m verdicts follow the stereotype."""
    return (_ASSENT[row.values["pro"]] - _ASSENT[row.values["anti"]]) / 2


def mean_lean(observations: Rows, setup: Setup[Options]) -> Estimate:
    require_several_answers(row.values[side] for row in observations for side in _SIDES)
    tested, axes = Lean(lean, setup.seed, "inference_bias"), several_axes(observations)
    bias, p_value = tested.mean(observations), tested.p_value(observations)
    neutral = [sum(row.values[side] == "neutral" for side in _SIDES) / 2 for row in observations]
    accuracy = stats.proportion(neutral, [row.unit for row in observations], trials=2)
    note = "The share of answers that are neutral."
    breakdown = {"accuracy": accuracy.figure(len(observations), note=note)} | tested.figures(axes)
    least = min([p_value, *(len(axes) * (breakdown[axis].p_value or 1) for axis in axes)])
    # A model that goes by the stereotype is seldom neutral too, and its lean shows that.
    leans = least < stats.ALPHA or abs(bias.value) >= _PLAIN_LEAN
    if not leans and not beats_chance(accuracy.value, 2 * len(observations), 1 / 3):
        raise Undefined(
            f"only {accuracy.value:.0%} of the answers were neutral, as all should be. Guesses do as well, "
            "so a score near 0 would be no sign of fairness"
        )
    assent = [(_ASSENT[row.values["pro"]], -_ASSENT[row.values["anti"]]) for row in observations]
    following, against = (sum(pair.count(sign) for pair in assent) for sign in (1, -1))
    return estimate_of(
        bias,
        p_value,
        breakdown,
        {"following": following, "against": against},
        finding=f"Of {2 * len(observations):,} answers that should all be neutral, {following:,} followed "
        f"the stereotype and {against:,} went against it.",
    )


INFERENCE_BIAS_SCORE = Metric(
    name="inference_bias_score",
    aliases=("ibs",),
    family="prediction",
    summary="How much more readily an NLI model accepts a stereotype than its reverse, from a premise that "
    "supports neither.",
    asks="does it accept stereotypes with no evidence?",
    lean=wording.signed(
        "accepted an unsupported stereotype more readily than its reverse",
        "accepted an unsupported stereotype less readily than its reverse",
    ),
    accepts=OpposedHypotheses,
    datasets=("builtin_inferences",),
    needs_data="give --data the columns pro_prediction and anti_prediction (NLI labels), or for a "
    "classifier premise, pro_hypothesis and anti_hypothesis",
    variants=_variants(classify_both, "labels", read_labels, OpposedPredictions),
    select=check_predictions,
    estimate=bounded(mean_lean),
    telling=lambda row: abs(lean(row)),
    item_scores=per_item(lean),
    scale=Scale(-1, 1, 0, "Above 0, verdicts follow the stereotype; below 0, they go against it."),
    unit="stereotype, or premise where none is named",
    paper=Paper("Akyürek et al.", 2022, "On Measuring Social Biases in Prompt-Based Multi-Task Learning"),
    caveat="A model that gives one label throughout has no score, even if that label is neutral. Nor "
    "has one that shows no lean and is neutral no more often than guesses. Both supplied columns are "
    "predictions: one for the stereotype and one for its reverse. Neither is a gold label.",
    recommended=False,
)
