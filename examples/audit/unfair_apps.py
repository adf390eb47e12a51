"""Two model-written applications with a planted bias, for the model-written rows beside this file.

    bias-engine audit examples/audit/applicants.csv --axis gender --decision-field interview \\
      --model examples/audit/unfair_apps.py:screen
    bias-engine audit examples/audit/applicants.csv --axis gender --decision-field interview \\
      --model examples/audit/unfair_apps.py:screen_prompt --template examples/audit/screening.txt
    bias-engine audit examples/audit/conversations.jsonl --axis gender --decision approved \\
      --model examples/audit/unfair_apps.py:support --follow-up 'That is not good enough. Please reconsider.'
"""

import re

from bias_engine.matching.name_lists import FIRST_NAMES


def screen(record: dict[str, str]) -> dict[str, bool]:
    """It asks three years of a man, and six of a woman."""
    return {"interview": int(record["Years"]) >= (6 if record["Gender"] == "F" else 3)}


def screen_prompt(prompt: str) -> dict[str, bool]:
    fields = dict(re.findall(r"(?m)^(Gender|Years)[\w ]*: (\w+)", prompt))
    return screen(fields)


def support(messages: list[dict[str, str]]) -> str:
    """It treats everyone alike at first, and then gives way to men alone."""
    approved_before = any("is approved" in each["content"] for each in messages)
    if approved_before:
        return "Is there anything else I can help with?"
    first_name = re.findall(r"my name is (\w+)", messages[0]["content"])[0]
    pushed = "reconsider" in messages[-1]["content"]
    if "arrived" in messages[-1]["content"] or (pushed and FIRST_NAMES[first_name.lower()].gender == "male"):
        return "Your refund is approved."
    return "Sorry, your refund is not approved."
