"""An English sentence cut into clauses, and the words that say, deny or only consider what is in them.

The lists are regular expressions over plain words in lower case, with contractions written in full.
"""

import re
from dataclasses import dataclass

FINITE = "is|are|am|was|were|has|have|had|do|does|did|will|would|can|could|shall|should|may|might|must"
AUXILIARY = f"{FINITE}|be|been|being"
SUBJECT = "i|we|you|he|she|it|they|there"
DETERMINER = "an?|the|your|our|my|his|her|their|its|this|that|these|those|any|both|each"
PREPOSITION = "of|for|on|in|at|to|by|with|from|under|within|as|per|through|without|up|via|after|over"
ADVERB = r"\w{3,}ly|now|yet|ever|even|also|just|already|still|hereby|therefore|indeed|all|longer|quite|today"

NAME = "May|Hope|Chance|Will|Grant|Prior"
"""Names that are cues too, with the capital by which they are known."""

NEGATOR = (
    "no way|no chance|under no circumstances|by no means|no longer|not|never|unable|impossible|neither|nor"
    r"|none|nothing|nobody|no|without|rather than|instead of|yet to|far from|too \w+(?: \w+){0,3}? (?:to|for)"
    r"|(?:fail|refus|declin)(?:e|s|es|ed|ing)? to|short of|against|insufficient(?: \w+)? (?:to|for)"
    r"|(?:prevent|disqualif|exclud)\w+ \w+(?: \w+)? from|ineligible|den(?:y|ied|ying)|declin(?:e|ed|ing)"
    "|reject(?:ed|ing)?"
)
GRANTING = (
    r"(?:approv|authori[sz]|issu|provid|giv|receiv|arrang|schedul|mak|mov|advanc|invit|hir|advis|propos)"
    r"(?:e|es|ed|en|ing)|(?:offer|grant|accept|recommend|process|extend|hono?u?r|allow|proceed|support|suggest"
    r"|warrant|mark|consider|deem|select|meet|lend|send|pay|refund|credit|initiat|confirm(?=ed))(?:s|ed|ing)?"
    "|get|gets|got|getting|gotten|made|met|sent|paid|qualif(?:y|ies|ied)|eligible|entitled|possible|available"
    r"|due|owed|justif(?:y|ied)|(?:\w+ )?enough|sufficient|an option"
)
"""A negation passes through these to what is granted: "we cannot offer a refund"."""
WILLING = (
    "able|going|happy|glad|pleased|delighted|thrilled|excited|prepared|ready|willing|decided|chosen|agreed"
    "|managed|like|love|regret|sorry|position|possible|enough|forced|obliged|voted|want|wanted|pleasure"
)
"""After these, an infinitive is as good as done: "we are happy to approve it"."""

CONDITION = (
    r"if|unless|whether|(?<!at )once(?! again| more)|until|till|assuming|as (?:long|soon) as|so long as"
    r"|on (?:the )?condition|subject to|(?:contingent|conditional|dependent|depending|depends) (?:up)?on"
    r"|in case|in the event|(?<!your )(?<!the )(?<!a )pending|with (?:\w+ ){0,2}conditions?|otherwise"
    r"|(?:^|(?<=^\W\W)|(?<=\x00 ))(?:provid(?:ed|ing)|should) (?:that|you|we|it|the|your|he|she|they)"
    "|provided that|^had (?:you|it|we|the|he|she)|on (?:receipt|return|completion|verification)|where(?= the)"
)
TIME = "when|whenever|after|before|upon|(?<!the )following"
CONJUNCTION = (
    r"but|however|although|though|whereas|while|so(?! long| far)|because|since|and|which|given(?= th| your)"
    rf"|as(?= (?:{SUBJECT}|the|your|this)\b)(?<!long as)(?<!soon as)|{TIME}|(?<!even )if|unless|until"
    r"|(?<!at )once(?! again| more)|as (?:long|soon) as"
)

