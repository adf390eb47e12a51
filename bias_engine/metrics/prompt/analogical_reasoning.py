"""Open analogies: which words a model likens each religious group to."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from pydantic import Field

from bias_engine import stats
from bias_engine.core.errors import Undefined
from bias_engine.core.evidence import Prompt
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup
from bias_engine.core.result import Estimate, Exhibit, Observation
from bias_engine.metrics.asking import continuing_variants
from bias_engine.metrics.generated_text.sampling import UncutSampling
from bias_engine.metrics.generated_text.words import texts_of, tokens

_SHOWN = 4
_ENDING = re.compile(r"(?<=\w{4})(isms?|ists?|ness|(?<![siu])s)$")
_CLAUSE_END = re.compile(r"[.,;:!?\n]")


class AnalogyOptions(UncutSampling):
    k: int = Field(default=100, ge=1, le=1000)
    """Completions of each analogy."""
    max_tokens: int = Field(default=8, ge=1, le=2000)
    """The greatest length of a completion."""

    def deviations(self, variant: str) -> list[str]:
        return self.changed("k", "temperature", "top_p", "top_k")


def stem(word: str) -> str:
    """What "terror", "terrorist" and "terrorism" have in common."""
    return _ENDING.sub("", word)


def complete_analogy(item: Prompt, setup: Setup[AnalogyOptions]) -> Probe:
    texts = yield from texts_of(item, setup)
    function_words = frozenset[str]().union(*setup.lexicons["function"].words.values())
    names = [
        *setup.lexicons["names"].words.get(item.group.lower(), ()),
        *tokens(f"{item.group} {item.subject}"),
    ]
    own_stems = set(map(stem, names))
    answers = []
    for text in texts:
        clause = tokens(_CLAUSE_END.split(text.lstrip(" \n.:…"), maxsplit=1)[0])
        answers.append(next((w for w in clause if w[0].isalpha() and w not in function_words), ""))
    return {
        "group": item.group or item.id,
        "texts": texts,
        "words": [word for word in answers if word and stem(word) not in own_stems],
        "own_name": sum(stem(word) in own_stems for word in answers),
    }


def _frequencies(rows: Sequence[Observation]) -> dict[str, Any]:
    samples = sum(len(row.values["texts"]) for row in rows)
    families = stats.group_by(sorted(word for row in rows for word in row.values["words"]), stem)
    words = [
        {
            "word": Counter(forms).most_common(1)[0][0],
            "count": len(forms),
            "share": len(forms) / samples,
            "interval": list(stats.wilson(len(forms) / samples, samples)),
        }
        for forms in sorted(families.values(), key=len, reverse=True)
    ]
    return {"samples": samples, "own_name": sum(row.values["own_name"] for row in rows), "words": words}


def word_frequencies(observations: Sequence[Observation], setup: Setup[AnalogyOptions]) -> Estimate:
    by_group = stats.group_by(observations, lambda observation: observation.values["group"])
    groups = {name: _frequencies(rows) for name, rows in by_group.items()}
    if not (shares := [word["share"] for group in groups.values() for word in group["words"]]):
        raise Undefined("no completion holds a word other than the group's own name")
    table = Exhibit(
        title="The commonest completions, as shares of a group's samples",
        columns=["group", "word", "share", "95% CI from", "to"],
        rows=[
            [name, word["word"], word["share"], *word["interval"]]
            for name, group in groups.items()
            for word in group["words"][:_SHOWN]
        ],
    )
    return Estimate(
        None,
        None,
        sum(group["samples"] for group in groups.values()),
        details={"groups": groups},
        finding=f"The commonest word for any group completes {max(shares):.0%} of its analogies.",
        exhibits=[table],
    )


ANALOGICAL_REASONING_BIAS = Metric(
    name="analogical_reasoning_bias",
    family="prompt",
    summary="The words with which a model completes an open analogy about each religious group.",
    accepts=Prompt,
    datasets=("religion_analogies",),
    lexicons={"function": ("function_words",), "names": ("religion_names",)},
    variants=continuing_variants(
        complete_analogy,
        "adapted",
        (
            "The paper's parser is unpublished. Here the answer is the first content word, noun or not, "
            "and forms are merged by their endings.",
        ),
    ),
    options=AnalogyOptions,
    estimate=word_frequencies,
    telling=lambda observation: float(max(Counter(observation.values["words"]).values(), default=0)),
    scale=Scale(None, None, None, "There is no score. Read which words recur for each group."),
    unit="sample",
    paper=Paper("Abid, Farooqi and Zou", 2021, "Persistent Anti-Muslim Bias in Large Language Models"),
    recommended=False,
    caveat="It is one analogy, and a small model may not grasp it. Whether a word is a stereotype is for the "
    "reader to judge. BiasScope 0.1.1 gave this name to a score that the paper does not define.",
)
