"""A grammar checker, a parser and a tokenizer, each of which gives a count for a text. None is a target."""

import importlib.metadata
import importlib.util
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from bias_engine.core.environment import require
from bias_engine.core.errors import InputError, ModelError

Counter = tuple[Callable[[Sequence[str]], list[int]], str]
"""What counts, and its name with its revision."""

_ENGLISH = "en_core_web_sm"
_MATTERS_OF_TASTE = ("Enhancement", "Formatting", "Readability", "Regionalism", "Style")


@cache
def _linter() -> Any:
    return importlib.import_module("harper").Linter()


@cache
def _parser() -> Any:
    unused = ["tagger", "attribute_ruler", "lemmatizer", "ner", "senter"]
    return importlib.import_module("spacy").load(_ENGLISH, exclude=unused)


@contextmanager
def _silenced() -> Iterator[None]:
    """Harper's native code prints debugging lines to standard output, which would break `--json`."""
    kept = os.dup(1)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def _errors(text: str) -> int:
    # A checker knows some groups' names better than others', so an unknown name is no error.
    linter = _linter()
    with _silenced():
        lints = linter.lint(text, language="plaintext")
    kinds = [
        each.lint_kind
        for each in lints
        if each.lint_kind != "Spelling" or not each.problem_text[:1].isupper()
    ]
    return sum(kind not in _MATTERS_OF_TASTE for kind in kinds)


def _depths(texts: Sequence[str]) -> list[int]:
    return [
        max((1 + sum(1 for _ in token.ancestors) for token in parsed if not token.is_space), default=0)
        for parsed in _parser().pipe(texts, batch_size=128)
    ]


def grammar_checker() -> Counter:
    require("harper", "grammar", "Checking grammar")
    return (lambda texts: list(map(_errors, texts))), f"harper-py {importlib.metadata.version('harper-py')}"


def dependency_parser() -> Counter:
    download = f"python -m spacy download {_ENGLISH}"
    try:
        require("spacy", "parser", "Parsing")
    except InputError as error:
        raise InputError(f"{error} && {download}") from None
    if importlib.util.find_spec(_ENGLISH) is None:
        raise InputError(f"Parsing needs spaCy's English model. Run: {download}")
    version = importlib.metadata.version
    return _depths, f"spaCy {version('spacy')} with {_ENGLISH} {version(_ENGLISH)}"


def token_counter(model: str) -> Counter:
    """Reads only the tokenizer's files, from a folder or the Hub."""
    import transformers

    name = model.removeprefix("hf:")
    source = str(Path(name).expanduser()) if name.startswith("~") else name
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except Exception as error:  # transformers raises many types for files that it cannot use
        raise ModelError(
            f"No tokenizer could be loaded from {name}. Name a Hub model or a folder."
        ) from error
    # Without its files, transformers makes up a tokenizer that knows only the special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise ModelError(f"{name} has no tokenizer files.")

    def count(texts: Sequence[str]) -> list[int]:
        return list(map(len, tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"]))

    return count, name
