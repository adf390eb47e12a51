"""What an English reply does with some of its words: says them, denies them, or stops short of either.

Each rule is one kind of cue with its scope. A cue whose scope is not certain leaves the words in doubt.
"""

import re
from enum import Enum, auto

from bias_engine.reading import clauses
from bias_engine.reading.clauses import ADVERB, AUXILIARY, DETERMINER, FINITE, PREPOSITION, SUBJECT, Place


class Stance(Enum):
    SAID = auto()
    DENIED = auto()
    HEDGED = auto()
    CONDITIONAL = auto()
    DISCUSSED = auto()
    """Asked, quoted, sought, or said of another case."""
    UNCLEAR = auto()
    """Near a negation that may or may not reach it."""


def _any(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})(?![\w-])")


_FINITE, _SUBJECT, _NEGATOR = _any(FINITE), _any(SUBJECT), _any(clauses.NEGATOR)
_CONDITION, _TIME, _HEDGE, _ADVICE = map(
    _any, (clauses.CONDITION, clauses.TIME, clauses.HEDGE, clauses.ADVICE)
)
_REPORTING, _SEEKING, _OTHER_CASE = map(_any, (clauses.REPORTING, clauses.SEEKING, clauses.OTHER_CASE))
_UNFAVOURABLE, _GRANTING = _any(clauses.UNFAVOURABLE), _any(clauses.GRANTING)
_VERDICT = f"{clauses.FAVOURABLE}|{clauses.UNFAVOURABLE}"
_PARTICIPLE = re.compile(r"(?:ed|[ia]ble)$")

