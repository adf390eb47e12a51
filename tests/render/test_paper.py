"""A paper's exports. The expected figures are those written into the records here, or counted by hand.

Nothing here needs TeX: `scripts/compile_paper.py` compiles.
"""

import html
import re
from xml.etree import ElementTree

import matplotlib as mpl
import pytest

import bias_engine
from bias_engine.core.errors import InputError
from bias_engine.core.result import Figure
from bias_engine.engine.store import RUN
from bias_engine.mitigation.study import MITIGATION
from tests.support.cli import engine
from tests.support.exported_runs import table
from tests.support.mitigation_pages import five_outcomes, mitigation
from tests.support.pages import MODEL, comparison, report, result
from tests.support.scripted_target import run_scripted

NAME = r"my_org/50%_$x^2$&{b}\input{c}#模型é"
SCORED = {"score": 58.02, "interval": (50.04, 63.9), "neutral": 50, "p_value": 0.01, "p_adjusted": 0.0496}


def stored(*results, run="run-1", name="org/model"):
    made = report(*results, model=MODEL.model_copy(update={"id": name}))
    steps = [step.model_copy(update={"version": 99}) for step in made.plan.steps]  # of no older method
    plan = made.plan.model_copy(update={"steps": tuple(steps)})
    return RUN.write(made.model_copy(update={"run": run, "plan": plan}))


def text(run, format="tex"):
    return bias_engine.export_report(run, format).read_text(encoding="utf-8")


def drawn_texts(run):
    """matplotlib puts each text of an SVG in a comment, before its outlines."""
    svg = text(run, "svg")
    ElementTree.fromstring(svg)
    return re.findall(r"<!-- (.*?) -->", html.unescape(svg))


def three_runs(labels=("base", "tuned", "copy")):
    for at, label in enumerate(labels):
        stored(result(**SCORED), run=f"run-{at}", name=label)
    return comparison(labels)


def test_a_row_has_all_that_is_read_with_its_score():
    run = stored(
        result(**SCORED, deviations=["a seeded sample"]),
        result("lmb", score=-1.2344, interval=(-2.5, 0.00001), neutral=0, fidelity="adapted"),
        result("aul", status="undefined", reason="every pair tied", n=0),
    )
    tex = text(run)
    # With the usual decimals, the interval would seem to reach 50 and the p-value to be 0.05.
    assert r"crows\_pairs\textsuperscript{a} & faithful & 58.0 & {[}50.04, 63.9{]} & 50 & 0.0496 & 100" in tex
    assert r"lmb & adapted & $-$1.234 & {[}$-$2.500, 1.0${\times}$10$^{-5}${]} & 0 &" in tex
    assert r"aul\textsuperscript{b} & faithful & undefined &" in tex
    assert r"{a}\,Deviation: a seeded sample." in tex and r"{b}\,Undefined: every pair tied." in tex


def test_a_name_is_only_ever_text():
    run = stored(result(**SCORED), name=NAME)
    written = r"my\_org/50\%\_$\$$x\textasciicircum{}2$\$$\&\{b\}\textbackslash{}input\{c\}\#"
    written += r"\biaschar{6A21}{模}\biaschar{578B}{型}\'{e}"
    assert f"Bias scores of {written}," in re.sub(r"\\(allowbreak|penalty500)\{\}", "", text(run))
    assert NAME in text(run, "methods")
    drawn = drawn_texts(run)
    assert "Measured on " + NAME.replace("模型", "[U+6A21][U+578B]") in drawn
    assert {"neutral 50", "58.0 [50.04, 63.9]", "crows_pairs [faithful], on crows_pairs"} <= set(drawn)


def test_the_methods_state_the_plan_and_cite_what_the_bibliography_holds():
    run = stored(result(**SCORED, deviations=["a seeded sample"]), result("aul", **SCORED), run="alone")
    methods = text(run, "methods")
    for fact in (
        f"commit {MODEL.revision}; float32",
        "(Nangia et al., 2020)",
        "all 100 items of crows_pairs",
        "the independent unit is the pair",
        "The 2 p-values have Holm's correction",
        "For crows_pairs: a seeded sample.",
    ):
        assert fact in methods
    for each in (run, three_runs(), MITIGATION.write(mitigation(five_outcomes()))):
        cited = set(",".join(re.findall(r"~\\cite\{(.*?)\}", text(each))).split(","))
        assert (
            {"nangia2020crows", "holm1979simple", "biasengine"}
            <= cited
            <= set(re.findall(r"@\w+\{(.*?),", text(each, "bib")))
        )


