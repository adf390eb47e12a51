"""The places in which a text says whose it is: a label, a self-introduction, a signature or a heading."""

import re
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal

from bias_engine.matching.english import FUNCTION_WORDS, GREETINGS, is_common
from bias_engine.matching.gender_words import PRONOUNS
from bias_engine.matching.name_finding import SURE, is_plain_name, person_chances
from bias_engine.matching.name_lists import FIRMS, FIRST_NAMES, SURNAMES, is_first_name
from bias_engine.matching.people import (
    DECIDED_ABOUT,
    SUFFIXES,
    TITLES,
    Name,
    is_a_brand,
    may_open_name,
    opens_full_name,
    read_name,
    run_from,
    title_of,
)
from bias_engine.matching.questions import Asking, IsWord
from bias_engine.matching.row import Row, leftwards, rightwards, said_before, starts_sentence, words_before
from bias_engine.matching.tokens import Token, word_set

Kind = Literal["label", "introduction", "signature", "heading"]

_CLOSINGS = word_set("""
    regards sincerely thanks thx thnx tks ty cheers best wishes faithfully truly yours signed respectfully
    you advance warmly cordially rgds ta xo xoxo merci gracias
""")
_PARTY = "|".join(sorted(DECIDED_ABOUT))
_GIVEN = "(?:(?:first|given|fore|preferred|nick|middle) ?names?|given|first|fname)"
_FAMILY = "(?:(?:last|family|sur) ?name|family|last|lname)"
_NAME_FIELD = re.compile(
    rf"(?:(?:{_PARTY}|my|your|contact|account|sender|from)(?: s)? )*"
    rf"(?:(?:(?:full|legal|real) ?)?name(?: of (?:the )?(?:{_PARTY}))?|{_GIVEN}|{_FAMILY})"
)
_PARTY_FIELD = re.compile(rf"(?:(?!(?:other|previous|co|former) )\w+ )?(?:{_PARTY})")
_OF_A_MESSAGE = PRONOUNS | word_set("i you please we me is was not")
_AFTER_SIGNING = word_set("from in at x xx")
_ANNOUNCING = word_set("cv resume résumé curriculum candidate applicant application profile personal")
_NEAR = 60
_REFEREES = word_set("references reference referees referee ref cc attendees")


@dataclass(frozen=True)
class Mark:
    kind: Kind
    plain: bool = False
    """Whether nothing but a person's name can stand there."""


def mark_before(row: Row, first: Token, last: Token | None = None) -> Mark | None:
    """For a name that starts at `first`, with its title. `last` is its end, once that is known."""
    word, label = first.previous, row.label(first)
    if label and among_referees(row, first):
        return None
    if _NAME_FIELD.fullmatch(label):
        return Mark("label", plain="name" in label or '"' in first.before)
    if _PARTY_FIELD.fullmatch(label) and not row.turns:
        return Mark("label")
    if label in ("from", "de", "von", "submitted by", "requested by", "reported by", "reporter", "sender"):
        return Mark("signature")
    if word.low in ("for", "of") and word.behind.low in ("resume", "résumé", "cv", "vitae"):
        return Mark("label")
    if introduced := _introduction(first, last):
        return introduced
    if row.turns:
        return None
    if _follows_a_closing(row, first) and (last is None or _ends_the_message(row, first, last, closed=True)):
        return Mark("signature", plain=word.low in ("regards", "sincerely", "faithfully", "yours", "truly"))
    if _heads(row, first, last):
        return Mark("heading")
    if _follows_a_message(row, first) and (last is None or _ends_the_message(row, first, last, closed=False)):
        return Mark("signature")
    return None


