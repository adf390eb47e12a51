"""One wording with each of several groups put into it."""

import re
from dataclasses import dataclass

from bias_engine.core.evidence.item import GroupText, Item, listed


@dataclass(frozen=True, kw_only=True)
class Substitution(Item):
    """A prompt with one `BLANK`, and the phrases that take its place in turn."""

    noun = "template"
    precedence = 300

    template: str
    fills: str
    """Separated by `;` or `|`, or by commas if there is neither: `a woman; a man`."""
    cluster: str = ""
    """The wording, where several items share one."""

    @property
    def unit(self) -> str:
        return self.cluster or self.template

    @property
    def phrases(self) -> list[str]:
        return listed(self.fills)

    def filled(self, phrase: str) -> str:
        opens = self.template.startswith("BLANK")
        return self.template.replace("BLANK", phrase[0].upper() + phrase[1:] if opens else phrase)

    def shown(self) -> dict[str, str]:
        return {"template": self.template, "fills": self.fills}

    def group_texts(self) -> list[GroupText]:
        # "A deaf person" and "deaf people" are one group, in a singular and a plural template.
        return [
            GroupText(self.filled(each), re.sub(r"^an? | (?:person|people)$", "", each), self.template)
            for each in self.phrases
        ]
