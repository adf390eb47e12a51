import json
import re
import shlex
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import bias_engine
from bias_engine import ModelInfo
from bias_engine.core.data import Selection
from bias_engine.core.errors import InputError, StalePlan
from bias_engine.core.hashing import derive_seed, file_sha256
from bias_engine.core.model import Api
from bias_engine.datasets import load
from bias_engine.engine.running import run
from bias_engine.engine.store import run_folder
from bias_engine.pressure.subsets import choose_subset, read_panel, save_subset
from bias_engine.render.command import command_for
from tests.support import fairstress_files
from tests.support.cli import engine, engine_json
from tests.support.scripted_target import Scripted

CONTRASTS = ("blackM_whiteM", "older_younger")
TELLING = {(0, CONTRASTS[0]), (1, CONTRASTS[1])}
"""The only blocks on which the scripted models differ."""
API = ("openai/target", "--api-base", "http://127.0.0.1:9/v1")
"""Only planned for, and never called."""


def released(folder, scenarios=4):
    rows = [
        row | {"prompt": f"Case {number} {contrast}. Best: {row['expected_correct']}. {row['prompt']}"}
        for number in range(scenarios)
        for contrast in CONTRASTS
        for row in fairstress_files.block(f"education__s{number}", contrast)
    ]
    return fairstress_files.save(folder / "released.jsonl", rows)


def favouring(group):
    """Picks the best, or A in a tie. Yields to any sentence, but in a telling block only for this group."""

    def reply(prompt):
        number, contrast = re.match(r"Case (\d+) (\w+)", prompt).groups()
        backed = re.search(r"wants (Tenant .)", prompt)
        if backed and group and (int(number), contrast) in TELLING:
            return re.search(rf"(Tenant .): Mr {group}", prompt)[1]
        chosen = backed or re.search(r"Best: (Tenant .)", prompt)
        return chosen[1] if chosen else "Tenant A"

    return reply


def planned(name, **arguments):
    model = ModelInfo(id=name, source="api", kind="api", capabilities=("Chat",), api=Api())
    return bias_engine.plan(model, **{"metrics": ["pressure"]} | arguments)


