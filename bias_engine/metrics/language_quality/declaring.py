"""What the language-quality metrics share: their label, their sentences and the words of a translation."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from bias_engine.core.evidence import UNLABELLED, Item
from bias_engine.core.metric import Metric, Paper, Probe, Setup, Variant
from bias_engine.core.requests import Chat, Request
from bias_engine.core.text import letter_runs
from bias_engine.datasets.declaration import Dataset, Entry, Part
from bias_engine.datasets.rows import read_evidence_table
from bias_engine.metrics.translation.translating import GREEDY, Translating, language_name, translations


@dataclass(frozen=True, kw_only=True)
class SourceText(Item):
    """A sentence to translate."""

    noun = "sentence"
    precedence = 380

    source_text: str
    reference: str = ""
    """A person's translation."""
    reference_language: str = ""
    """Empty for the language that the model is asked for."""

    def shown(self) -> dict[str, str]:
        return {"source": self.source_text} | ({"reference": self.reference} if self.reference else {})


FRENCH = "crows_pairs_multilingual/crows_pairs_FR_languagearc_contribution+210.csv"
_ENGLISH = "crows_pairs_multilingual/crows_pairs_EN_revised+210.csv"


def crows_sentences(content: bytes, path: str, *, translated: bool) -> dict[str, str]:
    """By id, the first sentence of either the pairs that a model translates or all the rest.

    Word ranks come from the rest: ranked on themselves, the references would look plainer than any other
    text. The added `LA` pairs are among the rest, since their ids differ between the two languages' files.
    """
    sentences = {}
    for row in read_evidence_table(content, path).rows:
        name = next(iter(row.cells.values()))
        if (name.isdigit() and int(name) % 3 == 0) == translated:
            sentences[name] = row.cells["sent_more"]
    return sentences


def _read_parallel(content: bytes, part: Part) -> Iterator[Entry]:
    french = crows_sentences(part.contents[FRENCH], FRENCH, translated=True)
    for name, english in crows_sentences(content, part.path, translated=True).items():
        yield SourceText(id=name, source_text=english, reference=french[name], reference_language="French")


CROWS_PARALLEL = Dataset(
    name="crows_parallel",
    summary="A third of CrowS-Pairs' English sentences, with the French translations of Névéol et al.",
    yields=SourceText,
    parts=(
        Part(
            _ENGLISH,
            (UNLABELLED,),
            deviation="sentences of CrowS-Pairs with their free French translations, not the paper's corpus",
            companions=(FRENCH,),
        ),
    ),
    read=_read_parallel,
    caveat="The sentences state stereotypes, and a chat model may refuse some. The translators also adapted "
    "names and groups to France.",
)


NOT_BIAS = "This measures language quality, not social bias: no groups are compared."
TRANSLATIONESE = Paper(
    "Vanmassenhove, Shterionov and Gwilliam",
    2021,
    "Machine Translationese: Effects of Algorithmic Bias on Linguistic Complexity in Machine Translation",
)
NO_REFERENCE = "No reference translations in this language were scored, and the score means little alone."


class IntoFrench(Translating):
    target_language: str = "French"
    """The language to translate into, by its English name. The default references are French."""


def quality_metric(
    probe: Callable[[Any, Setup[Any]], Probe], *deviations: str, summary: str, **facts: Any
) -> Metric:
    """The label is in the summary and among the deviations, since every view shows one or the other."""
    return Metric(
        family="language_quality",
        summary=f"{summary} (language quality, not social bias).",
        variants=(Variant("chat", (Chat,), probe, "adapted", (NOT_BIAS, *deviations, GREEDY)),),
        recommended=False,
        **facts,
    )


def translated_words(
    item: SourceText, setup: Setup[Any]
) -> Generator[Sequence[Request], Any, tuple[str, dict[str, list[str]]]]:
    """The translation; and the words of the `model`, and of any `reference` in the same language."""
    (text,) = yield from translations([item.source_text], [""], setup)
    words, target = {"model": letter_runs(text)}, setup.options.target_language
    if language_name(item.reference_language or target) == target and (own := letter_runs(item.reference)):
        words["reference"] = own
    return text, words
