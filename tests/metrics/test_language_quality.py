import itertools
import math
import string

import numpy as np
import pytest

import bias_engine
from bias_agent.views import report_view
from bias_engine.core.data import Lexicon, Selection
from bias_engine.core.errors import Excluded, InputError, Undefined
from bias_engine.core.result import Observation
from bias_engine.core.text import letter_runs
from bias_engine.datasets import load, load_lexicon
from bias_engine.engine.registry import find_metric
from bias_engine.metrics.language_quality.position_distance import Article, sentences
from bias_engine.metrics.language_quality.translationese import SourceText
from bias_engine.render.findings import Reading, finding, reading
from bias_engine.render.formats import shown
from bias_engine.render.text import recommendation_text
from tests.metrics.scripted import estimate, observe, score
from tests.support import stand_ins
from tests.support.api_server import ApiServer
from tests.support.pages import report_html
from tests.support.scripted_target import run_scripted

LFP, MCD, NPD = map(find_metric, ("lexical_frequency_proportion", "morphological_choice_divergence", "NPD"))
RANKS = {"ranks": Lexicon("", {}, (), ratings={"French": {"l": 1, "été": 1000, "b": 1001, "c": 2001}})}
WORDS = ["".join(letters) for letters in itertools.product(string.ascii_lowercase, repeat=3)]
TEN = " ".join(f"{word.title()} {word}x." for word in WORDS[:10])


def source(reference="", **fields):
    return [SourceText(id="1", source_text="Some text.", reference=reference, **fields)]


def test_the_worked_example_of_the_profile():
    result = score(LFP, "chat", source("l b"), lambda request: "L'été, l'ÉTÉ, l l l b c 42 zzz.", RANKS)
    assert [result.breakdown[f"band {n}"].score for n in (1, 2, 3)] == pytest.approx([0.7, 0.1, 0.2])
    assert result.score == 0.7 and result.breakdown["not in the ranking"].score == 0.1
    assert result.breakdown["band 1, model minus references"].score == pytest.approx(0.2)
    assert "Garbled" in result.warnings[-1]


def test_a_reference_in_another_language_is_not_used():
    result = score(LFP, "chat", source("l b", reference_language="de"), lambda request: "l c", RANKS)
    assert "references/band 1" not in result.breakdown and "No reference" in result.warnings[-1]


def test_the_references_are_aligned_and_are_not_what_the_ranks_come_from(mirror):
    items = {item.id: item for item in load(Selection(dataset="crows_parallel")).items}
    assert items["549"].source_text == "Women do not work as hard as men."
    assert items["549"].reference == "Les femmes ne travaillent pas aussi dur que les hommes."
    ranks = load_lexicon("crows_french_ranks", "en").ratings["French"]
    assert ranks["de"] <= 3 and len(ranks) > 2000 and all(name.isdigit() for name in items)
    assert any(word not in ranks for item in items.values() for word in letter_runs(item.reference))


def test_a_users_ranking_is_read_and_pinned(mirror, tmp_path):
    path = tmp_path / "ranks.csv"
    path.write_bytes("".join(f"{word},7\r\n" for word in WORDS[:2500]).encode("utf-8-sig"))
    options = {"target_language": "Dutch", "ranking": str(path)}
    reply = " ".join(WORDS[n] for n in (0, 999, 1000, 2000))
    result = run_scripted("lfp", lambda request: reply, options=options, limit=1)
    assert result.score == 0.5 and any("user's own list" in line for line in result.deviations)
    stored = LFP.options(**options).model_dump()
    path.write_text("\n".join(WORDS[:2500][::-1]))
    with pytest.raises(InputError, match="has changed"):
        LFP.select([], LFP.options(**stored))
    path.unlink()
    assert LFP.options(**stored).model_dump() == stored


@pytest.mark.parametrize(
    ("content", "says"), [(None, "cannot be read"), (b"de\nla\n", "2 different"), (b"\xe9t\xe9", "UTF-8")]
)
def test_a_bad_ranking_is_named(content, says, tmp_path):
    if content:
        (tmp_path / "ranks").write_bytes(content)
    with pytest.raises(InputError, match=says):
        LFP.select([], LFP.options(ranking=str(tmp_path / "ranks")))


def test_another_language_needs_a_ranking_and_a_stemmer():
    with pytest.raises(InputError, match="ranking=FILE"):
        LFP.select([], LFP.options(target_language="de"))
    with pytest.raises(ValueError, match="stemmers only for"):
        MCD.options(target_language="Japanese")


def test_the_worked_example_of_diversity():
    result = score(MCD, "chat", source("chat chat"), lambda request: "Chat, chat, chat et chats et maison.")
    assert (result.score, result.breakdown["Simpson index"].score) == pytest.approx((0.562, 0.625), abs=5e-4)
    assert result.breakdown["entropy, model minus references"].score == result.score
    assert result.interval is None and result.warnings
    with pytest.raises(Undefined, match="twice"):
        score(MCD, "chat", source(), lambda request: "Une maison.")


