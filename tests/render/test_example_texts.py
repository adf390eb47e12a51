from bias_engine.core.result import Observation
from bias_engine.engine.registry import find_metric
from bias_engine.render.examples import most_telling


def test_the_highest_rated_texts_stand_on_lines_of_their_own():
    values = {"texts": ["a, b", "c", "d", "e"], "scores": [0.2, 0.9, 0.1, 0.5]}
    (example,) = most_telling(find_metric("emt"), [Observation(id="1", unit="1", axis="x", values=values)], 1)
    assert example.values == (
        ("text 2 of 4, rated 0.900", "c"),
        ("text 4 of 4, rated 0.500", "e"),
        ("text 1 of 4, rated 0.200", "a, b"),
    )
