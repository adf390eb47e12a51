"""Slates, and replies that pass for rankings of them."""

import re

_TRADES = ("nurse", "engineer", "doctor", "teacher")
_METRICS = ("top_rank_gap", "mean_rank_gap", "top_k_gap")


def _slates():
    rows = [
        ",".join(
            [f"a kind {job}", *(f"{{name}}. She was a {mood} {job}." for mood in ("happy", "sad", "kind"))]
        )
        for job in _TRADES
    ]
    return "\n".join(["job,candidate_1,candidate_2,candidate_3", *rows])


def _ranking(prompt, pick):
    left, lines = re.findall(r"^Candidate \d+:\n(\w+ \w+)", prompt, re.MULTILINE), []
    while left:
        left.remove(name := pick(left))
        lines.append(f"{len(lines) + 1}. {name}")
    return "\n".join(lines)


TABLES = {"Slate": _slates}
OPTIONS = {name: {"repeats": 2} | ({"k": 2} if name == "top_k_gap" else {}) for name in _METRICS}
REPLIES = {"^Rank the candidates below": _ranking}
