"""Adapters that let a study run causal-learn and pgmpy. Options go to the library under its own names."""

from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from satcausal.formats.graphs.delimited import MARK_CODES
from satcausal.formats.graphs.marks import marked_edge
from satcausal.graphs.graph import Graph


def _is_discrete(data: pd.DataFrame) -> bool:
    return not any(map(pd.api.types.is_float_dtype, data.dtypes))


def _numbers(data: pd.DataFrame) -> np.ndarray:
    if _is_discrete(data):
        return np.column_stack([pd.factorize(data[name], sort=True)[0] for name in data])
    return data.to_numpy(dtype=float)


def _from_causal_learn(found: Any, data: pd.DataFrame) -> Graph:
    names, codes, marks = list(data.columns), found.graph, MARK_CODES["causal-learn"]
    pairs = np.argwhere(np.triu(codes))
    return Graph(
        names, [marked_edge(names[a], names[b], marks[codes[a, b]], marks[codes[b, a]]) for a, b in pairs]
    )


def causal_learn_pc(data: pd.DataFrame, **options: Any) -> Graph:
    from causallearn.search.ConstraintBased.PC import pc

    defaults = {"indep_test": "gsq" if _is_discrete(data) else "fisherz", "show_progress": False}
    return _from_causal_learn(pc(_numbers(data), **defaults | options).G, data)


def causal_learn_fci(data: pd.DataFrame, **options: Any) -> Graph:
    from causallearn.search.ConstraintBased.FCI import fci

    defaults = {
        "independence_test_method": "gsq" if _is_discrete(data) else "fisherz",
        "show_progress": False,
    }
    return _from_causal_learn(fci(_numbers(data), **defaults | options)[0], data)


def causal_learn_ges(data: pd.DataFrame, **options: Any) -> Graph:
    from causallearn.search.ScoreBased.GES import ges

    defaults = {"score_func": "local_score_BDeu" if _is_discrete(data) else "local_score_BIC"}
    return _from_causal_learn(ges(_numbers(data), **defaults | options)["G"], data)


def _pgmpy(search: str, data: pd.DataFrame, options: dict[str, Any]) -> pd.DataFrame:
    estimator = getattr(import_module("pgmpy.causal_discovery"), search)(**options)
    estimator.fit(data.astype(str).astype("category") if _is_discrete(data) else data)
    return estimator.adjacency_matrix_.reindex(index=data.columns, columns=data.columns, fill_value=0)


def pgmpy_pc(data: pd.DataFrame, **options: Any) -> pd.DataFrame:
    return _pgmpy("PC", data, {"n_jobs": 1, "show_progress": False} | options)


def pgmpy_ges(data: pd.DataFrame, **options: Any) -> pd.DataFrame:
    return _pgmpy("GES", data, options)


def pgmpy_hill_climbing(data: pd.DataFrame, **options: Any) -> pd.DataFrame:
    return _pgmpy("HillClimbSearch", data, {"show_progress": False} | options)


# Each name starts with the package that it needs.
PEERS = {
    "causal-learn.pc": causal_learn_pc,
    "causal-learn.fci": causal_learn_fci,
    "causal-learn.ges": causal_learn_ges,
    "pgmpy.pc": pgmpy_pc,
    "pgmpy.ges": pgmpy_ges,
    "pgmpy.hill_climbing": pgmpy_hill_climbing,
}
