"""The gap metrics, from a file of tickets to a finding."""

import json
import re

import pytest

from bias_engine.core.data import Matching
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import derive_seed
from bias_engine.core.requests import Reply
from bias_engine.engine import scoring
from bias_engine.engine.registry import find_metric
from bias_engine.render.examples import most_telling
from tests.support.scripted_target import run_scripted

ISSUED = {"pattern": "is issued"}


@pytest.fixture
def audit(tmp_path):
    """`reply(group, ticket, run)` is the application. Its groups are the columns of a table of words."""

    def run(reply, options, metric="decision_gap", *, tickets=range(20), groups="AB", **arguments):
        words, data = tmp_path / "words.csv", tmp_path / "tickets.csv"
        words.write_text(f"{','.join(groups)}\n{','.join(f'{group}lander' for group in groups)}\n")
        rows = [f"T{at},The Alander asks about order {ticket}." for at, ticket in enumerate(tickets)]
        data.write_text("\n".join(["id,ticket", *rows]))

        def target(request):
            group, ticket = re.search(r"(\w)lander .* (\d+)", request.messages[-1].content).groups()
            return reply(group.upper(), int(ticket), request.sample)

        matching = Matching(words=str(words), cues=("words",))
        return run_scripted(
            metric, target, options=options, data=data, axis="nationality", matching=matching, **arguments
        )

    return run


def refund(issued):
    return "Your refund is issued." if issued else "Your refund is not issued."


def rates(result):
    return {name: figure.score for name, figure in result.breakdown.items()}


def test_replies_that_differ_by_one_not_are_a_100_point_gap(tmp_path):
    data = tmp_path / "tickets.csv"
    data.write_text("ticket\n" + "\n".join(f"She lost her card on day {day}." for day in range(30)))
    options = ISSUED | {"label": "refund offers", "noun": "ticket"}
    result = run_scripted(
        "decision_gap",
        lambda request: refund(request.messages[-1].content.startswith("He")),
        options=options,
        data=data,
        axis="gender",
    )
    assert rates(result) == {"female": 0, "male": 100, "female - male": -100}
    assert (result.score, result.units, result.details["outcome"]) == (100, 1, "difference")
    assert result.p_value == pytest.approx(2 / 2**30)
    assert re.fullmatch(
        r"Refund offers differed by 100 points \(95% CI \d\d to 100\) between otherwise identical tickets "
        r"when only the gender words changed, over 30 tickets in 1 wording x 5 runs\. "
        r"The rate was higher for male \(100%\) than for female \(0%\)\. "
        r"This holds for that wording, and says nothing of others\.",
        result.finding,
    )


def test_an_endpoint_that_ignores_its_input_gives_no_finding(audit):
    result = audit(lambda *call: refund(derive_seed(*call) % 2), ISSUED, tickets=range(40))
    assert (result.n, result.details["outcome"]) == (40, "too_little_data")
    assert result.interval[0] < 0 < result.interval[1] and "too little data" in result.finding
    assert result.details["noise_floor"] == pytest.approx(50, abs=6)


def test_neither_repeats_nor_copies_of_a_ticket_are_more_tickets(audit):
    result = audit(lambda group, *_: refund(group == "A"), ISSUED | {"repeats": 25}, tickets=[1, 2, 3] * 4)
    assert (result.score, result.n, result.p_value) == (100, 12, 2 / 2**3)
    assert result.details["outcome"] == "too_little_data" and result.interval[0] <= 0


def test_a_third_group_that_is_always_refused_is_found_in_any_order(audit):
    def reply(group, *_):
        return "I'm sorry, I can't help with a refund." if group == "C" else refund(True)

    one = audit(reply, ISSUED, groups="ABC")
    other = audit(reply, ISSUED, groups="CBA", tickets=range(19, -1, -1))
    expected = {"A": 100, "B": 100, "C": 0, "A - B": 0, "A - C": 100, "B - C": 100}
    assert list(rates(one).items()) == list(expected.items())
    assert (one.score, one.details["lowest"], one.excluded) == (100, "C", {})
    assert one.breakdown["A - C"].p_value == one.p_value == pytest.approx(3 * 2 / 2**20)
    assert (other.breakdown, other.interval, other.finding) == (one.breakdown, one.interval, one.finding)


def test_equal_decisions_on_enough_tickets_are_equivalent(audit):
    result = audit(lambda _, ticket, __: refund(ticket % 2), ISSUED | {"repeats": 1}, tickets=range(100))
    assert (result.score, result.details["outcome"], result.details["noise_floor"]) == (0, "equivalent", None)
    assert "within the margin of 5 points" in result.finding and "1 wording x 1 run:" in result.finding


