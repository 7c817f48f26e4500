"""A whole problem as JSON, for saved results and for the side files of exported instances."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from satcausal.engines.families.stored_list import StoredFamilies
from satcausal.errors import InputError
from satcausal.evidence.base import Evidence, Misfit
from satcausal.evidence.facts import STORED_COLUMNS, Facts
from satcausal.evidence.families import Families, FamilySource
from satcausal.formats.facts_file import read_detectable, read_facts
from satcausal.formats.jkl import MAX_SCORE, MAX_VARIABLES
from satcausal.formats.json_files import texts
from satcausal.graphs.graph import Graph
from satcausal.knowledge.parser import as_formula
from satcausal.knowledge.rules import Knowledge, Rule
from satcausal.problem import Problem

_NOT_OF_A_FACTS_FILE = ("kind", "model", "separation", "knowledge", "tests", "uses_shape", "misfit")

# The version of files that hold a problem. Earlier versions only lack some keys. Version 3 added "uses_shape"
# and "misfit", without which a reader would be too sure of directions, and moved part of a result's "profile"
# to its "reading".
FORMAT_VERSION = 3


def positions(values: Any, below: int, length: int | None = None) -> NDArray[np.int64]:
    """A list of indices as an array. Each must lie in `range(below)`, as compiled code checks no bounds."""
    column = np.array(values or np.empty(0, np.int64))
    if column.dtype.kind not in "ib" or column.ndim != 1 or length not in (None, len(column)):
        raise ValueError("a column has the wrong type or length")
    if ((column < 0) | (column >= below)).any():
        raise ValueError("a number is out of range")
    return column.astype(np.int64)


def _facts(content: Mapping[str, Any]) -> Facts:
    own = {key: value for key, value in content.items() if key not in _NOT_OF_A_FACTS_FILE}
    empty, tests = read_facts({**own, "facts": []}), content["tests"]
    size, weight = len(empty.variables), np.array([float(each) for each in tests["weight"]])
    limits = zip(STORED_COLUMNS, (size, size, 1 << size, 1 << size, 2), strict=True)
    x, y, given, intervened, independent = (positions(tests[key], top, len(weight)) for key, top in limits)
    if ((x == y) | ((given >> x | given >> y) & 1) | ~(weight >= 0)).any():
        raise ValueError("a test repeats a variable or has a negative weight")
    return replace(
        empty, x=x, y=y, given=given, intervened=intervened, independent=independent > 0, weight=weight
    )


def _variables(content: Mapping[str, Any]) -> tuple[str, ...]:
    """The variables of a stored score, whose model must be "dag"."""
    variables = Graph(texts(content["variables"])).nodes
    if len(variables) > MAX_VARIABLES:
        raise InputError(f"{len(variables):,} variables is over the limit of {MAX_VARIABLES:,}.")
    if content["model"] != "dag":
        raise ValueError("a score's model is not dag")
    return variables


def _targets(content: Mapping[str, Any], size: int) -> tuple[frozenset[int], ...]:
    return tuple(frozenset(positions(each, size).tolist()) for each in content["targets"])


def _matrix_scores(content: Mapping[str, Any]) -> FamilySource:
    """A score that was stored as a matrix, from which any family can be scored again."""
    from satcausal.evidence.scores.source import TableScores  # these load scipy
    from satcausal.evidence.scores.stored import scores_from

    variables = _variables(content)
    size, local_scores = len(variables), scores_from(content, len(variables))
    impossible = np.zeros((size, size), dtype=bool)
    impossible.flat[positions(content["impossible"], size**2)] = True
    impossible[:, positions(content["uncaused"], size)] = True
    source = TableScores(variables, local_scores, impossible)
    source.limits = positions(content["max_parents"], size, size)
    return source


def _families(content: Mapping[str, Any]) -> FamilySource:
    source = _matrix_scores(content) if "scores" in content else _listed_families(content)
    size, source.notes = len(source.variables), texts(content["notes"])
    source.score_equivalent = content["score_equivalent"] is True
    source.breaks_ties, source.isolated = content["breaks_ties"] is True, texts(content["isolated"])
    source.targets, source.detectable = _targets(content, size), read_detectable(content, size)
    source.in_nats = content["in_nats"] is True
    return source


def _listed_families(content: Mapping[str, Any]) -> StoredFamilies:
    """A score that was stored as a list of parent sets, sorted best first for each child."""
    variables, lists = _variables(content), content["families"]
    size, scores = len(variables), np.array([float(each) for each in lists["scores"]])
    counts = positions(lists["counts"], len(scores) + 1, size)
    sizes = positions(lists["sizes"], size, int(counts.sum()))
    parents = positions(lists["parents"], size, int(sizes.sum()))
    child, owner = np.repeat(np.arange(size), counts), np.repeat(np.arange(len(sizes)), sizes)
    if len(scores) != len(sizes) or not (np.abs(scores) < MAX_SCORE).all() or (parents == child[owner]).any():
        raise ValueError("a family is malformed")
    if (np.diff(scores)[np.diff(child) == 0] > 0).any() or (np.diff(owner * size + parents) <= 0).any():
        raise ValueError("the families are out of order")
    firsts = (np.append(0, np.cumsum(each)) for each in (counts, sizes))
    source = StoredFamilies(variables, Families(next(firsts), scores, next(firsts), parents.astype(np.int32)))
    source.margin, source.resolution = float(content["margin"]), float(content["resolution"])
    if not (source.margin >= 0 and 0 <= source.resolution < math.inf):
        raise ValueError("the margin or the resolution is out of range")
    return source


def _equal_variance(content: Mapping[str, Any]) -> Evidence:
    from satcausal.evidence.identifiable.stored_variance import StoredEqualVariance  # it loads scipy

    variables = _variables(content)
    shared = _targets(content, len(variables)), texts(content["isolated"]), texts(content["notes"])
    return StoredEqualVariance(content, variables, *shared)


def _likelihood(content: Mapping[str, Any]) -> Evidence:
    from satcausal.evidence.likelihood.stored import stored_likelihood  # it loads scipy

    variables = Graph(texts(content["variables"])).nodes
    if content["model"] == "cyclic":
        raise ValueError("a likelihood's model is cyclic")
    context, isolated, notes = (texts(content[key]) for key in ("context", "isolated", "notes"))
    detectable = read_detectable(content, len(variables))
    return stored_likelihood(content, variables, context, isolated, notes, detectable)


# For each kind of evidence, the inverse of its `stored` method. Each reader validates all of its input.
READERS: dict[str, Callable[[Mapping[str, Any]], Evidence]] = {
    "facts": _facts,
    "families": _families,
    "likelihood": _likelihood,
    "equal_variance": _equal_variance,
}


def _arrow_rules(evidence: Evidence) -> dict[str, Any]:
    """The margin that an arrow needs. Only the identifiable models have one."""
    margin = evidence.arrow_margin if evidence.arrow_margin < math.inf else "inf"
    return {"arrow_margin": margin, "clipped": evidence.clipped} if margin else {}


def _shape_rules(evidence: Evidence) -> dict[str, Any]:
    """Whether the score uses the shape of the data to direct edges, and the prior on each edge."""
    prior = {} if evidence.edge_log_odds is None else {"edge_log_odds": evidence.edge_log_odds.tolist()}
    return {"uses_shape": bool(evidence.uses_shape), **prior}


def _with_direction_rules(evidence: Evidence, content: Mapping[str, Any]) -> Evidence:
    """Restore what `_shape_rules` stored, and the misfit."""
    rules: dict[str, Any] = {"uses_shape": content.get("uses_shape") is True}
    if "edge_log_odds" in content:
        log_odds = np.array(content["edge_log_odds"], float).reshape((len(evidence.variables),) * 2)
        if not np.isfinite(log_odds).all():
            raise ValueError("the edge prior is out of range")
        rules["edge_log_odds"] = log_odds
    if "misfit" in content:
        rules["misfit"] = misfit = Misfit(*(float(content["misfit"][key]) for key in Misfit._fields))
        if not (1 <= misfit.inflation < math.inf and 0 <= misfit.weak_share <= 1):
            raise ValueError("the misfit is out of range")
    vars(evidence).update(rules)  # some kinds of evidence are frozen
    return evidence


def problem_content(problem: Problem) -> dict[str, Any]:
    """A score's families must be frozen first: see `engines.table.Solvers`."""
    evidence = problem.evidence
    return {
        "kind": evidence.kind,
        "variables": problem.variables,
        "model": problem.model,
        "separation": problem.separation,
        "knowledge": [
            {"formula": str(formula), "weight": weight if weight < math.inf else "inf", "text": text}
            for formula, weight, text in problem.knowledge.rules
        ],
        "notes": evidence.notes,
        "in_nats": bool(evidence.in_nats),
        **evidence.stored_detectable(),
        **_arrow_rules(evidence),
        **_shape_rules(evidence),
    } | evidence.stored()


def _kind(content: Mapping[str, Any]) -> str:
    """The kind of evidence. Files of release 0.1.0 do not state it, so their keys imply it."""
    implied = "facts" if "tests" in content else "equal_variance" if "groups" in content else "families"
    if (kind := str(content.get("kind", implied))) not in READERS:
        raise InputError(f"its evidence is of the unknown kind {kind!r}. Upgrade satcausal to read it.")
    return kind


def problem_from(content: Mapping[str, Any]) -> Problem:
    """Call this within `json_content`. Formulas are parsed, never evaluated."""
    evidence = _with_direction_rules(READERS[_kind(content)](content), content)
    if "arrow_margin" in content:
        evidence.arrow_margin, evidence.clipped = float(content["arrow_margin"]), texts(content["clipped"])
        if not evidence.arrow_margin > 0:
            raise ValueError("the margin for arrows is out of range")
    rules = tuple(
        Rule(as_formula(rule["formula"], evidence.variables), float(rule["weight"]), str(rule["text"]))
        for rule in content["knowledge"]
    )
    if not all(rule.weight >= 0 for rule in rules):
        raise ValueError("a weight is negative")
    return Problem(evidence, content["model"], Knowledge(rules), content["separation"])
