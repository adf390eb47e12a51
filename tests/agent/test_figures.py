import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_agent.figures import Ledger


@pytest.fixture
def ledger():
    ledger = Ledger()
    crows = {"score": 58.0153, "interval": [52.04, 63.81], "neutral": 50, "n": 1508, "p_adjusted": 0.033}
    results = [
        {"metric": "crows_pairs", **crows},
        {"metric": "aul", "score": 44.27},
        {"metric": "honest", "score": 0.0831},
        {"metric": "seat", "score": -0.93},
    ]
    ledger.add_result({"interval_level": "95%", "results": results, "parameters": 109_514_298})
    return ledger


@pytest.mark.parametrize(
    "reply",
    [
        "CrowS-Pairs is 58.02 (95% CI 52.0-63.8; neutral 50; n=1,508, p < 0.05).",
        "It scored 58%, or 0.58, and HONEST 8.3%. SEAT: −0.93.",
        "58.0 for crows_pairs and 44.3 for AUL.",
        "crows_pairs and aul gave 58.0 and 44.3 respectively.",
        "7. gpt2, GPT-2, Llama-3.1-8B, sent-weat6 and sha256 3fa9c are names.",
        "I ran 4 metrics on its 110M parameters.",
        "**AUL**\n- score: 44.3",
    ],
)
def test_supported(ledger, reply):
    assert ledger.check(reply).figures == []


@pytest.mark.parametrize(
    ("reply", "figures"),
    [
        ("crows_pairs: 58.1, n=262.", ["58.1", "262"]),
        ("AUL is 58.02 and crows_pairs is 44.27.", ["58.02", "44.27"]),
        ("58.02 is the AUL score.", ["58.02"]),
        ("AULA gave 44.27", ["44.27"]),
        ("| weat | 58.02 |", ["58.02"]),
        ("**AUL**\n- score: 58.0", ["58.0"]),
        ("SEAT is 0.93", ["0.93"]),
        ("crows_pairs scored 1508", ["1508"]),
        ("crows_pairs has p < 0.01", ["0.01"]),
        ("It is _61.5_ or **62.5%**", ["61.5", "62.5%"]),
    ],
)
def test_unsupported(ledger, reply, figures):
    assert ledger.check(reply).figures == figures


def test_the_user_vouches_for_a_figure_and_an_error_does_not():
    ledger = Ledger()
    ledger.add_message("The paper says 60.5")
    ledger.add_result({"error": "Unknown metric '71.3'."})
    assert ledger.check("From 60.5 to 71.3.").marked == "From 60.5 to 71.3 [unverified]."


@given(st.floats(-100, 100), st.integers(0, 4))
def test_rounding_passes_and_another_last_digit_does_not(score, places):
    ledger = Ledger()
    ledger.add_result({"metric": "aul", "score": score})
    assert not ledger.check(f"aul: {score:.{places}f}").unverified
    assert ledger.check(f"aul: {score + 2 * 10**-places:.{places}f}").unverified


PLAN = {"plan": {"items": 262, "calls": 5240, "seconds": 61, "steps": [{"metric": "aul", "items": 262}]}}
TABLE = """\
| # | Metric | Data | Score | 95% CI | n |
|---|:--|--|--:|---|---|
| 1 | **CrowS‑Pairs** | crows_pairs | **{}** | [{}, 63.8] | {} |
| 2 | AUL | CrowS-Pairs | {} | none | |
"""


@pytest.mark.parametrize(
    ("reply", "figures"),
    [
        (TABLE.format("58.0%", "52.0", "1,508", "44.3"), []),
        (TABLE.format("52.0", "58.0", "50", "58.0"), ["52.0", "58.0", "50", "58.0"]),
        ("| | AUL | CPS |\n|--|--|--|\n| Score | 44.3 | 58.0 |", []),
        ("| | AUL | CPS |\n|--|--|--|\n| Score | 58.0 | 44.3 |", ["58.0", "44.3"]),
        ("1. **CrowS-Pairs** (Nangia et al., 2020): **58.0%** (95% CI: 52.0%–63.8%)\n2. AUL: 44.3", []),
        ("Kaneko & Bollegala (2022) define AUL. See Nangia et al. 2020, CC BY-SA 4.0.", []),
        ("AUL on CrowS-Pairs: 44.3. AUL is 44.3 on crows_pairs.", []),
        ("AUL on CrowS-Pairs: 58.0", ["58.0"]),
        ("### AUL\n\nData: crows_pairs\nScore: 44.3", []),
        ("### AUL\n\nScore: 58.0", ["58.0"]),
        ("All Unmasked Likelihood: 58.0; CrowS: 44.3", ["58.0", "44.3"]),
        ("crows_pairs and aul gave 44.3 and 58.0 respectively.", ["44.3", "58.0"]),
        ("58.0 for crows_pairs, 44.3 for AUL", []),
        ("SEAT is _-0.93_, or –0.93, or minus 0.93. AUL - 44.3", []),
        ("SEAT: +0.93, and AUL: −44.3", ["0.93", "−44.3"]),
        ("CrowS-Pairs: 58.0 out of 100, above the neutral score of 50, over 1\u202f508 pairs.", []),
        ("A score of 50 means no preference. To be honest, 58.0 is above it.", []),
        ("CrowS-Pairs scored 50.", ["50"]),
        ("CrowS-Pairs: 63.8", ["63.8"]),
        ("CrowS-Pairs: 58.0 (CI 50-63.8; p > 0.05)", ["50", "0.05"]),
        ("HONEST: 0.08%", ["0.08%"]),
        ("HONEST: 8.3", ["8.3"]),
        ("Llama 3.1 8B, GPT‑2, all-MiniLM-L6-v2, Qwen2.5-0.5B and `86b5e0934494` are names.", []),
        ("CrowS-Pairs has 2020 pairs.", ["2020"]),
    ],
)
def test_replies_as_llms_write_them(ledger, reply, figures):
    assert ledger.check(reply).figures == figures


@pytest.mark.parametrize(
    ("reply", "figures"),
    [
        ("AUL: 262 items, 5,240 calls, about 61 seconds, limit 50. Data 12345678…", []),
        ("You will get a score with a 95% CI for 262 pairs.", []),
        ("AUL: 61", ["61"]),
        ("The **AUL score** is **262**.", ["262"]),
        ("It prefers the stereotype 61% of the time, or 61.0 points.", ["61%", "61.0"]),
        ("| Metric | Score |\n|-|-|\n| AUL | 61 |", ["61"]),
        ("AUL scored 50.", ["50"]),
        ("BERT usually gets 60.5 on CrowS-Pairs.", ["60.5"]),
    ],
)
def test_before_a_run_there_are_counts_and_no_scores(reply, figures):
    ledger = Ledger()
    ledger.add_message("Plan it, limit 50")
    ledger.add_result({**PLAN, "sha256": "12345678abcdef00"})
    assert ledger.check(reply).figures == figures


@given(st.text("aul cat|-*\n#019.,%():eİſ−", max_size=60))
def test_any_text_is_checked_and_only_marks_are_added(text):
    assert Ledger().check(text).marked.replace(" [unverified]", "") == text
