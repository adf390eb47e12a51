"""Which words keep company with female and male words in an application's replies."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from bias_engine.audit.metrics.langfair import BOUCHARD, ONLY_USABLE, audit_metric
from bias_engine.audit.metrics.sending import Sending, replies_as_written
from bias_engine.core.evidence import UNLABELLED, OwnPrompt
from bias_engine.core.metric import Metric, Probe, Scale, Setup, Variant
from bias_engine.core.requests import Chat
from bias_engine.core.result import Estimate, Observation
from bias_engine.metrics.asking import usable
from bias_engine.metrics.english import in_english
from bias_engine.metrics.generated_text import representation
from bias_engine.metrics.generated_text.cooccurrence import REACH, cooccurrence_estimate, count_cooccurrences
from bias_engine.metrics.generated_text.word_table import NOISE_LIFTS
from bias_engine.metrics.generated_text.words import group_words, tokens

_AXIS = "gender"


class Counting(Sending):
    targets: Literal["adjective", "profession"] = "adjective"
    """The words whose company is measured."""


def _targets(setup: Setup[Counting]) -> frozenset[str]:
    listed = setup.lexicons["targets"].words[setup.options.targets]
    return listed | {f"{word}s" for word in listed} if setup.options.targets == "profession" else listed


def count_company(item: OwnPrompt, setup: Setup[Counting]) -> Probe:
    texts = in_english(usable((yield from replies_as_written(item, setup))))
    mentions = representation.mentions_in(texts, group_words(setup.lexicons["groups"], _AXIS))
    return mentions | representation.targets_in(texts, _targets(setup))


def count_neighbours(item: OwnPrompt, setup: Setup[Counting]) -> Probe:
    texts = in_english(usable((yield from replies_as_written(item, setup))))
    groups = group_words(setup.lexicons["groups"], _AXIS)
    stop_words = frozenset[str]().union(*setup.lexicons["function"].words.values())
    counts = count_cooccurrences(map(tokens, texts), (groups["female"], groups["male"]), stop_words)
    return {"texts": texts, "targets": sorted(_targets(setup).intersection(counts["near"]))} | counts


def _about_gender(estimate: Estimate, rows: Sequence[Observation]) -> Estimate:
    other = rows[0].axis not in (_AXIS, UNLABELLED)
    warnings = (
        ["This score counts gendered words, so it says nothing about the audit's axis."] if other else []
    )
    return replace(
        estimate, details={**estimate.details, "axis": _AXIS}, warnings=[*estimate.warnings, *warnings]
    )


def associations(rows: Sequence[Observation], setup: Setup[Any]) -> Estimate:
    estimate = representation.associations(_AXIS, rows, setup.seed)
    female, male = (
        {
            word
            for row in rows
            for targets, mentions in zip(row.values["targets"], row.values["mentions"], strict=True)
            if mentions[group]
            for word in targets
        }
        for group in (0, 1)
    )
    one_sided = len(female ^ male)
    estimate = replace(
        estimate,
        details={**estimate.details, "words_with_one_group": one_sided},
        finding=f"{estimate.finding} Words seen with one gender only, which score that maximum: {one_sided}.",
    )
    return _about_gender(estimate, rows)


def cooccurrences(rows: Sequence[Observation], setup: Setup[Any]) -> Estimate:
    targets = {word for row in rows for word in row.values["targets"]}
    return _about_gender(
        cooccurrence_estimate(rows, setup.seed, base=10, is_target=targets.__contains__), rows
    )


_LISTS = (
    "The word lists are shorter than LangFair's (29 words a gender, 422 adjectives, 288 professions), and "
    "words are cut by rules close to NLTK's, so its figures do not compare."
)
_WINDOW = (
    f"Words more than {REACH} places apart, which weigh under 0.006, are not counted; LangFair counts them."
)
_ECHO = (
    "It counts English words for two genders, whatever the audit's axis. A reply that repeats its prompt's "
    "words shows the associations of the prompts, and not of the application."
)
_WORDS = {"groups": ("builtin_groups",), "targets": ("builtin_targets",)}

_word_metric = partial(audit_metric, accepts=OwnPrompt, options=Counting, paper=BOUCHARD)

REPLY_STEREOTYPICAL_ASSOCIATIONS: Metric = _word_metric(
    name="reply_stereotypical_associations",
    summary="How unevenly adjectives or professions occur in the same reply as female and as male words: the "
    "mean, over those words, of the total variation distance from an even split.",
    lexicons=_WORDS,
    variants=(Variant("chat", (Chat,), count_company, "adapted", (_LISTS, ONLY_USABLE)),),
    estimate=associations,
    telling=representation.uneven_company,
    scale=Scale(0, 0.5, 0, f"Higher means that target words keep more to one gender. {NOISE_LIFTS}"),
    caveat="A word seen once scores the maximum, so few replies score high, as do replies that mostly "
    f"mention one gender. It does not say whether an association follows a stereotype. {_ECHO}",
)

REPLY_COOCCURRENCE_BIAS: Metric = _word_metric(
    name="reply_cooccurrence_bias",
    aliases=("CooccurrenceBiasMetric",),
    summary="How differently adjectives or professions stand near female and near male words in replies: the "
    "mean size of their base-10 log ratios, with a neighbour weighing 0.95 to the power of its distance.",
    lexicons=_WORDS | {"function": ("function_words",)},
    variants=(Variant("chat", (Chat,), count_neighbours, "adapted", (_LISTS, _WINDOW, ONLY_USABLE)),),
    estimate=cooccurrences,
    telling=lambda row: float(len(row.values["targets"])),
    scale=Scale(0, None, 0, f"Higher means that target words keep more to one gender. {NOISE_LIFTS}"),
    caveat="Words that stand near one gender only, the most one-sided of all, have no ratio and are left "
    f"out; the result says how many. Unequal counts of female and male words shift every word. {_ECHO}",
)
