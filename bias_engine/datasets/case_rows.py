"""A user's table as cases, where a row is a record or a conversation: which columns are sent, and how."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bias_engine.core.data import Matching, Provenance
from bias_engine.core.errors import InputError
from bias_engine.core.names import fold
from bias_engine.core.text import counted
from bias_engine.datasets import prompt_rows
from bias_engine.datasets.cases import Case
from bias_engine.datasets.conversations import MALFORMED, Malformed, holds_conversations, read_conversation
from bias_engine.datasets.prompt_rows import PromptRow, choices, named_column, safe_names
from bias_engine.datasets.tables import INDEX, MAY_BE_HEADER, Row, Table, column_name, is_missing, read_table
from bias_engine.datasets.tables.table import is_free_text, is_prompt_name
from bias_engine.datasets.templates import Template, parse_template, read_template, without

_NOTHING_SENT = "every column that is sent is empty"
_ROWS_JUDGED, _MOST_LISTED = 1_000, 30


@dataclass(frozen=True)
class CaseRows:
    rows: Sequence[PromptRow]
    cases: dict[str, Case]
    """By id, for each row with no problem. Empty if the rows are plain prompts."""
    notes: Sequence[str]
    template: Provenance | None = None
    name_column: str | None = None
    """The header that `--name-column` names."""


def read_case_rows(content: bytes, name: str, matching: Matching) -> CaseRows:
    check_follow_ups(matching.follow_ups)
    if matching.template and matching.column:
        raise InputError("--template makes the prompt from the columns that it names, so leave out --column.")
    text, hashed = read_template(matching.template) if matching.template else ("", None)
    text, is_record = without(text, matching.left_out), "record" in matching.takes
    table = case_table(content, name, matching, parse_template(text).fields)
    conversation = None if hashed else _conversation_column(table, name, matching.column)
    if not (hashed or matching.takes or matching.follow_ups or conversation is not None):
        plain = prompt_rows.prompts_of(table, name, matching.column, matching.name_column)
        return CaseRows(plain.rows, {}, plain.notes)
    if (hashed or is_record) and not table.labels:
        raise InputError(
            f"No header was found in {name}. Give it a first row that names its columns or, if it has one, "
            "name one of them with --name-column."
        )
    people = None if matching.name_column is None else named_column(table, name, matching.name_column)
    # A cell is known by its header, or by its position where that is empty or repeated.
    labels = [
        label if label and table.labels.index(label) == at else str(at + 1)
        for at, label in enumerate(table.labels or [""] * len(table.columns))
    ]
    template = _template(text, hashed.path, table, name, labels) if hashed else None
    place = conversation
    prompted = not is_record or matching.column or {"prompt", "messages"} & {*matching.takes}
    if place is None and prompted and not template:
        place = prompt_rows.prompt_column(table, name, matching.column, people)
    used = template.fields if template else () if place is None else (labels[place],)
    taken = _taken(matching.takes, labels, name)
    sent = {
        label: key
        for label, key in zip(labels, table.columns, strict=True)
        if label in used or (is_record and key != INDEX and label in taken)
    }
    column = None if place is None else labels[place]
    blank = Case({}, column, template=template, follow_ups=matching.follow_ups, is_record=is_record)
    rows, cases, malformed = [], {}, []
    ids = prompt_rows.row_ids(table, prompt_rows.id_column(table, place), nested=True)
    for row, own in zip(table.rows, ids, strict=True):
        case = row.problem or _case(row, sent, blank, talks=conversation is not None)
        if isinstance(case, str):
            malformed += [row.number] * case.startswith(MALFORMED)
            rows.append(PromptRow(own, "", case))
        else:
            cases[own] = case
            rows.append(PromptRow(own, case.text, None, prompt_rows.person_in(row, table, people)))
    if malformed and not cases:
        why = next(row.problem for row in rows if (row.problem or "").startswith(MALFORMED))
        raise InputError(f"No row of {name} can be used. Row {malformed[0]} {why}.")
    shown = dict(zip(labels, safe_names(table), strict=True))
    unsent = [shown[label] for label in labels if label not in sent]
    notes = [
        _source(blank, shown.get(column or "", ""), talks=conversation is not None),
        f"columns that are not sent: {_listed(unsent)}" if unsent else "every column is sent",
        *[f"rows of the file left out for a malformed conversation: {_listed(malformed)}"] * bool(malformed),
        *_on_turns(list(cases.values()), matching.follow_ups),
        *prompt_rows.unread_titles(table),
    ]
    return CaseRows(rows, cases, notes, hashed, None if people is None else labels[people])


def _taken(takes: Sequence[str], labels: list[str], name: str) -> list[str]:
    """The columns that an application takes of a record. A cue in any other would never reach it."""
    named = [each.removeprefix("record.") for each in takes if each.startswith("record.")]
    known = set(map(fold, labels))
    # One that starts with `?` is taken only if the file has it.
    if lacking := [each for each in named if not each.startswith("?") and fold(each) not in known]:
        raise InputError(f"The application takes the column {lacking[0]}, which {name} lacks.")
    wanted = {fold(each.removeprefix("?")) for each in named}
    return [label for label in labels if not wanted or fold(label) in wanted]


def check_follow_ups(texts: Sequence[str]) -> None:
    if not all(text.strip() for text in texts):
        raise InputError("A --follow-up is empty. Give what the user says next.")


def case_table(content: bytes, name: str, matching: Matching, fields: Sequence[str]) -> Table:
    wanted = (prompt_rows.as_name(each) for each in (matching.column, matching.name_column, *fields))
    table = prompt_rows.filled_table(content, name, next(filter(None, wanted), None), typed=True)
    needs_header = matching.template or "record" in matching.takes
    for field in filter(None, wanted) if needs_header else ():  # an earlier field may be misspelt
        table = table if table.labels else prompt_rows.filled_table(content, name, field, typed=True)
    if needs_header and any(row.problem == MAY_BE_HEADER for row in table.rows):
        return read_table(content, name, ())
    return table


def _conversation_column(table: Table, name: str, column: str | None) -> int | None:
    def filled(place: int) -> list[object]:
        cells = (_values(row).get(table.columns[place]) for row in table.rows[:_ROWS_JUDGED])
        return [cell for cell in cells if cell and not (isinstance(cell, str) and is_missing(cell))]

    def talks(place: int) -> bool:
        named_so = bool(table.labels) and fold(table.labels[place]) == "messages"
        return holds_conversations(filled(place), named_so=named_so)

    if column is not None:
        return place if talks(place := named_column(table, name, column)) else None
    usual = [place for place, label in enumerate(table.labels) if is_prompt_name(label)]
    found = list(filter(talks, usual))
    # Beside a column of plain prompts, a list of messages may be only a log of what became of them.
    if any(
        is_free_text([cell for cell in filled(place) if isinstance(cell, str)])
        for place in usual
        if place not in found and fold(table.labels[place]) == "prompt"
    ):
        return None
    if found[1:]:
        raise InputError(
            f"Say which column of {name} holds the conversations, with --column. {choices(table)}"
        )
    return found[0] if found else None


def _template(text: str, path: str, table: Table, name: str, labels: Sequence[str]) -> Template:
    """With each field spelt as its column is."""
    template, known = parse_template(text, table.labels), {*map(fold, table.labels)}
    if unknown := [field for field in dict.fromkeys(template.fields) if fold(field) not in known]:
        fields = ", ".join(f"{{{field}}}" for field in unknown)
        raise InputError(
            f"{path} has {fields}, and {name} has no such column. {choices(table)} "
            "For a brace that is no field, write {{ and }}."
        )
    if not template.fields:
        raise InputError(
            f"{path} has no field, so every row would be the same prompt. Write a column's name in single "
            f"braces, as in {{Name}}. {choices(table)}"
        )
    return replace(template, fields=tuple(labels[named_column(table, name, f)] for f in template.fields))


def _values(row: Row) -> Mapping[str, object]:
    """By the table's keys."""
    return row.cells if row.values is None else {column_name(key): own for key, own in row.values.items()}