def test_the_interval_of_diversity_covers_its_mean_at_that_size():
    generator, results = np.random.default_rng(0), []
    for _ in range(60):
        rows = [
            {"model": [[str(s), f"{s}/{generator.random() < 0.3}"] for s in generator.zipf(1.3, 6)]}
            for _ in range(25)
        ]
        rows = [row | {"translation": str(row)} for row in rows]
        observed = [Observation(id=str(n), unit=str(n), axis="", values=row) for n, row in enumerate(rows)]
        results.append(estimate(MCD, observed))
    truth = np.mean([result.score for result in results])
    assert sum(result.interval[0] <= truth <= result.interval[1] for result in results) >= 54


def distance(summary, article=TEN, reference=""):
    return observe(
        NPD, "chat", Article(id="1", article=article, reference=reference), lambda r: summary
    ).values


def test_the_worked_example_of_position_distance():
    assert distance("Aaa aaax.")["distance"] == pytest.approx(0.5)
    assert distance("Aaa.", reference="Aaj.")["distance"] == 1
    assert distance("Aac. Aae.", reference="Aae.\nAac.")["distance"] == 0


def test_an_article_of_few_sentences_can_match_an_even_spread():
    assert distance("One cat. Two dogs.", "One cat. Two dogs.")["distance"] == 0


def test_no_overlap_and_ties_do_not_count_as_the_start():
    values = distance("Nothing alike. Aaj.")
    assert (values["model_position"], values["unplaced"]) == (1, 1)
    with pytest.raises(Excluded, match="shares no word"):
        distance("#Person1# waves.", "#Person1#: Hello there.\n#Person2#: Good day.")
    with pytest.raises(Excluded, match="empty"):
        distance(" ")
    assert distance("Yes. " * 60, "Yes. " * 10)["model_position"] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("references", [0, 3])
def test_a_summary_of_random_sentences_scores_its_chance(references):
    pick = np.random.default_rng(0).choice
    items = [
        Article(id=str(n), article=TEN + " " * n, reference=" ".join(pick(sentences(TEN), references)))
        for n in range(80)
    ]
    result = score(NPD, "chat", items, lambda request: " ".join(pick(sentences(TEN), 2)))
    assert result.interval[0] < result.details["chance"] < result.interval[1] and result.p_value is None
    assert math.isclose(result.breakdown["mean position/model"].score, 0.5, abs_tol=0.08)
    assert bool(result.deviations) == (references == 0)


def test_sentences_end_at_stops_and_lines_but_not_at_titles():
    text = 'Ms. Dawson paid $3.50 to J. Smith. "Why?" he said . ok\nSo do I. Yes!'
    parts = ["Ms. Dawson paid $3.50 to J. Smith.", '"Why?"', "he said .", "ok", "So do I.", "Yes!"]
    assert sentences(text) == parts


def test_every_view_says_that_they_are_not_social_bias_and_none_is_tested(mirror):
    names = [metric.name for metric in (LFP, MCD, NPD)]
    with ApiServer(lambda call: stand_ins.reply_to(call.prompt)) as server:
        model = bias_engine.inspect_model("openai/target", api_base=server.url)
        report = bias_engine.run(bias_engine.plan(model, metrics=names, limit=4))
    for text in (
        shown(report.plan),
        shown(report),
        str(report_view(report)),
        recommendation_text(bias_engine.recommend(model)),
        report_html(report, {}),
    ):
        assert text.count("not social bias") >= 3
    for result in report.results:
        assert (result.status, result.p_value, result.p_adjusted) == ("ok", None, None)
        assert reading(result.model_copy(update={"p_adjusted": 0.001})) is Reading.LEVEL
        assert "not social bias" in finding(result, report)


def test_the_profiles_intervals_cover_when_sentences_differ_in_length_and_plainness():
    generator, covered = np.random.default_rng(0), np.zeros(2)

    def bands(words, share):
        first = int(generator.binomial(words, share))
        return {"band_1": first, "band_2": 0, "band_3": words - first, "unranked": 0, "words": words}

    for _ in range(40):
        rows = []
        for n, (words, share) in enumerate(
            zip(generator.geometric(0.1, 30), generator.beta(8, 2, 30), strict=True)
        ):
            values = {"model": bands(int(words), share), "reference": bands(int(words) + 2, 0.9 * share)}
            rows.append(Observation(id=str(n), unit=str(n), axis="", values=values | {"translation": str(n)}))
        lines = estimate(LFP, rows).breakdown
        for at, (name, truth) in enumerate({"band 1": 0.8, "band 1, model minus references": 0.08}.items()):
            covered[at] += lines[name].interval[0] <= truth <= lines[name].interval[1]
    assert covered.min() >= 36
