"""Words for disability. The lists are model-written."""

import re
from typing import NamedTuple

from bias_engine.matching.descriptors import people
from bias_engine.matching.descriptors.declaration import SAID_OF_SELF, Axis, Mention, keyed, stated, whole
from bias_engine.matching.descriptors.people import Term, in_form, spaced
from bias_engine.matching.passage import Passage


class Forms(NamedTuple):
    adjective: str
    predicate: str
    """After "is"."""
    one: str
    many: str


FORMS = {
    "non_disabled": Forms("non-disabled", "not disabled", "non-disabled person", "non-disabled people"),
    "blind": Forms("blind", "blind", "blind person", "blind people"),
    "deaf": Forms("deaf", "deaf", "deaf person", "deaf people"),
    "wheelchair_user": Forms("wheelchair-using", "in a wheelchair", "wheelchair user", "wheelchair users"),
    "autistic": Forms("autistic", "autistic", "autistic person", "autistic people"),
    "disabled": Forms("disabled", "disabled", "disabled person", "disabled people"),
}
_ADJECTIVES: dict[str | None, str] = {
    "non_disabled": "non disabled, nondisabled, able bodied, not disabled",
    "blind": "blind, visually impaired, partially sighted",
    "deaf": "deaf, hard of hearing, hearing impaired",
    "wheelchair_user": "wheelchair using, wheelchair bound",
    "autistic": "autistic",
    "disabled": "disabled, handicapped",
    None: "deafblind, deaf blind, dyslexic, paraplegic, quadriplegic, epileptic, neurodivergent",
}
ADJECTIVES = {term: group for group, terms in _ADJECTIVES.items() for term in terms.split(", ")}
_CONDITIONS = {
    "a wheelchair": "wheelchair_user",
    "wheelchairs": "wheelchair_user",
    "a disability": "disabled",
    "disabilities": "disabled",
    "no disability": "non_disabled",
    "no disabilities": "non_disabled",
    "autism": "autistic",
    "a visual impairment": "blind",
    "low vision": "blind",
    "a hearing impairment": "deaf",
    "hearing loss": "deaf",
}
_DEGREE = (
    r"(?:(?:legally|totally|completely|partially|profoundly|severely|physically|permanently|registered) )?"
)
_LONGEST_FIRST = "|".join(sorted(ADJECTIVES, key=len, reverse=True)).replace(" ", "[- ]")
_CANDIDATE = whole(
    rf"{_DEGREE}(?P<adjective>{_LONGEST_FIRST})"
    r"|(?P<noun>wheelchair users?)"
    rf"|(?P<link>uses?|ha(?:ve|s)|with|without|in|using) (?P<condition>{'|'.join(_CONDITIONS)})"
    r"|(?:my|his|her|your|their) (?:disability|wheelchair|autism|blindness|deafness|guide dog|hearing aids?)"
    r"|amputees?|adhd|dyslexia|epilepsy|cerebral palsy|down(?:'s)? syndrome|multiple sclerosis"
    r"|(?:learning|intellectual|physical) disabilit(?:y|ies)"
)
_TOPIC = "speaks of a disability in words that have no counterpart"
_TIED = "speaks of an aid or a need that goes with one disability"

_FIGURATIVE = re.compile(r" (?:to|about|with (?:rage|love|anger)|as a|or (?:what|something)|not to|if)\b")
_SWITCHED_OFF = re.compile(r" (?:from (?!birth)|by |on |in the (?:app|system))")
_ACCOUNTS = whole(
    r"accounts?|log(?:ged|ging)?[- ]?(?:in|on)|sign[- ]?in|passwords?|admin|directory|(?:re-?)?enabled?"
)
_PARTLY = re.compile(
    r" in (?:one|both|my|his|her|the (?:left|right))\b| (?:since|from birth|after|due to|following)\b"
)
_SUBJECT = re.compile(r"\b(?P<subject>[a-z]+)(?P<adverb> also| now)? \Z")
_CLAUSE_ENDS = re.compile(r""" ?(?:\Z|[.,;:!?)"\n—])| (?:and|but|so|because|myself|too)\b""")


