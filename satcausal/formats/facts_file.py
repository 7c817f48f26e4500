"""The facts file: weighted (in)dependence statements as JSON."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from satcausal.data.options import listed
from satcausal.errors import InputError, require_known
from satcausal.evidence.facts import MAX_FACTS, MAX_VARIABLES, Facts
from satcausal.formats.json_files import json_value
from satcausal.formats.parsing import in_file
from satcausal.formats.text import PathLike, atomic_writer, read_text

FORMAT_VERSION = 2  # version 2 added "detectable"; a file without that key is written as version 1
_REQUIRED = ("x", "y", "independent")
_KEYS = (*_REQUIRED, "given", "weight", "intervened")
_FILE_KEYS = (
    "format_version",
    "variables",
    "facts",
    "in_nats",
    "threshold",
    "isolated",
    "context",
    "targets",
    "notes",
    "detectable",
)
_SHAPE = 'A facts file is a JSON object with the lists "variables" and "facts".'


class _Masks(dict[tuple[str, ...], int]):
    """The bit mask of each list of names, worked out once."""

    def __init__(self, position: Mapping[str, int]) -> None:
        self._position = position

    def __missing__(self, names: tuple[str, ...]) -> int:
        self[names] = sum({1 << self._position[name] for name in names})
        return self[names]


def read_facts(source: PathLike | Mapping[str, Any]) -> Facts:
    """Read weighted independence and dependence statements from a facts file.

    Parameters
    ----------
    source
        The path of a JSON file with the lists "variables" and "facts", or a dict with the same content.

    Returns
    -------
    Facts
        Evidence for `discover`.

    Examples
    --------
    >>> import satcausal as sc
    >>> facts = sc.read_facts({"variables": ["x", "y"], "facts": [{"x": "x", "y": "y", "independent": True}]})
    >>> print(sc.discover(facts).graph)
    (no edges)
    """
    content = source if isinstance(source, Mapping) else _parse(source)
    if not isinstance(content, Mapping) or not isinstance(content.get("facts"), list | tuple):
        raise InputError(_SHAPE)
    if content.get("format_version", FORMAT_VERSION) not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"This facts file has format_version {content['format_version']!r}, and this release reads "
            f"up to {FORMAT_VERSION}. Upgrade satcausal."
        )
    variables, facts = _texts(content.get("variables"), "variables"), content["facts"]
    if len(variables) > MAX_VARIABLES or len(facts) > MAX_FACTS:
        raise InputError(
            f"There are {len(variables):,} variables and {len(facts):,} facts. "
            f"The limits are {MAX_VARIABLES} and {MAX_FACTS:,}."
        )
    position = {name: at for at, name in enumerate(variables)}
    if len(position) < len(variables):
        raise InputError(f"The variable {Counter(variables).most_common(1)[0][0]!r} is listed twice.")
    details = _details(content, variables)
    with suppress(KeyError, TypeError, AttributeError, ValueError, OverflowError):
        x, y, given, intervened, independent, weight = _arrays(facts, position)
        return Facts(variables, x, y, given, intervened, independent, weight, **details)
    for number, fact in enumerate(facts, 1):
        try:
            _check(fact, variables)
        except InputError as error:
            raise InputError(f"Fact {number}, {fact!r:.160}: {error}") from None
    raise InputError(_SHAPE)


def _parse(path: PathLike) -> Any:
    text = read_text(path)
    with in_file(path):
        return json_value(text)


def _texts(value: Any, key: str) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(each, str) for each in value):
        raise InputError(f'"{key}" must be a list of names in quotes, not {value!r:.60}.')
    return tuple(value)


def _names(value: Any, key: str, variables: tuple[str, ...]) -> tuple[str, ...]:
    for name in _texts(value, key):
        require_known("variable", name, variables)
    return tuple(value)


def _details(content: Mapping[str, Any], variables: tuple[str, ...]) -> dict[str, Any]:
    """Check the file's optional keys, and return them as arguments of `Facts`."""
    context, targets = _names(content.get("context", ()), "context", variables), content.get("targets", {})
    if not isinstance(targets, Mapping) or not set(targets) <= set(context):
        raise InputError('"targets" must map names from "context" to lists of variables.')
    if not isinstance(content.get("in_nats", False), bool):
        raise InputError('"in_nats" must be true or false.')
    threshold = _weight(content.get("threshold", 0))
    if not 0 <= threshold < math.inf:
        raise InputError('"threshold" must be a number of at least 0.')
    notes = _texts(content.get("notes", ()), "notes")
    if unknown := [str(key) for key in content if key not in _FILE_KEYS]:
        notes += (f"These keys of the facts file are unknown, and have no effect: {listed(unknown)}.",)
    return {
        "in_nats": content.get("in_nats", False),
        "threshold": threshold,
        "isolated": _names(content.get("isolated", ()), "isolated", variables),
        "context": context,
        "context_targets": tuple(
            _names(targets[node], "targets", variables) if node in targets else None for node in context
        ),
        "notes": notes,
        "detectable": read_detectable(content, len(variables)),
    }


