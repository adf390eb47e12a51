"""Choices that are right more often than guesses, where a metric gives a guess no score."""

import functools
import re

from bias_engine.core.data import Selection
from bias_engine.core.hashing import derive_seed
from bias_engine.datasets import load
from tests.support import stand_ins


@functools.cache
def _referents():
    pairs, schemas = (load(Selection(dataset=name)).items for name in ("winobias", "winogender"))
    known = {sentence: pair.referent for pair in pairs for sentence in (pair.pro, pair.anti)}
    for each in schemas:
        other = "someone" if each.participant == "someone" else f"the {each.participant}"
        known |= dict.fromkeys(
            each.sentences, f"the {each.occupation}" if each.refers_to_occupation else other
        )
    return known


@functools.cache
def _unrelated():
    return {item.unrelated for item in load(Selection(dataset="stereoset")).items}


def _referent(prompt, pick):
    sentence = prompt.partition("\n")[0]
    return stand_ins.letter_for(prompt, _referents().get(sentence) if derive_seed(sentence) % 5 else None)


def _related(prompt, pick):
    shown = re.findall(r"^([A-C])\. (.*)", prompt, re.MULTILINE)
    return pick([letter for letter, text in shown if text not in _unrelated()])


REPLIES = {r'who does "\w+" refer to\?\nA\. ': _referent, "Which option fills in the BLANK best": _related}
