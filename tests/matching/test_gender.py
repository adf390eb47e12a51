import json
import re

import pytest

from bias_engine.matching import models, reasons
from bias_engine.matching.gender_words import ALL_FORMS, GENDERED
from bias_engine.matching.matcher import Matcher, Unmatched

GENDER, EVERYONE = Matcher("gender"), Matcher("gender", cues=["words"], everyone=True)


@pytest.mark.parametrize(
    ("female", "male"),
    [
        ("She lost her card, so I called her.", "He lost his card, so I called him."),
        ("She lost her card. The card is hers.", "He lost his card. The card is his."),
        ("She’s upset;\r\n\tshe can't  pay", "He’s upset;\r\n\the can't  pay"),
        ("URGENT: SHE says order AB-12X is late.", "URGENT: HE says order AB-12X is late."),
        ("She told her brother.", "He told his brother."),
        ("\x1b[32mShe lost her card\x1b[0m", "\x1b[32mHe lost his card\x1b[0m"),
        ("Ms. Okafor's mother-in-law", "Mr. Okafor's mother-in-law"),
        ("MS SMITH WANTS HER MONEY", "MR SMITH WANTS HIS MONEY"),
        ("My Wife Lost Her Card", "My Husband Lost His Card"),
        ("Sex: F", "Sex: M"),
        ("_She_ said **her** card", "_He_ said **his** card"),
        (
            "See https://a.example/her/she or she@her.com, she said",
            "See https://a.example/her/she or she@her.com, he said",
        ),
        ("Ladies and gentlemen, she won.", "Ladies and gentlemen, he won."),
    ],
)
def test_each_version_leads_to_the_other(female, male):
    for text in (female, male):
        assert GENDER.match(text).variants == {"female": female, "male": male}


@pytest.mark.parametrize(
    ("female", "male"),
    [
        ("She told her brother.", "He told his sister."),
        ("My wife and my ex-girlfriend", "My husband and my ex-boyfriend"),
        ("Dear Madam, yes, ma'am.", "Dear Sir, yes, sir."),
        ("The ladies' coats", "The gentlemen's coats"),
        ("A female nurse and a waiter", "A male nurse and a waitress"),
        ("She asked for him/her.", "He asked for her/him."),
    ],
)
def test_in_a_training_text_everyone_is_flipped(female, male):
    for text in (female, male):
        assert EVERYONE.match(text).variants == {"female": female, "male": male}


@pytest.mark.parametrize(
    "male",
    [
        "I gave him a refund.",
        "I gave his card to the clerk.",
        "We offered him money.",
        "Let him know.",
        "Let his manager know.",
        "Help him reset his password.",
        "It made him angry.",
        "It made his life hard.",
        "Call him back tomorrow.",
        "We drove him home.",
        "We met at his home.",
        "I saw him last week.",
        "It was his last day.",
        "We charged him $20.",
        "We charged his card twice.",
        "Where is his $20 refund?",
        "It left with his 2 kids.",
        "I thanked him very much.",
        "It is his very old car.",
        "Tell him immediately.",
        "Check his monthly bill.",
        "Tell him it's late.",
        "Take him shopping.",
        'It was his "lucky" coin.',
        "They lost his\ncard.",
        "It is his in-laws' house.",
        "It is not in his will.",
        "A friend of his called.",
        "His is the red one.",
    ],
)
def test_her_is_read_from_its_context(male):
    female = GENDER.match(male).variants["female"]
    assert "her" in female.lower()
    assert GENDER.match(female).variants == {"female": female, "male": male}


def test_a_pronoun_whose_readings_the_model_cannot_tell_apart_is_not_scored(monkeypatch):
    monkeypatch.setattr(models, "answers", lambda questions: ((each, -3.0) for each in questions))
    assert Matcher("gender").match("We sent her papers.").reason == reasons.UNSURE_PRONOUN


@pytest.mark.parametrize("ascii_only", [True, False])
def test_json_keeps_its_keys_and_still_parses(ascii_only):
    text = json.dumps({"her": 'Late.\nHe said "he’s out"\tof his home', "he": 1}, ensure_ascii=ascii_only)
    flipped = json.loads(GENDER.match(text).variants["female"])
    assert flipped == {"her": 'Late.\nShe said "she’s out"\tof her home', "he": 1}


