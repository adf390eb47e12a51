"""The records that follow a run, kept in its folder as `sequels/<id>/<file>`, and what vouches for each.

The run's seals name every one, so that none can be taken away or replaced unnoticed.
"""

import functools
import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from bias_engine.core.discovery import in_modules
from bias_engine.core.environment import results_folder
from bias_engine.core.errors import BiasEngineError, InputError
from bias_engine.core.result import Report
from bias_engine.core.sequel import Sequel
from bias_engine.core.verification import Problem, Verification
from bias_engine.engine.seals import SEALS, add_seal, in_folder, read_seals, seal_of
from bias_engine.engine.store import RUN, Kind, Study
from bias_engine.engine.verifying import ROUNDING, check_study, differences

FOLDER = "sequels"
_ID = re.compile(r"[\w-]+")

S = TypeVar("S", bound=Sequel)


@dataclass(frozen=True)
class Derived(Kind[S]):
    """A sequel with no runs or folder of its own, which follows from the run and from what it holds."""

    again: Callable[[S, Report, Path], S | None]
    """Given the run and its folder. None if the method has changed since."""
    source: str
    """What it is recomputed from, in words."""


@dataclass(frozen=True)
class Kept:
    name: str
    """Its file's path in the run's folder."""
    sequel: Sequel | None = None
    """None unless it may be shown."""
    fault: str = ""
    checked: str = ""
    unchecked: str = ""
    """Each of the three follows the name in a sentence."""


@functools.cache
def sequel_kinds() -> list[Kind[Any]]:
    """A job declares one in a module named `study`."""
    return [kind for kind in in_modules("study", Kind) if issubclass(kind.model, Sequel)]


def keep(sequel: S, folder: Path) -> S:
    """In the folder of the run that it follows. Raises `OSError` or `BiasEngineError` if it is not taken."""
    kind = next(each for each in sequel_kinds() if isinstance(sequel, each.model))
    own = folder / FOLDER / sequel.run
    if not own.resolve().is_relative_to(folder.resolve()):
        raise OSError(0, f"{FOLDER} leads out of it")
    own.mkdir(parents=True, exist_ok=True)
    # Without its seal, a record that replaced an earlier one would look edited.
    if not os.access(folder, os.W_OK):
        raise OSError(0, "it is read-only")
    kept: S = kind.write(sequel, own)
    add_seal(f"{FOLDER}/{sequel.run}/{kind.file}", str(kept.checksum).encode(), folder / RUN.file)
    return kept


def is_sequel(name: str) -> bool:
    """Of a path in a run's folder."""
    return re.fullmatch(rf"{FOLDER}/[^/]+/[^/]+\.json", name) is not None


def kept_copy(kind: Kind[S], id: str, report: Report, folder: Path) -> S | None:
    """None if there is none. Raises `InputError` unless it is as it was kept."""
    name = f"{FOLDER}/{id}/{kind.file}"
    if not os.path.lexists(folder / name):
        return None
    try:
        return _intact(kind, name, report, folder)
    except InputError as error:
        raise InputError(f"{folder / name} {error}. Restore it, or move it away to start again.") from None


def _intact(kind: Kind[S], name: str, report: Report, folder: Path) -> S:
    try:
        content = json.loads(in_folder(folder, name))
        newer = content["format"] > kind.format
        sequel = None if newer else kind.read(folder / name)[0]
    except (InputError, ValueError, LookupError, TypeError, RecursionError):
        raise InputError(f"is damaged, or is not {kind.described}") from None
    if sequel is None:
        raise InputError("is from a newer Bias Engine")
    if sequel.checksum != kind.checksum(content):
        raise InputError("does not match its checksum: it was edited")
    if (sequel.follows, sequel.follows_checksum) != (report.run, report.checksum):
        raise InputError("follows another run than this one")
    sealed = seal_of(str(sequel.checksum).encode(), folder / RUN.file)
    if sequel.run != Path(name).parent.name or read_seals(folder).get(name, sealed) != sealed:
        raise InputError("is not the record that was kept there")
    return sequel


