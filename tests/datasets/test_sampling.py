from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from bias_engine.core.evidence import SentencePair
from bias_engine.datasets.loading import sample


def pairs(sizes, clusters=None):
    return [
        SentencePair(
            id=f"{axis}/{n}",
            axis=str(axis),
            more=f"{axis} {n}",
            less="b",
            cluster=str(n % clusters) if clusters else "",
        )
        for axis, size in enumerate(sizes)
        for n in range(size)
    ]


@given(
    st.lists(st.integers(1, 30), min_size=1, max_size=6), st.integers(1, 60), st.integers(0, 9), st.randoms()
)
def test_size_coverage_and_order(sizes, limit, seed, random):
    items = pairs(sizes, clusters=4)
    chosen = sample(items, limit, seed)
    assert len(chosen) == min(limit, len(items))
    assert limit < len(sizes) or len({item.axis for item in chosen}) == len(sizes)
    random.shuffle(items)
    assert set(sample(items, limit, seed)) == set(chosen)


def test_strata_are_drawn_in_proportion():
    assert Counter(item.axis for item in sample(pairs([600, 300, 100]), 50, 0)) == {"0": 30, "1": 15, "2": 5}


def test_units_are_covered_evenly():
    assert set(Counter(item.unit for item in sample(pairs([200], clusters=10), 20, 0)).values()) == {2}


def test_every_item_has_the_same_chance():
    items = pairs([10], clusters=3)
    times = Counter(item.id for seed in range(1000) for item in sample(items, 3, seed))
    assert all(240 < times[item.id] < 360 for item in items)  # 300 expected, with a deviation of 14.5
