"""Partial dependence plots (Friedman 2001) of each variable on its parents in a fitted model."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from scipy.special import ndtri

from satcausal.arrays import Floats
from satcausal.errors import InputError
from satcausal.fitted.model import Model
from satcausal.fitted.network import Network
from satcausal.graphs.graph import Graph
from satcausal.records.record import Record
from satcausal.report.page import Section
from satcausal.report.picture import BLUE, MUTED, Picture, plain, printable

# These keep a plot quick to draw and small enough to read.
POINTS = 40  # along a curve
ROWS = 100  # sampled, over which the other parents are averaged
MOST_PANELS, MOST_IN_REPORT, PANELS_ACROSS = 60, 12, 3
MOST_STATES = 10  # of the child in one panel, which is the number of colours in the palette
LONGEST_LABEL = 26  # characters that fit along a panel
SHOWN = (0.01, 0.99)  # the quantiles between which a numeric parent is drawn


def _averaged(background: Floats, parent: int, child: int, grid: Floats, network: Network) -> Floats:
    """`[point, state]`: the child's probabilities, or its mean, with the parent set to each point."""
    mechanism = network[child]
    values = {at: background[at][None] for at in mechanism.family.parents} | {parent: grid[:, None]}
    found = (
        mechanism.probabilities(values)
        if mechanism.family.states
        else mechanism.moments(values)[0][..., None]
    )
    return np.asarray(found.mean(axis=1))


def _short(text: str) -> str:
    return printable(text if len(text) <= LONGEST_LABEL else f"{text[: LONGEST_LABEL - 1]}…")


def _draw(axes: Axes, model: Model, parent: int, child: int) -> None:
    """One panel: the partial dependence of the child on the parent, with 95% intervals."""
    network, cause, effect = model.mechanisms, model.variables[parent], model.variables[child]
    recorded = network.values[parent]
    grid = (
        np.arange(len(cause.levels), dtype=float)
        if cause.levels
        else np.linspace(np.quantile(recorded, SHOWN[0]), np.quantile(recorded, SHOWN[1]), POINTS)
    )
    rows = np.random.default_rng(0).permutation(len(recorded))[:ROWS]
    averaged = partial(_averaged, network.values[:, rows], parent, child, grid)
    curves, half_width = averaged(network), ndtri(0.975) * network.standard_error(averaged)
    states = [1] if curves.shape[1] == 2 else sorted(np.argsort(-curves.mean(axis=0))[:MOST_STATES].tolist())
    palette = (
        colormaps["viridis"](np.linspace(0, 0.9, len(states)))
        if effect.is_ordinal
        else colormaps["tab10"](range(10))
    )
    labels = [_short(level) for level in effect.levels or ("",)]
    for place, state in enumerate(states):
        color = palette[place] if len(states) > 1 else BLUE
        low, high = curves[:, state] - half_width[:, state], curves[:, state] + half_width[:, state]
        low, high = (low.clip(0), high.clip(max=1)) if effect.levels else (low, high)
        if cause.levels:
            places = grid + (place - (len(states) - 1) / 2) * 0.5 / len(states)
            axes.vlines(places, low, high, color=color, linewidth=1)
            axes.plot(places, curves[:, state], "o", color=color, markersize=4)
        else:
            axes.fill_between(grid, low, high, color=color, alpha=0.18, linewidth=0)
            axes.plot(grid, curves[:, state], color=color)
    if cause.levels:
        ticks = [_short(level) for level in cause.levels]
        axes.set_xticks(grid, ticks, **plain(ticks))
        for tick in axes.get_xticklabels() if len("".join(ticks)) > LONGEST_LABEL else ():
            tick.set(rotation=40, ha="right", rotation_mode="anchor")
        axes.set_xlim(-0.5, len(grid) - 0.5)
    else:
        rug = np.quantile(recorded, np.linspace(*SHOWN, 50))
        axes.plot(rug, 0 * rug, "|", color=MUTED, markersize=8, transform=axes.get_xaxis_transform())
    if len(states) > 1:
        legend = axes.legend(
            axes.lines[: len(states)], [labels[at] for at in states], fontsize=7, framealpha=0.6
        )
        for text in legend.get_texts():
            text.set(**plain(labels))
    what = "mean of" if not effect.levels else "probability of"
    side = f"{what} {_short(effect.name)}" + (f" = {labels[1]}" if len(labels) == 2 else "")
    axes.set_ylabel(textwrap.fill(side, LONGEST_LABEL), size=9, **plain([side]))
    axes.set_xlabel(_short(cause.name), size=9, **plain([cause.name]))
    if not model.shared.directed[parent, child]:
        axes.set_title("direction open: an association", size=8, color=MUTED)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)


def links(model: Model, children: Sequence[int]) -> list[tuple[int, int]]:
    return [(parent, child) for child in children for parent in model.mechanisms.forms[child].family.parents]


def mechanisms_picture(model: Model, pairs: Sequence[tuple[int, int]]) -> Picture:
    """A panel for each pair of a parent and its child."""
    if not pairs:
        raise InputError("There is nothing to plot: only a variable that has parents has a plot.")
    if len(pairs) > MOST_PANELS:
        raise InputError(
            f"A plot has {MOST_PANELS} panels at most, and this needs {len(pairs)}. Name a variable."
        )
    across = min(len(pairs), PANELS_ACROSS)
    down = math.ceil(len(pairs) / across)
    picture = Picture(figsize=(3 * across, 2.5 * down), layout="constrained")
    first: dict[int, Axes] = {}  # the panels of one child share their scale
    for place, (parent, child) in enumerate(pairs, start=1):
        axes = picture.add_subplot(down, across, place, sharey=first.get(child))
        first.setdefault(child, axes)
        _draw(axes, model, parent, child)
    return picture


def mechanism_sections(result: Record) -> Iterator[Section]:
    """The section of partial dependence plots. It needs the table, and a DAG with no hidden confounders."""
    table, graph = result.table, result.graph
    if table is None or table.values is None or graph is None or not graph.edges or not graph.is_dag:
        return
    if (summary := result.summary).form or set(table.names) - set(graph.nodes):
        return
    shown = [
        (parent, child) for child, parent in np.argwhere((graph.directed & summary.adjacency).T).tolist()
    ]
    pairs = sorted(shown, key=lambda pair: not summary.directed[pair])[:MOST_IN_REPORT]
    # Only the families on show are fitted, which keeps the report of a wide table quick.
    families = graph.directed & np.isin(np.arange(len(graph.nodes)), [child for _, child in pairs])
    try:
        model = Model(table, Graph.from_matrices(graph.nodes, families), summary)
    except InputError:  # a named score accepts a few tables that the default model refuses
        return
    if pairs:
        text = (
            "Each panel sets one parent to a range of values, and averages the fitted model over the other "
            "parents as they occur. Bands are 95% intervals that take the graph as true."
        )
        text += f" These are {len(pairs)} of the {len(shown)} links." * (len(pairs) < len(shown))
        picture = "Partial dependence on each parent", mechanisms_picture(model, pairs)
        yield Section("What each parent does", [text], pictures=[picture])
