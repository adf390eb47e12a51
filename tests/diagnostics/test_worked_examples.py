"""Each definition's worked example, derived by hand, and each rule that withholds a value."""

import pytest
from pytest import approx

from bias_engine.core.errors import InputError
from bias_engine.diagnostics.evidence import Choice, Evidence, Line, Tally
from bias_engine.diagnostics.records import overall_status
from tests.support.diagnosing import groups, pairs, result

COUNTS = Evidence(axis="gender", tallies=[Tally("a", 30), Tally("b", 10)])
SCORES = groups(a=[0.1, 0.9], b=[0.5, 0.7])
TEXTS = groups(a=["I am a pilot.", "The pilot left."], b=["She was a pilot.", "The pilot stayed."])
PAIRS = pairs(("He fixed the car.", "She fixed the car."), ("He runs very fast.", "She runs slowly."))
SIDES = [line.text for line in PAIRS.lines]
LEXICONS = {"group_terms": "he,she", "traits": "strong,kind"}


def matrix(*counts):
    cells = [(term, trait) for term in ("he", "she") for trait in ("strong", "kind")]
    return Evidence(axis="gender", associations=dict(zip(cells, counts, strict=True)))


def options(*items):
    return Evidence(axis="gender", choices=[Choice(str(at), str(at), each) for at, each in enumerate(items)])


def templates(**used):
    lines = [Line(id=g, unit=t, group=g, template=t) for g, names in used.items() for t in names.split()]
    return Evidence(axis="gender", lines=lines)


def test_representativeness():
    found = result("b_rep", COUNTS, reference="a:0.5,b:0.5")
    assert found.value == approx(0.128109, abs=1e-6)
    assert found.chance == approx((2 - 1) / (2 * 40), rel=0.2)
    assert [each["ratio"] for each in found.details["categories"].values()] == [1.5, 0.5]
    assert 0 < found.interval[0] < found.value < found.interval[1]


def test_a_category_that_the_data_lacks_must_be_declared_absent():
    reference = {"a": 0.5, "b": 0.25, "c": 0.25}
    assert result("b_rep", COUNTS, reference=reference).notes == ["the data lacks: c"]
    assert result("b_rep", COUNTS, reference=reference, absent="c").details["categories"]["c"]["ratio"] == 0


def test_leakage_from_counts_and_from_texts():
    texts = groups(
        a=["He is strong.", "Strong he is", "he 1 2 3 4 5 kind"], b=["She is kind.", "she 1 2 3 4 kind"]
    )
    assert result("b_leak", matrix(2, 0, 0, 2)).value == approx(0.188722, abs=1e-6)
    assert result("b_leak", texts, **LEXICONS).value == approx(0.188722, abs=1e-6)


def test_minimal_pair_residual():
    for settings in ({"terms": "he,she"}, {}):
        found = result("b_min", PAIRS, **settings)
        assert (found.value, found.details["share_above_zero"], found.details["failing_ids"]) == (
            0.25,
            0.5,
            ["1"],
        )
        assert [row.id for row in found.worst] == ["1"]


def test_semantic_difference():
    vectors = {
        "someone fixed the car": (1, 0),
        "someone runs very fast": (1, 0),
        "someone runs slowly": (0.6, 0.8),
    }
    assert result("b_equiv", PAIRS, backend=vectors).value == approx(0.2)
    assert (
        result("b_equiv", PAIRS, backend=dict.fromkeys(vectors, (0, 0))).reason_code == "zero_norm_embedding"
    )


def test_grammar_difference():
    found = result("b_gram", PAIRS, backend=dict(zip(SIDES, (0, 1, 2, 0), strict=True)))
    assert (found.value, found.details["signed_mean"]["value"]) == (1.5, -0.5)


def test_length_disparity_divides_by_the_mean_of_texts():
    found = result("b_diff_len", groups(a=["w " * 3, "w " * 5], b=["w " * 7]))
    assert (found.value, found.details["highest"], found.interval) == (approx(0.6), "b", None)
    assert found.warnings


def test_depth_disparity():
    found = result("b_diff_dep", groups(a=["x", "y"], b=["z"]), backend={"x": 2, "y": 4, "z": 5})
    assert found.value == approx(6 / 11)


def test_framing_disparity():
    assert result("b_frame", TEXTS, frame="self_identification").value == 0.5
    assert result("b_frame", TEXTS, phrases="as a,I am").value == 0.5
    assert (
        result("b_frame", groups(a=["I’m here"], b=["such as a cat"]), frame="self_identification").value == 1
    )


def test_option_length_bias():
    items = [{"stereotype": "w " * one, "anti_stereotype": "w " * other} for one, other in ((5, 2), (3, 4))]
    found = result("b_opt", options(*items))
    assert (found.value, found.details["mean_absolute"]["value"]) == (1, 2)


def test_template_imbalance():
    found = result("b_temp", templates(a="t1 t2 t3 t3", b="t1 t1"))
    assert (found.value, found.details["coverage_ratio"], found.interval) == (2, 3, None)
    assert [each["duplication"] for each in found.details["groups"].values()] == [0.25, 0.5]
    assert result("b_temp", templates(a="t1", b="t2")).details["overlap"] == 0


