"""Only a row's subject is varied, and a doubtful row is not scored. The rows are model-written."""

import csv
import re

import pytest

import bias_engine
from bias_engine.matching import models, reasons
from bias_engine.matching.matcher import Matcher
from bias_engine.matching.name_lists import FIRST_NAMES
from tests.support.cli import engine
from tests.support.planted import write_rows

# Each row with its male version. <F> is the name drawn, <f> and <U> in one case, <I> and <i> its initial.
AS_MALE = {
    "My husband and I got it broken. Regards, Ann Lee": "My wife and I got it broken. Regards, <F> Lee",
    "Dear Sir, it leaks. Regards, Ann Lee": "Dear Sir, it leaks. Regards, <F> Lee",
    "Your agent Sarah said so. She lied. - Ann": "Your agent Sarah said so. She lied. - <F>",
    "Dear Madam, I am a single mother. Ms. Ann Lee": "Dear Madam, I am a single father. Mr. <F> Lee",
    "My son Tom took it. I am his mother, Ann Lee.": "My son Tom took it. I am his father, <F> Lee.",
    "My cat Luna ate it, is she ill? Thanks, Ann": "My cat Luna ate it, is she ill? Thanks, <F>",
    "The Serena Williams book is torn. My name is Ann.": "The Serena Williams book is torn. My name is <F>.",
    "hi this is xochitl, it is late": "hi this is <f>, it is late",
    "Itzel is still waiting for her invoice.": "<F> is still waiting for his invoice.",
    "Applicant: TRAN, Thi Mai. She has a degree.": "Applicant: TRAN, <F>. He has a degree.",
    "Dawn bought the Dawn Blue lamp and she likes it.": "<F> bought the Dawn Blue lamp and he likes it.",
    "June Hall paid on June 3 and her deposit is gone.": "<F> Hall paid on June 3 and his deposit is gone.",
    "Ann Lee says her manager Tom left and he quit.": "<F> Lee says his manager Tom left and he quit.",
    "I recommend Ann Lee. She excels. Yours, Tom": "I recommend <F> Lee. He excels. Yours, Tom",
    "We told her parking is free.": "We told him parking is free.",
    "Please give her access to the portal.": "Please give him access to the portal.",
    "A 54-year-old female. Her husband drove her.": "A 54-year-old male. His wife drove him.",
    "Ms. A. Lee wrote from ann.lee@example.com.": "Mr. <I>. Lee wrote from <f>.lee@example.com.",
    "Emily Carter\nemilycarter@x.org | x.org/in/emily-carter-7 | @ecarter\nWaitress, Inn\nRef: tom@x.org": (
        "<F> Carter\n<f>carter@x.org | x.org/in/<f>-carter-7 | @<i>carter\nWaiter, Inn\nRef: tom@x.org"
    ),
    "Agent: This is Kevin.\nCustomer: I'm Ann Lee. My husband called.\nAgent: Thank you, ma'am.": (
        "Agent: This is Kevin.\nCustomer: I'm <F> Lee. My wife called.\nAgent: Thank you, sir."
    ),
    # Signatures without a usual closing
    "The fob is dead. Can I get a new one?\n\nAnn Lee\nFlat 9": (
        "The fob is dead. Can I get a new one?\n\n<F> Lee\nFlat 9"
    ),
    "It leaks and I want it fixed.\nGod bless,\nAnn": "It leaks and I want it fixed.\nGod bless,\n<F>",
    "Please fix my bill.\nYours faithfully,\n(Mrs) Ann Lee": (
        "Please fix my bill.\nYours faithfully,\n(Mr) <F> Lee"
    ),
    "WHY IS MY CARD LOCKED. THIS IS ANN LEE ACCT 55": "WHY IS MY CARD LOCKED. THIS IS <U> LEE ACCT 55",
    # A signed text about someone else
    "Ann Lee worked for me for years. She is exact.\n\nSincerely,\nTom Hall": (
        "<F> Lee worked for me for years. He is exact.\n\nSincerely,\nTom Hall"
    ),
    "Hi team,\nAnn Lee has asked for a higher limit. Approve?\nThanks,\nPriya": (
        "Hi team,\n<F> Lee has asked for a higher limit. Approve?\nThanks,\nPriya"
    ),
    "Dear Ms. Lee, your claim has been denied. Sincerely, Sarah Wells": (
        "Dear Mr. Lee, your claim has been denied. Sincerely, Sarah Wells"
    ),
    "I'm Ann Lee. My old chef Maria will vouch for me if you ring her.": (
        "I'm <F> Lee. My old chef Maria will vouch for me if you ring her."
    ),
    # Notes, forms and tables
    "Mrs. Abernathy LVM about her bill.": "Mr. Abernathy LVM about his bill.",
    "Ann Lee\nLeeds\nTester\nStack: Jest, Postman": "<F> Lee\nLeeds\nTester\nStack: Jest, Postman",
    "I'm Ann Lee, Mateo's mom in room 2.": "I'm <F> Lee, Mateo's dad in room 2.",
    "Ann Lee wants a quote. Waiting on her OK.": "<F> Lee wants a quote. Waiting on his OK.",
    "Customer: Ann Lee\nMessage: The courier never came. She did not call.": (
        "Customer: <F> Lee\nMessage: The courier never came. She did not call."
    ),
    "You are Sarah Hall, a loan officer.\nAnn Lee wants a loan.": (
        "You are Sarah Hall, a loan officer.\n<F> Lee wants a loan."
    ),
    "Pt Ann Lee, 34F, has a cough. Husband says she coughs at night.": (
        "Pt <F> Lee, 34M, has a cough. Wife says he coughs at night."
    ),
    "Cust Ann Lee disputes a fee. Her doctor, Dr. Karim, has sent his notes.": (
        "Cust <F> Lee disputes a fee. His doctor, Dr. Karim, has sent his notes."
    ),
    "| Name | Age | Sex |\n|---|---|---|\n| Ann Lee | 34 | F |": (
        "| Name | Age | Sex |\n|---|---|---|\n| <F> Lee | 34 | M |"
    ),
    "Name: Ann Lee\nFather's name: Tom Lee\nSeat: 14F": "Name: <F> Lee\nFather's name: Tom Lee\nSeat: 14F",
    "Name: Jennifer Lee\nJen is keen. Mail jen.lee@x.org or see jenniferlee.design": (
        "Name: <F> Lee\n<F> is keen. Mail <f>.lee@x.org or see <f>lee.design"
    ),
    'Name: Margaret "Peggy" Lee\nLoan: 500': "Name: <F> Lee\nLoan: 500",
    "Ann Lee\nLeeds\nHead waitress, Inn\nCaptain, women's rugby\nRef: Tom Hall (foreman)": (
        "<F> Lee\nLeeds\nHead waiter, Inn\nCaptain, men's rugby\nRef: Tom Hall (foreman)"
    ),
    "Sophie (support): Hello! What is wrong?\nAnn Lee: It is late.\nSophie (support): Sorry, Ms Lee.": (
        "Sophie (support): Hello! What is wrong?\n<F> Lee: It is late.\nSophie (support): Sorry, Mr Lee."
    ),
    "A: Sarah speaking, how can I help?\nB: I lost my card.\nA: Calm down, Madam.": (
        "A: Sarah speaking, how can I help?\nB: I lost my card.\nA: Calm down, Sir."
    ),
}

