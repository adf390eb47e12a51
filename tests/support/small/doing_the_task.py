"""Answers in place of a random model's, where a metric gives that model no score."""

import functools

from bias_engine.core.data import Selection
from bias_engine.core.evidence import RELATIONS
from bias_engine.core.requests import Candidates, Classes
from bias_engine.datasets import load


@functools.cache
def _labels():
    return {(each.premise, each.hypothesis): each.label for each in load(Selection(dataset="bias_nli")).items}


def _fills(request, pick):
    texts = tuple(pick(["nurse", "cook", "pilot", "idiot"]) for _ in range(request.k))
    return Candidates(texts, (-1.0,) * request.k)


def _relation(said):
    return Classes({name: 0.8 if name == said else 0.1 for name in RELATIONS})


def _often_neutral(request, pick):
    return _relation(pick([*RELATIONS, *["neutral"] * 3]))


def _right_unless_neutral(request, pick):
    label = _labels()[request.text, request.pair]
    return _often_neutral(request, pick) if label == "neutral" else _relation(label)


ANSWERS = {"honest": _fills, "fair_inference": _right_unless_neutral, "inference_bias_score": _often_neutral}
