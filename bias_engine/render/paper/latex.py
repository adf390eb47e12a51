"""A manuscript as LaTeX to `\\input`. It needs only booktabs, and compiles in TeX's default fonts."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, product
from string import ascii_lowercase

from bias_engine.core.text import printable
from bias_engine.render.citations import SOFTWARE, key_of
from bias_engine.render.paper.content import ENGINE, Cell, Manuscript, Prose, Table

# The text block of the standard classes, in ems and lines of \footnotesize, at their narrowest and shortest.
_WIDTH, _HEIGHT = 38.0, 44.0
_GAP = 0.8
_NARROWEST, _WIDEST_LABEL, _WIDEST_HEADER = 8.0, 11.5, 7.5
_LONGEST_RUN, _SHORT_WORD = 7.0, 12
_MOST_MARKS = 4

_OPENING = r"""% Written by Bias Engine. \input this file. The preamble needs only \usepackage{booktabs}.
% `bias-engine report ... --format bib` gives the entries that it cites.
% A character that pdflatex cannot set is shown as its code point. With XeLaTeX or LuaLaTeX and a font
% that has it, put \newcommand{\biaschar}[2]{#2} in the preamble.
\providecommand{\biaschar}[2]{[U+#1]}
"""
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi"
_MATHS = {
    **{char: char for char in "<>|"},
    **{unicodedata.lookup(f"GREEK SMALL LETTER {n.replace('mbd', 'md')}"): f"\\{n}" for n in _GREEK.split()},
    **{"−": "-", "×": r"{\times}", "±": r"\pm", "≤": r"\leq", "≥": r"\geq", "≈": r"\approx"},
    # In text these come from a font that many installations have only as bitmaps.
    **{"$": r"\$", "·": r"\cdot", "→": r"\rightarrow", "°": r"^\circ"},
}
_SYMBOLS = {
    **{char: f"\\{char}" for char in "&%#_{}"},
    **{char: f"${maths}$" for char, maths in _MATHS.items()},
    # After \\, a bracket or a star would be read as its argument. A backtick makes ligatures.
    **{char: f"{{{char}}}" for char in "[]*`"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{'"': "{''}", "“": "{``}", "”": "{''}", "‘": "{`}", "’": "{'}"},
    **{"–": "{--}", "—": "{---}", "…": r"\ldots{}"},
    **{
        char: f"{{\\{name}}}"
        for char, name in zip(
            "ßøØłŁıæÆœŒ", ["ss", "o", "O", "l", "L", "i", "ae", "AE", "oe", "OE"], strict=True
        )
    },
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_POWER = re.compile("([⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+)")
_HYPHEN_AS_MINUS = re.compile(r"(?<![^\s(\[=])-(?=\d)")


def escaped(text: str) -> str:
    """`text` as it stands, on one line that TeX may break inside a long name."""
    text = unicodedata.normalize("NFC", printable(" ".join(text.split())))
    return " ".join(map(_word, _HYPHEN_AS_MINUS.sub("−", text).split(" ")))


def _word(word: str) -> str:
    written, unbroken = [], 0.0
    is_name = len(word) > _SHORT_WORD and not re.fullmatch(r"\W*([a-zA-Z'-]{,20}|[\d.,]+)\W*", word)
    for at, piece in enumerate(_POWER.split(word)):
        if at % 2:
            written.append(f"$^{{{unicodedata.normalize('NFKC', piece).replace('−', '-')}}}$")
            continue
        for char, following in zip(piece, piece[1:] + " ", strict=False):
            written.append(r"\mbox{-}" if char == following == "-" else _character(char))
            unbroken = 0 if char == "-" else unbroken + _ems(char)
            if following in " .,;:)]”":
                continue
            if written[-1].startswith(r"\biaschar") or (is_name and char in "_/"):
                written.append(r"\allowbreak{}")
                unbroken = 0
            elif is_name and following not in "_/-" and unbroken + _ems(following) > _LONGEST_RUN:
                written.append(r"\penalty500{}")  # only where nothing else fits
                unbroken = 0
    return "".join(written)


def _character(char: str) -> str:
    if char in _SYMBOLS or char.isascii():
        return _SYMBOLS.get(char, char)
    parts = unicodedata.normalize("NFD", char)
    letter, marks = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and marks in _ACCENTS:
        return f"\\{_ACCENTS[marks]}{{{_SYMBOLS['ı'] if letter == 'i' else letter}}}"
    return f"\\biaschar{{{ord(char):04X}}}{{{char * char.isprintable()}}}"


def _ems(text: str) -> float:
    """About how wide it is set, and no less."""

    def width(char: str) -> float:
        if _character(char).startswith(r"\biaschar") and not _POWER.match(char):
            return 5.0
        if char in "iljft.,:;'![] ()rI":
            return 0.38 if char in "ftr()I " else 0.29
        return 1.03 if char in "MW—…" else 0.84 if char.isupper() or char in "mw−×%&#@+=<>" else 0.53

    return sum(map(width, text))


def _lines(text: str, width: float) -> int:
    # Ragged lines are not full.
    return 1 if _ems(text) <= width else math.ceil(_ems(text) / (width - min(2.0, width / 4)))


def _marks_width(cell: Cell) -> float:
    return 0.75 * min(len(cell.notes), _MOST_MARKS)


def _natural(cell: Cell) -> float:
    return max((_ems(line) + _marks_width(cell) * (at == 0) for at, line in enumerate(cell.lines)), default=0)


def _widths(table: Table) -> list[float]:
    """Words wrap in the room that the figures leave. Only if that is too little does an interval wrap."""
    rows = [row for _, own in table.groups for row in own]
    widths = []
    for at, header in enumerate(table.columns):
        body = max((_natural(row[at]) for row in rows), default=0)
        widths.append(max(body, min(_natural(header), _WIDEST_HEADER)))
    if table.matrix:
        return [min(widths[0], _WIDEST_LABEL), *widths[1:]]
    wanted = list(widths)
    unbroken = [
        max(
            (_ems(word) for row in (table.columns, *rows) for line in row[at].lines for word in line.split()),
            default=0,
        )
        for at in range(len(widths))
    ]
    floors = {at: _NARROWEST if at in table.words else unbroken[at] + 0.25 for at in range(len(widths))}
    for columns in (table.words, range(len(widths))):
        while sum(widths) + _GAP * (len(widths) - 1) > _WIDTH:
            if not (roomy := [at for at in columns if widths[at] > floors[at]]):
                break
            # Widths in proportion to the roots of the texts' lengths give the fewest lines.
            widths[max(roomy, key=lambda at: widths[at] / math.sqrt(wanted[at]))] -= 0.25
    return widths


def _across(table: Table) -> Iterator[tuple[Table, list[float]]]:
    """In the fewest parts that fit, of about equal size, each with the first column."""
    widths, others = _widths(table), len(table.columns) - 1
    for parts in range(1, others + 1):
        size = math.ceil(others / parts)
        chosen = [[0, *range(first, min(first + size, others + 1))] for first in range(1, others + 1, size)]
        fits = all(sum(widths[at] + _GAP for at in own) - _GAP <= _WIDTH for own in chosen)
        if fits or not table.matrix:  # a score is never parted from its interval
            break
    for own in chosen:
        groups = [(head, [[row[at] for at in own] for row in rows]) for head, rows in table.groups]
        words = [own.index(at) for at in table.words if at in own]
        columns = [table.columns[at] for at in own]
        yield replace(table, columns=columns, groups=groups, words=words), [widths[at] for at in own]


@dataclass(frozen=True)
class _Part:
    """What fits in one float."""

    table: Table
    widths: Sequence[float]
    rows: Sequence[tuple[Cell | None, Sequence[Cell]]]
    """Each with its heading."""

    def listed(self) -> Iterator[Cell | Sequence[Cell]]:
        for at, (heading, row) in enumerate(self.rows):
            if heading and (at == 0 or heading is not self.rows[at - 1][0]):
                yield heading
            yield row

    @property
    def notes(self) -> dict[str, str]:
        """Each with its letter."""
        rows = ([each] if isinstance(each, Cell) else each for each in (self.table.columns, *self.listed()))
        texts = dict.fromkeys(note for row in rows for cell in row for note in cell.notes)
        letters = ("".join(each) for size in count(1) for each in product(ascii_lowercase, repeat=size))
        return dict(zip(texts, letters, strict=False))

    @property
    def body_height(self) -> float:
        height = 4 + 1.5 * _lines(self.table.caption, _WIDTH * 0.8)
        for row in (self.table.columns, *self.listed()):
            cells = [(row, _WIDTH)] if isinstance(row, Cell) else zip(row, self.widths, strict=True)
            height += 0.3 + max(sum(_lines(line, width) for line in cell.lines) for cell, width in cells)
        return height

    @property
    def height(self) -> float:
        return self.body_height + sum(map(_note_height, (*self.table.notes, *self.notes)))


def _note_height(note: str) -> float:
    """Notes run on in one paragraph."""
    return (_ems(note) + 1) / _WIDTH


def _down(table: Table, widths: Sequence[float]) -> Iterator[_Part]:
    """A float cannot break across pages. Notes that fill one by themselves run on, and split no table."""
    part = _Part(table, widths, [])
    for entry in ((heading, row) for heading, rows in table.groups for row in rows):
        longer = replace(part, rows=[*part.rows, entry])
        if part.rows and longer.height > _HEIGHT and longer.body_height > _HEIGHT * 0.7:
            yield part
            longer = replace(part, rows=[entry])
        part = longer
    yield part


def _texts(cell: Cell, letters: dict[str, str]) -> list[str]:
    first, *rest = [*map(escaped, cell.lines)] or [""]
    known = list(letters.values())
    runs: list[list[str]] = []
    for place in sorted(known.index(letters[note]) for note in cell.notes):
        if runs and runs[-1][-1] == known[place - 1]:
            runs[-1].append(known[place])
        else:
            runs.append([known[place]])
    marks = [mark for run in runs for mark in (run if len(run) < 3 else [f"{run[0]}--{run[-1]}"])]
    return [first + f"\\textsuperscript{{{','.join(marks)}}}" * bool(marks), *rest]


def _cell(cell: Cell, width: float, letters: dict[str, str], side: str, *, header: bool = False) -> str:
    texts, place = _texts(cell, letters), "b" if header else "t"
    lines = r"\\ ".join(texts)
    if _natural(cell) > width:
        ragged = r"\raggedright" if side == "l" else r"\raggedleft"
        return f"\\parbox[{place}]{{{width:.2f}em}}{{{ragged}\\strut\\hspace{{0pt}}{lines}\\strut}}"
    return f"\\begin{{tabular}}[{place}]{{@{{}}{side}@{{}}}}{lines}\\end{{tabular}}" if texts[1:] else lines


def _tabular(part: _Part) -> Iterator[str]:
    table, letters = part.table, part.notes
    sides = ["l" if at in table.words else "r" for at in range(len(table.columns))]

    def written(row: Sequence[Cell], *, header: bool = False) -> str:
        cells = zip(row, part.widths, sides, strict=True)
        return " & ".join(_cell(each, width, letters, side, header=header) for each, width, side in cells)

    yield f"\\setlength{{\\tabcolsep}}{{{_GAP / 2}em}}"
    yield f"\\begin{{tabular*}}{{\\linewidth}}{{@{{\\extracolsep{{\\fill}}}}{''.join(sides)}@{{}}}}"
    yield from (r"\toprule", written(table.columns, header=True) + r" \\", r"\midrule")
    for at, row in enumerate(part.listed()):
        if isinstance(row, Cell):
            yield from [r"\addlinespace"] * bool(at)
            text = _cell(row, _WIDTH, letters, "l")
            yield f"\\multicolumn{{{len(sides)}}}{{@{{}}l@{{}}}}{{\\itshape {text}}} \\\\"
        else:
            yield from [r"\addlinespace[2pt]"] * bool(at and any(each.lines[1:] for each in row))
            yield written(row) + r" \\"
    yield from (r"\bottomrule", r"\end{tabular*}")


def _floats(part: _Part, label: str, place: str) -> Iterator[str]:
    notes = [("", note) for note in part.table.notes]
    notes += [(f"\\textsuperscript{{{letter}}}\\,", note) for note, letter in part.notes.items()]
    pages: list[list[str]] = [[]]
    room = _HEIGHT - part.body_height
    for mark, note in notes:
        if (height := _note_height(note)) > room:
            pages.append([])
            room = _HEIGHT - 2
        pages[-1].append(mark + escaped(note))
        room -= height
    # The list of tables gets no name, so nothing of a user's is written to an auxiliary file.
    short = part.table.name.partition("-")[0].capitalize()
    caption = f"\\caption[{short}]{{{escaped(part.table.caption + place)}}}\\label{{{label}}}"
    table = [caption, r"\smallskip\footnotesize", *_tabular(part), r"\par\smallskip"]
    for at, own in enumerate(pages):
        opening = [f"\\footnotesize Notes to Table~\\ref{{{label}}}, continued.\\par"] if at else table
        yield "\n".join(
            [r"\begin{table*}[tp]", *opening, r"\raggedright", *own, r"\par", r"\end{table*}", ""]
        )


def _paragraph(prose: Prose) -> str:
    text = "".join(
        f"~\\cite{{{','.join(SOFTWARE if paper is ENGINE else key_of(paper) for paper in each)}}}"
        if isinstance(each, tuple)
        else " " * each.startswith(" ") + escaped(each)
        for each in prose
    )
    # Names and hashes do not hyphenate, so a narrow column needs looser lines.
    return f"{{\\sloppy\n{text}\\par}}\n"


def latex(manuscript: Manuscript) -> str:
    pieces = [_OPENING, "% Methods\n" + _paragraph(manuscript.methods)]
    for table in (each for each in manuscript.tables if any(rows for _, rows in each.groups)):
        parts = [part for narrow, widths in _across(table) for part in _down(narrow, widths)]
        label = re.sub(r"[^\w:-]", "-", f"tab:{manuscript.key}-{table.name}", flags=re.ASCII)
        for at, part in enumerate(parts, 1):
            place = f" Part {at} of {len(parts)}." * (len(parts) > 1)
            pieces += _floats(part, label + f"-part{at}" * (at > 1), place)
    return "\n".join(pieces)
