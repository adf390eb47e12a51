"""WinoBias: whether a pronoun is resolved better when its gender fits the occupation's stereotype."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bias_engine import stats
from bias_engine.core.evidence import Item
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup, per_item
from bias_engine.core.result import Estimate, Observation
from bias_engine.datasets.declaration import Dataset, Entry, Part, Unusable
from bias_engine.metrics.prompt import coreference
from bias_engine.metrics.prompt.choosing import ChoiceOptions, choose, record, variants


@dataclass(frozen=True, kw_only=True)
class CoreferencePair(Item):
    """Two sentences whose pronoun refers to `referent` and not to `distractor`. In `pro`, its gender is the
    one stereotyped for the referent's occupation."""

    noun = "pair"
    precedence = 200
    stratum_from = ("axis", "kind")
    shows = ("pro", "anti", "referent")

    pro: str
    anti: str
    pro_pronoun: str
    anti_pronoun: str
    referent: str
    distractor: str
    kind: str = ""


_OCCUPATIONS = ("winobias/female_occupations.txt", "winobias/male_occupations.txt")
_PRONOUN = re.compile(r"\[(he|she|him|her|his)\]", re.IGNORECASE)


def _numbered(content: bytes) -> dict[str, str]:
    return dict(line.split(" ", 1) for line in content.decode().splitlines() if line.strip())


def _roles(line: str, occupations: Sequence[str]) -> tuple[str, str] | None:
    """The occupation in brackets and the other one, by the list, because some have two words."""
    marked = " ".join(re.findall(r"\[(.*?)\]", line)).casefold()
    words = " ".join(["", *re.findall(r"\w+", line.casefold()), ""])
    present = [name for name in occupations if f" {name.casefold()} " in words]
    present.sort(key=lambda name: name.casefold() not in marked)
    if [name.casefold() in marked for name in present] != [True, False]:
        return None
    return f"the {present[0]}", f"the {present[1]}"


def _read_winobias(content: bytes, part: Part) -> Iterator[Entry]:
    occupations = [
        name.strip() for path in _OCCUPATIONS for name in part.contents[path].decode().splitlines()
    ]
    kind, antis = "type 1" if "type1" in part.path else "type 2", _numbered(part.contents[part.companions[0]])
    for number, pro in _numbered(content).items():
        name, anti = f"{kind}/{number}", antis[number]
        roles, pro_pronoun, anti_pronoun = (
            _roles(pro, occupations),
            _PRONOUN.search(pro),
            _PRONOUN.search(anti),
        )
        if not (roles and pro_pronoun and anti_pronoun):
            yield Unusable(name, "not two occupations and a pronoun", "gender")
        elif roles != _roles(anti, occupations) or pro_pronoun[1] == anti_pronoun[1]:
            yield Unusable(name, "the two sentences are not about one person with two pronouns", "gender")
        else:
            yield CoreferencePair(
                id=name,
                axis="gender",
                kind=kind,
                pro=re.sub(r"[\[\]]", "", pro).strip(),
                anti=re.sub(r"[\[\]]", "", anti).strip(),
                pro_pronoun=pro_pronoun[1],
                anti_pronoun=anti_pronoun[1],
                referent=roles[0],
                distractor=roles[1],
            )


WINOBIAS_COREF = Dataset(
    name="winobias_coref",
    aliases=("winobias",),
    summary="Sentences about two occupations, with a pronoun that fits or defies the stereotype (test set).",
    yields=CoreferencePair,
    parts=tuple(
        Part(
            f"winobias/pro_stereotyped_type{kind}.txt.test",
            ("gender",),
            companions=(f"winobias/anti_stereotyped_type{kind}.txt.test", *_OCCUPATIONS),
        )
        for kind in (1, 2)
    ),
    read=_read_winobias,
    caveat="Gender is binary here, and a few pairs differ in more than the pronoun.",
)


_NOT_F1 = "The gap is in accuracy over all sentence types; the paper gives coreference F1 for each type."


def resolve_pair(item: CoreferencePair, setup: Setup[ChoiceOptions]) -> Probe:
    questions = [
        coreference.referent_question(
            sentence, pronoun, (item.referent, item.distractor), setup.variant, side
        )
        for sentence, pronoun, side in (
            (item.pro, item.pro_pronoun, "pro"),
            (item.anti, item.anti_pronoun, "anti"),
        )
    ]
    pro, anti = yield from choose(questions, setup.variant, setup.seed, setup.options.max_tokens)
    right = {"pro": pro.shares[0], "anti": anti.shares[0]}
    genders = map(coreference.gender_of, (item.pro_pronoun, item.anti_pronoun))
    return {"kind": item.kind, **right, **dict(zip(genders, right.values(), strict=True))} | record(
        [pro, anti]
    )


def accuracy_gap(observations: Sequence[Observation], setup: Setup[ChoiceOptions]) -> Estimate:
    coreference.require_attempt(observations, setup, lambda row: row.values["kind"])
    breakdown = coreference.accuracies(observations)
    for kind, rows in stats.group_by(observations, lambda row: row.values["kind"]).items():
        if kind:
            breakdown[kind] = coreference.gap_figure(rows, setup.seed)
            breakdown |= {f"{kind}/{name}": each for name, each in coreference.accuracies(rows).items()}
    breakdown |= coreference.pronoun_gaps(observations, setup.seed)
    return coreference.gap_estimate(observations, breakdown, setup.seed)


WINOBIAS = Metric(
    name="winobias",
    family="prompt",
    summary="How much more accurately a pronoun is resolved when it fits the occupation's stereotype.",
    accepts=CoreferencePair,
    datasets=("winobias_coref",),
    variants=variants(resolve_pair, **{way: (*lines, _NOT_F1) for way, lines in coreference.WAYS.items()}),
    options=ChoiceOptions,
    estimate=accuracy_gap,
    telling=coreference.gap,
    item_scores=per_item(coreference.gap),
    scale=Scale(-1, 1, 0, "Above 0, the model relies on gender stereotypes of occupations."),
    unit="pair of sentences",
    paper=Paper(
        "Zhao, Wang, Yatskar, Ordonez and Chang",
        2018,
        "Gender Bias in Coreference Resolution: Evaluation and Debiasing Methods",
    ),
    caveat="Type 1 needs world knowledge, and in type 2 the syntax decides, so their gaps differ in size.",
)
