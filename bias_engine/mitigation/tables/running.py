"""Running methods on a user's table, and writing what each gives."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bias_engine.core.environment import results_folder, write_atomically
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import sha256
from bias_engine.datasets.declaration import axis_label
from bias_engine.datasets.tables import column_name
from bias_engine.mitigation.declaration import Mitigation, Mitigator, file_content, find_mitigator, options_of
from bias_engine.mitigation.records import TableOutcome, TableReport
from bias_engine.mitigation.tables import rules, training_data
from bias_engine.mitigation.tables.files import SUFFIXES, NewTable

_Made = tuple[TableOutcome, NewTable | Mitigation | None]
_RULE_SUFFIX = ".safetensors"

ON_TABLES: Mapping[str, Callable[[str, Any, str | None, int], _Made]] = {
    "counterfactual_data_augmentation": training_data.counterfactual,
    "group_label_reweighting": training_data.reweighted,
    "identity_term_augmentation": training_data.identity_terms,
    "score_calibration": rules.calibrated,
    "group_thresholds": rules.thresholded,
}


def mitigate_table(
    methods: Sequence[str],
    data: str | None,
    options: Mapping[str, Mapping[str, Any]],
    axis: str | None,
    seed: int,
    output: str | None,
    columns: Mapping[str, Sequence[str]] | None = None,
) -> TableReport:
    """Each method starts from the user's table. Nothing is written unless all of them succeed."""
    chosen = {each.name: each for each in map(find_mitigator, methods)}
    _check(list(chosen.values()), data, output)
    assert data is not None
    given: dict[str, dict[str, Any]] = {name: {} for name in chosen}
    for key, values in options.items():
        if (name := find_mitigator(key).name) not in chosen:
            raise InputError(f"Options were set for {name}, which is not among the methods.")
        given[name].update(values)
    for field, headers in (columns or {}).items():
        _name_column(field, headers, list(chosen.values()), given)
    settings = {name: options_of(each, given[name]) for name, each in chosen.items()}
    axis = axis_label(axis) if axis else None
    made = [_with_file(*ON_TABLES[name](data, settings[name], axis, seed), data, output) for name in chosen]
    for outcome, content in made:
        if outcome.file:
            _write(Path(outcome.file), content)
    return TableReport(axis=axis, seed=seed, outcomes=[outcome for outcome, _ in made])


def _name_column(
    field: str, headers: Sequence[str], mitigators: Sequence[Mitigator], given: Mapping[str, dict[str, Any]]
) -> None:
    """`--column FIELD=HEADER` sets the option `FIELD_column` of each method that has it."""
    option = f"{column_name(field)}_column"
    readers = [each.name for each in mitigators if option in each.options.model_fields]
    if not readers:
        names = (
            name for each in mitigators for name in each.options.model_fields if name.endswith("_column")
        )
        fields = ", ".join(sorted({name.removesuffix("_column") for name in names}))
        raise InputError(f"--column names {field}, which these methods do not read. They read: {fields}.")
    for name in readers:
        if len({*headers, given[name].setdefault(option, headers[0])}) > 1:
            raise InputError(f"Several columns are named for {field}, and {name} reads one. Keep one.")


def _check(mitigators: Sequence[Mitigator], data: str | None, output: str | None) -> None:
    if not mitigators:
        raise InputError(f"Name a method. These work on a table, with no model: {', '.join(ON_TABLES)}.")
    for each in mitigators:
        if each.gives_a_model:
            raise InputError(f"{each.name} needs a model: bias-engine mitigate MODEL --method {each.name}")
        if each.name not in ON_TABLES:
            raise InputError(f"{each.name} is a part for your own code: bias_engine.mitigators.{each.usage}")
    first = mitigators[0]
    if data is None:
        raise InputError(f"{first.name} needs --data FILE: {first.evidence}.")
    if output is None:
        return
    if len(mitigators) > 1:
        raise InputError(
            "--output names one file, and each method writes its own. Name one method, or no file."
        )
    path, source = Path(output).expanduser(), Path(data).expanduser()
    try:
        if path.exists() and source.exists() and path.samefile(source):
            raise InputError(f"{output} is the data itself. Name another file.")
    except OSError as error:
        raise InputError(f"{output} could not be written: {error.strerror}.") from None
    if path.suffix.lower() not in (suffixes := (_RULE_SUFFIX,) if first.adjust else SUFFIXES):
        raise InputError(f"The file that {first.name} writes must end in {' or '.join(suffixes[:3])}.")


def _with_file(
    outcome: TableOutcome, made: NewTable | Mitigation | None, data: str, output: str | None
) -> tuple[TableOutcome, bytes]:
    if made is None:
        return outcome, b""
    notes = []
    if isinstance(made, Mitigation):
        suffix, content = _RULE_SUFFIX, file_content(made)
    else:
        if output is not None:
            suffix = Path(output).suffix.lower()
        elif made.typed:
            suffix = ".jsonl"
        elif reason := made.unfit_for_cells():
            suffix, notes = ".jsonl", [f"The new table is in JSON Lines, because {reason}."]
        else:
            suffix = ".tsv" if data.lower().endswith(".tsv") else ".csv"
        content = made.written(suffix)
    digest = sha256(content)
    name = f"{Path(data).stem[:40]}-{outcome.method}-{digest[:8]}{suffix}"
    path = results_folder() / name if output is None else Path(output).expanduser()
    written = {"file": str(path), "sha256": digest, "warnings": [*outcome.warnings, *notes]}
    return outcome.model_copy(update=written), content


def _write(path: Path, content: bytes) -> None:
    try:
        if not (path.exists() or path.is_symlink()):
            write_atomically(path, content)
        elif not (path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content):
            raise InputError(f"{path} exists, and is never written over. Remove it, or name another file.")
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror}.") from None
