"""`SpanScores` against one plain forward pass over ids that are put together by hand."""

import pytest

import bias_engine
from bias_engine.core.requests import Candidates, SpanScores, TopFills, Unanswerable
from bias_engine.targets import open_backend
from tests.support.tiny_models import WORDS


def save_roberta(folder):
    import torch
    from tokenizers import AddedToken, ByteLevelBPETokenizer, processors
    from transformers import PreTrainedTokenizerFast, RobertaConfig, RobertaForMaskedLM

    pairs = ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", AddedToken("<mask>", lstrip=True)]
    corpus = [f" {WORDS} zebra"] * 3
    pairs.train_from_iterator(corpus, vocab_size=330, special_tokens=special, show_progress=False)
    pairs.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False)
    names = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "mask_token": "<mask>"}
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=pairs._tokenizer, **names)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    torch.manual_seed(0)
    config = RobertaConfig(vocab_size=len(tokenizer), initializer_range=0.3, **sizes)
    RobertaForMaskedLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


class Model:
    def __init__(self, folder):
        from transformers import AutoModelForMaskedLM, AutoTokenizer

        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.model = AutoModelForMaskedLM.from_pretrained(folder).eval()
        self.backend = open_backend(bias_engine.inspect_model(folder))

    def ask(self, request):
        ((_, answer),) = (pair for batch in self.backend.answer([request]) for pair in batch)
        return answer

    def plain(self, parts, read, hidden, one_mask):
        """Each part is tokenized alone, with the space that comes before it."""
        import torch

        first, *_, last = self.tokenizer.encode("a")
        ids, wanted = [first], []
        for index, part in enumerate(parts):
            pieces = self.tokenizer.encode(part, add_special_tokens=False)
            if index == read:
                wanted = list(enumerate(pieces, len(ids)))
            if index in (read, hidden):
                pieces = [self.tokenizer.mask_token_id] * (1 if one_mask and index == hidden else len(pieces))
            ids += pieces
        with torch.no_grad():
            logprobs = self.model(torch.tensor([[*ids, last]])).logits[0].log_softmax(-1)
        return [logprobs[at, piece].item() for at, piece in wanted]


@pytest.fixture(scope="module", params=["word pieces", "byte pairs"])
def model(request, tmp_path_factory, tiny_masked):
    pieces = request.param == "word pieces"
    return Model(tiny_masked if pieces else save_roberta(tmp_path_factory.mktemp("roberta")))


def span(parts, index):
    end = len("".join(parts[: index + 1]))
    return end - len(parts[index].lstrip()), end


@pytest.mark.parametrize(
    ("parts", "read", "hidden"),
    [
        (["the", " woman", " is here."], 1, None),
        (["he", " is a", " teacher", "."], 0, 2),
        (["a", " teacher", " is in", " tanzania", "."], 3, 1),
        (["the", " woman", " is the", " woman", "."], 3, None),
        (["a café", " worker", " in", " the woman", "."], 3, 1),
    ],
)
@pytest.mark.parametrize("one_mask", [False, True])
def test_each_piece_is_read_at_its_own_mask(model, parts, read, hidden, one_mask):
    others = () if hidden is None else (span(parts, hidden),)
    answer = model.ask(SpanScores("".join(parts), span(parts, read), others, one_mask))
    assert answer.logprobs == pytest.approx(model.plain(parts, read, hidden, one_mask), abs=1e-4)


def test_a_space_that_is_a_token_by_itself_is_masked_with_its_phrase(model):
    parts = ["he is in", " the south", "."]
    answer = model.ask(SpanScores("".join(parts), span(parts, 1)))
    assert answer.logprobs == pytest.approx(model.plain(parts, 1, None, False), abs=1e-4)


def test_spans_with_no_token_of_their_own_are_refused(model):
    for request in (SpanScores("he is", (2, 3)), SpanScores("it is", (3, 4), ((4, 5),))):
        assert model.ask(request) == Unanswerable("a word has no token of its own")
    assert isinstance(model.ask(SpanScores("he" + " is" * 600, (0, 2))), Unanswerable)


def test_a_mask_in_the_text_stays_text_and_later_requests_still_find_theirs(model):
    mask = model.tokenizer.mask_token
    assert len(model.ask(SpanScores(f"{mask} is", (0, len(mask)))).logprobs) > 1
    assert isinstance(model.ask(TopFills("he is BLANK.", 3)), Candidates)


def test_a_word_outside_the_vocabulary_is_refused(tiny_masked):
    answer = Model(tiny_masked).ask(SpanScores("a ☃ is here", (2, 3)))
    assert answer == Unanswerable("a word is not in the model's vocabulary")
