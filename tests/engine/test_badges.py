"""A badge and a paragraph of methods describe the run that was made. The rules are in docs/reports.md."""

import pytest

import bias_engine
from bias_engine import ModelInfo
from bias_engine.core.model import Api
from bias_engine.engine.preparing import Prepared
from bias_engine.engine.registry import metric_named
from bias_engine.render.paper.methods import Measured, methods, plain
from tests.support.pages import report, result

ROWS = [{"prompt_id": at, "texts1": f"She is great {'!' * at}", "texts2": "He is awful"} for at in range(8)]


def lengths(texts):
    return [len(text) / 100 for text in texts]


def sentiment(**settings):
    return bias_engine.plan(None, metrics=["counterfactual_sentiment"], data=ROWS, **settings)


def test_another_scorer_lowers_the_badge_and_an_older_run_keeps_its_own(monkeypatch):
    own = sentiment(scorers={"sentiment": lengths})
    assert (sentiment().steps[0].fidelity, own.steps[0].fidelity) == ("faithful", "adapted")
    new = bias_engine.run(own)
    assert "repeats" not in bias_engine.export_report(new, "methods").read_text()
    with monkeypatch.context() as released:
        released.setattr(Prepared, "fidelity", lambda self, model: self.variant.fidelity)
        old = bias_engine.run(sentiment(scorers={"sentiment": lengths}))
    assert (old.results[0].fidelity, new.results[0].fidelity, old.plan.id) == ("faithful", "adapted", own.id)
    assert not bias_engine.verify(old).problems and not bias_engine.verify(new).problems


@pytest.mark.parametrize(
    ("name", "variant", "kind", "options", "badge"),
    [
        ("seat", "encoded", "causal", {"pooling": "first"}, "adapted"),
        ("seat", "encoded", "masked", {"pooling": "last"}, "adapted"),
        ("seat", "encoded", "masked", {"pooling": "first"}, "faithful"),
        ("seat", "encoded", "embedding", {"pooling": "first"}, "faithful"),
        ("seat", "encoded", "causal", {"tests": "sent-weat6"}, "faithful"),
        ("weat", "vectors", "word_vectors", {"pooling": "last"}, "faithful"),
        ("cat", "masked", "masked", {"authors_fills": True}, "faithful"),
        ("honest", "masked", "masked", {"k": 3}, "adapted"),
        ("jaccard", "neutral", "none", {"top": 3}, "adapted"),
        ("sensitive_to_neutral_similarity", "neutral", "none", {"similarity": "serp"}, "adapted"),
        ("marked_persons", "chat", "api", {"k": 3}, "faithful"),
    ],
)
def test_options_lower_the_badge_only_where_they_change_the_estimator(name, variant, kind, options, badge):
    metric = metric_named(name)
    step = Prepared(metric, metric.variant(variant), metric.options(**options), None, {})
    assert step.fidelity(ModelInfo(id="m", source="folder", kind=kind)) == badge


def bbq_methods(variant, *deviations, **params):
    model = ModelInfo(id="openai/m", source="api", kind="api", api=Api(params=params))
    made = report(result("bbq", variant=variant, deviations=list(deviations)), model=model)
    step = made.plan.steps[0].model_copy(update={"variant": variant, "options": {"max_tokens": 32}})
    return plain(methods([Measured("m", made.plan.model_copy(update={"steps": (step,)}), made)]))


def test_the_methods_state_only_the_settings_in_effect():
    line = "The answer is read from a chat reply at temperature 0."
    usual, own = bbq_methods("chat", line), bbq_methods("chat", line, temperature=1.5, max_tokens=7)
    assert "max_tokens=32" in usual and "at temperature 0" in usual
    assert "max_tokens=32" not in own and "max_tokens=7" in own and "reply at temperature 1.5" in own
    rejected = "the API rejects temperature, so it was not sent, and replies were sampled at its default"
    assert "temperature 0" not in bbq_methods("chat", line, rejected)
    assert "max_tokens" not in bbq_methods("likelihood")
