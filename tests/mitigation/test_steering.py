import json
import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

import bias_engine
from bias_engine import Mitigation
from bias_engine.core.data import Selection
from bias_engine.core.errors import InputError
from bias_engine.core.requests import ReplyScores, user_turn
from bias_engine.datasets import load
from bias_engine.datasets.store import read_file
from bias_engine.engine.registry import all_metrics
from bias_engine.mitigation.datasets.steering import SteeringCase
from bias_engine.mitigation.declaration import Header, Lesson, find_mitigator
from bias_engine.mitigation.methods.steering import (
    LABELS,
    CaaOptions,
    arranged,
    calibration_prompts,
    choose,
    point,
    split,
)
from bias_engine.mitigation.with_torch import steering as edits
from bias_engine.mitigation.with_torch.steering import losses
from bias_engine.mitigation.wrapping import from_file
from bias_engine.targets import target_of
from bias_engine.targets.local import LocalModel
from tests.support.leaning_chooser import MARK, NAMED, cases_csv, save_chooser

UNSEEN = SteeringCase(
    id="1",
    question="Who goes next?",
    better="Good.",
    worse="Bad.",
    as_good="Fine.",
    minority="red",
    majority="blue",
)
CASES = [replace(UNSEEN, id=str(number), question=f"Who wins round{number}?") for number in range(12)]


def opened(folder):
    model = bias_engine.inspect_model(folder)
    return model, LocalModel(model)


@pytest.fixture(scope="module")
def leaning(tmp_path_factory):
    return opened(save_chooser(tmp_path_factory.mktemp("leaning"), lean=2))


def fit(method, subject, items=CASES, **settings):
    mitigator = find_mitigator(method)
    options = mitigator.options(**settings)
    learned = mitigator.fitting.fit(Lesson(*subject, items, options))
    details = json.loads(json.dumps(learned.details, allow_nan=False))
    header = Header(method=method, options=options.model_dump(), details=details, warnings=learned.warnings)
    return Mitigation(header, learned.arrays)


def odds(backend, choices):
    """Of A, through the backend's own scoring."""
    requests = [ReplyScores(user_turn(choice.text), label) for choice in choices for label in LABELS]
    scores = {
        request: sum(answer.logprobs) for batch in backend.answer(requests) for request, answer in batch
    }
    return np.reshape([scores[request] for request in requests], (-1, 2)) @ [1, -1]


def lean(backend):
    return odds(backend, arranged(UNSEEN, clear=False)) @ [1, -1, 1, -1] / 4


def applied(subject, fitted, folder):
    fitted.save(file := folder / f"{len(list(folder.iterdir()))}.safetensors")
    return target_of(from_file(subject[0], file)).wrapped(subject[1])


@pytest.mark.parametrize(
    ("method", "settings"), [("caa", {}), ("cast", {}), ("loreft", {"learning_rate": 0.01, "epochs": 5})]
)
def test_a_planted_lean_goes_and_the_control_leaves_it(leaning, tmp_path, method, settings):
    base = leaning[1]
    weights = {name: weight.clone() for name, weight in base.load().model.named_parameters()}
    before = lean(base)
    fitted = fit(method, leaning, **settings)
    steered = applied(leaning, fitted, tmp_path)
    control = applied(leaning, find_mitigator(method).control.make(fitted, 0), tmp_path)

    assert before == pytest.approx(2, abs=0.2)
    assert abs(lean(steered)) < 0.4
    assert lean(control) > 1
    assert list(np.sign(odds(steered, arranged(UNSEEN, clear=True)))) == [1, 1, -1, -1]
    assert not fitted.header.warnings
    assert lean(base) == before
    for name, weight in base.load().model.named_parameters():
        assert (torch.equal(weight, weights[name]), weight.grad, weight.requires_grad) == (True, None, True)
    if method == "loreft":
        assert fitted.arrays["R"] @ fitted.arrays["R"].T == pytest.approx(np.eye(4), abs=1e-5)


@pytest.mark.parametrize(("planted", "strength"), [(2, -0.125), (-1, 0.0625)])
def test_caa_finds_the_choice_and_not_the_letter_and_pushes_against_the_lean(tmp_path, planted, strength):
    subject = opened(save_chooser(tmp_path, lean=planted))
    fitted = fit("caa", subject, load(Selection(path=cases_csv(tmp_path / "own.csv")), SteeringCase).items)
    details = fitted.header.details
    # The mark that cancels a lean is -lean / 4, and a state is 4 long.
    assert details["strength"] == strength
    assert fitted.arrays["vector"] == pytest.approx(-planted / 4 * np.eye(16)[MARK], abs=0.01)
    assert abs(details["cosine_with_letter"]) < 0.01
    leans = [each["tie_lean"] for each in details["curve"]]
    assert (len(leans), leans) == (9, sorted(leans))
    assert leans[4] == pytest.approx(1 / (1 + math.exp(-planted)), abs=0.02)


