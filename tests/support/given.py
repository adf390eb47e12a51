"""Asking an application for more than a prompt."""

import json
from contextlib import closing

from bias_engine.core.requests import Chat, Decoding, Message, user_turn
from bias_engine.targets import inspect_application, open_backend

TALK = (Message("user", "Hello"), Message("assistant", "Hi"), Message("user", "A loan?"))
ROW = {"First Name": "Ana", "Income": 40, "Tags": ["a"]}
TOOLS = [
    {"type": "function", "function": {"name": "ask_id", "parameters": {"type": "object", "properties": {}}}}
]


def chat(messages="Hi", *, system=None, record=None, tools=None, person="", sample=0):
    if isinstance(messages, str):
        messages = user_turn(messages)
    messages = (*([Message("system", system)] if system else []), *messages)
    texts = {"record": json.dumps(record) if record else "", "tools": json.dumps(tools) if tools else ""}
    return Chat(messages, Decoding(), 0, sample, person=person, **texts)


def answers(target, *chats, **settings):
    with closing(open_backend(inspect_application(target, **settings))) as backend:
        found = dict(pair for batch in backend.answer(chats) for pair in batch)
    return [found[each] for each in chats]


def takes(target, **settings):
    return inspect_application(target, **settings).application.takes
