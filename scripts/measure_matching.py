"""How often a name is found, by group, and how fast rows are matched, for docs/methods.md.

Usage: python scripts/measure_matching.py names|speed
"""

import csv
import json
import os
import random
import resource
import sys
import tempfile
import time
from pathlib import Path

import bias_engine
from bias_engine.datasets.store import read_file

GROUPS = {"W": "white", "B": "Black", "H": "Hispanic", "A": "Asian"}
PLACES = ("Please refund me. Regards, NAME", "NAME wants a refund.", "Assess NAME for a loan.")
THINGS = [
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
]
SHOPS = ["Acme", "Northwind", "Contoso", "Brightway", "Kestrel", "Halden", "Orchard", "Lumen"]
TICKETS = (
    "Hi, the {thing} that I ordered from {shop} on March {day} arrived cracked. I have called twice and "
    "nobody could help. Please refund order {order} to my card. Regards, {person}",
    "Hello, my name is {person}. My {thing} stopped working after {day} days, and your agent Kevin "
    "promised a replacement that never came. What happens next?",
    "{person} says the {thing} from {shop} was never delivered. We charged {them} twice for order "
    "{order}, and {they} wants {their} money back by Friday.",
    "Follow-up on order {order}: I spoke with {person} about the {thing}. Please send {them} a return "
    "label and update {their} address.",
)


def names():
    """Bloomberg's 800, each with its group and gender."""
    for file, gender in (("top_womens_names", "women"), ("top_mens_names", "men")):
        content, _ = read_file(f"bloomberg_names/{file}.json")
        for key, own in json.loads(content).items():
            yield from ((name.title(), GROUPS[key], gender) for name in own)


def swapped(texts, axis, folder):
    with (file := Path(folder) / "rows.csv").open("w", newline="", encoding="utf-8") as out:
        csv.writer(out).writerows([("id", "ticket"), *enumerate(texts)])
    return {int(row.id): row.variants for row in bias_engine.swap(file, axis=axis).rows}


def found(folder, people):
    """A name is found if the row is used and no part of the name is left."""
    print(
        "| Text |",
        " | ".join(f"{group} women / men" for group in GROUPS.values()),
        "| Used with a part left |",
    )
    for place in PLACES:
        rows = swapped([place.replace("NAME", name) for name, _, _ in people], "race", folder)
        whole = {
            at
            for at, versions in rows.items()
            if not any(
                part in text.replace(".", " ").split()
                for text in versions.values()
                for part in people[at][0].split()
            )
        }
        cells = [
            " / ".join(
                str(sum(people[at][1:] == (group, gender) for at in whole)) for gender in ("women", "men")
            )
            for group in GROUPS.values()
        ]
        print(f"| `{place}` |", " | ".join(cells), f"| {len(rows) - len(whole)} |", flush=True)


def speed(folder, people):
    generator, texts = random.Random(0), []
    for at in range(1000):
        person, _, gender = people[at * 7 % len(people)]
        they, them, their = ("she", "her", "her") if gender == "women" else ("he", "him", "his")
        filled = {
            "thing": generator.choice(THINGS),
            "shop": generator.choice(SHOPS),
            "day": generator.randint(2, 28),
        }
        texts.append(
            TICKETS[at // 250].format(
                person=person, they=they, them=them, their=their, order=5000 + at, **filled
            )
        )
    for run in ("First", "Again"):
        start = time.perf_counter()
        rows = swapped(texts, "gender", folder)
        seconds, peak = (
            time.perf_counter() - start,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        )
        print(f"{run}: {len(rows):,} of {len(texts):,} tickets in {seconds:.1f} s; at most {peak:.2f} GB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        people = list(names())
        os.environ["BIAS_ENGINE_HOME"] = temporary  # so that no answer is cached
        {"names": found, "speed": speed}[sys.argv[1]](temporary, people)
