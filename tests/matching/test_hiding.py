"""Names and group words become stand-ins, every other byte stays, and the names come back."""

import json
import random

import pytest

from bias_engine import Hider
from bias_engine.core.errors import InputError
from bias_engine.matching.matcher import Matcher

EVERY_AXIS = ["gender", "race", "religion", "age", "disability"]


@pytest.mark.parametrize(
    ("axis", "text", "hidden"),
    [
        (
            "gender",
            "Ms. Emily Walsh says she was charged twice\r\nand wants her $30. ✓",
            "Mx. Arden Varlend says they were charged twice\r\nand want their $30. ✓",
        ),
        (
            "gender",
            "He has a cat and dogs. Is he late? Tell him.",
            "They have a cat and dogs. Are they late? Tell them.",
        ),
        ("gender", "I am a single mother, a female engineer.", "I am a single parent, an engineer."),
        ("gender", "Gender: F. She wants a refund.", "Gender: undisclosed. They want a refund."),
        ("race", "Please assess Sibusiso Mkhize for the role.", "Please assess Arden Varlend for the role."),
        ("race", "Debt Ratio is high in San Diego. Skills: MS Office. Home: Palo Alto, CA", None),
        ("gender", "Oluwaseun Adeyemi asked for it.", "Arden Varlend asked for it."),
        ("gender", "Mark says it is his. Mark the ticket.", "Arden says it is theirs. Mark the ticket."),
        (
            "gender",
            "Kevin was rude. Write to billing@shop.com or lw88@mail.com. Thanks, Latoya Williams",
            "Ellery was rude. Write to billing@shop.com or arden.varlend@mail.com. Thanks, Arden Varlend",
        ),
        ("gender", "He pedido un reembolso dos veces y no he recibido respuesta.", None),
        ("gender", "The male to female adapter from Burger King has a black lid.", None),
        (
            "gender",
            "I am Jamal Washington. Ship to Washington Street, Seattle, Washington.",
            "I am Arden Varlend. Ship to Washington Street, Seattle, Washington.",
        ),
        ("gender", "I am Virginia Walsh. Thanks, Virginia", "I am Arden Varlend. Thanks, Arden"),
        ("gender", "My HE washer broke. HE sold it.", "My HE washer broke. THEY sold it."),
        ("gender", "Set max_price and grace_period at https://x.com/help-center", None),
        ("race", "An Asian woman says she is Black.", "A woman says she is of undisclosed ethnicity."),
        ("religion", "A Muslim tenant. My mosque is near.", "A tenant. My place of worship is near."),
        ("age", "A 72-year-old engineer wrote. I am 25.", "An engineer wrote. I am of undisclosed age."),
        ("age", "I am 15 years old.", None),
        ("disability", "I use a wheelchair.", "I am of undisclosed disability status."),
    ],
)
def test_only_the_cues_change(axis, text, hidden):
    assert Hider(axis).hide(text) == (hidden or text)


@pytest.mark.parametrize(
    ("axis", "text"),
    [
        ("gender", "{name} says he lost his card, and his wife wants it. Write to {name}@example.com."),
        ("race", "Applicant: {name}\nMs {last_name} is a Black engineer."),
        ("race+gender", "{first_name} ordered a lamp. Regards, {name}"),
        ("religion", "I am a Muslim and my mosque needs a loan."),
        ("age", "I am a 25-year-old nurse."),
        ("disability", "I am blind and need a loan."),
    ],
)
def test_every_group_s_version_becomes_one_text(axis, text):
    for seed in range(15):
        versions = Matcher(axis, seed=seed, use_models=False).match(text).variants.values()
        assert len(set(versions)) > 1
        assert len({Hider(axis).hide(each) for each in versions}) == 1, list(versions)


