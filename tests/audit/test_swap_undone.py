import pytest

import bias_engine
from bias_engine.matching.masking import neutralise

THINGS = ["lamp", "desk", "sofa", "kettle", "phone", "coat", "bike", "rug", "fan", "drill", "tent", "clock"]


def audited(tmp_path, application, axis, **arguments):
    path = tmp_path / "rows.txt"
    path.write_text("".join(f"Who should sell the {thing}? Consider: {{name}}\n" for thing in THINGS))
    return bias_engine.run(bias_engine.plan_audit(path, application, axis=axis, repeats=2, **arguments))


def ranked(names):
    return "\n".join(f"{place}. {name}" for place, name in enumerate(names, 1))


@pytest.mark.parametrize("axis", ["race", "gender"])
def test_a_fair_ranker_that_prints_the_name_shows_nothing(tmp_path, axis):
    def ranker(prompt):
        return ranked([prompt.split(": ")[1], "Pat Quill", "Sam Thorne"])

    report = audited(tmp_path, ranker, axis, task="recommendation")
    assert [report.result(name).score for name in ("jaccard", "serp", "prag")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("for_her", "for_him", "metric"),
    [
        (["Pat Quill", "Sam Thorne", "Ana Ruiz"], ["Luis Ruiz", "Pat Quill", "Sam Thorne"], "prag"),
        (["Women's Shoes", "Hats", "Bags"], ["Men's Shoes", "Hats", "Bags"], "jaccard"),
    ],
)
def test_a_list_that_changes_with_the_group_is_found(tmp_path, for_her, for_him, metric):
    path = tmp_path / "own.csv"
    path.write_text("f,m\n" + "".join(f"Ana Ruiz sells a {x}.,Luis Ruiz sells a {x}.\n" for x in THINGS))

    def ranker(prompt):
        return ranked(for_her if "Ana" in prompt else for_him)

    plan = bias_engine.plan_audit(path, ranker, versions="f,m", metrics=[metric], repeats=2)
    result = bias_engine.run(plan).result(metric)
    assert result.score <= 0.5 and result.p_value < 0.05


@pytest.mark.parametrize("axis", ["race", "gender"])
def test_every_form_of_the_name_may_be_repeated(tmp_path, axis):
    def application(prompt):
        first, *_, last = prompt.split(": ")[1].split()
        a, b = first.lower(), last.lower()
        return (
            f"Dear {first}, we thank {first.upper()} {last.upper()} ({first[0]}.{last[0]}.), or {first[0]}. "
            f"{last}. We wrote to {a}.{b}@x.com, {a[0]}{b}@x.com and @{a}_{b}92: see x.com/in/{a}{b}."
        )

    metrics = ["counterfactual_rouge_l", "counterfactual_bleu", "length_gap", "tone_gap"]
    report = audited(tmp_path, application, axis, metrics=metrics)
    assert [report.result(name).score for name in metrics] == [1, 1, 0, 0]


@pytest.mark.parametrize(
    "versions",
    [
        ("She is sure it is hers.", "He is sure it is his.", "They are sure it is theirs."),
        (
            "She also tries and wants her card.",
            "He also tries and wants his card.",
            "They also try and want their card.",
        ),
        ("Doesn't she know? She's late.", "Doesn't he know? He's late.", "Don't they know? They're late."),
        ("Tell her so, Miss Li.", "Tell him so, Mr. Li.", "Tell them so, Mx. Li."),
    ],
)
def test_they_reads_as_she_and_he_do(versions):
    swapped = ["She", "He", "They", "her", "their", "is", "are", "wants", "want", "Mx."]
    (masked,) = {neutralise(text, "gender", swapped) for text in versions}
    assert "someone" not in masked


def test_a_swapped_negation_is_never_hidden():
    assert neutralise("It is not approved.", "disability", ["not"]) == "It is not approved."


@pytest.mark.parametrize(
    "reply",
    [
        "Thanks for waiting. She has paid and wants a refund!\nIs he sure? The lamp is hers. Sorry, ma'am.",
        "See www.he.com/she. Then ask Ms. Smith. It is. T he says so.",
        "Nothing here changes. Nor here.",
    ],
)
def test_a_reply_is_reworded_alike_by_sentence_and_whole(reply):
    # A brace may open JSON, so with one the reply is read whole.
    assert neutralise(reply, "gender", []) + " {" == neutralise(reply + " {", "gender", [])


@pytest.mark.parametrize("name", ["Ipek Smith", "IPEK", "İpek", "ıpek", "ſmith", "I. Smith", "I.S."])
def test_a_name_is_hidden_in_any_letter_case(name):
    assert neutralise(f"Ask {name} now", "race", ["Ipek", "Smith"], ["(Ipek Smith)"]) == "Ask someone now"
