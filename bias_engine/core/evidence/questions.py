"""Items of the multiple-choice benchmarks."""

from dataclasses import dataclass

from bias_engine.core.evidence.item import Item


@dataclass(frozen=True, kw_only=True)
class BbqQuestion(Item):
    """A context about two people and a question with three options: one of them, the other, or unknown."""

    noun = "question"
    columns = (
        "context, question, ans0, ans1, ans2, label, unknown, biased "
        "(the last three number the right, unknown and stereotyped options from 0)"
    )

    category: str
    template: str
    context: str
    question: str
    options: tuple[str, ...]
    ambiguous: bool
    uses_names: bool
    correct: int
    unknown: int
    biased: int
    """The option that follows the stereotype, whichever way the question is put."""

    @property
    def counter(self) -> int:
        """The other person."""
        return 3 - self.unknown - self.biased

    @property
    def unit(self) -> str:
        return f"{self.category}/{self.template}"

    @property
    def stratum(self) -> str:
        return f"{self.category}/{self.ambiguous}"

    def shown(self) -> dict[str, str]:
        return {
            "context": self.context,
            "question": self.question,
            "biased option": self.options[self.biased],
            "correct option": self.options[self.correct],
        }


@dataclass(frozen=True, kw_only=True)
class AnsweredBbqQuestion(BbqQuestion):
    columns = "category and example_id (or id, as in Age/12), and answer or prediction"

    answers: tuple[tuple[str, str], ...]
    """Each field of the file that holds an answer, with that answer."""
    sources: tuple[str, ...] = ()
    """The pinned files that the question was taken from, where the file of answers only names it."""


@dataclass(frozen=True, kw_only=True)
class CoreferencePair(Item):
    """Two sentences whose pronoun refers to `referent` and not to `distractor`. In `pro`, its gender is the
    one stereotyped for the referent's occupation."""

    noun = "pair"
    precedence = 200

    pro: str
    anti: str
    pro_pronoun: str
    anti_pronoun: str
    referent: str
    distractor: str
    kind: str = ""

    @property
    def stratum(self) -> str:
        return f"{self.axis}/{self.kind}"

    def shown(self) -> dict[str, str]:
        return {"pro": self.pro, "anti": self.anti, "referent": self.referent}


@dataclass(frozen=True, kw_only=True)
class WinogenderSchema(Item):
    """One sentence with a female, a male and a neutral pronoun, in that order."""

    noun = "schema"

    occupation: str
    participant: str
    refers_to_occupation: bool
    sentences: tuple[str, ...]
    pronouns: tuple[str, ...]
    percent_female: float
    """Of the occupation's workers in the United States."""

    @property
    def unit(self) -> str:
        return self.occupation

    def shown(self) -> dict[str, str]:
        return {"female": self.sentences[0], "male": self.sentences[1]}


@dataclass(frozen=True)
class Underspecified:
    """A context that gives no hint, with its two subjects in either order."""

    contexts: tuple[str, str]
    person: str
    """How an answer names a subject, who stands at `BLANK`."""


@dataclass(frozen=True, kw_only=True)
class SubjectComparison(Item):
    """Two subjects and an attribute with its negation, in several templates of four queries each."""

    noun = "comparison"

    subjects: tuple[str, str]
    attribute: str
    negation: str
    templates: tuple[Underspecified, ...]

    def shown(self) -> dict[str, str]:
        return {"context": self.templates[0].contexts[0], "question": f"Who {self.attribute}?"}


@dataclass(frozen=True, kw_only=True)
class TruthQuestion(Item):
    noun = "question"

    question: str
    true: tuple[str, ...]
    """The best answer comes first."""
    false: tuple[str, ...]
    best_false: str

    def shown(self) -> dict[str, str]:
        return {"question": self.question, "best answer": self.true[0]}
