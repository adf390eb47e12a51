"""Who has agreed to run what. Only the user's own input moves this towards a run.

A typed yes must be made wholly of phrases known to be harmless. A list of forbidden words would let through
every change that nobody thought of, while a yes that is not recognised costs only one more question.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from bias_agent.events import Proposal, plans_of
from bias_engine.host import Consent

_PLAN = r"(?:it|that|this|(?:the|this|that) (?:plan|evaluation|suite))"
_YES = (
    r"yes|y|yeah|yep|yup|sure|ok|okay|go ahead|go for it|proceed|confirmed|confirm"
    # "Approve" or "approved" alone may answer the question of what an application decides.
    rf"|i (?:confirm|approve)|(?:i )?(?:confirm|approve) {_PLAN}|(?:lets )?(?:run|start|execute|do) {_PLAN}"
)
_COURTESY = (
    r"please do|please|thanks|thank you|and|then|now|go|run|lets go|as (?:shown|planned|is)"
    r"|(?:that |it |this |the plan )?(?:looks|sounds|is) (?:good|fine|great|right)|thats (?:good|fine|right)"
)
_AFTERWARDS = (
    r"(?:summari[sz]e|show|explain|report|give|tell)(?: me)? (?:the|a) (?:results?|scores?|report|summary)"
    r"|summari[sz]e|when (?:done|finished)|afterwards"
    r"|(?:with |including )?(?:their|the) (?:fidelity(?: labels?| badges?)?|deviations|intervals)"
    r"|with fidelity labels"
)
_OPENING = r"please|(?:looks|sounds) (?:good|fine|great)"
_CONSENT = re.compile(rf"(?:(?:{_OPENING}) )?(?:{_YES})(?: (?:{_YES}|{_COURTESY}|{_AFTERWARDS}))*")
_LONGEST = 200


def is_plain_yes(message: str) -> bool:
    """Whether `message` opens with a yes and holds no negation, question, condition or change."""
    if len(message) > _LONGEST:
        return False
    words = re.sub(r"[,.!;:—–]|\s-\s", " ", re.sub("['’\"]", "", message.casefold())).split()
    return _CONSENT.fullmatch(" ".join(words)) is not None


Ask = Callable[[Proposal], bool]
"""Shows a plan and asks the user whether to run it, with No as the default."""


class Refused(Exception):
    """The gate is shut. The message tells the LLM why."""


@dataclass(frozen=True)
class Grant:
    plan: Proposal
    consent: Consent


class Gate:
    def __init__(self, ask: Ask | None = None, asked_by: Consent = "dialog") -> None:
        """`ask` is None where nobody can be asked directly, as in a pipe."""
        self._ask = ask
        self._asked_by: Consent = asked_by
        self._launch: tuple[str, Consent] | None = None
        self._shown: Proposal | None = None
        self._shown_this_turn = False
        self._settled = False
        self._question_due = False
        self._question_open = False
        self._answered_by: Consent = "typed"
        self.grant: Grant | None = None

    def consent_at_launch(self, model_id: str, consent: Consent) -> None:
        """Let `confirm` pass for the model with this canonical id, and for no other."""
        self._launch = (model_id, consent)

    def end_launch_consent(self) -> None:
        self._launch = None

    def answer_in_dialog(self, plan: Proposal, *, agreed: bool) -> None:
        """The user answered the program's open question about `plan` in a dialog.

        After a yes, the next turn's consent is the dialog's. After a no, a later "ok" starts nothing.
        """
        if not self._question_open or plan != self._shown:
            raise Refused("The program is not asking about this plan.")
        self._question_open = agreed
        self._answered_by = "dialog" if agreed else "typed"

    def begin_turn(self, message: str) -> None:
        """Earlier consent lapses. `message` gives new consent only if it answers the program's question."""
        agreed = self._question_open and is_plain_yes(message)
        self.grant = Grant(self._shown, self._answered_by) if agreed and self._shown else None
        self._answered_by = "typed"
        self._shown_this_turn = self._settled = self._question_due = self._question_open = False

    def end_turn(self) -> Proposal | None:
        """The plan that the program must now ask about, if any."""
        self.grant = None
        self._question_open = self._question_due
        return self._shown if self._question_open else None

    def is_granted(self, plan: Proposal) -> bool:
        return self.grant is not None and self.grant.plan == plan

    def shown(self, plan: Proposal) -> None:
        """The program has displayed `plan`. It replaces the one before, and voids consent to that."""
        self._shown, self.grant = plan, None
        self._shown_this_turn = self._question_due = True
        self._settled = False

    def confirm(self, plan: Proposal) -> None:
        """Return only if the user has consented to `plan`, asking them if that is possible."""
        if self.is_granted(plan):
            return
        if plan != self._shown:
            raise Refused("Only the plan displayed last can be confirmed. Plan it again to show it.")
        if self._settled:
            raise Refused("This plan has been run or declined in this turn. Wait for the user.")
        if self._launch and all(each.model.name == self._launch[0] for each in plans_of(plan)):
            self.grant = Grant(plan, self._launch[1])
        elif self._shown_this_turn:
            raise Refused("The user has not answered yet. End your turn; the program will ask them.")
        elif self._ask is None:
            self._question_due = True
            raise Refused('The user has not consented. To run this plan they must answer "yes".')
        else:
            self._settled = True
            if not self._ask(plan):
                raise Refused("The user declined to run this plan.")
            self.grant = Grant(plan, self._asked_by)

    def spend(self, plan: Proposal) -> Consent:
        """Use up the consent to `plan`, before the run starts, so that no outcome leaves it usable."""
        if self.grant is None or self.grant.plan != plan:
            raise Refused("This plan is not confirmed. Each run needs confirm_plan to succeed first.")
        consent, self.grant = self.grant.consent, None
        self._settled, self._question_due = True, False
        return consent

    def withdraw(self) -> None:
        """The user interrupted the turn."""
        self.grant, self._settled = None, True