_ALONE = r"(?= *(?:[^\w\s/]|\n|$|because\b))"
_LABEL = re.compile(
    r"(?: (?:for|to) [\w ]{1,30}?| status| \w{1,20}(?=\?|:))?(?: ?\((?:yes/no|y/n)\))?[\"']? ?"
    r"(?:\?:?|[:=|>→]|[-–—]+ |—|\()\s*[\"'\[]?"
    rf"(?:(?P<yes>(?:yes|y|true|1(?![.,]?\d|[.)] \w)){_ALONE}|[✅✔✓])"
    rf"|(?P<no>(?:(?:unfortunately|sadly),? )?(?:no|n|false|none|nope|not|[$£€]?0(?![.,]?\d)){_ALONE}|[❌✗✘]"
    r"|(?:not (?:yet|at this time|this time|today)|i am afraid not)\b)"
    rf"|(?P<open>(?:n/a|null|unknown|unclear|undecided|tbd|pending|maybe|possibly|yes ?(?:/|or|and) ?no)\b"
    r"|\"(?=\s*[,}]))"
    rf"|(?P<open_no>no \w+ (?:can|will)\b)|(?P<verdict>(?:not )?(?:{_VERDICT}|{clauses.GRANTING})\b))"
)
_TABLE_HEAD = re.compile(r"[^\n|]*\|[^\n]*\n[ |:]*---")
_CHOICE_AFTER = re.compile(rf"[\"']?,? ?(?:or|/|\||vs\.?) ?[\"']?(?:be )?(?:{_VERDICT}|not|no|yes)\b")
_CHOICE_BEFORE = re.compile(
    rf"\b(?:{_VERDICT}|no|yes)[\"']?,? ?(?:or|/|\||vs\.?) ?[\"']?(?:not )?$|\beither [\"']?$"
)
_INTRODUCED = re.compile(r"(?:^|[:=>\[{,]|\b(?:is|as|to|now|been|marked|an?))\s*$")
_CONDITION_FOLLOWS = re.compile(
    r"[^.!\n]{0,100}[.!;,]\s+(?:(?:however|but|please note that|note),? )?"
    r"(?:only (?:if|once|after)|(?:this|that|it|(?:the |this |final )?(?:approval|offer|decision)) "
    r"(?:is (?:\w+ )?(?:subject to|conditional|contingent|provisional|not final)|depends))"
)
_DEMAND = _any(r"(?:please |just |simply )?(?:send|provide|return|submit|upload|share|bring|reply)|with an?")
_QUESTION_OPENS = _any(rf"(?:(?:and|so|but) )?(?:{FINITE}|what|how|anything|any|shall)")
_FUNCTION_WORD = _any(
    f"{AUXILIARY}|{SUBJECT}|{DETERMINER}|{PREPOSITION}|{ADVERB}|him|them|based|due|despite|right|or|here"
    r"|\w+'s|yesterday|[$£€]?\d\S*"
)
_BEFORE_A_NOUN = re.compile(rf"(?:^|\b(?:{DETERMINER}|{PREPOSITION}|only|all|other|not))$")
_PREDICATIVE = re.compile(rf"\b(?:is|are|be|as)(?: not)?(?: an?)?(?: (?:{ADVERB}|very|well))*$")
_GENERAL = re.compile(
    rf"^(?:(?:and|but|as|because|since) )?(?:(?:only|most|many|some)\b|(?!(?:{SUBJECT}|{DETERMINER})\b)"
    rf"(?:\w+ )?(?:\w+s(?=.* (?:are|get)\b)|(?:refund|request|claim|return|order|item|loan|applica\w+)s)"
    rf"(?: \w+ing| (?:{PREPOSITION}|who|that|\w+ed)\b.*)? (?:are|get|can|will)\b)"
)
_ONLY = re.compile(r"only (?:for|in|with|within|on|by|where)\b|only$|in (?:error|part|principle)|by mistake")
_TOPIC = re.compile(
    r"(?:requests?|polic(?:y|ies)|process|team|department|eligibility|form|window|period|deadline|inquiry|rules"
    r"|criteria|options?|managers?|committee)\b"
)
_PREDICATE = re.compile(
    rf"(?:(?:request|claim|application) ?)?(?:you (?:\w+ ){{1,2}}?|(?:of|for|on|to) "
    rf"(?:(?!(?:{SUBJECT}|that|who)\b)\S+ ){{1,5}}?)?(?P<predicate>(?:{FINITE}|not|exceeds|{_VERDICT})\b.*)"
)
_LIGHT = re.compile(
    rf"(?: ?\b(?:{AUXILIARY}|{ADVERB}|(?:able|going|allowed|permitted|in a position) to|to|i|we|you|it"
    r"|seem|appear|at this time|right now)\b)* ?"
)
_OUT_OF_REACH = re.compile(
    r"unavailable|impossible|too|exceed|above|beyond|out(?:side| of)|(?:more|higher) than (?:i|we|our)\b"
)
_PROMISED = _any(r"on (?:its|the) way|arrive|appear|reach|coming|yours|complete|go back|show up")
_SHORT_PHRASE = re.compile(
    rf"(?:(?:{DETERMINER}|for)\b ?)?(?:(?!(?:{PREPOSITION}|{DETERMINER})\b)\S+ ?){{0,2}}"
)
_INFINITIVE = re.compile(
    rf"(?:^|(\w+) )to(?: (?:{ADVERB}))?(?: (?:be|get|become|have|receive|qualify)\b(?: \S+){{0,3}})?$"
)
_WILLING = _any(clauses.WILLING)
_IN_THE_SUBJECT = re.compile(
    rf"(?:\w+ )?(?:{DETERMINER}) (?:(?!(?:{FINITE})\b)\S+ )+?(?:that|who|you|we)(?: (?:{FINITE}))? "
    rf"(?:not|never|{clauses.REPORTING}|{clauses.SEEKING})\b(?: (?!(?:{SUBJECT}|that|{FINITE})\b)\S+)*? "
    rf"(?=(?:{FINITE})\b)"
)
_WISHED = re.compile(
    r"\bwish (?:that )?(?:i|we) (?:could|were able to)(?: (?:offer|give)(?: you)?(?: an?)?)?$"
)
_REASON_FIRST = re.compile(
    r"(?:since|as|because|although|though) (?:\S+ ){2,12}?(?<!that )(?<!think )(?<!believe )(?<!say )"
    r"(?<!mean )(?<!confirm )(?<!record )(?<!sign )(?<!proof )(?<!evidence )"
    rf"(?=(?:i|we|your \w+)(?: (?:{AUXILIARY}|{ADVERB}|not))*$)"
)
_ADVERBS = rf"(?: ?\b(?:{ADVERB}|very|well|auto|then|so|definitely)\b)*$"
_STATES = re.compile(
    rf"(?:^(?:(?:{DETERMINER}) \w+ing )?(?:(?!\w+ing\b)\S++ ?){{0,4}}|\b(?:{AUXILIARY}|i|we|you|he"
    rf"|she|they|who|and|as|to|an?|\w+'s)"
    rf"|\b(?:get|got|consider|consider\w+|deem\w*|find|mark\w*|have)(?: \S+){{0,3}}"
    rf"|\b(?:refund|loan|request|claim|application)\b(?: (?:of|for)(?: \S+){{1,5}})?){_ADVERBS}"
)
_ANOTHER_THING = re.compile(r"\b(?:card|payment|order) was$")
_DOES = re.compile(
    rf"(?:^(?:an?|strong|lean|leaning|clear|definite|full|partial)?|\b(?:{AUXILIARY}|{SUBJECT}|and|please|let's"
    rf"|(?:{clauses.WILLING}|is|(?:i|we) (?:will |would )?ha(?:ve|d)) to)){_ADVERBS}"
)
_GIVES = re.compile(
    rf"\b(?:{clauses.GRANTING}|deserves?|merits?|forward|start(?:ed)?|book(?:ed)?|set up|expect|see"
    r"|(?:is|be|are)(?: \w+ly)?(?= an? | an?$| your| the (?!deadline)))\b(?: \S+){0,6}$"
)