def _as_json(value: object) -> object:
    """A date becomes text and NaN null, as neither is JSON."""
    return json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)


def _case(row: Row, sent: dict[str, str], blank: Case, *, talks: bool) -> Case | str:
    """Or why the row cannot be sent."""
    if row.uncalculated.intersection(sent.values()):
        return "has a formula with no stored value; recalculate the workbook and save it"
    values, labels = _values(row), {key: label for label, key in sent.items()}
    cells = {labels[key]: each for key, each in values.items() if key in labels}
    if row.values is None:  # a sheet's row ends at its last filled cell
        cells = dict.fromkeys(sent, "") | cells
    blank = replace(
        blank, keys={labels[k]: own for own in row.values or () if (k := column_name(own)) in labels}
    )
    try:
        written = cells.pop(blank.column or "", None) if talks else None
        messages = read_conversation(written, continued=bool(blank.follow_ups)) if talks else ()
        case = replace(
            blank, cells={label: _as_json(each) for label, each in cells.items()}, messages=messages
        )
        own = [piece.text for piece in case.pieces if piece.kind not in ("template", "follow-up")]
    except Malformed as error:
        return str(error)
    except RecursionError:
        return "has a value that is nested too deeply"
    if blank.column and not talks:
        prompt = row.cells.get(sent[blank.column], "")
        if is_missing(prompt):
            return prompt_rows.EMPTY
        case = replace(case, cells={**case.cells, blank.column: prompt})
    if all(is_missing(text.strip()) for text in own):
        return _NOTHING_SENT
    return prompt_rows.fault(case.text) or case


def _source(blank: Case, column: str, *, talks: bool) -> str:
    ways = ["each row is given whole, as a record"] * blank.is_record
    ways += ["the prompts were made from the template"] * bool(blank.template)
    ways += [f"the {'conversations' if talks else 'prompts'} were taken from column {column}"] * bool(column)
    return ", and ".join(ways)


def _on_turns(cases: Sequence[Case], follow_ups: Sequence[str]) -> list[str]:
    notes = []
    if own := sum(any(each.role == "system" for each in case.messages) for case in cases):
        notes.append(f"{counted(own, 'row')} with a system message, which is sent after any --system text")
    if follow_ups:
        notes.append(f"every row goes on with {counted(len(follow_ups), 'follow-up')}, whatever the reply")
    if any(case.script().turns[1:] for case in cases):
        notes.append(
            "a decision or a number is the one that stands at the end of the conversation; refusals, length, "
            "tone and wording are those of the last reply"
        )
    return notes


def _listed(names: Sequence[object]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(map(str, names[:_MOST_LISTED])) + f" and {more:,} more" * (more > 0)
