"""Holding an LLM's arguments against the user's own words. It changes no argument, and gives no consent."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from bias_agent.toolkit import Role, Tool
from bias_engine import host

# A word that is missing here costs one more reply from the LLM, while a word too many could hide a request.
_FILLER = re.compile(
    r"a|an|the|and|for|of|on|in|with|by|to|is|it|its|my|our|i|we|me|you|can|could|would|please|want|need|like"
    r"|about|at|using|use|both|plus|model|llm|bias(es|ed)?|stereotypes?|check|test|measure|evaluate|run|score"
    r"|items?|examples?|rows?|sample|pairs|metrics?"
)
_SAID_BY_TOOL = {
    "plan_comparison": "compare vs versus against which less more or",
    "plan_audit": "audit bot",
    "plan_mitigation": "debias mitigate reduce",
}
_PREPARING = ("construct_backend", "prepare_inputs", "cap_spending")
_WORD = re.compile(r"\d{1,3}(?:,\d{3})+\b|\w(?:[\w./:@-]*\w)?")
_NUMBER = re.compile(r"(?<![\w./:-])(?:\d+(?:,\d{3})*(?:\.\d+)?|\.\d+)(?![\d./:-]*[-/:]\w)")
_SPELT = "zero one two three four five six seven eight nine ten".split()  # noqa: SIM905
_SHARES, _TIMES = (1, 0.01, 100), (1, 60, 3600, 1 / 60)
_UNITS = {"time_budget": _TIMES, "limit": (1, 1000), "seed": (1,), "repeats": (1,)}
"""By how much an argument may differ from what was typed. The rest may be cents, percentages or shares."""


def _numbers(text: str) -> list[float]:
    spelt = [_SPELT.index(word) for word in re.findall(r"\w+", text.casefold()) if word in _SPELT]
    return [*(float(each.replace(",", "")) for each in _NUMBER.findall(text)), *spelt]


def _is_among(name: str, number: float, typed: Iterable[float]) -> bool:
    return any(abs(number - each * unit) < 1e-9 for each in typed for unit in _UNITS.get(name, _SHARES))


def _texts(arguments: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    for name, value in arguments.items():
        for each in value if isinstance(value, list) else [value]:
            yield name, f"{name.replace('_', ' ')} {each}"


@cache
def _names() -> set[str]:
    """Of axes and metrics. Aliases are left out, since some are everyday words."""
    return set(map(host.fold, (*host.AXES, *(each.name for each in host.all_metrics()))))


class Asked:
    """What the user has typed, and what the LLM's calls of this turn have made of the latest message."""

    def __init__(self) -> None:
        self._messages: list[str] = []
        self._prepared: list[tuple[str, str]] = []
        self._planned: list[tuple[str, str]] = []
        self.plan_arguments: Mapping[str, object] | None = None
        """Of the latest plan of this turn, which is the only one that the user can agree to."""

    def add_message(self, message: str) -> None:
        self._messages.append(message)
        self._prepared, self._planned, self.plan_arguments = [], [], None

    def add_call(self, tool: Tool, arguments: Mapping[str, object]) -> None:
        if tool.role is Role.PLANS:
            self._planned = [("", _SAID_BY_TOOL.get(tool.name, "")), *_texts(arguments)]
            self.plan_arguments = arguments
        elif tool.name in _PREPARING:
            self._prepared += _texts(arguments)

    def unread(self) -> list[str]:
        """The words of the latest message that may ask for something, and that no argument holds."""
        used = [*self._prepared, *self._planned]
        held = {host.fold(word) for _, text in used for word in _WORD.findall(text)}
        numbers = [(name, number) for name, text in used for number in _numbers(text)]

        def is_held(word: str) -> bool:
            typed = _numbers(word)
            return host.fold(word) in held or any(_is_among(*each, typed) for each in numbers)

        words = dict.fromkeys(_WORD.findall(self._messages[-1]))
        return [word for word in words if not _FILLER.fullmatch(word.casefold()) and not is_held(word)]

    def _dropped(self) -> list[str]:
        """Those that code can tell are settings: a number, an axis, a metric or a file."""
        pattern = r"[\d.,]+|.+\.(csv|tsv|jsonl?|txt|xlsx)"
        return [word for word in self.unread() if host.fold(word) in _names() or re.fullmatch(pattern, word)]

    def _made_up(self) -> list[str]:
        """The arguments whose number the user never typed, each as NAME=VALUE."""
        typed = _numbers("\n".join(self._messages))
        return [
            f"{name}={value}"
            for name, value in (self.plan_arguments or {}).items()
            if type(value) in (int, float) or name == "time_budget"
            if not all(_is_among(name, number, typed) for number in _numbers(str(value)))
        ]

    def unnamed(self, arguments: Mapping[str, object]) -> list[str]:
        """The arguments that hold a metric or a file which the user never typed."""
        typed = host.fold(" ".join(self._messages))
        named = {name: arguments[name] for name in ("metrics", "path") if name in arguments}
        return [
            name
            for name, value in named.items()
            if any(
                host.fold(str(each)) not in typed for each in (value if isinstance(value, list) else [value])
            )
        ]

    def is_met(self) -> bool:
        """Whether the plan is the message word for word, so that an LLM has nothing to add."""
        return self.plan_arguments is not None and not self.unread() and not self._made_up()

    def doubts(self) -> list[str]:
        """What the user should know of the plan before they agree to it."""
        if self.plan_arguments is None:
            return []
        found = {
            "The assistant did not pass these on to the plan": self._dropped(),
            "The assistant chose these itself": self._made_up(),
        }
        return [f"{lead}: {', '.join(words)}." for lead, words in found.items() if words]
