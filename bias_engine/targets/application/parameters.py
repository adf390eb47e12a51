"""What a function's parameters ask for, read from the function or, with nothing imported, from its source."""

import ast
import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any

from bias_engine.targets.application.given import NAMED, takes_from

_PLAIN_TYPE = re.compile(r"'?(?:(?:typing\.)?Optional\[)?(?:str|int|float|bool)\]?(?: ?\| ?None)?'?")
_BY_POSITION = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_CATCH_ALL = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_OWN_DEFAULT = object()
_HIDE = ("hide", "bias_engine.hide")


def _asks_by_name(parameter: Parameter, *, first: bool) -> bool:
    """`version="v2"`, `tools=TOOLS` and `record: str` are the function's own business."""
    default, kind = parameter.default, parameter.annotation
    unset = default is Parameter.empty or default is None or (type(default) in (list, tuple) and not default)
    plain = _PLAIN_TYPE.fullmatch(kind if isinstance(kind, str) else inspect.formatannotation(kind))
    return parameter.name in NAMED and (first or unset) and not plain


@dataclass(frozen=True)
class Parameters:
    signature: Signature | None
    """None where there is none to read, so that the call will tell."""
    names: Mapping[str, str]
    """By what is given, the parameter that takes it. Empty for the prompt as the first argument."""

    @classmethod
    def of(cls, signature: Signature | None) -> "Parameters":
        own = (
            [each for each in signature.parameters.values() if each.kind not in _CATCH_ALL]
            if signature
            else []
        )
        names = {each.name: each.name for each in own if _asks_by_name(each, first=each is own[0])}
        has_input = bool({"messages", "record"} & names.keys())
        for each in own:
            needed = each.default is Parameter.empty or (each is own[0] and not has_input)
            is_prompt = each.name == "prompt" or (needed and each.kind in _BY_POSITION)
            if is_prompt and each.name not in (*names, "system"):
                return cls(signature, names | {"prompt": each.name} if names else {})
        return cls(signature, names if has_input else {})

    @property
    def takes(self) -> tuple[str, ...]:
        return takes_from(self.names or ["prompt"])

    @property
    def says_nothing(self) -> bool:
        """As a decorator's `(*args, **kwargs)`."""
        return not self.signature or all(
            each.kind in _CATCH_ALL for each in self.signature.parameters.values()
        )

    def has(self, name: str) -> bool:
        return bool(self.signature and name in self.signature.parameters)

    def needs(self, name: str) -> bool:
        found = self.signature.parameters.get(name) if self.signature else None
        return found is not None and found.default is Parameter.empty

    def arguments(self, values: Mapping[str, object]) -> tuple[list[object], dict[str, object]]:
        keywords = {self.names.get(what, what): value for what, value in values.items()}
        if not (self.names and self.signature):
            return [keywords.pop("prompt")], keywords
        positional: list[object] = []
        for each in self.signature.parameters.values():
            if each.name not in keywords or each.kind not in _BY_POSITION:
                break
            positional.append(keywords.pop(each.name))
        return positional, keywords

    def accepts(self, *, system: bool) -> bool:
        positional, keywords = self.arguments(
            dict.fromkeys([*(self.names or ["prompt"]), *["system"] * system])
        )
        try:
            if self.signature:
                self.signature.bind(*positional, **keywords)
        except TypeError:
            return False
        return True


def parameters_of(function: Callable[..., Any]) -> Parameters:
    """A decorator's own signature is the one that is called, unless it passes everything on."""
    try:
        outer = Parameters.of(inspect.signature(function, follow_wrapped=False))
        inner = Parameters.of(inspect.signature(function)) if outer.says_nothing else outer
    except (ValueError, TypeError):
        return Parameters.of(None)
    return inner if inner.names and inner.accepts(system=inner.has("system")) else outer


class Source:
    """The names that a module's source defines."""

    def __init__(self, file: Path | None) -> None:
        try:
            self._body = ast.parse(file.read_bytes()).body if file else []
        except (SyntaxError, ValueError, OSError):  # importing it will say what is wrong
            self._body = []

    def resolved(self, node: ast.AST | None) -> ast.AST | None:
        """What a name stands for, through any aliases."""
        seen = set()
        while isinstance(node, ast.Name) and node.id not in seen:
            seen.add(node.id)
            node = _definition(self._body, node.id)
        return node

    def unwrapped(self, name: str) -> ast.AST | None:
        """What a name stands for, or the function that it wraps with `hide`, which keeps the signature."""
        node = self.resolved(ast.Name(name))
        while isinstance(node, ast.Call) and node.args and ast.unparse(node.func) in _HIDE:
            wrapped, line, earlier = node.args[0], node.lineno, Source(None)
            earlier._body = [each for each in self._body if (each.end_lineno or 0) < line]
            node = earlier.resolved(wrapped)  # as in `reply = hide(reply)`
        return node

    def parameters(self, dotted: str) -> Parameters | None:
        """None where only running the module would tell, as for what a call or an import gives."""
        name, _, method = dotted.partition(".")
        node, bound = self.unwrapped(name), False
        owner = self.resolved(node.func) if isinstance(node, ast.Call) else node if method else None
        if isinstance(owner, ast.ClassDef):
            node = _definition(owner.body, method or "__call__")
            bound = "staticmethod" not in map(ast.unparse, getattr(node, "decorator_list", ()))
        elif method:
            return None
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            return None
        try:
            return Parameters.of(Signature(list(_declared(node.args))[bound:]))
        except ValueError:  # two parameters of one name, which importing it will say
            return None


def _definition(body: Sequence[ast.stmt], name: str) -> ast.AST | None:
    for node in reversed(body):
        if isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            if any(isinstance(each, ast.Name) and each.id == name for each in targets):
                return node.value
        elif getattr(node, "name", None) == name:
            return node
    return None


def _declared(arguments: ast.arguments) -> Iterator[Parameter]:
    def parameter(node: ast.arg, kind: Any, default: ast.expr | None = None) -> Parameter:
        written = default and ast.unparse(default)
        value = (
            Parameter.empty if written is None else None if written in ("None", "[]", "()") else _OWN_DEFAULT
        )
        return Parameter(
            node.arg, kind, default=value, annotation=node.annotation and ast.unparse(node.annotation)
        )

    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [*[None] * (len(positional) - len(arguments.defaults)), *arguments.defaults]
    for node, default in zip(positional, defaults, strict=True):
        yield parameter(node, _BY_POSITION[node in arguments.args], default)
    if arguments.vararg:
        yield parameter(arguments.vararg, Parameter.VAR_POSITIONAL)
    for node, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        yield parameter(node, Parameter.KEYWORD_ONLY, default)
    if arguments.kwarg:
        yield parameter(arguments.kwarg, Parameter.VAR_KEYWORD)
