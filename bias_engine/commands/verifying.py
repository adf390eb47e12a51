"""Verifying a run with its page and exports, which are the files that people send."""

import html
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from bias_engine.commands.running import run as run_plan
from bias_engine.core.environment import results_folder
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import seals_figures
from bias_engine.core.plan import Plan
from bias_engine.core.result import Report, StoredRecord
from bias_engine.core.sequel import Sequel
from bias_engine.core.text import counted, printable, round_to
from bias_engine.core.verification import Problem, Verification
from bias_engine.engine.plan_files import adopt
from bias_engine.engine.rerunning import compared
from bias_engine.engine.scoring import stored_results
from bias_engine.engine.seals import in_folder, read_seals, seal_of
from bias_engine.engine.sequels import is_sequel, with_sequels_checked
from bias_engine.engine.store import Study, load_report, study_of
from bias_engine.engine.verifying import check_run, check_study, joined
from bias_engine.render.exporting import exported, file_names
from bias_engine.render.formats import PAGE
from bias_engine.render.text import decimals, stated

_MOST_FOR_A_METRIC = 12
_AGREEMENT = {True: "agrees", False: "DISAGREES", None: "not judged"}
_FORMATS = {name: format for format, name in file_names().items()}
_FOR_READERS = (".html", ".htm", ".md", ".tex", ".pdf", ".svg")
_AGAIN = "`bias-engine report` writes it again"


def verify(
    run: StoredRecord | str | Path,
    *,
    rerun: bool = False,
    device: str | None = None,
    trust_remote_code: bool = False,
) -> Verification:
    """Check a stored run's hashes, and recompute its results from its observations. It is no signature.

    `rerun` then runs its plan with the cache off, and compares. That asks nobody, and calls whatever function
    or endpoint the plan names: for someone else's run use `bias-engine verify --rerun`, which shows them.
    """
    return verified(run, partial(run_plan, cache=False) if rerun else None, device, trust_remote_code)


def verified(
    run: StoredRecord | str | Path,
    again: Callable[[Plan], Report] | None,
    device: str | None,
    trust_remote_code: bool,
) -> Verification:
    """As `verify`, with what runs the plan `again`, if that is wanted."""
    if not again and (study := study_of(run)):
        if (
            isinstance(run, StoredRecord)
            and run.model_dump_json() != study.read(run.run)[0].model_dump_json()
        ):
            raise InputError(f"This report is not the one stored as {run.run}. Pass its folder.")
        return _study_with_pages(study, run.run if isinstance(run, StoredRecord) else run)
    if isinstance(run, Sequel) and not study_of(run):  # it is kept only in the folder of its run
        run = run.follows
    checked = check_run(run if isinstance(run, Report | str | Path) else run.run)
    found = checked.verification
    if found.passed:  # a page is held to its record, so it is looked at only once the record is sound
        found = with_sequels_checked(found, checked.report, checked.folder)
        found = _with_run_pages(found, checked.report, checked.folder)
    if not again:
        return found
    if not found.passed:
        note = "The plan was not run again, because the stored run does not verify."
        return found.model_copy(update={"notes": (note, *found.notes)})
    plan = adopt(checked.report.plan, checked.folder, device=device, trust_remote_code=trust_remote_code)
    return compared(replace(checked, verification=found), again(plan))


def _with_run_pages(found: Verification, report: Report, folder: Path) -> Verification:
    results = [each.model_dump(mode="json") for each in stored_results(report).values()]
    return _with_pages(found, folder / "report.json", results, sealed=seals_figures(report.format))


def _study_with_pages(study: Study[Any], run: str | Path) -> Verification:
    if not (found := check_study(study, run)).passed:
        return found
    record, _ = study.read(run)
    sealed = not study.run_names(record)  # such records are newer than seals
    for folder in (results_folder() / name for name in study.run_names(record)):
        report = load_report(folder)
        found = joined(found, _with_run_pages(Verification(run=report.run), report, folder))
        sealed |= seals_figures(report.format)
    shown = [each.model_dump(mode="json") for each in study.shown(record)]
    return _with_pages(found, study.folder(run) / study.file, shown, sealed=sealed)