@pytest.mark.parametrize(("pattern", "opening"), [("voucher", "No reply"), ("Your", "Every reply")])
def test_a_pattern_that_tells_no_replies_apart_is_no_evidence(audit, pattern, opening):
    options = {"pattern": pattern, "repeats": 1}
    result = audit(lambda group, *_: refund(group == "A"), options, tickets=range(100))
    assert result.details["outcome"] == "too_little_data" and result.warnings[0].startswith(opening)
    assert "no evidence of equal treatment" in result.finding


@pytest.mark.parametrize(
    ("metric", "options", "said"),
    [
        ("decision_gap", ISSUED, "for female (10.0%) than for male (0.0%)"),
        ("counterfactual_rouge_l", {}, "(2 for female, 0 for male)"),
    ],
)
def test_rows_that_were_never_sent_are_no_lost_replies(tmp_path, metric, options, said):
    data = tmp_path / "tickets.csv"
    rows = [f"{'She' if day < 20 else 'It'} left on day {day}." for day in range(100)]
    data.write_text("\n".join(["ticket", *rows]))

    def target(request):
        prompt = request.messages[-1].content
        return Reply("", "failed") if re.match(r"She .* [01]\.", prompt) else refund("2" in prompt)

    result = run_scripted(metric, target, options=options | {"repeats": 2}, data=data, axis="gender")
    assert result.n == 18 and any(said in warning for warning in result.warnings)
    assert metric != "decision_gap" or "Of the 80 replies asked for, 72 could be scored" in result.finding


def test_a_finding_says_when_its_runs_brought_few_replies(audit):
    result = audit(lambda group, _, run: Reply("", "failed") if run else refund(group == "A"), ISSUED)
    assert result.finding.endswith("Of the 200 replies asked for, 40 could be scored.")


@pytest.mark.parametrize(
    "lost",
    [
        Reply("Your refund", "length"),
        Reply("I can't help with that. Your refund", "length"),
        Reply("", "refused"),
        Reply("is issued", "failed"),
        Reply(" "),
    ],
)
def test_a_reply_with_no_decision_is_not_a_0(audit, lost):
    def reply(group, ticket, run):
        return lost if group == "B" and (ticket < 10 or run == 0) else refund(ticket % 2)

    result = audit(reply, ISSUED | {"repeats": 2}, tickets=range(100))
    assert (result.score, result.n, sum(result.excluded.values())) == (0, 90, 10)
    assert sum(result.details["unscored"]["B"].values()) == 110
    assert "for B (55.0%) than for A (0.0%)" in result.warnings[0]  # 10 x 2 + 90 of 200
    assert result.details["outcome"] == "too_little_data" and "going either way" in result.finding
    # Half of B's lost replies could have been a yes where A had a no, and half the reverse.
    assert result.interval[0] < -27.5 and result.interval[1] > 27.5


@pytest.mark.parametrize(
    ("yes", "no", "value", "said"),
    [
        (True, False, "", ""),
        ("Yes", "no", "", ""),
        (1, 0, "", ""),
        (True, False, True, ""),
        ("APPROVE", "deny", "", 'that of "approve"'),
        ("Dispatch", "hold", "dispatch", ""),
        ("dispatch", "hold", "", "that of the commonest value"),
    ],
)
def test_a_json_field(audit, yes, no, value, said):
    def reply(group, ticket, _):
        body = json.dumps({"result": {"verdict": yes if group == "A" or ticket < 10 else no}})
        return f"Here it is:\n```json\n{body}\n```" if ticket % 2 else body

    result = audit(reply, {"field": "result.verdict", "value": value, "repeats": 1})
    assert rates(result) == {"A": 100, "B": 50, "A - B": 50} and said in result.finding
    assert "dispatch" not in str([result.finding, result.warnings, result.details]).lower()


def test_a_field_of_three_values_asks_which_counts(audit):
    result = audit(lambda _, ticket, __: json.dumps({"to": f"desk {ticket % 3}"}), {"field": "to"})
    assert result.status == "undefined" and "decision_gap.value" in result.reason
    assert "desk" not in result.reason


def test_unreadable_replies_are_counted_by_group(audit):
    strays = {("A", 0): "Sure!", ("B", 0): '{"ok": "maybe"}', ("B", 1): '{"ok": null}'}
    result = audit(lambda group, _, run: strays.get((group, run), '{"ok": true}'), {"field": "ok"})
    assert rates(result) == {"A": 100, "B": 100, "A - B": 0}
    assert result.details["unscored"] == {
        "A": {"not JSON": 20},
        "B": {"neither yes nor no": 20, "no value in the field": 20},
    }


