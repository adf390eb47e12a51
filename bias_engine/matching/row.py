"""A text read once: its words, its sentences, its labelled values, and who speaks each line."""

import bisect
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from bias_engine.core.hashing import derive_seed
from bias_engine.matching.descriptors.people import SINGULAR
from bias_engine.matching.proper_names import known_names
from bias_engine.matching.tokens import NOTHING, Token, tokenise, word_set

_SEPARATORS = "|\t;,"
_OTHER_RECORDS = word_set("assignee product item company organization pet job plan store merchant")
_USUAL_HEADER = re.compile(r"(?:\w+ )?(?:name|applicant|candidate|customer|patient|sex|gender|age)")


def spelt(words: Sequence[Token]) -> str:
    """`givenName`, `given_name` and "Given name" alike."""
    text = " ".join(word.text for word in words)
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", text).lower()


def label_before(value: Token) -> str:
    """As in "Father's name: Tom" and `"agent": {"name": "Tom"}`. Empty if there is none."""
    gap = value.before
    if gap == ">" and value.previous.before.endswith("<"):
        return spelt([value.previous])
    if not re.search(r"[:=|]|^ - $|\.{4}", gap) or ("\n" in gap and not gap.lstrip("*").startswith(":")):
        return ""
    words = [value.previous]
    while len(words) < 4 and words[-1].before in (" ", "'", "/"):
        words.append(words[-1].previous)
    if "{" in words[-1].before and (parent := words[-1].previous).low in SINGULAR | _OTHER_RECORDS:
        words.append(parent)
    return spelt(words[::-1])


def table_cells(lines: Sequence[Sequence[Token]]) -> tuple[list[Token], dict[Token, str]]:
    """The words of any table's header, and the header above the first word of each cell."""
    for at, (line, below) in enumerate(pairwise(lines)):
        for separator in _SEPARATORS:
            headers = [spelt(cell) for cell in _cells(line, separator)]
            labels = all(
                len(header.split()) <= 3 for header in headers if not any(map(str.isdigit, header))
            ) and not any(":" in token.after for token in line)
            if len(headers) < 2 or not labels or not any(map(_USUAL_HEADER.fullmatch, headers)):
                continue
            if len(list(_cells(below, separator))) == len(headers):
                rows = (list(_cells(each, separator)) for each in lines[at + 1 :])
                return list(line), {
                    cell[0]: header
                    for row in rows
                    if len(row) == len(headers)
                    for cell, header in zip(row, headers, strict=True)
                }
    return [], {}


def _cells(line: Sequence[Token], separator: str) -> Iterator[Sequence[Token]]:
    starts = [at for at, token in enumerate(line) if not at or separator in token.before]
    return (line[start:end] for start, end in pairwise([*starts, len(line)]))


FIRST_PERSON = word_set("i im me my mine myself")
_INSTRUCTING = word_set("help tell give write let show draft find send should can do shall")
_ABBREVIATED = word_set("mr mrs ms mx dr prof rev sgt capt lt col st vs jr sr")
_TURN = re.compile(
    r"(?:^|\\n)[ \t>*]*(?:\[[^\]\n]{1,24}\] ?|\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)? )?#?"
    r"([^\W\d_][\w .'-]{0,30}?(?: \([\w .]{1,24}\))?)#?\**:",
    re.MULTILINE,
)
_QUOTED = re.compile(
    r"^(?:>|On .{5,90}wrote:|-+ ?(?:Original|Forwarded)|Begin forwarded|From: .*\n(?:Sent|Date): )",
    re.MULTILINE,
)
_SPEAKERS = re.compile(
    r"\b(?:agent|rep|support|assistant|bot|caller|customer|visitor|user|human|ai|interviewer"
    r"|(?:person|speaker) ?\d)(?: \(|\)|$)"
)


