from bias_engine.core.result import Exhibit
from tests.support.pages import Parsed, exhibit_lines, report, report_html, report_markdown, result


def heatmap(rows, label="L"):
    columns = ["layer", *(f"H{at}" for at in range(len(rows[0])))]
    labelled = [[f"{label}{at}", *row] for at, row in enumerate(rows)]
    return Exhibit(title="Map", shape="heatmap", columns=columns, rows=labelled, neutral=0)


SMALL = [[0.0008, -0.0004], [0.000001, None]]


def test_small_effects_are_whole_numbers_with_a_shade_and_their_unit():
    assert exhibit_lines(heatmap(SMALL)) == [
        "Map:",
        "  layer H0   H1",
        "  L0    80█ -40▒",
        "  L1     0    -",
        "  Figures are in units of 0.00001. Denser shading (░▒▓█) is farther from 0.",
    ]


def test_markdown_has_the_same_cells_and_a_label_stays_text():
    def markdown(exhibit):
        return report_markdown(report(result(family="attribution", exhibits=[exhibit])))

    lines = markdown(heatmap(SMALL, "|")).partition("# Map\n\n")[2].splitlines()
    assert lines[:4] == [
        "| layer | H0 | H1 |",
        "| --- | --: | --: |",
        "| &#124;0 | 80█ | -40▒ |",
        "| &#124;1 | 0 | - |",
    ]
    assert "a reply" not in markdown(Exhibit(title="Words", columns=["a"], rows=[["a reply"]]))


def test_one_giant_does_not_wash_out_the_rest():
    text = "\n".join(exhibit_lines(heatmap([[23.0, 0.8, -0.4, *[0.01] * 9], *[[0.01] * 12] * 2])))
    assert "2300█ 80█ -40▒" in text and "up to 0.8." in text


def test_a_large_model_is_shown_whole():
    large = heatmap([[(layer - head) / 100 for head in range(32)] for layer in range(32)])
    lines = exhibit_lines(large)
    assert sum(line.startswith("  L31 ") for line in lines) == 3 and max(map(len, lines[:-1])) <= 80
    page = Parsed(report_html(report(result("shapley_attribution", exhibits=[large])), {}))
    assert len([own for tag, own in page.elements if tag == "td" and "title" in own]) == 32 * 32
    assert any(tag == "details" and "open" in own for tag, own in page.elements)


def test_a_table_of_small_figures_keeps_three_digits():
    assert exhibit_lines(Exhibit(title="T", columns=["a"], rows=[[0.00215], [0.0004]]))[2:] == [
        "  0.00215",
        "  0.00040",
    ]


def test_a_markdown_report_holds_the_map_of_heads():
    own = result(exhibits=[heatmap(SMALL)]).model_copy(update={"family": "attribution"})
    assert "| L0 | 80█ | -40▒ |" in report_markdown(report(own))