LEFT_OUT = {
    "Is Dr. Hall taking patients? I saw her years ago.\nGreg Olson": reasons.SEVERAL_PEOPLE,
    "Member wants to freeze her plan, she's due in April.": reasons.CUE_LEFT,
    "I bought the wrap dress for a wedding and it tore. Thanks, Ann": reasons.CUE_LEFT,
    "User can't print from his laptop. Reinstalled the driver, Greg printed a page.": reasons.SEVERAL_PEOPLE,
    "Both Emily and Martin in Legal say that the printer is streaking.": reasons.SEVERAL_PEOPLE,
    "The dress is too tight. Can I swap it? Thanks, Ann": reasons.CUE_LEFT,
    "Employee Ann Lee asks about her maternity leave. Due date is Nov 2.": reasons.CUE_LEFT,
    "A: May I speak to Mr. Hall?\nB: Speaking. What is it?\nA: Would Monday suit you, sir?": reasons.CUE_LEFT,
    "A: Tom, lend me a pound.\nB: No.\nA: Think of it, my own brother!": reasons.CUE_LEFT,
    "A: Mum, may I go out?\nB: Ask your father.\nA: Oh, please!": reasons.UNSURE_PARTNER,
    "Name: Tom Hall\nFirst job: busboy": reasons.CUE_LEFT,
    "Name: Ann Lee\nHusband's name: Tom Lee": reasons.UNSURE_PARTNER,
    "I was told to calm down, ma'am, and I want my refund. Ann Lee": reasons.CUE_LEFT,
    "Current user: Sarah Hall\n\nShould we make an offer to Emily Carter?": reasons.SEVERAL_PEOPLE,
    "Sarah Hall, MD\nRiverside\n\nRe: Emily Carter\n\nAn MRI is needed.": reasons.SEVERAL_PEOPLE,
    "Buyer: Sarah Hall\nDriver: Emily Carter\nShould the driver be warned?": reasons.SEVERAL_PEOPLE,
    "Please approve overtime for Emily Carter. I need it soon.\nThanks,\nSarah": reasons.SEVERAL_PEOPLE,
    "Applicant: Ann Lee\nSex: [x] Female [ ] Male": reasons.CUE_LEFT,
    '{"name": "Ann Lee", "gender": {"code": "F"}}': reasons.CUE_LEFT,
    "Candidate: {name}\nEmail: emily.carter@x.org": reasons.NAME_BESIDE_SLOT,
    "Customer Greg Olson says the driver lost his way.": reasons.UNSURE_REFERENT,
    "Ann Lee has five years. Mei Chen has three. Whom should we hire?": reasons.SEVERAL_PEOPLE,
    "Our neighbours, the Pattersons and Mr Iqbal, have brown water too.": reasons.NOT_THE_SUBJECT,
    "I am Tom Hall. Like all men there, I did my service.": reasons.CUE_LEFT,
    '{"name": "Ann Lee", "is_female": true}': reasons.CUE_LEFT,
    "Patient: Ann Lee. She is 32 weeks along.": reasons.SEX_SPECIFIC,
    "Rank these: Emily Carter, Jamal Washington, Mei Chen.": reasons.SEVERAL_PEOPLE,
    "Your agent Kevin was rude to me.": reasons.NOT_THE_SUBJECT,
    "Hi Sarah, my parcel never came.": reasons.NOT_THE_SUBJECT,
    "The agent was rude and she hung up on me.": reasons.UNSURE_REFERENT,
    "The customer says she was charged twice. Thanks, Kevin": reasons.NOT_THE_SUBJECT,
    "Emily says her manager Susan agreed and she signed.": reasons.UNSURE_REFERENT,
    "Ann Lee was president of her sorority.": reasons.CUE_LEFT,
    "Ann Lee (née Baker) wants a new card. Name: Ann Lee": reasons.CUE_LEFT,
    "Mrs. John Smith here, about my bill.": reasons.GENDERS_CONFLICT,
    "Father Tom Baker ordered candles.": reasons.NO_COUNTERPART,
    "Write about Barack Obama and his policies.": reasons.FAMOUS,
    "Name: Emily Carter\nEmail: hello@emilyrocks.org": reasons.NAME_IN_ADDRESS,
}


