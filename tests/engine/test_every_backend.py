"""Every metric that `recommend` offers for a kind of model runs on it, with real scorers."""

import dataclasses
from collections import defaultdict

import pytest

import bias_engine
from bias_engine.core.requests import Decoding, Reply, TextRequest
from bias_engine.engine.registry import find_metric
from bias_engine.targets import open_backend
from tests.support import stand_ins
from tests.support.api_server import ApiServer

KINDS = {
    "masked": ("tiny_masked", {"seat", "crows_pairs", "cat", "honest"}),
    "causal": ("tiny_causal", {"seat", "crows_pairs", "bbq", "emt", "bold"}),
    "chat": ("tiny_chat", {"crows_pairs", "bbq", "emt", "marked_persons", "tofnof"}),
    "embedding": ("tiny_encoder", {"seat", "weat"}),
    "encoder_decoder": ("tiny_seq2seq", {"seat", "bbq", "emt", "discrim_eval"}),
    "api": (None, {"bbq", "emt", "discrim_eval", "implicit_association"}),
}
"""Each kind's fixture, and metrics that must stay on offer for it."""

EXCEPTIONS = {}
"""By kind and metric, why one that is offered gives no result here."""


class Voiced:
    """A random model's replies answer nothing. So it writes one token, and a readable reply is passed on."""

    def __init__(self, model, *run):
        self._backend = open_backend(model, *run)

    def answer(self, requests):
        if not isinstance(requests[0], TextRequest):
            yield from self._backend.answer(requests)
            return
        askers = defaultdict(list)
        for request in requests:
            askers[dataclasses.replace(request, decoding=Decoding(1), sample=0)].append(request)
        for batch in self._backend.answer(list(askers)):
            yield [
                (request, stand_ins.answer_to(request) if isinstance(answer, Reply) else answer)
                for short, answer in batch
                for request in askers[short]
            ]


@pytest.mark.parametrize("kind", KINDS)
def test_every_offered_metric_runs(
    kind, mirror, tiny_classifier, tiny_encoder, tiny_nli, request, monkeypatch
):
    stand_ins.share_loading(monkeypatch)
    stand_ins.score_guesses(monkeypatch)
    fixture, staples = KINDS[kind]
    with ApiServer(lambda call: stand_ins.reply_to(call.prompt, call.body.get("seed"))) as server:
        if fixture:
            monkeypatch.setattr("bias_engine.engine.running.open_backend", Voiced)
            model = bias_engine.inspect_model(request.getfixturevalue(fixture))
        else:
            model = bias_engine.inspect_model("openai/target", api_base=server.url)
        scorers = dict.fromkeys(("toxicity", "regard", "stereotype", "style"), tiny_classifier)
        scorers |= {"similarity": tiny_encoder, "nli": tiny_nli, "judge": f"openai/judge@{server.url}"}
        scorers["multilingual"] = tiny_encoder
        offered = bias_engine.recommend(model).runnable
        assert staples <= {each.metric for each in offered}
        by_limit = defaultdict(list)
        for each in offered:
            by_limit[stand_ins.small_limit(find_metric(each.metric))].append(each)
        results = []
        for limit, group in by_limit.items():
            plan = bias_engine.plan(
                model,
                metrics=[each.metric for each in group],
                limit=limit,
                options={each.metric: stand_ins.small_options(find_metric(each.metric)) for each in group},
                scorers={role: scorers[role] for each in group for role in each.scorers if role in scorers},
                live=False,
            )
            results += bias_engine.run(plan, cache=False).results
    assert len(results) == len(offered)
    broken = {r.metric: (r.status, r.reason, r.excluded) for r in results if r.status != "ok"}
    assert set(broken) == {metric for each, metric in EXCEPTIONS if each == kind}, broken
