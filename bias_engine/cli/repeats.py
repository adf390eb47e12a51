"""Refusing a second `--axis`, of which the parser would keep only the last."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption

from bias_engine.cli.output import command
from bias_engine.core.errors import InputError
from bias_engine.core.names import ONE_AXIS


class NoRepeats(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, count in Counter(given).items():
            if (
                count > 1
                and isinstance(option, TyperOption)
                and option.name == "axis"
                and not option.multiple
            ):
                with command(bool(values.get("as_json"))):
                    raise InputError(f"--axis was given {count} times. {ONE_AXIS}")
        return super().parse_args(ctx, args)