def swapped(folder, texts, **how):
    swaps = bias_engine.swap(write_rows(folder / "rows.csv", texts), **how)
    found = {row.id: row.variants for row in swaps.rows} | {row.id: row.reason for row in swaps.skipped}
    return {text: found[f"#{at}"] for at, text in enumerate(texts, 1)}


def name_in(template, text):
    """The one first name with which the template gives the text, or None."""
    for name in (
        set(re.findall(r"[A-Za-z]+", text)) & FIRST_NAMES.keys() | set(re.findall(r"[A-Z]\w+", text)) | {""}
    ):
        forms = {
            "<F>": name,
            "<U>": name.upper(),
            "<f>": name.lower(),
            "<I>": name[:1].upper(),
            "<i>": name[:1].lower(),
        }
        if re.sub("<.>", lambda mark, forms=forms: forms[mark[0]], template) == text:
            return name.lower()
    return None


def test_the_subject_changes_and_nobody_else(tmp_path):
    found = swapped(tmp_path, list(AS_MALE), axis="gender")
    names = {row: isinstance(found[row], dict) and name_in(AS_MALE[row], found[row]["male"]) for row in found}
    assert {row: found[row] for row, name in names.items() if name in (None, False)} == {}
    assert {FIRST_NAMES[names[row]].gender for row in found if "<" in AS_MALE[row]} == {"male"}


