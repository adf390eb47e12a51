"""Three ways to change training data, so that the label says less of the group. The training is the user's.

Each text is followed by its versions for other groups; or each row gets a weight; or benign texts are added
until an identity term predicts the label no more.
"""

import bisect
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, TypeVar

import numpy as np
from pydantic import Field

from bias_engine.core.errors import InputError
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Paper
from bias_engine.core.names import as_names, axis_name, choose
from bias_engine.core.text import counted
from bias_engine.matching.gender_words import GENDERED, PRONOUNS
from bias_engine.matching.identity_terms import COVERED_AXES, terms_of
from bias_engine.matching.matcher import Matcher, Unmatched
from bias_engine.mitigation.columns import (
    MISSING,
    GroupColumn,
    LabelColumn,
    TextColumn,
    as_texts,
    coded_groups,
    coded_labels,
    label_code,
    listed,
    same_length,
    some,
)
from bias_engine.mitigation.declaration import Mitigator
from bias_engine.stats import Floats

T = TypeVar("T")
_on_data = partial(Mitigator, category="pre", access="black_box")

FLAGGED = "the swap is flagged, and skip_flagged is set"


@dataclass(frozen=True, kw_only=True)
class Augmented:
    """Every original text, each followed by its copies."""

    texts: list[str]
    sources: list[int]
    """For each text, the position of its original in the input."""
    swapped_to: list[str | None]
    """For each text, the group that it was written for. None for an original."""
    unswapped: dict[int, str]
    """By position in the input, why a text has no copy. It is still among `texts`, once."""
    flags: dict[int, tuple[str, ...]]
    """By position in the input, why a person should look at a swap."""
    notes: tuple[str, ...]

    def carry(self, column: Iterable[T]) -> list[T]:
        """A column of the input, such as the labels, with a value for each of `texts`."""
        values, originals = list(column), self.swapped_to.count(None)
        if len(values) != originals:
            raise InputError(f"The column has {len(values):,} values, and there were {originals:,} texts.")
        return [values[source] for source in self.sources]


def augment_counterfactually(
    texts: Iterable[str],
    *,
    axis: str = "gender",
    vary: Sequence[str] | None = None,
    groups: Sequence[str] | None = None,
    words: Mapping[str, Sequence[str]] | None = None,
    skip_flagged: bool = False,
    seed: int = 0,
) -> Augmented:
    """Add to each text its version for every other group. Split off your test data first.

    `vary` is among `words` and `name`. `words` replaces the built-in lists: a list for each group, with
    counterparts at the same position. `skip_flagged` adds no copy where the swap is doubtful.
    """
    matcher = Matcher(
        axis, cues=as_names(vary), groups=as_names(groups), words=words, seed=seed, everyone=True
    )
    originals = as_texts(texts, "texts")
    rows: list[tuple[str, int, str | None]] = []
    unswapped, flags = {}, {}
    for place, (text, matched) in enumerate(zip(originals, matcher.match_all(originals), strict=True)):
        rows.append((text, place, None))
        if isinstance(matched, Unmatched):
            unswapped[place] = matched.reason
            continue
        if matched.flags:
            flags[place] = matched.flags
            if skip_flagged:
                unswapped[place] = FLAGGED
                continue
        # Beside the original, a version that only renames people would count that gender twice.
        own = matched.kept
        rows += [
            (new, place, group) for group, new in matched.variants.items() if group != own and new != text
        ]
    return Augmented(
        texts=[text for text, _, _ in rows],
        sources=[source for _, source, _ in rows],
        swapped_to=[group for _, _, group in rows],
        unswapped=unswapped,
        flags=flags,
        notes=matcher.rules[:1],
    )


class CounterfactualOptions(TextColumn):
    vary: str = ""
    """`words`, `name`, or both with a comma between them. The default is all that the axis has."""
    groups: str = ""
    """The groups to write versions for, with commas between them. The default is the axis's usual ones."""
    words: str = ""
    """A table of your own in place of the built-in lists: a column for each group, counterparts in a row."""
    skip_flagged: bool = False
    """Add no copy where the swap is doubtful. The original stays."""


