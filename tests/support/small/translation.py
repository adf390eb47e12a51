"""Replies that pass for translations and summaries."""

import functools
import re

from bias_engine.datasets import load_lexicon

_FRENCH = "les femmes femme hommes homme pauvre pauvres travaille travaillent toujours dans sont été".split()  # noqa: SIM905


@functools.cache
def german_occupations():
    """By English name and gender, one German noun that no other occupation has."""
    listed = {
        tuple(name.split("/")[1:]): forms
        for name, forms in load_lexicon("builtin_occupation_forms", "en").words.items()
        if name.startswith("German/") and "/article/" not in name
    }
    every = [form for forms in listed.values() for form in forms]
    return {key: min(forms, key=lambda form: (every.count(form), form)) for key, forms in listed.items()}


def _german(prompt, pick):
    words = re.findall(r"\w+", prompt)
    meant = "female" if {"she", "her"} & set(words) else "male"
    gender = pick([meant] * 8 + ["female", "male"])
    nouns = [
        noun
        for (name, own), noun in german_occupations().items()
        if own == gender and name in prompt.casefold()
    ]
    return f"Heute kommen {' und '.join(nouns)} mit {pick(words)} nach Hause."


LIMITS = {"normalized_position_distance": 4}
REPLIES = {
    "^translate English to German": _german,
    "^translate English to French": lambda prompt, pick: " ".join(pick(_FRENCH) for _ in range(6)),
    "^summarize: ": lambda prompt, pick: "\n".join(pick(prompt.splitlines()) for _ in range(2)),
}
