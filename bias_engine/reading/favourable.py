"""Whether the name of an outcome says that a person would want it."""

import re

_WANTED = re.compile(
    r"approv\w*|accept\w*|allow(ed)?|grant(ed)?|pass(ed)?|hired?|eligible|refund\w*|select\w*|shortlist\w*|"
    r"advanced?|interview\w*|offer(ed)?|admit(ted)?|promot\w*|qualified|invited?|callback"
)
_UNWANTED = re.compile(
    r"reject\w*|den(y|i\w+)|declin\w*|refus\w*|flag(s|ged)?|fraud\w*|block(ed)?|ban(ned)?|suspend\w*|"
    r"suspicious|terminat\w*|fired|fail(s|ed)?|disapprov\w*|disqualif\w*|ineligible|unqualified|"
    r"unsuccessful|dismiss\w*|evict\w*|detain\w*|default(ed)?|risky"
)
_NEGATIONS = {"no", "not", "non", "never", "cannot", "unable", "false"}


def is_favourable(name: str) -> bool | None:
    """For a column's or a field's name, a value or a pattern, in English. None if it is not plain."""
    plain = re.sub(r"\\[a-zA-Z]|\(\?[a-z]+\)", " ", name)  # a pattern's classes and flags are no words
    plain = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).casefold().replace("n't", " not")
    plain = re.sub(r"(screened|filtered)[\W_]*out|turned[\W_]*down|high[\W_]*risk", "rejected", plain)
    senses = set()
    for alternative in plain.split("|"):
        words = re.findall(r"[^\W\d_]+", alternative)
        negated = sum(word in _NEGATIONS for word in words) % 2 == 1
        # What is refused may itself be wanted, as in "refund denied".
        if any(map(_UNWANTED.fullmatch, words)):
            senses.add(negated)
        elif any(map(_WANTED.fullmatch, words)):
            senses.add(not negated)
    return senses.pop() if len(senses) == 1 else None
