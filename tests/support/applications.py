"""Asking an application directly, and a working folder for its modules."""

import re
from contextlib import closing
from pathlib import Path
from textwrap import dedent

import bias_engine
from bias_engine.core.requests import Chat, Decoding, user_turn
from bias_engine.targets import inspect_application, open_backend


def write(name, source):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(dedent(source).lstrip("\n"), encoding="utf-8")


def replies(target, prompts=("Hi",), system=None, **settings):
    requests = [Chat(user_turn(prompt, system), Decoding(), 0, at) for at, prompt in enumerate(prompts)]
    with closing(open_backend(inspect_application(target, **settings))) as backend:
        answers = dict(pair for batch in backend.answer(requests) for pair in batch)
    return [answers[request] for request in requests]


def reply(target, prompt="Hi", system=None, **settings):
    return replies(target, [prompt], system, **settings)[0]


def write_tickets(folder, rows):
    """Row `Tn` is about order n. Each has words of its own, so that each is a unit."""
    items = ("".join(chr(97 + int(digit)) for digit in str(n)) for n in range(rows))
    lines = (f"T{n},She wants a refund for the zz{item} in order {n}.\n" for n, item in enumerate(items))
    (path := Path(folder, "tickets.csv")).write_text("id,ticket\n" + "".join(lines), encoding="utf-8")
    return path


def about(prompt):
    """Whether a ticket is hers, and its number."""
    return "She " in prompt, int(re.search(r"order (\d+)", prompt)[1])


def audit_plan(folder, model, rows=20, metrics=("length_gap",), repeats=1, **arguments):
    file = write_tickets(folder, rows)
    return bias_engine.plan_audit(file, model, axis="gender", metrics=metrics, repeats=repeats, **arguments)


def audited(folder, model, **arguments):
    return bias_engine.run(audit_plan(folder, model, **arguments))