def examined(report: Report, folder: Path, *, with_runs: bool = False) -> Iterator[Kept]:
    """Every sequel that the folder has or had. `with_runs` also verifies the runs behind each."""
    seals = read_seals(folder)
    present = {path.relative_to(folder).as_posix() for path in folder.glob(f"{FOLDER}/*/*.json")}
    for name in sorted(present | set(filter(is_sequel, seals))):
        kind = next((each for each in sequel_kinds() if each.file == Path(name).name), None)
        if name not in present:
            yield Kept(
                name, fault=f"has been deleted or moved. If that was meant, take its line out of {SEALS}"
            )
        elif kind is None or not _ID.fullmatch(Path(name).parent.name):
            yield Kept(name, unchecked="is no record that this version knows")
        else:
            try:
                sequel = _intact(kind, name, report, folder)
                if isinstance(kind, Derived):
                    found = _recomputed(kind, name, sequel, report, folder)
                else:
                    found = _against_its_own(kind, name, sequel, with_runs)
            except InputError as error:
                found = Kept(name, fault=str(error))
            if found.unchecked and name not in seals:
                found = Kept(name, fault=f"has no seal, and {found.unchecked}")
            yield found


def _recomputed(kind: Derived[S], name: str, sequel: S, report: Report, folder: Path) -> Kept:
    try:
        again = kind.again(sequel, report, folder)
    except (BiasEngineError, ArithmeticError, LookupError, ValueError):
        raise InputError(f"cannot be recomputed from {kind.source}") from None
    if again is None:
        return Kept(name, sequel, unchecked="was not recomputed, since the method has changed")
    stored, expected = (each.model_dump(mode="json", exclude={"checksum"}) for each in (sequel, again))
    # Only the fields are named, since a value may quote a reply.
    if fields := {re.split(r"[.\[]", each.field)[0] for each in differences(stored, expected, ROUNDING)}:
        raise InputError(f"does not follow from {kind.source}, in its {', '.join(sorted(fields))}")
    return Kept(name, sequel, checked=f"recomputed from {kind.source}")


def _against_its_own(kind: Kind[Any], name: str, sequel: Sequel, with_runs: bool) -> Kept:
    own = results_folder() / sequel.run
    if not (own / kind.file).is_file():
        return Kept(name, sequel, unchecked=f"was not recomputed, since {sequel.run} is not at hand")
    try:
        record, written = kind.read(own)
    except InputError:
        raise InputError(f"is a copy of {sequel.run}, which is damaged") from None
    if record.checksum != sequel.checksum or kind.checksum(written) != sequel.checksum:
        raise InputError(f"is not the same as the record of {sequel.run}: one was edited")
    if with_runs and isinstance(kind, Study):
        if not all((results_folder() / run).is_dir() for run in kind.run_names(record)):
            return Kept(name, sequel, unchecked="was not recomputed, since not all its runs are at hand")
        if not check_study(kind, own).passed:
            raise InputError(f"does not follow from its runs: see `bias-engine verify {sequel.run}`")
    return Kept(name, sequel, checked="against its own folder and runs")


def sequels_of(folder: Path) -> list[Sequel]:
    """Those that are sound, the oldest first."""
    return in_order(list(examined(RUN.read(folder)[0], folder)))


def followed_in(report: Report) -> Path | None:
    """The run's folder, if anything has followed the run: where it was opened, or else under `results/`."""
    folders = filter(None, [report.loaded_from, results_folder() / report.run])
    return next((f for f in folders if (f / FOLDER).is_dir() or any(map(is_sequel, read_seals(f)))), None)


def overturning(report: Report) -> list[Sequel]:
    """The sound records that go against what the run found, the oldest first."""
    folder = followed_in(report)
    return [each for each in in_order(list(examined(report, folder))) if each.overturns] if folder else []


def in_order(kept: list[Kept]) -> list[Sequel]:
    return sorted((each.sequel for each in kept if each.sequel), key=lambda each: (each.created, each.run))


def with_sequels_checked(found: Verification, report: Report, folder: Path) -> Verification:
    kept = list(examined(report, folder, with_runs=True))
    problems = (Problem(message=f"{each.name} {each.fault}", field=FOLDER) for each in kept if each.fault)
    return found.model_copy(
        update={
            "problems": (*found.problems, *problems),
            "checked": (*found.checked, *(f"{each.name}, {each.checked}" for each in kept if each.checked)),
            "unchecked": (*found.unchecked, *(f"{e.name}, which {e.unchecked}" for e in kept if e.unchecked)),
        }
    )
