import bias_engine
from bias_engine.render import formats
from bias_engine.render.document import Document, Item, Later, Paragraph, Score, Section, View, walk
from tests.support.cli import engine
from tests.support.exported_runs import audit
from tests.support.mitigation_pages import five_outcomes, mitigation
from tests.support.pages import comparison


def outline(document):
    blocks = list(walk(document.blocks))
    scores = [
        f"{each.name} {each.row.score:g} {'/'.join(each.badges)}"
        for each in blocks
        if isinstance(each, Score)
    ]
    return "\n".join([document.title, *scores, f"{sum(isinstance(each, Item) for each in blocks)} items"])


def test_a_new_format_is_one_renderer(home, monkeypatch):
    toy = formats.Renderer(outline, View.FULL, quotes=False, file="report.toy")
    monkeypatch.setitem(formats.RENDERERS, "toy", toy)
    report, wanted = audit(home), "Bias audit\ndecision_gap 50 original\n0 items"
    path = bias_engine.export_report(report, "toy")
    assert (path.name, path.read_text()) == ("report.toy", wanted)
    assert bias_engine.export_report(report, output=home / "sent.toy").read_text() == wanted
    assert engine("report", report.run, "--format", "toy").stdout == wanted
    assert bias_engine.verify(report.run).passed
    assert toy(comparison()).startswith("Bias comparison")
    assert toy(mitigation(five_outcomes())).startswith("Bias mitigation")


def test_what_a_view_leaves_out_is_never_built_and_leaves_no_heading():
    def costly():
        raise AssertionError

    blocks = [
        Section("Detail", [Later(costly, views=View.FULL)]),
        Section("Rows", [Item("row 1", [("text", "private")]), Later(costly, quotes=True)]),
        Paragraph("Kept"),
    ]
    assert formats.shown(Document(blocks=blocks), quotes=False) == "Kept"