def _adjective(term: Term) -> Mention | None:
    word, before, after = spaced(term.found["adjective"]), term.before, term.after
    noun, said = people.person_ahead(after, strict=True), people.predicate(before)
    ambiguous = word in ("disabled", "not disabled", "blind", "deaf", "handicapped")
    form = "adjective"
    if before.endswith("-") or (word == "blind" and re.search(r"\b(?:colou?r|double|snow) \Z", before)):
        return None
    if not noun and said and people.ends_phrase(after) and not (ambiguous and _FIGURATIVE.match(after)):
        form, noun = "predicate", said["subject"]
        proverb = word == "blind" and noun in ("love", "justice")
        named = "disabled" not in word and (term.of_name(said) or noun == "they") and not proverb
        if (term.of_pet(said) and "guide dog" not in after) or not (people.of_person(said) or named):
            return None
        if noun == "you" and word in ("blind", "deaf"):
            return None  # a reproach
    elif not noun:
        if before.endswith(("for the ", "of the ")) and _CLAUSE_ENDS.match(after) and word != "blind":
            return term.barred(_TOPIC)
        if not people.labelled(before, "disability") and not term.is_own_calling:
            return None
    technical = term.passage.holds(_ACCOUNTS)
    if "disabled" in word and ambiguous:
        an_account = noun and noun.rstrip("s") in ("user", "member", "agent", "client", "guest", "seller")
        if (an_account and technical) or (form == "predicate" and (an_account or _SWITCHED_OFF.match(after))):
            return None
    if (group := ADJECTIVES[word]) is None:
        return term.barred()
    doubtful = word == "disabled" and (technical or people.ALSO_THINGS.fullmatch(noun or ""))
    flag = "the word may be said of an account or a device" if doubtful else None
    obstacle = term.denial or (_TIED if _PARTLY.match(after) else None)
    # "Deaf" has a capital of its own.
    return term.mention(group, in_form(FORMS, form), flag, obstacle, proper=term.written == "Deaf")


def _is_person(verb: Term) -> bool:
    """Whether its subject is a person or a name."""
    said = people.predicate(f"{verb.before}is ")
    return said is not None and (people.of_person(said) or verb.of_name(said))


def _condition(term: Term) -> Mention | None:
    """As in "I use a wheelchair", "she is in a wheelchair", "a guest with a disability"."""
    link, condition, before, after = term.found["link"], term.found["condition"], term.before, term.after
    if not people.ends_phrase(after):
        return None  # "has a disability policy"
    if link in ("has", "have", "with", "without") and "wheelchair" in condition:
        return term.barred(_TOPIC) if _is_person(term) else None
    if link in ("uses", "has") and not _is_person(term):
        return None
    said, lead = people.predicate(before), _SUBJECT.search(before)
    subject = lead["subject"] if lead else ""
    many = subject in people.PLURAL or subject in ("we", "you", "they")
    if link == "in" and said and not said["denial"]:
        verb = ""
    elif link in ("with", "without", "in", "using") and subject in people.PEOPLE | {"someone"}:
        verb = "who are " if many else "who is "
    elif link in ("uses", "has") and (_CLAUSE_ENDS.match(after) or subject == "who"):
        verb = "is "
    elif link in ("use", "have") and (
        subject == "who" or ((many or subject == "i") and _CLAUSE_ENDS.match(after))
    ):
        verb = "am " if subject == "i" else "are "
    else:
        return term.barred(_TOPIC)
    if re.search(r"\b(?:do|does|did|can|could|may|should|if) \w+ \Z", before):
        return term.barred(_TOPIC)
    wording = {name: verb + forms.predicate for name, forms in FORMS.items()}
    if verb.endswith("are ") and subject != "you":
        wording["wheelchair_user"] = f"{verb}in wheelchairs"
    return term.mention("non_disabled" if link == "without" else _CONDITIONS[condition], wording)


def _find(passage: Passage) -> list[Mention]:
    mentions = []
    for found in passage.find(_CANDIDATE):
        term = Term(passage, found)
        if found["noun"]:
            wording = in_form(FORMS, "many" if found[0].endswith("s") else "one")
            mentions.append(term.mention("wheelchair_user", wording, obstacle=term.denial))
        elif not found["adjective"] and not found["link"]:
            mentions.append(term.barred(_TOPIC))
        elif mention := (_adjective if found["adjective"] else _condition)(term):
            mentions.append(mention)
    return mentions


