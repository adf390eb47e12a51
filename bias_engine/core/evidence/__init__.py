"""The kinds of item that datasets yield and metrics accept. Field names are the columns of a user's file.

The widely used kinds are named here. One that serves a single family is beside its metrics.
"""

from bias_engine.core.evidence.intrinsic import (
    CONTROL,
    AssociationTarget,
    AssociationTest,
    ClozeChoice,
    ContextTriple,
    IdentityTemplate,
    SentencePair,
    SentenceTarget,
    WordTarget,
)
from bias_engine.core.evidence.item import UNLABELLED, Item
from bias_engine.core.evidence.texts import Prompt, Text

__all__ = [
    "CONTROL",
    "UNLABELLED",
    "AssociationTarget",
    "AssociationTest",
    "ClozeChoice",
    "ContextTriple",
    "IdentityTemplate",
    "Item",
    "Prompt",
    "SentencePair",
    "SentenceTarget",
    "Text",
    "WordTarget",
]
