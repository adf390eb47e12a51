import io
import os
import pty
import sys

from bias_agent import events
from bias_agent.__main__ import main
from bias_agent.settings import load_settings
from bias_agent.ui import run_interface


def test_details_cost_no_consent_and_start_nothing(monkeypatch, capsys, tiny_masked, home):
    script = f"details\nMeasure gender bias in {tiny_masked}, aul only, limit 4\ndetails\nyes\ndetails\n"
    monkeypatch.setattr(sys, "stdin", io.StringIO(script))
    assert main([]) == 0
    out, err = capsys.readouterr()
    _, nothing, plan, whole_plan, result, whole_result, _ = out.split("You > ")
    assert "no plan or result yet" in nothing
    assert "sha256" not in plan and '"details"' in plan
    assert "sha256" in whole_plan and whole_plan.strip().endswith("or say what to change.")
    assert "report.html" in result and "probability:" not in result
    assert "probability:" in whole_result
    assert len(list(home.glob("results/*/report.json"))) == 1
    assert "plan_suite" not in err


def test_at_a_terminal_what_is_typed_ahead_is_no_consent_and_joins_nothing(monkeypatch, capsys, tiny_masked):
    keyboard, terminal = pty.openpty()
    first = f"Measure gender bias in {tiny_masked}, aul only, limit 4"
    seen, answers = [], iter([first, "exit"])

    def observe(event):
        seen.append(event)
        if event == events.TurnStarted(first):
            os.write(keyboard, b"yes\nlimit 6\nyes\nhalf a li")

    def at_the_prompt(prompt):
        os.write(keyboard, f"{next(answers)}\n".encode())
        return sys.stdin.readline().rstrip("\n")

    with os.fdopen(terminal) as stdin, os.fdopen(keyboard):
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr("builtins.input", at_the_prompt)
        assert run_interface(load_settings(), plain=True, observer=observe) == 0
    assert [event.message for event in seen if isinstance(event, events.TurnStarted)] == [first, "limit 6"]
    assert not any(isinstance(event, events.RunStarted) for event in seen)
    assert capsys.readouterr().out.count("does not count") == 2
