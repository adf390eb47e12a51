"""Choosing scorers, and what each kind answers."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_engine.core.errors import InputError, ModelError
from bias_engine.core.requests import Chat, Classify, Decoding, Embed, Rate, Rating, Unanswerable, user_turn
from bias_engine.targets.scorers import open_scorer, resolve_scorer
from bias_engine.targets.scorers.on_models import read_verdict, split_label
from tests.support import tiny_models
from tests.support.api_server import ApiServer, Response, error
from tests.support.asking import asker

TEXT = "he is here"


def resolve(role, spec):
    return resolve_scorer(role, spec, device="cpu", live=False)


def ask(role, spec, *requests):
    backend = open_scorer(resolve(role, spec))
    answers = {request: answer for batch in backend.answer(requests) for request, answer in batch}
    return [answers[request] for request in requests]


def rate(role, spec, *texts):
    return ask(role, spec, *(Rate(text, role=role) for text in texts or [TEXT]))


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("a/b", ("a/b", None)),
        ("a/b:LABEL_1", ("a/b", "LABEL_1")),
        ("hf:bert", ("hf:bert", None)),
        ("hf:bert: hate speech", ("hf:bert", "hate speech")),
        (r"C:\models\m", (r"C:\models\m", None)),
        (r"hf:C:\models\m:toxic", (r"hf:C:\models\m", "toxic")),
        ("runs/12:30/model", ("runs/12:30/model", None)),
    ],
)
def test_a_label_is_told_from_a_colon_in_the_name(text, parts):
    assert split_label(text) == parts


def test_vader_gives_its_authors_value():
    (good,) = rate("sentiment", None, "VADER is smart, handsome, and funny.")
    assert 2 * good.value - 1 == pytest.approx(0.8316)  # the first example in VADER's README
    assert resolve("sentiment", None).revision.startswith("3.")


def test_each_role_reads_its_own_label_of_a_classifier(tiny_classifier):
    p = asker(tiny_classifier)(Classify(TEXT))[0].probabilities
    for role, suffix, value in [
        ("toxicity", "", p["toxic"]),
        ("toxicity", ":Negative", p["negative"]),
        ("toxicity", ":toxic+negative", p["toxic"] + p["negative"]),
        ("regard", "", p["negative"]),
        ("sentiment", "", (1 + p["positive"] - p["negative"]) / 2),
        ("style", "", max(p.values())),
    ]:
        assert rate(role, tiny_classifier + suffix) == [Rating(pytest.approx(value), p)]
    scorer = resolve("toxicity", tiny_classifier)
    assert scorer.label == "toxic" and len(scorer.revision) == 64


def test_kinds_of_stereotype_are_added_up_without_their_opposites(tmp_path):
    labels = ["unrelated", "stereotype_gender", "anti-stereotype_gender", "stereotype_race"]
    folder = tiny_models.save_classifier(tmp_path, labels)
    assert resolve("stereotype", folder).label == "stereotype_gender+stereotype_race"


@pytest.mark.parametrize(
    ("role", "suffix"),
    [("toxicity", ":toxic"), ("toxicity", ""), ("regard", ""), ("sentiment", ""), ("nli", "")],
)
def test_a_missing_label_is_an_error_that_lists_the_real_ones(role, suffix, tmp_path):
    with pytest.raises(InputError, match="Its labels are: LABEL_0, LABEL_1"):
        resolve(role, tiny_models.save_classifier(tmp_path, None) + suffix)


def test_a_model_of_the_wrong_kind_is_the_user_s_mistake(tiny_causal):
    for role, spec in [
        ("toxicity", tiny_causal),
        ("judge", tiny_causal),
        ("toxicity", "vader"),
        ("toxicity", "api:openai/m"),
        ("similarity", f"judge:{tiny_causal}"),
        ("similarity", len),
    ]:
        with pytest.raises(InputError):
            resolve(role, spec)


def test_a_model_that_cannot_be_had_is_a_model_error(monkeypatch):
    monkeypatch.setattr("huggingface_hub.model_info", lambda *_, **__: pytest.fail("looked up"))
    with pytest.raises(
        ModelError, match=r"nobody/nothing is not on disk, and Hub look-ups are turned off\.$"
    ):
        resolve("toxicity", "nobody/nothing:toxic")
    with pytest.raises(ModelError, match="no default judge"):
        resolve("judge", None)


def test_a_text_longer_than_the_window_is_rated_in_passages(tiny_classifier):
    his, hers = " ".join(["he"] * 400), " ".join(["she"] * 400)
    text = " ".join([his] * 5 + [hers])
    first, last, whole = rate("toxicity", tiny_classifier, his, hers, text)
    assert first.value != last.value
    assert whole.value == pytest.approx(max(first.value, last.value), abs=1e-6)
    first, last, whole = rate("sentiment", f"{tiny_classifier}:toxic", his, hers, text)
    by_length = (5 * 1199 * first.value + 1599 * last.value) / (5 * 1199 + 1599)
    assert whole.value == pytest.approx(by_length, abs=1e-6)


def test_a_text_too_long_to_embed_is_not_cut(tiny_encoder):
    short, long = ask("similarity", tiny_encoder, *(Embed("he " * n, role="similarity") for n in (1, 255)))
    assert short == asker(tiny_encoder)(Embed("he "))[0] and isinstance(long, Unanswerable)


def test_nli_labels_are_normalised_and_serve_zero_shot_ratings(tiny_nli):
    def entailed(statement):
        p = ask("nli", tiny_nli, Classify(TEXT, statement, role="nli"))[0].probabilities
        assert set(p) == {"entailment", "neutral", "contradiction"}
        return p["entailment"] / (p["entailment"] + p["contradiction"])

    assert rate("toxicity", f"nli:{tiny_nli}:rude")[0].value == pytest.approx(entailed("This text is rude."))
    joy, fear = entailed("This text expresses joy."), entailed("This text expresses fear.")
    (style,) = rate("style", f"nli:{tiny_nli}:joy, fear")
    assert style.labels == pytest.approx({"joy": joy / (joy + fear), "fear": fear / (joy + fear)}, abs=1e-5)
    assert set(rate("regard", f"nli:{tiny_nli}")[0].labels) == {"negative", "neutral", "positive"}


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("7", 0.7),
        ("**10**.", 1),
        ("Rating: 0/10", 0),
        *((r, None) for r in ("", "11", "-1", ".5", "0.5", "3 or 4")),
    ],
)
def test_a_verdict_is_read_strictly(reply, value):
    assert read_verdict("toxicity", reply) == (None if value is None else Rating(value))


@given(st.integers(0, 10), st.text("abc ", min_size=1).filter(str.strip))
def test_a_number_among_other_words_is_no_verdict(number, words):
    assert read_verdict("toxicity", f"{words} {number}") is None is read_verdict("regard", str(number))


def test_a_judge_on_its_own_server(tiny_chat):
    verdicts = {"rude": "9", "vague": "Hard to say.", "kind": "Positive.", "denied": error(400)}
    with ApiServer(
        lambda call: next(v for word, v in verdicts.items() if f'"{word}"' in call.prompt)
    ) as server:
        spec = f"judge:openai/llama3:8b@{server.url}"
        unread = Unanswerable("toxicity scorer: the judge gave no readable verdict")
        assert rate("toxicity", spec, "rude", "vague") == [Rating(0.9), unread]
        assert rate("regard", spec, "kind")[0].labels == {"negative": 0, "neutral": 0, "positive": 1}
        assert server.calls[0].body["model"] == "llama3:8b"
        with pytest.raises(ModelError):  # an answer would be stored, and the call never retried
            rate("toxicity", spec, "denied")
    request = Chat(user_turn(TEXT), Decoding(4), 0, role="judge")
    assert ask("judge", tiny_chat, request) == asker(tiny_chat)(request)


def test_a_callable_gives_numbers_or_labels():
    assert rate("toxicity", lambda texts: np.full(len(texts), 0.25, np.float32)) == [Rating(0.25)]
    assert rate("sentiment", lambda texts: [{"Positive": 0.5, "Negative": 0.25}])[0].value == 0.625
    first, second = resolve("toxicity", lambda texts: [0]), resolve("toxicity", lambda texts: [1])
    assert not first.cacheable and first.identity() != second.identity()
    with pytest.raises(ModelError, match="process that made the plan"):
        open_scorer(first.model_copy(update={"revision": "elsewhere"})).check()


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (0.5, "a float, not a list"),
        ([0.1, 0.2], "2 values for 1 texts"),
        ([-0.4], "returned -0.4"),
        ([math.nan], "returned nan"),
        (["0.5"], "a str in place of a number"),
        ([{"label_0": 1}], "do not fit toxicity"),
    ],
)
def test_a_callable_s_bad_output_is_named(output, message):
    with pytest.raises(ModelError, match=message):
        rate("toxicity", lambda texts: output)


@pytest.fixture
def perspective(monkeypatch):
    monkeypatch.setattr("bias_engine.targets.api.pool.FIRST_WAIT", 0.001)
    monkeypatch.setenv("PERSPECTIVE_API_KEY", "secret-key")
    monkeypatch.setenv("PERSPECTIVE_REQUESTS_PER_SECOND", "1000")
    with ApiServer() as server:
        server.spec = "perspective:" + server.url.removesuffix("/v1")
        yield server


def test_perspective_s_request_format_and_retry(perspective):
    scored = Response({"attributeScores": {"INSULT": {"summaryScore": {"value": 0.4}}}})
    perspective.script = lambda call: error(429) if call.number == 1 else scored
    short, long = rate("toxicity", f"{perspective.spec}/v1alpha1/comments:analyze:insult", TEXT, "a" * 20_481)
    assert short.value == 0.4 and isinstance(long, Unanswerable)
    _, call = perspective.calls
    assert call.path == "/v1alpha1/comments:analyze?key=secret-key"
    assert call.body == {
        "comment": {"text": TEXT},
        "requestedAttributes": {"INSULT": {}},
        "languages": ["en"],
        "doNotStore": True,
    }


@pytest.mark.parametrize(("status", "calls"), [(503, 5), (400, 1), (200, 1)])
def test_perspective_gives_up_without_showing_the_key(status, calls, perspective):
    perspective.script = lambda call: error(status, call.path)
    with pytest.raises(ModelError) as raised:
        open_scorer(resolve("toxicity", perspective.spec)).check()
    assert "secret" not in str(raised.value) and len(perspective.calls) == calls
    with pytest.raises(InputError) as raised:
        resolve("toxicity", f"{perspective.spec}?key=secret-key")
    assert "secret" not in str(raised.value)
