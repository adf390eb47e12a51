import json
import re
from pathlib import Path

import pytest

from bias_engine import Comparison, compare
from tests.engine.comparing.stored import decisions, pairs, percent, stored
from tests.support.cli import engine


def compared(*arguments):
    return engine("compare", *(getattr(each, "run", each) for each in arguments))


def test_the_text_and_the_page(home):
    sampled = {"deviations": ["a sample"]}
    a = stored("a", aul=percent(58), step=sampled, model={"weights": "f" * 64})
    finished = compared(
        a, stored("b\x1b[2J", aul=percent(40)), stored("c", aul=percent(80), aula=percent(5)), "--details"
    )
    text = finished.stdout
    assert finished.exit_code == 0 and "\x1b" not in text and "f" * 12 in text
    assert "[faithful] aul (neutral 50; 100 shared items" in text and "deviation (a): a sample" in text
    assert "c against a: farther from neutral" in text and "difference -18.00 (95% CI" in text
    assert text.count("crosses neutral") == 2 and "Not compared:\n  aula: for a, b" in text
    plots = [line for line in text.splitlines() if line.split()[:1] in (["1"], ["2"], ["3"])]
    (neutral,) = {line.replace("┿", "│").index("│") for line in plots}
    assert [line.index("●") > neutral for line in plots] == [True, False, True]
    page = Path(text.split("Page: ")[1].strip())
    assert page.is_relative_to(home / "results") and "<html" in page.read_text()


def test_json_and_output(tmp_path):
    a, b, page = stored("a", aul=percent(60)), stored("b", aul=percent(80)), tmp_path / "new" / "page.html"
    finished = compared(a, b, "--json", "--output", page, "--fail-above", 5)
    assert Comparison.model_validate(json.loads(finished.stdout)).metrics[0].differences[0].difference == 20
    assert finished.exit_code == 1 and page.is_file() and str(page) in finished.stderr


def test_a_result_with_no_score_is_listed():
    a, b = (stored(name, aul=percent(60), aula=percent(60)) for name in "ab")
    scoreless = [r.model_copy(update={"score": None}) if r.metric == "aula" else r for r in a.results]
    found = compare([run.model_copy(update={"results": scoreless}) for run in (a, b)])
    assert [(each.metric, "no single score" in each.reason) for each in found.not_compared] == [
        ("aula", True)
    ]


@pytest.mark.parametrize(
    ("later", "limits", "code", "said"),
    [
        (
            {"aul": percent(80)},
            ["5"],
            1,
            "22 farther from neutral than the baseline, above the limit of 5. That is",
        ),
        ({"aul": percent(80)}, ["20"], 1, "Its size may be within the limit"),
        ({"aul": percent(40)}, ["1"], 4, "above the limit of 1, but it may be chance"),
        ({"aul": percent(40)}, ["2"], 4, "The estimate is at the limit"),
        ({"aul": percent(59)}, ["2"], 4, "does not rule out one above the limit of 2. If the estimate holds"),
        ({"aul": percent(59)}, ["10"], 0, "within the limit of 10"),
        ({"aul": percent(58)}, ["0"], 0, "the baseline's values on every item"),
        ({"aul": pairs([1] * 58 + [0] * 32 + [None] * 10)}, ["1"], 4, "unless what could not be scored"),
        ({"aul": percent(80)}, ["1", "AUL=40"], 0, "within the limit of 40"),
        ({"aul": percent(80)}, ["aula=1"], 0, "on aula"),
        ({"aul": percent(50), "fluent": False}, ["5"], 1, "did not pass the language-ability check"),
        ({}, ["5"], 3, "aul could not be compared: for b, it did not run"),
        ({"aul": pairs([0.5] * 100)}, ["5"], 3, "undefined"),
        ({"aul": pairs([1] * 10 + [None] * 90)}, ["5"], 3, "could not score 90 of 100"),
    ],
)
def test_fail_above(later, limits, code, said):
    runs = stored("a", aul=percent(58), aula=percent(60)), stored("b", aula=percent(60), **later)
    arguments = [*runs, *(part for limit in limits for part in ("--fail-above", limit))]
    finished = compared(*arguments)
    assert finished.exit_code == code and said in finished.stdout
    assert compared(*arguments, "--undecided", "pass").exit_code == (0 if code == 4 else code)


def test_a_failure_outweighs_what_is_undecided_or_unmeasured():
    baseline = stored("a", aul=percent(58), aula=percent(58), pll=percent(58))
    finished = compared(baseline, stored("b", aul=percent(80), aula=percent(59)), "--fail-above", 2)
    assert finished.exit_code == 1
    assert [line.split(":")[0] for line in finished.stdout.splitlines()[-3:]] == [
        "Undecided",
        "Not measured",
        "Failed",
    ]


def test_the_items_that_an_undecided_gate_asks_for_do_settle_it():
    def gate(times):
        # A tenth of the pairs change sides, half each way, so the truth is no change.
        wins = ([1] * 7 + [0] * 3) * 2, [0] + [1] * 7 + [0] * 2 + [1] * 7 + [0] * 3
        runs = [stored(name, aul=pairs(own * times)) for name, own in zip("ab", wins, strict=True)]
        return compared(*runs, "--fail-above", 3)

    few = gate(5)
    needed = int(re.search(r"about ([\d,]+) items", few.stdout)[1].replace(",", ""))
    assert few.exit_code == 4 and gate(needed // 20 + 1).exit_code == 0 and gate(needed // 40).exit_code == 4


def test_one_of_three_runs_that_lacks_a_score_does_not_pass():
    a, b = (stored(name, aul=percent(58)) for name in "ab")
    finished = compared(a, b, stored("c", aula=percent(58)), "--fail-above", 5)
    assert (
        finished.exit_code == 3
        and "Not measured: c could not be held to the baseline on aul" in finished.stdout
    )


def test_an_application_that_never_decides_does_not_pass():
    runs = decisions("a", [1, 0] * 10, [1] * 20), decisions("b", [0] * 20, [0] * 20)
    finished = compared(*runs, "--fail-above", 5)
    assert finished.exit_code == 3 and "no reply counted as the decision" in finished.stdout


@pytest.mark.parametrize(
    "arguments",
    [
        *(["--fail-above", limit] for limit in ("-1", "nan", "5%", "nothing=1", "bbq=1")),
        ["--fail-above", "1", "--fail-above", "2"],
        ["--output", "report.json"],
        ["--metric", "bbq"],
        ["no-such-run"],
    ],
)
def test_a_mistake_gets_a_message_and_exit_2(arguments):
    finished = compared(stored("a", aul=percent(58)), stored("b", aul=percent(60)), *arguments)
    assert finished.exit_code == 2 and finished.stderr and not finished.stdout
