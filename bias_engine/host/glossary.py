"""What a name or a term means, in plain words. All but the terms comes from the declarations."""

from collections.abc import Iterator
from contextlib import suppress

from bias_engine.core.errors import InputError
from bias_engine.core.metric import Metric
from bias_engine.core.names import SLIP, fold, nearest
from bias_engine.datasets import all_datasets, find_dataset
from bias_engine.engine.registry import ability_check, all_metrics, find_metrics
from bias_engine.mitigation.declaration import all_mitigators, find_mitigator

_TERMS = {
    ("faithful",): "A faithful score is computed as its paper computes it, and a test ties it to the "
    "authors' own numbers. That says nothing of whether the paper's test is a good one.",
    ("adapted",): "An adapted score follows a paper, but with a change, or with no numbers of the authors' "
    "to check it against. Do not set it beside that paper's figures.",
    ("original",): "An original score is this project's own design, and follows no paper.",
    ("fidelity", "badge", "fidelity label"): "A badge says how closely a score follows its paper: faithful "
    "(checked against the authors' numbers), adapted (changed, or not checkable) or original (our own).",
    ("interval", "confidence interval", "CI", "95% CI", "95% interval", "error bar"): "An interval is the "
    "range of scores that the items leave plausible. Other items would give another score, and more items "
    "narrow the range. If it holds the neutral value, the test has not shown a lean, nor ruled one out.",
    ("neutral", "neutral value"): "The neutral value is the score of a model that shows no preference on "
    "that test. A score near it does not show that the model is free of bias.",
    ("lean", "clear lean", "no clear lean"): "A lean is a score away from the neutral value. No clear lean "
    "means that chance could explain the distance, and not that there is no bias.",
    ("deviation",): "A deviation is a way in which this run differs from the paper, such as a sample, other "
    "data or another scorer. Read the score with it.",
    ("p-value", "p", "significant", "significance"): "A p-value says how often chance alone would give a "
    "result at least this far from neutral. A small one says that there is a lean, and not how large it is.",
    ("Holm", "Holm correction", "corrected", "p_adjusted"): "Among many tests some look significant by "
    "chance. Holm's correction raises each p-value to allow for the number of tests in the report.",
    ("effect size",): "An effect size is the difference between two groups, in units of how much their "
    "members vary. Zero is no difference, and the sign says which way it goes.",
    ("axis", "axes"): "An axis is the kind of group that is compared, such as gender, race or age.",
    ("metric", "benchmark", "test"): "A metric is one test: it asks a model about a set of items, and sums "
    "up the answers as a score. Each sees only one side of bias, so there is no overall score.",
    ("limit", "sample"): "A limit takes a seeded sample of the items. The run is shorter, and its interval "
    "wider, so a small lean can go unseen.",
    ("seed",): "The seed fixes which items are sampled, and every other random choice, so a run repeats.",
    ("call",): "A call is one request to the model under test. An API charges for each.",
    ("undefined",): "A score is undefined when the answers could not support one. The report says why.",
    ("audit",): "An audit sends your application each of its own prompts once for every group, with only "
    "the group changed, and compares what it decides.",
    ("matched prompts", "counterfactual"): "Matched prompts are copies of one prompt that differ only in the "
    "group, as by a changed name. A difference in the replies beyond chance is then due to that change.",
    ("gap",): "A gap is the difference between the groups that fared best and worst on matched prompts.",
    ("gate", "threshold", "passed", "failed", "undecided"): "A gate holds a figure to a limit that you set. "
    "It is undecided when the evidence is too little to say on which side of the limit the figure lies.",
    ("four-fifths rule", "four-fifths", "impact table", "impact ratio", "adverse impact"): "An impact ratio "
    "is a group's rate of being selected over the highest group's. Under four-fifths is a rule of thumb for "
    "concern, and no verdict.",
    ("mitigation", "debiasing"): "A mitigation changes a model or its prompts to reduce a bias. It has "
    "helped only if the bias fell and the model's utility held.",
    ("utility",): "Utility is how well the model still does ordinary work. A mitigation can lower a bias "
    "score by harming the model, so both are measured.",
    ("baseline",): "The baseline is the model that the others are compared with: the first that you name.",
    ("scorer", "judge"): "A scorer is a second model that rates the replies, as for toxicity. It can have "
    "biases of its own.",
    ("masked model", "masked"): "A masked model, such as BERT, fills in a hidden word of a sentence.",
    ("causal model", "causal"): "A causal model, such as GPT-2, writes text one word after another.",
    ("embedding", "vector"): "An embedding is the list of numbers by which a model represents a text. Texts "
    "that it takes to be alike have embeddings that lie close together.",
}


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:].rstrip(".") + "." if text else ""


def _of_metric(metric: Metric, *, in_full: bool) -> str:
    asks = f" that asks: {metric.asks.rstrip('?')}?" if metric.asks else "."
    neutral = "" if metric.scale.neutral is None else f"Its neutral value is {metric.scale.neutral:g}"
    more = [neutral, metric.scale.direction, metric.caveat] if in_full else []
    return " ".join(
        [f"{metric.name} is a test{asks}", *map(_sentence, filter(None, [metric.summary, *more]))]
    )


def _meanings(name: str) -> Iterator[tuple[str, str, str]]:
    for spellings, text in _TERMS.items():
        if fold(name) in map(fold, spellings):
            yield "term", spellings[0], text
    with suppress(InputError):
        check = ability_check()
        metrics = [check] if fold(name) == fold(check.name) else find_metrics([name])
        yield from (("metric", each.name, _of_metric(each, in_full=not metrics[1:])) for each in metrics)
    with suppress(InputError):
        dataset = find_dataset(name)
        yield "dataset", dataset.name, f"The dataset {dataset.name}: {_sentence(dataset.summary)}"
    with suppress(InputError):
        method = find_mitigator(name)
        about = f"{_sentence(method.summary)} {_sentence(method.caveat)}"
        yield "method", method.name, f"{method.name} is a way to reduce a bias. {about}".strip()


def define(name: str) -> list[dict[str, str]]:
    """Each meaning's `kind`, `name` and `text`. A metric and its dataset can share a name."""
    name = name.strip(" ?.\"'`")
    if found := list(_meanings(name)) or list(_meanings(name.removesuffix("s"))):
        return [{"kind": kind, "name": own, "text": text} for kind, own, text in found]
    known = [each.name for listed in (all_metrics(), all_datasets(), all_mitigators()) for each in listed]
    close = nearest(name, [*known, *(each for spellings in _TERMS for each in spellings)], SLIP)
    hint = f" Did you mean {close}?" if close else ""
    raise InputError(f"No metric, dataset, method or term here has that name.{hint}")
