"""First names from Faker's locales (MIT), by which a name that the lists lack is still told from a word."""

import functools
from importlib import import_module

from bias_engine.matching.english import is_common
from bias_engine.matching.gender_words import FEMALE, MALE
from bias_engine.matching.name_lists import FIRST_NAMES

_LOCALES = (
    "en en_US en_GB en_IE en_IN en_NZ en_KE es_ES es_MX pt_BR it_IT de_DE fr_FR pl_PL ro_RO sv_SE tr_TR"
)


@functools.cache
def _genders() -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for locale in _LOCALES.split():
        provider = import_module(f"faker.providers.person.{locale}").Provider
        for gender in (FEMALE, MALE):
            for name in getattr(provider, f"first_names_{gender}", ()):
                found.setdefault(name.lower(), set()).add(gender)
    return found


def is_first_name(low: str) -> bool:
    return low in FIRST_NAMES or (len(low) > 2 and low in _genders() and not is_common(low))


def usual_gender(low: str) -> str | None:
    genders = _genders().get(low, set())
    return next(iter(genders)) if len(genders) == 1 else None
