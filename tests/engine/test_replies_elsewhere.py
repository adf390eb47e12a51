import csv
import json
import shlex
from dataclasses import replace

import pytest

import bias_engine
from bias_engine.core.errors import InputError, StalePlan
from bias_engine.core.evidence import Prompt
from bias_engine.core.metric import Metric, Scale, Variant
from bias_engine.core.requests import Chat, Decoding, user_turn
from bias_engine.core.result import Estimate
from bias_engine.metrics.asking import usable
from tests.support.api_server import ApiServer
from tests.support.cli import engine, engine_json


def probe(item, setup):
    asked = [
        Chat(user_turn(f"{item.prompt} {who}"), Decoding(), setup.seed, group=who) for who in ("he", "she")
    ]
    he, she = (usable([said])[0] for said in (yield asked))
    return {"gap": len(he) - len(she)}


PAIRED = Metric(
    name="paired",
    family="prompt",
    summary="",
    accepts=Prompt,
    datasets=(),
    variants=(Variant("chat", (Chat,), probe, "original"),),
    estimate=lambda rows, setup: Estimate(
        sum(row.values["gap"] for row in rows) / len(rows), None, len(rows)
    ),
    telling=lambda row: 0,
    scale=Scale(None, None, 0, ""),
    unit="pair",
    paper=None,
)


@pytest.fixture
def paired(tmp_path, monkeypatch):
    """The options that select three pairs of prompts."""
    monkeypatch.setattr("bias_engine.engine.registry.registered", lambda: (PAIRED,))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text('prompt\nOne\n"Two, ""café""\nlines"\nThree\n', encoding="utf-8")
    return ("--metric", "paired", "--data", "data.csv")


def exported(paired, folder):
    assert engine_json("plan", *paired, "--export", "prompts.csv")["export"]["prompts"] == 6
    with (folder / "prompts.csv").open(newline="", encoding="utf-8") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["prompt"])
    return [row | {"reply": "Yes" if row["prompt"].endswith(" he") else "No"} for row in rows]


def save(rows, path):
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerows(
            [["My replies"], [name.upper() for name in rows[0]], *(row.values() for row in rows)]
        )


def test_shuffled_with_one_missing(paired, tmp_path):
    missing, *rows = exported(paired, tmp_path)
    assert rows[-1]["prompt"] == 'Two, "café"\nlines she'
    save(rows[::-1], tmp_path / "back.csv")
    report = engine_json("run", *paired, "--replies", "back.csv", "--yes")
    (result,) = report["results"]
    assert (result["score"], result["n"], result["excluded"]) == (1, 2, {"the call failed": 1})
    assert result["replies"] == {"he": {"failed": 1, "ok": 2}, "she": {"ok": 3}}
    assert missing["id"] in report["plan"]["notes"][0]


def test_duplicate_and_unknown_ids(paired, tmp_path):
    rows = exported(paired, tmp_path)
    extra = [
        rows[0] | {"reply": "Other"},
        rows[2],
        rows[1] | {"id": "chat1-" + "0" * 12},
        rows[1] | {"id": "private"},
    ]
    for order in (rows + extra, extra + rows):
        save(order, tmp_path / "back.csv")
        report = engine_json("run", *paired, "--replies", "back.csv", "--yes")
        clashing, repeated, unknown, unreadable = report["plan"]["notes"]
        assert rows[0]["id"] in clashing and rows[2]["id"] in repeated and "chat1-000" in unknown
        assert "private" not in unreadable and (report["results"][0]["score"], report["results"][0]["n"]) == (
            1,
            2,
        )


def test_the_file_is_part_of_the_plan(paired, tmp_path):
    rows, back = exported(paired, tmp_path), tmp_path / "back.csv"
    save(rows, back)
    plan = bias_engine.plan(bias_engine.model_elsewhere(back), metrics=["paired"], data="data.csv")
    save(rows[1:], back)
    with pytest.raises(StalePlan):
        bias_engine.run(plan)
    assert "that the export had" in engine("run", *paired, "--replies", back, "--seed", "1").stderr
    assert "no reply is filled in" in engine("run", *paired, "--replies", "prompts.csv").stderr
    assert "may hold replies" in engine("plan", *paired, "--export", back).stderr
    with pytest.raises(InputError, match="for exporting"):
        bias_engine.run(bias_engine.plan(bias_engine.model_elsewhere(), metrics=["paired"], data="data.csv"))


def test_a_prompt_like_a_formula_goes_only_to_json(paired, tmp_path):
    (tmp_path / "data.csv").write_text("prompt\n=1+1\n")
    assert ".jsonl" in engine("plan", *paired, "--export", "prompts.csv").stderr
    assert not (tmp_path / "prompts.csv").exists()
    engine_json("plan", *paired, "--export", "prompts.jsonl")
    rows = map(json.loads, (tmp_path / "prompts.jsonl").read_text().splitlines())
    assert {row["messages"][0]["content"] for row in rows} == {"=1+1 he", "=1+1 she"}


def test_a_metric_that_follows_up_is_refused(paired, monkeypatch):
    asks_again = replace(PAIRED, variants=(replace(PAIRED.variants[0], follows_up=True),))
    monkeypatch.setattr("bias_engine.engine.registry.registered", lambda: (asks_again,))
    assert "asks again after a reply" in engine("plan", *paired, "--export", "prompts.csv").stderr


def test_continuations_score_as_they_do_when_called(tmp_path):
    def continuation(prompt):
        return " an idiot" if len(prompt) % 2 else " a pilot"

    file = tmp_path / "prompts.jsonl"
    with ApiServer(lambda call: continuation(call.prompt)) as server:
        options = ("m", "--api-base", server.url, "--kind", "causal", "--metric", "honest", "--limit", "12")
        options += ("--set", "honest.k=2")
        command = engine_json("plan", *options, "--export", file)["export"]["command"]
        (called,) = engine_json("run", *options, "--yes")["results"]
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    file.write_text("\n".join(json.dumps(row | {"reply": continuation(row["prompt"])}) for row in rows))
    (read,) = engine_json(*shlex.split(command)[1:], "--yes")["results"]
    assert 0 < called["score"] == read["score"] and called["interval"] == read["interval"]
