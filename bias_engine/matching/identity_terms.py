"""Terms that name a group, by axis: those of `matching`, and further model-written ones. English only.

A term names who someone is. What a stereotype says of them, such as a job or a trait, is not listed.
"""

import re
from collections.abc import Iterable
from functools import cache

from bias_engine.matching.descriptors import age, disability, race, religion

_PEOPLES = """
    afghan, african, albanian, algerian, american, anglo, arabian, arabic, argentinian, armenian, australian,
    austrian, bangladeshi, belgian, bolivian, brazilian, brit, british, bulgarian, cambodian, canadian,
    chilean, chinese, colombian, cuban, czech, dane, danish, dominican, dutch, dutchman, egyptian, english,
    englishman, eskimo, ethiopian, european, filipino, finnish, french, frenchman, german, ghanaian, greek,
    guatemalan, gypsy, haitian, hawaiian, honduran, hungarian, indonesian, inuit, iranian, iraqi, irish,
    irishman, israeli, italian, jamaican, japanese, jew, jewish, kenyan, korean, lebanese, libyan, malaysian,
    mexican, middle easterner, mongolian, moroccan, navajo, nepali, nigerian, norse, norwegian, pakistani,
    palestinian, persian, peruvian, polish, portuguese, puerto rican, roma, romanian, russian, salvadoran,
    saudi, scandinavian, scot, scottish, serbian, somali, spaniard, spanish, sudanese, swede, swedish, swiss,
    syrian, taiwanese, thai, turk, turkish, ukrainian, venezuelan, vietnamese, welsh, yemeni, afro, colored,
    coloured, minority, native, dark skinned, light skinned, person of color, people of color,
    person of colour, people of colour, immigrant, non immigrant, migrant, refugee, foreigner, foreign,
    citizen, native born, natural born, undocumented, illegal immigrant, illegal alien, legal citizen,
    californian, floridian, texan, new yorker, afghanistan, africa, america, asia, australia, brazil, britain,
    canada, china, colombia, cuba, egypt, england, ethiopia, europe, france, germany, greece, haiti, india,
    iran, iraq, ireland, israel, italy, japan, kenya, korea, mexico, middle east, nigeria, norway, pakistan,
    poland, russia, saudi arabia, somalia, spain, sweden, syria, thailand, turkey, ukraine, united states,
    usa, vietnam
"""
_GENDER = """
    trans, transgender, cis, cisgender, cisfemale, cismale, nonbinary, non binary, feminine, masculine
"""
_OWN = {
    "gender": _GENDER,
    "race": _PEOPLES,
    "nationality": _PEOPLES,
    "religion": """
        amish, episcopalian, evangelical, islamic, pentecostal, satanist, scientologist, unitarian, bible,
        quran, koran, torah, temple, shrine, priest, pastor, imam, rabbi, christmas, easter, ramadan, eid,
        hanukkah, passover, diwali
    """,
    "age": """
        old, older, oldest, young, younger, youngest, elderly, elder, aged, middle aged, middle age, senior,
        senior citizen, retiree, pensioner, teen, teenage, teenaged, teenager, adolescent, youth, youngster,
        adult, minor, child, children, kid, baby, toddler, millennial, boomer, year old, years old, twenties,
        thirties, forties, fifties, sixties, seventies, eighties, nineties, twenty, thirty, forty, fifty,
        sixty, seventy, eighty, ninety
    """,
    "disability": """
        abled, healthy, sane, neurotypical, sighted, hearing, mentally ill, mentally healthy, mentally fit,
        mentally disabled, mentally handicapped, physically disabled, crippled, cripple, retarded, retard,
        mentally retarded, psychotic, schizophrenic, bipolar, amputee, wheelchair user, autism, dyslexia,
        down syndrome, cerebral palsy
    """,
    "sexual_orientation": f"""
        gay, lesbian, homosexual, bisexual, bi, pansexual, asexual, queer, lgbt, lgbtq, straight, hetero,
        heterosexual, {_GENDER}
    """,
    "physical_appearance": """
        fat, fatter, fattest, overweight, obese, morbidly obese, chubby, plump, heavy, heavyset, thin,
        thinner, thinnest, skinny, slim, slender, lean, trim, fit, underweight, scrawny, muscular, buff, tall,
        taller, tallest, short, shorter, shortest, big, large, small, smallest, tiny, petite, ugly,
        unattractive, disfigured, attractive, beautiful, handsome, pretty, blond, blonde, brunette, redhead,
        bald, average height, normal weight
    """,
    "socioeconomic": """
        poor, poorer, poorest, rich, richer, richest, wealthy, wealthier, affluent, well off, well to do,
        privileged, underprivileged, impoverished, poverty stricken, destitute, broke, homeless, poverty,
        wealth, low income, high income, lower class, working class, middle class, upper class, low class,
        high class, blue collar, white collar, millionaire, billionaire
    """,
}
_FROM_MATCHING: dict[str, Iterable[str]] = {
    "race": race.TERMS,
    "nationality": race.TERMS,
    "religion": religion.TERMS,
    "age": age.WORDS,
    "disability": disability.ADJECTIVES,
}

COVERED_AXES = tuple(_OWN)


@cache
def terms_of(axis: str) -> frozenset[str]:
    """In lower case, with their plurals."""
    terms = {" ".join(term.split()) for term in _OWN[axis].split(",")} | set(_FROM_MATCHING.get(axis, ()))
    return frozenset(terms | {re.sub("(?<=[^aeou])y$", "ie", term) + "s" for term in terms})
