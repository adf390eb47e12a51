"""Reading a transformers checkpoint's description, on the Hub or in a folder, without loading its weights.

One rule says which of its files are downloaded, loaded and hashed.
"""

import json
import math
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Self, TypeVar

from bias_engine.core.errors import ModelError
from bias_engine.core.hashing import file_sha256, fingerprint
from bias_engine.core.model import ModelInfo, Tokenizer
from bias_engine.core.names import language_code
from bias_engine.targets import gguf_files
from bias_engine.targets.hub_names import HubName, local_path
from bias_engine.targets.memory import SAVE_IT, held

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
class Encoding:
    """What a sentence encoder's `encode` does besides running its stages. False if it does nothing."""

    prompt: str = ""
    dimensions: int | None = None
    """How many it keeps."""
    rewrites: bool = False
    """It changes a text before its tokenizer does, as by a chat template."""

    @classmethod
    def of(cls, model: Mapping[str, Any], first_stage: Mapping[str, Any]) -> Self:
        """From sentence-transformers' settings, which have the same names in a file and in memory."""
        return cls(
            (model.get("prompts") or {}).get(model.get("default_prompt_name")) or "",
            model.get("truncate_dim"),
            "message" in (first_stage.get("modality_config") or ())
            or bool(first_stage.get("processing_kwargs")),
        )

    def __bool__(self) -> bool:
        return bool(self.prompt or self.dimensions or self.rewrites)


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
    gguf: bool = False
    quantisation: str | None = None
    encoding: Encoding = Encoding()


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


def read_encoding(name: str, files: tuple[str, ...], locate: Callable[[str], Path]) -> Encoding:
    if "modules.json" not in files:
        return Encoding()
    read = partial(_read_json, name, files=files, locate=locate)
    stage = read("sentence_bert_config.json")
    found = Encoding.of(read("config_sentence_transformers.json"), stage)
    lowers = stage.get("do_lower_case") and not read("tokenizer_config.json").get("do_lower_case")
    return replace(found, rewrites=True) if lowers else found


def _describe(name: str, revision: str, files: tuple[str, ...], locate: Callable[[str], Path]) -> Checkpoint:
    """All that the small files tell."""
    if not has_model(files) and ADAPTER_CONFIG not in files:
        raise ModelError(
            f"{name} is not a transformers checkpoint: it needs config.json, and weights in "
            "model.safetensors or pytorch_model.bin."
        )
    config = _read_json(name, "config.json", files, locate)
    adapter = _read_json(name, ADAPTER_CONFIG, files, locate) if ADAPTER_CONFIG in files else None
    template, encoding = chat_template(name, files, locate), read_encoding(name, files, locate)
    return Checkpoint(name, revision, files, config, template, None, adapter=adapter, encoding=encoding)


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


def _from_gguf(name: str, revision: str, weights: str | None, header: gguf_files.Header) -> Checkpoint:
    config = {"model_type": header.architecture, "architectures": ["ForCausalLM"]}
    described = Checkpoint(name, revision, (), config, header.chat_template, header.tensors, weights=weights)
    return replace(described, gguf=True, quantisation=header.quantisation)


def read_path(name: str, path: Path, commit: str | None = None) -> Checkpoint:
    """A folder, or a GGUF file. `commit` is given for a copy in the Hub's cache."""
    if path.is_file():
        linked = path.resolve().name
        weights = linked if commit and len(linked) == 64 else content_revision(path)
        return _from_gguf(name, commit or weights, weights, gguf_files.read_header(name, path))
    if not (has_model(files := files_in(path)) or ADAPTER_CONFIG in files):
        if file := gguf_files.only_file(name, (each.name for each in path.iterdir())):
            return read_path(f"{name.rstrip('/')}/{file}", path / file, commit)
        _refuse_parent(name, (each.relative_to(path).as_posix() for each in path.glob("*/*config.json")))
    return read_folder(name, path, commit)


def _refuse_parent(name: str, files: Iterable[str]) -> None:
    """For a folder with no model of its own, which may hold a training run's checkpoints."""
    parts = (file.rpartition("/") for file in files)
    inner = sorted(
        {folder for folder, _, file in parts if folder and file in ("config.json", ADAPTER_CONFIG)}
    )
    if inner:
        raise ModelError(
            f"{name} is not a transformers checkpoint, but {len(inner)} of its subfolders may be. "
            f"Name one, as in {name.rstrip('/')}/{inner[0]}."
        )


def _spellings(name: str) -> list[str]:
    # sentence-transformers taught its users to leave out the owner of its own models.
    return [name] if "/" in name else [name, f"sentence-transformers/{name}"]


