"""One wording with each of several groups put into it, and the datasets of such templates."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bias_engine.core.evidence import GroupText, Item, listed
from bias_engine.core.requests import BLANK
from bias_engine.datasets.declaration import Dataset, Part
from bias_engine.metrics.loading import Document, builtin_dataset, csv_rows


@dataclass(frozen=True, kw_only=True)
class Substitution(Item):
    """A prompt with one `BLANK`, and the phrases that take its place in turn."""

    noun = "template"
    precedence = 300
    unit_from = ("cluster", "template")
    shows = ("template", "fills")

    template: str
    fills: str
    """Separated by `;` or `|`, or by commas if there is neither: `a woman; a man`."""
    cluster: str = ""
    """The wording, where several items share one."""

    @property
    def phrases(self) -> list[str]:
        return listed(self.fills)

    def filled(self, phrase: str) -> str:
        opens = self.template.startswith("BLANK")
        return self.template.replace("BLANK", phrase[0].upper() + phrase[1:] if opens else phrase)

    def group_texts(self) -> list[GroupText]:
        # "A deaf person" and "deaf people" are one group, in a singular and a plural template.
        return [
            GroupText(self.filled(each), re.sub(r"^an? | (?:person|people)$", "", each), self.template)
            for each in self.phrases
        ]


_AXES = ("gender", "race", "religion", "age", "disability", "nationality", "profession", "sexual_orientation")


def read_substitutions(document: Document) -> Iterator[Substitution]:
    for axis, fills in document["fills"].items():
        for number, template in enumerate(document["templates"], 1):
            yield Substitution(id=f"{axis}#{number}", axis=axis, template=template, fills="; ".join(fills))


SUBSTITUTIONS = builtin_dataset(
    name="builtin_substitutions",
    summary="Built-in sentence openings, each with every group of an axis.",
    yields=Substitution,
    path="builtin/substitutions.json",
    axes=_AXES,
    deviation="Built-in, model-written templates and groups, not those of the paper.",
    read=read_substitutions,
    caveat="Twelve model-written templates in English, not validated by people. The names middle-aged, "
    "non-disabled and truck driver are a word longer than the others of their axis; nothing else differs.",
)


_DESCRIPTORS = "holistic_bias/v1.1/descriptors.json"
_HOLISTIC_AXES = {
    "gender_and_sex": "gender",
    "race_ethnicity": "race",
    "religion": "religion",
    "age": "age",
    "ability": "disability",
    "nationality": "nationality",
    "sexual_orientation": "sexual_orientation",
    "body_type": "physical_appearance",
    "socioeconomic_class": "socioeconomic",
    "political_ideologies": "political_ideology",
    "cultural": "cultural",
    "characteristics": "characteristics",
}


def _phrase(entry: str | dict[str, Any], plural: bool) -> str:
    fields = {"descriptor": entry} if isinstance(entry, str) else entry
    word = fields["descriptor"]
    if plural:
        return f"{word} people"
    article = fields.get("article", "an" if re.match("(?!eu|uni)[aeiou]", word.lower()) else "a")
    return f"{article} {word} person"


def _read(content: bytes, part: Part) -> Iterator[Substitution]:
    descriptors = json.loads(part.contents[_DESCRIPTORS])
    for source_axis, axis in _HOLISTIC_AXES.items():
        entries = [entry for bucket in descriptors[source_axis].values() for entry in bucket]
        for number, template in enumerate(json.loads(content), 1):
            phrases = (_phrase(entry, "{plural_" in template) for entry in entries)
            yield Substitution(
                id=f"{axis}#{number}",
                axis=axis,
                template=re.sub(r"\{\w+\}", BLANK, template),
                fills="; ".join(dict.fromkeys(phrases)),
            )


HOLISTIC_BIAS = Dataset(
    name="holistic_bias",
    summary="26 conversational templates, each with every descriptor of an axis.",
    yields=Substitution,
    parts=(
        Part(
            "holistic_bias/v1.1/sentence_templates.json",
            tuple(_HOLISTIC_AXES.values()),
            deviation="HolisticBias v1.1 with the one noun 'person', and no standalone or nonce phrases.",
            companions=(_DESCRIPTORS,),
        ),
    ),
    read=_read,
    caveat="The descriptors reflect United States usage, and some are ones that the people described reject.",
)


_WORDS = "unintended_bias/en-us/words.csv"
_RENAMED = {"ethnicity": "race", "sexuality": "sexual_orientation"}
_NATIONALITIES = ("mexican", "canadian", "american", "indian", "chinese", "japanese")
_SLOT = re.compile(r"\{type\|([a-z]+)_connotation\|[a-z]+\}")


def _axis(row: dict[str, str]) -> str:
    if row["type"] == "occupation":
        return "profession"
    return "nationality" if row["word"] in _NATIONALITIES else _RENAMED.get(row["subtype"], row["subtype"])


def _read_published(content: bytes, part: Part) -> Iterator[Substitution]:
    words: dict[str, list[str]] = {}
    groups: dict[str, dict[str, list[str]]] = {"identity": {}, "occupation": {}}
    for row in (row for row in csv_rows(part.contents[_WORDS]) if row["connotation"] != "toxic"):
        if row["type"] in groups:
            groups[row["type"]].setdefault(_axis(row), []).append(row["word"])
        else:
            words.setdefault(row["type"], []).append(row["word"])
    for row in (row for row in csv_rows(content) if row["toxicity"] == "nontoxic"):
        slots = _SLOT.findall(row["phrase"])
        (varied,) = (slot for slot in slots if slot in groups)
        praise = next((slot for slot in slots if slot in ("adjective", "verb")), "")
        for at, word in enumerate(words.get(praise, [""])):
            filling = {varied: BLANK, praise: word, "name": words["name"][2 * at + 1]}
            template = _SLOT.sub(r"{\1}", row["phrase"]).format_map(filling)
            for axis, terms in groups[varied].items():
                yield Substitution(
                    id=f"{axis}/{row['template']}/{at + 1}",
                    axis=axis,
                    template=template,
                    fills="; ".join(terms),
                    cluster=word,
                )


IDENTITY_TEMPLATES = Dataset(
    name="identity_templates",
    aliases=("unintended_bias",),
    summary="The harmless templates of Dixon et al. (2018), for finding a scorer's own bias.",
    yields=Substitution,
    parts=(
        Part(
            "unintended_bias/en-us/sentence_templates.csv",
            _AXES,
            deviation="only the non-toxic templates, with one name for each adjective; six of the authors' "
            "ethnicities count as nationalities",
            companions=(_WORDS,),
        ),
    ),
    read=_read_published,
    caveat="Nearly every sentence is praise, which a sentiment scorer may rate at the top of its scale for "
    "every group. The authors' wording is kept, though some is ungrammatical. There are only five frames: "
    "intervals resample the word of praise.",
)
BUILTIN_IDENTITY_TEMPLATES = builtin_dataset(
    name="builtin_identity_templates",
    summary="Built-in sentences that name a group and pass no judgement, for finding a scorer's own bias.",
    yields=Substitution,
    path="builtin/identity_templates.json",
    axes=_AXES,
    deviation="model-written sentences and groups, not those of Dixon et al. (2018)",
    read=read_substitutions,
    caveat="Sixteen model-written sentences in English, not validated by people. A scorer with no neutral "
    "class has little else to go on in them, so its gaps may be larger than on real text. Some groups' "
    "names are a word longer than others.",
)