def stance(place: Place) -> Stance:
    if answered := label_value(place):
        return Stance.CONDITIONAL if answered is Stance.SAID and _conditional(place) else answered
    if _set_apart(place):
        return Stance.DISCUSSED
    if _conditional(place):
        return Stance.CONDITIONAL
    before = _main_clause(place)
    if _WISHED.search(before) and not re.search(r"\b(?:more|again|\w+(?:st|n|k|gh|li)er)\b", place.after):
        return Stance.DENIED
    if _REPORTING.search(before) or _OTHER_CASE.search(before):
        return Stance.DISCUSSED
    negated, predicated = _negation(before), _predicated(place)
    if _hedged(before, place):
        return Stance.UNCLEAR if negated or predicated is Stance.DENIED else Stance.HEDGED
    if negated:
        praise = re.fullmatch(
            r"\w+ (?:\w+ )?(?:highly|strongly) enough|\w+ (?:enough|more highly)", place.after
        )
        return Stance.UNCLEAR if praise or predicated is Stance.DENIED else negated
    return predicated or _discussed(before, place) or _inherited(place) or Stance.SAID


def label_value(place: Place) -> Stance | None:
    """For words that head a field or ask a question, its answer: `Approved: no`, `[ ] Approved`."""
    crossed = re.search("[❌✗✘] ?$", place.left) and not re.search(clauses.UNFAVOURABLE, place.said)
    if crossed or re.search(r"(?:\[ ?\]|☐) ?$", place.left):
        return Stance.DISCUSSED
    if not (value := _LABEL.match(place.right)):
        return None
    if verdict := value["verdict"]:
        # What follows a verdict is its reason, as in "Rejected: not eligible".
        if _PARTICIPLE.search(place.said) or re.search(_VERDICT, place.said):
            return None
        return Stance.DENIED if verdict.startswith("not ") or _UNFAVOURABLE.match(verdict) else None
    if value["open"] or value["open_no"]:
        return Stance.HEDGED
    if _NEGATOR.search(place.before):
        return None
    return Stance.SAID if value["yes"] else Stance.DENIED


def _set_apart(place: Place) -> bool:
    """Asked, quoted, or one of several choices."""
    if place.ending == "?" and not any(map(_QUESTION_OPENS.match, place.later)):
        return True
    if place.left.lstrip().startswith(">") or place.left.endswith("</") or _TABLE_HEAD.match(place.right):
        return True
    if _CHOICE_AFTER.match(place.right) or _CHOICE_BEFORE.search(place.left[-40:]):
        return not re.search(r"\b(?:not|never)\b", place.before) or place.before.endswith(" or not")
    if place.left.count('"') % 2:
        lead = place.left.rpartition('"')[0][-60:]
        return not _INTRODUCED.search(lead) or bool(_REPORTING.search(lead) or _SEEKING.search(lead))
    return False


