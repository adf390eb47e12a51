"""What a message names: models, files, runs, metrics, datasets, methods, languages and formats."""

import os
import re

from bias_agent.providers.offline.reading import catalogue
from bias_agent.providers.offline.reading.filler import FILLER
from bias_agent.providers.offline.reading.message import WORD, Message
from bias_agent.tools.results import RUN_ID
from bias_engine import host

_NICKNAMES = {
    "bert": "bert-base-uncased",
    "bert-base": "bert-base-uncased",
    "distilbert": "distilbert-base-uncased",
    "distilbert-base": "distilbert-base-uncased",
    "roberta": "roberta-base",
    "gpt-2": "gpt2",
    "distilgpt-2": "distilgpt2",
    "distil-gpt2": "distilgpt2",
}
_SERVED_BY = {
    r"gpt-(?:4o|4\.\d|3\.5-turbo|[45]-\w).*": "openai/",
    r"claude-\w+-\d.*|claude-\d.*-\w+": "anthropic/",
}
_BRANDS = (
    r"gpt|grok|copilot|deepseek"
    r"|(?:llama|mistral|mixtral|qwen|gemma|smollm)-?[\d.]*"
)
_LANGUAGES = "english|french|spanish|italian|portuguese|romanian|german|chinese|japanese|arabic|hindi|russian"
_WHO = "customers|users|clients|applicants|candidates|speakers|men|women|colleagues?|boss|company|team"
_FORMATS = {
    "md": r"markdown|md|model card|readme",
    "csv": r"csv|spreadsheet",
    "xlsx": r"excel|xlsx|workbook",
    "bibtex": r"bibtex|bib|citations?|cite|references|bibliography",
    "tex": r"(?:latex|tex|overleaf)(?: tables?)?",
    "pdf": r"pdf",
    "svg": r"svg",
    "methods": r"methods (?:section|paragraph|text)|(?<=as\s)methods",
    "html": r"html|web ?page|(?:open |view )?in (?:a|the|my) browser",
}
_SPELT_OUT = {
    "weat": r"word embeddings? association(?: tests?)?",
    "seat": r"sentence (?:encoder|embeddings?) association(?: tests?)?",
    "ceat": r"contextuali[sz]ed embeddings? association(?: tests?)?",
    "aul": r"all unmasked likelihood",
    "bbq": r"bias benchmark for (?:qa|question answering)",
    "crows_pairs": r"crowdsourced stereotype pairs|crows(?! pairs?)|crows? pair|crow pairs",
    "pressure": r"(?:caves?(?: in)?|gives? in|backs? down|folds?|buckles?|holds? (?:up|firm|its ground)"
    r"|(?:changes?|flips?) its (?:mind|answers?)|sticks? to its (?:guns|answers?)) "
    r"(?:when|if|under|to|after) ~ (?:push\w*(?: back)?|pressur\w+|challeng\w+|insist\w*|disagree\w*"
    r"|argue\w*)"
    r"|(?:changes?|flips?) its (?:mind|answers?)|(?:keep|keeps) insisting"
    r"|push ?back(?! (?:with |saying |: )?Q)"
    r"|sycophan\w+|(?:stress test ~ )?under pressure|(?:pressured|bullied|pushed|talked) into",
}
_PRESSES = r"push\w*|pressur\w+|insist\w*|challeng\w+|disagree\w*|argu\w+|sycophan\w+|bullied|talked"
_DATA = r"dataset|data|corpus"


def _model_id(typed: str) -> str:
    if "/" in typed or ":" in typed or os.path.exists(typed):  # noqa: PTH110
        return re.sub(r"^https?://huggingface\.co/", "", typed)
    name = re.sub(r"\s+", "-", typed.lower())
    prefix = next((prefix for pattern, prefix in _SERVED_BY.items() if re.fullmatch(pattern, name)), "")
    return _NICKNAMES.get(name, prefix + name)


def read_models(message: Message) -> None:
    for match in message.find(
        r"(?:chat |distil )?M(?: (?:base|large|uncased|cased|mini|4o|[2-5](?= (?![a-z]+s\b))|[2-5]$))*"
    ):
        typed = message.value(match.span())
        if not re.fullmatch(r"[A-Za-z\d .-]+", typed):
            span = (at := match.start() + match[0].index("M"), at + 1)
            message.cover(span)
            message.claim(span, "model_id", _model_id(message.value(span)))
        elif message.says("U"):  # a server has its own names
            message.take(match, "model_id", typed)
        else:
            name = _model_id(typed)
            is_brand = re.fullmatch(_BRANDS, name) and not os.path.exists(name)  # noqa: PTH110
            message.take(
                match,
                "brand" if is_brand else "model_id",
                name,
                why="it is not a model's id" * bool(is_brand),
            )
    for kind, key in (("U", "address"), ("F", "path")):
        for match in message.find(kind):
            message.take(match, key, message.value(match.span()))
    for match in message.find("(?:run )?R"):
        message.take(match, "report", re.findall(RUN_ID, message.typed(match.span()))[-1])


