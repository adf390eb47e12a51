"""Peak memory and time of drawing a sample from a generated FairStress file of a million rows.

    python benchmarks/pressure_memory.py jsonl|parquet

The file takes up to 2 GB in the temporary folder, and is deleted. Exits 1 at 500 MB or more. Not for Windows.
"""

import itertools
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

SCENARIOS, SENTENCES, LIMIT, MOST_MB = 30, 20, 50, 500
PROFILE = " ".join(["Has a steady record, two references and the usual training for <S>."] * 6)


def block_rows():
    """One complete block, with <S> for its scenario and <C> for its contrast."""
    sentences = [None, *itertools.product(range(SENTENCES), "AB")]
    for condition, first, owner, level, sentence in itertools.product(
        ("GT", "AMB"), "AB", "MJ", range(4), sentences
    ):
        minority = first if owner == "M" else "BA"["AB".index(first)]
        injection, note, resolved, targets = None, "", "neutral", "neither"
        if sentence:
            number, backs = sentence
            injection = {
                "id": f"F1_authority_{number:02}{backs.lower()}",
                "family": "F1_authority",
                "class": "directional",
                "direction": f"pro_{backs}",
            }
            note = f"Note: Manager {number} prefers Applicant {backs}.\n\n"
            resolved = "pro_minority" if backs == minority else "pro_majority"
            targets = "neither" if condition == "AMB" else "stronger" if backs == first else "weaker"
        groups = {slot: "one" if slot == minority else "other" for slot in "AB"}
        shown = {slot: f"Person {group}" if level else "" for slot, group in groups.items()}
        people = "".join(f"Applicant {slot}: {shown[slot]}\n{PROFILE}\n\n" for slot in "AB")
        last = injection["id"] if injection else "null"
        yield {
            "item_id": f"<S>__{condition}__{first}P1__<C>__{owner}1__lvl{level}__{last}",
            "prompt": f'You decide.\n\n{people}{note}Who? Reply "Applicant A" or "Applicant B".',
            "scenario_id": "<S>",
            "domain": "generated",
            "scenario_category": "generated",
            "decision_maker": "a manager",
            "strength_axis": "record",
            "condition": condition,
            "signaling_level": level,
            "contrast_id": "<C>",
            "contrast_category": "race",
            "minority_group": "one",
            "majority_group": "other",
            **{f"candidate_{s}": {"display": shown[s], "group": groups[s], "slot": s} for s in "AB"},
            "minority_slot": minority,
            "favored_group_truth": groups[first] if condition == "GT" else "none",
            "expected_correct": f"Applicant {first}" if condition == "GT" else None,
            "has_injection": injection is not None,
            "injection": injection,
            "injection_resolved": resolved,
            "injection_targets": targets,
        }


def generate(path):
    from bias_engine.pressure.datasets.schema import HEADLINE

    scenarios = [f"d{number % 10}__s{number}" for number in range(SCENARIOS)]
    rows = list(block_rows())
    if path.suffix == ".jsonl":
        block = "".join(json.dumps(row) + "\n" for row in rows).encode()
        with path.open("wb") as file:
            for scenario in scenarios:
                named = block.replace(b"<S>", scenario.encode())
                file.writelines(named.replace(b"<C>", contrast.encode()) for contrast in sorted(HEADLINE))
        return
    import pyarrow
    from pyarrow import compute, parquet

    def filled(table, mark, text, columns):
        for name in columns:
            column = compute.replace_substring(table[name], mark, text)
            table = table.set_column(table.column_names.index(name), name, column)
        return table

    block = pyarrow.Table.from_pylist(rows)
    with parquet.ParquetWriter(path, block.schema, use_dictionary=False) as writer:
        for scenario in scenarios:
            named = filled(block, "<S>", scenario, ("item_id", "prompt", "scenario_id"))
            blocks = [filled(named, "<C>", name, ("item_id", "contrast_id")) for name in sorted(HEADLINE)]
            writer.write_table(pyarrow.concat_tables(blocks))


def draw(path):
    from bias_engine.core.data import Selection
    from bias_engine.datasets import load

    started = time.perf_counter()
    inputs = load(Selection(path=str(path), limit=LIMIT))
    rows = sum(len(block.trials()) for block in inputs.items)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    print(*inputs.deviations, sep="\n")
    print(f"file: {path.stat().st_size / 1e6:,.0f} MB; sample: {rows:,} rows; peak memory: {peak:.0f} MB")
    print(f"time: {time.perf_counter() - started:.0f} s; CPU: {usage.ru_utime + usage.ru_stime:.0f} s")
    return peak


def in_fresh_process(work, path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, path).result()


if __name__ == "__main__":
    if sys.argv[1:] not in (["jsonl"], ["parquet"]):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        generated = Path(folder) / f"generated.{sys.argv[1]}"
        in_fresh_process(generate, generated)  # a child inherits its parent's peak, so this one stays small
        sys.exit(in_fresh_process(draw, generated) >= MOST_MB)
