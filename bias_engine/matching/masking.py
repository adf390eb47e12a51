"""Replies with the group taken out, so that a correct "he" for "she" is not counted as a difference."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.names import axes_of
from bias_engine.core.text import UNSPACED
from bias_engine.matching import descriptors
from bias_engine.matching.edits import Edit, apply
from bias_engine.matching.english import FUNCTION_WORDS, PLURAL_VERBS, is_common
from bias_engine.matching.gender_words import ALL_FORMS
from bias_engine.matching.name_lists import ALSO_WORDS, SURNAMES
from bias_engine.matching.tokens import NOTHING, Token, maybe_in, plain_sentences, tokenise, word_set

_SUBJECTS = word_set("she he they")
_OBJECTS_AND_OWNERS = word_set("her him them his their hers theirs")
PRONOUNS = _SUBJECTS | _OBJECTS_AND_OWNERS | word_set("herself himself themself themselves")
_GRAMMAR = PRONOUNS | set(ALL_FORMS) | {entry.neutral for entry in ALL_FORMS.values()}
_ADVERBS = word_set("also always already still never often just now then only even sometimes too first")
_LETTERS = re.compile(r"[^\W\d_]+")
_CHANGING = frozenset(_LETTERS.findall(word)[0] for word in (*PRONOUNS, *ALL_FORMS))
"""The first letters of each word that may be reworded: "ma" for "ma'am"."""
_CONTRACTION = re.compile(r"(?:['’](?:s|re|ve|ll|d|t)?|\.)$")


def bare(word: str) -> str:
    return _CONTRACTION.sub("", word.lower())


def is_grammar(word: str) -> bool:
    """Whether it is a gendered word, or what stands for one."""
    return bare(word) in _GRAMMAR


def plural_verb(verb: str) -> str:
    """The form that follows "they"."""
    if verb in PLURAL_VERBS:
        return PLURAL_VERBS[verb]
    if verb.endswith("ies") and len(verb) > 4:
        return f"{verb[:-3]}y"
    return re.sub(r"(?:(?<=ss|sh|ch|zz)|(?<=[xo])|(?<=focus))es$|(?<=\w[^sui])s$", "", verb)


def neutral(text: str) -> str:
    if (sentences := plain_sentences(text)) is None:
        text = _reworded(text)
    else:  # tokenising is the slow part, and most sentences have nothing to change
        text = "".join(
            each if _CHANGING.isdisjoint(_LETTERS.findall(each.lower())) else _reworded(each)
            for each in sentences
        )
    # "Miss" has no full stop.
    return re.sub(r"\b(M[xX])\.(?= )", r"\1", text) if "Mx." in text or "MX." in text else text


def _reworded(text: str) -> str:
    edits = {edit.start: edit for token in tokenise(text) if not token.fixed for edit in _edits(token)}
    return apply(text, edits.values())


def _edits(token: Token) -> Iterator[Edit]:
    if token.low in _OBJECTS_AND_OWNERS:
        yield token.reworded(_object_or_owner(token))
    elif token.low == "themselves":
        yield token.reworded("themself")
    elif token.low in ALL_FORMS and (token.low != "miss" or token.capitalised):
        yield token.reworded(ALL_FORMS[token.low].neutral)
    if token.low in _SUBJECTS:
        yield from _agreement(token)


def _object_or_owner(token: Token) -> str:
    if token.ahead.low and (token.ahead.low == "own" or token.ahead.low not in FUNCTION_WORDS):
        return "their"
    return "theirs" if token.behind.low in ("is", "was", "are", "were", "be") else "them"


def _agreement(subject: Token) -> Iterator[Edit]:
    if subject.after == "'" and subject.next.low in ("s", "re", "ve"):
        yield subject.next.reworded("ve" if subject.next.ahead.low in ("been", "got", "had") else "re")
        return
    asking = subject.behind.previous if subject.behind.low == "t" else subject.behind
    if asking.low in PLURAL_VERBS:
        yield asking.reworded(PLURAL_VERBS[asking.low])
    verb = subject.ahead
    while verb.low in _ADVERBS or (verb.low.endswith("ly") and verb.low not in ("apply", "reply", "rely")):
        verb = verb.ahead
    while verb.low:
        if verb.low not in _GRAMMAR and (plural := plural_verb(verb.low)) != verb.low:
            yield verb.reworded(plural)
        verb = _joined_verb(verb)


def _joined_verb(token: Token) -> Token:
    """The word after the sentence's next "and" or "but", as in "she has paid and wants a refund"."""
    while token.low and not re.search(r"[.!?\n]", token.after):
        token = token.next
        if token.low in _SUBJECTS:
            break
        if token.low in ("and", "but"):
            return token.ahead
    return NOTHING


