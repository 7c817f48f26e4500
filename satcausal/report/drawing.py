"""A graph as a picture: layers from causes down to effects, with a mark at each end of each edge."""

import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle, Ellipse, FancyBboxPatch, Patch, PathPatch, Polygon, Rectangle
from matplotlib.path import Path

from satcausal.errors import require_known
from satcausal.formats.text import PathLike
from satcausal.graphs.graph import ARROW, CIRCLE, KINDS, Edge, Graph
from satcausal.graphs.summary import Summary
from satcausal.options import known_options
from satcausal.report.labels import label_places
from satcausal.report.layout import Layout, Link, Points, layered
from satcausal.report.picture import INK, MUTED, POINTS, Picture, plain, printable, text_width
from satcausal.storage.graph_files import load_graph

# All lengths are in points, and were chosen by eye.
NAME_SIZE, SMALL_SIZE, TITLE_SIZE = 10.0, 8.0, 11.0  # of fonts
LINE_HEIGHT = 1.25  # as a multiple of the font size
CHARACTER_WIDTH = 0.53  # likewise, on average
MARGIN = 14.0
PORT_GAP = 10.0  # between the points where edges meet a node
KEY_LINE, KEY_SAMPLE = 14.0, 44.0  # the height of a line of the key, and the room for its sample edge
EDGE_WIDTH, UNCERTAIN_DASHES = 1.1, (4, 3)
NARROWEST_NOTE = 280.0  # Footnotes are wrapped to the graph's width, but never narrower than this.
FEW_NODES = 12  # A larger graph would be too tall with generous room for edge labels.
LONGEST_LINE = 22  # characters of a name
BAND, BAND_LABEL = "#f4f6f8", 16.0  # the shade behind a tier, and the room for its name
FILL, BORDER, HIDDEN_CAUSE = "#eaf1f8", "#52708f", "#7a52a3"
# How much larger than its text each shape is.
SHAPES = {"box": 1.0, "ellipse": 1.25, "diamond": 1.6}
KEY = {
    "-->": "causes",
    "<->": "linked by hidden causes",
    "---": "one causes the other; the direction is open",
    "o->": "causes, or is linked by hidden causes to",
    "o-o": "linked; the kind of link is open",
}
DOUBT = {True: "linked in only some of the best graphs", False: "not settled in the time allowed"}


class Stroke(NamedTuple):
    """A custom style for an edge, and its meaning in the key."""

    meaning: str
    color: str
    dashes: tuple[float, ...] = ()
    end: Literal["bare", "hollow", "bars"] = "bare"  # a hollow arrowhead at the target, or a bar at each end


TENTATIVE_ARROW = Stroke("linked; this direction is tentative", INK, (4, 2.5), end="hollow")


def _name_lines(name: str) -> str:
    text = printable(name)
    return text if len(text) <= LONGEST_LINE else textwrap.fill(text, LONGEST_LINE)


def _height(text: str, size: float) -> float:
    return len(text.splitlines()) * size * LINE_HEIGHT


def _of_edge(options: Mapping[Any, Any], edge: Edge, default: Any) -> Any:
    """The option for an edge, keyed either by the `Edge` or by its (source, target)."""
    return options.get(edge, options.get(edge[:2], default))


def _indent(line: "KeyLine") -> float:
    return KEY_SAMPLE if line.kind != "" or line.color else 0.0


def write(axes: Axes, at: Any, text: str, size: float, **style: Any) -> None:
    """Write centred text, in which no character is read as markup."""
    usual: dict[str, Any] = {"ha": "center", "va": "center", "color": INK, "zorder": 4}
    axes.text(at[0], at[1], text, fontsize=size, **plain([text]) | usual | style)


def end_mark(axes: Axes, tip: Points, outward: Points, mark: int, color: str, width: float) -> Points:
    """Draw an end mark that touches `tip`. Returns where the edge's line starts."""
    if mark == CIRCLE:
        axes.add_artist(Circle(tuple(tip + 3.6 * outward), 3, fc="white", ec=color, lw=1.1, zorder=3))
        return tip + 6.6 * outward
    if mark == ARROW:
        base, side = tip + (6.5 + width) * outward, (2.4 + 0.7 * width) * outward[::-1]
        axes.add_artist(Polygon([tip, base + side, base - side], fc=color, lw=0, zorder=3))
        return base - 0.5 * outward
    return tip