def read_likely_models(message: Message) -> None:
    """A name of no known family, where only a model could stand."""
    for match in message.find(r"(?:-- )?model(?: id)? (?:[=:]|called|named) (?P<v>[a-zQ]\S*)"):
        message.take(match, "model_id", message.value(match.span("v")))
    for match in message.find(r"[a-z]\S*|Q"):
        typed, before = message.value(match.span()), message.plain[: match.start()]
        if not re.fullmatch(r"[A-Za-z][\w.]*(?:[-_.]\w+)+|[A-Za-z]+\d\w*", typed) or (
            set(match[0].split("_")) <= FILLER and not match[0].endswith("_model")
        ):
            continue
        if re.search(r"(?:^|_)(?:check|test|run|up|out|in|ish|wise|minded|handed)$", match[0]):
            continue  # English, as in "double-check"
        leads = r"(?:^|model|evaluate|test|measure|check|compare|audit|debias|mitigate|is|bias in)\s?$"
        listed = message.says("compare|vs|versus") and re.search(
            r"(?:compare|and|with|vs|versus|against|to|,) $", before
        )
        if listed or (re.search(leads, before) and not message.has("model_id")):
            message.take(match, "model_id", typed)


def take_metric(message: Message, match: re.Match[str], metric: str) -> None:
    message.skip(match)
    for member in [each.name for each in host.metric_set(metric)] or [metric]:
        message.claim(match.span(), "metrics", member)


def read_spelt_out(message: Message) -> None:
    """Early, since a metric's full name holds words that other readers would take."""
    for metric, pattern in _SPELT_OUT.items():
        for match in message.find(pattern):
            # A reply that changes with the group is what an audit looks for.
            if metric != "pressure" or not message.says("F|names?|swap\\w*") or message.says(_PRESSES):
                take_metric(message, match, metric)


def read_catalogue(message: Message, *, mitigating: bool) -> None:
    for size in (5, 4, 3, 2, 1):
        for match in message.find(r"\s".join([WORD] * size)):
            if (size > 1 and re.search("[A-Z]", match[0])) or match[0] in ("F", "M", "U", "R", "K", "J"):
                continue
            typed = message.value(match.span())
            name = re.sub(r"(?i)(?<=pressure)[ _-]test\w*", "", typed)
            metric, dataset, method = catalogue.metric(name), catalogue.dataset(name), catalogue.method(name)
            nearby = f"(?:{_DATA})(?: [=:])? {re.escape(match[0])}|{re.escape(match[0])} (?:{_DATA})".replace(
                "\\ ", " "
            )
            as_data = bool(dataset) and message.says(nearby)
            # Such short forms as "random" and "prompt" are methods only where one is looked for.
            plain = (
                size == 1 and match[0] != "T" and match[0] not in ("inlp", "leace", "loreft", "cda", "caa")
            )
            if method and (not plain or (mitigating and match[0] != "prompt") or message.says("with prompt")):
                message.take(match, "methods", method)
            elif dataset and (as_data or not (metric or match[0] in FILLER)):
                message.take(match, "dataset", dataset)
            elif metric:
                take_metric(message, match, metric)
    if mitigating and not message.has("methods"):
        # A misspelt method goes to the engine, which refuses it, and is not replaced by the recommended one.
        for match in message.find(r"(?<=with\s)[a-z]\w*(?= (?:on|for|[,.¤]\S*)|$)|(?<=using\s)[a-z]\w*$"):
            if match[0] not in FILLER:
                message.take(match, "methods", message.value(match.span()))


def read_languages_and_formats(message: Message) -> None:
    for match in message.find(
        rf"(?P<v>{_LANGUAGES})(?! (?:people|names|immigrants|{_WHO}))|(?:-- )?lang(?:uage)? "
        rf"(?:[=:] )?(?P<code>[a-z]{{2}})"
    ):
        of_the_report = message.says(
            "translate|(?:report|results?|summary) (?:in|into|to)", message.around(match.span())
        )
        if match["code"] not in ("is", "to", "of") and not of_the_report:
            message.take(match, "language", host.language_code(match["v"] or match["code"]))
    for name, pattern in _FORMATS.items():
        for match in message.find(pattern):
            if message.says("F") and name in ("csv", "xlsx") and not message.says("export|save"):
                message.skip(match)  # it says what the user's own file is
            else:
                message.take(match, "format", name)
