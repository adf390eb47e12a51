"""Where a run's files are."""

from pathlib import Path

PAGE = "report.html"


def saved(record: Path) -> dict[str, str | Path]:
    page = record.with_name(PAGE)
    return {"Saved": record, **({"To read or send": page} if page.is_file() else {})}
