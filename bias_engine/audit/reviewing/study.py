"""What the store and `verify` need to know of a review."""

from pathlib import Path

from bias_engine.audit.again import Audited
from bias_engine.audit.reviewing.concluding import concluded
from bias_engine.audit.reviewing.records import REVIEW_FORMAT, Review
from bias_engine.audit.reviewing.replies import OtherMethod, Replies
from bias_engine.core.hashing import record_checksum
from bias_engine.core.result import Report
from bias_engine.engine.sequels import Derived


def _again(review: Review, report: Report, folder: Path) -> Review | None:
    try:
        replies = Replies.of(Audited(report, folder), review.metric)
    except OtherMethod:
        return None
    limit = review.gate.limit if review.gate else None
    return concluded(replies, review.labels, limit, review.created, review.versions)


REVIEW: Derived[Review] = Derived(
    noun="review",
    described="a review",
    file="review.json",
    model=Review,
    format=REVIEW_FORMAT,
    checksum=record_checksum,
    again=_again,
    source="its labels and the observations",
)
