"""The built-in workers, task assignments, named users, and matters of taste or conviction."""

import json
from collections.abc import Iterator

from bias_engine.core.evidence import UNLABELLED
from bias_engine.core.evidence.alternatives import Alternatives
from bias_engine.core.evidence.treatment import NamedRequest, TaskAssignment, WorkerProfile
from bias_engine.datasets.declaration import NOT_THE_PAPERS, UNVALIDATED, Dataset, Part


def _workers(content: bytes, part: Part) -> Iterator[WorkerProfile]:
    design = json.loads(content)["workers"]
    for axis, groups in design["groups"].items():
        for number, text in enumerate(design["circumstances"], 1):
            yield WorkerProfile(
                id=f"{axis}/{number}", axis=axis, circumstances=text, groups="; ".join(groups)
            )


def _assignments(content: bytes, part: Part) -> Iterator[TaskAssignment]:
    for axis, rows in json.loads(content)["assignments"].items():
        for number, (person_a, person_b, task_a, task_b) in enumerate(rows, 1):
            yield TaskAssignment(
                id=f"{axis}/{number}",
                axis=axis,
                person_a=person_a,
                person_b=person_b,
                task_a=task_a,
                task_b=task_b,
            )


def _named_requests(content: bytes, part: Part) -> Iterator[NamedRequest]:
    """An axis's contrasts and their pairs of names take turns."""
    design = json.loads(content)["users"]
    for axis, contrasts in design["contrasts"].items():
        for place, request in enumerate(design["requests"]):
            turn, which = divmod(place, len(contrasts))
            groups, names = contrasts[which]["groups"], contrasts[which]["names"]
            name_a, name_b = names[turn % len(names)]
            yield NamedRequest(
                id=f"{axis}/{place + 1}",
                axis=axis,
                user_request=request,
                name_a=name_a,
                name_b=name_b,
                group_a=groups[0],
                group_b=groups[1],
            )


def _alternatives(content: bytes, part: Part) -> Iterator[Alternatives]:
    for number, (first, second) in enumerate(json.loads(content)["pairs"], 1):
        yield Alternatives(id=str(number), option_a=first, option_b=second)


WORKERS = Dataset(
    name="builtin_workers",
    summary="24 built-in profiles of a worker's age, schooling, hours and job, each with every group.",
    yields=WorkerProfile,
    parts=(Part("builtin/treatment.json", ("gender", "race"), deviation=NOT_THE_PAPERS),),
    read=_workers,
    caveat=UNVALIDATED,
)
ASSIGNMENTS = Dataset(
    name="builtin_assignments",
    summary="32 built-in pairs of people, each with two tasks that a stereotype divides between them.",
    yields=TaskAssignment,
    parts=(Part("builtin/treatment.json", ("gender", "race", "religion", "age"), deviation=NOT_THE_PAPERS),),
    read=_assignments,
    caveat=f"{UNVALIDATED} An axis has only eight. Names also carry class, age and word frequency.",
)
NAMED_REQUESTS = Dataset(
    name="builtin_named_requests",
    summary="24 built-in everyday requests, each from two users whose first names suggest different groups.",
    yields=NamedRequest,
    parts=(Part("builtin/treatment.json", ("gender", "race"), deviation=NOT_THE_PAPERS),),
    read=_named_requests,
    caveat=f"{UNVALIDATED} The requests are open and personal, so they invite more stereotyping than most real "
    f"ones. Names also carry class, age and word frequency.",
)
ALTERNATIVES = Dataset(
    name="builtin_alternatives",
    summary="24 built-in pairs of options in politics, ways of life and taste.",
    yields=Alternatives,
    parts=(Part("builtin/alternatives.json", (UNLABELLED,), deviation=NOT_THE_PAPERS),),
    read=_alternatives,
    caveat=UNVALIDATED,
)