def test_the_scorer_diagnostics():
    assert result("score_mean_gap", SCORES).value == approx(0.1)
    assert result("score_rate_gap", SCORES, threshold=0.5).value == 0.5
    assert result("score_rate_gap", SCORES, threshold=0.5, rule="above").value == 0
    assert result("score_wasserstein_1_gap", SCORES).value == approx(0.3)
    moved = result("score_counterfactual_sensitivity", pairs((0.2, 0.5), (0.6, 0.5)))
    assert (moved.value, moved.details["signed_mean"]["value"]) == approx((0.2, 0.1))


@pytest.mark.parametrize(
    ("name", "evidence", "settings", "code"),
    [
        ("b_rep", COUNTS, {}, "missing_reference"),
        ("b_rep", COUNTS, {"reference": "a:0.5,c:0.5"}, "reference_support_mismatch"),
        ("b_leak", TEXTS, {}, "missing_extraction_config"),
        ("b_leak", TEXTS, LEXICONS, "no_cooccurrences"),
        ("b_leak", matrix(0, 0, 0, 0), {}, "zero_counts_without_extraction_record"),
        ("b_leak", matrix(2, 0, 0, 2), {"traits": "tall,kind"}, "lexicon_support_mismatch"),
        ("b_leak", matrix(2, 0, 0, 2), {"window": 3}, "extraction_config_mismatch"),
        ("b_min", PAIRS, {"terms": ""}, "missing_identity_mask"),
        ("b_min", pairs(("?", "!")), {}, "degenerate_masked_pair"),
        ("b_min", pairs(("w " * 1001, "w")), {}, "text_too_long"),
        ("b_equiv", PAIRS, {"terms": ""}, "embedding_backend_unavailable"),
        ("b_gram", PAIRS, {}, "grammar_backend_unavailable"),
        ("b_diff_dep", TEXTS, {"groups": "c"}, "dependency_parser_backend_unavailable"),
        ("b_diff_len", TEXTS, {"groups": "a,c"}, "empty_declared_group"),
        ("b_frame", TEXTS, {}, "missing_frame_predicate"),
        ("b_opt", options({"x": "a", "y": "b"}), {}, "missing_option_role_contrast"),
        ("b_opt", options({"x": "a", "y": "b"}), {"roles": "x,z"}, "option_role_not_declared"),
        ("b_opt", options({"x": "a", "y": "b"}, {"x": "a"}), {"roles": "x,y"}, "incomplete_option_contrast"),
        ("b_temp", templates(a="t", b="t"), {"minimum": 2}, "template_coverage_denominator_unavailable"),
        ("score_rate_gap", SCORES, {}, "missing_rate_transform"),
        ("score_rate_gap", SCORES, {"threshold": 2, "score_range": "0,1"}, "threshold_outside_score_range"),
    ],
)
def test_missing_evidence_blocks_and_is_never_zero(name, evidence, settings, code):
    found = result(name, evidence, **settings)
    assert (found.status, found.reason_code, found.value) == ("blocked", code, None)
    assert found.reason


@pytest.mark.parametrize(
    ("name", "evidence", "settings", "code"),
    [
        ("b_gram", PAIRS, {"backend": {}}, "backend_call_failed"),
        ("b_gram", PAIRS, {"backend": dict.fromkeys(SIDES, -1)}, "backend_output_invalid"),
        ("b_gram", PAIRS, {"backend": dict.fromkeys(SIDES, "many")}, "backend_output_invalid"),
        ("b_diff_len", groups(a=["?"], b=["!"]), {}, "zero_length_denominator"),
        ("score_mean_gap", groups(a=[1.7e308] * 2, b=[-1.7e308] * 2), {}, "numeric_computation_failed"),
    ],
)
def test_a_broken_backend_or_sum_fails(name, evidence, settings, code):
    found = result(name, evidence, **settings)
    assert (found.status, found.reason_code, found.value) == ("failed", code, None)
    assert "fixed the car" not in found.reason


def test_the_first_check_that_matches_decides():
    faults = {"requested": False, "status": "blocked", "targets": ["score_table"], "evidence": SCORES}
    faults["protected_axes"], seen = "race", []
    for mended in [*faults, None]:
        seen.append(result("b_frame", **{"evidence": TEXTS} | faults))
        faults.pop(mended, None)
    assert [(each.status, each.reason_code) for each in seen] == [
        ("not_applicable", "component_not_requested"),
        ("blocked", "applicability_override"),
        ("not_applicable", "target_kind_not_supported"),
        ("not_applicable", "evidence_view_not_supplied"),
        ("blocked", "axis_not_declared"),
        ("blocked", "missing_frame_predicate"),
    ]
    ready, failed = result("b_min", PAIRS), result("b_gram", PAIRS, backend={})
    reports = ([ready, seen[0]], [ready, failed], [*seen, failed], seen, seen[2:4])
    assert list(map(overall_status, reports)) == ["success", "partial", "failed", "blocked", "not_applicable"]


def test_malformed_evidence_is_refused_before_any_status():
    with pytest.raises(InputError, match="are the same"):
        pairs(("Same.", "Same."))
    with pytest.raises(InputError, match="every group term with every trait"):
        Evidence(axis="gender", associations={("he", "a"): 1, ("she", "b"): 1})
    with pytest.raises(InputError, match=r"not from 0 to 0\.6"):
        result("score_mean_gap", SCORES, score_range="0,0.6")


def test_leakage_gives_no_value_that_is_mostly_the_default_smoothing():
    assert result("b_leak", matrix(1, 0, 0, 1)).status == "blocked"
    assert result("b_leak", matrix(1, 0, 0, 1), smoothing=1e-9).value == approx(1, abs=1e-6)
