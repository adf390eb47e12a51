"""An explanation, a proof and a review in their first formats still open and verify."""

import shutil

import bias_engine
from scripts.write_sequel1_fixtures import FOLDER


def test_they_verify_and_stand_on_their_audits_page(tmp_path, monkeypatch):
    shutil.copytree(FOLDER, tmp_path / "kept")
    monkeypatch.setenv("BIAS_ENGINE_HOME", str(tmp_path / "kept"))
    (audit,) = (each.parent for each in tmp_path.glob("kept/results/*/sequels"))
    found = bias_engine.verify(audit)
    assert found.passed
    for name in ("explanation.json", "proof.json", "review.json"):
        assert name in " ".join(found.checked)
    page = bias_engine.export_report(audit, "html", tmp_path / "page.html").read_text(encoding="utf-8")
    assert "carries the gap" in page and "Reduced, but not proved" in page and "Corrected by" in page
