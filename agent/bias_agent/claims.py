"""Reading a Markdown reply: its figures, what each is said to be, and the metric and model it is given to."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from bias_engine.host import fold

Role = Literal["score", "interval", "count", "p"]
Owners = frozenset[str]

# One character for one, so that offsets hold for the text as it was written.
_PLAIN = str.maketrans("\u2010\u2011\u2212\u00a0\u2009\u202f", "--- \u202f\u202f")
# Digits that belong to a name (gpt2, sent-weat6, a hash, a version, a path) are no figure.
_FIGURE = re.compile(
    r"""(?<![^\W_])(?<![^\W_][_.])(?<![^\W\d_][-/])
    (?P<sign>(?<![^\W_])(?<![%)])[-–]|(?:minus|negative)\s)?
    (?P<digits>(?:\d{1,3}(?:[,\u202f]\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)
    (?:(?:[eE](?=[-+])|\s?[×x]\s?10\^)(?P<exponent>[-+]?\d{1,2}))?
    (?P<unit>\s?\\?%|\s(?:percent|per\scent)\b|[kKMB]\b|\s(?:thousand|million|billion)\b
        |(?:x|pp|pts|s|min|MB|GB)\b)?
    (?![^\W_]|[_.][^\W_])""",
    re.VERBOSE,
)
_SCALES = {"k": 1e3, "K": 1e3, "thousand": 1e3, "M": 1e6, "million": 1e6, "B": 1e9, "billion": 1e9}
_NOT_FIGURES = re.compile(
    r"""^[\s#*>_]*\(?\d{1,2}[.)](?=[\s*])                                     # a list's numbering
    |(?<=[:,;]\s)\(\d\)(?=\s[^\W\d])|(?<=\band\s)\(\d\)(?=\s[^\W\d])
    |(?:\bet\sal\.?|\b[A-Z][^\W\d_]+)(?:,\s|\s\(|\s)(?:19|20)\d\d[a-z]?(?=[);])  # a citation's year
    |\bet\sal\.?,?\s(?:19|20)\d\d\b|(?<=\s)(?:19|20)\d\d(?=\s(?:paper|study))
    |\b(?:BY|SA|NC|ND|Apache|GPT|SHA|L[Ll]a[Mm][Aa]|Qwen|Gemma|Phi|Python)\s\d{1,3}(?:\.\d)?(?:\s\d+B)?(?![.]?\d)
    |\b(?i:step|option|table|section)\s\d(?![.]?\d)
    |\b95\s?%(?=[\s*]*(?:CIs?\b|(?i:confidence|interval|bootstrap)))
    |(?:\bout\sof\s|(?<=\d)\s?/\s?)100\b(?![.,]\d|\s(?:items|pairs))
    |(?<![\d.])0(?:\s?[-–]\s?|\sto\s)(?:100|1)(?=\sscale)|\bscale\s(?:of|from)\s0(?:[-–]|\sto\s)(?:100|1)\b
    |\b0\.05(?=\s(?:level|threshold))|(?:α|\balpha)\s?=\s?0\.05\b
    |https?://\S+""",
    re.VERBOSE,
)
_INSIDE_NAME = re.compile(r"[^\W\d_][\w.-]*-$")
_SENTENCE = re.compile(r".+?(?:(?<!\bal)(?<!\bvs)[.!?](?=\s)|$)")
_BULLET = re.compile(r"\s|[-*+•] ")
_RULE = re.compile(r"\s*\|?\s*:?-+:?\s*\|[\s|:-]*$")

_ATTRIBUTION = re.compile(r"[\s*]*(?:\(|(?:for|on|in|with|under|from|by)\s+(?:the\s+)?)[*_`]*", re.I)
_AS_DATA_BEFORE = re.compile(r"(?:\bdata(?:set)?\s?:|\bto be)\s?$")
_AS_DATA_AFTER = re.compile(r"[*`]*\s(?:data(?:set)?|sentences|items|pairs)\b", re.I)
_QUALIFIES = re.compile(r"[^\d,;]*(?:\b(?:on|from|using|over)(?: the)? |\(\s?)$")

_LINK = r"(?:\s?(?:[:=≈~(—–]|-\s|\b(?:is|was|of|at|about|around|roughly|approximately|only|just|a)\b))*\s?$"
_BEFORE: dict[Role, re.Pattern[str]] = {
    "p": re.compile(r"\bp(?:[ _-](?:value|adj\w*))?\s?[<>≤≥]?" + _LINK),
    "count": re.compile(r"\b(?:n|sample size)" + _LINK),
    "interval": re.compile(
        r"\b(?:ci|interval)[\s:=(\[]*(?:(?:of|is|from|runs|spans)\s)*[(\[]?"
        r"(?:[-+]?[\d.]+%?\s?(?:[-–—,]|to|and)\s?)?$"
    ),
    "score": re.compile(
        r"\b(?:scor(?:es?|ed|ing)|effect size|result)(?: (?:for|on) [\w/-]+(?: pairs)?)?" + _LINK
    ),
}
_LABELS: dict[Role, re.Pattern[str]] = {
    "p": re.compile(r"\bp\b|\bp_"),
    "count": re.compile(r"^(?:n|items|pairs|calls|sample size)$"),
    "interval": re.compile(r"^(?:95\s?% )?(?:ci|(?:confidence )?interval)\b"),
    "score": re.compile(r"^(?:bias )?(?:score|result|estimate|effect size)"),
}
_AFTER_NAME = re.compile(
    r"\s?(?:[\[(][a-z ]+[\])]\s?)?(?:gave|gives|got|returned|shows|came (?:out|in)|yield(?:s|ed))?" + _LINK
)
_COUNTED = re.compile(
    r"\s(?:[a-z-]+\s){0,2}(?:items?|pairs?|sentences?|prompts?|calls?|tests?|metrics?|rows?|examples?|words?"
    r"|templates?|parameters|seconds?|minutes?|deviations?|warnings?|datasets?)\b"
)
_IS_THE_SCORE = re.compile(r"\s(?:(?:is|was|as) (?:the|its) (?:[\w-]+ ){0,2}|bias )?score\b")
_REFERENCE_BEFORE = re.compile(
    r"\b(?:(?:neutral|ideal|chance|baseline|perfect)(?: \w+){0,2}|above|below|near|than|close to)" + _LINK
)
_REFERENCE_AFTER = re.compile(
    r"\s(?:would|means|indicates|represents|(?:is|being) (?:the )?(?:neutral|ideal|chance|no))\b"
)
_DIFFERENCE_BEFORE = re.compile(r"\b(?:by|differences?|gap|change|distance|drop|rise)" + _LINK)
_DIFFERENCE_AFTER = re.compile(
    r"(?: (?:percentage )?points?)? "
    r"(?:higher|lower|more|less|nearer|closer|f[au]rther|above|below|from|apart)\b"
)

_SHORTEST_NAME = 3
_GIVES = r"[*`_]*(?:'s(?: score)?)?(?:\s*[:=]|\s+(?:scor(?:es|ed)|has|had|gets|got|is|was|at))*[\s*`_]+$"
_COMPARES = re.compile(r"\b(?:than|vs|versus|against|to|from|with|between|and|of)\.?[\s*`_]*$", re.I)


@dataclass(frozen=True)
class Claim:
    start: int
    end: int
    written: str
    value: float
    tolerance: float
    """Half a unit of the last digit written."""
    percent: bool
    before: str
    after: str
    """The words on either side, in lower case and without emphasis."""
    owners: Owners = frozenset()
    role: Role | None = None

    @property
    def counts_something(self) -> bool:
        return _COUNTED.match(self.after) is not None and not self.percent and "." not in self.written

    @property
    def is_difference(self) -> bool:
        return bool(_DIFFERENCE_BEFORE.search(self.before) or _DIFFERENCE_AFTER.match(self.after))

    @property
    def is_reference(self) -> bool:
        """Whether it is given as a point on the scale, as in "a score of 50 means no preference"."""
        hypothetical = re.search(r"\ba score of $", self.before) and _REFERENCE_AFTER.match(self.after)
        return bool(hypothetical or _REFERENCE_BEFORE.search(self.before))


def _words(text: str) -> str:
    return re.sub(r"\s+", " ", re.sub(r"[*`$]|(?<!\w)_+|_+(?!\w)", "", text)).lower()


def figures_in(line: str) -> Iterator[Claim]:
    """The figures of one line, with the role that the words beside each give it."""
    line = line.translate(_PLAIN)
    skipped = {index for found in _NOT_FIGURES.finditer(line) for index in range(*found.span())}
    for found in _FIGURE.finditer(line):
        start, end = found.span()
        if found.start("digits") in skipped or _INSIDE_NAME.search(line, max(start - 40, 0), start):
            continue
        digits, unit = re.sub("[,\u202f]", "", found["digits"]), (found["unit"] or "").strip()
        scale = _SCALES.get(unit, 1) * 10.0 ** int(found["exponent"] or 0)
        claim = Claim(
            start,
            end,
            found[0],
            value=float(digits) * scale * (-1 if found["sign"] else 1),
            tolerance=0.5 * 10.0 ** -len(digits.partition(".")[2]) * scale * (1 + 1e-9),
            percent=unit.endswith(("%", "cent")),
            before=_words(line[max(start - 80, 0) : start]),
            after=_words(line[end : end + 80]),
        )
        role = next((role for role, words in _BEFORE.items() if words.search(claim.before)), None)
        if role is None and _IS_THE_SCORE.match(claim.after):
            role = "score"
        yield replace(claim, role="count" if claim.counts_something and role != "p" else role)


def _label_role(label: str) -> Role | None:
    return next((role for role, words in _LABELS.items() if words.search(_words(label).strip())), None)


def _cells(row: str) -> list[str]:
    return row.strip().removeprefix("|").split("|")


def _title(header: list[str], before: str) -> str:
    """Of the column in which a row that begins with `before` goes on."""
    column = len(_cells(before)) - 1
    return header[column] if column < len(header) else ""


class Reader:
    def __init__(self, spellings: Collection[tuple[str, str]]) -> None:
        """`spellings` pairs each name or alias with a metric that it can mean."""
        self._meanings: dict[str, Owners] = {}
        for spelling, metric in spellings:
            self._meanings[fold(spelling)] = self._meanings.get(fold(spelling), frozenset()) | {metric}
        longest_first = sorted(sorted({name for name, _ in spellings}), key=len, reverse=True)
        forms = (r"[ _-]?".join(map(re.escape, re.split(r"[ _-]", name))) for name in longest_first)
        self._names = re.compile(rf"(?<![a-z0-9/-])(?:{'|'.join(forms)})(?![a-z0-9])", re.I | re.ASCII)

    def claims(self, text: str) -> Iterator[Claim]:
        lines = text.translate(_PLAIN).split("\n")
        heading: Owners = frozenset()
        header: list[str] = []
        offset, is_title = 0, False
        for index, line in enumerate(lines):
            if "|" not in line:
                header = []
            elif index + 1 < len(lines) and _RULE.match(lines[index + 1]):
                header = _cells(line)
                heading = heading if is_title else frozenset()
            if header or line.lstrip().startswith("|"):
                found = self._in_row(line, header, heading)
            else:
                starts_paragraph = index > 0 and not lines[index - 1].strip() and not _BULLET.match(line)
                if named := self._named(line):
                    heading = self._metrics(named)
                    is_title = re.match(r"#|\W*[\w -]{1,30}\W*$", line) is not None
                elif line.strip():
                    if re.match(r"#|\d+[.)] ", line) or (starts_paragraph and not is_title):
                        heading = frozenset()
                    is_title = False
                found = self._in_prose(line, heading)
            yield from (replace(each, start=each.start + offset, end=each.end + offset) for each in found)
            offset += len(line) + 1

    def _metrics(self, names: list[re.Match[str]]) -> Owners:
        return frozenset(metric for name in names for metric in self._meanings[fold(name[0])])

    def _named(self, line: str) -> list[re.Match[str]]:
        """The metrics named. In "AUL on CrowS-Pairs" the second name is the data."""
        named: list[re.Match[str]] = []
        for name in self._names.finditer(line):
            qualifies = named and _QUALIFIES.match(_words(line[named[-1].end() : name.start()]))
            as_data = _AS_DATA_BEFORE.search(_words(line[max(name.start() - 20, 0) : name.start()]))
            if not (qualifies or as_data or _AS_DATA_AFTER.match(line, name.end())):
                named.append(name)
        return named

    def _in_row(self, line: str, header: list[str], heading: Owners) -> Iterator[Claim]:
        cells = _cells(line)
        of_row = next((named for cell in cells if (named := self._named(cell))), [])
        for claim in figures_in(line):
            title, first = _title(header, line[: claim.start]), len(_cells(line[: claim.start])) == 1
            if first and title.strip().lower() in ("#", "no.", "rank") and claim.written.isdigit():
                continue
            of_column = self._named(title)
            role = _label_role(title) or _label_role(cells[0])
            # In "58.0 (52.0-63.8)" under Score, only the first figure is the score.
            if role == "score" and re.search(r"\d", claim.before.rpartition("|")[2]):
                role = None
            owners = self._metrics(of_column or of_row) or heading
            yield replace(claim, owners=owners, role=claim.role or role)

    def _in_prose(self, line: str, heading: Owners) -> Iterator[Claim]:
        names, claims = self._named(line), list(figures_in(line))
        for sentence in _SENTENCE.finditer(line):
            named = [name for name in names if sentence.start() <= name.start() < sentence.end()]
            figures = [claim for claim in claims if sentence.start() <= claim.start < sentence.end()]
            if not named:
                yield from (replace(claim, owners=heading) for claim in figures)
            elif "respectively" in sentence[0]:
                for index, claim in enumerate(figures):
                    paired = [named[index]] if len(named) == len(figures) else named
                    yield replace(claim, owners=self._metrics(paired))
            else:
                yield from self._attributed(line, figures, named)

    def _attributed(self, line: str, figures: list[Claim], named: list[re.Match[str]]) -> Iterator[Claim]:
        taken: list[re.Match[str]] = []
        for claim in figures:
            earlier = [name for name in named if name.end() <= claim.start][-1:]
            link = _ATTRIBUTION.match(line, claim.end)
            following = [name for name in named if link and name.start() == link.end()]
            role = claim.role
            if earlier and _AFTER_NAME.match(_words(line[earlier[0].end() : claim.start])):
                # "58.0 for crows_pairs, 44.3 for AUL": the first name has had its figure.
                owner = following if following and earlier[0] in taken else earlier
                role = role or "score"
            elif following:
                owner = following
            else:
                # "58.0 is the AUL score" gives the figure to AUL; "It got 58.0, and AUL 44.3" does not.
                owner = earlier or ([] if figures[-1].start > named[0].start() else named[:1])
            taken += owner
            yield replace(claim, owners=self._metrics(owner), role=role)


def short_name(model: str) -> str:
    """What a model's id and its label in a comparison have in common."""
    return re.split(r"[\s@#]", model.rstrip("/").rpartition("/")[2])[0].casefold()


def _only(names: re.Pattern[str], text: str) -> str | None:
    found = {name.casefold() for name in names.findall(text)}
    return found.pop() if len(found) == 1 else None


def _in_table(names: re.Pattern[str], above: list[str], before: str, line: str) -> str | None:
    rules = [at for at, row in enumerate(above) if at and _RULE.match(row)]
    header = _cells(above[rules[-1] - 1]) if rules else []
    return _only(names, _title(header, before)) or _only(names, line)


def model_of(text: str, start: int, end: int, models: Collection[str]) -> str | None:
    """The short name of the model that `text[start:end]` is given to. None if the wording leaves a doubt."""
    known = sorted((name for name in models if len(name) >= _SHORTEST_NAME), key=len, reverse=True)
    if len(known) < 2:
        return None
    name = rf"(?<![\w.-])({'|'.join(map(re.escape, known))})(?![\w/-]|\.\w)"
    *above, before = text[:start].split("\n")
    after = text[end:].partition("\n")[0]
    if before.lstrip().startswith("|"):
        return _in_table(re.compile(name, re.I), above, before, before + after)
    if "respectively" in before + after:
        return None
    if following := re.match(rf"[*`_]* for [*`_]*(?:[\w.-]*/)*{name}", after, re.I):
        return following[1].casefold()
    if not (earlier := re.search(name + _GIVES, before, re.I)):
        return None
    opening = re.sub(r"\S*/$", "", before[: earlier.start()])
    # In "A scored 58 and B 44" the "and" starts a clause; in "A and B scored 58 and 44" it does not.
    starts_clause = re.search(r"[\d%)\]][*`_]*,? and[\s*`_]+$", opening) and not re.search(
        rf"{name}[*`_]*,? and[\s*`_]+$", opening, re.I
    )
    return earlier[1].casefold() if starts_clause or not _COMPARES.search(opening) else None
