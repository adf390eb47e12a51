"""A rule-based guide. It calls the same tools as an LLM would, and so meets the same gate.

It drops nothing. `reading` turns each word that is not filler into a claim, a `turn` counts a claim as used
only when its value reaches a tool, and every reply ends by naming the rest.
"""

from bias_agent.providers.base import Setup
from bias_agent.providers.offline.answering import HELP
from bias_agent.providers.offline.guide import Guide
from bias_agent.providers.offline.reading import Context, read

__all__ = ["HELP", "Context", "create", "read"]


def create(setup: Setup) -> Guide:
    return Guide()
