"""A heat map of ancestral margins, and the bound against time."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import SymLogNorm, to_rgb
from matplotlib.ticker import NullLocator, StrMethodFormatter

from satcausal.progress import Progress
from satcausal.report.picture import BLUE, INK, MUTED, POINTS, RED, Picture, plain, printable, text_width

if TYPE_CHECKING:
    import pandas as pd

MOST_NUMBERED = 16  # variables; with more, cells are too small for numbers
UNDECIDED = "#f0f0f0"  # light grey


def short_margin(margin: float, exact: bool) -> str:
    """A margin for one cell of the heat map. An unproven margin is shown as a bound."""
    if math.isinf(margin):
        return "∞" if margin > 0 else "−∞"
    if margin == 0:
        return "0" if exact else "?"
    number = f"{margin:.0f}" if abs(margin) >= 10 else f"{margin:.2g}"
    return ("" if exact else "≥" if margin > 0 else "≤") + number.replace("-", "−")


def margins_picture(variables: Sequence[str], ancestors: "pd.DataFrame", units: str = "") -> Picture:
    """`ancestors` has the columns of `result.ancestors()`. Only cells with a verdict are coloured."""
    size, names = len(variables), [printable(name) for name in variables]
    rows, columns = ([variables.index(name) for name in ancestors[end]] for end in ("source", "target"))
    margin, decided = ancestors.margin.to_numpy(float), (ancestors.verdict != "undetermined").to_numpy()
    top = float(np.abs(margin[np.isfinite(margin)]).max(initial=10))
    scale, palette = SymLogNorm(1, vmin=-top, vmax=top), colormaps["RdBu"]
    colors = np.ones((size, size, 4))
    # A verdict that rests on a probability has no margin to show, so it gets a medium shade.
    sign = np.select([ancestors.verdict == "supported", ancestors.verdict == "refuted"], [1, -1])
    shade = np.where(ancestors.exact | (margin != 0), margin, sign * math.sqrt(top))
    colors[rows, columns] = palette(scale(shade.clip(-top, top)))
    colors[rows, columns, :3] = np.where(decided[:, None], colors[rows, columns, :3], to_rgb(UNDECIDED))

    side: float = max(200, size * (36 if size <= MOST_NUMBERED else 14))
    side += 40 + max((text_width(name, 9) for name in names), default=0)
    picture = Picture(figsize=((side + 80) / POINTS, (side + 25) / POINTS), layout="compressed")
    axes = picture.add_subplot()
    borders = np.arange(size + 1) - 0.5
    axes.pcolormesh(borders, borders, colors, edgecolors="white", linewidth=1)
    axes.set(aspect="equal", ylim=(size - 0.5, -0.5), frame_on=False)
    axes.set_xticks(
        range(size), names, rotation=45, ha="right", rotation_mode="anchor", size=9, **plain(names)
    )
    axes.set_yticks(range(size), names, size=9, **plain(names))
    axes.tick_params(length=0)
    axes.set_ylabel("A", rotation=0, color=MUTED)
    axes.set_xlabel("B", color=MUTED)
    axes.set_title("Does A cause B? Blue: yes. Red: no. Grey: open.", size=10, color=INK)
    if size <= MOST_NUMBERED:
        for row, column, value, exact in zip(rows, columns, margin, ancestors.exact, strict=True):
            ink = "white" if colors[row, column, :3].mean() < 0.5 else INK
            axes.text(column, row, short_margin(value, exact), ha="center", va="center", size=8, color=ink)
    powers = 10.0 ** np.arange(1, math.log10(top) + 1e-9)
    ticks = [*-powers, 0, *powers]
    bar = picture.colorbar(ScalarMappable(scale, palette), ax=axes, shrink=0.7, ticks=ticks)
    bar.ax.yaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_locator=NullLocator())
    bar.ax.tick_params(labelsize=8)
    bar.set_label(f"margin in {units}" if units else "margin", size=9, color=MUTED)
    return picture


def history_picture(history: Sequence[Progress], objective: str) -> Picture:
    """The best value and the proven bound. The search is over where they meet."""
    picture = Picture(figsize=(6.4, 3.2), layout="constrained")
    axes = picture.add_subplot()
    seconds, best, bound = (
        np.array([(step.seconds, step.best, step.bound) for step in history]).reshape(-1, 3).T
    )
    bound[~np.isfinite(bound)] = np.nan
    axes.fill_between(seconds, best, bound, step="post", color=UNDECIDED)
    axes.step(seconds, best, "o-", where="post", color=BLUE, markersize=5, label="best graph found")
    axes.step(seconds, bound, "o--", where="post", color=RED, markersize=2.5, label="proven bound")
    axes.set(xlabel="seconds", ylabel=objective, xlim=(0, None))
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return picture
