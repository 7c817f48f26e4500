"""Place each edge's label along it, clear of nodes, other labels and other edges."""

from collections.abc import Mapping, Sequence

import numpy as np

from satcausal.report.layout import Points

STEPS = np.linspace(0, 1, 21)[:, None, None]  # the candidate positions along each segment of an edge
CROSSING_COST = 3  # relative to covering a node or a label, since only sample points of a line are counted
ARROWHEAD = 8.0  # points kept clear around a node


def _curve(route: Points) -> Points:
    """Points on the cubic curve that runs vertically through each point of the route."""
    start, span = route[:-1], np.diff(route, axis=0)
    across, down = STEPS**2 * (3 - 2 * STEPS), STEPS * (1.5 - 1.5 * STEPS + STEPS**2)
    return (start + span * np.concatenate([across, down], axis=2)).transpose(1, 0, 2).reshape(-1, 2)


def _covered(places: Points, size: Points, centres: Points, sizes: Points) -> Points:
    """The area of these boxes that a label would cover at each place."""
    depth = (size + sizes) / 2 - np.abs(places[:, None] - centres)
    return np.clip(depth, 0, np.minimum(size, sizes)).prod(axis=2).sum(axis=1)


def label_places(
    routes: Sequence[Points], sizes: Mapping[int, Points], node_centres: Points, node_sizes: Points
) -> dict[int, Points]:
    """Place labels greedily, short edges first as they have least choice. `sizes` is keyed like `routes`."""
    curves = [_curve(route) for route in routes]
    lines, owner = np.vstack(curves), np.repeat(np.arange(len(curves)), [len(curve) for curve in curves])
    centres, boxes, places = node_centres, node_sizes + np.array([0, 2 * ARROWHEAD]), {}
    for at in sorted(sizes, key=lambda at: len(curves[at])):
        curve, size = curves[at], sizes[at]
        near = ((lines > curve.min(axis=0) - size) & (lines < curve.max(axis=0) + size)).all(axis=1)
        crossed = _covered(curve, size, lines[near & (owner != at)], np.full(2, 2.0))
        off_middle = np.abs(np.linspace(-1, 1, len(curve)))
        costs = _covered(curve, size, centres, boxes) + CROSSING_COST * crossed + off_middle
        places[at] = curve[np.argmin(costs)]
        centres, boxes = np.vstack([centres, places[at]]), np.vstack([boxes, size])
    return places
