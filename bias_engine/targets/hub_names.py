"""`OWNER/NAME[/SUBFOLDER][@REVISION]`, and the copies of such a model that the Hub's cache holds."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bias_engine.core.environment import write_atomically
from bias_engine.core.errors import ModelError

_PART = re.compile(r"(?!\.+$)[^\x00-\x1f\\:@]+")
_COMMIT = re.compile(r"[0-9a-f]{7,40}")
_OURS = "bias-engine"
"""Our notes of what a revision meant. transformers' own must go on naming the copies that it downloaded."""


@dataclass(frozen=True)
class HubName:
    repository: str
    inside: str = ""
    """A subfolder, or a GGUF file."""
    ref: str | None = None
    """A branch, a tag or a commit."""

    @classmethod
    def parse(cls, text: str) -> Self:
        name, at, ref = text.partition("@")
        parts = name.rstrip("/").split("/")
        if ref.lower().startswith(("http://", "https://")):  # not repeated, since an address may hold a key
            raise ModelError("Only a judge is written MODEL@URL. Give this model's server with --api-base.")
        if not all(map(_PART.fullmatch, [*parts, *(ref.split("/") if at else ())])):
            raise ModelError(
                f"{text!r} is neither a folder nor a valid Hugging Face model id. "
                "Write OWNER/NAME, then any /SUBFOLDER, then any @REVISION."
            )
        return cls("/".join(parts[:2]), "/".join(parts[2:]), ref or None)

    @property
    def id(self) -> str:
        return f"{self.repository}/{self.inside}" if self.inside else self.repository

    def path(self, file: str) -> str:
        """Within the repository."""
        return f"{self.inside}/{file}" if self.inside else file

    def is_commit(self, commit: str) -> bool:
        return bool(self.ref and _COMMIT.fullmatch(self.ref) and commit.startswith(self.ref))

    @property
    def _cached(self) -> Path:
        from huggingface_hub import constants

        return Path(constants.HF_HUB_CACHE, f"models--{self.repository.replace('/', '--')}")

    def snapshot(self, commit: str) -> Path:
        """Where the folder or file lies once it is downloaded."""
        return self._cached / "snapshots" / commit / self.inside

    def remember(self, commit: str) -> None:
        with suppress(OSError):  # a shared cache may be read-only
            write_atomically(self._cached / "refs" / _OURS / (self.ref or "main"), commit.encode())

    def commits_on_disk(self) -> list[str]:
        """Those that the name may mean, the last downloaded first. Another branch's copy never stands in."""
        folder = self._cached / "refs"
        refs = [
            (path.relative_to(folder).as_posix().removeprefix(f"{_OURS}/"), path.read_text("latin-1").strip())
            for path in folder.rglob("*")
            if path.is_file()
        ]
        snapshots = sorted(self._cached.glob("snapshots/*"), key=lambda path: -path.stat().st_mtime)
        commits = [path.name for path in snapshots]
        named = [each for each in commits if (self.ref or "main", each) in refs or self.is_commit(each)]
        unnamed = [each for each in commits if each not in {commit for _, commit in refs}]
        return named if self.ref else named + unnamed


def local_path(name: str, *, is_path: bool = False) -> Path | None:
    """The file or folder that a name means, or None if it is for the Hub. An `@` in a path is part of it."""
    if (path := Path(name).expanduser()).exists():
        return path
    before = name.rpartition("@")[0]
    if before and not is_path and Path(before).expanduser().exists():
        raise ModelError(
            f"{before} is on this disk, and only a model on the Hub has revisions. Name the folder of the "
            "checkpoint that you want."
        )
    first, *rest = name.partition("@")[0].split("/")
    if is_path or name.startswith((".", "~")) or path.is_absolute() or (rest[1:] and Path(first).is_dir()):
        raise ModelError(f"There is no model folder or file at {name}.")
    return None
