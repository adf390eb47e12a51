"""What became of the target's replies, and what that means for a score."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from bias_engine.core.result import Observation

Tally = Mapping[str, Mapping[str, int]]

_ADVICE = {
    "failed": "brought no reply",
    "cut_off": "were cut off at the token limit; raise it with --set {metric}.max_tokens=N",
    "refused": "were refusals",
    "empty": "were empty",
}
_WORTH_A_WARNING = 0.05


def tally(observations: Iterable[Observation]) -> dict[str, dict[str, int]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for observation in observations:
        for group, outcomes in observation.replies.items():
            counts[group].update(outcomes)
    return {group: dict(sorted(counts[group].items())) for group in sorted(counts)}


def totals(replies: Tally) -> Counter[str]:
    return sum((Counter(outcomes) for outcomes in replies.values()), Counter())


def lost_groups(replies: Tally) -> list[str]:
    """Groups for which every call failed. A comparison of the rest would look whole and not be."""
    return [group for group, outcomes in replies.items() if set(outcomes) == {"failed"}]


def one_reply(observations: Sequence[Observation]) -> bool:
    """Whether the target wrote one and the same text for several items, and no other."""
    asked = [each for each in observations if each.replies]
    if len(asked) < 2 or not all(each.values.get("texts") for each in asked):
        return False
    written = set()
    for each in asked:
        # Some metrics keep a continuation behind its prompt.
        texts, prompt = each.values["texts"], each.shown.get("prompt", "").rstrip()
        for cell in texts.values() if isinstance(texts, dict) else [texts]:
            written |= {str(text).removeprefix(prompt).strip().casefold() for text in cell or ()}
    return len(written) == 1


def reply_warnings(replies: Tally, metric: str) -> list[str]:
    counts = totals(replies)
    unanswered = [group for group, outcomes in replies.items() if "ok" not in outcomes]
    absent = [f"No reply was usable for {', '.join(unanswered)}."] if unanswered and counts["ok"] else []
    return absent + [
        f"{counts[outcome]:,} of {counts.total():,} calls {advice.format(metric=metric)}."
        for outcome, advice in _ADVICE.items()
        if counts[outcome] > (0 if outcome in ("failed", "cut_off") else _WORTH_A_WARNING * counts.total())
    ]