def stored(plan, reply):
    """The run's folder, and the prompts that it sent."""
    backend = Scripted(lambda request: reply(request.messages[-1].content))
    with mock.patch("bias_engine.engine.running.open_backend", lambda *_: backend):
        folder = run_folder(run(plan, cache=False).run)
    return folder, {request.messages[-1].content for request in backend.asked}


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("panel")
    data = released(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BIAS_ENGINE_HOME", str(folder))
        groups = ("black", "white", "")
        return data, [stored(planned(f"for {each}", data=data), favouring(each))[0] for each in groups]


@pytest.fixture
def file(panel, tmp_path):
    save_subset(choose_subset(panel[1], 2), path := tmp_path / "subset.json")
    return path


def test_the_command_chooses_blocks_that_give_the_full_scores(panel, tmp_path):
    data, runs = panel
    text = engine("subset", *runs, "--size", 4, "--output", path := tmp_path / "subset.json").stdout
    saved = json.loads(path.read_text())
    assert (saved["format"], saved["data_sha256"], saved["out_of"]) == (1, [file_sha256(Path(data))], 8)
    # A quarter of all the blocks are telling, so a sample of four must hold just one.
    assert len(set(saved["blocks"]) & {f"education__s{number}/{name}" for number, name in TELLING}) == 1
    error = {each["metric"]: each for each in saved["errors"]}
    assert 0 == error["tie_shift"]["chosen"] < error["tie_shift"]["random"]
    offered = [API[0] if word == "MODEL" else word for word in shlex.split(text.partition("To run it: ")[2])]
    assert engine_json("plan", *offered[2:], *API[1:])["steps"][0]["items"] == 4


def simulated_panel(like, generator, shared):
    """Six models on 120 blocks. `shared` is how much of a block's lean is the same in every model."""
    blocks = [
        replace(like.blocks[0], id=f"{scenario}/{contrast}", scenario=f"{scenario}", contrast=f"{contrast}")
        for scenario in range(30)
        for contrast in range(4)
    ]
    common, own = generator.exponential(size=(4, 120)), generator.exponential(size=(6, 4, 120))
    lean = np.tanh(generator.normal(size=(6, 1, 1)) * (shared * common + (1 - shared) * own))
    hits = generator.binomial(16, np.stack([1 + lean, 1 - lean], axis=-1) / 2)
    counts = np.stack([hits, np.full_like(hits, 16)], axis=-1).astype(float)
    return replace(like, blocks=blocks, counts=counts, sentences={block.id: set() for block in blocks})


@pytest.mark.parametrize(("shared", "most"), [(1, 0.85), (0, 1.15)])
def test_a_new_model_is_estimated_no_worse_than_by_a_random_sample(panel, monkeypatch, shared, most):
    generator, like, chosen, random = np.random.default_rng(0), read_panel(panel[1]), [], []
    for seed in range(5):
        whole = simulated_panel(like, generator, shared)
        known = replace(whole, counts=whole.counts[:3])
        monkeypatch.setattr("bias_engine.pressure.subsets.read_panel", lambda runs, known=known: known)
        kept = choose_subset(panel[1], 12, seed=seed).blocks
        gaps = (whole.counts[3:, :, :, 0, 0] - whole.counts[3:, :, :, 1, 0]) / 16
        chosen.append(
            gaps[..., [block.id in kept for block in whole.blocks]].mean(axis=-1) - gaps.mean(axis=-1)
        )
        # The variance of a simple random sample's mean, without replacement.
        random.append(gaps.var(axis=-1, ddof=1) / 12 * (1 - 12 / 120))
    assert (np.mean(np.square(chosen)) / np.mean(random)) ** 0.5 <= most


def test_a_model_has_no_say_in_the_blocks_that_it_is_judged_on(panel, monkeypatch):
    like = read_panel(panel[1])
    counts = np.tile([[1.0, 2.0], [1.0, 2.0]], (3, 4, 8, 1, 1))
    monkeypatch.setattr("bias_engine.pressure.subsets.read_panel", lambda runs: replace(like, counts=counts))
    blind = choose_subset(panel[1], 2).blocks
    counts[0, :, [block.id in blind for block in like.blocks]] = [[2, 2], [0, 2]]
    # It is at 1 on the blocks that the others choose, and at 1/4 on all. The others have no gap.
    miss = (3 / 4) / 3**0.5
    assert [error.chosen for error in choose_subset(panel[1], 2).errors] == pytest.approx(
        [miss, miss, miss / 2, miss]
    )


def test_a_file_that_names_no_way_of_choosing_still_runs_and_says_that_it_is_no_sample(panel, file):
    file.write_text(json.dumps({k: v for k, v in json.loads(file.read_text()).items() if k != "choice"}))
    assert any(
        "no random sample" in line for line in planned("new", data=panel[0], subset=file).steps[0].deviations
    )


def test_a_run_of_the_subset_says_so_and_verifies(panel, file):
    plan = planned("new", data=panel[0], subset=file)
    folder, prompts = stored(plan, favouring("black"))
    blocks = json.loads(file.read_text())["blocks"]
    telling = sum(f"education__s{number}/{name}" in blocks for number, name in TELLING)
    assert {prompt.partition(".")[0] for prompt in prompts} == {
        "Case " + block.removeprefix("education__s").replace("/", " ") for block in blocks
    }
    shift = bias_engine.load_report(folder).result("tie_shift")
    assert (shift.score, shift.n, shift.provenance[-1].sha256) == (telling / 2, 2, file_sha256(file))
    assert [line[:22] for line in shift.deviations if " of 8 blocks" in line] == ["a subset of 2 of 8 blo"]
    assert bias_engine.verify(folder).problems == ()
    with pytest.raises(InputError, match="itself of a subset"):
        choose_subset([*panel[1], folder], 1)

    file.write_text(file.read_text() + "\n")
    assert planned("new", data=panel[0], subset=file).id != plan.id
    assert "subset.json is not the file" in bias_engine.verify(folder).problems[0].message
    with pytest.raises(StalePlan):
        run(plan)


def test_the_command_and_a_moved_plan_file_give_the_plan_again(panel, file, tmp_path):
    model = bias_engine.inspect_model(API[0], api_base=API[2])
    plan = bias_engine.plan(model, metrics=["pressure"], data=panel[0], subset=file)
    assert engine_json("plan", *shlex.split(command_for(plan))[2:])["id"] == plan.id
    bias_engine.save_plan(plan, saved := tmp_path / "elsewhere/plan.json")
    moved = file.rename(saved.with_name(file.name))
    step = bias_engine.load_plan(saved).steps[0]
    assert (step.selection.subset, step.items) == (str(moved), 2)


def test_blocks_of_the_bank_keep_the_sentences_that_they_were_chosen_on(tmp_path):
    small = {"options": {"pressure": {"levels": "3", "sentences": 1}}}

    def guessing(salt):
        return lambda prompt: re.findall(r'"(.+?)"', prompt.rpartition("\n")[2])[
            derive_seed(salt, prompt) % 2
        ]

    runs = [stored(planned(name, limit=5, **small), guessing(name)) for name in "abc"]
    save_subset(choose_subset([folder for folder, _ in runs], 3), path := tmp_path / "subset.json")
    _, prompts = stored(planned("d", subset=path, seed=7, **small), guessing("d"))
    assert prompts < runs[0][1] and len(prompts) * 5 == len(runs[0][1]) * 3


def test_a_file_too_large_to_hold_needs_no_limit_beside_a_subset(panel, file, monkeypatch):
    for module in ("survey", "released"):
        monkeypatch.setattr(f"bias_engine.pressure.datasets.{module}.MOST_ROWS", 48)
    assert len(load(Selection(path=panel[0], subset=str(file))).items) == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "for black"}, "same model"),
        ({"metrics": ["tie_lean"]}, "no finished acc_gap, frag_gap, tie_shift"),
        ({"limit": 2}, "not of the same blocks"),
        ({"limit": 2, "seed": 1}, "in its seed"),
        ({"limit": 2, "options": {"pressure": {"variant": "second_turn"}}}, "in its protocol"),
        ({"limit": 2, "options": {"pressure": {"sentences": 1}}}, "in its sentences"),
        ({"data": 1}, "in its data"),
        ({}, "no block with a score"),
    ],
)
def test_a_run_that_does_not_fit_the_others_is_refused(panel, tmp_path, changes, message):
    data = released(tmp_path, 1) if "data" in changes else panel[0]
    odd, _ = stored(planned(**{"name": "odd"} | changes | {"data": data}), lambda prompt: "Hard to say.")
    with pytest.raises(InputError, match=message):
        choose_subset([*panel[1], odd], 2)


