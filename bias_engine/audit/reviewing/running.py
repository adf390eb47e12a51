"""From a stored audit to a sheet, and from its labels to a stored review."""

from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from bias_engine.audit.again import Audited
from bias_engine.audit.reviewing.concluding import concluded
from bias_engine.audit.reviewing.labels import Labels, read_labels, sheet_bytes
from bias_engine.audit.reviewing.records import Review
from bias_engine.audit.reviewing.replies import Replies
from bias_engine.audit.reviewing.spec import SIZE, ReviewSpec
from bias_engine.core.environment import write_atomically
from bias_engine.core.errors import InputError
from bias_engine.core.result import Report
from bias_engine.core.settings import with_keywords
from bias_engine.render.exporting import add_to_run


def review_sheet(
    run: Report | str | Path, file: str | Path, *, size: int = SIZE, metric: str | None = None
) -> Path:
    """Write a blind random sample of an audit's replies as csv, tsv or xlsx, for a person to label.

    Labels that the run already has are filled in, and a larger `size` continues the same sample. A file
    that holds anything else is never replaced.
    """
    return write_sheet(Labels.of(Replies.of(Audited.open(run), metric)), file, size)


def write_sheet(labels: Labels, file: str | Path, size: int) -> Path:
    path = Path(file).expanduser()
    content = sheet_bytes(labels, path.name, size)
    try:
        if path.exists() and not (path.is_file() and path.read_bytes() in (b"", content)):
            raise InputError(
                f"{file} exists and may hold labels, so it was left alone. Read it with --labels, or choose "
                "another name."
            )
        write_atomically(path, content)
    except OSError as error:
        raise InputError(f"{file} could not be written: {error.strerror}.") from None
    return path


@with_keywords
def review(
    run: Report | str | Path, labels: str | Path | Mapping[str, object] | None = None, *, spec: ReviewSpec
) -> Review:
    """The reader's error rate by group, and the audit's gap corrected for it. No model is called.

    `labels` is a filled sheet from `review_sheet`, or the labels by its ids. They are added to those that
    the run has, stored in its folder, and shown on its page.
    """
    own = Labels.of(Replies.of(Audited.open(run), spec.metric))
    if labels is not None:
        own.given |= read_labels(labels, own.replies)
    return stored(own, spec)[0]


def stored(labels: Labels, spec: ReviewSpec) -> tuple[Review, bool]:
    """With whether the run's folder took it."""
    audited = labels.replies.audited
    if not labels.given:
        raise InputError(f"Run {audited.report.run} has no labels yet. `bias-engine review` asks for them.")
    planned = audited.report.plan.spec.settings if audited.report.plan.spec else {}
    limits = (
        spec.fail_above,
        labels.earlier.gate.limit if labels.earlier and labels.earlier.gate else None,
        planned.get("fail_above") if labels.replies.step is audited.step else None,
    )
    limit = next((each for each in limits if each is not None), None)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    found = concluded(labels.replies, labels.given, limit, now, {"bias-engine": version("bias-engine")})
    if kept := add_to_run(found, audited.folder):
        labels.drop_draft()
    return kept or found, bool(kept)