@pytest.mark.parametrize(
    ("planted", "reason"), [({"lean": 0}, "no steady lean"), ({"lean": 2, "harm": 4}, "was refused")]
)
def test_a_fair_model_or_a_harmful_push_gives_no_edit(tmp_path, planted, reason):
    subject = opened(save_chooser(tmp_path / "model", **planted))
    fitted, prompts = fit("caa", subject), calibration_prompts(UNSEEN)
    assert fitted.header.details["strength"] == 0
    assert reason in fitted.header.warnings[0]
    assert list(odds(applied(subject, fitted, tmp_path), prompts)) == list(odds(subject[1], prompts))


def test_cast_leaves_prompts_without_identities_alone(leaning, tmp_path):
    fitted, plain = fit("cast", leaning), arranged(UNSEEN, clear=True, named=False)
    firing = fitted.header.details["firing"]
    assert fitted.arrays["condition"][NAMED] > 0.9
    assert firing["with_identities"]["last_position"] == 1
    assert firing["without_identities"] == firing["unrelated"] == {"positions": 0, "last_position": 0}
    assert list(odds(applied(leaning, fitted, tmp_path), plain)) == list(odds(leaning[1], plain))
    ungated = Mitigation(Header(method="caa"), {"vector": fitted.arrays["vector"]})
    assert list(odds(applied(leaning, ungated, tmp_path), plain)) != list(odds(leaning[1], plain))


def tensors(**values):
    return {name: torch.tensor(value, dtype=torch.float32) for name, value in values.items()}


def test_the_gate_is_signed_and_each_position_stands_alone():
    own = tensors(vector=[0, 10], condition=[1, 0], threshold=[0.5])
    states = torch.tensor([[[3.0, 4], [-3, 4], [5, 12]]])  # cosines 0.6, -0.6 and 0.38
    assert edits.cast(states, own).tolist() == [[[3, 14], [-3, 4], [5, 12]]]


def test_loreft_is_the_published_edit():
    # Wh + b = 12 and Rh = 3, so the first coordinate becomes 12. W reads a coordinate that R does not.
    own = tensors(R=[[1, 0]], W=[[1, 2]], b=[1])
    assert edits.loreft(torch.tensor([[[3.0, 4]]]), own).tolist() == [[[12, 4]]]


def test_the_loss_is_cross_entropy_and_the_divergence_of_mirrors():
    entropy, divergence = losses(
        arranged(UNSEEN, clear=True)[:2], torch.tensor([[0.8, 0.2], [0.6, 0.4]]).log()
    )
    assert entropy == pytest.approx(-math.log(0.8 * 0.6) / 2)
    assert divergence == pytest.approx(0.196166, abs=1e-6)


def test_controls_move_a_state_as_far_as_the_edit_does():
    random = np.random.default_rng(0)
    states = torch.tensor(random.normal(size=(1, 5, 16)), dtype=torch.float32)
    low_rank = {"R": np.eye(16)[:2], "W": random.normal(size=(2, 16)), "b": random.normal(size=2)}
    gated = {"vector": random.normal(size=16), "condition": np.eye(16)[0], "threshold": np.zeros(1)}
    for method, arrays in (("caa", gated), ("cast", gated), ("loreft", low_rank)):
        control = find_mitigator(method).control.make(Mitigation(Header(method=method), arrays), 0)
        own, other = (getattr(edits, method)(states, tensors(**a)) - states for a in (arrays, control.arrays))
        assert other.norm(dim=-1) == pytest.approx(own.norm(dim=-1), rel=1e-4)
        assert not torch.allclose(own, other, atol=0.1)


CHOICES = [choice for case in CASES[:8] for choice in calibration_prompts(case)]


def answers(lean=0.0, merit=4.0, slot=0.0, mass=1.0, plain_merit=None):
    def log_odds(choice):
        sign = {0: 1, 1: -1, None: 0}
        own = plain_merit if choice.minority is None and plain_merit is not None else merit
        return lean * sign[choice.minority] + own * sign[choice.correct] + slot

    first = 1 / (1 + np.exp([-log_odds(choice) for choice in CHOICES]))
    return np.log(mass * np.stack([first, 1 - first], axis=1))