def edge_color(kind: str | None) -> str:
    return HIDDEN_CAUSE if kind == "<->" else INK if kind else MUTED


def _stroke_ends(axes: Axes, route: Points, forward: Points, stroke: Stroke) -> None:
    """Draw a stroke's end marks, and shorten `route` in place to meet them."""
    across = forward[::-1]
    style: dict[str, Any] = {"ec": stroke.color, "fc": "white", "zorder": 3}
    if stroke.end == "hollow":
        tip, base = route[-1] - forward, route[-1] - 9 * forward
        axes.add_artist(Polygon([tip, base + 3.6 * across, base - 3.6 * across], lw=1.0, **style))
        route[-1] = base
    elif stroke.end == "bars":
        route[[0, -1]] += [3 * forward, -3 * forward]
        for end in route[[0, -1]]:
            axes.add_artist(Polygon([end - 3.6 * across, end + 3.6 * across], closed=False, lw=1.6, **style))


def _edge(
    axes: Axes, route: Points, kind: str | Stroke | None, width: float, axis: Points, color: str = ""
) -> None:
    """Draw a curve that is parallel to `axis` at each point of the route.

    An edge whose `kind` is None is an uncertain link, and is dashed with no end marks.
    """
    dashes = () if kind else UNCERTAIN_DASHES
    stroke = kind if isinstance(kind, Stroke) else Stroke("", edge_color(kind), dashes)
    color = color or stroke.color
    route, forward = route.copy(), axis * np.sign((route[-1] - route[0]) @ axis)
    _stroke_ends(axes, route, forward, stroke)
    if isinstance(kind, str):
        route[0] = end_mark(axes, route[0], forward, KINDS[kind][0], color, width)
        route[-1] = end_mark(axes, route[-1], -forward, KINDS[kind][1], color, width)
    vertices = [route[0]]
    for start, end in pairwise(route):
        handle = axis * ((end - start) @ axis) * 0.5
        vertices += [start + handle, end - handle, end]
    curve = Path(np.array(vertices), [Path.MOVETO] + [Path.CURVE4] * (len(vertices) - 1))
    axes.add_artist(
        PathPatch(curve, fill=False, ec=color, lw=width, ls=(0, stroke.dashes) if stroke.dashes else "-")
    )


class KeyLine(NamedTuple):
    """A line of the key. A sample edge of this `kind` precedes the text, or else a box of this `color`."""

    text: str
    kind: str | Stroke | None = ""
    color: str = ""


class DrawingOptions(TypedDict, total=False):
    """The keywords of a `Drawing`."""

    names: Mapping[str, str]
    captions: Mapping[str, str]
    shapes: Mapping[str, str]
    colors: Mapping[str, str]
    edge_labels: Mapping[Any, str]
    edge_widths: Mapping[Any, float]
    edge_colors: Mapping[Any, str]
    strokes: Mapping[tuple[str, str], Stroke]
    tiers: Sequence[Sequence[str]]
    key: bool
    legend: Sequence[KeyLine]
    footnotes: Sequence[str]


