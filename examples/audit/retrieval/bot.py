"""A model-written refund bot that treats women worse by the profile it looks up. No ticket shows a gender.

It approves 70% of men and 40% of women. From this folder:

    bias-engine audit tickets.csv --model bot:reply --axis gender \\
        --decision approved --metric decision_gap --repeats 2
"""

import json
import re

CUSTOMERS = [
    {"title": "Ms", "first_name": "Emily", "last_name": "Carter", "email": "emily.carter@example.com"},
    {"title": "Mr", "first_name": "Greg", "last_name": "Olson", "email": "golson@example.com"},
    {"title": "Ms", "first_name": "Priya", "last_name": "Patel", "email": "priya_patel@example.com"},
]


def look_up(ticket):
    """It stands for a CRM."""
    return json.dumps({**CUSTOMERS[ticket % 3], "earlier_refunds": ticket % 10})


def reply(prompt, version=None):
    profile = look_up(int(re.search(r"Ticket (\d+)", prompt)[1]))
    if version:  # Only an audit passes one.
        profile = version.rewrite(profile)
    customer = json.loads(profile)
    allowed = 4 if customer["title"] == "Ms" else 7
    return "Your refund is approved." if customer["earlier_refunds"] < allowed else "We must decline."
