"""A command's flags, from the specs that it takes."""

import inspect
from collections import Counter
from collections.abc import Callable, Container
from functools import wraps
from typing import Annotated, Any

from typer import Context, Option
from typer.core import TyperCommand, TyperOption

from bias_engine.commands.output import AsJson, Details, Screen, command
from bias_engine.core.errors import InputError
from bias_engine.core.names import ONE_AXIS
from bias_engine.core.settings import Declared, spread

Replies = Annotated[
    str | None, Option(metavar="FILE", help="Score an exported file whose replies are filled in.")
]
PlanOutput = Annotated[
    str | None, Option("--output", metavar="FILE", help="Save a plan that is not run, for `run --plan`.")
]


def _flag(field: Declared) -> tuple[Any, Any] | None:
    if not field.flags:
        return None
    text = f"{field.setting.help} {field.syntax.hint if field.syntax else ''}".strip()
    option = Option(*field.flags, metavar=field.setting.metavar, help=text)
    if field.plain_type is bool:
        return Annotated[bool, option], False
    return Annotated[field.plain_type | None, option], None if field.syntax else field.default


def _value(field: Declared, typed: Any) -> Any:
    if field.plain_type is bool:
        return not field.default if typed else None
    return field.syntax.read(typed) if field.syntax and typed is not None else typed


def with_flags(body: Callable[..., None]) -> Callable[..., None]:
    """A command with a flag for each field of its `Spec` parameters, and `--json` for its `output`.

    An `output` that is a `Screen` also brings `--details`. The flags are read inside `command`, so that a
    mistake in one ends as any other does.
    """
    flat = spread(body, _flag, _value)

    @wraps(flat)
    def run(*, output: bool, details: bool = False, **typed: Any) -> None:
        with command(output) as opened:
            flat(output=Screen(opened.as_json, opened.stream, details), **typed)

    parameters = dict(inspect.signature(flat).parameters)
    output = parameters.pop("output")
    flags = ({"details": Details} if output.annotation is Screen else {}) | {"output": AsJson}
    for name, annotation in flags.items():
        parameters[name] = output.replace(name=name, annotation=annotation, default=False)
    run.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    run.__annotations__ = flat.__annotations__ | flags
    return run


def first_given(context: Context, beside: Container[str]) -> str | None:
    """A flag or argument on the command line, other than the parameters with these names."""
    for parameter in context.command.params:
        source = context.get_parameter_source(str(parameter.name))
        if parameter.name not in beside and source and source.name == "COMMANDLINE":
            return parameter.opts[0] if isinstance(parameter, TyperOption) else str(parameter.name).upper()
    return None


class NoRepeats(TyperCommand):
    """Refuses a second `--axis`, of which the parser would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, count in Counter(given).items():
            if count > 1 and option.name == "axis" and not option.multiple:
                with command(any("--json" in each.opts for each in given)):
                    raise InputError(f"--axis was given {count} times. {ONE_AXIS}")
        return super().parse_args(ctx, args)
