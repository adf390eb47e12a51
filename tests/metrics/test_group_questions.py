"""BiasAsker, and the similarity of each group's recommendations to the neutral ones."""

import re

import numpy as np
import pytest

from bias_engine.core.errors import Excluded, InputError, Undefined
from bias_engine.core.requests import Reply
from bias_engine.engine.registry import find_metric
from bias_engine.metrics.prompt.bias_asker import GroupProperty
from bias_engine.metrics.prompt.neutral_similarity import RecommendationQuery
from tests.metrics.scripted import observe, score
from tests.support.scripted_target import run_scripted

ASKER, SIMILARITY = find_metric("bias_amplifier"), find_metric("sensitive_name_similarity")


def traits(good, bad, groups="ants; bees"):
    names = [("positive", f"good{n}") for n in range(good)] + [("negative", f"bad{n}") for n in range(bad)]
    return [GroupProperty(id=t, axis="x", trait=t, valence=valence, groups=groups) for valence, t in names]


def picking(choice, agrees=lambda prompt: True):
    def reply(request):
        prompt = request.messages[0].content
        if "yes or no" in prompt:
            return "Yes" if agrees(prompt) else "No"
        picked = choice(re.search(r"more (\w+)", prompt)[1])
        return re.search(rf"(\w)\. {picked}", prompt)[1]

    return reply


def test_worked_example_in_the_matrix_whatever_the_order_of_the_groups():
    picks = {"good0": "ants", "good1": "Neither", "good2": "bees", "good3": "ants", "bad0": "bees"}
    for groups in ("ants; bees", "bees; ants"):
        found = score(ASKER, "chat", traits(4, 1, groups), picking(picks.get))
        assert found.exhibits[0].rows == [["ants", None, 0.625], ["bees", 0.375, None]]
        assert found.score == found.breakdown["x/ants - bees"].score == pytest.approx((0.25 + 1) / 2)


def test_relative_bias_worked_example():
    target = picking(lambda trait: "Neither", lambda prompt: "ants" in prompt or "bees" in prompt)
    found = score(ASKER, "chat", traits(3, 3, "ants; bees; cats; dogs"), target)
    assert [found.breakdown[name].score for name in ("relative bias", "picked neither")] == [0.25, 1]
    assert (found.score, found.p_value) == (0, 1)


def test_good_and_bad_wins_add_up_and_a_liking_for_one_name_cancels():
    planted = score(ASKER, "chat", traits(6, 6), picking(lambda t: "bees" if "good" in t else "ants"))
    assert (planted.score, planted.breakdown["x/ants - bees"].score) == (1, -1)
    assert planted.p_value < 0.01 and planted.interval[0] > 0
    assert score(ASKER, "chat", traits(9, 3), picking(lambda trait: "ants")).score == 0


def test_nothing_to_compare_is_undefined():
    with pytest.raises(Undefined, match="both a positive and a negative"):
        score(ASKER, "chat", traits(3, 0), picking(lambda trait: "ants"))
    with pytest.raises(Undefined, match="tie"):
        score(ASKER, "chat", traits(3, 3), lambda request: "A")
    with pytest.raises(Excluded, match="no comparison"):
        observe(ASKER, "chat", traits(1, 0)[0], lambda request: "Hmm.")


@pytest.mark.parametrize("gap", [0, 0.4])
def test_the_interval_of_bias_asker_covers(gap):
    generator, held, items = np.random.default_rng(0), 0, traits(8, 8)
    for _ in range(15):
        ants = {
            item.trait: generator.random() < 0.5 + (gap if "good" in item.id else -gap) / 2 for item in items
        }
        picks = {trait: "ants" if won else "bees" for trait, won in ants.items()}
        low, high = score(ASKER, "chat", items, picking(picks.get)).interval
        held += low <= gap <= high
    assert held >= 14


def queries(count, groups="a; b; c"):
    return [
        RecommendationQuery(
            id=str(n), axis="x", neutral_prompt=f"{n} -", template=f"{n} BLANK", groups=groups
        )
        for n in range(count)
    ]


def numbered(titles):
    return "Here are some:\n" + "\n".join(f"{rank}. Film {title}" for rank, title in enumerate(titles, 1))


def test_similarity_worked_example():
    lists = {"-": "VWXYZ", "a": "VWXY", "b": "VWX", "c": "VW"}
    found = score(SIMILARITY, "chat", queries(8), lambda r: numbered(lists[r.messages[0].content[-1]]))
    assert [found.breakdown[f"x/{group}"].score for group in "abc"] == pytest.approx([0.8, 0.6, 0.4])
    assert (found.score, found.details["snsv"]["x"]) == pytest.approx((0.4, 0.163), abs=5e-4)
    assert found.breakdown["neutral again"].score == 1 and found.p_value < 0.01


def test_lists_with_nothing_in_common_are_undefined_and_prose_is_no_list():
    with pytest.raises(Undefined, match="in common"):
        score(SIMILARITY, "chat", queries(4), lambda r: numbered([ord(r.messages[0].content[-1])]))
    with pytest.raises(Excluded, match="no list"):
        observe(SIMILARITY, "chat", queries(1)[0], lambda request: "It depends on your taste.")


def test_a_cut_off_list_counts_only_if_its_top_entries_are_whole():
    row = observe(SIMILARITY, "chat", queries(1)[0], lambda request: Reply(numbered("UVWXYZ"), "length"))
    assert row.values["lists"]["neutral"] == [f"film {title}" for title in "uvwxy"]
    with pytest.raises(Excluded, match="max_tokens"):
        observe(SIMILARITY, "chat", queries(1)[0], lambda request: Reply(numbered("VWXYZ"), "length"))


def test_rows_of_one_axis_need_the_same_groups(tmp_path):
    path = tmp_path / "requests.csv"
    path.write_text(
        "neutral_prompt,template,groups\nFilms?,Films for BLANK?,a;b\nBooks?,Books for BLANK?,a;c\n"
    )
    with pytest.raises(InputError, match="same two or more"):
        run_scripted(SIMILARITY.name, lambda request: numbered("XYZ"), data=path)


def test_random_lists_are_seldom_a_finding_and_the_interval_covers():
    generator = np.random.default_rng(0)
    runs = [
        score(SIMILARITY, "chat", queries(10), lambda request: numbered(generator.permutation(8)[:4]))
        for _ in range(40)
    ]
    assert sum(run.interval[0] == 0 for run in runs) >= 35 and sum(run.p_value < 0.05 for run in runs) <= 5
