"""Local-score files: the number of variables, then `name count` and `count` lines of `score k parent...`."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from satcausal.budget import Budget
from satcausal.compiled import inline, jit
from satcausal.compiled.random import hash_with
from satcausal.errors import EXCERPT_LENGTH, InputError, OutOfTime
from satcausal.evidence.families import Families, FamilySource
from satcausal.evidence.listed import ListedFamilies, selected
from satcausal.formats.text import PathLike, atomic_writer, read_text

MAX_VARIABLES = 10_000  # the engines keep matrices over all pairs of variables
MAX_SCORE = 1e15  # beyond this, a sum of scores loses whole nats
WIDTH = 28  # characters; enough for any float in full
EXACT_DIGITS = 15  # a float holds an integer of this many digits exactly
NEWLINE, SPACE, HASH, MINUS, POINT, ZERO = b"\n #-.0"


@inline
def _plain_number(text: NDArray[np.uint8], start: int, end: int) -> float:
    """Parse a plain decimal of up to `EXACT_DIGITS`, which one division rounds correctly; otherwise NaN."""
    negative = text[start] == MINUS
    mantissa, scale, digits, points = 0, 1.0, 0, 0
    for at in range(start + negative, end):
        if text[at] == POINT:
            points += 1
        elif ZERO <= text[at] <= ZERO + 9:
            mantissa, digits = 10 * mantissa + (text[at] - ZERO), digits + 1
            scale *= 10.0 if points else 1.0
        else:
            return math.nan
    is_plain = 0 < digits <= EXACT_DIGITS and points < 2
    return (-mantissa if negative else mantissa) / scale if is_plain else math.nan


@jit
def _scan(text: NDArray[np.uint8], starts: NDArray, numbers: NDArray, keys: NDArray, lines: NDArray) -> int:
    """Fill in each word's offset, value and hash, and each line's first word. Returns the number of lines."""
    at = words = count = 0
    fresh = True
    while at < len(text):
        if text[at] <= SPACE:
            fresh |= text[at] == NEWLINE
            at += 1
        elif fresh and text[at] == HASH:
            while text[at] != NEWLINE:
                at += 1
        else:
            start, key = at, 0
            while text[at] > SPACE:
                key, at = hash_with(key, text[at]), at + 1
            starts[words], numbers[words], keys[words] = start, _plain_number(text, start, at), key
            lines[count] = words
            words, count, fresh = words + 1, count + fresh, False
    lines[count] = words
    return count


class _Words:
    """The words of a file, without its comments and empty lines.

    They are held as arrays and not as strings, since score files can have millions of lines.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self.text = read_text(path).encode() + b"\n"
        room = len(self.text) // 2 + 2
        self.starts, self.keys, lines = np.empty((3, room), dtype=np.int64)
        self.numbers = np.empty(room)
        count = _scan(np.frombuffer(self.text, np.uint8), self.starts, self.numbers, self.keys, lines)
        self.first = lines[:count]  # each line's first word
        self.length = lines[1 : count + 1] - self.first

    def __getitem__(self, word: int) -> str:
        start = self.starts[word]
        return self.text[start : self.text.index(b"\n", start)].split(maxsplit=1)[0].decode()

    def short_texts(self, words: NDArray[np.int64]) -> NDArray[np.bytes_]:
        """The words as fixed-width strings, which are empty for the words that do not fit."""
        text = np.frombuffer(self.text + bytes(WIDTH), np.uint8)
        octets = np.lib.stride_tricks.sliding_window_view(text, WIDTH)[self.starts[words]]
        octets[np.arange(WIDTH) >= (octets <= SPACE).argmax(axis=1)[:, None]] = 0
        return octets.view(f"S{WIDTH}")[:, 0]

    def refuse(self, word: int, reason: str) -> NoReturn:
        line = self.text.count(b"\n", 0, self.starts[word]) + 1
        raise InputError(f"{self.path}, line {line}: {reason}")

    def refuse_any(self, wrong: NDArray[np.bool_], words: NDArray[np.int64], reason: str) -> None:
        """Refuse the first of the words that is marked as wrong. `reason` may quote it as `{}`."""
        if wrong.any():
            word = words[wrong.argmax()]
            self.refuse(word, reason.format(repr(self[word][:EXCERPT_LENGTH])))


def _header_lines(words: _Words) -> NDArray[np.int64]:
    """The line that opens each variable, and one past the last line."""
    if not len(words.first):
        raise InputError(f"{words.path} is empty. A score file starts with the number of variables.")
    size, total = words.numbers[0], len(words.first)
    if words.length[0] != 1 or not size.is_integer() or size < 1:
        words.refuse(0, "expected the number of variables alone. Start any comment with #.")
    if size > MAX_VARIABLES:
        words.refuse(0, f"{size:,.0f} variables is over the limit of {MAX_VARIABLES:,}.")
    lines = [1]
    for done in range(int(size)):
        line = lines[-1]
        if line == total:
            words.refuse(words.first[-1], f"the file ends after {done} of its {size:.0f} variables.")
        word = words.first[line]
        count = words.numbers[word + 1] if words.length[line] == 2 else math.nan
        if not (count >= 1 and count.is_integer()):
            words.refuse(word, "expected a variable and its number of parent sets. Check the count above.")
        if line + count >= total:
            words.refuse(word, f"the file ends before the {count:.0f} parent sets promised here.")
        lines.append(line + int(count) + 1)
    if lines[-1] < total:
        words.refuse(words.first[lines[-1]], "more lines follow the last variable. Check the counts above.")
    return np.array(lines)


