"""A proof of a score problem's optimum that others can check."""

import json
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from satcausal.arrays import Indices
from satcausal.budget import Budget, Limit
from satcausal.certificates.search import SCALE, Model, ProvingTree
from satcausal.certificates.vipr import OUT_OF_TIME, vipr_lines
from satcausal.encodings.integer_program import packed
from satcausal.engines.families.rules.sorting import Rules
from satcausal.engines.families.stored import TIES, is_score_list, needed_families, pruning_note
from satcausal.errors import InputError, OutOfTime, SolverError
from satcausal.formats.text import PathLike, atomic_writer, require_folder
from satcausal.graphs.graph import Graph
from satcausal.progress import ProgressOption
from satcausal.results.exact import ExactResult

CLAIM = (
    "Certified: among the DAGs made of the listed families that obey the rules, none has a higher sum of the "
    "listed scores, which are rounded to millionths. The scores and the choice of families are not checked."
)
LARGEST_SCORE = 2**62 / SCALE  # so that sums of whole scores fit in 64 bits


class Certificate(NamedTuple):
    """A written proof. `optimum` is the best sum of rounded scores, and `families` is the number listed."""

    path: Path
    optimum: float
    families: int
    notes: tuple[str, ...]


def _require_score_result(result: ExactResult) -> Graph:
    if not isinstance(result, ExactResult) or result.problem.evidence.kind != "families":
        raise InputError(
            "certify takes the result of an exact method whose score is a sum over families, such as learn "
            "or sbcn. To have discover's optimum confirmed, export it with standalone=True."
        )
    if result.graph is None:
        raise InputError(f"There is no graph to certify: the status is {result.status}.")
    if result.problem.evidence.margin < TIES:
        raise InputError("This result was saved without other graphs' scores. Solve from the data again.")
    return result.graph


def _solution(model: Model, choice: Indices) -> Indices:
    """The columns of a graph: its families, and for each soft rule the one for holding or being violated."""
    graph = model.program.graph(model.variables, choice)
    rules = [column - model.demands[at].formula.holds(graph) for at, column in model.broken_column.items()]
    return np.array([*choice, *rules])


def _proof(model: Model, graph: Graph, budget: Budget) -> tuple[ProvingTree, dict[str, Indices]]:
    """Run branch and cut. Returns its tree and the result's solution, with any that rounding makes better."""
    program = model.program
    parents = packed(graph.reordered(model.variables).directed)
    choice = np.flatnonzero((program.parents == parents[:, program.child]).all(axis=0))
    beaten = "The result's graph is not optimal. Solve again with a higher time_limit, and certify that."
    if len(choice) < program.size:
        raise InputError(beaten)
    solutions = {"result": _solution(model, choice)}
    cost = (model.scores[model.first[:-1]].sum() - model.scores[solutions["result"]].sum()) / SCALE
    tree = ProvingTree(model, cost)
    tree.run(budget)
    if tree.cutoff < cost - TIES:
        raise InputError(beaten)
    if not tree.finished:
        raise OutOfTime(OUT_OF_TIME)
    if tree.cutoff < cost - 0.5 / SCALE:
        best = tree.orders.choice if tree.orders else tree.choice
        assert best is not None
        solutions["best"] = _solution(model, best)
    return tree, solutions


def certify(
    result: ExactResult, path: PathLike, *, time_limit: Limit = 60, progress: ProgressOption = None
) -> Certificate:
    """Write a proof that a score problem's graph is optimal, for `verify` or any checker of VIPR files.

    The proof covers the knowledge and Suppes' conditions. It is about the listed families' scores, rounded to
    millionths, and does not show that they were computed correctly.

    Parameters
    ----------
    result
        A result of `learn`, of `sbcn`, or of another exact method whose score is a sum over families.
    path
        The file to write.
    time_limit, progress
        As for `learn`. The problem is solved again, by branch and cut.

    Returns
    -------
    Certificate
        The `path`, the `optimum` of the rounded scores, the number of `families`, and `notes` on the claim.

    Examples
    --------
    >>> import satcausal as sc
    >>> result = sc.learn(sc.example(), knowledge="root(Smoking)")
    >>> abs(sc.certify(result, "proof.vipr").optimum - result.objective) < 1e-5
    True
    """
    graph = _require_score_result(result)
    require_folder(path)
    if Path(path).suffix.lower() == ".gz":
        raise InputError("A certificate is plain text. Leave out .gz; verify reads it if you pack it later.")
    problem = result.problem
    with result.reasoner.lock, Budget(time_limit, progress) as budget:
        budget.stage("Listing the families")
        families = needed_families(problem, TIES, budget, problem.cost(graph))
        rules = Rules.of(problem).sorted
        program, demands = rules.program(families), rules.left + rules.ordering
        weights = [rules.constant, *(weight for _, weight in demands if weight < math.inf)]
        if np.abs(program.cost).max() * program.size + np.abs(weights).sum() > LARGEST_SCORE:
            raise InputError(f"Scores and weights that sum to over {LARGEST_SCORE:.0e} cannot be certified.")
        model = Model(problem.variables, program, demands, rules.constant)
        budget.stage("Proving")
        tree, solutions = _proof(model, graph, budget)
        if tree.refutation is None:
            raise SolverError("Branch and cut closed a node without a reason, so there is no proof.")
        scores = [int(model.scores[columns].sum()) for columns in solutions.values()]
        best, lead = max(scores), (max(scores) - scores[0]) / SCALE
        notes = [CLAIM, pruning_note(problem, not is_score_list(problem.evidence))]
        if lead:
            notes.append(f"As the scores are rounded, another graph beats the result's by {lead:.6f}.")
        if result.proviso:
            notes.append(f"The graph is {result.proviso}.")
        knowledge = [f"knowledge {json.dumps(rule.text)}" for rule in problem.knowledge.rules]
        budget.stage("Writing the certificate")
        with atomic_writer(path) as stream:
            for line in vipr_lines(model, tree.refutation, solutions, notes + knowledge, budget):
                stream.write(line + "\n")
    return Certificate(Path(path), best / SCALE, len(program.cost), tuple(notes))
