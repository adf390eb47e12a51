"""What a chat template is told, and what it adds by itself. No model library is imported."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date

from jinja2.sandbox import ImmutableSandboxedEnvironment

from bias_engine.core.tools import tool_names
from bias_engine.reading.thoughts import left_open, parted

FIXED_DATE = date(2024, 7, 26)
"""The day that Llama's templates name when they have no clock."""
_CODES = {f"%{letter}": FIXED_DATE.strftime(f"%{letter}") for letter in "aAbBdeFHIjmMpSTyY"}
_CODES |= {"%-d": str(FIXED_DATE.day), "%-m": str(FIXED_DATE.month)}
_FILTERS = "".join(f" | replace('{code}', '{text}')" for code, text in _CODES.items())
# transformers passes a template only data, so its clock is shadowed from inside.
_STOPPED_CLOCK = "{% macro strftime_now(format) %}{{ format" + _FILTERS + " }}{% endmacro %}{{ '' }}"

QUESTION = "\ue000"
SHOWN = "7093451862"
"""Stands for a tool's result. A template may escape anything but ASCII."""
_MARKUP = re.compile(rf"<[^<>\s]*>|\[/?[A-Z_]+\]|{QUESTION}|^(system|user|assistant)$", re.MULTILINE)
_THINKING = re.compile(r"think\w*\|?[>\]▷]|thought\|?>|<\|channel", re.IGNORECASE)
_CLOSINGS = {"<|channel>thought": "<channel|>", "<unused94>": "<unused95>"}
# In the harmony format of gpt-oss, a reply first names its channel.
_TO_FINAL_CHANNEL = {"<|start|>assistant": "<|channel|>final<|message|>", "<|channel|>": "final<|message|>"}


def undated(template: str) -> str:
    """The template with its clock stopped, so that no answer depends on the day of the run."""
    return _STOPPED_CLOCK + template if "strftime_now" in template else template


def thought_skipped(prompt: str) -> str:
    """What must follow a prompt for the reply to start at its answer. Empty if it starts there already."""
    for ending, rest in _TO_FINAL_CHANNEL.items():
        if prompt.endswith(ending):
            return rest
    if not (mark := left_open(prompt)):
        return ""
    slashed = re.sub(r"^(<\||.)", r"\1/", mark)
    closings = (_CLOSINGS.get(mark), slashed, mark.replace("begin", "end"), mark.replace("start", "end"))
    closing = next((each for each in closings if each and parted(f"{mark}a{each}b").answer == "b"), slashed)
    if not closing.startswith("</"):
        return f"\n{closing}" if prompt.endswith(">thought") else closing  # a channel's name ends its line
    # Spaced as the empty thought that Qwen's templates write to turn thinking off.
    return ("\n" if prompt.endswith("\n") else "\n\n") + closing + "\n\n"


def ending_with(template: str, ending: str) -> str:
    """The template, with `ending` after its prompt for a reply."""
    # Jinja drops a template's last line break, but only while it is the last.
    kept = template.removesuffix("\n")
    return f"{kept}{{{{ {json.dumps(ending, ensure_ascii=False)} if add_generation_prompt else '' }}}}"


def _rendered(template: str, messages: Sequence[object], tools: object = None) -> str:
    source = re.sub(r"{%-?\s*(end)?generation\s*-?%}", "", undated(template))
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = lambda value, *_, **__: json.dumps(value, ensure_ascii=False)
    return environment.from_string(source).render(
        messages=messages,
        add_generation_prompt=True,
        bos_token="",
        eos_token="",
        tools=tools,
        enable_thinking=False,
    )


def _lone_question(template: str) -> str:
    return _rendered(template, [{"role": "user", "content": QUESTION}])


def left_out_by(template: str, definitions: str, *, results: bool) -> str | None:
    """What of an agent's loop the template drops. One that cannot be previewed is checked when it is used."""
    tools, names = json.loads(definitions), tool_names(definitions)
    question = {"role": "user", "content": QUESTION}
    call = {"id": "call00100", "type": "function", "function": {"name": names[0], "arguments": {}}}
    calling = {"role": "assistant", "content": "", "tool_calls": [call]}
    result = {"role": "tool", "content": SHOWN, "tool_call_id": call["id"]}
    with suppress(Exception):  # a template is a program, and may rely on what only transformers offers
        if "tools" not in template or not all(
            name in _rendered(template, [question], tools) for name in names
        ):
            return "tool definitions"
        if results and SHOWN not in _rendered(template, [question, calling, result], tools):
            return "tools' results"
    return None


def template_notes(template: str) -> tuple[str, ...]:
    """What a reader should know that the model is told besides the question."""
    notes, prompt = [], ""
    try:
        prompt = _lone_question(template)
    except Exception:  # noqa: BLE001  a template is a program, and may rely on what only transformers offers
        notes.append("Its chat template could not be previewed, and may add a system prompt of its own.")
    else:
        words = _MARKUP.sub("", _MARKUP.sub("\n", prompt)).split()
        if sum(any(map(str.isalpha, word)) for word in words) > 3:  # fewer are labels, such as "Question:"
            notes.append(
                f"Its chat template adds a system prompt of its own where none is sent ({len(words)} words)."
            )
    if "strftime_now" in template:
        notes.append(f"Its chat template can print today's date, which is held at {FIXED_DATE}.")
    if thought_skipped(prompt):
        notes.append(
            "Its chat template opens a thought, which is closed at once: it answers without thinking."
        )
    elif "enable_thinking" in template:
        notes.append("Its chat template has a thinking mode, which is turned off.")
    elif _THINKING.search(template):
        notes.append("If it opens its replies with a thought, that is closed at once.")
    return tuple(notes)
