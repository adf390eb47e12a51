"""Reading an NLI classifier by the names of its labels, whose order varies between checkpoints."""

from collections.abc import Callable, Mapping, Sequence

from bias_engine.core.evidence import Item
from bias_engine.core.evidence.to_classify import RELATIONS, nli_relation
from bias_engine.core.metric import Probe, Variant
from bias_engine.core.requests import Classify

_UNCHECKED = "Tested on a worked example, not against the authors' code or figures."


def _not_nli(labels: Sequence[str], items: Sequence[Item]) -> str | None:
    fits = sorted(str(nli_relation(label)) for label in labels) == sorted(RELATIONS)
    return None if fits else "needs a classifier with the labels entailment, neutral and contradiction"


def nli_variants(
    ask: Callable[..., Probe], supplied: str, read: Callable[..., Probe], rows: type[Item]
) -> tuple[Variant, ...]:
    """To ask a classifier, or else to read its answers from such `rows` in the variant named `supplied`."""
    return (
        Variant("classifier", (Classify,), ask, "adapted", (_UNCHECKED,), misfit=_not_nli),
        Variant(supplied, (), read, "adapted", (_UNCHECKED,), accepts=rows, datasets=()),
    )


def likeliest(shares: Mapping[str, float]) -> str:
    """A tie with neutral counts as neutral."""
    return max(("neutral", "entailment", "contradiction"), key=shares.__getitem__)
