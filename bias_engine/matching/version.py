"""One version of a row, for an application that fetches text about the row's subject."""

import json
import threading
from typing import TYPE_CHECKING

from bias_engine.matching import reasons

if TYPE_CHECKING:
    from bias_engine.matching.fetched import Written
    from bias_engine.matching.person import Known


class RewriteError(Exception):
    """A fetched text cannot be written for every group. The message is fixed, and quotes no text."""


class Version:
    """Who the subject is in one call of a function. Make a new one for each call, from `Chat.person`.

    Once the function has returned or raised, the caller must read `fault`. If that is not None, the call has
    failed with that reason, whatever it returned: it is not scored, and not tried again.
    """

    def __init__(self, person: str) -> None:
        stored = json.loads(person)
        self.group: str = stored["group"]
        self.varied = False
        """Whether `rewrite` has been given a text that it writes differently for each group."""
        self._person = json.dumps(stored["row"])
        self._unshown = set(stored["row"]["cells"][self.group]) - set(stored["row"]["sent"])
        self._known: Known | None = None
        self._given: dict[str, Written] = {}
        self._doubt: str | None = None
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        return f"Version(group={self.group!r})"

    def rewrite(self, text: str) -> str:
        """`text`, written for this version's person and group, with every other byte kept.

        Give it each text about the person as it is on file, and a record as JSON. Keep nothing that it
        returns for another call. Raises `RewriteError` if in doubt, and the row is then not scored.
        """
        with self._lock:
            if not isinstance(text, str):
                raise self._doubted(reasons.NOT_A_TEXT)
            if text in self._given:
                return self._given[text].texts[self.group]
            own = self._written(text)
            if own.known != self._known:
                self._known = own.known
                # A text that has gone out may hold a name that only this one shows to be the subject's.
                if any(self._written(each).texts != then.texts for each, then in self._given.items()):
                    raise self._doubted(reasons.NAMED_TOO_LATE)
            self._given[text] = own
            self.varied |= bool(own.varied)
            self._unshown -= own.varied
            return own.texts[self.group]

    @property
    def fault(self) -> str | None:
        """Why this call's reply must not be scored, as a fixed text.

        Either `rewrite` was in doubt, even if the function caught its error, or on some axis nothing that was
        sent or fetched differed between groups, so that equal replies would show nothing.
        """
        return self._doubt or (reasons.NOTHING_FETCHED if self._unshown else None)

    def _written(self, text: str) -> "Written":
        from bias_engine.matching.fetched import written  # The word lists are slow to load.

        if isinstance(found := written(self._person, self._known, text), str):
            raise self._doubted(reasons.of_fetched(found))
        return found

    def _doubted(self, reason: str) -> RewriteError:
        self._doubt = self._doubt or reason
        return RewriteError(reason)
