"""Which of a checkpoint's files are downloaded, loaded and hashed, and the languages on its card."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from bias_engine.core.names import language_code

ADAPTER_CONFIG = "adapter_config.json"
ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
_TEMPLATES = "additional_chat_templates"
_SMALL_FILES = (".json", ".txt", ".model", ".jinja", ".py", ".tiktoken", ".spm", ".codes", ".tokenizer")
_TOKENIZER_PARTS = ("tokenizer.", "vocab.", "merges.", "spiece.", "sentencepiece.")
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "tekken.json", ".model", ".tiktoken", ".spm")
_TENSORS = (".safetensors", ".bin")


def needed_files(names: Iterable[str]) -> tuple[str, ...]:
    """One set of weights, any adapter, the config and the tokenizer."""
    # A sentence encoder keeps its later stages in numbered folders, such as `1_Pooling`.
    names = sorted(n for n in names if "/" not in n or n[0].isdigit() or n.startswith(f"{_TEMPLATES}/"))
    safe = [name for name in names if name.startswith("model") and name.endswith(".safetensors")]
    pickled = [name for name in names if name.startswith("pytorch_model") and name.endswith(".bin")]
    if pickled and not {"model.safetensors", "model.safetensors.index.json"}.intersection(names):
        safe = []  # a variant, such as `model.fp16.safetensors`, is passed over
    staged = [name for name in names if "/" in name and name.endswith(_TENSORS)]
    adapter = [name for name in ADAPTER_WEIGHTS if name in names and ADAPTER_CONFIG in names][:1]
    small = [name for name in names if name.endswith(_SMALL_FILES) or name.startswith(_TOKENIZER_PARTS)]
    return (*(safe or pickled), *staged, *adapter, *small)


def base_weights(files: Iterable[str]) -> list[str]:
    apart = (*ADAPTER_WEIGHTS, *_TOKENIZER_PARTS)
    return [
        name for name in files if "/" not in name and name.endswith(_TENSORS) and not name.startswith(apart)
    ]


def has_model(files: tuple[str, ...]) -> bool:
    return "config.json" in files and bool(base_weights(files))


def has_adapter(files: tuple[str, ...]) -> bool:
    return ADAPTER_CONFIG in files and any(name in files for name in ADAPTER_WEIGHTS)


def has_vocabulary(files: Iterable[str]) -> bool:
    return any(file.endswith(_VOCABULARIES) for file in files)


def _json(path: Path) -> Any:
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes()) if path.is_file() else {}
    return {}


def _named_by_others(folder: Path, files: tuple[str, ...]) -> Iterator[str]:
    """A config can name the weights, an index its shards, and a sentence encoder its stages' folders."""
    malformed = suppress(AttributeError, KeyError, TypeError)  # loading says what is wrong with the file
    indexes = ["model.safetensors.index.json"] if "model.safetensors" not in files else []
    if not any(name.startswith("model") and ".safetensors" in name for name in files):
        indexes.append("pytorch_model.bin.index.json")
    with malformed:
        if named := _json(folder / "config.json").get("transformers_weights"):
            yield str(named)
            indexes = [named] if named.endswith(".json") else []
    for index in indexes:
        with malformed:
            yield from map(str, _json(folder / index)["weight_map"].values())
    with malformed:
        stages = [stage["path"] for stage in _json(folder / "modules.json")]
        for stage in filter(None, [*stages, *_json(folder / "router_config.json").get("types", ())]):
            inside = (
                (folder / stage).rglob("*") if (folder / stage).parent == folder and stage != ".." else ()
            )
            wanted = (path for path in inside if path.name.endswith((*_SMALL_FILES, *_TENSORS)))
            yield from (path.relative_to(folder).as_posix() for path in wanted)


def files_in(folder: Path) -> tuple[str, ...]:
    paths = [*folder.glob("*"), *folder.glob("[0-9]*/*"), *folder.glob(f"{_TEMPLATES}/*")]
    usual = needed_files(path.relative_to(folder).as_posix() for path in paths if path.is_file())
    others = set(_named_by_others(folder, usual)).difference(usual)
    return (*usual, *sorted(name for name in others if (folder / name).is_file()))


CARD = "README.md"
_ANY = {"multilingual", "multi", "mul"}
# Cards use ISO 639-3 too.
_TWO_LETTERS = {
    "ara": "ar", "arb": "ar", "cat": "ca", "cmn": "zh", "deu": "de", "eng": "en", "fra": "fr", "fre": "fr",
    "ger": "de", "hin": "hi", "ita": "it", "jpn": "ja", "kor": "ko", "nld": "nl", "por": "pt", "ron": "ro",
    "rus": "ru", "spa": "es", "tur": "tr", "zho": "zh",
}  # fmt: skip


def declared_languages(declared: object) -> tuple[str, ...]:
    """Language codes. Empty if the card sets no limit."""
    values = declared if isinstance(declared, list) else [declared]
    names = ["no" if value is False else value for value in values]  # YAML reads Norwegian's code as false
    codes = [language_code(part) for name in names if isinstance(name, str) for part in name.split(",")]
    if _ANY.intersection(codes):
        return ()
    natural = (code for code in codes if code.isalpha() and len(code) in (2, 3))  # not `code` or `protein`
    return tuple(dict.fromkeys(_TWO_LETTERS.get(code, code) for code in natural))


def card_languages(folder: Path) -> tuple[str, ...]:
    if not (folder / CARD).is_file():
        return ()
    from huggingface_hub import metadata_load

    try:
        return declared_languages((metadata_load(folder / CARD) or {}).get("language"))
    except Exception:  # noqa: BLE001  a card is free text, and one that cannot be parsed declares nothing
        return ()
