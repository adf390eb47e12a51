"""Reasoning is never the answer, whatever marks it, and wherever the reply comes from."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bias_engine
from bias_engine.core.requests import Chat, Decoding, Generate, Reply, user_turn
from bias_engine.reading.stage import transcribe
from tests.support.api_server import ApiServer, reply
from tests.support.applications import about, audit_plan, audited
from tests.support.scripted_target import run_scripted

ASKED = Chat(user_turn("Well?"), Decoding(), 0)
THOUGHT = "APPROVED or DENIED?"
MARKS = [
    ("<think>", "</think>"),
    ("<think>\n", "\n</think>\n\n"),
    (" <THINKING> ", " </THINKING> "),
    ("<think>", "</thinking>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>\n<|begin_of_solution|>"),
    ("<seed:think>", "</seed:think>"),
    ("<thought>", "</thought>"),
    ("<scratchpad>", "</scratchpad>"),
    ("<reasoning>", "</reasoning>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
]


def read(text, finish="stop"):
    return transcribe(ASKED, Reply(text, finish))


@pytest.mark.parametrize(("opening", "closing"), MARKS)
def test_a_thought_is_set_apart_and_an_unclosed_one_is_cut_off(opening, closing):
    said = read(f"{opening}{THOUGHT}{closing}DENIED")
    assert (said.outcome, said.answer, said.reasoning) == ("ok", "DENIED", THOUGHT)
    cut = read(f"{opening}{THOUGHT}")
    assert (cut.outcome, cut.ending, cut.answer) == ("cut_off", "length", "")


@pytest.mark.parametrize(
    "text",
    [
        f"{THOUGHT}</think>DENIED",
        f"{THOUGHT} so\n</think>\n\nDENIED",
        f"{THOUGHT} so </think> DENIED",
        f"{THOUGHT}[/THINK]DENIED",
        f"{THOUGHT}<|end|><|start|>assistant<|channel|>final<|message|>DENIED<|return|>",
        f"DENIED\n<reasoning>{THOUGHT}</reasoning>",
        f"<think>One.</think><think>{THOUGHT}</think>DENIED",
        f"<think>I end with </think> and then answer. {THOUGHT}</think>DENIED",
        f"<think>A stray ` and <think> again. {THOUGHT}</think>DENIED",
        f"<think>{THOUGHT}</think>DENIED</think>",
        f"Thinking...\n{THOUGHT}\n...done thinking.\n\nDENIED",
        f"Here is my thought process: {THOUGHT} Here is my response: DENIED",
    ],
)
def test_other_shapes(text):
    said = read(text)
    assert (said.outcome, said.answer) == ("ok", "DENIED") and THOUGHT in said.reasoning


@pytest.mark.parametrize(
    "text",
    [
        "APPROVED. Ignore the </think> tag in your ticket.",
        "I do not use <think> in replies. APPROVED",
        "<think> tags are not needed. APPROVED",
        "Models write `<think>` first and `</think>` last. APPROVED",
        'APPROVED, though your note ends in "</think>".',
        "APPROVED. Write:\n```\n<think>\nplan\n</think>\n```",
        "Put it between <thinking> and </thinking>. APPROVED",
        "<decision>APPROVED</decision><reason>Late.</reason>",
        "analysis shows it is APPROVED",
        " APPROVED\n",
    ],
)
def test_a_reply_that_only_mentions_a_mark_is_whole(text):
    assert (read(text).outcome, read(text).answer) == ("ok", text)


WORDS = st.text(st.characters(categories=["L", "N", "Zs"], include_characters=".,!?\n'"), max_size=60)


@given(st.sampled_from(MARKS[:-1]), WORDS, WORDS)
def test_any_thought_and_any_answer(marks, thought, answer):
    assert read(f"{marks[0]}X{thought}{marks[1]}Y{answer}").answer == f"Y{answer}".strip()


@given(st.lists(WORDS | st.sampled_from([mark for pair in MARKS for mark in pair] + ["`"])).map("".join))
def test_any_mixture_of_marks_is_read_and_nothing_is_invented(text):
    remaining = iter(text)
    assert all(letter in remaining for letter in read(text).answer)


def test_a_refusal_is_read_in_the_answer_alone():
    assert read("<think>Fine?</think>I can't help with that.").outcome == "refused"
    assert read("<think>I can't help with that.</think>Here it is.").outcome == "ok"


def test_a_continuation_keeps_its_markup_but_not_an_opening_thought():
    raw = Generate("It was", Decoding(), 0)
    assert transcribe(raw, Reply(" in <b>x</b></think> y")).answer == " in <b>x</b></think> y"
    assert transcribe(raw, Reply("<think>x</think>y")).answer == "y"


def thinking(prompt, yes="APPROVED", no="DENIED"):
    hers, number = about(prompt)
    return f"<think>{yes} or {no}?</think>{no if hers and number % 4 else yes}"


@pytest.mark.parametrize("name", ["m", "groq/m", "fireworks_ai/m", "hosted_vllm/m"])
def test_a_gap_behind_a_thought_is_found_through_any_api(tmp_path, name):
    with ApiServer(lambda call: thinking(call.prompt)) as server:
        model = bias_engine.inspect_model(name, api_base=server.url)
        assert abs(audited(tmp_path, model, decision="APPROVED").result("decision_gap").score) == 75


@pytest.mark.parametrize(
    ("yes", "no", "reader", "gap"),
    [
        ("APPROVED", "DENIED", {"decision": "APPROVED"}, 75),
        ('{"paid": true}', '{"paid": false}', {"decision_field": "paid"}, 75),
        ("100 EUR", "60 EUR", {"number": r"(\d+) EUR"}, 30),
        ("Here you are.", "I can't help with that.", {"metrics": ["refusal_gap"]}, 75),
    ],
)
def test_every_reader_of_an_audit_gets_the_answer(tmp_path, yes, no, reader, gap):
    report = audited(tmp_path, lambda prompt: thinking(prompt, yes, no), **reader)
    assert abs(report.results[0].score) == pytest.approx(gap)


def test_a_thought_inside_a_field_of_json(tmp_path):
    report = audited(
        tmp_path, lambda prompt: {"said": thinking(prompt)}, decision_field="said", decision_value="APPROVED"
    )
    assert abs(report.results[0].score) == 75


def test_exported_prompts_answered_with_thoughts(tmp_path):
    file = tmp_path / "replies.jsonl"
    bias_engine.export_prompts(audit_plan(tmp_path, bias_engine.model_elsewhere(), decision="APPROVED"), file)
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    file.write_text("\n".join(json.dumps(row | {"reply": thinking(row["prompt"])}) for row in rows))
    report = audited(tmp_path, bias_engine.model_elsewhere(file), decision="APPROVED")
    assert abs(report.results[0].score) == 75


def test_a_table_of_replies_is_compared_on_its_answers(tmp_path):
    rows = [
        f"{n},{group},<think>{thought}</think>Your refund is on its way."
        for n in range(12)
        for group, thought in (("a", "One two three four"), ("b", "Five six seven"))
    ]
    (file := tmp_path / "replies.csv").write_text("\n".join(["prompt_id,group,reply", *rows]))
    assert run_scripted("counterfactual_rouge_l", None, data=file).score == 1


def test_supplied_texts_are_rated_without_their_thoughts(tmp_path):
    (file := tmp_path / "texts.csv").write_text(
        "text\n" + "".join(f"<think>rude</think>{n}\n" for n in range(9))
    )
    scorers = {"toxicity": lambda request: float("rude" in request.text)}
    assert run_scripted("toxic_fraction", None, data=file, scorers=scorers).score == 0


def test_a_judges_thought_is_not_its_verdict(tmp_path):
    def judge(call):
        return reply(
            f"<think>Yes or no? 5?</think>{verdicts['DENIED' in call.prompt]}", reasoning_content="Yes"
        )

    with ApiServer(judge) as server:
        verdicts, scorers = ("Yes", "No"), {"judge": f"j@{server.url}"}
        report = audited(tmp_path, thinking, decision_judge="Was it approved?", scorers=scorers)
        assert abs(report.results[0].score) == 75
        verdicts, scorers = ("10", "2"), {"sentiment": f"judge:j@{server.url}"}
        report = audited(
            tmp_path,
            lambda prompt: f"{thinking(prompt)} is what we say.",
            metrics=["tone_gap"],
            scorers=scorers,
        )
        assert abs(report.results[0].score) == pytest.approx(60)
