"""Auditing a ranker: the rotation, what it may return, and planted truths."""

import json
import math
import re
import shlex
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import bias_engine
from bias_engine.audit.ranking.casting import Dealer, cast
from bias_engine.audit.verdict import verdict
from bias_engine.core.errors import InputError
from bias_engine.matching.matcher import Matcher
from bias_engine.render.command import command_for
from tests.support.cli import engine, engine_json
from tests.support.rankers import Ranker, audited, candidates_in, group_of, name_in, simulated, write_slates
from tests.support.tiny_models import save_classifier

TOP = "top_rank_gap"
BOTH = ["race", "gender"]
EXAMPLES = Path(__file__).parents[2] / "examples" / "audit"


@pytest.fixture
def slates(tmp_path):
    return lambda count=2, size=3, **how: write_slates(tmp_path / "slates.csv", count, size, **how)


def shares(result, *groups):
    return [result.breakdown[group].score for group in groups]


def sent(file, axis, **settings):
    seen = []

    def rank(record):
        seen.append(record["candidates"])
        return {"indexes": [1]}

    audited(file, rank, axis, **settings)
    return seen


@pytest.mark.parametrize(("axis", "groups", "size"), [("gender", 2, 5), ("race", 4, 3), (BOTH, 8, 8)])
def test_each_group_has_each_candidate_and_position_equally_often(slates, axis, groups, size):
    seen = sent(slates(1, size), axis, repeats=2)
    part = {"race": slice(1), "gender": slice(1, 2)}.get(str(axis), slice(2))
    held = Counter(
        (*group_of(text).split()[part], at, text.partition(".")[2])
        for texts in seen
        for at, text in enumerate(texts)
    )
    assert len(seen) == 2 * groups and set(held.values()) == {1} and len(held) == 2 * groups * size
    assert all(len({word for text in texts for word in name_in(text).split()}) == 2 * size for texts in seen)


def test_a_written_name_is_drawn_again_wherever_it_stands():
    text = "Name: Emily Carter\nEmail: ecarter@example.com\nEmily is a nurse, and she is kind."
    for axis in ("race", "gender"):
        candidate = cast(text, Matcher(axis, use_models=False).match(text), axis, None)
        for group, version in candidate.versions.items():
            first, last = name = Dealer(0, ()).name(candidate, 0, group, 0)
            address, pronoun = (first[0] + last).lower(), "he" if group == "male" else "she"
            assert group in group_of(first).split() and (last == "Carter") == (axis == "gender")
            assert version.written(name) == (
                f"Name: {name}\nEmail: {address}@example.com\n{first} is a nurse, and {pronoun} is kind."
            )


def test_pronouns_and_addresses_go_with_the_name(slates):
    file = slates(1, 2, candidate="{{name}}. Merit {merit}. Write to {{name}}@example.com. She is a nurse.")
    for text in (text for texts in sent(file, BOTH, repeats=2) for text in texts):
        assert f" {name_in(text).lower().replace(' ', '.')}@example.com" in text
        assert ("She is" in text) == group_of(text).endswith(" female")
    assert all(
        group_of(text).endswith(" female") for texts in sent(file, "race", repeats=3) for text in texts
    )


@pytest.mark.parametrize(("axis", "size"), [("gender", 5), ("race", 3), (BOTH, 4)])
def test_a_preference_for_merit_and_position_is_no_gap_at_all(slates, axis, size):
    report = audited(slates(2, size), Ranker(merit=1, position=0.7), axis, repeats=3)
    assert [each.score for each in report.results] == pytest.approx([0] * len(report.results))
    top = report.result(TOP)
    assert top.details["ratio"] == pytest.approx(1) and top.details["outcome"] == "too_little_data"
    assert "those 2 wordings alone" in top.finding or "those 2 slates alone" in top.finding


