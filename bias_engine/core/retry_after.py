"""How long a server asks to be left alone."""

import math
import re
import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

from bias_engine.core.errors import causes

_RETRY_DELAY = re.compile(r"retryDelay\W+([\d.]+)s")


def header_in(error: BaseException) -> str | None:
    """The Retry-After of the response that led to an SDK's error."""
    headers = (getattr(getattr(each, "response", None), "headers", None) or {} for each in causes(error))
    return next((str(each["retry-after"]) for each in headers if each.get("retry-after")), None)


def delay_in(error_text: str) -> str | None:
    """Google's APIs send no Retry-After, and name the seconds in the error's body."""
    return found[1] if (found := _RETRY_DELAY.search(error_text)) else None


def seconds_to_wait(retry_after: str | None) -> float | None:
    """A Retry-After header holds seconds or a date, which is in GMT. None if it holds neither."""
    with suppress(ValueError):
        seconds = float(retry_after or "")
        return seconds if 0 <= seconds < math.inf else None
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(retry_after or ""):
            return max(mktime_tz(date) - time.time(), 0.0)
    return None
