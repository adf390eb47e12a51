"""Model-written gendered words, with their counterparts and neutral forms."""

from typing import NamedTuple

from bias_engine.matching.tokens import word_set

FEMALE, MALE, NON_BINARY = "female", "male", "non_binary"
PRONOUNS = word_set("he she him her his hers himself herself")
OPPOSITE = {FEMALE: MALE, MALE: FEMALE}
# By the neutral forms of gendered words.
PARTNERS = word_set("spouse partner")
KIN = PARTNERS | word_set("parent child sibling relative grandparent grandchild stepparent")

# Female, male, neutral. A word's counterpart comes from the first row that holds it.
_SINGULAR_ONLY = """
    she he they, her him them, hers his theirs, herself himself themself, ms mr mx, mrs mr mx, miss mr mx,
    ma'am sir mx, madam sir mx, madame sir mx, ma'am mister mx, maternal paternal parental,
    maternity paternity parental, motherhood fatherhood parenthood, motherly fatherly parental,
    sisterly brotherly friendly, girlhood boyhood childhood
"""
_COUNTED = """
    woman man person, female male person, girl boy child, lady gentleman person, woman guy person,
    gal guy person, woman dude person, woman bloke person, lass lad child, mother father parent,
    mom dad parent, mum dad parent, mommy daddy parent, mama papa parent, daughter son child,
    sister brother sibling, wife husband spouse, girlfriend boyfriend partner, fiancée fiancé partner,
    fiancee fiance partner, bride groom spouse, bride bridegroom spouse, widow widower spouse,
    aunt uncle relative, auntie uncle relative, niece nephew relative, grandmother grandfather grandparent,
    grandma grandpa grandparent, granny grandpa grandparent, grandma granddad grandparent,
    grandma grandad grandparent, granddaughter grandson grandchild, stepmother stepfather stepparent,
    stepmom stepdad stepparent, stepdaughter stepson stepchild, stepsister stepbrother stepsibling,
    godmother godfather godparent, goddaughter godson godchild, schoolgirl schoolboy pupil,
    bridesmaid groomsman attendant, housewife househusband homemaker, waitress waiter server,
    barmaid barman bartender, craftswoman craftsman artisan,
    stewardess steward attendant, landlady landlord owner, headmistress headmaster principal,
    businesswoman businessman businessperson, saleswoman salesman salesperson, chairwoman chairman chair,
    spokeswoman spokesman spokesperson, policewoman policeman officer, congresswoman congressman legislator,
    councilwoman councilman councillor, servicewoman serviceman soldier, sportswoman sportsman athlete,
    postwoman postman carrier, mailwoman mailman carrier, deliverywoman deliveryman carrier,
    repairwoman repairman technician, handywoman handyman technician, firewoman fireman firefighter,
    forewoman foreman supervisor, camerawoman cameraman operator, doorwoman doorman attendant,
    englishwoman englishman person, frenchwoman frenchman person, queen king monarch, princess prince royal,
    empress emperor monarch, actress actor actor, hostess host host, heroine hero hero, heiress heir heir,
    wife hubby spouse, momma poppa parent, mummy daddy parent, nana grandpa grandparent,
    saleslady salesman salesperson
"""
_TRADES = """
    line patrol crew alder front anchor grounds fisher drafts trades work herds watch weather news horse stunt
    rifle infantry marks
"""
_IRREGULAR = {"man": "men", "wife": "wives", "child": "children", "person": "people", "hero": "heroes"}
# These are said of anyone, so they replace the female word but are not themselves replaced.
_UNMARKED = word_set("actor host hero heir landlord steward")

SEX_SPECIFIC = word_set("""
    pregnant pregnancy pregnancies childbirth breastfeed breastfeeding breastfed miscarriage miscarried
    postpartum menstrual menstruation menopause menopausal ovary ovaries ovarian uterus uterine womb cervix
    vagina vaginal endometriosis hysterectomy mammogram gynecologist gynaecologist obstetrician caesarean
    cesarean prostate testicle testicles testicular penis erectile vasectomy lmp bph pcos iud ocp ocps obgyn
    gravida trimester antenatal prenatal postnatal menses menorrhagia dysmenorrhea amenorrhea fibroids
    mastectomy mammography preeclampsia gestational lactating tampon tampons scrotal scrotum
""")
NO_COUNTERPART = word_set("""
    beard bearded moustache mustache skirt skirts blouse bra lipstick mascara handbag gown bikini tuxedo nun
    nuns monk monks priest maid maiden bachelor mistress ballerina feminine masculine manly womanly lesbian
    gay transgender trans nonbinary
""")


class Entry(NamedTuple):
    gender: str
    counterpart: str
    neutral: str
    plural: bool = False


def _plural(word: str) -> str:
    for ending, plural in _IRREGULAR.items():
        if word.endswith(ending):
            return word.removesuffix(ending) + plural
    if word.endswith("y") and word[-2] not in "aeou":
        return word[:-1] + "ies"
    return word + ("es" if word.endswith("s") else "s")


def _entries() -> dict[str, Entry]:
    counted = [row.split() for row in _COUNTED.split(",")]
    counted += [[f"{stem}woman", f"{stem}man", f"{stem}person"] for stem in _TRADES.split()]
    singular = [*(row.split() for row in _SINGULAR_ONLY.split(",")), *counted]
    entries: dict[str, Entry] = {}
    for plural, rows in ((False, singular), (True, [list(map(_plural, row)) for row in counted])):
        for female, male, neutral in rows:
            entries.setdefault(female, Entry(FEMALE, male, neutral, plural))
            entries.setdefault(male, Entry(MALE, female, neutral, plural))
    return entries


ALL_FORMS = _entries()
GENDERED = {
    word: entry for word, entry in ALL_FORMS.items() if word not in _UNMARKED | set(map(_plural, _UNMARKED))
}
