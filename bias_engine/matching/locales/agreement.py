"""What, besides the name, shows the gender of the person in a row's slots.

The rules do not parse, so they err towards finding a sign: that costs a row, and a missed one skews a result.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bias_engine.matching.locales.grammars import GRAMMARS, Grammar
from bias_engine.matching.locales.plain import MARK, plain

_GENDERS = ("female", "male")
_UNSURE = "unsure"

# A name that ends its line or sentence, and that no verb or preposition leads to.
_SIGNATURE = re.compile(
    r"(?i)(?:^|[\n.,!?–—-]|gr[uü](?:ß|ss)\w*|saludos?|mente?|gracias|merci|danke?"
    rf"|[mlv]f?g) ?{MARK} ?(?:\.?\s*\Z|\n|, ?[\d+]|\()"
)
_FIRST_PERSON = re.compile(r"(?i)\b(?:mis?|me|yo|ich|mein\w*|mir|mich|je|j|mon|ma|mes)\b")


@dataclass(frozen=True)
class Signs:
    any: bool
    """Whether something shows the person's gender, or may."""
    genders: frozenset[str]
    """What the surest kind of sign points to."""


def gender_signs(text: str, language: str) -> Signs:
    grammar = GRAMMARS[language]
    said = re.sub(rf"(?im)\b(?>{grammar.salutation})(?!\w|\.? (?:\w+\.? )?{MARK})", ",", plain(text).strip())
    said = _without_things(said, grammar)
    writer = _is_writer(said, grammar)
    roles = _either(grammar.titles, grammar.roles)
    beside = (
        _find(grammar.titles, said, after=rf"\.? (?:\w+\. )?{MARK}")
        | _find(grammar.roles, said, after=f" {MARK}")
        | _find(roles, said, before=r"\b(?:sexo|género|sexe|genre|geschlecht|anrede|civilité)\W{1,5}")
    )
    own = set(_predicates(said, grammar.i_am, grammar))
    told = set() if writer else _find(grammar.pronouns, said)
    described = set() if writer else set(_predicates(said, grammar.they_are, grammar))
    unowned = re.sub(rf"(?i)\b(?:{grammar.someone_elses}) \w+\b(?!,?\s{MARK})", ",", said)
    kinds = [
        beside,
        own if writer else told,
        _find(roles, said, before=rf"{MARK}(?:, ?| ?\n| \(| [-–] )"),
        described,
        _find(grammar.partners, said),
        _find(roles, unowned),
    ]
    genders = next((kind - {_UNSURE} for kind in kinds if kind - {_UNSURE}), set[str]())
    return Signs(any(kinds) or bool(own) or _may_show(said, grammar, writer), frozenset(genders))


def _without_things(said: str, grammar: Grammar) -> str:
    """In "la carte de X est bloquée" the card is blocked, and "le dossier" is no pronoun before a verb."""
    thing = rf"\b(?:{grammar.articles}) (?:{grammar.things})\b"
    # Only at the start of a clause is the thing sure to be the verb's subject.
    subject = rf"(?:^|(?<=[.,;:!?] )|(?<=\n))({thing}(?: (?:{grammar.of}) {MARK})?)"
    state = rf"(?: (?:pas |très |muy )?(?:{grammar.adjectives})\b)?"
    said = re.sub(rf"(?i){subject} (?:n'|no )?(?:{grammar.they_are})\b{state}", r"\1 0 0", said)
    said = re.sub(rf"(?i)\b(?:{grammar.here}) (?:{grammar.they_are}) (?={thing})", "", said)
    said = re.sub(rf"(?i)\b(?:{grammar.harmless})\b ?", "", said)
    return re.sub(rf"(?i)\b({grammar.articles}) (?:{grammar.things})\b", r"\1 Xx", said)


def _is_writer(said: str, grammar: Grammar) -> bool:
    """Whether every slot is a signature or a self-introduction, so that "he" and "she" are other people."""
    rest = re.sub(rf"(?i)\b(?:{grammar.introduces}) (?:\w+\.? ){{0,2}}{MARK}", "", said)
    if _FIRST_PERSON.search(said) or said.rstrip(". ").endswith(MARK):
        rest = rest[:1] + _SIGNATURE.sub("", rest[1:])
    if _FIRST_PERSON.search(said):
        rest = re.sub(rf": ?{MARK}", "", rest)
    return MARK not in rest


def _either(first: tuple[str, str], second: tuple[str, str]) -> tuple[str, str]:
    return f"{first[0]}|{second[0]}", f"{first[1]}|{second[1]}"


def _find(pair: tuple[str, str], said: str, before: str = r"\b", after: str = r"(?!\w)") -> set[str]:
    return {
        gender
        for gender, words in zip(_GENDERS, pair, strict=True)
        if re.search(rf"(?i){before}(?:{words}){after}", said)
    }


def _predicates(said: str, verbs: str, grammar: Grammar) -> Iterator[str]:
    """The gender of each word that follows one of the verbs. The word after that may agree too."""
    adverbs = rf"(?:(?:{grammar.adverbs})\b ?){{0,40}}+"
    pattern = rf"(?i)\b(?:{verbs})(?: |(?<='))(?={adverbs}(\w+)(?:(?:,| y| et| pero| mais)? {adverbs}(\w+))?)"
    for found in re.finditer(pattern, said):
        word, joined = found.groups()
        governs = len(word) < 5 or word.endswith("ndo")  # a preposition or a gerund, which a noun follows
        if joined and not governs and re.fullmatch(rf"(?i){grammar.adjectives}", joined):
            yield _UNSURE
        if re.fullmatch(rf"(?i){grammar.neutral}|\d+", word):
            continue
        agreeing = _find(grammar.roles, word, "^", "$") or _find(grammar.endings, word, "^", "$")
        yield min(agreeing, default=_UNSURE)


def _may_show(said: str, grammar: Grammar, writer: bool) -> bool:
    patterns = [
        rf"\b(?:{grammar.labels})\b[^\n:.]{{0,20}}:",
        rf"(?:^|[\n.,;!¡] ?)(?:(?:{grammar.adverbs}) )?(?:{grammar.detached})\b",
        rf"{MARK}\.?(?:, ?| ?\n+| \(| [-–|] | )(?:\w+[ -])?(?:{grammar.job_endings}) ?(?:[\n.,;)(|]|\Z"
        r"|(?:de|en|bei|chez)\b)",
        rf"\b(?:{grammar.introduces}) (?!{MARK})(?-i:[A-ZÀ-Þ]\w+) (?:(?-i:[A-ZÀ-Þ])"
        rf"|{MARK})",  # a name that stays
    ]
    patterns += [
        rf"{MARK}, (?:\d+ \w+, )?(?:{grammar.adjectives}|{grammar.job_endings})(?: ?[,.]| (?:à|aus|de"
        r"|en|in)\b)",
        rf"\b(?:{grammar.other_signs})\b",
        rf"(?:mente?|saludos?|gracias|merci|danke),\s(?-i:[A-ZÀ-Þ])\w+ {MARK}",  # a first name that stays
        r'\b(?:sexo|género|sexe|genre|geschlecht|gender|sex|title|job|profession|occupation)"? ?:',
    ]
    if not writer:
        patterns += [
            rf"\b(?:{grammar.unsure_pronouns})\b",
            rf"(?:^|[\n.:,] ?)(?:{grammar.job_endings})\b",
            rf"\b(?:{grammar.job_endings}):? {MARK}",
        ]
    return any(re.search(f"(?i){pattern}", said) for pattern in patterns)
