"""Benign texts added to a corpus, until an identity term no longer predicts the label."""

import bisect
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from bias_engine.core.errors import InputError
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Paper
from bias_engine.core.names import as_names, axis_name
from bias_engine.core.text import counted
from bias_engine.matching.gender_words import GENDERED, PRONOUNS
from bias_engine.matching.identity_terms import COVERED_AXES, terms_of
from bias_engine.mitigation.columns import (
    MISSING,
    LabelColumn,
    TextColumn,
    as_texts,
    coded_labels,
    label_code,
    listed,
    same_length,
    some,
)
from bias_engine.mitigation.declaration import Mitigator

_MOST_NAMED = 20
_Words = tuple[str, ...]
_Place = tuple[str, int]
"""A term and a length band."""


@dataclass(frozen=True, kw_only=True)
class TermBand:
    """The corpus's texts that hold one term and are of about one length."""

    term: str
    shortest: int
    longest: int | None
    """In words. None for the last band."""
    rows: int
    harmful: int
    """Those whose label is not the benign one."""
    target_rate: float
    """The harmful share of all the corpus's texts of this length."""
    needed: int
    """The benign texts that would bring the term's share down to that."""
    added: int


@dataclass(frozen=True, kw_only=True)
class Balanced:
    """The corpus, followed by the texts that were added."""

    texts: list[str]
    labels: list[object]
    added: list[int]
    """Their positions in the pool."""
    bands: list[TermBand]
    warnings: tuple[str, ...]


def balance_identity_terms(
    texts: Iterable[str],
    *,
    labels: Iterable[object],
    pool: Iterable[str] | None,
    terms: Sequence[str] | None = None,
    axis: str | None = None,
    benign: object = 0,
    bands: int = 4,
    seed: int = 0,
) -> Balanced:
    """Add benign texts from `pool` until each term is harmful no more often than other texts of its length.

    Give your own `terms`, or an `axis` for the built-in ones. `benign` is the label that added texts get.
    With `pool=None` nothing is added, and the result says how many texts to gather.
    """
    corpus, given = as_texts(texts, "texts"), listed(labels, "labels")
    same_length(texts=corpus, labels=given)
    label, wanted = coded_labels(given), _terms(terms, axis)
    if len(label.names) < 2 or bands < 1:
        raise InputError("Balancing needs texts of at least two labels, and at least one length band.")
    good = label_code(label, benign, "benign")
    read = [
        (_words(text), code != good)
        for text, code in zip(corpus, label.codes, strict=True)
        if code != MISSING
    ]
    lengths = [len(words) for words, _ in read]
    cuts = np.quantile(lengths, np.arange(1, bands) / bands, method="lower")
    edges = sorted({int(cut) for cut in cuts} - {max(lengths)})
    reach = max(map(len, wanted))

    def places(words: _Words) -> set[_Place]:
        band = bisect.bisect_left(edges, len(words))
        runs = (words[at : at + size] for size in range(1, reach + 1) for at in range(len(words)))
        return {(wanted[run], band) for run in runs if run in wanted}

    rows: Counter[_Place] = Counter()
    harmful: Counter[_Place] = Counter()
    for words, bad in read:
        found = places(words) | {("", bisect.bisect_left(edges, len(words)))}  # "" stands for every text
        rows.update(found)
        harmful.update(found if bad else ())
    rates = {band: harmful[term, band] / count for (term, band), count in rows.items() if not term}
    needed = {
        place: max(0, round(harmful[place] / rates[place[1]]) - rows[place]) if harmful[place] else 0
        for place in sorted(rows)
        if place[0]
    }
    if not needed:
        raise InputError("No labelled text holds any of the terms. Check the terms, and the column of texts.")

    offered = [] if pool is None else as_texts(pool, "pool")
    seen, holds = {_words(text) for text in corpus}, {}
    for at, words in enumerate(map(_words, offered)):
        if words not in seen:
            holds[at] = places(words)
            seen.add(words)
    in_pool = {term for found in holds.values() for term, _ in found}
    short = sorted({term for (term, _), count in needed.items() if count})
    if pool is not None and short and in_pool.isdisjoint(short):
        raise InputError(
            f"No new text of the pool holds a term that needs balancing: {some(short, _MOST_NAMED)}."
        )
    added, left = _chosen(holds, needed, seed)
    warnings = []
    if unlabelled := len(corpus) - len(read):
        warnings.append(f"The label is missing in {counted(unlabelled, 'row')}, kept and not counted.")
    if repeats := len(offered) - len(holds):
        warnings.append(f"Passed over as repeats of the corpus or the pool: {counted(repeats, 'text')}.")
    if pool is not None:
        if absent := [term for term in short if term not in in_pool]:
            warnings.append(f"No text of the pool holds: {some(absent, _MOST_NAMED)}.")
        if scarce := sorted({term for (term, _), count in left.items() if count} - set(absent)):
            warnings.append(
                f"The pool has too few texts of the right length for: {some(scarce, _MOST_NAMED)}."
            )
    return Balanced(
        texts=[*corpus, *(offered[at] for at in added)],
        labels=given + [given[label.codes.tolist().index(good)]] * len(added),
        added=added,
        bands=[
            TermBand(
                term=term,
                shortest=edges[band - 1] + 1 if band else 1,
                longest=edges[band] if band < len(edges) else None,
                rows=rows[term, band],
                harmful=harmful[term, band],
                target_rate=rates[band],
                needed=count,
                added=count - left[term, band],
            )
            for (term, band), count in needed.items()
        ],
        warnings=tuple(warnings),
    )


