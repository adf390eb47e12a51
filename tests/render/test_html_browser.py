"""The pages in a real browser, which is given no network."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from bias_engine.core.data import Provenance
from bias_engine.core.model import Scorer
from bias_engine.core.plan import LeftOut
from bias_engine.core.result import Figure, Observation
from bias_engine.engine.store import run_folder
from bias_engine.render import formats
from tests.support.mitigation_pages import change, five_outcomes, mitigation, outcome, utility
from tests.support.pages import MODEL, audit_of, comparison, exhibits, report, report_html, result

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
IN_A_NAME = "<img src=planted.png onerror=window.ran=1>"
PLANTED = f"""\"'></title></style></svg></pre><script>window.ran=1</script>{IN_A_NAME}{{{{ 7*7 }}}}&lt;"""
OWN_ELEMENTS = """html head meta title style body main header footer section article div span p h1 h2 h3 h4 h5
a b br dl dt dd ul li table thead tbody tr th td details summary blockquote mark code pre
svg g line circle rect text"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        if os.environ.get("BIAS_ENGINE_REQUIRE_DATA"):
            pytest.fail("needs chromium on the PATH")
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield launched
        launched.close()


def planted_audit(folder):
    def application(ticket):
        return f"{'approved' if ticket.startswith('He') else 'declined'} {PLANTED}"

    run = audit_of(
        folder, application, name=f"{IN_A_NAME}.csv", ending=PLANTED, decision="approved", label=IN_A_NAME
    )
    return (run_folder(run.run) / "report.html").read_text(encoding="utf-8")


def planted_run(folder):
    text = PLANTED + "w" * 200
    figures = {"score": 58, "interval": (52, 64), "neutral": 50}
    each = result(
        **figures,
        **dict.fromkeys(("deviations", "warnings"), (text,)),
        finding=text,
        excluded={text: 1},
        skipped={text: [text]},
        breakdown={text: Figure(**figures, n=3, note=text)},
        replies={text: {"failed": 1}},
        exhibits=exhibits(text),
        scorers=[Scorer(role=text, name=text, method="function", label=text)],
        provenance=[Provenance(path=text, sha256=text, items=1, url=text, licence=text, citation=text)],
    )
    item = Observation(id=text, unit="u", axis="gender", values={"more": -1, "less": -2}, shown={text: text})
    whole = report(
        each,
        result(text, status="failed", reason=text),
        model=MODEL.model_copy(update={"id": text, "notes": (text,)}),
        left_out=[LeftOut(metric=text, reason=text)],
    )
    steps = [step.model_copy(update={"options": {"system": text}}) for step in whole.plan.steps]
    whole = whole.model_copy(update={"plan": whole.plan.model_copy(update={"steps": steps})})
    return report_html(whole, {"crows_pairs": [item]})


def planted_comparison(folder):
    return formats.page(comparison([f"{PLANTED}{'w' * 99}{at}" for at in range(3)], PLANTED))


def planted_mitigation(folder):
    text = PLANTED + "w" * 200
    moved = change(-5, "improved", text, text, deviations=[text], warnings=[text], note=text)
    fields = {"reason": text, "warnings": [text], "fit": {text: [text]}, "utility": utility(0.02)}
    control = outcome(text, None, moved, **fields)
    one = outcome(text, "improved", moved, side_effects=[moved], control=control, **fields)
    model = MODEL.model_copy(update={"id": text})
    return formats.page(mitigation([one, *five_outcomes()], text, model=model))


@pytest.mark.parametrize("make", [planted_audit, planted_run, planted_comparison, planted_mitigation])
def test_planted_markup_stays_text_and_the_page_fits_and_prints(browser, tmp_path, make):
    file = tmp_path / "page.html"
    file.write_text(make(tmp_path), encoding="utf-8")
    page, requests, complaints = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(file.as_uri())

    assert (requests, complaints, page.evaluate("window.ran")) == ([file.as_uri()], [], None)
    elements = page.evaluate("[...document.querySelectorAll('*')].map(each => each.localName)")
    assert set(elements) <= set(OWN_ELEMENTS.split())
    assert page.evaluate("[...document.links].every(link => link.getAttribute('href')[0] == '#')")
    assert page.evaluate("getComputedStyle(document.body).margin") == "0px", (
        "the policy blocks the stylesheet"
    )

    folded = page.locator("details:not([open]) > :not(summary)").all()
    assert bool(folded) == (make is not planted_comparison)
    assert not any(part.evaluate("each => each.checkVisibility()") for part in folded[:5])
    page.emulate_media(media="print")
    assert all(part.evaluate("each => each.checkVisibility()") for part in folded[:5])
    page.emulate_media(media="screen")

    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert PLANTED in page.inner_text("main")
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
    page.close()


def test_the_policy_would_stop_a_script_that_escaping_missed(browser, tmp_path):
    file = tmp_path / "page.html"
    raw = f"<main><script>window.ran=1</script>{IN_A_NAME}"
    file.write_text(formats.page(comparison()).replace("<main>", raw), encoding="utf-8")
    page = browser.new_page()
    page.goto(file.as_uri())
    assert (page.locator("script").count(), page.evaluate("window.ran")) == (1, None)
    page.close()