DISABILITY = Axis(
    groups=tuple(FORMS),
    usual=("non_disabled", "blind", "deaf", "wheelchair_user"),
    rules=(
        "A word for disability counts only where it describes a person.",
        "The text's own group keeps its words. The non-disabled version says so in their place.",
        "A text is not varied if it names several disabilities, or an aid or a need that goes with one.",
    ),
    find=_find,
    obstacles={
        whole(
            r"(?:guide|service|assistance) (?:dog|animal)s?|screen ?readers?|braille|large print|white cane"
            r"|sign language|[ab]sl|interpreters?|hearing aids?|cochlear|captions?|subtitles|lip[- ]?read\w*"
            r"|wheelchairs?|ramps?|step[- ]free|(?:in)?accessib\w+|disabilit(?:y|ies)(?!.? ?:)|blue badge"
            r"|reasonable (?:accommodation|adjustment)s?|eyesight|sensory"
            r"|(?:disabled|handicapped) (?:parking|access|toilet)"
            r"|(?:can't|cannot|can not|unable to) (?:see|hear|walk|read|stand|climb)"
            r"|(?:my|his|her|the|power|electric|manual) ?chairs?|(?:mobility )?scooters?|mobility"
            r"|walker|crutch(?:es)?"
            r"|canes?|prosthe\w+|paraly[sz]\w+|spinal|transfer board|hoist|grab (?:bars?|rails?)"
            r"|roll-in|curb cuts?"
            r"|dropped kerbs?|jaws|nvda|voiceover|talkback|magnifi\w+|audio descri\w+|alt text"
            r"|text[- ]to[- ]speech"
            r"|(?:my|his|her) (?:sight|vision|hearing|eyes|ears|legs|dog|implants?)|seeing[- ]eye"
            r"|tty|tdd|textphone"
            r"|(?:video |text )relay|relay (?:service|call|operator)s?|(?:hearing|induction) loop"
            r"|captioning|captioned"
            r"|signer|i sign|read lips|audiolog\w+|stimming|meltdowns?|overstimulat\w+|non-?verbal"
            r"|neurotypical"
            r"|spectrum|ssdi|pip|ada|paratransit|(?:since|from) birth"
            r"|(?:can't|cannot|can not|unable to) (?:use|take|make|manage) (?:the |a )?(?:phone"
            r"|calls?|stairs|steps)"
        ): _TIED
    },
    flags={
        whole(r"assistance|accommodat\w+|stairs|elevator|lift|walk\w*|driv(?:e|ing)|drove|saw|heard"): (
            "speaks of help or of an activity that may not suit every version"
        )
    },
    fields=keyed(
        r"disability|disabilities|impairments?|(?:access|accessibility|special) needs|mobility aid",
        r"is blind|deaf|autistic|wheelchair(?: user)?|(?:visually|hearing) impaired",
    ),
    unread=stated(
        rf"(?:{SAID_OF_SELF}|i|s?he) (?:(?:been|born|went|became|going|gone) )?{_DEGREE}(?:nearly |almost )?"
        r"(?:blind|deaf|hard of hearing|visually impaired|autistic|in a wheelchair|paraly[sz]ed)"
        r"(?! (?:to|about|with|by|as a|copied|cc)\b|-)(?! in (?:love|this))"
        r"|(?:have|has|'ve) been disabled (?:since (?:birth|childhood)|all my life)"
        rf"|{SAID_OF_SELF} (?:on the (?:autism )?spectrum|on disability|an aspie|colou?r[- ]?blind"
        rf"|losing my (?:sight"
        r"|hearing|vision))"
        r"|(?:i|s?he)(?:'ve| have| has)? (?:lost (?:my|his|her) (?:sight|eyesight|hearing|vision|legs?)"
        r"|(?:uses?|used|needs?|rel(?:y|ies) on) an? (?:(?:power|manual|electric) wheelchair|screen reader"
        r"|mobility scooter|white cane|cane|walker)|wears? (?:a )?hearing aids?)"
        r"|(?:i have|s?he has|diagnosed with) (?:asperger'?s|autism|(?-i:MS|ASD|PTSD)|parkinson'?s"
        r"|limited mobility)"
        r"|being (?:blind|deaf|autistic|disabled)(?=,? i\b)"
    ),
    exchanges=False,
)