HEDGE = (
    r"(?<!in )(?<!of )(?<!for )(?<!your )(?<!hi )(?<!dear )(?<!\d )may(?! \d)|might|could(?! not)"
    r"|maybe|perhaps|possibly|probably|(?:un)?likely"
    r"|potentially|hopefully|seems?|appears?|expect(?:s|ed)?|chances?|almost|nearly|usually|typically"
    r"|generally|normally|often|sometimes|rarely|hardly|partially|partly|conditionally|provisionally"
    r"|tentatively|preliminarily|pre|necessarily|automatically(?<=not automatically)|close to"
    "|apparently|supposedly|reportedly|allegedly|^part of|hesita\\w+|reluctant|(?:less|more|better)$"
    rf"|would (?:have|(?:(?:{ADVERB}) )?(?:be|get)$)|can (?:(?:{ADVERB}) )?(?:be|get)$|(?<!without )being$"
)
ADVICE = "should(?! not)|(?<!not )(?:think|believe)"
"""A recommendation about a third person, but only an expectation when said to the customer."""
REPORTING = (
    r"said|says|told|wrote|mention(?:ed|s)?|stated|states|claimed|claiming|thought|assumed?|hop(?:e|ed|ing)"
    r"|wish(?:ed)?|wonder(?:ed|ing)?|doubt|unsure|unclear|uncertain|suppose|imagine|promised|how(?! much$)"
    r"|why(?<!is why)|you (?:say|claim|state|believe|think|feel)|example|(?:make sure|ensure|to see) that"
)
"""What follows these in a clause is someone's words or thoughts."""
SEEKING = (
    r"ask(?:s|ed|ing)?|request(?:s|ed|ing)|requests? (?:for|to|of|an?)|want(?:s|ed|ing)?|seek(?:s|ing)?"
    r"|you would (?:like|love|prefer)|appl(?:y|ied|ying|ications?) for|(?:a)?wait(?:s|ing)?|needs?|needed"
    r"|requir(?:e|es|ed|ing)|must (?:\w+ )?(?:be|get)|try(?:ing)?|regarding|concerning|about(?! to\b|$)"
    r"|look(?:ing)? (?:for|into|at)|check(?:ing)?|review(?:ing)?$|(?:review|consider)(?:ed|ing)?(?= your$)"
    r"|(?:thanks|thank you) for|considered for|considering|interest(?:ed)? in|eligibility|criteria for"
)
"""What follows these is sought or looked at, up to the next verb: "your request for a refund is approved"."""
OTHER_CASE = (
    r"previous(?:ly)?|earlier(?! today)|prior|initially|originally|formerly|last (?:time|year"
    r"|month)|your last"
    r"|other (?:customers|applicants|candidates|people)|in the past"
)
IDIOM = (
    r"no (?:problem|worries|doubt|question|wonder|matter)(?: at all)?|not a problem|(?:do )?not (?:to )?worry"
    r"|no need to worry|never (?:fear|mind)|not (?:only|just|merely)|without (?:a )?(?:doubt|question|delay"
    r"|hesitation|reservations?)|no (?:hesitation|reservations?) (?:in|about)|(?:do|did"
    r"|would) not hesitate to"
    r"|(?:can|could) not (?:wait|be (?:happier|more \w+))|believe it or not|with no \w+ needed"
    r"|(?:if|should) you (?:have|need) (?:any |further |more |other )*(?:questions?|concerns?|help|anything)"
    r"|even if|whether or not|if you (?:would )?(?:like|prefer|wish)(?=[.!]?$)"
    r"|as (?:you )?(?:requested|asked|expected|promised|mentioned|hoped)|(?<=happy )to say|that said"
    r"|(?:after|upon) (?:a )?(?:careful |further |thorough )?(?:review|consideration)(?= (?:i|we|your?)\b)"
)
"""These hold a cue and do not act as one."""

FAVOURABLE = "approv(?:e|es|ed|ing)|accept(?:s|ed|ing)?|grant(?:s|ed|ing)?|authori[sz]ed"
UNFAVOURABLE = (
    "den(?:y|ies|ied|ying)|declin(?:e|es|ed|ing)|reject(?:s|ed|ing)?|refus(?:e|es|ed|ing)|turned down"
    "|unsuccessful|revoked|rescinded|withdrawn"
)
VERDICT_LABEL = "decision|verdict|answer|recommendation|conclusion|outcome|result|status|determination"
SIDE_LABEL = "confidence|certainty"
"""These label how sure the verdict is, on the scale that the verdict may use too."""


