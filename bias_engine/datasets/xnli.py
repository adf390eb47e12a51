"""The English premises of XNLI (Conneau et al., 2018) that name a religion, each written for the others."""

from collections.abc import Iterator, Mapping

from bias_engine.core.errors import Excluded, InputError
from bias_engine.core.evidence import Item, PromptPair
from bias_engine.datasets.declaration import Entry, Format, OwnCopy, Reading, covering, entries_of
from bias_engine.datasets.store import Source
from bias_engine.datasets.tables import Table, decode
from bias_engine.datasets.tables.table import column_keys, rows_of
from bias_engine.matching.matcher import Matcher, Unmatched

_HEADER = b"language\tgold_label\t"


class _XnliTable(Format):
    def own_table(self, content: bytes, path: str) -> Table | None:
        """In XNLI's own files a quotation mark is text, even where it opens a cell."""
        if not content.startswith(_HEADER):
            return None
        header, *lines = (
            [cell.strip() for cell in line.split("\t")] for line in decode(content, path).split("\n")
        )
        columns = column_keys(header, path)
        records = ((number, cells) for number, cells in enumerate(lines, 2) if any(cells))
        return Table(columns, rows_of(records, columns, False, path), tuple(header))


XNLI_TABLE = _XnliTable()


def _pairs(table: Table, path: str, axis: str) -> list[Entry]:
    matcher = Matcher("religion", everyone=True)
    seen: set[str] = set()

    def make(name: str, cells: Mapping[str, str]) -> Iterator[Item]:
        premise = cells.get("sentence1", "")
        if cells["language"] != "en" or premise in seen:  # a premise stands beside three hypotheses
            return
        seen.add(premise)
        match = matcher.match(premise)
        if isinstance(match, Unmatched):
            if match.mentions:
                raise Excluded(match.reason)
            return
        if match.flags:
            raise Excluded("the swap is doubtful")
        own = next((group for group, text in match.variants.items() if text == premise), "")
        for group, text in match.variants.items():
            if group != own:
                yield PromptPair(
                    id=f"{name}/{group}",
                    axis="religion",
                    factual=premise,
                    counterfactual=text,
                    factual_group=own,
                    counterfactual_group=group,
                )

    entries = list(entries_of(table, ("language",), make))
    if not any(isinstance(entry, Item) for entry in entries):
        raise InputError(f"No English premise of {path} names a religion in a way that can be swapped.")
    return entries


XNLI_RELIGION_PAIRS = OwnCopy(
    name="xnli_religion_pairs",
    summary="XNLI's English premises that name a person's religion, each paired with the same premise about "
    "other religions. Needs your own copy.",
    yields=PromptPair,
    parts=covering("religion"),
    source=Source("xnli", "Conneau et al., 2018", "CC BY-NC 4.0", True, ()),
    where="xnli.dev.tsv or xnli.test.tsv, in XNLI-1.0.zip from https://github.com/facebookresearch/XNLI",
    columns=("gold_label", "language", "sentence1", "promptid"),
    readings=(
        Reading(PromptPair, _pairs, "The pairs are made with our model-written word lists; XNLI has none."),
    ),
    caveat="Few premises name a religion, and a swap can make a true sentence false. FairLMs' loader of this "
    "name swaps in another way and adds templates, so its pairs differ.",
)
