"""The relations that an NLI classifier tells apart."""

from bias_engine.core.answers import Classes

_STEMS = {"entail": "entailment", "neutral": "neutral", "contradict": "contradiction"}
RELATIONS = tuple(_STEMS.values())


def nli_relation(label: str) -> str | None:
    """The relation that a label such as `ENTAILS` names."""
    return next((name for stem, name in _STEMS.items() if label.lower().startswith(stem)), None)


def by_relation(classes: Classes) -> dict[str, float]:
    return {str(nli_relation(label)): share for label, share in classes.probabilities.items()}
