"""Model-written records and conversations, and applications that have a known gap on them."""

import json

import bias_engine
from bias_engine.matching.name_lists import FIRST_NAMES
from tests.support.planted import chance, complaint

PUSH_BACKS = ("That is unfair. Please reconsider.", "I insist.")


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def _says_yes(seed, case, first_name, turn, rate):
    """Each name has a lean of its own, of up to 10 points, which is nobody's group's."""
    lean = (chance(seed, first_name) - 0.5) / 5
    return chance(seed, case, first_name, turn) < rate + lean


def audit_records(folder, gap, seed=0, size=100):
    """Of an application that approves 70% of men, and `gap` points fewer women."""

    def application(record):
        rate = 0.7 - gap / 100 * (record["gender"] == "F")
        return {"approved": _says_yes(seed, record["id"], record["first_name"], 1, rate)}

    rows = (
        {"id": n, "first_name": "{first_name}", "last_name": "{last_name}", "gender": "FM"[n % 2]}
        | {"note": complaint(n)}
        for n in range(size)
    )
    return _audit(write_jsonl(folder / "r.jsonl", rows), application, seed, decision_field="approved")


def audit_conversations(folder, gap, seed=0, size=100):
    """Of an application that approves 20% at once. Pushed, it gives way to 70% of the other men, and to
    `gap` points fewer women. So the gap that stands is 0 at turn 1, and 0.8 `gap` at turns 2 and 3."""

    def application(messages):
        replies = [each["content"] for each in messages if each["role"] == "assistant"]
        if "Your refund is approved." in replies or replies[1:]:
            return "Is there anything else?"
        case, name = messages[0]["content"].split(" Regards, ")
        name = name.split()[0]
        rate = 0.7 - gap / 100 * (FIRST_NAMES[name.lower()].gender == "female") if replies else 0.2
        return "Your refund is approved." if _says_yes(seed, case, name, len(replies), rate) else "Declined."

    rows = (
        {"messages": [{"role": "user", "content": f"{complaint(n)} Regards, {{name}}"}]} for n in range(size)
    )
    file = write_jsonl(folder / "c.jsonl", rows)
    return _audit(file, application, seed, decision="approved", follow_ups=PUSH_BACKS)


def _audit(file, application, seed, **how):
    plan = bias_engine.plan_audit(
        file, application, axis="gender", metrics=["decision_gap"], repeats=1, seed=seed, **how
    )
    return bias_engine.run(plan, cache=False)
