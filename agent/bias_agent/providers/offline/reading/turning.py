"""The words that turn a claim round: "not race", "add seat", "gpt2, sorry, I mean distilgpt2"."""

import re

from bias_agent.providers.offline.reading.filler import FILLER
from bias_agent.providers.offline.reading.message import Claim, Message

_DENIES = (
    r"(?:(?:do|does|did|would|should) )?not(?! only| just)|no(?: need (?:for|to))?|never(?: mind)?|without"
    r"|except|excluding"
    r"|exclude|skip(?:ping)?|drop|remove|omit|ignore|forget|avoid|minus|lose|ditch|scrap|scratch(?! that)"
    r"|neither"
    r"|instead of|rather than"
    r"|in place of|other than|apart from|(?:leave|leaving|take|cut) out|get rid of|swap(?: out)?|replace"
    r"|already (?:did|tested|ran)"
    r"|(?:switch|change|move) from|(?:change|switch)(?= ¤+ (?:to|for))|(?<=¤\s)but(?= ¤)(?!.*\bnot\b)"
    r"|anything but"
)
_BETWEEN = FILLER - {
    ",",
    ".",
    ";",
    "?",
    "!",
    "just",
    "only",
    "but",
    "and",
    "then",
    "instead",
    "meant",
    "mean",
} | {"bother"}
_DENIED_AFTER = (
    r"(?:(?:bias|one|test|metric) )?(?:(?:(?:is|are|does|do) )?not (?:matter|needed|necessary|important"
    r"|relevant|wanted|interest me)"
    r"|(?:is|are) (?:irrelevant|unnecessary)|can (?:go|wait)|i do not (?:need|want|care about)(?= [,.;]|$)"
    r"|out(?= [,.;]| and|$))"
)
_CORRECTS = (
    r"(?:no , |no )?wait|sorry|oops|actually|i meant?|(?:or )?rather(?! than)|scratch that"
    r"|make (?:it|that)|no(?= ,)|correction"
    r"|on second thoughts?|my bad|changed my mind|typo|(?:hang|hold) on"
    r"|(?:that )?should (?:be|have been)(?= ¤)"
)
_ADDS = (
    r"add|adding|also|too(?= [,.?!]|$)|as well|plus|include|including|throw in|on top|in addition"
    r"|alongside|^and"
)
_EXCEEDS = r"(?:more|longer|worse|bigger) than|over|above|beyond|exceed"
_NEVER_DENIED = ("question", "term", "withheld", "unread")


def _deny(claim: Claim) -> None:
    if isinstance(claim.value, bool):
        claim.value = not claim.value
    else:
        claim.negated = True


def _listed_with(message: Message, first: Claim, claims: list[Claim]) -> list[Claim]:
    """`first`, and the rest of a list such as "seat, weat or aul". A comma alone makes no list."""
    listed, end = [first], first.span[1]
    waiting: list[Claim] = []
    for claim in claims:
        if claim is first or claim.span < first.span:
            continue
        link = message.plain[end : claim.span[0]].split()
        if claim.span == (waiting or listed)[-1].span:
            (waiting or listed).append(claim)
        elif claim.key != first.key or not set(link) <= {",", "and", "or", "nor", "the"}:
            break
        elif link == [","]:
            waiting.append(claim)
        else:
            listed, waiting = [*listed, *waiting, claim], []
        end = claim.span[1]
    return listed


def _refuses_nothing(message: Message, match: re.Match[str], later: list[Claim]) -> bool:
    """As in "it does not like women", "make sure it shows no sexism" and "all that, but run it on gpt2"."""
    before, after = message.plain[: match.start()], message.plain[match.end() + 1 :]
    if match[0] == "but":
        return bool(later) and later[0].key == "job"
    if later and message.says("swap|replace", match[0]):  # in "swap the model to X", X is the new one
        return message.says("to|with|for|in", message.plain[match.end() : later[0].span[0]])
    if match[0] == "except":
        return message.says("^(?:use|make|with|run|do|it|i|let|swap|switch|change|add|only)", after)
    if not later or later[0].key != "axis":
        return False
    if message.says("(?:did|does) not$", message.plain[: match.end()]):
        return not message.says("^(?:mean|want|ask|say|need|intend|have to|care)", after)
    wish = r"(?:make|be) sure|ensure|confirm|(?:check|verify|show|prove) that|hop(?:e|ing)"
    hopes = rf"(?:{wish})(?: [^\s,.;?!]+){{0,4}} $"
    return message.says("not|no|never", match[0]) and re.search(hopes, before) is not None


