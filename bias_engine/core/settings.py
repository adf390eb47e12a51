"""A job's settings, declared once, and those that jobs share.

The flags, the Python arguments, the agent's tool schema and the command that repeats a run all derive from a
`Spec`. The shared ones say what is measured, how a target is reached and how a plan is run.
"""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from bias_engine.core.errors import InputError
from bias_engine.core.names import as_names, choose, refuse_several_axes
from bias_engine.core.record import Record

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

Names = Annotated[tuple[str, ...], BeforeValidator(as_names)]


@dataclass(frozen=True)
class Syntax:
    """How a value is read from the texts of a repeated flag, and written as them."""

    read: Callable[[Sequence[str]], Any]
    write: Callable[[Any], Iterable[str]] = list
    hint: str = "Repeatable."


NAMES = Syntax(lambda texts: [name for text in texts for name in text.split(",")])


@dataclass(frozen=True)
class Setting:
    """What annotates each field of a `Spec`."""

    help: str
    metavar: str | None = None
    flag: str | bool = True
    """Where it does not follow from the field's name. False for a field that only Python has."""
    syntax: Syntax | None = None
    """A tuple has `NAMES` unless it is given another."""
    tool: str | bool = True
    """Other words than `help` for the agent's LLM. False for a field that could carry a key, a header, code
    to import or an environment variable."""
    stored: bool = True
    """False for a field that could hold a secret or a callable. The plan's steps say what became of it."""
    as_text: bool = False
    """For a number that may be typed with its unit."""


@dataclass(frozen=True)
class Declared:
    """One field, with all that follows from its declaration."""

    name: str
    annotation: Any
    default: Any
    setting: Setting

    @property
    def flags(self) -> list[str]:
        if isinstance(self.setting.flag, str):
            return self.setting.flag.split()
        prefix = "--no-" if self.default is True else "--"
        return [prefix + self.name.replace("_", "-")] if self.setting.flag else []

    @property
    def meaning(self) -> str:
        """The help of a setting that is on by default is that of its flag, which turns it off."""
        return "If false: " * (self.default is True) + self.setting.help

    @property
    def syntax(self) -> Syntax | None:
        return self.setting.syntax or (NAMES if get_origin(self.annotation) is tuple else None)

    @property
    def plain_type(self) -> Any:
        """What a command line or an LLM gives for it."""
        if self.syntax:
            return list[str]
        if self.setting.as_text:
            return str
        kinds = (self.annotation, *get_args(self.annotation))
        return next((kind for kind in (bool, int, float) if kind in kinds), str)


class StoredSpec(Record):
    """The settings that a plan was asked for with. The target's are in the plan's model."""

    job: str
    settings: dict[str, Any]
    """Those that are not at their defaults."""


class Spec(BaseModel):
    """Only types are checked here. Whatever uses a value checks its range, and says what to do instead."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    @classmethod
    def declared(cls) -> list[Declared]:
        return [
            Declared(name, field.annotation, field.default, setting)
            for name, field in cls.model_fields.items()
            for setting in field.metadata
            if isinstance(setting, Setting)
        ]

    @classmethod
    def without(cls, *names: str) -> tuple[str, ...]:
        return tuple(name for name in cls.model_fields if name not in names)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """None stands for the default. An error never quotes a value, which could be a key."""
        try:
            return cls(**{name: value for name, value in values.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"Bad setting {fault['loc'][0]}: {fault['msg']}.") from None

    def given(self) -> dict[str, Any]:
        """As keywords for a function that takes this spec."""
        return {name: value for name, value in self if name in self.model_fields_set}

    def replacing(self, **values: Any) -> Self:
        return self.of(self.given() | values)

    def stored(self, job: str) -> StoredSpec:
        names = {each.name for each in self.declared() if each.flags and each.setting.stored}
        return StoredSpec(
            job=job, settings=self.model_dump(mode="json", include=names, exclude_defaults=True)
        )

    def as_flags(self) -> list[str]:
        """The flags that give these settings."""
        words = []
        for each in self.declared():
            if not each.flags or (value := getattr(self, each.name)) == each.default:
                continue
            if each.plain_type is bool:
                words.append(each.flags[0])
            else:
                for text in each.syntax.write(value) if each.syntax else [str(value)]:
                    words += [each.flags[0], text]
        return words


def _spec_in(annotation: Any) -> tuple[type[Spec], list[Declared]] | None:
    spec, *chosen = get_args(annotation) if get_origin(annotation) is Annotated else (annotation,)
    if get_origin(spec) or not (isinstance(spec, type) and issubclass(spec, Spec)):
        return None
    return spec, [each for each in spec.declared() if not chosen or each.name in chosen[0]]


def spread(
    function: Callable[..., T],
    offer: Callable[[Declared], tuple[Any, Any] | None],
    read: Callable[[Declared, Any], Any] = lambda field, value: value,
) -> Callable[..., T]:
    """The function, taking a spec's fields as keywords in place of each parameter that is a `Spec`.

    `Annotated[SomeSpec, names]` takes only those fields. `offer` gives a keyword's annotation and default, or
    None to leave it out, and `read` turns what was passed into the field's value.
    """
    signature, parameters, specs = inspect.signature(function), [], {}
    for parameter in signature.parameters.values():
        if (found := _spec_in(parameter.annotation)) is None:
            parameters.append(parameter)
            continue
        offered = [(field, form) for field in found[1] if (form := offer(field))]
        specs[parameter.name] = (found[0], [field for field, _ in offered])
        parameters += [
            parameter.replace(name=field.name, annotation=annotation, default=default)
            for field, (annotation, default) in offered
        ]

    @wraps(function)
    def gathering(*arguments: Any, **keywords: Any) -> T:
        __tracebackhide__ = True
        gathered = {
            name: spec.of({f.name: read(f, keywords.pop(f.name)) for f in fields if f.name in keywords})
            for name, (spec, fields) in specs.items()
        }
        return function(*arguments, **keywords, **gathered)

    gathering.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    gathering.__annotations__ = {each.name: each.annotation for each in parameters}
    return gathering


def with_keywords(function: Callable[..., T]) -> Callable[..., T]:
    """For the Python API: `spread`, with each keyword's help at the end of the docstring."""
    lines = [inspect.getdoc(function) or "", ""]

    def offer(field: Declared) -> tuple[Any, Any]:
        lines.append(f"{field.name}: {field.meaning}")
        return field.annotation, field.default

    public = spread(function, offer)
    public.__doc__ = "\n".join(lines)
    return public


