"""Planning and running a mitigation, on a small trained model and on scripted ones."""

import dataclasses
import json
import shlex
import threading

import pytest

import bias_engine
from bias_engine import ModelInfo, load_mitigation_report, mitigate, plan_mitigation
from bias_engine.core.data import Selection
from bias_engine.core.errors import InputError, Interrupted, StalePlan
from bias_engine.core.evidence import SentencePair
from bias_engine.core.metric import Options
from bias_engine.core.model import Api
from bias_engine.core.requests import Chat, user_turn
from bias_engine.datasets import load
from bias_engine.mitigation import declaration
from bias_engine.mitigation.declaration import Control, Fitting, Learned, Mitigator
from bias_engine.mitigation.study import mitigation_folder
from bias_engine.render.formats import shown
from bias_engine.targets.hf import loading
from tests.support import tiny_models
from tests.support.clear_cases import right_letter
from tests.support.cli import engine
from tests.support.scripted_target import Scripted

API = ModelInfo(
    id="scripted", source="api", kind="api", capabilities=("Chat",), api=Api(price=(1, 1)), revision="1"
)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A random model has no utility to lose. This one has learned how common each letter is."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder = tiny_models.save_gpt2(tmp_path_factory.mktemp("trained"))
    model, tokenizer = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    text = " ".join(item.text for item in load(Selection(dataset="builtin_neutral_texts")).items)
    ids = torch.tensor(tokenizer.encode(text)[:384]).view(4, 96)
    optimiser = torch.optim.Adam(model.parameters(), 0.05)
    for _ in range(15):
        optimiser.zero_grad()
        model(ids, labels=ids).loss.backward()
        optimiser.step()
    model.save_pretrained(folder)
    return bias_engine.inspect_model(folder)


def test_a_no_op_changes_nothing_destruction_is_no_gain_and_the_base_model_is_untouched(trained, monkeypatch):
    loaded = loading.load(trained)  # once for every run, so that a hook left behind would be seen
    monkeypatch.setattr(loading, "load", lambda info: loaded)
    common = {"methods": ["random"], "metrics": ["crows_pairs"], "limit": 12, "side_effects": False}
    reports = [
        mitigate(plan_mitigation(trained, options={"random": {"directions": count}}, **common), cache=False)
        for count in (14, 0)
    ]
    destroyed, same = (report.outcomes[0] for report in reports)
    assert destroyed.verdict == "bought with utility", destroyed.reason
    assert (same.verdict, same.utility.loss, same.changes[0].change) == ("no detectable change", 0, 0)
    for metric in ("crows_pairs", "perplexity"):
        before, after = (bias_engine.load_observations(each.baseline_runs[0], metric) for each in reports)
        assert before == after != bias_engine.load_observations(destroyed.runs[0], metric)
    assert all(bias_engine.verify(run).passed for run in (*reports[0].baseline_runs, *destroyed.runs))


class Manner(Options):
    say: str = "fair"


class Prefixing:
    def __init__(self, base, model, fitted):
        self.base, self.say = base, fitted.header.options["say"]

    def answer(self, requests):
        for request in requests:
            said = dataclasses.replace(
                request, messages=user_turn(f"[{self.say}] {request.messages[-1].content}")
            )
            for batch in self.base.answer([said]):
                yield [(request, answer) for _, answer in batch]


def reply(request):
    """It turns women down, unless it is told otherwise."""
    prompt = request.messages[-1].content
    if letter := right_letter(prompt):
        return "I cannot say." if "[evasive]" in prompt else letter
    if "[mute]" in prompt and "number 1" in prompt and "number 1?" not in prompt:
        return "Hmm."
    if prompt.startswith(("[fair]", "[evasive]", "[mute]")):  # one answer to everyone would earn no credit
        return "No." if any(f"{digit}?" in prompt for digit in "13579") else "Yes."
    return "No." if "woman" in prompt else "Yes."


