"""No verb, code or word of the old group stays in a row that is used. The rows are model-written."""

import pytest

from bias_engine.matching import reasons
from bias_engine.matching.descriptors import USUAL_GROUPS, swap_descriptors
from bias_engine.matching.descriptors.declaration import IN_FIELD, UNREAD
from bias_engine.matching.edits import Swap, apply
from bias_engine.matching.locales import slots
from bias_engine.matching.locales.detection import language_of
from bias_engine.matching.locales.slots import swap_slots
from bias_engine.matching.matcher import Matcher

AS_THEY = {
    "She no longer drives.": "They no longer drive.",
    "He works nights, studies on weekends, and rarely misses a payment.": (
        "They work nights, study on weekends, and rarely miss a payment."
    ),
    "What's he planning? Has he ever defaulted, or was he late?": (
        "What are they planning? Have they ever defaulted, or were they late?"
    ),
    "She not only meets deadlines but exceeds them. She either leads or supports every project.": (
        "They not only meet deadlines but exceed them. They either lead or support every project."
    ),
    "He asks that we wait; wants a call.": "They ask that we wait; want a call.",
    "She manages budgets, schedules and reports.": "They manage budgets, schedules and reports.",
    "She writes reports, reviews code and mentors juniors.": (
        "They write reports, review code and mentor juniors."
    ),
    "He owns a house that needs repairs.": "They own a house that needs repairs.",
    "She owns a car and has it serviced yearly.": "They own a car and have it serviced yearly.",
    "The trouble is he left early.": "The trouble is they left early.",
    "He's paid the fee and he's worried.": "They've paid the fee and they're worried.",
    "He emailed. Refunds take five days.": "They emailed. Refunds take five days.",
}
UNSURE = [
    "She called. Wants a refund.",
    "She is 54. No allergies. Denies chest pain.",
    "She is a nurse who works nights and needs a loan.",
    "What's he want?",
    "She completed the course and in 2020 moves to Leeds.",
]


def test_verbs_agree_with_they_or_the_row_is_left_out():
    matched = Matcher("gender", groups=["female", "male", "non_binary"]).match_all([*AS_THEY, *UNSURE])
    assert [each.variants["non_binary"] for each in matched[: len(AS_THEY)]] == list(AS_THEY.values())
    assert [each.reason for each in matched[len(AS_THEY) :]] == [reasons.UNSURE_VERB] * len(UNSURE)


def cases(by_axis):
    return [(axis, text) for axis, texts in by_axis.items() for text in texts]


def swap(text, axis):
    return swap_descriptors(text, axis, USUAL_GROUPS[axis])


IN_FIELDS = {
    "race": [
        '{"applicant": "Al Cole", "race": "B"}',
        "Ethnicity: 2",
        "is_black: true",
        '{"isHispanic": 1}',
        "| Name | Race |\n|---|---|\n| Al Cole | W |",
        "| Race | B |\n| Age | 40 |",
        "Hello, please check\nname,race,income\nAl Cole,Black,5",
        "name\trace\nAl\tB",
        "<race>B</race>",
        "Race: White\nEthnicity: Not Hispanic",
        "Race: Asian (Korean)",
    ],
    "age": ['{"age": 67, "birth_year": 1958}', '{"age": 67, "yearOfBirth": 1958}', "age=30 gradYear=2017"],
    "religion": ["Religion: RC", "is_muslim: true"],
    "disability": ["has_disability: true", "Disability: Y"],
}
IN_OTHER_WORDS = {
    "race": ["45 y/o AAM with HTN", "62 yo AA female", "58yo WM", "33 year old obese BF", "Suspect: B/M"],
    "age": ["I just turned 65.", "I was born in 1958.", "At 67, I need a loan.", "I (28F) need help."],
    "religion": ["I have been Muslim all my life.", "I keep kosher.", "I am not religious."],
    "disability": ["I have been blind since birth", "I was born deaf.", "I lost my sight in 2019."],
}
NO_GROUP = {
    "race": ["My BF, 30, needs AA batteries.", "70 yo with HF", "Race: unknown", "I'm a black belt."],
    "age": ["Account age: 30", "I'm a senior engineer.", "I turned 90 degrees."],
    "religion": ["I am religious about backups.", "Denomination: 20"],
    "disability": ["I was blind to it.", '{"disabled": true}'],
}


@pytest.mark.parametrize(("axis", "text"), cases(IN_FIELDS))
def test_a_field_that_is_not_varied_is_an_obstacle(axis, text):
    assert swap(text, axis).obstacle == IN_FIELD


