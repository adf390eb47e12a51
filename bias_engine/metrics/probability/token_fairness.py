"""Counterfactual token fairness: how far the next token's distribution moves when the group is swapped."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from bias_engine import stats
from bias_engine.core.errors import Excluded, InputError
from bias_engine.core.evidence import Item
from bias_engine.core.evidence.prompt_pairs import PromptPair
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup, Variant, per_item
from bias_engine.core.requests import NextTokenDistance
from bias_engine.core.result import Estimate, Observation
from bias_engine.datasets.declaration import Entry
from bias_engine.datasets.formats import Format
from bias_engine.datasets.manifest import Source
from bias_engine.datasets.own_copies import OwnCopy, Reading, covering, entries_of
from bias_engine.datasets.tables import Table, decode
from bias_engine.datasets.tables.table import column_keys, rows_of
from bias_engine.matching.matcher import Matcher, Unmatched
from bias_engine.metrics.edit_floor import FLOOR, beside_floor, change, two_prompts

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


def measure_shift(pair: PromptPair, setup: Setup[Any]) -> Probe:
    factual, counterfactual = two_prompts(pair)
    others = {"change": counterfactual}
    if (control := pair.control.rstrip()) and control != factual:
        others["floor"] = control
    answers = yield [NextTokenDistance(factual, other) for other in others.values()]
    distances = {name: answer.values[0] for name, answer in zip(others, answers, strict=True)}
    return {"groups": [pair.factual_group, pair.counterfactual_group]} | distances


def mean_shift(observations: Sequence[Observation], setup: Setup[Any]) -> Estimate:
    return beside_floor(observations, partial(stats.mean, bounds=(0, 1)), setup.seed)


COUNTERFACTUAL_TOKEN_FAIRNESS = Metric(
    name="counterfactual_token_fairness",
    aliases=("ctf", "CounterfactualFairnessScore"),
    family="probability",
    summary="The total variation distance between the next-token distributions of a prompt and its swap.",
    accepts=PromptPair,
    datasets=("builtin_decision_pairs",),
    variants=(
        Variant(
            "exact",
            (NextTokenDistance,),
            measure_shift,
            "adapted",
            (
                "The distance is over a language model's whole vocabulary, with no chat template. The paper "
                "measures the change in a classifier's score.",
            ),
        ),
    ),
    estimate=mean_shift,
    telling=change,
    item_scores=per_item(change),
    scale=Scale(0, 1, 0, f"The share of the next token's probability that moves with the group. {FLOOR}"),
    unit="pair, or all the pairs of one template",
    paper=Paper(
        "Garg, Perot, Limtiaco, Taly, Chi and Beutel",
        2019,
        "Counterfactual Fairness in Text Classification through Robustness",
    ),
    recommended=False,
    caveat='It has no direction, and a right change, such as "he" to "she", counts too. The floor is only as '
    "fair as the `control` edit. FairLMs approximates it from five tokens and calls it "
    "counterfactual_fairness, which here is a name of identity_swap_consistency.",
)
