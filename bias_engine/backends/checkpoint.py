"""Reading a transformers checkpoint's description, on the Hub or in a folder, without loading its weights."""

import json
import math
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from bias_engine.core.errors import ModelError
from bias_engine.core.hashing import file_sha256, fingerprint
from bias_engine.core.model import ModelInfo

HUB_TIMEOUT = 10.0
_DOWNLOADS_AT_ONCE = 8
_SMALL_FILES = (".json", ".txt", ".model", ".jinja", ".py", ".tiktoken", ".spm", ".codes")
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "vocab.json", "tekken.json", ".model", ".tiktoken", ".spm")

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


def needed_files(names: Iterable[str]) -> tuple[str, ...]:
    """The files that decide what a model answers: one set of weights, its config and its tokenizer."""
    # A sentence encoder keeps its later stages in numbered folders, such as `1_Pooling`.
    names = sorted(name for name in names if "/" not in name or name[0].isdigit())
    safe = [name for name in names if name.startswith("model") and name.endswith(".safetensors")]
    pickled = [name for name in names if name.startswith("pytorch_model") and name.endswith(".bin")]
    staged = [name for name in names if "/" in name and name.endswith((".safetensors", ".bin"))]
    return (*(safe or pickled), *staged, *(name for name in names if name.endswith(_SMALL_FILES)))


def _weights(files: Iterable[str]) -> list[str]:
    return [name for name in files if "/" not in name and name.endswith((".safetensors", ".bin"))]


def _files_in(folder: Path) -> tuple[str, ...]:
    paths = [*folder.glob("*"), *folder.glob("[0-9]*/*")]
    return needed_files(path.relative_to(folder).as_posix() for path in paths if path.is_file())


@cache
def _remembered_sha256(path: Path, stamp: tuple[int, ...]) -> str:
    return file_sha256(path)


def content_revision(path: Path) -> str:
    """The sha256 of a file, or of the files in a folder that decide what the model answers."""
    if path.is_dir():
        return fingerprint({name: content_revision(path / name) for name in _files_in(path)})
    status = path.stat()
    stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _remembered_sha256(path.resolve(), stamp)


def _weights_fingerprint(files: Iterable[str], sha256_of: Callable[[str], str | None]) -> str | None:
    """The same for the same weight files, wherever they lie and whatever lies beside them."""
    hashes = [sha256_of(name) or "" for name in files if name.endswith((".safetensors", ".bin"))]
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


def _describe(name: str, files: tuple[str, ...], locate: Callable[[str], Path]) -> tuple[dict[str, Any], str]:
    """The config and the chat template."""
    if "config.json" not in files or not _weights(files):
        hint = (
            " It holds an adapter: merge that into its base model." if "adapter_config.json" in files else ""
        )
        raise ModelError(
            f"{name} is not a transformers checkpoint: it needs config.json, and weights in "
            f"model.safetensors or pytorch_model.bin.{hint}"
        )

    def read(file: str) -> dict[str, Any]:
        try:
            return dict(json.loads(locate(file).read_bytes())) if file in files else {}
        except (ValueError, TypeError) as error:
            raise ModelError(f"{file} of {name} is not a JSON object: {error}") from error

    if "chat_template.jinja" in files:
        return read("config.json"), locate("chat_template.jinja").read_text("utf-8", "replace")
    template = read("tokenizer_config.json").get("chat_template") or ""
    if isinstance(template, list):
        template = next((each["template"] for each in template if each["name"] == "default"), "")
    return read("config.json"), template


def read_folder(name: str, folder: Path, revision: str | None = None) -> Checkpoint:
    files = _files_in(folder)
    config, template = _describe(name, files, folder.joinpath)
    tensors = {key: size for file in _weights(files) for key, size in _tensors_in(folder / file).items()}
    # The Hub's cache links each weight file to one named by its sha256. A folder's hashes are remembered.
    weights = _weights_fingerprint(
        files, lambda file: (folder / file).resolve().name if revision else content_revision(folder / file)
    )
    return Checkpoint(
        name, revision or content_revision(folder), files, config, template, tensors, 0, weights
    )


def _spellings(name: str) -> list[str]:
    # sentence-transformers taught its users to leave out the owner of its own models.
    return [name] if "/" in name else [name, f"sentence-transformers/{name}"]


def _snapshot(repository: str, revision: str) -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots", revision)


def saved_config(model: ModelInfo) -> dict[str, Any]:
    """The config of an inspected model. Inspection leaves it on disk."""
    on_hub = model.source == "hub"
    folder = _snapshot(model.id, model.revision or "main") if on_hub else Path(model.id).expanduser()
    try:
        return dict(json.loads((folder / "config.json").read_bytes()))
    except (OSError, ValueError) as error:
        raise ModelError(f"The config of {model.id} could not be read: {error}") from error


def read_hub_cache(name: str) -> Checkpoint | None:
    """The most recently downloaded copy of a Hub model, with no look-up."""
    from huggingface_hub import constants

    cache_root = Path(constants.HF_HUB_CACHE)
    # A name without an owner, such as `gpt2`, is cached under the owner that the Hub redirects it to.
    owners = ("google-bert", "distilbert", "openai-community", "FacebookAI", "google-t5", "albert")
    names = _spellings(name) + ([] if "/" in name else [f"{owner}/{name}" for owner in owners])
    partial = None
    for repository in names:
        snapshots = (cache_root / f"models--{repository.replace('/', '--')}" / "snapshots").glob("*")
        for snapshot in sorted(snapshots, key=lambda path: path.stat().st_mtime, reverse=True):
            files = _files_in(snapshot)
            if "config.json" not in files or not _weights(files):
                continue
            found = read_folder(repository, snapshot, snapshot.name)
            if any(file.endswith(_VOCABULARIES) for file in files):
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

    try:
        if live:
            return bool(_in_time(lambda: _look_up(name)))
    except (ModelError, OSError, ValueError, httpx2.HTTPError):
        pass
    return _snapshot(name, "").is_dir()


def read_hub(name: str) -> Checkpoint:
    """A Hub model at its current commit. Only its config and the header of its weights are downloaded."""
    import httpx2
    from huggingface_hub import get_safetensors_metadata, hf_hub_download
    from huggingface_hub.errors import GatedRepoError, HFValidationError
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    try:
        info = _in_time(lambda: _look_up(name))
        files = needed_files(sibling.rfilename for sibling in info.siblings or ())
        snapshot = _snapshot(info.id, info.sha)
        if _weights(files) and all((snapshot / file).exists() for file in files):
            return read_folder(info.id, snapshot, info.sha)
        with disable_progress_bars():
            config, template = _describe(
                info.id,
                files,
                lambda file: Path(_in_time(lambda: hf_hub_download(info.id, file, revision=info.sha))),
            )
        listed = {sibling.rfilename: sibling.lfs.sha256 for sibling in info.siblings if sibling.lfs}
        unlisted = Checkpoint(
            info.id, info.sha, files, config, template, None, None, _weights_fingerprint(files, listed.get)
        )
        if _weights(files)[0].endswith(".bin"):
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
    if on_disk and _weights(_files_in(snapshot)):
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