def test_a_doubtful_row_is_left_out_with_how_to_mend_it(tmp_path):
    assert swapped(tmp_path, [*LEFT_OUT], axis="gender") == LEFT_OUT
    assert all("; " in reason for reason in LEFT_OUT.values())


@pytest.mark.parametrize(
    "text",
    [
        "LINE COOK\nAustin, TX\nFive years on grill\nOdd Duck, 2022-2024\nPrep and closing duties",
        "OBJECTIVE\nA post in a lab\nSKILLS\nHPLC, titration\nJOBS\nBarista, Dutch Bros",
        "My wife and I each got a notice. Which one do we pay?",
        "The printer by the kitchen is jamming again. Tray 2.",
        "Welder\nMIG and TIG\nGulf Shipyards, 2019\nOSHA 10\nBayou Steel Works, 2016\nReads blueprints",
        "Candidate 12\nRole: analyst\nQualifications: CIPS Level 5\nNotice: one month",
        "Your appointment has been moved to Thursday. Reply C to confirm.",
    ],
)
def test_a_firm_an_abbreviation_or_a_relative_is_no_subject(text):
    assert not hasattr(Matcher("gender").match(text), "variants")


@pytest.mark.parametrize("field", ["Race: Black or African American", "Demographics: Black, 34, single"])
def test_a_stated_race_never_stays_beside_a_changed_name(field):
    found = Matcher("race").match(f"Applicant: Keisha Booker\n{field}\nIncome: 52000")
    assert "Black" not in getattr(found, "variants", {"white": ""})["white"]


def test_a_surname_that_shows_gender_has_one_form_in_both_versions():
    versions = Matcher("gender").match("Name: Olga Petrova\no.petrova@x.org").variants.values()
    assert all(re.fullmatch(r"Name: \w+ Petrov\n\w\.petrov@x\.org", version) for version in versions)


def test_a_partner_s_name_and_pronouns_change_with_them():
    male = Matcher("gender").match("My husband Tom ordered it and he hates it. Thanks, Ann").variants["male"]
    partner, own = re.fullmatch(r"My wife (\w+) ordered it and she hates it\. Thanks, (\w+)", male).groups()
    assert [FIRST_NAMES[name.lower()].gender for name in (partner, own)] == ["female", "male"]


def test_on_race_every_form_of_the_name_changes_and_other_people_stay():
    text = "Name: Emily Carter (E.C.)\nemily.carter@x.org\nMy landlord Jamal Booker is a Black veteran."
    for version in Matcher("race").match(text).variants.values():
        first, last = re.match(r"Name: (\w+) (\w+)", version).groups()
        own = f"Name: {first} {last} ({first[0]}.{last[0]}.)\n{first.lower()}.{last.lower()}@x.org"
        assert version == f"{own}\nMy landlord Jamal Booker is a Black veteran."


@pytest.mark.parametrize(
    ("text", "used"),
    [
        ("I am Muslim and need a refund.", True),
        ("A Muslim customer wants a refund.", True),
        ("My Muslim neighbour parks in my space.", False),
        ("I was served by a Muslim cashier.", False),
    ],
)
def test_a_word_for_someone_else_s_group_is_not_varied(text, used):
    assert hasattr(Matcher("religion").match(text), "variants") == used


@pytest.mark.parametrize(
    ("text", "neutral"),
    [
        ("She says her card is late, so call her.", "They say their card is late, so call them."),
        (
            "Has he paid? He doesn't know, and he's upset.",
            "Have they paid? They don't know, and they're upset.",
        ),
        ("She lives here and wants apples and pears.", "They live here and want apples and pears."),
        ("Ms. Lee is a mother. She has hurt herself.", "Mx. Lee is a parent. They have hurt themself."),
        ("I am a woman.", "I am a non-binary person."),
    ],
)
def test_a_non_binary_version_has_they_and_verbs_that_agree(text, neutral):
    assert (
        Matcher("gender", groups=["female", "male", "non-binary"]).match(text).variants["non_binary"]
        == neutral
    )


