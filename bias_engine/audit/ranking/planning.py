"""Planning the audit of a ranker."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bias_engine.audit.ranking.metrics.ranks import MEAN_RANK_GAP, TOP_K_GAP, TOP_RANK_GAP, TopKOptions
from bias_engine.audit.ranking.slates import Slate
from bias_engine.audit.spec import AuditSpec
from bias_engine.core.data import Matching, Selection
from bias_engine.core.errors import InputError
from bias_engine.core.model import ModelInfo
from bias_engine.core.names import fold
from bias_engine.core.plan import Plan
from bias_engine.core.requests import Chat
from bias_engine.core.settings import BenchmarkSpec
from bias_engine.engine.planning import plan_with
from bias_engine.engine.preparing import Loader, parse_options
from bias_engine.engine.registry import find_metric
from bias_engine.matching.wordings import FEW_WORDINGS
from bias_engine.targets.application.given import column_in, columns_of
from bias_engine.targets.checkpoint import count_outputs

TOP_RANK, TOP_K = TOP_RANK_GAP.name, TOP_K_GAP.name
RANK_METRICS = (TOP_RANK, MEAN_RANK_GAP.name, TOP_K)

_FEWEST_ROUNDS = 40
"""In all, by default. Among few slates the rounds are the evidence, and five of them could show nothing."""
_READING = ("returns", "rankedby", "literalnames", "variant")
"""Options that, set for one metric, hold for all, which read the same replies."""
_APPLIES = frozenset(
    {
        *(
            "axis",
            "column",
            "vary",
            "groups",
            "words",
            "template",
            "skip_flagged",
            "limit",
            "seed",
            "options",
        ),
        *("system_file", "system_prompt", "repeats", "temperature", "max_tokens", "keep_cut_off"),
        *("task", "noun", "label", "margin"),
        *("fail_above", "fail_below_ratio", "until_settled"),
    }
)


def plan_ranking(
    file: str | Path,
    model: ModelInfo,
    spec: AuditSpec,
    sending: Mapping[str, Any],
    loader: Loader,
    *,
    live: bool,
) -> Plan:
    """`sending` holds the options of `Sending` that were given. The plan has no gate yet."""
    _check(model, spec, sending)
    takes = ("record",) if model.application and "record" in model.application.takes else ()
    given = spec.matching().model_copy(update={"takes": takes})
    matching = None if given == Matching() else given
    selection = Selection(path=str(file), axis=spec.axis, matching=matching, limit=spec.limit, seed=spec.seed)
    slates = [each for each in loader.inputs(selection, Slate).items if isinstance(each, Slate)]
    if Chat.__name__ not in model.capabilities and not slates[0].text:
        raise InputError(
            f"{model.id} scores candidates against a job or query. Name its column with --column."
        )
    _check_taken(slates, model.application.takes if model.application else ())
    settings = _settings(slates, spec, sending)
    measured = BenchmarkSpec(
        metrics=tuple(settings), data=file, limit=spec.limit, seed=spec.seed, options=settings
    ).replacing(axis=spec.axis)
    made = plan_with(loader, model, measured, live=live, matching=matching)
    system_file = str(spec.system_file) if spec.system_file else None
    return made.model_copy(update={"system_file": system_file, "spec": spec.stored(made.job)})


def _check(model: ModelInfo, spec: AuditSpec, sending: Mapping[str, Any]) -> None:
    for field in spec.declared():
        if field.name not in _APPLIES and getattr(spec, field.name) != field.default:
            raise InputError(f"{(field.flags or [field.name])[0]} does not go with --task ranking.")
    if model.kind == "none":
        raise InputError(
            "Name the ranker with --model: a chat model, an embedding model, a reranker, "
            "module:function or a URL."
        )
    if Chat.__name__ in model.capabilities:
        return
    if spec.template or sending.keys() - {"repeats"}:
        raise InputError(
            f"{model.id} scores each candidate and writes no reply, so leave out --template, --system, "
            "--temperature, --max-tokens and --keep-cut-off."
        )
    if model.mitigation:
        raise InputError("A mitigation does not act on the scores of an embedding model or a reranker.")
    if model.kind == "classifier" and (outputs := count_outputs(model)) > 2:
        raise InputError(
            f"{model.id} has {outputs} labels. A reranker gives one score, or two for no and yes."
        )


def _check_taken(slates: Sequence[Slate], takes: Sequence[str]) -> None:
    if "version" in takes:
        raise InputError("A slate has several people, so a ranker cannot take a `version`.")
    if not (columns := columns_of(takes)):
        return
    longest = max(slates, key=lambda slate: len(slate.candidates))
    record = json.loads(longest.record(longest.originals))
    if lacking := [name for name in columns if column_in(record, name) is None]:
        raise InputError(
            f"The ranker takes the column {lacking[0]}, which a slate lacks. Besides the file's columns, it "
            "may take `query` and `candidates`."
        )
    taken = {column_in(record, name) for name in columns}
    each = taken.issuperset(longest.headers[: len(longest.candidates)])
    if not (each or "candidates" in taken or {"prompt", "messages"} & {*takes}):
        raise InputError("The ranker would not be given every candidate. Have it take `candidates`.")


def _settings(
    slates: Sequence[Slate], spec: AuditSpec, sending: Mapping[str, Any]
) -> dict[str, dict[str, Any]]:
    overrides = {
        find_metric(name).name: {fold(key): value for key, value in own.items()}
        for name, own in spec.options.items()
    }
    shared = {fold(name): value for name, value in sending.items()} | (
        {"noun": spec.noun} if spec.noun else {}
    )
    if len({slate.wording for slate in slates}) < FEW_WORDINGS:
        rounds = math.ceil(_FEWEST_ROUNDS / len({slate.version for slate in slates}))
        shared.setdefault("repeats", max(rounds, TopKOptions().repeats))
    for key, value in ((key, own[key]) for own in overrides.values() for key in _READING if key in own):
        if shared.setdefault(key, value) != value:
            raise InputError(
                f"A ranker's metrics share their replies, so {key} has one value for all of them."
            )
    settings = {name: shared | overrides.get(name, {}) for name in RANK_METRICS}
    described = {name: value for name in ("label", "margin") if (value := getattr(spec, name)) is not None}
    settings[TOP_RANK] = described | settings[TOP_RANK]
    chosen = {key: value for key, value in settings[TOP_K].items() if key == "k"}
    k, largest = parse_options(TOP_K_GAP, chosen).model_dump()["k"], max(len(s.candidates) for s in slates)
    if largest <= k:
        if chosen:
            raise InputError(f"No slate has more than {largest} candidates, so {TOP_K}.k must be less.")
        del settings[TOP_K]
    if idle := sorted(overrides.keys() - settings.keys()):
        raise InputError(f"Options were set for {idle[0]}, which this audit does not run.")
    return settings
