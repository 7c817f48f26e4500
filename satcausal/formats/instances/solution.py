"""Reads the output of outside solvers. Only the assignment is read, and its cost is computed again."""

import math
import re
from collections.abc import Sequence

import numpy as np

from satcausal.encodings.instances import Values
from satcausal.errors import EXCERPT_LENGTH, InputError, require_known
from satcausal.formats.parsing import at_line, numbered_lines
from satcausal.graphs.graph import Graph

_NO_SOLUTION = re.compile(
    r"^\s*(s\s+unsatisfiable|unsat|(integer\s+)?infeasible|solution status:\s*infeasible)\b", re.I | re.M
)
_LITERAL = re.compile(r"-?[0-9]{1,10}")  # a 32-bit integer
# "x3 1" as most solvers write it, or CBC's "2 x3 1 0", which it marks with ** when out of bounds.
_COLUMN = re.compile(r"(?:\*\*\s*)?(?:[0-9]+\s+)?x([0-9]+)(?:\s+(\S+).*)?")
_FAMILY = re.compile(r"(\S+?)<-(\S*)\s+-?[0-9]\S*")
LONGEST_NUMBER = 18  # digits; no instance has such a column, and Python refuses to convert a very long number


def says_infeasible(text: str) -> bool:
    return bool(_NO_SOLUTION.search(text))


def _nothing(text: str, expected: str) -> InputError:
    last = text.rstrip().count("\n") + 1
    return InputError(f"line {last}: The file ends with no solution. Expected {expected}.")


def _last_model(text: str) -> list[tuple[int, list[str]]]:
    """The numbered lines of the last assignment: a solver may print each one that it finds."""
    lines = [(number, line.split()) for number, line in numbered_lines(text)]
    if lines and lines[0][1] == ["SAT"]:  # MiniSat's result file
        return lines[1:]
    model: list[tuple[int, list[str]]] = []
    closed = False
    for number, (kind, *words) in lines:
        if kind == "v":
            model = [] if closed else model
            model.append((number, words))
        closed = kind in ("o", "s") or (words[-1:] == ["0"] if kind == "v" else closed)
    return model


def clause_values(text: str, size: int) -> Values:
    """Read `v` lines: signed literals, or one string of zeros and ones. Variables left out are false."""
    model, values = _last_model(text), np.zeros(size)
    words = [word for _, line in model for word in line]
    if not words:
        raise _nothing(text, "a line that starts with v; have the solver print its model")
    if len(words) == 1 and not words[0].strip("01"):
        if len(words[0]) > size:
            raise InputError(
                f"line {model[0][0]}: There are {len(words[0]):,} values for {size:,} variables."
            )
        values[: len(words[0])] = np.frombuffer(words[0].encode(), np.uint8) == ord("1")
        return values
    for number, line in model:
        for word in line:
            if not _LITERAL.fullmatch(word) or abs(literal := int(word)) > size:
                raise InputError(
                    f"line {number}: {word[:EXCERPT_LENGTH]!r} is not a literal "
                    f"of this instance's {size:,} variables."
                )
            if literal:
                if values[abs(literal) - 1] * literal < 0:
                    raise InputError(f"line {number}: Variable {abs(literal)} is both true and false.")
                values[abs(literal) - 1] = math.copysign(1, literal)
    return values.clip(min=0)


def column_values(text: str, size: int) -> Values:
    """Read the solution files of CBC, SCIP and HiGHS, or any lines of `name value`. Those left out are 0."""
    values = np.full(size, np.nan)
    for number, line in numbered_lines(text):
        if line.startswith("# Dual solution"):  # HiGHS lists the dual values next, under the same names
            break
        if match := _COLUMN.fullmatch(line):
            column = int(match[1][:LONGEST_NUMBER]) - 1
            if not 0 <= column < size or not math.isnan(values[column]):
                raise InputError(f"line {number}: x{column + 1} is given twice, or is not in this instance.")
            try:
                values[column] = float(match[2] or "nan")
            except ValueError:
                values[column] = math.nan
            if not math.isfinite(values[column]):
                raise InputError(f"line {number}: Expected a number after x{column + 1}.")
    if np.isnan(values).all():
        raise _nothing(text, "lines such as 'x3 1'")
    return np.nan_to_num(values)


def gobnilp_graph(text: str, variables: Sequence[str]) -> Graph:
    """Read lines such as `c<-a,b, -12.5`. A score file numbers its variables if a name is not one word."""
    matches = ((number, _FAMILY.fullmatch(line)) for number, line in numbered_lines(text))
    families = {match[1]: (number, match[2]) for number, match in matches if match}
    named = families.keys() == set(variables)
    words = dict(zip(variables if named else map(str, range(len(variables))), variables, strict=True))
    if families.keys() != words.keys():
        raise _nothing(text, f"a line such as 'c<-a,b, -12.5' for each of the {len(variables)} variables")
    edges = []
    for child, (number, parents) in families.items():
        with at_line(number):
            for parent in filter(None, parents.split(",")):
                require_known("parent", parent, [word for word in words if word != child])
                edges.append((words[parent], words[child]))
    return Graph(variables, edges)