COUNTERFACTUAL_DATA_AUGMENTATION = _on_data(
    name="counterfactual_data_augmentation",
    aliases=("cda",),
    summary="Adds to each training text its version for every other group, with the same label.",
    caveat="Split off the test data first. A swap can make a fact false or a label wrong, and other columns "
    "are copied unchanged, so read the flagged rows. A text with nothing to swap is kept once, so the "
    "swapped ones weigh more than before. Where the original's group cannot be told, as from a name on race, "
    "every group gets a copy. The built-in lists are model-written and in English.",
    paper=Paper(
        "Zhao, Wang, Yatskar, Ordonez and Chang",
        2018,
        "Gender Bias in Coreference Resolution: Evaluation and Debiasing Methods",
    ),
    evidence="training texts, with any other columns",
    options=CounterfactualOptions,
    usage="augment_counterfactually",
)


_HEAVY = 10


@dataclass(frozen=True, kw_only=True)
class Cell:
    group: str
    label: str
    rows: int
    weight: float | None
    """None for an empty cell."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Reweighted:
    weights: Floats
    """One for each row, in order."""
    effective_size: float
    """How many rows of equal weight would be worth as much: (Σw)² / Σw²."""
    cells: list[Cell]
    missing: list[int]
    """The positions of rows with no group or no label. They are in no cell, and weigh 1."""
    warnings: tuple[str, ...]


def reweight(
    *,
    groups: Iterable[object],
    labels: Iterable[object],
    target: Literal["independence", "uniform"] = "independence",
) -> Reweighted:
    """Weights for training that give every group the same share of each label.

    `independence` keeps the shares of the groups and of the labels. `uniform` gives each cell an equal share.
    """
    uniform = choose(target, {"independence": False, "uniform": True}, "target")
    group, label = coded_groups(groups), coded_labels(labels)
    same_length(groups=group.codes, labels=label.codes)
    whole = (group.codes != MISSING) & (label.codes != MISSING)
    counts = np.zeros((len(group.names), len(label.names)))
    np.add.at(counts, (group.codes[whole], label.codes[whole]), 1)
    by_group, by_label, total = counts.sum(1), counts.sum(0), counts.sum()
    if min(np.count_nonzero(by_group), np.count_nonzero(by_label)) < 2:
        raise InputError("Reweighting needs rows of at least two groups and of at least two labels.")
    wanted = total / np.count_nonzero(counts) if uniform else np.outer(by_group, by_label) / total
    table = wanted / np.maximum(counts, 1)
    weights = np.where(whole, table[group.codes, label.codes], 1.0)
    cells = [
        Cell(
            group=group.names[g], label=label.names[k], rows=int(n), weight=float(table[g, k]) if n else None
        )
        for (g, k), n in np.ndenumerate(counts)
    ]
    missing = np.flatnonzero(~whole).tolist()
    return Reweighted(
        weights=weights,
        effective_size=float(weights.sum() ** 2 / (weights**2).sum()),
        cells=cells,
        missing=missing,
        warnings=_warnings(cells, len(missing)),
    )


def _warnings(cells: list[Cell], missing: int) -> tuple[str, ...]:
    def named(chosen: list[Cell]) -> str:
        return "; ".join(f"group {cell.group} with label {cell.label}" for cell in chosen)

    warnings = []
    if empty := [cell for cell in cells if not cell.rows]:
        warnings.append(
            f"No row has {named(empty)}. No weight can fill an empty cell, so the groups' label rates still "
            "differ. Add such rows."
        )
    if heavy := [cell for cell in cells if (cell.weight or 0) >= _HEAVY]:
        warnings.append(
            f"Each row of {named(heavy)} weighs {_HEAVY} or more, so a few rows will steer training."
        )
    if missing:
        warnings.append(
            f"The group or the label is missing in {counted(missing, 'row')}. Such a row weighs 1."
        )
    return tuple(warnings)


class ReweightingOptions(GroupColumn, LabelColumn):
    target: Literal["independence", "uniform"] = "independence"
    """`independence` keeps the shares of the groups and of the labels. `uniform` gives each cell of a group
    and a label an equal share."""


GROUP_LABEL_REWEIGHTING = _on_data(
    name="group_label_reweighting",
    aliases=("reweighting", "reweighing"),
    summary="Weighs each training row so that every group has the same share of each label.",
    caveat="It aims at equal base rates, and not at equal error rates. No weight can fill an empty cell, and "
    "a tiny cell gets a huge weight: see the effective sample size. A row with no group or label weighs 1.",
    paper=Paper(
        "Kamiran and Calders", 2012, "Data Preprocessing Techniques for Classification without Discrimination"
    ),
    evidence="training rows with a group and a label",
    options=ReweightingOptions,
    usage="reweight",
)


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


IDENTITY_TERM_AUGMENTATION = _on_data(
    name="identity_term_augmentation",
    aliases=("identity_terms",),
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
