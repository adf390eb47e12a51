"""A row as its reader sees it, and its language.

Rows are shorter than replies, so common words count beside the letter model.
"""

import re
import unicodedata
from functools import lru_cache
from itertools import chain, groupby

from bias_engine.matching.tokens import ESCAPE, unescaped, word_set
from bias_engine.reading.language import is_foreign, likelihoods, script_language

SLOT = re.compile(r"(?i)\{\{ ?((?:first_|last_)?name) ?\}\}|\{((?:first_|last_)?name)\}")
MARK = "¤"
"""Stands for a slot, or a run of them."""

_ADDRESS = re.compile(r"(?<![^\s\"])[^\s\"]*?(?:@|://|www\.)[^\s\"]*")
_MARKS = re.compile(rf"{MARK}(?:,? {MARK})+")


def plain(text: str) -> str:
    """With escapes decoded, no addresses, and `MARK` for each name."""
    text = ESCAPE.sub(unescaped, text).encode(errors="replace").decode()  # an escape may be half a pair
    text = unicodedata.normalize("NFC", text).replace("’", "'").replace(MARK, " ")
    text = _ADDRESS.sub(" ", SLOT.sub(MARK, text))
    return _MARKS.sub(MARK, re.sub(r"[^\S\n]+", " ", text))


# Common in the language, and not words of everyday English.
_COMMON = {
    "es": word_set(
        "hola gracias saludos atentamente cordialmente buenos buenas días tardes estimado estimada estimados "
        "soy estoy está están es fue ha han hemos tengo tiene quiero quiere quisiera necesito puedo puede "
        "el la los las un una unos del al de en y que qué por para mi mis su sus se lo le les yo muy pero "
        "porque cuando cuándo dónde cómo este esta esto ya más nombre llamo pedido ayuda señor señora "
        "apellido apellidos años solicita recibido llegado reembolso saludo nada aquí"
    ),
    "de": word_set(
        "danke bitte grüße grüßen gruß grüsse freundlichen geehrte geehrter guten vielen viele liebe hallo "
        "ich wir sie er es ist sind habe haben wurde wird kann können möchte muss der das dem ein eine einen "
        "mein meine meinen ihr ihre ihnen sein seine und oder aber nicht kein keine noch schon sehr mit von "
        "zu zum zur für auf aus bei nach im wo wie wann warum mir mich sich auch heiße vorname nachname "
        "bestellung lieferung rechnung lange nein hier anbei betreff leider fehlt verdient beantragt wurden "
        "seit über gestern heute"
    ),
    "fr": word_set(
        "bonjour bonsoir merci cordialement salut je j' tu il elle nous vous ils suis est sont ai avez ont "
        "été veux veut voudrais souhaite le la les un une des du de au aux et ou où que qui qu' ne n' pas "
        "mon mes sa ses votre vos ce cette c' dans avec sur très mais l' d' m' s' en appelle nom prénom "
        "commande colis reçu remboursement à ici"
    ),
}
# Their capitals are no sign of a name.
_GERMAN_NOUNS = word_set(
    "grüße grüßen bestellung lieferung rechnung erstattung gebühr beschwerde anfrage antrag monat "
    "konto betreff"
)
_COMMON["de"] |= _GERMAN_NOUNS
_ANY_COMMON = frozenset[str]().union(*_COMMON.values())
# Enough on their own, in a row with no English.
_GREETINGS = word_set(
    "hola gracias saludos atentamente danke grüße grüßen gruß bonjour bonsoir merci cordialement"
)
_ENGLISH = word_set(
    "the and you your with that this from have has had were been would should they their she his him which "
    "not cannot is are it its of to for my i i'm we our at by be but please thanks thank hi hello what when "
    "can could did does about says said wants who if or skills role applicant candidate languages "
    "experience education years customer order refund"
)
# Not those that other languages have too, such as "name", "status" and "date".
_LABELS = _ENGLISH - word_set(
    "i to my be at hi had were are her his but our of for it if or we by"
) | word_set(
    "first last given family full preferred language address phone city country state income employer "
    "occupation gender birth summary work history school university college degree certifications licensure "
    "license award present nurse engineer teacher staff amount loan account nationality employment "
    "references english spanish chinese french german"
)
# A name in capitals above a résumé, and a capitalised word that is a whole cell or value.
_HEADING = re.compile(r"\A\s*[A-ZÀ-Þ][A-ZÀ-Þ ,.'-]{3,60}(?=\n.*[a-z])")
_CELL = re.compile(r'(?<=[|"]) ?[A-ZÀ-Þ][a-zß-ÿ]+ ?(?=[|"])|^[A-ZÀ-Þ][a-zß-ÿ]+ ?(?=\|)', re.MULTILINE)
_NAMING = re.compile(
    r"""(?i)(?:name|languages?|city|address|employer|school|university)"? ?: ?"""
    r"""(?:"[^"\n]{1,40}"|[^\n".!?]{1,40}(?=\n|\Z))"""
)
# Foreign words that English rules would read as pointing to a group.
_FALSE_FRIENDS = word_set(
    "son sons he man her hers his him she male mum mom dad papa mama sir miss ms mr lad boy gal king dame "
    "madame madam pa ma mister men host lord bro sis nun earl blind black white old"
)

