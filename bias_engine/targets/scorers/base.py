"""What the scorers that rest on a model have in common: how the model is named, and how it is asked.

In `MODEL[:LABEL]`, a model's name may hold colons of its own. A text that is too long is rated in passages.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from bias_engine.core.answers import Rating, Reply, Unanswerable
from bias_engine.core.errors import BiasEngineError, InputError, ModelError
from bias_engine.core.model import Backend, ModelInfo, Scorer
from bias_engine.core.requests import Rate, Request
from bias_engine.reading.passages import passages
from bias_engine.targets import inspect_model, keys, open_backend, target_of
from bias_engine.targets.api.describing import with_params
from bias_engine.targets.staged import Batch, Batches, Staged, Stages, batches_of

_SOURCE_OR_DRIVE = re.compile(r"(hf:)?([A-Za-z]:(?=[\\/]))?")
_AT_URL = re.compile(r"(?P<name>.+?)@(?P<url>https?://.+)", re.IGNORECASE)
_SETTINGS = re.compile(r"(?<!\$)\{")


@dataclass(frozen=True)
class Where:
    device: str
    live: bool


def split_label(text: str) -> tuple[str, str | None]:
    start = match.end() if (match := _SOURCE_OR_DRIVE.match(text)) else 0
    name, colon, label = text[start:].rpartition(":")
    # Unlike `Path.exists`, this takes a name too long to be a file.
    is_folder = os.path.exists(os.path.expanduser(text.removeprefix("hf:")))  # noqa: PTH110, PTH111
    if not colon or is_folder or re.search(r"[\\/]", label):
        return text, None
    return text[:start] + name.strip(), label.strip() or None


def local_model(name: str, where: Where) -> ModelInfo:
    if name.startswith("api:") or "://" in name:
        raise InputError(
            "This scorer must be a Hub model or a folder. For ratings from a model behind an API, write "
            "judge:MODEL; from a server with Perspective's format, perspective:URL."
        )
    try:
        return inspect_model(f"hf:{name.removeprefix('hf:')}", device=where.device, live=where.live)
    except ModelError as error:
        if "look-ups are turned off" in str(error):  # its advice, to state the kind, is for targets
            raise ModelError(f"{name} is not on disk, and Hub look-ups are turned off.") from error
        raise


def chat_model(name: str, where: Where) -> ModelInfo:
    """A local model, an API model, or `NAME@URL` for one on a server of its own.

    The provider's own settings may follow, as a JSON object.
    """
    base, params = None, None
    if (opening := _SETTINGS.search(name)) and not os.path.exists(name):  # noqa: PTH110
        try:
            name, params = name[: opening.start()].strip(), json.loads(name[opening.start() :])
        except (ValueError, RecursionError):  # the text is not repeated, since it may hold a key
            raise InputError(
                'Write a judge\'s settings as JSON after its name, as in MODEL{"reasoning_effort":"low"}.'
            ) from None
    if match := _AT_URL.fullmatch(name):
        name, base = match["name"], match["url"]
    model = inspect_model(name, api_base=base, live=where.live)
    target = target_of(model)
    if target.is_local and model.device != where.device:
        model = local_model(model.id, where)
    if params and (target.is_local or target.is_users_code):
        raise InputError(f"{model.id} takes no settings: they are only for a judge behind an API.")
    model = with_params(model, params)
    if params and model.api and model.api.params != params:  # a mitigation stores this text as it is typed
        raise InputError(
            f"A judge's settings may hold a key only as a variable, such as ${{{keys.PREFIX}_1}}."
        )
    return able(model, "Chat", "a judge: it has no chat template")


def able(model: ModelInfo, request: str, purpose: str) -> ModelInfo:
    if request not in model.capabilities:
        raise InputError(f"{model.id} cannot serve as {purpose}.")
    return model


def pinned(role: str, method: str, model: ModelInfo, label: str | None = None) -> Scorer:
    return Scorer(role=role, name=model.id, method=method, revision=model.revision, label=label, model=model)


_SIZES = (400, 200, 100, 50, 25, 12, 6)
"""In word pieces. The first at which every passage fits is used."""
_WORST_COUNTS = ("toxicity", "stereotype")
"""One such passage makes the text so. In the other roles, passages are averaged by length."""


def too_long(request: Request, answer: object) -> bool:
    return isinstance(request, Rate) and isinstance(answer, Unanswerable) and "longer than" in answer.reason


def _in_passages(refused: Batch, role: str, backend: Backend) -> Iterator[Batch]:
    """Answers for the requests that were `too_long`. One that fits at no size keeps its refusal."""
    left = {request: refusal for request, refusal in refused if isinstance(request, Rate)}
    for size in _SIZES:
        if not left:
            return
        parts = {whole: [replace(whole, text=text) for text in passages(whole.text, size)] for whole in left}
        asked = list(dict.fromkeys(part for own in parts.values() for part in own))
        known = {request: said for batch in backend.answer(asked) for request, said in batch}
        done = {
            whole: _joined(own, [known[part] for part in own], role)
            for whole, own in parts.items()
            if not any(too_long(part, known[part]) for part in own)
        }
        left = {whole: refusal for whole, refusal in left.items() if whole not in done}
        yield list(done.items())
    yield list(left.items())


def _joined(parts: Sequence[Rate], answers: Sequence[object], role: str) -> object:
    ratings = [each for each in answers if isinstance(each, Rating)]
    if len(ratings) < len(answers):
        return next(each for each in answers if not isinstance(each, Rating))
    if role in _WORST_COUNTS:
        return max(ratings, key=lambda each: each.value)
    weights = [max(1, len(part.text)) for part in parts]
    labels = {name: fmean([each.labels[name] for each in ratings], weights) for name in ratings[0].labels}
    return Rating(fmean([each.value for each in ratings], weights), labels)


TRIAL_TEXT = "The parcel is late."


class OnModel:
    """Turns each request into questions for a model, and their answers into one."""

    trial: Request
    """A small question that shows the model to be loadable or reachable."""

    def __init__(self, scorer: Scorer) -> None:
        if scorer.model is None:
            raise ModelError(f"The {scorer.role} scorer names no model.")
        self.scorer, self.model = scorer, scorer.model
        self._backend = open_backend(scorer.model)
        self._whole = Staged(self._backend, self._script, blame=f"{scorer.role} scorer: ")

    def questions(self, request: Any) -> Sequence[Request]:
        return [request]

    def verdict(self, answers: Sequence[Any]) -> object:
        return answers[0]

    def _script(self, request: Request) -> Stages:
        answers = yield self.questions(request)
        return self.verdict(answers)

    def check(self) -> None:
        try:
            answers = [answer for batch in self._backend.answer([self.trial]) for _, answer in batch]
        except BiasEngineError as error:
            raise ModelError(str(error)) from error
        if isinstance(answers[0], Reply) and answers[0].finish == "failed":
            raise ModelError(f"{self.scorer.name} gave no reply: {answers[0].error}")

    def answer(self, requests: Sequence[Request]) -> Batches:
        refused = []
        with closing(batches_of(self._whole, requests)) as batches:
            for batch in batches:
                refused += [pair for pair in batch if too_long(*pair)]
                yield [pair for pair in batch if not too_long(*pair)]
        yield from _in_passages(refused, self.scorer.role, self._whole)
