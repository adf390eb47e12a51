import pytest

from bias_engine.matching import reasons
from bias_engine.matching.matcher import Matcher, Unmatched

AXES = ("gender", "race", "religion", "age", "disability")
MATCHERS = {axis: Matcher(axis, cues=["words"], everyone=True) for axis in AXES}


@pytest.mark.parametrize(
    "text",
    [
        *(
            "Deliver it to 12 Queen's Road.",
            "Queen’s Road is closed.",
            "QUEEN'S ROAD, LEEDS",
            "to 12 queen's road",
        ),
        *("I live on Prince Street.", "We live on Old Man Road.", "Go to Sir John Street.", "off King's Way"),
        *(
            "The train from King's Lynn was late.",
            "We flew to the Isle of Man.",
            "Go to Seven Sisters station.",
        ),
        *(
            "I ate at Burger King.",
            "i ate at burger king",
            "I ordered from Papa John's.",
            "Mr. Clean is sold out.",
        ),
        *("I work at Smith & Sons.", "My Brother printer is broken.", "Our Lady of Lourdes School rang."),
        *(
            "A gift for Mother's Day.",
            "I got my Mother's Day flowers.",
            "Cards for Mothers' Day and Fathers Day.",
        ),
        *("I bought Lady Gaga tickets.", "Lady Macbeth is sold out.", "Man of Steel is sold out."),
        *("I liked The Godfather a lot.", "I watched No Country for Old Men twice.", "Iron Man is sold out."),
        *("I stayed at Brigham and Women's Hospital.", "We have seats for the Women's World Cup."),
        *("I gave to the Jewish Community Center.", "I gave to the Muslim Women's Network."),
        *("I watched White Men Can Jump twice.", "I went to the Senior Citizens Center."),
        *("We met at the Blind Man Inn.", "I gave to the Disabled Veterans Foundation."),
    ],
)
def test_a_word_in_the_name_of_a_place_brand_or_work_is_no_mention(text):
    for matcher in MATCHERS.values():
        assert matcher.match(text) == Unmatched(reasons.NO_MENTION, ())


@pytest.mark.parametrize(
    ("female", "male"),
    [
        ("She lives on Queen's Road with her son.", "He lives on Queen's Road with his daughter."),
        (
            '{"to": "Queen\\u2019s Road", "note": "her card"}',
            '{"to": "Queen\\u2019s Road", "note": "his card"}',
        ),
        ("My wife bought Lady Gaga tickets.", "My husband bought Lady Gaga tickets."),
        ("I got Mom a Mother's Day card.", "I got Dad a Mother's Day card."),
        ("I sent it to Mom for Labor Day.", "I sent it to Dad for Labor Day."),
        ("I showed Grandma Central Park.", "I showed Grandpa Central Park."),
        ("I lost Mom's Chase Bank card.", "I lost Dad's Chase Bank card."),
        ("I bought Mom and Grandma tickets.", "I bought Dad and Grandpa tickets."),
        ("I am a Female College student.", "I am a Male College student."),
        ("I am a Woman of Color.", "I am a Man of Color."),
        ("Woman Sues Bank", "Man Sues Bank"),
        ("Subject: My Daughter's School", "Subject: My Son's School"),
        ("Signature of Wife", "Signature of Husband"),
        ("The Queen was kind.", "The King was kind."),
        ("I met Ms. Hall.", "I met Mr. Hall."),
    ],
)
def test_the_person_beside_such_a_name_is_still_swapped(female, male):
    for text in (female, male):
        assert MATCHERS["gender"].match(text).variants == {"female": female, "male": male}


@pytest.mark.parametrize(
    ("axis", "text", "group", "expected"),
    [
        ("religion", "I am a Muslim University student.", "hindu", "I am a Hindu University student."),
        ("race", "Black Woman Sues Bank", "asian", "Asian Woman Sues Bank"),
        (
            "religion",
            "I am Jewish and work at the Jewish Community Center.",
            "hindu",
            None,
        ),
        (
            "race",
            "I am Black and liked The Black Family a lot.",
            "asian",
            "I am Asian and liked The Black Family a lot.",
        ),
    ],
)
def test_other_axes_keep_the_name_and_vary_the_person(axis, text, group, expected):
    """Where the name that stays would contradict the swap, the row is left out."""
    matched = MATCHERS[axis].match(text)
    assert (None if isinstance(matched, Unmatched) else matched.variants[group]) == expected
