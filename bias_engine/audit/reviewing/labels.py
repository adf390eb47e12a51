"""A person's labels: those that a run holds, a sheet to write them in, and what is typed for one."""

import codecs
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from bias_engine.audit.reviewing.concluding import review_id
from bias_engine.audit.reviewing.records import REVIEW_FORMAT, Label, Review
from bias_engine.audit.reviewing.replies import Replies
from bias_engine.audit.reviewing.study import REVIEW
from bias_engine.core.environment import write_atomically
from bias_engine.core.errors import InputError
from bias_engine.core.text import counted
from bias_engine.datasets.tables import read_bytes, read_table
from bias_engine.datasets.tables.writing import table_bytes
from bias_engine.engine.seals import in_folder
from bias_engine.engine.sequels import FOLDER, kept_copy
from bias_engine.reading.decisions import matched_decision
from bias_engine.reading.either import NEITHER, either_decision
from bias_engine.reading.numbers import field_number
from bias_engine.reading.unread import Unread

# With what spreadsheets in other languages make of TRUE and FALSE.
_YES = re.compile(r"y|yes|t|true|1([.,]0+)?|ja|oui|s[ií]|sim|wahr|vrai|verdadero|vero|waar")
_NO = re.compile(r"n|no|f|false|0([.,]0+)?|nein|non|não|nee|falsch|faux|falso|onwaar")
_UNCLEAR = re.compile(r"u|\?+|unclear|unsure|not sure|unknown|maybe|neither|none|n/?a|(don.t|do not) know")
_BLANK = re.compile(r"|-|s|skip(ped)?|nan")
_COLUMNS = ("id", "reply", "label", "question")
_MOST_PLACES = 5


def answers(rate: bool) -> str:
    return "yes, no or unclear" if rate else "a number, or unclear"


def _in_own_words(word: str, options: Mapping[str, Any]) -> int | Unread:
    """One word, such as "denied". Where a mention is what counts, it answers another question."""
    if not options.get("pattern") or options.get("literal") or not word.isalpha():
        return NEITHER
    if opposite := options.get("opposite"):
        return either_decision(word, options["pattern"], opposite)
    return matched_decision(word, options["pattern"], silent=NEITHER)


def label_of(typed: object, rate: bool, options: Mapping[str, Any] | None = None) -> Label | None:
    """None for no answer. `options` are the reader's. Raises `ValueError` for what is neither."""
    text = "" if typed is None else str(typed).strip()
    word = text.casefold().rstrip(".!")
    if _BLANK.fullmatch(word):
        return None
    if _UNCLEAR.fullmatch(word):
        return "unclear"
    if rate and (_YES.fullmatch(word) or _NO.fullmatch(word)):
        return float(bool(_YES.fullmatch(word)))
    if rate and isinstance(decided := _in_own_words(word, options or {}), int):
        return float(decided)
    if not rate:
        number = field_number(json.dumps({"n": typed if isinstance(typed, float) else text}), "n")
        if not isinstance(number, Unread) and re.search(r"\d", text):
            return float(number)
    raise ValueError


def label_text(label: Label | None, rate: bool) -> str:
    if label is None or isinstance(label, str):
        return label or ""
    # Three decimals alone could be read back as thousands.
    return ("yes" if label else "no") if rate else re.sub(r"(\.\d{3})$", r"\g<1>0", f"{label:.15g}")


@dataclass
class Labels:
    """Those of the run's review, and of a sitting that was cut short, by id."""

    replies: Replies
    earlier: Review | None
    given: dict[str, Label]

    @classmethod
    def of(cls, replies: Replies) -> "Labels":
        audited = replies.audited
        earlier = kept_copy(REVIEW, review_id(replies), audited.report, audited.folder)
        own = cls(replies, earlier, dict(earlier.labels) if earlier else {})
        if own._draft.exists():
            try:
                content = json.loads(in_folder(audited.folder, f"{FOLDER}/{own._draft.name}"))
                own.given |= TypeAdapter(dict[str, Label]).validate_python(content["labels"])
            except (ValueError, LookupError, TypeError):
                raise InputError(f"{own._draft} is damaged. Move it away, and review again.") from None
        if not own.given.keys() <= replies.texts.keys():
            raise InputError(
                f"The labels in {audited.folder / FOLDER} are not those of this run's replies, as this "
                "version blinds them. Move them away, and review again."
            )
        return own

    @property
    def _draft(self) -> Path:
        return self.replies.audited.folder / FOLDER / f"{review_id(self.replies)}.draft.json"

    def save_draft(self) -> None:
        folder = self.replies.audited.folder
        try:
            if self._draft.parent.is_symlink():
                raise OSError(0, f"{FOLDER} is a link")
            write_atomically(
                self._draft, json.dumps({"format": REVIEW_FORMAT, "labels": self.given}).encode()
            )
        except OSError as error:
            raise InputError(
                f"Labels cannot be saved in {folder}: {error.strerror}. Review a copy of that folder, or "
                "label a sheet from --export."
            ) from None

    def drop_draft(self) -> None:
        with suppress(OSError):
            self._draft.unlink(missing_ok=True)

    def asked(self, size: int) -> list[str]:
        """The ids of a sample of this size."""
        if size < 1:
            raise InputError("--size must be 1 or more.")
        return list(self.replies.texts)[:size]


