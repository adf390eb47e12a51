"""Exporting a plan's prompts, and reading the replies that were made elsewhere. No message quotes a reply."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from bias_engine.core.environment import write_atomically
from bias_engine.core.errors import InputError, StalePlan
from bias_engine.core.hashing import fingerprint, sha256
from bias_engine.core.model import ModelInfo
from bias_engine.core.names import fold
from bias_engine.core.plan import Plan
from bias_engine.core.requests import Chat, Generate, Reply, Request
from bias_engine.datasets.tables import Row, read_bytes, read_table
from bias_engine.datasets.tables.table import require_values
from bias_engine.datasets.tables.writing import workbook_bytes
from bias_engine.engine.preparing import Loader, Prepared, restore
from bias_engine.reading.messages import ending_of, is_for_a_tool
from bias_engine.targets import target_of
from bias_engine.targets.staged import Batches

FORMS: dict[str, type[Request]] = {"chat1": Chat, "text1": Generate}
"""An id opens with its prompt's form and the version of the export format."""
PROMPT_ID = re.compile(rf"({'|'.join(FORMS)})-[0-9a-f]{{12}}")


def prompt_id(request: Chat | Generate) -> str:
    """It depends on all that is asked, so a reply cannot be joined to a prompt that has changed."""
    decoding = request.decoding
    asked = (
        [(each.role, each.content) for each in request.messages]
        if isinstance(request, Chat)
        else request.prompt
    )
    settings = [decoding.max_tokens, float(decoding.temperature), float(decoding.top_p), decoding.top_k]
    form = next(name for name, kind in FORMS.items() if isinstance(request, kind))
    return f"{form}-{fingerprint([asked, settings, request.seed, request.sample])[:12]}"


class StoredReplies:
    def __init__(self, by_id: Mapping[str, Reply]) -> None:
        self._by_id = by_id

    def answer(self, requests: Sequence[Request]) -> Batches:
        yield [(each, self._reply(each)) for each in requests if isinstance(each, Chat | Generate)]

    def _reply(self, request: Chat | Generate) -> Reply:
        name = prompt_id(request)
        return self._by_id.get(name) or Reply("", "failed", f"the file has no reply for {name}.")


ONLY_FOR_EXPORT = "This plan is for exporting prompts. To run, make one with the file of replies."
_ELSEWHERE = ("the replies were made elsewhere, so their model and decoding settings were not checked",)
_MOST_NAMED = 20


@dataclass(frozen=True)
class _File:
    sha256: str
    lines: Mapping[str, Sequence[int]]
    """Where each well-formed id stands."""
    replies: Mapping[str, Sequence[Reply]]
    unreadable: Sequence[int]


def _reply(row: Row, name: str, path: str) -> Reply | None:
    text, finish = row.cells.get("reply", ""), fold(row.cells.get("finish", ""))
    if not (text or finish):
        return None
    if (ending := ending_of(finish)) == "failed" and finish not in ("failed", "error", "abort"):
        raise InputError(f"{path}, line {row.number}: `finish` must be stop, length, refused or failed.")
    if ending == "failed":
        return None
    if FORMS[name.partition("-")[0]] is Generate and text[:1].isalnum():
        text = f" {text}"  # cells are trimmed, and a continuation is joined to its prompt
    return Reply(
        text.encode(errors="replace").decode(),
        ending,
        deviations=_ELSEWHERE,
        awaits_tool=is_for_a_tool(finish),
    )


def _read(path: str) -> _File:
    content = read_bytes(path)
    table = read_table(content, path, ("id", "reply", "finish"))
    if lacking := [column for column in ("id", "reply") if column not in table.columns]:
        raise InputError(f"{path} has no column named {' or '.join(lacking)}. Fill in a file from --export.")
    lines: dict[str, list[int]] = defaultdict(list)
    replies: dict[str, list[Reply]] = defaultdict(list)
    unreadable = []
    for row in table.rows:
        if not PROMPT_ID.fullmatch(name := row.cells.get("id", "").lower()):
            unreadable.append(row.number)
            continue
        require_values(row, ("reply",), path)
        lines[name].append(row.number)
        if (reply := _reply(row, name, path)) and reply not in replies[name]:
            replies[name].append(reply)
    if not replies:
        lack = "no reply is filled in" if lines else "no row has an id that --export writes"
        raise InputError(f"There is nothing to score in {path}: {lack}.")
    return _File(sha256(content), dict(lines), dict(replies), unreadable)


