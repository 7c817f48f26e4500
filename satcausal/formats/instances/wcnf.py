"""Clauses as DIMACS CNF, and as WCNF in the MaxSAT Evaluation's form of 2022 and in the older one."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from satcausal.compiled import jit
from satcausal.encodings.instances import ClauseInstance
from satcausal.errors import InputError

LITERALS_AT_ONCE = 1 << 18  # keeps each piece of text to about 3 MB
LITERAL_BYTES = 12  # a sign, ten digits and a space
NEWLINE, SPACE, MINUS, ZERO = b"\n -0"


@jit
def _spell(clauses: NDArray[np.int32], prefix: NDArray[np.uint8], text: NDArray[np.uint8]) -> int:
    """Write clauses as lines into `text`, and return where they start.

    It is filled from the end, since division gives a number's last digit first.
    """
    at = len(text)
    for row in range(len(clauses) - 1, -1, -1):
        text[at - 1], text[at - 2] = NEWLINE, ZERO
        at -= 2
        for column in range(clauses.shape[1] - 1, -1, -1):
            at -= 1
            text[at] = SPACE
            rest = abs(np.int64(clauses[row, column]))
            while rest:
                at -= 1
                text[at], rest = ZERO + rest % 10, rest // 10
            if clauses[row, column] < 0:
                at -= 1
                text[at] = MINUS
        at -= len(prefix)
        for position in range(len(prefix)):
            text[at + position] = prefix[position]
    return at


def _hard(instance: ClauseInstance, prefix: str) -> Iterator[bytes]:
    start = np.frombuffer(prefix.encode(), dtype=np.uint8).copy()
    for block in instance.graph.cnf.blocks:
        step = 1 + LITERALS_AT_ONCE // block.shape[1]
        for first in range(0, len(block), step):
            clauses = np.ascontiguousarray(block[first : first + step])
            text = np.empty(clauses.size * LITERAL_BYTES + len(clauses) * (len(start) + 2), dtype=np.uint8)
            yield text[_spell(clauses, start, text) :].tobytes()


def _soft(instance: ClauseInstance) -> bytes:
    return "".join(f"{weight} {literal} 0\n" for literal, weight in instance.soft.items()).encode()


def wcnf_chunks(instance: ClauseInstance) -> Iterator[bytes]:
    yield from _hard(instance, "h ")
    yield _soft(instance)


def old_wcnf_chunks(instance: ClauseInstance) -> Iterator[bytes]:
    top = sum(instance.soft.values()) + 1
    yield f"p wcnf {instance.size} {instance.counts['hard clauses'] + len(instance.soft)} {top}\n".encode()
    yield from _hard(instance, f"{top} ")
    yield _soft(instance)


def cnf_chunks(instance: ClauseInstance) -> Iterator[bytes]:
    if instance.soft:
        raise InputError("DIMACS CNF holds no weights. Export to .wcnf, or make every fact and rule hard.")
    yield f"p cnf {instance.size} {instance.counts['hard clauses']}\n".encode()
    yield from _hard(instance, "")
