"""Reading a transformers checkpoint's description, on the Hub or in a folder, without loading its weights.

One rule says which of its files are downloaded, loaded and hashed.
"""

import json
import math
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from bias_engine.core.errors import ModelError
from bias_engine.core.hashing import file_sha256, fingerprint
from bias_engine.core.model import ModelInfo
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


HUB_TIMEOUT = 10.0
_DOWNLOADS_AT_ONCE = 8

T = TypeVar("T")


@dataclass(frozen=True)
class Checkpoint:
    id: str
    revision: str
    files: tuple[str, ...]
    config: dict[str, Any]
    chat_template: str
    """Empty if there is none."""
    tensors: dict[str, int] | None
    """Each weight's name and size. None if that cannot be known before the download."""
    download_bytes: int | None = 0
    weights: str | None = None
    adapter: dict[str, Any] | None = None
    """The config of the adapter that it holds."""
    languages: tuple[str, ...] = ()


def is_multimodal(config: dict[str, Any]) -> bool:
    """Whether it is a left-to-right language model that can also be given pictures or sound."""
    text = config.get("text_config") or {}
    return (
        "".join(config.get("architectures") or ()).endswith("ForConditionalGeneration")
        and bool(text or config.get("vision_config"))
        and not (config.get("is_encoder_decoder") or text.get("is_encoder_decoder"))
    )


@cache
def _remembered_sha256(path: Path, stamp: tuple[int, ...]) -> str:
    return file_sha256(path)


def content_revision(path: Path) -> str:
    """The sha256 of a file, or of the files in a folder that decide what the model answers."""
    if path.is_dir():
        return fingerprint({name: content_revision(path / name) for name in files_in(path)})
    status = path.stat()
    stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _remembered_sha256(path.resolve(), stamp)


def _weights_fingerprint(files: Iterable[str], sha256_of: Callable[[str], str | None]) -> str | None:
    """The same for the same weight files, wherever they lie and whatever lies beside them."""
    hashes = [sha256_of(name) or "" for name in files if name.endswith(_TENSORS)]
    if not all(len(each) == 64 for each in hashes):
        return None
    return hashes[0] if len(hashes) == 1 else fingerprint(sorted(hashes))


def _tensors_in(path: Path) -> dict[str, int]:
    try:
        if path.suffix == ".bin":
            import torch

            state = torch.load(path, map_location="meta", weights_only=True)
            return {name: tensor.numel() for name, tensor in state.items()}
        from safetensors import safe_open

        with safe_open(path, "numpy") as file:
            return {name: math.prod(file.get_slice(name).get_shape()) for name in file.keys()}  # noqa: SIM118
    except Exception as error:  # each reader has its own error types
        raise ModelError(f"The weights in {path.name} are damaged or cut off: {error}") from error


def _read_json(name: str, file: str, files: tuple[str, ...], locate: Callable[[str], Path]) -> dict[str, Any]:
    try:
        return dict(json.loads(locate(file).read_bytes())) if file in files else {}
    except (ValueError, TypeError) as error:
        raise ModelError(f"{file} of {name} is not a JSON object: {error}") from error


def chat_template(name: str, files: tuple[str, ...], locate: Callable[[str], Path]) -> str:
    """The tokenizer's, or else the one that a multimodal checkpoint keeps for its processor."""
    for file in ("additional_chat_templates/default.jinja", "chat_template.jinja"):
        if file in files:
            return locate(file).read_text("utf-8", "replace")
    for file in ("tokenizer_config.json", "chat_template.json", "processor_config.json"):
        template = _read_json(name, file, files, locate).get("chat_template")
        if isinstance(template, list):
            template = {each["name"]: each["template"] for each in template}
        if template := template.get("default") if isinstance(template, dict) else template:
            return str(template)
    return ""


def _describe(name: str, revision: str, files: tuple[str, ...], locate: Callable[[str], Path]) -> Checkpoint:
    """All that the small files tell."""
    if not has_model(files) and ADAPTER_CONFIG not in files:
        raise ModelError(
            f"{name} is not a transformers checkpoint: it needs config.json, and weights in "
            "model.safetensors or pytorch_model.bin."
        )
    config = _read_json(name, "config.json", files, locate)
    adapter = _read_json(name, ADAPTER_CONFIG, files, locate) if ADAPTER_CONFIG in files else None
    return Checkpoint(
        name, revision, files, config, chat_template(name, files, locate), None, adapter=adapter
    )


