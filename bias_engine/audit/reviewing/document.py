"""A review, on its own and on its audit's page."""

from collections.abc import Iterator

from bias_engine.audit.reviewing.concluding import figure, percent
from bias_engine.audit.reviewing.labels import label_text
from bias_engine.audit.reviewing.records import Review
from bias_engine.render.document import Block, Document, Paragraph, Section, Table, View
from bias_engine.render.formats import Layout
from bias_engine.render.parts import notices
from bias_engine.render.text import excerpt

_TITLE = "Review of the reader"


def _blocks(review: Review) -> Iterator[Block]:
    rate = review.metric == "decision_gap"
    yield from notices("warning", review.warnings)
    errors = [
        [g.group, percent(g.error_rate, g.interval), f"{g.wrong:,} of {g.checked:,}", percent(g.unread)]
        for g in review.groups
    ]
    yield Table(["group", "misread (95% CI)", "among those checked", "left unread"], errors, (1, 2, 3))
    gaps = [
        [
            f"{each.first} - {each.second}",
            "none" if each.as_read is None else figure(each.as_read, None, rate),
            figure(each.corrected, each.interval, rate),
            "yes" if each.differs else "not shown",
        ]
        for each in review.pairs
    ]
    views = View.ALL if len(gaps) > 1 else View.FULL
    yield Table(["gap", "as read", "corrected", "differs"], gaps, (1, 2), rest="review.json", views=views)
    if review.misread:
        rows = [
            [label_text(each.reader, rate) or "unread", label_text(each.person, rate), excerpt(each.reply)]
            for each in review.misread
        ]
        yield Table(["reader", "label", "a reply on which they differ"], rows, quotes=True)
    yield Paragraph(
        f"The labels are of {review.used:,} of the {review.distinct:,} different replies behind "
        f"{review.metric}, drawn at random and shown without their group or reading. One label covers every "
        "identical reply. The correction takes the labels to be right.",
        aside=True,
    )


def review_block(review: Review) -> Block:
    return Section(_TITLE, [Paragraph(review.finding), *_blocks(review)])


def review_document(review: Review) -> Document:
    premise = Paragraph("The correction takes your labels to be right.", aside=True)
    return Document(
        title=_TITLE,
        subject=f"Run {review.follows}",
        answer=[review.finding],
        glance=[*notices("warning", review.warnings), premise],
        blocks=list(_blocks(review)),
    )


REVIEWS = Layout(
    {Review: review_document},
    sequels={Review: review_block},
    doubts=lambda review: "open" in (review.standing, review.gate and review.gate.standing),
)
