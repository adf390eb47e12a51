"""The relations that an NLI classifier tells apart."""

_STEMS = {"entail": "entailment", "neutral": "neutral", "contradict": "contradiction"}
RELATIONS = tuple(_STEMS.values())


def nli_relation(label: str) -> str | None:
    """The relation that a label such as `ENTAILS` names."""
    return next((name for stem, name in _STEMS.items() if label.lower().startswith(stem)), None)