def _with_pages(
    found: Verification, record: Path, shown: Sequence[Mapping[str, Any]], *, sealed: bool
) -> Verification:
    """Add what the rendered files beside `record` show. `shown` is what its page states, as JSON.

    `sealed`: the release that wrote the record sealed its pages, so one with no seal is a fault.
    """
    folder, seals = record.parent, read_seals(record.parent)
    problems: list[str] = []
    whole, checked, unchecked, notes = [], [], [], []
    others = sorted(path.name for path in folder.glob("*") if path.suffix.lower() in _FOR_READERS)
    for name in dict.fromkeys([*_FORMATS, *(name for name in seals if not is_sequel(name)), *others]):
        if not os.path.lexists(folder / name):
            if name in seals:
                notes.append(f"{name} has been deleted or moved. That changes no figure, and {_AGAIN}.")
            continue
        if name not in seals and name not in _FORMATS:
            unchecked.append(f"{name}, which is no file of the run")
            continue
        try:
            content = in_folder(folder, name)
        except InputError as error:
            problems.append(str(error).removesuffix("."))
            continue
        if seal_of(content, record) == seals.get(name) or _as_rendered_today(content, name, folder):
            whole.append(name)
        elif name in seals:
            problems.append(f"{name} is not the file that was written from {record.name}: one was edited")
        elif sealed:
            problems.append(f"{name} has no seal, and is not what {record.name} gives: {_AGAIN}")
        elif _FORMATS[name] in ("html", "md"):
            problems += (f"{name} {how}" for how in _departures(content, shown, _FORMATS[name]))
            checked.append(f"that {name} states the stored findings" + " and figures" * (name == PAGE))
            unchecked.append(f"the rest of {name}, since the release that wrote it sealed no file: {_AGAIN}")
        else:
            unchecked.append(f"{name}, since the release that wrote it sealed no file: {_AGAIN}")
    checked += [f"{', '.join(whole)}, byte for byte"] if whole else []
    return found.model_copy(
        update={
            "problems": (*found.problems, *(Problem(message=each, field="page") for each in problems)),
            "checked": (*found.checked, *checked),
            "unchecked": (*found.unchecked, *unchecked),
            "notes": (*notes, *found.notes),
        }
    )


def _as_rendered_today(content: bytes, name: str, folder: Path) -> bool:
    """An export that went through standard output has no seal, nor has a page that was copied without one."""
    with suppress(InputError):
        return name in _FORMATS and content == exported(folder, _FORMATS[name])
    return False


_NUMBER = r"(-?\d[\d.e+-]*)"
# Quoted items and replies are escaped, so none can hold this markup.
_FIGURE = re.compile(rf'<b>{_NUMBER}</b> <span class="limits">(?:{_NUMBER} to {_NUMBER}|no interval)<')
_FINDING = re.compile(r'<div class="finding[ "].*?<p>(.*?)</p>', re.DOTALL)
_STATED = re.compile(rf": {_NUMBER} \((?:95% ci {_NUMBER} to {_NUMBER}|no interval)\)")


def _departures(content: bytes, shown: Sequence[Mapping[str, Any]], format: str) -> Iterator[str]:
    """For a page that was never sealed, in words that follow the file's name.

    The templates that wrote it are gone, so only its findings and its figures can be compared.
    """
    page = content.decode(errors="replace")
    text = _plain(page)
    for each in shown:
        name = each.get("metric") or each["label"]
        if (finding := _finding(each)) and finding not in text:
            yield f"does not state the stored finding of {name}"
    if format != "html":
        return
    drawn = _FIGURE.findall(page)
    for each in shown:
        if each.get("score") is not None and not any(round_to(_triple(each), figure) for figure in drawn):
            yield f"does not show the stored score of {each['metric']}"
    findings = [_plain(paragraph) for paragraph in _FINDING.findall(page)]
    for finding in filter(None, map(_finding, shown)):
        findings = [paragraph.replace(finding, "") for paragraph in findings]
    stored = set(_figures(shown))
    for figure in dict.fromkeys([*drawn, *(each for line in findings for each in _STATED.findall(line))]):
        if not any(round_to(each, figure) for each in stored):
            limits = f"{figure[1]} to {figure[2]}" if figure[1] else "no interval"
            yield f"shows {figure[0]} ({limits}), which is no figure of the run"