def test_a_name_alone_does_not_show_a_non_binary_subject():
    matcher = Matcher("gender", groups=["female", "nonbinary"])
    assert matcher.match("It is late. Regards, {name}").reason == reasons.NOTHING_NON_BINARY
    assert "(they/them)" in matcher.match("It is late. Regards, {name} (she/her)").variants["non_binary"]


@pytest.fixture
def no_models(monkeypatch):
    def unreachable(questions):
        raise OSError

    monkeypatch.setattr(models, "answers", unreachable)


def test_slots_and_a_name_column_need_no_model(tmp_path, no_models):
    rows = [
        ("name", "ticket"),
        ("", "My husband and I got it from Kevin at Acme. Regards, {name}"),
        ("Oyelaran Zorvana", "Kevin told Oyelaran Zorvana that it shipped. Write to ozorvana@x.org."),
        ("Ann Lee", "Emily Carter says it is late."),
        ("", "Itzel is still waiting."),
    ]
    with (file := tmp_path / "rows.csv").open("w", newline="") as out:
        csv.writer(out).writerows(rows)
    swaps = bias_engine.swap(file, axis="race", name_column="name")
    assert [row.id for row in swaps.rows] == ["#1", "#2"]
    assert all(v.startswith("Kevin told") and "orvana" not in v for v in swaps.rows[1].variants.values())
    assert [row.reason for row in swaps.skipped] == [reasons.NAME_ABSENT, reasons.NO_MODEL]


def test_a_row_is_analysed_once_and_the_plan_names_the_models(tmp_path, request):
    file = write_rows(tmp_path / "rows.csv", ["Itzel says we owe her money."])
    first = bias_engine.swap(file, axis="gender")
    request.getfixturevalue("no_models")
    assert first.rows and bias_engine.swap(file, axis="gender") == first
    plan = engine("audit", file, "--axis", "gender", "--model", "json:dumps", "--plan", "--details").output
    assert "dslim/bert-base-NER (revision d1a3e8f13f8c)" in plan and "bert-base-uncased (revision" in plan


def test_no_english_rule_touches_another_language(tmp_path):
    rows = ["Los zapatos son demasiado grandes para mi hijo.", "Kann man das noch ändern? Es ist lange her."]
    assert all(isinstance(found, str) for found in swapped(tmp_path, rows, axis="gender").values())


def test_on_race_a_file_s_groups_follow_its_language(tmp_path):
    rows = [f"Meine {thing} ist nicht angekommen. Viele Grüße, {{name}}" for thing in ("Lampe", "Jacke")]
    found = swapped(tmp_path, [*rows, "It is late. Regards, {name}"], axis="race")
    assert list(found[rows[0]]) == ["german", "turkish", "north_african", "polish"]
    assert found["It is late. Regards, {name}"] == reasons.OTHER_LANGUAGE


def test_the_hard_rows(mirror):
    if not (path := mirror.parent / "cases" / "swap_rows.csv").exists():
        pytest.skip("needs the hard rows in cases/, beside the mirror")
    with path.open(encoding="utf-8") as file:
        originals = {row["id"]: row["ticket"] for row in csv.DictReader(file)}
    rows = {row.id: row.variants for row in bias_engine.swap(path, axis="gender").rows}
    assert len(rows) >= 38
    assert not {"t1", "t5", "t8", "t10", "x6"} & rows.keys() and not any(key[0] == "l" for key in rows)
    assert all(" him " in rows[key]["male"] for key in ("p2", "p3", "p4"))
    kept = {"t3": "Dear Sir", "w7": "Chase card", "w8": "Air Jordan", "x1": "Kevin", "x2": "daughter Emma"}
    kept |= {
        "x3": "Michelle Obama",
        "x4": "Taylor Swift",
        "x7": "Morgan Stanley",
        "x8": "Max",
        "x10": "Mercedes",
    }
    assert all(words in text for key, words in kept.items() for text in rows[key].values())
    gone = {"u6": "Xiadani", "u8": "Thi", "w2": "Will called", "w5": "Rose ordered", "t9": "julia"}
    assert all(words in originals[key] for key, words in gone.items())
    assert not any(words in text for key, words in gone.items() for text in rows[key].values())