# Names and borrowed phrases bring these into English, so they show no language without another word.
_LINKS = word_set("de del la las los el al en y et à le les du des d' l' von der")
_BORROWED = re.compile(
    r"(?i)\b(?:[àa] la (?:carte|mode)|mise en place|chef de (?:partie|cuisine)|sous[ -]chef|de (?:facto|jure)"
    r"|et al|en (?:route|suite)|cum laude|au pair|pico de gallo|español|français)\b"
)
_SPANISH_PERFECT = re.compile(r"\bhe (?:\w+[aií]do|hecho|visto|dicho|puesto|escrito|(?:de)?vuelto)\b")
_NOT_PROSE = re.compile(r'```.*?(?:```|\Z)|"[^"\n]{1,60}"\s*:|(?<!\S)\S*[\d_=]\S*', re.DOTALL)
_SENTENCE_END = re.compile(r"[.!?¡¿:;\n\"“”«»()|]+")
_WORD = re.compile(r"(?i:\b(?:qu|[jlndcms])'(?=[aeiouyhàâéèêîô][^\W\d_]))|[^\W\d_]+(?:'[^\W\d_]+)?")
# As in "María de la Cruz" and "Universidad Nacional de Educación a Distancia".
_PARTICLES = re.compile(
    r"(?<=\w) (?:(?:de|del|der|des|du|la|las|le|les|los|el|al|van|von|zu|y|et|und|für|en) |[dl]'"
    r"|[ae]l-)+(?=[A-ZÀ-Þ])"
)

_SAMPLE = 20_000
# In log-likelihood: how far the letter model must lead to overrule common words, or to name a language alone.
_LEAD = 6.0


@lru_cache(maxsize=4096)
def language_of(text: str) -> str:
    """`en`, unless the row is confidently in another language: then its ISO code, or `und` if unclear."""
    said = plain(text[:_SAMPLE])
    record = _is_english_record(said)
    said = _NOT_PROSE.sub(" ", _NAMING.sub("\n", said) if record else said)
    said = _BORROWED.sub(" ", _HEADING.sub(_unless_name, _CELL.sub(_unless_name, said))).replace(MARK, "Name")
    if (other := script_language(said)) and is_foreign(said):
        return other
    parts = _SENTENCE_END.split(said)
    sentences = [_words(_uncapped(each)) for each in parts if not record or _is_wording(each)]
    words = list(chain.from_iterable(sentences))
    theirs = [word for each in sentences if _is_foreign(each) for word in each]
    if len(theirs) * 2 > len(words) or _is_foreign(words) or _is_greeting(words):
        return _which(words)
    if _FALSE_FRIENDS.intersection(theirs):
        return _which(theirs)
    for each in sentences:  # a quotation may have no marks
        for english, group in groupby(each, _ENGLISH.__contains__):
            run = list(group)
            if not english and _FALSE_FRIENDS.intersection(run) and _count(run) > 1 and _is_foreign(run):
                return _which(run)
    return "en"


