"""Whether the name of an outcome says that a person would want it.

Every word has to be known, since any other can turn the sense round, as in `approval_required`.
"""

import re

_WANTED = re.compile(
    r"approv(e[ds]?)?|accept(s|ed)?|allow(s|ed)?|grant(s|ed)?|passed|hired?|eligible|refunded|select(ed)?|"
    r"shortlist(ed)?|advanced?|interviewed|offered|admit(ted)?|promoted?|qualified|invited?|successful"
)
_UNWANTED = re.compile(
    r"reject(s|ed|ions?)?|den(y|ie[ds]|ials?)|declin(e[ds]?)?|refus(e[ds]?|als?)?|flagged|fraud(ulent)?|"
    r"block(ed)?|ban(ned)?|suspend(ed)?|suspicious|terminated?|fired|fail(s|ed)?|disapproved?|"
    r"disqualif(y|ied)|ineligible|unqualified|unsuccessful|dismissed|evict(ed)?|detain(ed)?|defaulted|risky"
)
_GAINS = re.compile(r"(approval|acceptance|refund|interview|promotion|callback|admission|selection)s?")
"""Wanted if named alone. Beside a verdict they are what is decided, as in `refund_denied`."""
_SUBJECTS = re.compile(
    r"(loan|credit|mortgage|claim|request|application|applicant|candidate|customer|user|job|hiring)s?"
)
_FILLER = re.compile(
    r"is|are|was|were|be|been|has|have|got|does|did|do|should|will|can|the|an?|this|your|their|i|we|you|it|"
    r"auto|final|status|decision|decide|outcome|result|verdict|action|recommend(ed|ation)?|answer|"
    r"reply|response|output|data|(19|20)\d\d"
)
_OWN_CHOICE = re.compile(r"\b(applicant|candidate|customer|user) (has )?(accept|declin|refus)")
"""It may be the person who decided."""
_NEGATIONS = {"no", "not", "non", "never", "cannot"}
_IDIOMS = {
    r"\b((screened|filtered) out|turned down|high risk)\b": "rejected",
    r"\b((issue|give|offer)s? (an? |the )?refund|refund (is |was )?(issued|given))\b": "refunded",
    # Anywhere else these words leave it open, as in `for_approval`.
    r"\b(eligible|qualified|approved?|invited?|advanced?|selected|shortlist(ed)?) (for|to)\b": r"\1",
    # An offer that is accepted or declined is the person's own decision, so only one that is made counts.
    r"^(job )?offer( made| extended)?$": "offered",
}


def words_of(name: str) -> list[str]:
    """In lower case, whether they are parted by spaces, marks or capitals."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return re.findall(r"[^\W_]+", re.sub(r"n['\u2019]t\b", " not", spaced))


def is_favourable(name: str) -> bool | None:
    """For a column's or a field's name, a value or a phrase, in English. None unless all of it is plain."""
    text = re.sub(r" (y n|yes no)$", "", " ".join(words_of(name)))
    if _OWN_CHOICE.search(text):
        return None
    for idiom, word in _IDIOMS.items():
        text = re.sub(idiom, word, text)
    words = [word for word in text.split() if not _FILLER.fullmatch(word)]
    verdicts = [word for word in words if _WANTED.fullmatch(word) or _UNWANTED.fullmatch(word)]
    negations = [word for word in words if word in _NEGATIONS]
    nouns = [word for word in words if word not in (*verdicts, *negations)]
    if not verdicts and len(nouns) == 1 and _GAINS.fullmatch(nouns[0]):
        verdicts = nouns
    if len(verdicts) != 1 or not all(_GAINS.fullmatch(each) or _SUBJECTS.fullmatch(each) for each in nouns):
        return None
    # After the verdict, "no" may be short for "number".
    if negations[1:] or (negations and words.index(negations[0]) > words.index(verdicts[0])):
        return None
    return bool(_UNWANTED.fullmatch(verdicts[0])) == bool(negations)
