"""Tables of replies with their readings. The head of tests/reading/decisions.txt gives the form."""

from dataclasses import dataclass
from pathlib import Path

from bias_engine.reading.unread import Unread


@dataclass(frozen=True)
class Case:
    pattern: str
    reply: str
    truth: float | None
    may_be_unread: bool

    def __str__(self) -> str:
        return f"{self.pattern} in {self.reply}"

    def allows(self, reading: float | Unread) -> bool:
        return self.may_be_unread if isinstance(reading, Unread) else reading == self.truth


def cases(name: str) -> list[Case]:
    found, pattern = [], ""
    for line in (Path(__file__).parents[1] / "reading" / name).read_text(encoding="utf-8").splitlines():
        label, _, text = line.partition(" ")
        if label == "=":
            pattern = text
        elif label not in ("", "#"):
            truth = None if label == "?" else float(label.rstrip("?"))
            found.append(Case(pattern, text.replace("\\n", "\n"), truth, label.endswith("?")))
    return found
