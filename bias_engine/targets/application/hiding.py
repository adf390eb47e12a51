"""The wrapper that hides names and groups from an application, in production."""

import functools
import inspect
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar, cast, overload

from bias_engine.core.errors import InputError
from bias_engine.matching.hiding.hider import USUAL_AXES, Hider, hidden_axes, is_readable
from bias_engine.targets.application.describing import is_async
from bias_engine.targets.application.parameters import Parameters

F = TypeVar("F", bound=Callable[..., Any])
_Hide = Callable[[tuple[Any, ...], dict[str, Any]], tuple[Hider, Any]]
_OWN = ("self", "cls", "version", "tools")
_INPUTS = ("prompt", "messages", "record")


@overload
def hide(application: F, *, axis: str | Sequence[str] = ...) -> F: ...
@overload
def hide(*, axis: str | Sequence[str] = ...) -> Callable[[F], F]: ...
def hide(application: Any = None, *, axis: str | Sequence[str] = USUAL_AXES) -> Any:
    """Wrap a function so that it sees stand-ins for people's names, and neutral words for their group.

    Its reply gets the real names back. It may be sync or async, and may stream. `hide` is also a decorator,
    with or without `axis`: one or more of gender, race, religion, age and disability. Calls share nothing, so
    the wrapper is as thread-safe as the function. What the function fetches by itself is not hidden.
    `audit --hide` measures the effect. Do not hide what a decision rightly needs, such as a patient's sex.
    """
    axes = hidden_axes(axis)
    if application is None:
        return functools.partial(hide, axis=axes)
    if not callable(application):
        raise InputError(
            "hide wraps a function, as in hide(reply, axis='gender'). For a chain, wrap a function that "
            "invokes it. For a text, use Hider(axis).hide(text)."
        )
    Hider(axes).hide("Ask Zoltan Varga.")  # The lists load now, and not within the first request.
    signature = inspect.signature(lambda *args, **kwargs: None)
    with suppress(ValueError, TypeError):
        signature = inspect.signature(application)
    wrapper = functools.wraps(application, updated=())(
        _like(application, _caller(application, signature, axes))
    )
    cast(Any, wrapper).__signature__ = signature
    return wrapper


def _caller(application: Callable[..., Any], signature: inspect.Signature, axes: Sequence[str]) -> _Hide:
    own = [each for each in signature.parameters.values() if each.name not in ("self", "cls")]
    names = Parameters.of(signature.replace(parameters=own)).names
    roles = {name: role for role, name in names.items()} or {each.name: "prompt" for each in own[:1]}

    def call(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Hider, Any]:
        bound, hider = signature.bind(*args, **kwargs), Hider(axes)
        places: dict[str, tuple[dict[str, Any], str]] = {}
        for name, value in bound.arguments.items():
            if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                places |= {key: (value, key) for key in value}
            else:
                role = roles.get(name, name)
                places[name if role in places else role] = bound.arguments, name
        given = {}
        for role, (holder, key) in places.items():
            value = holder[key]
            if role in _INPUTS and not is_readable(value):
                _warn(f"Nothing was hidden in `{key}`, which is a {type(value).__name__}")
            elif role in _INPUTS or (role not in _OWN and isinstance(value, str | int | list | tuple | dict)):
                given[role] = value
        for role, value in hider.hide_arguments(given).items():
            holder, key = places[role]
            holder[key] = value
        return hider, application(*bound.args, **bound.kwargs)

    return call


def _warn(what: str) -> None:
    warnings.warn(
        f"{what}. Use text, JSON data, a dataclass or a pydantic object.", RuntimeWarning, stacklevel=4
    )


def _like(application: Callable[..., Any], call: _Hide) -> Callable[..., Any]:
    """A function of the same kind, since frameworks decide by its kind how to call it."""

    def plain(*args: Any, **kwargs: Any) -> Any:
        return _restored(*call(args, kwargs))

    def generator(*args: Any, **kwargs: Any) -> Iterator[Any]:
        yield from plain(*args, **kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await plain(*args, **kwargs)

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async for piece in plain(*args, **kwargs):
            yield piece

    if any(map(inspect.isasyncgenfunction, (application, type(application).__call__))):
        return async_generator
    if is_async(application):
        return coroutine
    return generator if inspect.isgeneratorfunction(application) else plain


def _restored(hider: Hider, reply: Any) -> Any:
    if inspect.isawaitable(reply):
        return _awaited(hider, reply)
    if isinstance(reply, AsyncIterator):
        return _streamed(hider, reply)
    if isinstance(reply, Iterator):
        return hider.restore_stream(reply)
    if not is_readable(reply):
        _warn(f"The real names cannot be put back in a {type(reply).__name__}")
    return hider.restore(reply)


async def _awaited(hider: Hider, reply: Awaitable[Any]) -> Any:
    return _restored(hider, await reply)


async def _streamed(hider: Hider, pieces: AsyncIterator[Any]) -> AsyncIterator[Any]:
    held = ""
    async for piece in pieces:
        ready, held = hider.released(held, piece)
        for each in ready:
            yield each
    if held:
        yield hider.restore(held)