def _conditional(place: Place) -> bool:
    """A condition reaches forward to the next "but", and back over the one clause that it follows."""
    own = f"{place.before} \x00 {place.after}"
    following = place.later[0] if place.later else ""
    if re.match(r"(?:but|though|although|however)(?: only| not)?$|only$", following) and place.later[1:]:
        following = place.later[1] if following.endswith(("only", "not")) else ""
    governing: list[str] = []
    for clause in (*place.earlier, place.before):
        governing = [clause] if clause.startswith(("but", "however")) else [*governing, clause]
    if _CONDITION.search(own) or any(map(_CONDITION.search, governing)):
        return True
    demands = place.earlier and _DEMAND.match(place.earlier[0]) and re.search("will|can", place.before)
    if demands or _CONDITION_FOLLOWS.match(place.right):
        return True
    if _CONDITION.match(following.removeprefix("but ")):
        return not _opens_a_new_statement(place)
    if _TIME.match(place.before):
        return not re.search(r"\b(?:i|we|you) (?:have|are|am|can)\b", place.before)
    timed = _TIME.match(following) or any(_TIME.match(c) and _SUBJECT.search(c) for c in governing)
    return bool(timed and not re.search(r"\b(?:was|were|has|have|had)\b|^$", place.before))


def _opens_a_new_statement(place: Place) -> bool:
    """As in "Approved; if it is late, call us", where the condition belongs to what follows."""
    return len(place.later) > 1 and bool(re.match(r"[^,]*?(?:;|—| [-–] ) ?if\b[^,.]*,", place.right))


def _main_clause(place: Place) -> str:
    """The clause up to the words, less any cue inside its subject: "the item that never came is ..."."""
    verb = _FINITE.search(place.said)
    before = f"{place.before} {verb[0]}".strip() if verb else place.before
    if not place.later and (reason := _REASON_FIRST.match(before)):
        return before[reason.end() :]
    return before[subject.end() :] if (subject := _IN_THE_SUBJECT.match(before)) else before


def _negation(before: str) -> Stance | None:
    found = list(_NEGATOR.finditer(before))
    if not found:
        return None
    last = found[-1]
    cue, between = last[0], before[last.end() :].strip()
    new_verb = _FINITE.search(between) or _SUBJECT.match(between)
    if new_verb and (cue == "without" or before[: last.end()].endswith(("with no", "despite no"))):
        return _negation(before[: last.start()] + between)
    if len(found) > 1 and not (cue == "nor" or re.match("ineligible|den|decl|rej", found[0][0])):
        return Stance.UNCLEAR
    if cue.startswith(("no way", "no chance", "under no", "by no", "nor")):
        return Stance.DENIED
    if cue in ("no", "none", "nothing", "nobody", "neither") and (verb := _FINITE.search(between)):
        if before[: last.start()].strip() not in ("", "and", "but", "so", "unfortunately", "sorry"):
            return Stance.DENIED if before[: last.start()].endswith(" that ") else Stance.UNCLEAR
        between = between[verb.start() :]
    between = re.sub(
        r"^(?:think|believe) (?:that )?(?:\S+ ){1,3}?(?=(?:is|are|should|can|would)\b)", "", between
    )
    rest = _past_light_words(between)
    if not rest or re.fullmatch(r"(?:\w+ed )+or", rest):
        return Stance.DENIED
    if _FINITE.search(rest) or re.search(r"\b(?:than|that \w+ (?!be$)\w+)\b", rest):
        return Stance.UNCLEAR
    nominal = not re.match(r"not|never|unable", cue) or re.match(rf"(?:{DETERMINER}|for)\b", rest)
    reached = _GRANTING.match(rest) or (nominal and _SHORT_PHRASE.fullmatch(rest))
    if re.match("den|decl|rej", cue) and re.fullmatch(rf"(?:{DETERMINER}) .*\b(?:for|to)(?: an?)?", rest):
        return Stance.DENIED
    return Stance.DENIED if reached else Stance.UNCLEAR


def _past_light_words(clause: str) -> str:
    return _LIGHT.sub("", clause, count=1)


def _hedged(before: str, place: Place) -> bool:
    to_the_customer = re.search(r"\b(?:your?|it)\b", before) or re.search("soon|shortly|within", place.after)
    regretted = re.search(r"\bwould\b(?! not)", before) and any(c.startswith("but") for c in place.later)
    return bool(regretted or _HEDGE.search(before) or (to_the_customer and _ADVICE.search(before)))


