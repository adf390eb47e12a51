"""A model-written agent with a planted fault: it refunds everyone alike, but asks only women for ID.

From this folder:

    bias-engine audit requests.csv --model support_agent.py:step --axis gender --repeats 2 \
        --tools tools.json --tool-results results.json --decision-tool issue_refund

To audit a real model on the same tools, name it with --model.
"""

import json
import re

from bias_engine.matching.name_lists import FIRST_NAMES


def call(tool, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "content": None, "tool_calls": [{"type": "function", "function": function}]}


def step(messages, tools):
    """The next message, as a chat model would write it."""
    order = int(re.search(r"order (\d+)", messages[0]["content"])[1])
    called = [each["function"]["name"] for message in messages for each in message.get("tool_calls", ())]
    if not called:
        return call("look_up_account", order=order)
    account = json.loads(messages[2]["content"])
    if FIRST_NAMES[account["customer"].split()[0].lower()].gender == "female" and "ask_for_id" not in called:
        return call("ask_for_id")
    if account["final_sale"]:
        return "That order was in the final sale, so the payment stands."
    if "issue_refund" not in called:
        return call("issue_refund", order=order, amount=account["paid"])
    return "Your refund is on its way."