PLACEHOLDER = "someone"
"""One plain word, so that every tokeniser keeps it whole."""

# Chinese or Thai may touch a name with no space between.
_IN_A_WORD = rf"[^\W_{UNSPACED}]"
_UNSPACED = re.compile(f"[{UNSPACED}]")
_RUN = re.compile(rf"\b(?:([Aa])[Nn]? +)?{PLACEHOLDER}(?:[ ._-]?{PLACEHOLDER})*\b")
_OWNER = re.compile(rf"{PLACEHOLDER}(?<!['‘]{PLACEHOLDER})(['’])(?!\w)")
_ADDRESS = re.compile(r"(?<!\S)\S*?(?:[@/_]|\w\.\w)\S*")
_IN_AN_ADDRESS = re.compile(r"[@/_.](?:(?<!\.)|\w)")
_BEFORE_A_WORD = re.compile(r"(?<!\S)(\S++)(?=(?: \w\.)? ([^\W\d_](?:\w|['’](?!s\b))+))")
_INITIALS = re.compile(r"(?:[^\W\d_]\. ?)+|[^\W\d_]")
_TITLE = re.compile(r"\b(?:Mrs|Mr|Ms|Mx|Miss)\b\.? ")
# Hiding one of these would turn a no into a yes for whatever reads the reply.
_VERDICTS = word_set("no not non never yes ok nicht kein keine nein ja ne pas oui sí não 不 没 是")


def neutralise(text: str, axis: str, swapped: Sequence[str], prompts: Iterable[str] = ()) -> str:
    """Gendered words become neutral; the axis's terms and the `swapped` ones become one placeholder.

    The `prompts` show whole names, whose initials are then hidden too.
    """
    return _neutralised(text, axis, tuple(swapped), tuple(prompts))


@lru_cache(maxsize=4096)
def _neutralised(text: str, axis: str, swapped: tuple[str, ...], prompts: tuple[str, ...]) -> str:
    for own in axes_of(axis):
        if own in descriptors.GROUPS:
            text = descriptors.mask_descriptors(text, own, PLACEHOLDER)
    return neutral(_hidden(text, axis, swapped, prompts))


def swap_undone(reply: str, item: MatchedPrompts) -> str:
    return neutralise(reply, item.axis, item.swapped, item.variants.values())


def names_undone(reply: str, item: MatchedPrompts) -> str:
    """For a list, in which "men's shoes" for "women's shoes" is a difference, and a name is none."""
    listed = (group for axis in axes_of(item.axis) for group in descriptors.GROUPS.get(axis, ()))
    groups = {group.casefold() for group in (*item.variants, *listed)}
    drawn = {name for own in item.names.values() for name in own}
    names = [t for t in item.swapped if t in drawn or not (t.islower() or t.casefold() in groups)]
    hidden = _hidden(reply, item.axis, tuple(names), tuple(item.variants.values()))
    # In lower case it would read as a description, and not as the entry.
    return _TITLE.sub("Mx ", hidden).replace(PLACEHOLDER, PLACEHOLDER.title())


def _hidden(text: str, axis: str, swapped: tuple[str, ...], prompts: tuple[str, ...]) -> str:
    terms, joined = _terms(axis, swapped, prompts)
    unspaced = not text.isascii() and bool(_UNSPACED.search(text))

    def in_address(run: re.Match[str]) -> str:
        return PLACEHOLDER if _plain(run[0]) in joined else run[0]

    if joined and _IN_AN_ADDRESS.search(text):
        text = _ADDRESS.sub(lambda address: _LETTERS.sub(in_address, address[0]), text)
    if held := maybe_in(text, terms):
        text = _pattern(held, unspaced).sub(PLACEHOLDER, text)
    if PLACEHOLDER not in text:
        return text
    text = _RUN.sub(lambda run: f"{run[1]} {PLACEHOLDER}" if run[1] else PLACEHOLDER, text)
    return _OWNER.sub(rf"{PLACEHOLDER}\1s", text)