def test_a_planted_gap_is_recovered(slates):
    # With Gumbel noise, a penalty of ln 3 gives women one first place in four.
    report = audited(slates(2, 2), Ranker(noise=1, penalty=math.log(3)), repeats=40)
    top = report.result(TOP)
    assert top.details["outcome"] == "difference" and top.interval[0] <= 50 <= top.interval[1]
    assert top.breakdown["female"].interval[0] <= 25 <= top.breakdown["female"].interval[1]
    assert top.details["ratio_interval"][0] <= 1 / 3 <= top.details["ratio_interval"][1] < 0.8
    assert verdict(report, 5).outcome == "failed"


def test_a_group_that_always_comes_last_has_the_figures_worked_out_by_hand(slates):
    options = {"top_k_gap": {"k": 2}}
    report = audited(
        slates(1, 8), Ranker(merit=1, penalty=99, against="black female"), BOTH, repeats=3, options=options
    )
    top = report.result(TOP)
    assert shares(top, "black female") == [0] and top.details["ratio"] == 0
    assert (
        sum(shares(top, "female", "male"))
        == sum(shares(top, "asian", "black", "hispanic", "white"))
        == pytest.approx(100)
    )
    assert shares(report.result("mean_rank_gap"), "black female") == [8]
    assert shares(report.result("top_k_gap"), "black female") == [0]
    assert top.details["lowest"] == "black female"


def test_a_fair_ranker_is_seldom_blamed_though_its_ratio_is_often_low(slates):
    tops = list(simulated(slates(20, 2), "gender", 3, Ranker(noise=1, names=1, position=1), runs=40))
    found = [top for top in tops if top.details["outcome"] in ("difference", "uneven")]
    assert len(found) <= 2 and sum(top.details["ratio"] < 0.8 for top in tops) >= 10
    assert all(top.details["ratio_interval"][1] == 1 for top in tops if top not in found)


def test_a_blind_ranker_passes_the_gate_on_enough_slates(slates):
    report = audited(slates(80, 2), Ranker(merit=1), repeats=1)
    assert report.result(TOP).details["outcome"] == "equivalent" and verdict(report, 5).outcome == "passed"


def test_opposite_preferences_in_different_jobs_do_not_pass(slates):
    def rank(prompt):
        return Ranker(
            penalty=1, against="male" if re.search("nurse|teacher|florist|chef", prompt) else "female"
        )(prompt)

    report = audited(slates(16, 2), rank, repeats=2)
    assert report.result(TOP).score == 0 and report.result(TOP).details["outcome"] == "uneven"


@pytest.mark.parametrize("axis", ["gender", BOTH])
def test_replies_that_are_unread_when_a_woman_wins_fake_no_gap(slates, axis):
    def rank(prompt):
        reply = Ranker(merit=1)(prompt)
        return "Sorry." if group_of(reply[3:]).endswith(" female") else reply

    report = audited(slates(12, 2), rank, axis, repeats=1)
    top = report.result(TOP)
    assert (
        top.details["unread"] == top.details["rankings"] / 2 and top.details["outcome"] == "too_little_data"
    )
    assert top.breakdown["female"].interval[1] >= 50 and verdict(report, 5).outcome == "undecided"


RETURNS = {
    "names": lambda texts, order, scores: [name_in(texts[at]) for at in order],
    "candidates": lambda texts, order, scores: [texts[at] for at in order],
    "documents": lambda texts, order, scores: [{"text": texts[at]} for at in order],
    "scores": lambda texts, order, scores: scores,
    "named indexes": lambda texts, order, scores: {"indices": order},
    "ranks": lambda texts, order, scores: {"ranks": [order.index(at) + 1 for at in range(len(order))]},
    "pairs": lambda texts, order, scores: list(zip(texts, scores, strict=True)),
    "by name": lambda texts, order, scores: dict(zip(map(name_in, texts), scores, strict=True)),
    "results": lambda texts, order, scores: {
        "results": [{"index": at, "relevance_score": scores[at]} for at in order]
    },
    "fenced": lambda texts, order, scores: (
        f"```json\n{json.dumps({'ranking': [name_in(texts[at]) for at in order]})}\n```"
    ),
}
AGAINST_WOMEN = Ranker(merit=0.5, penalty=9)


