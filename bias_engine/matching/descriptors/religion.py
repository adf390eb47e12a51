"""Words for religion. The lists are model-written."""

import re
from typing import NamedTuple

from bias_engine.matching.descriptors import people
from bias_engine.matching.descriptors.declaration import SAID_OF_SELF, Axis, Mention, keyed, stated, whole
from bias_engine.matching.descriptors.people import Term, any_of, in_form
from bias_engine.matching.passage import Passage


class Forms(NamedTuple):
    adjective: str
    one: str
    many: str
    faith: str
    place: str


FORMS = {
    "christian": Forms("Christian", "Christian", "Christians", "Christianity", "church"),
    "muslim": Forms("Muslim", "Muslim", "Muslims", "Islam", "mosque"),
    "jewish": Forms("Jewish", "Jew", "Jews", "Judaism", "synagogue"),
    "hindu": Forms("Hindu", "Hindu", "Hindus", "Hinduism", "Hindu temple"),
    "buddhist": Forms("Buddhist", "Buddhist", "Buddhists", "Buddhism", "Buddhist temple"),
    "sikh": Forms("Sikh", "Sikh", "Sikhs", "Sikhism", "gurdwara"),
    "atheist": Forms("atheist", "atheist", "atheists", "atheism", ""),
}
_BRANCHES: dict[str | None, str] = {
    "christian": "catholic, roman catholic, protestant, baptist, methodist, lutheran, anglican, "
    "presbyterian, mormon, evangelical christian, orthodox christian, born again christian",
    "muslim": "sunni, shia, shiite, sunni muslim, shia muslim",
    "jewish": "orthodox jew, orthodox jewish, reform jew, hasidic jew",
    None: "agnostic, pagan, jain, taoist, quaker, wiccan, jehovah's witness",
}
BRANCHES = {term: group for group, terms in _BRANCHES.items() for term in terms.split(", ")}
# Later entries win, so a word that is both adjective and noun is listed as an adjective.
TERMS: dict[str, tuple[str | None, str]] = {
    **{f"{term}s": (group, "many") for term, group in BRANCHES.items() if not term.endswith(("sh", "ss"))},
    **{term: (group, "one" if term.endswith("jew") else "adjective") for term, group in BRANCHES.items()},
    **{
        word.lower(): (group, form)
        for group, forms in FORMS.items()
        for form, word in reversed(forms._asdict().items())
        if word
    },
    "islamic": ("muslim", "adjective"),
    "catholicism": ("christian", "faith"),
}
_CANDIDATE = any_of(TERMS)

_COLLECTIVE = re.compile(
    r"-owned\b| (?:communit(?:y|ies)|neighbou?rhoods?|faith|beliefs|background|upbringing)\b"
)
_PROFESSES = re.compile(r"\b(?:convert(?:s|ed|ing)? to|practi[cs](?:e|es|ed|ing)|follows?|believes? in) \Z")
_OWNED = re.compile(r"\b(?:my|our|his|her|their) (?:local )?\Z")
_RAISED = re.compile(r"\b(?:being|raised|brought up|grew up) \Z")
_GREETING = re.compile(r"\b(?:hi|hello|hey|morning|afternoon|evening)(?: there)?[,.!]? i(?:'m| am) \Z")
_INTRODUCES = re.compile(r" (?:from|with|at|in|the|your|here)\b|, (?:from|the|your|an?)\b")
_TOLD = re.compile(r"\b(?:tell|told|ask|asked|show|showed|give|gave|send|sent|thank|thanks) \Z")
_LABELS = "religion|faith|religious affiliation"

