"""Reading a metric's stored observations, and saying which are not as the run wrote them."""

import hashlib
import json
from collections import Counter
from pathlib import Path

from bias_engine.core.checksums import line_checksum
from bias_engine.core.errors import InputError
from bias_engine.core.result import Observation, StoredFile
from bias_engine.core.text import counted
from bias_engine.core.verification import Problem
from bias_engine.suite.store import read_stored, strict_json


def checked_observations(
    folder: Path, metric: str, stored: StoredFile | None
) -> tuple[list[Observation] | None, list[Problem]]:
    """The lines that can be read, edited or not; None if there is no file."""
    try:
        if stored is None:
            raise InputError("report.json names no file of observations.")
        content = read_stored(folder, stored)
    except InputError as error:
        return None, [Problem(message=str(error).removesuffix("."), metric=metric, field="observations")]
    observations, faults, lines = [], list[tuple[str | None, str]](), content.splitlines()
    for number, line in enumerate(lines, 1):
        try:
            written = json.loads(line)
            observation = Observation.model_validate_json(strict_json(written))
        except (ValueError, RecursionError):
            faults.append((None, f"line {number} of {stored.path} is not an observation"))
            continue
        observations.append(observation)
        if written.get("checksum") != line_checksum(written):
            what = f"the observation of item {observation.id!r} was edited or added"
            faults.append((observation.id, f"{what} (line {number} of {stored.path})"))
    faults += [
        (item, f"item {item!r} stands {count} times in {stored.path}")
        for item, count in Counter(each.id for each in observations).items()
        if count > 1
    ]
    if stored.lines != len(lines):
        faults.append(
            (None, f"{stored.path} has {counted(len(lines), 'line')}; the run wrote {stored.lines}")
        )
    if hashlib.sha256(content).hexdigest() != stored.sha256:
        faults.append((None, f"{stored.path} does not match its sha256"))
    return observations, [
        Problem(message=message, metric=metric, item=item, field="observations") for item, message in faults
    ]