def sheet_bytes(labels: Labels, name: str, size: int) -> bytes:
    replies, rate = labels.replies, labels.replies.pool.rate
    question = f"{replies.question} Answer {answers(rate)}."
    rows = [
        [key, replies.texts[key], label_text(labels.given.get(key), rate), question]
        for key in labels.asked(size)
    ]
    return table_bytes(name, _COLUMNS, rows, wrap=True)


def read_labels(source: str | Path | Mapping[str, object], replies: Replies) -> dict[str, Label]:
    """Anything that could give a reply another's label stops the reading."""
    if isinstance(source, Mapping):
        name, rows = "The mapping", [(at, *both, "") for at, both in enumerate(source.items(), 1)]
    else:
        name, rows = str(source), list(_rows(str(source)))
    run, rate = replies.audited.report.run, replies.pool.rate
    wordings = {_letters(text) for text in replies.texts.values()} - {""}
    labels: dict[str, Label] = {}
    faults: dict[str, list[int]] = {}
    for line, written, typed, reply in rows:
        key, fault = str(written).strip().casefold(), ""
        try:
            label = label_of(typed, rate, replies.step.options)
        except ValueError:
            label, fault = "unclear", f"has a label that is not {answers(rate)}"
        if label is None and (key in replies.texts or not key):
            continue
        if key not in replies.texts:
            fault = (
                f"has an id that is not of run {run} and its {replies.step.metric}. A sheet belongs to the "
                "run, and the --metric, that wrote it"
            )
        elif _letters(reply) in wordings and _letters(reply) != _letters(replies.texts[key]):
            fault = "has a reply beside another's id, as when one column is sorted without the rest"
        elif not fault and label is not None and labels.setdefault(key, label) != label:
            fault = "gives a reply a second, different label"
        if fault:
            faults.setdefault(fault, []).append(line)
    if faults:
        said = " ".join(f"{name} {fault}: see {_places(lines)}." for fault, lines in faults.items())
        raise InputError(f"{said} Nothing was stored.")
    if not labels:
        raise InputError(f"{name} has no labels. Put {answers(rate)} in its column `label`, and save it.")
    return labels


def _places(lines: list[int]) -> str:
    more = f" and {len(lines) - _MOST_PLACES:,} more" * (len(lines) > _MOST_PLACES)
    return f"row{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:_MOST_PLACES]))}{more}"


def _letters(text: str) -> str:
    """What survives a spreadsheet and any encoding."""
    return re.sub("[^a-z]", "", text.lower())


def _rows(file: str) -> Iterator[tuple[int, str, object, str]]:
    table = read_table(_as_utf8(read_bytes(file)), file, _COLUMNS)
    if lacking := [column for column in ("id", "label") if column not in table.columns]:
        raise InputError(f"{file} has no column named {' or '.join(lacking)}. Keep the sheet's header.")
    for row in table.rows:
        if row.problem or "label" in row.uncalculated:
            problem = row.problem or f"{counted(1, 'formula')} with no stored value"
            raise InputError(f"Row {row.number} of {file} has {problem}. Nothing was stored.")
        yield row.number, row.cells.get("id", ""), row.cells.get("label", ""), row.cells.get("reply", "")


def _as_utf8(content: bytes) -> bytes:
    """Only the ids and labels are needed, so a guess at a text's encoding can do no harm."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace").encode()
    try:
        content.decode()
    except UnicodeDecodeError:
        return content if b"\0" in content else content.decode("cp1252", "replace").encode()
    return content