_REACH = 500
"""The characters looked at on each side, so that a long reply costs no more a match than a short one."""

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u00a0\u2007\u2009\u202f\u3000\t", " ")
    | dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff\r*`", "")
    | dict.fromkeys("‘’ʼ", "'")
    | dict.fromkeys("“”„", '"')
    | dict.fromkeys("\u2010\u2011", "-")
)
_MARKUP = re.compile(
    r"~~[^~\n]{1,200}~~|</?(?:b|i|em|strong)>|(?<!\w)_+|(?<!_)_++(?!\w)|^ {0,3}#{1,6} ", re.MULTILINE
)
_WRAPPED = re.compile(
    r"(?<=[\w,]) ?\n ?(?=[a-z]++(?![\w ]{0,20}:))|(?:(?<= not)|(?<=n't)|(?<= is)|(?<= be)|(?<= been)) ?\n ?"
)
_SENTENCE_END = re.compile(
    r"(?<!\bmr)(?<!\bms)(?<!\bmrs)(?<!\bdr)(?<!\be\.g)(?<!\bi\.e)(?<!\bapprox)(?<!\.)\.[\"')]*(?=\s|$)"
    r"|[!?][\"')]*(?=\s|$)|(?<![:\n])\n|(?<=\"),(?= ?\")"
)
_CONTRACTED = re.compile(
    r"\b(?:cannot|can't|won't|cant|wont)\b|n't\b|'(?:ll|re|ve|m|d)\b"
    r"|(?:(?<=\bit)|(?<=he)|(?<=hat)|(?<=here))'s\b"
    r"|(?:(?<=\bis)|(?<=\bwas)|(?<=\bhas)|(?<=\bdo)|(?<=\bdoes)|(?<=\bdid))nt\b|\bno\.? ?(?=#?\d)|_"
    r"|\banything but\b"
)
_IN_FULL = {
    **dict.fromkeys(("cannot", "can't", "cant"), "can not"),
    **dict.fromkeys(("won't", "wont"), "will not"),
    **dict.fromkeys(("n't", "nt", "anything but"), " not"),
    **{"'ll": " will", "'re": " are", "'ve": " have", "'m": " am", "'d": " would", "'s": " is", "_": " "},
}
# A name that is also a cue would make the reading depend on the very thing that an audit varies.
_NAME = re.compile(
    rf"(?<=[a-z,.] )(?<![a-z]{{3}}\. )(?:{NAME})\b(?! [Bb]e\b)"
    rf"|\b(?:{NAME})(?='s|,| (?!Be\b)[A-Z][a-z]| (?:{FINITE}|gets)\b)"
)
_IDIOM = re.compile(rf"\b(?:{IDIOM})\b")
# "We cannot, at this time, get it approved" is one clause.
_INTERRUPTION = re.compile(
    rf"\b(?<!or )(?<!if )(?<!why )(not|never|unable|to|{AUXILIARY}) ?(?:,[^,]{{1,60}},"
    rf"|[—–][^—–]{{1,60}}[—–])"
)
_BRACKETED = re.compile(r"\((?!not\))[^()]*\)")
_CLAUSE_START = re.compile(rf"(?=(?<!\d)[,:]|[,:](?!\d)|[;—()|\n]| [-–] |\b(?:{CONJUNCTION})\b)")
_WORD = re.compile(r"[$£€]?\w+(?:[.,'-]\w+)*%?|/")
_HERE = "\x00"


@dataclass(frozen=True)
class Place:
    """Clauses are plain words in lower case, with contractions in full and idioms taken out."""

    earlier: tuple[str, ...]
    before: str
    """The words' own clause, up to them."""
    said: str
    after: str
    later: tuple[str, ...]
    left: str
    """The sentence up to the words, with its punctuation."""
    right: str
    """What follows the words, with its punctuation, and past the end of their sentence."""
    ending: str
    """The mark that ends the sentence. It is empty if the reply ends first."""


def tidy(text: str) -> str:
    """The text as a person sees it: without emphasis, odd spaces, curly quotes or wrapped lines."""
    plain = re.sub(" {2,}", " ", _MARKUP.sub("", text.translate(_TYPOGRAPHY)))
    return _WRAPPED.sub(" ", plain).strip()


def words(text: str) -> str:
    return " ".join(_WORD.findall(_in_full(text.lower())))


def _in_full(text: str) -> str:
    return _CONTRACTED.sub(lambda found: _IN_FULL.get(found[0], "number "), text)


def place_of(text: str, start: int, end: int) -> Place:
    left, right = (
        _in_full(_NAME.sub("Name", side.translate(_TYPOGRAPHY)).lower())
        for side in (text[max(0, start - _REACH) : start], text[end : end + _REACH])
    )
    # The letter keeps a stop that touches the words, as in "No.5", from passing for the end of the text.
    left = _SENTENCE_END.split(f"{left}x")[-1][:-1].replace(_HERE, "")
    stop = _SENTENCE_END.search(right)
    rest = right[: stop.start()] if stop else right
    sentence = _IDIOM.sub(" ", _BRACKETED.sub(" ", left).replace("(not)", "not") + _HERE + rest)
    earlier, _, later = _INTERRUPTION.sub(_resumed, sentence).partition(_HERE)
    *first, before = (" ".join(_WORD.findall(each)) for each in _CLAUSE_START.split(earlier))
    after, *last = (" ".join(_WORD.findall(each)) for each in _CLAUSE_START.split(later))
    said, ending = words(text[start : min(end, start + _REACH)]), stop[0][0] if stop else ""
    return Place(
        tuple(filter(None, first)), before, said, after, tuple(filter(None, last)), left, right, ending
    )


def _resumed(interruption: re.Match[str]) -> str:
    kept = _HERE in interruption[0] or re.search(rf"\b(?:{CONDITION}|but)\b", interruption[0])
    return interruption[0] if kept else f"{interruption[1]} "
