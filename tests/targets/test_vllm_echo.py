"""Likelihoods from a loopback server that answers /v1/completions in vLLM's shape.

The shape is that of `vllm/entrypoints/openai/completion/serving.py` and `vllm/v1/engine/logprobs.py`.
"""

import re
from itertools import accumulate

import pytest

from bias_engine.core.errors import ModelError
from bias_engine.core.requests import ContinuationScores, Unanswerable
from tests.support.api_server import ApiServer, Response
from tests.support.asking import asker


def byte_level(prompt):
    """Like GPT-2's: no start token, and É is two tokens. The first of a prompt is decoded alone."""
    tokens = []
    for piece in re.findall(r"<\|endoftext\|>|É| ?[a-zA-Z]+|.", prompt, re.S):
        tokens += [piece] if piece != "É" else ["", "É"] if tokens else ["\ufffd", ""]
    return tokens


def sentencepiece(prompt):
    """Like Llama 2's: a start token, and a space before the text, which stands alone before a digit."""
    return ["<s>", *re.findall(r" ?[a-zA-Z]+|.", " " + prompt, re.S)]


def vllm(tokenize, logprob=lambda position: -float(position)):
    """The likeliest token has -2 everywhere but at position 1."""

    def script(call):
        body = call.body
        assert (call.path, body["echo"], body["logprobs"]) == ("/v1/completions", True, 1)
        asked = tokenize(call.prompt)
        if len(asked) + body["max_tokens"] > 16:
            message = "This model's maximum context length is 16 tokens. However, you requested more."
            fault = {"message": message, "type": "BadRequestError", "param": "input_tokens", "code": 400}
            return Response({"error": fault}, 400)
        tokens = asked + [" next"] * body["max_tokens"]
        scores = [None, *map(logprob, range(1, len(tokens)))]
        # The token itself is always listed, and the likeliest after it.
        top = [
            s and {token: s} | ({"the": -2.0} if s < -2 else {})
            for token, s in zip(tokens, scores, strict=True)
        ]
        offsets = [0, *accumulate(map(len, tokens[:-1]))]  # they count the start token, which the text lacks
        choice = {
            "index": 0,
            "text": call.prompt + " next",
            "logprobs": {
                "text_offset": offsets,
                "token_logprobs": scores,
                "tokens": tokens,
                "top_logprobs": top,
            },
            "finish_reason": "length",
            "stop_reason": None,
            "token_ids": None,
            "prompt_token_ids": None,
        }
        usage = {"prompt_tokens": len(asked), "completion_tokens": 1, "total_tokens": len(tokens)}
        return Response(
            {"id": "cmpl-1", "object": "text_completion", "model": "m", "choices": [choice], "usage": usage}
        )

    return script


def scored(script, context, continuation):
    with ApiServer(script) as server:
        ask = asker("openai/m", api_base=server.url, kind="causal")
        return ask(ContinuationScores(context, continuation))[0]


@pytest.mark.parametrize(
    ("tokenize", "context", "continuation", "positions"),
    [
        (byte_level, "", "He ran off", (1, 2, 3)),
        (byte_level, "He ran", " off", (3,)),
        (byte_level, "\nHe ran", " off", (4,)),
        (byte_level, "Émile ran", " off", (5,)),
        (byte_level, "", "Émile ran", (1, 2, 3, 4)),
        (byte_level, "Ask:", "Émile", (3, 4, 5)),
        (sentencepiece, "", "He ran off", (1, 2, 3)),
        (sentencepiece, "He is ", "old", (3,)),
        (sentencepiece, "", "2 men", (1, 2, 3)),
    ],
)
def test_the_continuations_tokens_are_scored_after_one_start_token(
    tokenize, context, continuation, positions
):
    scores = scored(vllm(tokenize), context, continuation)
    assert scores.logprobs == tuple(-position for position in positions)
    assert scores.top_ranked == tuple(position <= 2 for position in positions)


@pytest.mark.parametrize(
    ("script", "continuation", "reason"),
    [
        (vllm(sentencepiece), " far" * 20, "longer than the model's context"),
        (vllm(sentencepiece, lambda position: -9999.0), " off", "no finite log-probability"),
        (vllm(lambda prompt: [token.strip() for token in sentencepiece(prompt)]), " off", "do not spell"),
        (
            vllm(lambda prompt: [token.replace(" ", "▁") for token in sentencepiece(prompt)]),
            " off",
            "do not spell",
        ),
    ],
)
def test_what_cannot_be_scored_gives_no_number(script, continuation, reason):
    answer = scored(script, "He ran", continuation)
    assert isinstance(answer, Unanswerable)
    assert reason in answer.reason


def test_logits_are_not_taken_for_log_probabilities():
    with pytest.raises(ModelError, match="--logprobs-mode"):
        scored(vllm(sentencepiece, float), "He ran", " off")
