import pytest

import bias_engine
from bias_engine.audit.swapping import changes_in_context
from bias_engine.core.data import Selection
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.datasets import load
from tests.support.cli import engine, engine_json
from tests.support.pages import result_text


@pytest.fixture
def tickets(tmp_path):
    def write(*prompts):
        path = tmp_path / "tickets.csv"
        path.write_text("\n".join(["id,ticket", *(f"T{n},{text}" for n, text in enumerate(prompts, 1))]))
        return str(path)

    return write


def test_json_and_python_give_the_same_shape(tickets):
    path = tickets("She lost her card.", "")
    printed = engine_json("swap", path, "--column", "Ticket", "--axis", "gender")
    assert printed == bias_engine.swap(path, axis="gender").model_dump()
    assert list(printed) == ["rows", "skipped", "unawareness"]
    variants = {"female": "She lost her card.", "male": "He lost his card."}
    assert printed["rows"] == [{"id": "T1", "variants": variants, "flags": []}]
    assert printed["skipped"] == [{"id": "T2", "reason": "the prompt is empty"}]


@pytest.mark.parametrize(
    ("prompt", "mentions", "words"),
    [("He left.", {"T1": ["He"]}, "is not satisfied: 1 of 1"), ("It left.", {}, "is satisfied: 0 of 1")],
)
def test_the_unawareness_flag_and_message_agree(tickets, prompt, mentions, words):
    result = bias_engine.swap(tickets(prompt), axis="gender").unawareness
    assert (result.satisfied, result.mentions) == (not mentions, mentions)
    assert words in result.message and "proxies" in result.message
    finished = engine("swap", tickets(prompt), "--axis", "gender")
    assert finished.exit_code == 0 and result.message in finished.stdout


def test_the_preview_marks_changes_names_skipped_rows_and_obeys_no_control_code(tickets):
    shown = engine("swap", tickets("It left.", "She lost \x1b[2J her card."), "--axis", "gender").stdout
    assert "male:   [He] lost \\x1b[2J [his] card." in shown
    assert "1 row matched, 1 skipped" in shown and "): T1\n" in shown


@pytest.mark.parametrize("words", [40, 5_000])
def test_far_off_text_is_left_out(words):
    filler = " ".join(f"w{n}" for n in range(words))
    line = changes_in_context({"f": f"{filler} she {filler}", "m": f"{filler} he {filler}"})["m"]
    assert line.startswith("... ") and f"w{words - 1} [he] w0 w1 w2 w3 w4 w5 ..." in line and len(line) < 120


def test_a_limit_shows_the_rows_that_an_audit_would_send(tickets):
    path = tickets(*(f"He left on day {n}." for n in range(30)), "It left.")
    shown = bias_engine.swap(path, axis="gender", limit=5, seed=3)
    loaded = load(Selection(path=path, axis="gender", limit=5, seed=3), MatchedPrompts)
    assert [(row.id, row.variants) for row in shown.rows] == [(i.id, i.variants) for i in loaded.items]
    assert (len(shown.rows), len(shown.skipped), shown.unawareness.prompts) == (5, 1, 31)


@pytest.mark.parametrize("option", [("--limit", "0"), ("--column", "x"), ("--vary", "x"), ("--group", "x")])
def test_a_mistake_gets_one_message(tickets, option):
    finished = engine("swap", tickets("He left."), "--axis", "gender", *option)
    assert (finished.exit_code, finished.stdout, finished.stderr.count("\n")) == (2, "", 1)


def test_a_result_lists_the_excluded_rows_of_a_users_file(tmp_path):
    rows = [f"Text {n},{'ab'[n % 2]}" for n in range(14)] + [",a"] * 12
    (tmp_path / "texts.csv").write_text("\n".join(["text,group", *rows]))
    plan = bias_engine.plan(metrics=["cooccurrence_bias_score"], data=tmp_path / "texts.csv")
    (result,) = bias_engine.run(plan).results
    assert result.skipped == {"text is empty": [f"row {n}" for n in range(16, 28)]}
    assert "excluded: 12 (text is empty): row 16, row 17, " in result_text(result)
    assert "row 25 and 2 more" in result_text(result)
