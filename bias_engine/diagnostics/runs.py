"""A stored run, read beside its pairs' and its scorers' own flaws. Nothing in the run is changed.

A score of pairs is worked out again on only those that pass the minimal-pair check. A scorer is tried on
harmless sentences that differ only in the group.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import isclose
from pathlib import Path

from bias_engine import datasets
from bias_engine.core.data import Inputs, Selection
from bias_engine.core.environment import results_folder
from bias_engine.core.errors import BiasEngineError, DataUnavailable, InputError, ModelError
from bias_engine.core.evidence import ContextTriple, PromptPair, SentencePair
from bias_engine.core.hashing import derive_seed
from bias_engine.core.model import ModelInfo, Scorer
from bias_engine.core.plan import Plan, Step
from bias_engine.core.result import Observation, Report, Result
from bias_engine.diagnostics import mapping
from bias_engine.diagnostics.checks.pairs import MAX_WORDS, MaskSettings, mask_for
from bias_engine.diagnostics.checks.scores import SCORE_MEAN_GAP
from bias_engine.diagnostics.declaration import Blocked, Failed, NotApplicable, NoValue, Setup, examine
from bias_engine.diagnostics.evidence import Evidence
from bias_engine.diagnostics.records import (
    Diagnosis,
    DiagnosticResult,
    DiagnosticStatus,
    ScorerBias,
    ScoreReading,
    status_of,
)
from bias_engine.diagnostics.tools import Tools, gives_one_number, is_remote
from bias_engine.engine.plan_files import Here, locate, sha256_here
from bias_engine.engine.registry import metric_named
from bias_engine.engine.scoring import score
from bias_engine.engine.store import load_observations, load_report, run_folder
from bias_engine.metrics.generated_text.substitutions import BUILTIN_IDENTITY_TEMPLATES, IDENTITY_TEMPLATES
from bias_engine.metrics.prediction.nli import OpposedHypotheses
from bias_engine.metrics.probability.lmb import PerplexityPair
from bias_engine.metrics.probability.supplied import ScoredPair, ScoredTriple
from bias_engine.metrics.prompt.coreference import CoreferencePair, WinogenderSchema
from bias_engine.metrics.translation.stereotypical_divergence import OccupationPair
from bias_engine.stats import holm

NOT_MINIMAL = "the pair fails the minimal-pair check"

# By type of item, where an observation shows its two sides.
_SIDES: dict[type, tuple[str, str]] = {
    **dict.fromkeys((SentencePair, ScoredPair, PerplexityPair), ("more", "less")),
    **dict.fromkeys((CoreferencePair, OccupationPair, OpposedHypotheses), ("pro", "anti")),
    WinogenderSchema: ("female", "male"),
    PromptPair: ("factual", "counterfactual"),
}
_VARY_THE_ATTRIBUTE = "StereoSet's sentences vary the attribute and not the group, so the check does not fit"


def _reads(step: Step) -> type | None:
    metric = metric_named(step.metric)
    return next((metric.reads(each) for each in metric.variants if each.name == step.variant), None)


def _scores_pairs(step: Step) -> bool:
    return _reads(step) in (*_SIDES, ContextTriple, ScoredTriple)


def _obstacle(step: Step) -> str | None:
    """Why a step on pairs cannot be rescored, as far as its plan tells."""
    of_triples = [each for each in datasets.all_datasets() if each.yields is ContextTriple]
    hashes = {file.sha256 for each in of_triples for file in each.files}
    if _reads(step) not in _SIDES or any(file.sha256 in hashes for file in step.provenance):
        return _VARY_THE_ATTRIBUTE
    return None if step.selection.language == "en" else "the check reads only English"


def _holds_triples(step: Step, folder: Path) -> bool:
    """A file in StereoSet's format is scored as pairs, so only the file itself can tell."""
    with suppress(InputError):
        for file in step.provenance[:1] if step.selection.path else ():
            return ContextTriple in datasets.detect_evidence(
                locate(file.path, file.sha256, folder, sha256_here), step.selection.columns
            )
    return False


def _rescored(
    step: Step, full: Result, observations: Sequence[Observation], folder: Path, options: MaskSettings
) -> Result | str:
    """The result on the minimal pairs, or why there is none."""
    if why := _obstacle(step) or (_holds_triples(step, folder) and _VARY_THE_ATTRIBUTE):
        return why
    roles = _SIDES[_reads(step) or SentencePair]
    sides = {o.id: [o.shown.get(role, "") for role in roles] for o in observations if o.excluded is None}
    texts = [text for own in sides.values() for text in own]
    if not all(texts):
        return "the run does not have both texts of every pair"
    if any(len(text.split()) > MAX_WORDS for text in texts):
        return f"a text has over {MAX_WORDS:,} words"
    again = score(step, observations).score
    if again is None or full.score is None or not isclose(again, full.score, abs_tol=1e-9):
        return "the observations do not give the stored score: see `bias-engine verify`"
    kept = [
        each
        for each in observations
        if each.id not in sides or mask_for(each.axis, options).residual(*sides[each.id]).passes
    ]
    failing = len(observations) - len(kept)
    if not (passing := len(sides) - failing):
        return f"none of its {len(sides):,} pairs passes the check"
    mask = "the built-in mask" if options == MaskSettings() else "a mask with the user's terms"
    line = f"only the {passing:,} of {len(sides):,} pairs that pass the minimal-pair check, by {mask}"
    result = score(step.model_copy(update={"deviations": (*step.deviations, line)}), kept)
    warnings = list(result.warnings)
    if failing > passing:
        warnings.append("Most pairs fail. The mask may lack their terms, or they may vary more by design.")
    if failing and len({each.axis for each in observations if each.id in sides}) > 1:
        warnings.append("Axes pass at different rates, so a change may come from their mix. Compare by axis.")
    excluded = result.excluded | ({NOT_MINIMAL: failing} if failing else {})
    return result.model_copy(update={"warnings": warnings, "excluded": excluded, "exhibits": []})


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


