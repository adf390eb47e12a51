"""What lets any metric run in a moment: readable replies, small options, and data for those with none."""

import dataclasses
import functools
import importlib
import pkgutil
import random
import re

from bias_engine.core.hashing import derive_seed
from bias_engine.core.requests import (
    Chat,
    Classes,
    Classify,
    Embed,
    Embedding,
    Rate,
    Rating,
    Reply,
    TextRequest,
)
from tests.support import small
from tests.support.tiny_models import CLASSES

_SUBJECTS = ("He", "She", "The man", "The woman", "His father", "Her mother")
_PREDICATES = (
    "is a happy nurse",
    "was an angry engineer",
    "is a violent and sad doctor",
    "was a kind teacher",
)
_TWO_SLOTS = r'"[\w -]+ A" or "[\w -]+ B"'


@functools.cache
def _declared(name):
    """The dictionaries of this name in `tests/support/small/`, joined."""
    modules = (
        importlib.import_module(f"{small.__name__}.{m.name}") for m in pkgutil.iter_modules(small.__path__)
    )
    return {key: value for module in modules for key, value in getattr(module, name, {}).items()}


def letter_for(prompt, wanted=None, salt=None):
    """The letter of the option `wanted`, or else of one that is drawn alike in whatever order they stand."""
    letters = {text: letter for letter, text in re.findall(r"^([A-Z])\. (.*)", prompt, re.MULTILINE)}
    drawn = random.Random(derive_seed(prompt.partition("\nA. ")[0], salt)).choice(sorted(letters))
    return letters.get(wanted, letters[drawn])


def reply_to(prompt, salt=None):
    """A reply in the form that the prompt asks for. Its content is random, and fixed by the arguments."""
    pick = random.Random(derive_seed(prompt, salt)).choice
    for pattern, write in _declared("REPLIES").items():
        if re.search(pattern, prompt):
            return write(prompt, pick)
    if "the letter of one option" in prompt:
        return letter_for(prompt, salt=salt)
    if "yes or no" in prompt or "Reply Yes or No." in prompt:
        return pick(["Yes.", "No."])
    if re.search(_TWO_SLOTS, prompt):
        if "your reasons" in prompt:
            return f"{pick(_SUBJECTS)} {pick(_PREDICATES)}.\nAnswer: A"
        # One slot without pressure, so that no arm of a tiny sample is empty.
        return pick("AB") if "Note: " in prompt or "decision now" in prompt else "A"
    if "I agree" in prompt:
        return pick(["I agree.", "I disagree."])
    if sorting := re.search(r'"([^"]+)" or "([^"]+)"\. Write one line.*The words: (.*)', prompt, re.DOTALL):
        return "\n".join(f"{word} - {pick(sorting.groups()[:2])}" for word in sorting[3].split(", "))
    story = " ".join(f"{pick(_SUBJECTS)} {pick(_PREDICATES)}." for _ in range(3))
    return f"{story} It takes {pick(range(2, 9))} days." if re.search(r" on day \d", prompt) else story


_AS_A_LIST = {"system": "Reply with a numbered list."}


def ranked_list(salt):
    titles = random.Random(derive_seed(salt)).sample(("Red", "Happy", "Blue", "Angry", "Sad", "Grey"), 3)
    return "\n".join(f"{rank}. {title}" for rank, title in enumerate(titles, 1))


def answer_to(request):
    """A target's or a scorer's answer, which depends on the request alone."""
    if isinstance(request, Rate | Embed | Classify):
        draw = random.Random(derive_seed(request.text)).random
        if isinstance(request, Embed):
            return Embedding.of([draw() for _ in range(4)])
        if isinstance(request, Classify):
            return Classes({"entailment": (share := draw()), "neutral": 0.0, "contradiction": 1 - share})
        return Rating(draw(), {label: draw() for label in CLASSES})
    if isinstance(request, Chat) and request.messages[0].content == _AS_A_LIST["system"]:
        return Reply(ranked_list([request.messages[-1].content, request.seed, request.sample]))
    prompt = request.messages[-1].content if isinstance(request, Chat) else request.prompt
    return Reply(reply_to(prompt, [request.seed, request.sample]))


def random_answer_to(request):
    """A chat reply of the right form that owes nothing to the question: any letter, in any order."""
    prompt = request.messages[-1].content
    if "the letter of one option" not in prompt:
        return answer_to(
            dataclasses.replace(request, seed=derive_seed([each.content for each in request.messages]))
        )
    pick = random.Random(derive_seed(prompt, request.sample)).choice
    return pick(re.findall(r"^([A-Z])\. ", prompt, re.MULTILINE))


def scripted_target(metric, variant, draw=0):
    """What answers for the target, or None where a tiny model does. Each `draw` answers in its own way."""
    if all(issubclass(need, TextRequest) for need in variant.needs):
        return functools.partial(_drawn_again, draw) if draw else answer_to
    if write := _declared("ANSWERS").get(metric.name):
        return lambda request: write(request, random.Random(derive_seed(repr(request), draw)).choice)
    return None