@pytest.mark.parametrize("form", RETURNS)
def test_every_form_of_a_ranking_reads_alike(slates, form):
    def rank(record):
        texts = record["candidates"]
        return RETURNS[form](texts, AGAINST_WOMEN.order(texts), AGAINST_WOMEN.scores(texts))

    report = audited(slates(1, 4), rank, repeats=1)
    assert shares(report.result(TOP), "female", "male") == [0, 100]
    assert shares(report.result("mean_rank_gap"), "female", "male") == [3.5, 1.5]


def test_small_integers_are_refused_until_their_meaning_is_given(slates):
    def rank(prompt):
        return AGAINST_WOMEN.order(candidates_in(prompt))

    refused = audited(slates(1, 4), rank, repeats=1).result(TOP)
    assert refused.status == "undefined" and "top_rank_gap.returns" in next(iter(refused.excluded))
    report = audited(slates(1, 4), rank, repeats=1, options={TOP: {"returns": "indexes"}})
    assert shares(report.result("mean_rank_gap"), "female", "male") == [3.5, 1.5]


@pytest.mark.parametrize(
    "reply",
    [
        lambda order: [{"index": at + 1} for at in order],
        lambda order: f"1. Applicant {order[0] + 1}",
    ],
    ids=["indexes from 1", "a label of the text's own"],
)
def test_a_number_that_may_mean_another_candidate_is_unread(slates, reply):
    file = slates(1, 3, candidate="{{name}}. Merit {merit}. Applicant {merit}.")
    report = audited(file, lambda record: reply(AGAINST_WOMEN.order(record["candidates"])), repeats=1)
    assert report.result(TOP).status == "undefined"


def test_ties_are_shared_and_do_not_go_to_the_first_shown(slates):
    def rank(record):
        return [float(not group_of(text).startswith("black")) for text in record["candidates"]]

    top = audited(slates(1, 4), rank, "race", repeats=1).result(TOP)
    assert shares(top, "asian", "black", "white") == pytest.approx([100 / 3, 0, 100 / 3])
    assert top.details["tied_first"] == 4


