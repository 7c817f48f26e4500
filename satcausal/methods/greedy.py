"""The entry points of the greedy methods, which improve a score step by step."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, Unpack, cast

from satcausal.baselines.greedy.climbing import TABU, climb
from satcausal.baselines.greedy.search import ScoredRun, population
from satcausal.baselines.run import EDGES, FORBIDDEN, NO_PATHS, PARENT_LIMIT, REQUIRED, Run
from satcausal.data.options import as_names
from satcausal.errors import InputError, require_count
from satcausal.evidence.scores.local import LocalScore
from satcausal.evidence.scores.source import TableScores
from satcausal.graphs.graph import Graph
from satcausal.methods.learn import family_source
from satcausal.methods.option_groups import ScoreChoice
from satcausal.methods.options import ScoreOptions
from satcausal.options import split
from satcausal.results.result import Result

# The knowledge that each kind of search can honour.
OVER_DAGS = (*EDGES, NO_PATHS, PARENT_LIMIT)
OVER_CLASSES = (*EDGES, PARENT_LIMIT)
OVER_ORDERS = (FORBIDDEN, REQUIRED, PARENT_LIMIT)


def hill_climbing(
    data: Any,
    *,
    tabu: int = TABU,
    knowledge: Any = None,
    time_limit: float | None = None,
    **options: Unpack[ScoreOptions],
) -> Result:
    """Add, delete or reverse the edge that most raises the score, until none does.

    Parameters
    ----------
    data
        Anything that `load_table` takes, or a DAG as oracle.
    tabu
        The steps of tabu search past a local optimum, never back to a recent graph. 0 is plain hill climbing.
    knowledge
        Required and forbidden edges and adjacencies, forbidden ancestry, tiers and `max_parents`.
    time_limit
        Seconds, after which the best graph so far is returned with a note. By default there is no limit.
    **options
        Those of `learn` that choose the score, such as `score` and `max_parents`; and those of `load_table`.

    Returns
    -------
    Result
        Its `graph` is the DAG found, `objective` that DAG's score, and `summary` its equivalence class.

    Examples
    --------
    >>> import satcausal as sc
    >>> sc.hill_climbing(sc.example(), exclude=["Fatigue"]).summary.parents("Inflammation")
    ('Smoking', 'Pollution')
    """
    require_count("tabu", tabu)
    scored = _scored("hill_climbing", data, knowledge, OVER_DAGS, time_limit, options)
    return scored.search(partial(climb, tabu=tabu))


def ges(
    data: Any, *, knowledge: Any = None, time_limit: float | None = None, **options: Unpack[ScoreOptions]
) -> Result:
    """Greedy equivalence search: insert edges, then delete them (Chickering 2002).

    Parameters
    ----------
    data, knowledge, time_limit, **options
        As for `hill_climbing`, but ancestry cannot be forbidden. Known intervention targets are used.

    Returns
    -------
    Result
        As for `hill_climbing`.

    Examples
    --------
    >>> import satcausal as sc
    >>> sc.ges(sc.example(), exclude=["Fatigue"]).summary.parents("Inflammation")
    ('Smoking', 'Pollution')
    """
    _require_equivalence("ges", options)
    return _scored("ges", data, knowledge, OVER_CLASSES, time_limit, options).over_classes(turning=False)


def gies(
    data: Any, *, knowledge: Any = None, time_limit: float | None = None, **options: Unpack[ScoreOptions]
) -> Result:
    """Greedy interventional equivalence search, which also turns edges (Hauser and Bühlmann 2012).

    Parameters
    ----------
    data, knowledge, time_limit, **options
        As for `ges`.

    Returns
    -------
    Result
        As for `hill_climbing`.

    Examples
    --------
    >>> import satcausal as sc
    >>> sc.gies(sc.example(), exclude=["Fatigue"]).summary.parents("Inflammation")
    ('Smoking', 'Pollution')
    """
    _require_equivalence("gies", options)
    return _scored("gies", data, knowledge, OVER_CLASSES, time_limit, options).over_classes(turning=True)


def mmhc(
    data: Any,
    *,
    test: Any = "auto",
    alpha: float | None = None,
    max_conditioning: int | str | None = "auto",
    tabu: int = TABU,
    knowledge: Any = None,
    time_limit: float | None = None,
    **options: Unpack[ScoreOptions],
) -> Result:
    """Max-min hill climbing: tests choose the possible edges, and a score chooses among them.

    From Tsamardinos, Brown and Aliferis (2006).

    Parameters
    ----------
    data, tabu, knowledge, time_limit, **options
        As for `hill_climbing`.
    test, alpha, max_conditioning
        As for `pc`.

    Returns
    -------
    Result
        As for `hill_climbing`.

    Examples
    --------
    >>> import satcausal as sc
    >>> sc.mmhc(sc.example(), exclude=["Fatigue"]).summary.parents("Inflammation")
    ('Smoking', 'Pollution')
    """
    require_count("tabu", tabu)
    scored = _scored("mmhc", data, knowledge, OVER_DAGS, time_limit, options)
    scored.keep_dependent_pairs(test, alpha, max_conditioning)
    return scored.search(partial(climb, tabu=tabu))


def order_search(
    data: Any,
    *,
    restarts: int | None = None,
    seed: int = 0,
    knowledge: Any = None,
    time_limit: float | None = 60,
    **options: Unpack[ScoreOptions],
) -> Result:
    """The search that `learn` starts with: iterated local search over orders, with stepwise parents.

    Parameters
    ----------
    data, **options
        As for `hill_climbing`.
    restarts, seed
        The most times that each independent run perturbs its order and searches on, and the seed of those
        perturbations. The search ends sooner if the runs agree.
    time_limit
        Seconds, after which the best graph so far is returned with a note.
    knowledge
        Required and forbidden edges, tiers that place every variable, and `max_parents`.

    Returns
    -------
    Result
        As for `hill_climbing`.

    Examples
    --------
    >>> import satcausal as sc
    >>> sc.order_search(sc.example(), exclude=["Fatigue"]).summary.parents("Inflammation")
    ('Smoking', 'Pollution')
    """
    if restarts is not None:
        require_count("restarts", restarts)
    require_count("seed", seed)
    scored = _scored("order_search", data, knowledge, OVER_ORDERS, time_limit, options)
    return scored.over_orders(restarts, int(seed))


def known_order(
    data: Any,
    order: Sequence[str],
    *,
    knowledge: Any = None,
    time_limit: float | None = 60,
    **options: Unpack[ScoreOptions],
) -> Result:
    """Give each variable the best subset of those before it in `order` as parents.

    Parameters
    ----------
    data, knowledge, time_limit, **options
        As for `order_search`.
    order
        Every variable once, causes first.

    Returns
    -------
    Result
        As for `hill_climbing`, but the order directs every edge.

    Examples
    --------
    >>> import satcausal as sc
    >>> order = ["Smoking", "Inflammation", "Cough"]
    >>> print(sc.known_order(sc.example(), order, columns=order).summary)
    Smoking --> Inflammation
    Inflammation --> Cough
    """
    return _scored("known_order", data, knowledge, OVER_ORDERS, time_limit, options).in_order(as_names(order))


def _require_equivalence(method: str, options: ScoreOptions) -> None:
    if str(options.get("score")).lower() in ("k2", "fnml"):
        raise InputError(
            f"{method} needs a score that equivalent DAGs share, unlike {options['score']!r}. "
            "Use 'bic' or 'bdeu', or use hill_climbing."
        )


def _scored(
    method: str,
    data: Any,
    knowledge: Any,
    honours: Collection[str],
    time_limit: float | None,
    options: ScoreOptions,
) -> ScoredRun:
    of_score, of_table = split(options, ScoreChoice)
    if isinstance(of_score.get("score"), LocalScore):  # it knows columns by position, and a run sorts them
        raise InputError(f"{method} takes your own score as a function of names. Give one, or use learn.")
    run = Run(method, data, knowledge, honours=honours, oracle=True, options=of_table, time_limit=time_limit)
    if of_score.get("max_parents") is not None:
        require_count("max_parents", of_score["max_parents"])
    limits = [limit for limit in (of_score.get("max_parents"), run.max_parents) if limit is not None]
    limit = of_score["max_parents"] = min(limits, default=None)
    table = population(run.source) if isinstance(run.source, Graph) else run.source
    return ScoredRun(run, cast(TableScores, family_source(table, **of_score)[0]), limit)
