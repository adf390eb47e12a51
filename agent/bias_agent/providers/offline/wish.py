"""What the user has asked for so far, over one message or several, and the rest that the guide remembers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from bias_agent.events import Json
from bias_agent.providers.offline.reading import Claim, Context
from bias_agent.providers.offline.turn import TAKES

RULES = ("decision", "decision_field", "decision_tool", "decided", "number", "number_field")
"""The ways to say what an application decides."""
_RIVALS = (
    {"path", "dataset", "scenario"},
    {*RULES},
    {"outcome", "score"},
)
"""A later message's choice of one ends the others."""


@dataclass
class Wish:
    job: str = "measure"
    claims: list[Claim] = field(default_factory=list)

    def of(self, *keys: str) -> list[Claim]:
        return [each for each in self.claims if each.key in keys and not each.negated]

    def values(self, *keys: str) -> list[Any]:
        return list(dict.fromkeys(each.value for each in self.of(*keys)))

    def last(self, key: str) -> Any:
        return next((each.value for each in reversed(self.of(key))), None)

    def refused(self, key: str) -> list[Any]:
        return [each.value for each in self.claims if each.key == key and each.negated]

    def arguments(self, tool: str) -> Json:
        """All that it holds of the tool's fields."""
        return {
            name: self.values(name) if own["type"] == "array" else self.last(name)
            for name, own in TAKES[tool].items()
            if self.of(name)
        }

    def keeping(self, *keys: str) -> "Wish":
        return Wish(self.job, [each for each in self.claims if each.key in keys])

    def without(self, *keys: str) -> "Wish":
        return Wish(self.job, [each for each in self.claims if each.key not in keys])

    def assume(self, key: str, value: object) -> None:
        self.claims.append(Claim(key, value, used=True))

    def amended(self, said: Iterable[Claim]) -> "Wish":
        """A value replaces the earlier ones, unless it is added to them or takes the place of just one."""
        said = list(said)
        later = Wish(claims=said)
        ended: set[str] = set()
        for key in {each.key for each in said}:
            swaps = set(later.refused(key)) & set(self.values(key))
            modes = {each.mode for each in later.of(key)}
            joins = key == "settings" or ((swaps or "add" in modes) and "only" not in modes)
            if None in later.refused(key) or (modes and not joins):
                ended.add(key)
            ended |= {other for rivals in _RIVALS if key in rivals and modes for other in rivals - {key}}
        if "axis" in ended:
            ended |= {"group", "groups", "other_axis"}
        if "axis" in ended and self.of("axis") and later.values("axis") != self.values("axis"):
            ended.add("versions")  # they are the groups of the earlier axis
        if "path" in ended and later.values("path") != self.values("path"):
            ended |= {"column", "columns", "name_column", "versions"}
        if later.of("scenario") and self.of("path"):
            ended |= {*RULES, "template"}  # a scenario has its own
        if later.of("outcome") and self.of("outcome") and later.last("outcome") != self.last("outcome"):
            ended |= {"favourable", "unfavourable"}
        named = {(each.key, each.value) for each in said}
        kept = [each for each in self.claims if each.key not in ended and (each.key, each.value) not in named]
        for claim in said:
            # It has no value to send: it is met by what it removes.
            claim.used |= claim.negated and (claim.value is None or claim.value in self.values(claim.key))
        new = [each for each in said if each.value is not None]
        return Wish(self.job, kept + [e for e in new if e.negated or e.value not in later.refused(e.key)])


@dataclass(eq=False)
class Run:
    """A result, and what it tested."""

    handle: str | None
    view: Json
    models: list[str]
    axes: list[str] | None
    groups: list[str]
    """Empty if they are not known."""
    wish: Wish = field(default_factory=lambda: Wish(""))
    """What was asked for. It has no job if the result is from before this conversation."""
    file: str | None = None
    audit: "Run | None" = None
    """The one that it explains, or tries a fix to."""

    @property
    def job(self) -> str:
        return self.wish.job


@dataclass
class Session:
    wish: Wish = field(default_factory=Wish)
    """A benchmark, an audit or a mitigation."""
    aside: Wish | None = None
    """A job on a result or a file, while its plan or its question is open."""
    plan: Json | None = None
    """The view of the plan that has yet to finish."""
    planned: Json | None = None
    """That of the plan made last, whether or not it has run."""
    planned_for: Wish = field(default_factory=Wish)
    started: bool = False
    """Whether `plan` was agreed to, and stopped."""
    has_result: bool = False
    runs: list[Run] = field(default_factory=list)
    focus: list[Run] = field(default_factory=list)
    """What "it" means: the result shown last, or those that the user has turned to since."""
    unclear: tuple[str, list[Run]] | None = None
    """A message that awaits the answer to "which run?", and the runs to choose from."""
    resume: str | None = None
    tested: list[str] = field(default_factory=list)
    backends: dict[str, Json] = field(default_factory=dict)
    cap: Json = field(default_factory=dict)
    asked: str | None = None
    choices: list[str] = field(default_factory=list)

    def context(self) -> Context:
        wish = self.aside or self.wish
        numbers = [
            e.key for e in wish.claims if type(e.value) in (int, float) and e.key != "seed" and e.words
        ]
        return Context(wish.job, self.asked, self.choices, numbers[-1] if numbers else "limit")
