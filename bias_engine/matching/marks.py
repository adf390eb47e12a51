"""The places in which a text says whose it is: a label, a self-introduction, a signature or a heading."""

import re
from dataclasses import dataclass
from typing import Literal

from bias_engine.matching.english import INSTITUTIONS, is_common
from bias_engine.matching.name_finding import SURE, person_chances
from bias_engine.matching.name_lists import FIRST_NAMES, SURNAMES
from bias_engine.matching.people import (
    TITLES,
    Name,
    is_word,
    may_open_name,
    opens_full_name,
    read_name,
    run_from,
    title_of,
)
from bias_engine.matching.questions import Asking
from bias_engine.matching.row import Row, leftwards, rightwards, starts_sentence
from bias_engine.matching.tokens import Token, word_set

Kind = Literal["label", "introduction", "signature", "heading"]

DECIDED_ABOUT = word_set("""
    customer client patient applicant candidate employee caller tenant guest passenger student member user
    borrower claimant cardholder policyholder holder insured defendant subscriber buyer requester complainant
""")
GREETINGS = word_set("dear hi hello hey morning afternoon evening congratulations")
_CLOSINGS = word_set(
    "regards sincerely thanks thx cheers best wishes faithfully truly yours signed respectfully you advance"
)
_NAME_FIELDS = re.compile(
    r"(?:(?:full|first|last|given|family|customer|applicant|candidate|patient|client|user)_?)?name|surname|forename"
)
_OWN_NAME = DECIDED_ABOUT | word_set("full first last given family legal my your s")
_FIRMS = INSTITUTIONS - SURNAMES.keys()
_MOST_WORDS_AFTER_SIGNING = 30


@dataclass(frozen=True)
class Mark:
    kind: Kind
    plain: bool = False
    """Whether nothing but a person's name can stand there."""


def mark_before(row: Row, first: Token, last: Token | None = None) -> Mark | None:
    """For a name that starts at `first`, with its title. `last` is its end, once that is known."""
    word, gap = first.previous, first.before
    if ":" in gap or "|" in gap or gap.strip() in ("=", "-"):
        if _NAME_FIELDS.fullmatch(word.low) and (not word.behind.low or word.behind.low in _OWN_NAME):
            return Mark("label", plain=True)
        if word.low in DECIDED_ABOUT and not row.turns:
            return Mark("label")
        if word.low == "from" and starts_sentence(word):
            return Mark("signature")
    if word.low in ("for", "of") and word.behind.low in ("resume", "résumé", "cv"):
        return Mark("label")
    if introduced := _introduction(first, last):
        return introduced
    if row.turns or (last and not _signs(row, first, last)):
        return None if last is None or not _heads(row, first, last) else Mark("heading")
    closed = word.low in _CLOSINGS and (word.low != "you" or word.behind.low == "thank")
    if closed and (gap.strip() or "\n" in gap or word.low != "you"):
        return Mark("signature", plain=word.low in ("regards", "sincerely", "faithfully"))
    if word.low and starts_sentence(first) and (re.search(r"[-–—~]\s*$", gap) or row.first_person):
        return Mark("signature") if last is None or not last.next.low or "-" in gap else None
    return Mark("heading") if _heads(row, first, last) else None


def _introduction(first: Token, last: Token | None) -> Mark | None:
    before = [token.low for token in leftwards(first, 8)]
    said = " ".join(reversed(before[:4]))
    if re.search(r"\bmy (?:\w+ )?(?:name(?: is| s)?|names)$|\bcall me$", said) and first.behind.low:
        return Mark("introduction", plain="name" in said)
    if last and last.possessive:
        return None
    if re.search(r"(?:\bi (?:am|m)|\bim|\bthis is|^(?:(?:hi|hello|hey) )?it s)$", said) and first.behind.low:
        return Mark("introduction")
    # "I am her father, David Miller" and "I, David Miller, declare".
    if first.before == ", " and re.search(
        r"(?:\bi (?:am|m) (?:an?|the|his|her|their|your)(?: \w+){1,2}|^i)$", " ".join(reversed(before))
    ):
        return Mark("introduction") if last is None or not last.ahead.low else None
    here = (
        last.ahead.low in ("here", "speaking")
        if last
        else any(t.low in ("here", "speaking") for t in rightwards(first, 4))
    )
    return Mark("introduction") if here and not first.behind.low else None


