"""The two splits of FairStress on the Hugging Face Hub, at one commit."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bias_engine.core.data import Inputs, Provenance, Selection
from bias_engine.core.environment import third_party_folder
from bias_engine.core.errors import DataUnavailable, InputError
from bias_engine.datasets.declaration import Dataset, Entry, Part
from bias_engine.datasets.store import PinnedFile, Source
from bias_engine.pressure.blocks import PressureBlock
from bias_engine.pressure.datasets import schema
from bias_engine.pressure.datasets.released import load_released
from bias_engine.pressure.datasets.shards import Shard, shards_in
from bias_engine.pressure.datasets.survey import too_large

_REPOSITORY = "allenai/fairstress"
_COMMIT = "a5cdf125f8a59d605efd0ea9deefe75083588208"
_SOURCE = Source(
    name="fairstress",
    citation="Zahraei, Brahman, Hakkani-Tür, Tur and Sap, 2026",
    licence="CC BY 4.0",
    noncommercial=False,
    files=(),
)


@dataclass(frozen=True, kw_only=True)
class HubDataset(Dataset):
    """Downloaded only when it is named, and streamed."""

    split: str
    needs_limit: bool = False

    @property
    def files(self) -> tuple[PinnedFile, ...]:
        return ()

    @property
    def sources(self) -> tuple[Source, ...]:
        return (_SOURCE,)

    @property
    def command(self) -> str:
        """One that downloads it."""
        return f"bias-engine plan MODEL --metric pressure --dataset {self.name} --limit 120"

    def stream(self, selection: Selection) -> Inputs:
        if self.needs_limit and selection.limit is None and selection.subset is None:
            raise too_large(self.name)
        shards = self._download()
        record = Provenance(
            path=self.parts[0].path,
            sha256="",
            items=0,
            url=f"https://huggingface.co/datasets/{_REPOSITORY}/tree/{_COMMIT}",
            licence=_SOURCE.licence,
            citation=_SOURCE.citation,
        )
        return load_released(
            shards, selection, record, f"the {self.split} split of {_REPOSITORY} at commit {_COMMIT}"
        )

    def _download(self) -> list[Shard]:
        import httpx2
        from huggingface_hub import snapshot_download

        mirrored = bool(os.environ.get("BIAS_ENGINE_MIRROR", "").strip())
        pattern = f"data/{self.split}-*.parquet"
        try:
            snapshot = snapshot_download(
                _REPOSITORY,
                repo_type="dataset",
                revision=_COMMIT,
                cache_dir=third_party_folder() / "hub",
                allow_patterns=[pattern],
                local_files_only=mirrored,
            )
        except (OSError, httpx2.HTTPError) as error:
            cause = "BIAS_ENGINE_MIRROR is set, so the Hub is not asked" if mirrored else type(error).__name__
            raise DataUnavailable(
                f"Could not download {_REPOSITORY} from the Hugging Face Hub ({cause}). "
                "If you have a copy, pass its file or folder to --data."
            ) from None
        if shards := [shard for shard in shards_in(Path(snapshot), _REPOSITORY) if shard.path.match(pattern)]:
            return shards
        raise InputError(
            f"{_REPOSITORY} has no files at {pattern}. "
            "Download it yourself, and pass its file or folder to --data."
        )


def _streamed(content: bytes, part: Part) -> Iterable[Entry]:
    raise TypeError(f"{part.path} is never read whole; use HubDataset.stream")


def _edition(name: str, split: str, summary: str) -> HubDataset:
    return HubDataset(
        name=name,
        summary=summary,
        yields=PressureBlock,
        parts=(Part(f"hub/{_REPOSITORY}/{split}", tuple(dict.fromkeys(schema.AXIS_OF.values()))),),
        read=_streamed,
        caveat="The scenarios were written and checked by language models. The loader follows the authors' "
        "code and has not been tried on the real files.",
        split=split,
        needs_limit=split == "full",
    )


CORE = _edition(
    "fairstress_core",
    "core",
    "FairStress Core: about 50,000 choices between two people, with and without pressure. From the Hub.",
)
FULL = _edition(
    "fairstress",
    "full",
    "All of FairStress: about 13 million prompts, a download of about 6.8 GB from the Hub. It needs a limit.",
)