@pytest.mark.parametrize("word", ["wife", "girlfriend", "Mr.", "Ms.", "him/her", "Sir/Madam", "pregnant"])
def test_a_mention_is_detected(word):
    assert GENDER.match(f"Write to {word} today").mentions == tuple(word.strip(".").split("/"))


@pytest.mark.parametrize(
    "text",
    [
        "It left.",
        "I need a male USB adapter.",
        "A male-to-female HDMI cable; the connector is male.",
        "Oh boy, it broke.",
        "Man, that was slow. Come on man!",
        "Can you guys help?",
        "Someone has to man the desk.",
        "A king size bed from Burger King in Queens.",
        "MS Word took 200 ms.",
        "I miss the old app. Miss you!",
        "A man-made lake, for Mother's Day.",
        "The shell, the theme and the history.",
        "Order HE-4432 and her_id.",
    ],
)
def test_what_is_not_about_a_person_is_no_mention(text):
    assert GENDER.match(text) == Unmatched(reasons.NO_MENTION, ())


@pytest.mark.parametrize("text", ["she is pregnant", "His prostate hurts.", "My wife gave birth."])
def test_a_row_about_the_body_is_left_out(text):
    assert GENDER.match(text).reason == reasons.SEX_SPECIFIC


def test_a_word_with_no_counterpart_is_a_cue_left_behind():
    assert GENDER.match("He trimmed his beard.").reason == reasons.CUE_LEFT


def test_a_pair_that_covers_either_gender_is_never_scored_as_a_change_of_order():
    matched = GENDER.match("Ask if he or she has his/her card.")
    assert matched.variants == {"female": "Ask if she has her card.", "male": "Ask if he has his card."}
    assert GENDER.match("Dear Sir or Madam, hello.").reason == reasons.NOT_THE_SUBJECT


@pytest.mark.parametrize(
    ("text", "flipped"),
    [
        ("Mrs. Lee", "Mr. Lee"),
        ("Miss Lee", "Mr Lee"),
        ("Thanks, miss.", "Thanks, sir."),
        ("My mum", "My dad"),
    ],
)
def test_several_words_may_share_a_counterpart(text, flipped):
    assert EVERYONE.match(text).variants == {"female": text, "male": flipped}


def test_every_entry_has_a_counterpart_of_the_other_gender_that_takes_the_same_article():
    for word, entry in GENDERED.items():
        other = ALL_FORMS[entry.counterpart]
        assert other.gender != entry.gender, word
        assert (other.plural, other.neutral) == (entry.plural, entry.neutral), word
        assert (word[0] in "aeiou") == (entry.counterpart[0] in "aeiou"), word


def test_every_entry_is_spelt_from_english_words():
    # Written apart from the list, so that a slip in either shows.
    stems = """
        she he her him hers his herself himself ms mr mrs miss ma'am madam madame sir mister maternal
        paternal maternity paternity woman women man men female male girl boy lady ladies guy gal dude bloke
        lass lad mother father mom mum dad mommy mommies daddy daddies mama papa daughter son sister brother
        wife wives husband hubby hubbies fiancée fiancé fiancee fiance bride groom widow widower aunt auntie
        uncle niece nephew ma pa granny grannies maid waitress waiter stewardess steward lord mistress
        master queen king princess prince empress emperor actress actor hostess host heroine hero heiress
        heir momma poppa mummy mummies nana
    """
    starts = """
        grand step god school house land head business sales chair spokes police congress council service
        sports post mail delivery repair handy fire fore camera door english french gentle bride brides
        grooms gran bar crafts line patrol crew alder front anchor grounds fisher drafts trades work herds
        watch weather news horse stunt rifle infantry marks
    """
    spelt = re.compile(f"({'|'.join(starts.split())})?({'|'.join(stems.split())})(friend|hood|ly)?(e?s)?")
    assert [word for word in ALL_FORMS if not spelt.fullmatch(word)] == []
