"""The pictures of a study: accuracy curves with their intervals, and cactus plots."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from satcausal.report.picture import INK, Picture, plain, printable

if TYPE_CHECKING:
    import pandas as pd

COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")  # Okabe and Ito
MARKERS = "os^DvPX*"
PANELS_IN_A_ROW = 3
MOST_STEPS = 500  # points on a line of a cactus plot. More would only enlarge the file.
WIDE_RANGE = 20  # values that span a larger factor get a logarithmic axis


def _style(position: int) -> dict[str, Any]:
    return {
        "color": COLORS[position % len(COLORS)],
        "marker": MARKERS[position % len(MARKERS)],
        "markersize": 4,
    }


def _text(value: Any, **more: Any) -> tuple[str, dict[str, Any]]:
    text = printable(f"{value:g}" if isinstance(value, float) else str(value))
    return text, plain([text]) | more


def _finish(picture: Picture, title: str, lines: Mapping[str, Any]) -> Picture:
    """Add the legend and the title, and give all panels the same style."""
    names = [printable(name) for name in lines]
    legend = picture.legend(lines.values(), names, loc="outside lower center", ncols=4, frameon=False)
    for text in legend.get_texts():
        text.set(size=9, **plain(names))
    picture.suptitle(printable(title), size=11, color=INK, **plain([title]))
    for axes in picture.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="#e4e9ef")
        axes.set_axisbelow(True)
        axes.tick_params(labelsize=8)
    return picture


def curves_picture(
    means: "pd.DataFrame", methods: Sequence[str], x: str, panels: str | None, metric: str, title: str
) -> Picture:
    """`means` has the columns `x`, `panels`, method, mean, low and high."""
    groups = list(means.groupby(panels, observed=True)) if panels and len(means) else [("", means)]
    columns = min(len(groups), PANELS_IN_A_ROW)
    rows = -(-len(groups) // columns)
    picture = Picture(figsize=(max(6.4, 3 * columns), 1.2 + 2.5 * rows), layout="constrained")
    lines: dict[str, Any] = {}
    for at, (panel, group) in enumerate(groups):
        axes = picture.add_subplot(rows, columns, at + 1, sharey=picture.axes[0] if at else None)
        lines |= _draw_panel(axes, group, methods, x)
        name, style = _text(panel, size=9)
        axes.set_title(name if panels in (None, "data") else f"{panels} = {name}", **style)
        axes.set_xlabel(printable(x), size=9, **plain([x]))
        if at % columns == 0:
            axes.set_ylabel(metric, size=9)
    return _finish(picture, title, lines)


def _draw_panel(axes: Any, means: "pd.DataFrame", methods: Sequence[str], x: str) -> dict[str, Any]:
    values, numeric, lines = means[x].unique().tolist(), means[x].dtype.kind in "if", {}
    for at, method in enumerate(methods):
        own = means[means["method"] == method]
        places = own[x]
        if not numeric:
            places = np.array([values.index(value) for value in own[x]]) + 0.6 * (
                (at + 0.5) / len(methods) - 0.5
            )
        spread = np.abs(own[["low", "high"]].to_numpy().T - own["mean"].to_numpy())
        line = {"linestyle": "-" if numeric else "", "linewidth": 1.3, "elinewidth": 0.8, "capsize": 2}
        lines[method] = axes.errorbar(places, own["mean"], spread, **line, **_style(at))
    names = [_text(value)[0] for value in values]
    if not numeric:
        axes.set_xticks(range(len(values)), names, rotation=20, ha="right", **plain(names))
    elif values and min(values) > 0 and max(values) >= WIDE_RANGE * min(values):
        axes.set_xscale("log")
        axes.set_xticks(values, names)
        axes.minorticks_off()
    return lines


def cactus_picture(seconds: Mapping[str, NDArray[np.float64]]) -> Picture:
    """A cactus plot: for each method, how many runs finished within a given time."""
    picture = Picture(figsize=(6.4, 4), layout="constrained")
    axes, lines = picture.add_subplot(), {}
    for at, (method, times) in enumerate(seconds.items()):
        steps = np.unique(np.linspace(0, len(times) - 1, min(len(times), MOST_STEPS)).round().astype(int))
        (lines[method],) = axes.plot(steps + 1, np.sort(times)[steps].clip(1e-6), markevery=0.1, **_style(at))
    axes.set(xlabel="runs solved", ylabel="seconds for each", yscale="log", xlim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _finish(picture, "Solving time", lines)
