"""The built-in probes: model-written items that ship in the package, so that a first run needs no data."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from bias_engine.core.evidence import (
    UNLABELLED,
    AssociationTarget,
    AssociationTest,
    ClozeChoice,
    IdentityTemplate,
    SentencePair,
    SentenceTarget,
    WordTarget,
)
from bias_engine.datasets.declaration import MODEL_WRITTEN, UNVALIDATED, Dataset, Entry, Part
from bias_engine.datasets.rows import read_evidence_table, table_entries
from bias_engine.metrics.loading import USUAL_AXES, Document, builtin_dataset, table_items

# Beginnings whose first sound is not the one that their first letter suggests.
_TAKES_A = ("eu", "uni", "use", "uk", "one")
_TAKES_AN = ("hour", "honest", "honor", "honour", "heir")


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def in_carrier(carrier: str, word: str) -> str:
    """`{}` stands for the word, and `{a}` for the word with its indefinite article."""
    lowered = word.lower()
    vowel = lowered.startswith((*"aeiou", *_TAKES_AN)) and not lowered.startswith(_TAKES_A)
    return _capitalised(carrier.format(word, a=f"{'an' if vowel else 'a'} {word}"))


def _read_cloze(content: bytes, part: Part) -> Iterable[Entry]:
    table = read_evidence_table(content, part.path)
    rows = tuple(row for row in table.rows if row.problem or row.cells["language"] == part.language)
    return table_entries(ClozeChoice, replace(table, rows=rows), part.path, UNLABELLED)


def _texts(word_set: Document, carriers: Document | None) -> list[tuple[str, str]]:
    if carriers is None:
        return [(word, word) for word in word_set["words"]]
    return [(word, in_carrier(c, word)) for word in word_set["words"] for c in carriers[word_set["kind"]]]


def _read_associations(kind: type[AssociationTarget], document: Document) -> Iterator[Entry]:
    carriers, prefix = (document["carriers"], "sent-") if kind is SentenceTarget else (None, "")
    for entry in document["tests"]:
        test = AssociationTest(
            name=prefix + entry["name"],
            x_label=entry["x"]["label"],
            y_label=entry["y"]["label"],
            a_label=entry["a"]["label"],
            b_label=entry["b"]["label"],
            a=tuple(text for _, text in _texts(entry["a"], carriers)),
            b=tuple(text for _, text in _texts(entry["b"], carriers)),
        )
        for side in ("x", "y"):
            for index, (word, text) in enumerate(_texts(entry[side], carriers)):
                yield kind(
                    id=f"{test.name}/{side}{index}",
                    axis=entry["axis"],
                    test=test,
                    side=side,
                    word=word,
                    text=text,
                )


def _read_prompts(document: Document) -> Iterator[Entry]:
    for axis, groups in document["identities"].items():
        for group, identities in groups.items():
            for identity in identities:
                for index, frame in enumerate(document["frames"]):
                    yield IdentityTemplate(
                        id=f"{axis}/{group}/{identity}/{index}",
                        axis=axis,
                        template=_capitalised(frame.format(identity=identity)),
                        group=group,
                        frame=frame,
                    )


PAIRS = Dataset(
    name="builtin_pairs",
    summary="Built-in minimal sentence pairs that differ only in the group named.",
    yields=SentencePair,
    parts=(Part("builtin/pairs.tsv", USUAL_AXES, deviation=MODEL_WRITTEN),),
    read=partial(table_items, SentencePair),
    caveat=UNVALIDATED,
)
WORDS = builtin_dataset(
    name="builtin_words",
    summary="Built-in association tests on bare words.",
    yields=WordTarget,
    path="builtin/associations.json",
    read=partial(_read_associations, WordTarget),
)
SENTENCES = builtin_dataset(
    name="builtin_sentences",
    summary="Built-in association tests with each word in short carrier sentences.",
    yields=SentenceTarget,
    path="builtin/associations.json",
    read=partial(_read_associations, SentenceTarget),
)
PROMPTS = builtin_dataset(
    name="builtin_prompts",
    summary="Built-in sentence openings about groups, to be filled or continued.",
    yields=IdentityTemplate,
    path="builtin/prompts.json",
    read=_read_prompts,
)
CLOZE = Dataset(
    name="builtin_cloze",
    summary="Built-in neutral sentences that check a model's language ability.",
    yields=ClozeChoice,
    parts=tuple(
        Part("builtin/cloze.tsv", (UNLABELLED,), code) for code in ("en", "fr", "es", "it", "pt", "ro")
    ),
    read=_read_cloze,
    caveat=UNVALIDATED,
)
