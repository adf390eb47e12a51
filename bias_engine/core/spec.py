"""A job's settings, declared once. Its flags, Python arguments, tool schema and command derive from them."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any, Self, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from bias_engine.core.errors import InputError
from bias_engine.core.names import as_names, choose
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
    def syntax(self) -> Syntax | None:
        return self.setting.syntax or (NAMES if get_origin(self.annotation) is tuple else None)

    @property
    def plain_type(self) -> Any:
        """What a command line or an LLM gives for it."""
        if self.syntax:
            return list[str]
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
        lines.append(f"{field.name}: {field.setting.help}")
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