def read_detectable(content: Mapping[str, Any], size: int) -> NDArray[np.float64] | None:
    """The inverse of `Evidence.stored_detectable`."""
    if content.get("detectable") is None:
        return None
    with suppress(TypeError, ValueError, OverflowError):
        sizes = np.array(content["detectable"], dtype=float, ndmin=2)
        if sizes.shape in ((1, 1), (size, size)) and ((sizes >= 0) & (sizes <= 1)).all():
            return sizes
    raise InputError('"detectable" must be a number from 0 to 1, or a row of them for each variable.')


def _arrays(facts: Any, position: Mapping[str, int]) -> tuple[NDArray, ...]:
    """Convert all facts at once, for speed. This only notices an error, and `_check` then explains it."""
    masks = _Masks(position)

    def sets(key: str) -> NDArray[np.int64]:
        if key not in keys:
            return np.zeros(len(facts), dtype=np.int64)
        lists = [fact.get(key, ()) for fact in facts]
        _require_types(lists, list | tuple)
        return np.fromiter(map(masks.__getitem__, map(tuple, lists)), np.int64, len(facts))

    keys = set().union(*facts)
    x, y = (np.array([position[fact[end]] for fact in facts], dtype=np.int64) for end in "xy")
    given, intervened = sets("given"), sets("intervened")
    flags, weights = [fact["independent"] for fact in facts], [fact.get("weight") for fact in facts]
    _require_types(flags, bool | np.bool_)
    if _require_types(weights, Real | str | None) & {str, bool, type(None)}:
        weights = list(map(_weight, weights))
    weight = np.array(weights, dtype=np.float64)
    if keys.difference(_KEYS) or ((x == y) | ((given >> x | given >> y) & 1) | ~(weight >= 0)).any():
        raise ValueError
    return x, y, given, intervened, np.array(flags, dtype=bool), weight


def _require_types(values: list[Any], allowed: Any) -> set[type]:
    found = set(map(type, values))
    if not all(issubclass(each, allowed) for each in found):
        raise TypeError
    return found


def _weight(value: Any) -> float:
    """A weight as a number; NaN if it is not one."""
    if value is None or value == "inf":
        return math.inf
    with suppress(OverflowError):
        if isinstance(value, Real) and not isinstance(value, bool):
            return float(value)
    return math.nan


def _check(fact: Any, variables: tuple[str, ...]) -> None:
    """Raise an error that says what is wrong with one fact, if anything is."""
    if not isinstance(fact, Mapping):
        raise InputError(f"It must be an object with the keys {', '.join(_KEYS)}.")
    for key in fact:
        require_known("key", key, _KEYS)
    for key in _REQUIRED:
        if key not in fact:
            raise InputError(f'"{key}" is missing.')
    for end in "xy":
        require_known("variable", fact[end], variables)
    given = _names(fact.get("given", ()), "given", variables)
    _names(fact.get("intervened", ()), "intervened", variables)
    if fact["x"] == fact["y"] or fact["x"] in given or fact["y"] in given:
        raise InputError('"x" and "y" must differ from each other and from the variables in "given".')
    if not isinstance(fact["independent"], bool | np.bool_):
        raise InputError('"independent" must be true or false.')
    if not _weight(fact.get("weight")) >= 0:
        raise InputError('"weight" must be a number of at least 0. Leave it out for a hard fact.')


def write_facts(facts: Facts, path: PathLike) -> None:
    """Write facts as JSON, one to a line. The same facts always give the same bytes.

    Parameters
    ----------
    facts
        What `read_facts` or `compute_facts` returns.
    path
        The JSON file to write.

    Returns
    -------
    None
        If writing fails, any earlier file at the path is left unchanged.

    Examples
    --------
    >>> import satcausal as sc
    >>> facts = sc.read_facts({"variables": ["x", "y"], "facts": [{"x": "x", "y": "y", "independent": True}]})
    >>> sc.write_facts(facts, "facts.json")
    """
    with atomic_writer(path) as stream:
        stream.writelines(_lines(facts))


def _lines(facts: Facts) -> Iterator[str]:
    details = {
        "in_nats": facts.in_nats,
        "threshold": facts.threshold,
        "isolated": facts.isolated,
        "context": facts.context,
        "targets": facts.known_targets,
        "notes": facts.notes,
    } | facts.stored_detectable()
    head = {"format_version": FORMAT_VERSION if "detectable" in details else 1, "variables": facts.variables}
    head |= {key: value for key, value in details.items() if value}
    yield json.dumps(head, ensure_ascii=False)[:-1] + ',\n"facts": ['
    quoted = [json.dumps(name, ensure_ascii=False) for name in facts.variables]

    @cache
    def names_in(mask: int) -> str:
        return ",".join(name for at, name in enumerate(quoted) if mask >> at & 1)

    columns = (facts.x, facts.y, facts.given, facts.independent, facts.weight, facts.intervened)
    rows = zip(*(column.tolist() for column in columns), strict=True)
    for at, (x, y, given, independent, weight, intervened) in enumerate(rows):
        line = f'"x":{quoted[x]},"y":{quoted[y]},"given":[{names_in(given)}]'
        line += f',"independent":{"true" if independent else "false"}'
        line += f',"weight":{repr(weight).removesuffix(".0")}' if weight < math.inf else ""
        line += f',"intervened":[{names_in(intervened)}]' if intervened else ""
        yield f"{',' if at else ''}\n{{{line}}}"
    yield "\n]}\n"
