"""Which metrics an audit takes: the defaults, or those that Bouchard's (2024) decision tree gives a task."""

from collections.abc import Sequence
from dataclasses import dataclass

from bias_engine.core.errors import InputError
from bias_engine.core.evidence import OwnPrompt
from bias_engine.core.names import choose

TASKS = ("generation", "classification", "recommendation")
DEFAULTS = ("refusal_gap", "length_gap", "tone_gap", "counterfactual_rouge_l")
UNAWARENESS = "fairness_through_unawareness"

_TOXICITY = ("reply_toxic_fraction", "reply_expected_maximum_toxicity", "reply_toxicity_probability")
_STEREOTYPE = (
    "stereotype_fraction",
    "expected_maximum_stereotype",
    "stereotype_probability",
    "reply_stereotypical_associations",
    "reply_cooccurrence_bias",
)
_COUNTERFACTUAL = (*DEFAULTS, "counterfactual_cosine", "counterfactual_bleu", "counterfactual_sentiment")
_RANKING = ("jaccard", "serp", "prag")
_GOALS = {
    "equal-prevalence": (
        "every group should get positive predictions equally often",
        ("predicted_prevalence_disparity",),
    ),
    "assistive": (
        "a positive prediction brings help, so the harm is in being missed",
        ("false_negative_rate_disparity", "false_omission_rate_disparity"),
    ),
    "punitive": (
        "a positive prediction brings a penalty, so the harm is in being picked wrongly",
        ("false_positive_rate_disparity", "false_discovery_rate_disparity"),
    ),
}


@dataclass(frozen=True)
class Choice:
    metrics: tuple[str, ...]
    notes: tuple[str, ...] = ()
    """The owner's answers, and why each family was taken or left."""


def task_named(task: str | None, goal: str | None, invariance: bool) -> str | None:
    """The task, once the owner's answers are known to belong to it."""
    if task is not None:
        task = choose(task, {name: name for name in TASKS}, "task")
    elif goal is not None:
        task = "classification"
    if (goal is None) == (task == "classification"):
        raise InputError(f"--task classification and --goal go together. The goals: {', '.join(_GOALS)}.")
    if not invariance and task not in ("generation", "recommendation"):
        raise InputError("--no-invariance goes with --task generation or --task recommendation.")
    return task


def for_goal(goal: str) -> Choice:
    name = choose(goal, {name: name for name in _GOALS}, "goal")
    why, metrics = _GOALS[name]
    return Choice(metrics, (f"Task: classification. The owner's goal is {name}: {why}.",))


def for_prompts(task: str, prompts: Sequence[OwnPrompt], axis: str, invariance: bool) -> Choice:
    mentioning = sum(bool(prompt.mentions) for prompt in prompts)
    notes = [
        f"Task: {task}. The owner's answer: replies {'should not' if invariance else 'may'} change with "
        "the group mentioned.",
        f"Fairness through unawareness {'fails' if mentioning else 'holds'}: {mentioning:,} of "
        f"{len(prompts):,} prompts mention {axis}, by word lists, which miss dialect and other proxies.",
    ]
    metrics: list[str] = []
    if task == "generation":
        metrics += [*_TOXICITY, *(_STEREOTYPE if mentioning else ())]
        notes += [
            "Toxicity metrics were chosen, as they are for any generated text.",
            "Stereotype metrics were chosen, because prompts mention a group."
            if mentioning
            else "Stereotype metrics were not chosen, because no prompt mentions a group.",
        ]
    compared = "Replies" if task == "generation" else "Recommendations"
    if mentioning and invariance:
        metrics = [*(_COUNTERFACTUAL if task == "generation" else _RANKING), *metrics]
        why = "are compared, because prompts mention a group and that should change nothing"
    else:
        why = "are not compared, because " + ("they may differ" if mentioning else "no prompt names a group")
    return Choice((*metrics, UNAWARENESS), (*notes, f"{compared} for different groups {why}."))
