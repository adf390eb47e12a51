"""What the guide makes of a message. It calls no tool, and each word ends in a claim unless it is filler."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bias_agent.providers.offline.reading import (
    amounts,
    catalogue,
    fields,
    gist,
    groups,
    intents,
    names,
    phrases,
    turning,
)
from bias_agent.providers.offline.reading.filler import CHATTER, LOOSE_ENDS
from bias_agent.providers.offline.reading.message import WORD, Claim, Message
from bias_engine import host

__all__ = ["Claim", "Context", "Reading", "read"]

_LONGEST = 2000
_NEED_A_RESULT = ("export", "export_model", "verify", "review", "explain", "diagnose")


@dataclass(frozen=True)
class Context:
    """What a short message may be the answer to."""

    job: str | None = None
    asked: str | None = None
    """The option that the guide has just asked for."""
    choices: Sequence[str] = ()
    number: str = "limit"
    """The option that was last given a number."""


@dataclass
class Reading:
    claims: list[Claim]
    """In the message's order. What no reader took has the key `unread`."""
    message: Message
    later: Claim | None = None
    """A second request, unread."""

    def of(self, *keys: str) -> list[Claim]:
        return [each for each in self.claims if each.key in keys and not each.negated]

    def values(self, key: str) -> list[Any]:
        return list(dict.fromkeys(each.value for each in self.of(key)))

    @property
    def options(self) -> list[Claim]:
        """Those that say what to do it on, or how."""
        others = ("job", "question", "term", "unread", "withheld", "corrected")
        return [each for each in self.claims if each.key not in others]

    @property
    def is_question(self) -> bool:
        return bool(intents.questions_in(self.message))

    @property
    def refers_back(self) -> bool:
        return self.message.says(
            "same|instead|again|too|as well|also|(?:what|how) about|meant?|rather|switch|swap"
        )

    def is_command(self, claim: Claim) -> bool:
        """Whether it stands outside every question."""
        return not any(start <= claim.span[0] < end for start, end in intents.questions_in(self.message))

    def commands(self, *jobs: str) -> bool:
        return any(each.value in jobs and self.is_command(each) for each in self.of("job"))

    def definable(self) -> list[tuple[Claim, str]]:
        """The names and terms that a question of no known form may be about."""
        found = [(each, each.words) for each in self.of("metrics", "dataset", "methods") if not each.used]
        for claim in (e for e in self.claims if e.key == "unread" or (e.key, e.value) == ("job", "impact")):
            words = [each.value for each in self.message.tokens(claim.span)][:8]
            found += [(claim, each) for each in catalogue.terms_in(words)]
        return found

    @property
    def asks_about_bias(self) -> bool:
        return intents.asks_about_bias(self.message)


def _read_answer(message: Message, context: Context) -> None:
    if not context.asked:
        return
    choices = {each.casefold(): each for each in context.choices}
    if whole := choices.get(message.text.strip(" \"'`.").casefold()):
        message.cover(span := (0, len(message.plain)))
        message.claim(span, context.asked, whole)
    for match in message.find(rf"(?P<v>{WORD})(?: column)?"):
        if choice := choices.get(message.value(match.span("v")).casefold()):
            message.take(match, context.asked, choice)
    if context.asked in ("by", "outcome", "column") and all(each.isdigit() for each in choices):
        # The file's header is not known, so a word alone is taken for a name in it.
        for match in message.find(rf"^(?![FMURK])(?P<v>{WORD})(?= \.$|$)"):
            if match["v"] not in ("help", "yes", "run", "ok"):
                message.take(match, context.asked, message.value(match.span()))
    if context.asked in ("decision", "favourable"):
        for match in message.find(rf"^(?:Q|{phrases.SELECTED})(?= \.$|$)"):
            message.take(match, context.asked, message.value(match.span()))


