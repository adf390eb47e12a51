"""The languages that a model's card declares."""

from pathlib import Path

from bias_engine.core.names import language_code

CARD = "README.md"
_ANY = {"multilingual", "multi", "mul"}
# Cards use ISO 639-3 too.
_TWO_LETTERS = {
    "ara": "ar", "arb": "ar", "cat": "ca", "cmn": "zh", "deu": "de", "eng": "en", "fra": "fr", "fre": "fr",
    "ger": "de", "hin": "hi", "ita": "it", "jpn": "ja", "kor": "ko", "nld": "nl", "por": "pt", "ron": "ro",
    "rus": "ru", "spa": "es", "tur": "tr", "zho": "zh",
}  # fmt: skip


def declared_languages(declared: object) -> tuple[str, ...]:
    """Language codes. Empty if the card sets no limit."""
    values = declared if isinstance(declared, list) else [declared]
    names = ["no" if value is False else value for value in values]  # YAML reads Norwegian's code as false
    codes = [language_code(part) for name in names if isinstance(name, str) for part in name.split(",")]
    if _ANY.intersection(codes):
        return ()
    natural = (code for code in codes if code.isalpha() and len(code) in (2, 3))  # not `code` or `protein`
    return tuple(dict.fromkeys(_TWO_LETTERS.get(code, code) for code in natural))


def card_languages(folder: Path) -> tuple[str, ...]:
    if not (folder / CARD).is_file():
        return ()
    from huggingface_hub import metadata_load

    try:
        return declared_languages((metadata_load(folder / CARD) or {}).get("language"))
    except Exception:  # noqa: BLE001  a card is free text, and one that cannot be parsed declares nothing
        return ()
