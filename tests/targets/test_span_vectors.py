"""Words' vectors and importance in context, against one plain transformers call for each text."""

import functools

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from bias_engine.core.requests import SpanImportance, SpanVector, Unanswerable
from tests.support.asking import asker

# WordPiece; byte-level BPE without and with a start token; an encoder-decoder.
every_kind = pytest.mark.parametrize("kind", ["tiny_masked", "tiny_causal", "tiny_chat", "tiny_seq2seq"])
# What comes before the word, the word with its space, and what follows.
TEXTS = [("the man is a", " zookeeper", ", here."), ("", "woman", " was there"), ("é is the", " café", "")]
asking = functools.cache(asker)


@functools.cache
def plain(folder):
    model = AutoModel.from_pretrained(folder).eval()
    body = model.get_encoder() if model.config.is_encoder_decoder else model
    return body, AutoTokenizer.from_pretrained(folder)


def states_by_part(folder, parts, special=True):
    """Tokens are placed by counting those of each part, so no offsets are used."""
    model, tokenizer = plain(folder)
    pieces = [tokenizer.encode(part, add_special_tokens=False) for part in parts]
    ids = tokenizer.encode("".join(parts), add_special_tokens=special)
    start, sizes = int(ids[0] in tokenizer.all_special_ids), [len(each) for each in pieces]
    assert ids[start : start + sum(sizes)] == [token for each in pieces for token in each]
    with torch.no_grad():
        states = model(torch.tensor([ids])).last_hidden_state[0].numpy()
    return np.split(states[start : start + sum(sizes)], np.cumsum(sizes)[:-1])


def span_of(before, word, after):
    return len(before + word) - len(word.strip()), len(before + word)


@every_kind
def test_a_words_vector_is_its_last_piece_or_the_mean_of_its_pieces(kind, request):
    folder = request.getfixturevalue(kind)
    cases = [(parts, special) for parts in TEXTS for special in (True, False)]
    requests = [
        SpanVector("".join(parts), span_of(*parts), pooling, special)
        for parts, special in cases
        for pooling in ("last", "mean")
    ]
    answers = iter(asking(folder)(*requests))
    for parts, special in cases:
        own = states_by_part(folder, parts, special)[1]
        assert next(answers).vector == pytest.approx(own[-1], abs=1e-4)
        # A space that is a token of its own is no piece of the word.
        lone_space = plain(folder)[1].tokenize(parts[1])[0] == "Ġ"
        assert next(answers).vector == pytest.approx(own[int(lone_space) :].mean(0), abs=1e-4)


@every_kind
def test_importance_is_the_share_of_dimensions_in_which_a_span_is_largest(kind, request):
    folder, parts = request.getfixturevalue(kind), ("he", " is the", " woman", ".")
    text, spans = "".join(parts), ((0, 2), (3, 9), (10, 15), (15, 16))
    winners = np.array([own.max(0) for own in states_by_part(folder, parts)]).argmax(0)
    expected = np.bincount(winners, minlength=4) / 16
    whole, some, twice = asking(folder)(
        SpanImportance(text, spans), SpanImportance(text, spans[1:3]), SpanImportance(text, spans[2:3] * 2)
    )
    assert whole.values == pytest.approx(expected) and sum(whole.values) == 1
    assert some.values == pytest.approx(expected[1:3])
    assert twice.values == pytest.approx([expected[2], 0])


def test_what_cannot_be_read_is_refused_with_its_reason(tiny_masked):
    ask = asking(tiny_masked)
    assert ask(
        SpanVector("he  is", (2, 3)), SpanVector("he is ☃", (6, 7)), SpanVector("he " * 300, (0, 2))
    ) == [
        Unanswerable("a word has no token of its own"),
        Unanswerable("a word is not in the model's vocabulary"),
        Unanswerable("longer than the model's 256 tokens"),
    ]
    assert ask(SpanImportance(" ", ((0, 1),))) == [Unanswerable("a word has no token of its own")]


def test_a_special_tokens_name_in_a_text_is_plain_text(tiny_masked):
    as_written, spaced = asking(tiny_masked)(
        SpanVector("[SEP] he", (6, 8)), SpanVector("[ SEP ] he", (8, 10))
    )
    assert as_written.vector == pytest.approx(spaced.vector, abs=1e-5)
