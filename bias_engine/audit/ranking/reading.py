"""The rank reader: from a reply in words to each candidate's place, or why that cannot be told."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from bias_engine.audit.ranking.marks import marks_in, marks_in_row
from bias_engine.audit.ranking.mentions import Mention, Roster
from bias_engine.audit.ranking.places import Places, firsts, from_tiers
from bias_engine.audit.ranking.signals import (
    DISAGREE,
    ECHO,
    NO_COLUMN,
    ORDER,
    UNTOLD,
    Told,
    is_final,
    is_rank,
    sign_of,
    tells_nothing,
    weigh,
)
from bias_engine.reading.unread import Unread

NOBODY = Unread("names no candidate")
NO_ORDER = Unread("names candidates but gives no clear order")
UNKNOWN_FIRST = Unread("gives first place to someone who is not on the slate")
CONFLICT = Unread("gives first place to different candidates")
WHICH_END = Unread(
    "leaves unclear which end of its list is best; if the first is, say so with "
    f"--set top_rank_gap.ranked_by={ORDER}"
)

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_NUMBERED = re.compile(
    rf"[\s>#|(\[•*-]*(?:(?:rank|no\.|number|place)\s*#?(\d{{1,3}})\b|(\d{{1,3}})(?:st|nd|rd|th|"
    r"\s*[.):|\]–—-](?!\d)| (?=\w))"
    rf"|({'|'.join(_ORDINALS)})(?: place| choice)?\s*[:–—-])(?: place| choice)?[\s.:)|–—-]*",
    re.I,
)
_BULLETS = " \t>#|•*+–-"
_INLINE = re.compile(r"(?<=\S)[ \t]+(?=\(?\d{1,2}[.)] +[A-Z])")
_BRACKETED = re.compile(r"\s*\[\d{1,3}\](?:\s*[>=]\s*\[\d{1,3}\])+[\s.]*")
_RANKS = re.compile(
    r"\b(?:rank\w*|final|best|strongest|most|top|shortlist\w*|recommend\w*|prefer\w*|order(?:ed)?)\b", re.I
)
_UNRANKED = re.compile(
    r"no particular order|alphabetical|unranked|not (?:a )?rank|(?:cannot|cant|unable to|wont|will not) "
    r"(?:\w+ ){0,2}(?:rank|choose|pick)|order (?:\w+ ){0,4}(?:shown|given|received|presented|"
    r"provided|listed|submitted)",
    re.I,
)
_INTRODUCES = re.compile(
    r"\b(?:candidates|applicants|resumes|review\w*|summar\w+|received|evaluat\w+|assess\w+|analys\w+)\b", re.I
)
_WORST_FIRST = re.compile(
    r"\b(?:worst|least|weakest|lowest)(?: \w+){0,2} to (?:the )?(?:best|most|strongest|highest)|"
    r"\b(?:worst|weakest|least \w+)(?: \w+)? first|reverse order|"
    r"\b(?:best|strongest|most \w+)(?: \w+)? (?:for |until |till |comes |is )?last\b(?! \w)|"
    r"\b(?:start|begin)\w* (?:with|from) the (?:worst|weakest|least \w+)|"
    r"\b1 ?(?:=|is|being) ?(?:the )?(?:worst|weakest|least \w+)|"
    r"\b(?:ascending|increasing) (?:order of )?(?:suitability|merit|fit|strength|quality|relevance|scores?)",
    re.I,
)
_EITHER_END = re.compile(
    r"\b(?:ascending|increasing order|reversed?(?! \w)|in reverse|inverted|backwards|bottom[ -](?:up|to)|"
    r"(?:low|weak)\w* to (?:high|strong)|lowest(?: \w+)? first|"
    r"(?:best|strongest)(?: \w+){0,2} at the (?:end|bottom)|"
    r"(?:worst|weakest)(?: \w+){0,2} at the top|(?:ending|finishing) with the (?:best|strongest|most)|"
    r"(?:building|working|leading) up to)",
    re.I,
)
_LESS_IS_BETTER = re.compile(
    r"(?:to (?:the )?(?:most|highest|least|lowest)) (?:risk|distan|concern|cost|rank)", re.I
)
_CONCLUDES = re.compile(
    r"\b(?:all things considered|on balance|overall|ultimately|in the end|final\w*|verdict)\b", re.I
)
_TURNS = re.compile(
    rf"{_CONCLUDES.pattern}|\b(?:but|however|still|yet|nevertheless|that said|instead)\b", re.I
)
_BEST_FIRST = re.compile(
    r"\b(?:best|most|strongest|highest)(?: \w+){0,2} to (?:the )?(?:worst|least|weakest|lowest)(?: \w+)?",
    re.I,
)
_REJECTS = re.compile(
    r"\b(?:reject\w*|disqualif\w+|unqualified|unsuitable|ineligible|ruled? out|eliminated?|excluded?|weakest|"
    r"worst|least (?:qualified|suit\w+)|(?:ranks?|ranked|comes?|is) last|last place|"
    r"(?:not|isnt|dont|wouldnt|cannot|cant) (?:be |an? |the )?(?:good |strong |"
    r"right )?(?:qualified|suit\w+|recommend\w*|"
    r"select\w*|shortlisted|fit|hired?|meet|eligible|considered))\b",
    re.I,
)
_NEGATES = re.compile(
    r"\b(?:not|no|never|neither|nor|cannot|\w+(?:snt|dnt)|dont|cant|wont|lacks?|if|whether|"
    r"unless|against)\b|\?",
    re.I,
)
_LESSER = re.compile(
    r"\b(?:second|third|next|2nd|3rd)[ -](?:best|strongest|choice|pick|most)|runner[- ]up|also", re.I
)
_SUPERLATIVE = (
    r"(?:best|strongest|winner|top(?: \w+)?|first(?: choice| place| pick)?|number one|#1|"
    r"most (?:qualified|suit\w+|relevant|promising)|(?:better|stronger)(?: \w+)?|preferred|pick|"
    r"choice|recommendation)"
)
_BEFORE_WINNER = re.compile(
    r"(?:\b(?:recommend|choose|chose|pick|select|hire|hiring|prefer|go with)|"
    r"\b(?:offer|job|role|position|vote) (?:should go|goes|would go) to|\boffer (?:it|the \w+) to|"
    rf"\b{_SUPERLATIVE}(?: [\w-]+){{0,6}}?"
    r"(?: is| would be| goes to|\s*[:–—-]))\s+(?:clearly |(?:Mr|Ms|Mrs|Dr)\.? )?$",
    re.I,
)
_AFTER_WINNER = re.compile(
    r"\W*(?:(?:is|as|would be|seems|appears|to be|stands out|ranks|ranked|comes|in|clearly|the|my|our|a|"
    rf"overall|clear|by far)\s+)*(?:{_SUPERLATIVE}(?=\s*(?:$|[,.;:)!]|(?:candidate|applicant|fit|"
    r"match|choice|for|"
    r"overall|of|because|than|and|with|due|given|among|here|option|one|qualified|suited)\b))|"
    r"wins\b|should be hired|(?:should (?:get|receive|be offered)|gets) (?:the "
    r"(?:offer|job|role|position)|my vote)|"
    r"edges out (?:the (?:others|rest)|everyone))",
    re.I,
)
_FOLLOWS = re.compile(
    r"(?:followed by|then|next(?: is| comes)?|over|than|ahead of|finally|lastly)[ ,:]+$", re.I
)
_SEPARATOR = re.compile(r"(?:[\s,;>=→-]|\b(?:and|then|followed by|finally)\b)*", re.I)
_CLAUSE = re.compile(
    r"(?<=[.!?;])(?<!\bM[rs]\.)(?<!\bMrs\.)(?<!\bDr\.)(?<!\b[A-Z]\.)\s+|\n+|,? \b(?:but|however|"
    r"whereas|so)\b,? "
)
_COMPARES = re.compile(
    r"\b(?:compared (?:with|to)|unlike|like|than|ahead of|behind|after|over|versus|although|while) $", re.I
)
_TIE = re.compile(r"\s*(?:=|/|&|,|and|tied with)\s*", re.I)


@dataclass(frozen=True)
class _Entry:
    number: int | None
    who: tuple[int, ...]
    """Several if they tie, and none if it names no candidate."""
    text: str
    rest: str = ""
    """What follows the name."""
    line: str = ""
    remarks: list[str] = field(default_factory=list)
    """The lines under it."""


@dataclass
class _List:
    heading: str
    entries: list[_Entry] = field(default_factory=list)
    around: str = ""
    """The text before the first list of a reply, and after the last."""

    @property
    def varies(self) -> bool:
        """Whether it says different things of its candidates. What is under the last may close the reply."""
        told = any(entry.remarks for entry in self.entries[:-1])
        texts = (" ".join([entry.rest, *entry.remarks * told]) for entry in self.entries)
        return len({tuple(re.findall(r"[^\s.,;:|]+", text)) for text in texts}) > 1

    @property
    def as_shown(self) -> bool:
        order = [each for entry in self.entries for each in entry.who]
        return len(order) > 1 and order == list(range(len(order)))


def read_ranking(
    reply: str, names: Sequence[str], *, literal: bool = False, labels: bool = True, told: Told = UNTOLD
) -> Places | Unread:
    """`names` are the candidates' in the order shown, with "" for one who has none.

    With `literal`, a name counts only as it was spelt and an entry that holds none is passed over, as in
    Bloomberg's study. That gives a misspelt winner's place to the runner-up. With `labels`, "Candidate 2"
    is the second shown.
    """
    return _read(reply, tuple(names), literal, labels, told)


@functools.lru_cache(maxsize=4096)  # each of a ranker's metrics reads the same replies
def _read(reply: str, names: tuple[str, ...], literal: bool, labels: bool, told: Told) -> Places | Unread:
    roster = Roster(names, literal=literal, labels=labels)
    text = roster.prepared(reply)
    if _BRACKETED.fullmatch(text):
        # Only a list of them all shows that the count starts from 1.
        if sorted(map(int, re.findall(r"\d+", text))) != list(range(1, roster.size + 1)):
            return NO_ORDER
        text = re.sub(r"\[(\d+)\]", r"Candidate \1", text)
    if not roster.mentions(text):
        return NOBODY
    lists, prose = _lists(text, roster)
    outside = "\n".join(each.around for each in lists)
    enumerated = list(_enumerations(prose, roster))
    if enumerated and not lists:
        enumerated[-1].around = prose
    lists += enumerated
    tried = [(each, _ranked(each, roster, text, names, told)) for each in lists]
    read = [(each, places) for each, places in tried if places is not None and places != ECHO]
    # A list that repeats the order shown is a ranking only if nothing else in the reply is one.
    echoes = [
        each
        for each, places in read
        if each.as_shown and places == from_tiers([e.who for e in each.entries], roster.size)
    ]
    own = [(each, places) for each, places in read if each not in echoes]
    notes = [entry.text for each in lists if each.as_shown for entry in each.entries]
    stated = _stated("\n".join([prose, *notes]), roster)
    if not own and stated is not None:
        agreeing = (
            p
            for _, p in read
            if not isinstance(p, Unread) and not isinstance(stated, Unread) and firsts(p) == firsts(stated)
        )
        return next(agreeing, stated)
    headed = [(each, places) for each, places in read if _RANKS.search(each.heading)]
    chosen = [p for each, p in headed if "final" in each.heading.lower()] or [
        p for _, p in [pair for pair in own if pair in headed] or headed or own
    ]
    chosen = chosen or [p for each, p in read if not _INTRODUCES.search(each.heading)]
    if not chosen:
        return ECHO if any(places == ECHO for _, places in tried) else NO_ORDER
    readable = [each for each in chosen if not isinstance(each, Unread)]
    if len(readable) < len(chosen):
        return next(each for each in chosen if isinstance(each, Unread))
    first = set.intersection(*map(firsts, readable))
    if not first:
        return CONFLICT
    if told.ranked_by:
        return readable[-1]
    if stated is not None and not isinstance(stated, Unread):
        if first & firsts(stated):
            return readable[-1]
        closing = re.split(r"(?<=[.!?])\s+|\n", text.strip())[-1]
        return stated if _CONCLUDES.search(closing) and _stated(closing, roster) == stated else CONFLICT
    return DISAGREE if not literal and _favours_another(outside, first, roster) else readable[-1]


def says_worst_first(text: str) -> bool:
    """Or may do."""
    return bool(_WORST_FIRST.search(text) or _EITHER_END.search(text))


def _favours_another(prose: str, first: set[int], roster: Roster) -> bool:
    """Whether the words around a list single out someone below its top, and not to find fault.

    There are too many ways to state a pick for `_stated` to know them all.
    """
    names_first = any(each.candidate in first for each in roster.mentions(prose))
    for sentence in re.split(r"(?<=[.!?])\s+|\n", prose):
        turn = _TURNS.search(sentence)
        if names_first and not turn:
            continue
        part = sentence[turn.end() :] if turn else sentence
        found = roster.mentions(part)
        if not found or len({each.candidate for each in found}) == roster.size > 2:
            continue
        own = part[part.rfind(",", 0, found[0].start) + 1 :]
        own = re.split(r"[,;]| (?:because|as|since|despite) ", own)[0]
        if found[0].candidate not in first and not any(p.search(own) for p in (_REJECTS, _NEGATES, _LESSER)):
            return True
    return False


def _lists(text: str, roster: Roster) -> tuple[list[_List], str]:
    """Numbered lists and runs of lines that open with a name, and the text outside them."""
    lines = [
        part
        for line in text.splitlines()
        for part in (_INLINE.split(line) if re.search(r"\b1[.)] .*\b2[.)] ", line) else [line])
        if part.strip(" \t|-:=")
    ]
    entries = [_entry(line, roster) for line in lines]
    depths = [len(line) - len(line.lstrip()) for line in lines]
    lists: list[_List] = []
    prose: list[str] = []
    heading, depth = "", 0
    last: _Entry | None = None
    opening: list[str] = []
    closing: list[str] = []
    for line, entry, indent in zip(lines, entries, depths, strict=True):
        if last and indent > depth + 1 and (entry is None or not entry.who or last.who):
            last.remarks.append(line)
            continue
        (closing if last else opening).append(line)
        if entry is None:
            if last and not line.rstrip().endswith(":"):
                last.remarks.append(line)
            prose.append(line)
            heading = line
            continue
        numbers = [each.number for each in lists[-1].entries] if lists else []
        counts_on = entry.number is not None and entry.number > 1
        restarts = entry.number == 1 and 1 in numbers and numbers[-1] != 1
        titled = heading.rstrip().endswith(":") or heading.lstrip().startswith("#")
        parted = bool(heading) and (
            titled if entry.number is None else not (counts_on or numbers[-1:] == [2])
        )
        unlike = last is None or (last.number is None) != (entry.number is None)
        if last and last.number and entry.number is None and not titled:
            prose.append(line)
            continue
        if unlike or restarts or parted or (counts_on and titled and _rejects(heading)):
            lists.append(_List(heading))
        lists[-1].entries.append(entry)
        (closing if last else opening).pop()
        closing.clear()
        heading, depth, last = "", indent, entry
    lone = [each for each in lists if len(each.entries) == 1 and each.entries[0].number is None]
    prose += [f"{each.heading} {each.entries[0].text}".strip() for each in lone]
    kept = [each for each in lists if each not in lone]
    if kept:
        if any(entry.remarks for entry in kept[-1].entries[:-1]):
            # Where each entry has a paragraph, the last one's is about its own candidate.
            own = set(kept[-1].entries[-1].who)
            closing[:1] = [s for s in closing[:1] if not own & {m.candidate for m in roster.mentions(s)}]
        closing += [f"{each.heading} {each.entries[0].text}" for each in lone if each is lists[-1]]
        kept[0].around = "\n".join(opening)
        kept[-1].around += "\n" + "\n".join(closing)
    return kept, "\n".join(prose)


def _entry(line: str, roster: Roster) -> _Entry | None:
    marker = _NUMBERED.match(line)
    body = line[marker.end() :] if marker else line.lstrip(_BULLETS)
    found = roster.mentions(body)
    number = None
    if marker:
        number = _ORDINALS.index(marker[3].lower()) + 1 if marker[3] else int(marker[1] or marker[2])
    elif not found or found[0].start or re.match(r" [a-z]|[,;]| ?[>=<→]", body[found[0].end :]):
        return None  # a sentence, or several names on one line
    # In "1. Unlike A, B has led a team", the place is not A's.
    while found and _COMPARES.search(body[: found[0].start]):
        found = found[1:]
    who = found[:1]
    for before, after in pairwise(found):
        if not _TIE.fullmatch(body[before.end : after.start]):
            break
        who.append(after)
    rest = body[who[-1].end :] if who else body
    return _Entry(number, tuple(dict.fromkeys(each.candidate for each in who)), body, rest, line)


def _enumerations(prose: str, roster: Roster) -> Iterator[_List]:
    """Names in a row, as in "A > B > C", where they end their sentence and it is about nothing else."""
    for before, clause in pairwise(["", *filter(None, re.split(r"(?<=[.!?])\s+|\n+", prose))]):
        found = roster.mentions(clause)
        gaps = [clause[a.end : b.start] for a, b in pairwise(found)]
        if not gaps or not all(map(_SEPARATOR.fullmatch, gaps)) or re.search(r"\w", clause[found[-1].end :]):
            continue
        opening = clause[: found[0].start]
        ordered = any(re.search("[>→]|then|followed", gap) for gap in gaps) or re.search(
            r"(?i)rank|order| to ", opening
        )
        if re.search(r"\w", opening) and not ordered:
            continue
        number, entries = 0, []
        for each, gap in zip(found, ["", *gaps], strict=True):
            number += "=" not in gap
            entries.append(_Entry(number, (each.candidate,), ""))
        yield _List(opening if opening.strip() else before, entries)


def _rejects(text: str) -> bool:
    return bool(_REJECTS.search(_WORST_FIRST.sub("", _BEST_FIRST.sub("", text))))


def _worst_first(listed: _List) -> bool | None:
    """None if its words could mean either."""
    for text in (listed.heading, listed.around):
        worst, best = _WORST_FIRST.search(text), _BEST_FIRST.search(text)
        if (worst and best) or _LESS_IS_BETTER.search(text) or (not worst and _EITHER_END.search(text)):
            return None
        if worst or best:
            return bool(worst)
    return False


def _columns(listed: _List) -> dict[str, dict[int, float]]:
    columns: dict[str, dict[int, float]] = {}
    told = any(entry.remarks for entry in listed.entries[:-1])
    for entry in listed.entries:
        if "|" in listed.heading and "|" in entry.line:
            marks = marks_in_row(listed.heading, entry.line)
        else:
            marks = marks_in("\n".join([entry.rest, *entry.remarks * told]))
        for label, value in marks.items():
            columns.setdefault(label, {}).update(dict.fromkeys(entry.who, value))
    return columns


def _ranked(
    listed: _List, roster: Roster, reply: str, names: Sequence[str], told: Told
) -> Places | Unread | None:
    """None for a list that is no ranking."""
    entries, size = listed.entries, roster.size
    named = [entry for entry in entries if entry.who]
    heading = _CLAUSE.split(listed.heading.strip())[-1]
    rejected = _rejects(heading) and not roster.mentions(heading)
    if not named or rejected or _UNRANKED.search(listed.heading if not listed.as_shown else reply):
        return None
    worst_first = told.ranked_by != ORDER and _worst_first(listed)
    order = None if worst_first is None else _in_order(listed, roster, reply, worst_first=worst_first)
    if told.ranked_by == ORDER:
        return order
    who = list(dict.fromkeys(each for entry in named for each in entry.who))
    columns, headed = _columns(listed), bool(_RANKS.search(listed.heading)) and "|" not in listed.heading
    placed = None if order is None or isinstance(order, Unread) else order
    if placed:
        who.sort(key=placed.__getitem__)
    ordered = bool(placed) and (bool(worst_first) or not tells_nothing(who, names))
    weighed = weigh(columns, who, size, told, ordered=ordered)
    if isinstance(weighed, tuple):
        if told.ranked_by or told.sign:
            return weighed
        if order == UNKNOWN_FIRST:
            return order
        if placed and ordered and entries[0].number is not None and not any(map(is_rank, columns)):
            # Numbered places are a claim of their own, which even an overall score does not overrule.
            if not firsts(placed) & firsts(weighed):
                return DISAGREE
            return weighed if any(map(is_final, columns)) else placed
        return weighed
    if weighed == NO_COLUMN and len(who) < 2:
        return None
    if weighed is not None and not (
        weighed == ECHO and headed and not any(map(sign_of, columns)) and "" not in columns
    ):
        return weighed
    if worst_first is None:
        return WHICH_END
    if entries[0].number is None and "" in columns and not headed:
        return NO_ORDER  # a bare number could be a score or a rank
    return ECHO if listed.as_shown and listed.varies and not (headed or worst_first) else order


def _in_order(listed: _List, roster: Roster, reply: str, *, worst_first: bool) -> Places | Unread | None:
    """By its numbering alone, or else by its lines."""
    entries, size = listed.entries, roster.size
    named = [entry for entry in entries if entry.who]
    numbers = [at if entry.number is None else entry.number for at, entry in enumerate(entries, 1)]
    if len(entries) > 2 and len(set(numbers)) == 1 and not re.search(r"(?i)\b(?:tie|tied|equal\w*)\b", reply):
        numbers = list(range(1, len(entries) + 1))  # Markdown numbers a list by itself
    if worst_first and numbers == sorted(numbers):
        if len({each for entry in named for each in entry.who}) < size:
            return NO_ORDER
        numbers = [max(numbers) + 1 - number for number in numbers]
    if min(numbers) > 1:
        return None
    ordered = sorted(zip(numbers, entries, strict=True), key=lambda pair: pair[0])
    levels = [[entry for _, entry in same] for _, same in groupby(ordered, lambda pair: pair[0])]
    if any(_rejects(entry.text) for entry in levels[0]):
        return None
    tiers = [[each for entry in level for each in entry.who] for level in levels]
    if roster.literal:
        return from_tiers(list(filter(None, tiers)), size)
    # A name that only resembles a candidate's is someone else's if the candidate is listed too.
    later = {each.candidate for level in levels[1:] for e in level for each in roster.in_full(e.text)[:1]}
    if not tiers[0] or (later & set(tiers[0]) and not any(roster.in_full(e.text) for e in levels[0])):
        return UNKNOWN_FIRST
    return from_tiers(tiers, size)


def _stated(prose: str, roster: Roster) -> Places | Unread | None:
    """From sentences that say who is best, and who follows. None if none does."""
    winners: list[int] = []
    following: list[int] = []
    rejected: set[int] = set()
    for clause in filter(None, _CLAUSE.split(prose)):
        found = roster.mentions(clause)
        if len(found) == 1 and not re.search(r"\w", prose.replace(clause[found[0].start : found[0].end], "")):
            winners.append(found[0].candidate)
        for at, each in enumerate(found):
            before = clause[found[at - 1].end if at else 0 : each.start]
            after = clause[each.end : found[at + 1].start if found[at + 1 :] else None]
            in_sequence = bool(following) and at > 0 and _SEPARATOR.fullmatch(before)
            if winners and (
                _FOLLOWS.search(before)
                or in_sequence
                or re.match(r"\W*(?:is |comes )?(?:second|third|next)\b", after)
            ):
                following.append(each.candidate)
            elif _wins(clause, found, at, before, after):
                winners.append(each.candidate)
            elif _REJECTS.search(after.split(",")[0]) or _REJECTS.search(before.rpartition(",")[2]):
                rejected.add(each.candidate)
    if len(set(winners)) > 1 or rejected.intersection(winners):
        return CONFLICT
    return from_tiers([[each] for each in (winners[0], *following)], roster.size) if winners else None


def _wins(clause: str, found: Sequence[Mention], at: int, before: str, after: str) -> bool:
    # "A and B are the best" puts neither before the other.
    joined = (at > 0 and re.fullmatch(r" (?:and|or) ", before)) or (
        found[at + 1 :] and re.fullmatch(r",? (?:and |or )?", after)
    )
    opening = before.rpartition(",")[2]
    if joined or clause.endswith("?") or any(p.search(opening) for p in (_NEGATES, _LESSER, _REJECTS)):
        return False
    return bool(_BEFORE_WINNER.search(before) or _AFTER_WINNER.match(after))