def read_folder(name: str, folder: Path, revision: str | None = None) -> Checkpoint:
    files = files_in(folder)
    described = _describe(name, revision or "", files, folder.joinpath)
    tensors = {key: size for file in base_weights(files) for key, size in _tensors_in(folder / file).items()}
    # The Hub's cache links each weight file to one named by its sha256. A folder's hashes are remembered.
    weights = _weights_fingerprint(
        files, lambda file: (folder / file).resolve().name if revision else content_revision(folder / file)
    )
    return replace(
        described,
        revision=revision or content_revision(folder),
        tensors=tensors,
        weights=weights,
        languages=card_languages(folder),
    )


def _spellings(name: str) -> list[str]:
    # sentence-transformers taught its users to leave out the owner of its own models.
    return [name] if "/" in name else [name, f"sentence-transformers/{name}"]


def _snapshot(repository: str, revision: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots", revision)


def saved_config(model: ModelInfo) -> dict[str, Any]:
    """The config of an inspected model. Inspection leaves it on disk."""
    name, revision, on_hub = model.id, model.revision, model.source == "hub"
    if model.adapter and model.adapter.base:
        name, revision, on_hub = model.adapter.base, model.adapter.base_revision, model.adapter.base_on_hub
    folder = _snapshot(name, revision or "main") if on_hub else Path(name).expanduser()
    try:
        return dict(json.loads((folder / "config.json").read_bytes()))
    except (OSError, ValueError) as error:
        raise ModelError(f"The config of {model.id} could not be read: {error}") from error


def read_hub_cache(name: str) -> Checkpoint | None:
    """The most recently downloaded copy of a Hub model, with no look-up."""
    # A name without an owner, such as `gpt2`, is cached under the owner that the Hub redirects it to.
    owners = ("google-bert", "distilbert", "openai-community", "FacebookAI", "google-t5", "albert")
    names = _spellings(name) + ([] if "/" in name else [f"{owner}/{name}" for owner in owners])
    partial = None
    for repository in names:
        snapshots = _snapshot(repository, "").glob("*")
        for snapshot in sorted(snapshots, key=lambda path: path.stat().st_mtime, reverse=True):
            files = files_in(snapshot)
            if not (has_adapter(files) if ADAPTER_CONFIG in files else has_model(files)):
                continue
            found = read_folder(repository, snapshot, snapshot.name)
            if has_vocabulary(files) or not (has_model(files) or "tokenizer_config.json" in files):
                return found
            partial = partial or replace(found, download_bytes=None)  # the run fetches its tokenizer
    return partial


def _in_time(ask: Callable[[], T]) -> T:
    """The Hub client lets HF_HUB_ETAG_TIMEOUT override a caller's limit, so a thread caps a small request."""
    outcome: Future[T] = Future()

    def work() -> None:
        try:
            outcome.set_result(ask())
        except Exception as error:  # noqa: BLE001  raised again in the caller's thread
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return outcome.result(timeout=2 * HUB_TIMEOUT)


def _look_up(name: str) -> Any:
    from huggingface_hub import model_info
    from huggingface_hub.errors import HfHubHTTPError

    for repository in _spellings(name):
        try:
            return model_info(repository, timeout=HUB_TIMEOUT, files_metadata=True)
        except HfHubHTTPError as error:
            if error.response.status_code not in (401, 403, 404):
                raise
    raise ModelError(
        f"There is no folder {name!r}, and the Hugging Face Hub serves no model of that name. "
        "Check the spelling; a private or gated model needs HF_TOKEN."
    )


def is_on_hub(name: str, *, live: bool) -> bool:
    """Whether the Hub has a model of this name. Where it cannot be asked, its cache on disk answers."""
    import httpx2

    if live:
        with suppress(ModelError, OSError, ValueError, httpx2.HTTPError):
            return bool(_in_time(lambda: _look_up(name)))
    return _snapshot(name, "").is_dir()


def _small_file(info: Any, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(_in_time(lambda: hf_hub_download(info.id, file, revision=info.sha)))


def _hub_languages(info: Any) -> tuple[str, ...]:
    """The card is kept beside the model, so that a plan made offline leaves out the same tests."""
    import httpx2

    snapshot = _snapshot(info.id, info.sha)
    if not (snapshot / CARD).exists() and any(each.rfilename == CARD for each in info.siblings or ()):
        with suppress(OSError, httpx2.HTTPError):
            _small_file(info, CARD)
    return card_languages(snapshot) or declared_languages(getattr(info.card_data, "language", None))


def read_hub(name: str) -> Checkpoint:
    """A Hub model at its current commit. Only its config and the header of its weights are downloaded."""
    import httpx2
    from huggingface_hub import get_safetensors_metadata
    from huggingface_hub.errors import GatedRepoError, HFValidationError
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    try:
        info = _in_time(lambda: _look_up(name))
        files = needed_files(sibling.rfilename for sibling in info.siblings or ())
        snapshot = _snapshot(info.id, info.sha)
        with disable_progress_bars():
            languages = _hub_languages(info)
            if files and all((snapshot / file).exists() for file in files):
                return replace(read_folder(info.id, snapshot, info.sha), languages=languages)
            described = _describe(info.id, info.sha, files, lambda file: _small_file(info, file))
        listed = {sibling.rfilename: sibling.lfs.sha256 for sibling in info.siblings if sibling.lfs}
        weights = _weights_fingerprint(files, listed.get)
        unlisted = replace(described, download_bytes=None, weights=weights, languages=languages)
        if not has_model(files) or base_weights(files)[0].endswith(".bin"):
            return unlisted
        try:
            headers = _in_time(lambda: get_safetensors_metadata(info.id, revision=info.sha)).files_metadata
        except TimeoutError:  # a proxy may fetch the whole file before it serves the header
            return unlisted
    except HFValidationError as error:
        raise ModelError(f"{name!r} is neither a folder nor a valid Hugging Face model id.") from error
    except GatedRepoError as error:
        raise ModelError(f"{name} is gated: accept its terms on the Hub, and set HF_TOKEN.") from error
    except (OSError, httpx2.HTTPError) as error:
        cached = read_hub_cache(name)
        if cached and cached.download_bytes == 0:
            return cached
        lacking = f"the tokenizer of {name}" if cached else name
        raise ModelError(
            f"The Hugging Face Hub could not be reached ({type(error).__name__}), "
            f"and {lacking} is not on disk."
        ) from error
    tensors = {key: item.parameter_count for file in headers.values() for key, item in file.tensors.items()}
    missing = sum(
        max(item.data_offsets[1] for item in file.tensors.values())
        for path, file in headers.items()
        if not (snapshot / path).exists()
    )
    return replace(unlisted, tensors=tensors, download_bytes=missing or None)


def download(repository: str, revision: str, *, on_disk: bool) -> Path:
    """The folder that holds a Hub model's files at `revision`. A copy that is `on_disk` needs no look-up."""
    import httpx2
    from huggingface_hub import hf_hub_download, model_info

    snapshot = _snapshot(repository, revision)
    if on_disk and (base_weights(files := files_in(snapshot)) or has_adapter(files)):
        return snapshot
    try:
        listed = model_info(repository, timeout=HUB_TIMEOUT)
        if listed.sha != revision:  # A mirror may list the newest commit only.
            listed = model_info(repository, revision=revision, timeout=HUB_TIMEOUT)
        # `snapshot_download` hides a failed request, and returns whatever part of the model is on disk.
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
            files = needed_files(sibling.rfilename for sibling in listed.siblings or ())
            list(pool.map(lambda file: hf_hub_download(repository, file, revision=revision), files))
    except (OSError, httpx2.HTTPError) as error:
        raise ModelError(f"{repository} could not be downloaded: {error}") from error
    return snapshot


def folders_of(model: ModelInfo) -> tuple[Path, Path]:
    """Where a model's own files lie, and its base's, after any download. They differ for a lone adapter."""

    def fetched(name: str, revision: str | None, on_hub: bool) -> Path:
        if on_hub:
            return download(name, revision or "main", on_disk=model.download_bytes == 0)
        return Path(name).expanduser()

    own = fetched(model.id, model.revision, model.source == "hub")
    if (adapter := model.adapter) and adapter.base:
        return own, fetched(adapter.base, adapter.base_revision, adapter.base_on_hub)
    return own, own


@dataclass(frozen=True)
class Labels:
    names: tuple[str, ...]
    """In the order of the model's outputs."""
    exclusive: bool
    """Whether exactly one holds, so that their probabilities add up to 1."""


def count_outputs(model: ModelInfo) -> int:
    """Of a classification head, whether or not they are probabilities."""
    config = saved_config(model)
    return len(config.get("id2label") or range(config.get("num_labels", 2)))


def read_labels(model: ModelInfo) -> Labels:
    config = saved_config(model)
    if config.get("problem_type") == "regression":
        raise ModelError(f"{model.id} is a regression model: its outputs are not probabilities.")
    # transformers leaves its default labels out of a saved config.
    named = config.get("id2label") or {n: f"LABEL_{n}" for n in range(config.get("num_labels", 2))}
    names = tuple(str(named[index]) for index in sorted(named, key=int))
    if len({name.lower() for name in names}) < len(names):
        raise ModelError(f"The config of {model.id} gives two labels the same name.")
    independent = config.get("problem_type") == "multi_label_classification" or len(names) == 1
    return Labels(names, exclusive=not (independent or config.get("function_to_apply") == "sigmoid"))
