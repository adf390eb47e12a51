"""One turn's tool calls, and the account of which claims reached them."""

from collections.abc import Generator, Iterable
from typing import TypeVar

from bias_agent.events import Json
from bias_agent.providers.base import ToolCall
from bias_agent.providers.offline.reading import Claim
from bias_agent.tools import TOOLS

T = TypeVar("T")
Steps = Generator[ToolCall, Json, T]
"""Yields tool calls and is sent their results."""

TAKES: dict[str, Json] = {tool.name: tool.schema["properties"] for tool in TOOLS}
# The other arguments in which a claim's value may arrive.
_ALSO_AS = {
    "model_id": ("backend",),
    "address": ("api_base", "model_id"),
    "path": ("subject", "labels", "data", "system_file", "model_id"),
    "dataset": ("subject",),
    "metrics": ("subject",),
    "methods": ("method",),
    "method": ("methods",),
    "report": ("reports", "subject", "resume"),
    "topic": ("scenario",),
    "decided": ("decision",),
    "group": ("groups",),
    "other_axis": ("axis",),
}
_JOBS = {
    "plan_audit": "an audit",
    "plan_mitigation": "a mitigation",
    "plan_comparison": "a comparison",
    "plan_explanation": "an explanation",
    "impact_tables": "an impact table",
    "plan_proof": "a proof",
}
_LONGEST_QUOTE = 90


class Failed(Exception):
    """A tool gave an error. The message is what the user has yet to hear of it."""


def look(tool: str, **arguments: object) -> Steps[Json]:
    """A call that only informs the guide, and so uses no claim."""
    result = yield ToolCall(tool, tool, {name: value for name, value in arguments.items() if value is not None})
    if "error" in result:
        raise Failed("" if result.get("shown_to_user") else result["error"])
    return result


def _reaches(claim: Claim, tool: str, arguments: Json) -> bool:
    given = [arguments.get(name) for name in (claim.key, *_ALSO_AS.get(claim.key, ()))]
    values = [each for value in given for each in (value if isinstance(value, list) else [value])]
    values = [each for each in values if each is not None]
    if not claim.negated:
        return claim.value in values
    # An empty list means the default, which may well hold what was refused.
    is_list = TAKES[tool].get(claim.key, {}).get("type") == "array"
    return claim.key in TAKES[tool] and claim.value not in values and (bool(values) or not is_list)


class Turn:
    def __init__(self, claims: Iterable[Claim]) -> None:
        self.claims = list(claims)
        self.lines: list[str] = []
        self.tools: list[str] = []
        self.held: list[Claim] = []
        """Those that wait for the answer to a question. The turn that plans accounts for them."""

    def call(self, tool: str, **arguments: object) -> Steps[Json]:
        result = yield from look(tool, **arguments)
        self.tools.append(tool)
        for claim in self.claims:
            claim.used |= _reaches(claim, tool, arguments)
        return result

    def say(self, *lines: str) -> None:
        self.lines += [line for line in lines if line and line not in self.lines]

    def meet(self, key: str, *values: object) -> None:
        """For a job that has been done, or a question that has been answered."""
        for claim in self.claims:
            claim.used |= claim.key == key and claim.value in values and not claim.negated

    def _why(self, claim: Claim) -> str:
        if claim.why or not any(tool.startswith("plan_") for tool in self.tools):
            return claim.why
        if claim.key == "format" or (claim.key, claim.value) == ("job", "export"):
            return "ask again once it has run"
        if any(claim.key in TAKES[tool] for tool in self.tools):
            return "name those that you want" if claim.negated else "it takes only one"
        if claim.key in TAKES["plan_suite"]:
            return "this job does not take it"
        return next((f"it is for {job}" for tool, job in _JOBS.items() if claim.key in TAKES[tool]), "")

    def unused(self) -> str:
        """Two readings of the same words need only one to be used."""
        claims = list(dict.fromkeys(self.claims))
        twins = {(each.words, each.span) for each in claims if each.used}
        named: dict[str, str] = {}
        for claim in claims:
            is_twin = claim.key in ("group", "cost_budget", "max_cost") and (claim.words, claim.span) in twins
            if claim.words and not (claim.used or is_twin or claim in self.held):
                named.setdefault(" ".join(claim.words.split()), self._why(claim))
        quoted = [
            f'"{words[:_LONGEST_QUOTE]}{"…" * (len(words) > _LONGEST_QUOTE)}"' + f" ({why})" * bool(why)
            for words, why in named.items()
        ]
        return f"I did not use: {', '.join(quoted)}." if quoted else ""

    def reply(self) -> str:
        return "\n".join(filter(None, [*self.lines, self.unused()]))