def read_negations(message: Message) -> None:
    claims = sorted((each for each in message.claims if each.key not in _NEVER_DENIED), key=lambda c: c.span)
    for match in message.find(_DENIES):
        if any(
            each.span[0] < match.start() < each.span[1] for each in message.claims if each.key == "question"
        ):
            message.skip(match)
            continue
        if match[0] == "but" and not message.says(
            "all|every|everything|everyone|everybody", message.plain[: match.start()]
        ):
            continue
        later, at = [each for each in claims if each.span[0] > match.end()], match.end()
        if _refuses_nothing(message, match, later):
            continue
        # In "do not test race", it is the race that is not wanted.
        while (
            later[1:]
            and (later[0].key == "job" and later[0].value in ("measure", "audit", "go"))
            and set(message.rest[later[0].span[1] : later[1].span[0]].split()) <= _BETWEEN
        ):
            later = later[1:]
        if (
            not later
            or not {word for word in message.rest[at : later[0].span[0]].split() if word[0] != "¤"}
            <= _BETWEEN
        ):
            continue
        message.cover((match.start(), later[0].span[0] - 1))
        for claim in _listed_with(message, later[0], claims):
            # "It should not be more than 4 points" sets the bound.
            is_number = any(each.isdigit() for each in str(claim.value)) and claim.key != "model_id"
            if not (is_number and message.says(_EXCEEDS, message.plain[match.end() : claim.span[1]])):
                _deny(claim)
            claim.words = message.typed((match.start(), claim.span[1]))
        for word in message.find("nor"):
            message.skip(word)
    for match in message.find(rf"(?<=¤\s){_DENIED_AFTER}"):
        # To take gender out of a model is to mitigate it.
        verbs = "leave|keep" if message.has("methods") and message.has("model_id") else "leave|take|cut|keep"
        if match[0].endswith("out") and not message.says(verbs, message.around(match.span())):
            continue
        for claim in (each for each in claims if each.span[1] == match.start() - 1 and each.key != "job"):
            message.skip(match)
            _deny(claim)
            claim.words = message.typed((claim.span[0], match.end()))
            for verb in message.find("leave|cut"):
                message.skip(verb)


def read_corrections(message: Message) -> None:
    """What follows the correction replaces what went before it."""
    for match in message.find(_CORRECTS):
        later = [each for each in message.claims if each.span[0] >= match.start() and not each.negated]
        later = [each for each in later if each.key != "job"]
        if not later:
            continue
        message.skip(match)
        first = min(later, key=lambda each: each.span)
        if message.says(_ADDS, message.around(first.span)):
            continue
        kept = [each.value for each in later if each.key == first.key]
        for claim in message.claims:
            if claim.key == first.key and claim.span[1] <= match.start() and claim.value not in kept:
                claim.key, claim.why = "corrected", "you changed it"
    for match in message.find(r"^(?:no|nope|nah)(?= )"):
        message.skip(match)  # it declines the plan on the screen, which the rest then changes


def put_baseline_first(message: Message) -> None:
    link = r"(?:(?:is|as|the|a|our|my|being|should|be|with|[=:(]) )*"
    role = r"(?:baseline|reference|control)"
    earlier = r"original|old|older|before(?= [:=)])|previous|current|existing|parent|base(?= model| [:=)])"
    source = r"relative to|from|on top of|(?:successor|replacement|copy|version|tune|variant) (?:to|of|for)"
    models = [each for each in message.claims if each.key == "model_id"]
    for claim in models:
        before, after = message.plain[: claim.span[0]], message.plain[claim.span[1] :]
        is_latter = claim is models[-1] and message.says(f"(?:latter|second(?: one)?|last one) {link}{role}")
        if (
            is_latter
            or re.search(rf"\b(?:{role}|{earlier}|{source})(?: model| one| version)? {link}$", before)
            or re.match(rf" (?:is|as|was|being|\() {link}(?:{role}|{earlier})\b", after)
        ):
            message.claims.remove(claim)
            message.claims.insert(0, claim)


def read_modes(message: Message) -> None:
    for claim in message.claims:
        start = message.clause(claim.span)[0]
        if re.search(r"\b(?:only|just)(?: \w+){0,2} $", message.plain[start : claim.span[0]]):
            claim.mode = "only"
        elif message.says(_ADDS.replace("|^and", "|^and" * (not start)), message.around(claim.span)):
            claim.mode = "add"
    for match in message.find(r"throw in|on top|in addition|alongside|not (?:only|just)"):
        message.skip(match)