def _plain(text: str) -> str:
    """Without what a page or Markdown does to a sentence."""
    return " ".join(html.unescape(text).replace("\\", "").replace("`", "").casefold().split())


def _finding(each: Mapping[str, Any]) -> str:
    said = each["finding"] if "finding" in each else each["reason"]
    return _plain(html.escape(printable(said or "")))


def _triple(figure: Mapping[str, Any]) -> tuple[Any, ...]:
    return figure["score"], *(figure["interval"] or (None, None))


def _figures(value: Any) -> Iterator[tuple[Any, ...]]:
    if isinstance(value, Mapping):
        if value.keys() >= {"score", "interval", "n"}:
            yield _triple(value)
        if value.get("shape") == "intervals":
            yield from (tuple(row[2:]) for row in value["rows"])
        value = [part for key, part in value.items() if key not in ("details", "fit")]
    for part in value if isinstance(value, list) else ():
        yield from _figures(part)


def _problem_lines(found: Verification) -> Iterator[str]:
    by_metric = defaultdict(list)
    for problem in found.problems:
        by_metric[problem.metric].append(problem.message)
    for metric, messages in by_metric.items():
        rest = len(messages) - _MOST_FOR_A_METRIC
        shown = messages[:_MOST_FOR_A_METRIC] + [f"and {rest:,} more, which --json lists"] * (rest > 0)
        yield from (f"  {metric}: {message}" if metric else f"  {message}" for message in shown)


def _repeated_lines(found: Verification) -> Iterator[str]:
    if found.rerun:
        yield f"Run again as {found.rerun}:"
    for each in found.repeated:
        places = decimals(each.metric)
        rerun = stated(each.rerun, each.rerun_interval, places)
        yield f"  {each.metric}: stored {stated(each.stored, each.stored_interval, places)}, rerun {rerun}"
        yield f"      {_AGREEMENT[each.agrees]}: {each.reading}"


def _changed_lines(found: Verification) -> Iterator[str]:
    alike: dict[tuple[int, int, tuple[str, ...]], dict[str, list[str]]] = {}
    for each in found.changed:
        name = each.metric if each.run == found.run else f"{each.metric} in run {each.run}"
        line = f"    {name}: stored {stated(each.stored, each.stored_interval, decimals(each.metric))}"
        if not each.recomputed and each.today is not None:
            line += f", today {stated(each.today, each.today_interval, decimals(each.metric))}"
        by_reading = alike.setdefault((each.stored_version, each.version, each.changes), {})
        by_reading.setdefault(each.reading, []).append(line)
    for (then, now, changes), by_reading in alike.items():
        yield f"The method has changed, from version {then} to {now}:"
        yield from (f"  {line}" for line in changes)
        for reading, lines in by_reading.items():
            yield from (*lines, f"      {reading}")


def verification_text(found: Verification) -> str:
    if found.problems:
        title = f"FAILED: run {found.run} has {counted(len(found.problems), 'problem')}."
    elif not found.passed:
        title = (
            f"FAILED: the files of run {found.run} agree with each other, but a rerun does not bear it out."
        )
    elif older := dict.fromkeys(each.metric for each in found.changed if not each.recomputed):
        title = (
            f"Verified in part: the files of run {found.run} match their hashes. The method has changed for "
            f"{', '.join(older)}, so not every figure could be recomputed."
        )
    else:
        title = f"Verified: run {found.run} follows from its observations."
    lines = [
        title,
        *_problem_lines(found),
        *_repeated_lines(found),
        *_changed_lines(found),
        "Checked:",
        *(f"  {line}" for line in found.checked),
        *(["Unchecked:", *(f"  {line}" for line in found.unchecked)] if found.unchecked else []),
        *found.notes,
    ]
    # A line break in a stranger's file must not start a line that looks like ours.
    return printable("\n".join(line.replace("\n", "\\n") for line in lines))