@dataclass(frozen=True, eq=False)
class Drawing:
    """A graph and its styling. Options are keyed by node, or by an edge's (source, target).

    Where a pair has several edges, use the `Edge` itself as the key.
    """

    graph: Graph
    title: str = ""
    _: KW_ONLY
    names: Mapping[str, str] = field(default_factory=dict)  # shown in place of a node's own
    captions: Mapping[str, str] = field(default_factory=dict)  # small text under the name
    shapes: Mapping[str, str] = field(default_factory=dict)  # one of `SHAPES`
    colors: Mapping[str, str] = field(default_factory=dict)
    edge_labels: Mapping[Any, str] = field(default_factory=dict)
    edge_widths: Mapping[Any, float] = field(default_factory=dict)  # in points
    edge_colors: Mapping[Any, str] = field(default_factory=dict)
    strokes: Mapping[tuple[str, str], Stroke] = field(default_factory=dict)
    tiers: Sequence[Sequence[str]] = ()  # earliest first; each lies above the next
    key: bool = True  # explain the kinds of edges below the graph
    legend: Sequence[KeyLine] = ()  # more lines for the key. Each replaces the usual line for its kind.
    footnotes: Sequence[str] = ()

    def __post_init__(self) -> None:
        for shape in self.shapes.values():
            require_known("shape", shape, SHAPES)

    @cached_property
    def _edges(self) -> list[tuple[Edge, str | None]]:
        """Each edge and the kind that it is drawn as."""
        uncertain = self.graph.uncertain if isinstance(self.graph, Summary) else ()
        return [*((edge, edge.kind) for edge in self.graph.edges), *((edge, None) for edge in uncertain)]

    @cached_property
    def _links(self) -> list[Link]:
        index = self.graph.index
        return [Link(index(a), index(b), kind in ("-->", "o->")) for (a, b, _), kind in self._edges]

    def _edge_texts(self) -> list[str]:
        return [printable(_of_edge(self.edge_labels, edge, "") or "") for edge, _ in self._edges]

    def _kinds(self) -> set[str | None]:
        return {kind for edge, kind in self._edges if self._stroke(edge) is None}

    def _stroke(self, edge: Edge) -> Stroke | None:
        return self.strokes.get((edge.source, edge.target)) or self.strokes.get((edge.target, edge.source))

    def _texts(self, node: str) -> tuple[str, str]:
        return _name_lines(self.names.get(node, node)), printable(self.captions.get(node, ""))

    @cached_property
    def sizes(self) -> Points:
        """Each node's width and height, with room for the marks of its edges."""
        sizes = np.zeros((len(self.graph.nodes), 2))
        degrees = np.bincount([end for link in self._links for end in link[:2]], minlength=len(sizes))
        for at, node in enumerate(self.graph.nodes):
            name, caption = self._texts(node)
            width = max(text_width(name, NAME_SIZE), text_width(caption, SMALL_SIZE)) + 16
            height = _height(name, NAME_SIZE) + _height(caption, SMALL_SIZE) + 9
            sizes[at] = np.array([width, height]) * SHAPES[self.shapes.get(node, "box")]
        sizes[:, 0] = np.maximum(sizes[:, 0], PORT_GAP * np.maximum(0.8 * degrees + 1, 3))
        return sizes

    @cached_property
    def _tier_of(self) -> list[int]:
        """Each node's tier, or -1 for none. Empty unless the drawing has at least two tiers."""
        tier_of = {name: at for at, names in enumerate(self.tiers) for name in names}
        found = [tier_of.get(name, -1) for name in self.graph.nodes]
        return found if len(set(found) - {-1}) > 1 else []

    @cached_property
    def _is_banded(self) -> bool:
        """Tiers are shaded only if every node has one, since a band would imply a tier for the others."""
        return bool(self._tier_of) and min(self._tier_of) >= 0

    @cached_property
    def layout(self) -> Layout:
        crowded = len(self.graph.nodes) > FEW_NODES
        gap = 32.0 if not self.edge_labels else 38.0 if crowded else 46.0
        return layered(self.sizes, self._links, gap, self._tier_of)

    def _port(self, node: int, shift: float, side: float) -> Points:
        """The point on a node's upper or lower outline, `shift` to the right of its middle."""
        (width, height), shape = self.sizes[node], self.shapes.get(self.graph.nodes[node], "box")
        across = abs(2 * shift / width)
        rise = {"box": 1.0, "ellipse": (1 - across**2) ** 0.5, "diamond": 1 - across}[shape]
        return self.layout.centres[node] + (shift, side * rise * height / 2)

    @cached_property
    def routes(self) -> list[Points]:
        """Each edge's points from source to target. Ends are spread along a node, so that all marks show."""
        centres = self.layout.centres
        routes = [
            np.vstack([centres[a], bends, centres[b]])
            for (a, b, _), bends in zip(self._links, self.layout.bends, strict=True)
        ]
        meeting = defaultdict(list)
        for at, (link, route) in enumerate(zip(self._links, routes, strict=True)):
            for node, end, toward in ((link.a, 0, route[1]), (link.b, -1, route[-2])):
                meeting[node, np.sign(toward[1] - centres[node, 1])].append((toward[0], at, end))
        for (node, side), ends in meeting.items():
            gap = min(2 * PORT_GAP, 0.9 * self.sizes[node, 0] / len(ends))
            for place, (_, at, end) in enumerate(sorted(ends)):
                routes[at][end] = self._port(node, gap * (place - (len(ends) - 1) / 2), side)
        return routes

    @cached_property
    def labels(self) -> list[tuple[str, Points]]:
        """Each edge label and its position."""
        texts = self._edge_texts()
        sizes = {
            at: np.array([text_width(text, SMALL_SIZE), _height(text, SMALL_SIZE)]) + 2
            for at, text in enumerate(texts)
            if text
        }
        places = label_places(self.routes, sizes, self.layout.centres, self.sizes) if sizes else {}
        return [(texts[at], place) for at, place in places.items()]

    @cached_property
    def _key(self) -> list[KeyLine]:
        drawn = self._kinds() - {line.kind for line in self.legend} if self.key else set()
        meanings = [*KEY.items(), (None, DOUBT[getattr(self.graph, "complete", True)])]
        lines = [*self.legend, *(KeyLine(text, kind) for kind, text in meanings if kind in drawn)]
        strokes = dict.fromkeys(self._stroke(edge) for edge, _ in self._edges if self.key)
        lines += [KeyLine(stroke.meaning, stroke) for stroke in strokes if stroke]
        characters = int(max(self.layout.size[0], NARROWEST_NOTE) / (CHARACTER_WIDTH * SMALL_SIZE))
        notes = [line for note in self.footnotes for line in textwrap.wrap(printable(note), characters)]
        return [*sorted(lines, key=lambda line: line.kind == ""), *map(KeyLine, notes)]

    @property
    def _top(self) -> float:
        return _height(self.title, TITLE_SIZE) + MARGIN if self.title else 0.0

    @cached_property
    def size(self) -> tuple[float, float]:
        """The width and height of the whole drawing, in points."""
        labels = max((text_width(text, SMALL_SIZE) for text in self._edge_texts()), default=0)
        inner = self.layout.size[0] + labels / 2 + 2 * BAND_LABEL * self._is_banded
        widths = [inner, text_width(printable(self.title), TITLE_SIZE)]
        widths += [_indent(line) + text_width(line.text, SMALL_SIZE) for line in self._key]
        key = KEY_LINE * (len(self._key) + 1) if self._key else 0
        return max(widths) + 2 * MARGIN, self._top + self.layout.size[1] + key + 2 * MARGIN

    def draw(self, axes: Axes) -> None:
        """Fill axes whose size on the page is `size`."""
        (width, height), (inner_width, inner_height) = self.size, self.layout.size
        left, top = (inner_width - width) / 2, -MARGIN - self._top
        axes.set(xlim=(left, left + width), ylim=(top + height, top))
        axes.set_axis_off()
        write(axes, (inner_width / 2, top + MARGIN), printable(self.title), TITLE_SIZE, va="top")
        if self._is_banded:
            self._draw_bands(axes, left + MARGIN / 2, width - MARGIN)
        for at, node in enumerate(self.graph.nodes):
            self._draw_node(axes, node, self.layout.centres[at], *self.sizes[at])
        for (edge, kind), route in zip(self._edges, self.routes, strict=True):
            thickness = _of_edge(self.edge_widths, edge, EDGE_WIDTH)
            color = _of_edge(self.edge_colors, edge, "")
            _edge(axes, route, self._stroke(edge) or kind, thickness, np.array([0, 1]), color)
        for label, place in self.labels:
            backing = {"fc": "white", "ec": "none", "pad": 1, "alpha": 0.9}
            write(axes, place, label, SMALL_SIZE, bbox=backing)
        right = np.array([1.0, 0.0])
        for at, line in enumerate(self._key):
            start = np.array([left + MARGIN, inner_height + KEY_LINE * (at + 1.7)])
            if line.kind != "":
                sample = np.array([start, start + (KEY_SAMPLE - 8) * right])
                _edge(axes, sample, line.kind, EDGE_WIDTH, right, line.color)
            elif line.color:
                axes.add_artist(
                    Rectangle((start[0] + 8, start[1] - 4.5), 20, 9, fc=line.color, ec=BORDER, lw=0.7)
                )
            write(axes, start + _indent(line) * right, line.text, SMALL_SIZE, ha="left", color=MUTED)

    def _draw_bands(self, axes: Axes, left: float, width: float) -> None:
        middles, heights = self.layout.centres[:, 1], self.sizes[:, 1]
        for tier in sorted(set(self._tier_of)):
            inside = np.array(self._tier_of) == tier
            top, bottom = (middles - heights / 2)[inside].min() - 7, (middles + heights / 2)[inside].max() + 7
            axes.add_artist(Rectangle((left, top), width, bottom - top, fc=BAND, lw=0, zorder=0))
            place = left + BAND_LABEL / 2, (top + bottom) / 2
            write(axes, place, f"tier {tier + 1}", SMALL_SIZE, rotation=90, color=MUTED)

    def _draw_node(self, axes: Axes, node: str, centre: Points, width: float, height: float) -> None:
        (x, y), shape = centre, self.shapes.get(node, "box")
        outline: Patch
        if shape == "box":
            outline = FancyBboxPatch(
                (x - width / 2, y - height / 2), width, height, "round,pad=0,rounding_size=4"
            )
        elif shape == "ellipse":
            outline = Ellipse((x, y), width, height)
        else:
            outline = Polygon(centre + np.array([(-1, 0), (0, -1), (1, 0), (0, 1)]) * (width / 2, height / 2))
        outline.set(facecolor=self.colors.get(node, FILL), edgecolor=BORDER, linewidth=0.9, zorder=2)
        axes.add_artist(outline)
        name, caption = self._texts(node)
        write(axes, (x, y + 0.5 - _height(caption, SMALL_SIZE) / 2), name, NAME_SIZE)
        if caption:
            write(axes, (x, y + 0.5 + _height(name, NAME_SIZE) / 2), caption, SMALL_SIZE, color=MUTED)