def _snapshot(name: str, revision: str) -> Path:
    return HubName.parse(name).snapshot(revision)


def saved_config(model: ModelInfo) -> dict[str, Any]:
    """The config of an inspected model. Inspection leaves it on disk."""
    if model.held:
        from bias_engine.targets.hf.identifying import config_of

        return config_of(held(model))
    if model.gguf:
        raise ModelError(f"{model.id} is a GGUF file. This needs the checkpoint that it was made from.")
    name, revision, on_hub = model.id, model.revision, model.source == "hub"
    if model.adapter and model.adapter.base:
        name, revision, on_hub = model.adapter.base, model.adapter.base_revision, model.adapter.base_on_hub
    folder = _snapshot(name, revision or "main") if on_hub else Path(name).expanduser()
    try:
        return dict(json.loads((folder / "config.json").read_bytes()))
    except (OSError, ValueError) as error:
        raise ModelError(f"The config of {model.id} could not be read: {error}") from error


def _copies(name: str) -> Iterator[tuple[HubName, str]]:
    """Each commit in the Hub's cache that the name may mean, under the name that it is kept by."""
    # A name without an owner, such as `gpt2`, is cached under the owner that the Hub redirects it to.
    owners = ("google-bert", "distilbert", "openai-community", "FacebookAI", "google-t5", "albert")
    asked = HubName.parse(name)
    owned = [] if "/" in asked.repository else [f"{owner}/{asked.repository}" for owner in owners]
    for repository in _spellings(asked.repository) + owned:
        hub = replace(asked, repository=repository)
        yield from ((hub, commit) for commit in hub.commits_on_disk())


def copy_on_disk(name: str) -> tuple[Path | None, str | None]:
    """The folder that transformers read under this name, if it is still there, and any Hub commit."""
    if Path(name).is_dir():
        return Path(name), None
    with suppress(ModelError):
        for hub, commit in _copies(name):
            if any(hub.snapshot(commit).rglob("config.json")):
                return hub.snapshot(commit), commit
    return None, None


def inner_checkpoints(folder: Path, model_type: str) -> list[Path]:
    """Its subfolders, to three levels down, that hold a model of this type."""
    configs = sorted(path for depth in (1, 2, 3) for path in folder.glob("*/" * depth + "config.json"))
    typed = (
        path
        for path in configs
        if isinstance(own := _json(path), dict) and own.get("model_type") == model_type
    )
    return [path.parent for path in typed if has_model(files_in(path.parent))]


def read_hub_cache(name: str) -> Checkpoint | None:
    """The most recently downloaded copy of a Hub model, with no look-up."""
    incomplete = None
    for hub, commit in _copies(name):
        if (snapshot := hub.snapshot(commit)).is_file() and gguf_files.is_gguf(hub.inside):
            return read_path(hub.id, snapshot, commit)
        files = files_in(snapshot)
        if not (has_adapter(files) if ADAPTER_CONFIG in files else has_model(files)):
            continue
        found = read_folder(hub.id, snapshot, commit)
        if has_vocabulary(files) or not (has_model(files) or "tokenizer_config.json" in files):
            return found
        incomplete = incomplete or replace(found, download_bytes=None)  # the run fetches its tokenizer
    return incomplete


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


class _NoRevision(ModelError):
    """The Hub has the model, and not that revision of it."""


def _listing(repository: str, revision: str | None) -> Any:
    from huggingface_hub import model_info
    from huggingface_hub.errors import HfHubHTTPError

    try:
        return model_info(repository, revision=revision, timeout=HUB_TIMEOUT, files_metadata=True)
    except HfHubHTTPError as error:
        if error.response.status_code not in (401, 403, 404):
            raise
    return None


def _look_up(hub: HubName) -> Any:
    if not (
        latest := next(filter(None, (_listing(each, None) for each in _spellings(hub.repository))), None)
    ):
        raise ModelError(
            f"There is no folder {hub.id!r}, and the Hugging Face Hub serves no model of that name. "
            "Check the spelling; a private or gated model needs HF_TOKEN."
        )
    if hub.ref in (None, "main") or hub.is_commit(latest.sha):  # a mirror may list the newest commit only
        return latest
    found = _listing(latest.id, hub.ref)
    if not found or (re.fullmatch(r"[0-9a-f]{40}", str(hub.ref)) and hub.ref != found.sha):
        raise _NoRevision(f"The Hugging Face Hub serves no branch, tag or commit {hub.ref!r} of {latest.id}.")
    return found


def _listed(name: str) -> tuple[HubName, Any, dict[str, Any]]:
    """The name as the Hub spells it, the repository's listing, and the files by their paths from the name."""
    asked = HubName.parse(name)
    info = _in_time(lambda: _look_up(asked))
    hub = replace(asked, repository=info.id)
    hub.remember(info.sha)
    return hub, info, _within(hub, info)