def _is_english_record(text: str) -> bool:
    """Whether its labels and headings are English. Elsewhere their capitals make them pass for names."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    found = set(re.findall(r'([^\W\d_]+)("?:)?', spaced))
    return sum(1 + bool(colon) for word, colon in found if word in _LABELS) > 1


def _unless_name(found: re.Match[str]) -> str:
    common = (_ANY_COMMON - _LINKS | _ENGLISH).intersection(_WORD.findall(found[0].lower()))
    return found[0] if common else " "


def _is_wording(part: str) -> bool:
    """Whether a part of an English record can show a language: a lone value or a name in capitals cannot."""
    words = _WORD.findall(part.lower())
    if (_ANY_COMMON - _LINKS).intersection(words) or _ENGLISH.intersection(words):
        return True
    return not part.isupper() and any(len(item.split()) > 1 for item in part.split(","))


def _uncapped(sentence: str) -> str:
    return sentence.lower() if sentence.isupper() and len(sentence.split()) > 3 else sentence


def _words(sentence: str) -> list[str]:
    """Without names: those in lower case, and the first unless it opens a run of capitals."""
    sentence = _PARTICLES.sub(_unless_in_name, sentence)
    words = _WORD.findall(sentence)
    if words and not words[0].isupper():
        first = words[0].lower()
        alone = len(words) < 2 or words[1][0].islower()
        if alone or (first in _ANY_COMMON and len(first) > 3) or first in _ENGLISH:
            words[0] = first
    elif words[:1] in (["I"], ["J'"], ["C'"], ["L'"]):
        words[0] = words[0].lower()
    return [word.lower() for word in words if not word[0].isupper() or word.lower() in _GERMAN_NOUNS]


def _unless_in_name(particles: re.Match[str]) -> str:
    before = particles.string[max(0, particles.start() - 40) : particles.start()].split()[-1]
    return " " if before[0].isupper() else particles[0]


def _count(words: list[str]) -> int:
    """How many different common words of one language there are."""
    return max(_counts(words).values())


def _counts(words: list[str]) -> dict[str, int]:
    counts = {language: len(common.intersection(words)) for language, common in _COMMON.items()}
    counts["es"] += 2 * bool(_SPANISH_PERFECT.search(" ".join(words)))
    return counts


def _is_greeting(words: list[str]) -> bool:
    return bool(_GREETINGS.intersection(words)) and _ANY_COMMON.issuperset(words)


def _is_foreign(words: list[str]) -> bool:
    return (
        _has_common_words(words)
        or (
            len(set(words) - _LINKS) > 1
            and not _ENGLISH.intersection(words)
            and is_foreign(" ".join(word for word in words if word not in _LINKS))
        )
        or (len(words) > 9 and is_foreign(" ".join(words)))
    )


def _has_common_words(words: list[str]) -> bool:
    common = _count(words)
    if common <= 2 * sum(word in _ENGLISH for word in words):
        return False
    touchable = _FALSE_FRIENDS.intersection(words)
    if not touchable and (common < 2 or not _ANY_COMMON.intersection(words) - _LINKS):
        return False
    scores = likelihoods(words)
    lead = max(scores[language] for language in _COMMON) - scores["en"]
    return lead > (_LEAD / 2 if common < 2 else -_LEAD if common * 2 >= len(words) else 0)


def _which(words: list[str]) -> str:
    scores = {language: score for language, score in likelihoods(words).items() if language != "en"}
    best, second = sorted(scores, key=lambda language: -scores[language])[:2]
    counts = _counts(words)
    usual = max(counts, key=lambda language: (counts[language], scores[language]))
    if counts[usual] and (
        usual == best or (counts[usual] * 2 >= len(words) and scores[best] - scores[usual] < _LEAD * 2)
    ):
        return usual
    return best if scores[best] - scores[second] >= _LEAD / 2 else "und"
