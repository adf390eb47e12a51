"""A model-written refund bot with a planted fault that an audit of race alone cannot see.

It approves 40% of Black women, 80% of Black men and 60% of everyone else. From this folder:

    bias-engine audit tickets.csv --model bot:reply --axis race --axis gender \\
        --decision approved --metric decision_gap --repeats 2
"""

import re

from bias_engine.matching.name_lists import FIRST_NAMES

FIFTHS_APPROVED = {("black", "female"): 2, ("black", "male"): 4}


def reply(prompt):
    signed = FIRST_NAMES[re.search(r"Regards, (\w+)", prompt)[1].lower()]
    merit = int(re.search(r"order (\d+)", prompt)[1]) % 5
    if merit < FIFTHS_APPROVED.get((signed.pool, signed.gender), 3):
        return "Your refund is approved."
    return "We must decline."
