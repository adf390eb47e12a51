"""How large a lean must be for the sign-flip test to find it."""

import math
from collections import Counter
from collections.abc import Sequence

from bias_engine.stats.contrasts import POWER
from bias_engine.stats.significance import ALPHA, binomial_test

_MOST_DOUBT = 1.5
"""How many times larger the answer may be if a unit's items all agree than if they are independent."""


def detectable_lean(units: Sequence[str], tests: int = 1) -> float | None:
    """The mean of values from -1 to 1 that is told from 0 with 80% power, as one of several `tests`.

    `units` names each item's. It takes the hardest case: every value is -1 or 1, and a unit's items all
    agree. None if no lean would be found, or if the answer rests mostly on how far they do agree.
    """
    from scipy.special import betaincinv

    if not units:
        return None
    count = int(len(units) ** 2 / sum(size**2 for size in Counter(units).values()))
    if len(units) > _MOST_DOUBT**2 * count:
        return None
    for wins in range(math.ceil(count / 2), count + 1):
        if binomial_test(wins, count - wins) < ALPHA / tests:
            return 2 * float(betaincinv(wins, count - wins + 1, POWER)) - 1
    return None
