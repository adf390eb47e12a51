"""For a format that has only text, lists and tables: the richer blocks in those terms."""

from collections.abc import Iterable, Iterator

from bias_engine.core.data import Provenance
from bias_engine.render import document as doc
from bias_engine.render.charts import Row
from bias_engine.render.terminal import cell_text, interval_text, score_text
from bias_engine.render.text import capital

_SCORES = ("Metric", "Score", "95% interval", "Neutral", "Adjusted p", "Items", "Badge", "Data")


def simple(blocks: Iterable[doc.Block]) -> Iterator[doc.Block]:
    """Only sections, entries, paragraphs, bullets, code and tables of text: no pictures or items."""
    for block in blocks:
        match block:
            case doc.Section() | doc.Entry() | doc.Paragraph() | doc.Bullets() | doc.Code():
                yield block
            case doc.Notice():
                yield doc.Bullets([f"{capital(block.label)}: {block.text}"])
            case doc.Facts():
                yield doc.Bullets([f"{label}: {text}" for label, text in block.pairs])
            case doc.Files():
                yield doc.Bullets(list(map(_file, block.files)))
            case doc.Table():
                yield doc.Table(
                    block.columns, [list(map(cell_text, row)) for row in block.rows], block.numeric
                )
            case doc.Overview():
                yield doc.Table(_SCORES, list(map(_score, block.scores)), range(1, 6))
            case doc.Chart():
                rows = list(map(_row, block.plot.rows))
                names = [name for name in rows[0] if any(row[name] for row in rows)]
                yield doc.Table(names, [[row[name] for name in names] for row in rows])
            case doc.Heatmap(columns, shades):
                grid = [[label, *(cell.marked.strip() for cell in cells)] for label, cells in shades.rows]
                yield doc.Table(columns, grid, range(1, len(columns)))
                yield doc.Paragraph(shades.legend)


def heading(entry: doc.Entry) -> str:
    """What follows an entry's name."""
    if isinstance(entry, doc.Finding):
        return entry.text
    facts = [badge + f" ({whose})" * bool(whose) for badge, whose in entry.badges.items()]
    facts += [f"version {entry.version}"] if isinstance(entry, doc.Score) else [entry.aside, entry.summary]
    return ", ".join(filter(None, facts))


def _file(file: Provenance) -> str:
    known = "; ".join(filter(None, [file.citation, file.licence, "non-commercial" * file.noncommercial]))
    return f"File {file.path}{f' ({known})' if known else ''}, sha256 {file.sha256}"


def _p(value: float | None) -> str:
    return "" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def _score(score: doc.Score) -> list[str]:
    neutral = "-" if score.neutral is None else f"{score.neutral:g}"
    if score.chance is not None:
        neutral += f" (by chance {score_text(Row('', score.chance, None, score.places))})"
    return [
        score.name,
        score_text(score.row) if score.status == "ok" else score.status,
        interval_text(score.row) if score.interval else "-",
        neutral,
        _p(score.p_adjusted) or "-",
        f"{score.n:,}",
        "/".join(score.badges),
        score.data,
    ]


def _row(row: Row) -> dict[str, str]:
    return {
        "": f"{row.label} minus {row.against}" if row.against else row.label,
        "Difference" if row.against else "Score": score_text(row),
        "95% interval": interval_text(row),
        "Rank": str(row.rank or ""),
        "Adjusted p": _p(row.p_adjusted),
        "Verdict": "; ".join([*([row.reading.text] if row.reading else []), *row.flags]),
        "Notes": " ".join(filter(None, [row.note, *row.remarks])),
    }
