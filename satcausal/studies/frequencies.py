"""A classical method's graph, with how often each edge comes back when the rows are resampled."""

import inspect
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

import satcausal
from satcausal.data.options import TableOptions
from satcausal.errors import InputError, require_count, require_known
from satcausal.formats.tables.loading import load_table
from satcausal.graphs.agreement import edge_shares
from satcausal.graphs.graph import Graph
from satcausal.methods.options import PcOptions, ScoreOptions
from satcausal.options import known_options, split
from satcausal.parallel import parallel_map, seed_streams
from satcausal.results.result import Result
from satcausal.studies.bootstrap import resampled, resampled_unit

CLASSICAL = (
    *("pc", "sgs", "fci", "ges", "gies", "hill_climbing", "mmhc", "order_search", "known_order"),
    *("lingam", "resit"),
)
FREQUENT = 0.5  # a link that the graph lacks is listed if this share of the resamples has it


class ClassicalOptions(PcOptions, ScoreOptions, total=False):
    """The options of all the `CLASSICAL` methods on a table, except the seed."""

    knowledge: Any
    tabu: int
    restarts: int | None
    order: Sequence[str]
    algorithm: str
    regressor: Any


@known_options
def edge_frequencies(
    data: Any,
    method: str,
    *,
    replicates: int = 100,
    seed: int = 0,
    workers: int | None = None,
    **options: Unpack[ClassicalOptions],
) -> Result:
    """Run a classical method on the table and on bootstrap resamples of it.

    Parameters
    ----------
    data
        As for the method. It needs rows to resample.
    method
        "pc", "sgs", "fci", "ges", "gies", "hill_climbing", "mmhc", "order_search", "known_order", "lingam" or
        "resit".
    replicates, seed
        How many resamples to draw, and the seed of the draws and of the method.
    workers
        The number of processes; by default one per core.
    **options
        The method's options.

    Returns
    -------
    Result
        The method's result. Its printed form, figure and report show the frequencies. For each edge,
        `details["bootstrap"]` has the share of resamples with that edge, and the share with any link there.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> result = sc.edge_frequencies(data, "ges", replicates=5, workers=1)
    >>> [edge["linked"] for edge in result.details["bootstrap"]["edges"]]
    [1.0, 1.0]
    """
    require_known("classical method", method, CLASSICAL)
    require_count("replicates", replicates, 1)
    reading, solving = split(options, TableOptions)
    table = None if isinstance(data, Graph) else load_table(data, **reading)
    if table is None or table.values is None:
        raise InputError("The bootstrap resamples rows, so it needs the table itself.")
    solve = getattr(satcausal, method)
    if "seed" in inspect.signature(solve).parameters:
        solving["seed"] = seed
    result: Result = solve(table, **solving)

    def replicate(stream: np.random.SeedSequence) -> Graph | None:
        try:
            summary: Graph = solve(resampled(table, np.random.default_rng(stream)), **solving).summary
        except InputError:  # as when a rare value is not drawn
            return None
        return summary

    graphs = list(filter(None, parallel_map(replicate, seed_streams(seed, replicates), workers=workers)))
    if not graphs:
        raise InputError(f"{method} refused every resample. Add rows, or leave out columns with rare values.")
    note = f"Frequencies are of {len(graphs):,} resamples of {resampled_unit(table)}."
    if len(graphs) < replicates:
        note += f" {method} refused {replicates - len(graphs):,} more."
    details = {**result.details, "bootstrap": _frequencies(result.summary, graphs)}
    return replace(result, details=details, notes=(*result.notes, note))


def _frequencies(summary: Graph, graphs: list[Graph]) -> dict[str, Any]:
    """The content of `details["bootstrap"]`."""
    count = len(graphs)
    drawn = edge_shares(summary.edges, [(graph, 1 / count) for graph in graphs])
    links = Counter(pair for graph in graphs for pair in {frozenset(edge[:2]) for edge in graph.edges})
    edges = [
        edge._asdict() | {"frequency": round(share, 6), "linked": links[frozenset(edge[:2])] / count}
        for edge, share in drawn.items()
    ]
    absent = links.keys() - {frozenset(edge[:2]) for edge in summary.edges}
    missed = Graph(summary.nodes, [(*pair, "---") for pair in absent if links[pair] >= FREQUENT * count])
    others = [
        {"source": a, "target": b, "linked": links[frozenset((a, b))] / count} for a, b, _ in missed.edges
    ]
    return {"replicates": count, "edges": edges, "other_links": others}