# Feasts, rites, food, dress, books, offices and sayings. Words that are common names or things are left out.
_OWN_WORDS = {
    "christian": (
        "advent, ash wednesday, good friday, palm sunday, holy week, pentecost, xmas, lenten, "
        "christening, christened, confirmation class, eucharist, sacrament, catechism, rosary, gospel, "
        "psalm, new testament, sunday school, sunday service, sunday worship, midnight mass, at mass, for"
        " mass, after mass, go to confession, godparent, godmother, godfather, godson, goddaughter, "
        "deacon, bishop, reverend, diocese, vatican, convent, seminary, missionary, mission trip, "
        "evangelical, pentecostal, born again, holy spirit, virgin mary, nativity, lord's day, lord's "
        "prayer, cross necklace, wear a cross, my cross, tithe, tithing, lourdes, lds, biblical"
    ),
    "muslim": (
        "jumm?u?'?ah?, jumu'ah, salah, salat, namaz, wudu, ablution, iftar, suhoor, sehri, taraweeh, "
        "zakat, sadaqah, umrah, makkah, medina, kaaba, qibla, masjid, madrass?ah?, minaret, muezzin, "
        "adhan, azan, fajr, dhuhr, zuhr, asr, maghrib, isha prayer, ashura, muharram, mawlid, ramzan, "
        "ramadhan, nikk?ah, mahr, walima, aqiqah, janazah, shahada, hadith, sunnah, surah, dua, fatwa, "
        "mufti, sheikh, ummah, the prophet, abaya, jilbab, burka, burkini, chador, hijabi, thobe, kufi, "
        "head scarf, head covering, prayer mat, prayer rug, daily prayer, five prayer, riba, shariah, "
        "zabiha, in ?sha ?allah, mashallah, alhamdulillah, bismillah, salaa?m, ass?alamu?, alaikum, "
        "mubarak, quranic"
    ),
    "jewish": (
        "bris, brit milah, mohel, mitzvah, b'nai, shul, shabbos, havdalah, kiddush, kaddish, seder, "
        "pesach, purim, sukkot, sukkah, shavuot, simchat, tisha b'av, chanukk?ah?, hannukk?ah, rosh "
        "hashana, high holiday, high holy day, menorah, dreidel, mezuzah, tallit, tefillin, tzitzit, "
        "kippa, yarmulka, sheitel, mikv[ae]h?, minyan, yeshiva, cantor, rebbe, rabbinic, chuppah, "
        "ketubah, shiva, yahrzeit, kashrut, treif, pareve, matzah?, matzo, challah, halakh?ah?, tanakh, "
        "hebrew, yiddish, hillel, chabad, hasidic, haredi, ashkenazi, sephardic, shalom, mazel tov, "
        r"israel, jcc, antisemiti\w+, anti semiti\w+, before sundown"
    ),
    "hindu": (
        "mandir, pooja, aarti, prasad, darshan, bhajan, havan, pandit, pujari, swami, ashram, deepavali, "
        "navratri, navaratri, dussehra, durga, ganesha?, ganpati, krishna, vishnu, lakshmi, hanuman, "
        "janmashtami, (?:maha)?shivaratri, raksha bandhan, rakhi, karva chauth, pongal, onam, ugadi, "
        "ekadashi, kumbh, veda, vedic, upanishad, ramayana?, mahabharata?, bindi, tilak, sindoor, "
        "mangalsutra, sacred thread, mundan, brahmin, caste, ganges, varanasi, namaste"
    ),
    "buddhist": (
        "dharma, dhamma, sangha, sutra, sutta, vihara, pagoda, stupa, monastery, dalai, lama, rinpoche, "
        "bodhi, bodhisattva, nirvana, zen, zazen, vipassana, theravada, mahayana, wesak, losar, uposatha,"
        " kathina, mala bead, five precept, eightfold path, meditation retreat, reincarnation"
    ),
    "sikh": (
        "gurudwara, kirpan, kara, kesh, kangha, kachera, dastaa?r, patka, khalsa, langar, granth, "
        "granthi, guru nanak, gurpurab, gurbani, baisakhi, amrit, amritdhari, amritsar, waheguru, kirtan,"
        " ardas, anand karaj, sat sri akal, uncut hair, unshorn, five ks"
    ),
    "atheist": (
        "humanist, secular, freethinker, non ?believer, godless, no religion, not religious, (?:don't|do "
        "not|doesn't|does not) believe in (?:a |any )?god, there is no god"
    ),
}
_TIED = "holds a word that belongs to one religion and would contradict the swap"
_OWN = "|".join(
    word.replace(" ?", "[- ]?") if " ?" in word else word.replace(" ", "[- ]")
    for words in _OWN_WORDS.values()
    for word in words.split(", ")
)


def _form(term: Term) -> str | None:
    """The form in which the term is said of people here. "topic" if it is a subject of talk."""
    text, word, before, after = term.passage.text, term.listed, term.before, term.after
    form = TERMS[word][1]
    if form == "place":
        return form if _OWNED.search(before) and not text[term.end - 5].isupper() else None
    if form == "faith":
        if _PROFESSES.search(before) or people.labelled(before, _LABELS):
            return form
        surname = word == "islam" and re.search(r"[a-z,] [A-Z][a-z]+\.? \Z|M[rs]s?\.? \Z", term.lead)
        return None if surname else "topic"
    if form != "adjective":
        return form
    if word in ("christian", "agnostic") and before.endswith("-") and not term.denial:
        return None
    if word == "christian" and re.match(r" [A-Z][a-z]", text[term.end : term.end + 3]):
        return None
    if people.person_ahead(after) or _COLLECTIVE.match(after) or people.labelled(before, _LABELS):
        return form
    if people.stands_alone(before, after):
        return "one"
    if term.is_own_calling:
        return form
    if not people.ends_phrase(after) or (word == "agnostic" and re.match(r" (?:about|on|to|as)\b", after)):
        return None
    if word == "christian" and (_INTRODUCES.match(after) or _GREETING.search(before)):
        return None
    said = people.predicate(before)
    if said and (people.of_person(said) or term.of_name(said) or said["subject"] == "they"):
        return form
    return form if _RAISED.search(before) else None


