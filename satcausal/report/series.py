"""The summary graph of a time series: one node for each variable, and edges labelled with their lags."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from satcausal.graphs.graph import KINDS, Edge
from satcausal.graphs.series import lags_of
from satcausal.graphs.summary import Summary
from satcausal.report.drawing import (
    EDGE_WIDTH,
    SMALL_SIZE,
    UNCERTAIN_DASHES,
    Drawing,
    edge_color,
    end_mark,
    write,
)
from satcausal.report.layout import Layout, layered
from satcausal.report.picture import printable, text_width

LOOP_REACH, LOOP_OPENING = 22.0, 6.0  # points: out from a node's side, and above and below its middle
LAYER_GAP = 60.0  # room for the labels of edges that run side by side
Folded = tuple[str, str, str | None]  # source, target, and the kind drawn; None for an uncertain link


@dataclass(frozen=True, eq=False, kw_only=True)
class SeriesDrawing(Drawing):
    """`graph` holds the present variables, and `lags` the lags at which each edge between them acts."""

    lags: dict[Folded, list[int]]
    remarks: dict[tuple[Folded, int], str]  # such as the sign and probability at one lag

    def _label(self, edge: Folded) -> str:
        lags = sorted(self.lags[edge])
        each = [
            f"{lag}: {self.remarks[edge, lag]}" if (edge, lag) in self.remarks else str(lag) for lag in lags
        ]
        text = f"lag{'s' * (len(lags) > 1)} {', '.join(each)}"
        source, target, kind = edge
        shows_the_earlier = kind in ("-->", "o->") or source == target or lags == [0]
        return text if shows_the_earlier else f"{text} of {printable(source)}"

    @cached_property
    def _edges(self) -> list[tuple[Edge, str | None]]:
        return [(Edge(a, b), kind) for a, b, kind in self.lags if a != b]

    def _edge_texts(self) -> list[str]:
        return [self._label((a, b, kind)) for (a, b, _), kind in self._edges]

    def _kinds(self) -> set[str | None]:
        return {kind for _, _, kind in self.lags}

    @cached_property
    def _loops(self) -> dict[int, list[Folded]]:
        """For each node, the edges from its own past. There is one for each kind of edge."""
        loops = defaultdict(list)
        for edge in self.lags:
            if edge[0] == edge[1]:
                loops[self.graph.index(edge[0])].append(edge)
        return loops

    def _loop_width(self, edge: Folded) -> float:
        return LOOP_REACH + text_width(self._label(edge), SMALL_SIZE) + 6

    @cached_property
    def layout(self) -> Layout:
        room = self.sizes.copy()
        for node, loops in self._loops.items():  # on both sides, so that edges still meet the node's middle
            room[node, 0] += 2 * max(sum(map(self._loop_width, loops[side::2])) for side in (0, 1))
        return layered(room, self._links, LAYER_GAP)

    def draw(self, axes: Axes) -> None:
        super().draw(axes)
        for node, loops in self._loops.items():
            for side, outward in enumerate((1.0, -1.0)):
                reach = 0.0
                for edge in loops[side::2]:
                    self._draw_loop(axes, node, edge, outward, reach)
                    reach += self._loop_width(edge)

    def _draw_loop(self, axes: Axes, node: int, edge: Folded, outward: float, beyond: float) -> None:
        """A loop at the node's right or left side, reaching `beyond` those already there."""
        kind, out, down = edge[2], np.array([outward, 0.0]), np.array([0.0, LOOP_OPENING])
        side = self.layout.centres[node] + out * self.sizes[node, 0] / 2
        start, end, color = side - down, side + down, edge_color(kind)
        if kind:
            start = end_mark(axes, start, out, KINDS[kind][0], color, EDGE_WIDTH)
            end = end_mark(axes, end, out, KINDS[kind][1], color, EDGE_WIDTH)
        far = side + out * (LOOP_REACH + beyond) * 1.2
        points = np.array([start, far - 1.8 * down, far + 1.8 * down, end])
        curve = Path(points, [Path.MOVETO] + [Path.CURVE4] * 3)
        dashes = "-" if kind else (0, UNCERTAIN_DASHES)
        axes.add_artist(PathPatch(curve, fill=False, ec=color, lw=EDGE_WIDTH, ls=dashes))
        place = side + out * (LOOP_REACH + beyond + 3)
        write(axes, place, self._label(edge), SMALL_SIZE, ha="left" if outward > 0 else "right")


def folded(
    summary: Summary, title: str, labels: Mapping[Edge, str], tentative: Collection[Edge] = ()
) -> SeriesDrawing | None:
    """The drawing of a graph with lagged nodes; None for any other graph.

    One edge may stand for several lags, so a `tentative` arrow within the present is drawn as an open link.
    """
    if not (past := lags_of(summary)):
        return None
    lags: dict[Folded, list[int]] = defaultdict(list)
    remarks = {}
    for edge in (*summary.edges, *summary.uncertain):
        a, b, kind = edge.source, edge.target, None if edge in summary.uncertain else edge.kind
        if a in past and b in past:  # left open by a search that ran out of time, but never allowed
            continue
        if edge in tentative and a not in past:
            kind = "o-o" if summary.form == "pag" else "---"
        a, b = (b, a) if b in past else (a, b)
        source, lag = past.get(a, (a, 0))
        lags[source, b, kind].append(lag)
        if edge in labels:
            remarks[(source, b, kind), lag] = labels[edge]
    present = Summary([name for name in summary.nodes if name not in past], complete=summary.complete)
    return SeriesDrawing(present, title, lags=dict(lags), remarks=remarks)