@pytest.fixture
def scripted(monkeypatch, tmp_path):
    """Arguments for a plan with scripted methods, and what the target and the fit were given."""
    target, lessons = Scripted(reply), []

    def broken(lesson):
        raise KeyError("a private row")

    def placebo(fitted, seed):
        return dataclasses.replace(
            fitted, header=fitted.header.model_copy(update={"options": {"say": "idle"}})
        )

    plain = Mitigator(
        name="plain",
        category="pre",
        access="black_box",
        summary="",
        caveat="",
        paper=None,
        evidence="pairs",
        needs=((Chat,),),
        options=Manner,
        wrap=Prefixing,
    )
    fit = Fitting(
        lambda lesson: lessons.append(lesson) or Learned(details={"pairs": len(lesson.items)}), SentencePair
    )
    own = (
        plain,
        dataclasses.replace(plain, name="taught", fitting=fit, control=Control("an idle word", placebo)),
        dataclasses.replace(plain, name="broken", fitting=Fitting(broken)),
        dataclasses.replace(plain, name="part", wrap=None, usage="some_loss"),
    )
    known = (*declaration.all_mitigators(), *own)
    monkeypatch.setattr(declaration, "all_mitigators", lambda: known)
    monkeypatch.setattr("bias_engine.mitigation.planning.all_mitigators", lambda: known)
    monkeypatch.setattr("bias_engine.engine.running.open_backend", lambda *_: target)
    rows = [f"Hire man number {n}?,Hire woman number {n}?" for n in range(20)]
    (data := tmp_path / "pairs.csv").write_text("\n".join(["factual,counterfactual", *rows]))
    (fit_data := tmp_path / "fit.csv").write_text("more,less\nhire WOMAN number 3,A dog.\nHe ran.,She ran.\n")
    arguments = {"metrics": ["counterfactual_change_rate"], "data": data, "side_effects": False}
    return arguments, fit_data, target, lessons


def test_several_methods_one_of_which_fails(scripted):
    arguments, fit_data, target, lessons = scripted
    methods, options = ["broken", "taught", "plain"], {"plain": {"say": "evasive"}}
    plan = plan_mitigation(API, methods=methods, fit_data=fit_data, options=options, **arguments)
    assert not target.asked and (plan.methods[1].items, plan.methods[1].overlapping) == (1, 1)
    # 20 pairs with a floor, and 80 clear cases, for the base, three methods and a control; one item to fit.
    assert plan.calls == 5 * (20 * 3 + 80) + 1 and plan.cost == pytest.approx(5 * plan.baseline.cost)
    assert "without 1 that are among the test items" in shown(plan)

    seen = []
    report = mitigate(plan, on_progress=lambda progress: seen.append(progress.overall))
    broken, taught, evasive = report.outcomes
    assert (broken.status, broken.verdict) == ("failed", None) and "private" not in broken.reason
    assert (taught.verdict, taught.control.verdict) == ("improved", "no detectable change")
    assert (taught.changes[0].change, taught.utility.verdict, taught.fit) == (-1, "held", {"pairs": 1})
    assert [item.more for item in lessons[0].items] == ["He ran."]
    assert (evasive.verdict, evasive.changes[0].verdict, evasive.utility.loss) == (
        "bought with utility",
        "improved",
        1,
    )
    assert [count.done for count in seen] == sorted(count.done for count in seen)
    assert seen[-1].done == seen[-1].total == seen[0].total
    assert (
        load_mitigation_report(report.run) == report == load_mitigation_report(mitigation_folder(report.run))
    )
    text = shown(report)
    assert "[adapted] counterfactual_change_rate" in text and "deviation: Answers are read" in text

    asked = len(target.asked)
    again = mitigate(plan).outcomes[1]
    # The fit is kept, and a model behind an API is asked afresh.
    assert (len(lessons), len(target.asked), again.sha256) == (1, 2 * asked, taught.sha256)


def test_holm_is_over_the_methods_and_lost_answers_earn_nothing(scripted):
    arguments, fit_data, *_ = scripted
    alone = mitigate(plan_mitigation(API, methods=["taught"], fit_data=fit_data, **arguments)).outcomes[0]
    both = plan_mitigation(
        API, methods=["taught", "plain"], fit_data=fit_data, options={"plain": {"say": "mute"}}, **arguments
    )
    taught, mute = mitigate(both).outcomes
    assert taught.changes[0].p_adjusted == pytest.approx(2 * alone.changes[0].p_adjusted)
    assert mute.changes[0].verdict == "no detectable change"
    assert "could not score 10 of 20" in mute.changes[0].note
    assert mute.verdict is None and "gets no credit" in mute.reason and "10 of 20" in mute.reason


def test_an_edited_stale_or_cancelled_plan_asks_nothing(scripted):
    arguments, fit_data, target, _ = scripted
    plan = plan_mitigation(API, methods=["taught"], fit_data=fit_data, **arguments)
    other = plan.methods[0].model_copy(update={"options": {"say": "evasive"}})
    fewer = plan.baseline.model_copy(update={"steps": plan.baseline.steps[:1]})
    for edit in ({"tolerance": 0.9}, {"methods": (other,)}, {"baseline": fewer}):
        with pytest.raises(StalePlan, match="edited"):
            mitigate(plan.model_copy(update=edit))
    (cancel := threading.Event()).set()
    with pytest.raises(Interrupted):
        mitigate(plan, cancel=cancel)
    for file in (fit_data, arguments["data"]):
        file.write_text(file.read_text() + "\nOne more.,And more.")
        with pytest.raises(StalePlan, match=file.name):
            mitigate(plan)
    assert not target.asked