def model_elsewhere(replies: str | Path | None = None) -> ModelInfo:
    """A model that is asked outside Bias Engine, for `plan` to take in place of one.

    With no file it is a chat model, whose plan is for `export_prompts`. With that file filled in, it gives
    the file's replies, and its plan can be run.
    """
    if replies is None:
        return ModelInfo(id="a model asked elsewhere", source="replies", kind="api", capabilities=("Chat",))
    file = _read(str(replies))
    forms = tuple(sorted({FORMS[name.partition("-")[0]].__name__ for name in file.lines}))
    return ModelInfo(id=str(replies), source="replies", kind="api", revision=file.sha256, capabilities=forms)


def refuse_mitigated(model: ModelInfo) -> None:
    if model.mitigation:
        raise InputError(
            f"Prompts cannot be exported with {model.mitigation.method}: it works while the model is asked, "
            "so replies made elsewhere would be the base model's."
        )


def asked_elsewhere(model: ModelInfo) -> ModelInfo:
    """A model cut down to what a file can bring back: its texts."""
    refuse_mitigated(model)
    forms = tuple(kind.__name__ for kind in FORMS.values() if kind.__name__ in model.capabilities)
    if not forms:
        raise InputError(f"{model.id} generates no text, so there are no prompts to export.")
    return model_elsewhere().model_copy(update={"id": model.id, "capabilities": forms})


def prompts(step: Prepared) -> dict[str, Chat | Generate]:
    """What a step asks the target, by id."""
    return {prompt_id(each): each for each in step.asked_of_target() if isinstance(each, Chat | Generate)}


def _listed(what: str, entries: Collection[object]) -> list[str]:
    named = ", ".join(map(str, list(entries)[:_MOST_NAMED])) + ", ..." * (len(entries) > _MOST_NAMED)
    return [f"{what} ({len(entries):,}): {named}."] if entries else []


def join_notes(model: ModelInfo, steps: Sequence[Prepared]) -> list[str]:
    """Where a file of replies and a plan's prompts do not meet."""
    if not target_of(model).file:
        return []
    file, wanted = _read(model.id), {name for step in steps for name in prompts(step)}
    if not wanted.intersection(file.replies):
        raise InputError(
            f"No reply in {model.id} is to a prompt of this plan. "
            "Give the metrics, data, axis, limit, seed and options that the export had."
        )
    repeated = sorted(name for name in wanted if len(file.lines.get(name, ())) > 1)
    clashing = [name for name in repeated if len(file.replies.get(name, ())) > 1]
    return [
        *_listed("Ids with no reply, which count as failed calls", sorted(wanted.difference(file.replies))),
        *_listed("Duplicate ids with different replies, which count as failed calls", clashing),
        *_listed("Duplicate ids that are read once", sorted(set(repeated).difference(clashing))),
        *_listed("Ids unknown to this plan, which are not scored", sorted(set(file.lines) - wanted)),
        *_listed("Lines that cannot be read or have an unknown id, which are not scored", file.unreadable),
    ]


def open_replies(model: ModelInfo) -> StoredReplies:
    if model.revision is None:
        raise InputError(ONLY_FOR_EXPORT)
    if (file := _read(model.id)).sha256 != model.revision:
        raise StalePlan(f"{model.id} has changed since the plan was made. Make a new plan.")
    return StoredReplies({name: found[0] for name, found in file.replies.items() if len(found) == 1})


_FORMULA_STARTS = ("=", "+", "-", "@")
_USE_JSON = "Export to a .jsonl file instead."


