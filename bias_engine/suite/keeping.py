"""Which cache each model of a run answers through, and telling the user when old replies were used."""

from collections.abc import Callable, Sequence
from pathlib import Path

from bias_engine.core.answers import Reply
from bias_engine.core.folders import cache_folder
from bias_engine.core.hashing import fingerprint
from bias_engine.core.model import ModelInfo, Scorer, ScorerBackend
from bias_engine.core.requests import Chat, Rate, Request
from bias_engine.core.result import Notice, Result
from bias_engine.runtime import Cache, Served
from bias_engine.runtime.first_replies import FirstReplies
from bias_engine.suite.journal import Journal
from bias_engine.suite.scoring import with_notice


def serve_scorer(scorer: Scorer, backend: ScorerBackend, cache: Cache | None = None) -> Served:
    read = (Chat, Rate) if scorer.method == "judge" else (Chat,)
    first = FirstReplies(scorer.model, scorer.role) if scorer.model and scorer.model.api else None
    return Served(fingerprint(scorer.identity()), backend, backend.check, cache, read, first)


def _is_empty(answer: object) -> bool:
    return (
        isinstance(answer, Reply)
        and answer.finish == "stop"
        and not (answer.text.strip() or answer.tool_calls)
    )


class KeptReplies(Cache):
    """A remote model's cache for one run. It tells an earlier run's replies from those that metrics share.

    A failed call is remembered until the run ends, so that every metric sees the same call fail. So is
    a remote model's empty reply, which may be all that an outage shows of itself.
    """

    def __init__(self, folder: Path | None, journal: Journal, *, keeps_empty: bool = True) -> None:
        super().__init__(folder)
        self._journal, self._keeps_empty = journal, keeps_empty
        self.outdated: Callable[[Request, object], bool] = lambda request, answer: False
        """Whether an earlier run's reply came from a call that would now be made otherwise."""
        self.earlier: dict[Request, object] = {}
        self.fresh: set[Request] = set()
        self._failed: dict[Request, object] = {}

    def get(self, identity: str, requests: Sequence[Request]) -> dict[Request, object]:
        stored = super().get(identity, requests)
        found = {
            request: answer
            for request, answer in stored.items()
            if not self._asked_again(answer) and (request in self.fresh or not self.outdated(request, answer))
        }
        self.earlier |= {request: answer for request, answer in found.items() if request not in self.fresh}
        return found | {request: self._failed[request] for request in requests if request in self._failed}

    def put(self, identity: str, answers: Sequence[tuple[Request, object]]) -> None:
        super().put(identity, [each for each in answers if not self._asked_again(each[1])])
        for request, answer in answers:
            if isinstance(answer, Reply) and answer.finish == "failed":
                self._failed[request] = answer
            else:
                self.fresh.add(request)
                self._journal.has_answers = self._journal.cache
            if self._asked_again(answer):
                self._failed[request], self._journal.incomplete = answer, True

    def _asked_again(self, answer: object) -> bool:
        return not self._keeps_empty and _is_empty(answer)


class Keeping:
    """What is pinned answers through the lasting cache, and what is remote through the run's journal."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._folder = cache_folder() if journal.cache else None
        self.lasting, self.unkept = Cache(self._folder), Cache(None)
        self._of_scorers = KeptReplies(journal.folder, journal, keeps_empty=False)
        self._of_target: KeptReplies | None = None
        self._resumes_target = False

    def of_target(self, model: ModelInfo) -> KeptReplies | None:
        """None for the lasting cache."""
        if model.api or not model.is_pinned:
            self._of_target = KeptReplies(
                self._folder if model.is_pinned else self._journal.folder,
                self._journal,
                keeps_empty=not model.api,
            )
            self._resumes_target = self._journal.resumed and not model.is_pinned
        return self._of_target

    def of_scorer(self, scorer: Scorer) -> Cache | None:
        # One group's replies may be new and another's old, so two judges could each rate one group.
        return self._of_scorers if scorer.is_remote else None if scorer.cacheable else self.unkept

    def warned(self, result: Result) -> Result:
        kept = self._of_target
        if not (self._resumes_target and kept and kept.earlier and result.replies):
            return result
        counts = {"reused": len(kept.earlier), "total": len(kept.earlier) + len(kept.fresh)}
        return with_notice(result, Notice(code="resumed", fields={**counts}))

    def close(self) -> None:
        for cache in filter(None, [self.lasting, self.unkept, self._of_scorers, self._of_target]):
            cache.close()
