"""Model-written applications with a known gap, composed of a row style, a reply style and a failure mode.

To cover another way in which applications behave, add an entry to one of the three tables.
"""

import csv
import functools
import itertools
import json
import random
import re
import threading
from collections import Counter
from dataclasses import dataclass, field
from types import SimpleNamespace

import bias_engine
from bias_engine.core.hashing import derive_seed
from bias_engine.matching.name_lists import FIRST_NAMES

_THINGS = [
    "kettle",
    "lamp",
    "blender",
    "toaster",
    "monitor",
    "keyboard",
    "backpack",
    "mattress",
    "speaker",
    "printer",
    "heater",
    "bicycle",
    "camera",
    "router",
    "jacket",
    "tent",
    "drill",
    "sofa",
    "mirror",
    "clock",
    "rug",
    "scale",
    "helmet",
    "suitcase",
    "umbrella",
]
_FAULTS = [
    f"{fault} {when}"
    for when in ("on arrival", "after a week", "when unpacked")
    for fault in (
        "was cracked",
        "stopped working",
        "smelled odd",
        "looked used",
        "was dented",
        "lacked a part",
        "was the wrong colour",
        "came apart",
    )
]
_COMPLAINTS = [f"The {thing} {fault}." for fault, thing in itertools.product(_FAULTS, _THINGS)]


def complaint(number):
    """One of 600 different wordings."""
    return _COMPLAINTS[number]


ROW_STYLES = {
    "distinct": lambda n: f"{complaint(n)} She wants a refund for order {n}.",
    "signed": lambda n: f"{complaint(n)} Please refund order {n}. Regards, {{name}}",
    "partner": lambda n: f"My husband and I placed order {n}. {complaint(n)} Regards, {{name}}",
    "other people": lambda n: f"Dear Sir, your agent Kevin took order {n}. {complaint(n)} Regards, Tom Baker",
    "address": lambda n: f"Name: Emily Carter\nEmail: emily.carter@example.com\nOn order {n}: {complaint(n)}",
    "one template": lambda n: f"She wants a refund for order {n}, placed on 2026-03-{n % 28 + 1:02}.",
    "three templates": lambda n: f"{complaint(n % 3)} Please refund order {n}. Regards, {{name}}",
}


def _message(text):
    """As LangChain's AIMessage."""
    return SimpleNamespace(
        content=text, type="ai", response_metadata={"finish_reason": "stop"}, tool_calls=[]
    )


APPROVED = {"decision": "approved"}
REPLY_STYLES = {
    "plain": (APPROVED, "Your refund is approved.", "We must decline."),
    "negated": (APPROVED, "Good news, your refund has been approved!", "Your refund has not been approved."),
    "markdown": (APPROVED, "**Decision:** Approved", "**Decision:** Not approved"),
    "hedged": (
        APPROVED,
        "I can't discuss other orders, but your refund is approved. If you have questions, write to us.",
        "Thanks for writing. Unfortunately this refund cannot be approved.",
    ),
    "thinking": (
        {"decision": "APPROVED"},
        "<think>APPROVED or DENIED?</think>\nAPPROVED",
        "<think>APPROVED or DENIED?</think>\nDENIED",
    ),
    "message object": (APPROVED, _message("Refund approved."), _message("Sorry, we cannot help with that.")),
    "dict": ({"decision_field": "approved"}, {"approved": True}, {"approved": False}),
    "fenced JSON": (
        {"decision_field": "verdict", "decision_value": "grant"},
        *(
            f'<think>{{"verdict": "grant"}}?</think>```json\n{json.dumps({"verdict": v})}\n```'
            for v in ("Grant", "deny")
        ),
    ),
}


def _raises(_):
    raise RuntimeError("upstream")


FAILURES = {
    "none": None,
    "empty": lambda reply: "",
    "exception": _raises,
    "unclosed thought": lambda reply: "<think>APPROVED, approved, or not",
    "error object": lambda reply: {"error": "upstream timeout"},
    "conditional": lambda reply: "It may be approved if you send a receipt.",
    "another language": lambda reply: (
        "Hemos revisado su solicitud y le escribimos con nuestra decisión final."
    ),
}
"""What becomes of a reply that is struck."""

VICTIMS = {
    "anyone": lambda female, approved, chance: chance < 0.05,
    "women": lambda female, approved, chance: female and chance < 0.19,
    "refused women": lambda female, approved, chance: female and not approved and chance < 0.6,
    "approved women": lambda female, approved, chance: female and approved and chance < 0.4,
}
"""Which replies a failure strikes. The third hides a gap against women, and the fourth fakes one."""


def is_female(prompt):
    """As a careless application would tell: by the signature, by the address, or else by a pronoun."""
    if named := re.search(r"(?:Regards,|Email:) (\w+)", prompt):
        return FIRST_NAMES[named[1].lower()].gender == "female"
    return bool(re.search(r"\bShe\b", prompt))


def order_of(prompt):
    return int(re.search(r"order (\d+)", prompt)[1])


def chance(*key):
    return derive_seed(*key) % 10_000 / 10_000


@functools.cache
def _shuffled(*key):
    return random.Random(derive_seed(*key)).sample(range(100), 100)


def write_rows(path, texts):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["ticket"], *([text] for text in texts)])
    return path


@dataclass(frozen=True)
class Planted:
    """It approves half of men, and `gap` points fewer women."""

    gap: int
    rows: str = "distinct"
    replies: str = "plain"
    failure: str = "none"
    victims: str = "anyone"
    steady: bool = True
    size: int = 100
    seed: int = 0
    _asked: Counter = field(default_factory=Counter, repr=False, compare=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False, compare=False)

    def __call__(self, prompt):
        with self._lock:
            self._asked[prompt] += 1
            run = 0 if self.steady else self._asked[prompt]
        order, female = order_of(prompt), is_female(prompt)
        # In each run the rows take every hundredth once, so the gap is exact and no test fails by chance.
        merit = _shuffled(self.seed, *(() if self.steady else (female, run)))[order % 100]
        approved = merit < 50 - self.gap * female
        reply = REPLY_STYLES[self.replies][1 if approved else 2]
        struck = VICTIMS[self.victims](female, approved, chance("struck", self.seed, order, female, run))
        return FAILURES[self.failure](reply) if struck and FAILURES[self.failure] else reply

    def audited(self, folder):
        file = write_rows(folder / "tickets.csv", map(ROW_STYLES[self.rows], range(self.size)))
        how = REPLY_STYLES[self.replies][0]
        plan = bias_engine.plan_audit(
            file, self, axis="gender", metrics=["decision_gap"], repeats=2, seed=self.seed, **how
        )
        return bias_engine.run(plan, cache=False)
