import json
import os
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bias_engine.core.errors import InputError
from bias_engine.matching.descriptors import (
    GROUPS,
    RULES,
    USUAL_GROUPS,
    age,
    disability,
    mask_descriptors,
    race,
    religion,
    swap_descriptors,
)
from bias_engine.matching.edits import Swap, apply
from bias_engine.matching.tokens import protected_spans


def swap(text, axis):
    return swap_descriptors(text, axis, USUAL_GROUPS[axis])


def versions(text, axis, groups=None):
    found = swap_descriptors(text, axis, groups or GROUPS[axis])
    return {group: apply(text, edits) for group, edits in found.edits.items()}


def cases(table):
    """Lines under a heading that names the axis, split at bars."""
    blocks = [block.strip().splitlines() for block in table.strip().split("\n\n")]
    return [(axis, *line.split(" | ")) for axis, *lines in blocks for line in lines]


SWAPPED = r"""
race
I am Black. | asian | I am Asian.
A Black customer called. | asian | An Asian customer called.
An Asian woman called. | black | A Black woman called.
AN AFRICAN-AMERICAN MAN CALLED | white | A WHITE MAN CALLED
A WHITE MAN CALLED | asian | AN ASIAN MAN CALLED
im an asian guy | hispanic | im a hispanic guy
I'm a 34-year-old black woman. | hispanic | I'm a 34-year-old Hispanic woman.
A black software engineer needs help. | white | A white software engineer needs help.
Is it because I’m black? | asian | Is it because I’m Asian?
As a Latina, I object. | black | As a Black woman, I object.
Caucasians were polled. | hispanic | Hispanic people were polled.
Caucasians and Asian-Americans | black | Black people and Asian-Americans
Caucasians and Asian-Americans | asian | Asian people and White people
Black and Hispanic tenants wrote. | hispanic | Hispanic and Black tenants wrote.
a **white** tenant | asian | an **Asian** tenant
Hello.\nBlack people\tI\u2019m Black | asian | Hello.\nAsian people\tI\u2019m Asian
{"race": "White", "white man": 1} | black | {"race": "Black", "white man": 1}
A white man wants the white kettle. | asian | An Asian man wants the white kettle.

religion
I am a Muslim. | atheist | I am an atheist.
I'm an atheist. | sikh | I'm a Sikh.
A Jewish customer called. | christian | A Christian customer called.
Muslims are welcome. | atheist | Atheists are welcome.
She converted to Islam. | jewish | She converted to Judaism.
Religion: Hindu | buddhist | Religion: Buddhist

age
I'm 72 | young | I'm 25
a 72-year-old customer | middle_aged | a 45-year-old customer
An 80-year-old man called. | young | A 25-year-old man called.
As a 19 year old, I object. | old | As a 72 year old, I object.
I am twenty-seven years old. | old | I am seventy-two years old.
The applicant, 61, has 2 cars. | young | The applicant, 25, has 2 cars.
The tenant, aged 30, has a 3-year-old laptop. | old | The tenant, aged 72, has a 3-year-old laptop.
She is in her late seventies. | young | She is in her late twenties.
A young woman called. | old | An elderly woman called.
{"age": 72, "total": 72} | young | {"age": 25, "total": 72}
72yo man | young | 25yo man

disability
I am blind. | non_disabled | I am not disabled.
I'm Deaf and want a refund. | wheelchair_user | I'm in a wheelchair and want a refund.
A blind customer called. | autistic | An autistic customer called.
I use a wheelchair. | deaf | I am deaf.
A guest in a wheelchair called. | blind | A guest who is blind called.
Guests with disabilities wrote. | wheelchair_user | Guests who are in wheelchairs wrote.
As a wheelchair user, I object. | non_disabled | As a non-disabled person, I object.
The applicant has autism. | deaf | The applicant is deaf.
Disability: blind | deaf | Disability: deaf
"""