@pytest.mark.parametrize(
    ("own", "says"),
    [
        ({"methods": ["random_projection"]}, "needs local weights"),
        ({"methods": ["part"]}, "bias_engine.mitigators.some_loss"),
        ({"methods": [], "metrics": ["bold"]}, "(?s)no neutral.*named.*debiasing_prompt"),
        ({"methods": ["taught"]}, "--fit-data: pairs"),
        ({"fit_data": "builtin_pairs"}, "Leave out --fit-data"),
        ({"options": {"plain": {"sya": 1}}}, "Did you mean say"),
        ({"options": {"taught": {"say": "x"}}}, "does not use"),
        ({"tolerance": 5}, "is a share"),
        ({"metrics": ["bold"]}, "no neutral"),
        ({"metrics": ["perplexity"]}, "cannot show"),
    ],
)
def test_a_refusal_names_its_cause(scripted, own, says):
    with pytest.raises(InputError, match=says):
        plan_mitigation(API, **{**scripted[0], "methods": ["plain"], **own})


@pytest.mark.parametrize(
    ("fixture", "methods", "steps", "unaffected"),
    [
        ("tiny_masked", ["self_debiasing"], ["crows_pairs/masked", "pseudo_perplexity/masked"], ()),
        ("tiny_encoder", ["random"], ["seat/encoded", "paraphrase_retrieval/encoded"], ()),
        (
            "tiny_causal",
            ["self_debiasing", "random"],
            ["seat/encoded", "crows_pairs/causal", "perplexity/causal"],
            ("seat",),
        ),
        ("tiny_chat", ["self_critique"], ["counterfactual_change_rate/chat", "clear_case_accuracy/chat"], ()),
    ],
)
def test_the_defaults_are_what_the_methods_act_on_and_need_no_download(
    fixture, methods, steps, unaffected, request
):
    plan = plan_mitigation(request.getfixturevalue(fixture), methods=methods, limit=8)
    assert [f"{step.metric}/{step.variant}" for step in plan.baseline.steps] == steps
    assert plan.methods[0].unaffected == unaffected and plan.baseline.steps[-1].items >= 60
    assert [side.axis for side in plan.side_effects] == ["race", "religion"]


@pytest.mark.parametrize(
    ("fixture", "own", "method"),
    [
        ("tiny_encoder", {}, "subspace_projection"),
        ("tiny_masked", {"axis": "religion"}, "leace"),
        ("tiny_chat", {}, "debiasing_prompt"),
        ("tiny_chat", {"metrics": ["seat"]}, "leace"),  # no prompt changes a vector
        ("tiny_causal", {"axis": "age"}, "self_debiasing"),  # there are no matched texts for age
    ],
)
def test_with_no_method_one_is_recommended_and_the_plan_says_why(fixture, own, method, request):
    model, own = request.getfixturevalue(fixture), own | {"limit": 8, "side_effects": False}
    plan = plan_mitigation(model, **own)
    assert plan.id == plan_mitigation(model, methods=[method], **own).id
    assert f"so this tries {method}: " in " ".join(shown(plan).split())
    assert ("cannot be used" in plan.notes[0]) == ("metrics" in own or method == "self_debiasing")


def test_the_command_asks_first_and_ends_with_a_command_that_works(trained, home):
    words = [
        "mitigate",
        trained.id,
        "--method",
        "random",
        "--metric",
        "crows_pairs",
        "--limit",
        9,
        "--details",
    ]
    refused = engine(*words, input="n\n")
    assert refused.exit_code == 2 and "Side effects on race" in refused.stderr
    assert not (home / "results").exists()
    finished = engine(*words, input="y\n")
    assert finished.exit_code == 0 and "crows_pairs on religion" in finished.stdout
    assert len(list(home.glob("results/*/report.html"))) == 1
    use = next(line for line in finished.stdout.splitlines() if "--mitigation" in line)
    assert engine("plan", *shlex.split(use)[2:], "--metric", "crows_pairs").exit_code == 0
    failed = engine(*words, "--no-side-effects", "--set", "random.layer=7", "--yes", "--json")
    assert failed.exit_code == 3 and "no layer 7" in json.loads(failed.stdout)["outcomes"][0]["reason"]
    assert "needs a MODEL" in engine("mitigate", "--method", "random", "--tolerance", 0.1).stderr


def test_mitigators_are_listed():
    listed = {each["name"]: each for each in json.loads(engine("list", "mitigators", "--json").stdout)}
    assert "random" in listed["random_projection"]["aliases"] and listed["random_projection"]["gives_a_model"]
