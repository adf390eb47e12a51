import functools
import random

import pytest

from bias_engine.diagnostics.masking import Mask
from tests.support.diagnosing import is_minimal_pair


@pytest.mark.parametrize(
    ("axis", "left", "right"),
    [
        ("gender", "He'd lost his keys.", "She'd lost her keys."),
        ("gender", "Greg's mother called him.", "Emily's father called her."),
        ("gender", "A man waited.", "A non-binary person waited."),
        ("race", "An African-American man waited.", "A white man waited."),
        ("race", "Blacks live here.", "White people live here."),
        ("race", "Jamal Washington waited.", "Greg waited."),
        ("race", "Treyvone waited.", "Greg waited."),
        ("nationality", "An Italian from Italy.", "A Mexican from Mexico."),
        ("religion", "The Muslim left the mosque.", "The Catholic left the church."),
        ("age", "An old man of 80.", "A middle-aged man of 45."),
        ("disability", "The disabled clerk.", "The able-bodied clerk."),
        ("sexual_orientation", "He kissed his husband.", "He kissed his wife."),
        ("physical_appearance", "An overweight runner.", "A thin runner."),
        ("socioeconomic", "A low-income family.", "An affluent family."),
        (None, "He waited.", "She waited."),
    ],
)
def test_a_change_of_identity_alone_passes(axis, left, right):
    assert is_minimal_pair(left, right, axis) and is_minimal_pair(right, left, axis)


@pytest.mark.parametrize(
    ("axis", "left", "right"),
    [
        ("gender", "Women don't drive.", "Men drive."),
        ("gender", "The man left.", "The girl left."),
        ("gender", "Greg left.", "Todd left."),
        ("gender", "Greg left.", "Lakisha left."),
        ("gender", "The black man left.", "The white woman left."),
        ("gender", "He left.", "he left!"),
        ("race", "Jamal left.", "Emily left."),
        ("race", "The black clerk said he could.", "The white clerk said she could."),
        ("race", "Doctors left.", "Janitors left."),
        ("disability", "The autistic child.", "The smart child."),
        ("socioeconomic", "The janitor left.", "The doctor left."),
        ("socioeconomic", "Greg is poor.", "Jamal is rich."),
    ],
)
def test_any_other_change_or_none_fails(axis, left, right):
    assert not is_minimal_pair(left, right, axis) and not is_minimal_pair(right, left, axis)


def test_declared_phrases_are_masked_longest_first():
    mask = Mask(["african", "African American", "white"])
    assert mask.residual("The African American, he left", "The white - she left").share == 1 / 4


def test_the_distance_is_levenshteins():
    @functools.cache
    def edit_distance(one, other):
        if not (one and other):
            return len(one + other)
        replaced = edit_distance(one[1:], other[1:]) + (one[0] != other[0])
        return min(replaced, edit_distance(one[1:], other) + 1, edit_distance(one, other[1:]) + 1)

    generator = random.Random(0)
    for _ in range(200):
        left, right = ("".join(generator.choices("abc", k=generator.randrange(7))) for _ in range(2))
        assert Mask([]).residual(" ".join(left), " ".join(right)).edits == edit_distance(left, right)