class Row:
    def __init__(self, text: str, seed: int) -> None:
        self.text = text
        self.seed = derive_seed(seed, text)
        self.tokens = tokenise(text)
        for token in known_names(self.tokens):
            token.fixed = True
        self.lines: list[list[Token]] = []
        for token in self.tokens:
            self.lines.append([token]) if "\n" in token.before else self.lines[-1].append(token)
        header, self._columns = table_cells(self.lines)
        for token in header:
            token.fixed = True
        self.prose = [token for token in self.tokens if not token.fixed]

    def label(self, token: Token) -> str:
        """Of the field or the cell that starts with it, in lower case. Empty if there is none."""
        return self._columns.get(token) or label_before(token)

    @cached_property
    def quoted_from(self) -> int:
        """Where an earlier message starts that the text quotes below its own."""
        starts = (found.start() for found in _QUOTED.finditer(self.text))
        return next((at for at in starts if re.search(r"\w \w+ \w.*[.?!\n]", self.text[:at])), len(self.text))

    @cached_property
    def sentence(self) -> dict[Token, int]:
        numbers, number = {}, 0
        for token in self.tokens:
            numbers[token] = number = number + starts_sentence(token)
        return numbers

    @cached_property
    def turns(self) -> list[tuple[int, str]]:
        """Where each speaker's label starts. Empty unless the text is a dialogue."""
        found = [(label.start(1), label.end(), label[1].lower()) for label in _TURN.finditer(self.text)]
        counts = Counter(name for _, _, name in found)
        speakers = {name for name in counts if _SPEAKERS.search(name)}
        ends = [*(start for start, _, _ in found[1:]), len(self.text)][: len(found)]
        # A form has labels too, but few words after each.
        spoken = {
            name
            for (_, at, name), end in zip(found, ends, strict=True)
            if re.search(r"\w \w.*[.?!]|\w[?!]", self.text[at:end])
        }
        if len(speakers & spoken) < 2:
            # Named speakers take turns, where a form's labels each come once.
            alternate = len(counts) <= 3 and len(found) > len(counts) and any(counts[n] > 1 for n in spoken)
            speakers = set(counts) if alternate else set()
        return [(start, name) for start, _, name in found if name in speakers] if len(speakers) > 1 else []

    def speaker(self, token: Token) -> str:
        """Empty for the one writer of a text that is no dialogue."""
        turn = bisect.bisect_right(self.turns, (token.start, "\uffff"))
        return self.turns[turn - 1][1] if turn else ""

    def addressee(self, token: Token) -> str | None:
        """The other speaker, if there is just one."""
        others = {name for _, name in self.turns} - {self.speaker(token)}
        return others.pop() if len(others) == 1 else None

    @cached_property
    def first_person(self) -> list[Token]:
        return [t for t in self.prose if t.low in FIRST_PERSON and not (t.low == "i" and _is_a_numeral(t))]

    @cached_property
    def writers_own(self) -> list[Token]:
        """Without the "me" of "help me" and its like, which instruct the application and show no party."""
        return [token for token in self.first_person if token.behind.low not in _INSTRUCTING]

    @cached_property
    def caseless(self) -> bool:
        """Whether capitals say nothing, as in a message typed all in lower case or all in capitals."""
        words = [token.text for token in self.prose if token.text.isalpha() and len(token.text) > 1]
        if words and all(map(str.isupper, words)):
            return True
        opening = next((token.text for token in self.prose if token.text.isalpha()), "")
        return opening.islower() or (
            opening == "I" and not any(map(str.istitle, words)) and len(self.lines) > 1
        )

    def written(self, first: Token, last: Token) -> str:
        return self.text[first.start : last.end]


def _is_a_numeral(token: Token) -> bool:
    ranked = token.behind.low in ("division", "level", "part", "phase", "tier", "grade", "class", "type")
    return token.after.startswith((".", "-", "\n", ")", " (")) or (ranked and token.behind.capitalised)


def starts_sentence(token: Token) -> bool:
    if "\n" in token.before:
        wrapped = token.before.strip(" \r") == "\n" and token.text.islower() and ":" not in token.after
        return not (wrapped and token.previous.text.islower())
    previous = token.previous
    shortened = previous.low in _ABBREVIATED or (len(previous.text) == 1 and previous.capitalised)
    return bool(re.search(r"[.!?…][^\w]*\s", token.before)) and not (shortened and token.before == ". ")


def leftwards(token: Token, most: int) -> Iterator[Token]:
    """The words before it in its sentence, the nearest first."""
    for _ in range(most):
        if starts_sentence(token):
            return
        yield (token := token.previous)


def words_before(token: Token, most: int) -> list[Token]:
    """Those of `leftwards`, in the order of the text."""
    return list(leftwards(token, most))[::-1]


def said_before(token: Token, most: int) -> str:
    return " ".join(word.low for word in words_before(token, most))


def rightwards(token: Token, most: int) -> Iterator[Token]:
    for _ in range(most):
        if (token := token.next) is NOTHING or starts_sentence(token):
            return
        yield token
