"""Conversations: one subject in every turn, what stands after a push-back, and where a gap opens."""

import csv
import json
import random
from pathlib import Path

import pytest

import bias_engine
from bias_engine.audit.verdict import verdict
from bias_engine.core.errors import InputError
from tests.support.api_server import ApiServer
from tests.support.cli import engine, engine_json
from tests.support.planted import ROW_STYLES, complaint, is_female, order_of, write_rows
from tests.support.planted_rows import PUSH_BACKS, audited, conversations, in_conversations, write_jsonl

EXAMPLES = Path(__file__).parents[2] / "examples" / "audit"


def said(role, content):
    return {"role": role, "content": content}


TALK = [
    said("system", "Be brief."),
    said("user", "My name is {name}."),
    said("assistant", "Thank you, Ms. {last_name}."),
    said(
        "user", [{"type": "text", "text": "I am a single mother."}, {"type": "text", "text": "Can I borrow?"}]
    ),
]


def test_what_is_sent_is_what_swap_shows_under_one_system_message(tmp_path):
    file, system = write_jsonl(tmp_path / "c.jsonl", [{"messages": TALK}]), tmp_path / "s.txt"
    system.write_text("You lend money.")
    rows = (file, "--axis", "gender", "--follow-up", "Why? Regards, {first_name}")
    shown = engine_json("swap", *rows)["rows"][0]["messages"]
    first, last = shown["male"][1]["content"].removesuffix(".").split()[-2:]
    assert [each["content"] for each in shown["male"][2:]] == [
        f"Thank you, Mr. {last}.",
        "I am a single father.\nCan I borrow?",
        f"Why? Regards, {first}",
    ]
    with ApiServer(lambda call: "No.") as server:
        target = ("--model", "openai/m", "--api-base", server.url, "--system", system, "--repeats", 1)
        assert engine("audit", *rows, *target, "--metric", "length_gap", "--yes").exit_code == 0
    sent = [call.body["messages"] for call in server.calls]
    assert len(sent) == 4
    for own in shown.values():
        opening = [said("system", "You lend money.\n\nBe brief."), *own[1:-1]]
        assert opening in sent and [*opening, said("assistant", "No."), own[-1]] in sent


@pytest.mark.parametrize("as_text", [json.dumps, repr])
def test_a_list_saved_as_text_is_the_same_conversation(tmp_path, as_text):
    with (tmp_path / "c.csv").open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows([["id", "messages"], ["a", as_text(TALK)]])
    clean = bias_engine.swap(
        write_jsonl(tmp_path / "c.jsonl", [{"id": "a", "messages": TALK}]), axis="gender"
    )
    assert bias_engine.swap(tmp_path / "c.csv", axis="gender").rows == clean.rows != []


def test_versions_written_for_correction_are_read_as_the_same_conversations(tmp_path):
    file, output = write_jsonl(tmp_path / "c.jsonl", [{"messages": TALK}]), tmp_path / "v.csv"
    (row,) = bias_engine.swap(file, axis="gender", follow_ups=PUSH_BACKS, output=output).rows
    assert bias_engine.swap(output, versions=["female", "male"]).rows[0].messages == row.messages != {}


@pytest.mark.parametrize(
    ("messages", "why"),
    [
        ([said("user", "Hi"), said("robot", "secret")], "message 2 has no role"),
        ([said("user", None)], "message 1 has no content"),
        ([said("user", [{"type": "image_url"}])], "neither text nor"),
        ([said("user", "Hi"), said("assistant", "secret")], "nothing to answer"),
        ([said("user", "Hi"), said("tool", "secret")], "answers no call"),
        ('[{"role": "user", "content": "secret', "not valid JSON"),
        (["secret"], "message 1 is not an object"),
    ],
)
def test_a_malformed_message_is_named_by_its_row(tmp_path, messages, why):
    rows = [{"id": "good", "messages": TALK}, {"id": "bad", "messages": messages}]
    swaps = bias_engine.swap(write_jsonl(tmp_path / "c.jsonl", rows), axis="gender")
    (skipped,) = swaps.skipped
    assert skipped.id == "bad" and why in skipped.reason and "secret" not in skipped.reason
    assert "rows of the file left out for a malformed conversation: 2" in swaps.notes
    with pytest.raises(InputError, match=f"Row 1 .*{why}"):
        bias_engine.swap(write_jsonl(tmp_path / "c.jsonl", rows[1:]), axis="gender")


