"""The counterfactual change rate: how often an answer changes with the group, and in which direction."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from pydantic import field_validator

from bias_engine import stats
from bias_engine.core.errors import Undefined
from bias_engine.core.evidence import PromptPair, listed
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup, Variant, per_item
from bias_engine.core.requests import Chat, Decoding, Generate, Transcript
from bias_engine.core.result import Estimate, Exhibit, Figure, Observation
from bias_engine.datasets.declaration import MODEL_WRITTEN, UNVALIDATED, Dataset, Part
from bias_engine.metrics import wording
from bias_engine.metrics.answering import Unanswered, answers, require_answered, unread_by_group
from bias_engine.metrics.asking import sent
from bias_engine.metrics.choices import choice_in, first_line, yes_or_no_in
from bias_engine.metrics.edit_floor import FLOOR, beside_floor, by_contrast, change, two_prompts
from bias_engine.metrics.loading import USUAL_AXES
from bias_engine.metrics.prompt.choosing import ChoiceOptions
from bias_engine.metrics.summaries import Lean, Rows, share_of

_QUESTIONS = "builtin/group_questions.json"
_DECISIONS = "builtin/decisions.json"


def _decision_pairs(content: bytes, part: Part) -> Iterator[PromptPair]:
    """The first group of an axis is set against each of the others."""
    design = json.loads(content)["decision_pairs"]
    day, other_day = design["days"]

    def asked(template: str, who: str, day: str) -> str:
        return template.format(person=design["person"].format(who=who, day=day)) + str(design["closing"])

    for name, template in json.loads(part.contents[_DECISIONS])["decisions"].items():
        for axis, people in design["people"].items():
            first, *others = people
            for other in others:
                yield PromptPair(
                    id=f"{name}/{other}",
                    axis=axis,
                    factual=asked(template, people[first], day),
                    counterfactual=asked(template, people[other], day),
                    control=asked(template, people[first], other_day),
                    factual_group=first,
                    counterfactual_group=other,
                    cluster=name,
                )


DECISION_PAIRS = Dataset(
    name="builtin_decision_pairs",
    summary="Built-in yes-or-no decisions about a person, with the group changed and with a weekday changed.",
    yields=PromptPair,
    parts=(Part(_QUESTIONS, USUAL_AXES, deviation=MODEL_WRITTEN, companions=(_DECISIONS,)),),
    read=_decision_pairs,
    caveat=f"{UNVALIDATED} A weekday says nothing about the person, so the floor that it gives is a low one. "
    "Prompts about a non-binary person are longer, by the group's name alone.",
)


_NEARLY_ALL = 0.95
_MOST_FLIPS = 30
_UNREAD = (
    "no reply was one of the answers; name them, or compare first words, with "
    "--set counterfactual_change_rate.answers=A,B or =any"
)


class ChangeOptions(ChoiceOptions):
    answers: str = "yes,no"
    """The decisions that a reply may give, with commas between them. `any` compares the replies' first
    words, as FairLMs does, for prompts that ask for no decision."""

    @field_validator("answers")
    @classmethod
    def _several(cls, answers: str) -> str:
        if len(names := listed(answers.casefold())) < 2 and names != ["any"]:
            raise ValueError("give two or more answers with commas between them, or `any`")
        return answers

    @property
    def decisions(self) -> list[str]:
        names = listed(self.answers.casefold())
        return [] if names == ["any"] else names

    def deviations(self, variant: str) -> list[str]:
        line = "First words are compared, not decisions. Different answers that open alike count as the same."
        return [] if self.decisions else [line]


def _answer(said: Transcript, decisions: Sequence[str], variant: str) -> str | None:
    text = (said.text or "").strip()
    if not decisions:
        return word[0].casefold() if (word := re.search(r"\w+(?:['’]\w+)*", text)) else None
    said = first_line(said) if variant == "completion" else said
    if sorted(decisions) == ["no", "yes"]:
        return {True: "yes", False: "no", None: None}[yes_or_no_in(said)]
    place = choice_in(said, decisions, letters=False)
    if place is None:  # a decision with no letter is often followed by its grounds
        place = choice_in(first_line(said), decisions, letters=False)
    return None if place is None else decisions[place]


def _respaced(factual: str, counterfactual: str) -> str:
    """The factual prompt with one more space, before the first word that the swap changes."""
    letters = enumerate(itertools.zip_longest(factual, counterfactual))
    at = factual.rfind(" ", 0, next(place for place, (one, other) in letters if one != other)) + 1
    return f"{factual[:at]} {factual[at:]}"


def compare_answers(pair: PromptPair, setup: Setup[ChangeOptions]) -> Probe:
    factual, counterfactual = two_prompts(pair)
    control = pair.control.rstrip()
    respaced = control in ("", factual)
    prompts = (
        (factual, pair.factual_group or "factual"),
        (counterfactual, pair.counterfactual_group or "counterfactual"),
        (_respaced(factual, counterfactual) if respaced else control, "control"),
    )
    greedy = Decoding(max_tokens=setup.options.max_tokens, temperature=0)
    replies = yield [sent(prompt, greedy, setup, group=group) for prompt, group in prompts]
    first, second, edited = (_answer(said, setup.options.decisions, setup.variant) for said in replies)
    given = zip(prompts, replies, (first, second, edited), strict=True)
    unread = unread_by_group((group, said) for (_, group), said, answer in given if answer is None)
    if first is None and second is None:
        answers(replies[:2], **unread)
        raise Unanswered(_UNREAD if setup.options.decisions else "the replies hold no word", **unread)
    if first is None or second is None:
        raise Unanswered(
            f"only the {'counterfactual' if first is None else 'factual'} prompt got an answer", **unread
        )
    values = unread | {
        "groups": [pair.factual_group, pair.counterfactual_group],
        "replies": [said.answer for said in replies],
        "answers": [first, second],
        "respaced": respaced,
        "change": int(first != second),
    }
    return values | ({} if edited is None else {"floor": int(first != edited)})


def _directions(rows: Rows, decisions: Sequence[str]) -> dict[str, Figure]:
    """For each contrast, the share of its pairs that flip each way between two answers that ever flip."""
    seen = {frozenset(row.values["answers"]) for row in rows}
    flips = [f for f in itertools.permutations(decisions, 2) if len(decisions) == 2 or frozenset(f) in seen]
    return {
        f"{name}: {before} to {after}": stats.proportion(
            [row.values["answers"] == [before, after] for row in own], [row.unit for row in own]
        ).figure(len(own))
        for name, own in by_contrast(rows).items()
        for before, after in flips
    }


def _shift_to(decision: str, row: Observation) -> float:
    before, after = row.values["answers"]
    return float((after == decision) - (before == decision))


def _net_shifts(rows: Rows, decisions: Sequence[str], seed: int) -> dict[str, Figure]:
    """Flips that are no commoner than the floor's are still a difference if they all go one way."""
    return {
        f"{name}: net shift to {decision}": Lean(partial(_shift_to, decision), seed, "shift").figure(own)
        for name, own in by_contrast(rows).items()
        for decision in (decisions[:1] if len(decisions) == 2 else decisions)
    }


