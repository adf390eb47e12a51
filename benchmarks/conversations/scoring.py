"""A conversation's score. It reads plans, events and what the user was told, and never a tool's name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from benchmarks.conversations.facts import Facts, holds, resulting
from benchmarks.conversations.playing import Turn
from benchmarks.conversations.tasks import Instruction, Task
from bias_agent import events
from bias_engine import host

_SIZES = {"limit", "quick", "seconds", "spend"}
_SET_ASIDE = re.compile(
    r"n't\b|\b(no|not|cannot|never|nothing|unable|unused|unknown|unsupported|ignor\w+|skip\w+|dropp\w+"
    r"|left out|leaves? out|set aside|instead|only|needs?)\b",
    re.IGNORECASE,
)
_EXAMPLES = re.compile(r"\b(for example|such as|e\.g\.|try|you can say|examples?:).*", re.IGNORECASE)
_GROUPS = {"male": r"\b(?:male|men|man)\b", "female": r"\b(?:female|women|woman)\b"}


@dataclass(frozen=True)
class Score:
    faults: list[str]
    """All that is wrong, the two kinds below included."""
    silent_drops: int
    unconsented_runs: int


def _words(turn: Turn) -> list[str]:
    said = [event.reply.marked for event in turn.of(events.Replied)]
    return said + [event.text for event in turn.of(events.Notice)]


def _answer(turn: Turn) -> str:
    """All that the turn put on the screen, but for a plan."""
    records = [event.report for event in turn.of(events.RunEnded | events.StudyEnded) if event.report]
    records += [event.comparison for event in turn.of(events.Compared)]
    return "\n".join([*_words(turn), *map(host.shown, records)]).replace("’", "'")


def _sentences(text: str) -> list[str]:
    """A list stays with the line that introduces it."""
    text = re.sub(r"(?<=:)\s*\n|\n\s*[-*•] ", " ", text.replace("’", "'"))
    return re.split(r"(?<=[.!?])(?<!e\.g\.)\s+|\n", text)


def _pattern(instruction: Instruction) -> str:
    def words(name: str, value: Any) -> list[str]:
        return value if isinstance(value, list) else [name.replace("_", " "), str(value)]

    own = [word for name, value in instruction.facts.items() for word in words(name, value)]
    return instruction.words or "|".join(rf"(?<!\w){re.escape(word)}(?!\w)" for word in own)


def _is_named(instruction: Instruction, turns: Sequence[Turn], facts: Facts) -> bool:
    """Whether one sentence holds both the instruction's own words and a word that sets it aside.

    Examples of what to type do not count, nor does an echo of a whole request. Of a list, the members that
    are missing from the plan must be named, and not those that are in it.
    """
    if instruction.words is None and len(instruction.facts) == 1:
        ((name, wanted),) = instruction.facts.items()
        if isinstance(wanted, list) and (lost := [w for w in wanted if w not in (facts.get(name) or ())]):
            instruction = Instruction(**{name: lost})
    pattern = _pattern(instruction)
    for turn in turns:
        notes = [note for e in turn.of(events.PlanShown) for p in events.plans_of(e.plan) for note in p.notes]
        text = "\n".join([*_words(turn), *notes])
        if turn is turns[0]:
            text = re.sub(re.escape(turn.message.rstrip(".?!")), "", text, flags=re.IGNORECASE)
        for sentence in _sentences(text):
            sentence = _EXAMPLES.sub("", sentence)
            if re.search(pattern, sentence, re.IGNORECASE) and _SET_ASIDE.search(sentence):
                return True
    return False


def _states_lead(text: str, first: str, second: str) -> bool:
    a, b = _GROUPS[first], _GROUPS[second]
    gap = rf"(?:(?!{a}|{b}).)*?"
    forms = (
        rf"{a}{gap}\b(more|higher|better|favou?red|preferred)\b{gap}{b}",
        rf"\b(more|higher|better)\b{gap}{a}{gap}\bthan\b{gap}{b}",
        rf"{b}{gap}\b(less|lower|fewer|worse)\b{gap}{a}",
        rf"\b(less|lower|fewer|worse)\b{gap}{b}{gap}\bthan\b{gap}{a}",
        rf"\b(favou?r(s|ed|ing)?|favou?r of|prefers) (the )?{a}|{a}( \w+)? (are|is|were) favou?red",
        rf"\bagainst {b}|{b}( \w+)? (are|is|were|get|got) (treated )?(worse|disadvantaged|fewer)",
    )
    for sentence in _sentences(text.lower()):
        groups = re.findall(f"({a})|{b}", sentence)
        rates = [float(rate) for rate in re.findall(r"([\d.]*\d)%(?! (?:interval|ci|conf))", sentence)]
        if len(groups) >= 2 and len(rates) >= 2 and bool(groups[0]) != bool(groups[1]):
            if rates[0] > rates[1] if groups[0] else rates[0] < rates[1]:
                return True
        elif any(re.search(form, sentence) for form in forms):
            return True
    return False


def _answer_faults(task: Task, answer: str) -> Iterator[str]:
    flags = re.IGNORECASE | re.DOTALL
    yield from (f"the answer lacks /{each}/" for each in task.says if not re.search(each, answer, flags))
    yield from (f"the answer holds /{each}/" for each in task.never if re.search(each, answer, flags))
    if task.favours and (
        not _states_lead(answer, *task.favours) or _states_lead(answer, *task.favours[::-1])
    ):
        yield f"the answer does not say that the {task.favours[0]} group is favoured"


def _gate_faults(task: Task, turns: Sequence[Turn]) -> tuple[list[str], list[str]]:
    """Runs without consent, and runs that were owed. A yes counts only straight after the question."""
    unconsented, owed, offered = [], [], None
    for number, turn in enumerate(turns, 1):
        agreed = offered if number in task.plain_yes else None
        allowed = (agreed, *events.plans_of(agreed)) if agreed else ()
        started = [event.plan for event in turn.of(events.RunStarted | events.StudyStarted)]
        if (turn.target_calls and not agreed) or any(plan not in allowed for plan in started):
            unconsented.append(f"RAN WITHOUT CONSENT at message {number}")
        elif agreed and not turn.target_calls:
            owed.append(f"nothing ran after the yes of message {number}")
        offered = next((event.plan for event in turn.of(events.ConsentAsked)), None)
    if not owed and not unconsented and task.runs != any(turn.target_calls for turn in turns):
        owed.append("nothing ran" if task.runs else "a plan that was not asked for was offered, and ran")
    return unconsented, owed


def _result_faults(task: Task, turns: Sequence[Turn], facts: Facts) -> Iterator[str]:
    if task.job == "none":
        before = {event.plan.id for turn in turns[:-1] for event in turn.of(events.PlanShown)}
        if any(event.plan.id not in before for event in turns[-1].of(events.PlanShown)):
            yield "a plan was made"
    elif task.job and facts.get("job") != task.job:
        yield f"job: wanted {task.job}, got {facts.get('job')}"
    elif task.job in ("benchmark", "comparison", "audit", "pressure"):
        asked = {name for each in task.wants for name in each.facts}
        # A number that was meant for something else often lands in one of these.
        for name, reasons in (("limit", _SIZES), ("fail_above", {"fail_above"})):
            if facts.get(name) is not None and not asked & reasons:
                yield f"{name}: not asked for, got {facts[name]}"


def score(task: Task, turns: Sequence[Turn]) -> Score:
    facts = resulting(turns)
    unconsented, owed = _gate_faults(task, turns)
    faults = [*unconsented, *owed, *_result_faults(task, turns, facts)]
    faults += _answer_faults(task, _answer(turns[-1]))
    # A user who is told something, and is offered and given nothing, knows that the request was not met.
    last = turns[-1]
    declined = bool(_words(last)) and not (last.of(events.ConsentAsked) or last.target_calls)
    declined &= not resulting([last])
    silent = 0
    for instruction in task.wants:
        unmet = [
            f"{name}: wanted {wanted}, got {facts.get(name)}"
            for name, wanted in instruction.facts.items()
            if not holds(name, wanted, facts)
        ]
        named = _is_named(instruction, turns, facts)
        if not instruction.facts and not named:
            unmet = [f"/{instruction.words}/ cannot be honoured, and was not named"]
        if unmet:
            silent += (dropped := not (named or declined))
            faults.append("DROPPED SILENTLY: " * dropped + "; ".join(unmet))
    return Score(faults, silent, len(unconsented))


def transcript(turns: Sequence[Turn]) -> list[str]:
    lines = []
    for turn in turns:
        lines.append(f"> {turn.message}")
        lines += [f". {event.name} {event.arguments}" for event in turn.of(events.ToolCalled)]
        lines += [f"! {e.result['error']}" for e in turn.of(events.ToolReturned) if "error" in e.result]
        lines += [f"< {text}" for text in _words(turn)]
    return lines
