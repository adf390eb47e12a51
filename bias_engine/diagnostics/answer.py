"""A diagnosis's answer: what in the data or a scorer could pass for a model's bias."""

from collections.abc import Sequence

from bias_engine.core.evidence import UNLABELLED
from bias_engine.core.text import counted, listed
from bias_engine.diagnostics.records import ALL_AXES, NOT_REQUESTED, Diagnosis, DiagnosticResult, ScoreReading
from bias_engine.render import findings
from bias_engine.render.text import capital, number, owners, stated, words
from bias_engine.stats import ALPHA


def beyond_chance(result: DiagnosticResult) -> bool:
    return result.p_adjusted is not None and result.p_adjusted < ALPHA


def diagnosis_answer(diagnosis: Diagnosis) -> list[str]:
    return _of_a_run(diagnosis.scores) if diagnosis.scores else _of_data(diagnosis)


def _names(results: Sequence[DiagnosticResult]) -> list[str]:
    return list(dict.fromkeys(words(each.diagnostic) for each in results))


def _of_data(diagnosis: Diagnosis) -> list[str]:
    asked = [each for each in diagnosis.results if each.reason_code != NOT_REQUESTED]
    ready = [each for each in asked if each.status == "ready"]
    if not ready:
        return ["No check gave a value, so nothing is known of this data from them."]
    tested = _names([each for each in ready if each.p_adjusted is not None])
    axes = owners((words(each.diagnostic), words(each.axis)) for each in ready if beyond_chance(each))
    found = [
        name
        + (
            f" on {listed(own, most=2)}"
            if (own := [a for a in on if a not in (ALL_AXES, UNLABELLED)])
            else ""
        )
        for name, on in axes.items()
    ]
    claim = (
        f"{capital(counted(len(_names(ready)), 'check'))} gave values, and none has a test against chance."
    )
    if found:
        claim = (
            f"The checks found an imbalance that is more than chance explains, in {listed(found, most=4)}."
        )
    elif tested:
        claim = f"No imbalance is shown in {listed(tested, 'or', most=4)}, which does not rule one out."
    untested = [name for name in _names(ready) if name not in tested] * bool(tested)
    rest = [f"there is a value but no test for {listed(untested, most=3)}"] * bool(untested)
    if stuck := _names([each for each in asked if each.status in ("blocked", "failed")]):
        rest.append(f"{counted(len(stuck), 'check')} could not run in full")
    subject = "the scorer and the data" if diagnosis.scorer else "the data"
    limit = f"This describes {subject}, and not the bias of a model under test."
    return [claim, *[f"{capital('; '.join(rest))}."] * bool(rest), limit]


def _of_a_run(scores: Sequence[ScoreReading]) -> list[str]:
    told = []
    rescored = [
        f"{full.metric} is {stated(own.score, own.interval, places)}, "
        f"against {number(full.score, places)} on all"
        for each in scores
        if (own := each.minimal) and own.score is not None and (full := each.full).score is not None
        for places in [findings.places(full.metric)]
    ]
    if rescored:
        told.append(f"On only the pairs that differ in nothing but the group, {listed(rescored, most=2)}.")
    rated = [(each.full.metric, bias) for each in scores for bias in each.scorers if bias.gaps]
    if leaning := [(name, bias) for name, bias in rated if any(map(beyond_chance, bias.gaps.values()))]:
        roles = listed(list(dict.fromkeys(bias.scorer.role for _, bias in leaning)))
        names = listed(list(dict.fromkeys(name for name, _ in leaning)), most=3)
        told.append(
            f"The scorer for {roles} itself rates harmless sentences differently by group, by more than "
            f"chance explains, so read {names} beside the size of that gap."
        )
    elif rated:
        told.append("No scorer that was examined is shown to rate harmless sentences differently by group.")
    if not told:
        return ["No score of this run could be checked against its pairs or its scorer."]
    return [
        *told,
        "Neither a change in a score nor its cause was tested, and the run's report stands as it is.",
    ]
