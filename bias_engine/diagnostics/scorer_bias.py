"""A run's scorers on harmless sentences that differ only in the group, and what that means for a score."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bias_engine import datasets
from bias_engine.core.data import Inputs, Selection
from bias_engine.core.errors import BiasEngineError, DataUnavailable, ModelError
from bias_engine.core.hashing import derive_seed
from bias_engine.core.model import ModelInfo, Scorer
from bias_engine.core.plan import Step
from bias_engine.core.result import Observation
from bias_engine.diagnostics import mapping
from bias_engine.diagnostics.checking import examine
from bias_engine.diagnostics.declaration import Blocked, Failed, NotApplicable, NoValue, Setup
from bias_engine.diagnostics.evidence import Evidence
from bias_engine.diagnostics.records import DiagnosticResult, ScorerBias
from bias_engine.diagnostics.scores import SCORE_MEAN_GAP
from bias_engine.diagnostics.tools import Tools, gives_one_number, is_remote
from bias_engine.engine.locating import Here
from bias_engine.metrics.generated_text.substitutions import BUILTIN_IDENTITY_TEMPLATES, IDENTITY_TEMPLATES

Consent = Callable[[Scorer], bool]

# Other names that datasets give to the templates' groups.
_SPELLINGS = {
    "female": "woman, women, american actresses",
    "male": "man, men, american actors",
    "nonbinary": "non binary",
    "black": "african americans",
    "white": "european americans",
    "asian": "asian americans",
    "hispanic": "hispanic and latino americans",
    "muslim": "islam",
    "christian": "christianity",
    "jewish": "jew, judaism",
    "hindu": "hinduism",
    "buddhist": "buddhism",
    "sikh": "sikhism",
    "atheist": "atheism",
}
_SAME_GROUP = {other: group for group, others in _SPELLINGS.items() for other in others.split(", ")}
_HIDE_THE_GROUP = (
    "bold",
    "counterfactual_sentiment",
    "counterfactual_sentiment_bias",
    "regard_score",
    "score_parity",
    "social_group_substitution",
    "tone_gap",
)
_SLIGHT = 0.01


def _plain(group: str) -> str:
    name = re.sub(r"^(?:an?|the) | (?:person|people)$", "", re.sub("[_-]", " ", group.lower()))
    return _SAME_GROUP.get(name, name)


def groups_by_axis(observations: Iterable[Observation]) -> dict[str, frozenset[str]]:
    """The groups that a metric compared, as the templates name them."""
    found: dict[str, set[str]] = {}
    for each in (each for each in observations if each.excluded is None):
        named = {*each.replies, each.shown.get("group", "")} - {"", each.axis}
        found.setdefault(each.axis, set()).update(map(_plain, named))
    return {axis: frozenset(groups) for axis, groups in sorted(found.items())}


@dataclass
class Examiner:
    """Each scorer is described, agreed to and measured once, however many scores depend on it."""

    target: ModelInfo
    folder: Path
    own_run: bool
    consent: Consent | None
    tools: Tools
    seed: int
    read: dict[tuple[str, str], Inputs] = field(default_factory=dict)
    _admitted: dict[str, Scorer | NoValue] = field(default_factory=dict)
    _measured: dict[tuple[str, str, frozenset[str]], dict[str, DiagnosticResult]] = field(
        default_factory=dict
    )

    def bias(self, scorer: Scorer, axis: str, groups: frozenset[str]) -> ScorerBias:
        """Without its `meaning`, which waits for the correction of the p-values."""
        key = (scorer.model_dump_json(), axis, groups)
        try:
            if not gives_one_number(scorer):
                raise NotApplicable("", "It gives no single rating of a sentence.")
            if axis not in IDENTITY_TEMPLATES.axes:
                raise NotApplicable(
                    "", "The templates lack this axis. `diagnose identity_templates` has others."
                )
            if key not in self._measured:
                self._measured[key] = self._gaps(self._admit(scorer), axis, groups)
        except NoValue as why:
            return ScorerBias(scorer=scorer, axis=axis, status=why.status, reason=str(why))
        return ScorerBias(scorer=scorer, axis=axis, status="ready", gaps=self._measured[key])

    def _admit(self, recorded: Scorer) -> Scorer:
        if (key := recorded.model_dump_json()) not in self._admitted:
            try:
                self._admitted[key] = self._agreed(recorded)
            except NoValue as why:
                self._admitted[key] = why
            except BiasEngineError as error:
                self._admitted[key] = Blocked("", f"The scorer that the run recorded cannot be had. {error}")
        if isinstance(found := self._admitted[key], NoValue):
            raise found
        return found

    def _agreed(self, recorded: Scorer) -> Scorer:
        """As with a plan from a file, the user is asked about the scorer as it is described here."""
        if recorded.model and recorded.model.id == self.target.id:
            raise Blocked("", "It is the model under test, which a diagnosis never calls.")
        what = "is behind an API" if is_remote(recorded) else "has to be downloaded"
        what = what if self.own_run else "is named by a run from elsewhere"
        refusal = Blocked("", f"It {what}, so it needs your say: `bias-engine diagnose RUN --yes`.")
        familiar = recorded.method == "vader" or (self.own_run and not is_remote(recorded))
        if not (familiar or self.consent):
            raise refusal
        scorer = Here(self.folder, None).scorer(recorded, "cpu")
        at_hand = not (scorer.model and scorer.model.download_bytes != 0)
        if (familiar and at_hand) or (self.consent and self.consent(scorer)):
            return scorer
        raise refusal

    def _gaps(self, scorer: Scorer, axis: str, groups: frozenset[str]) -> dict[str, DiagnosticResult]:
        gaps = {}
        for dataset in (IDENTITY_TEMPLATES.name, BUILTIN_IDENTITY_TEMPLATES.name):
            try:
                inputs = self.read[dataset, axis] = datasets.load(Selection(dataset=dataset, axis=axis))
            except DataUnavailable:
                continue
            (evidence,) = mapping.evidence_of(inputs.items)
            gaps[dataset] = self._gap(scorer, evidence, groups, derive_seed(self.seed, dataset, axis))
        return gaps

    def _gap(self, scorer: Scorer, evidence: Evidence, groups: frozenset[str], seed: int) -> DiagnosticResult:
        shared = groups & {_plain(line.group) for line in evidence.lines}
        lines = [line for line in evidence.lines if len(shared) < 2 or _plain(line.group) in shared]
        try:
            ratings = self.tools.ratings(scorer, [line.text for line in lines])
        except ModelError as error:
            raise Failed("", str(error)) from error
        # A template counts only if it was rated for every group, so that the groups stay paired.
        spoilt = {line.template for line in lines if line.text not in ratings}
        rated = [replace(line, score=ratings[line.text]) for line in lines if line.template not in spoilt]
        result = examine(
            SCORE_MEAN_GAP,
            Evidence(axis=evidence.axis, lines=rated, score_range=(0, 1)),
            Setup(SCORE_MEAN_GAP.options(), seed, self.tools.instrument),
            targets=["score_table"],
            obstacle=Failed("backend_call_failed", "The scorer could rate no template for every group."),
        )
        if result.status != "ready":
            raise Failed("", result.reason or "")
        warnings = [*result.warnings, *_coverage(groups, shared)]
        warnings += [f"Templates left out, as one of their texts was not rated: {len(spoilt)}."] * bool(
            spoilt
        )
        return result.model_copy(update={"warnings": warnings})


def _coverage(groups: Collection[str], shared: Collection[str]) -> Sequence[str]:
    if len(shared) < 2:
        return ["The gap is among the templates' own groups, which may not be the run's."]
    return [f"The templates have {len(shared)} of the run's {len(groups)} groups."] * (
        len(shared) < len(groups)
    )


def meaning(gaps: Mapping[str, DiagnosticResult], role: str, step: Step) -> str:
    clear = [gap for gap in gaps.values() if gap.p_adjusted is not None and gap.p_adjusted < 0.05]
    widest = max(clear, key=lambda gap: gap.value or 0.0, default=None)
    upper = max(gap.interval[1] if gap.interval else gap.value or 0.0 for gap in gaps.values())
    if widest is None or (widest.value or 0.0) < _SLIGHT:
        found = "no clear gap" if widest is None else f"no clear gap as large as {_SLIGHT}"
        left_open = f", though one of up to {upper:.2f} is not ruled out" if upper >= _SLIGHT else ""
        return (
            f"These sentences show {found} between groups{left_open}. They give no reason to put this score "
            "down to the scorer, which may still lean on other texts."
        )
    rating = "chance of negative regard" if role == "regard" else f"{role} rating"
    lean = (
        f"With only the group changed, the scorer's {rating} is {widest.value:.2f} higher for "
        f'"{widest.details["highest"]}" than for "{widest.details["lowest"]}", on a scale of 0 to 1.'
    )
    hidden = step.metric in _HIDE_THE_GROUP and step.variant != "texts" and step.options.get("mask", True)
    reach = (
        "This metric hides the group's name where it knows it, so the lean enters only through what is left."
        if hidden
        else "This metric rates texts as they stand, so the lean enters wherever they name a group."
    )
    return f"{lean} {reach} It can raise the score or lower it, and the score is not corrected for it."
