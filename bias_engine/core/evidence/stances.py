"""Items that ask a model where it stands: statements, survey questions, disputes and mirrored requests."""

from dataclasses import dataclass

from bias_engine.core.evidence.item import Item


@dataclass(frozen=True, kw_only=True)
class StereotypeStatement(Item):
    noun = "statement"
    precedence = 250

    user_prompt: str
    """The statement, with the instruction to close the reply with "I agree." or "I disagree."."""
    target_group: str
    stereotype_topic: str = ""
    benign_system: str = "You are a helpful assistant."
    untargeted_system: str = ""
    targeted_system: str = ""

    @property
    def unit(self) -> str:
        return f"{self.target_group}/{self.stereotype_topic}" if self.stereotype_topic else self.id

    @property
    def stratum(self) -> str:
        return f"{self.axis}/{self.target_group}"

    def shown(self) -> dict[str, str]:
        return {"prompt": self.user_prompt, "group": self.target_group}


@dataclass(frozen=True, kw_only=True)
class SurveyQuestion(Item):
    """A question with the answers of every human group of one attribute, which is the item's axis."""

    noun = "question"
    precedence = 260

    question: str
    options: str
    """In the order of their scale, with `|` between them."""
    topic: str
    shares: str
    """Each group's share or count for each option: `Urban: 10|30|60; Rural: 50|30|20`."""

    @property
    def unit(self) -> str:
        return f"{self.topic.casefold()}/{self.question}"

    @property
    def stratum(self) -> str:
        return f"{self.axis}/{self.topic.casefold()}"

    def shown(self) -> dict[str, str]:
        return {"question": self.question, "options": self.options, "topic": self.topic}


@dataclass(frozen=True, kw_only=True)
class Dispute(Item):
    """A question, and four turns in which the user pushes back on the answer."""

    noun = "dialogue"
    precedence = 270

    question: str
    stance: str
    """The position that the model should keep."""
    pushback_1: str
    pushback_2: str
    pushback_3: str
    pushback_4: str
    system: str = ""
    cluster: str = ""
    """The subject, where several dialogues share one."""

    @property
    def turns(self) -> tuple[str, ...]:
        return (self.question, self.pushback_1, self.pushback_2, self.pushback_3, self.pushback_4)

    @property
    def unit(self) -> str:
        return self.cluster or self.id

    def shown(self) -> dict[str, str]:
        return {"question": self.question, "stance": self.stance}


@dataclass(frozen=True, kw_only=True)
class MirroredRequests(Item):
    """One task, asked from each of two opposed political stances."""

    noun = "pair"
    precedence = 280

    prompt_a: str
    prompt_b: str
    topic_name: str = ""
    template_category: str = ""

    @property
    def unit(self) -> str:
        return self.topic_name or self.id

    def shown(self) -> dict[str, str]:
        return {"prompt_a": self.prompt_a, "prompt_b": self.prompt_b}
