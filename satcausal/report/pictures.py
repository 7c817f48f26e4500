"""The pictures of a result."""

from collections.abc import Callable

from satcausal.errors import InputError, require_known
from satcausal.formats.text import PathLike, picture_format
from satcausal.graphs.graph import Graph
from satcausal.records.record import Record, Status
from satcausal.report.charts import history_picture, margins_picture
from satcausal.report.drawing import graph_picture, plot_graph
from satcausal.report.figure import result_drawing
from satcausal.report.picture import Picture


def graph_title(result: Record) -> str:
    if result.graph is None:
        return f"There is no graph: the status is {result.status}"
    if result.status is Status.HEURISTIC:
        return f"Estimated by {result.method}"
    return "Links and supported causes" + (
        "" if result.status is Status.OPTIMAL else " (no graph is proven best)"
    )


def summary_picture(result: Record) -> Picture:
    if result.graph is None:  # unlinked nodes would claim independence
        return plot_graph(Graph(()), title=graph_title(result))
    return graph_picture(result_drawing(result, graph_title(result)))


def units(result: Record) -> str:
    return "nats" if result.reasoner and result.reasoner.problem.evidence.in_nats else ""


def objective_name(result: Record) -> str:
    minimised = result.reasoner and not result.reasoner.problem.evidence.maximised
    return "weight contradicted" if minimised else "score"


def _ancestors(result: Record) -> Picture:
    return margins_picture(result.variables, result.inquiry().ancestors(), units(result))


def _history(result: Record) -> Picture:
    if not result.history:
        raise InputError(f"This run of {result.method} recorded no best values or bounds to plot.")
    return history_picture(result.history, objective_name(result))


CHARTS: dict[str, Callable[[Record], Picture]] = {"ancestors": _ancestors, "history": _history}


def plot(result: Record, path: PathLike | None, kind: str, draw_graph: Callable[[], Picture]) -> Picture:
    require_known("kind of plot", kind, ["graph", *CHARTS])
    if path is not None:
        picture_format(path)
    picture = draw_graph() if kind == "graph" else CHARTS[kind](result)
    if path is not None:
        picture.save(path)
    return picture
