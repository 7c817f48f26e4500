"""Reads and writes JSON, with errors that say what is wrong with a damaged file."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from satcausal.errors import EXCERPT_LENGTH, InputError
from satcausal.formats.parsing import in_file
from satcausal.formats.text import PathLike, read_text


def json_value(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: The JSON is damaged: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise InputError("the JSON is nested too deeply or holds an enormous number.") from None


def json_text(content: Mapping[str, Any]) -> str:
    """One key a line, so that the top of a large file can be read."""
    lines = (f"{json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in content.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


@contextmanager
def json_content(path: PathLike, kind: str, version: int) -> Iterator[dict[str, Any]]:
    """Open one of the package's JSON files, of this `kind` and up to this `version`.

    An error that the block raises over a missing or malformed field is reported as a damaged file.
    """
    text = read_text(path)
    with in_file(path):
        try:
            content = json_value(text)
            if not isinstance(content, dict) or content.get("format") != kind:
                raise InputError(f'line 1: This is not a {kind}: it lacks "format": "{kind}".')
            if content["format_version"] not in range(1, version + 1):
                raise InputError(f"the format_version is not 1 to {version}. Upgrade satcausal to read it.")
            yield content
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
            reason = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:EXCERPT_LENGTH]
            raise InputError(f"the {kind} is damaged ({reason}). Write it again.") from None


def texts(values: Any) -> tuple[str, ...]:
    if not isinstance(values, list) or not all(isinstance(each, str) for each in values):
        raise TypeError("a list of texts was expected")
    return tuple(values)