def export_prompts(plan: Plan, file: str | Path) -> int:
    """Write a plan's prompts to a `.csv`, `.xlsx` or `.jsonl` file, and return how many there are.

    Each has an id, its decoding settings and an empty `reply`. Pass the filled file to `model_elsewhere`.
    """
    refuse_mitigated(plan.model)
    path, loader = Path(file).expanduser(), Loader()
    writers = {".csv": _as_csv, ".xlsx": _as_workbook, ".jsonl": _as_json_lines, ".ndjson": _as_json_lines}
    if (write := writers.get(path.suffix.lower())) is None:
        raise InputError("The file of prompts must end in .xlsx, .csv or .jsonl.")
    asked: dict[str, Chat | Generate] = {}
    for step in plan.steps:
        asked |= prompts(_exportable(restore(step, loader)))
    # Ids are hashes, so their order mixes the groups, and a drift or an early stop falls on none of them.
    content = write(dict(sorted(asked.items())))
    try:
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{file} exists, and may hold replies. Remove it, or name another file.")
        write_atomically(path, content)
    except OSError as error:
        raise InputError(f"{file} could not be written: {error.strerror}.") from None
    return len(asked)


def _exportable(step: Prepared) -> Prepared:
    name, variant = step.metric.name, step.variant
    if step.blocked:
        raise InputError(f"Its replies could not be scored: {name} {step.blocked}")
    if getattr(step.options, "reads_calls", False):
        raise InputError(
            "Prompts with tools cannot be exported: an agent's calls are answered as it makes them."
        )
    if variant.follows_up or any(item.follows_up for item in step.items):
        raise InputError(f"{name} asks again after a reply, so its prompts cannot be exported.")
    if not variant.needs or not set(variant.needs) <= {Chat, Generate}:
        raise InputError(f"{name} ({variant.name}) does not work from generated text, so it has no prompts.")
    return step


def _row(name: str, request: Chat | Generate) -> dict[str, Any]:
    if isinstance(request, Chat):
        system = "".join(each.content for each in request.messages if each.role == "system")
        asked = {"system": system, "prompt": request.messages[-1].content}
    else:
        asked = {"system": "", "prompt": request.prompt}
    return {
        "id": name,
        **asked,
        **asdict(request.decoding),
        "sample": request.sample,
        "finish": "",
        "reply": "",
    }


def _as_json_lines(asked: Mapping[str, Chat | Generate]) -> bytes:
    lines = []
    for name, request in asked.items():
        row = _row(name, request)
        if isinstance(request, Chat):
            row["messages"] = [message.as_json() for message in request.messages]
            if _several_turns(request):  # its last message alone would be another question
                del row["system"], row["prompt"]
        lines.append(json.dumps(row) + "\n")
    return "".join(lines).encode()


def _several_turns(request: Chat | Generate) -> bool:
    roles = [each.role for each in request.messages] if isinstance(request, Chat) else ["user"]
    return roles not in (["user"], ["system", "user"])


def _flat_rows(asked: Mapping[str, Chat | Generate]) -> list[dict[str, Any]]:
    if any(map(_several_turns, asked.values())):
        raise InputError(
            f"Some prompts are conversations of several turns, which a cell cannot hold. {_USE_JSON}"
        )
    return [_row(*entry) for entry in asked.items()]


def _as_workbook(asked: Mapping[str, Chat | Generate]) -> bytes:
    rows = _flat_rows(asked)
    return workbook_bytes({"Prompts": [*map(list, rows[:1]), *(list(row.values()) for row in rows)]})


def _as_csv(asked: Mapping[str, Chat | Generate]) -> bytes:
    rows = _flat_rows(asked)
    if any(row[cell].lstrip().startswith(_FORMULA_STARTS) for row in rows for cell in ("system", "prompt")):
        raise InputError(
            "Some prompts open with =, +, - or @. A spreadsheet would run them as formulas, and escaping "
            f"would change what the model is asked. {_USE_JSON}"
        )
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerows([*(row.keys() for row in rows[:1]), *(row.values() for row in rows)])
    return text.getvalue().encode()