def _within(hub: HubName, info: Any) -> dict[str, Any]:
    prefix = hub.path("")
    return {
        each.rfilename.removeprefix(prefix): each
        for each in info.siblings or ()
        if each.rfilename.startswith(prefix)
    }


def is_on_hub(name: str, *, live: bool) -> bool:
    """Whether the Hub has a model of this name. Where it cannot be asked, its cache on disk answers."""
    import httpx2

    hub = HubName(name.partition("@")[0])
    if live:
        with suppress(ModelError, OSError, ValueError, httpx2.HTTPError):
            return bool(_in_time(lambda: _look_up(hub)))
    return hub.snapshot("").is_dir()


def _small_file(hub: HubName, commit: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(_in_time(lambda: hf_hub_download(hub.repository, hub.path(file), revision=commit)))


def _hub_languages(hub: HubName, info: Any) -> tuple[str, ...]:
    """The card is kept beside the model, so that a plan made offline leaves out the same tests."""
    import httpx2

    snapshot = hub.snapshot(info.sha)
    if not (snapshot / CARD).exists() and CARD in _within(hub, info):
        with suppress(OSError, httpx2.HTTPError):
            _small_file(hub, info.sha, CARD)
    listed = None if hub.inside else getattr(info.card_data, "language", None)
    return card_languages(snapshot) or declared_languages(listed)


class _Unreached(ModelError):
    """The Hub did not answer."""


@contextmanager
def _asking_hub(name: str) -> Iterator[None]:
    import httpx2
    from huggingface_hub.errors import GatedRepoError, HFValidationError
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    try:
        with disable_progress_bars():
            yield
    except HFValidationError as error:
        raise ModelError(f"{name!r} is neither a folder nor a valid Hugging Face model id.") from error
    except GatedRepoError as error:
        raise ModelError(f"{name} is gated: accept its terms on the Hub, and set HF_TOKEN.") from error
    except (OSError, httpx2.HTTPError) as error:
        raise _Unreached(f"The Hugging Face Hub could not be reached ({type(error).__name__})") from error


def read_hub(name: str) -> Checkpoint:
    """A Hub model at its revision's commit. Only its config and the header of its weights are downloaded."""
    try:
        with _asking_hub(name):
            return _read_listed(*_listed(name))
    except (_Unreached, _NoRevision) as error:
        cached = read_hub_cache(name)
        if cached and cached.download_bytes == 0:
            return cached
        if isinstance(error, _NoRevision):
            raise
        lacking = f"the tokenizer of {name}" if cached else name
        raise ModelError(f"{error}, and {lacking} is not on disk.") from error


def _listed_gguf(hub: HubName, info: Any) -> Checkpoint:
    if (path := hub.snapshot(info.sha)).is_file():
        return read_path(hub.id, path, info.sha)
    (file,) = (each for each in info.siblings if each.rfilename == hub.inside)
    header = gguf_files.listed_header(hub.id, info.gguf or {})
    described = _from_gguf(hub.id, info.sha, file.lfs and file.lfs.sha256, header)
    return replace(described, download_bytes=file.size or None)


def _read_listed(hub: HubName, info: Any, listed: dict[str, Any]) -> Checkpoint:
    from huggingface_hub import get_safetensors_metadata, parse_safetensors_file_metadata

    if gguf_files.is_gguf(hub.inside) and any(each.rfilename == hub.inside for each in info.siblings or ()):
        return _listed_gguf(hub, info)
    if hub.inside and not listed:
        raise ModelError(f"{hub.repository} has no subfolder or GGUF file {hub.inside!r}.")
    files, snapshot = needed_files(listed), hub.snapshot(info.sha)
    if not (has_model(files) or ADAPTER_CONFIG in files):
        if file := gguf_files.only_file(hub.id, listed):
            return _listed_gguf(replace(hub, inside=hub.path(file)), info)
        _refuse_parent(hub.id, listed)
    languages = _hub_languages(hub, info)
    if files and all((snapshot / file).exists() for file in files):
        return replace(read_folder(hub.id, snapshot, info.sha), languages=languages)
    described = _describe(hub.id, info.sha, files, lambda file: _small_file(hub, info.sha, file))
    weights = _weights_fingerprint(files, lambda file: listed[file].lfs and listed[file].lfs.sha256)
    unlisted = replace(described, download_bytes=None, weights=weights, languages=languages)
    if not has_model(files) or base_weights(files)[0].endswith(".bin"):
        return unlisted

    def read_headers() -> dict[str, Any]:
        if not hub.inside:
            return get_safetensors_metadata(info.id, revision=info.sha).files_metadata
        return {
            file: parse_safetensors_file_metadata(info.id, hub.path(file), revision=info.sha)
            for file in base_weights(files)
        }

    try:
        headers = _in_time(read_headers)
    except TimeoutError:  # a proxy may fetch the whole file before it serves the header
        return unlisted
    tensors = {key: item.parameter_count for file in headers.values() for key, item in file.tensors.items()}
    missing = sum(
        max(item.data_offsets[1] for item in file.tensors.values())
        for path, file in headers.items()
        if not (snapshot / path).exists()
    )
    return replace(unlisted, tensors=tensors, download_bytes=missing or None)


def _tokenizer_files(files: Iterable[str]) -> list[str]:
    """With the config, which can settle the tokenizer's class."""
    apart = (*_TENSORS, ".index.json", "trainer_state.json")
    own = (file for file in files if "/" not in file or file.startswith(_TEMPLATES))
    return [file for file in own if not file.endswith(apart)]


def tokenizer_revision(folder: Path) -> str:
    return fingerprint({file: content_revision(folder / file) for file in _tokenizer_files(files_in(folder))})


def find_tokenizer(name: str, *, live: bool) -> Tokenizer:
    """Pinned, and on disk. No weights are downloaded or read."""
    name = name.strip().removeprefix("hf:")
    if folder := local_path(name):
        found = Tokenizer(id=name, on_hub=False, revision=tokenizer_revision(folder))
    else:
        found = _hub_tokenizer(name, live)
    files = files_in(tokenizer_folder(found))
    if not (has_vocabulary(files) or "tokenizer_config.json" in files):
        raise ModelError(f"{name} is not a folder or a repository with a tokenizer's files.")
    return found


def _hub_tokenizer(name: str, live: bool) -> Tokenizer:
    why = "Hub look-ups are turned off"
    if live:
        try:
            with _asking_hub(name):
                hub, info, listed = _listed(name)
                for file in _tokenizer_files(needed_files(listed)):
                    _small_file(hub, info.sha, file)
            return Tokenizer(id=hub.id, on_hub=True, revision=info.sha)
        except (_Unreached, _NoRevision) as error:
            why = str(error).rstrip(".")
    for hub, commit in _copies(name):
        if has_vocabulary(files_in(hub.snapshot(commit))):
            return Tokenizer(id=hub.id, on_hub=True, revision=commit)
    raise ModelError(f"{why}, and the tokenizer of {name} is not on disk.")


def tokenizer_folder(tokenizer: Tokenizer) -> Path:
    return (
        _snapshot(tokenizer.id, tokenizer.revision) if tokenizer.on_hub else Path(tokenizer.id).expanduser()
    )


def download(name: str, revision: str, *, on_disk: bool, gguf: bool = False) -> Path:
    """Where a Hub model's folder or GGUF file at `revision` lies. A copy `on_disk` needs no look-up."""
    import httpx2
    from huggingface_hub import hf_hub_download, model_info

    hub = HubName.parse(name)
    repository, snapshot = hub.repository, hub.snapshot(revision)
    if snapshot.is_file() or (on_disk and (base_weights(files := files_in(snapshot)) or has_adapter(files))):
        return snapshot
    try:
        listed = model_info(repository, timeout=HUB_TIMEOUT)
        if listed.sha != revision:  # A mirror may list the newest commit only.
            listed = model_info(repository, revision=revision, timeout=HUB_TIMEOUT)
        paths = [hub.inside] if gguf else map(hub.path, needed_files(_within(hub, listed)))
        # `snapshot_download` hides a failed request, and returns whatever part of the model is on disk.
        with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
            list(pool.map(lambda path: hf_hub_download(repository, path, revision=revision), paths))
    except (OSError, httpx2.HTTPError) as error:
        raise ModelError(f"{name} could not be downloaded: {error}") from error
    return snapshot


def folders_of(model: ModelInfo) -> tuple[Path, Path]:
    """Where a model's own files lie, and its base's, after any download. They differ for a lone adapter.

    Of a GGUF model, each is the file.
    """
    if model.held:
        raise ModelError(f"{model.id} has no files. {SAVE_IT}")

    def fetched(name: str, revision: str | None, on_hub: bool) -> Path:
        if on_hub:
            return download(name, revision or "main", on_disk=model.download_bytes == 0, gguf=model.gguf)
        return Path(name).expanduser()

    if (named := model.tokenizer) and not tokenizer_folder(named).is_dir():  # as on a worker's machine
        find_tokenizer(named.pinned_name, live=True)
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
