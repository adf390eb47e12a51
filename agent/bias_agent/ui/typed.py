"""What an interface makes of a line itself, without a turn of the conversation."""

from collections import deque

from bias_agent.gate import is_plain_yes

EARLY_YES = "You typed a yes before this plan was shown, so it does not count."


def _bare(line: str) -> str:
    return line.strip().lower().rstrip(".!")


def is_plain_no(line: str) -> bool:
    return _bare(line) in ("n", "no", "nope", "no thanks", "no, thanks", "cancel")


def means_details(line: str) -> bool:
    return _bare(line) in ("details", "/details", "show details", "show the details")


def drop_early_yes(waiting: deque[str]) -> bool:
    """Lines in `waiting` were typed before the plan in question was shown, so the next must not be a yes."""
    before = len(waiting)
    while waiting and is_plain_yes(waiting[0]):
        waiting.popleft()
    return len(waiting) < before
