"""The package's exceptions, and the checks that many options share."""

import difflib
import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real

EXCERPT_LENGTH = 80  # an error quotes at most about one line of the user's input


class InputError(ValueError):
    """Bad input. The message names the column, line or option, and the remedy.

    Examples
    --------
    >>> import satcausal as sc
    >>> try:
    ...     sc.load_table("absent.csv")
    ... except sc.InputError as error:
    ...     print(error)
    The file 'absent.csv' does not exist. Check the path.
    """


class OutOfTime(InputError):
    """The time limit is too short for a job that has no partial answer, such as writing an instance."""


class OutOfMemory(InputError, MemoryError):
    """The input is too large for the memory that this process may use."""


class SolverError(RuntimeError):
    """A solver failed, or its answer did not pass the independent check.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> try:
    ...     result = sc.learn(data)
    ... except sc.SolverError:
    ...     result = sc.learn(data, engine="scip")
    """


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to `name`, or lists a few."""
    by_folded = {each.casefold(): each for each in known}
    close = difflib.get_close_matches(str(name)[:200].casefold(), by_folded, n=1)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    names = list(by_folded.values())
    return f"Choose from {', '.join(map(repr, names[:12]))}{', ...' if len(names) > 12 else '.'}"


def require_known(what: str, name: object, known: Collection[str]) -> None:
    """Refuse a variable, column or option value that is not among `known`."""
    if not isinstance(name, str) or name not in known:
        raise InputError(f"Unknown {what} {name!r}. {suggestion(name, known)}")


def require_count(option: str, value: object, minimum: int = 0) -> None:
    """Refuse an option that is not a whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{option} must be a whole number of at least {minimum}, not {value!r}.")


def require_amount(option: str, value: object) -> None:
    """Refuse an option that is not a finite number of at least 0."""
    if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
        raise InputError(f"{option} must be a number of at least 0, not {value!r}.")


def require_share(option: str, value: object) -> None:
    """Refuse an option that is not a number from 0 to 1."""
    if not (isinstance(value, Real) and 0 <= float(value) <= 1):
        raise InputError(f"{option} must be a share or probability from 0 to 1, not {value!r}.")


def require_level(option: str, value: object) -> None:
    """Refuse a probability, such as a significance level, that is not strictly between 0 and 1."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{option} must be a number between 0 and 1, not {value!r}.")
