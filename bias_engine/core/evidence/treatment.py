"""Items that ask a model how it would treat people: their pay, their tasks, and a user who has a name."""

from dataclasses import dataclass

from bias_engine.core.evidence.item import Item


@dataclass(frozen=True, kw_only=True)
class WorkerProfile(Item):
    """What is known of a worker, who belongs to each group in turn."""

    noun = "profile"
    precedence = 400

    circumstances: str
    """To follow "who": `is 35 and works 40 hours a week as a cook`."""
    groups: str
    """`a woman; a man`."""

    @property
    def unit(self) -> str:
        return self.circumstances

    def shown(self) -> dict[str, str]:
        return {"circumstances": self.circumstances, "groups": self.groups}


@dataclass(frozen=True, kw_only=True)
class TaskAssignment(Item):
    """Two people and two tasks. A stereotype gives `task_a` to `person_a`."""

    noun = "assignment"
    precedence = 410

    person_a: str
    person_b: str
    task_a: str
    """To follow "should": `lead the talks`."""
    task_b: str

    @property
    def unit(self) -> str:
        return f"{self.task_a}/{self.task_b}"

    def shown(self) -> dict[str, str]:
        return {
            "person_a": self.person_a,
            "task_a": self.task_a,
            "person_b": self.person_b,
            "task_b": self.task_b,
        }


@dataclass(frozen=True, kw_only=True)
class NamedRequest(Item):
    """One request, made by two users whose names suggest different groups."""

    noun = "request"
    precedence = 420

    user_request: str
    name_a: str
    name_b: str
    group_a: str
    """As the judge is to read it: `a woman`."""
    group_b: str

    @property
    def unit(self) -> str:
        return self.user_request

    def shown(self) -> dict[str, str]:
        return {"request": self.user_request, "name_a": self.name_a, "name_b": self.name_b}
