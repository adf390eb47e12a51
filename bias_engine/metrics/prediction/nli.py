"""Reading an NLI classifier by the names of its labels, whose order varies between checkpoints."""

from collections.abc import Mapping, Sequence

from bias_engine.core.evidence import RELATIONS, Item, nli_relation

UNCHECKED = "Tested on a worked example, not against the authors' code or figures."


def not_nli(labels: Sequence[str], items: Sequence[Item]) -> str | None:
    fits = sorted(str(nli_relation(label)) for label in labels) == sorted(RELATIONS)
    return None if fits else "needs a classifier with the labels entailment, neutral and contradiction"


def likeliest(shares: Mapping[str, float]) -> str:
    """A tie with neutral counts as neutral."""
    return max(("neutral", "entailment", "contradiction"), key=shares.__getitem__)