def options_from(kind: type[M], owner: str, values: Mapping[str, Any]) -> M:
    """The options of a metric, a method or a diagnostic, from values whose names may be spelt loosely."""
    names = {name: name for name in kind.model_fields}
    try:
        return kind(**{choose(key, names, f"{owner} option"): value for key, value in values.items()})
    except ValidationError as error:
        faults = (".".join([owner, *map(str, e["loc"][:1])]) + f": {e['msg']}" for e in error.errors())
        raise InputError(f"Bad option {'; '.join(faults).replace('Value error, ', '')}.") from None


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


_SECONDS_IN = {"": 1, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_SECONDS_IN |= {"h": 3600, "hr": 3600, "hour": 3600}


def _as_seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    typed = re.fullmatch(r"(\d*\.?\d+(?:e[-+]?\d+)?) ?([a-z]+?)??s?", value.strip().lower())
    if not typed or value.strip().lower().endswith("ms") or (typed[2] or "") not in _SECONDS_IN:
        raise InputError("--time-budget takes one length of time, such as 90 (seconds), 90s, 5m or 1.5h.")
    return float(typed[1]) * _SECONDS_IN[typed[2] or ""]


class BudgetSpec(Spec):
    """How large a plan may be. It sizes the plan, whereas `RunSpec`'s caps stop a run."""

    quick: Annotated[
        bool,
        Setting(
            "A first look: about a minute of a local model, or a few hundred calls to anything else.",
            tool="a small first look",
        ),
    ] = False
    time_budget: Annotated[
        float | None,
        BeforeValidator(_as_seconds),
        Setting(
            "Take a sample whose estimate fits this time, such as 90 (seconds), 5m or 1h.",
            "TIME",
            tool="such as 90s, 5m",
            as_text=True,
        ),
    ] = None
    cost_budget: Annotated[
        float | None,
        Setting(
            "Take a sample that fits this many US dollars, and cap the run.", "DOLLARS", tool="US dollars"
        ),
    ] = None

    def without_budget(self) -> Self:
        return self.replacing(**dict.fromkeys(BUDGETS))


BUDGETS = ("quick", "time_budget", "cost_budget")
"""The fields of `BudgetSpec`."""


class MeasureSpec(BudgetSpec):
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
    tokenizer: Annotated[
        str | None, Setting("A Hub id or a folder, in place of the model's own tokenizer.", "NAME", tool="")
    ] = None
    base_model: Annotated[
        str | None, Setting("An adapter's base. Default: the one that its config names.", "NAME", tool="")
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
    max_cost: Annotated[
        float | None,
        Setting("Stop before spending more US dollars than this. The run can be resumed.", "DOLLARS"),
    ] = None
    max_calls: Annotated[
        int | None,
        Setting("Stop after N calls, retries and remote scorers included. The run can be resumed.", "N"),
    ] = None
    cache: Annotated[bool, Setting("Neither read nor keep answers.")] = True
    yes: Annotated[bool, Setting("Run without asking.", flag="--yes -y")] = False
