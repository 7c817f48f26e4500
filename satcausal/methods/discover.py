"""The best graph with hidden confounders, by weighted independence tests or by the likelihood."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack, cast

from satcausal.budget import Budget, Limit
from satcausal.engines.table import engine_for
from satcausal.errors import InputError, require_count, require_known
from satcausal.evidence.base import kind_of
from satcausal.evidence.facts import Facts
from satcausal.formats.facts_file import read_facts
from satcausal.formats.knowledge.loading import load_knowledge
from satcausal.formats.text import has_suffix
from satcausal.graphs.graph import Graph
from satcausal.knowledge.statements import TRUE
from satcausal.methods.exact import solve_exactly, with_table
from satcausal.methods.option_groups import FactChoice, GraphChoice
from satcausal.options import given, refuse_options, split
from satcausal.problem import Problem
from satcausal.progress import ProgressOption
from satcausal.records.record import Status
from satcausal.results.exact import ExactResult
from satcausal.storage.graph_files import as_oracle

TESTING_SHARE = 0.5  # of the time limit; the rest is kept for solving
WIDE = 14  # columns, from which the search over tests gains by starting from the likelihood's best graph
GUESS_SHARE = 0.2  # of the time, for finding that graph
EVIDENCE = ("auto", "tests", "likelihood")
# Numbers of variables. The tests' optimum is quickly proved up to the first, and mostly up to the second.
SURELY_PROVED, OFTEN_PROVED = 7, 11
# Between those sizes, a proof gets this many turns under a limit of `TRIAL_LIMIT` seconds. They take about
# ten seconds, but count operations, so that the machine's speed does not choose the method.
TRIAL_TURNS, TRIAL_LIMIT = {8: 21, 9: 18, 10: 15, 11: 12}, 60
TRIAL_SHARE = 0.7  # of the time limit, on a machine too slow for that work
UNPROVED_NOTE = "The tests were too hard to prove, so the likelihood took their place."

if TYPE_CHECKING:
    from satcausal.data.options import TableOptions
    from satcausal.data.table import Table
    from satcausal.evidence.likelihood.evidence import Likelihood
    from satcausal.methods.options import FactOptions, ProblemOptions


def discover(
    data: Any,
    *,
    evidence: str = "auto",
    model: str = "latent",
    knowledge: Any = None,
    max_district: int | None = None,
    separation: str = "sigma",
    test: Any = None,
    weights: str | None = None,
    alpha: float | None = None,
    max_conditioning: int | str | None = "auto",
    hidden: Iterable[str] | None = None,
    interventions: Sequence[Iterable[str]] | None = None,
    engine: str = "auto",
    time_limit: Limit = "auto",
    seed: int = 0,
    progress: ProgressOption = None,
    **table_options: "Unpack[TableOptions]",
) -> ExactResult:
    """Find the causal graph that best fits the data, allowing for hidden confounders.

    Parameters
    ----------
    data
        Anything that `load_table` takes; a facts file (`.json`) or its dict; or a `Graph` as oracle.
    evidence
        "tests" weighs independence tests, and proves the best graph on up to about 11 variables. "likelihood"
        scores a model with correlated errors, at any size. "auto" uses tests where a proof is in reach.
    model
        "latent" allows hidden confounders, "cyclic" also feedback, and "dag" neither.
    knowledge
        A list of statements, as text or objects, or the path of a knowledge file.
    max_district
        The most variables that confounders may connect. It lets the likelihood's best graph be proved.
    separation
        "sigma" or "d". They differ only for cycles, where "d" suits linear systems.
    test
        "auto" follows the column types. Otherwise "fisher-z" or "t" (continuous columns); "g2", "chi2",
        "g2-adf" or "chi2-adf" (categorical); "cg" (mixed); "kernel" or "hsic" (nonlinear); or a function.
    weights, alpha
        Each test's weight. The default, "bayes", is its log Bayes factor. The others decide at the level
        `alpha` (0.05): "pvalue" weighs by |ln p - ln alpha|, "constant" by 1, and "hard" by infinity.
    max_conditioning
        The largest conditioning set. None is no limit; "auto" sets one only if the tests would be too many.
    hidden, interventions
        For an oracle: the nodes that are not measured, and each experiment's targets.
    engine
        "auto", "search" (compiled branch and bound) or "sat" (PySAT), for tests.
    time_limit
        The most seconds for the whole call, after which the best graph so far is returned. None runs to a
        proof. "auto" allows 60, but the result's questions stop once their verdicts have settled.
    seed, progress, **table_options
        As for `learn`.

    Returns
    -------
    ExactResult
        Its `graph` is a best graph, and its `summary` what all the best graphs share.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> print(sc.discover(data).summary)
    Smoking o-> Inflammation
    Pollution o-> Inflammation
    """
    graphs = GraphChoice(model=model, knowledge=knowledge, separation=separation)
    asked = {
        "test": test,
        "weights": weights,
        "alpha": alpha,
        "hidden": hidden,
        "interventions": interventions,
    }
    tests = cast(FactChoice, given(asked))
    if max_conditioning != "auto":
        tests["max_conditioning"] = max_conditioning
    with Budget(time_limit, progress) as budget:
        data, options = _loaded(data, {**tests, **table_options})
        kinds = _kinds_to_try(data, evidence, max_district, engine, model, options)
        if "tests" in kinds:
            is_trial = "likelihood" in kinds
            step = budget.part(TRIAL_SHARE) if is_trial else budget
            turns = _trial_turns(data, budget.time_limit) if is_trial else math.inf
            result = _by_tests(data, graphs, options, engine, seed, step, turns)
            is_settled = result.status in (Status.OPTIMAL, Status.INFEASIBLE)
            if is_settled or budget.interrupted or not is_trial:
                return result
        notes = [UNPROVED_NOTE] if "tests" in kinds else []
        problem = _likelihood_problem(data, max_district, notes, **graphs)
        solver = engine_for(problem, engine, seed)
        return with_table(solve_exactly("discover", solver, budget, data.types), data)


def _is_table(data: Any) -> bool:
    return not (is_facts(data) or isinstance(data, Graph))


def _loaded(data: Any, options: "FactOptions") -> tuple[Any, "FactOptions"]:
    """Load a table, and pass any other input through. Returns it with the options that are left."""
    if not _is_table(data := as_oracle(data)):
        return data, options
    from satcausal.formats.tables.loading import load_table

    tests, reading = split(options, FactChoice)
    return load_table(data, **reading), {**tests}


def _need_for_tests(data: Any, engine: str, model: str | None, options: "FactOptions") -> str | None:
    """Name the input or option that rules out the likelihood, if there is one."""
    if not _is_table(data):
        return "a graph as oracle" if isinstance(data, Graph) else "a facts file"
    if model == "cyclic":
        return "the model 'cyclic'"
    if data.options.get("categories") == "counts":
        return "categories='counts'"
    if isinstance(engine, str) and engine.startswith("sat"):
        return f"the engine {engine!r}"
    return next((f"the option {name!r}" for name in options), None)


def _kinds_to_try(
    data: Any, evidence: str, max_district: int | None, engine: str, model: str | None, options: "FactOptions"
) -> tuple[str, ...]:
    """The kinds of evidence to use. A second kind is the fallback if the first yields no proof."""
    require_known("evidence", evidence, EVIDENCE)
    need = "evidence='tests'" if evidence == "tests" else _need_for_tests(data, engine, model, options)
    if max_district is not None:
        require_count("max_district", max_district, 1)
    if evidence == "likelihood" or max_district is not None:
        if need:
            asked = "The likelihood" if max_district is None else "max_district needs the likelihood, which"
            raise InputError(f"{asked} does not go with {need}. Leave one of the two out.")
        return ("likelihood",)
    if need or (width := len(data.names) - len(data.constant)) <= SURELY_PROVED:
        return ("tests",)
    return ("tests", "likelihood") if width <= OFTEN_PROVED else ("likelihood",)


def _trial_turns(table: "Table", time_limit: float | None) -> float:
    from satcausal.engines.facts.search import TURN_GROWTH

    width = len(table.names) - len(table.constant)
    return TRIAL_TURNS[width] + math.log((time_limit or math.inf) / TRIAL_LIMIT, TURN_GROWTH)


def _by_tests(
    data: Any,
    graphs: GraphChoice,
    options: "FactOptions",
    engine: str,
    seed: int,
    budget: Budget,
    turns: float,
) -> ExactResult:
    from satcausal.engines.facts.engine import facts_engine

    problem, types = facts_problem(data, budget, **graphs, **options)
    solver = facts_engine(engine, problem, seed)
    solver.most_turns = turns
    is_wide = types and len(problem.variables) >= WIDE
    near = likelihood_graph(data, problem, seed, budget.part(GUESS_SHARE)) if is_wide else None
    return with_table(solve_exactly("discover", solver, budget, types, near), data if types else None)


def likelihood_graph(table: "Table", problem: Problem, seed: int, budget: Budget) -> Graph | None:
    """The likelihood's best graph under the model and knowledge of another problem about the same table.

    None if time ran out first, or if the two name different nodes, as they may for experiments.
    """
    from satcausal.engines.likelihood.pilot import likelihood_of

    if budget.expired or (evidence := likelihood_of(table)).variables != problem.variables:
        return None
    own = Problem(evidence, "dag" if problem.model == "dag" else "latent", problem.knowledge)
    return engine_for(own, seed=seed).solve(TRUE, budget.silent()).graph


def _likelihood_problem(
    table: "Table",
    max_district: int | None,
    notes: Sequence[str] = (),
    *,
    model: str = "latent",
    knowledge: Any = None,
    separation: str = "sigma",
) -> Problem["Likelihood"]:
    from satcausal.engines.likelihood.pilot import likelihood_of

    evidence = likelihood_of(table, max_district)
    evidence = replace(evidence, notes=(*evidence.notes, *notes))
    known = load_knowledge(knowledge, evidence.variables, table.left_out)
    return Problem(evidence, model, known, separation)


def discover_problem(data: Any, budget: Budget, **chosen: "Unpack[ProblemOptions]") -> Problem:
    """The problem to export. It is that of the tests unless the likelihood is asked for."""
    evidence, max_district = chosen.pop("evidence", "auto"), chosen.pop("max_district", None)
    graphs, others = split(chosen, GraphChoice)
    options = cast("FactOptions", others)  # any other is refused when the table is loaded
    if evidence in ("auto", "tests") and max_district is None:
        return facts_problem(data, budget, **graphs, **options)[0]
    table, options = _loaded(data, options)
    _kinds_to_try(table, evidence, max_district, "auto", graphs.get("model"), options)
    return _likelihood_problem(table, max_district, **graphs)


def facts_problem(
    data: Any,
    budget: Budget,
    *,
    model: str = "latent",
    knowledge: Any = None,
    separation: str = "sigma",
    **options: "Unpack[FactOptions]",
) -> tuple[Problem[Facts], Mapping[str, str]]:
    """The problem of the weighted tests, and the table's column types."""
    types: Mapping[str, str] = {}
    if is_facts(data):
        refuse_options(options, "a facts file, whose tests have been run already")
        facts = data if kind_of(data) == Facts.kind else read_facts(data)
    else:
        # Imported late, so that a facts file loads neither pandas nor scipy.
        from satcausal.evidence.independence.facts import compute_facts
        from satcausal.formats.tables.loading import load_table

        tests, reading = split(options, FactChoice)
        if isinstance(data := as_oracle(data), Graph):
            refuse_options(reading, "a graph as oracle")
        else:
            data = load_table(data, **reading)
            types = data.types
        facts = compute_facts(data, budget.part(TESTING_SHARE), separation=separation, **tests)
    known = load_knowledge(knowledge, facts.variables, getattr(data, "left_out", ()))
    return Problem(facts, model, known, separation), types


def is_facts(data: Any) -> bool:
    is_content = isinstance(data, Mapping) and {"variables", "facts"} <= data.keys()
    return is_content or has_suffix(data, ".json") or kind_of(data) == Facts.kind
