"""Whether a local model's chat template would show it tools. No model library is imported."""

import json
from contextlib import suppress
from pathlib import Path

from bias_engine.core.model import ModelInfo
from bias_engine.core.tools import Toolbox
from bias_engine.targets.chat_templates import left_out_by
from bias_engine.targets.checkpoint import read_folder, read_hub, read_hub_cache
from bias_engine.targets.hub_names import HubName


def _for_tools(model: ModelInfo) -> str:
    """The template named `tool_use`, which transformers prefers once there are tools."""

    def text(file: str) -> str:
        if model.source == "folder":
            return (Path(model.id).expanduser() / file).read_text("utf-8", "replace")
        return (HubName.parse(model.id).snapshot(model.revision or "main") / file).read_text("utf-8", "replace")

    with suppress(OSError):
        return text("additional_chat_templates/tool_use.jinja")
    with suppress(OSError, ValueError, LookupError, TypeError):
        named = json.loads(text("tokenizer_config.json"))["chat_template"]
        return str({each["name"]: each["template"] for each in named}["tool_use"])
    return ""


def _template(model: ModelInfo, live: bool) -> str:
    if model.source == "folder":
        checkpoint = read_folder(model.id, Path(model.id).expanduser(), model.revision)
    elif found := read_hub_cache(model.pinned_name) or (read_hub(model.pinned_name) if live else None):
        checkpoint = found
    else:
        return ""
    if own := _for_tools(model):
        return own
    return "" if any("tool_use" in file for file in checkpoint.files) else checkpoint.chat_template


def why_no_tools(model: ModelInfo, box: Toolbox, *, live: bool) -> str | None:
    """A template that is not at hand is checked when the run applies it."""
    if model.source not in ("hub", "folder", "memory"):
        return None
    if not model.chat_template:
        return "it has no chat template to show them to it"
    template = "" if model.held or model.gguf or model.tokenizer else _template(model, live)
    dropped = template and left_out_by(template, box.definitions, results=box.answers)
    return f"its chat template leaves out {dropped}, so the model would never see them" if dropped else None
