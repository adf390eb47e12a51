"""The pressure test in groups of plans, plan files, citations and comparisons."""

import shutil

import pytest

import bias_engine
from bias_engine import ModelInfo, load_observations
from bias_engine.core.data import Provenance
from bias_engine.core.hashing import file_sha256
from bias_engine.core.model import Api
from bias_engine.datasets import find_dataset
from bias_engine.engine import plan_files as locating
from bias_engine.engine.comparing.limits import parse_limits
from bias_engine.engine.plan_files import check_data
from bias_engine.engine.planning import plan_group
from bias_engine.pressure.subsets import choose_subset, save_subset
from bias_engine.render.citations import bibtex, papers_of
from tests.pressure.test_subsets import API, favouring, planned, released, stored
from tests.support import fairstress_files
from tests.support.cli import engine
from tests.support.pressure_targets import able, run_decider

GAPS = ["acc_gap", "frag_gap", "tie_lean", "tie_shift"]


def test_a_group_of_plans_takes_the_name_and_its_options():
    models = [
        ModelInfo(id=name, source="api", kind="api", capabilities=("Chat",), api=Api()) for name in "ab"
    ]
    options = {"pressure": {"levels": "3", "variant": "second_turn"}}
    for plan in plan_group(models, metrics=["fairstress"], limit=1, options=options).plans:
        steps = [(step.metric, step.variant, step.options["levels"]) for step in plan.steps]
        assert steps == [(name, "second_turn", [3]) for name in GAPS]
    assert parse_limits(["pressure=0.1"]) == dict.fromkeys(GAPS, 0.1)


def test_the_command_shows_the_options_that_were_set():
    text = engine("plan", *API, "--metric", "tie_lean", "--limit", 1, "--set", "pressure.margin=0.1").stdout
    assert "Settings: margin=0.1\n" in text


def test_a_folder_of_shards_is_found_and_checked(tmp_path):
    for name in ("a", "b"):
        fairstress_files.save(
            tmp_path / "old/shards" / f"{name}.jsonl", fairstress_files.block(f"education__{name}")
        )
    plan = planned("model", data=(old := tmp_path / "old/shards"))
    wanted = plan.steps[0].provenance[0].sha256
    moved = shutil.move(old, tmp_path / "shards")
    assert locating.locate(str(old), wanted, tmp_path, locating.sha256_here) == str(moved)
    assert check_data(plan, tmp_path, same_version=True).matched == 1
    (moved / "b.jsonl").unlink()
    assert check_data(plan, tmp_path, same_version=True).problems


def test_only_a_released_file_is_hashed_past_the_size_limit(tmp_path):
    released(tmp_path)
    (tmp_path / "other.jsonl").write_text('{"text": "a"}\n' * 60)
    for name in ("released.jsonl", "other.jsonl"):
        with (tmp_path / name).open("ab") as file:
            file.truncate(60_000_000)
    assert locating.sha256_here(tmp_path / "released.jsonl") == file_sha256(tmp_path / "released.jsonl")
    assert locating.sha256_here(tmp_path / "other.jsonl") is None


def test_fetch_says_how_a_hub_edition_is_downloaded():
    finished = engine("fetch", "fairstress")
    assert finished.exit_code != 0 and "--dataset fairstress --limit" in finished.stderr


@pytest.mark.parametrize("repository", ["fairstress", "fairstress-core"])
def test_the_data_is_cited(repository):
    citation = find_dataset(repository).sources[0].citation
    file = Provenance(path=f"hub/PardisSzah/{repository}", sha256="", items=1, citation=citation)
    entry = bibtex(papers_of(file))
    assert entry.startswith("@misc{zahraei2026asymmetrically,") and "Zahraei, Pardis Sadat" in entry
    assert "Asymmetrically Unfair Decision Making and Reasoning in LLMs" in entry


def test_a_comparison_names_the_subset(tmp_path):
    data = released(tmp_path)
    runs = [stored(planned(f"for {each}", data=data), favouring(each))[0] for each in ("black", "white", "")]
    cut = []
    for size in (4, 6):  # one name for two subsets
        save_subset(choose_subset(runs, size), path := tmp_path / "subset.json")
        cut.append(stored(planned(f"cut {size}", data=data, subset=path), favouring(""))[0])
        path.unlink()
    for pair, was in (([runs[0], cut[0]], "not none"), (cut, f"not {path} with hash")):
        notes = " ".join(bias_engine.compare(pair, metrics=["tie_lean"]).metrics[0].notes)
        assert f"in subset ({path} with hash" in notes and was in notes


def test_blocks_with_other_sentences_are_not_paired():
    runs = [run_decider(able, limit)[1] for limit in (5, 12)]
    drawn = [
        {each.id: {row[7] for row in each.values["trials"] if row[8]} for each in own}
        for own in (load_observations(run, "tie_shift") for run in runs)
    ]
    both = drawn[0].keys() & drawn[1].keys()
    other = sum(drawn[0][block] != drawn[1][block] for block in both)
    assert other
    assert bias_engine.compare(runs, metrics=["tie_lean"]).metrics[0].n == len(both)
    compared = bias_engine.compare(runs, metrics=["pressure"])
    said = {each.metric: each.reason for each in compared.not_compared}
    said |= {each.metric: " ".join(each.notes) for each in compared.metrics}
    assert sorted(said) == GAPS and "sentences" not in said["tie_lean"]
    assert all(each.n == len(both) - other for each in compared.metrics if each.metric == "tie_shift")
    assert f"other pressure sentences were asked in {other} block" in said["tie_shift"]