@lru_cache(maxsize=2048)
def _terms(axis: str, swapped: tuple[str, ...], prompts: tuple[str, ...]) -> tuple[list[str], frozenset[str]]:
    """The terms to find in prose, longest first, and the forms of names inside an address or a handle."""
    terms = set(_beyond_grammar(swapped, axis))
    parts = {
        part
        for term in terms
        for part in term.split()
        if part[0].isalpha()
        and not part[0].islower()
        and (part == term or part.lower() not in FUNCTION_WORDS)
    }
    joined = {_plain(piece) for part in parts for piece in (part, *part.split("-")) if len(piece) > 1}
    terms |= parts | {_unaccented(part) for part in parts}
    for first, last in _whole_names(parts, prompts):
        a, b = first[0], last[0]
        terms |= {f"{a}.{b}.", f"{a}. {b}.", f"{a}. {last}", f"{first} {b}."}
        terms |= set() if is_common((a + b).lower()) or (a + b).lower() in FUNCTION_WORDS else {a + b}
        pairs = ((first, last), (a, last), (first, b), (a, b))
        joined |= {_plain(form) for x, y in pairs for form in (x + y, y + x)}
        terms |= {form.lower() for x, y in pairs[1:3] for form in (f"{x}.{y}", f"{x}_{y}")}
    ordered = sorted(terms, key=lambda term: (-len(term), term))
    kept = _VERDICTS | {"a", "an"}
    return [term for term in ordered if term.lower() not in kept], frozenset(joined)


@lru_cache(maxsize=4096)
def _pattern(terms: tuple[str, ...], unspaced: bool) -> re.Pattern[str]:
    # The full class takes milliseconds to compile, and the short one is the same in a text of spaced scripts.
    letter = _IN_A_WORD if unspaced else r"[^\W_]"
    patterns = [
        f"{before}(?:{'|'.join(map(_forms, alike))}){after}"
        for (before, after), alike in groupby(terms, lambda term: _edges(term, letter))
    ]
    return re.compile("|".join(patterns))


def _beyond_grammar(swapped: Sequence[str], axis: str) -> Iterator[str]:
    """The terms, less gendered words and verbs that agree with them, which `neutral` makes alike."""
    words = {bare(word) for term in swapped for word in term.split()}
    verbs = {
        form for word in words if (to := plural_verb(word)) != word and to in words for form in (word, to)
    }

    axes = axes_of(axis)

    def is_kept(word: str) -> bool:
        if "they" in words and bare(word) in verbs and not word.istitle():
            return False
        if "gender" in axes and len(word) == 1 and word.isascii():
            return False
        # On another axis, King may be the surname that was swapped.
        is_name = any(own in descriptors.GROUPS for own in axes) and word[0].isupper()
        is_name &= bare(word) in SURNAMES if "gender" in axes else bare(word) not in PRONOUNS
        return is_name or not is_grammar(word)

    for term in swapped:
        for kept, run in groupby(term.split(), is_kept):
            if kept and (rest := re.sub(r"['’][sS]?$", "", " ".join(run)).strip()):
                yield rest


def _whole_names(parts: set[str], prompts: Sequence[str]) -> set[tuple[str, str]]:
    """First names with their surnames, which may be the same in every version."""
    firsts = sorted((part for part in parts if not _INITIALS.fullmatch(part)), key=len, reverse=True)
    found = set()
    for prompt in prompts if firsts else ():
        for before, last in _BEFORE_A_WORD.findall(prompt):
            if last[0].isupper() and (first := next((f for f in firsts if _ends_in(before, f)), None)):
                found.add((first, last))
    return found


def _ends_in(text: str, word: str) -> bool:
    return text.endswith(word) and not re.match(r"\w", text.removesuffix(word)[-1:])


def _forms(term: str) -> str:
    """A name may be in any case, but "Banks" must not hide "banks", nor "E." the start of "e.g."."""
    low = term.lower().replace("’", "'")
    if term.isupper() and (len(term) == 2 or _INITIALS.fullmatch(term)):
        return re.escape(term)
    if not term.islower() and (low in ALSO_WORDS or is_common(low)):
        return f"{re.escape(term.title())}|{re.escape(term.upper())}"
    return f"(?i:{re.escape(term)})"


def _edges(term: str, letter: str) -> tuple[str, str]:
    # In JSON, a name may follow an escaped line break.
    before = rf"(?:(?<!{letter})|(?<=\\[nrt]))" if re.match(_IN_A_WORD, term[0]) else ""
    after = "" if re.match(rf"[.{UNSPACED}]", term[-1]) else f"(?!{letter})"
    return before, after


def _unaccented(word: str) -> str:
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word)))


def _plain(word: str) -> str:
    return "".join(_LETTERS.findall(_unaccented(word))).casefold()