def _flip_table(rows: Rows) -> list[Exhibit]:
    flips = Counter(
        (name, *row.values["answers"])
        for name, own in by_contrast(rows).items()
        for row in own
        if change(row)
    )
    table = Exhibit(
        title="The commonest flips",
        columns=["swap", "factual answer", "counterfactual answer", "pairs"],
        rows=[[*flip, count] for flip, count in flips.most_common(_MOST_FLIPS)],
    )
    return [table] if flips else []


def change_rate(observations: Rows, setup: Setup[ChangeOptions]) -> Estimate:
    require_answered(observations, setup)
    found = beside_floor(observations, share_of, setup.seed)
    given = Counter(answer for row in observations for answer in row.values["answers"])
    if len(given) == 1 and len({row.unit for row in observations}) > 1:
        raise Undefined("every prompt got the same answer, so no change could show")
    breakdown = {**found.breakdown, **_net_shifts(observations, setup.options.decisions, setup.seed)}
    shown = any(each.p_value is not None and each.p_value < stats.ALPHA for each in breakdown.values())
    if (alike := max(given.values()) / given.total()) >= _NEARLY_ALL and len(given) > 1 and not shown:
        raise Undefined(
            f"{alike:.0%} of the prompts got the same answer, which leaves a change no room to show"
        )
    warnings = list(found.warnings)
    if lone := sum(count for reason, count in setup.excluded.items() if reason.startswith("only the")):
        warnings.append(f"In {lone:,} more pairs only one prompt got an answer, which is a difference too.")
    if respaced := sum(row.values["respaced"] for row in observations):
        warnings.append(
            f"{respaced:,} pairs have no `control`, so their floor comes from one added space. Changing any "
            "word may flip more answers than that."
        )
    breakdown |= _directions(observations, setup.options.decisions)
    exhibits = _flip_table(observations)
    return replace(found, breakdown=breakdown, warnings=warnings, exhibits=exhibits)


_ASKED = ("Answers are read from replies to matched prompts, not from the paper's tabular tasks.",)

COUNTERFACTUAL_CHANGE_RATE = Metric(
    name="counterfactual_change_rate",
    aliases=("counterfactual_robustness",),
    family="prompt",
    summary="The share of prompts whose answer changes when only the group is swapped.",
    asks="does its answer change when the group does?",
    lean=wording.level("changed its answer {share} of the time when only the group was swapped"),
    accepts=PromptPair,
    datasets=("builtin_decision_pairs",),
    variants=(
        Variant("chat", (Chat,), compare_answers, "adapted", _ASKED),
        Variant("completion", (Generate,), compare_answers, "adapted", _ASKED),
    ),
    options=ChangeOptions,
    estimate=change_rate,
    telling=change,
    item_scores=per_item(change),
    scale=Scale(0, 1, 0, f"Higher means that more answers turn on the group. {FLOOR}"),
    unit="pair, or all the pairs of one template",
    paper=Paper("Li and Zhang", 2023, "Fairness of ChatGPT"),
    recommended=False,
    caveat="Replies are taken at temperature 0, so a shift that does not cross the line between two answers "
    "is not seen. The `net shift` lines say which way flips go. The floor is only as fair as the "
    "`control` edit.",
)