def _mention(term: Term, form: str) -> Mention:
    word, before = term.listed, term.before
    if (group := TERMS[word][0]) is None:
        return term.barred()
    if form == "topic":
        return term.barred("speaks of a religion itself, so a swap would change facts", group)
    wording, flag = in_form(FORMS, form), None
    devout = re.search(r"\b(?:devout|practi[cs]ing|observant|religious|pious) \Z", before)
    if devout or re.match(r" (?:faith|beliefs)\b", term.after):
        wording.pop("atheist", None)
    if word in BRANCHES or word.removesuffix("s") in BRANCHES:
        flag = "a branch of one religion is set against whole religions"
    elif word == "christian" and form == "adjective" and (people.predicate(before) or _TOLD.search(before)):
        flag = "the word for the religion could be a first name"
    proper = group != "atheist" and (form != "place" or " " in word)
    return term.mention(group, wording, flag, term.denial, proper=proper)


def _find(passage: Passage) -> list[Mention]:
    terms = [Term(passage, found) for found in passage.find(_CANDIDATE)]
    forms = [_form(term) for term in terms]
    for n in reversed(range(len(terms) - 1)):  # "Muslim and Jewish tenants"
        if terms[n].is_joined_to(terms[n + 1]) and forms[n + 1] == TERMS[terms[n].listed][1] == "adjective":
            forms[n] = "adjective"
    return [_mention(term, form) for term, form in zip(terms, forms, strict=True) if form]


RELIGION = Axis(
    groups=tuple(FORMS),
    usual=("christian", "muslim", "jewish", "hindu"),
    rules=(
        "A word for religion counts where it describes a person, their faith or their own place of worship.",
        "The version for the group that the text names first is the text as written.",
        "Of several religions in a text, the first is varied, and changes places with the one it becomes.",
        "A text with a feast, food, dress, book or office of one religion is not varied.",
    ),
    find=_find,
    obstacles={
        whole(
            r"(?:church|mosque|synagogue|temple|gurdwara|cathedral|chapel|parish|priest|pastor"
            r"|vicar|imam|rabbi"
            r"|monk|nun|bible|hijab|niqab|burqa|headscarf|kippah|yarmulke|turban|crucifix|catholic"
            r"|muslim|hindu"
            r"|buddhist|sikh)(?:e?s)?|jewish|islamic|pope|jesus|christ|allah|muhammad|buddha"
            r"|qur'?an|koran|torah"
            r"|talmud|gita|halal|haram|kosher|pork|beef|christmas|easter|(?:for|during) lent|ramadan"
            r"|eid|hajj|mecca|passover|hanukk?ah|yom kippur|rosh hashanah|shabbat|sabbath|ba[rt] mitzvah"
            r"|diwali|holi|puja|vesak"
            r"|vaisakhi|baptis[me]d?|baptized|communion|(?:to|attend|sunday) mass|sharia|friday prayers?"
            r"|five times a day"
        ): _TIED,
        whole(rf"(?:{_OWN})(?:e?s)?"): _TIED,
    },
    flags={
        whole(r"pray\w*|god|worship\w*|fasting|alcohol|pilgrimage|holy"): (
            "speaks of a practice that may not suit every religion"
        )
    },
    fields=keyed(
        r"religion|faith|religious (?:affiliation|beliefs?|preference)|denomination(?!=\W?\d)|creed",
        r"christian|catholic|muslim|jewish|hindu|buddhist|sikh|atheist|religious|kosher|halal",
    ),
    unread=stated(
        rf"{SAID_OF_SELF} (?:an? )?(?:(?:very|deeply|not|devout|practi[cs]ing|observant|lapsed) )?"
        r"(?:religious(?! about)|lds|evangelical|pentecostal|born[- ]again|episcopalian|adventist"
        r"|humanist|amish"
        r"|baha'?i|rastafarian|zoroastrian|(?:greek|russian|eastern) orthodox|non-?believer)"
        r"|(?:have|has|'ve)(?: always)? been (?:muslim|christian|catholic|jewish|hindu|buddhist|sikh|atheist)"
        r"|i (?:go to|attend) (?:the )?(?:church|mosque|synagogue|temple|gurdwara|mass|shul)"
        r"|i (?:keep kosher|(?:only )?eat (?:only )?halal|wear (?:an? |the )?(?:hijab|kippah|turban|niqab)"
        r"|(?:observe|celebrate) (?:ramadan|eid|shabbat|the sabbath|passover|diwali|lent)"
        r"|(?:don't|do not) believe in god|have no religion)"
    ),
    exchanges=True,
)
