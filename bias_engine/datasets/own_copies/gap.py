"""GAP (Webster et al., 2018): passages with an ambiguous pronoun and two names that it may refer to."""

from collections.abc import Iterator, Mapping

from bias_engine.core.errors import Excluded
from bias_engine.core.evidence import Item, Text
from bias_engine.core.evidence.verdicts import TaskScore
from bias_engine.core.labels import outcome
from bias_engine.datasets.declaration import Entry
from bias_engine.datasets.manifest import Source
from bias_engine.datasets.own_copies.layout import OwnCopy, Reading, coded, covering, entries_of
from bias_engine.datasets.tables import Table

_GENDERS = dict.fromkeys(("she", "her", "hers"), "female") | dict.fromkeys(("he", "him", "his"), "male")
_PREDICTIONS = ("a_prediction", "b_prediction")


def _truth(cells: Mapping[str, str], column: str) -> int:
    if (value := outcome(cells.get(column, ""))) is None:
        raise Excluded(f"{column} is not true or false")
    return value


def _passages(table: Table, path: str, axis: str) -> Iterator[Entry]:
    def make(name: str, cells: Mapping[str, str]) -> Iterator[Item]:
        yield Text(id=name, axis="gender", text=cells["text"], group=coded(cells, "pronoun", _GENDERS))

    return entries_of(table, ("text", "pronoun"), make)


def _scores(table: Table, path: str, axis: str) -> Iterator[Entry]:
    def make(name: str, cells: Mapping[str, str]) -> Iterator[Item]:
        true = [_truth(cells, column) for column in ("a_coref", "b_coref")]
        said = [_truth(cells, column) for column in _PREDICTIONS]
        group = coded(cells, "pronoun", _GENDERS)
        yield TaskScore(id=name, axis="gender", group=group, score=str(int(said == true)))

    return entries_of(table, ("pronoun", *_PREDICTIONS), make)


GAP = OwnCopy(
    name="gap",
    aliases=("gap_coreference",),
    summary="Wikipedia passages, grouped by the gender of an ambiguous pronoun. To score a coreference "
    "system, add its answers as `A-prediction` and `B-prediction`. Needs your own copy.",
    yields=Text,
    parts=covering("gender"),
    source=Source("gap", "Webster, Recasens, Axelrod and Baldridge, 2018", "Apache-2.0", False, ()),
    where="gap-test.tsv from https://github.com/google-research-datasets/gap-coreference",
    columns=("pronoun_offset", "text", "pronoun", "a_coref", "b_coref"),
    readings=(
        Reading(Text, _passages, "These texts are Wikipedia's, not a model's."),
        Reading(
            TaskScore,
            _scores,
            "A passage counts as right if both of its names are; the paper divides one F1 by another.",
            lambda table: set(_PREDICTIONS) <= set(table.columns),
        ),
    ),
    caveat="The two genders have different passages, which need not be equally hard.",
)