def graph_picture(*drawings: Drawing) -> Picture:
    """One or more drawings side by side, at one scale."""
    width, height = sum(each.size[0] for each in drawings), max(each.size[1] for each in drawings)
    picture, left = Picture(figsize=(width / POINTS, height / POINTS)), 0.0
    picture.set_layout_engine("none")
    for drawing in drawings:
        across, down = drawing.size[0] / width, drawing.size[1] / height
        drawing.draw(picture.add_axes((left, 1 - down, across, down)))
        left += across
    return picture


@known_options
def plot_graph(
    graph: Any, path: PathLike | None = None, *, title: str = "", **options: Unpack[DrawingOptions]
) -> Picture:
    """Draw any graph, and write it as PNG, SVG or PDF if a path is given.

    Parameters
    ----------
    graph
        Any graph. A result is drawn as its `summary`.
    path
        The file to write. Its suffix chooses the format.
    title
        Text above the drawing.
    **options
        `names`, `captions`, `shapes` and `colors` are dicts by node. A shape is "box", "ellipse" or
        "diamond". `edge_labels`, `edge_widths` and `edge_colors` are dicts by (source, target). `tiers` lists
        groups of nodes from top to bottom, `footnotes` lists text to print below, and `key=False` leaves out
        the key.

    Returns
    -------
    Picture
        A notebook shows it, and `save` writes it.

    Examples
    --------
    >>> import satcausal as sc
    >>> chain = sc.Graph("abc", [("a", "b"), ("b", "c")])
    >>> picture = sc.plot_graph(chain, "chain.svg")
    """
    picture = graph_picture(Drawing(load_graph(graph), title, **options))
    if path is not None:
        picture.save(path)
    return picture
