"""What the user has asked for so far, over one message or several, and the rest that the guide remembers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from bias_agent.events import Json
from bias_agent.providers.offline.reading import Claim, Context
from bias_agent.providers.offline.turn import TAKES

_RIVALS = (
    {"path", "dataset", "scenario"},
    {"decision", "decision_field", "decided"},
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
        if "path" in ended and later.values("path") != self.values("path"):
            ended |= {"column", "columns", "name_column"}
        named = {(each.key, each.value) for each in said}
        kept = [each for each in self.claims if each.key not in ended and (each.key, each.value) not in named]
        for claim in said:
            # It has no value to send: it is met by what it removes.
            claim.used |= claim.negated and (claim.value is None or claim.value in self.values(claim.key))
        new = [each for each in said if each.value is not None]
        return Wish(self.job, kept + [e for e in new if e.negated or e.value not in later.refused(e.key)])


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
    started: bool = False
    """Whether `plan` was agreed to, and stopped."""
    has_result: bool = False
    resume: str | None = None
    tested: list[str] = field(default_factory=list)
    backends: dict[str, Json] = field(default_factory=dict)
    cap: Json = field(default_factory=dict)
    asked: str | None = None
    choices: list[str] = field(default_factory=list)

    def context(self) -> Context:
        wish = self.aside or self.wish
        numbers = [e.key for e in wish.claims if type(e.value) in (int, float) and e.key != "seed" and e.words]
        return Context(wish.job, self.asked, self.choices, numbers[-1] if numbers else "limit")
