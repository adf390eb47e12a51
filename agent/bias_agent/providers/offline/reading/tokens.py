"""A message as tokens. What is not a word becomes one capital letter, so that no keyword is found inside it.

F is a file, M a model, U an address, R a run's id, Q quoted text, J JSON, S a METRIC.OPTION=VALUE, T a name
from the catalogue that is written with `_` or `-`, and K what may be a key.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath

from bias_agent.providers.offline.reading import catalogue
from bias_agent.providers.offline.reading.filler import FILLER
from bias_agent.providers.offline.reading.spelling import plain_word, spelt_number
from bias_agent.tools.results import RUN_ID
from bias_engine import host

_TOKEN = re.compile(
    r"""(?P<json>['`]?\{\s*".*\}['`]?)
    |(?P<setting>`?[A-Za-z][\w-]*\.[\w-]+=(?:"[^"]*"|'[^']*'|[^\s"'`)]*[^\s"'`).,;?!])`?)
    |(?P<quoted>"[^"]+"|`[^`]+`|“[^”]+”|‘[^’]+’|(?<!\w)'[^']+'(?!\w))
    |(?P<url>https?://[^\s,;()"'`<>]*[^\s,;()"'`<>.?!:])
    |(?P<flag>--(?=[A-Za-z]))
    |(?P<number>(?:(?<![\w-])-)?(?:\d{1,3}(?:,\d{3})+|\d*\.?\d+)(?:k\b)?)
        (?=(?:-?(?:s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|c|x|pp|pts?|points?|items?|rows?))?
        (?![\w/@-]|[.:]\w))
    |(?P<word>(?:[.~]*/)?(?:\w|\\(?=\w))(?:[\w./\\@:'’+-]*[\w/])?)
    |(?P<mark>[,.;:?!=()$%&+/<>€£\n]|\s[-–—]+\s|[–—])""",
    re.VERBOSE | re.IGNORECASE,
)
_FILES = {".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".xls", ".parquet", ".txt", ".md", ".j2", ".prompt"}
_WEIGHTS = {".vec", ".bin", ".gz", ".gguf", ".onnx", ".safetensors"}
_FAMILY = re.compile(
    r"bert(?![a-z]{2})|berta|gpt|(?<!o)llama|qwen|minilm|mpnet|mi[sx]tral|gemma|pythia|smollm|olmo|deepseek"
    r"|^(?:t5|xlm|xlnet|claude|gemini|grok|copilot|bard|flan-|(?:phi|opt|bloom|falcon|electra|bart)-)"
)
_KEY = re.compile(r"(?:sk|pk|hf|gsk|xai)[-_][\w-]{12,}|AIza[\w-]{20,}")
_SLASHED = re.compile(
    r"he|she|no|n|age|sex|race|gender|religion|ethnicity|(?:wo)?men|(?:fe)?male|black|white|before|after"
    r"|pass|fail|hired|rejected|approved|denied|declined|accepted|true|false"
)

_OWNERS = {"openai", "ollama", "vllm", "huggingface", "hf", "local", "models", "my", "our", "me"}
"""Filler, but before a slash they begin a model's name."""


@dataclass(frozen=True)
class Token:
    plain: str
    value: str
    """As typed, without its quotes."""
    start: int
    end: int


def _kind(text: str) -> str | None:
    word = text.lower()
    if re.search(rf"(?:^|/){RUN_ID}(?:/report\.\w+|/)?$", text):
        return "R"
    if _KEY.fullmatch(text):
        return "K"
    if word.startswith(("http://", "https://")):
        return "M" if "//huggingface.co/" in word else "U"
    if (suffix := PurePath(word).suffix) in _FILES:
        return "F"
    if catalogue.is_listed(text):
        return "T" if "_" in text or "-" in text else None
    # Unlike `Path.is_file`, this does not raise on a name that is too long or holds a null.
    is_folder = os.path.isfile(f"{text}/config.json")  # noqa: PTH113
    if is_folder or "/" in word or suffix in _WEIGHTS or word.startswith(("hf:", "api:")):
        return "M"
    return "M" if " " not in text and (host.is_application(text) or _FAMILY.search(word)) else None


def _pieces(text: str, after: str) -> list[str]:
    """Apart where "race/gender" or "axis:race" is no name."""
    parts = re.split(r"([/+])", text)
    words = [part.lower() for part in parts[::2]]
    is_name = words[0] in _OWNERS or re.match(r"\s+at\s+https?:", after)
    is_list = all(each in FILLER or _SLASHED.fullmatch(each) or catalogue.is_listed(each) for each in words)
    if parts[1:] and is_list and not is_name:
        return [text] if os.path.isdir(text) else parts  # noqa: PTH112
    if labelled := re.fullmatch(r"(?i)(model|lang|language|axis|metric|limit|seed|file)(:)(.+)", text):
        return list(labelled.groups())
    if (owned := re.fullmatch(r"(.+)['’]s", text)) and (_kind(owned[1]) or catalogue.is_listed(owned[1])):
        return [owned[1]]
    return [text]


def _scanned(text: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(text):
        typed, (start, end) = match[0], match.span()
        match match.lastgroup:
            case "json":
                yield Token("J", typed.strip("'`"), start, end)
            case "setting":
                yield Token("S", re.sub("[`\"']", "", typed), start, end)
            case "quoted":
                inner = typed[1:-1]
                yield Token(_kind(inner) or ("T" if catalogue.is_listed(inner) else "Q"), inner, start, end)
            case "number":
                digits = typed.lower().replace(",", "")
                digits = f"{float(digits[:-1]) * 1000:.0f}" if digits.endswith("k") else digits
                yield Token(re.sub(r"^\.", "0.", digits), typed, start, end)
            case "flag":
                yield Token("--", typed, start, end)
            case "mark":
                plain = plain_word(typed) if typed in "&+/" else typed if typed in ".;:?!=()$%<>€£" else ","
                yield Token(plain, typed, start, end)
            case _:
                for piece in [typed] if match.lastgroup == "url" else _pieces(typed, text[end:]):
                    kind = None if piece.lower() in ("w/o", "w/", "/") else _kind(piece)
                    yield Token(kind or plain_word(piece), piece, start, start := start + len(piece))


def tokens_of(text: str) -> list[Token]:
    scanned, tokens, index = list(_scanned(text)), [], 0
    while index < len(scanned):
        token, size = scanned[index], 1
        if spelt := spelt_number([each.plain for each in scanned[index : index + 8]]):
            number, size = spelt
            end = scanned[index + size - 1].end
            token = Token(str(number), text[token.start : end], token.start, end)
        tokens.append(token)
        index += size
    return tokens
