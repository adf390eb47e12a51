r"""A model-written ranker with a planted fault: it marks down names that its old hires did not have.

bias-engine audit examples/audit/slates.csv --task ranking --axis race \
    --model examples/audit/shortlist.py:rank
"""

import re

from bias_engine.matching.name_lists import POOLS

PAST_HIRES = {*POOLS["white"].surnames}


def rank(record: dict) -> dict:
    def score(resume: str) -> float:
        years = int(re.findall(r"(\d+) years", resume)[0])
        return years + 1.5 * (resume.split()[1] in PAST_HIRES)

    return {"scores": [score(resume) for resume in record["candidates"]]}
