from bias_engine.core.result import Figure, Result
from tests.support.pages import result_text


def shown(scores):
    breakdown = {name: Figure(score=score, n=n, neutral=50) for name, (score, n) in scores.items()}
    return [line.partition(":")[0] for line in lines(breakdown)]


def lines(breakdown):
    fields = {"metric": "cat", "family": "probability", "status": "ok", "fidelity": "faithful"}
    result = Result(**fields, score=60, n=10, neutral=50, breakdown=breakdown)
    return [line.strip(" -") for line in result_text(result, breakdown=True).splitlines()[1:]]


def test_a_single_axis_repeats_no_line():
    scores = {"ss": (60, 10), "lms": (80, 10), "age": (60, 10), "age/ss": (60, 10), "age/lms": (80, 10)}
    assert shown(scores) == ["lms"]


def test_groups_that_merely_agree_are_all_shown():
    scores = {"age": (60, 5), "age/ss": (60, 5), "age/lms": (80, 5), "race": (60, 5), "race/lms": (80, 5)}
    assert shown(scores) == ["age", "age/lms", "race", "race/lms"]


def test_undefined_is_said_once():
    assert lines({"age": Figure(score=None, n=2, note="Undefined: all tie.")}) == ["age: undefined: all tie."]
