"""How options are passed on. A function names the options that it uses, and takes the others as
`**options: Unpack[Group]`, where the group is a `TypedDict`. Defaults stay with the function that uses them.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from inspect import Parameter, signature
from typing import Any, ParamSpec, TypeVar, cast, get_args

from satcausal.errors import InputError, require_known

P = ParamSpec("P")
T = TypeVar("T")
Group = TypeVar("Group", bound=Mapping[str, Any])


def split(options: Mapping[str, Any], group: type[Group]) -> tuple[Group, dict[str, Any]]:
    """The options that belong to the group, and the others."""
    others = dict(options)
    own = {name: others.pop(name) for name in options if name in group.__annotations__}
    return cast(Group, own), others


def given(options: Group) -> Group:
    """The options that are not None."""
    return cast(Group, {name: value for name, value in options.items() if value is not None})


def refuse_options(names: Iterable[str], subject: str) -> None:
    """Refuse the first of these options, if there is one, because it does not apply to the subject."""
    for name in names:
        raise InputError(f"The option {name!r} does not apply to {subject}. Leave it out.")


def option_names(function: Callable[..., Any]) -> list[str]:
    """The function's parameters, including those of its option group unless that annotation is a string."""
    names: list[str] = []
    for parameter in signature(function).parameters.values():
        if parameter.kind is Parameter.VAR_KEYWORD:
            for group in get_args(parameter.annotation):
                names += group.__annotations__
        elif parameter.kind is not Parameter.VAR_POSITIONAL:
            names.append(parameter.name)
    return names


def known_options(function: Callable[P, T]) -> Callable[P, T]:
    """Refuse a misspelt keyword as bad input, with a suggestion."""
    known = option_names(function)

    @wraps(function)
    def checked(*arguments: P.args, **options: P.kwargs) -> T:
        for name in options:
            require_known("option", name, known)
        return function(*arguments, **options)

    return checked