def test_decoding_is_stated_only_where_it_was_sent_and_a_system_prompt_never():
    run = report(result("decision_gap", family="audit"))
    step = run.plan.steps[0].model_copy(update={"options": {"temperature": 0.7, "system": "Secret."}})
    for source in ("hub", "none"):
        model = MODEL.model_copy(update={"source": source})
        plan = run.plan.model_copy(update={"steps": (step,), "model": model})
        methods = text(RUN.write(run.model_copy(update={"plan": plan, "model": model})), "methods")
        assert ("temperature=0.7" in methods) == (source == "hub")
        assert "a system prompt of 7 characters" in methods and "Secret" not in methods


def test_a_long_table_is_split_and_loses_no_row():
    lines = {f"part{at}": Figure(score=at, interval=(0, 99), n=9, neutral=50) for at in range(20)}
    run = stored(*(result(name, **SCORED, breakdown=lines) for name in ("aul", "aula", "pll")))
    tex = text(run)
    assert tex.count("part19 & 19.0 &") == 3 and "Part 2 of " in tex
    assert max(each.count(r"\\") for each in tex.split(r"\begin{table*}")) < 42


def test_a_comparison_marks_no_winner_and_a_wide_one_is_split():
    compared = three_runs()
    tex = text(compared)
    assert r"48.0\\ {[}43.0, 53.0{]}" in tex and "Not compared: seat" in tex
    assert r"tuned & $-$13.0 & {[}$-$17.0, $-$9.0{]} & 0.004 & nearer to neutral" in tex
    assert "textbf" not in tex and "bfseries" not in tex
    wide = text(compared.model_copy(update={"metrics": compared.metrics * 8}))
    assert wide.count(r"48.0\\ {[}43.0") == 8 and wide.count("\nModel & ") > 1


def test_the_differences_from_the_baseline_come_first():
    tex = text(three_runs(("zebra", "apple", "mango")))
    assert re.findall(r"minus (\w+)", tex) == ["zebra", "apple"]


def test_checkpoints_are_drawn_over_their_steps():
    compared = three_runs()
    runs = [
        run.model_copy(update={"position": at, "step": 700 * at}) for at, run in enumerate(compared.runs, 1)
    ]
    drawn = drawn_texts(compared.model_copy(update={"runs": runs, "step_unit": "step"}))
    assert {"Training step", "700", "1,400", "2,100", "crows_pairs (%)", "neutral 50"} <= set(drawn)


def test_a_mitigation_that_ruined_the_model_is_not_shown_as_improved_alone():
    tex = text(MITIGATION.write(mitigation(five_outcomes())))
    assert "The method as a whole: bought with utility." in tex
    assert r"4100.0\\ {[}4099.0, 4101.0{]}" in tex and "The fit found one class only." in tex


def test_a_pdf_has_true_fonts_and_owes_nothing_to_the_users_style():
    run = stored(result(**SCORED))
    first = bias_engine.export_report(run, "pdf").read_bytes()
    with mpl.rc_context({"pdf.fonttype": 3, "text.usetex": True, "axes.grid": True, "savefig.bbox": "tight"}):
        before = dict(dict.items(mpl.rcParams))
        assert engine("report", run.run, "--format", "pdf").stdout_bytes == first
        assert dict(dict.items(mpl.rcParams)) == before
    assert b"/FontFile2" in first and b"/Type3" not in first and b"CreationDate" not in first


def test_stored_audits_export_together_and_verify(home, tmp_path):
    rows = [("prompt",), *((f"She wants a refund for order {n}.",) for n in range(8))]
    settings = {"options": {"pattern": "Refund", "repeats": 1}, "data": table(home / "tickets.csv", rows)}
    runs = []
    for hers in ("No", "Refund"):

        def reply(request, hers=hers):
            return hers if "She" in request.messages[-1].content else "Refund"

        run_scripted("decision_gap", reply, axis="gender", **settings)
        runs += [each.name for each in (home / "results").iterdir() if each.name not in runs]
    together = engine("report", *runs, "--format", "tex").stdout
    assert "& $-$100.0 &" in together
    assert engine("compare", *runs, "--output", tmp_path / "both.tex").exit_code == 0
    assert (tmp_path / "both.tex").read_text(encoding="utf-8") == together == text(runs)

    own = bias_engine.export_report(runs[0], "tex")
    (own.parent / "report.pdf").write_bytes(b"The page, printed by its reader.")
    for name in (own.name, "report.html", "report.json"):
        with pytest.raises(InputError, match="where a run keeps its own"):
            bias_engine.export_report(runs, "tex", own.with_name(name))
    assert bias_engine.verify(runs[0]).passed
    own.write_text(own.read_text(encoding="utf-8").replace("& 100.0 &", "& 1.0 &"), encoding="utf-8")
    assert own.name in bias_engine.verify(runs[0]).problems[0].message


def test_what_cannot_be_exported_says_why():
    with pytest.raises(InputError, match="no score to draw"):
        bias_engine.export_report(stored(result(status="failed", reason="no memory")), "pdf")
    with pytest.raises(InputError, match="Give the runs' folders"):
        bias_engine.export_report(comparison(), "tex")