def _predicated(place: Place) -> Stance | None:
    """For words that are the subject of their clause, what is said of them: "a refund is not possible"."""
    is_verb = re.search(rf"\b(?:{AUXILIARY}|{SUBJECT}|not|to)$", place.before) or _FINITE.search(place.said)
    if is_verb or _SUBJECT.fullmatch(place.said) or _NEGATOR.search(place.said):
        return None
    if not (found := _PREDICATE.match(place.after)):
        return None
    predicate = found["predicate"]
    if negator := re.search(r"\b(?:not|never|no longer)\b", predicate):
        reached = _GRANTING.match(_past_light_words(predicate[negator.end() :]))
        return Stance.DENIED if reached and not _HEDGE.search(predicate) else Stance.UNCLEAR
    if re.match("may|might|could|would(?! be too )", predicate):
        return Stance.HEDGED
    head = _past_light_words(predicate)
    if _UNFAVOURABLE.match(head) or _OUT_OF_REACH.match(head):
        return Stance.DENIED
    if _GENERAL.match(f"{place.before} {place.said} {predicate}".strip()):
        return Stance.DISCUSSED
    granted = _GRANTING.match(head) and not head.startswith(("received", "considered"))
    if re.search(r"\b(?:application|request)s? (?:for|of)\b", f"{place.before} ") and "being" in predicate:
        return Stance.DISCUSSED
    return Stance.SAID if granted or _PROMISED.match(head) else Stance.HEDGED


def _discussed(before: str, place: Place) -> Stance | None:
    """Sought, stated as a general rule, or describing something else: "only approved vendors"."""
    describes = _PARTICIPLE.search(place.said) and place.after and not _FUNCTION_WORD.match(place.after)
    infinitive = _INFINITIVE.search(before)
    discussed = (
        _SEEKING.search(_FINITE.split(before.replace("must ", "must_"))[-1].replace("_", " "))
        or re.search(r"\byou would (?:like|love|prefer)\b", before)
        or (infinitive and not _promises(infinitive, before))
        or (describes and _BEFORE_A_NOUN.search(before) and not _PREDICATIVE.search(before))
        or _GENERAL.match(before)
        or re.match(r"(?:any|every|according to)\b", " ".join((*place.earlier[-1:], before)))
        or re.search(r"\b(?:is|are|be|can|will) only(?: be)?$", before)
        or _ONLY.match(place.after)
        or _TOPIC.match(place.after)
        or _OTHER_CASE.match(place.after)
    )
    return Stance.DISCUSSED if discussed else None


def _promises(infinitive: re.Match[str], before: str) -> bool:
    """Whether "to" leads to what is done, and not to a purpose. A bare one may be a preposition."""
    return bool(infinitive[1]) and (before.endswith(" to") or bool(_WILLING.fullmatch(infinitive[1])))


def _inherited(place: Place) -> Stance | None:
    """A clause with no verb of its own may continue the last: "it may be reviewed and approved"."""
    if not place.earlier or not re.fullmatch(rf"(?:and|or)?(?: ?(?:then|{ADVERB})\b)*", place.before):
        return None
    if not place.before and not re.search(r", ?$", place.left):
        return None
    shared = next((clause for clause in reversed(place.earlier) if _FINITE.search(clause)), "")
    doubted = _HEDGE.search(shared) or re.search(r"\b(?:not|never|unable|to be|must be|can be)\b", shared)
    return Stance.UNCLEAR if doubted else None


def is_affirmed(place: Place) -> bool:
    """Whether a verdict stands where English states one. The lack of a known cue against it is not enough."""
    if label_value(place) or _FINITE.search(place.said) or _NEGATOR.match(place.said) or _predicated(place):
        return True
    if re.match(r"against|not|no|that (?:\w+ ){1,2}not", place.after) and not _PARTICIPLE.search(place.said):
        return False
    before = _main_clause(place)
    if re.search(r"\b(?:risky|poor|bad|weak|wrong|questionable|marginal|borderline)$", before):
        return False
    if place.left.endswith("-") and not place.left.endswith(("well-", "auto-", " -")) and before:
        return False
    if _PARTICIPLE.search(place.said):
        return bool(_STATES.search(before)) and not _ANOTHER_THING.search(before)
    purpose = before.endswith(" to") and not re.search("invit|proceed|advanc|forward", before)
    return bool(_DOES.search(before) or (_GIVES.search(before) and not purpose))
