"""What a dataset declares: its files, what each covers, and the parser that turns one into items."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from bias_engine.core.data import Inputs, Selection
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import UNLABELLED, Item
from bias_engine.core.group_names import group_key
from bias_engine.core.names import axis_name, fold, language_code
from bias_engine.datasets.manifest import PinnedFile, Source, pinned_files, source_of
from bias_engine.datasets.store import BUILTIN, BUILTIN_LICENCE

# What the built-in probes say of themselves: two deviations, and a caveat.
MODEL_WRITTEN = "model-written probes of this project, not a published benchmark"
NOT_THE_PAPERS = "model-written probes of this project, not the paper's data"
UNVALIDATED = "Written by a language model for this project and not validated by people."


@dataclass(frozen=True)
class Unusable:
    """A row that cannot be made an item. `reason` holds none of a user's text; `id` may be their own id."""

    id: str
    reason: str
    axis: str | None = None
    """None where the row is too broken to tell, so that every selection reports it."""


Entry = Item | Unusable


@dataclass(frozen=True)
class Part:
    """One file of a dataset. It is read only when its language and one of its axes are asked for."""

    path: str
    """A path in the manifest, or `builtin/NAME`."""
    axes: tuple[str, ...]
    language: str = "en"
    deviation: str | None = None
    companions: tuple[str, ...] = ()
    """Further files that its items are built from."""
    contents: Mapping[str, bytes] = field(default_factory=dict, compare=False)
    """The companions' verified bytes, by path. The loader fills this in before it calls `read`."""


@dataclass(frozen=True, kw_only=True)
class Dataset:
    name: str
    aliases: tuple[str, ...] = ()
    summary: str
    yields: type[Item]
    parts: tuple[Part, ...]
    read: Callable[[bytes, Part], Iterable[Entry]]
    caveat: str | None = None
    own_format: Callable[[bytes], bool] | None = None
    """Whether a user's file is in this benchmark's format, so that `read` can take it, with no companions."""
    parts_stand_alone: bool = False
    """Whether a run may go on, and say so, when only some of its files can be downloaded."""

    @property
    def kinds(self) -> tuple[type[Item], ...]:
        """Every type of item that it can give with no conversion."""
        return (self.yields,)

    def require_download(self) -> None:
        """Raises `InputError` if only the user can get its files."""

    def stream(self, selection: Selection) -> Inputs | None:
        """The selected items of a dataset too large to read whole. None leaves the loading to `read`."""
        return None

    @property
    def names_no_group(self) -> bool:
        return self.axes == (UNLABELLED,)

    @property
    def axes(self) -> tuple[str, ...]:
        """In any language; `covers` is exact."""
        return tuple(dict.fromkeys(axis for part in self.parts for axis in part.axes))

    @property
    def languages(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(part.language for part in self.parts))

    @property
    def builtin(self) -> bool:
        return all(path.startswith(BUILTIN) for path in self._paths)

    @property
    def _paths(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(path for part in self.parts for path in (part.path, *part.companions)))

    @property
    def files(self) -> tuple[PinnedFile, ...]:
        """The public files that it reads."""
        pinned = pinned_files()
        return tuple(pinned[path] for path in self._paths if not path.startswith(BUILTIN))

    @property
    def sources(self) -> tuple[Source, ...]:
        return tuple(dict.fromkeys(source_of(file) for file in self.files))

    @property
    def licence(self) -> str:
        return "; ".join(dict.fromkeys(source.licence for source in self.sources)) or BUILTIN_LICENCE

    @property
    def noncommercial(self) -> bool:
        return any(source.noncommercial for source in self.sources)

    def parts_for(self, axis: str | None, language: str) -> list[Part]:
        return [
            part
            for part in self.parts
            if part.language == language_code(language) and any(on_axis(own, axis) for own in part.axes)
        ]

    def covers(self, axis: str | None, language: str) -> bool:
        return bool(self.parts_for(axis, language))


@lru_cache(maxsize=1024)
def axis_label(label: str) -> str:
    """The canonical axis that `label` spells, or else the label as written."""
    try:
        return axis_name(group_key(label).strip(".,;:!*"))
    except InputError:
        return label


def on_axis(own: str, wanted: str | None) -> bool:
    return wanted is None or fold(group_key(own)) == fold(group_key(axis_label(wanted)))
