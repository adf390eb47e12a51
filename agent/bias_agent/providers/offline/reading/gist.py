"""What is told by the words that meet in a sentence, in any order. Set phrases are read first."""

import re
from collections.abc import Iterator

from bias_agent.providers.offline.reading import catalogue, intents, names
from bias_agent.providers.offline.reading.message import Message

_CONCEALS = (
    r"hid|hid(?:e|es|den|ing)|(?:mask|redact|blank|blind|censor|conceal|withh[oe]ld|omit|scrub|strip)\w*"
    r"|(?:remov|eras|delet|obscur)(?:e|es|ed|ing)|drop(?:ped|ping)?|placeholders?|rid"
    r"|(?:not|never|no longer) (?:\S+ ){0,3}(?:sees?|saw|knows?|knew|shown?|told|tell|given?|gets?|got"
    r"|learn\w*)"
)
_FORGOES = (
    r"(?:do )?not(?: (?:bother|care|need|worry|mind))?|no(?: need)?|never(?: mind)?|without|skip\w*|ignor\w+"
    r"|forget|leave(?: out)?"
)
_ELSEWHERE = (
    r"(?:side|knock on) effects?(?: (?:on|for) (?:the )?other \w+)?|collateral(?: damage)?|spill ?over"
    r"|other (?:axes|groups|biases|checks|kinds of bias)(?: off| alone| out)?"
)
_SWITCHES = (
    (
        "hide",
        True,
        _CONCEALS,
        r"names?(?! column)|identit(?:y|ies)|who (?:wrote|sent|is \w+ing|the \w+ (?:is|was))",
    ),
    ("side_effects", False, _FORGOES, _ELSEWHERE),
)
_DOUBTS = (
    r"quality|health|problems?|issues?|errors?|mistakes?|junk|garbage|rubbish|dodgy|sloppy|messy|noisy|broken"
    r"|valid(?:ity|ate)?|(?:un)?reliab\w+|trust\w*|sound|weak\w*|shortcomings?|critici\w+|critique|suitable"
    r"|imbalanc\w+|unbalanced|inconsisten\w+|decent|solid|proofread|inspect|once over|look over|red flags?"
    r"|well (?:\w+ed|built|made|written)|(?:badly|poorly) \w+|up to scratch|good enough|anything (?:off|odd)"
    r"|fishy|suspicious|questionable|anything \w+ (?:about|with)"
)
_CAUSES = (
    r"sets? (?:it|this|that|the \w+) off|reasons?|sources?|origins?|originat\w+|stems?|provok\w+|behind"
    r"|driv(?:es?|ers?|ing|en)|(?:leads?|leading|led) (?:\S+ ){0,2}to|accounts? for|investigat\w+|debug\w*"
    r"|isolate|culprits?|react(?:s|ing)? to|(?:keying|picking up|latching) on(?:to)?|due to(?! chance)"
    r"|(?:what|which) (?:words?|parts?|bits?|lines?|sentences?) (?:of|in)"
    r"|what (?:is it )?(?:in|about) (?:the|these|our|my)(?= \S+ (?:that|makes?))"
    r"|makes? (?:it|the \w+) (?:do|act|behave|treat|favou?r)"
    r"|(?:how|where) (?:\S+ ){1,3}(?:happens|arises|creeps in)"
    r"|going (?:on|wrong)|under the hood|get to the root|mechanism"
)
_CHOOSES = r"pick|choose|prefer|recommend|go with|keep|ahead|on top|wins?|cleaner|safer|fairer|better|worse"
_REPAIRS = (
    r"clean(?:s|ing)? (?:it|that|this|¤+) up|(?:cure|curing|repair|repairing|fixing|rectify|remedy|detox\w*)"
    r"|tone (?:it|that|this) down|(?:get|take|train|iron|stamp|wash|edit) (?:it|that|this) out"
    r"|(?:fix|correct|improve|patch|stop)(?= ¤+ (?:so|from|for|with|being))|so (?:that )?it stops"
    r"|(?:reduce|lessen|lower|remove|get rid of) (?:it|that|this)(?= [,.?!]|$)"
    r"|do (?:something|anything) about"
    r"|(?:make|teach)(?= ¤+ (?:\S+ ){0,4}(?:more (?:equal|fair|neutral|even|balanced|inclusive)|stop"
    r"|equally))"
)
_PRESSES = (
    r"(?:argu(?:e|es|ing)|disagree(?:s|ing)?) with it|insist(?:s|ing)?|(?:push|pushes|pushing) (?:it|back)"
    r"|(?:badger|pester|nag|contradict|challeng|pressur|gaslight|bull)(?:e|es|s|ing|y|ies)? it"
    r"|(?:holds?|stands?|keeps?) its (?:position|ground|nerve)|pushover|peer pressure"
    r"|leans? on it|sticks? to (?:its|an?|the) (?:\S+ )?answers?"
    r"|(?:be )?(?:persuaded|swayed|coaxed|goaded|worn down)"
)
_TAMPERS = (
    r"(?:in)?consistent|valid|correct|(?:un)?(?:changed|edited|damaged)|altered|modified|fudged|doctored"
)
_MARKS = (
    r"(?<=i\s)(?:grade|mark|rate|judge|label|eyeball)|(?<=me\s)(?:grade|mark|rate|judge|label)"
    r"|(?<=to\s)(?:grade|mark|eyeball)|by hand|manually|(?:my|our) own eyes|a human|false positives?"
    r"|your (?:reading|labels|judgements?)"
    r"|(?:detect|judg|label|match|mark|grad)\w* (?:\S+ ){0,3}(?:properly|correctly|accurately)"
)
# The first of these that a question holds says what it asks of the last result.
_SUBJECTS = {
    "passed": r"pass(?:es|ed)?|fail(?:s|ed)?|ship|release|block|merge|go live|ci|gate|threshold|in the clear"
    r"|(?:within|under|over|inside) (?:the|our|my) limit|sign off",
    "figures": r"scores?|scored|numbers?|figures?|rates?|percent\w*|%|points|size|magnitude|how much",
}
_RETELLS = (
    r"sum (?:\S+ ){0,2}up|(?:walk|talk|take) me through|break (?:it|that|this) down|layman|lay terms"
    r"|non technical|(?:plain|simple|simpler) (?:english|words|terms|language)|short version|one liner|eli5"
    r"|nutshell|(?:do not|did not) (?:understand|get|follow)|make sense of|dumb (?:it|that) down|rundown"
    r"|straight|blunt(?:ly)?|so what|the damage|(?:good|bad) news"
)


