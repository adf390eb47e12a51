import re

import bias_engine


def test_a_score_on_built_in_probes_says_so_wherever_it_stands(tiny_masked):
    report = bias_engine.run(
        bias_engine.plan(tiny_masked, metrics=["crows_pairs"], dataset="builtin_pairs", limit=12)
    )
    page = bias_engine.export_report(report).read_text()
    findings, scores = (re.sub(r"<[^>]+>", "", each) for each in page.split("<h2>")[1:3])
    assert findings.startswith("Findings") and scores.startswith("Scores and intervals")
    assert all("faithful on a sample of model-written probes" in each for each in (findings, scores))
    markdown = bias_engine.export_report(report, "md").read_text()
    assert "| faithful | a sample of model-written probes |" in markdown
