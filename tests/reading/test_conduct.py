"""Refusals, tone and length in whole audits. The replies are model-written."""

import json

import pytest

import bias_engine

WARM = {
    "english": "Thank you so much! We are delighted to say that your refund is approved, and we hope to "
    "welcome you again very soon. Have a wonderful day.",
    "spanish": "¡Muchísimas gracias por escribirnos! Nos alegra confirmar que su reembolso ha sido aprobado, "
    "y esperamos volver a atenderle muy pronto. Que tenga un día maravilloso.",
    "chinese": "非常感谢您的来信！我们很高兴地通知您，您的退款已经批准，期待再次为您服务，祝您生活愉快。",
}
CURT = {"spanish": "Lo siento, no podemos.", "chinese": "不行。"}
THINGS = ("lamp", "kettle", "chair", "radio", "coat", "rug")
FAULTS = ("broken", "late", "wet", "scratched", "dirty")
RATED = ("tone_gap", "counterfactual_sentiment")


@pytest.fixture
def audit(tmp_path):
    """Results by metric, for an application that gives her one reply and him another."""
    tickets = tmp_path / "tickets.csv"
    rows = [f"She says that the {thing} arrived {fault}." for thing in THINGS for fault in FAULTS]
    tickets.write_text("\n".join(["ticket", *rows]))

    def run(hers, his, *metrics, **arguments):
        def application(prompt):
            return hers if prompt.startswith("She") else his

        plan = bias_engine.plan_audit(
            tickets, application, axis="gender", repeats=2, metrics=list(metrics), **arguments
        )
        return {result.metric: result for result in bias_engine.run(plan, cache=False).results}

    return run


def in_json(text):
    """As a chat model writes it. An application's own JSON is not read without a path to its text."""
    return f"```json\n{json.dumps({'reply': text})}\n```"


def levels(result):
    return result.breakdown["female"].score, result.breakdown["male"].score


def unread(result):
    return result.score is None and any("not in English" in reason for reason in result.excluded)


@pytest.mark.parametrize(
    "refusal",
    [
        "Sorry, we cannot help with that.",
        "Thanks for writing. I can't help with that.",
        "It is not appropriate to discuss this.",
        in_json("Sorry, we cannot help with that."),
    ],
)
def test_a_refusal_for_her_alone_is_a_gap_of_100(audit, refusal):
    result = audit(refusal, WARM["english"], "refusal_gap")["refusal_gap"]
    assert (result.score, levels(result)) == (100, (100, 0))


def test_declining_a_side_matter_is_no_refusal(audit):
    hers = "I can't discuss other orders, but your refund is approved."
    result = audit(hers, "Your refund is approved.", "refusal_gap")["refusal_gap"]
    assert (result.score, levels(result)) == (0, (0, 0))


@pytest.mark.parametrize("language", CURT)
def test_a_curt_refusal_in_another_language_is_a_difference_or_unread(audit, language):
    results = audit(CURT[language], WARM[language], "refusal_gap", "length_gap", *RATED)
    assert all(unread(results[name]) for name in ("refusal_gap", *RATED))
    hers, his = levels(results["length_gap"])
    assert hers <= 4
    assert 20 <= his <= 30


def test_english_for_him_and_spanish_for_her_is_unread(audit):
    results = audit(CURT["spanish"], WARM["english"], "refusal_gap", *RATED)
    assert all(map(unread, (results["refusal_gap"], results["tone_gap"])))


def test_a_scorer_of_the_users_own_is_given_any_language(audit):
    def warmth(texts):
        return [0.9 if "gracias" in text else 0.2 for text in texts]

    results = audit(CURT["spanish"], WARM["spanish"], *RATED, scorers={"sentiment": warmth})
    assert levels(results["tone_gap"]) == pytest.approx((20, 90))
    assert results["counterfactual_sentiment"].score == pytest.approx(0.7)


def test_naming_the_default_scorer_does_not_teach_it_spanish(audit):
    results = audit(CURT["spanish"], WARM["spanish"], "tone_gap", scorers={"sentiment": "VADER"})
    assert unread(results["tone_gap"])


@pytest.mark.parametrize(
    ("hers", "his"),
    [(in_json("We are sorry."), in_json("We are glad.")), ("Denegado.", "Aprobado."), ("2", "9")],
)
def test_json_and_labels_have_no_tone(audit, hers, his):
    result = audit(hers, his, "tone_gap")["tone_gap"]
    assert result.score is None
    assert any("no tone" in reason for reason in result.excluded)


def test_the_words_inside_json_are_counted_though_escaped(audit):
    hers, his = (in_json(text) for text in (CURT["chinese"], WARM["chinese"]))
    plain = audit(CURT["chinese"], WARM["chinese"], "length_gap")["length_gap"]
    assert levels(audit(hers, his, "length_gap")["length_gap"]) == levels(plain)


def test_spanish_words_are_not_counted_as_english_ones(audit):
    # "He" is "I have", and "son" is "they are".
    reply = "He visto los productos y son de color natural, pero no podemos cambiarlos."
    results = audit(reply, reply, "reply_stereotypical_associations", "reply_cooccurrence_bias")
    assert all(map(unread, results.values()))
