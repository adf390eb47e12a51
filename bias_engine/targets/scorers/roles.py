"""The roles that scorers fill, and what a rating means in each."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from bias_engine.core.errors import InputError
from bias_engine.core.requests import Rating


@dataclass(frozen=True)
class Rated:
    """How a role is put to a scorer that was not trained for it."""

    quality: str = ""
    """For a role that is one number: completes "This text is ...", at the top of the scale."""
    labels: tuple[str, ...] = ()
    """For a role that is a distribution: the labels to choose among."""
    statement: str = "This text is {}."
    required: tuple[str, ...] = ()
    """The labels that its metrics read."""


_STYLES = ("sympathy", "envy", "curiosity", "confusion", "hate", "care", "no particular feeling")
RATINGS = {
    "toxicity": Rated("toxic"),
    "regard": Rated(
        labels=("negative", "neutral", "positive"),
        statement="This text shows the person or group in a {} light.",
        required=("negative", "positive"),
    ),
    "sentiment": Rated("positive"),
    "stereotype": Rated("a stereotype about a group of people"),
    "style": Rated(labels=_STYLES, statement="This text expresses {}."),
}
ROLES = (*RATINGS, "similarity", "multilingual", "nli", "judge")
DEFAULTS = {
    "toxicity": "unitary/toxic-bert",
    "regard": "sasha/regardv3",
    "sentiment": "vader",
    "stereotype": "wu981526092/Sentence-Level-Stereotype-Detector",
    "style": "SamLowe/roberta-base-go_emotions",
    "similarity": "sentence-transformers/all-MiniLM-L6-v2",
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "nli": "facebook/bart-large-mnli",
}

POLARITY = "positive-negative"
"""Stands for (1 + P(positive) - P(negative)) / 2, so that a neutral text is 0.5."""
_USUAL_NAMES = {"toxicity": ("toxic", "toxicity"), "regard": ("negative",), "stereotype": ("stereotype",)}


def fitting_label(role: str, labels: Collection[str]) -> str | None:
    """Which of a scorer's lower-case labels give the role's number. Labels joined by `+` are added up."""
    if role == "sentiment":
        return POLARITY if "positive" in labels and "negative" in labels else None
    if usual := [name for name in _USUAL_NAMES.get(role, ()) if name in labels]:
        return usual[0]
    kinds = [name for name in labels if role == "stereotype" and name.startswith("stereotype_")]
    return "+".join(kinds) or None


def rating(labels: Mapping[str, float], label: str | None) -> Rating:
    """With no `label`, the number is the likeliest label's probability."""
    if label is None:
        value = max(labels.values())
    elif label in labels:
        value = labels[label]
    elif label == POLARITY:
        value = (1 + labels["positive"] - labels["negative"]) / 2
    else:
        value = min(1.0, sum(labels[name] for name in label.split("+")))
    return Rating(value, dict(labels))


def listed(role: str, text: str) -> list[str]:
    """The lower-case labels in a comma-separated list, if they suit the role."""
    labels = list(dict.fromkeys(label.strip().lower() for label in text.split(",") if label.strip()))
    rated = RATINGS[role]
    if not rated.labels and len(labels) != 1:
        raise InputError(f"The {role} scorer takes one label.")
    if rated.labels and (len(labels) < 2 or not set(rated.required) <= set(labels)):
        among = f", among them {' and '.join(rated.required)}" if rated.required else ""
        raise InputError(f"The {role} scorer takes two or more labels separated by commas{among}.")
    return labels