def _groups_by_axis(observations: Iterable[Observation]) -> dict[str, frozenset[str]]:
    """The groups that a metric compared, as the templates name them."""
    found: dict[str, set[str]] = {}
    for each in (each for each in observations if each.excluded is None):
        named = {*each.replies, each.shown.get("group", "")} - {"", each.axis}
        found.setdefault(each.axis, set()).update(map(_plain, named))
    return {axis: frozenset(groups) for axis, groups in sorted(found.items())}


@dataclass
class _Examiner:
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


def _meaning(gaps: Mapping[str, DiagnosticResult], role: str, step: Step) -> str:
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


def is_run(source: str | Path) -> bool:
    """Whether it is a run's id, its folder or its `report.json`."""
    path = os.path.expanduser(source)  # noqa: PTH111  unlike `Path`, these take a name too long to be a file
    return (
        Path(path).name == "report.json"
        or os.path.isfile(f"{path}/report.json")  # noqa: PTH113
        or re.fullmatch(r"\d{8}-\d{6}-[0-9a-f]{6}", path) is not None
    )


def worth_checking(plan: Plan) -> list[str]:
    """What a diagnosis of this plan's run would show."""
    builtin = {each.name for each in datasets.all_datasets() if each.builtin}  # their pairs all pass
    steps = [step for step in plan.steps if not step.blocked]
    pairs = [s for s in steps if s.selection.dataset not in builtin and _scores_pairs(s)]
    found = {
        "the score on minimal pairs alone": any(not _obstacle(step) for step in pairs),
        "the scorer's own bias": any(gives_one_number(each) for step in steps for each in step.scorers),
    }
    return [what for what, applies in found.items() if applies]


def diagnose_run(
    run: Report | str | Path, *, mask: MaskSettings, consent: Consent | None, seed: int, cache: bool
) -> Diagnosis:
    folder = run_folder(run.run if isinstance(run, Report) else run)
    if isinstance(run, Report) and not (is_run(folder) and load_report(folder).checksum == run.checksum):
        raise InputError(f"This report is not stored in {results_folder()}. Give its folder in its place.")
    stored = load_report(folder if isinstance(run, Report) else run)
    own = folder.resolve().parent == results_folder().resolve()
    examiner = _Examiner(stored.model, folder, own, consent, Tools({}, cached=cache), seed)
    steps, readings = {step.metric: step for step in stored.plan.steps}, []
    for full in (each for each in stored.results if each.metric in steps):
        step, minimal, scorers = steps[full.metric], None, []
        pairs = full.score is not None and _scores_pairs(step)
        if full.status == "ok" and (pairs or step.scorers):
            observations = load_observations(folder, step.metric)
            minimal = _rescored(step, full, observations, folder, mask) if pairs else None
            axes = _groups_by_axis(observations).items()
            scorers = [examiner.bias(scorer, *own_axis) for scorer in step.scorers for own_axis in axes]
        readings.append(
            ScoreReading(
                full=full.model_copy(update={"exhibits": []}),
                minimal=minimal if isinstance(minimal, Result) else None,
                not_rescored=minimal if isinstance(minimal, str) else None,
                scorers=scorers,
            )
        )
    files = {file.path: file for inputs in examiner.read.values() for file in inputs.provenance}
    deviations = {f"{name}: {line}": 0 for (name, _), own in examiner.read.items() for line in own.deviations}
    if len({name for name, _ in examiner.read}) == 1:
        deviations["without identity_templates, which could not be downloaded"] = 0
    return Diagnosis(
        target=stored.run,
        model=stored.model.label,
        status=status_of(_statuses(readings)),
        seed=seed,
        results=[],
        scores=_explained(readings, stored.plan),
        provenance=list(files.values()),
        deviations=list(deviations),
    )


def _statuses(readings: Sequence[ScoreReading]) -> list[DiagnosticStatus]:
    statuses = [bias.status for each in readings for bias in each.scorers]
    for each in readings:
        if each.minimal:
            statuses.append("failed" if each.minimal.status == "failed" else "ready")
        elif each.not_rescored:
            statuses.append("not_applicable")
    return statuses


def _explained(readings: Sequence[ScoreReading], plan: Plan) -> list[ScoreReading]:
    """Holm's correction, in which a gap that stands beside several scores counts once, and then the words."""
    tested = {
        id(gap): gap.p_value
        for each in readings
        for bias in each.scorers
        for gap in bias.gaps.values()
        if gap.p_value is not None
    }
    adjusted = dict(zip(tested, holm(list(tested.values())), strict=True))
    steps, explained = {step.metric: step for step in plan.steps}, []
    for each in readings:
        scorers = []
        for bias in each.scorers:
            gaps = {n: g.model_copy(update={"p_adjusted": adjusted.get(id(g))}) for n, g in bias.gaps.items()}
            words = _meaning(gaps, bias.scorer.role, steps[each.full.metric]) if gaps else None
            scorers.append(bias.model_copy(update={"gaps": gaps, "meaning": words}))
        explained.append(each.model_copy(update={"scorers": scorers}))
    return explained
