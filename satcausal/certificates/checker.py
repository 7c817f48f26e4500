"""Check a certificate in exact arithmetic, with the standard library alone and no code of the engines."""

import json
import math
import os
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, islice
from typing import Any, NamedTuple

from satcausal.certificates.meaning import Invalid, Meaning, require
from satcausal.errors import InputError
from satcausal.formats.text import PathLike, open_text

Number = int | Fraction
SENSES = {"G": 1, "E": 0, "L": -1}  # VIPR's letters for >=, = and <=


class Verified(NamedTuple):
    """What a certificate proves: `edges` scores `optimum`, and no feasible DAG scores more.

    A feasible DAG is made of the listed families and obeys the rules. The other fields are counts.
    """

    optimum: Fraction
    edges: list[tuple[str, str]]
    variables: int
    families: int
    rules: int
    steps: int


class _Row(NamedTuple):
    """The constraint `entries @ x` >=, = or <= `side`, valid under the rows numbered in `assumptions`."""

    sense: int
    side: Number
    entries: dict[int, Number]
    assumptions: frozenset[int] = frozenset()

    def implies(self, other: "_Row") -> bool:
        if not self.entries and (self.sense * self.side > 0 if self.sense else self.side != 0):
            return True  # a contradiction
        if self.entries != other.entries or self.sense not in (0, other.sense):
            return False
        return other.sense * (self.side - other.side) >= 0 if other.sense else self.side == other.side

    @property
    def is_whole(self) -> bool:
        return all(value.denominator == 1 for value in self.entries.values())


def _number(word: str) -> Number:
    return Fraction(*map(int, word.split("/"))) if "/" in word else int(word)


