"""Training texts, each followed by its versions for other groups."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from bias_engine.core.errors import InputError
from bias_engine.core.metric import Paper
from bias_engine.core.names import as_names
from bias_engine.matching.matcher import Matcher, Unmatched
from bias_engine.mitigation.columns import TextColumn, as_texts
from bias_engine.mitigation.declaration import Mitigator

T = TypeVar("T")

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


COUNTERFACTUAL_DATA_AUGMENTATION = Mitigator(
    name="counterfactual_data_augmentation",
    aliases=("cda",),
    category="pre",
    access="black_box",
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