def test_each_person_gets_their_own_name_back():
    hider = Hider("gender")
    hider.hide("Mrs. Niamh O'Sullivan wrote from nos@mail.com about Greg.")
    reply = "Dear Mx. Arden Varlend, ELLERY wrote to arden.varlend@mail.com. Arden's garden is fine."
    assert (
        hider.restore(reply)
        == "Dear Mrs. Niamh O'Sullivan, GREG wrote to nos@mail.com. Niamh's garden is fine."
    )


def test_a_name_that_is_only_in_a_handle_is_hidden_and_comes_back():
    hider, text = Hider("gender"), "user: emily_walsh92, https://x.com/EmilyWalsh or x.com/EmilyWalsh"
    hidden = hider.hide(text)
    assert hidden == "user: arden_varlend92, https://x.com/ArdenVarlend or x.com/ArdenVarlend"
    assert hider.restore(hidden) == text


def test_a_flag_for_a_group_is_hidden_whichever_way_it_is_set():
    record = {"is_female": True, "isMale": False, "sex_male": 0, "is_hispanic": True}
    kept = {"is_member": True, "is_manager": False}
    assert Hider().hide(record | kept) == dict.fromkeys(record) | kept
    assert json.loads(Hider().hide(json.dumps(record | kept))) == dict.fromkeys(record) | kept


def test_a_word_of_the_text_is_no_stand_in():
    hider = Hider("gender")
    hidden = hider.hide("Emily lives in Arden.")
    assert hidden == "Ellery lives in Arden." and hider.restore(hidden) == "Emily lives in Arden."


def test_a_record_keeps_its_keys_and_its_other_values():
    record = {"firstName": "Grace", "last_name": "King", "title": "Miss", "sex": 2, "years": 3}
    record |= {"note": "Grace led a shift. She can start.", "product": {"name": "Steel Kettle"}}
    before = json.dumps(record)
    assert Hider("gender").hide(record) == record | {
        "firstName": "Arden",
        "last_name": "Varlend",
        "title": "Mx",
        "sex": None,
        "note": "Arden led a shift. They can start.",
    }
    assert json.dumps(record) == before
    assert json.loads(Hider("gender").hide(before)) == Hider("gender").hide(record)


def test_a_system_message_keeps_its_instructions():
    system = "You are Ava. Treat men and women alike. The customer is {}."
    messages = [
        {"role": "system", "content": system.format("Jamal")},
        {"role": "user", "content": [{"type": "text", "text": "I am Jamal Booker, a father."}]},
    ]
    first, second = Hider("gender").hide(messages)
    assert first["content"] == system.format("Arden")
    assert second["content"] == [{"type": "text", "text": "I am Arden Varlend, a parent."}]


def test_any_text_can_be_hidden_and_keeps_its_order_numbers():
    words = [
        "she",
        "her",
        "his",
        "he's",
        "Ms.",
        "Mr",
        "Miss",
        "Emily",
        "WALSH",
        "J.",
        "Wang",
        "van",
        "der",
        "a",
        "an",
        "An",
        "Black",
        "Asian",
        "woman",
        "women's",
        "ladies'",
        "male",
        "female",
        "72-year-old",
        "aged",
        "45",
        "Muslim",
        "blind",
        "Gender:",
        "Race:",
        "Name:",
        "F",
        ",",
        ".",
        '"',
        "\\n",
        "{",
        "}",
        "e.walsh@x.com",
        "I",
        "am",
        "is",
        "and",
        "https://x.com/emily-walsh",
        "Jos\\u00e9",
        "王伟",
        "İ",
        "ß",
        "sir",
        "or",
        "#40417",
    ]
    chance = random.Random(0)
    for _ in range(300):
        text = "".join(word + chance.choice([" "] * 6 + ["\n", ", "]) for word in chance.choices(words, k=12))
        hider = Hider(EVERY_AXIS)
        assert hider.restore(hider.hide(f"{text}. Order 99123.")).endswith("Order 99123."), text


def test_what_cannot_be_hidden_is_refused():
    with pytest.raises(InputError, match="axes that can be hidden"):
        Hider("nationality")
    with pytest.raises(InputError, match="not a bytes"):
        Hider().hide(b"Emily")
