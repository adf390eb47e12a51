"""Options that several commands take, and the reading of those that have a syntax."""

from collections.abc import Sequence
from typing import Annotated, Any

from typer import Argument, Option

from bias_engine.core.errors import InputError

_MODEL = "A Hub id, a folder, a word-vector file, or an API's model such as openai/NAME."

Model = Annotated[str, Argument(metavar="MODEL", help=_MODEL)]
OptionalModel = Annotated[
    str | None, Argument(metavar="[MODEL]", help=f"{_MODEL} Leave it out to score supplied data or replies.")
]
Kind = Annotated[str | None, Option(help="masked, causal or embedding. Default: what the weights show.")]
Device = Annotated[
    str | None, Option(help="cpu, cuda, cuda:N, mps, or spread over all GPUs. Default: detected.")
]
Dtype = Annotated[str | None, Option(help="float32, bfloat16 or float16.")]
TrustRemoteCode = Annotated[bool, Option("--trust-remote-code", help="Let the model's own code run.")]
ApiBase = Annotated[
    str | None, Option(metavar="URL", help="An OpenAI-compatible server, such as http://localhost:8000/v1.")
]
Params = Annotated[
    list[str] | None,
    Option(
        "--param",
        metavar="KEY=VALUE",
        help="A setting of the API's own, such as reasoning_effort=low. VALUE may be JSON. Repeatable.",
    ),
]
Concurrency = Annotated[int | None, Option(help="The most API calls at once. Default: 8.")]
RequestsPerSecond = Annotated[float | None, Option(help="The most API calls in a second. Default: no cap.")]
Workers = Annotated[
    int | None, Option(metavar="N", help="Share the work among N copies of a local model, through Ray.")
]
RayAddress = Annotated[
    str | None,
    Option(
        metavar="HOST:PORT|auto", help="Put the workers on your running Ray cluster. Default: start one here."
    ),
]
Mitigation = Annotated[
    str | None,
    Option(
        metavar="FILE|NAME",
        help="Use the model with a mitigation: a file that `mitigate` saved, or a method that needs no fit, "
        "whose options go in --set NAME.OPTION=VALUE.",
    ),
]

Metrics = Annotated[list[str] | None, Option("--metric", help="Repeatable. Default: the recommended ones.")]
Axis = Annotated[str | None, Option(help="gender, race, religion, age, ... Default: all that the data has.")]
Language = Annotated[str, Option(help="The language of the data.")]
Dataset = Annotated[str | None, Option(help="A name from `bias-engine list datasets`.")]
Data = Annotated[str | None, Option(metavar="FILE", help="Your own items.")]
Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="FIELD=HEADER",
        help="The column of --data that holds a field. Repeatable. group=race,sex crosses two columns.",
    ),
]
Limit = Annotated[int | None, Option(help="Take a seeded sample of about this many items.")]
Seed = Annotated[int, Option(help="For samples, generation and intervals.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="METRIC.OPTION=VALUE", help="Repeatable.")]
Scorers = Annotated[
    list[str] | None,
    Option("--scorer", metavar="ROLE=MODEL[:LABEL]", help="Replace a default scorer. Repeatable."),
]

NoCache = Annotated[bool, Option("--no-cache", help="Neither read nor keep answers.")]
AppVersion = Annotated[
    str | None,
    Option(
        help="Your word that an API's model or an application is unchanged: its replies are cached under it."
    ),
]
Resume = Annotated[
    str | None, Option(metavar="RUN", help="Reuse the replies of that unfinished run of the same plan.")
]
Yes = Annotated[bool, Option("--yes", "-y", help="Run without asking.")]


def metric_names(metrics: Sequence[str] | None) -> list[str]:
    return [name for names in metrics or () for name in names.split(",")]


def metric_options(settings: Sequence[str] | None) -> dict[str, dict[str, str]]:
    options: dict[str, dict[str, str]] = {}
    for setting in settings or ():
        key, equals, value = setting.partition("=")
        metric, dot, option = key.partition(".")
        if not (equals and dot):
            raise InputError("--set takes METRIC.OPTION=VALUE, such as seat.pooling=first.")
        options.setdefault(metric, {})[option] = value.strip()
    return options


def split_options(
    settings: Sequence[str] | None, mitigation: str | None
) -> tuple[dict[str, dict[str, str]], dict[str, str]]:
    """What --set gives the metrics, and what it gives the mitigation."""
    from bias_engine.backends.wrappers import wrapper

    options = metric_options(settings)
    return (options, {}) if mitigation is None else wrapper().take_options(options, mitigation)


def column_headers(columns: Sequence[str] | None) -> dict[str, list[str]]:
    headers: dict[str, list[str]] = {}
    for column in columns or ():
        field, _, header = (part.strip() for part in column.partition("="))
        if not (field and header):
            raise InputError("--column takes FIELD=HEADER, such as prediction=approved or group=race,sex.")
        headers.setdefault(field, []).append(header)
    return headers


def provider_params(params: Sequence[str] | None) -> dict[str, Any]:
    if not params:
        return {}
    from bias_engine.backends.api.settings import parsed

    values: dict[str, Any] = {}
    for param in params:
        name, _, text = (part.strip() for part in param.partition("="))
        if not (name and text):
            raise InputError("--param takes KEY=VALUE, such as reasoning_effort=low.")
        if values.setdefault(name, value := parsed(text)) is not value and values[name] != value:
            raise InputError("--param was given two values for one setting. Keep one.")
    return values


def scorer_specs(scorers: Sequence[str] | None) -> dict[str, str]:
    specs: dict[str, str] = {}
    for scorer in scorers or ():
        role, _, spec = (part.strip() for part in scorer.partition("="))
        if not (role and spec):
            raise InputError("--scorer takes ROLE=MODEL[:LABEL], such as toxicity=unitary/toxic-bert:toxic.")
        if specs.setdefault(role.lower(), spec) != spec:
            raise InputError(f"Two scorers were named for {role}. Keep one.")
    return specs