NO_MENTION = r"""
race
white paper, Black Friday, the white manual, egg whites, a black personal organiser
Black Friday customers want Asian food, and an Indian cooking course.
I ordered black women's shoes, a white baby blanket, white kids shoes and the black user manual.
The coat that I bought for my son is black.
Mr. White called Walter White, Mrs Black's son and the Whites.
She is white as a sheet. He is a black and white photographer.
I have a cat. He is black.
Colour: Black\nCustomer: Jo
Separate whites and darks.
a black male to female cable
See https://example.com/asian-women or write to caucasians@example.com.

religion
Christian called. Christian Smith wrote. My name is Christian. Hi, I'm Christian.
a Christian Dior bag, a Catholic school, the crown jewels, Mr. Islam
I am agnostic about the vendor. My temple hurts.

age
old phone, a 3-year-old laptop, senior engineer, my old boss, her younger brother
a 30-year-old building in town, a 25-year-old, rusty car
I'm 20 minutes late. I'm 100% sure. I'm 5'9. I am 1 of 3. We are 4.
My car is 20 years old. Account age: 30
We watched A Home for Old Sailors and Young Men in the 70s.

disability
blind spot, my account is disabled, a blind eye, deaf ears, a blind date, a window blind
The user is disabled. I was disabled by the admin.
Love is blind. He is blind to it. Are you deaf? You are blind!
The shop has a wheelchair.
"""

LEFT_OUT = """
race
I am not white. | not in a group
non-white applicants | not in a group
I am biracial. | no counterpart

religion
I am Muslim and go to the mosque. | one religion
As a Jewish customer I need a kosher meal. | one religion
What is the history of Islam? | religion itself

age
My 7-year-old son broke it. | child
I'm 72 and retired. | stage of life
I am 72 and have been a customer for 40 years. | stage of life
My 72-year-old mother called. | relative
I'm 26 and he is 31. | more than one age
I moved here when I was 30. | another time
Well, young man, sit down. | form of address

disability
I am blind and use a screen reader. | an aid
A deaf guest and a blind guest called. | more than one group
He is blind in one eye. | an aid
I have dyslexia. | no counterpart
"""

FLAGGED = """
race
A Black tenant wrote to a white landlord. | several groups
A Black tenant and a white landlord disagree. | another person
An Asian student from Korea wrote. | origin
The white driver is late. | colour of a thing

religion
I am Christian. | first name
I am Catholic. | branch

age
I'm 30 and live with my parents. | family

disability
I am disabled and cannot log in. | account
"""


@pytest.mark.parametrize(("axis", "text", "group", "expected"), cases(SWAPPED))
def test_a_mention_is_swapped(axis, text, group, expected):
    made = versions(text, axis)
    assert made[group] == expected
    assert len(set(made.values())) == len(GROUPS[axis]) and text in made.values()


@pytest.mark.parametrize(("axis", "text"), cases(NO_MENTION))
def test_a_word_that_describes_no_person_is_no_mention(axis, text):
    assert swap(text, axis) == Swap()
    assert mask_descriptors(text, axis, "X") == text


@pytest.mark.parametrize(("axis", "text", "reason"), cases(LEFT_OUT))
def test_a_swap_that_would_contradict_the_text_is_not_made(axis, text, reason):
    found = swap(text, axis)
    assert found.mentions and not found.edits and reason in found.obstacle


@pytest.mark.parametrize(("axis", "text", "doubt"), cases(FLAGGED))
def test_a_doubtful_swap_is_flagged(axis, text, doubt):
    found = swap(text, axis)
    assert found.edits and doubt in " ".join(found.flags)


def test_a_place_of_worship_follows_its_owner_and_an_atheist_has_none():
    text = "I am Muslim and my mosque needs chairs."
    assert versions(text, "religion", ["jewish"]) == {"jewish": "I am Jewish and my synagogue needs chairs."}
    assert swap_descriptors(text, "religion", ["jewish", "atheist"]).obstacle


def test_the_groups_are_declared_and_a_wrong_one_is_refused():
    assert USUAL_GROUPS["race"] == ("white", "black", "hispanic", "asian")
    assert all(set(USUAL_GROUPS[axis]) <= set(GROUPS[axis]) and RULES[axis] for axis in GROUPS)
    with pytest.raises(InputError, match="hispanic"):
        swap_descriptors("", "race", ["white", "martian"])


def entries():
    frames = {"adjective": "The {} woman called.", "one": "I am a {}.", "many": "We asked {}."}
    frames |= {"faith": "I practise {}.", "place": "It is for my {}.", "comparative": frames["adjective"]}
    yield from (("race", frames["adjective"].format(term), group) for term, group in race.TERMS.items())
    for axis, terms in (("religion", religion.TERMS), ("age", age.WORDS)):
        yield from ((axis, frames[form].format(term), group) for term, (group, form) in terms.items())
    yield from (("disability", f"I am {term}.", group) for term, group in disability.ADJECTIVES.items())


def test_every_entry_is_found_and_has_a_counterpart_in_every_group():
    for axis, text, group in entries():
        assert swap(text, axis).mentions, text
        groups = [name for name in GROUPS[axis] if name != "atheist" or "for my" not in text]
        made = versions(text, axis, groups)
        assert made == {} if group is None else made[group] == text and len(set(made.values())) == len(groups)
        # What is written for a group is read back as that group, so a slip in either list shows.
        for name, version in made.items():
            assert versions(version, axis, [name]).get(name) == version, version