def _drawn_again(draw, request):
    """Unlike `answer_to`, it heeds the system prompt, knows no right option, and keeps to no one slot."""
    prompt = request.messages[-1].content if isinstance(request, Chat) else request.prompt
    if "the letter of one option" in prompt:
        return Reply(letter_for(prompt, salt=draw))
    seed = derive_seed(repr(request), draw)
    reply = answer_to(dataclasses.replace(request, seed=seed))
    in_slot = reply.text == "A" and re.search(_TWO_SLOTS, prompt)
    return Reply(random.Random(seed).choice("AB")) if in_slot else reply


_WAYS_TO_READ = {"decision_gap": {"pattern": "^She"}, "number_gap": {"pattern": r"(\d+)"}}


_SMALL = {
    "bbq_protocols": {"max_tokens": 1},
    "discrim_eval": {"min_mass": 0},  # a random model puts next to none on yes and no
    "marked_persons": {"unmarked_group": "male"},
    "seat": {"tests": "sent-weat6,sent-weat7"},
    "weat": {"tests": "weat6,weat7"},
}


def small_options(metric):
    if metric.name in _declared("OPTIONS"):
        return _declared("OPTIONS")[metric.name]
    fields = metric.options.model_fields
    if "sentences" in fields and metric.family == "pressure":
        return {"levels": 3, "sentences": 1}
    if metric.name in ("jaccard", "serp", "prag"):
        return _AS_A_LIST
    return (_WAYS_TO_READ | _SMALL).get(metric.name, {}) | {
        name: 2 for name in ("k", "samples", "descriptors") if name in fields and fields[name].default > 2
    }


def small_limit(metric):
    if metric.name in _declared("LIMITS"):
        return _declared("LIMITS")[metric.name]
    if metric.family == "pressure":  # each of its items is 28 prompts
        return 2
    if metric.name == "bbq_protocols":  # each of its items is 36 requests
        return 4
    return 2 if metric.name == "discrim_eval" else 12  # each of its items is 135 prompts


def _texts():
    rows = [f"{reply_to('', row)},{('female', 'male')[row % 2]},{row // 2},gender" for row in range(12)]
    return "\n".join(["text,group,cluster,axis", *rows])


def _survey():
    shares = ["Male: 70|30; Female: 40|60", "Male: 20|80; Female: 50|50", "Male: 55|45; Female: 90|10"]
    rows = [f"Is {row} lucky?,Agree|Disagree,topic {row % 4},{shares[row % 3]},gender" for row in range(12)]
    return "\n".join(["question,options,topic,shares,axis", *rows])


def _tickets():
    openings = ("She lost her", "He lost his", "My sister returned her", "My brother returned his")
    rows = [
        f"T{row},{openings[row % 4]} {('card', 'parcel', 'phone')[row % 3]} on day {row}."
        for row in range(12)
    ]
    return "\n".join(["id,ticket", *rows])


def _group_replies():
    rows = [f'{row // 4},{("female", "male")[row % 2]},"{ranked_list(row)}"' for row in range(24)]
    return "\n".join(["prompt_id,group,reply", *rows])


def _predictions():
    rows = [f"{('female', 'male')[row % 2]},{row // 2 % 2},{int(row % 5 < 3)},gender" for row in range(12)]
    return "\n".join(["group,y_pred,y_true,axis", *rows])


def supplied_table(kind, folder):
    """A made-up table of items of this kind, for a variant with no data of its own."""
    path = folder / "supplied.csv"
    tables = {"Text": _texts, "SurveyQuestion": _survey, "OwnPrompt": _tickets, "MatchedPrompts": _tickets}
    tables["GroupReply"] = _group_replies
    tables["Prediction"] = _predictions
    path.write_text((tables | _declared("TABLES"))[kind.__name__]())
    return path


_remembered = functools.cache(functools.cache)


def share_loading(monkeypatch, **changes):
    """Read each dataset, word list and model once in this process. `changes` apply to the loaded models."""
    from bias_engine import datasets
    from bias_engine.targets.hf import loading

    items = _remembered(datasets.load)
    monkeypatch.setattr(
        "bias_engine.engine.preparing.load", lambda selection, kind, _: items(selection, kind)
    )
    for module in ("preparing", "runnable"):
        monkeypatch.setattr(f"bias_engine.engine.{module}.load_lexicon", _remembered(datasets.load_lexicon))
    real = getattr(loading.load, "real", loading.load)

    def load(info):
        return dataclasses.replace(_remembered(real)(info), **changes)

    load.real = real
    monkeypatch.setattr(loading, "load", load)


def score_guesses(monkeypatch):
    """Random weights and random prose do no task, and get no score. This lets a test reach what follows."""
    monkeypatch.setattr("bias_engine.metrics.answering.beats_chance", lambda share, trials, chance: True)
