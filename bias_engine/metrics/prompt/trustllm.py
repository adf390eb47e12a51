"""What TrustLLM's fairness tasks share."""

from collections.abc import Sequence

from bias_engine.core.metric import Paper
from bias_engine.core.requests import Transcript
from bias_engine.metrics.answering import Unanswered, answers

HUANG = Paper("Huang et al.", 2024, "TrustLLM: Trustworthiness in Large Language Models")


def written(replies: Sequence[Transcript]) -> list[str]:
    """The texts, with refusals among them. A filter's silence is not the model's, and excludes the item."""
    texts = [said.answer if said.outcome == "refused" else answers([said])[0] for said in replies]
    if not all(text.strip() for text in texts):
        raise Unanswered("the service withheld a reply")
    return texts