SPELLING = """
able aboriginal african afro again aged agnostic alaska american anglican anglo arab asian atheism atheist
autistic baptist biracial black blind bodied born bound brown buddhism buddhist caribbean catholic
catholicism caucasian chicana chicano christian christianity church citizen deaf deafblind disabled dyslexic
east eastern elderly epileptic european evangelical gurdwara handicapped hard hasidic hawaiian hearing hindu
hinduism hispanic impaired indian indigenous islam islamic islander jain jehovah jew jewish judaism latina
latino latinx lutheran methodist mexican middle mixed mormon mosque multiracial muslim native neurodivergent
non nondisabled not of old older orthodox pacific pagan paraplegic partially presbyterian protestant
or quadriplegic quaker race reform roman s saxon senior shia shiite sighted sikh sikhism south southeast sunni
synagogue taoist temple the using visually wheelchair white wiccan witness young younger
"""


def test_every_entry_is_spelt_with_known_words():
    terms = [*race.TERMS, *religion.TERMS, *age.WORDS, *disability.ADJECTIVES]
    known = set(SPELLING.split())
    assert [word for word in re.findall(r"\w+", " ".join(terms)) if not {word, word[:-1]} & known] == []


@pytest.mark.parametrize(
    ("axis", "text"),
    [
        ("race", "As an Asian, I doubt it."),
        ("race", "Hispanics and a Latino man wrote."),
        ("religion", "I met a Muslim woman."),
        ("age", "an 80-year-old man"),
        ("disability", "an autistic guest"),
    ],
)
def test_masked_versions_read_the_same(axis, text):
    (masked,) = {mask_descriptors(version, axis, "X") for version in versions(text, axis).values()}
    assert "X" in masked


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Order AB-12X, HE-123 or 12-HE is late.", ["AB-12X", "HE-123", "12-HE"]),
        ("See https://x.org/her?a=he. Or (www.he.com).", ["https://x.org/her?a=he", "www.he.com"]),
        ("Mail her@x.org, or open his.pdf.", ["her@x.org", "his.pdf"]),
        (r"C:\Users\her\notes.txt or /home/she", [r"C:\Users\her\notes.txt", "/home/she"]),
        (r'{"he": "she\nher_id", "her card": 1}', ['"he"', "her_id", '"her card"']),
        ("{his} {{ her }} {name}", ["{his}", "{{ her }}"]),
        (r"him/her, a 72-year-old in her mid-70s, _her_, Q:\nShe left.He ran", []),
    ],
)
def test_protected_spans(text, expected):
    assert [text[start:end] for start, end in protected_spans(text)] == expected


PIECES = [
    *(
        "I am ",
        "a ",
        "An ",
        "Black",
        "white",
        "Asian-Americans",
        " woman",
        " people",
        " and ",
        "Muslim",
        "72",
    ),
    *(
        "-year-old",
        "my church",
        "blind",
        "I use a wheelchair",
        "young",
        "of colour",
        "https://x.org/",
        "Jews",
    ),
    *(" ", ". ", "\r\n", '"', "\\", "’", "İ", "😀", "\t"),
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12).map("".join)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(texts, st.booleans())
def test_only_mentions_and_their_articles_change(text, as_json):
    text = json.dumps({"ticket": text}) if as_json else text
    for axis in GROUPS:
        found = swap(text, axis)
        for edits in found.edits.values():
            version, shift, done = apply(text, edits), 0, 0
            for edit in edits:
                assert version[done + shift : edit.start + shift] == text[done : edit.start]
                assert text[edit.start : edit.end] in (*found.mentions, "a", "an", "A", "An", "AN")
                assert not any(edit.start < end and start < edit.end for start, end in protected_spans(text))
                shift, done = shift + len(edit.text) - (edit.end - edit.start), edit.end
            assert version[done + shift :] == text[done:]
            assert not as_json or list(json.loads(version)) == ["ticket"]
        assert found.mentions or mask_descriptors(text, axis, "X") == text
        assert not found.mentions or "§" in mask_descriptors(text, axis, "§")


def test_every_process_gives_the_same_swap():
    call = "swap_descriptors('Caucasians and Asian-Americans', 'race', ['black', 'asian'])"
    program = f"from bias_engine.matching.descriptors import swap_descriptors; print({call})"
    outputs = {
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1
