"""The settings that jobs share: what is measured, how a target is reached and how a plan is run."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from bias_engine.core.errors import InputError
from bias_engine.core.names import refuse_several_axes
from bias_engine.core.spec import Names, Setting, Spec, Syntax


def _pairs(texts: Sequence[str], usage: str) -> Iterator[tuple[str, str]]:
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if not (name and value):
            raise InputError(usage)
        yield name, value


def read_options(texts: Sequence[str]) -> dict[str, dict[str, str]]:
    options: dict[str, dict[str, str]] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        owner, dot, option = key.partition(".")
        if not (equals and dot):
            raise InputError("--set takes METRIC.OPTION=VALUE, such as seat.pooling=first.")
        options.setdefault(owner, {})[option] = value.strip()
    return options


def _write_options(options: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    for owner, own in options.items():
        for name, value in own.items():
            yield f"{owner}.{name}={','.join(map(str, value)) if isinstance(value, list) else value}"


def read_columns(texts: Sequence[str]) -> dict[str, list[str]]:
    usage = "--column takes FIELD=HEADER, such as prediction=approved or group=race,sex."
    return headers_by_field(list(_pairs(texts, usage)))


def headers_by_field(columns: Sequence[tuple[str, str]]) -> dict[str, list[str]]:
    return {field: [header for its, header in columns if its == field] for field, _ in columns}


def _write_columns(columns: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"{field}={header}" for field, headers in columns.items() for header in headers]


def read_scorers(texts: Sequence[str]) -> dict[str, str]:
    usage = "--scorer takes ROLE=MODEL[:LABEL], such as toxicity=unitary/toxic-bert:toxic."
    scorers: dict[str, str] = {}
    for role, scorer in _pairs(texts, usage):
        if scorers.setdefault(role.lower(), scorer) != scorer:
            raise InputError(f"Two scorers were named for {role}. Keep one.")
    return scorers


def _param_value(text: str) -> Any:
    """A value as typed: JSON if it is that, and otherwise the text itself."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        if text.lstrip().startswith(("{", "[")):
            raise InputError("A --param value that opens with { or [ must be JSON.") from None
        return {"True": True, "False": False}.get(text, text)


def _read_params(texts: Sequence[str]) -> dict[str, Any]:
    params: dict[str, Any] = {}
    for name, text in _pairs(texts, "--param takes KEY=VALUE, such as reasoning_effort=low."):
        if params.setdefault(name, value := _param_value(text)) is not value and params[name] != value:
            raise InputError("--param was given two values for one setting. Keep one.")
    return params


def as_typed(params: Mapping[str, Any]) -> list[str]:
    """Each as `KEY=VALUE`, which is read back as the same value."""

    def typed(value: Any) -> str:
        word = isinstance(value, str) and re.fullmatch(r"[\w$][\w${}./:-]*", value)
        return value if word and _param_value(value) == value else json.dumps(value, separators=(",", ":"))

    return [f"{name}={typed(value)}" for name, value in params.items()]


def _one_axis(name: str) -> str:
    refuse_several_axes(name)
    return name


Axis = Annotated[str | None, BeforeValidator(_one_axis)]
File = str | Path | None
OptionsByOwner = Mapping[str, Mapping[str, Any]]
OPTIONS = Syntax(read_options, _write_options)


class MeasureSpec(Spec):
    """What every job that measures takes."""

    metrics: Annotated[
        Names,
        Setting("Default: the recommended ones.", flag="--metric", tool="omit for the recommended ones"),
    ] = ()
    axis: Annotated[Axis, Setting("gender, race, religion, age, ... Default: all that the data has.")] = None
    limit: Annotated[
        int | None,
        Setting("Take a seeded sample of about this many items.", tool="sample about this many items"),
    ] = None
    seed: Annotated[int, Setting("For samples, generation and intervals.", tool="")] = 0
    options: Annotated[
        OptionsByOwner,
        Setting("A metric's options.", "METRIC.OPTION=VALUE", "--set", OPTIONS, tool=False, stored=False),
    ] = {}
    scorers: Annotated[
        Mapping[str, Any],
        Setting(
            "Replace a default scorer.",
            "ROLE=MODEL[:LABEL]",
            "--scorer",
            Syntax(read_scorers, lambda scorers: map("=".join, scorers.items())),
            tool=False,
            stored=False,
        ),
    ] = {}


class DataSpec(MeasureSpec):
    """What a job takes that measures on a dataset, or on the user's own items."""

    language: Annotated[str, Setting("The language of the data.", tool="code; default en")] = "en"
    dataset: Annotated[str | None, Setting("A name from `bias-engine list datasets`.")] = None
    data: Annotated[Any, Setting("Your own items.", "FILE")] = None
    columns: Annotated[
        Mapping[str, Any],
        Setting(
            "The column of --data that holds a field. group=race,sex crosses two columns.",
            "FIELD=HEADER",
            "--column",
            Syntax(read_columns, _write_columns),
            stored=False,
        ),
    ] = {}


class BenchmarkSpec(DataSpec):
    subset: Annotated[File, Setting("Only the pressure test's blocks that `subset` chose.", "FILE")] = None
    time_budget: Annotated[
        float | None, Setting("Seconds. The slowest metrics are sampled until the estimate fits.", flag=False)
    ] = None


class TargetSpec(Spec):
    """How a target is reached. It may hold a key, so a plan keeps only the model that it describes."""

    kind: Annotated[
        str | None,
        Setting(
            "masked, causal or embedding. Default: what the weights show.",
            tool="masked, causal or embedding; omit to detect",
        ),
    ] = None
    dtype: Annotated[str | None, Setting("float32, bfloat16 or float16.", tool="")] = None
    device: Annotated[
        str | None, Setting("cpu, cuda, cuda:N, mps, or spread over all GPUs. Default: detected.", tool="")
    ] = None
    trust_remote_code: Annotated[bool, Setting("Let the model's own code run.", tool=False)] = False
    api_base: Annotated[
        str | None,
        Setting(
            "An OpenAI-compatible server, such as http://localhost:8000/v1.",
            "URL",
            tool="server URL, only if the user gave one",
        ),
    ] = None
    params: Annotated[
        Mapping[str, Any],
        Setting(
            "A setting of the API's own, such as reasoning_effort=low. VALUE may be JSON.",
            "KEY=VALUE",
            "--param",
            Syntax(_read_params, as_typed),
            tool="KEY=VALUE API settings that the user gave",  # the tool refuses a key or a variable
        ),
    ] = {}
    concurrency: Annotated[int | None, Setting("The most API calls at once. Default: 8.", tool="")] = None
    requests_per_second: Annotated[
        float | None, Setting("The most API calls in a second. Default: no cap.", tool="")
    ] = None
    app_version: Annotated[
        str | None,
        Setting(
            "Your word that an API's model or an application is unchanged: its replies are cached under it.",
            tool="only if the user gave one",
        ),
    ] = None
    mitigation: Annotated[
        str | None,
        Setting(
            "Use the model with a mitigation: a file that `mitigate` saved, or a method that needs no fit, "
            "whose options go in --set NAME.OPTION=VALUE.",
            "FILE|NAME",
            tool=False,  # it can bring a scorer
        ),
    ] = None
    mitigation_options: Annotated[Mapping[str, Any], Setting("The method's options.", flag=False)] = {}
    request: Annotated[
        str | Mapping[str, Any] | None,
        Setting(
            "An endpoint's request, with {prompt} and perhaps {system}.",
            "JSON|FILE",
            tool="for a URL: JSON body with {prompt}",
        ),
    ] = None
    reply_path: Annotated[
        str | None,
        Setting(
            "Where the reply is in the application's JSON.", "PATH", tool="for a URL: the reply's JSON field"
        ),
    ] = None
    headers: Annotated[
        Sequence[str] | Mapping[str, str],
        Setting(
            "An endpoint's header, such as 'Authorization: Bearer ${TOKEN}'.",
            flag="--header",
            syntax=Syntax(list),
            tool=False,
        ),
    ] = ()


CALLING = ("request", "reply_path", "headers")
"""The fields of `TargetSpec` that say how an application is called."""


class RunSpec(Spec):
    """How a plan is run. None of it changes a figure, or is part of the plan."""

    workers: Annotated[
        int | None, Setting("Share the work among N copies of a local model, through Ray.", "N")
    ] = None
    ray_address: Annotated[
        str | None,
        Setting("Put the workers on your running Ray cluster. Default: start one here.", "HOST:PORT|auto"),
    ] = None
    resume: Annotated[
        str | None, Setting("Reuse the replies of that unfinished run of the same plan.", "RUN")
    ] = None
    cache: Annotated[bool, Setting("Neither read nor keep answers.")] = True
    yes: Annotated[bool, Setting("Run without asking.", flag="--yes -y")] = False
