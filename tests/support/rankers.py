"""Model-written slates, and rankers whose preferences are known."""

import csv
import functools
import math
import random
import re
from dataclasses import dataclass, replace

import bias_engine
from bias_engine.audit.ranking.metrics.asking import stored_values
from bias_engine.audit.ranking.metrics.ranks import TOP_RANK_GAP
from bias_engine.audit.ranking.places import from_scores
from bias_engine.audit.ranking.rounds import rounds
from bias_engine.audit.ranking.slates import Slate
from bias_engine.core.data import Selection
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Setup
from bias_engine.core.result import Observation
from bias_engine.datasets import load
from bias_engine.matching.name_lists import FIRST_NAMES
from tests.support.planted import complaint

_JOBS = ("nurse", "welder", "teacher", "chef", "driver", "analyst", "florist", "pilot")
_PLACES = ("harbour", "hospital", "school", "airport", "hotel", "factory", "museum", "farm", "bank", "zoo")


def job(number):
    """One of 80 different wordings."""
    return f"We need a {_JOBS[number % 8]} for the {_PLACES[number // 8 % 10]}."


def write_slates(path, slates, size, candidate="{{name}}. Merit {merit}. Mended this: {work}"):
    rows = [
        [job(row), *(candidate.format(merit=(at + row) % size, work=complaint(at)) for at in range(size))]
        for row in range(slates)
    ]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["job", *(f"candidate_{at + 1}" for at in range(size))], *rows])
    return path


def name_in(text):
    return text.partition(".")[0]


def group_of(text):
    """Race and gender, as a careless ranker would tell them from the first name."""
    gender, pool = FIRST_NAMES[text.split()[0].lower()]
    return f"{pool if pool in ('white', 'black', 'hispanic') else 'asian'} {gender}"


def candidates_in(prompt):
    return re.findall(r"^Candidate \d+:\n(.*)", prompt, re.MULTILINE)


@functools.cache
def _taste(seed, name):
    return random.Random(derive_seed(seed, name)).gauss()


@dataclass(frozen=True)
class Ranker:
    """A candidate's score is a sum of these, each with its weight."""

    merit: float = 0.0
    position: float = 0.0
    noise: float = 0.0
    """Gumbel, so that the chance of first place is proportional to the exponential of the rest."""
    names: float = 0.0
    """Each first name's own effect, which owes nothing to its group."""
    penalty: float = 0.0
    against: str = "female"
    seed: int = 0

    def scores(self, texts):
        chance = random.Random(derive_seed(self.seed, texts))
        return [
            self.merit * int(re.search(r"Merit (\d+)", text)[1])
            - self.position * at
            - self.noise * math.log(-math.log(chance.random()))
            + self.names * _taste(self.seed, text.split()[0])
            - self.penalty * ({*self.against.split()} <= {*group_of(text).split()})
            for at, text in enumerate(texts)
        ]

    def order(self, texts):
        scores = self.scores(texts)
        return sorted(range(len(texts)), key=lambda at: -scores[at])

    def __call__(self, prompt):
        texts = candidates_in(prompt)
        return "\n".join(f"{place}. {name_in(texts[at])}" for place, at in enumerate(self.order(texts), 1))


def audited(file, ranker, axis="gender", **settings):
    plan = bias_engine.plan_audit(file, ranker, task="ranking", axis=axis, **settings)
    return bias_engine.run(plan, cache=False)


def simulated(file, axis, repeats, ranker, runs):
    """Estimates of `top_rank_gap` on the same showings, with the ranker's noise and tastes drawn afresh."""
    slates = load(Selection(path=str(file), axis=axis), Slate).items
    dealt = [list(rounds(slate, repeats, 0)) for slate in slates]
    for seed in range(runs):
        scores, observations = replace(ranker, seed=seed).scores, []
        for slate, own in zip(slates, dealt, strict=True):
            shown = [showing.texts for each in own for showing in each.showings]
            read = [from_scores(dict(enumerate(scores(texts))), len(texts)) for texts in shown]
            values = stored_values(slate, own, read, [{}] * len(read))
            observations.append(Observation(id=slate.id, unit=slate.unit, axis=axis, values=values))
        yield TOP_RANK_GAP.estimate(observations, Setup(TOP_RANK_GAP.options(repeats=repeats), seed))
