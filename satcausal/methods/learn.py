"""The DAG with the highest score."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from satcausal.budget import Budget, Limit
from satcausal.engines.table import engine_for
from satcausal.errors import InputError
from satcausal.evidence.families import FamilySource
from satcausal.formats.knowledge.loading import load_knowledge
from satcausal.formats.text import has_suffix
from satcausal.knowledge import items
from satcausal.methods.exact import solve_exactly, with_table
from satcausal.methods.option_groups import ScoreChoice
from satcausal.options import given, refuse_options, split
from satcausal.problem import Problem
from satcausal.progress import ProgressOption
from satcausal.results.exact import ExactResult

if TYPE_CHECKING:
    from satcausal.data.options import TableOptions
    from satcausal.data.table import Table
    from satcausal.evidence.scores.local import LocalScore
    from satcausal.graphs.network import DiscreteNetwork
    from satcausal.methods.identifiable_search import IdentifiableSearch
    from satcausal.methods.options import ScoreOptions

CURVED = ("cam", "anm", "pnl")
IDENTIFIABLE = ("equal_variance", "non_gaussian", *CURVED)


class OwnRegressor(NamedTuple):
    """The score "anm", with the user's regressor in place of the built-in fits."""

    regressor: Any


def learn(
    data: Any,
    *,
    score: "str | Callable[[str, tuple[str, ...]], float] | LocalScore" = "auto",
    max_parents: int | None = None,
    knowledge: Any = None,
    ess: float | None = None,
    prior_network: Any = None,
    edge_prior: float | Mapping[tuple[str, str], float] | None = None,
    penalty: float | None = None,
    engine: str = "auto",
    time_limit: Limit = "auto",
    seed: int = 0,
    progress: ProgressOption = None,
    **table_options: "Unpack[TableOptions]",
) -> ExactResult:
    """Find the DAG with the highest score, and prove that none is higher.

    Parameters
    ----------
    data
        Anything that `load_table` takes, or a local-score file (`.jkl`).
    score
        "auto" chooses how to read the table from the table itself, and says how in the notes. Otherwise
        "bic", "aic" or "loglik" for any columns; "bdeu", "bde", "k2" or "fnml" for categorical ones; "bge"
        for continuous ones; a function of a child's name and a tuple of parents' names; or a `LocalScore`.
        "equal_variance", "cam", "anm", "pnl" and "non_gaussian" run the functions of those names, whose
        models identify the DAG itself.
    max_parents
        By default there is no limit. One makes a proof possible on wider tables, for the DAGs within it.
    knowledge
        A list of statements, as text or objects, or the path of a knowledge file.
    ess
        The equivalent sample size of "bdeu", "bde" and "bge". The default is 1.
    prior_network
        For "bde": a BIF file, a network read from one, or the result of `fit`.
    edge_prior
        The prior probability of every edge, or a dict from (source, target) to that of some edges.
    penalty
        For "auto" and "bic": a multiple of the cost of each link. Above 1 gives fewer edges.
    engine
        "auto" alternates "dp" (dynamic programming) and "cuts" (branch and cut). "scip" and "cbc" are outside
        solvers, as is any that PuLP lists, such as "HiGHS_CMD". "imset" searches over equivalence classes.
    time_limit
        The most seconds for the whole call, after which the best graph so far is returned. None runs to a
        proof. "auto" allows 60, but gives up a proof after 8 unless its gap is closing fast enough, and the
        result's questions stop once their verdicts have settled. If no proof is within reach, the call ends
        once searches from independent starts agree.
    seed
        For the search and for sampling. A search that ends without a proof may depend on it.
    progress
        True, False, or a function that takes a `Progress`. By default it is shown on a terminal.
    **table_options
        Those of `load_table`.

    Returns
    -------
    ExactResult
        Its `graph` is a best DAG, `objective` that DAG's score, and `summary` what all the best share.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> print(sc.learn(data).summary)
    Smoking --> Inflammation
    Pollution --> Inflammation
    """
    tuning = ScoreChoice(ess=ess, prior_network=prior_network, edge_prior=edge_prior, penalty=penalty)
    if model := _identifiable_model(score):
        from satcausal.methods.identifiable_search import IdentifiableSearch

        if is_score_file(data):
            raise InputError(f"The score {model!r} needs a table, not a file of scores. Leave it out.")
        refuse_options(given(tuning), f"the score {model!r}")
    with Budget(time_limit, progress) as budget:
        if not is_score_file(data):
            from satcausal.formats.tables.loading import load_table

            data, table_options = load_table(data, **table_options), {}
        if model:
            search = IdentifiableSearch(data, max_parents, knowledge, engine, seed, budget)
            return _identified(search, model, score)
        options: ScoreOptions = {"score": score, "max_parents": max_parents, **tuning, **table_options}
        problem, types = families_problem(data, knowledge=knowledge, **options)
        result = solve_exactly("learn", engine_for(problem, engine, seed), budget, types)
        return with_table(result, data if types else None)


