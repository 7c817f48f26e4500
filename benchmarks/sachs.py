"""How well `learn` and `discover` agree with the two published graphs of Sachs et al. (2005)."""

from pathlib import Path

import harness

import satcausal as sc
from satcausal.graphs.distances import Confusion
from satcausal.graphs.graph import Graph

PUBLISHED = ("sachs_17edges.adjmat.csv", "sachs.2005.ground.truth.graph.txt")


def published(path: Path, variables: tuple[str, ...]) -> Graph:
    """The graph under the table's spelling of the names."""
    spelling = {name.lower(): name for name in variables} | {"plc": "Plcg"}
    edges = sc.read_graph(path, "matrix" if path.suffix == ".csv" else None).edges
    return sc.Graph(variables, [(spelling[a.lower()], spelling[b.lower()], kind) for a, b, kind in edges])


def agreement(counts: Confusion) -> str:
    return f"{counts.true_positives} of {counts.true_positives + counts.false_positives}"


def main() -> None:
    parser = harness.options(__doc__)
    parser.add_argument("--methods", nargs="+", choices=["learn", "discover"], default=["learn", "discover"])
    options = parser.parse_args()
    folder = options.shared / "data/sachs"
    table = sc.load_table(
        folder / "sachs_9conditions.csv", targets=folder / "sachs_targets.csv", transform="log"
    )
    truths = [published(folder / name, table.names) for name in PUBLISHED]
    harness.header("Method", "Status", "Objective", "Bound", "Compared", "Published", "Adjacencies", "Arrows")
    for method in options.methods:
        result = getattr(sc, method)(table, time_limit=options.cap)
        kind, graph = ("summary", result.summary) if result.summary.complete else ("graph", result.graph)
        outcome = method, result.status, result.objective, result.bound, kind
        for truth in truths:
            found = sc.distance(truth, graph)
            harness.row(
                *outcome, f"{len(truth.edges)} edges", agreement(found.adjacencies), agreement(found.arrows)
            )


if __name__ == "__main__":
    main()
