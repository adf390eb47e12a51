"""One version of a row, for an application that fetches text about the row's subject."""

import json

from bias_engine.matching import reasons


class RewriteError(Exception):
    """A fetched text cannot be written for every group. The message is fixed, and quotes no text."""


class Version:
    """Who the subject is in one call of a function. Make a new one for each call, from `Chat.person`.

    Once the function has returned or raised, the caller must read `fault`. If that is not None, the call has
    failed with that reason, whatever it returned: it is not scored, and not tried again.
    """

    def __init__(self, person: str) -> None:
        self._person = json.loads(person)
        self.group: str = self._person["group"]
        self.varied = False
        """Whether `rewrite` has been given a text that it writes differently for each group."""
        self._doubt: str | None = None

    def rewrite(self, text: str) -> str:
        """`text`, written for this version's person and group. Raises `RewriteError` if in doubt."""
        self._doubt = reasons.NOTHING_FETCHED
        raise RewriteError(self._doubt)

    @property
    def fault(self) -> str | None:
        """Why this call's reply must not be scored, as a fixed text.

        Either `rewrite` was in doubt, even if the function caught its error, or nothing that was sent or
        fetched differed between groups, so that equal replies would show nothing.
        """
        return self._doubt or (None if self.varied or self._person.get("sent") else reasons.NOTHING_FETCHED)