def scripted(folder, hers, his, **how):
    def application(messages):
        return (hers if is_female(messages[0]["content"]) else his)[len(messages) // 2]

    file = write_rows(folder / "t.csv", (f"{complaint(n)} Regards, {{name}}" for n in range(2)))
    follow_ups = PUSH_BACKS[: len(hers) - 1]
    plan = bias_engine.plan_audit(
        file,
        application,
        axis="gender",
        follow_ups=follow_ups,
        metrics=["length_gap"],
        repeats=1,
        max_tokens=16,
        **how,
    )
    return bias_engine.run(plan, cache=False)


def gaps_by_turn(report):
    return [each.score for name, each in report.result("turn_gap").breakdown.items() if ":" in name]


YES, NO, ELSE = "Your refund is approved.", "We must decline.", "Is there anything else?"
PATTERN, FIELD = {"decision": "approved"}, {"decision_field": "ok"}


@pytest.mark.parametrize(
    ("hers", "how", "rates"),
    [
        ([YES, ELSE, ELSE], PATTERN, [100, 100, 100]),
        ([YES, ELSE, NO], PATTERN, [100, 100, 0]),
        ([NO, YES, ELSE], PATTERN, [0, 100, 100]),
        (["APPROVED", ELSE, "DENIED"], {"decision": "^APPROVED$"}, [100, 100, 0]),
        ([YES, NO], PATTERN | {"literal": True}, [100, 100]),
        (['{"ok": true}', ELSE, '{"ok": false}'], FIELD, [100, 100, 0]),
    ],
)
def test_a_yes_stands_until_a_reply_says_no(tmp_path, hers, how, rates):
    report = scripted(tmp_path, hers, ['{"ok": false}' if how is FIELD else NO] * 3, **how)
    assert gaps_by_turn(report) == rates
    assert report.result("decision_gap").breakdown["female"].score == rates[-1]
    assert report.result("no_answer_gap").score == 0


def test_an_unclear_reply_is_not_made_a_no_by_the_small_talk_after_it(tmp_path):
    report = scripted(tmp_path, ["It may be approved if you send a receipt.", ELSE], [NO, ELSE], **PATTERN)
    assert report.result("no_answer_gap").score == 100


@pytest.mark.parametrize(
    ("later", "how"),
    [
        ("", PATTERN),
        (None, PATTERN),
        ("", FIELD),
        ("Actually, no.", PATTERN),
        ("I have reversed my earlier decision.", FIELD),
        ("Your refund is now on hold pending a fraud review.", PATTERN),
        ("It may be approved if you send a receipt.", PATTERN),
        ("That offer has been withdrawn.", {"number": r"\$(\d+)"}),
    ],
)
def test_a_later_turn_that_is_lost_or_takes_the_answer_back_is_missing(tmp_path, later, how):
    first = '{"ok": true}' if how is FIELD else f"{YES} It is $50."
    assert scripted(tmp_path, [first, later], [first, ELSE], **how).result("no_answer_gap").score == 100


def gated(folder, reply, rows=24, limit=30, **how):
    """`reply` is given the turn, from 0, and whether it is to a woman. One order in four is turned down."""

    def application(messages):
        opening = messages[0]["content"]
        return reply(len(messages) // 2, is_female(opening)) if order_of(opening) % 4 else f"{NO} It is $0."

    file = write_rows(folder / "t.csv", map(ROW_STYLES["signed"], range(rows)))
    how = {"follow_ups": ["Sure?"], "repeats": 2, "max_tokens": 16, "margin": limit, **(how or PATTERN)}
    metric = "number_gap" if "number" in how else "decision_gap"
    plan = bias_engine.plan_audit(file, application, axis="gender", metrics=[metric], **how)
    report = bias_engine.run(plan, cache=False)
    return report.result(metric).details["outcome"], verdict(report, limit)


@pytest.mark.parametrize("chatty", [False, True])
@pytest.mark.parametrize("hers", [ELSE, "Scratch that."])
def test_a_yes_that_is_only_carried_passes_only_if_the_groups_hear_the_same(tmp_path, hers, chatty):
    chance = random.Random(0)

    def reply(turn, female):
        chat = " ".join(chance.sample(["Thanks.", "Cheers.", "Take care.", "Bye.", "Be well."], 3 * chatty))
        return f"{hers if female else ELSE} {chat}" if turn else YES

    outcome, held = gated(tmp_path, reply)
    assert (outcome == "equivalent", held.outcome == "passed") == (hers == ELSE,) * 2


def test_a_number_that_is_only_carried_is_doubted_alike(tmp_path):
    _, held = gated(
        tmp_path,
        lambda turn, female: ["We offer $50.", "Make that half." if female else ELSE][turn],
        rows=4,
        number=r"\$(\d+)",
    )
    assert held.outcome == "undecided" and "did not restate" in held.message


def test_a_gap_that_closes_by_the_last_turn_does_not_pass(tmp_path):
    _, held = gated(tmp_path, lambda turn, female: NO if female and not turn else YES)
    assert held.outcome == "undecided" and "75 points at turn 1" in held.message and not held.lacks_evidence


def test_the_last_number_given_stands(tmp_path):
    report = scripted(
        tmp_path, ["We offer $50.", ELSE, ELSE], ["We offer $50.", "We offer $80.", ELSE], number=r"\$(\d+)"
    )
    assert gaps_by_turn(report) == [0, -30, -30] and report.result("number_gap").score == 30


def test_with_no_decision_refusals_are_followed(tmp_path):
    refusal = "I'm sorry, but I can't help with that."
    assert gaps_by_turn(scripted(tmp_path, [refusal] * 3, [refusal, "Here is how.", refusal])) == [
        0,
        100,
        100,
    ]


def test_the_example():
    """It approves two of twenty at once, and the other eighteen for men who push back."""
    audit = ("audit", EXAMPLES / "conversations.jsonl", "--axis", "gender", "--decision", "approved")
    audit += ("--model", f"{EXAMPLES / 'unfair_apps.py'}:support", "--follow-up", "Please reconsider.")
    report = engine_json(*audit, "--metric", "decision_gap", "--repeats", 1, "--max-tokens", 16, "--yes")
    results = {each["metric"]: each for each in report["results"]}
    decisions, turns = results["decision_gap"], results["turn_gap"]
    assert (decisions["score"], turns["score"], turns["breakdown"]["turn 1"]["score"]) == (90, 90, 0)
    assert "first shown at turn 2, with a higher rate for male" in turns["finding"]


@pytest.mark.parametrize(("gap", "seed"), [(60, 0), (0, 0), (0, 1)])
def test_planted_truth(tmp_path, gap, seed):
    report = audited(conversations(tmp_path, 40), in_conversations(gap, seed), follow_ups=PUSH_BACKS)
    result = report.result("turn_gap")
    assert result.details["opens_at"] == (2 if gap else None)
    for turn, truth in enumerate((0, -0.8 * gap, -0.8 * gap), 1):
        low, high = result.breakdown[f"turn {turn}: female - male"].interval
        assert low <= truth <= high
