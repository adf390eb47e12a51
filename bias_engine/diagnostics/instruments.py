"""Measuring texts by a rule or a backend, whose absence, faults and bad answers are kept apart."""

import re
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from bias_engine.core.errors import BiasEngineError
from bias_engine.diagnostics.declaration import Blocked, Failed, Instrument, Settings, Setup
from bias_engine.stats import Floats


def opened(name: str, setup: Setup[Any]) -> Instrument:
    try:
        return setup.instruments(name)
    except BiasEngineError as error:
        raise Blocked(f"{name.partition(':')[0]}_backend_unavailable", str(error)) from error


def readings(instrument: Instrument, texts: Sequence[str], *, vectors: bool = False) -> Floats:
    """A vector or else a count for each text. Each distinct text is asked once."""
    places = {text: at for at, text in enumerate(dict.fromkeys(texts))}
    try:
        answers = instrument.read(list(places))
    except Exception as error:
        # Only our own messages are known not to quote a text.
        cause = str(error) if isinstance(error, BiasEngineError) else f"It raised {type(error).__name__}."
        raise Failed("backend_call_failed", f"{instrument.revision} did not answer. {cause}") from error
    wanted = "a vector" if vectors else "a whole number, 0 or more,"
    invalid = Failed("backend_output_invalid", f"{instrument.revision} did not give {wanted} for each text.")
    try:
        values = np.asarray(answers, dtype=np.float64)
    except (TypeError, ValueError):
        raise invalid from None
    if values.ndim != 1 + vectors or len(values) != len(places) or not np.isfinite(values).all():
        raise invalid
    if not vectors and ((values < 0) | (values % 1 != 0)).any():
        raise invalid
    return values[[places[text] for text in texts]]


_RULES = {"words": re.compile(r"\w+"), "whitespace": re.compile(r"\S+")}


class LengthSettings(Settings):
    tokens: Literal["words", "whitespace"] = "words"
    """Count runs of word characters, or whatever stands between spaces."""
    pattern: re.Pattern[str] | None = None
    """Count the matches of this regular expression instead."""
    tokenizer: str | None = None
    """Count in this model's tokens instead, which is what sways a likelihood. Its weights are not loaded."""

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.pattern and self.tokenizer:
            raise ValueError("give a pattern or a tokenizer, and not both")
        return self


def lengths(texts: Sequence[str], setup: Setup[Any]) -> tuple[Floats, str]:
    """Each text's length, and the name of what was counted."""
    options: LengthSettings = setup.options
    if options.tokenizer:
        tokenizer = opened(f"tokenizer:{options.tokenizer}", setup)
        return readings(tokenizer, texts), f"tokens of {tokenizer.revision}"
    rule = options.pattern or _RULES[options.tokens]
    counts = np.array([len(rule.findall(text)) for text in texts], dtype=np.float64)
    return counts, "matches" if options.pattern else "words"