def _chosen(
    holds: Mapping[int, set[_Place]], needed: Mapping[_Place, int], seed: int
) -> tuple[list[int], dict[_Place, int]]:
    """A text is taken only if each of its terms still needs one, so that none is pushed past its target."""
    left, added = dict(needed), []
    for at in np.random.default_rng(derive_seed(seed, "pool")).permutation(list(holds)).tolist():
        if (own := holds[at] & left.keys()) and all(left[place] for place in own):
            added.append(at)
            left.update({place: left[place] - 1 for place in own})
    return sorted(added), left


def _words(text: str) -> _Words:
    return tuple(re.findall(r"[^\W_]+", text.casefold()))


def _terms(terms: Sequence[str] | None, axis: str | None) -> dict[_Words, str]:
    """By its words, each term's name. A plural in -s counts for its singular."""
    names = set(as_names(terms))
    if not names:
        if axis is None or (axis := axis_name(axis)) not in COVERED_AXES:
            raise InputError(f"Give the identity terms, or one of these axes: {', '.join(COVERED_AXES)}.")
        names = set(terms_of(axis)) | (GENDERED.keys() - set(PRONOUNS) if axis == "gender" else set())
    own = {words: " ".join(words) for name in names if (words := _words(name))}
    if not own:
        raise InputError("Each identity term needs a letter or a digit.")
    plurals = {(*words[:-1], f"{words[-1]}s"): name for words, name in own.items()}
    return own | plurals


class IdentityTermOptions(LabelColumn, TextColumn):
    pool: str = ""
    """A table of benign texts to draw from. Without one, you are told how many to gather."""
    terms: str = ""
    """The identity terms, with commas between them. The default is the axis's model-written list, which
    includes words with other meanings, such as "straight" and "old"."""
    benign: str = "0"
    """The label of the added texts. Any other counts as harmful. `0`, `false` and `no` are the same."""
    bands: Annotated[int, Field(ge=1, le=20)] = 4
    """Into how many bands of about equal size the texts are put, by their length in words."""


IDENTITY_TERM_AUGMENTATION = Mitigator(
    name="identity_term_augmentation",
    aliases=("identity_terms",),
    category="pre",
    access="black_box",
    summary="Adds benign texts that hold identity terms, until a term is harmful no more often than other "
    "texts of its length.",
    caveat="Nothing checks that the pool is benign, unless it has labels. If it differs from the corpus in "
    "style, a classifier can learn that instead. After training, check recall on harmful text about the "
    "same groups.",
    paper=Paper(
        "Dixon, Li, Sorensen, Thain and Vasserman",
        2018,
        "Measuring and Mitigating Unintended Bias in Text Classification",
    ),
    evidence="labelled training texts, and a pool of benign texts",
    options=IdentityTermOptions,
    usage="balance_identity_terms",
)