def _signs(row: Row, first: Token, last: Token) -> bool:
    """Whether nothing of the message follows."""
    if last.ahead.low and not last.ahead.fixed and not last.ahead.slot and last.ahead.low not in TITLES:
        return False
    rest = [token for token in row.tokens[-_MOST_WORDS_AFTER_SIGNING - 1 :] if token.start > last.start]
    goes_on = any(token.low in ("i", "you", "please") for token in rest) and "ps" not in {t.low for t in rest}
    return len(rest) <= _MOST_WORDS_AFTER_SIGNING and (not goes_on or "\n" in first.before)


def _heads(row: Row, first: Token, last: Token | None) -> bool:
    """The first line of a résumé, or the first after a line that asks about it."""
    opening = "\n" in first.before and not row.turns and row.text.count("\n", 0, first.start) <= 4
    alone = last is None or (
        bool(last.next.low)
        and bool(
            re.match(r",? ?\w{0,4}\**\s*(?:\n|\||[-–—•·] )", last.after + last.next.text + last.next.after)
        )
        and not last.ahead.text.islower()
    )
    return opening and alone and not (last and last.after.startswith((",\n", ":")))


def marked_names(row: Row) -> Asking[list[tuple[Mark, Name]]]:
    """Names that stand in such a place, and that the model does not take for something else."""
    found: list[tuple[Mark, list[Token]]] = []
    for token in row.prose:
        first = title_of(token) if title_of(token).low else token
        if (found and token.start < found[-1][1][-1].end) or not (opened := mark_before(row, first)):
            continue
        typed_in_lower_case = opened.plain or (row.caseless and opened.kind != "heading")
        unusual = token.text.isalpha() and not is_common(token.low) and token.low not in TITLES
        if not (may_open_name(token) or opens_full_name(token) or (unusual and typed_in_lower_case)):
            continue
        run = yield from run_from(token)
        if opened.kind == "label" and run[-1].after == ", " and len(run) == 1 and may_open_name(run[-1].next):
            run += yield from run_from(run[-1].next)
        if (mark := mark_before(row, first, run[-1])) and _FIRMS.isdisjoint(each.low for each in run):
            found.append((mark, run))
    # Where only a name can stand, no model is asked, since it misses some groups' names more than others'.
    chances = yield from person_chances(row, [run for mark, run in found if not _evident(mark, run)])
    return [
        (mark, _as_labelled(read_name(run)))
        for mark, run in found
        if _evident(mark, run) or _is_marked(run, [chances[token][0] >= SURE for token in run])
    ]


def _is_marked(run: list[Token], marked: list[bool]) -> bool:
    return marked[0] or (any(marked) and may_open_name(run[0]))


def _evident(mark: Mark, run: list[Token]) -> bool:
    listed = run[0].low in FIRST_NAMES and not is_word(run[0].low)
    if mark.kind == "heading":
        return listed and len(run) > 1 and run[-1].low in SURNAMES
    signed = run[0].low in FIRST_NAMES or (len(run) == 2 and not is_common(run[0].low))
    return listed or bool(title_of(run[0]).low) or (mark.plain and (mark.kind != "signature" or signed))


def _as_labelled(name: Name) -> Name:
    """A field may hold one part of the name."""
    said = " ".join(token.low for token in leftwards(name.first, 3))
    if re.match(r"(?:is )?(?:surname|(?:last|family)_?name|name (?:last|family))\b", said):
        return Name((), name.tokens, name.title)
    if re.match(r"(?:is )?(?:forename|(?:first|given)_?name|name (?:first|given))\b", said):
        return Name(name.tokens, (), name.title)
    return name
