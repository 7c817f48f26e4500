"""The oncoprint: a row for each event and a column for each sample."""

from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection

from satcausal.data.events import Events
from satcausal.errors import InputError
from satcausal.formats.text import PathLike
from satcausal.progression.views.drawing import percent
from satcausal.report.picture import BLUE, INK, MUTED, POINTS, RED, Picture, plain, printable, text_width

MOST_EVENTS = 300  # this many rows are already over 1.5 m tall
# The layout, in points.
ROW, TEXT_SIZE, TOP, BOTTOM, RIGHT = 15.0, 9.0, 30.0, 10.0, 44.0
LABEL_GAP, NAME_PADDING = 6, 18
SAMPLE_WIDTH, NARROWEST, WIDEST = 4.0, 300, 640
HALF_BAR = 0.42  # of a row's height, which leaves a thin space between rows
ABSENT, PRESENT, COPY_NUMBER = "#e4e7eb", "#27704a", {"Amp": RED, "Del": BLUE}
RULED_SAMPLES = 250  # with more, lines between the samples would hide them


def _bar(start: float, end: float, row: int) -> list[tuple[float, float]]:
    top, bottom = row - HALF_BAR, row + HALF_BAR
    return [(start, top), (end, top), (end, bottom), (start, bottom)]


def oncoprint(events: Events, path: PathLike | None = None) -> Picture:
    """Samples are sorted by the commonest event, then the next, which shows nesting and exclusivity."""
    samples, size = events.values.shape
    if size > MOST_EVENTS:
        raise InputError(
            f"An oncoprint shows at most {MOST_EVENTS} events, not {size:,}. Select some with top."
        )
    values = events.values[np.lexsort(~events.values.T[::-1])]
    names = [printable(name) for name in events.names]
    left = max(text_width(name, TEXT_SIZE) for name in names) + NAME_PADDING
    across = min(max(SAMPLE_WIDTH * samples, NARROWEST), WIDEST)
    width, height = left + across + RIGHT, TOP + ROW * size + BOTTOM
    picture = Picture(figsize=(width / POINTS, height / POINTS))
    picture.set_layout_engine("none")
    axes = picture.add_axes((left / width, BOTTOM / height, across / width, ROW * size / height))
    axes.set(xlim=(0, samples), ylim=(size - 0.5, -0.5))
    axes.set_axis_off()
    for row, (name, column) in enumerate(zip(names, values.T, strict=True)):
        runs = np.flatnonzero(np.diff(column, prepend=False, append=False)).reshape(-1, 2).tolist()
        bars = [_bar(start, end, row) for start, end in [(0, samples), *runs]]
        color = COPY_NUMBER.get(name.rpartition(":")[2], PRESENT)
        axes.add_collection(PolyCollection(bars, facecolors=[ABSENT] + [color] * len(runs), linewidths=0))
        style: dict[str, Any] = {"va": "center", "fontsize": TEXT_SIZE} | plain([name])
        axes.text(-LABEL_GAP * samples / across, row, name, ha="right", color=INK, **style)
        axes.text(samples * (1 + LABEL_GAP / across), row, percent(column.mean()), color=MUTED, **style)
    if samples <= RULED_SAMPLES:
        axes.vlines(range(1, samples), -0.5, size - 0.5, color="white", linewidth=0.5)
    title = f"{values.any(axis=1).sum():,} of {samples:,} samples have at least one of these events"
    axes.set_title(title, fontsize=10, color=INK, **plain([title]))
    if path is not None:
        picture.save(path)
    return picture