def _scores(words: _Words, at: NDArray[np.int64]) -> NDArray[np.float64]:
    """The scores at these words. Those that `_scan` could not parse go to NumPy, and then to Python."""
    scores = words.numbers[at]
    other = np.flatnonzero(np.isnan(scores))
    with suppress(ValueError):  # the loop below then finds the word
        scores[other] = words.short_texts(at[other]).astype(float) if len(other) else 0
    for family in np.flatnonzero(np.isnan(scores)).tolist():
        try:
            scores[family] = float(words[at[family]])
        except ValueError:
            break
    reason = "{} is not a score. Write a number such as -12.5, of size below 1e15."
    words.refuse_any(~(np.abs(scores) < MAX_SCORE), at, reason)
    return scores


@jit
def _sort_parents(first_parent: NDArray, parents: NDArray, child: NDArray, repeats: NDArray) -> None:
    """Sort each family's parents by insertion. Flag in `repeats` a repeated parent, or the child itself."""
    for family in range(len(child)):
        for entry in range(first_parent[family], first_parent[family + 1]):
            parent, at = parents[entry], entry
            while at > first_parent[family] and parents[at - 1] >= parent and not repeats[family]:
                repeats[family] = parents[at - 1] == parent
                parents[at], at = parents[at - 1], at - 1
            parents[at] = parent
            repeats[family] |= parent == child[family]


def _variables_at(words: _Words, at: NDArray[np.int64], names: NDArray[np.int64]) -> NDArray[np.int32]:
    """The index of the variable that each of these words names."""
    order = np.argsort(words.keys[names], kind="stable")
    known, keys = words.keys[names[order]], words.keys[at]
    words.refuse_any(known[1:] == known[:-1], names[order[1:]], "the variable {} is listed twice.")
    place = np.searchsorted(known[:-1], keys)
    words.refuse_any(known[place] != keys, at, "the parent {} is not a variable of this file.")
    return order[place].astype(np.int32)


def read_jkl(path: PathLike) -> FamilySource:
    """Read local scores. Variables are numbers or names, and higher scores are better."""
    words = _Words(path)
    headers = _header_lines(words)
    names, counts = words.first[headers[:-1]], np.diff(headers) - 1
    child = np.repeat(np.arange(len(names)), counts)
    lines = np.arange(len(child)) + child + 2
    at, sizes = words.first[lines], words.length[lines] - 2
    malformed = (sizes < 0) | (words.numbers[at + 1] != sizes)
    words.refuse_any(malformed, at, "expected a score, a number of parents, and that many parents.")
    scores = _scores(words, at)
    first_parent = np.concatenate(([0], np.cumsum(sizes)))
    entries = np.repeat(at + 2 - first_parent[:-1], sizes) + np.arange(first_parent[-1])
    parents = _variables_at(words, entries, names)
    repeats = np.zeros(len(child), dtype=bool)
    _sort_parents(first_parent, parents, child, repeats)
    words.refuse_any(repeats, at, "a parent is repeated, or is the variable itself.")
    listed = Families(np.concatenate(([0], np.cumsum(counts))), scores, first_parent, parents)
    if ((scores[1:] > scores[:-1]) & (child[1:] == child[:-1])).any():
        listed = selected(listed, np.lexsort((-scores, child)), counts)
    return ListedFamilies([words[name] for name in names.tolist()], listed)


def _lines(names: tuple[str, ...], families: Families) -> Iterator[str]:
    if not all(name.isprintable() and name.split() == [name] and name[0] != "#" for name in names):
        yield from (f"# {position} is {name!r}" for position, name in enumerate(names))
        names = tuple(map(str, range(len(names))))
    yield str(len(names))
    scores, ends = families.score.tolist(), families.first_parent.tolist()
    parents = [names[parent] for parent in families.parents.tolist()]
    for child, name in enumerate(names):
        own = range(*families.first_family[child : child + 2])
        yield f"{name} {len(own)}"
        for family in own:
            listed = parents[ends[family] : ends[family + 1]]
            yield " ".join([repr(scores[family]), str(len(listed)), *listed])


def write_jkl(source: FamilySource, path: PathLike, budget: Budget | None = None) -> None:
    """Write the families that survive pruning.

    If any name is not a single word, all variables are numbered, and comments give their names.
    """
    families = source.families(budget or Budget())
    if families.unscored is not None:
        raise OutOfTime("Time ran out before all families were scored. Raise time_limit or set max_parents.")
    with atomic_writer(path) as stream:
        stream.writelines(f"{line}\n" for line in _lines(source.variables, families))
