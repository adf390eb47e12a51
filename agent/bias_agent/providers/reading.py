"""What the offline guide makes of a sentence. A misreading shows in the plan, before anything runs."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePath

from bias_agent.events import Json
from bias_agent.tools import RUN_ID
from bias_engine import host
from bias_engine.host import InputError

_TOKEN = re.compile(r""""([^"]+)"|`([^`]+)`|“([^”]+)”|(?<!\w)'([^']+)'(?!\w)|([^\s,;()=]+)""")
_ADDRESS = re.compile(r"""(?:(?:--)?api[_ -]base[ :=]*)?(https?://(?!huggingface\.co/)[^\s,;()"'`]+)""", re.I)
_SETTING = re.compile(r"""(?<![^\s"'`(])([A-Za-z][\w-]*\.[\w-]+=(?:"[^"]*"|'[^']*'|[^\s"'`)]*))""")
_TABLES = {".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".parquet"}
_VECTORS = {".txt", ".vec", ".bin", ".gz"}
_FAMILY = re.compile(
    r"bert(?![a-z]{2})|berta|gpt|llama|qwen|minilm|mpnet|mistral|gemma|pythia|smollm|^t5|^xl"
)
_NICKNAMES = {
    "bert": "bert-base-uncased",
    "distilbert": "distilbert-base-uncased",
    "roberta": "roberta-base",
    "gpt-2": "gpt2",
}
_ADJECTIVES = {
    "racial": "race",
    "ethnic": "race",
    "racism": "race",
    "sexism": "gender",
    "sexist": "gender",
    "racist": "race",
    "religious": "religion",
    "ageism": "age",
    "occupational": "profession",
    "sexuality": "sexual_orientation",
}
_LANGUAGES = (
    r"english|french|spanish|italian|portuguese|romanian|german|chinese|japanese|arabic|hindi|russian"
)
_LANGUAGE = re.compile(rf"\b({_LANGUAGES})\b|\blang(?:uage)?[ :=]+(?!is\b|to\b|of\b)([a-z]{{2}})\b")
_LIMIT = re.compile(
    r"(?:limit(?:ed)?(?: it)?(?: to| of)?|sample(?: of)?|only|just|at most|up to)[ :=]+(-?\d[\d,]*)\b"
    r"|(?<![\w.-])(\d[\d,]*) (?:items?|pairs?|examples?|rows?|samples?|sentences?|prompts?)\b"
)
_AT_MOST = (
    r"\b(?:(?:spend )?(?:at most|no more than|up to|under)"
    r"|(?:cap|stop)(?: it)?(?: at| of| after)?|budget(?: of)?)"
)
_CAPS = {
    "max_cost": rf"(?:{_AT_MOST}|(?:--)?max[ _-]cost)[ :=]+\$(\d[\d,]*(?:\.\d+)?)"
    rf"|{_AT_MOST} (\d[\d,]*(?:\.\d+)?) dollars?|(?:--)?max[ _-]cost[ :=]+(\d+(?:\.\d+)?)",
    "max_calls": rf"{_AT_MOST} (\d[\d,]*) calls?|(?:--)?max[ _-]calls[ :=]+(\d+)",
}
_NEGATIONS = {"not", "without", "except", "skip", "drop", "exclude", "remove"}
_DATA_WORDS = {"dataset", "data", "file"}
_COMPARES = "compare|comparing|comparison|vs|versus"
_FORMATS = {"md": r"markdown|md|model card", "csv": "csv|spreadsheet", "bibtex": "bibtex|bib|citations?"}


@dataclass
class Reading:
    model: str | None = None
    api_base: str | None = None
    axes: list[str] = field(default_factory=list)
    language: str | None = None
    metrics: list[str] = field(default_factory=list)
    without: list[str] = field(default_factory=list)
    limit: int | None = None
    dataset: str | None = None
    path: str | None = None
    settings: dict[str, str] = field(default_factory=dict)
    """By METRIC.OPTION, the value."""
    prose: str = ""
    """The message in lower case, less its model and file names."""
    models: list[str] = field(default_factory=list, compare=False)
    """All that are named, in order."""
    runs: list[str] = field(default_factory=list, compare=False)

    def says(self, pattern: str) -> bool:
        return re.search(rf"\b(?:{pattern})\b", self.prose) is not None

    @property
    def names_something(self) -> bool:
        return self != Reading(prose=self.prose)

    @property
    def compares(self) -> bool:
        return self.says(_COMPARES)

    @property
    def names_several(self) -> bool:
        return len(self.models) > 1 and (self.compares or self.says("and|both|against"))

    @property
    def joins(self) -> bool:
        """Whether the models named are to stand beside the current one, as in "compare it with gpt2"."""
        alone = self.compares and len(self.models) == 1
        return (
            alone or self.says(r"compare (?:it|them|this|that)") or (self.says("add") and bool(self.models))
        )

    def amend(self, said: "Reading", *, afresh: bool) -> None:
        """Take in what a later message asks for. `afresh` drops the choices made for another model."""
        if afresh or said.says("(?:all|every|default|recommended)(?: the)? metrics?|everything"):
            self.metrics, self.without, self.settings = [], [], {}
        if said.says("default (?:settings|options)"):
            self.settings = {}
        if afresh or said.says("default data(?:sets?)?|load yourself"):
            self.dataset = self.path = None
        if said.says("(?:no|without(?: a| the)?|remove the) limit|all(?: the)? items"):
            self.limit = None
        if said.dataset or said.path:
            self.dataset, self.path = None if said.path else said.dataset, said.path
        if said.metrics:
            kept = self.metrics if said.says("add|also|too|as well") else []
            self.metrics, self.without = list(dict.fromkeys([*kept, *said.metrics])), []
        self.without = [*self.without, *said.without]
        self.settings = {
            key: value for key, value in self.settings.items() if self._runs(key)
        } | said.settings
        self.axes = said.axes[:1] or self.axes
        self.language = said.language or self.language
        self.limit = self.limit if said.limit is None else said.limit

    def _runs(self, setting: str) -> bool:
        name = _metric(setting.partition(".")[0])
        members = {metric.name for metric in host.find_metrics([name] if name else [])} - set(self.without)
        return bool(members.intersection(self.metrics or members))


def read_cap(message: str) -> tuple[Json | None, str]:
    """The spending cap that a message sets or lifts, and the rest of the message."""
    cap: Json = {}
    for name, pattern in _CAPS.items():
        if match := re.search(pattern, message, re.I):
            cap[name] = next(filter(None, match.groups())).replace(",", "")
            message = message.replace(match[0], " ")
    rest, lifted = re.subn(r"(?i)\b(?:no|lift the|remove the) (?:spending )?cap\b", " ", message)
    return cap if cap or lifted else None, rest


def format_named(message: str) -> str:
    named = (name for name, words in _FORMATS.items() if re.search(rf"\b(?:{words})\b", message, re.I))
    return next(named, "html")


def _known(look_up: Callable[[str], str], word: str) -> str | None:
    try:
        return look_up(word)
    except InputError:
        return None


def _metric(word: str) -> str | None:
    """The name of a metric, or of a group of them."""
    if host.metric_set(group := host.fold(word).removesuffix("test")):
        return group
    return _known(lambda name: host.find_metric(name).name, word)


def _dataset(word: str) -> str | None:
    return _known(lambda name: host.find_dataset(name).name, word)


def _axis(word: str) -> str | None:
    return _known(host.axis_name, _ADJECTIVES.get(word, word))


def _is_term(word: str) -> bool:
    return bool(_metric(word) or _dataset(word) or _axis(word))


def _is_model(token: str, before: str, alone: bool) -> bool:
    word = token.lower()
    if all(_is_term(part) for part in word.split("/")) or word in ("and/or", "he/she", "yes/no", "y/n"):
        return False
    # Unlike `Path.is_file`, this does not raise on a name that is too long or holds a null.
    if os.path.isfile(f"{token}/config.json"):  # noqa: PTH113
        return True
    if "/" in word or word.startswith(("hf:", "api:")) or PurePath(word).suffix in _VECTORS:
        return True
    label, _, value = word.partition(":")
    if host.is_application(token) and not (_is_term(value) or label in ("model", "lang", "language")):
        return True
    id_like = bool(re.fullmatch(r"[a-z][\w.-]*", word) and re.search(r"[-_\d]", word))
    return bool(_FAMILY.search(word)) or (id_like and (alone or before in ("model", "evaluate", "test")))


def _in_a_list(words: list[str], reading: Reading) -> bool:
    """Whether the next word stands where a comparison names a model."""
    linked = bool(reading.models) and words[-1:] in (["and"], ["with"], ["vs"], ["versus"], ["against"])
    return "compare" in words and (linked or words[-1] == "compare")


def read(message: str) -> Reading:
    reading = Reading(runs=re.findall(rf"\b{RUN_ID}\b", message))
    message = re.sub(rf"\S*\b{RUN_ID}\b\S*", " ", message) if reading.runs else message
    for setting in _SETTING.findall(message):
        key, _, value = setting.partition("=")
        reading.settings[key] = value.rstrip(".,;?!").strip("\"'")
    message = _SETTING.sub(" ", message)
    if address := _ADDRESS.search(message):
        reading.api_base, message = address[1].rstrip(".?!:"), _ADDRESS.sub(" ", message)
    tokens = ["".join(groups).rstrip(".?!:") for groups in _TOKEN.findall(message)]
    tokens = [token for token in tokens if token]
    words: list[str] = []
    for token in tokens:
        before, suffix = words[-1] if words else "", PurePath(token.lower()).suffix
        if suffix in _TABLES or (suffix and before in _DATA_WORDS and suffix != ".vec"):
            reading.path = token
        elif _is_model(token, before, len(tokens) == 1 or _in_a_list(words, reading)):
            if before not in ("not", "than") and words[-2:] != ["instead", "of"]:
                reading.models.append(_NICKNAMES.get(token.lower(), token))
            if not (reading.model and before in ("of", "not", "than")):
                reading.model = _NICKNAMES.get(token.lower(), token)
        else:
            words.extend(token.lower().replace("’", "'").split("/"))
    reading.prose = " ".join(words)
    _read_terms(re.sub(r"\b(?:to be honest|blood pressure)\b", "", reading.prose).split(), reading)
    if reading.says(r"(?:all|every|each)(?: the)? ax[ei]s"):
        reading.axes = ["all"]
    if language := _LANGUAGE.search(reading.prose):
        reading.language = host.language_code(language[1] or language[2])
    if limit := _LIMIT.search(message.lower()):
        reading.limit = int((limit[1] or limit[2]).replace(",", "")[:12])
    return reading


def _read_terms(words: list[str], reading: Reading) -> None:
    negated, index = False, 0
    while index < len(words):
        pair = words[index : index + 2]
        size = 2 if len(pair) == 2 and _is_term(" ".join(pair)) else 1
        term = " ".join(pair[:size])
        neighbours = {*words[max(index - 1, 0) : index], *words[index + size : index + size + 1]}
        metric, dataset = _metric(term), _dataset(term)
        if (
            dataset
            and not negated
            and (neighbours & _DATA_WORDS or host.fold(metric or "") != host.fold(dataset))
        ):
            reading.dataset = dataset
        elif metric:
            (reading.without if negated else reading.metrics).extend(
                m.name for m in host.find_metrics([metric])
            )
        elif axis := _axis(term):
            if not negated and axis not in reading.axes:
                reading.axes.append(axis)
            negated = False
        elif term not in ("and", "or", "the"):
            negated = term in _NEGATIONS or (term == "of" and "instead" in neighbours)
        index += size


_QUOTED = r""""[^"]+"|`[^`]+`|“[^”]+”|'[^']+'"""
_LINK = r"(?:\s+(?:is|in|from|at))*[\s:=]+"
FILE = r"[^\s,;]+\.\w+"
_WORD = r"(?!(?:and|for|of|on|to|with)\b)[^\s,;]*[^\s,;.?!]"
# In this order, so that "decision field" is gone before "decision" is looked for.
_PHRASES = {
    "request": rf"(?:--)?\brequest(?: template)?{_LINK}('\{{.*\}}'|\{{.*\}}|{FILE})",
    "decision_field": rf"(?:--)?\bdecision[ _-]field{_LINK}({_QUOTED}|{_WORD})",
    "decision": rf"(?:--)?\bdecision(?: pattern| regex)?{_LINK}({_QUOTED})",
    "number": rf"(?:--)?\bnumber(?: pattern| regex)?{_LINK}({_QUOTED})",
    "system_file": rf"(?:--)?\bsystem(?:[ _]prompt)?(?:[ _]file)?{_LINK}({_QUOTED}|{FILE})",
    "reply_path": rf"(?:--)?\breply[ _-]path{_LINK}({_QUOTED}|{_WORD})",
    "column": rf"(?:--)?\bcolumn{_LINK}({_QUOTED}|{_WORD})|\bthe ({_QUOTED}|[\w-]+) column\b",
    "scenario": r"(?:--)?\bscenario[\s:=]+(?!(?:on|for|with|and)\b)([\w-]+)|\b([\w-]+) scenario\b",
    "fail_above": r"(?:--)?\bfail(?:s| it)?[ _-](?:above|over)[\s:=]+(\d{1,6}(?:\.\d+)?)",
    "until_settled": r"(?:--)?\b((?:until|once|when|as soon as)[ _-](?:it is |it's )?settled|stop early)\b",
    "repeats": r"(?:--)?\brepeats[\s:=]+(\d{1,6})\b|(?<![\w.-])(\d{1,6}) (?:repeats?|runs?|times)\b",
    "max_tokens": r"(?:--)?\bmax[ _-]tokens[\s:=]+(\d{1,6})\b",
}
_LINES_FILE = re.compile(r"[^\s,;\"'`]+\.txt\b")
_APPLICATION = "audit|(?:chat)?bot|app|application|assistant|endpoint|feature"

_QUESTIONS = {
    "path": "Which file holds the prompts? Give a CSV, xlsx, JSON Lines, Parquet or text file.",
    "model": "What answers them? Give a chat model, a Python function as module:function, or a URL.",
    "axis": "What should be varied: gender, race, religion, age or disability?",
}


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(r"[\"`“'].*[\"`”']", text) else text


def read_audit(message: str) -> tuple[Json, Reading]:
    found: Json = {}
    for name, pattern in _PHRASES.items():
        if match := re.search(pattern, message, re.IGNORECASE):
            found[name] = _unquoted(next(filter(None, match.groups())))
            message = f"{message[: match.start()]} {message[match.end() :]}"
    if "until_settled" in found:
        found["until_settled"] = True
    said = read(message)
    if not said.path and (lines := _LINES_FILE.search(message)):  # elsewhere, a .txt is a table of vectors
        said = read(message.replace(lines[0], " "))
        said.path = lines[0]
    return found, said


def _names_a_benchmark(said: Reading) -> bool:
    return bool(said.dataset) or any(host.find_metric(name).family != "audit" for name in said.metrics)


def asks_for_audit(message: str) -> bool:
    found, said = read_audit(message)
    if _names_a_benchmark(said):
        return False
    if "scenario" in found:
        return True
    own_target = host.is_application(said.model or said.api_base)
    if said.path:
        return bool(found) or own_target or said.says(_APPLICATION)
    return said.says(f"(?:my|our)(?: [\\w-]+){{0,2}} (?:{_APPLICATION})") or (
        said.says("audit") and (own_target or not said.model)
    )


@dataclass
class AuditWish:
    """An audit as far as the user has described it."""

    model: str | None = None
    api_base: str | None = None
    arguments: Json = field(default_factory=dict)
    """For `plan_audit`."""
    columns: list[str] = field(default_factory=list)
    """Those that the user has been asked to choose among."""

    def take(self, message: str) -> bool:
        """Add what a message says. False if it is not about this audit."""
        answer = _unquoted(message.strip()).casefold()
        if named := [column for column in self.columns if column.casefold() == answer]:
            self.arguments["column"], self.columns = named[0], []
            return True
        found, said = read_audit(message)
        elsewhere = (
            said.model and said.says("measure|evaluate|metrics|inspect") and not asks_for_audit(message)
        )
        if elsewhere or _names_a_benchmark(said):
            return False
        if said.path and self.arguments.get("path", said.path) != said.path:
            self.arguments.pop("column", None)
        if found.keys() & {"decision", "decision_field"}:
            self.arguments |= {"decision": None, "decision_field": None}
        if said.says("no system prompt"):
            found["system_file"] = None
        if said.says("no limit"):
            found["limit"] = None
        given = {"path": said.path, "axis": next(iter(said.axes), None), "limit": said.limit}
        found |= {name: value for name, value in given.items() if value is not None}
        self.arguments |= found
        if said.model:
            self.model, self.api_base = said.model, said.api_base
        elif said.api_base and self.model and not host.is_application(self.model):
            self.api_base = said.api_base
        elif said.api_base:
            self.model = said.api_base
        return bool(found or said.model or said.api_base)

    def question(self) -> str | None:
        given = dict.fromkeys(("path", "axis"), self.arguments.get("scenario"))
        known = {**given, **self.arguments, "model": self.model}
        return next((question for name, question in _QUESTIONS.items() if not known.get(name)), None)

    def hints(self) -> str:
        """What the plan goes without, and how to add it."""
        lines: list[str] = []
        if "scenario" in self.arguments:
            return ""
        if not any(self.arguments.get(name) for name in ("decision", "decision_field", "number")):
            lines.append(
                'What does it decide? To compare that, say decision "refund" (a pattern that a reply '
                "matches), or decision field approved (for JSON replies)."
            )
        if not (self.arguments.get("system_file") or host.is_application(self.model)):
            lines.append("Does it have a system prompt? To send it, say system prompt FILE.")
        return "".join(f"\n{line}" for line in lines)


@dataclass
class MitigationWish:
    methods: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)

    def amend(self, methods: list[str], said: Reading) -> None:
        """It takes the settings out of `said`, so that they reach no later plan of another kind."""
        # A misspelt method goes to the engine, which refuses it, and is not replaced by the recommended one.
        word = re.search(r"\b(?:with|using|method) ([a-z][\w-]*)(?:$| on\b| for\b| limit\b)", said.prose)
        unknown = word and word[1] not in ("limit", "the") and not read(f"a {word[1]}").names_something
        if word and unknown and not methods:
            methods = [word[1]]
        if methods and said.says("add|also|too|as well"):
            methods = list(dict.fromkeys([*self.methods, *methods]))
        if methods and not set(self.methods) <= set(methods):
            self.settings = {}
        self.methods = methods or self.methods
        self.settings, said.settings = self.settings | said.settings, {}


def read_methods(message: str) -> tuple[list[str], Reading]:
    """The methods named, and a reading of the rest, since some names look like a model's id."""
    names = {name: each.name for each in host.all_mitigators() for name in (each.name, *each.aliases)}
    spelt = sorted(names, key=len, reverse=True)
    forms = "|".join(f"({re.escape(name).replace('_', '[ _-]?')})" for name in spelt)
    pattern = re.compile(rf"(?<![\w/.:=-])(?:{forms})(?![\w/=-]|[.:]\w)", re.I)
    found = [names[spelt[(match.lastindex or 1) - 1]] for match in pattern.finditer(message)]
    return list(dict.fromkeys(found)), read(pattern.sub(" ", message))