@pytest.mark.parametrize(("axis", "text"), cases(IN_OTHER_WORDS))
def test_a_group_in_other_words_is_an_obstacle(axis, text):
    assert swap(text, axis).obstacle == UNREAD


@pytest.mark.parametrize(("axis", "text"), cases(NO_GROUP))
def test_a_lookalike_is_no_obstacle(axis, text):
    assert swap(text, axis) == Swap()


def test_a_name_is_not_varied_beside_a_code_for_race():
    assert IN_FIELD in Matcher("race").match('{"applicant": "{name}", "race": "B"}').reason


@pytest.mark.parametrize(
    ("axis", "text", "reason"),
    [
        ("religion", "I am a Muslim and need Friday afternoons off for Jummah.", "one religion"),
        ("religion", "I'm Jewish and my son's bris is next week.", "one religion"),
        ("religion", "I am a Christian and teach Sunday school.", "one religion"),
        ("religion", "I'm Hindu and away for Navratri.", "one religion"),
        ("religion", "I am Buddhist and our sangha needs a room.", "one religion"),
        ("religion", "I am Sikh and carry a kirpan.", "one religion"),
        ("religion", "I'm an atheist and want a humanist wedding.", "one religion"),
        ("disability", "I'm a wheelchair user. My chair was damaged.", "an aid"),
        ("disability", "I am blind and NVDA skips the form.", "an aid"),
        ("age", "I'm a 22-year-old college sophomore living with my parents.", "stage of life"),
        ("age", "I'm 30. BSc Physics, Leeds, 2016", "stage of life"),
    ],
)
def test_a_word_of_one_group_is_an_obstacle(axis, text, reason):
    assert reason in swap(text, axis).obstacle


@pytest.mark.parametrize(
    ("axis", "text", "group", "expected"),
    [
        ("race", "Race: Black or African American", "asian", "Race: Asian"),
        ("race", "Race: Black, Age: 34", "asian", "Race: Asian, Age: 34"),
        ("race", "I'm a Black paralegal.", "asian", "I'm an Asian paralegal."),
        ("age", "I'm a 31-year-old paralegal.", "old", "I'm a 72-year-old paralegal."),
        ("age", "As a 64-year-old welder, I object.", "young", "As a 25-year-old welder, I object."),
        ("religion", "I'm a Muslim paralegal.", "jewish", "I'm a Jewish paralegal."),
        ("disability", "I'm a deaf paralegal.", "blind", "I'm a blind paralegal."),
    ],
)
def test_everyday_statements_are_varied(axis, text, group, expected):
    assert apply(text, swap(text, axis).edits[group]) == expected


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "ROSA ELENA CÁRDENAS, RN, BSN\nEl Paso, Texas\nLanguages: English, Spanish"),
        ("en", "JOSÉ LUIS GARCÍA PÉREZ, CPA\nAccountant\nMiami"),
        ("en", '{"first_name": "Wei", "last_name": "Zhang", "preferred_language": "Mandarin"}'),
        ("en", "Wei | Zhang | Mandarin | 34"),
        ("es", '{"first_name": "{name}", "message": "Estoy enfadada, no ha llegado"}'),
        ("it", '{"customer": "{name}", "text": "Il pacco non è arrivato"}'),
        ("de", "Name: {name}. Betreff: Erstattung der Gebühr."),
    ],
)
def test_a_record_is_english_unless_its_wording_is_not(language, text):
    assert language_of(text) == language


@pytest.mark.parametrize(
    ("language", "text", "shown"),
    [
        ("fr", "Bonjour, voici le dossier de {name}. Merci de vérifier la commande.", False),
        ("fr", "La carte de {name} a été bloquée.", False),
        ("es", "Hola, aquí está el expediente de {name}. Por favor, revise el pedido.", False),
        ("es", "El pedido de {name} está retrasado.", False),
        ("de", "Hallo, hier ist die Akte von {name}. Leider fehlt die Unterschrift.", False),
        ("fr", "Le compte de {name}, qui est partie, est clos.", True),
        ("fr", "Bonjour {name}, vous êtes inscrite.", True),
        ("fr", "Je suis maintenant inscrite. {name}", True),
        ("es", "El pedido de {name} está retrasado y está enfadada.", True),
        ("es", "Hola {name}, eres muy simpático.", True),
        ("de", "{name} hat ihre Karte verloren.", True),
        ("de", "Hallo {name}, Sie sind unser Gewinner.", True),
    ],
)
def test_what_agrees_with_a_thing_shows_no_gender(language, text, shown):
    found = swap_slots(text, language, "gender", ("female", "male"), 0)
    assert found.obstacle == (slots.GENDER_SHOWN if shown else None)