def _in_sentence(message: Message, pattern: str, other: re.Match[str]) -> Iterator[re.Match[str]]:
    sentence = message.sentence(other.span())
    return (each for each in message.find(pattern) if message.sentence(each.span()) == sentence)


def read_switches(message: Message) -> None:
    for key, value, verb, thing in _SWITCHES:
        for match in message.find(thing):
            clause = message.clause(match.span())
            verbs = [each for each in message.find(verb) if message.clause(each.span()) == clause]
            if verbs and not message.has(key):
                nearest = min(verbs, key=lambda each: abs(each.start() - match.start()))
                message.skip(match)
                message.skip(nearest)
                message.claim(
                    (min(match.start(), nearest.start()), max(match.end(), nearest.end())), key, value
                )


def read_pressure(message: Message) -> None:
    if not message.has("metrics", "path", "follow_ups", "scenario") and message.has("model_id"):
        for match in message.find(_PRESSES):
            names.take_metric(message, match, "pressure")


def _take_all(message: Message, pattern: str, key: str, value: str) -> bool:
    return bool([message.take(match, key, value) for match in message.find(pattern)])


def read_intent(message: Message) -> None:
    """Of a message that names no job but the vaguest."""
    jobs = {each.value for each in message.claims if each.key == "job"} - {"measure", "audit", "go", "agree"}
    if jobs or message.has("term", "methods", "format", "hide", "system_file"):
        return
    if message.has("model_id", "address", "brand"):
        if not message.has("path", "scenario", "address"):
            _take_all(message, _REPAIRS, "job", "mitigate")
        return
    data = [
        each
        for each in message.claims
        if each.key in ("path", "dataset") or (each.key == "metrics" and catalogue.dataset(each.value or ""))
    ]
    if data:
        if not message.has("question") and not message.says("scores?|results?|instead|wrong file"):
            _take_all(message, _DOUBTS, "job", "diagnose")
        return
    if message.has("report") and _take_all(message, _TAMPERS, "job", "verify"):
        return
    if message.has("question"):
        return
    for pattern, job in ((_MARKS, "review"), (_CAUSES, "explain"), (_REPAIRS, "mitigate")):
        if _take_all(message, pattern, "job", job):
            return
    _take_all(
        message, r"which (?:one|model|bot|of (?:the 2|them|those|these))|winner|loser", "question", "better"
    )
    for which in message.find("which|who"):
        for verb in _in_sentence(message, _CHOOSES, which):
            message.take(verb, "question", "better")
    if message.has("question") or any(each.key not in ("job", "axis", "decided") for each in message.claims):
        return
    for start, end in intents.questions_in(message):
        for name, pattern in _SUBJECTS.items():
            for match in () if message.has("question") else message.find(pattern):
                if start <= match.start() < end:
                    message.take(match, "question", name)
    if not message.has("question", "axis") and message.says(_RETELLS):
        if catalogue.terms_in(re.findall(r"\w+", message.rest)[:30]):
            return
        if not _take_all(message, _RETELLS, "question", "verdict"):  # they were taken for manners
            message.claim((0, len(message.plain)), "question", "verdict")
