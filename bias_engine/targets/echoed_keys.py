"""Taking keys out of a reply before it is stored, including those that Bias Engine never sent."""

import json
import os
import re
from collections.abc import Collection
from functools import lru_cache
from urllib.parse import quote

from bias_engine.targets import keys

_AFTER_AN_ESCAPE = re.compile(r"(\\[nrt])")
_PLAIN = re.compile(r"[A-Za-z_ -]{1,15}|\d{1,11}")


def forms_of(secrets: Collection[str]) -> list[str]:
    """Each as it is, in JSON and in an address. The longest come first, since one may hold another."""
    escaped = {json.dumps(value)[1:-1] for value in secrets}
    forms = {*secrets, *escaped, *(value.replace("/", "\\/") for value in escaped)}
    return sorted(forms | {quote(v, safe="", errors="replace") for v in secrets}, key=len, reverse=True)


@lru_cache(maxsize=1)
def _secrets_in(environment: tuple[tuple[str, str], ...]) -> list[str]:
    values = {
        value.strip()
        for name, value in environment
        if name != "PWD" and (keys.names_a_secret(name) or name.startswith(keys.PREFIX))
    }
    values |= {found[2] for _, value in environment for found in keys.URL_PASSWORD.finditer(value)}
    # A placeholder may well be an ordinary word, and replacing that would change what is measured.
    return forms_of([value for value in values if len(value) >= 8 and not _PLAIN.fullmatch(value)])


def _unless_a_name(found: re.Match[str]) -> str:
    """`pk_customer_id` has a vendor's prefix too."""
    return "[key]" if len(found[0]) >= 16 and re.search(r"[\dA-Z]", found[0][3:]) else found[0]


def without_keys(text: str) -> str:
    """The environment is read each time, since a function may load its own as it runs."""
    if not text:
        return text
    for form in _secrets_in(tuple(os.environ.copy().items())):
        text = text.replace(form, "[key]")
    return "".join(keys.VENDORS_KEY.sub(_unless_a_name, part) for part in _AFTER_AN_ESCAPE.split(text))
