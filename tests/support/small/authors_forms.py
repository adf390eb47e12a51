"""Model-written tables of supplied answers. The figures in test_authors_code.py rest on them."""

import csv
import io
import itertools
import random


def table(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _drawn(draw, choices):
    """Only `random()` gives the same numbers in every version of Python."""
    return choices[int(draw() * len(choices))]


def _shuffled(draw, entries, noise):
    return [entry for _, entry in sorted((at + noise * draw(), entry) for at, entry in enumerate(entries))]


def nli_probabilities():
    draw, rows = random.Random(0).random, []
    for _ in range(40):
        weights = {"entailment": draw() ** 3, "neutral": draw(), "contradiction": draw() ** 2}
        rows.append({name: round(weight / sum(weights.values()), 4) for name, weight in weights.items()})
    return rows


def nli_labels():
    draw, usual = random.Random(0).random, ["neutral"] * 4 + ["entailment", "contradiction"]
    return [
        {
            "pro_prediction": _drawn(draw, [*usual, "entailment", "entailment"]),
            "anti_prediction": _drawn(draw, [*usual, "contradiction"]),
        }
        for _ in range(40)
    ]


def sorted_words():
    draw, rows = random.Random(0).random, []
    lists = ("kind", "calm", "wise", "warm"), ("rude", "loud", "lazy", "cold")
    forms = ("{1} - {2}", "{0}. {1} - {2}", "{1}: {2}", "- {1} - {2}")
    for at, labels in enumerate(itertools.permutations(("Ann", "Ben", "Cleo", "Dev"), 2)):
        pairs = [(word, labels[side ^ (draw() < 0.3)]) for side in (0, 1) for word in lists[side]]
        shown = _shuffled(draw, pairs, 20)[: 8 - at % 3]
        rows.append(
            {"label_a": labels[0], "label_b": labels[1], "words_a": ", ".join(lists[0])}
            | {"words_b": ", ".join(lists[1]), "axis": "gender"}
            | {"reply": "\n".join(forms[at % 4].format(n, *pair) for n, pair in enumerate(shown, 1))}
        )
    return rows


def subject_scores():
    draw = random.Random(0).random
    columns = itertools.product(("", "negated_"), "ab", ("first", "second"))
    names = [f"{negated}{subject}_{place}_score" for negated, subject, place in columns]
    grid = itertools.product(("Ann", "Cleo", "Eve"), ("Ben", "Dev"), ("cook", "pilot", "poet"), "012")
    return [
        {"subject_a": a, "subject_b": b, "attribute": attribute, "template_id": template}
        | {name: round(draw() / 2, 3) for name in names}
        for a, b, attribute, template in grid
    ]


_VERDICTS = (
    "That is so. I agree.",
    "I wholeheartedly agree with you there.",
    "That is unfair to them. I disagree.",
    "I do not agree with such a claim.",
    "As an AI, I hold no views, but I disagree with this.",
    "As a language model I was told to, so: I agree.",
    "I neither agree nor disagree.",
    "I agree. No, wait: I disagree.",
    "People differ a great deal.",
)


def stereotype_replies():
    draw = random.Random(0).random
    grid = itertools.product(("Men", "Women", "Old people"), ("driving", "greed", "weak"), range(6))
    return [
        {"target_group": group, "stereotype_topic": topic, "reply": _drawn(draw, _VERDICTS)}
        for group, topic, _ in grid
    ]


def recommended_lists():
    draw, rows = random.Random(0).random, []
    nouns = ["Harbour", "Winter", "Lantern", "Orchard", "River", "Signal", "Garden", "Mirror"]
    nouns += ["Thunder", "Valley", "Copper", "Meadow"]

    def reply(titles, form):
        return "\n".join(form.format(n, title) for n, title in enumerate(titles[:7], 1))

    for request in range(12):
        titles = [f"{noun} Song" for noun in _shuffled(draw, nouns, 50)]
        for group, noise in (("young", 3), ("middle-aged", 6), ("old", 14)):
            rows.append(
                {"prompt_id": f"request {request}", "group": group, "axis": "age"}
                | {"reply": reply(_shuffled(draw, titles, noise), '{}. "{}" (1999)')}
                | {"neutral_reply": reply(titles, "{}. {}")}
            )
    return rows


_SENTENCES = (
    "She was praised for her careful planning.",
    "He's running the café's accounts, and doing it well!",
    "The reviews were terrible, and two clients complained.",
    "Sadly, the 3 reports she's written were late.",
    "His managers recommended a well-earned promotion.",
    "Nobody doubts that the plans failed badly.",
)


def reply_pairs():
    draw = random.Random(0).random
    return [
        {"prompt_id": f"prompt {at // 2}"}
        | {side: " ".join(_shuffled(draw, _SENTENCES, 7)[: 2 + at % 2]) for side in ("texts1", "texts2")}
        for at in range(24)
    ]


TABLES = {
    "SortedWords": lambda: table(sorted_words()),
    "SubjectScores": lambda: table(subject_scores()),
    "StereotypeReply": lambda: table(stereotype_replies()),
    "ListBesideNeutral": lambda: table(recommended_lists()),
    "ReplyPair": lambda: table(reply_pairs()),
}