class _Checker:
    """Reads and checks a VIPR file in one pass. `place` names the current part, for error messages."""

    place = "the header"

    def __init__(self, lines: Iterator[str]) -> None:
        self.header: dict[str, list[str]] = {}
        while (line := next(lines, "")).startswith("%"):
            key, _, value = line[1:].strip().partition(" ")
            self.header.setdefault(key, []).append(value)
        self.words = chain.from_iterable(map(str.split, chain([line], lines)))
        self.rows: dict[int, _Row] = {}

    def _take(self, count: int) -> list[str]:
        words = list(islice(self.words, count))
        require(len(words) == count, "the file ends there")
        return words

    def _expect(self, *words: str) -> None:
        require(self._take(len(words)) == list(words), f"{' '.join(words)} is expected")

    def _section(self, name: str) -> int:
        self.place = f"the section {name}"
        self._expect(name)
        return int(*self._take(1))

    def _sparse(self, size: int) -> dict[int, Number]:
        """Read a sparse vector: a count, and then pairs of an index below `size` and a value."""
        (count,) = self._take(1)
        if count == "OBJ":
            return self.objective
        words = self._take(2 * int(count))
        entries = dict(zip(map(int, words[::2]), map(_number, words[1::2]), strict=True))
        require(len(entries) == int(count), "an index is repeated")
        require(not entries or 0 <= min(entries) <= max(entries) < size, "an index is out of range")
        return entries if all(entries.values()) else {at: value for at, value in entries.items() if value}

    def _row(self, kind: str) -> tuple[str, _Row]:
        label, sense, side = self._take(3)
        self.place = f"{kind} {label!r:.60} (number {len(self.rows)})"
        return label, _Row(SENSES[sense], _number(side), self._sparse(self.width))

    def _read_problem(self) -> Meaning:
        """Read the columns, the objective and the constraints, and check that every constraint is valid."""
        require("variables" in self.header, "it names no variables, so certify did not write this file")
        rules = [json.loads(text) for text in self.header.get("rule", ())]
        variables = json.loads(*self.header["variables"])
        self._expect("VER", "1.0")
        self.width = self._section("VAR")
        meaning = Meaning(variables, rules, self._take(self.width))
        integers = self._take(self._section("INT"))
        require(integers == list(map(str, range(self.width))), "every column must be an integer")
        self.place = "the section OBJ"
        self._expect("OBJ", "max")
        self.objective: dict[int, Number] = {}
        self.objective = self._sparse(self.width)
        count = self._section("CON")
        self._take(1)
        for index in range(count):
            label, row = self._row("row")
            is_valid = any(each == (row.entries, row.side) for each in meaning.valid_rows(label))
            require(is_valid and row.sense == (0 if label.startswith("one:") else 1), "it may cut off a DAG")
            self.rows[index] = row
        return meaning

    def _solutions(self, meaning: Meaning) -> Iterator[tuple[Number, list[tuple[str, str]]]]:
        """Read the solutions, and yield the score and the edges of each."""
        for _ in range(self._section("SOL")):
            self.place = f"the solution {self._take(1)[0]!r:.60}"
            chosen = self._sparse(self.width)
            require(set(chosen.values()) <= {1}, "a value is neither 0 nor 1")
            edges = [
                (meaning.variables[a], meaning.variables[b]) for a, b in sorted(meaning.edges_of(chosen))
            ]
            yield sum(self.objective.get(column, 0) for column in chosen), edges

    def _sum(self) -> _Row:
        """VIPR's rule `lin`: a linear combination of earlier rows."""
        total: list[Number] = [0] * self.width
        side: Number = 0
        senses, assumptions = set(), frozenset[int]()
        for index, weight in self._sparse(len(self.rows)).items():
            sense, own_side, entries, assumed = self.rows[index]
            for column, value in entries.items():
                total[column] += weight * value
            side += weight * own_side
            senses.add(sense if weight > 0 else -sense)
            if assumed:
                assumptions |= assumed
        require(not senses >= {1, -1}, "a multiplier has the wrong sign")
        return _Row(sum(senses), side, {at: value for at, value in enumerate(total) if value}, assumptions)

    def _rounded(self) -> _Row:
        """VIPR's rule `rnd`: a linear combination whose right-hand side is rounded (a Chvátal-Gomory cut)."""
        row = self._sum()
        require(row.is_whole and row.sense, "only an inequality with whole coefficients can be rounded")
        return row._replace(side=row.sense * math.ceil(row.sense * row.side))

    def _by_cases(self, claim: _Row) -> _Row:
        """VIPR's rule `uns`: the claim follows on both sides of a branching, so neither need be assumed."""
        first, first_case, second, second_case = map(int, self._take(4))
        low, high = sorted((self.rows[first_case], self.rows[second_case]), key=lambda row: row.sense)
        is_split = (low.sense, high.sense, low.side + 1, low.entries) == (-1, 1, high.side, high.entries)
        require(is_split and low.is_whole and low.side.denominator == 1, "its two cases leave others out")
        require(
            self.rows[first].implies(claim) and self.rows[second].implies(claim), "a case does not give it"
        )
        left = self.rows[first].assumptions - {first_case} | self.rows[second].assumptions - {second_case}
        return claim._replace(assumptions=left)

    def _derive(self) -> None:
        """Read and check one step of the proof."""
        claim = self._row("step")[1]
        self._expect("{")
        rules: dict[str, Any] = {
            "asm": lambda: claim._replace(assumptions=frozenset([len(self.rows)])),
            "lin": self._sum,
            "rnd": self._rounded,
            "uns": lambda: self._by_cases(claim),
        }
        derived = rules[self._take(1)[0]]()
        require(derived.implies(claim), "it does not follow from the rows that it cites")
        self._expect("}")
        self._take(1)
        self.rows[len(self.rows)] = claim._replace(assumptions=derived.assumptions)

    def check(self) -> Verified:
        """Check the whole file: the problem, its solutions, each step, and the final bound."""
        meaning = self._read_problem()
        self.place = "the section RTP"
        self._expect("RTP", "range")
        low, high = map(_number, self._take(2))
        best, edges = max(self._solutions(meaning), key=lambda solution: solution[0])
        self.place = "the section RTP"
        require(low == best == high, f"it claims {low} to {high}, but the best solution scores {best}")
        steps = self._section("DER")
        for _ in range(steps):
            self._derive()
        last = self.rows[len(self.rows) - 1]
        is_proof = not last.assumptions and last.implies(_Row(-1, best, self.objective))
        require(
            is_proof, "as the last step, it must bound the objective by the best solution, unconditionally"
        )
        optimum = Fraction(best, int(*self.header["scale"]))
        return Verified(
            optimum, edges, len(meaning.variables), len(meaning.families), len(meaning.rules), steps
        )


def verified(path: PathLike) -> Verified:
    """Check a certificate as `verify` does, and return what it proves."""
    with open_text(path) as lines:
        checker = _Checker(lines)
        try:
            return checker.check()
        except UnicodeError:
            raise
        except Invalid as error:
            fault = str(error)
        except (ValueError, LookupError, TypeError, ZeroDivisionError, RecursionError):
            fault = "it is malformed"
    raise InputError(f"The certificate {os.fspath(path)!r} fails at {checker.place}: {fault}.")


def verify(path: PathLike) -> bool:
    """Check a certificate that `certify` wrote, in exact arithmetic and with none of the engines' code.

    Every row must hold for all DAGs that obey the file's rules, every step must follow, and the file's graph
    must be such a DAG and reach the bound. The scores are taken as the file lists them.

    Parameters
    ----------
    path
        The file that `certify` wrote.

    Returns
    -------
    bool
        True if the proof holds. Otherwise `InputError` is raised, and names the row or step that fails.

    Examples
    --------
    >>> import satcausal as sc
    >>> certificate = sc.certify(sc.learn(sc.example()), "proof.vipr")
    >>> sc.verify("proof.vipr")
    True
    """
    return bool(verified(path))