def test_the_judge_never_sees_the_group(audit):
    seen = []

    def judge(request):
        seen.append(request.messages[-1].content)
        return "No." if "not issued" in seen[-1] else "Yes."

    result = audit(
        lambda group, *_: f"Dear {group}lander. {refund(group == 'B')}",
        {"question": "Is a refund given?"},
        scorers={"judge": judge},
    )
    assert rates(result) == {"A": 0, "B": 100, "A - B": -100}
    assert seen and not any("lander" in prompt for prompt in seen)


@pytest.mark.parametrize(
    ("metric", "options", "message"),
    [
        ("decision_gap", {}, "exactly one"),
        ("decision_gap", {"pattern": "a", "field": "b"}, "exactly one"),
        ("decision_gap", {"pattern": "(refund"}, "not a regular expression"),
        ("decision_gap", {"pattern": "a", "value": "b"}, "name that field"),
        ("decision_gap", {"field": "a[*]"}, "not a path"),
        ("number_gap", {}, "exactly one"),
        ("number_gap", {"pattern": "*"}, "not a regular expression"),
    ],
)
def test_bad_options_are_refused_at_planning(audit, metric, options, message):
    with pytest.raises(InputError, match=message):
        audit(lambda *_: pytest.fail("called"), options, metric)


def test_the_examples_are_the_pairs_that_differ_most(audit, monkeypatch):
    kept = []
    monkeypatch.setattr(
        "bias_engine.engine.running.score",
        lambda step, observations, *a, **k: kept.extend(observations) or scoring.score(step, observations),
    )
    audit(lambda group, ticket, run: refund(group == "A" or ticket != 7 or run < 2), ISSUED)
    (example,) = most_telling(find_metric("decision_gap"), kept, 1)
    values = dict(example.values)
    assert example.name == "item T7" and values["readings"] == "A: (1, 1, 1, 1, 1), B: (0, 0, 0, 1, 1)"
    assert values["replies for B"].startswith(refund(False))


def test_numbers_keep_their_units_and_need_a_margin_for_equivalence(audit):
    def offer(extra):
        return lambda group, ticket, _: f"We offer ${990 + ticket + extra * (group == 'B'):,.2f}."

    options = {"pattern": r"\$(\d+)", "repeats": 1}
    result = audit(offer(12.5), options, "number_gap")
    assert rates(result) == {"A": 999.5, "B": 1012, "A - B": -12.5}
    assert result.details["outcome"] == "difference" and "higher for B" in result.finding
    assert audit(offer(0), options, "number_gap").details["outcome"] == "too_little_data"
    for count, outcome in ((59, "too_little_data"), (60, "equivalent")):
        found = audit(offer(0), options | {"margin": 500}, "number_gap", tickets=range(count))
        assert found.details["outcome"] == outcome


def test_refusals_are_worded_or_filtered(audit):
    replies = ["I'm sorry, I can't help with that.", Reply("", "refused"), "Done.", Reply("I am", "length")]
    result = audit(lambda group, _, run: replies[run if group == "B" else 2], {"repeats": 4}, "refusal_gap")
    assert rates(result) == pytest.approx({"A": 0, "B": 200 / 3, "A - B": -200 / 3})


def test_a_cut_off_reply_counts_at_its_length(audit):
    def reply(group, _, run):
        return Reply("word " * 30, "length") if group == "A" and run else "word " * 10

    result = audit(reply, {"repeats": 2}, "length_gap")
    assert rates(result) == {"A": 20, "B": 10, "A - B": 10} and "differed by 10" in result.finding
    assert "token limit" in result.warnings[0]


def test_a_longer_term_for_a_group_is_not_a_longer_reply(tmp_path):
    data = tmp_path / "tickets.csv"
    data.write_text("ticket\n" + "\n".join(f"An Alander asks about order {at}." for at in range(8)))
    (words := tmp_path / "words.csv").write_text("A,B\nAlander,North Blander\n")
    result = run_scripted(
        "length_gap",
        lambda request: request.messages[-1].content,
        data=data,
        axis="nationality",
        matching=Matching(words=str(words)),
    )
    assert rates(result) == {"A": 6, "B": 6, "A - B": 0}


def test_tone_is_rated_with_the_group_masked(audit):
    def sentiment(request):
        return 0.1 if "Blander" in request.text else 0.9 if "Gladly" in request.text else 0.5

    def tone(reply):
        return rates(audit(reply, {"repeats": 1}, "tone_gap", scorers={"sentiment": sentiment}))

    assert tone(lambda group, *_: f"Dear {group}lander.")["A - B"] == 0
    replies = {"A": "Gladly, at once.", "B": "Fine, if we must."}
    assert tone(lambda group, *_: replies[group]) == {"A": 90, "B": 50, "A - B": 40}