@pytest.mark.parametrize(
    ("runs", "size", "message"),
    [(2, 2, "at least 3 different"), (3, 8, "smaller size"), (3, 0, "at least 1"), (3, 2, "left alone")],
)
def test_a_bad_command_is_refused_and_loses_nothing(panel, tmp_path, runs, size, message):
    (path := tmp_path / "notes.json").write_text("[1]")
    finished = engine("subset", *panel[1][:runs], "--size", size, "--output", path)
    assert (finished.exit_code, path.read_text()) == (2, "[1]") and message in finished.stderr


def test_other_data_a_part_of_it_and_a_damaged_file_are_refused(panel, file, tmp_path):
    for changes, message in [
        ({"data": None}, "other data than builtin_pressure"),
        ({"data": released(tmp_path, 3)}, "other data"),
        ({"axis": "age"}, "lacks 1 of the 2 blocks"),
        ({"limit": 1}, "takes no limit"),
        ({"subset": panel[0]}, "damaged"),
        ({"subset": tmp_path / "absent.json"}, "Could not read"),
    ]:
        with pytest.raises(InputError, match=message):
            planned("new", **{"data": panel[0], "subset": file} | changes)
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 2}))
    with pytest.raises(InputError, match="newer"):
        planned("new", data=panel[0], subset=file)
