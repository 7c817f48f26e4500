"""Find every problem that needs the user's choice, so that one message can list them all."""

import csv
import io
import shlex
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from satcausal.data.options import as_names
from satcausal.errors import InputError

Loaded = TypeVar("Loaded")
STRAY_ROWS = "rows"  # this remedy is not an option, but lists the rows to remove from the file


class Problem(InputError):
    """A refusal. Its `remedy` has the options that most users would choose to settle it."""

    def __init__(self, message: str, **remedy: Any) -> None:
        super().__init__(message)
        self.remedy = remedy


def refusing_once(load: Callable[[Any], Loaded], options: Mapping[str, Any], most: int) -> Loaded:
    """Load the table, or refuse it with one message that lists up to `most` problems.

    Each problem's remedy is applied before the next attempt, so the options in the message are known to work.
    """
    problems: list[str] = []
    tried = dict(options)
    while len(problems) < most:
        try:
            loaded = load(tried)
        except InputError as error:
            remedied = _with_remedy(tried, getattr(error, "remedy", {}))
            if remedied == tried and not problems:
                raise
            problems.append(str(error))
            if remedied == tried:
                break
            tried = remedied
        else:
            if not problems:
                return loaded
            break
    changed = {name: value for name, value in tried.items() if value is not options.get(name)}
    changed.pop(STRAY_ROWS, None)
    raise InputError(_message(problems, changed, is_whole=len(problems) < most))


def _with_remedy(options: dict[str, Any], remedy: Mapping[str, Any]) -> dict[str, Any]:
    if not remedy:
        return options
    merged = dict(options)
    for name, value in remedy.items():
        given = options.get(name)
        if name == STRAY_ROWS:
            merged[name] = [*(given or ()), *value]
        elif isinstance(value, Mapping) and (given is None or isinstance(given, Mapping)):
            given = given or {}
            merged[name] = {**given, **{key: _joined(given.get(key), own) for key, own in value.items()}}
        elif isinstance(value, Mapping):  # the user gave one list for all columns
            merged[name] = _joined(given, [each for own in value.values() for each in own])
        else:
            merged[name] = _joined(given, value)
    return merged


def _joined(given: Any, more: Any) -> Any:
    if not isinstance(more, list):
        return more
    items = [] if given is None else [given] if isinstance(given, str | int | float) else list(given)
    return list(dict.fromkeys(items + more))


def _message(problems: list[str], options: Mapping[str, Any], is_whole: bool) -> str:
    lines = problems
    if len(problems) > 1:
        count = f"{'' if is_whole else 'at least '}{len(problems)}"
        lines = [f"The table has {count} problems:", *(f"{at}. {text}" for at, text in enumerate(lines, 1))]
    if options:
        lines = [
            *lines,
            "To take the first remedy of each, give these options:" if len(problems) > 1 else "For example:",
            "  " + ", ".join(f"{name}={value!r}" for name, value in options.items()),
            "  " + " ".join(_flag(name, value) for name, value in options.items()),
        ]
    return "\n".join(lines)


def _flag(name: str, value: Any) -> str:
    if isinstance(value, Mapping):
        joint = ":" if name == "types" else None  # an ordinal column's levels are one item
        value = [
            f"{key}={each}"
            for key, own in value.items()
            for each in ([joint.join(as_names(own))] if joint else as_names(own))
        ]
    if isinstance(value, list):
        csv.writer(line := io.StringIO(), lineterminator="").writerow(as_names(value))
        value = line.getvalue()
    return f"--{name.replace('_', '-')}={shlex.quote(str(value))}"
