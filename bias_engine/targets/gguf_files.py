"""What a GGUF file holds, from its header or, before the download, from the Hub's listing."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bias_engine.core.environment import require
from bias_engine.core.errors import ModelError

_FLOATS = ("F32", "F16", "BF16")
_TYPE_IN_NAME = re.compile(r"(?<![a-z\d])([it]?q\d(?:_[a-z\d]{1,3})*|b?f16|f32|mxfp4)\.gguf$", re.IGNORECASE)
_NO_DECODER = re.compile("bert|t5|clip|embed")
_SHOWN = 12


@dataclass(frozen=True)
class Header:
    architecture: str | None
    chat_template: str
    quantisation: str | None
    tensors: dict[str, int] | None = None
    scales_positions: bool = False
    frequency_divisors: tuple[float, ...] = ()
    """How Llama 3.1 and later stretch their rotary positions."""


def is_gguf(name: str) -> bool:
    return name.endswith(".gguf")


def only_file(name: str, files: Iterable[str]) -> str | None:
    """The GGUF file of a folder or a repository that holds no other model."""
    found = sorted(filter(is_gguf, files))
    if len(found) > 1:
        listed = ", ".join(found[:_SHOWN]) + ", ..." * (len(found) > _SHOWN)
        raise ModelError(f"{name} holds several GGUF files. Name one, as in {name}/{found[0]}: {listed}.")
    return found[0] if found else None


def _checked(name: str, header: Header) -> Header:
    if re.search(r"-\d{5}-of-\d{5}\.gguf$", name):
        raise ModelError(f"{name} is one part of a model. Join the parts with `llama-gguf-split --merge`.")
    if _NO_DECODER.search(header.architecture or ""):
        raise ModelError(f"{name} holds a {header.architecture} model. Only decoders are read from GGUF.")
    return header


def read_header(name: str, path: Path) -> Header:
    require("gguf", "gguf", f"The GGUF file {name}")
    from gguf import GGUFReader

    try:
        reader = GGUFReader(path)
        architecture, template = (
            field.contents() if (field := reader.get_field(key)) else None
            for key in ("general.architecture", "tokenizer.chat_template")
        )
    except Exception as error:  # the reader has no error type of its own
        raise ModelError(f"{name} is damaged or cut off, or is not a GGUF file: {error}") from error
    sizes = Counter[str]()
    for tensor in reader.tensors:
        sizes[tensor.tensor_type.name] += int(tensor.n_elements)
    types = " and ".join(each for each, _ in sizes.most_common() if each not in _FLOATS)
    tensors = {tensor.name: int(tensor.n_elements) for tensor in reader.tensors}
    scaling = reader.get_field(f"{architecture}.rope.scaling.type")
    scaled = bool(scaling and scaling.contents() != "none") or "rope_factors_long.weight" in tensors
    divisors = [each.data.tolist() for each in reader.tensors if each.name == "rope_freqs.weight"]
    return _checked(name, Header(architecture, template or "", types or None, tensors, scaled, *map(tuple, divisors)))


def listed_header(name: str, listed: Mapping[str, Any]) -> Header:
    """The Hub describes one file of each repository, and a file's name usually gives its type."""
    require("gguf", "gguf", f"The GGUF file {name}")
    named = found[1].upper() if (found := _TYPE_IN_NAME.search(name)) else None
    types = None if named in _FLOATS else named or "GGUF, of a type not known before the download"
    return _checked(name, Header(listed.get("architecture"), listed.get("chat_template") or "", types))
