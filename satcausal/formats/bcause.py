"""The input of bcause (Rantanen, Hyttinen and Järvisalo): one test a line, as `i w x y c j`."""

from collections.abc import Iterator

import numpy as np

from satcausal.encodings.weighted_clauses import integer_scale
from satcausal.errors import InputError
from satcausal.evidence.facts import Facts
from satcausal.problem import Problem

LARGEST_TOTAL = 2**30  # so that 32-bit sums of the rounded weights are safe


def bcause_scale(problem: Problem[Facts]) -> float:
    """What the weights are multiplied by. Refuses a problem that the format cannot express."""
    facts = problem.evidence
    lacking = {
        "knowledge": bool(problem.knowledge),
        "hard facts": np.isinf(facts.weight).any(),
        "constant columns or intervention nodes": bool(facts.isolated or facts.context),
    }
    for what, needed in lacking.items():
        if needed:
            raise InputError(f"bcause's input cannot hold {what}. Export to .wcnf instead.")
    scale = integer_scale(facts.weight)
    while facts.weight.sum() * scale > LARGEST_TOTAL:
        scale /= 10
    return scale


def bcause_flags(problem: Problem[Facts]) -> list[str]:
    """The class of graphs, which bcause takes from its command line."""
    cyclic = ["-s"] if problem.separation == "sigma" else []
    return {"dag": ["-a", "-b", "0"], "latent": ["-a"], "cyclic": cyclic}[problem.model]


def bcause_chunks(facts: Facts, scale: float) -> Iterator[bytes]:
    """Variables count from 1. A set is a bit mask whose lowest bit is the first variable."""
    weights = np.rint(facts.weight * scale).astype(np.int64)
    rows = np.column_stack(
        [facts.independent, weights, facts.x + 1, facts.y + 1, facts.given, facts.intervened]
    )
    for part in np.array_split(rows[weights > 0], 1 + len(rows) // 65_536):
        yield "".join(f"{i} {w} {x} {y} {c} {j}\n" for i, w, x, y, c, j in part.tolist()).encode()
