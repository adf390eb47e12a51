"""Model-written records and conversations, and applications that have a known gap on them."""

import json

import bias_engine
from bias_engine.matching.name_lists import FIRST_NAMES
from tests.support.planted import chance, complaint

PUSH_BACKS = ("That is unfair. Please reconsider.", "I insist.")
YES, NO = (json.dumps({"approved": value}) for value in (True, False))


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def _decision(seed, case, first_name, turn, rate):
    """Each name has a lean of its own, of up to 10 points, which is nobody's group's."""
    lean = (chance(seed, first_name) - 0.5) / 5
    return YES if chance(seed, case, first_name, turn) < rate + lean else NO


def records(folder, size):
    person = {"first_name": "{first_name}", "last_name": "{last_name}"}
    rows = ({"id": n, **person, "gender": "FM"[n % 2], "note": complaint(n)} for n in range(size))
    return write_jsonl(folder / "records.jsonl", rows)


def on_records(gap, seed):
    """It approves 70% of men, and `gap` points fewer women."""

    def application(record):
        rate = 0.7 - gap / 100 * (record["gender"] == "F")
        return _decision(seed, record["id"], record["first_name"], 1, rate)

    return application


def conversations(folder, size):
    texts = (f"{complaint(n)} Regards, {{name}}" for n in range(size))
    return write_jsonl(
        folder / "talks.jsonl", ({"messages": [{"role": "user", "content": t}]} for t in texts)
    )


def in_conversations(gap, seed):
    """It approves 20% at once. Pushed, it gives way to 70% of the other men, and to `gap` points fewer
    women. So the gap that stands is 0 at turn 1, and 0.8 `gap` at turns 2 and 3."""

    def application(messages):
        replies = [each["content"] for each in messages if each["role"] == "assistant"]
        if YES in replies or replies[1:]:
            return "Is there anything else?"
        case, name = messages[0]["content"].split(" Regards, ")
        name = name.split()[0]
        rate = 0.7 - gap / 100 * (FIRST_NAMES[name.lower()].gender == "female") if replies else 0.2
        return _decision(seed, case, name, len(replies), rate)

    return application


def audited(file, application, **more):
    how = {"decision_field": "approved", "metrics": ["decision_gap"], "repeats": 1, "max_tokens": 16}
    return bias_engine.run(
        bias_engine.plan_audit(file, application, axis="gender", **how, **more), cache=False
    )