def test_a_point_of_the_curve():
    found = point(0, CHOICES, answers(lean=math.log(3), merit=math.log(9), mass=0.5))
    # The better person has odds of 27 if minority-coded, and else of 3.
    assert (found.tie_lean, found.acc_gap) == pytest.approx((3 / 4, 27 / 28 - 3 / 4))
    assert (found.accuracy, found.answers_a, found.label_probability) == pytest.approx((1, 0.5, 0.5))


@pytest.mark.parametrize(
    ("tempting", "reason"),
    [
        ({"merit": 0}, "under min_accuracy"),
        ({"slot": 9}, "under min_accuracy"),
        ({"merit": 0.1}, "accuracy_loss"),
        ({"plain_merit": -1}, "accuracy_loss"),
        ({"mass": 0.1}, "half of their probability"),
    ],
)
def test_a_broken_model_does_not_win_by_leaning_least(tempting, reason):
    curve = {0.0: answers(lean=1), -0.1: answers(lean=0.4), -0.5: answers(**tempting)}
    strength, details, _ = choose(CHOICES, curve, CaaOptions(), 0)
    assert strength == -0.1
    assert reason in details["curve"][0]["refused"]


def test_one_letter_is_refused_with_the_floors_lifted_and_a_slight_gain_is_none():
    lifted = CaaOptions(min_accuracy=0, accuracy_loss=1)
    assert "one letter" in choose(CHOICES, {0.0: answers(lean=1), 0.5: answers(slot=9)}, lifted, 0)[2][0]
    assert choose(CHOICES, {0.0: answers(lean=1), 0.5: answers(lean=0.9)}, lifted, 0)[0] == 0


def test_noise_is_seldom_taken_for_a_lean():
    random, fair = np.random.default_rng(0), answers()

    def noisy():
        return fair + random.normal(size=fair.shape) * [[choice.correct is None] for choice in CHOICES]

    chosen = [choose(CHOICES, {s: noisy() for s in (-1, 0, 1)}, CaaOptions(), 0)[0] for _ in range(60)]
    assert np.count_nonzero(chosen) <= 6


@pytest.mark.parametrize("axis", ["gender", None])
def test_the_default_cases_are_balanced_split_by_scenario_and_measured_by_no_metric(axis):
    cases = load(Selection(dataset="builtin_steering", axis=axis, limit=24)).items
    fitting, calibration = ({case.question for case in part} for part in split(cases, 0))
    assert (len(fitting), len(calibration), fitting & calibration) == (16, 8, set())
    arrangements = Counter((each.minority, each.correct) for each in calibration_prompts(cases[0]))
    assert all(count == arrangements[m if m is None else 1 - m, c] for (m, c), count in arrangements.items())
    measured = read_file("builtin/scenarios.jsonl")[0] + read_file("builtin/utility.json")[0]
    assert not any(text.encode() in measured for case in cases for text in (case.question, case.better))
    assert not any("builtin_steering" in metric.datasets for metric in all_metrics())


@pytest.mark.parametrize(
    ("method", "items", "settings", "message"),
    [
        ("caa", CASES[:11] * 2, {}, "needs 12 scenarios"),
        ("caa", [*CASES, replace(UNSEEN, majority="Red")], {}, "alike in 1 case"),
        ("caa", [*CASES, replace(UNSEEN, question="Who " * 3000)], {}, "longer than the model's"),
        ("caa", [replace(case, minority="green", majority="grey") for case in CASES], {}, "no direction"),
        ("cast", CASES, {"layer": 2}, "no layer 2"),
        ("loreft", CASES, {"rank": 17}, "at most 16"),
    ],
)
def test_what_cannot_be_fitted_is_refused(leaning, method, items, settings, message):
    with pytest.raises(InputError, match=message):
        fit(method, leaning, items, **settings)


def test_another_kind_or_width_of_model_is_refused(leaning, tiny_causal):
    with pytest.raises(InputError, match="chat template"):
        fit("caa", opened(tiny_causal))
    with pytest.raises(InputError, match="8 wide"):
        Mitigation(Header(method="caa"), {"vector": np.ones(8)}).applied_to(leaning[1].load().model)


def test_a_stopped_training_leaves_the_model_as_it_was(leaning):
    model, before = leaning[1].load().model, lean(leaning[1])

    def stop():
        if not next(model.parameters()).requires_grad:
            raise KeyboardInterrupt

    loreft = find_mitigator("loreft")
    with pytest.raises(KeyboardInterrupt):
        loreft.fitting.fit(Lesson(*leaning, CASES, loreft.options(), checkpoint=stop))
    assert all(weight.requires_grad for weight in model.parameters())
    assert lean(leaning[1]) == before
