import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_engine.core.errors import InputError
from bias_engine.core.json_path import follow, parse_path

DOCUMENT = {"a": [{"b": 1}, {"b": None}], "x.y": 2, "0": 3, "$id": 4, "two words": "text"}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        *((path, 1) for path in ("a.0.b", "$.a[0].b", "a[0]['b']", ".a.0.b", " a[-2].b ")),
        *{"a.1.b": None, '["x.y"]': 2, "0": 3, "$id": 4, "two words": "text", "$": DOCUMENT}.items(),
    ],
)
def test_a_path_names_its_value(path, value):
    assert follow(DOCUMENT, parse_path(path)) == value


@pytest.mark.parametrize("path", ["b", "a.2", "a.b", "a.1.b.c", "two words.0", "a." + "9" * 5000])
def test_a_missing_step_is_a_lookup_error(path):
    with pytest.raises(LookupError):
        follow(DOCUMENT, parse_path(path))


@pytest.mark.parametrize("path", ["", "a..b", "a.", "a[", "a[*]", "a.*", "$..b", "a[0]b"])
def test_a_malformed_path_is_refused(path):
    with pytest.raises(InputError, match="not a path"):
        parse_path(path)


@given(st.lists(st.integers(0, 3) | st.text().filter(lambda key: '"' not in key), max_size=5))
def test_any_nested_value_can_be_named(steps):
    document = "found"
    for step in reversed(steps):
        document = [*[None] * step, document] if isinstance(step, int) else {step: document}
    path = "$" + "".join(f"[{step}]" if isinstance(step, int) else f'["{step}"]' for step in steps)
    assert follow(document, parse_path(path)) == "found"
