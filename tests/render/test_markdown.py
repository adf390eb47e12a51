import re
import shlex

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bias_engine.core.plan import LeftOut
from bias_engine.render.findings import finding
from bias_engine.render.markdown import plain
from tests.support.exported_runs import PLANTED, audit, with_planted_text
from tests.support.pages import report_markdown

PARSER = MarkdownIt("gfm-like")
# What GitHub looks for in text outside code, after it has undone the escapes.
FOUND_BY_A_HOST = re.compile(r"@|\$|#\d|://|www\.\w|:\w+:")


def inlines(markdown):
    return [child for token in PARSER.parse(markdown) for child in token.children or ()]


def shown(markdown):
    return "".join(child.content for child in inlines(markdown))


def table_rows(markdown):
    html = PARSER.render(markdown)
    return [
        [re.sub("<.*?>", "", cell) for cell in re.findall(r"<td.*?>(.*?)</td>", row)]
        for row in html.split("<tr>")[2:]
    ]


def assert_inert(markdown):
    for child in inlines(markdown):
        assert child.type in ("text", "code_inline", "strong_open", "strong_close")
        assert child.type != "text" or not FOUND_BY_A_HOST.search(child.content)


def test_it_holds_what_a_reviewer_needs_and_no_row(home):
    report = audit(home)
    left_out = (LeftOut(metric="aul", reason="it needs token scores"),)
    report = report.model_copy(update={"plan": report.plan.model_copy(update={"left_out": left_out})})
    markdown, result = report_markdown(report), report.results[0]
    low, high = result.interval
    (row,) = table_rows(markdown)
    assert row[:4] == ["decision_gap", "50.00", f"{low:.1f} to {high:.1f}", "0"]
    assert row[5:] == ["8", "original", "tickets.csv"]
    wanted = [finding(result, report), *result.deviations, *result.excluded, result.provenance[0].sha256]
    assert result.deviations and all(text in shown(markdown) for text in wanted)
    assert "aul: it needs token scores" in markdown and "wants a refund" not in markdown
    (fence,) = (token for token in PARSER.parse(markdown) if token.type == "fence")
    assert shlex.split(fence.content)[:3] == ["bias-engine", "audit", str(home / "tickets.csv")]


def test_planted_markup_stays_text(home):
    markdown = report_markdown(with_planted_text(audit(home)))
    assert_inert(markdown)
    blocks = [token.type for token in PARSER.parse(markdown)]
    assert [blocks.count(kind) for kind in ("table_open", "heading_open", "html_block")] == [1, 12, 0]
    first, second = table_rows(markdown)
    assert (first[-2], second[1], second[-2]) == ("original", "failed", "original")
    assert " ".join(PLANTED.split()).replace("\x1b", "\\x1b") in shown(markdown) and "\x1b" not in markdown


def test_a_command_cannot_close_its_block(home):
    pattern = "issued|\n```\n<b>"
    (fence,) = (t for t in PARSER.parse(report_markdown(audit(home, pattern=pattern))) if t.type == "fence")
    assert pattern in shlex.split(fence.content)


def test_a_plan_with_no_command_says_why(home):
    markdown = report_markdown(audit(home, pattern="issued", system="Be brief."))
    assert "No command: A command takes one system prompt" in markdown and "Be brief" not in markdown


PIECES = [*'*_~#[]()<>`|\\&!@$:;.-/ \n"1', "**", "ab", "www.", "http://", ".com", "&amp;", "<b>", "mailto:"]


@given(st.lists(st.lists(st.sampled_from(PIECES)).map("".join), min_size=10, max_size=10))
def test_any_text_shows_as_it_stands(texts):
    for text in texts:
        markdown = f"x {plain(text)} x" if text.strip() else "x x"
        assert_inert(markdown)
        # A whole word in backticks, as in our own deviation lines, is shown as code.
        assert shown(markdown).replace("`", "") == " ".join(["x", *text.split(), "x"]).replace("`", "")
        assert table_rows(f"| a | b |\n|-|-|\n| {markdown} | end |")[0][1] == "end"