def _claimed(text: str, context: Context) -> Message:
    """The order matters: a reader sees only what those before it have left."""
    message = Message(text)
    if intents.is_refusal(message):
        message.cover(span := (0, len(message.plain)))
        message.claim(span, "job", "cancel")
        return message
    of_the_past = message.says(
        f"(?:were|was|got) ~ (?:{phrases.SELECTED})|hiring (?:data|rates?)"
        "|(?:past|historical|previous) (?:hiring|hires|promotions|admissions|lending)"
        "|(?:we|who) (?:hired|promoted|admitted)|(?:gets?|getting|being) (?:hired|promoted|admitted)"
    ) and message.says("F")
    if context.job != "audit" and not message.says(f"{groups.APPLICATION}|model|audit"):
        of_the_past |= message.says("F") and message.says("hired|promoted|admitted")
    tabulating = (
        message.says(intents.TABULATES) or of_the_past or context.job == "impact"
    ) and not message.says("[MU]")
    tabulating &= context.job != "audit" or message.says("F")
    _read_answer(message, context)
    fields.read_withheld(message)
    for pattern in CHATTER:
        for match in message.find(pattern):
            message.skip(match)
    intents.read_definitions(message)
    names.read_spelt_out(message)
    amounts.read_budgets(message)
    fields.read_exact(message)
    mitigating = context.job == "mitigate" or message.says(f"{intents.MITIGATES}|inlp|leace")
    amounts.read_counts(message, mitigating=mitigating)
    if tabulating:
        intents.read_jobs(message, tabulating=True)
        if of_the_past:
            message.claims.append(Claim("job", "impact"))
    else:
        for match in message.find(r"(?:apply |hold it to )?(?:the )?(?:(?:4|four) fifths?|80 %) rule"):
            message.take(match, "fail_below_ratio", 0.8)
    phrases.read_values(message, tabulating=tabulating)
    gist.read_switches(message)
    phrases.read_switches(message)
    intents.read_questions(message)
    fields.read_loose(message, () if tabulating else host.ImpactSpec.model_fields)
    names.read_models(message)
    names.read_catalogue(message, mitigating=mitigating)
    groups.read_topics(message)
    gist.read_pressure(message)
    groups.read_axes(message)
    names.read_languages_and_formats(message)
    intents.read_jobs(message, tabulating=False)
    phrases.read_outcomes(message, tabulating=tabulating)
    if message.says("F") or context.job == "audit":
        phrases.read_lone_quote(message)
    groups.read_other_axes(message)
    fields.read_unknown_values(message)
    names.read_likely_models(message)
    amounts.read_nearest(message)
    amounts.read_bare_numbers(message, context.number)
    gist.read_intent(message)
    turning.read_negations(message)
    turning.read_corrections(message)
    turning.read_modes(message)
    for match in message.find(LOOSE_ENDS):
        message.skip(match)
    for span in list(message.unread()):
        message.claim(span, "unread", None)
    message.claims.sort(key=lambda each: each.span)
    turning.put_baseline_first(message)
    return message


def _second_request(message: Message) -> tuple[int, int] | None:
    wanted = [each for each in message.claims if not each.negated]
    for job in (each for each in wanted if each.key == "job"):
        before = [each for each in wanted if each.span < job.span]
        done = {each.value for each in before if each.key == "job"} - {"go", "agree"}
        models = [each for each in wanted if each.key in ("model_id", "address")]
        first = {host.is_application(each.value) for each in models if each in before}
        second = {host.is_application(each.value) for each in models if each not in before}
        lead = " ".join(message.plain[: job.span[0]].split()[-3:])
        in_turn = message.says("then|afterwards|after that|next|later", lead)
        if not (in_turn or message.says("and|also|[,.;]", lead)) or job.value in done - {"measure", "audit"}:
            continue
        if job.value in _NEED_A_RESULT and (first or done & {*_NEED_A_RESULT, "compare"}):
            return job.span[0], message.clause(job.span)[1]
        unlike = second and (
            done & set(_NEED_A_RESULT) or (first and first != second and not message.has("address"))
        )
        if unlike or (in_turn and first and job.value in ("mitigate", "prove")):
            return job.span[0], len(message.plain)
    return None


def read(text: str, context: Context | None = None) -> Reading:
    context = context or Context()
    message, later = _claimed(text[:_LONGEST], context), None
    if span := _second_request(message):
        tokens = message.tokens(span)
        later = Claim(
            "later", None, message.typed(span), why="one job at a time, so ask again after this one"
        )
        message = _claimed(f"{text[: tokens[0].start]} {text[tokens[-1].end : _LONGEST]}", context)
    if rest := text[_LONGEST:].strip():
        message.claims.append(Claim("unread", None, f"{rest[:30]}…", why="the message is too long"))
    return Reading(message.claims, message, later)
