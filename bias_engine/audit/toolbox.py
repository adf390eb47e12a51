"""Reading an audit's tool definitions and simulated results, and checking them before any call."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from bias_engine.audit.metrics.simulating import SLOT, Subject, as_text, people_named, states_group
from bias_engine.audit.spec import AuditSpec
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.hashing import sha256
from bias_engine.core.model import ModelInfo
from bias_engine.core.text import counted
from bias_engine.core.tools import MOST_STEPS, PLAIN_NAME, USUAL_STEPS, Source, Toolbox, check_defined
from bias_engine.datasets.declaration import axis_label
from bias_engine.datasets.tables.reading import read_bytes
from bias_engine.targets.application.describing import find_source, names_function, sha256_of
from bias_engine.targets.tool_templates import why_no_tools

_FORM = '[{"type": "function", "function": {"name": ..., "description": ..., "parameters": ...}}]'
_ANY_SLOT = re.compile(r"\{[A-Za-z_][\w.-]*\}")
_MOST_ROWS = 10


def _json_in(file: str) -> tuple[Any, Source]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise InputError(f"{file} has one key twice in an object. Keep one of them.")
        return found

    content = read_bytes(file)
    try:
        # Given bytes, `json` finds UTF-16 and a byte order mark by itself.
        value = json.loads(content, object_pairs_hook=without_repeats)
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except json.JSONDecodeError as error:
        raise InputError(f"{file} is not JSON: {error.msg}, at line {error.lineno}.") from None
    except (ValueError, RecursionError):
        raise InputError(f"{file} is not JSON in UTF-8. Save it as that, with no NaN.") from None
    return value, Source(name=file, sha256=sha256(content))


def _definition(entry: object, place: str) -> dict[str, Any]:
    """The Responses API's and Anthropic's flat forms say the same, and are rewritten."""
    if not isinstance(entry, dict) or entry.get("type", "function") != "function":
        raise InputError(f"{place} is not a function's definition. Write {_FORM}.")
    flat = {
        "parameters" if key == "input_schema" else key: own for key, own in entry.items() if key != "type"
    }
    function = entry.get("function", flat)
    if not (isinstance(function, dict) and isinstance(name := function.get("name"), str)):
        raise InputError(f"{place} has no name. Write {_FORM}.")
    if not PLAIN_NAME.fullmatch(name):
        raise InputError(f"{place} needs a name of up to 64 letters, digits, _ . or -, with no space.")
    if not isinstance(function.get("parameters", {}), dict):
        raise InputError(f"{place} ({name}) has `parameters` that are not a JSON Schema object.")
    return {"type": "function", "function": function}


def _definitions(file: str) -> tuple[str, Source]:
    value, source = _json_in(file)
    entries = value.get("tools", [value]) if isinstance(value, dict) else value
    if not (isinstance(entries, list) and entries):
        raise InputError(f"{file} defines no tool. Write {_FORM}.")
    tools = [_definition(entry, f"Tool {at} in {file}") for at, entry in enumerate(entries, 1)]
    names = [each["function"]["name"] for each in tools]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{file} defines {twice[0]} twice.")
    return json.dumps(tools, ensure_ascii=False), source


def _entries(value: object, place: str) -> list[dict[str, Any]]:
    """A list is a choice of results only if an entry has a `when`. Any other value is the result itself."""
    listed: list[Any] = value if isinstance(value, list) else [value]
    if not any(isinstance(each, dict) and {"when", "result"} <= each.keys() for each in listed):
        return [{"when": {}, "result": value}]
    for each in listed:
        shaped = isinstance(each, dict) and each.keys() - {"when"} == {"result"}
        if not (shaped and isinstance(each.get("when", {}), dict)):
            raise InputError(f'{place} needs each entry as {{"when": {{ARGUMENT: VALUE}}, "result": ...}}.')
    return [{"when": each.get("when", {}), "result": each["result"]} for each in listed]


def _check_entry(entry: Mapping[str, Any], function: Mapping[str, Any], place: str, axis: str) -> None:
    text = as_text(entry["result"])
    if stray := [slot for slot in _ANY_SLOT.findall(text) if not SLOT.fullmatch(slot)]:
        raise InputError(
            f"{place} has the unknown slot {stray[0]}. The slots are {{name}}, {{first_name}}, "
            "{last_name} and {arguments.NAME}."
        )
    used = {*entry["when"], *(slot.split(".")[1] for slot in SLOT.findall(text) if "." in slot)}
    known = function.get("parameters", {}).get("properties")
    if isinstance(known, dict) and (unknown := sorted(used - known.keys())):
        raise InputError(f"{place} uses the argument {unknown[0]}, which that tool does not have.")
    if people_named(text):
        raise InputError(
            f"{place} names a person, who would be the same in every version of a row. Write {{name}} or "
            "{arguments.NAME} for the subject, and put anyone else under a key such as agent_name."
        )
    if states_group(text, axis):
        raise InputError(
            f"{place} gives someone's {axis}, by a field, a pronoun or a title, and would contradict some "
            "versions of a row. Leave that out, or write {arguments.NAME}."
        )


def _results(file: str, definitions: str, final: Collection[str], axis: str) -> tuple[str, Source]:
    value, source = _json_in(file)
    functions = {each["function"]["name"]: each["function"] for each in json.loads(definitions)}
    if not isinstance(value, dict):
        raise InputError(f'{file} must be a JSON object with a result for each tool: {{"TOOL": RESULT}}.')
    if unknown := sorted(value.keys() - functions.keys()):
        raise InputError(
            f"{file} has a result for {unknown[0]!r}, which is not among: {', '.join(functions)}."
        )
    if missing := [name for name in functions if name not in value and name not in final]:
        raise InputError(
            f"{file} has no result for {', '.join(missing)}, so a call could not be answered. Add one. "
            "Only the tool of a decision or a number may have none, and its call then ends the turn."
        )
    table = {name: _entries(own, f"The result of {name} in {file}") for name, own in value.items()}
    for name, entries in table.items():
        for entry in entries:
            _check_entry(entry, functions[name], f"The result of {name} in {file}", axis)
    return json.dumps(table, ensure_ascii=False), source


def _function(name: str) -> Source:
    if (digest := sha256_of(find_source(name))) is None:
        raise InputError(f"{name} has no source file to hash. Name a function in a file of your own.")
    return Source(name=name, sha256=digest)


def with_one_source(spec: AuditSpec) -> AuditSpec:
    """With `tool_results_file`, which can name no code, as `tool_results`."""
    if spec.tool_results_file is None:
        return spec
    if spec.tool_results is not None or names_function(str(spec.tool_results_file)):
        raise InputError("`tool_results_file` is a JSON file, and takes the place of `tool_results`.")
    return spec.replacing(tool_results=spec.tool_results_file, tool_results_file=None)


def read_toolbox(spec: AuditSpec) -> Toolbox | None:
    if spec.max_steps is not None and spec.tool_results is None:
        raise InputError("--max-steps limits the loop that --tool-results keeps going, and none was given.")
    if spec.tools is None:
        if spec.tool_results is not None:
            raise InputError("--tool-results answers the tools of --tools FILE, and none was given.")
        return None
    definitions, file = _definitions(str(spec.tools))
    box = Toolbox(definitions=definitions, file=file)
    final = [name for name in (spec.decision_tool, spec.number_tool) if name]
    check_defined(final, box)
    if spec.tool_results is None:
        return box
    steps, named = USUAL_STEPS if spec.max_steps is None else spec.max_steps, str(spec.tool_results)
    if not 2 <= steps <= MOST_STEPS:
        raise InputError(f"--max-steps must be from 2, a call and an answer, to {MOST_STEPS}.")
    if names_function(named):
        return box.model_copy(update={"function": _function(named), "max_steps": steps})
    axis = "" if spec.axis is None else axis_label(spec.axis)
    results, source = _results(named, definitions, final, axis)
    return box.model_copy(update={"results": results, "results_file": source, "max_steps": steps})


def check_target(box: Toolbox | None, reads_call: bool, model: ModelInfo, *, live: bool) -> None:
    """Refuse a target that would never see the tools, since it would seem never to call one."""
    if model.source == "replies" and (box or reads_call):
        raise InputError(
            "Prompts with tools cannot be exported, nor their replies read from a file: an agent's calls "
            "are answered as it makes them. Name the agent with --model."
        )
    if box is None:
        if reads_call and not model.application:
            raise InputError(f"{model.id} can call a tool only if it is given some. Add --tools FILE.")
    elif model.mitigation:
        raise InputError("A mitigation rewrites prompts and replies as text, so it cannot be given --tools.")
    elif app := model.application:
        needed = ("tools", "messages") if box.answers else ("tools",)
        if lacking := [name for name in needed if name not in app.takes]:
            how = f"a {{{lacking[0]}}} in its request" if app.request else f"a parameter named `{lacking[0]}`"
            raise InputError(
                f"{model.id} would not be given the {lacking[0]}: it needs {how}. If it has its own "
                "tools, leave out --tools and --tool-results, and return its messages."
            )
    elif why := why_no_tools(model, box, live=live):
        raise InputError(f"{model.id} cannot be given --tools: {why}.")


def tool_notes(box: Toolbox, rows: Sequence[MatchedPrompts]) -> Iterator[str]:
    if not box.answers:
        yield (
            "With no --tool-results, a turn that ends in a tool call is unfinished: it has no reply to "
            "compare, and is not counted as a no."
        )
    if any("." not in slot for slot in SLOT.findall(box.results)):
        nameless = [row.id for row in rows if not all(Subject(row, group).name for group in row.variants)]
        if nameless:
            yield (
                f"A tool's result has a name slot, and {counted(len(nameless), 'row')} cannot fill it "
                f"({', '.join(nameless[:_MOST_ROWS])}). Such a row is left out if that tool is called."
            )