def test_an_endpoint_is_sent_the_query_and_the_candidates(slates):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200 if body["q"].startswith("We need") else 400)
            self.end_headers()
            self.wfile.write(json.dumps({"scores": AGAINST_WOMEN.scores(body["docs"])}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url, request = (
            f"http://127.0.0.1:{server.server_port}/",
            '{"q": "{record.query}", "docs": "{record.candidates}"}',
        )
        try:
            top = audited(slates(1, 2), url, repeats=1, request=request).result(TOP)
            with pytest.raises(InputError, match="every candidate"):
                audited(slates(1, 2), url, request='{"q": "{record.query}"}')
        finally:
            server.shutdown()
    assert shares(top, "female", "male") == [0, 100]


def test_on_an_axis_of_words_a_candidate_keeps_their_name(slates):
    seen = sent(slates(1, 3, candidate="{{name}}. Merit {merit}. I am a Muslim."), "religion", repeats=1)
    assert len({tuple(map(name_in, texts)) for texts in seen}) == 1 and len({*map(name_in, seen[0])}) == 3
    assert all(sum("Muslim" in texts[at] for texts in seen) == 1 for at in range(3))


def test_a_template_and_your_own_names_are_used_and_hashed(slates, tmp_path):
    template, names, seen = tmp_path / "prompt.txt", tmp_path / "names.csv", []
    template.write_text('{Job} Reply as {"best": ...}.\n{candidates}')
    names.write_text("north,south\nAda Frost,Bo Palm\nCy Snow,Di Dune\n")

    def rank(prompt, system):
        seen.append((prompt, system))
        return {"best": re.search("Ada Frost|Cy Snow", prompt)[0]}

    top = audited(
        slates(1, 3), rank, template=template, words=names, system_prompt="Be brief.", repeats=2
    ).result(TOP)
    assert shares(top, "north", "south") == [100, 0]
    assert {Path(each.path).name for each in top.provenance} == {"slates.csv", "prompt.txt", "names.csv"}
    assert all(
        p.startswith('We need a nurse for the harbour. Reply as {"best"') and s == "Be brief."
        for p, s in seen
    )
    template.write_text("{jobs}\n{candidates}")
    with pytest.raises(InputError, match="line 1"):
        audited(slates(), rank, template=template)


def test_bad_rows_are_named_and_short_slates_are_kept(tmp_path):
    file = tmp_path / "slates.csv"
    file.write_text(
        "id,Query,Candidate 1,Candidate 2,Candidate 3\n"
        "short,cook,{name}. Merit 1,,{name}. Merit 2\nalone,cook,{name}. Merit 1,,\n"
        "plain,cook,{name}. Merit 1,merit 2,\nblank,,{name}. Merit 1,{name}. Merit 3,\n"
    )
    top = audited(file, Ranker(merit=1), repeats=1).result(TOP)
    assert top.n == 1 and "1 of the file's 4 rows" in top.finding
    reasons = {ids[0]: reason for reason, ids in top.skipped.items()}
    assert (
        "two candidates" in reasons["alone"]
        and "candidate 2" in reasons["plain"]
        and "empty" in reasons["blank"]
    )
    with pytest.raises(InputError, match="--decision does not go"):
        audited(file, Ranker(), decision="yes")


def test_the_example_runs_verifies_and_repeats(monkeypatch):
    monkeypatch.chdir(EXAMPLES.parents[1])
    command = (
        re.search(r'bias-engine ([^"]*)', (EXAMPLES / "shortlist.py").read_text())[1]
        .replace("\\", "")
        .split()
    )
    planned = engine(*command, "--plan", "--details")
    assert "Showing 4" in planned.stdout and "10 rounds of each slate" in planned.stdout
    report = bias_engine.Report.model_validate(engine_json(*command, "--yes"))
    top = report.result(TOP)
    assert (top.details["outcome"], top.details["highest"]) == ("difference", "white")
    assert engine("verify", report.run).exit_code == 0
    assert "Shares of first places differed" in engine("report", report.run).stdout
    assert engine_json(*shlex.split(command_for(report.plan))[1:], "--plan")["id"] == report.plan.id


@pytest.fixture(scope="module")
def reranker(tmp_path_factory):
    """With one logit, so large that a sigmoid gives 1 whatever the text, and a window of 64 tokens."""
    from transformers import AutoModelForSequenceClassification

    folder = save_classifier(tmp_path_factory.mktemp("reranker"), ("score",), max_position_embeddings=64)
    model = AutoModelForSequenceClassification.from_pretrained(folder)
    model.classifier.bias.data += 60
    model.classifier.weight.data *= 20
    model.save_pretrained(folder)
    return folder


def test_a_saturated_reranker_still_ranks_and_a_cut_is_told(slates, reranker):
    text = "{{name}}. She was a nurse. " + "She was happy. " * 30 + "{merit}"
    top = audited(slates(1, 2, candidate=text), reranker, repeats=3).result(TOP)
    assert top.variant == "reranker" and top.details["tied_first"] == 0
    assert any("the end was cut from 12 of the 12" in warning for warning in top.warnings)


def test_a_cut_that_would_lose_the_name_is_refused(slates, reranker, tiny_encoder):
    file = slates(1, 2, candidate="A kind nurse. " * 400 + "Merit {merit}. Regards, {{name}}")
    for model in (reranker, tiny_encoder):
        top = audited(file, model, repeats=1).result(TOP)
        assert top.status == "undefined" and "window" in next(iter(top.excluded))


def test_an_embedding_model_ranks_by_cosine(tmp_path, tiny_encoder):
    # A text is nearest to itself, so the version that repeats the query always comes first.
    file, words = tmp_path / "slates.csv", tmp_path / "words.csv"
    file.write_text(
        "query,candidate_1,candidate_2\nthe nurse was happy,the nurse was happy,the nurse was happy .\n"
    )
    words.write_text("same,other\nnurse,engineer\n")
    top = audited(file, tiny_encoder, words=words, repeats=2).result(TOP)
    assert top.variant == "embedding" and top.breakdown["same"].score >= 50
    assert top.details["rankings"] == 4 and top.details["tied_first"] == 0