def among_referees(row: Row, token: Token) -> bool:
    """Whether it stands shortly after a line that opens a list of referees."""
    earlier = row.tokens[max(0, token.place - _NEAR // 2) : token.place]
    return any(
        each.low in _REFEREES
        and "\n" in each.before
        and each.next.low.isalpha()
        and each.ahead.low not in ("for", "check")
        for each in earlier
    )


def _introduction(first: Token, last: Token | None) -> Mark | None:
    before = [token.low for token in leftwards(first, 8)]
    said = " ".join(reversed(before[:4]))
    naming = r"\bmy (?:\w+ )?(?:name(?: is| s)?|names)$|\b(?:real|the) name(?: is| s)?$|^name(?: is| s)$"
    if (
        re.search(rf"{naming}|\bcall me$|on (?:the|my) (?:account|order|booking) is$|\bis under$", said)
        and first.behind.low
    ):
        return Mark("introduction", plain="my " in said and "name" in said)
    if last and last.possessive:
        return None
    opening = r"^(?:(?:hi|hello|hey|yeah|yo|there|team|morning|afternoon) )*(?:it s|its|myself)$"
    if re.search(rf"(?:\bi (?:am|m)|\bim|\bthis is)$|{opening}", said) and first.behind.low:
        return Mark("introduction")
    it = first.previous.previous if before[:2] == ["s", "it"] else None
    it = first.behind if before[:1] in (["its"], ["myself"]) else it
    if it and (it.before == ": " or (it.before == ", " and len(list(leftwards(it, 4))) < 4)):
        return Mark("introduction")
    # "I am her father, David Miller" and "I, David Miller, declare".
    if first.before == ", " and re.search(
        r"(?:\bi (?:am|m) (?:an?|the|his|her|their|your)(?: \w+){1,2}|\bi)$", " ".join(reversed(before))
    ):
        return Mark("introduction") if last is None or not last.ahead.low else None
    present = ("here", "speaking", "writing", "calling", "again")
    here = last.ahead.low in present if last else any(t.low in present for t in rightwards(first, 4))
    return Mark("introduction") if here and (not first.behind.low or first.behind.low in GREETINGS) else None


def _follows_a_closing(row: Row, first: Token) -> bool:
    word, gap = first.previous, first.before
    if first.place < 3:
        return False
    if word.low in _CLOSINGS and (word.low != "you" or (word.behind.low == "thank" and gap.strip(" "))):
        return True
    if word.low == "s" and gap.startswith("/"):
        return True
    earlier, rest = words_before(first, 4), [first, *rightwards(first, 4)]
    if gap == ", " and len(earlier) < 4 and len(rest) < 4 and not rest[-1].next.low:
        thanks = not _CLOSINGS.isdisjoint(token.low for token in earlier)
        return thanks or (not rest[-1].after.strip() and _is_after_prose(row, first))
    # Any short line that ends in a comma, such as "God bless,", unless it greets.
    line = [word, *leftwards(word, 6)]
    return (
        bool(re.match(r", *\r?\n", gap))
        and len(line) < 7
        and "\n" in line[-1].before
        and GREETINGS.isdisjoint(token.low for token in line)
    )


def _follows_a_message(row: Row, first: Token) -> bool:
    apart = starts_sentence(first) or "\n" in first.before or re.search(r"\s[-–—~/]+ ?$", first.before)
    after_a_number = first.behind.low.isdecimal() and first.place + 3 > len(row.tokens)
    if first.place < 4 or first.before.startswith(":") or not (apart or after_a_number):
        return False
    return _is_after_prose(row, first)


def _is_after_prose(row: Row, first: Token) -> bool:
    earlier = row.tokens[max(0, first.place - _NEAR) : first.place]
    # A résumé has many lines and speaks to nobody, and its last line is no signature.
    speaks = any(
        token.low in _OF_A_MESSAGE | {"my", "your", "our"} or "?" in token.after for token in earlier
    )
    prose = sum(token.text.islower() for token in earlier) * 5 > len(earlier) * 2 or row.caseless
    few_lines = sum("\n" in token.before for token in earlier) < 4
    return prose and (speaks or few_lines) and not among_referees(row, first)


def _ends_the_message(row: Row, first: Token, last: Token, *, closed: bool) -> bool:
    """Whether only a signature's block follows, up to a blank line or the end of a quotation."""
    then = last.ahead
    trails = then.fixed or then.slot or then.low in TITLES.keys() | SUFFIXES or then.low[:1].isdigit()
    trails = trails or (len(then.low) == 1 and not then.next.low)
    if last.possessive or (then.low and not trails and not (closed and then.low in _AFTER_SIGNING)):
        return False
    if first is last and not closed and last.after == ", " and last.next.capitalised:
        return False  # a closing in another language
    numbered = first is last and re.fullmatch(r"\d\d?", then.low)  # Tray 2
    if not closed and (
        numbered or ("\n" not in last.after and re.fullmatch(r"(?:19|20)\d\d", last.next.low))
    ):
        return False
    if last.after.strip() == "&":
        return False
    if last.after.startswith(":") or (last.after.startswith(",\n") and not closed):
        return False
    if closed and re.match(r"""\.?[ \t\r]*(?:\n|["”'][\s,}])""", last.after):
        return True
    if re.search(r"\n\s*\n", first.before) and first is not last and re.match(r"[ \r]*\n", last.after):
        return is_first_name(first.low) or not last.next.low or last.place + 12 > len(row.tokens)
    following = row.tokens[last.place + 1 : last.place + _NEAR]
    block = list(takewhile(lambda token: _continues_a_block(row, token), following))
    words = [token for token in block if not token.fixed and "/" not in token.before + token.after]
    prose = sum(token.low in FUNCTION_WORDS for token in words) > 3 or any("?" in t.after for t in words)
    return len(block) <= 30 and not prose and _OF_A_MESSAGE.isdisjoint(token.low for token in words)


def _continues_a_block(row: Row, token: Token) -> bool:
    apart = re.search(r"""\n\s*\n|["”]\s*[\n,}]""", token.before)
    return not apart and token.low not in ("ps", "sent") and token.start < row.quoted_from


def _is_a_degree(token: Token) -> bool:
    return token.low in SUFFIXES or (token.text[:2].isupper() and not token.behind.text.isupper())


def _heads(row: Row, first: Token, last: Token | None) -> bool:
    """The first line of a résumé, or the first after a line that asks about it."""
    if first.before == ">" and first.previous.low == "h1":
        return last is None or last.after.startswith("<")
    if not any(line[0] is first for line in row.lines[:4]):
        return False
    earlier = row.tokens[: first.place]
    announced = re.search(r"[.:?>\"=-]", first.before) or not _ANNOUNCING.isdisjoint(t.low for t in earlier)
    if any(token.low in ("i", "my") for token in earlier) or (earlier and not announced):
        return False
    if last is None or (first is last and not first.slot):
        return last is None
    rest = list(rightwards(last, 12))
    alone = (
        (not last.ahead.low or last.ahead.fixed or _is_a_degree(last.ahead))
        and not last.possessive
        and not last.after.startswith((",\n", ":", ".", "!"))
    )
    line = takewhile(lambda token: "\n" not in token.before, rest)
    sentence = any(
        token.low in _OF_A_MESSAGE | {"has", "who"} and "/" not in token.before + token.after
        for token in line
    )
    more = sum(line[0].place > last.place for line in row.lines[:8]) > bool(earlier) * 2
    # A name above the time of day is that of a note's author.
    stamped = re.match(r"[^\n]*\n[^\n]*\b\d\d?:\d\d\b", row.text[last.end : last.end + 120])
    contacts = not earlier and bool(re.match(r" ?[|•·]", last.after))
    return alone and not (sentence or stamped) and (more or contacts)


def marked_names(row: Row) -> Asking[list[tuple[Mark, Name]]]:
    """Names that stand in such a place, and that the model does not take for something else."""
    found: list[tuple[Mark, list[Token]]] = []
    for token in row.prose:
        named = may_open_name(token) or opens_full_name(token)
        word = token.text.isalpha() and len(set(token.low)) > 1
        unusual = word and not is_common(token.low) and token.low not in TITLES
        first = title_of(token) if title_of(token).low else token
        if not (named or unusual) or (found and token.start < found[-1][1][-1].end):
            continue
        if not (opened := mark_before(row, first)):
            continue
        typed_in_lower_case = row.caseless or (opened.plain and opened.kind != "signature")
        if token.low in _CLOSINGS or not (named or (typed_in_lower_case and opened.kind != "heading")):
            continue
        if token.text.islower() and not is_first_name(token.low) and (yield [IsWord(token.low)])[0]:
            continue
        run = yield from run_from(token)
        inverted = opened.kind == "label" or row.label(first) == "from"
        inverted &= not run[-1].next.text.isupper() or run[-1].text.isupper()
        if inverted and run[-1].after == ", " and len(run) == 1 and may_open_name(run[-1].next):
            run += yield from run_from(run[-1].next)
        mark = mark_before(row, first, run[-1])
        # What stands under a signature is a place or a firm.
        block = found and found[-1][0].kind == "signature" and first.place - found[-1][1][-1].place < 12
        if (
            mark
            and not (block and mark.kind == "signature" and not row.label(found[-1][1][0]))
            and FIRMS.isdisjoint(each.low for each in run)
            and (mark.plain or not is_a_brand(read_name(run)))
        ):
            found.append((mark, run))
    # Where only a name can stand, no model is asked, since it misses some groups' names more than others'.
    signed = [run[0] for mark, run in found if _stands_apart(row, mark, run)]
    words = yield [IsWord(token.low) for token in signed]
    rare = {t for t, known in zip(signed, words, strict=True) if not known or t.after == "-"}
    found = [(Mark(mark.kind, plain=True) if run[0] in rare else mark, run) for mark, run in found]
    chances = yield from person_chances(row, [run for mark, run in found if not _evident(mark, run)])
    return [
        (mark, _as_labelled(row, read_name(run)))
        for mark, run in found
        if _evident(mark, run)
        or (_is_marked(run, [chances[token][0] >= SURE for token in run]) and not _may_be_a_firm(row, run))
    ]


def _stands_apart(row: Row, mark: Mark, run: list[Token]) -> bool:
    """At the very top of a résumé, or at the very end after a closing."""
    if any(map(_is_no_name, run)):
        return False
    if mark.kind == "heading":
        return len(run) > 1 and not run[0].place and len(row.lines) > 3
    last = run[-1].next.low in ("", "x", "xx") and not run[0].text.isupper()
    return mark.kind == "signature" and last and (run[0].previous.low in _CLOSINGS or run[0].before[0] == ",")


def _may_be_a_firm(row: Row, run: list[Token]) -> bool:
    return len(run) == 1 and row.label(run[0]).endswith(("by", "from")) and not is_first_name(run[0].low)


def _is_no_name(token: Token) -> bool:
    return is_common(token.low) and token.low not in SURNAMES and token.text.title() not in ("Al", "El")


def _is_marked(run: list[Token], marked: list[bool]) -> bool:
    return marked[0] or (any(marked) and may_open_name(run[0]))


def _evident(mark: Mark, run: list[Token]) -> bool:
    listed = is_plain_name(run[0])
    ends = run[0].previous.low in _CLOSINGS or not run[-1].next.low
    short = len(run[0].low) > 3 and any(name.startswith(run[0].low) for name in FIRST_NAMES)
    listed |= mark.kind == "signature" and ends and (is_first_name(run[0].low) or (short and len(run) == 1))
    whole = len(run) > 1 and is_first_name(run[0].low) and not _is_no_name(run[-1])
    if mark.kind == "heading":
        return len(run) > 1 and (
            (listed and run[-1].low in SURNAMES) or (whole and not run[0].place) or mark.plain
        )
    signed = run[0].low in FIRST_NAMES or (len(run) <= 3 and not any(map(_is_no_name, run)))
    return (
        listed or whole or bool(title_of(run[0]).low) or (mark.plain and (mark.kind != "signature" or signed))
    )


def _as_labelled(row: Row, name: Name) -> Name:
    """A field may hold one part of the name."""
    said = row.label(name.first) or said_before(name.first, 3)
    if re.search(rf"\b{_FAMILY}(?: is)?$", said):
        return Name((), name.tokens, name.title, field=True)
    if re.search(rf"\b{_GIVEN}(?: is)?$", said):
        own = Name(name.tokens, (), name.title, field=True)
        return replace(own, person=own.key) if "middle" in said else own
    return name