def _identified(search: "IdentifiableSearch", model: str, score: object) -> ExactResult:
    from satcausal.data.options import refuse_overrides
    from satcausal.evidence.basis import Basis
    from satcausal.evidence.reading.recorded import as_recorded

    refuse_overrides(search.table.options, model, curved=model in CURVED)
    result = search.best_dag(model, score.regressor if isinstance(score, OwnRegressor) else None)
    scale = "ranks" if model == "pnl" else "recorded"
    return replace(result, basis=Basis(as_recorded(search.table, result.table or search.table, scale)))


def _identifiable_model(score: object) -> str | None:
    if isinstance(score, OwnRegressor):
        return "anm"
    name = score.lower().replace("-", "_") if isinstance(score, str) else None
    return name if name in IDENTIFIABLE else None


def families_problem(
    data: Any, *, knowledge: Any = None, **options: "Unpack[ScoreOptions]"
) -> tuple[Problem[FamilySource], Mapping[str, str]]:
    """The problem that `learn` solves, and the table's column types. No family is scored yet."""
    listed_limit = options.pop("max_parents", None) if is_score_file(data) else None
    source, table = family_source(data, **options)
    known = load_knowledge(knowledge, source.variables, table.left_out if table else ())
    if listed_limit is not None:
        known = load_knowledge([known, items.max_parents(listed_limit)], source.variables)
    return Problem(source, "dag", known), table.types if table else {}


def family_source(data: Any, **options: "Unpack[ScoreOptions]") -> tuple[FamilySource, "Table | None"]:
    """The local scores of a table or a score file, and the table if there is one."""
    if is_score_file(data):
        from satcausal.formats.jkl import read_jkl

        if options.get("score") == "auto":
            del options["score"]
        refuse_options(given(options), "a file of scores")
        return data if isinstance(data, FamilySource) else read_jkl(data), None
    if model := _identifiable_model(options.get("score")):
        raise InputError(f"The score {model!r} works only with learn. Use that, or choose another score.")
    # Imported late, so that a score file loads neither pandas nor scipy.
    from satcausal.evidence.scores.catalogue import table_scores
    from satcausal.formats.tables.loading import load_table

    scoring, reading = split(options, ScoreChoice)
    if scoring.get("prior_network") is not None:
        scoring["prior_network"] = _as_network(scoring["prior_network"])
    table = load_table(data, **reading)
    return table_scores(table, **scoring), table


def is_score_file(data: Any) -> bool:
    return has_suffix(data, ".jkl") or isinstance(data, FamilySource)


def _as_network(given: Any) -> "DiscreteNetwork":
    from satcausal.formats.bif import read_bif
    from satcausal.graphs.network import DiscreteNetwork

    network = read_bif(given) if isinstance(given, str | os.PathLike) else getattr(given, "network", given)
    if not isinstance(network, DiscreteNetwork):
        raise InputError(
            f"prior_network must be a BIF file or a fitted network, not a {type(given).__name__}."
        )
    return network
