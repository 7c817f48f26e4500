"""The input of bcause (Rantanen, Hyttinen and Järvisalo): one test a line, as `i w x y c j`."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from satcausal.encodings.weighted_clauses import integer_scale
from satcausal.errors import InputError
from satcausal.evidence.facts import Facts
from satcausal.problem import Problem

MOST_VARIABLES = 27  # bcause stores each set of variables in this many bits of a test's key
LARGEST_TOTAL = 2**30  # so that 32-bit sums of the rounded weights are safe
LINES_AT_ONCE = 65_536  # keeps each piece of text to a few megabytes


def bcause_scale(problem: Problem[Facts]) -> float:
    """The factor that scales the weights. Refuses a problem that the format cannot express."""
    facts = problem.evidence
    lacking = {
        "knowledge": bool(problem.knowledge),
        "hard facts": np.isinf(facts.weight).any(),
        "constant columns or intervention nodes": bool(facts.isolated or facts.context),
        f"over {MOST_VARIABLES} variables": len(facts.variables) > MOST_VARIABLES,
    }
    for what, needed in lacking.items():
        if needed:
            raise InputError(f"bcause's input cannot hold {what}. Export to .wcnf instead.")
    return integer_scale(facts.weight, LARGEST_TOTAL)


def bcause_flags(problem: Problem[Facts]) -> list[str]:
    """The class of graphs, which bcause takes from its command line."""
    cyclic = ["-s"] if problem.separation == "sigma" else []
    return {"dag": ["-a", "-b", "0"], "latent": ["-a"], "cyclic": cyclic}[problem.model]


def bcause_rows(facts: Facts, scale: float) -> tuple[NDArray[np.int64], float]:
    """The lines, and the weight that every graph loses to tests that contradict each other.

    Variables count from 1. A set is a bit mask whose lowest bit is the first variable. Repeated tests are
    merged here, since bcause would merge them without counting that weight.
    """
    weights = np.rint(facts.weight * scale).astype(np.int64)
    pair = np.sort([facts.x, facts.y], axis=0) + 1
    tests, test_of = np.unique(
        np.column_stack([*pair, facts.given, facts.intervened]), axis=0, return_inverse=True
    )
    net = np.bincount(test_of.ravel(), np.where(facts.independent, weights, -weights)).astype(np.int64)
    rows = np.column_stack([net > 0, np.abs(net), tests])[net != 0]
    for end in (0, len(facts.variables) - 1):  # bcause numbers the variables by the tested pairs alone
        if end + 1 not in rows[:, 2:4]:
            raise InputError(
                f"bcause's input cannot hold {facts.variables[end]!r}, a first or last variable that is in "
                "no tested pair. Export to .wcnf instead."
            )
    return rows, float(weights.sum() - np.abs(net).sum()) / 2 / scale


def bcause_chunks(rows: NDArray[np.int64]) -> Iterator[bytes]:
    for part in np.array_split(rows, 1 + len(rows) // LINES_AT_ONCE):
        yield "".join(f"{i} {w} {x} {y} {c} {j}\n" for i, w, x, y, c, j in part.tolist()).encode()
